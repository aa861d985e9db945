//! Tells whether the motion within a sweep has been removed already.
//!
//! Each beam of a spinning sensor sweeps a cone. In a raw cloud all points lie on cones with one tip.
//! Once the motion is removed, the tip travels with the points' times.

use crate::pose::{Vector, widen};
use crate::{Sweep, Velocity};

const SAMPLES: usize = 2000;
/// With fewer for each beam, a fit of this many terms proves nothing.
const FEWEST_PER_BEAM: usize = 5;
const FEWEST_SAMPLES: usize = 500;
/// In metres. Nearer to the axis, the fit's terms do not describe a moving tip.
const NEAREST: f64 = 2.0;
/// In radians. The points of raw sweeps leave their cones by less, through rounding alone.
const LEAST_SCATTER: f64 = 1e-6;
/// A moving tip must explain all but this share of the squared scatter that a still one leaves.
const MOST_UNEXPLAINED: f64 = 0.25;
/// After this many such sweeps it holds for the sensor, even where it only turns or stands.
const CONVINCING_SWEEPS: u32 = 3;
/// The terms of the fit for a tip that stands, and for one that moves.
const STILL: usize = 12;
const MOVING: usize = 9;
/// Points whose elevations have sines this close are taken to lie on one cone.
const CONE_WIDTH: f64 = 5e-4;
/// On real raw sweeps at over 3 m/s, a moving tip leaves under 0.7 times as many pairs of points on
/// one cone as a still one. Once their motion is removed, it leaves over 1.5 times as many.
const LEAST_GAIN: f64 = 1.5;

/// Follows one sensor's sweeps.
#[derive(Default)]
pub(super) struct SkewWatch {
    deskewed_sweeps: u32,
    /// Whether a sweep without beams has shown it.
    seems_deskewed: bool,
}

struct Sample {
    beam: usize,
    /// From the sensor's axis.
    distance: f64,
    direction: [f64; 2],
    slope: f64,
    time: f64,
}

impl SkewWatch {
    /// Judges a sweep by its beams, or else by those before. Without evidence, it is taken to be raw.
    pub(super) fn is_deskewed(&mut self, sweep: &Sweep) -> bool {
        if self.deskewed_sweeps >= CONVINCING_SWEEPS {
            return true;
        }
        let sample = |(row, offset, time): (usize, Vector, f64)| {
            let (beam, distance) = (usize::from(*sweep.beams.get(row)?), offset.xy().norm());
            let [x, y, slope] = (offset / distance).into();
            Some(Sample { beam, distance, direction: [x, y], slope, time })
        };
        let is_deskewed = has_moving_tip(&Vec::from_iter(samples(sweep).filter_map(sample)));
        self.deskewed_sweeps += u32::from(is_deskewed);
        is_deskewed || self.seems_deskewed
    }

    /// Judges a sweep without beams, once its velocity is known: by whether its points lie on fewer
    /// cones about a tip that travels with the sensor.
    pub(super) fn is_deskewed_at(&mut self, sweep: &Sweep, velocity: &Velocity) -> bool {
        let samples = Vec::from_iter(samples(sweep).map(|(_, offset, time)| (offset, time)));
        if !sweep.beams.is_empty() || samples.len() < FEWEST_SAMPLES {
            return false;
        }
        let times = samples.iter().map(|&(_, time)| time);
        let (first, last) =
            (times.clone().fold(f64::MAX, f64::min), times.fold(f64::MIN, f64::max));
        // The points may have been moved to where they were at any of these times.
        let pairs = [0.0, first, (first + last) / 2.0, last].map(|then| {
            pairs_on_a_cone(
                samples.iter().map(|&(offset, time)| velocity.carry(offset, then - time)),
            )
        });
        let if_still = pairs_on_a_cone(samples.iter().map(|&(offset, _)| offset));
        let gain = pairs.into_iter().fold(0.0, f64::max) / if_still;
        self.seems_deskewed = gain > LEAST_GAIN;
        self.seems_deskewed
    }
}

/// Some of a sweep's points: their rows, their offsets from the sensor, and their times.
fn samples(sweep: &Sweep) -> impl Iterator<Item = (usize, Vector, f64)> {
    // An even stride could meet only a few of the beams.
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    let count = sweep.times.len();
    let sample = move |step: usize| {
        let row = ((step as f64 * GOLDEN_RATIO).fract() * count as f64) as usize;
        let (offset, time) = (widen(sweep.points[row]) - widen(sweep.origin), sweep.times[row]);
        let is_sound = offset.sum().is_finite() && time.abs() < Velocity::LONGEST_SWEEP;
        (is_sound && offset.xy().norm() > NEAREST).then_some((row, offset, time.into()))
    };
    (0..SAMPLES.min(count)).filter_map(sample)
}

fn pairs_on_a_cone(offsets: impl Iterator<Item = Vector>) -> f64 {
    let mut cones =
        Vec::from_iter(offsets.map(|it| (it.z / it.norm() / CONE_WIDTH).round() as i32));
    cones.sort_unstable();
    cones.chunk_by(i32::eq).map(|cone| cone.len() * (cone.len() - 1) / 2).sum::<usize>() as f64
}

/// Fits each point's slope, less its beam's mean, by least squares: without motion, and then with it.
fn has_moving_tip(samples: &[Sample]) -> bool {
    let mut counts = vec![0; samples.iter().map(|it| it.beam + 1).max().unwrap_or(0)];
    samples.iter().for_each(|it| counts[it.beam] += 1);
    let beams = counts.iter().filter(|&&count| count > 0).count();
    if samples.len() < FEWEST_SAMPLES.max(FEWEST_PER_BEAM * beams) {
        return false;
    }
    let centred = |mut values: Vec<f64>| {
        let mut sums = vec![0.0; counts.len()];
        samples.iter().zip(&values).for_each(|(it, value)| sums[it.beam] += value);
        for (it, value) in samples.iter().zip(&mut values) {
            *value -= sums[it.beam] / f64::from(counts[it.beam]);
        }
        values
    };
    let mut left = centred(samples.iter().map(|it| it.slope).collect());
    let rows = Vec::from_iter(samples.iter().zip(&left).map(|(it, off)| it.terms(it.slope - off)));
    let (mut basis, mut if_still) = (Vec::<Vec<f64>>::new(), 0.0);
    for term in 0..STILL + MOVING {
        if term == STILL {
            if_still = dot(&left, &left);
            if if_still < LEAST_SCATTER.powi(2) * samples.len() as f64 {
                return false;
            }
        }
        let mut column = centred(rows.iter().map(|row| row[term]).collect());
        let whole = dot(&column, &column);
        basis.iter().for_each(|earlier| remove_share(&mut column, earlier));
        if dot(&column, &column) > 1e-12 * whole {
            remove_share(&mut left, &column);
            basis.push(column);
        }
    }
    dot(&left, &left) < MOST_UNEXPLAINED * if_still
}

impl Sample {
    /// How its slope would change with the tip's place, to second order, and with a tilt. Only what
    /// also depends on the distance is motion, since some sensors' beams nod as they turn.
    #[rustfmt::skip]
    fn terms(&self, beam_slope: f64) -> [f64; STILL + MOVING] {
        let ([x, y], time, near) = (self.direction, self.time, self.distance.recip());
        let first = beam_slope * near;
        let (along_x, along_y, second) = (first * x, first * y, first * near);
        let [a, b, c] = [second, second * x * x, second * x * y];
        let squared = time * time;
        [
            along_x, along_y, near, first, a, b, c, x, y, time, time * x, time * y,
            time * along_x, time * along_y, time * near,
            time * a, time * b, time * c, squared * a, squared * b, squared * c,
        ]
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn remove_share(values: &mut [f64], along: &[f64]) {
    let share = dot(values, along) / dot(along, along);
    values.iter_mut().zip(along).for_each(|(value, along)| *value -= share * along);
}
