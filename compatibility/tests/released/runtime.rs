//! `frnet_runtime` and `frnet_models`: the demo model labels a generated street.

use std::time::Duration;

use frnet_core::{Cloud, Error, Network, Parameters, Transform};
use frnet_models::{Lidar, Sweep, street_sweep};
use frnet_runtime::{
    Model, WhenMissing, autoware_model_folder, open_backend, open_pipeline, p150_options,
};
use tt_backend::{Options, Precision};

use crate::parameters::released_parameters;

#[test]
fn the_released_parameters_label_a_street() {
    let parameters = released_parameters();
    let model = Model::find(&parameters, WhenMissing::Refuse).unwrap();
    let mut pipeline = open_pipeline(&model, &parameters).unwrap();
    assert_eq!(pipeline.settings(), &model.settings(&parameters).unwrap());
    assert_eq!(pipeline.settings().check_network(&model.network), Ok(()));

    let Sweep { points, labels: truth } = street_sweep(&Lidar::qt128(), 1);
    let mounting = Transform::from_euler([0.0, 0.0, 2.0], [0.0; 3]).unwrap();
    let result = pipeline.segment(&Cloud::from_points(&points), Some(&mounting)).unwrap();
    assert_eq!(result.labels().len(), points.len() - result.scan().cropped_points());
    // Classes 0 to 2 are ground.
    let pairs = result.input_classes().into_iter().zip(truth);
    let agreeing = pairs.filter(|&(found, truth)| (found <= 2) == (truth <= 2)).count();
    assert!(agreeing as f64 > 0.95 * points.len() as f64, "{agreeing} of {}", points.len());
}

#[test]
fn a_model_tells_what_it_is_and_opens_backends_by_name() {
    let parameters = released_parameters();
    let model = Model::find(&parameters, WhenMissing::UseDemo).unwrap();
    assert!(model.is_demo() && model.name() == "demo");
    assert!(model.bytes() == frnet_models::DEMO_QT128);
    assert_eq!(model.graph_hash(), Network::from_onnx_with_hash(model.bytes()).unwrap().1);
    assert_eq!(open_backend("cpu", &model, &parameters).unwrap().name(), "cpu");
    assert!(matches!(open_backend("abacus", &model, &parameters), Err(Error::Parameter(_))));

    let timeout = Some(Duration::from_secs(5));
    let expected = Options { precision: Precision::Precise, timeout, ..Options::default() };
    assert_eq!(p150_options(&parameters), Ok(expected));

    // A public field can be moved out, which a `Drop` on `Model` would forbid.
    let network: Network = model.network;
    assert_eq!(network.classes(), 27);
}

#[test]
fn a_named_model_that_is_missing_is_always_an_error() {
    assert!(autoware_model_folder().ends_with("autoware_data/ml_models/lidar_frnet"));
    let mut parameters = Parameters::default();
    parameters.onnx_path = Some("no/such/model.onnx".into());
    for when_missing @ (WhenMissing::UseDemo | WhenMissing::Refuse) in
        [WhenMissing::UseDemo, WhenMissing::Refuse]
    {
        assert!(matches!(Model::find(&parameters, when_missing), Err(Error::Model(_))));
    }
}

#[test]
fn a_seed_stands_for_one_street() {
    for lidar in [Lidar::ot128(), Lidar::random(3)] {
        let lidar = lidar.with_azimuth_steps(20);
        let sweep = street_sweep(&lidar, 1);
        assert!(!sweep.points.is_empty() && sweep.points.len() == sweep.labels.len());
        assert!(sweep == street_sweep(&lidar, 1) && sweep != street_sweep(&lidar, 2));
    }
}
