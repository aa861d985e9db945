//! The device plan: what runs where, as plain data.
//!
//! A [`Program`] is a list of [`Op`]s that each core runs once for every block of 32 rows that it
//! owns. A core's reader, compute and writer kernels walk the same list, each doing its share.
//! Rows are points, cells or pixels. Between programs they live in *planes*: row-major bf16
//! buffers, 1, 2 or 4 tiles wide, with one block a page. A value is one plane, or the sum of two:
//! a *high term*, which is the value rounded to bf16, and a *low term* for what that lost.
//! A core's kernels hand rows to each other through rings in L1, whose entries are *slots*.

mod buffer;
mod op;
mod sizes;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
pub use frnet_network::graph::Activation;
use serde::{Deserialize, Serialize};

pub use buffer::{Arena, Buffer, BufferId, Memory, Ownership};
pub use op::{Area, Form, Op, RingRow, Rows, Terms, Tiles, rounds_at_once, window_pixels};
pub use sizes::*;

/// The cores that run programs. Core `i` is at column `i % columns` of row `i / columns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CoreGrid {
    pub columns: usize,
    pub rows: usize,
}

impl CoreGrid {
    pub fn count(self) -> usize {
        self.columns * self.rows
    }
}

impl std::fmt::Display for CoreGrid {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} x {}", self.columns, self.rows)
    }
}

/// An index table that the host uploads with each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// The pixel of each point. Those whose labels are wanted come first.
    Points,
    /// The blocks of [`Table::Points`] that hold a wanted point. It shares that table's bytes.
    Wanted,
    /// The pieces of crowded cells, which are reduced first so that no core waits on one cell.
    Pieces,
    /// The cell that wins each occupied pixel at a stride of `1 << shift`, most crowded first.
    Winners { shift: usize },
    /// The blocks of the full-size image that a label depends on, in ascending order. At a reach of
    /// zero they are those with a wanted point. Each further reach adds all that a 3 x 3 convolution reads
    /// to compute the one before, so no program ever reads a block that was left out.
    Needed { reach: usize },
}

impl Table {
    /// Its place in the frame's header.
    pub fn index(self) -> usize {
        match self {
            Self::Points => 0,
            Self::Pieces => 1,
            Self::Winners { shift } => 2 + shift,
            Self::Needed { reach } => 2 + MOST_STRIDES + reach,
            Self::Wanted => 2 + MOST_STRIDES + REACHES,
        }
    }

    /// The bytes that it has for each block. A point's entry is one word, its pixel, and that of a
    /// piece or a winner is the kernels' `Entry`, of four. A needed block has one word, its index.
    pub fn block_bytes(self) -> usize {
        match self {
            Self::Points | Self::Wanted => 4 * TILE,
            Self::Pieces | Self::Winners { .. } => 16 * TILE,
            Self::Needed { .. } => 4,
        }
    }

    /// The most blocks that it has in a frame of at most `points` points.
    pub fn most_blocks(self, image: Extent, points: usize) -> usize {
        let entries = match self {
            Self::Needed { .. } => return image.blocks(),
            Self::Points | Self::Wanted => points,
            // A cell's pieces hold `CROWDED` points or more, but for its last. So at worst, cells
            // of one point too many have two pieces each.
            Self::Pieces => 2 * points / CROWDED,
            Self::Winners { shift } => {
                let Extent { height, width } = image.at_stride(1 << shift);
                points.min(height * width)
            }
        };
        entries.div_ceil(TILE)
    }

    /// The tables that take room, for a network with so many strides.
    pub fn all(strides: usize) -> impl Iterator<Item = Self> {
        let winners = (0..strides).map(|shift| Self::Winners { shift });
        let needed = (0..REACHES).map(|reach| Self::Needed { reach });
        [Self::Points, Self::Pieces].into_iter().chain(winners).chain(needed)
    }
}

/// What a program iterates over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Blocks {
    /// As many blocks as the frame's table has.
    Table(Table),
    Image(Extent),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Family {
    PointChain,
    SegmentMaximum,
    Convolution,
    Resize,
}

/// Where the values of a [`Constant`] come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contents {
    Ones,
    Identity,
    /// One term of a node's weights. The rows are `inputs`, each range padded to whole tiles.
    Weights {
        node: usize,
        inputs: Vec<Range<usize>>,
        first_output: usize,
        term: usize,
    },
    /// A node's bias, as three terms in rows that the matrix unit adds without loss.
    Bias {
        node: usize,
        first_output: usize,
    },
    Transposed(Box<Constant>),
    /// The weight of the lower source row for each row of an enlarged image, as `f32` words.
    Fractions {
        source: usize,
        target: usize,
    },
}

/// A matrix that stays in L1 while a program runs. Its tiles are stored row after row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    pub contents: Contents,
    /// Rows, in tiles.
    pub depth: usize,
    /// Columns, in tiles.
    pub width: usize,
}

impl Constant {
    pub fn tiles(&self) -> usize {
        self.depth * self.width
    }

    pub fn transposed(self) -> Self {
        Self { depth: self.width, width: self.depth, contents: Contents::Transposed(self.into()) }
    }
}

/// Bytes that are uploaded once, and that each core copies to L1 as a program starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Staged {
    pub dram: BufferId,
    pub l1: BufferId,
}

/// Limits a program to the blocks of its image that a table lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needed {
    pub table: Table,
    /// Room for a core's share of the table.
    pub share: BufferId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub name: String,
    pub family: Family,
    /// The nodes of the graph that it computes. It is laid out by the first one's `Choice`.
    pub nodes: Range<usize>,
    pub blocks: Blocks,
    pub needed: Option<Needed>,
    pub owners: Ownership,
    /// The encoded ops.
    pub script: Staged,
    /// The tiles of `constants`, end to end.
    pub weights: Option<Staged>,
    pub constants: Vec<Constant>,
    /// Whether core 0 alone reads the weights, and multicasts them.
    pub multicast: bool,
    /// The rectangles of cores that it sends them to: the full rows, and the last, partial one.
    pub receivers: Vec<Range<usize>>,
    /// The ring from the reader to the compute kernel. Each page is one slot.
    pub input_slots: BufferId,
    /// The ring from the compute kernel to the writer. Each page is one slot.
    pub output_slots: BufferId,
    /// Tiles that one op leaves for another. With `clears`, its first four hold the zeros.
    pub workspace: Option<BufferId>,
    /// Planes that the writers fill with zeros, page `p` by core `p % cores`, a page with each block.
    pub clears: Vec<BufferId>,
    /// Run before `ops` at the first block of a run, and at the top of a stripe.
    pub warm_up: Vec<Op>,
    pub ops: Vec<Op>,
}

/// The horizontal weights of a resize: one 32 x 32 matrix for each stripe, uploaded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interpolation {
    pub planes: Terms<BufferId>,
    pub source_width: usize,
    pub target_width: usize,
}

/// What one core did in one program. Times are the core's cycle counter, which wraps.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Pod, Zeroable)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub start: u32,
    /// When the script and the weights were in L1.
    pub loaded: u32,
    pub reader_end: u32,
    pub compute_end: u32,
    pub writer_end: u32,
    pub blocks: u32,
    pub tile_products: u32,
    pub dram_read_bytes: u32,
    pub dram_written_bytes: u32,
    /// From sharded planes. Zero fill is not counted.
    pub l1_read_bytes: u32,
    /// To sharded planes, and each multicast once.
    pub l1_written_bytes: u32,
    pub read_commands: u32,
    pub write_commands: u32,
    /// Each tile product counts as often as its fidelity has phases.
    #[serde(default)]
    pub matrix_phases: u32,
    /// The multicasts that use a path which the one before reserved.
    #[serde(default)]
    pub linked_commands: u32,
}

impl Sample {
    /// From the core's start until its last kernel ended.
    pub fn cycles(&self) -> u32 {
        let ends = [self.reader_end, self.compute_end, self.writer_end];
        ends.into_iter().map(|end| end.wrapping_sub(self.start)).fold(0, u32::max)
    }
}

/// Bytes set aside for a sample. The samples buffer has a page for each program, which holds a
/// sample for each core.
pub const SAMPLE_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct DevicePlan {
    pub cores: CoreGrid,
    /// The network's grid.
    pub image: Extent,
    /// How many strides have a table of winners.
    pub strides: usize,
    pub point_capacity: usize,
    pub classes: usize,
    pub buffers: Vec<Buffer>,
    pub programs: Vec<Program>,
    pub interpolations: Vec<Interpolation>,
    /// Uploaded each frame: a plane of the points' features. Frames take its halves in turn, so
    /// that one can arrive while another runs.
    pub features: BufferId,
    /// Uploaded each frame: a header in the first page of the first bank, and from each bank's
    /// second page on, two halves for the tables.
    pub tables: BufferId,
    /// Read back each frame: eight bytes a point.
    pub results: BufferId,
    /// Two tiles for each block, written only in frames that ask for them.
    pub probabilities: BufferId,
    pub samples: Option<BufferId>,
}
