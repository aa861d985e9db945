//! Follows the compute kernel's math thread and pack thread through the ops, as
//! kernels/p150/common/engine.hpp does. Each waits for the other where they share the accumulator.

use super::accumulator::Part;
use super::constants::*;
use super::machine::{Resource, Route, Transfer};
use super::walk::Walk;
use crate::device_plan::{
    Activation, BufferId, Form, Op, RESULT_BYTES, Rows, TILE, Terms, rounds_at_once, window_pixels,
};

const QUARTER_TILES: usize = 2;

impl Walk<'_> {
    pub fn run_op(&mut self, op: &Op, block: usize) {
        let [half, other] = self.accumulator.halves();
        match *op {
            Op::Load { plane, rows, .. } => {
                self.queue_block_rows(plane, rows, block);
                let repeats = match rows {
                    Rows::Sampled { shift, .. } => TILE - self.workload.pixel_changes(block, shift),
                    _ => 0,
                };
                self.tilize(
                    plane,
                    [1, 1],
                    &[Transfer::rows(Route::Local, repeats, self.row_bytes(plane))],
                );
            }
            Op::Window { plane, source, row, taps, .. } => {
                let (_, stripe, y) = self.position(block);
                let x = stripe * TILE * row.stride;
                let pixels =
                    x.saturating_sub(taps / 2)..x + window_pixels(row.stride, taps) - taps / 2;
                match (y * row.stride).checked_add_signed(row.dy).filter(|&y| y < source.height) {
                    Some(y) => self.queue_pixel_runs(plane, source, y, pixels),
                    None => self.fill_zero_rows(plane, pixels.len()),
                }
                self.tilize(plane, [taps, row.stride], &[]);
            }
            Op::Product { depth, width, form, fidelity, awaited_terms, .. } => {
                self.accumulator.tilize_pitch = 0;
                self.set_up(OP_SETUP, OP_DECODE);
                if awaited_terms > 0 && self.accumulator.waiting.is_none() {
                    self.settle();
                } else if !self.accumulator.has_begun {
                    self.finish(awaited_terms);
                }
                self.accumulator.has_begun = true;
                self.accumulator.holds_other |= form == Form::OtherHalf;
                self.claim(if form == Form::OtherHalf { &other } else { &half });
                self.core.multiply(fidelity, depth, width);
            }
            Op::Activate { activation, width } => {
                self.lend(|walk| walk.spend_sfpu(cycles_of(activation), width));
            }
            Op::Scale { width, .. } => self.lend(|walk| {
                walk.settle();
                walk.set_up(OP_SETUP, 0.0);
                walk.combine(width, 2);
            }),
            Op::Blend { width, .. } => self.lend(|walk| walk.spend_sfpu(sfpu::BLEND, width)),
            Op::Pack { .. } | Op::Classify => {
                if matches!(op, Op::Classify) {
                    self.lend(|walk| walk.spend_sfpu(sfpu::STORE, 2));
                }
                self.set_up(OP_DECODE, OP_DECODE);
                self.claim(&half);
                self.pass_on(&half);
                let accumulator = &mut self.accumulator;
                accumulator.waiting = Some((*op, block, self.core.compute));
                accumulator.is_flipped ^= true;
                accumulator.has_begun = false;
            }
            Op::Maximum { from, to, rows } => {
                let width = self.buffers[to.high].width();
                self.set_up(OP_SETUP, OP_SETUP);
                self.reduce_rounds(from, width, block);
                for plane in to.iter() {
                    self.spend_sfpu(sfpu::ROUND_TERM, width);
                    self.send_output(plane, rows, block, width as f64 * PACK_TILE);
                }
            }
        }
    }

    /// The pack thread packs or classifies the result that waits, if one does. The math thread
    /// waits for all earlier tiles, and for `awaited_terms` of this result.
    pub fn finish(&mut self, awaited_terms: usize) {
        if awaited_terms == 0 {
            self.settle();
        }
        let Some((op, block, complete)) = self.accumulator.waiting.take() else { return };
        self.set_up(0.0, OP_SETUP);
        self.core.packer = self.core.packer.max(complete) + HANDOVER;
        if let Op::Pack { activation, keep, store, rows, width } = op {
            let kept = keep.map_or(0, Terms::count);
            let mut planes = store.into_iter().flat_map(Terms::iter);
            for term in 0..kept.max(store.map_or(0, Terms::count)) {
                let activating = activation.filter(|_| term == 0).map_or(0, cycles_of);
                self.spend_sfpu(activating + sfpu::ROUND_TERM, width);
                if term < kept {
                    self.core.spend_packing(Resource::Pack, width as f64 * PACK_TILE);
                    self.accumulator.is_unsettled = true;
                }
                if term + 1 == awaited_terms {
                    self.settle();
                }
                if let Some(plane) = planes.next() {
                    // The packer is set up for rows, and back.
                    self.set_up(0.0, OP_SETUP);
                    self.send_output(plane, rows, block, width as f64 * UNTILIZE_TILE);
                }
            }
        } else {
            self.spend_sfpu(sfpu::CLASSIFY + sfpu::ENTROPY + 2 * sfpu::ROUND_TERM, 1);
            let results = Transfer::runs(Route::Dram, 1, TILE * RESULT_BYTES);
            self.core.send_output(3.0 * PACK_TILE, &[results]);
        }
        let [_, other] = self.accumulator.halves();
        self.give_back(&other);
    }

    /// Takes a slot of the queued rows, after the reader's `copies` within it, and tilizes it
    /// for each tap.
    fn tilize(&mut self, plane: BufferId, [taps, stride]: [usize; 2], copies: &[Transfer]) {
        let width = self.buffers[plane].width();
        if std::mem::replace(&mut self.accumulator.tilize_pitch, stride * width) == stride * width {
            // The units are still set up, which leaves taking the slot and freeing it.
            self.set_up(OP_DECODE + 2.0 * HANDOVER, OP_DECODE);
        } else {
            self.set_up(OP_SETUP, OP_SETUP);
        }
        // The source register has two banks, so only the first tile's unpacking is not hidden by a copy.
        self.core.receive_input(&[&self.pending, copies], UNPACK_TILE);
        self.pending.clear();
        let [half, _] = self.accumulator.halves();
        let tiles = width.min(QUARTER_TILES) as f64;
        for _ in 0..taps * width.div_ceil(QUARTER_TILES) {
            let quarter = self.copy_to_quarter(&half, tiles * COPY_TILE.max(UNPACK_TILE));
            self.core.spend_packing(Resource::Pack, tiles * PACK_TILE);
            self.give_back(&quarter);
        }
        self.core.release_inputs_now(1);
        self.accumulator.is_unsettled = true;
    }

    fn reduce_rounds(&mut self, from: Terms<BufferId>, width: usize, block: usize) {
        let [mut rounds_left, mut split_pairs_left] =
            self.workload.rounds_and_splits(self.program.blocks, block);
        while rounds_left > 0 {
            let rounds = rounds_at_once(width).min(rounds_left);
            // Only their number is known, so the split pairs are taken to come first.
            let split = if rounds == 2 { split_pairs_left.min(TILE) } else { 0 };
            for plane in from.iter() {
                self.queue_listed_rows(plane, TILE - split, rounds);
                self.queue_listed_rows(plane, 2 * split, 1);
                self.core.receive_input(&[&self.pending], 0.0);
                self.pending.clear();
            }
            self.set_up(OP_SETUP, OP_SETUP);
            self.combine(rounds * width, from.count());
            self.core.release_inputs_now(from.count());
            rounds_left -= rounds;
            split_pairs_left -= split;
        }
    }

    /// Each tile of an operand passes through a quarter of the other half.
    fn combine(&mut self, tiles: usize, terms: usize) {
        let [_, other] = self.accumulator.halves();
        for _ in 0..tiles {
            let quarter = self.copy_to_quarter(&other, terms as f64 * UNPACK_TILE);
            self.spend_sfpu(sfpu::COMBINE, 1);
            self.give_back(&quarter);
        }
    }

    /// Leaves the quarter with the pack thread.
    fn copy_to_quarter(&mut self, half: &Part, cycles: f64) -> Part {
        let quarter = self.accumulator.next_quarter(half);
        self.claim(&quarter);
        // ISA, `Dst.md`: a half serves one unit at a time, so work on its other quarter stands still.
        let beside = self.accumulator.free[quarter.start ^ 1] - self.core.compute;
        self.core.spend_packing(Resource::Pack, beside.clamp(0.0, cycles));
        self.core.spend(Resource::Pack, cycles);
        self.hand_over(&quarter);
        quarter
    }

    /// The pack thread changes the result in the making, and the math thread waits to go on with it.
    fn lend(&mut self, change: impl FnOnce(&mut Self)) {
        let [half, _] = self.accumulator.halves();
        let part = if std::mem::take(&mut self.accumulator.holds_other) { 0..4 } else { half };
        self.set_up(OP_DECODE, OP_SETUP);
        self.claim(&part);
        self.hand_over(&part);
        self.set_up(0.0, HANDOVER);
        change(self);
        self.give_back(&part);
    }

    fn settle(&mut self) {
        if std::mem::take(&mut self.accumulator.is_unsettled) {
            self.core.compute = self.core.compute.max(self.core.packer + HANDOVER);
        }
    }

    fn claim(&mut self, part: &Part) {
        let free = self.accumulator.free[part.clone()].iter().copied();
        self.core.compute = free.fold(self.core.compute, f64::max);
    }

    fn pass_on(&mut self, part: &Part) {
        self.set_up(part.len() as f64 * HANDOVER, 0.0);
    }

    fn hand_over(&mut self, part: &Part) {
        self.pass_on(part);
        self.core.packer = self.core.packer.max(self.core.compute);
    }

    fn give_back(&mut self, part: &Part) {
        self.set_up(0.0, part.len() as f64 * HANDOVER);
        self.accumulator.free[part.clone()].fill(self.core.packer);
    }

    fn set_up(&mut self, math_thread: f64, pack_thread: f64) {
        self.core.spend(Resource::Setup, math_thread);
        self.core.spend_packing(Resource::Setup, pack_thread);
    }

    fn spend_sfpu(&mut self, cycles: usize, width: usize) {
        self.core.spend_packing(Resource::Sfpu, (cycles * width) as f64 * SFPU_PASS);
        self.core.spend(Resource::Matrix, width as f64 * SFPU_STEPS);
    }

    fn send_output(&mut self, plane: BufferId, rows: Rows, block: usize, pack: f64) {
        self.queue_block_rows(plane, rows, block);
        self.core.send_output(pack, &self.pending);
        self.pending.clear();
    }
}

fn cycles_of(activation: Activation) -> usize {
    match activation {
        Activation::Relu => sfpu::RELU,
        Activation::HardSwish => sfpu::HARD_SWISH,
        Activation::Sigmoid => sfpu::SIGMOID,
    }
}
