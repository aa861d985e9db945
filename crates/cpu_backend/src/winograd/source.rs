//! The images that a convolution reads, and their way into the Winograd domain.
#![expect(unsafe_code)]

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::ops::Range;

use frnet_core::Grid;
use pulp::{Arch, Simd};

use super::target::Target;
use super::tiles::{self, Tile};
use super::transforms::{self, PATCH};
use super::{Enlargement, Near};
use crate::matrix::Lookahead;
use crate::occupancy::{EMPTY, Occupancy, TILE};
use crate::simd::{Stepper, Vector, ZEROS, opaque, vectors, with_simd, with_width};

/// Rows of `channels` values. Painting and enlarging happen as a tile is read, so neither image
/// ever exists in memory.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub values: &'a [f32],
    pub channels: usize,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// A row for each pixel.
    Dense,
    /// As `Dense`, but only these tiles were computed. The rest, which hold an earlier layer's
    /// values, read as zeros so that they cannot reach a result through rounding.
    Tiles(Near<'a>),
    /// A row for each occupied pixel, and zeros elsewhere.
    Painted(&'a Occupancy),
    /// A row for each pixel of a smaller grid.
    Enlarged(&'a Enlargement),
}

/// Transforms one channel of a patch. `$column` gives the addresses of a column of its pixels.
macro_rules! transform_channel {
    ($simd:ident, $positions:expr, |$across:ident| $column:expr) => {{
        let zeros = [Vector::splat($simd, 0.0); PATCH];
        let mut rows = [zeros; PATCH];
        // Written out, so that the rows stay in registers however much a column takes to find.
        transform_channel!(@ rows, $across in [0, 1, 2, 3, 4, 5], $column);
        let mut positions = $positions;
        for down in 0..PATCH {
            let row = transforms::input(rows[down]);
            for across in 0..PATCH {
                // SAFETY: `Target::tiles` checked that there is room for every position.
                unsafe { *positions.step() = row[across].1 };
            }
        }
    }};
    (@ $rows:ident, $across:ident in [$($number:literal),*], $column:expr) => {$({
        let $across: usize = $number;
        let addresses: [_; PATCH] = $column;
        let mut column = $rows[0];
        for down in 0..PATCH {
            // SAFETY: the caller gives addresses of vectors that it has borrowed.
            column[down].1 = unsafe { *addresses[down] };
        }
        let column = transforms::input(column);
        for down in 0..PATCH {
            $rows[down][$across] = column[down];
        }
    })*};
}

impl<'a> Source<'a> {
    pub fn dense(values: &'a [f32], channels: usize) -> Self {
        Self { values, channels, kind: Kind::Dense }
    }

    /// Transforms the patch around each tile.
    pub(super) fn transform(&self, arch: Arch, grid: Grid, tiles: &[Tile], target: &mut Target) {
        match self.kind {
            Kind::Dense | Kind::Tiles(_) => with_width!(arch, self.channels, |simd, width| {
                self.transform_image(simd, width, grid, tiles, target)
            }),
            Kind::Painted(occupancy) => with_simd!(arch, |simd| {
                self.transform_painted(simd, occupancy, grid, tiles, target)
            }),
            Kind::Enlarged(enlargement) => {
                with_simd!(arch, |simd| enlargement.transform(
                    simd,
                    self.values,
                    self.channels,
                    tiles,
                    target
                ))
            }
        }
    }

    #[inline(always)]
    fn transform_image<S: Simd>(
        &self,
        simd: S,
        width: usize,
        grid: Grid,
        tiles: &[Tile],
        target: &mut Target,
    ) {
        let image = vectors(simd, self.values)[..grid.pixels() * width].as_ptr();
        let zeros = vectors(simd, &ZEROS.0)[..width].as_ptr();
        let line = grid.columns * width;
        for (&tile, positions) in tiles.iter().zip(target.tiles(simd, tiles.len(), width)) {
            let mut present = PixelSet::inside(grid, tile);
            if let Kind::Tiles(done) = self.kind {
                present = present.in_tiles(done, grid, tile);
            }
            let corner = image.wrapping_offset(first_pixel(grid, tile) * width as isize);
            for channel in 0..width {
                let top = |across: usize| corner.wrapping_add(across * width + channel);
                if present == PixelSet::ALL {
                    transform_channel!(simd, positions(channel), |across| {
                        let mut pixels = Stepper::new(top(across), line);
                        from_fn(|_| pixels.step())
                    });
                } else {
                    transform_channel!(simd, positions(channel), |across| {
                        let mut pixels = Stepper::new(top(across), line);
                        from_fn(|down| present.choose(down, across, pixels.step(), zeros))
                    });
                }
            }
        }
    }

    #[inline(always)]
    fn transform_painted<S: Simd>(
        &self,
        simd: S,
        occupancy: &Occupancy,
        grid: Grid,
        tiles: &[Tile],
        target: &mut Target,
    ) {
        let width = self.channels / S::F32_LANES;
        // Every rank is under the number of occupied pixels.
        let values = vectors(simd, self.values)[..occupancy.pixels.len() * width].as_ptr();
        let zeros = vectors(simd, &ZEROS.0)[..width].as_ptr();
        for (&tile, positions) in tiles.iter().zip(target.tiles(simd, tiles.len(), width)) {
            let ranks = ranks_around(occupancy, grid, tile);
            for channel in 0..width {
                let first = values.wrapping_add(channel);
                let row_length = opaque(width);
                transform_channel!(simd, positions(channel), |across| from_fn(|down| {
                    let rank = ranks[down][across];
                    let own = first.wrapping_add(rank as usize * row_length);
                    select_unpredictable(rank == EMPTY, zeros, own)
                }));
            }
        }
    }

    /// Lists what these tiles will be the first to read: the tiles above have read their top rows.
    pub(super) fn list_memory(&self, grid: Grid, tiles: &[Tile], lookahead: &mut Lookahead) {
        if !matches!(self.kind, Kind::Dense | Kind::Tiles(_)) {
            return;
        }
        for (tile, columns) in tiles::runs(tiles) {
            for row in tile.top() + 1..grid.rows.min(tile.top() + TILE + 1) {
                let first = row * grid.columns + tile.left() + 1;
                let values = first * self.channels..(first + columns) * self.channels;
                lookahead.add(self.values.as_ptr(), values);
            }
        }
    }
}

/// The index of a patch's first pixel, as if the grid went on beyond its edges.
#[inline(always)]
fn first_pixel(grid: Grid, tile: Tile) -> isize {
    (tile.top() as isize - 1) * grid.columns as isize + tile.left() as isize - 1
}

/// The rank of each pixel of a tile's patch, or [`EMPTY`].
#[inline(always)]
fn ranks_around(occupancy: &Occupancy, grid: Grid, tile: Tile) -> [[u32; PATCH]; PATCH] {
    let inside = PixelSet::inside(grid, tile);
    let mut ranks = [[EMPTY; PATCH]; PATCH];
    for (down, row) in ranks.iter_mut().enumerate() {
        let first = first_pixel(grid, tile) + (down * grid.columns) as isize;
        if inside == PixelSet::ALL {
            row.copy_from_slice(&occupancy.rank_of_pixel[first as usize..][..PATCH]);
        } else {
            for across in (0..PATCH).filter(|&across| inside.contains(down, across)) {
                row[across] = occupancy.rank_of_pixel[(first + across as isize) as usize];
            }
        }
    }
    ranks
}

/// Some of a patch's pixels, as a byte for each row and a bit for each column.
#[derive(Clone, Copy, PartialEq)]
struct PixelSet(u64);

impl PixelSet {
    const ALL: Self = Self::block(0..PATCH, 0..PATCH);

    #[inline(always)]
    const fn block(rows: Range<usize>, columns: Range<usize>) -> Self {
        let first_column = 0x0101_0101_0101 & ((1 << (8 * rows.end)) - (1 << (8 * rows.start)));
        Self(first_column * ((1 << columns.end) - (1 << columns.start)))
    }

    /// Those that are inside the grid.
    #[inline(always)]
    fn inside(grid: Grid, tile: Tile) -> Self {
        assert!(tile.top() < grid.rows && tile.left() < grid.columns);
        let along =
            |first: usize, size: usize| usize::from(first == 0)..PATCH.min(size + 1 - first);
        Self::block(along(tile.top(), grid.rows), along(tile.left(), grid.columns))
    }

    /// Of these, which are inside the grid, the ones in a set of tiles.
    #[inline(always)]
    fn in_tiles(mut self, set: Near, grid: Grid, tile: Tile) -> Self {
        // What the patch has of the tile before, its own and the one after.
        const PARTS: [Range<usize>; 3] = [0..1, 1..PATCH - 1, PATCH - 1..PATCH];
        let tiles_across = grid.columns.div_ceil(TILE);
        let own = tile.top() / TILE * tiles_across + tile.left() / TILE;
        for (down, rows) in PARTS.into_iter().enumerate() {
            for (across, columns) in PARTS.into_iter().enumerate() {
                let part = Self::block(rows.clone(), columns).0;
                let neighbour = || own + down * tiles_across + across - tiles_across - 1;
                if self.0 & part != 0 {
                    self.0 &= select_unpredictable(set.contains(neighbour()), u64::MAX, !part);
                }
            }
        }
        self
    }

    #[inline(always)]
    fn contains(self, down: usize, across: usize) -> bool {
        self.0 >> (8 * down + across) & 1 == 1
    }

    #[inline(always)]
    fn choose<T>(self, down: usize, across: usize, own: *mut T, otherwise: *const T) -> *const T {
        select_unpredictable(self.contains(down, across), own, otherwise)
    }
}
