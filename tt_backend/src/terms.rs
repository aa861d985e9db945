//! An `f32` as a sum of bf16 terms, and the order of a tile's values in memory.

use half::bf16;

use crate::device_plan::TILE;

/// The nearest bf16, with ties away from zero as in the kernels.
pub fn rounded(value: f32) -> bf16 {
    bf16::from_bits((value.to_bits().wrapping_add(0x8000) >> 16) as u16)
}

/// Exact, and unlike `to_f32` it leaves a NaN's bits alone.
pub fn widened(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

/// Terms that sum to the value, largest first. The first two keep 16 bits of it, and three keep all.
pub fn split(value: f32) -> [bf16; 3] {
    let mut rest = value;
    [(); 3].map(|()| {
        let term = rounded(rest);
        rest -= widened(term);
        term
    })
}

/// Where a tile holds a value: it is four faces of 16 x 16, each row after row.
pub fn place_in_tile(row: usize, column: usize) -> usize {
    const FACE: usize = TILE / 2;
    ((row / FACE * 2 + column / FACE) * FACE + row % FACE) * FACE + column % FACE
}
