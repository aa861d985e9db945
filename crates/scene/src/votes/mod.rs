//! Gathers the votes of all the sweeps that see a voxel.

mod ballot;

pub(crate) use self::ballot::{Ballot, Cell, Role};
use crate::grid::{BATCH, Grid, floor};
use crate::pose::{turned, widen};
use crate::rays::{FreeSpace, Returns};
use crate::tally::Tally;
use crate::{Kind, Kinds, Pose, Sweep};

/// In metres. Larger voxels turn people into ground.
pub(crate) const VOXEL: f64 = 0.2;
/// Each sweep that sees a voxel fades its older votes, so a long wait does not outvote the present.
const FADING: f32 = 0.97;
/// A place out of sight is remembered for this many times as long as a sweep waits.
const MEMORY: usize = 3;
/// A voxel that is hit for this many seconds, with no longer pause than that, holds no passer-by.
const LASTING: f32 = 0.85;
const PAUSE: f32 = 0.55;

#[derive(Default)]
struct Voxel {
    tally: Tally,
    /// The last sweep that saw it, and which of that sweep's cells it is.
    sweep: u32,
    cell: u32,
    /// The first and the last time of its latest run of hits.
    hit: [f32; 2],
}

#[derive(Default)]
pub(crate) struct Votes {
    grid: Grid<Voxel>,
    returns: Returns,
    sweeps: u32,
}

impl Votes {
    /// Adds a sweep's votes, given its pose in the level frame.
    pub(crate) fn cast(
        &mut self,
        sweep: &Sweep,
        pose: &Pose,
        time: f64,
        kinds: &Kinds,
    ) -> (Ballot, FreeSpace) {
        self.sweeps += 1;
        let origin = pose.place(widen(sweep.origin));
        // Points are counted from the sensor's voxel, so that fp32 serves far from the origin too.
        let home = (origin / VOXEL).map(f64::floor);
        let within: [f32; 3] = (origin / VOXEL - home).cast().into();
        let home: [i32; 3] = home.map(|index| index as i32).into();
        let index_of = |offset: &[f32; 3]| {
            let steps = |axis: usize| floor(offset[axis] * VOXEL.recip() as f32 + within[axis]);
            [home[0] + steps(0), home[1] + steps(1), home[2] + steps(2)]
        };

        let mut ballot = Ballot::new(origin, sweep.points.len());
        let (mut offsets, mut voters, mut indices, mut slots) = (vec![], vec![], vec![], vec![]);
        let turn = pose.turn();
        for (start, labels) in (0..).step_by(BATCH).zip(sweep.labels.chunks(BATCH)) {
            offsets.clear();
            voters.clear();
            for (point, &class) in (start..).zip(labels) {
                let Some(offset) = sweep.offset(point).map(|it| turned(&turn, it)) else {
                    continue;
                };
                offsets.push(offset);
                if kinds.of(class) != Kind::Unlabelled {
                    voters.push((point, class, offset));
                }
            }
            self.returns.add(&offsets);
            indices.clear();
            indices.extend(voters.iter().map(|(.., offset)| index_of(offset)));
            self.grid.locate(&indices, self.sweeps, &mut slots);
            self.grid.visit(&slots, |at, voxel| {
                let (point, class, offset) = voters[at];
                if voxel.sweep != self.sweeps {
                    let goes_on = (voxel.sweep != 0) & (time as f32 - voxel.hit[1] < PAUSE);
                    voxel.hit = [if goes_on { voxel.hit[0] } else { time as f32 }, time as f32];
                    (voxel.sweep, voxel.cell) = (self.sweeps, ballot.cells.len() as u32);
                    voxel.tally.fade(FADING);
                    ballot.cells.push(Cell::new(offset, class));
                    ballot.slots.push(slots[at]);
                }
                voxel.tally.add(class, sweep.score(point));
                ballot.cells[voxel.cell as usize].is_ground &= kinds.of(class) == Kind::Ground;
                ballot.cell_of_point[point] = voxel.cell;
            });
        }
        (ballot, self.returns.take(origin, time, sweep.sensor))
    }

    /// Gives each of a sweep's cells the class that its voxel has by now.
    pub(crate) fn decide(&mut self, ballot: &mut Ballot, kinds: &Kinds) {
        self.grid.visit(&std::mem::take(&mut ballot.slots), |at, voxel| {
            let cell = &mut ballot.cells[at];
            let outcome = voxel.tally.outcome(kinds);
            // Wheels and feet leave their votes on the road that they pass over.
            let movable = outcome.movable.filter(|_| !cell.is_ground);
            let winner = movable.filter(|_| outcome.is_movable).or(outcome.still);
            (cell.class, cell.score) = winner.unwrap_or((cell.class, 0.0));
            cell.movable_class = movable.map(|(class, _)| class);
            cell.still_class = outcome.still.map(|(class, _)| class);
            cell.movable = outcome.movable_share;
            cell.is_lasting = voxel.hit[1] - voxel.hit[0] > LASTING;
        });
    }

    /// Forgets the places that were last seen long before the sweeps that still wait.
    pub(crate) fn forget(&mut self, waiting: usize) {
        self.grid.forget(self.sweeps.saturating_sub((MEMORY * waiting) as u32));
    }

    pub(crate) fn len(&self) -> usize {
        self.grid.len()
    }
}
