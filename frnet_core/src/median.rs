//! The middle of some values, and their other quantiles.

use std::cmp::Ordering;

/// Of an even count, it is the later of the middle two in this order. The values are rearranged.
pub fn median<T: Copy>(values: &mut [T], order: impl FnMut(&T, &T) -> Ordering) -> Option<T> {
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(values.len() / 2, order).1)
}

/// The value below which this share of the values lies. NaN if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    *values.select_nth_unstable_by((last as f64 * share).round() as usize, f64::total_cmp).1
}
