//! Checks that the network sees the cloud as it was trained to: in metres, from an upright sensor
//! about `model_height` above the ground.

use super::evidence::{Evidence, Hint, Kind, LEAST_POINTS, share};
use super::ground::{Ground, MOST_TILT_DEGREES};
use crate::frames::SuspectFrame;
use crate::wording::{option, setting};
use crate::{Frames, Point, median};

/// Half the points lie within this many metres of their middle. Streets give 5 to 20.
const USUAL_SPREAD: std::ops::RangeInclusive<f32> = 0.05..=150.0;
/// The share of the points on tilted ground that outweighs an upright transform.
const SUPPORT_AGAINST_TF: f32 = 0.25;
/// A tilt beyond this is called upside down.
const INVERTED_DEGREES: f32 = 135.0;

/// The likeliest cause, if the view is wrong.
pub(super) fn check(frame: &Evidence, sample: &[Point], was_sound: bool) -> Option<Hint> {
    let frames = &frame.settings.frames;
    let suspect = frame.placement.suspect_frame.as_ref();
    if let Some(SuspectFrame::Certainly(name)) = suspect {
        return Some(in_named_frame(name, frames));
    }
    if frame.scan.stray_points() > frame.scan.sources().len() {
        return Some(foreign_frame(
            "most points lie over 1,000 km from the origin, and are dropped",
            frames,
        ));
    }
    if sample.len() < LEAST_POINTS {
        return None;
    }
    let middle = |value: &dyn Fn(&Point) -> f32| {
        median(&mut Vec::from_iter(sample.iter().map(value)), f32::total_cmp)
    };
    let centre = [middle(&|p| p[0])?, middle(&|p| p[1])?, middle(&|p| p[2])?];
    let spread = middle(&|point| distance(point, centre))?;
    if let Some(hint) =
        check_units(spread, frames).or_else(|| check_centre(sample, centre, spread, frames))
    {
        return Some(hint);
    }
    let ground = Ground::find(sample, was_sound);
    let is_usual = |ground: Ground| ground.is_level() && is_usual_height(ground, frames);
    if let Some(SuspectFrame::ByName(name)) = suspect.filter(|_| !ground.is_some_and(is_usual)) {
        return Some(in_named_frame(name, frames));
    }
    // Where the transforms say that the view is upright, a small plane is more likely a lorry's side.
    let convinces = |ground: &Ground| {
        ground.is_level()
            || frame.placement.to_vehicle.is_none()
            || ground.support >= SUPPORT_AGAINST_TF
    };
    check_mounting(frame).or_else(|| check_ground(ground.filter(convinces)?, frames))
}

fn distance(&[x, y, z, _]: &Point, [a, b, c]: [f32; 3]) -> f32 {
    ((x - a).powi(2) + (y - b).powi(2) + (z - c).powi(2)).sqrt()
}

fn check_units(spread: f32, frames: &Frames) -> Option<Hint> {
    let option = setting("unit_scale");
    let message = if frames.unit_scale != 1.0 && !USUAL_SPREAD.contains(&spread) {
        format!(
            "half the points lie within {spread:.3} m of their middle, which is no sweep; correct {option}"
        )
    } else if spread > *USUAL_SPREAD.end() {
        format!(
            "the ranges are typically {spread:.0}, so the units are not metres and the labels are \
             wrong; set {option} to 0.001 for millimetres, or 0.01 for centimetres"
        )
    } else {
        return None;
    };
    Some(Hint { kind: Kind::Units, message })
}

/// A sensor that looks one way has its points' middle well ahead of it too. But it has no points
/// behind it, and if its view is over 120 degrees wide, it has some near it.
fn check_centre(sample: &[Point], centre: [f32; 3], spread: f32, frames: &Frames) -> Option<Hint> {
    let away = distance(&[0.0; 4], centre);
    let along = |point: &Point| (0..3).map(|axis| point[axis] * centre[axis]).sum::<f32>() / away;
    let behind = share(sample, |point| along(point) < -2.0);
    let range = |point: &Point| distance(point, [0.0; 3]);
    let is_wide = share(sample, |point| along(point) < 0.5 * range(point)) > 0.01;
    let starts_far = share(sample, |point| range(point) < 0.5 * away) < 0.02;
    let is_far = match away {
        ..8.0 => false,
        12.0.. if behind > 0.05 || is_wide && starts_far => true,
        50.0.. if away > 2.0 * spread => true,
        _ => behind > 0.0 && away > 1.2 * spread,
    };
    is_far.then(|| {
        foreign_frame(
            &format!("the points are centred {away:.0} m from the origin, as in a world frame"),
            frames,
        )
    })
}

/// The tilt that the transforms give, which needs no ground in view.
fn check_mounting(frame: &Evidence) -> Option<Hint> {
    let frames = &frame.settings.frames;
    let to_vehicle = frame.placement.to_vehicle.filter(|_| !frames.level)?;
    let mounting =
        frame.placement.to_sensor.map_or(to_vehicle, |pose| pose.inverse().then(&to_vehicle));
    let degrees = mounting.tilt_degrees() as f32;
    (degrees > MOST_TILT_DEGREES).then(|| tilted("by its transform", degrees, frames))
}

/// For a model of 2 m, the heights from 0.7 to 5 m pass.
fn is_usual_height(ground: Ground, frames: &Frames) -> bool {
    let expected = frames.model_height as f32;
    let lowest = (0.35 * expected).min(expected - 0.3);
    let highest = (2.5 * expected).max(expected + 1.0);
    (lowest..=highest).contains(&ground.height)
}

fn check_ground(ground: Ground, frames: &Frames) -> Option<Hint> {
    if !ground.is_level() {
        return Some(tilted("by the ground in its cloud", ground.tilt_degrees, frames));
    }
    if is_usual_height(ground, frames)
        || frames.level && (f64::from(ground.height) - frames.model_height).abs() < 1.0
    {
        return None;
    }
    let cause = format!(
        "the origin is {:.1} m above the ground, and the model expects about {} m",
        ground.height, frames.model_height
    );
    let remedy = match (frames.level, is_placed(frames)) {
        (true, _) => format!(
            "level takes z = 0 of `{}` for the ground, so check the sensor's pose in it",
            frames.vehicle_frame
        ),
        (false, true) => level_remedy(),
        (false, false) => format!(
            "if the cloud is in the vehicle's or a world frame, {}; if the sensor is mounted there, {}",
            frame_remedy(frames),
            level_remedy()
        ),
    };
    Some(Hint {
        kind: Kind::Height,
        message: format!("{cause}, so the labels are wrong; {remedy}"),
    })
}

fn tilted(judged: &str, degrees: f32, frames: &Frames) -> Hint {
    let state = match degrees > INVERTED_DEGREES {
        true => "upside down".to_owned(),
        false => format!("tilted by {degrees:.0} degrees"),
    };
    let remedy = match frames.level {
        true => "level is set, so correct the sensor's pose on the vehicle".to_owned(),
        false => level_remedy(),
    };
    let message = format!("{judged}, the sensor is {state}, so the labels may be wrong; {remedy}");
    Hint { kind: Kind::Tilted, message }
}

fn in_named_frame(name: &str, frames: &Frames) -> Hint {
    foreign_frame(
        &format!("the cloud is in `{}`, not in its sensor's frame", name.escape_debug()),
        frames,
    )
}

fn foreign_frame(cause: &str, frames: &Frames) -> Hint {
    let message = format!("{cause}, so the labels are wrong; {}", frame_remedy(frames));
    Hint { kind: Kind::ForeignFrame, message }
}

fn is_placed(frames: &Frames) -> bool {
    frames.sensor_frame.is_some() || frames.sensor_pose.is_some()
}

fn frame_remedy(frames: &Frames) -> String {
    let verb = if is_placed(frames) { "correct" } else { "set" };
    format!("{verb} {}, or for a file {}", setting("sensor_frame"), setting("sensor_pose"))
}

fn level_remedy() -> String {
    format!("set {}, which for a cloud file also needs {}", setting("level"), option("extrinsics"))
}
