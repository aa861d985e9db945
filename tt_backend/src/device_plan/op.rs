//! The steps that a core takes for each block.
//!
//! The accumulator is the eight fp32 tiles of DST. Results of up to four tiles take its halves in
//! turn, and each is packed while the next one's products run.

use super::sizes::{Extent, TILE};
use super::{Activation, BufferId};
use crate::matrix_unit::Fidelity;

/// A bf16 value, and optionally what rounding to it lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Terms<T> {
    pub high: T,
    pub low: Option<T>,
}

impl<T: Copy> Terms<T> {
    pub fn iter(self) -> impl Iterator<Item = T> {
        std::iter::once(self.high).chain(self.low)
    }

    pub fn count(self) -> usize {
        1 + usize::from(self.low.is_some())
    }

    /// The high term alone, if `count` is one.
    pub fn limited(self, count: usize) -> Self {
        Self { low: self.low.filter(|_| count > 1), ..self }
    }

    /// Calls `make(0)` for the high term, and `make(1)` for a low one if `count` is over one.
    pub fn from_fn(count: usize, mut make: impl FnMut(usize) -> T) -> Self {
        Self { high: make(0), low: (count > 1).then(|| make(1)) }
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Terms<U> {
        Terms { high: change(self.high), low: self.low.map(change) }
    }
}

/// The two places in a program's L1 that hold tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Weights,
    Workspace,
}

/// Consecutive tiles of an area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiles {
    pub area: Area,
    pub first: usize,
}

impl Tiles {
    pub fn offset(self, tiles: usize) -> Self {
        Self { first: self.first + tiles, ..self }
    }
}

/// Which rows of a plane a block reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rows {
    /// The block's own page, in one transfer.
    Own,
    /// The page of the block's stripe, in one transfer.
    Stripe,
    /// The pixel under each point, in 32 transfers. One that repeats the point before's is copied
    /// within the core.
    Sampled { image: Extent, shift: usize },
    /// The row that each entry of the block's table names, in 32 transfers.
    Scattered,
    /// The 32 pixels of a row of `source` from which a resize reads. Only the first `pixels` are
    /// fetched, in one or two transfers.
    Span { source: Extent, lower: bool, pixels: usize },
}

impl Rows {
    /// The source index at or before a target index, and the weight of the one after it.
    pub fn aligned_corners(index: usize, source: usize, target: usize) -> (usize, f32) {
        let position = index * (source - 1);
        let steps = (target - 1).max(1);
        (position / steps, (position % steps) as f32 / steps as f32)
    }

    /// How many pixels of the source a stripe of the target can touch.
    pub fn span(source: usize, target: usize) -> usize {
        // The whole pixels between its first and last column, and three more: the first itself, one
        // if the stripe starts part-way through that, and the last one's right-hand neighbour.
        (Self::aligned_corners(TILE - 1, source, target).0 + 3).min(TILE)
    }
}

/// The input row `y * stride + dy`, for output row `y`.
///
/// A convolution keeps its last three input rows in a ring in the workspace. The default is no ring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RingRow {
    pub stride: usize,
    pub dy: isize,
    /// Tiles from one row of the ring to the next.
    pub pitch: usize,
}

/// How a product differs from the plain one, which adds to the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Plain,
    /// Each tile of the right operand is transposed.
    Transposed,
    /// It goes to the accumulator's other half, for a blend.
    OtherHalf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Reads 32 rows into a slot, and tilizes them.
    Load {
        plane: BufferId,
        rows: Rows,
        to: Tiles,
    },
    /// Reads a row of an image into a slot, with zeros beyond its borders, and tilizes it once for
    /// each of `taps` columns of the kernel, `tap_pitch` tiles apart. That is a transfer for each
    /// stripe that the row touches. The tiles go to that row's place in the ring at `to`.
    Window {
        plane: BufferId,
        source: Extent,
        row: RingRow,
        taps: usize,
        to: Tiles,
        tap_pitch: usize,
    },
    /// Adds `depth` tiles times `depth` x `width` tiles to a half of the accumulator. The left
    /// operand is a whole ring, from the place of `row` round to the one before.
    Product {
        left: Tiles,
        right: Tiles,
        depth: usize,
        width: usize,
        row: RingRow,
        form: Form,
        /// The kernels have HiFi2 and HiFi3.
        fidelity: Fidelity,
        /// How many terms of what the last [`Op::Pack`] keeps must be in L1 first. It is zero unless
        /// this is the first product to read one of them.
        awaited_terms: usize,
    },
    Activate {
        activation: Activation,
        width: usize,
    },
    /// Multiplies the result by the sum of two terms, which pass through the other half.
    Scale {
        high: Tiles,
        low: Tiles,
        width: usize,
    },
    /// Moves the result towards the other half, by this image row's fraction.
    Blend {
        fractions: Tiles,
        width: usize,
    },
    /// Splits the result into terms and packs them, once the next result's products have begun.
    Pack {
        /// Applied first, in the same pass. It is never the sigmoid.
        activation: Option<Activation>,
        /// Where later ops find the tiles.
        keep: Option<Terms<Tiles>>,
        /// The planes that get the 32 rows, each through a slot.
        store: Option<Terms<BufferId>>,
        rows: Rows,
        width: usize,
    },
    /// Takes the maximum over each table entry's rows. Round `r` gathers every entry's `r`th row
    /// of each term, and a block takes as many rounds as its first entry has rows. A slot holds
    /// [`rounds_at_once`] of them. Nothing is tilized: the SFPU does not mind the order of a tile's
    /// values. `from` and `to` have the same terms, since the rounded maximum is the maximum of the
    /// rounded values.
    Maximum {
        from: Terms<BufferId>,
        to: Terms<BufferId>,
        rows: Rows,
    },
    /// Turns a tile of logits, with a row for each class, into each point's label, score, entropy
    /// and filter flag. It ends a result, as a pack does.
    Classify,
}

/// The pixels of a row that a stripe's window spans, from its first tap to its last.
pub fn window_pixels(stride: usize, taps: usize) -> usize {
    (TILE - 1) * stride + taps
}

/// How many rounds of a maximum share a slot, and so a transfer wherever their rows are consecutive.
pub fn rounds_at_once(width: usize) -> usize {
    if width > 1 { 2 } else { 1 }
}

impl Op {
    /// The planes that it reads.
    pub fn reads(&self) -> Vec<BufferId> {
        match *self {
            Self::Load { plane, .. } | Self::Window { plane, .. } => vec![plane],
            Self::Maximum { from, .. } => from.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The planes that it writes.
    pub fn writes(&self) -> Vec<BufferId> {
        match *self {
            Self::Pack { store: Some(planes), .. } => planes.iter().collect(),
            Self::Maximum { to, .. } => to.iter().collect(),
            _ => Vec::new(),
        }
    }
}
