//! Memory to fetch while products keep the multipliers busy, and leave the loads idle.

use std::ops::Range;

const CACHE_LINE: usize = 64;

/// Ranges of addresses. They are only prefetched, so they need not be valid.
#[derive(Default)]
pub struct Lookahead {
    ranges: Vec<Range<usize>>,
    done: usize,
}

/// An address that moves on by `step` bytes each time that it is prefetched.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub address: usize,
    pub step: usize,
}

impl Cursor {
    #[inline(always)]
    pub fn prefetch(&mut self) {
        crate::simd::prefetch(self.address);
        self.address = self.address.wrapping_add(self.step);
    }
}

impl Lookahead {
    pub fn clear(&mut self) {
        self.ranges.clear();
        self.done = 0;
    }

    /// Adds these values of the image that starts at `image`.
    pub fn add(&mut self, image: *const f32, values: Range<usize>) {
        let address = |index| image.wrapping_add(index).addr();
        self.ranges.push(address(values.start)..address(values.end));
    }

    /// Takes the next `lines` cache lines off the list, unless it is empty.
    #[inline(always)]
    pub(super) fn take(&mut self, lines: usize) -> Option<Cursor> {
        let range = self.ranges.get_mut(self.done)?;
        let address = range.start;
        range.start += lines * CACHE_LINE;
        self.done += usize::from(range.start >= range.end);
        Some(Cursor { address, step: CACHE_LINE })
    }
}
