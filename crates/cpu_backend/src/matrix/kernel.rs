//! The one step that differs between number types and instruction sets.

use bytemuck::Pod;
use pulp::Simd;

/// A vector of words.
pub type Words<K> = <<K as Kernel>::Simd as Simd>::u32s;
pub type Floats<K> = <<K as Kernel>::Simd as Simd>::f32s;

/// Holding a kernel proves that the CPU has its instructions. Every method is `#[inline(always)]`.
pub trait Kernel: Copy {
    type Simd: Simd;
    /// Whether a word is two 16-bit integers and a sum a 32-bit one. Otherwise both are fp32.
    const IS_INTEGER: bool = true;

    fn simd(self) -> Self::Simd;

    /// Runs an `#[inline(always)]` closure with the kernel's instructions enabled.
    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        self.simd().vectorize(body)
    }

    /// Adds to each column's sum the product of its weights and `input`, which holds the same word
    /// in every lane.
    fn multiply_add(
        self,
        input: Words<Self>,
        weights: Words<Self>,
        sums: Words<Self>,
    ) -> Words<Self>;

    fn to_floats(self, sums: Words<Self>) -> Floats<Self>;
}

/// As `bytemuck::cast`, whose debug checks keep the sums out of the registers, and so make tests
/// fifty times slower.
#[inline(always)]
#[expect(unsafe_code)]
pub fn cast<From: Pod, To: Pod>(from: From) -> To {
    union Both<From: Copy, To: Copy> {
        from: From,
        to: To,
    }
    const { assert!(size_of::<From>() == size_of::<To>()) };
    // SAFETY: the sizes are equal, and any bytes are a valid `Pod`.
    unsafe { Both { from }.to }
}

#[derive(Clone, Copy)]
pub struct Float<S>(pub S);

impl<S: Simd> Kernel for Float<S> {
    type Simd = S;
    const IS_INTEGER: bool = false;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn multiply_add(self, input: S::u32s, weights: S::u32s, sums: S::u32s) -> S::u32s {
        cast(self.0.mul_add_e_f32s(cast(input), cast(weights), cast(sums)))
    }

    #[inline(always)]
    fn to_floats(self, sums: S::u32s) -> S::f32s {
        cast(sums)
    }
}

/// Integers one at a time. The others are tested against it.
#[derive(Clone, Copy, Debug)]
pub struct Plain;

impl Kernel for Plain {
    type Simd = pulp::Scalar;

    #[inline(always)]
    fn simd(self) -> pulp::Scalar {
        pulp::Scalar::new()
    }

    #[inline(always)]
    fn multiply_add(self, input: u32, weights: u32, sum: u32) -> u32 {
        let product =
            |shift: u32| i32::from((input >> shift) as i16) * i32::from((weights >> shift) as i16);
        (sum as i32).wrapping_add(product(0)).wrapping_add(product(16)) as u32
    }

    #[inline(always)]
    fn to_floats(self, sum: u32) -> f32 {
        sum as i32 as f32
    }
}
