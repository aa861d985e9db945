//! Vehicles, riders and people: found in each sweep, and followed through the drive.
//!
//! 1. Touching voxels that lean towards a class that can move form a piece. So do those that other
//!    sweeps saw through, whatever their labels.
//! 2. Pieces are joined, nearest first, while they fit in one object's box.
//! 3. Each object takes in the doubtful voxels that hang on it. Its evidence is its share of the
//!    votes, lowered if it is fixed to something larger, as a patch of wall is.
//! 4. A track with enough evidence, or that plainly moves, gives all its points its class. Those of
//!    the others return to the scenery.
//!
//! Without the vote, labels are trusted, and only step 2 joins them into objects.

mod boxes;
mod footprint;
mod matching;
mod motion;
mod neighbours;
mod outline;
mod pieces;
mod proposals;
mod sighting;
mod track;
mod tracker;

pub(crate) use self::tracker::{Claim, Tracker};
use crate::Pose;

/// An object, as one sweep shows it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// Counts from 1 in the order of first sight, and is never used again.
    pub id: u32,
    pub class: u8,
    /// How sure the drive is that this is an object, from 0 to 1.
    pub score: f32,
    /// How many of the sweep's points have its id.
    pub points: u32,
    /// The pose of its box's centre in the world, with x along its length and z up. The x axis
    /// points the way that it moves; if it stands, either end may be the front.
    pub in_world: Pose,
    /// The same in the sweep's frame.
    pub in_sweep: Pose,
    /// Length, width and height.
    pub size: [f32; 3],
    /// Over the ground, in metres a second along the world's axes. Zero unless it moves.
    pub velocity: [f32; 3],
    pub is_moving: bool,
}
