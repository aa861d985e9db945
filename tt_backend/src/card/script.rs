//! Writes a program as the words of `Script` in kernels/common/script.hpp.

use crate::device_plan::{
    Blocks, BufferId, DevicePlan, Extent, Memory, OP_BYTES, Op, Program, Rows, TILE_BYTES, Tiles,
};

/// The room that the kernels fill, at the start of a script.
const WORKING_WORDS: usize = 1728 / 4;
const RECTANGLE_WORDS: usize = 5;
/// The block's own page, in the half of the features that the frame's header names.
const UPLOADED_ROWS: usize = 5;
const NO_TABLE: usize = u32::MAX as usize;
/// The most cores whose places a script holds.
pub const MOST_CORES: usize = 160;

/// Where a plan lies on an open device.
pub struct Layout<'a> {
    pub plan: &'a DevicePlan,
    pub dram_base: usize,
    pub l1_base: usize,
    /// The x and y of each core on the NoC.
    pub places: &'a [[u32; 2]],
}

impl Layout<'_> {
    pub fn address(&self, id: BufferId) -> usize {
        let buffer = &self.plan.buffers[id];
        buffer.address + if buffer.memory == Memory::Dram { self.dram_base } else { self.l1_base }
    }

    pub fn script(&self, index: usize) -> Vec<u32> {
        let (plan, program) = (self.plan, &self.plan.programs[index]);
        let mut words = vec![0; WORKING_WORDS];
        words.extend(match program.blocks {
            Blocks::Table(table) => [table.index(), 0, 1, 0],
            Blocks::Image(image) => [NO_TABLE, image.blocks(), image.height, image.width],
        });
        words.extend([program.owners.cores, program.owners.run]);
        words.extend([program.clears.len(), program.warm_up.len(), program.ops.len()]);
        for ring in [program.input_slots, program.output_slots] {
            words.extend([
                self.address(ring),
                plan.buffers[ring].page_bytes,
                plan.buffers[ring].pages,
            ]);
        }
        words.extend(program.weights.map_or([0; 3], |weights| {
            [self.address(weights.dram), self.address(weights.l1), plan.buffers[weights.dram].pages]
        }));
        words.extend([plan.tables, plan.results, plan.probabilities].map(|id| self.address(id)));
        let samples = |id| [self.address(id), plan.buffers[id].page_bytes, index];
        words.extend(plan.samples.map_or([0; 3], samples));

        let rectangles = self.rectangles(program);
        words.push(rectangles.len());
        words.extend(rectangles.as_flattened());
        words.resize(words.len() + (2 - rectangles.len()) * RECTANGLE_WORDS, 0);
        let place =
            |core| self.places.get(core).map_or(0, |&[x, y]: &[u32; 2]| (x | y << 8) as usize);
        words.extend((0..MOST_CORES).step_by(2).map(|core| place(core) | place(core + 1) << 16));

        let clears = program.clears.iter().map(|&plane| self.clear(program, plane));
        let ops = program.warm_up.iter().chain(&program.ops).map(|op| self.op(op));
        for mut op in clears.chain(ops) {
            op.resize(OP_BYTES / 4, 0);
            words.extend(op);
        }
        self.padded(program, words)
    }

    /// A script of no blocks, with which a program is compiled and loaded at no cost.
    pub fn idle_script(&self, program: &Program) -> Vec<u32> {
        self.padded(program, [vec![0; WORKING_WORDS], vec![NO_TABLE]].concat())
    }

    fn padded(&self, program: &Program, words: Vec<usize>) -> Vec<u32> {
        let room = self.plan.buffers[program.script.dram].page_bytes / 4;
        assert!(words.len() <= room, "the lowering leaves room for a script");
        // Negative numbers wrap to their two's complement.
        let mut words: Vec<u32> = words.into_iter().map(|word| word as u32).collect();
        words.resize(room, 0);
        words
    }

    /// The program's full rows of cores and its last, partial one.
    fn rectangles(&self, program: &Program) -> Vec<[usize; RECTANGLE_WORDS]> {
        let cores = program.owners.cores;
        let full = cores - cores % self.plan.cores.columns;
        let rectangle = |(first, end): (usize, usize)| {
            (program.multicast && cores > 1 && first < end).then(|| {
                let ([x0, y0], [x1, y1]) = (self.places[first], self.places[end - 1]);
                [x0 as usize, y0 as usize, x1 as usize, y1 as usize, end - first]
            })
        };
        [(0, full), (full, cores)].into_iter().filter_map(rectangle).collect()
    }

    fn plane(&self, id: BufferId) -> [usize; 4] {
        let buffer = &self.plan.buffers[id];
        match buffer.memory {
            Memory::Sharded(owners) => [self.address(id), buffer.width(), owners.cores, owners.run],
            _ => [self.address(id), buffer.width(), 0, 0],
        }
    }

    fn tiles(&self, tiles: Tiles) -> usize {
        self.address(tiles.buffer) + tiles.first * TILE_BYTES
    }

    fn clear(&self, program: &Program, plane: BufferId) -> Vec<usize> {
        let zeros = self.address(program.workspace.expect("a program that clears has a workspace"));
        [&[10], &self.plane(plane)[..], &[self.plan.buffers[plane].pages, zeros]].concat()
    }

    /// The first word is the op's `Kind`.
    fn op(&self, op: &Op) -> Vec<usize> {
        let transfer = |kind, plane, tiles, rows| {
            [&[kind], &self.plane(plane)[..], &[self.tiles(tiles)], &rows_words(rows)].concat()
        };
        match *op {
            Op::Load { plane, to, .. } if plane == self.plan.features => {
                [&[0], &self.plane(plane)[..], &[self.tiles(to), UPLOADED_ROWS]].concat()
            }
            Op::Load { plane, rows, to } => transfer(0, plane, to, rows),
            Op::Window { plane, source, stride, dy, taps, to, tap_pitch, ring_pitch } => {
                let shape = [source.height, source.width, stride, dy as usize, taps];
                let ring = [self.tiles(to), tap_pitch * TILE_BYTES, ring_pitch * TILE_BYTES];
                [&[1], &self.plane(plane)[..], &shape, &ring].concat()
            }
            Op::Product {
                left,
                right,
                depth,
                width,
                second_half,
                transposed,
                stride,
                dy,
                ring_pitch,
            } => {
                let operands = [2, self.tiles(left), self.tiles(right), depth, width];
                let form = [4 * usize::from(second_half), transposed.into()];
                [&operands[..], &form, &[stride, dy as usize, ring_pitch * TILE_BYTES]].concat()
            }
            Op::Activate { activation, width } => vec![3, activation as usize, width],
            Op::Combine { combination, high, low, width } => {
                vec![4, combination as usize, self.tiles(high), self.tiles(low), width]
            }
            Op::Blend { fractions, width } => vec![5, self.tiles(fractions), width],
            Op::Pack { to, width } => {
                vec![6, self.tiles(to.high), to.low.map_or(0, |low| self.tiles(low)), width]
            }
            Op::Store { from, plane, rows } => transfer(7, plane, from, rows),
            Op::Maximum { from, to, rows } => {
                let mut words = vec![8];
                for terms in [from, to] {
                    words.extend(self.plane(terms.high));
                    words.push(terms.low.map_or(0, |low| self.address(low)));
                }
                words.push(rows_words(rows)[0]);
                words
            }
            Op::Classify => vec![9],
        }
    }
}

/// The fields of `Transfer` from `rows` on.
fn rows_words(rows: Rows) -> [usize; 6] {
    match rows {
        Rows::Own => [0; 6],
        Rows::Stripe => [1, 0, 0, 0, 0, 0],
        Rows::Sampled { image: Extent { height, width }, shift } => [2, height, width, shift, 0, 0],
        Rows::Scattered => [3, 0, 0, 0, 0, 0],
        Rows::Span { source: Extent { height, width }, lower, pixels } => {
            [4, height, width, 0, lower.into(), pixels]
        }
    }
}
