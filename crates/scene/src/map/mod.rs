//! A thinned, labelled map of what stays put.

mod store;
mod tile;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

pub use self::store::{MemoryStore, TileKey, TileStore};
pub use self::tile::MapPoint;
use self::tile::{Hit, Tile, View};
use crate::grid::floor;
use crate::pose::{Vector, turned, widen};
use crate::rays::FreeSpace;
use crate::votes::{Ballot, VOXEL};
use crate::{Error, Kinds, Pose, Result, Sweep};

/// A tile goes to the store when this many sweeps of each sensor have had no point in it.
const IDLE_SWEEPS: u32 = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MapOptions {
    /// The map has one point for each voxel of this width.
    pub voxel: f64,
    /// The width of a tile. A voxel that its edge cuts has a point on each side.
    pub tile: f64,
}

impl Default for MapOptions {
    fn default() -> Self {
        Self { voxel: 0.2, tile: 20.0 }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct MapTile {
    pub key: TileKey,
    /// Its lowest x and y.
    pub corner: [f64; 2],
    /// Never empty.
    pub points: Vec<MapPoint>,
}

/// Gives its tiles one at a time, in the order of their keys.
pub struct Map {
    options: MapOptions,
    kinds: Kinds,
    near: BTreeMap<TileKey, Tile>,
    store: Box<dyn TileStore>,
    /// Every tile, whether it is near or in the store.
    keys: BTreeSet<TileKey>,
    /// How many sweeps each sensor has added, and how many they have together.
    sensors: BTreeMap<u16, u32>,
    sweeps: u32,
    /// Room for a sweep's points, sorted by the tiles around its sensor.
    hits: Vec<Vec<Hit>>,
}

impl Map {
    pub(crate) fn new(
        options: MapOptions,
        kinds: Kinds,
        store: Box<dyn TileStore>,
    ) -> Result<Self> {
        if !(0.02..=5.0).contains(&options.voxel) {
            return Err(Error::VoxelSize(options.voxel));
        } else if !(5.0..=1000.0).contains(&options.tile) {
            return Err(Error::TileSize(options.tile));
        }
        let (near, keys, sensors) = Default::default();
        Ok(Self { options, kinds, near, store, keys, sensors, sweeps: 0, hits: vec![] })
    }

    /// Adds a sweep with its final labels, given its own free space and that of earlier sweeps.
    pub(crate) fn add(
        &mut self,
        (sweep, ballot): (&Sweep, &Ballot),
        pose: &Pose,
        part: u32,
        level: &Pose,
        own: Option<&FreeSpace>,
        earlier: &[&FreeSpace],
    ) -> Result<()> {
        self.sweeps += 1;
        let turn = *self.sensors.entry(sweep.sensor).and_modify(|count| *count += 1).or_default();
        let view =
            |free| View { free, origin: level.inverse().place(free.origin), level: level.turn() };
        let earlier: Vec<View> = earlier.iter().copied().map(view).collect();
        let cells = self.options.voxel / VOXEL;
        let holds_whole_cells = *level == Pose::identity() && (cells - cells.round()).abs() < 1e-9;
        let sensor = *pose * Pose::shift(widen(sweep.origin).into());
        self.add_hits(hits_of(sweep, ballot, holds_whole_cells), sensor, part, &earlier)?;
        if let Some(view) = own.map(view) {
            let tiles = self.near.iter_mut().filter(|(key, _)| key.part == part);
            tiles.for_each(|(_, tile)| tile.carve(&view, self.sweeps, turn));
        }
        let idle = IDLE_SWEEPS * self.sensors.len() as u32;
        let is_left =
            |key: &TileKey, tile: &Tile| key.part != part || self.sweeps - tile.last_sweep > idle;
        let left = self.near.iter().filter(|(key, tile)| is_left(key, tile));
        for key in Vec::from_iter(left.map(|(&key, _)| key)) {
            if let Some(tile) = self.near.remove(&key) {
                self.store.put(key, tile.to_bytes())?;
            }
        }
        Ok(())
    }

    fn add_hits(&mut self, all: Vec<Hit>, sensor: Pose, part: u32, earlier: &[View]) -> Result<()> {
        let (width, origin, turn) = (self.options.tile, sensor.position(), sensor.turn());
        // Points are measured from the corner of the sensor's tile, so that fp32 serves.
        let [x, y] = [origin.x, origin.y].map(|value| (value / width).floor() as i32);
        let from = Vector::new(f64::from(x) * width, f64::from(y) * width, origin.z);
        let (shift, per_metre) = ((origin - from).cast::<f32>(), width.recip() as f32);
        let reach = (f64::from(Sweep::FARTHEST) / width) as i32 + 2;
        let side = 2 * reach + 1;
        let mut hits = std::mem::take(&mut self.hits);
        hits.resize((side * side) as usize, vec![]);
        for hit in all.into_iter().filter(|hit| hit.points > 0) {
            let share = f32::from(hit.points).recip();
            let [x, y, z, intensity] = hit.values.map(|sum| sum * share);
            let [x, y, z] = turned(&turn, [x, y, z]);
            let values = [x + shift.x, y + shift.y, z, intensity];
            let [row, column] = [0, 1].map(|axis| floor(values[axis] * per_metre) + reach);
            hits[(row * side + column) as usize].push(Hit { values, ..hit });
        }
        let (kinds, number) = (self.kinds.clone(), self.sweeps);
        for (at, hits) in (0..).zip(&mut hits).filter(|(_, hits)| !hits.is_empty()) {
            let key = TileKey { part, x: x + at / side - reach, y: y + at % side - reach };
            self.open(key, origin.z)?.add(hits, from, number, earlier, &kinds);
            hits.clear();
        }
        self.hits = hits;
        Ok(())
    }

    fn corner(&self, key: TileKey) -> [f64; 2] {
        [key.x, key.y].map(|index| f64::from(index) * self.options.tile)
    }

    /// The tile with this key, from memory, from the store, or new and at about this height.
    fn open(&mut self, key: TileKey, height: f64) -> Result<&mut Tile> {
        let [x, y] = self.corner(key);
        Ok(match self.near.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) if self.keys.insert(key) => {
                entry.insert(Tile::new(Vector::new(x, y, height), self.options.voxel))
            }
            Entry::Vacant(entry) => {
                entry.insert(Tile::from_bytes(&self.store.take(key)?, self.options.voxel)?)
            }
        })
    }

    fn close(&mut self, key: TileKey) -> Result<MapTile> {
        let tile = match self.near.remove(&key) {
            Some(tile) => tile,
            None => Tile::from_bytes(&self.store.take(key)?, self.options.voxel)?,
        };
        let corner = self.corner(key);
        let mut points: Vec<MapPoint> = tile.points(&self.kinds).collect();
        for point in &mut points {
            // Rounding must not move a point into the next tile.
            for (value, low) in point.position.iter_mut().zip(corner) {
                *value = value.clamp(low, low + self.options.tile - 1e-6);
            }
        }
        Ok(MapTile { key, corner, points })
    }

    pub(crate) fn held(&self) -> usize {
        self.near.values().map(Tile::len).sum()
    }
}

/// The sums of the points' offsets from the sensor, in the sweep's frame. With `by_cell`, most of a
/// cell's points become one hit, which saves over half of the work.
fn hits_of(sweep: &Sweep, ballot: &Ballot, by_cell: bool) -> Vec<Hit> {
    let mut hits = Vec::with_capacity(sweep.points.len());
    hits.resize(if by_cell { ballot.cells.len() } else { 0 }, Hit::default());
    let [from_x, from_y, from_z] = sweep.origin;
    for (point, cell) in ballot.voters() {
        let ([x, y, z], class) = (sweep.points[point], sweep.labels[point]);
        let intensity = sweep.intensities.get(point).filter(|value| value.abs() < 1e30);
        let values = [x - from_x, y - from_y, z - from_z, intensity.copied().unwrap_or(0.0)];
        let has_room =
            |sum: &&mut Hit| (sum.points == 0) | (sum.class == class) & (sum.points < 1000);
        match hits.get_mut(cell).filter(|_| by_cell).filter(has_room) {
            Some(sum) => {
                let values = std::array::from_fn(|at| sum.values[at] + values[at]);
                *sum = Hit { values, class, points: sum.points + 1 };
            }
            None => hits.push(Hit { values, class, points: 1 }),
        }
    }
    hits
}

impl Iterator for Map {
    type Item = Result<MapTile>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let key = self.keys.pop_first()?;
            match self.close(key) {
                Ok(tile) if tile.points.is_empty() => {}
                result => return Some(result),
            }
        }
    }
}
