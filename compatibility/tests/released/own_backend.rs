//! A `Pipeline` around backends that the user wrote.

use std::cell::Cell;
use std::time::Duration;

use frnet_core::{
    Backend, ClassFilter, Classes, Cloud, Error, Label, Parameters, Pipeline, Plan, Result,
    Segmentation, StageTimes,
};

const ROAD: u8 = 0;
const CAR: u8 = 5;

/// Has only the required methods. Whatever is below the sensor is road.
struct ByHeight;

impl Backend for ByHeight {
    fn name(&self) -> &'static str {
        "by height"
    }

    fn finish(&mut self, plan: &Plan, filter: &ClassFilter, labels: &mut Vec<Label>) -> Result<()> {
        labels.clear();
        for &[_, _, z, _] in plan.points() {
            let mut probabilities = [0.0; 27];
            probabilities[usize::from(if z < 0.0 { ROAD } else { CAR })] = 1.0;
            labels.push(Label::decide(&probabilities, filter));
        }
        Ok(())
    }
}

/// Has every method, and fails its third frame. The `Cell` shows that it need not be `Sync`.
#[derive(Default)]
struct TwoDeep {
    started: Cell<u8>,
}

impl Backend for TwoDeep {
    fn name(&self) -> &'static str {
        "two deep"
    }

    fn depth(&self) -> usize {
        2
    }

    fn start(&mut self, _: &Plan, _: &ClassFilter) -> Result<()> {
        self.started.set(self.started.get() + 1);
        if self.started.get() == 3 { Err(Error::Backend("worn out".into())) } else { Ok(()) }
    }

    fn finish(&mut self, plan: &Plan, _: &ClassFilter, labels: &mut Vec<Label>) -> Result<()> {
        let label = Label { score: 1.0, class_id: self.started.get(), keep: true };
        *labels = vec![label; plan.points().len()];
        Ok(())
    }

    fn probabilities(&mut self, _: &Plan) -> Result<Option<Vec<f32>>> {
        Ok(None)
    }
}

fn pipeline(backend: impl Backend + 'static) -> Pipeline {
    Pipeline::new(Parameters::default().settings().unwrap(), Box::new(backend))
}

#[test]
fn its_labels_come_back_in_the_order_of_the_input() {
    let mut pipeline = pipeline(ByHeight);
    assert_eq!((pipeline.backend_name(), pipeline.depth()), ("by height", 1));
    assert_eq!(pipeline.settings().filter, ClassFilter { classes: vec![ROAD], threshold: 0.05 });
    let (low, high) = ([10.0, 0.0, -2.0, 1.0], [10.0, 0.0, 1.0, 2.0]);
    let cloud = Cloud::from_points(&[low, [0.0; 4], high]);

    let result: &Segmentation = pipeline.segment(&cloud, None).unwrap();
    assert_eq!(result.points(), [low, high]);
    let road = Label { score: 1.0, class_id: ROAD, keep: false };
    assert_eq!(result.labels(), [road, Label { class_id: CAR, keep: true, ..road }]);
    assert_eq!(result.input_classes(), [ROAD, result.classes().last(), CAR]);
    assert_eq!(result.scan().unusable_points(), 1);
    let StageTimes { preprocess, inference, postprocess } = result.times();
    assert!(preprocess + inference + postprocess > Duration::ZERO);

    let mut output = Cloud::default();
    result.write_segmentation(&mut output);
    assert_eq!((output.point_step, output.data[12], output.data[17 + 12]), (17, ROAD, CAR));
    result.write_visualization(&mut output);
    assert_eq!(output.data[16 + 12..], [245, 150, 0, 0]);
    result.write_filtered(&cloud, &mut output).unwrap();
    assert_eq!(output.data, Cloud::from_points(&[high]).data);
}

#[test]
fn frames_overlap_up_to_its_depth_and_its_errors_come_back() {
    let mut pipeline = pipeline(TwoDeep::default());
    let clouds = [1, 2].map(|count| Cloud::from_points(&vec![[10.0, 0.0, 0.0, 1.0]; count]));
    for cloud in &clouds {
        pipeline.submit(cloud, None).unwrap();
    }
    assert_eq!((pipeline.in_flight(), pipeline.depth()), (2, 2));
    assert!(pipeline.submit(&clouds[0], None).is_err());
    // Both frames had started before the first was finished.
    assert_eq!(pipeline.finish().unwrap().input_classes(), [2]);
    assert_eq!(pipeline.finish().unwrap().input_classes(), [2, 2]);
    assert!(pipeline.finish().is_err());

    assert_eq!(pipeline.submit(&clouds[0], None), Err(Error::Backend("worn out".into())));
    assert_eq!(pipeline.in_flight(), 0);
}

#[test]
fn classes_and_labels_can_be_made() {
    let classes = Classes::new(vec!["a".into(), "b".into()], &[1, 2, 3, 4, 5, 6]).unwrap();
    assert_eq!(classes.names(), ["a", "b"]);
    assert_eq!(classes.colours(), [[1, 2, 3], [4, 5, 6]]);
    let too_many = vec![String::new(); Classes::MAX + 1];
    assert!(matches!(Classes::new(too_many, &[]), Err(Error::Parameter(_))));
    assert_eq!(Label::decide(&[f32::NAN; 2], &ClassFilter::default()).score, Label::NO_SCORE);
}
