//! What a proof finds, and the gate that it must pass.

use std::fmt;

/// The least share of a sweep's labels that must equal fp32's.
pub const AGREEMENT_GATE: f64 = 0.985;

/// How an accelerator's labels compare with the CPU's in fp32, on the built-in sweep.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Proof {
    pub device: String,
    pub arithmetic: &'static str,
    /// The share of the labels that are equal. It is 0 if the sweep overflowed.
    pub agreement: f64,
}

impl Proof {
    pub fn passes(&self) -> bool {
        self.agreement >= AGREEMENT_GATE
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { device, arithmetic, agreement } = self;
        write!(f, "{arithmetic} on {device} keeps {} of the CPU's labels", percent(*agreement))
    }
}

/// Rounded down, so that a figure under the gate never reads as the gate.
pub fn percent(share: f64) -> String {
    format!("{:.2} %", (share * 1e4 + 1e-9).floor() / 1e2)
}
