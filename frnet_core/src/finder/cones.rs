//! Fits the cones of a spinning sensor.
//!
//! Each beam sweeps a cone, and all the cones share one apex and one axis. So the chord between two
//! neighbours on a ring does not climb in elevation, whatever the unit or the noise in their ranges.

use std::f32::consts::TAU;

use fastrand::Rng;
use nalgebra::{SMatrix, SVector, Vector3};
use pulp::{Arch, Simd, WithSimd};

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
const GOLDEN_ANGLE: f32 = 2.399_963;
/// Chords on which a guess is improved, and those on which it is then judged.
const TO_IMPROVE: usize = 96 * NEIGHBOURS;
const TO_JUDGE: usize = 320 * NEIGHBOURS;
/// The steepest chord that speaks for a guess.
const FLAT: f32 = 0.008;
/// The usual rise that rounding gives a chord, in its steps, and the most slope that is put down to it.
const BLUR: f32 = 0.4;
const MOST_BLUR: f32 = 4.0 * FLAT;
/// The sine of the elevation at which a chord counts half.
const HORIZON: f32 = 0.06;

/// Chords that are worked on at once.
const LANES: usize = 16;
type Lanes = [f32; LANES];

#[derive(Debug, Clone, Copy)]
pub(super) struct Cones {
    pub apex: Local,
    pub axis: Vector3<f32>,
    /// How far the apex moves in one turn, if the vehicle's motion was removed from the points.
    pub travel: Local,
    /// Likewise for the tip of the axis, as the vehicle rolls and pitches.
    pub swing: Vector3<f32>,
}

/// [`LANES`] steps from a point to a neighbour.
#[derive(Debug, Clone, Copy)]
pub(super) struct Chords {
    ends: [[Lanes; 3]; 2],
    length: Lanes,
    /// See [`blur`].
    blur: Lanes,
    /// When each end was seen, in turns from the sweep's middle.
    times: [Lanes; 2],
}

impl Chords {
    pub fn of(neighbourhoods: &[Neighbourhood]) -> Vec<Self> {
        let rounding = neighbourhoods.first().map_or(0.0, |around| around.rounding);
        let pairs = neighbourhoods.iter().flat_map(Neighbourhood::pairs);
        Self::between(&Vec::from_iter(pairs), rounding)
    }

    pub fn between(pairs: &[[Local; 2]], rounding: f32) -> Vec<Self> {
        let pack = |pairs: &[[Local; 2]; LANES]| {
            let part = |end: usize, axis| std::array::from_fn(|lane| pairs[lane][end][axis]);
            let ends = [0, 1].map(|end| [0, 1, 2].map(|axis: usize| part(end, axis)));
            let length = pairs.map(|[a, b]| (b - a).norm() + f32::MIN_POSITIVE);
            Self {
                ends,
                length,
                blur: length.map(|it| blur(it, rounding)),
                times: [[0.0; LANES]; 2],
            }
        };
        pairs.as_chunks().0.iter().map(pack).collect()
    }

    /// Notes when each end was seen.
    #[inline(always)]
    pub fn set_times(&mut self, time: impl Fn(Local) -> f32) {
        for (times, [x, y, z]) in self.times.iter_mut().zip(&self.ends) {
            for lane in 0..LANES {
                times[lane] = time(Local::new(x[lane], y[lane], z[lane]));
            }
        }
    }

    /// About `count` of them.
    pub fn first(all: &[Self], count: usize) -> &[Self] {
        &all[..all.len().min(count / LANES)]
    }
}

/// The slope that rounding to this step may give a chord.
pub(super) fn blur(length: f32, rounding: f32) -> f32 {
    (BLUR * rounding / length).min(MOST_BLUR)
}

/// The steepest slope of a chord with this [`blur`] that still lies on the cones.
#[inline(always)]
pub(super) fn flat(blur: f32) -> f32 {
    (FLAT * FLAT + blur * blur).sqrt()
}

/// How a chord lies to the cones.
struct Climb {
    /// The rise across the cone for each unit of the chord's length.
    slope: f32,
    range: f32,
    /// Of the elevation.
    sine: f32,
    /// How the slope changes as the apex moves, as the axis leans, and as travel and swing grow.
    changes: [f32; 12],
}

impl Climb {
    /// From 0 at the horizon to 1. Any flat surface is a cone of no elevation about an apex that
    /// lies in it, so chords there tell nothing.
    #[inline(always)]
    fn telling(&self, horizon: f32) -> f32 {
        self.sine * self.sine / (self.sine * self.sine + horizon * horizon)
    }
}

impl Cones {
    pub fn at_rest(apex: Local, axis: Vector3<f32>) -> Self {
        Self { apex, axis, travel: Local::zeros(), swing: Vector3::zeros() }
    }

    /// As they stand at this time, in turns from the sweep's middle.
    pub fn at(&self, time: f32) -> Self {
        Self::at_rest(self.apex + self.travel * time, (self.axis + self.swing * time).normalize())
    }

    /// The cones on which most chords lie, searched from scattered guesses.
    pub fn search(neighbourhoods: &[Neighbourhood], chords: &[Chords]) -> Self {
        Self::best_of(guesses(neighbourhoods), chords, |_| true)
    }

    /// Likewise for a second sensor within `reach` of this one. If `widely`, it may be tilted any way.
    pub fn search_beside(
        &self,
        neighbourhoods: &[Neighbourhood],
        chords: &[Chords],
        widely: bool,
        reach: f32,
    ) -> Self {
        let (centre, [ahead, aside]) = (densest(neighbourhoods), self.sides());
        let drop = self.axis * (self.apex - centre).dot(&self.axis);
        let tilted = (0..BEARINGS).flat_map(|bearing| {
            let (sine, cosine) = (TAU * bearing as f32 / BEARINGS as f32).sin_cos();
            let axis = (self.axis + (ahead * cosine + aside * sine) * 0.75).normalize();
            [centre + drop * 0.5, centre.lerp(&self.apex, 0.6)].map(|at| Self::at_rest(at, axis))
        });
        let others = guesses(neighbourhoods).take(LEAST_STARTS).chain(tilted).filter(|_| widely);
        let is_near = |other: &Self| (other.apex - self.apex).norm() < reach;
        Self::best_of([self.at(0.0); 3].into_iter().chain(others), chords, is_near)
    }

    /// Likewise for an upright one, which is guessed to be in the nearest quarter of that.
    pub fn search_around(&self, chords: &[Chords], reach: f32) -> Self {
        let [ahead, aside] = self.sides();
        // A sunflower's seeds, which lie closer near the middle.
        let around = (0..STARTS).map(|start| {
            let (sine, cosine) = (GOLDEN_ANGLE * start as f32).sin_cos();
            let away = reach / 4.0 * start as f32 / STARTS as f32;
            Self::at_rest(self.apex + (ahead * cosine + aside * sine) * away, self.axis)
        });
        let few = Chords::first(chords, TO_JUDGE);
        let improved = around.map(|guess| guess.refine(few, [0.04, FLAT], 8));
        // A fit may run off, since every flat surface lies on cones from far enough away.
        let near = improved.filter(|other| (other.apex - self.apex).norm() < reach);
        let judged = near.map(|cones| (cones.support(few), cones));
        judged.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(*self, |(_, cones)| cones)
    }

    fn best_of(
        guesses: impl Iterator<Item = Self>,
        chords: &[Chords],
        is_near: impl Fn(&Self) -> bool,
    ) -> Self {
        let [few, more] = [TO_IMPROVE, TO_JUDGE].map(|count| Chords::first(chords, count));
        // A wide tolerance reaches far, but lets the chords between close rings lead it astray.
        let improved = guesses
            .zip([0.3, 0.1, 0.04].into_iter().cycle())
            .map(|(guess, tolerance)| guess.refine(few, [tolerance, 0.01], 16));
        let mut best = (f64::MIN, Self::at_rest(Local::zeros(), Vector3::z()));
        for (tried, cones) in (1..).zip(improved) {
            let support = cones.support(more);
            best = if support >= best.0 && is_near(&cones) { (support, cones) } else { best };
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

    /// Refines the travel and the swing too.
    pub fn follow(self, chords: &[Chords], tolerances: [f32; 2], steps: i32) -> Self {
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
        let neighbourhoods = (LANES * chords.len()) as f64 / NEIGHBOURS as f64;
        let is_near = has_near_and_far(&Vec::from_iter(self.ranges(chords)));
        if is_near { self.count_on(chords) / neighbourhoods } else { 0.0 }
    }

    /// How many more chords lie on the cones than chance would put there.
    pub fn count_on(&self, chords: &[Chords]) -> f64 {
        let mut excess = [0.0; LANES];
        vectorized(
            #[inline(always)]
            || {
                for chords in chords {
                    for (lane, excess) in excess.iter_mut().enumerate() {
                        let climb = self.climb(chords, lane);
                        let flat = flat(chords.blur[lane]);
                        let is_within = |most: f32| f32::from(climb.slope.abs() < most);
                        let weight = climb.telling(HORIZON);
                        *excess += weight * (1.5 * is_within(flat) - 0.5 * is_within(3.0 * flat));
                    }
                }
            },
        );
        excess.iter().sum::<f32>().into()
    }

    /// Of one in every [`LANES`].
    fn ranges(&self, chords: &[Chords]) -> impl Iterator<Item = f64> {
        let firsts = chords.iter().map(|chords| Local::from(chords.ends[0].map(|part| part[0])));
        firsts.map(|first| (first - self.apex).norm().into())
    }

    /// Two directions at right angles to the axis and to each other.
    pub fn sides(&self) -> [Local; 2] {
        let left = self.axis.cross(&Vector3::ith(self.axis.iamin(), 1.0)).normalize();
        [left.cross(&self.axis), left]
    }

    /// Plain arrays let the compiler work on all lanes at once.
    #[inline(always)]
    fn climb(&self, chords: &Chords, lane: usize) -> Climb {
        let [apex, axis, travel, swing]: [[f32; 3]; 4] =
            [self.apex.data.0[0], self.axis.data.0[0], self.travel.data.0[0], self.swing.data.0[0]];
        let (mut rise, mut range, mut sine, mut changes) = (0.0, 0.0, 0.0, [0.0; 12]);
        for end in 0..2 {
            let sign = if end == 0 { -1.0 } else { 1.0 };
            let time = chords.times[end][lane];
            let part = |i: usize| chords.ends[end][i][lane] - apex[i] - travel[i] * time;
            let ray = [part(0), part(1), part(2)];
            let length = dot(ray, ray).sqrt() + 1e-20;
            let nearness = 1.0 / length;
            let upright = dot(ray, axis) * nearness;
            let swung = upright + dot(ray, swing) * nearness * time;
            (rise, range, sine) = (rise + sign * swung, range + 0.5 * length, sine + 0.5 * swung);
            for i in 0..3 {
                let by_apex = sign * (ray[i] * nearness * upright - axis[i]) * nearness;
                let by_axis = sign * (ray[i] * nearness - axis[i] * upright);
                changes[i] += by_apex;
                changes[3 + i] += by_axis;
                changes[6 + i] += by_apex * time;
                changes[9 + i] += by_axis * time;
            }
        }
        let factor = range / (chords.length[lane] * (1.0 - sine * sine).max(1e-3).sqrt());
        for change in &mut changes {
            *change *= factor;
        }
        Climb { slope: rise * factor, range, sine, changes }
    }

    fn step<const N: usize>(
        &self,
        chords: &[Chords],
        tolerance: f32,
        horizon: f32,
    ) -> Option<Self> {
        let scale = quantile(self.ranges(chords).take(32), 0.5) as f32;
        let equations = Equations::<N> { cones: self, chords, scale, tolerance, horizon };
        let (normal, gradient) = Arch::new().dispatch(equations);
        // Lengths count in usual ranges, so that they compare with angles.
        let unit = |i: usize| if i / 3 % 2 == 1 { 1.0 } else { f64::from(scale) };
        let entry =
            |i: usize, j| if j <= i { total(normal[i][j]) * unit(i) * unit(j) } else { 0.0 };
        let lower = SMatrix::<f64, N, N>::from_fn(entry);
        let damped = lower + SMatrix::identity() * (1e-6 * lower.trace());
        let step =
            damped.cholesky()?.solve(&SVector::from_fn(|i, _| -total(gradient[i]) * unit(i)));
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

#[inline(always)]
fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The normal equations of one step, summed in each lane apart, so that every CPU gives the same.
struct Equations<'a, const N: usize> {
    cones: &'a Cones,
    chords: &'a [Chords],
    /// The usual range.
    scale: f32,
    tolerance: f32,
    horizon: f32,
}

impl<const N: usize> WithSimd for Equations<'_, N> {
    /// The lower triangle of the matrix, and the gradient.
    type Output = ([[Lanes; N]; N], [Lanes; N]);

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let (per_scale, per_tolerance) = (1.0 / self.scale, 1.0 / self.tolerance);
        let (mut normal, mut gradient) = ([[[0.0; LANES]; N]; N], [[0.0; LANES]; N]);
        let (mut slopes, [mut rows, mut weighted]) = ([0.0; LANES], [[[0.0; LANES]; N]; 2]);
        for chords in self.chords {
            for lane in 0..LANES {
                let climb = self.cones.climb(chords, lane);
                // A chord that rounding blurs gets a wider tolerance, and so less say.
                let sharpness = 1.0 / (1.0 + (chords.blur[lane] * per_tolerance).powi(2));
                let misfit = 1.0 + (climb.slope * per_tolerance).powi(2) * sharpness;
                // Near chords would otherwise decide alone, and no beam starts exactly at the apex.
                let weight =
                    (climb.range * per_scale).min(1.0) * climb.telling(self.horizon) * sharpness;
                let weight = weight / (misfit * misfit);
                slopes[lane] = climb.slope;
                for i in 0..N {
                    (rows[i][lane], weighted[i][lane]) =
                        (climb.changes[i], climb.changes[i] * weight);
                }
            }
            for i in 0..N {
                add_products(simd, &mut gradient[i], &weighted[i], &slopes);
                for j in 0..i + 1 {
                    add_products(simd, &mut normal[i][j], &weighted[i], &rows[j]);
                }
            }
        }
        (normal, gradient)
    }
}

#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: &mut Lanes, a: &Lanes, b: &Lanes) {
    let (a, b) = (S::as_simd_f32s(a).0, S::as_simd_f32s(b).0);
    for (sum, (&a, &b)) in S::as_mut_simd_f32s(sums).0.iter_mut().zip(a.iter().zip(b)) {
        *sum = simd.add_f32s(*sum, simd.mul_f32s(a, b));
    }
}

fn total(lanes: Lanes) -> f64 {
    lanes.iter().sum::<f32>().into()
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
