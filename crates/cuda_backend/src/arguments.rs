//! The kernels' arguments. Each mirrors the struct of its name in `kernels/cuda`, which explains it.

use bytemuck::{Pod, Zeroable};

use crate::driver::Address;

macro_rules! mirrored {
    ($($name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name { $(pub $field: $kind),* }
    )*};
}

mirrored! {
    Tensor { data: Address, pitch: u32, channels: u32 }
    RowList { count: Address, ids: Address }
    Cells { pixels: Address, first_rows: Address, point_count: Address }
    IndexCells {
        cells: Address, starts: Address, cell_count: Address, point_count: Address,
        pixels: Address, first_rows: Address, overflow: Address,
        area: u32, padding: u32,
    }
    CellMean { cells: Cells, occupied: RowList, points: Address, pieces: Address, means: Address }
    CellMax { cells: Cells, rows: RowList, points: Tensor, pieces: Tensor, out: Tensor, columns: u32, shift: u32 }
    Clear { out: Tensor, rows: RowList }
    Embed {
        out: Tensor, points: Address, means: Address, weights: Address, bias: Address,
        point_count: Address, pixels: Address, overflow: Address,
    }
    SmallImage { tensor: Tensor, height: u32, width: u32, down: f32, across: f32 }
    Enlarge { image: SmallImage, out: Tensor, clearances: Address, height: u32, width: u32, reach: u32, padding: u32 }
    SumTaps { images: [SmallImage; 2], out: Tensor, rows: RowList, overflow: Address, height: u32, width: u32 }
    Wishes { probabilities: [u32; 2], threshold: f32, filtered: [u32; 8], has_groups: u32, groups: [[u32; 8]; 8] }
    Classify {
        points: Tensor, rows: RowList, weights: Address, bias: Address, wishes: Address,
        labels: Address, overflow: Address, classes: u32, padding: u32,
    }
    Addend { tensor: Tensor, is_sampled: u32, shift: u32 }
    Product {
        input: Tensor, out: Tensor, factor: Tensor, residual: Addend, skip: Addend, rows: RowList,
        weights: Address, bias: Address, pixels: Address, overflow: Address,
        clearances: Address, background: Address, reach: u32, painted: u32,
        height: u32, width: u32, columns: u32, size: u32, stride: u32, activation: u32,
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Activation {
    None,
    Relu,
    HardSwish,
    Gate,
}

/// A tensor's channels come in multiples of this.
pub const CHANNEL_GROUP: usize = 32;
/// The rows of a crowded cell that one thread reduces.
pub const PIECE: usize = 128;
/// The rows and columns of a block of `Clearances`.
pub const CLEARANCE_BLOCK: [usize; 2] = [8, 16];
/// Where the filter's flag and the entropy begin in a label's second word, above the class.
pub const KEEP_BIT: u32 = 8;
pub const ENTROPY_BIT: u32 = 9;

pub fn padded(channels: usize) -> usize {
    channels.next_multiple_of(CHANNEL_GROUP)
}
