use std::sync::Arc;

use frnet_core::{Backend, Grid, Info, Label, Output, Parameters, Plan, SensorModel, Want};
use frnet_models::{Lidar, street_sweep};
use parking_lot::Mutex;

use super::*;
use crate::{Model, WhenMissing};

type Events = Arc<Mutex<Vec<String>>>;

/// Keeps a real device's rules, and gives every point its frame's size as a class.
struct Scripted {
    depth: usize,
    /// Each frame's points, and whether it wants probabilities.
    started: VecDeque<(usize, bool)>,
    events: Events,
    fails_at: &'static str,
}

impl Scripted {
    fn step(&self, action: &str, plan: &Plan) -> Result<usize> {
        let points = plan.points().len();
        let event = format!("{action} {points}");
        assert_ne!(format!("panic at {event}"), self.fails_at);
        self.events.lock().push(event.clone());
        if event == self.fails_at { Err(Error::Backend(event)) } else { Ok(points) }
    }
}

impl Backend for Scripted {
    fn info(&self) -> Info {
        Info::new("scripted").with_depth(self.depth)
    }

    fn submit(&mut self, plan: &Plan, want: &Want) -> Result<()> {
        assert!(self.started.len() < self.depth);
        assert!(self.started.iter().all(|(_, is_alone)| !is_alone && !want.probabilities));
        self.started.push_back((self.step("start", plan)?, want.probabilities));
        Ok(())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> Result<()> {
        let (started, probabilities) = self.started.pop_front().unwrap();
        assert_eq!(started, plan.points().len());
        let points = self.step("finish", plan)?;
        out.labels = vec![Label { class_id: points as u8, score: 1.0, keep: true }; points];
        out.probabilities = vec![0.5; if probabilities { 27 * points } else { 0 }];
        Ok(())
    }
}

fn scripted<const STREAMS: usize>(
    depth: usize,
    fails_at: &'static str,
) -> ([Stream; STREAMS], Events) {
    let events = Events::default();
    let backend = Scripted { depth, started: VecDeque::new(), events: events.clone(), fails_at };
    let settings = Parameters::default().settings().unwrap();
    let engine = Engine::with_backend(Box::new(backend), settings.sensor.frustum, 27);
    (std::array::from_fn(|_| engine.stream(settings.clone()).unwrap()), events)
}

fn cloud(points: usize) -> Cloud<'static> {
    Cloud::from_points(&vec![[5.0, 5.0, 0.0, 9.0]; points])
}

fn submit(frames: &mut InFlight<usize>, points: usize) {
    frames.submit(&cloud(points), None, points).unwrap();
}

/// The oldest frame's tag, which its labels must match.
fn finish(frames: &mut InFlight<usize>) -> usize {
    let (points, result) = frames.finish().unwrap();
    assert_eq!(result.unwrap().input_classes(), vec![points as u8; points]);
    points
}

fn told(events: &Events) -> String {
    events.lock().join(", ")
}

#[test]
fn engines_streams_and_results_can_cross_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<Engine>();
    shareable::<Stream>();
    shareable::<Segmentation>();
}

#[test]
fn a_frame_starts_when_it_is_submitted_while_the_one_before_runs() {
    let ([mut stream], events) = scripted(2, "");
    let mut frames = stream.in_flight();
    submit(&mut frames, 1);
    submit(&mut frames, 2);
    assert_eq!(told(&events), "start 1, start 2");
    assert!(!frames.has_room() && frames.submit(&cloud(9), None, 9).is_err());
    assert_eq!(finish(&mut frames), 1);
    submit(&mut frames, 3);
    assert_eq!([finish(&mut frames), finish(&mut frames)], [2, 3]);
    assert!(frames.finish().is_none());
    assert_eq!(told(&events), "start 1, start 2, finish 1, start 3, finish 2, finish 3");
}

#[test]
fn a_busy_stream_cannot_overtake_and_an_idle_one_holds_nobody_up() {
    let ([mut busy, mut idle], events) = scripted(1, "");
    let (mut busy, mut idle) = (busy.in_flight(), idle.in_flight());
    submit(&mut busy, 1);
    submit(&mut idle, 7);
    for next in [2, 3] {
        finish(&mut busy);
        submit(&mut busy, next);
    }
    finish(&mut busy);
    let finished: Vec<_> =
        events.lock().iter().filter(|e| e.starts_with("finish")).cloned().collect();
    assert_eq!(finished, ["finish 1", "finish 7", "finish 2", "finish 3"]);
    assert_eq!(finish(&mut idle), 7);
}

#[test]
fn a_failure_reaches_its_own_stream_only() {
    for fails_at in ["start 3", "finish 3"] {
        let ([mut first, mut second], _) = scripted(2, fails_at);
        let (mut first, mut second) = (first.in_flight(), second.in_flight());
        [1, 2].into_iter().for_each(|points| submit(&mut first, points));
        [3, 4].into_iter().for_each(|points| submit(&mut second, points));
        let (tag, failed) = second.finish().unwrap();
        assert_eq!((tag, failed.err()), (3, Some(Error::Backend(fails_at.into()))));
        assert_eq!([finish(&mut second), finish(&mut first), finish(&mut first)], [4, 1, 2]);
    }
}

#[test]
fn abandoned_frames_reach_nobody() {
    let ([mut first, mut second], events) = scripted(2, "");
    let (mut kept, mut abandoned) = (first.in_flight(), second.in_flight());
    submit(&mut kept, 1);
    submit(&mut abandoned, 2);
    submit(&mut abandoned, 3);
    drop(abandoned);
    assert_eq!(second.segment(&cloud(4), None).unwrap().input_classes(), [4; 4]);
    assert_eq!(finish(&mut kept), 1);
    assert_eq!(told(&events), "start 1, start 2, finish 1, finish 2, start 4, finish 4");
}

#[test]
fn a_frame_that_keeps_probabilities_has_the_device_to_itself() {
    let ([mut plain], events) = scripted(2, "");
    let mut settings = plain.settings().clone();
    settings.keep_probabilities = true;
    let mut thorough = plain.engine().stream(settings).unwrap();
    let (mut plain, mut thorough) = (plain.in_flight(), thorough.in_flight());
    submit(&mut plain, 1);
    submit(&mut thorough, 2);
    submit(&mut plain, 3);
    assert_eq!([finish(&mut plain), finish(&mut plain)], [1, 3]);
    assert_eq!(thorough.finish().unwrap().1.unwrap().probabilities().unwrap().len(), 2 * 27);
    assert_eq!(told(&events), "start 1, finish 1, start 2, finish 2, start 3, finish 3");
}

#[test]
fn after_a_backends_panic_every_frame_is_an_error_and_nobody_hangs() {
    let ([mut first, mut second], _) = scripted(2, "panic at finish 1");
    let mut frames = first.in_flight();
    submit(&mut frames, 1);
    let failures = [second.segment(&cloud(2), None), frames.finish().unwrap().1];
    assert!(
        failures.into_iter().all(|result| result.unwrap_err().to_string().contains("panicked"))
    );
}

#[test]
fn many_threads_each_get_their_own_labels() {
    let (streams, events) = scripted::<6>(2, "");
    std::thread::scope(|scope| {
        for (index, mut stream) in streams.into_iter().enumerate() {
            scope.spawn(move || {
                let mut frames = stream.in_flight();
                for round in 0..20 {
                    submit(&mut frames, 1 + 4 * index + round % 4);
                    if !frames.has_room() {
                        finish(&mut frames);
                    }
                }
                finish(&mut frames);
            });
        }
    });
    assert_eq!(events.lock().len(), 2 * 6 * 20);
}

fn demo(sensor: SensorModel) -> (Model, Parameters) {
    let mut parameters = Parameters::default();
    parameters.onnx_path = Some("demo".into());
    parameters.sensor_model = Some(sensor);
    parameters.backend = "cpu".into();
    (Model::find(&parameters, WhenMissing::Refuse).unwrap(), parameters)
}

fn street(seed: u64) -> Cloud<'static> {
    Cloud::from_points(&street_sweep(&Lidar::qt128().with_azimuth_steps(40), seed).points)
}

#[test]
fn two_models_share_one_pool_and_queue_and_give_the_labels_of_separate_engines() {
    let models = [SensorModel::Ot128, SensorModel::Qt128].map(demo);
    let first = Engine::open(&models[0].0, &models[0].1).unwrap();
    let second = first.open_beside(&models[1].0, &models[1].1).unwrap();
    assert!(
        Arc::ptr_eq(&first.queue, &second.queue) && Arc::ptr_eq(&first.hardware, &second.hardware)
    );
    let refusal = first.stream(models[1].0.settings(&models[1].1).unwrap()).err().unwrap();
    assert!(refusal.to_string().contains("the model's grid is"), "{refusal}");

    std::thread::scope(|scope| {
        for (seed, (engine, model)) in (1..).zip([(&first, 0), (&second, 1), (&second, 1)]) {
            let (model, parameters) = &models[model];
            scope.spawn(move || {
                let mut stream = engine.stream(model.settings(parameters).unwrap()).unwrap();
                let own_engine = Engine::open(model, parameters).unwrap();
                let mut alone = own_engine.stream(stream.settings().clone()).unwrap();
                for cloud in [street(seed), street(seed + 10)] {
                    let result = stream.segment(&cloud, None).unwrap();
                    assert_eq!(result.labels(), alone.segment(&cloud, None).unwrap().labels());
                    stream.recycle(result);
                }
            });
        }
    });
}

#[test]
fn a_result_says_which_input_point_has_which_label_and_probabilities() {
    let (model, parameters) = demo(SensorModel::Qt128);
    let engine = Engine::open(&model, &parameters).unwrap();
    let mut settings = model.settings(&parameters).unwrap();
    let mut points = street_sweep(&Lidar::qt128().with_azimuth_steps(40), 1).points;
    points[3] = [f32::NAN; 4];
    points[5] = [0.0; 4];
    let cloud = Cloud::from_points(&points);
    let plain = engine.stream(settings.clone()).unwrap().segment(&cloud, None).unwrap();
    settings.keep_probabilities = true;
    let result = engine.stream(settings.clone()).unwrap().segment(&cloud, None).unwrap();

    assert_eq!((plain.labels(), plain.probabilities()), (result.labels(), None));
    let rows = result.probabilities().unwrap().chunks(27);
    assert!(
        rows.map(|row| Label::decide(row, &settings.filter)).eq(result.labels().iter().copied())
    );
    let by_input = result.input_labels();
    let unlabelled: Vec<_> = (0..points.len()).filter(|&index| by_input[index].is_none()).collect();
    assert_eq!(unlabelled, [3, 5]);
    for (index, &source) in result.sources().iter().enumerate() {
        assert_eq!(result.points()[index], points[source as usize]);
        assert_eq!(Some(result.labels()[index]), by_input[source as usize]);
    }
}

#[test]
fn streams_can_be_called_from_rayon() {
    use rayon::prelude::*;

    let (mut model, mut parameters) = demo(SensorModel::Qt128);
    model.network = frnet_network::seeded_network(Grid::new(4, 32), 8, &[1], 27, 1);
    (parameters.frustum_height, parameters.frustum_width) = (Some(4), Some(32));
    let settings = model.settings(&parameters).unwrap();
    for backend in ["cpu", "p150-emulated"] {
        parameters.backend = backend.into();
        let engine = Engine::open(&model, &parameters).unwrap();
        let label = |points| engine.stream(settings.clone())?.segment(&cloud(points), None);
        let counts = (1..65).into_par_iter().map(|points| label(points).unwrap().labels().len());
        assert_eq!(counts.collect::<Vec<_>>(), Vec::from_iter(1..65));
    }
}

#[test]
fn an_engine_checks_its_parameters() {
    let (model, mut parameters) = demo(SensorModel::Qt128);
    parameters.threads = 1025;
    assert!(Engine::open(&model, &parameters).unwrap_err().to_string().contains("give 0 to 1024"));
    parameters.threads = 1;
    parameters.precision = "fp16".into();
    assert!(
        Engine::open(&model, &parameters).unwrap_err().to_string().contains("cpu has no precision")
    );
}
