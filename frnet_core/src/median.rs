//! The middle of some values.

use std::cmp::Ordering;

/// Of an even count, it is the later of the middle two in this order. The values are rearranged.
pub fn median<T: Copy>(values: &mut [T], order: impl FnMut(&T, &T) -> Ordering) -> Option<T> {
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(values.len() / 2, order).1)
}
