//! One tile's voxels, and what decides whether each is in the map.

use std::io;

use bytemuck::{Pod, Zeroable};

use crate::grid::{BATCH, CHUNK_SIDE, Grid, Index, floor};
use crate::pose::{Vector, turned, widen};
use crate::rays::FreeSpace;
use crate::tally::Tally;
use crate::{Kind, Kinds};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MapPoint {
    /// The mean of the voxel's points, in the world.
    pub position: [f64; 3],
    /// Their mean intensity, or 0 if they had none.
    pub intensity: f32,
    pub class: u8,
    /// The share of them that had this class.
    pub share: f32,
}

/// However long a thing has stood, a few seconds of rays through its place remove it, and the
/// reverse.
const MOST_PRESENCE: i16 = 20;
/// To save time, a voxel meets the rays of only one sweep in this many, which then counts double.
const TURNS: u32 = 3;
const MISS: i16 = 2;

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Voxel {
    tally: Tally,
    /// The mean of its points, from the tile's base, and their mean intensity.
    mean: [f32; 4],
    last_sweep: u32,
    /// The sweeps that hit it, less those that passed through it.
    presence: i16,
    /// 1 if it was last seen to hold no ground. Rays graze the ground, so they prove nothing there.
    is_raised: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stored {
    index: Index,
    voxel: Voxel,
}

/// A sweep's free space, as seen from the world's frame.
pub(super) struct View<'a> {
    pub(super) free: &'a FreeSpace,
    pub(super) origin: Vector,
    /// The rows of the rotation from the world to the level frame.
    pub(super) level: [[f32; 3]; 3],
}

impl View<'_> {
    fn find_passed(&self, base: Vector, spots: &[[f32; 3]], found: impl FnMut(usize)) {
        let base: [f32; 3] = (base - self.origin).cast().into();
        let offset =
            |[x, y, z]: [f32; 3]| turned(&self.level, [base[0] + x, base[1] + y, base[2] + z]);
        self.free.find_passed(spots, offset, found);
    }
}

/// Points of one voxel and class, on their way into a tile.
#[derive(Clone, Copy, Default)]
pub(super) struct Hit {
    /// Their offset from a place near the sensor, and their intensity.
    pub(super) values: [f32; 4],
    pub(super) class: u8,
    pub(super) points: u16,
}

pub(super) struct Tile {
    /// The corner of the voxel that holds its lowest x and y, at about the height of its points.
    base: Vector,
    voxel: f64,
    grid: Grid<Voxel>,
    pub(super) last_sweep: u32,
}

impl Tile {
    pub(super) fn new(corner: Vector, voxel: f64) -> Self {
        let base = corner.map(|value| (value / voxel + 1e-6).floor() * voxel);
        Self { base, voxel, grid: Grid::default(), last_sweep: 0 }
    }

    /// Adds a sweep's hits, which are measured `from` a place in the world. A voxel that is new is
    /// checked against the `earlier` sweeps.
    pub(super) fn add(
        &mut self,
        hits: &mut [Hit],
        from: Vector,
        sweep: u32,
        earlier: &[View],
        kinds: &Kinds,
    ) {
        self.last_sweep = sweep;
        let (shift, per_metre) = ((from - self.base).cast::<f32>(), self.voxel.recip() as f32);
        let shift = [shift.x, shift.y, shift.z, 0.0];
        let (mut indices, mut slots, mut new, mut spots) = (vec![], vec![], vec![], vec![]);
        for hits in hits.chunks_mut(BATCH) {
            indices.clear();
            indices.extend(hits.iter_mut().map(|hit| {
                hit.values = std::array::from_fn(|at| hit.values[at] + shift[at]);
                let [x, y, z, _] = hit.values;
                [floor(x * per_metre), floor(y * per_metre), floor(z * per_metre)]
            }));
            self.grid.locate(&indices, sweep, &mut slots);
            self.grid.visit(&slots, |at, voxel| {
                let hit = &hits[at];
                let is_raised = kinds.of(hit.class) != Kind::Ground;
                if is_raised & (voxel.last_sweep == 0) {
                    new.push(slots[at]);
                    spots.push([hit.values[0], hit.values[1], hit.values[2]]);
                }
                // Sums of fp32 stop growing at 2^24, which a long wait would reach.
                if voxel.tally.voters > 1e5 {
                    voxel.tally.fade(0.5);
                }
                voxel.presence +=
                    i16::from((voxel.last_sweep != sweep) & (voxel.presence < MOST_PRESENCE));
                (voxel.last_sweep, voxel.is_raised) = (sweep, is_raised.into());
                let points = f32::from(hit.points);
                voxel.tally.add_several(hit.class, points, points);
                let (mean, share) = (voxel.mean, points / voxel.tally.voters);
                voxel.mean =
                    std::array::from_fn(|at| mean[at] + (hit.values[at] - mean[at]) * share);
            });
        }
        for view in earlier.iter().filter(|_| !new.is_empty()) {
            view.find_passed(self.base, &spots, |at| self.grid.get_mut(new[at]).presence -= 1);
        }
    }

    /// Counts a sweep against the voxels that its rays passed through. `turn` counts its sensor's
    /// sweeps.
    pub(super) fn carve(&mut self, view: &View, sweep: u32, turn: u32) {
        let side = f64::from(CHUNK_SIDE) * self.voxel;
        let (mut chosen, mut spots) = (vec![], vec![]);
        for chunk in
            self.grid.chunks.iter_mut().skip((turn % TURNS) as usize).step_by(TURNS as usize)
        {
            let corner = Vector::from(chunk.corner.map(f64::from)) * self.voxel;
            let centre = (self.base + corner).add_scalar(side / 2.0);
            if (centre - view.origin).norm() > f64::from(FreeSpace::REACH) + side {
                continue;
            }
            chosen.resize(chunk.voxels.len(), 0);
            spots.resize(chunk.voxels.len(), [0.0; 3]);
            let mut count = 0;
            for (at, voxel) in chunk.voxels.iter().enumerate() {
                (chosen[count], spots[count]) = (at, [voxel.mean[0], voxel.mean[1], voxel.mean[2]]);
                let is_open = (voxel.last_sweep != sweep) & (voxel.presence > -MOST_PRESENCE);
                count += usize::from(is_open & (voxel.is_raised == 1));
            }
            view.find_passed(self.base, &spots[..count], |at| {
                chunk.voxels[chosen[at]].presence -= MISS
            });
        }
    }

    /// The voxels that hold something lasting.
    pub(super) fn points(&self, kinds: &Kinds) -> impl Iterator<Item = MapPoint> {
        self.grid.chunks.iter().flat_map(|chunk| &chunk.voxels).filter_map(|voxel| {
            let outcome = voxel.tally.outcome(kinds);
            let (class, share) = outcome.still.filter(|_| !outcome.is_movable)?;
            let [x, y, z, intensity] = voxel.mean;
            let position = (self.base + widen([x, y, z])).into();
            let lasts = match kinds.of(class) {
                Kind::Ground => true,
                Kind::Noise => false,
                _ => voxel.presence >= 0,
            };
            lasts.then_some(MapPoint { position, intensity, class, share })
        })
    }

    pub(super) fn len(&self) -> usize {
        self.grid.len()
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = bytemuck::bytes_of(&<[f64; 3]>::from(self.base)).to_vec();
        bytes.reserve_exact(self.len() * size_of::<Stored>());
        for chunk in &self.grid.chunks {
            for (index, &voxel) in chunk.indices().into_iter().zip(&chunk.voxels) {
                bytes.extend_from_slice(bytemuck::bytes_of(&Stored { index, voxel }));
            }
        }
        bytes
    }

    pub(super) fn from_bytes(bytes: &[u8], voxel: f64) -> io::Result<Self> {
        const RECORD: usize = size_of::<Stored>();
        let (base, records) = bytes
            .split_at_checked(size_of::<[f64; 3]>())
            .filter(|(_, records)| records.len().is_multiple_of(RECORD))
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        let base = bytemuck::pod_read_unaligned::<[f64; 3]>(base).into();
        let (mut grid, mut slots) = (Grid::default(), vec![]);
        for records in records.chunks(BATCH * RECORD) {
            let records = records.chunks_exact(RECORD).map(bytemuck::pod_read_unaligned::<Stored>);
            grid.locate(&records.clone().map(|it| it.index).collect::<Vec<_>>(), 0, &mut slots);
            records.zip(&slots).for_each(|(record, &slot)| *grid.get_mut(slot) = record.voxel);
        }
        Ok(Self { base, voxel, grid, last_sweep: 0 })
    }
}
