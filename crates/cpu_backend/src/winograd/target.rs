//! The slabs that the input transform writes to.

use pulp::Simd;

use super::transforms::POSITIONS;
use crate::simd::{Stepper, vectors_mut};

/// Where transformed patches go. Position `n` of the `k`th tile starts at value
/// `k * tile_step + n * position_step`.
pub(super) struct Target<'a> {
    pub values: &'a mut [f32],
    pub tile_step: usize,
    pub position_step: usize,
}

impl Target<'_> {
    /// Gives, for each of so many tiles, a function from a channel's vector to its positions.
    #[inline(always)]
    pub fn tiles<S: Simd>(
        &mut self,
        simd: S,
        tiles: usize,
        width: usize,
    ) -> impl Iterator<Item = impl Fn(usize) -> Stepper<S::f32s>> {
        let tile_step = self.tile_step / S::F32_LANES;
        let position_step = self.position_step / S::F32_LANES;
        let end = tiles.saturating_sub(1) * tile_step + (POSITIONS - 1) * position_step + width;
        let first = vectors_mut(simd, self.values)[..end].as_mut_ptr();
        (0..tiles).map(move |tile| {
            move |channel| {
                Stepper::new(first.wrapping_add(tile * tile_step + channel), position_step)
            }
        })
    }
}
