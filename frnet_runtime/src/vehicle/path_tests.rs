//! Sweeps through a whole vehicle, on a backend that holds two at a time.

use std::time::{Duration, Instant};

use frnet_core::{
    Backend, Cloud, Info, Label, Output, Parameters, Plan, Result, StampedTransform,
    TransformBuffer, Want,
};

use super::*;
use crate::{Engine, Stream};

type Stamped = (Cloud<'static>, Option<(String, i64)>);

struct TwoDeep;

impl Backend for TwoDeep {
    fn info(&self) -> Info {
        Info::new("two deep").with_depth(2)
    }

    fn submit(&mut self, _: &Plan, _: &Want) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, plan: &Plan, out: &mut Output) -> Result<()> {
        out.labels = vec![Label { class_id: 0, score: 1.0, keep: true }; plan.rows().len()];
        Ok(())
    }
}

fn streams(count: usize) -> Vec<Stream> {
    let mut parameters = Parameters::default();
    [parameters.min_x, parameters.min_y, parameters.min_z] = [-1.53, -1.15, -0.1];
    [parameters.max_x, parameters.max_y, parameters.max_z] = [6.1, 1.15, 3.1];
    let settings = parameters.settings().unwrap();
    let engine = Engine::with_backend(Box::new(TwoDeep), settings.sensor.frustum, 27);
    (0..count).map(|_| engine.stream(settings.clone()).unwrap()).collect()
}

/// Only the frame `lidar` is on the vehicle.
fn mount(transforms: &mut TransformBuffer) {
    let (translation, rotation) = ([0.0, 0.0, 2.0], [0.0, 0.0, 0.0, 1.0]);
    let (parent, child) = ("base_link", "lidar");
    let link = StampedTransform { parent, child, stamp_ns: None, translation, rotation };
    transforms.insert(&link).unwrap();
}

/// At `x` = 0 it is blind.
fn sweep(frame_id: &str, stamp_ms: i64, x: f32) -> Stamped {
    (Cloud::from_points(&[[x, 0.0, 0.0, 9.0]]), Some((frame_id.into(), stamp_ms * 1_000_000)))
}

fn outline(event: Event<Stamped>) -> String {
    let kind = |debug: String| debug.split(['(', ' ']).next().unwrap().to_owned();
    let stamp_ms = |sweep: Stamped| sweep.1.unwrap().1 / 1_000_000;
    match event {
        Event::Labelled(Labelled { sweep, .. }) => format!("labelled {}", stamp_ms(sweep)),
        Event::Refused(Refused { sweep, cause, .. }) => {
            format!("{} {}", kind(format!("{cause:?}")), stamp_ms(sweep))
        }
        Event::Notice { notice, .. } => kind(format!("{notice:?}")),
        Event::Merged(Merged { stamp_ns, missing, .. }) => {
            format!("merged {} less {}", stamp_ns / 1_000_000, missing.len())
        }
    }
}

#[test]
fn every_sweep_ends_in_one_event_in_order_and_a_blind_moment_merges_nothing() {
    let mut transforms = TransformBuffer::default();
    mount(&mut transforms);
    let demand = Demand { obstacles: true, ..Demand::default() };
    let mut vehicle = Vehicle::merging(streams(2), &Parameters::default(), demand);
    let mut events = vec![];
    for (sensor, frame_id, stamp_ms, x) in [
        (0, "lidar", 100, 20.0),
        (1, "lidar", 110, 20.0),
        (0, "lidar", 200, 0.0),
        (1, "lidar", 210, 0.0),
        (0, "lidar", 300, 20.0),
        (1, "loose", 310, 20.0),
    ] {
        let now = Duration::from_millis(stamp_ms as u64);
        events.extend(std::iter::from_fn(|| vehicle.poll(now)).map(outline));
        vehicle.push(sensor, sweep(frame_id, stamp_ms, x), &transforms);
    }
    events.extend(std::iter::from_fn(|| vehicle.finish()).map(outline));
    assert_eq!(
        events.join(", "),
        "labelled 100, labelled 110, merged 100 less 0, LeftOut, Blind 200, LeftOut, Blind 210, \
         Uncropped, NoMergeTransform, labelled 300, labelled 310, merged 300 less 1"
    );
}

struct Subscribed;

impl LiveHost for Subscribed {
    fn is_wanted(&self) -> bool {
        true
    }

    fn wants_interpolated(&self) -> bool {
        false
    }

    fn working_on(&self, _: Option<Instant>) {}

    fn explain(refusal: &Refusal) -> String {
        refusal.to_string()
    }
}

#[test]
fn a_live_vehicle_drops_the_oldest_and_refuses_what_is_stale_or_beyond_the_box() {
    let vehicle = LiveVehicle::new(MergeSettings::new(&Parameters::default(), 1), &[3]);
    vehicle.change_transforms(mount);
    let max_age = Duration::from_secs(20);
    let limits = LiveLimits { tf_timeout: Duration::ZERO, max_age: Some(max_age) };
    let mut sensor = vehicle.sensor(0, streams(1).remove(0), limits, Subscribed);
    let push = |frame_id, stamp_ms, age| {
        vehicle.push(0, sweep(frame_id, stamp_ms, 20.0), Instant::now() - age, Demand::default())
    };
    push("lidar", 1, Duration::ZERO);
    push("lidar", 2, max_age + Duration::from_secs(1));
    push("loose", 3, Duration::ZERO);
    assert_eq!(push("lidar", 4, Duration::ZERO), [sweep("lidar", 1, 20.0)]);
    let events = [(); 3].map(|()| outline(sensor.wait().unwrap()));
    assert_eq!(events, ["Stale 2", "Uncroppable 3", "labelled 4"]);
    vehicle.close();
    assert!(sensor.wait().is_none() && vehicle.wait_for_merged().is_none());
}

#[test]
fn a_merged_cloud_that_takes_a_leaders_stamp_is_moved_to_that_time() {
    let vehicle = LiveVehicle::new(MergeSettings::new(&Parameters::default(), 1), &[1]);
    vehicle.change_transforms(mount);
    // The odometry ends between the leader's stamp and the cloud's.
    for (stamp_ns, x) in [(Some(1_000_000_000), 0.0), (Some(1_520_000_000), 5.2)] {
        let (translation, rotation) = ([x, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0]);
        let (parent, child) = ("odom", "base_link");
        let link = StampedTransform { parent, child, stamp_ns, translation, rotation };
        vehicle.change_transforms(|transforms| transforms.insert(&link)).unwrap();
    }
    let limits = LiveLimits { tf_timeout: Duration::ZERO, max_age: None };
    let mut sensor = vehicle.sensor(0, streams(1).remove(0), limits, Subscribed);
    let demand = Demand { ground: true, ..Demand::default() };
    vehicle.push(0, sweep("lidar", 1550, 20.0), Instant::now(), demand);
    assert_eq!(outline(sensor.wait().unwrap()), "labelled 1550");
    vehicle.follow(1_500_000_000);

    let merged = vehicle.wait_for_merged().unwrap().remove(0);
    let mut ground = Cloud::default();
    merged.points.write_ground(&mut ground);
    assert_eq!((merged.stamp_ns, merged.leader_fault), (1_500_000_000, None));
    assert_eq!(ground.values_of("x").unwrap(), Some(vec![20.5]));
}
