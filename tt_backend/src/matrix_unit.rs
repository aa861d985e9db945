//! A bit-exact model of Blackhole's matrix unit, for bf16 operands and fp32 sums in DST.
//!
//! The unit is not an IEEE multiplier. Each *phase* multiplies one slice of the left operand's
//! mantissa by one slice of the right's. Products are rounded to the largest exponent in their
//! group of 8, and two groups at a time are added to DST. A tile product runs phase by phase, and
//! within a phase the first half of the tile's depth before the second.

mod fidelity;
mod scalar;
mod vector;

pub use fidelity::Fidelity;
pub use vector::Weights;

#[cfg(test)]
mod tests;
