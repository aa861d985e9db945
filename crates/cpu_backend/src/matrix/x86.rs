//! Sixteen-bit products on x86-64. `vpmaddwd` multiplies two pairs of integers and adds the two
//! products. VNNI's `vpdpwssd` also adds that to the sum, and so does twice the work of an FMA.
#![expect(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::{__m256i, __m512i};

use pulp::x86::{V3, V4};
use pulp::{f32x8, f32x16, u32x8, u32x16};

use super::kernel::{Kernel, cast};

#[derive(Clone, Copy, Debug)]
pub struct Avx2(pub V3);

impl Kernel for Avx2 {
    type Simd = V3;

    #[inline(always)]
    fn simd(self) -> V3 {
        self.0
    }

    #[inline(always)]
    fn multiply_add(self, input: u32x8, weights: u32x8, sums: u32x8) -> u32x8 {
        let products = self.0.avx2._mm256_madd_epi16(cast(input), cast(weights));
        cast(self.0.avx2._mm256_add_epi32(cast(sums), products))
    }

    #[inline(always)]
    fn to_floats(self, sums: u32x8) -> f32x8 {
        cast(self.0.avx._mm256_cvtepi32_ps(cast(sums)))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Avx512(pub V4);

impl Kernel for Avx512 {
    type Simd = V4;

    #[inline(always)]
    fn simd(self) -> V4 {
        self.0
    }

    #[inline(always)]
    fn multiply_add(self, input: u32x16, weights: u32x16, sums: u32x16) -> u32x16 {
        let products = self.0.avx512bw._mm512_madd_epi16(cast(input), cast(weights));
        cast(self.0.avx512f._mm512_add_epi32(cast(sums), products))
    }

    #[inline(always)]
    fn to_floats(self, sums: u32x16) -> f32x16 {
        cast(self.0.avx512f._mm512_cvtepi32_ps(cast(sums)))
    }
}

/// Gives a kernel the instruction `vpdpwssd`. That is written in assembly, since the compiler splits
/// the intrinsic into a product and a sum unless it is tuning for one CPU.
macro_rules! with_vnni {
    (
        $name:ident($base:ident, $simd:ident), $detected:tt, $features:literal,
        $instruction:literal, $register:ident, $native:ty, $words:ty, $floats:ty
    ) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name($base);

        impl $name {
            pub fn try_new() -> Option<Self> {
                let simd = $simd::try_new().filter(|_| is_x86_feature_detected!($detected));
                simd.map(|simd| Self($base(simd)))
            }
        }

        impl Kernel for $name {
            type Simd = $simd;

            #[inline(always)]
            fn simd(self) -> $simd {
                self.0.simd()
            }

            #[inline(always)]
            fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                fn enabled<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                // SAFETY: `try_new` found these features.
                unsafe { enabled(body) }
            }

            #[inline(always)]
            fn multiply_add(self, input: $words, weights: $words, sums: $words) -> $words {
                #[inline]
                #[target_feature(enable = $features)]
                fn dot(input: $native, weights: $native, mut sums: $native) -> $native {
                    // SAFETY: the instruction touches only the registers that it is given.
                    unsafe {
                        asm!(
                            $instruction,
                            inout($register) sums, in($register) input, in($register) weights,
                            options(pure, nomem, nostack, preserves_flags),
                        );
                    }
                    sums
                }
                // SAFETY: `try_new` found these features.
                cast(unsafe { dot(cast(input), cast(weights), cast(sums)) })
            }

            #[inline(always)]
            fn to_floats(self, sums: $words) -> $floats {
                self.0.to_floats(sums)
            }
        }
    };
}

with_vnni!(
    Avx512Vnni(Avx512, V4),
    "avx512vnni",
    "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vnni",
    "vpdpwssd {}, {}, {}",
    zmm_reg,
    __m512i,
    u32x16,
    f32x16
);

with_vnni!(
    AvxVnni(Avx2, V3),
    "avxvnni",
    "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avxvnni",
    "{{vex}} vpdpwssd {}, {}, {}",
    ymm_reg,
    __m256i,
    u32x8,
    f32x8
);
