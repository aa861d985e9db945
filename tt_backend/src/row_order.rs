//! The order of the points on the device.
//!
//! Those whose labels are wanted come first, so that the point neck and the head can stop after
//! them. The others follow. Both groups keep the sweep's order, so a cell is two runs of rows.

use frnet_core::Plan;

#[derive(Clone, Copy)]
pub struct RowOrder<'a> {
    sweep: &'a Plan,
    /// How many points are wanted. A device labels one at least.
    pub wanted: usize,
}

/// `count` rows, and the row to which their maximum goes. The `leading` ones follow on from `first`,
/// and the others from `second`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub first: u32,
    pub second: u32,
    pub leading: u32,
    pub count: u32,
    pub target: u32,
}

impl<'a> RowOrder<'a> {
    /// `first_points` is that of [`frnet_core::Want`].
    pub fn new(sweep: &'a Plan, first_points: Option<usize>) -> Self {
        let wanted = first_points.unwrap_or(usize::MAX).max(1).min(sweep.points().len());
        Self { sweep, wanted }
    }

    /// The device's row for each of the sweep's.
    pub fn rows(self) -> impl Iterator<Item = usize> + Clone + 'a {
        let mut next = [0, self.wanted];
        self.sweep.sources().iter().map(move |&source| {
            let next = &mut next[usize::from(source as usize >= self.wanted)];
            std::mem::replace(next, *next + 1)
        })
    }

    /// The device's rows for each cell, with no target yet.
    pub fn cells(self) -> impl Iterator<Item = Entry> + 'a {
        let mut next = [0, self.wanted as u32];
        (0..self.sweep.cells().len()).map(move |cell| {
            let sources = &self.sweep.sources()[self.sweep.cell_rows(cell)];
            let leading = sources.partition_point(|&source| (source as usize) < self.wanted) as u32;
            let ([first, second], count) = (next, sources.len() as u32);
            next = [first + leading, second + count - leading];
            Entry { first, second, leading, count, target: 0 }
        })
    }
}

impl Entry {
    pub fn consecutive(first: u32, count: u32) -> Self {
        Self { first, second: 0, leading: count, count, target: 0 }
    }

    pub fn row(self, index: u32) -> u32 {
        if index < self.leading { self.first + index } else { self.second + index - self.leading }
    }

    /// At most `most` of its rows, from the `start`th on.
    pub fn piece(self, start: u32, most: u32, target: u32) -> Self {
        let count = most.min(self.count - start);
        let leading = self.leading.saturating_sub(start).min(count);
        let second = self.second + start.saturating_sub(self.leading);
        Self { first: self.first + start, second, leading, count, target }
    }

    /// The kernels' `Entry`. Crowded cells are cut into pieces, so a count fits in 16 bits.
    pub fn to_words(self) -> [u32; 4] {
        [self.first, self.second, self.count << 16 | self.leading, self.target]
    }

    pub fn from_words(words: &[u32]) -> Self {
        let (leading, count) = (words[2] & 0xFFFF, words[2] >> 16);
        Self { first: words[0], second: words[1], leading, count, target: words[3] }
    }
}
