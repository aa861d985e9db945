//! Writes a program in the form that the kernels read.

use bytemuck::Zeroable;

use super::words::{self, Kind, NO_TABLE, WORKING_BYTES};
use crate::device_plan::{
    Activation, Area, Blocks, BufferId, DevicePlan, Extent, Form, Memory, Op, Program, Rows,
    TILE_BYTES, Terms, Tiles,
};

/// One program of a plan that lies on an open device.
pub struct Encoder<'a> {
    pub plan: &'a DevicePlan,
    pub program: &'a Program,
}

impl Encoder<'_> {
    fn address(&self, id: BufferId) -> u32 {
        self.plan.buffers[id].address as u32
    }

    /// `index` is the program's in the plan, and `places` has the x and y of each core on the NoC.
    pub fn script(&self, index: usize, places: &[[u32; 2]]) -> Vec<u8> {
        let Program { clears, warm_up, ops, .. } = self.program;
        let clears = clears.iter().map(|&plane| self.clear(plane));
        let ops = Vec::from_iter(clears.chain(warm_up.iter().chain(ops).map(|op| self.op(op))));
        encoded(self.header(index, places), &ops)
    }

    fn header(&self, index: usize, places: &[[u32; 2]]) -> words::Script {
        let Self { plan, program } = *self;
        let mut header = words::Script {
            cores: program.owners.cores as u32,
            run: program.owners.run as u32,
            needed_table: program.needed.map_or(NO_TABLE, |needed| needed.table.index() as u32),
            needed_address: program.needed.map_or(0, |needed| self.address(needed.share)),
            clear_count: program.clears.len() as u32,
            warm_up_count: program.warm_up.len() as u32,
            op_count: program.ops.len() as u32,
            inputs: self.ring(program.input_slots),
            outputs: self.ring(program.output_slots),
            tables: self.address(plan.tables),
            results: self.address(plan.results),
            probabilities: self.address(plan.probabilities),
            ..Zeroable::zeroed()
        };
        match program.blocks {
            Blocks::Table(table) => {
                header.table = table.index() as u32;
                // The kernels divide a block's index by the height, whatever they walk.
                header.height = 1;
            }
            Blocks::Image(image) => {
                header.table = NO_TABLE;
                header.image_blocks = image.blocks() as u32;
                header.height = image.height as u32;
                header.width = image.width as u32;
            }
        }
        if let Some(weights) = program.weights {
            header.weights_source = self.address(weights.dram);
            header.weights_address = self.address(weights.l1);
            header.weights_pages = plan.buffers[weights.dram].pages as u32;
        }
        if let Some(samples) = plan.samples {
            header.samples = self.address(samples);
            header.samples_page_bytes = plan.buffers[samples].page_bytes as u32;
            header.program = index as u32;
        }
        header.rectangle_count = program.receivers.len() as u32;
        for (rectangle, cores) in header.rectangles.iter_mut().zip(&program.receivers) {
            let ([x0, y0], [x1, y1]) = (places[cores.start], places[cores.end - 1]);
            *rectangle = words::Rectangle { x0, y0, x1, y1, receivers: cores.len() as u32 };
        }
        for (place, &[x, y]) in header.places.iter_mut().zip(places) {
            *place = [x as u8, y as u8];
        }
        header
    }

    fn ring(&self, id: BufferId) -> words::Ring {
        let buffer = &self.plan.buffers[id];
        words::Ring {
            address: self.address(id),
            slot_bytes: buffer.page_bytes as u32,
            slots: buffer.pages as u32,
        }
    }

    fn plane(&self, id: BufferId) -> words::Plane {
        let buffer = &self.plan.buffers[id];
        let (cores, run) = match buffer.memory {
            Memory::Sharded(owners) => (owners.cores as u32, owners.run as u32),
            _ => (0, 0),
        };
        words::Plane { address: self.address(id), width: buffer.width() as u32, cores, run }
    }

    fn tiles(&self, tiles: Tiles) -> u32 {
        let buffer = match tiles.area {
            Area::Weights => self.program.weights.map(|weights| weights.l1),
            Area::Workspace => self.program.workspace,
        };
        self.address(buffer.expect("a program has the areas that it uses"))
            + tile_bytes(tiles.first)
    }

    fn clear(&self, plane: BufferId) -> words::Op {
        let clear = words::Clear {
            plane: self.plane(plane),
            pages: self.plan.buffers[plane].pages as u32,
            zeros: self.tiles(Tiles { area: Area::Workspace, first: 0 }),
        };
        words::Op::new(Kind::Clear, clear)
    }

    fn transfer(&self, plane: BufferId, tiles: Tiles, rows: Rows) -> words::Transfer {
        let (image, shift, lower, pixels) = match rows {
            Rows::Sampled { image, shift } => (image, shift, false, 0),
            Rows::Span { source, lower, pixels } => (source, 0, lower, pixels),
            Rows::Own | Rows::Stripe | Rows::Scattered => (Extent::default(), 0, false, 0),
        };
        // The features lie in whichever half of their buffer the frame's header names.
        let rows = if plane == self.plan.features { words::Rows::Uploaded } else { rows.into() };
        words::Transfer {
            plane: self.plane(plane),
            tiles: self.tiles(tiles),
            rows: rows as u32,
            height: image.height as u32,
            width: image.width as u32,
            shift: shift as u32,
            lower: lower.into(),
            pixels: pixels as u32,
        }
    }

    fn op(&self, op: &Op) -> words::Op {
        match *op {
            Op::Load { plane, rows, to } => {
                words::Op::new(Kind::Load, self.transfer(plane, to, rows))
            }
            Op::Window { plane, source, row, taps, to, tap_pitch } => {
                let window = words::Window {
                    plane: self.plane(plane),
                    height: source.height as u32,
                    width: source.width as u32,
                    stride: row.stride as u32,
                    dy: row.dy as i32,
                    taps: taps as u32,
                    to: self.tiles(to),
                    tap_pitch: tile_bytes(tap_pitch),
                    ring_pitch: tile_bytes(row.pitch),
                };
                words::Op::new(Kind::Window, window)
            }
            Op::Product { left, right, depth, width, row, form, fidelity, awaited_terms } => {
                let product = words::Product {
                    left: self.tiles(left),
                    right: self.tiles(right),
                    depth: depth as u32,
                    width: width as u32,
                    in_other_half: (form == Form::OtherHalf).into(),
                    transposed: (form == Form::Transposed).into(),
                    stride: row.stride as u32,
                    dy: row.dy as i32,
                    ring_pitch: tile_bytes(row.pitch),
                    phases: fidelity.phases() as u32,
                    awaited_terms: awaited_terms as u32,
                };
                words::Op::new(Kind::Product, product)
            }
            Op::Activate { activation, width } => {
                let activation = words::Activation::from(activation) as u32;
                words::Op::new(Kind::Activate, words::Activate { activation, width: width as u32 })
            }
            Op::Scale { high, low, width } => {
                let [high, low] = [high, low].map(|tiles| self.tiles(tiles));
                words::Op::new(Kind::Scale, words::Scale { high, low, width: width as u32 })
            }
            Op::Blend { fractions, width } => {
                let blend = words::Blend { fractions: self.tiles(fractions), width: width as u32 };
                words::Op::new(Kind::Blend, blend)
            }
            Op::Pack { activation, keep, store, rows, width } => {
                let plane = store.map_or(Zeroable::zeroed(), |planes| self.plane(planes.high));
                let pack = words::Pack {
                    activation: activation.map_or(words::Activation::None, Into::into) as u32,
                    kept: keep.map_or(0, Terms::count) as u32,
                    tiles: addresses(keep, |tiles| self.tiles(tiles)),
                    stored: store.map_or(0, Terms::count) as u32,
                    planes: addresses(store, |plane| self.address(plane)),
                    plane: words::Plane { width: width as u32, ..plane },
                    rows: words::Rows::from(rows) as u32,
                };
                words::Op::new(Kind::Pack, pack)
            }
            Op::Maximum { from, to, rows } => {
                let maximum = words::Maximum {
                    from: self.plane(from.high),
                    from_low: from.low.map_or(0, |low| self.address(low)),
                    to: self.plane(to.high),
                    to_low: to.low.map_or(0, |low| self.address(low)),
                    rows: words::Rows::from(rows) as u32,
                };
                words::Op::new(Kind::Maximum, maximum)
            }
            Op::Classify => words::Op::new(Kind::Classify, ()),
        }
    }
}

/// A script of no blocks, with which a program is compiled and loaded at no cost.
pub fn idle_script() -> Vec<u8> {
    encoded(words::Script { table: NO_TABLE, needed_table: NO_TABLE, ..Zeroable::zeroed() }, &[])
}

fn encoded(header: words::Script, ops: &[words::Op]) -> Vec<u8> {
    [&[0; WORKING_BYTES], bytemuck::bytes_of(&header), bytemuck::cast_slice(ops)].concat()
}

/// Zero for a term that is missing.
fn addresses<T: Copy>(terms: Option<Terms<T>>, address: impl Fn(T) -> u32) -> [u32; 2] {
    terms.map_or([0; 2], |terms| [address(terms.high), terms.low.map_or(0, &address)])
}

fn tile_bytes(tiles: usize) -> u32 {
    (tiles * TILE_BYTES) as u32
}

impl From<Rows> for words::Rows {
    fn from(rows: Rows) -> Self {
        match rows {
            Rows::Own => Self::Own,
            Rows::Stripe => Self::Stripe,
            Rows::Sampled { .. } => Self::Sampled,
            Rows::Scattered => Self::Scattered,
            Rows::Span { .. } => Self::Span,
        }
    }
}

impl From<Activation> for words::Activation {
    fn from(activation: Activation) -> Self {
        match activation {
            Activation::Relu => Self::Relu,
            Activation::HardSwish => Self::HardSwish,
            Activation::Sigmoid => Self::Sigmoid,
        }
    }
}
