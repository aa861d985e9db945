//! A program reduced to what its cost depends on, so that equal outlines are priced once.

use super::constants::sfpu;
use crate::device_plan::{
    Activation, Blocks, BufferId, DevicePlan, Extent, Memory, Op, Ownership, Program, Rows,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Plane {
    /// Who holds its pages in L1, unless it is in DRAM.
    pub owners: Option<Ownership>,
    /// In tiles.
    pub width: usize,
}

/// An [`Op`] without its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OutlineOp {
    Load {
        plane: Plane,
        rows: Rows,
    },
    Window {
        plane: Plane,
        source: Extent,
        stride: usize,
        dy: isize,
        taps: usize,
    },
    Product {
        depth: usize,
        width: usize,
    },
    /// SFPU work of `cycles` a vector on `width` tiles, with tiles `unpacked` and `packed` for it.
    Vector {
        cycles: usize,
        width: usize,
        unpacked: usize,
        packed: usize,
    },
    Store {
        plane: Plane,
        rows: Rows,
    },
    Maximum {
        from: Plane,
        to: Plane,
        terms: usize,
        rows: Rows,
    },
    Classify,
}

impl OutlineOp {
    pub fn combine(width: usize) -> Self {
        Self::Vector { cycles: sfpu::COMBINE, width, unpacked: 2 * width, packed: 0 }
    }

    pub fn pack(width: usize, terms: usize) -> Self {
        Self::Vector { cycles: terms * sfpu::ROUND_TERM, width, unpacked: 0, packed: terms * width }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Outline {
    pub blocks: Blocks,
    pub owners: Ownership,
    pub script_bytes: usize,
    pub weight_pages: usize,
    /// How many rectangles of cores get the weights from core 0; none if each reads its own.
    pub rectangles: usize,
    pub input_slots: usize,
    pub output_slots: usize,
    /// Planes, and their pages.
    pub clears: Vec<(Plane, usize)>,
    pub warm_up: Vec<OutlineOp>,
    pub ops: Vec<OutlineOp>,
}

impl Outline {
    pub fn new(plan: &DevicePlan, program: &Program) -> Self {
        let plane = |id: BufferId| {
            let buffer = &plan.buffers[id];
            let owners =
                if let Memory::Sharded(owners) = buffer.memory { Some(owners) } else { None };
            Plane { owners, width: buffer.width() }
        };
        let vector = |cycles, width| OutlineOp::Vector { cycles, width, unpacked: 0, packed: 0 };
        let outline_op = |op: &Op| match *op {
            Op::Load { plane: id, rows, .. } => OutlineOp::Load { plane: plane(id), rows },
            Op::Window { plane: id, source, stride, dy, taps, .. } => {
                OutlineOp::Window { plane: plane(id), source, stride, dy, taps }
            }
            Op::Product { depth, width, .. } => OutlineOp::Product { depth, width },
            Op::Activate { activation: Activation::Relu, width } => vector(sfpu::RELU, width),
            Op::Activate { activation: Activation::HardSwish, width } => {
                vector(sfpu::HARD_SWISH, width)
            }
            Op::Activate { activation: Activation::Sigmoid, width } => vector(sfpu::SIGMOID, width),
            Op::Combine { width, .. } => OutlineOp::combine(width),
            Op::Blend { width, .. } => vector(sfpu::BLEND, width),
            Op::Pack { to, width } => OutlineOp::pack(width, to.iter().count()),
            Op::Store { plane: id, rows, .. } => OutlineOp::Store { plane: plane(id), rows },
            Op::Maximum { from, to, rows } => OutlineOp::Maximum {
                from: plane(from.high),
                to: plane(to.high),
                terms: to.iter().count(),
                rows,
            },
            Op::Classify => OutlineOp::Classify,
        };
        let cores = program.owners.cores;
        let columns = plan.cores.columns;
        // A multicast reaches a rectangle: one for the full rows of cores, and one for the rest.
        let rectangles =
            usize::from(cores >= columns) + usize::from(!cores.is_multiple_of(columns));
        Self {
            blocks: program.blocks,
            owners: program.owners,
            script_bytes: plan.buffers[program.script.dram].page_bytes,
            weight_pages: program.weights.map_or(0, |weights| plan.buffers[weights.dram].pages),
            rectangles: if program.multicast && cores > 1 { rectangles } else { 0 },
            input_slots: plan.buffers[program.input_slots].pages,
            output_slots: plan.buffers[program.output_slots].pages,
            clears: program.clears.iter().map(|&id| (plane(id), plan.buffers[id].pages)).collect(),
            warm_up: program.warm_up.iter().map(outline_op).collect(),
            ops: program.ops.iter().map(outline_op).collect(),
        }
    }
}
