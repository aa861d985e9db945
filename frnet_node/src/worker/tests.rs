//! The worker against a scripted two-deep backend. A cloud's width is its identity.

use frnet_core::{Backend, Error, Info, Label, Output, Parameters, Plan, Segmentation, Want};
use frnet_runtime::{Demand, Engine, LiveHost};
use log::Level;
use parking_lot::Mutex;
use r2r::sensor_msgs::msg::{PointCloud2, PointField};
use r2r::std_msgs::msg::Header;

use super::*;

#[derive(Clone, Default)]
struct Script {
    events: Arc<Mutex<Vec<String>>>,
    fails_at: &'static str,
}

impl Script {
    fn step(&self, action: &str, points: usize) -> frnet_core::Result<()> {
        let event = format!("{action} {points}");
        let fails = event == self.fails_at;
        self.events.lock().push(event);
        if fails { Err(Error::Backend("the device timed out".into())) } else { Ok(()) }
    }
}

impl Backend for Script {
    fn info(&self) -> Info {
        Info::new("scripted").with_depth(2)
    }

    fn submit(&mut self, plan: &Plan, _: &Want) -> frnet_core::Result<()> {
        self.step("start", plan.rows().len())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> frnet_core::Result<()> {
        self.step("finish", plan.rows().len())?;
        out.labels = vec![Label { class_id: 0, score: 1.0, keep: true }; plan.rows().len()];
        Ok(())
    }
}

impl LiveHost for Script {
    fn wants_interpolated(&self) -> bool {
        true
    }

    fn is_wanted(&self) -> bool {
        true
    }

    fn working_on(&self, _: Option<Instant>) {}

    fn explain(refusal: &Refusal) -> String {
        refusal.to_string()
    }
}

impl Sink for Script {
    fn build(&mut self, input: &InputCloud, result: &Segmentation) -> frnet_core::Result<()> {
        assert_eq!(result.labels().len(), input.view().point_count(), "another cloud's labels");
        Ok(())
    }

    fn publish(&mut self, input: &InputCloud) -> r2r::Result<()> {
        self.step("publish", input.view().point_count()).map_err(|_| r2r::Error::RCL_RET_ERROR)
    }

    fn publish_times(&mut self, _: &InputCloud, _: FrameTimes) -> r2r::Result<()> {
        Ok(())
    }
}

fn cloud(width: u32) -> InputCloud {
    let field = |(name, offset): (&str, u32)| PointField {
        name: name.into(),
        offset,
        datatype: 7,
        count: 1,
    };
    InputCloud::new(r2r::NativeMsg::from(&PointCloud2 {
        header: Header { stamp: crate::time::stamp(width.into()), ..Header::default() },
        height: 1,
        width,
        fields: [("x", 0), ("y", 4), ("z", 8)].map(field).into(),
        point_step: 12,
        data: 5f32.to_le_bytes().repeat(3 * width as usize),
        ..PointCloud2::default()
    }))
}

/// Queues three clouds, lets the worker at them, and returns what happened and the status.
fn run(fails_at: &'static str) -> (String, Level) {
    let script = Script { fails_at, ..Script::default() };
    let mut parameters = Parameters::default();
    parameters.queue_depth = 3;
    parameters.crop_enabled = false;
    let shared = Shared::new(&parameters, &parameters.lidars().unwrap());
    (1..=3).for_each(|width| shared.receive(0, cloud(width), Instant::now(), Demand::default()));
    let arrived = Instant::now();

    let settings = parameters.settings().unwrap();
    let engine = Engine::with_backend(Box::new(script.clone()), settings.sensor.frustum, 27);
    let mut worker = Worker::new(&shared, 0, engine.stream(settings).unwrap(), script.clone());
    for _ in 1..=3 {
        let event = worker.live.wait().unwrap();
        worker.handle(event);
    }
    let report = shared.sensors[0].frames.lock().report(arrived);
    assert!(report.values.iter().any(|pair| (&*pair.key, &*pair.value) == ("pending", "0")));
    (script.events.lock().join(", "), report.level())
}

#[test]
fn a_waiting_cloud_overlaps_the_device_and_results_stay_in_order() {
    let expected =
        "start 1, start 2, finish 1, publish 1, start 3, finish 2, publish 2, finish 3, publish 3";
    assert_eq!(run(""), (expected.into(), Level::Info));
}

#[test]
fn a_failed_frame_publishes_nothing_and_raises_an_error_and_later_ones_go_on() {
    let expected = "start 1, start 2, finish 1, publish 1, start 3, finish 2, finish 3, publish 3";
    assert_eq!(run("finish 2"), (expected.into(), Level::Error));
    let expected = "start 1, start 2, start 3, finish 1, publish 1, finish 3, publish 3";
    assert_eq!(run("start 2"), (expected.into(), Level::Error));
}
