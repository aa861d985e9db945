//! The votes of one voxel or object.

use bytemuck::{Pod, Zeroable};

use crate::{Kind, Kinds};

/// The summed scores of the four strongest classes, whatever number the model has.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tally {
    weights: [f32; 4],
    classes: [u8; 4],
    /// How many points voted.
    pub(crate) voters: f32,
}

/// What a tally says.
pub(crate) struct Outcome {
    /// The likeliest class that can move and the likeliest that cannot, if any had a vote, each
    /// with its share of the votes.
    pub(crate) movable: Option<(u8, f32)>,
    pub(crate) still: Option<(u8, f32)>,
    /// The share of all classes that can move.
    pub(crate) movable_share: f32,
    /// Whether that is more than the kind of `still` has.
    pub(crate) is_movable: bool,
}

impl Tally {
    #[inline(always)]
    pub(crate) fn add(&mut self, class: u8, score: f32) {
        self.add_several(class, score, 1.0);
    }

    /// `score` is the sum of the voters'.
    #[inline(always)]
    pub(crate) fn add_several(&mut self, class: u8, score: f32, voters: f32) {
        if self.voters == 0.0 {
            self.classes[0] = class;
        }
        self.voters += voters;
        // The first byte that equals the class, without a branch that is hard to predict.
        let differences = u32::from_le_bytes(self.classes) ^ u32::from_le_bytes([class; 4]);
        let zeros = differences.wrapping_sub(0x0101_0101) & !differences & 0x8080_8080;
        match self.weights.get_mut(zeros.trailing_zeros() as usize / 8) {
            Some(weight) => *weight += score,
            None => self.admit(class, score),
        }
    }

    /// A fifth class wears the weakest down, and so takes its place if it keeps coming.
    fn admit(&mut self, class: u8, score: f32) {
        let lighter = |a: usize, b: usize| if self.weights[b] < self.weights[a] { b } else { a };
        let weakest = lighter(lighter(0, 1), lighter(2, 3));
        if self.weights[weakest] < score {
            (self.classes[weakest], self.weights[weakest]) = (class, score);
        } else {
            self.weights[weakest] -= score;
        }
    }

    #[inline(always)]
    pub(crate) fn fade(&mut self, factor: f32) {
        // Weights that faded for ever would become subnormal, which is slow.
        self.weights = self.weights.map(|weight| if weight > 1e-6 { weight * factor } else { 0.0 });
        self.voters *= factor;
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u8, f32)> {
        self.classes.into_iter().zip(self.weights).filter(|&(_, weight)| weight > 0.0)
    }

    /// A class wins as the strongest of the strongest kind, so that road and pavement do not split
    /// the ground's vote.
    #[inline(always)]
    pub(crate) fn outcome(&self, kinds: &Kinds) -> Outcome {
        let [first, rest @ ..] = self.weights;
        let class = self.classes[0];
        if rest.iter().sum::<f32>() == 0.0 && first > 0.0 && !kinds.of(class).is_movable() {
            let still = Some((class, first / self.voters));
            return Outcome { movable: None, still, movable_share: 0.0, is_movable: false };
        }
        self.contest(kinds)
    }

    fn contest(&self, kinds: &Kinds) -> Outcome {
        let kind = self.classes.map(|class| kinds.of(class));
        let per_voter = self.voters.max(f32::MIN_POSITIVE).recip();
        let shares = self.weights.map(|weight| weight * per_voter);
        let sum =
            |counts: [bool; 4]| (0..4).map(|at| shares[at] * f32::from(counts[at])).sum::<f32>();
        let strengths = kind.map(|own| sum(kind.map(|other| other == own)));
        // Positive floats sort as their bits do, and the place rides in the lowest two.
        let best = |is_movable: bool| {
            let rank = |at: usize| {
                let runs = (kind[at].is_movable() == is_movable) & (shares[at] > 0.0);
                let bits =
                    u64::from(strengths[at].to_bits()) << 32 | u64::from(shares[at].to_bits());
                (bits & !3 | at as u64) * u64::from(runs)
            };
            let best = rank(0).max(rank(1)).max(rank(2).max(rank(3)));
            (best != 0).then_some(best as usize & 3)
        };
        let (movable, still) = (best(true), best(false));
        let movable_share = sum(kind.map(Kind::is_movable));
        Outcome {
            movable: movable.map(|at| (self.classes[at], shares[at])),
            still: still.map(|at| (self.classes[at], shares[at])),
            movable_share,
            is_movable: movable_share > still.map_or(0.0, |at| strengths[at]),
        }
    }
}
