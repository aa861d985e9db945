//! Chooses, at run time, the instructions for 16-bit products.

use frnet_core::{Error, Result};
use pulp::Arch;

use super::kernel::Plain;
#[cfg(target_arch = "aarch64")]
use super::neon::Neon;
#[cfg(target_arch = "x86_64")]
use super::{
    kernel::Kernel,
    x86::{Avx2, Avx512, Avx512Vnni, AvxVnni},
};

#[derive(Clone, Copy, Debug)]
pub enum IntegerUnit {
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni(Avx512Vnni),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(AvxVnni),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    Plain(Plain),
}

impl IntegerUnit {
    /// Those that this CPU has, best first.
    pub fn available() -> Vec<Self> {
        let units = [
            #[cfg(target_arch = "x86_64")]
            Avx512Vnni::try_new().map(Self::Avx512Vnni),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Avx512).map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            AvxVnni::try_new().map(Self::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Avx2).map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Neon).map(Self::Neon),
            Some(Self::Plain(Plain)),
        ];
        units.into_iter().flatten().collect()
    }

    /// The best, unless fp32 is likely to be as fast. `FRNET_FAST_PRODUCTS` overrules that. No
    /// timing decides it, so that one CPU always gives the same labels.
    pub fn worth_using() -> Result<Option<Self>> {
        let best = Self::available().first().copied();
        let wish = std::env::var_os("FRNET_FAST_PRODUCTS").unwrap_or_default();
        match &*wish.to_string_lossy() {
            "" => Ok(best.filter(|unit| unit.beats_fp32())),
            "integer" => Ok(best),
            "float" => Ok(None),
            other => Err(Error::Parameter(format!(
                "FRNET_FAST_PRODUCTS is {other:?}; set it to integer or float, or unset it"
            ))),
        }
    }

    /// Without VNNI, two products take two instructions, as they do in fp32. That gains only where
    /// the pair runs on more ports than the FMAs have: with AVX2, from Zen 3 and from Skylake.
    fn beats_fp32(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni(_) | Self::AvxVnni(_) => true,
            // Unrelated features tell those CPUs apart. Only AMD's have SSE4a.
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) if is_x86_feature_detected!("sse4a") => is_x86_feature_detected!("vaes"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => is_x86_feature_detected!("xsavec"),
            _ => false,
        }
    }

    /// The instruction set of the steps around the products.
    pub fn arch(self) -> Arch {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni(kernel) => Arch::V4(kernel.simd()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(kernel) => Arch::V4(kernel.simd()),
            #[cfg(target_arch = "x86_64")]
            Self::AvxVnni(kernel) => Arch::V3(kernel.simd()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(kernel) => Arch::V3(kernel.simd()),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(kernel) => Arch::Neon(kernel.0),
            Self::Plain(_) => Arch::Scalar,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni(_) => "AVX-512 VNNI",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Self::AvxVnni(_) => "AVX-VNNI",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "NEON",
            Self::Plain(_) => "plain integers",
        }
    }

    /// Where the first (0) or second (1) integer of a column's word stands in a row of weights.
    pub(super) fn weight_slot(self, column: usize, half: usize) -> usize {
        #[cfg(target_arch = "aarch64")]
        if matches!(self, Self::Neon(_)) {
            return column / 4 * 8 + half * 4 + column % 4;
        }
        2 * column + half
    }
}
