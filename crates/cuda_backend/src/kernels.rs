//! The built-in PTX, the kernels in it, and the choice of a product's tile.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use crate::Error;
use crate::arguments::Product;
use crate::driver::{Function, Gpu, KernelCall, Module};

/// What tensors and weights hold. Sums are fp32 either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// On the tensor cores.
    Fp16,
    /// Several fp16 terms would add digits, but no range.
    Fp32,
}

macro_rules! ptx {
    ($name:literal) => {
        concat!(include_str!(concat!("../../../kernels/cuda/ptx/", $name, ".ptx")), "\0")
    };
}

/// For Turing, and for later cards.
static FP16: [&str; 2] = [ptx!("fp16_75"), ptx!("fp16_80")];
static FP32: [&str; 2] = [ptx!("fp32_75"), ptx!("fp32_80")];

impl Precision {
    pub fn name(self) -> &'static str {
        if self == Self::Fp16 { "fp16" } else { "fp32" }
    }

    /// The kernels that a card of this compute capability gets, ending in a zero.
    pub fn ptx(self, capability: (i32, i32)) -> &'static str {
        (if self == Self::Fp16 { FP16 } else { FP32 })[usize::from(capability.0 >= 8)]
    }

    pub(crate) fn bytes(self) -> usize {
        if self == Self::Fp16 { 2 } else { 4 }
    }
}

/// A kernel for products, and the rows and outputs that one of its blocks computes.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub kernel: &'static str,
    pub rows: usize,
    pub outputs: usize,
}

const fn tile(kernel: &'static str, rows: usize, outputs: usize) -> Tile {
    Tile { kernel, rows, outputs }
}

/// The largest first. The last is for widths that no other divides.
pub const PATCHES: [Tile; 4] = [
    tile("patch_128x128", 128, 128),
    tile("patch_128x64", 128, 64),
    tile("patch_64x64", 64, 64),
    tile("patch_128x32", 128, 32),
];
pub const GATHERS: [Tile; 4] = [
    tile("gather_128x128", 128, 128),
    tile("gather_64x128", 64, 128),
    tile("gather_64x64", 64, 64),
    tile("gather_128x32", 128, 32),
];
const OTHERS: [&str; 10] = [
    "index_cells",
    "piece_sum",
    "cell_mean",
    "piece_max",
    "cell_max",
    "clear",
    "embed",
    "enlarge",
    "sum_taps",
    "classify",
];

impl Tile {
    const PATCH_WIDTH: usize = 16;

    /// The largest that gives each multiprocessor work enough, or else the smallest.
    pub fn choose(
        family: &[Self; 4],
        product: &Product,
        rows: usize,
        multiprocessors: usize,
    ) -> Self {
        let [usual @ .., narrow] = *family;
        let mut fitting = usual
            .into_iter()
            .filter(|tile| (product.out.channels as usize).is_multiple_of(tile.outputs));
        let fills_the_card = |tile: &Self| 2 * tile.blocks(product, rows) >= 3 * multiprocessors;
        fitting.clone().find(fills_the_card).or(fitting.next_back()).unwrap_or(narrow)
    }

    /// How many blocks cover a product of at most this many rows.
    pub fn blocks(self, product: &Product, rows: usize) -> usize {
        let tiles = if self.kernel.starts_with("patch") {
            (product.height as usize).div_ceil(self.rows / Self::PATCH_WIDTH)
                * (product.width as usize).div_ceil(Self::PATCH_WIDTH)
        } else {
            rows.div_ceil(self.rows)
        };
        tiles * (product.out.channels as usize / self.outputs)
    }
}

/// One kernel's turn in a frame.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The node of the graph that it works for.
    pub node: usize,
    pub kernel: &'static str,
    size: Size,
    arguments: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum Size {
    Blocks(usize),
    Threads(usize),
}

impl Launch {
    pub fn new(
        node: usize,
        kernel: &'static str,
        size: Size,
        arguments: impl bytemuck::Pod,
    ) -> Self {
        Self { node, kernel, size, arguments: bytemuck::bytes_of(&arguments).to_vec() }
    }
}

pub struct Kernels(HashMap<&'static str, Function>);

impl Kernels {
    pub fn load(gpu: &Arc<Gpu>, precision: Precision) -> Result<Self, Error> {
        log::info!(
            "loading the {} kernels on {}; the first time, its driver takes some seconds to compile them",
            precision.name(),
            gpu.card.name
        );
        let ptx = CStr::from_bytes_until_nul(precision.ptx(gpu.card.capability).as_bytes());
        let module = Module::load(gpu, ptx.unwrap_or_default())?;
        let names = PATCHES.iter().chain(&GATHERS).map(|tile| tile.kernel).chain(OTHERS);
        names.map(|name| Ok((name, module.function(name)?))).collect::<Result<_, _>>().map(Self)
    }

    pub fn call<'a>(&'a self, launch: &'a Launch) -> Result<KernelCall<'a>, Error> {
        let function = &self.0[launch.kernel];
        let blocks = match launch.size {
            Size::Blocks(blocks) => blocks,
            Size::Threads(threads) => threads.div_ceil(function.threads as usize),
        };
        function.call(blocks as u32, &launch.arguments)
    }
}
