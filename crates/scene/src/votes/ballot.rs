//! One sweep's voxels, and how their classes come back to its points.

use crate::grid::Slot;
use crate::pose::Vector;
use crate::{Kind, Kinds, Object, Sweep};

const NO_CELL: u32 = u32::MAX;
/// A label with this score is as sure as any vote.
const CERTAIN: f32 = 0.98;
/// A label needs this score to stand against a track.
const SURE: f32 = 0.9;

/// A voxel, as one sweep sees it.
#[derive(Debug, Clone)]
pub(crate) struct Cell {
    /// The first of its points, from the sensor, in the level frame.
    pub(crate) offset: [f32; 3],
    pub(crate) class: u8,
    pub(crate) score: f32,
    /// The likeliest class that can move and the likeliest that cannot, if any had a vote.
    pub(crate) movable_class: Option<u8>,
    pub(crate) still_class: Option<u8>,
    /// How likely it is to belong to something that can move.
    pub(crate) movable: f32,
    pub(crate) role: Role,
    /// Whether something has been in it for too long to be passing through.
    pub(crate) is_lasting: bool,
    /// Whether this sweep took all of its points for ground.
    pub(super) is_ground: bool,
}

impl Cell {
    #[inline(always)]
    pub(super) fn new(offset: [f32; 3], class: u8) -> Self {
        Self {
            offset,
            class,
            score: 1.0,
            movable_class: None,
            still_class: None,
            movable: 0.0,
            role: Role::None,
            is_lasting: false,
            is_ground: true,
        }
    }

    /// The class and score of a point in it, given the point's own.
    ///
    /// One voxel may hold a foot and the road, or a pole and the hedge behind it. So a point keeps
    /// a label of another kind if it is surer of that than the voxel is of its own.
    #[inline(always)]
    fn overrule(&self, own: (u8, f32), kinds: &Kinds) -> (u8, f32) {
        let (kind, score) = (kinds.of(own.0), own.1);
        let is_surer = score > self.score.min(CERTAIN);
        let is_kept = match (self.role, kind) {
            (Role::None, _) if kind == kinds.of(self.class) => false,
            (Role::Fringe(class, _), _) if kind == kinds.of(class) => return (class, score),
            (Role::Spared, Kind::Person | Kind::Rider) => true,
            (_, Kind::Thin) => is_surer,
            (Role::Object(_), Kind::Ground) | (Role::Rejected, Kind::Person | Kind::Rider) => {
                is_surer && score > SURE
            }
            // Unlike a person, a vehicle is large enough for the tracks to have found it.
            (Role::None | Role::Spared | Role::Fringe(..), _) => is_surer && kind != Kind::Vehicle,
            _ => false,
        };
        if is_kept { own } else { (self.class, self.score) }
    }
}

/// What the tracks made of a cell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    None,
    /// Part of the object with this id.
    Object(u32),
    /// It touches an object, whose class and id go to its points of that kind.
    Fringe(u8, u32),
    /// Part of what may be a person.
    Spared,
    /// Part of something that seemed an object, and is none.
    Rejected,
}

/// A sweep's part in the vote.
pub(crate) struct Ballot {
    /// The sensor's place in the level frame.
    pub(crate) origin: Vector,
    pub(crate) cells: Vec<Cell>,
    /// Each cell's voxel, until it is decided.
    pub(super) slots: Vec<Slot>,
    pub(super) cell_of_point: Vec<u32>,
}

impl Ballot {
    pub(super) fn new(origin: Vector, points: usize) -> Self {
        let (cells, slots) = (Vec::with_capacity(points / 2), Vec::with_capacity(points / 2));
        Self { origin, cells, slots, cell_of_point: vec![NO_CELL; points] }
    }

    /// Each point that is in a cell, and that cell.
    pub(crate) fn voters(&self) -> impl Iterator<Item = (usize, usize)> {
        let cells = self.cell_of_point.iter().enumerate().filter(|&(_, &cell)| cell != NO_CELL);
        cells.map(|(point, &cell)| (point, cell as usize))
    }

    /// Gives each cell the class of its own points, with no vote. One that can move comes first.
    pub(crate) fn trust(&mut self, sweep: &Sweep, kinds: &Kinds) {
        for (&cell, &class) in self.cell_of_point.iter().zip(&sweep.labels) {
            if kinds.of(class).is_movable()
                && let Some(cell) = self.cells.get_mut(cell as usize)
            {
                (cell.class, cell.movable_class, cell.movable) = (class, Some(class), 1.0);
            }
        }
    }

    /// Gives the points their cells' classes, and returns the share of them that changed.
    pub(crate) fn relabel(&self, sweep: &mut Sweep, kinds: &Kinds) -> f32 {
        sweep.scores.resize(sweep.labels.len(), 1.0);
        let (mut voters, mut changed) = (0_usize, 0_usize);
        let points = sweep.labels.iter_mut().zip(&mut sweep.scores);
        for ((label, score), &cell) in points.zip(&self.cell_of_point) {
            let Some(cell) = self.cells.get(cell as usize) else { continue };
            let before = *label;
            (*label, *score) = cell.overrule((*label, *score), kinds);
            (voters, changed) = (voters + 1, changed + usize::from(*label != before));
        }
        changed as f32 / voters.max(1) as f32
    }

    /// Each point's id, or 0. It also counts the points of the objects, which are sorted by id.
    pub(crate) fn instances(
        &self,
        sweep: &Sweep,
        kinds: &Kinds,
        objects: &mut [Object],
    ) -> Vec<u32> {
        let instance = |(&cell, &class): (&u32, &u8)| {
            let cell = self.cells.get(cell as usize).filter(|_| kinds.of(class).is_movable());
            let (Role::Object(id) | Role::Fringe(_, id)) = cell?.role else { return None };
            let object =
                &mut objects[objects.binary_search_by_key(&id, |object| object.id).ok()?];
            let is_its_own =
                kinds.of(object.class) == kinds.of(class) || cell?.role == Role::Object(id);
            object.points += u32::from(is_its_own);
            is_its_own.then_some(id)
        };
        let points = self.cell_of_point.iter().zip(&sweep.labels);
        points.map(instance).map(Option::unwrap_or_default).collect()
    }
}
