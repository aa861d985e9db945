//! The steps on rows of channels that are not matrix products.

use pulp::{Arch, Simd};

use crate::simd::{Vector, vectors, vectors_mut, with_simd};

/// Fills `target` with the listed rows of `table`.
pub fn gather(arch: Arch, table: &[f32], rows: &[u32], target: &mut [f32]) {
    with_simd!(arch, |simd| {
        let table = vectors(simd, table);
        let target = vectors_mut(simd, target);
        let width = target.len() / rows.len();
        for (&row, target) in rows.iter().zip(target.chunks_exact_mut(width)) {
            if let [only] = target {
                *only = table[row as usize]; // A call of memcpy would cost more than the copy.
            } else {
                target.copy_from_slice(&table[row as usize * width..][..width]);
            }
        }
    });
}

/// Adds the listed rows of `table` to `target`, and applies ReLU.
pub fn add_relu(arch: Arch, table: &[f32], rows: &[u32], target: &mut [f32]) {
    with_simd!(arch, |simd| {
        let table = vectors(simd, table);
        let target = vectors_mut(simd, target);
        let width = target.len() / rows.len();
        for (&row, target) in rows.iter().zip(target.chunks_exact_mut(width)) {
            for (target, &value) in target.iter_mut().zip(&table[row as usize * width..]) {
                *target = (Vector(simd, *target) + Vector(simd, value)).relu().1;
            }
        }
    });
}

/// Sets each listed row of `maxima` to the element-wise maximum of itself and a row of `values`.
pub fn update_maxima(arch: Arch, maxima: &mut [f32], rows: &[u32], values: &[f32]) {
    with_simd!(arch, |simd| {
        let maxima = vectors_mut(simd, maxima);
        let values = vectors(simd, values);
        let width = values.len() / rows.len();
        for (&row, values) in rows.iter().zip(values.chunks_exact(width)) {
            for (maximum, &value) in maxima[row as usize * width..].iter_mut().zip(values) {
                *maximum = Vector(simd, value).max(Vector(simd, *maximum)).1;
            }
        }
    });
}

/// Turns rows of `width` logits into probabilities.
pub fn softmax(arch: Arch, logits: &mut [f32], width: usize) {
    with_simd!(arch, |simd| {
        for row in logits.chunks_exact_mut(width) {
            softmax_of_row(simd, vectors_mut(simd, row));
        }
    });
}

#[inline(always)]
fn softmax_of_row<S: Simd>(simd: S, row: &mut [S::f32s]) {
    let mut largest = Vector::splat(simd, f32::MIN);
    for &logit in &*row {
        largest = largest.max(Vector(simd, logit));
    }
    let largest = Vector::splat(simd, simd.reduce_max_f32s(largest.1));
    let mut total = Vector::splat(simd, 0.0);
    for value in &mut *row {
        *value = (Vector(simd, *value) - largest).exp().1;
        total = total + Vector(simd, *value);
    }
    let total = Vector::splat(simd, simd.reduce_sum_f32s(total.1));
    for value in row {
        *value = (Vector(simd, *value) / total).1;
    }
}
