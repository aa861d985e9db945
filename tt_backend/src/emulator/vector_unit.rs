//! The kernels' arithmetic on Blackhole's vector unit (SFPU), bit for bit.
//! kernels/p150/common/vector.hpp has the same formulas.

use std::cmp::{max_by, min_by};
use std::f32::consts::{LN_2, LOG2_E};

use half::bf16;

use crate::answer::{FILTERED, result_fields};
use crate::device_plan::{Activation, TILE};
use crate::frame::Wanted;
use crate::terms::{self, widened};

const MANTISSA_BITS: i32 = 23;
const BIAS: i32 = 127;
/// Bits that the adder keeps below the mantissa. The last is sticky.
const GUARD_BITS: i32 = 3;

/// A sign, a biased exponent, and a significand that is zero for a subnormal number.
fn parts(value: f32) -> (bool, i32, i64) {
    let bits = value.to_bits();
    let exponent = (bits >> MANTISSA_BITS & 0xFF) as i32;
    let significand = if exponent == 0 { 0 } else { bits & 0x7F_FFFF | 0x80_0000 };
    (value.is_sign_negative(), exponent, significand.into())
}

/// Shifts right, noting lost bits in the last one, unless nothing else is left.
fn narrowed(value: i64, by: i32) -> i64 {
    let kept = value >> by.min(63);
    kept | i64::from(kept != 0 && kept << by.min(63) != value)
}

/// `a * b + c`, only partly fused: the product is cut to the adder's width before the sum.
fn mad(a: f32, b: f32, c: f32) -> f32 {
    let (a_negative, a_exponent, a_bits) = parts(a);
    let (b_negative, b_exponent, b_bits) = parts(b);
    let (c_negative, c_exponent, c_bits) = parts(c);
    let negative = a_negative != b_negative;
    let product_exponent = a_exponent + b_exponent - BIAS;
    if a_exponent.max(b_exponent).max(c_exponent).max(product_exponent) >= 0xFF {
        return Some(a * b + c).filter(|sum| !sum.is_nan()).unwrap_or(f32::NAN);
    }
    let product = narrowed(a_bits * b_bits, MANTISSA_BITS - GUARD_BITS);
    let zero = if negative && c_negative { -0.0 } else { 0.0 };
    if product == 0 || product_exponent < 0 {
        return if c_bits == 0 { zero } else { c };
    }
    let exponent = product_exponent.max(c_exponent);
    let signed = |magnitude: i64, negative| if negative { -magnitude } else { magnitude };
    let sum = signed(narrowed(product, exponent - product_exponent), negative)
        + signed(narrowed(c_bits << GUARD_BITS, exponent - c_exponent), c_negative);
    if sum == 0 {
        return zero;
    }
    let power = exponent - BIAS - MANTISSA_BITS - GUARD_BITS;
    let result = (sum as f64 * f64::from_bits(((power + 1023) as u64) << 52)) as f32;
    if result.is_subnormal() { 0f32.copysign(result) } else { result }
}

pub fn larger(a: f32, b: f32) -> f32 {
    max_by(a, b, f32::total_cmp)
}

fn smaller(a: f32, b: f32) -> f32 {
    min_by(a, b, f32::total_cmp)
}

pub fn sum(a: f32, b: f32) -> f32 {
    mad(a, 1.0, b)
}

/// The nearest bf16. Either zero becomes the positive one, and a NaN an infinity.
pub fn rounded(value: f32) -> bf16 {
    if value.is_nan() {
        bf16::INFINITY.copysign(bf16::from_f32(value))
    } else if value.abs() < f32::MIN_POSITIVE {
        bf16::ZERO
    } else {
        terms::rounded(value)
    }
}

/// What rounding the value loses. It waits in the high term's spare bits, without its last bit.
pub fn low_term(value: f32) -> bf16 {
    bf16::from_bits(rounded(mad(widened(rounded(value)), -1.0, value)).to_bits() & !1)
}

fn exponential(x: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    const SERIES: [f32; 5] = [0.009_676_037, 0.055_503_27, 0.240_221_07, LN_2, 1.0];
    let power = mad(larger(x, -80.0), LOG2_E, 0.0);
    let shifted = sum(power, ROUNDER);
    let fraction = mad(sum(shifted, -ROUNDER), -1.0, power);
    let series = SERIES.iter().fold(0.001_340_043_2, |series, &next| mad(series, fraction, next));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << MANTISSA_BITS))
}

fn reciprocal(x: f32) -> f32 {
    let guess = f32::from_bits(0x7EF3_11C7_u32.wrapping_sub(x.to_bits()));
    (0..3).fold(guess, |guess, _| mad(mad(-x, guess, 1.0), guess, guess))
}

fn logarithm(x: f32) -> f32 {
    let one = 1f32.to_bits();
    let eighth = f32::from_bits(x.to_bits().wrapping_sub(one) >> 3 | one);
    let guess = mad(sum(eighth, -1.0), 8.0 * LN_2, 0.0);
    (0..2).fold(guess, |guess, _| mad(x, exponential(-guess), sum(guess, -1.0)))
}

pub fn activate(activation: Activation, value: f32) -> f32 {
    match activation {
        Activation::Relu => larger(value, 0.0),
        Activation::HardSwish => {
            mad(value, smaller(larger(mad(value, 1.0 / 6.0, 0.5), 0.0), 1.0), 0.0)
        }
        Activation::Sigmoid => reciprocal(sum(exponential(-larger(value, -80.0)), 1.0)),
    }
}

pub fn scaled(value: f32, factor: f32) -> f32 {
    mad(value, factor, 0.0)
}

pub fn blend(upper: f32, lower: f32, fraction: f32) -> f32 {
    mad(mad(upper, -1.0, lower), fraction, upper)
}

/// Folds as the lanes do: every fourth class first, and then those four in pairs.
fn over_classes(values: &[f32; TILE], start: f32, fold: fn(f32, f32) -> f32) -> f32 {
    let [a, b, c, d] =
        [0, 1, 2, 3].map(|lane| values[lane..].iter().step_by(4).copied().fold(start, fold));
    fold(fold(a, b), fold(c, d))
}

/// A point's probabilities, and the four fields of its result.
pub fn classify(logits: [f32; TILE], wanted: Wanted) -> ([f32; TILE], [bf16; 4]) {
    let largest = over_classes(&logits, -3e38, larger);
    let powers = logits.map(|logit| larger(mad(largest, -1.0, logit), -80.0));
    let raised = powers.map(exponential);
    let total = over_classes(&raised, 0.0, sum);
    let scale = reciprocal(total);
    let weighted = std::array::from_fn(|class| mad(raised[class], powers[class], 0.0));
    let nats = larger(mad(-over_classes(&weighted, 0.0, sum), scale, logarithm(total)), 0.0);
    let probabilities = raised.map(|value| mad(value, scale, 0.0));
    let score = over_classes(&probabilities, 0.0, larger);

    let best = probabilities.iter().position(|value| value.to_bits() == score.to_bits());
    let removes = |(class, &value): (usize, &f32)| {
        wanted.filter_classes >> class & 1 != 0 && value >= wanted.filter_threshold
    };
    let flag = if probabilities.iter().enumerate().any(removes) { FILTERED } else { 0 };
    (probabilities, result_fields(score, best.unwrap_or(TILE - 1) + flag, nats))
}

#[cfg(test)]
mod tests {
    use frnet_core::{Label, normalised_entropy};

    use super::*;
    use crate::answer::{Answer, RESULT_VALUES, place_of_result};

    fn read_back(fields: [bf16; 4], classes: usize) -> (Label, f32) {
        let mut results = vec![bf16::ZERO; RESULT_VALUES];
        (0..4).for_each(|field| results[place_of_result(0, field)] = fields[field]);
        Answer { results, probabilities: Vec::new() }.result(0, classes)
    }

    #[test]
    fn a_product_is_cut_before_the_sum() {
        // A fused multiply-add would give 2^-46, and an unfused one zero.
        let nearly_one = 1.0 + f32::EPSILON;
        assert_eq!(mad(nearly_one, nearly_one, -(1.0 + 2.0 * f32::EPSILON)), f32::EPSILON / 8.0);
    }

    #[test]
    fn sums_and_products_alone_round_as_ieee_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let [a, b] = [(); 2].map(|()| (rng.f32() - 0.5) * 2f32.powi(rng.i32(-8..8)));
            assert_eq!((sum(a, b), mad(a, b, 0.0)), (a + b, a * b), "{a} and {b}");
        }
    }

    #[test]
    fn the_sigmoid_is_close_and_saturates() {
        for step in -2000..=2000 {
            let x = step as f32 / 10.0;
            let error =
                f64::from(activate(Activation::Sigmoid, x)) - 1.0 / (1.0 + f64::from(-x).exp());
            assert!(error.abs() < 3e-7, "{x} is off by {error}");
        }
    }

    #[test]
    fn the_first_of_equal_classes_wins_and_the_threshold_is_inclusive() {
        let mut logits = [-1e30; TILE];
        (logits[9], logits[22]) = (3.0, 3.0);
        let label = |filter_threshold| {
            let wanted = Wanted { filter_classes: 1 << 22, filter_threshold, ..Wanted::default() };
            let (label, _) = read_back(classify(logits, wanted).1, TILE);
            (label.class_id, label.keep)
        };
        let half = classify(logits, Wanted::default()).0[22];
        assert!((half - 0.5).abs() < 1e-7);
        assert_eq!([label(half), label(half.next_up())], [(9, false), (9, true)]);
    }

    #[test]
    fn scores_come_back_exactly_and_entropies_closely_from_certain_to_uniform() {
        let mut rng = fastrand::Rng::with_seed(1);
        for classes in [1, 2, 27, 32] {
            for spread in [0.0, 0.1, 1.0, 3.0, 10.0, 30.0, 1000.0].repeat(30) {
                let mut logits = [-1e30; TILE];
                logits[..classes].fill_with(|| spread * rng.f32());
                let (probabilities, fields) = classify(logits, Wanted::default());
                let (label, entropy) = read_back(fields, classes);
                assert_eq!(label.score, probabilities[usize::from(label.class_id)].min(1.0));
                let expected = normalised_entropy(&probabilities[..classes]);
                assert!((entropy - expected).abs() < 1e-5, "{entropy}, not {expected}");
            }
        }
        for broken in [f32::NAN, f32::INFINITY, 0.0, -0.5] {
            assert_eq!(read_back(result_fields(broken, 3, 1.0), 27).0.score, Label::NO_SCORE);
        }
    }
}
