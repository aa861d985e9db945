//! Fits the cones of a spinning sensor.
//!
//! Each beam sweeps a cone, and all the cones share one apex and one axis. So the chord between two
//! neighbours on a ring does not climb in elevation, whatever the unit or the noise in their ranges.

use std::f32::consts::TAU;

use fastrand::Rng;
use nalgebra::{SMatrix, SVector, SimdComplexField, SimdPartialOrd, SimdValue, Vector3};
use simba::simd::WideF32x4 as Four;

use super::neighbours::{NEIGHBOURS, Neighbourhood};
use super::points::{Local, has_near_and_far, principal_axes};
use crate::projection::vectorized;
use crate::quantile;

/// In the terms of [`Cones::support`]. Chance gives up to 0.1, and a whole sweep 1 to 4.
pub(super) const PLAIN_SUPPORT: f64 = 1.0;
/// The most that the spirals of a sensor without rings give. They cross any cones.
pub(super) const SPIRALS: f64 = 0.6;
/// Guesses from which the search sets out, and those that it tries even if one has plain rings.
const STARTS: usize = 48;
const LEAST_STARTS: usize = 16;
/// Directions in which a second sensor is guessed to be tilted.
const BEARINGS: usize = 8;
/// Neighbourhoods on which a guess is improved, and those on which it is then judged.
const TO_IMPROVE: usize = 96;
const TO_JUDGE: usize = 320;
/// The steepest chord that speaks for a guess.
const FLAT: f32 = 0.008;
/// The sine of the elevation at which a chord counts half.
const HORIZON: f32 = 0.06;

#[derive(Debug, Clone, Copy)]
pub(super) struct Cones {
    pub apex: Local,
    pub axis: Vector3<f32>,
    /// How far the apex moves in one turn, if the vehicle's motion was removed from the points.
    pub travel: Local,
    /// Likewise for the tip of the axis, as the vehicle rolls and pitches.
    pub swing: Vector3<f32>,
}

/// From the same one of the neighbours of four points, to those points.
#[derive(Debug, Clone, Copy)]
pub(super) struct Chords {
    ends: [Vector3<Four>; 2],
    length: Four,
    /// When each end was seen, in turns from the sweep's middle.
    times: [Four; 2],
}

impl Chords {
    /// [`NEIGHBOURS`] for each four neighbourhoods.
    pub fn of(neighbourhoods: &[Neighbourhood], time: impl Fn(Local) -> f32) -> Vec<Self> {
        let pack = |four: [Local; 4]| Vector3::from_fn(|axis, _| four.map(|p| p[axis]).into());
        let chords = |four: &[Neighbourhood; 4]| -> [Self; NEIGHBOURS] {
            let end = |points: [Local; 4]| (pack(points), Four::from(points.map(&time)));
            let (centre, then) = end(four.map(|n| n.centre));
            std::array::from_fn(|other| {
                let (other, time) = end(four.map(|n| n.others[other]));
                let length = (other - centre).norm() + Four::splat(f32::MIN_POSITIVE);
                Self { ends: [centre, other], length, times: [then, time] }
            })
        };
        neighbourhoods.as_chunks().0.iter().flat_map(chords).collect()
    }
}

/// How four chords lie to the cones.
#[derive(Clone, Copy)]
struct Climb {
    /// The rise across the cone for each unit of a chord's length.
    slope: Four,
    range: Four,
    /// Of the elevation.
    sine: Four,
    /// How the slope changes as the apex moves, as the axis leans, and as travel and swing grow.
    changes: [Vector3<Four>; 4],
}

impl Climb {
    /// From 0 at the horizon to 1. Any flat surface is a cone of no elevation about an apex that
    /// lies in it, so chords there tell nothing.
    #[inline(always)]
    fn telling(&self, horizon: f32) -> Four {
        let squared = self.sine * self.sine;
        squared / (squared + Four::splat(horizon * horizon))
    }
}

impl Cones {
    pub fn at_rest(apex: Local, axis: Vector3<f32>) -> Self {
        Self { apex, axis, travel: Local::zeros(), swing: Vector3::zeros() }
    }

    /// The cones on which most chords lie, searched from scattered guesses.
    pub fn search(neighbourhoods: &[Neighbourhood]) -> Self {
        Self::best_of(guesses(neighbourhoods), neighbourhoods)
    }

    /// Likewise for a second sensor on this one's vehicle, which may be tilted any way.
    pub fn search_beside(&self, neighbourhoods: &[Neighbourhood]) -> Self {
        let (centre, [ahead, aside]) = (densest(neighbourhoods), self.sides());
        let drop = self.axis * (self.apex - centre).dot(&self.axis);
        let tilted = (0..BEARINGS).flat_map(|bearing| {
            let (sine, cosine) = (TAU * bearing as f32 / BEARINGS as f32).sin_cos();
            let axis = (self.axis + (ahead * cosine + aside * sine) * 0.75).normalize();
            [centre + drop * 0.5, centre.lerp(&self.apex, 0.6)].map(|at| Self::at_rest(at, axis))
        });
        Self::best_of(guesses(neighbourhoods).chain(tilted), neighbourhoods)
    }

    fn best_of(guesses: impl Iterator<Item = Self>, neighbourhoods: &[Neighbourhood]) -> Self {
        let first = |count: usize| &neighbourhoods[..count.min(neighbourhoods.len())];
        let [few, more] = [TO_IMPROVE, TO_JUDGE].map(|count| Chords::of(first(count), |_| 0.0));
        // A wide tolerance reaches far, but lets the chords between close rings lead it astray.
        let improved = guesses
            .zip([0.3, 0.1, 0.04].into_iter().cycle())
            .map(|(guess, tolerance)| guess.refine(&few, [tolerance, 0.01], 16));
        let mut best = (f64::MIN, Self::at_rest(Local::zeros(), Vector3::z()));
        for (tried, cones) in (1..).zip(improved) {
            let support = cones.support(&more);
            best = if support >= best.0 { (support, cones) } else { best };
            if tried >= LEAST_STARTS && best.0 > PLAIN_SUPPORT {
                break;
            }
        }
        best.1
    }

    /// Takes robust Gauss-Newton steps, as the slope that is tolerated falls from `first` to `last`.
    pub fn refine(self, chords: &[Chords], tolerances: [f32; 2], steps: i32) -> Self {
        self.descend::<6>(chords, tolerances, steps, HORIZON)
    }

    /// Refines cones that are nearly right, for which the chords at the horizon are telling too.
    pub fn polish(self, chords: &[Chords]) -> Self {
        self.descend::<6>(chords, [0.02, 0.003], 8, 0.1 * HORIZON)
    }

    /// Refines the travel too.
    pub fn follow(self, chords: &[Chords], tolerances: [f32; 2], steps: i32) -> Self {
        self.descend::<9>(chords, tolerances, steps, 0.3 * HORIZON)
    }

    /// Refines the travel and the swing too.
    pub fn rock(self, chords: &[Chords], tolerances: [f32; 2], steps: i32) -> Self {
        self.descend::<12>(chords, tolerances, steps, 0.3 * HORIZON)
    }

    /// There are three unknowns each for the apex, the axis, the travel and the swing, in that order.
    fn descend<const UNKNOWNS: usize>(
        mut self,
        chords: &[Chords],
        [first, last]: [f32; 2],
        steps: i32,
        horizon: f32,
    ) -> Self {
        for step in 0..steps {
            let tolerance = first * (last / first).powf(step as f32 / (steps - 1) as f32);
            self = self.step::<UNKNOWNS>(chords, tolerance, horizon).unwrap_or(self);
        }
        self
    }

    /// How many more chords lie on the cones than chance would put there, for each neighbourhood.
    /// A point between two others of its ring gives 2.
    pub fn support(&self, chords: &[Chords]) -> f64 {
        let (mut excess, mut ranges) = (0.0, vec![]);
        for climb in chords.iter().map(|chords| self.climb(chords)) {
            for (slope, weight) in lanes(climb.slope).into_iter().zip(lanes(climb.telling(HORIZON)))
            {
                let (is_flat, is_nearly) = (slope.abs() < FLAT, slope.abs() < 3.0 * FLAT);
                excess += weight * (1.5 * f32::from(is_flat) - 0.5 * f32::from(is_nearly));
            }
            ranges.push(f64::from(climb.range.extract(0)));
        }
        let neighbourhoods = (4 * chords.len() / NEIGHBOURS) as f64;
        if has_near_and_far(&ranges) { f64::from(excess) / neighbourhoods } else { 0.0 }
    }

    /// Two directions at right angles to the axis and to each other.
    pub fn sides(&self) -> [Local; 2] {
        let left = self.axis.cross(&Vector3::ith(self.axis.iamin(), 1.0)).normalize();
        [left.cross(&self.axis), left]
    }

    #[inline(always)]
    fn climb(&self, chords: &Chords) -> Climb {
        let [apex, axis, travel, swing] =
            [self.apex, self.axis, self.travel, self.swing].map(|v| v.map(Four::splat));
        let [one, half, tiny] = [1.0, 0.5, 1e-20].map(Four::splat);
        let end = |end: usize| {
            let ray = chords.ends[end] - apex - travel * chords.times[end];
            let range = ray.dot(&ray).simd_sqrt() + tiny;
            let nearness = one / range;
            let ray = ray * nearness;
            let sine = ray.dot(&axis);
            let swung = ray.dot(&swing) * chords.times[end];
            (range, sine + swung, (ray * sine - axis) * nearness, ray - axis * sine)
        };
        let (a, b) = (end(0), end(1));
        let (range, sine) = ((a.0 + b.0) * half, (a.1 + b.1) * half);
        let cosine = (one - sine * sine).simd_max(Four::splat(1e-3)).simd_sqrt();
        let factor = range / (chords.length * cosine);
        let by_travel = b.2 * chords.times[1] - a.2 * chords.times[0];
        let by_swing = b.3 * chords.times[1] - a.3 * chords.times[0];
        let changes =
            [(b.2 - a.2) * factor, (b.3 - a.3) * factor, by_travel * factor, by_swing * factor];
        Climb { slope: (b.1 - a.1) * factor, range, sine, changes }
    }

    fn step<const N: usize>(
        &self,
        chords: &[Chords],
        tolerance: f32,
        horizon: f32,
    ) -> Option<Self> {
        let firsts = chords.iter().step_by(NEIGHBOURS).take(16);
        let ranges = firsts.map(|chords| total(self.climb(chords).range) / 4.0);
        let scale = quantile(ranges, 0.5) as f32;
        let [one, wide_scale, per_scale, per_tolerance] =
            [1.0, scale, 1.0 / scale, 1.0 / tolerance].map(Four::splat);

        let mut normal = [[Four::splat(0.0); N]; N];
        let mut gradient = [Four::splat(0.0); N];
        vectorized(
            #[inline(always)]
            || {
                for chords in chords {
                    let climb @ Climb { slope, range, changes, .. } = self.climb(chords);
                    let misfit = one + (slope * per_tolerance) * (slope * per_tolerance);
                    // Near chords would otherwise decide alone, and no beam starts exactly at the apex.
                    let weight = (range * per_scale).simd_min(one) * climb.telling(horizon)
                        / (misfit * misfit);
                    let [by_apex, by_axis, by_travel, by_swing] = changes;
                    let changes = [by_apex * wide_scale, by_axis, by_travel * wide_scale, by_swing];
                    let row: [Four; N] = std::array::from_fn(|i| changes[i / 3][i % 3]);
                    for i in 0..N {
                        let weighted = row[i] * weight;
                        gradient[i] += weighted * slope;
                        (0..=i).for_each(|j| normal[i][j] += weighted * row[j]);
                    }
                }
            },
        );
        let normal = SMatrix::<f64, N, N>::from_fn(|i, j| total(normal[i.max(j)][i.min(j)]));
        let damped = normal + SMatrix::identity() * (1e-6 * normal.trace());
        let step = damped.cholesky()?.solve(&-SVector::from(gradient.map(total)));
        // Reweighting creeps, so steps are lengthened, but a long one would overshoot.
        let step = (step * (1.5 / (4.0 * step.norm()).max(1.0))).cast::<f32>();
        let part = |first: usize| Local::from_fn(|i, _| *step.get(first + i).unwrap_or(&0.0));
        let (axis, swing) = ((self.axis + part(3)).normalize(), self.swing + part(9));
        step.iter().all(|value| value.is_finite()).then(|| Self {
            apex: self.apex + part(0) * scale,
            axis,
            travel: self.travel + part(6) * scale,
            swing: swing - axis * swing.dot(&axis),
        })
    }
}

fn lanes(four: Four) -> [f32; 4] {
    four.into()
}

fn total(four: Four) -> f64 {
    lanes(four).into_iter().map(f64::from).sum()
}

/// The middle of the densest points.
fn densest(neighbourhoods: &[Neighbourhood]) -> Local {
    let close = quantile(neighbourhoods.iter().map(Neighbourhood::spacing), 0.4);
    let dense = || neighbourhoods.iter().filter(|around| around.spacing() <= close);
    dense().map(|around| around.centre).sum::<Local>() / dense().count() as f32
}

/// Apexes around the densest points, and axes around the directions in which fewest chords run.
fn guesses(neighbourhoods: &[Neighbourhood]) -> impl Iterator<Item = Cones> {
    let centre = densest(neighbourhoods);
    let away = neighbourhoods.iter().map(|around| f64::from((around.centre - centre).norm()));
    let scatter = 0.6 * quantile(away, 0.5) as f32;

    let chords = neighbourhoods.iter().flat_map(|n| n.others.map(|other| other - n.centre));
    let directions = chords.filter_map(|chord| chord.cast::<f64>().try_normalize(0.0));
    let [rarest, next, _] = principal_axes(directions.map(|d| d * d.transpose()).sum());
    let axes = [rarest, Vector3::z(), rarest, next];

    // The densest points are mostly ground, from which the sensor stands off along its axis.
    let lifts = [0.25, 0.5, -0.35, 0.1];
    let mut rng = Rng::with_seed(1);
    (0..STARTS).map(move |start| {
        let mut jitter = || Vector3::from_fn(|_, _| 2.0 * rng.f32() - 1.0);
        let boldness = start as f32 / STARTS as f32;
        let axis = axes[start % axes.len()].cast::<f32>();
        let lift = axis * axis.z.signum() * lifts[start / axes.len() % lifts.len()];
        let apex = centre + (lift + jitter() * boldness) * scatter;
        Cones::at_rest(apex, (axis + jitter() * 1.2 * boldness * boldness).normalize())
    })
}
