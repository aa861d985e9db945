//! A cloud's distinct points in an order of their own, so that no finding depends on the input's.

use nalgebra::{Matrix3, Vector3};

use crate::quantile;

/// In the cloud's frame and unit.
pub(crate) type Position = Vector3<f64>;
/// From the middle of the points. That keeps fp32 precise in a world frame.
pub(super) type Local = Vector3<f32>;

/// Fewer points say nothing certain about their sensor.
pub(crate) const LEAST_POINTS: usize = 1000;
/// A larger cloud is thinned at random to about this many.
const MOST_POINTS: usize = 400_000;
/// Enough for any share, or for some thirty points on each of 128 rings.
const SAMPLE: usize = 4000;
/// A point this many times farther from the middle than most is no return.
const WILD: f64 = 1000.0;
/// More equal points than a beam has returns.
const LEAST_PILE: usize = 20;
const DWARFING: usize = 5;

#[derive(Debug, Clone)]
pub(crate) struct Points {
    /// Shuffled by their own bits, so any first part is a fair sample.
    pub(super) all: Vec<Local>,
    /// The first of them, at full precision.
    pub(super) sample: Vec<Position>,
    /// The input index of each point of the sample.
    pub(super) sources: Vec<usize>,
    pub(crate) middle: Position,
    /// The least x, y and z of the whole cloud.
    pub(super) corner: Position,
    pile: Option<Position>,
    width: f64,
    rounding: f64,
    /// The share of a large cloud's points that were kept.
    kept: f64,
}

impl Points {
    /// Takes the finite positions, but for (0, 0, 0), which stands for a missing return.
    pub(crate) fn new(count: usize, position: impl Fn(usize) -> [f64; 3]) -> Self {
        let kept = (MOST_POINTS as f64 / count as f64).min(1.0);
        let bound = (u32::MAX as f64 * kept) as u32;
        let mut corner = Position::repeat(f64::INFINITY);
        let mut order = Vec::with_capacity(count.min(MOST_POINTS));
        for index in 0..count {
            let point = position(index);
            if point != [0.0; 3] && point.iter().all(|value| value.is_finite()) {
                corner = corner.inf(&point.into());
                let key = scramble(point);
                if (key >> 32) as u32 <= bound {
                    order.push(key & !INDEX | index as u64);
                }
            }
        }
        // Few keys share their first three bytes.
        radsort::sort_by_key(&mut order, |key| (key >> 40) as u32);
        order.chunk_by_mut(|a, b| (a ^ b) >> 40 == 0).for_each(<[u64]>::sort_unstable);
        let pile = only_pile(&order).map(|key| position(index(key)).into());
        // Where two points happen to share a key, their coordinates decide which one stays.
        order.dedup_by(|next, kept| {
            let bits = |key| position(index(key)).map(f64::to_bits);
            if are_alike(next, kept) && bits(*next) < bits(*kept) {
                *kept = *next;
            }
            are_alike(next, kept)
        });
        let sources = || order.iter().map(|&key| index(key));

        let first = Vec::from_iter(sources().take(SAMPLE).map(|at| position(at).into()));
        let median = |value: &dyn Fn(&Position) -> f64| quantile(first.iter().map(value), 0.5);
        let middle = Position::from_fn(|axis, _| median(&|point| point[axis]));
        let limit = (WILD * median(&|point| (point - middle).amax())).min(1e12);
        let is_tame = |local: &Local| f64::from(local.amax()) <= limit;
        let local = |[x, y, z]: [f64; 3]| {
            Local::new((x - middle.x) as f32, (y - middle.y) as f32, (z - middle.z) as f32)
        };
        // Reading in order and writing at random waits less for memory than the reverse.
        let (mut places, mut all) = (vec![u32::MAX; count], vec![Local::zeros(); order.len()]);
        sources().zip(0..).for_each(|(source, place)| places[source] = place);
        for (source, &place) in places.iter().enumerate() {
            if let Some(point) = all.get_mut(place as usize) {
                *point = local(position(source));
            }
        }
        let first = sources().zip(first).zip(&all).filter(|(_, at)| is_tame(at));
        let (sources, sample): (_, Vec<_>) = first.map(|(point, _)| point).unzip();
        all.retain(is_tame);
        let width = quantile(sample.iter().map(|point| (point - middle).norm()), 0.5);
        let rounding = rounding(&sample);
        Self { all, sample, sources, middle, corner, pile, width, rounding, kept }
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    /// About how many distinct points the whole cloud has.
    pub(super) fn in_all(&self) -> usize {
        (self.len() as f64 / self.kept) as usize
    }

    /// Where many points coincide. A driver's missing returns do, at the sensor, once their cloud
    /// has been moved into another frame.
    pub(crate) fn pile(&self) -> Option<Position> {
        self.pile
    }

    /// The median distance from `origin`.
    pub(crate) fn usual_range(&self, origin: Position) -> f64 {
        quantile(self.sample.iter().map(|point| (point - origin).norm()), 0.5)
    }

    /// The median distance from the points' own middle.
    pub(crate) fn width(&self) -> f64 {
        self.width
    }

    /// Whether they lie in one plane that runs through the origin, as a 2D scanner's and any line's do.
    pub(super) fn is_flat(&self) -> bool {
        let centre = self.sample.iter().sum::<Position>() / self.sample.len() as f64;
        let rays = self.rays(centre);
        let [normal, across, _] =
            principal_axes(rays.iter().map(|ray| ray * ray.transpose()).sum());
        let extent = |axis| quantile(rays.iter().map(|ray| ray.dot(&axis).abs()), 0.99);
        let origin_apart = centre.dot(&normal).abs();
        let width = quantile(rays.iter().map(Position::norm), 0.5);
        extent(normal).max(origin_apart).min(extent(across)) < 1e-3 * width
    }

    /// The step to which the coordinates were rounded, as in text, LAS or by compression, or else 0.
    pub(super) fn rounding(&self) -> f64 {
        self.rounding
    }

    /// A fair sample of up to `count`.
    pub(super) fn first(&self, count: usize) -> &[Local] {
        &self.all[..count.min(self.len())]
    }

    pub(super) fn local(&self, position: Position) -> Local {
        (position - self.middle).cast()
    }

    pub(super) fn position(&self, local: Local) -> Position {
        self.middle + local.cast()
    }

    pub(crate) fn sample(&self) -> impl Iterator<Item = Position> + Clone {
        self.sample.iter().copied()
    }

    /// The sample, as seen from `origin`.
    pub(crate) fn rays(&self, origin: Position) -> Vec<Position> {
        self.sample.iter().map(|point| point - origin).filter(|ray| ray.norm() > 0.0).collect()
    }
}

fn rounding(sample: &[Position]) -> f64 {
    let mut sorted = Vec::from_iter(sample.iter().map(|point| point.x));
    let offsets = || sorted.iter().take(200).map(|x| x - sorted[0]);
    let decimal = [1.0, 0.1, 0.01, 0.001].into_iter().find(|&step| are_multiples(offsets(), step));
    let decimal = decimal.unwrap_or(0.0);
    // Any other step shows in the gaps between the values, where they crowd.
    sorted.sort_unstable_by(f64::total_cmp);
    let gaps = || sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
    let step = quantile(gaps(), 0.25);
    let is_crowded = (100..sample.len() * 9 / 10).contains(&gaps().count());
    if is_crowded && step > 1.5 * decimal && are_multiples(gaps(), step) { step } else { decimal }
}

/// The bits of a key that hold the point's index in the input.
const INDEX: u64 = crate::MAX_POINTS as u64 - 1;

fn are_alike(a: &u64, b: &u64) -> bool {
    (a ^ b) <= INDEX
}

/// A key that far more points share than any other. Rounding leaves many piles near a sensor.
fn only_pile(order: &[u64]) -> Option<u64> {
    let mut piles = Vec::from_iter(order.chunk_by(are_alike).filter(|keys| keys.len() > 1));
    let largest = piles.swap_remove((0..piles.len()).max_by_key(|&at| piles[at].len())?);
    let dwarfs = piles.iter().all(|other| DWARFING * other.len() < largest.len());
    (largest.len() >= LEAST_PILE && dwarfs).then_some(largest[0])
}

fn index(key: u64) -> usize {
    (key & INDEX) as usize
}

/// SplitMix64's mixing, over the three coordinates.
fn scramble(point: [f64; 3]) -> u64 {
    point.iter().fold(0, |key, value| {
        let key = key ^ value.to_bits();
        let key = (key ^ key >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let key = (key ^ key >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        key ^ key >> 31
    })
}

/// The share of the tests that hold. Zero if there are none.
pub(crate) fn share(tests: impl IntoIterator<Item = bool>) -> f64 {
    let (held, count) = tests
        .into_iter()
        .fold((0u32, 0u32), |(held, count), holds| (held + u32::from(holds), count + 1));
    f64::from(held) / f64::from(count.max(1))
}

/// Whether the values lie close to whole multiples of `step`.
pub(crate) fn are_multiples(values: impl IntoIterator<Item = f64>, step: f64) -> bool {
    whole_share(values, step) > 0.9
}

/// The share of the values that do.
pub(super) fn whole_share(values: impl IntoIterator<Item = f64>, step: f64) -> f64 {
    let is_close = |value: f64| (value / step - (value / step).round()).abs() < 0.15;
    share(values.into_iter().map(is_close))
}

/// Draws `count` items, each as often as its weight says. The items must be in a random order.
pub(super) fn draw<T: Copy>(items: &[T], weight: impl Fn(&T) -> f64, count: usize) -> Vec<T> {
    let step = items.iter().map(&weight).sum::<f64>() / count as f64;
    let mut drawn = Vec::with_capacity(count);
    let mut passed = 0.5 * step;
    for item in items {
        passed += weight(item);
        while passed > (drawn.len() + 1) as f64 * step && drawn.len() < count {
            drawn.push(*item);
        }
    }
    drawn
}

/// The eigenvectors of a matrix of second moments, from the least moment to the greatest.
pub(super) fn principal_axes(moments: Matrix3<f64>) -> [Vector3<f64>; 3] {
    const MOST_ITERATIONS: usize = 100;
    let Some(eigen) = moments.try_symmetric_eigen(f64::EPSILON, MOST_ITERATIONS) else {
        return [Vector3::z(), Vector3::y(), Vector3::x()];
    };
    let mut order = [0, 1, 2];
    order.sort_by(|&a, &b| eigen.eigenvalues[a].total_cmp(&eigen.eigenvalues[b]));
    order.map(|column| eigen.eigenvectors.column(column).into())
}

/// From a distant origin, all points are far.
pub(super) fn has_near_and_far(ranges: &[f64]) -> bool {
    let at = |share| quantile(ranges.iter().copied(), share);
    at(0.02) < 0.7 * at(0.98)
}

/// An azimuth from 0 to 1, within 0.2 degrees, at a fraction of an arctangent's cost.
#[inline]
pub(super) fn turns(x: f32, y: f32) -> f32 {
    let mixed = 0.596_227 * (x * y).abs();
    let quarter = (mixed + y * y) / (x * x + 2.0 * mixed + y * y + f32::MIN_POSITIVE);
    0.5 + 0.25 * (1.0 - (1.0 - quarter).copysign(x)).copysign(y)
}
