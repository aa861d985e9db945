//! A shape seen from above, as its extent along each of 32 directions.
//!
//! That is close to its convex hull, and joining, moving or comparing two takes no search.

use std::f32::consts::PI;
use std::sync::LazyLock;

pub(super) const DIRECTIONS: usize = 32;
/// Directions this far apart are at right angles.
pub(super) const QUARTER: usize = DIRECTIONS / 2;

pub(super) fn angle(direction: usize) -> f32 {
    direction as f32 * PI / DIRECTIONS as f32
}

static AXES: LazyLock<[[f32; DIRECTIONS]; 2]> = LazyLock::new(|| {
    [std::array::from_fn(|at| angle(at).cos()), std::array::from_fn(|at| angle(at).sin())]
});

/// How far a point lies along each direction.
#[inline]
pub(super) fn along(x: f32, y: f32) -> [f32; DIRECTIONS] {
    let [cos, sin] = &*AXES;
    std::array::from_fn(|at| x * cos[at] + y * sin[at])
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Outline {
    pub(super) low: [f32; DIRECTIONS],
    pub(super) high: [f32; DIRECTIONS],
    pub(super) bottom: f32,
    pub(super) top: f32,
}

#[inline]
fn least(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline]
fn most(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// The greatest of a value for each direction. Unlike a fold, it compares many at once.
#[inline]
fn greatest(value: impl FnMut(usize) -> f32) -> f32 {
    let values: [f32; DIRECTIONS] = std::array::from_fn(value);
    let half: [f32; QUARTER] = std::array::from_fn(|at| most(values[at], values[at + QUARTER]));
    let [a, b, c, d] = [0, 1, 2, 3]
        .map(|at| most(most(half[at], half[at + 4]), most(half[at + 8], half[at + 12])));
    most(most(a, b), most(c, d))
}

impl Outline {
    #[inline]
    pub(super) fn of([x, y, z]: [f32; 3]) -> Self {
        let along = along(x, y);
        Self { low: along, high: along, bottom: z, top: z }
    }

    #[inline]
    pub(super) fn include(&mut self, point: [f32; 3]) {
        *self = self.joined(&Self::of(point));
    }

    #[inline]
    pub(super) fn joined(&self, other: &Self) -> Self {
        Self {
            low: std::array::from_fn(|at| least(self.low[at], other.low[at])),
            high: std::array::from_fn(|at| most(self.high[at], other.high[at])),
            bottom: least(self.bottom, other.bottom),
            top: most(self.top, other.top),
        }
    }

    pub(super) fn shifted(&self, [x, y, z]: [f32; 3]) -> Self {
        let along = along(x, y);
        Self {
            low: std::array::from_fn(|at| self.low[at] + along[at]),
            high: std::array::from_fn(|at| self.high[at] + along[at]),
            bottom: self.bottom + z,
            top: self.top + z,
        }
    }

    pub(super) fn extent(&self, direction: usize) -> f32 {
        self.high[direction % DIRECTIONS] - self.low[direction % DIRECTIONS]
    }

    pub(super) fn height(&self) -> f32 {
        self.top - self.bottom
    }

    pub(super) fn length(&self) -> f32 {
        greatest(|at| self.extent(at))
    }

    pub(super) fn centre(&self) -> [f32; 2] {
        [0, QUARTER].map(|at| (self.low[at] + self.high[at]) / 2.0)
    }

    /// Whether a box of this length, width and height holds it, at some heading.
    pub(super) fn fits(&self, [length, width, height]: [f32; 3]) -> bool {
        let holds = |at: usize| self.extent(at) <= length && self.extent(at + QUARTER) <= width;
        self.height() <= height && (0..DIRECTIONS).any(holds)
    }

    /// Whether another sticks out of this by no more than a margin.
    pub(super) fn holds(&self, other: &Self, margin: f32) -> bool {
        let holds = |at: usize| {
            other.low[at] >= self.low[at] - margin && other.high[at] <= self.high[at] + margin
        };
        other.top <= self.top + margin && (0..DIRECTIONS).all(holds)
    }

    /// Whether it is a small, low patch beside the sensor, as its own vehicle's bonnet and roof are.
    pub(super) fn is_by_sensor(&self) -> bool {
        self.height() < 0.8 && self.length() < 2.2 && Self::of([0.0; 3]).holds(self, 3.5)
    }

    /// The distance to another, seen from above. It is negative where they overlap.
    pub(super) fn gap(&self, other: &Self) -> f32 {
        greatest(|at| most(self.low[at] - other.high[at], other.low[at] - self.high[at]))
    }

    /// Whether the gap to another is at most this. Most pairs fail along x or y, which is quick.
    #[inline]
    pub(super) fn is_within(&self, other: &Self, gap: f32) -> bool {
        let is_near = |at: usize| {
            self.low[at] - other.high[at] <= gap && other.low[at] - self.high[at] <= gap
        };
        is_near(0) && is_near(QUARTER) && self.gap(other) <= gap
    }

    /// 1 for equal outlines, about 0 for those that touch, and towards -1 for distant ones.
    pub(super) fn likeness(&self, other: &Self) -> f32 {
        // Without it, two views of one flat face would have nothing in common.
        const PADDING: f32 = 0.5;
        let shared = |at: usize| {
            let inner = least(self.high[at], other.high[at]) - most(self.low[at], other.low[at]);
            let outer = most(self.high[at], other.high[at]) - least(self.low[at], other.low[at]);
            (inner + PADDING) / (outer + PADDING)
        };
        (0..DIRECTIONS).map(shared).sum::<f32>() / DIRECTIONS as f32
    }

    /// The least shift that explains how this became `later`.
    ///
    /// When more of a parked car comes into view, its centre moves but one edge stays. So each
    /// direction counts only as far as both of its edges moved the same way.
    pub(super) fn least_shift(&self, later: &Self) -> [f32; 2] {
        self.shift(later, |_, low, high| 0_f32.clamp(least(low, high), most(low, high)))
    }

    /// The shift of the sides that face the sensor, which is truer for what is known to move.
    pub(super) fn near_shift(&self, later: &Self) -> [f32; 2] {
        self.shift(later, |at, low, high| {
            let middles = self.low[at] + self.high[at] + later.low[at] + later.high[at];
            if middles > 0.0 { low } else { high }
        })
    }

    /// The best fit to what `choose` makes of each direction and the shifts of its two edges.
    fn shift(&self, later: &Self, choose: impl Fn(usize, f32, f32) -> f32) -> [f32; 2] {
        let [cos, sin] = &*AXES;
        let mut shift = [0.0; 2];
        for at in 0..DIRECTIONS {
            let moved = choose(at, later.low[at] - self.low[at], later.high[at] - self.high[at]);
            shift = [shift[0] + moved * cos[at], shift[1] + moved * sin[at]];
        }
        shift.map(|sum| sum / QUARTER as f32)
    }
}
