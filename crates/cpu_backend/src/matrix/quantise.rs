//! From fp32 to 16-bit integers, with no calibration and no overflow.
//!
//! Each row of inputs and each column of weights is scaled to a fixed length. By the Cauchy-Schwarz
//! inequality, no sum of their products can then exceed the product of the two lengths, which is
//! under 2^31. Rounding adds at most 132 to a length, at the most channels that a network may have.
//!
//! A word holds channels `c` and `c + 16` of a group of 32, so packing needs no shuffle.

use pulp::{Arch, Simd};

use super::IntegerUnit;
use crate::simd::{CHANNEL_STEP, Vector, vectors, vectors_mut, with_simd};

/// Under 2^15, so that no single value can overflow either, and none needs to be checked.
const INPUT_LENGTH: f32 = 32_500.0;
const WEIGHT_LENGTH: f64 = 65_000.0;
const GROUP: usize = 2 * CHANNEL_STEP;
/// Rows that are measured together and then packed, while they are in the first-level cache.
const BATCH: usize = 12;

/// The words that hold this many channels.
pub fn words(channels: usize) -> usize {
    channels.div_ceil(GROUP) * CHANNEL_STEP
}

/// Gives rows of words for a matrix that is given row by row, and sets each column's scale.
pub(super) fn weights(plain: &[f32], scales: &mut [f32], unit: IntegerUnit) -> Vec<f32> {
    let outputs = scales.len();
    let mut squares = vec![0.0; outputs];
    let mut largest = vec![0.0f32; outputs];
    for row in plain.chunks_exact(outputs) {
        for ((&weight, square), largest) in row.iter().zip(&mut squares).zip(&mut largest) {
            *square += f64::from(weight) * f64::from(weight);
            *largest = largest.max(weight.abs());
        }
    }
    for ((scale, square), largest) in scales.iter_mut().zip(squares).zip(largest) {
        let for_length = square.sqrt() / WEIGHT_LENGTH;
        let for_largest = f64::from(largest) / f64::from(i16::MAX);
        // Unlike `max`, this keeps a NaN.
        *scale = (if for_largest > for_length { for_largest } else { for_length }) as f32;
    }

    let mut packed = vec![0.0f32; words(plain.len() / outputs) * outputs];
    let integers: &mut [i16] = bytemuck::cast_slice_mut(&mut packed);
    for (channel, row) in plain.chunks_exact(outputs).enumerate() {
        let word = channel / GROUP * CHANNEL_STEP + channel % CHANNEL_STEP;
        let half = channel % GROUP / CHANNEL_STEP;
        let target = &mut integers[2 * word * outputs..][..2 * outputs];
        for (column, (weight, scale)) in row.iter().zip(&*scales).enumerate() {
            // A column of zeros gives NaN here, which converts to 0.
            target[unit.weight_slot(column, half)] =
                (weight / scale + 0.5f32.copysign(*weight)) as i16;
        }
    }
    packed
}

/// `count` rows of `channels` values, a multiple of 16, that start `stride` values apart.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    pub channels: usize,
    pub stride: usize,
    pub count: usize,
}

/// Row `n` goes to `words[n * stride..]`, and what to multiply it by to `scales[n * scale_stride]`.
pub struct Target<'a> {
    pub words: &'a mut [f32],
    pub stride: usize,
    pub scales: &'a mut [f32],
    pub scale_stride: usize,
}

/// A row that is not finite gets a scale that is not finite, so its products are not either.
pub fn rows(arch: Arch, source: Rows, target: Target) {
    with_simd!(arch, |simd| quantise_rows(simd, source, target));
}

#[inline(always)]
fn quantise_rows<S: Simd>(simd: S, source: Rows, target: Target) {
    /// Keeps the scale of a row of zeros, or of values whose squares underflow, above zero.
    const LEAST_SQUARE: f32 = 1e-30;
    let Rows { values, channels, stride, count } = source;
    for first in (0..count).step_by(BATCH) {
        let batch = first..count.min(first + BATCH);
        let mut factors = [0.0; BATCH];
        for (row, factor) in batch.clone().zip(&mut factors) {
            let square = squared_length(simd, &values[row * stride..][..channels]);
            let length = (square + LEAST_SQUARE).sqrt();
            target.scales[row * target.scale_stride] = length * (1.0 / INPUT_LENGTH);
            *factor = INPUT_LENGTH / length;
        }
        for (row, &factor) in batch.zip(&factors) {
            let packed = &mut target.words[row * target.stride..][..words(channels)];
            pack_row(simd, &values[row * stride..][..channels], factor, packed);
        }
    }
}

#[inline(always)]
fn squared_length<S: Simd>(simd: S, row: &[f32]) -> f32 {
    // Two sums, so that each need not wait for the other.
    let mut sums = [Vector::splat(simd, 0.0); 2];
    let (pairs, odd) = vectors(simd, row).as_chunks::<2>();
    for pair in pairs {
        for (sum, &value) in sums.iter_mut().zip(pair) {
            *sum = Vector(simd, value).mul_add(Vector(simd, value), *sum);
        }
    }
    if let [value] = *odd {
        sums[0] = Vector(simd, value).mul_add(Vector(simd, value), sums[0]);
    }
    simd.reduce_sum_f32s((sums[0] + sums[1]).1)
}

#[inline(always)]
fn pack_row<S: Simd>(simd: S, row: &[f32], factor: f32, packed: &mut [f32]) {
    let (groups, half_group) = row.as_chunks::<GROUP>();
    let packed = packed.as_chunks_mut::<CHANNEL_STEP>().0;
    for (group, packed) in groups.iter().zip(&mut *packed) {
        pack_group(simd, group.split_at(CHANNEL_STEP), factor, packed);
    }
    if let Some(low) = half_group.first_chunk::<CHANNEL_STEP>() {
        pack_group(simd, (low, &[0.0; CHANNEL_STEP]), factor, &mut packed[groups.len()]);
    }
}

#[inline(always)]
fn pack_group<S: Simd>(simd: S, (low, high): (&[f32], &[f32]), factor: f32, packed: &mut [f32]) {
    // Adding this leaves the nearest integer in a value's low bits, in two's complement.
    let rounder = Vector::splat(simd, 12_582_912.0);
    let pairs = vectors(simd, low).iter().zip(vectors(simd, high));
    for ((&low, &high), word) in pairs.zip(vectors_mut(simd, packed)) {
        let low = simd.transmute_u32s_f32s(rounder.plus(factor, Vector(simd, low)).1);
        let high = simd.transmute_u32s_f32s(rounder.plus(factor, Vector(simd, high)).1);
        let low = simd.and_u32s(low, simd.splat_u32s(0xffff));
        let high = simd.wrapping_dyn_shl_u32s(high, simd.splat_u32s(16));
        *word = simd.transmute_f32s_u32s(simd.or_u32s(low, high));
    }
}
