//! The steps on rows of channels that are not matrix products.

use frnet_core::Classes;
use pulp::{Arch, Simd};

use crate::simd::{CHANNEL_STEP, Vector, vectors, vectors_mut, with_width};

/// Copies a narrow model's short runs in line, where a call of memcpy would cost more than the copy.
#[inline(always)]
pub fn copy<S: Simd>(_: S, source: &[f32], target: &mut [f32]) {
    match target.len() / CHANNEL_STEP {
        1 => target[..CHANNEL_STEP].copy_from_slice(&source[..CHANNEL_STEP]),
        3 => target[..3 * CHANNEL_STEP].copy_from_slice(&source[..3 * CHANNEL_STEP]),
        _ => target.copy_from_slice(source),
    }
}

/// Fills `target` with the listed rows of `table`.
pub fn gather(arch: Arch, table: &[f32], rows: &[u32], target: &mut [f32]) {
    let channels = target.len() / rows.len();
    with_width!(arch, channels, |simd, width| {
        let table = vectors(simd, table);
        for (&row, target) in rows.iter().zip(vectors_mut(simd, target).chunks_exact_mut(width)) {
            target.copy_from_slice(&table[row as usize * width..][..width]);
        }
    });
}

/// A table, and the rows of it that are meant.
pub type Listed<'a> = (&'a [f32], &'a [u32]);

/// Fills `target` with the ReLU of the sum of two tables' listed rows.
pub fn add_relu(arch: Arch, (a, a_rows): Listed, (b, b_rows): Listed, target: &mut [f32]) {
    let channels = target.len() / a_rows.len();
    with_width!(arch, channels, |simd, width| {
        let (a, b) = (vectors(simd, a), vectors(simd, b));
        let targets = vectors_mut(simd, target).chunks_exact_mut(width);
        for ((&a_row, &b_row), target) in a_rows.iter().zip(b_rows).zip(targets) {
            let a = &a[a_row as usize * width..][..width];
            let b = &b[b_row as usize * width..][..width];
            for ((target, &a), &b) in target.iter_mut().zip(a).zip(b) {
                *target = (Vector(simd, a) + Vector(simd, b)).relu().1;
            }
        }
    });
}

/// Sets each listed row of `maxima` to the element-wise maximum of itself and a row of `values`.
pub fn update_maxima(arch: Arch, maxima: &mut [f32], rows: &[u32], values: &[f32]) {
    let channels = values.len() / rows.len();
    with_width!(arch, channels, |simd, width| {
        let maxima = vectors_mut(simd, maxima);
        for (&row, values) in rows.iter().zip(vectors(simd, values).chunks_exact(width)) {
            for (maximum, &value) in maxima[row as usize * width..][..width].iter_mut().zip(values)
            {
                *maximum = Vector(simd, value).max(Vector(simd, *maximum)).1;
            }
        }
    });
}

/// Turns rows of logits into probabilities, and gives each row's first most probable class. For a row
/// of NaN that is any number.
///
/// Each step goes over all the rows, since within one row each would wait for the step before.
pub fn softmax(arch: Arch, logits: &mut [f32], best_classes: &mut [u32]) {
    let channels = logits.len() / best_classes.len();
    let class_numbers = &CLASS_NUMBERS[..channels];
    with_width!(arch, channels, |simd, width| {
        let logits = vectors_mut(simd, logits);
        for row in logits.chunks_exact_mut(width) {
            subtract_largest(simd, row);
        }
        for value in &mut *logits {
            *value = Vector(simd, *value).exp().1;
        }
        for (row, best) in logits.chunks_exact_mut(width).zip(&mut *best_classes) {
            *best = normalise(simd, row, &vectors(simd, class_numbers)[..width]);
        }
    });
}

/// Each is 2^23 more than its class, which then stands in its low bits.
static CLASS_NUMBERS: [f32; Classes::MAX] = {
    let mut numbers = [0.0; Classes::MAX];
    let mut class = 0;
    while class < numbers.len() {
        numbers[class] = ((1 << 23) + class) as f32;
        class += 1;
    }
    numbers
};

#[inline(always)]
fn subtract_largest<S: Simd>(simd: S, row: &mut [S::f32s]) {
    let mut largest = Vector(simd, row[0]);
    for &logit in &row[1..] {
        largest = largest.max(Vector(simd, logit));
    }
    let largest = Vector::splat(simd, simd.reduce_max_f32s(largest.1));
    for logit in row {
        *logit = (Vector(simd, *logit) - largest).1;
    }
}

/// The row's largest value is exactly 1, so its probability is exactly the factor.
#[inline(always)]
fn normalise<S: Simd>(simd: S, row: &mut [S::f32s], class_numbers: &[S::f32s]) -> u32 {
    let mut total = Vector(simd, row[0]);
    for &value in &row[1..] {
        total = total + Vector(simd, value);
    }
    let factor = simd.splat_f32s(1.0 / simd.reduce_sum_f32s(total.1));
    let mut first = simd.splat_f32s(f32::MAX);
    for (value, &numbers) in row.iter_mut().zip(class_numbers).rev() {
        *value = simd.mul_f32s(*value, factor);
        first = simd.select_f32s(simd.equal_f32s(*value, factor), numbers, first);
    }
    simd.reduce_min_f32s(first).to_bits() & 0xffff
}
