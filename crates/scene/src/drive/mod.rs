//! The stream that a drive's sweeps pass through.
//!
//! A sweep is located and casts its votes. A second later its voxels are decided and its objects
//! are tracked. After another second the tracks are known on both sides of it, so it gets its
//! final labels and goes into the map.

mod fit;
mod locator;
mod options;
mod skew;
mod stretch;

pub use self::fit::{FitCheck, Misfit};
use self::locator::Locator;
pub use self::options::Options;
use self::stretch::{Outputs, Stretch};
use crate::{Finished, Kinds, Map, MemoryStore, Result, Sweep, TileStore};

/// Takes sweeps in the order of their stamps, and gives them back in the same order.
/// `T` is whatever the caller wants back with each.
pub struct Drive<T> {
    locator: Locator<T>,
    stretch: Option<Stretch<T>>,
    outputs: Outputs<T>,
}

/// What is left when a drive ends.
#[non_exhaustive]
pub struct Ending<T> {
    /// The sweeps that had not come back yet.
    pub sweeps: Vec<Finished<T>>,
    pub map: Option<Map>,
    /// How many objects there were. Their ids run from 1 to this.
    pub objects: u32,
}

impl<T> Drive<T> {
    /// `store` takes the tiles of the map that the drive has left behind, or else they stay in memory.
    pub fn new(kinds: Kinds, options: Options, store: Option<Box<dyn TileStore>>) -> Result<Self> {
        let store = store.unwrap_or_else(|| Box::new(MemoryStore::default()));
        let map = options.map.map(|map| Map::new(map, kinds.clone(), store)).transpose()?;
        let locator = Locator::new(kinds.clone(), &options);
        let outputs = Outputs { kinds, options, map, last_id: 0, finished: vec![] };
        Ok(Self { locator, stretch: None, outputs })
    }

    /// Takes the next sweep, and gives those that are now finished.
    pub fn push(&mut self, sweep: Sweep, tag: T) -> Result<Vec<Finished<T>>> {
        sweep.check()?;
        self.locator.push(sweep, tag);
        self.advance()?;
        Ok(std::mem::take(&mut self.outputs.finished))
    }

    /// How well the given poses of [`Options::checked_sensor`] have fitted its sweeps so far.
    pub fn fit(&self) -> &FitCheck {
        &self.locator.fit
    }

    pub fn finish(mut self) -> Result<Ending<T>> {
        self.locator.flush();
        self.advance()?;
        self.end_stretch()?;
        let Outputs { finished, map, last_id, .. } = self.outputs;
        Ok(Ending { sweeps: finished, map, objects: last_id })
    }

    /// How many points, voxels and sightings are in memory, outside the store.
    pub fn held(&self) -> usize {
        let map = self.outputs.map.as_ref().map_or(0, Map::held);
        self.locator.held() + self.stretch.as_ref().map_or(0, Stretch::held) + map
    }

    fn advance(&mut self) -> Result<()> {
        while let Some(located) = self.locator.ready.pop_front() {
            if located.after_break.is_some() {
                self.end_stretch()?;
            }
            let stretch = self.stretch.get_or_insert_with(|| Stretch::new(&self.outputs.options));
            stretch.push(located, &mut self.outputs)?;
        }
        Ok(())
    }

    fn end_stretch(&mut self) -> Result<()> {
        self.stretch.take().map_or(Ok(()), |stretch| stretch.finish(&mut self.outputs))
    }
}
