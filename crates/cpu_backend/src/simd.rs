//! One portable vector type over `pulp`, whose instruction set is chosen at run time.
//!
//! Everything that runs inside [`with_simd`] must be `#[inline(always)]`, closures too: a function
//! that is not inlined is compiled without the instruction set.

use std::ops::{Add, Div, Mul, Sub};

use frnet_network::Network;
use pulp::Simd;

/// Every row of channels is padded with zeros to a multiple of the widest vector.
pub const CHANNEL_STEP: usize = 16;

pub fn padded(channels: usize) -> usize {
    channels.next_multiple_of(CHANNEL_STEP)
}

#[repr(align(64))]
pub struct WidestRow(pub [f32; Network::MAX_CHANNELS]);

/// Read in place of a row that has no values, which saves a branch.
pub static ZEROS: WidestRow = WidestRow([0.0; Network::MAX_CHANNELS]);

/// Compiles `$body` once for each instruction set, and runs the one that `$arch` names.
macro_rules! with_simd {
    ($arch:expr, |$simd:ident| $body:expr) => {
        match $arch {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($simd) => $crate::simd::with_simd!(@ $simd, $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => $crate::simd::with_simd!(@ $simd, $body),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => $crate::simd::with_simd!(@ $simd, $body),
            _ => {
                let $simd = pulp::Scalar::new();
                $body
            }
        }
    };
    (@ $simd:ident, $body:expr) => {
        $crate::simd::vectorize($simd, #[inline(always)] || $body)
    };
}
pub(crate) use with_simd;

/// As [`with_simd`], with `$width` as the vectors in a row of `$channels`. For the narrowest rows it
/// is a constant, since a loop over one or two vectors costs more than its body.
macro_rules! with_width {
    ($arch:expr, $channels:expr, |$simd:ident, $width:ident| $body:expr) => {
        if $channels == $crate::simd::CHANNEL_STEP {
            $crate::simd::with_width!(@ $arch, $crate::simd::CHANNEL_STEP, |$simd, $width| $body)
        } else if $channels == 2 * $crate::simd::CHANNEL_STEP {
            $crate::simd::with_width!(@ $arch, 2 * $crate::simd::CHANNEL_STEP, |$simd, $width| $body)
        } else {
            $crate::simd::with_width!(@ $arch, $channels, |$simd, $width| $body)
        }
    };
    (@ $arch:expr, $channels:expr, |$simd:ident, $width:ident| $body:expr) => {
        $crate::simd::with_simd!($arch, |$simd| {
            let $width = $channels / $crate::simd::lanes($simd);
            $body
        })
    };
}
pub(crate) use with_width;

#[inline(always)]
pub fn lanes<S: Simd>(_: S) -> usize {
    S::F32_LANES
}

/// The bound makes the closure `FnOnce`. Any other kind is called through a shim, which the compiler
/// may decline to inline.
#[inline(always)]
pub fn vectorize<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}

#[inline(always)]
pub fn vectors<S: Simd>(_: S, values: &[f32]) -> &[S::f32s] {
    bytemuck::cast_slice(values)
}

#[inline(always)]
pub fn vectors_mut<S: Simd>(_: S, values: &mut [f32]) -> &mut [S::f32s] {
    bytemuck::cast_slice_mut(values)
}

/// Asks for a cache line that will soon be read. Any address will do.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code)]
    // SAFETY: a prefetch never faults and changes no memory, and every x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Hides a stride or an index from the optimiser. Otherwise it computes every address that a loop
/// needs ahead of the loop, and spills them, which costs more than computing each in its place.
#[inline(always)]
pub fn opaque(#[allow(unused_mut)] mut stride: usize) -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[expect(unsafe_code)]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) stride, options(nomem, nostack, preserves_flags));
    }
    stride
}

/// Addresses a fixed distance apart.
pub struct Stepper<T> {
    next: *mut T,
    bytes: usize,
}

impl<T> Stepper<T> {
    #[inline(always)]
    pub fn new(first: *const T, step: usize) -> Self {
        Self { next: first.cast_mut(), bytes: opaque(step * size_of::<T>()) }
    }

    /// The same distance, from another address.
    #[inline(always)]
    pub fn restarted(&self, first: *const T) -> Self {
        Self { next: first.cast_mut(), bytes: self.bytes }
    }

    #[inline(always)]
    pub fn step(&mut self) -> *mut T {
        let address = self.next;
        self.next = address.wrapping_byte_add(self.bytes);
        address
    }
}

#[derive(Clone, Copy)]
pub struct Vector<S: Simd>(pub S, pub S::f32s);

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, addend.1))
    }

    /// `self + factor * other`.
    #[inline(always)]
    pub fn plus(self, factor: f32, other: Self) -> Self {
        other.mul_add(Self::splat(self.0, factor), self)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f32s(self.1, other.1))
    }

    /// The bounds go first because x86 returns the second operand when one is NaN.
    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        let simd = self.0;
        Self(simd, simd.min_f32s(simd.splat_f32s(high), Self::splat(simd, low).max(self).1))
    }

    #[inline(always)]
    pub fn relu(self) -> Self {
        Self::splat(self.0, 0.0).max(self)
    }

    #[inline(always)]
    pub fn hard_swish(self) -> Self {
        self * Self::splat(self.0, 0.5).plus(1.0 / 6.0, self).clamp(0.0, 1.0)
    }

    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        let one = Self::splat(self.0, 1.0);
        one / (one + (Self::splat(self.0, 0.0) - self).exp())
    }

    /// Within three units in the last place, between -80 and 80; flat beyond, to avoid subnormals.
    #[inline(always)]
    pub fn exp(self) -> Self {
        // Adding this leaves round(x / ln 2) + 127, the result's exponent field, in the low bits.
        const ROUNDER: f32 = 12_582_912.0 + 127.0;
        // ln 2 as a sum, whose first term has so few bits that its product with `twos` is exact.
        const LN_2: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
        let simd = self.0;
        let x = self.clamp(-80.0, 80.0);
        let rounded = Self::splat(simd, ROUNDER).plus(std::f32::consts::LOG2_E, x);
        let twos = rounded - Self::splat(simd, ROUNDER);
        let rest = x.plus(-LN_2[0], twos).plus(-LN_2[1], twos);
        let mut series = Self::splat(simd, 1.0 / 5040.0);
        for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
            series = series.mul_add(rest, Self::splat(simd, 1.0 / factorial));
        }
        let bits = simd.transmute_u32s_f32s(rounded.1);
        let power = simd.wrapping_dyn_shl_u32s(bits, simd.splat_u32s(23));
        series * Self(simd, simd.transmute_f32s_u32s(power))
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $lanewise:ident) => {
        impl<S: Simd> $name for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$lanewise(self.1, other.1))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);
