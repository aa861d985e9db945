//! One core's three kernels, as one walk through a program's ops.

use std::array::from_fn;
use std::ops::Range;

use half::bf16;

use super::planes::Planes;
use super::vector_unit::{activate, blend, classify, larger, low_term, rounded, scaled, sum};
use crate::answer::{Answer, RESULT_VALUES, place_of_result};
use crate::device_plan::{
    Area, Blocks, BufferId, DevicePlan, Extent, Form, Op, Program, RingRow, Rows, TILE, Table,
    Terms, Tiles,
};
use crate::frame::Tables;
use crate::matrix_unit::{Fidelity, Weights};
use crate::terms::{place_in_tile, widened};

/// A constant's values, and their form for the matrix unit if a product has them on its right.
pub struct Matrix {
    pub first_tile: usize,
    pub values: Vec<bf16>,
    pub weights: Option<Weights>,
}

/// What the writer sends. No program reads what it writes, so all of it can wait until the end.
pub enum Output {
    Page { plane: BufferId, page: usize, values: Vec<bf16> },
    Row { plane: BufferId, row: usize, values: Vec<bf16> },
    Labels { block: usize, answer: Answer },
}

pub struct Core<'a> {
    program: &'a Program,
    constants: &'a [Matrix],
    tables: &'a Tables,
    planes: &'a Planes<'a>,
    /// The program's table or image; the other is a placeholder.
    table: Table,
    image: Extent,
    /// 32 rows of `pitch` values: the tiles side by side.
    workspace: Vec<bf16>,
    pitch: usize,
    /// The result and the other half of the accumulator, as 32 rows of the width in use. Empty stands for zeros.
    halves: [Vec<f32>; 2],
    /// What the last pack keeps. It reaches the workspace as late as a card may write it.
    unwritten: Vec<(Tiles, Vec<bf16>)>,
    block: usize,
    outputs: Vec<Output>,
}

impl<'a> Core<'a> {
    pub fn new(
        plan: &DevicePlan,
        program: &'a Program,
        constants: &'a [Matrix],
        tables: &'a Tables,
        planes: &'a Planes<'a>,
    ) -> Self {
        let pitch = program.workspace.map_or(0, |buffer| plan.buffers[buffer].pages * TILE);
        let (table, image) = match program.blocks {
            Blocks::Table(table) => (table, Extent { height: 1, width: 0 }),
            Blocks::Image(image) => (Table::Points, image),
        };
        Self {
            program,
            constants,
            tables,
            planes,
            table,
            image,
            workspace: vec![bf16::NAN; TILE * pitch],
            pitch,
            halves: Default::default(),
            unwritten: Vec::new(),
            block: 0,
            outputs: Vec::new(),
        }
    }

    pub fn run(mut self, runs: Vec<Range<usize>>) -> Vec<Output> {
        for run in runs {
            for block in run.clone() {
                self.block = block;
                if block == run.start || self.y() == 0 {
                    self.program.warm_up.iter().for_each(|&op| self.execute(op));
                }
                self.program.ops.iter().for_each(|&op| self.execute(op));
            }
        }
        self.outputs
    }

    fn y(&self) -> usize {
        self.block % self.image.height
    }

    fn stripe(&self) -> usize {
        self.block / self.image.height
    }

    fn ring_offset(&self, RingRow { stride, dy, pitch }: RingRow) -> usize {
        (self.y() * stride + 3).wrapping_add_signed(dy) % 3 * pitch
    }

    fn execute(&mut self, op: Op) {
        match op {
            Op::Load { plane, rows, to } => {
                self.load(plane, from_fn(|row| self.row(rows, row)), to)
            }
            Op::Window { plane, source, row, taps, to, tap_pitch } => {
                let to = to.offset(self.ring_offset(row));
                let y = (self.y() * row.stride).wrapping_add_signed(row.dy);
                let left = self.stripe() * TILE;
                for tap in 0..taps {
                    let x = |at: usize| ((left + at) * row.stride + tap).wrapping_sub(taps / 2);
                    let sources = from_fn(|at| pixel(source, y, x(at)));
                    self.load(plane, sources, to.offset(tap * tap_pitch));
                }
            }
            Op::Product { left, right, depth, width, row, form, fidelity, awaited_terms } => {
                self.write_last_result(awaited_terms);
                self.multiply([left, right], [self.ring_offset(row), depth, width], form, fidelity);
            }
            Op::Activate { activation, .. } => {
                self.halves[0].iter_mut().for_each(|value| *value = activate(activation, *value));
            }
            Op::Scale { high, low, width } => {
                self.write_last_result(2);
                let operands = self.read(high, width).into_iter().zip(self.read(low, width));
                for (value, (high, low)) in self.halves[0].iter_mut().zip(operands) {
                    *value = scaled(*value, sum(widened(high), widened(low)));
                }
            }
            Op::Blend { fractions, .. } => {
                let pair = &self.constant(fractions).values[2 * self.y()..][..2];
                let fraction: f32 = bytemuck::pod_read_unaligned(bytemuck::cast_slice(pair));
                let [upper, lower] = &mut self.halves;
                upper.iter_mut().zip(lower).for_each(|(a, b)| *a = blend(*a, *b, fraction));
            }
            Op::Pack { activation, keep, store, rows, .. } => {
                let [mut values, _] = std::mem::take(&mut self.halves);
                if let Some(activation) = activation {
                    values.iter_mut().for_each(|value| *value = activate(activation, *value));
                }
                self.write_last_result(2);
                self.unwritten =
                    keep.into_iter().flat_map(Terms::iter).zip(terms(&values)).collect();
                for (plane, term) in store.into_iter().flat_map(Terms::iter).zip(terms(&values)) {
                    self.send(plane, rows, term);
                }
            }
            Op::Maximum { from, to, rows } => {
                let maxima: Vec<f32> = (0..TILE).flat_map(|row| self.maximum(from, row)).collect();
                to.iter()
                    .zip(terms(&maxima))
                    .for_each(|(plane, term)| self.send(plane, rows, term));
            }
            Op::Classify => self.classify(),
        }
    }

    fn write_last_result(&mut self, terms: usize) {
        for index in 0..terms.min(self.unwritten.len()) {
            let (to, term) =
                (self.unwritten[index].0, std::mem::take(&mut self.unwritten[index].1));
            for (row, values) in term.chunks((term.len() / TILE).max(1)).enumerate() {
                self.tiles(to, row, values.len()).copy_from_slice(values);
            }
        }
    }

    /// The row of a plane behind a row of the block, or none for zeros.
    fn row(&self, rows: Rows, row: usize) -> Option<usize> {
        let index = self.block * TILE + row;
        match rows {
            Rows::Own => Some(index),
            Rows::Stripe => Some(self.stripe() * TILE + row),
            Rows::Sampled { image, shift } => {
                let (y, x) = self.tables.pixel(index);
                Some(image.row_of(y >> shift, x >> shift))
            }
            Rows::Scattered => Some(self.tables.entry(self.table, index).target as usize),
            Rows::Span { source, lower, pixels } => {
                let (y, _) = Rows::aligned_corners(self.y(), source.height, self.image.height);
                let (x, _) =
                    Rows::aligned_corners(self.stripe() * TILE, source.width, self.image.width);
                let y = (y + usize::from(lower)).min(source.height - 1);
                pixel(source, y, x + row).filter(|_| row < pixels)
            }
        }
    }

    fn tiles(&mut self, tiles: Tiles, row: usize, columns: usize) -> &mut [bf16] {
        &mut self.workspace[row * self.pitch..][..self.pitch][tiles.first * TILE..][..columns]
    }

    fn read(&self, tiles: Tiles, width: usize) -> Vec<bf16> {
        let rows = self.workspace.chunks(self.pitch);
        rows.map(|row| &row[tiles.first * TILE..][..width * TILE]).collect::<Vec<_>>().concat()
    }

    fn load(&mut self, plane: BufferId, sources: [Option<usize>; TILE], to: Tiles) {
        let planes = self.planes;
        for (row, source) in sources.into_iter().enumerate() {
            let to = self.tiles(to, row, planes.columns(plane));
            match source {
                Some(source) => to.copy_from_slice(planes.row(plane, source)),
                None => to.fill(bf16::ZERO),
            }
        }
    }

    fn send(&mut self, plane: BufferId, rows: Rows, values: Vec<bf16>) {
        if rows == Rows::Own {
            return self.outputs.push(Output::Page { plane, page: self.block, values });
        }
        for (row, values) in values.chunks(values.len() / TILE).enumerate() {
            let output =
                self.row(rows, row).map(|row| Output::Row { plane, row, values: values.to_vec() });
            self.outputs.extend(output);
        }
    }

    fn constant(&self, tiles: Tiles) -> &'a Matrix {
        let found = self.constants.iter().find(|matrix| matrix.first_tile == tiles.first);
        found.expect("an operand is a whole constant")
    }

    /// `size` is the tile at which the left operand starts in its ring, the depth and the width.
    fn multiply(&mut self, operands: [Tiles; 2], size: [usize; 3], form: Form, fidelity: Fidelity) {
        let ([left, right], [first, depth, width]) = (operands, size);
        let loaded;
        let weights = if right.area == Area::Weights {
            // The only constant that is transposed is the tile of ones.
            self.constant(right).weights.as_ref().expect("right operands are prepared")
        } else {
            let mut values = self.read(right, depth * width);
            if form == Form::Transposed {
                values = (0..values.len())
                    .map(|at| values[at % TILE * depth * TILE + at / TILE])
                    .collect();
            }
            loaded = Weights::new(&values, width);
            &loaded
        };
        let mut turned;
        let (rows, stride) = if left.area == Area::Weights {
            (&self.constant(left).values[..], depth * TILE)
        } else if first > 0 {
            turned = self.read(left, depth);
            turned.chunks_mut(depth * TILE).for_each(|row| row.rotate_left(first * TILE));
            (&turned[..], depth * TILE)
        } else {
            (&self.workspace[left.first * TILE..], self.pitch)
        };
        let sums = &mut self.halves[usize::from(form == Form::OtherHalf)];
        sums.resize(TILE * width * TILE, 0.0);
        weights.accumulate(fidelity, rows, stride, sums);
    }

    fn maximum(&self, from: Terms<BufferId>, row: usize) -> Vec<f32> {
        let entry = self.tables.entry(self.table, self.block * TILE + row);
        let rounds = self.tables.rounds(self.table, self.block).min(entry.count as usize);
        let mut maxima = vec![f32::NEG_INFINITY; self.planes.columns(from.high)];
        for source in (0..rounds as u32).map(|round| entry.row(round) as usize) {
            let Terms { high, low } = from.map(|plane| self.planes.row(plane, source));
            for (column, maximum) in maxima.iter_mut().enumerate() {
                let high = widened(high[column]);
                *maximum =
                    larger(*maximum, low.map_or(high, |low| sum(high, widened(low[column]))));
            }
        }
        maxima
    }

    fn classify(&mut self) {
        let [logits, _] = std::mem::take(&mut self.halves);
        let wanted = self.tables.wanted;
        let mut results = vec![bf16::ZERO; RESULT_VALUES];
        let mut tile = [0.0; TILE * TILE];
        for point in 0..TILE {
            let (probabilities, fields) =
                classify(from_fn(|class| logits[class * TILE + point]), wanted);
            (0..TILE).for_each(|class| tile[place_in_tile(class, point)] = probabilities[class]);
            (0..)
                .zip(fields)
                .for_each(|(field, value)| results[place_of_result(point, field)] = value);
        }
        let probabilities =
            if wanted.probabilities { terms(&tile).flatten().collect() } else { Vec::new() };
        self.outputs
            .push(Output::Labels { block: self.block, answer: Answer { results, probabilities } });
    }
}

fn pixel(image: Extent, y: usize, x: usize) -> Option<usize> {
    (y < image.height && x < image.width).then(|| image.row_of(y, x))
}

/// The high terms and then the low ones, each computed only when it is taken.
fn terms(values: &[f32]) -> impl Iterator<Item = Vec<bf16>> {
    let high = || values.iter().map(|&value| rounded(value)).collect();
    let low = || values.iter().map(|&value| low_term(value)).collect();
    (0..2).map(move |term| if term == 0 { high() } else { low() })
}
