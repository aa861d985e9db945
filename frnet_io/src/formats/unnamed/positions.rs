//! Which columns are x, y and z: the first three, unless three others make a better sweep.

use frnet_core::Likeness;

use super::sample::{Sample, are_equal};

/// Fewer say nothing of how they were seen.
pub const LEAST_POINTS: usize = 1000;
/// A wrong reading can show a trace of rings.
const CLEAR_RINGS: Likeness = Likeness::Rings(0.3);
/// Each takes up to 30 ms.
const MOST_JUDGED: usize = 8;

/// Of the points whose x, y and z are the columns from `x` on.
pub fn likeness(points: usize, x: usize, value: &impl Fn(usize, usize) -> f64) -> Likeness {
    let position = |row| [x, x + 1, x + 2].map(|column| value(row, column));
    Likeness::of(&Vec::from_iter((0..points).map(position)))
}

pub fn has_clear_rings(likeness: Likeness) -> bool {
    likeness >= CLEAR_RINGS
}

impl Sample {
    /// Whether nothing speaks against x, y and z coming first. It spares most files the judging.
    pub fn looks_usual(&self) -> bool {
        self.is_flat(0) && !(3..self.columns.len()).any(|column| self.is_signed(column))
    }

    /// Whether one of the three columns from `x` on is the range of three others. It makes rings of
    /// its own with their x and y.
    fn includes_range(&self, x: usize) -> bool {
        let others = x.saturating_sub(3)..(x + 4).min(self.columns.len() - 2);
        others.into_iter().any(|other| (x..x + 3).any(|column| self.is_range(column, other)))
    }

    /// Whether none of them is a time, a count, a range or part of a normal.
    fn may_be_position(&self, x: usize) -> bool {
        let is_measured = |column| {
            !self.is_constant(column)
                && !self.only_rises(column)
                && !self.is_no_float(column)
                && self.is_whole(column) == self.is_whole(x)
        };
        (x..x + 3).all(is_measured) && !are_equal(self.lengths(x), 0.01) && !self.includes_range(x)
    }
}

/// The place of x. If the first three columns seem wrong and no others are sure, the error is the
/// likeliest place.
pub fn find_position(
    sample: &Sample,
    value: &impl Fn(usize, usize) -> f64,
) -> Result<usize, usize> {
    let last = sample.columns.len() - 3;
    if last == 0 || sample.points < LEAST_POINTS || sample.looks_usual() {
        return Ok(0);
    }
    let is_likely =
        |&x: &usize| sample.is_flat(x) || sample.is_signed(x) || sample.is_signed(x + 1);
    let others = (1..=last).filter(is_likely).filter(|&x| sample.may_be_position(x));
    let others = Vec::from_iter(others.take(MOST_JUDGED));
    if others.is_empty() {
        return Ok(0);
    }
    let judge = |x| likeness(sample.points, x, value);
    let first = if sample.includes_range(0) { Likeness::NoSweep } else { judge(0) };
    let is_first_sound = sample.may_be_position(0);
    if is_first_sound && has_clear_rings(first) && sample.is_flat(0) {
        return Ok(0);
    }

    let judged = Vec::from_iter(others.into_iter().map(|x| (x, judge(x))));
    let best =
        judged.iter().copied().reduce(|best, next| if next.1 > best.1 { next } else { best });
    if let Some((x, best)) = best.filter(|&(_, best)| has_clear_rings(best))
        && (best > first || !is_first_sound)
    {
        return Ok(x);
    }
    // Without rings only the shape speaks: a sensor sees a flat scene, much of it below itself.
    let is_scene = |x| sample.is_flat(x) && sample.is_signed(x + 2);
    let rival = judged.iter().find(|&&(x, likeness)| likeness >= Likeness::Possible && is_scene(x));
    let is_first_poor = !is_first_sound || first == Likeness::NoSweep || !sample.is_signed(0);
    match rival {
        Some(&(x, _)) if is_first_poor && !has_clear_rings(first) && !is_scene(0) => Err(x),
        _ => Ok(0),
    }
}
