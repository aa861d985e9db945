//! Sixteen-bit products on aarch64. NEON has no instruction that adds neighbouring products, so a
//! vector of weights holds four columns' first integers and then their second ones.
#![expect(unsafe_code)]

use std::arch::aarch64::{
    int16x8_t, vcvtq_f32_s32, vget_low_s16, vmlal_high_laneq_s16, vmlal_laneq_s16,
};

use pulp::{f32x4, u32x4};

use super::kernel::{Kernel, cast};

#[derive(Clone, Copy, Debug)]
pub struct Neon(pub pulp::aarch64::Neon);

impl Kernel for Neon {
    type Simd = pulp::aarch64::Neon;

    #[inline(always)]
    fn simd(self) -> Self::Simd {
        self.0
    }

    #[inline(always)]
    fn multiply_add(self, input: u32x4, weights: u32x4, sums: u32x4) -> u32x4 {
        let input: int16x8_t = cast(input);
        let weights: int16x8_t = cast(weights);
        // SAFETY: holding `self` proves that the CPU has NEON.
        unsafe {
            let first = vmlal_laneq_s16::<0>(cast(sums), vget_low_s16(weights), input);
            cast(vmlal_high_laneq_s16::<1>(first, weights, input))
        }
    }

    #[inline(always)]
    fn to_floats(self, sums: u32x4) -> f32x4 {
        // SAFETY: as above.
        cast(unsafe { vcvtq_f32_s32(cast(sums)) })
    }
}
