//! What the host sends for each frame.

use std::cmp::Reverse;

use frnet_core::{ClassFilter, FEATURES, Plan};
use half::bf16;

use crate::Error;
use crate::device_plan::{CROWDED, DevicePlan, HEADER_BYTES, PAGE_BYTES, TILE, Table};
use crate::occupancy::needed_blocks;
use crate::row_order::{Entry, RowOrder};
use crate::terms::split;

const WORD_BYTES: usize = size_of::<u32>();
const PAGE_WORDS: usize = PAGE_BYTES / WORD_BYTES;
/// The header's words: what is wanted, then each table's offset in bytes and its blocks.
const REQUEST_WORDS: usize = 4;

/// What the last program does besides finding labels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wanted {
    pub probabilities: bool,
    /// A bit for each class that the filter removes.
    pub filter_classes: u32,
    /// Never negative, so that its bits order as it does.
    pub filter_threshold: f32,
    /// As in [`frnet_core::Want`].
    pub first_points: Option<usize>,
}

impl Wanted {
    pub fn labels(filter: &ClassFilter) -> Self {
        let known = filter.classes.iter().filter(|&&class| usize::from(class) < TILE);
        let bits = known.fold(0, |bits, class| bits | 1 << class);
        Self {
            filter_classes: if filter.threshold.is_nan() { 0 } else { bits },
            filter_threshold: if filter.threshold > 0.0 { filter.threshold } else { 0.0 },
            ..Self::default()
        }
    }
}

/// A frame's header and index tables, as the kernels read them. A table of rows is padded to whole
/// blocks with copies of its last entry, which compute and write the same again.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    words: Vec<u32>,
    pub points: usize,
    pub cells: usize,
    /// Without the classes that the network lacks.
    pub wanted: Wanted,
    /// Working lists, reused between frames to avoid allocating.
    reduced: Vec<Entry>,
    entries: Vec<Entry>,
    winners: Vec<u32>,
}

impl Tables {
    pub fn new(
        device: &DevicePlan,
        sweep: &Plan,
        first_points: Option<usize>,
    ) -> Result<Self, Error> {
        let mut tables = Self::default();
        tables.rebuild(device, sweep, Wanted { first_points, ..Wanted::default() })?;
        Ok(tables)
    }

    fn rebuild(&mut self, device: &DevicePlan, sweep: &Plan, wanted: Wanted) -> Result<(), Error> {
        let points = sweep.points().len();
        let capacity = device.point_capacity;
        if points > capacity {
            return Err(Error::TooManyPoints { points, capacity });
        }
        self.points = points;
        self.cells = sweep.cells().len();
        let Wanted { probabilities, filter_classes, filter_threshold, first_points } = wanted;
        let filter_classes = filter_classes & u32::MAX >> (TILE - device.classes);
        self.wanted = Wanted { filter_classes, ..wanted };
        self.words.clear();
        self.words.extend([probabilities.into(), filter_classes, filter_threshold.to_bits()]);
        self.words.resize(HEADER_BYTES / WORD_BYTES, 0);

        self.begin(Table::Points, points.div_ceil(TILE));
        let width = device.image.width as u32;
        let order = RowOrder::new(sweep, first_points);
        let start = self.words.len();
        self.words.resize(start + points, 0);
        for (rows, pixel) in order.cells().zip(sweep.cells()) {
            let packed = (pixel / width) << 16 | (pixel % width);
            (0..rows.count).for_each(|index| self.words[start + rows.row(index) as usize] = packed);
        }
        let last_pixel = self.words[self.words.len() - 1];
        self.words.resize(self.words.len().next_multiple_of(TILE), last_pixel);
        let wanted_blocks = order.wanted.div_ceil(TILE);
        self.set_place(Table::Wanted, start, wanted_blocks);
        self.cut_crowded_cells(order);
        self.write_entries(Table::Pieces);
        for shift in 0..device.strides {
            self.find_winners(device, sweep, shift);
            self.write_entries(Table::Winners { shift });
        }
        // The last wanted block may hold other points too, and the head reads their pixels as well.
        let labelled = self.words[start..][..wanted_blocks * TILE].chunk_by(|a, b| a == b);
        let pixels = labelled.map(|same| (same[0] >> 16) * width + (same[0] & 0xFFFF));
        let needed = needed_blocks(device.image, pixels);
        for (reach, blocks) in needed.iter().enumerate() {
            self.begin(Table::Needed { reach }, blocks.len());
            self.words.extend(blocks);
        }
        self.words.resize(self.words.len().next_multiple_of(PAGE_WORDS), 0);
        Ok(())
    }

    fn begin(&mut self, table: Table, blocks: usize) {
        let first = self.words.len().next_multiple_of(PAGE_WORDS);
        self.words.resize(first, 0);
        self.set_place(table, first, blocks);
    }

    fn set_place(&mut self, table: Table, first: usize, blocks: usize) {
        let place = Self::place(table);
        self.words[place] = (first * WORD_BYTES) as u32;
        self.words[place + 1] = blocks as u32;
    }

    fn place(table: Table) -> usize {
        REQUEST_WORDS + 2 * table.index()
    }

    /// Lists the pieces, whose maxima go to the rows after the points, and leaves in `reduced` the
    /// rows that then stand for each cell.
    fn cut_crowded_cells(&mut self, order: RowOrder) {
        let mut spare = self.points.next_multiple_of(TILE) as u32;
        self.entries.clear();
        self.reduced.clear();
        for mut rows in order.cells() {
            if rows.count > CROWDED as u32 {
                let size = rows.count.isqrt().max(CROWDED as u32);
                let pieces = rows.count.div_ceil(size);
                self.entries
                    .extend((0..pieces).map(|piece| rows.piece(piece * size, size, spare + piece)));
                rows = Entry::consecutive(spare, pieces);
                spare += pieces;
            }
            self.reduced.push(rows);
        }
    }

    /// Of the cells that share a pixel, the last wins.
    fn find_winners(&mut self, device: &DevicePlan, sweep: &Plan, shift: usize) {
        const NONE: u32 = u32::MAX;
        let image = device.image.at_stride(1 << shift);
        let width = device.image.width as u32;
        self.entries.clear();
        self.winners.clear();
        self.winners.resize(image.blocks() * TILE, NONE);
        for (pixel, rows) in sweep.cells().iter().zip(&self.reduced) {
            let (y, x) = ((pixel / width) as usize, (pixel % width) as usize);
            let target = image.row_of(y >> shift, x >> shift);
            let entry = Entry { target: target as u32, ..*rows };
            match self.winners[target] {
                NONE => {
                    self.winners[target] = self.entries.len() as u32;
                    self.entries.push(entry);
                }
                earlier => self.entries[earlier as usize] = entry,
            }
        }
    }

    /// A block takes as many rounds as its longest entry, so entries of a length go together.
    fn write_entries(&mut self, table: Table) {
        self.entries.sort_unstable_by_key(|entry| Reverse(entry.count));
        self.begin(table, self.entries.len().div_ceil(TILE));
        let padding = self.entries.last().into_iter().cycle();
        let padded =
            self.entries.iter().chain(padding).take(self.entries.len().next_multiple_of(TILE));
        self.words.extend(padded.flat_map(|entry| entry.to_words()));
    }

    pub fn blocks(&self, table: Table) -> usize {
        self.words[Self::place(table) + 1] as usize
    }

    /// The rows in the longest entry of a block of pieces or winners.
    pub fn rounds(&self, table: Table, block: usize) -> usize {
        self.entry(table, block * TILE).count as usize
    }

    /// How often a block's two rounds of an entry take two transfers: because the entry has run out
    /// of rows, or because they are not consecutive rows of one page.
    pub fn split_pairs(&self, table: Table, block: usize) -> usize {
        let seconds = (1..self.rounds(table, block) as u32).step_by(2);
        let of_entry = |index| {
            let entry = self.entry(table, index);
            let is_apart = |&second: &u32| {
                let row = entry.row(second);
                second >= entry.count
                    || row != entry.row(second - 1) + 1
                    || row.is_multiple_of(TILE as u32)
            };
            seconds.clone().filter(is_apart).count()
        };
        (block * TILE..(block + 1) * TILE).map(of_entry).sum()
    }

    pub fn entry(&self, table: Table, index: usize) -> Entry {
        Entry::from_words(self.words_of(table, index))
    }

    /// The row and column of a point's cell.
    pub fn pixel(&self, point: usize) -> (usize, usize) {
        let packed = self.words_of(Table::Points, point)[0] as usize;
        (packed >> 16, packed & 0xFFFF)
    }

    /// The blocks that a [`Table::Needed`] lists.
    pub fn listed(&self, table: Table) -> &[u32] {
        &self.words_of(table, 0)[..self.blocks(table)]
    }

    /// How many points of a block have another pixel than the point before, at a stride of
    /// `1 << shift`. The block's first point counts.
    pub fn pixel_changes(&self, block: usize, shift: usize) -> usize {
        let pixel = |point| {
            let (y, x) = self.pixel(block * TILE + point);
            (y >> shift, x >> shift)
        };
        1 + (1..TILE).filter(|&point| pixel(point) != pixel(point - 1)).count()
    }

    fn words_of(&self, table: Table, index: usize) -> &[u32] {
        let offset = self.words[Self::place(table)] as usize + index * table.block_bytes() / TILE;
        &self.words[offset / WORD_BYTES..]
    }

    /// The header's page, for a frame whose features and tables were uploaded from these pages on.
    pub fn header(&self, first_feature_page: usize, first_table_page: usize) -> Vec<u32> {
        let mut words = self.words[..PAGE_WORDS].to_vec();
        words[REQUEST_WORDS - 1] = first_feature_page as u32;
        for offset in words[REQUEST_WORDS..HEADER_BYTES / WORD_BYTES].iter_mut().step_by(2) {
            *offset += (first_table_page * PAGE_BYTES) as u32;
        }
        words
    }

    /// Whole pages.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }
}

/// Everything that a device is sent for one frame.
#[derive(Clone, Debug, Default)]
pub struct DeviceFrame {
    pub tables: Tables,
    /// Whole blocks of rows, each a point's `[high, low, high]` features and then zeros.
    pub features: Vec<bf16>,
}

impl DeviceFrame {
    pub fn rebuild(
        &mut self,
        device: &DevicePlan,
        sweep: &Plan,
        wanted: Wanted,
    ) -> Result<(), Error> {
        self.tables.rebuild(device, sweep, wanted)?;
        self.features.clear();
        self.features.resize(self.tables.blocks(Table::Points) * TILE * TILE, bf16::ZERO);
        let rows = RowOrder::new(sweep, wanted.first_points).rows();
        sweep.features(0..sweep.cells().len()).zip(rows).for_each(|(features, row)| {
            let row = &mut self.features[row * TILE..][..TILE];
            for (column, feature) in features.into_iter().enumerate() {
                let [high, low, _] = split(feature.clamp(-LARGEST_FEATURE, LARGEST_FEATURE));
                (row[column], row[FEATURES + column], row[2 * FEATURES + column]) =
                    (high, low, high);
            }
        });
        Ok(())
    }
}

/// The matrix unit has no infinity, so an absurd coordinate must not overflow in any layer.
const LARGEST_FEATURE: f32 = 1e9;
