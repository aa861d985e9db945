//! A thinned, labelled map of what stays put.

mod store;
mod tile;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

pub use self::store::{MemoryStore, TileKey, TileStore};
pub use self::tile::MapPoint;
use self::tile::{Hit, Tile, View};
use crate::grid::floor;
use crate::pose::{Vector, widen};
use crate::rays::FreeSpace;
use crate::{Error, Kind, Kinds, Pose, Result, Sweep};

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
        sweep: &Sweep,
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
        self.add_points(sweep, pose, part, &earlier)?;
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

    fn add_points(
        &mut self,
        sweep: &Sweep,
        pose: &Pose,
        part: u32,
        earlier: &[View],
    ) -> Result<()> {
        let (width, origin) = (self.options.tile, pose.place(widen(sweep.origin)));
        // Points are measured from the corner of the sensor's tile, so that fp32 serves.
        let [x, y] = [origin.x, origin.y].map(|value| (value / width).floor() as i32);
        let from = Vector::new(f64::from(x) * width, f64::from(y) * width, origin.z);
        let (shift, per_metre) = ((origin - from).cast::<f32>(), width.recip() as f32);
        let reach = (f64::from(Sweep::FARTHEST) / width) as i32 + 2;
        let side = 2 * reach + 1;
        let mut hits = std::mem::take(&mut self.hits);
        hits.resize((side * side) as usize, vec![]);
        sweep.for_each_batch(pose, |batch| {
            batch.keep(|point, _| self.kinds.of(sweep.labels[point]) != Kind::Unlabelled);
            for (&point, &[x, y, z]) in batch.points.iter().zip(&batch.offsets) {
                let intensity = sweep.intensities.get(point).filter(|value| value.abs() < 1e30);
                let values = [x + shift.x, y + shift.y, z, intensity.copied().unwrap_or(0.0)];
                let [row, column] = [0, 1].map(|axis| floor(values[axis] * per_metre) + reach);
                hits[(row * side + column) as usize]
                    .push(Hit { values, class: sweep.labels[point] });
            }
        });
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
