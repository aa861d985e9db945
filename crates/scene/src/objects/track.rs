//! One object's sightings, and what they say of it together.

use std::collections::VecDeque;

use super::boxes;
use super::motion;
use super::outline::{DIRECTIONS, Outline, QUARTER, angle};
use super::sighting::{Sighting, typical};
use crate::pose::{Vector, widen};
use crate::tally::Tally;
use crate::{Kind, Kinds, Pose};

/// A track that stood for an hour still answers to its last few seconds.
const FADING: f32 = 0.98;

/// The evidence that makes a track an object, and that proves it one.
const BELIEVED: f32 = 0.4;
const SURE: f32 = 0.7;
/// In metres. Whatever is taller, and is called a person with little evidence, is a pole.
const TALLEST_PERSON: f32 = 2.2;
/// A sighting of fewer cells is a speck. With a model's labels, specks alone get no id.
pub(super) const FEWEST_CELLS: f32 = 10.0;

pub(super) struct Track {
    pub(super) kind: Kind,
    /// Given when it is first believed.
    pub(super) id: Option<u32>,
    /// Oldest first, and never empty.
    pub(super) sightings: VecDeque<Sighting>,
    pub(super) classes: Tally,
    /// The sum of its proposals' evidence times their weights, and the sum of those weights.
    evidence: (f32, f32),
    /// At its last sighting. `None` until two lie far enough apart.
    pub(super) velocity: Option<[f32; 2]>,
    /// The largest box that it has been given.
    size: [f32; 3],
}

/// What a track turns out to be.
pub(super) enum Verdict {
    Object {
        class: u8,
        score: f32,
    },
    /// Too little speaks for an id, and too little against its labels.
    Open,
    /// It may be a person, so its points that say so keep their labels.
    Spared,
    /// It is part of the scenery, most likely of this class.
    Scenery {
        class: u8,
        score: f32,
    },
}

pub(super) struct Estimate {
    /// Of the box's centre, in the level frame.
    pub(super) pose: Pose,
    pub(super) size: [f32; 3],
    pub(super) velocity: Option<[f32; 2]>,
}

impl Track {
    pub(super) fn new(kind: Kind) -> Self {
        let (sightings, classes, evidence, size) = Default::default();
        Self { kind, id: None, sightings, classes, evidence, velocity: None, size }
    }

    pub(super) fn add(&mut self, sighting: Sighting, classes: &Tally, evidence: f32) {
        let (sum, weight) = self.evidence;
        self.evidence =
            (sum * FADING + evidence * sighting.cells, weight * FADING + sighting.cells);
        self.classes.fade(FADING);
        classes.iter().for_each(|(class, weight)| self.classes.add(class, weight));
        let (time, length) = (sighting.time, sighting.outline.length());
        self.sightings.push_back(sighting);
        // Going behind something, an object shrinks and seems to stop.
        let lengths = self.sightings.iter().rev().map(|sighting| sighting.outline.length());
        let is_whole = lengths.take(8).all(|earlier| length > 0.75 * earlier - 0.2);
        if is_whole || self.velocity.is_none() {
            let near = self.near(time, motion::SPAN);
            self.velocity = motion::velocity(&near, Outline::least_shift).or(self.velocity);
        }
    }

    pub(super) fn last_time(&self) -> f64 {
        self.sightings.back().map_or(f64::MIN, |sighting| sighting.time)
    }

    fn evidence(&self) -> f32 {
        (self.evidence.0 / self.evidence.1).clamp(0.0, 1.0)
    }

    fn near(&self, time: f64, span: f64) -> Vec<&Sighting> {
        self.sightings.iter().filter(|sighting| (sighting.time - time).abs() <= span).collect()
    }

    /// Its velocity at a moment, if it moves.
    fn motion(&self, time: f64) -> Option<[f32; 2]> {
        let slowest = if self.kind == Kind::Person { 0.4 } else { 0.7 };
        motion::proven_velocity(&self.near(time, motion::SPAN), slowest, self.evidence() > SURE)
    }

    /// Judges it by its labels, its shape and its motion.
    pub(super) fn judge(&self, time: f64, kinds: &Kinds, doubts_labels: bool) -> Verdict {
        let (outcome, all) = (self.classes.outcome(kinds), self.near(time, f64::MAX));
        let (length, height) = (typical(&all, Outline::length), typical(&all, Outline::height));
        let mut score = self.evidence();
        if let Some((class, _)) = outcome.still {
            let is_shaped = match self.kind {
                Kind::Vehicle => length > 1.5 && height > 0.8,
                _ => (0.25..2.6).contains(&length) && (0.5..TALLEST_PERSON).contains(&height),
            };
            if self
                .motion(time)
                .is_some_and(|it| motion::is_plain(&self.near(time, motion::SPAN), it))
            {
                score = score.max(SURE);
            } else if !is_shaped {
                // Only very sure labels outweigh the shape of a pole or a kerb.
                score = score.powi(4);
            }
            if score < BELIEVED {
                // Models are least sure of people, so only their size speaks against them.
                let may_be_person =
                    matches!(self.kind, Kind::Person | Kind::Rider) && height < TALLEST_PERSON;
                let scenery = Verdict::Scenery { class, score: 1.0 - score };
                return if may_be_person { Verdict::Spared } else { scenery };
            }
        }
        // If no point had a class that can move, its size decides.
        let by_size = || kinds.likeliest(if length > 1.3 { Kind::Vehicle } else { Kind::Person });
        match outcome.movable.map(|(class, _)| class).or_else(by_size) {
            Some(class) if !(doubts_labels && self.is_negligible()) => {
                Verdict::Object { class, score }
            }
            _ => Verdict::Open,
        }
    }

    /// Whether next to nothing of it was seen, or it is a part of the sensor's own vehicle.
    fn is_negligible(&self) -> bool {
        let is_speck = |it: &Sighting| it.cells < FEWEST_CELLS;
        self.id.is_none()
            && self.sightings.iter().all(|it| is_speck(it) || it.outline.is_by_sensor())
    }

    /// Its box at a moment, when it had this outline from this origin.
    pub(super) fn estimate(&mut self, time: f64, origin: Vector, outline: &Outline) -> Estimate {
        let velocity = self.motion(time);
        // Whatever moves may turn.
        let near = self.near(time, if velocity.is_some() { 0.35 } else { f64::MAX });
        let seen = |direction: usize| typical(&near, |outline| outline.extent(direction));
        let support =
            |at: usize| near.iter().map(|sighting| sighting.headings[at % QUARTER]).sum::<f32>();
        let best = |directions: &mut dyn Iterator<Item = usize>| {
            directions.max_by(|&a, &b| support(a).total_cmp(&support(b))).unwrap_or(0)
        };
        let (direction, heading) = match velocity {
            Some([x, y]) => {
                let (course, leeway) = (y.atan2(x), if self.kind == Kind::Vehicle { 3 } else { 0 });
                let ahead = boxes::direction(course) + DIRECTIONS;
                let direction = best(&mut (ahead - leeway..=ahead + leeway)) % DIRECTIONS;
                let is_reversed = (angle(direction) - course).cos() < 0.0;
                (direction, angle(direction + DIRECTIONS * usize::from(is_reversed)))
            }
            None => {
                let (side, [x, y]) = (best(&mut (0..QUARTER)), outline.centre());
                let seen = [seen(side), seen(side + QUARTER)];
                let direction = boxes::lengthwise(self.kind, side, seen, y.atan2(x));
                (direction, angle(direction))
            }
        };
        let measured =
            [seen(direction), seen(direction + QUARTER), typical(&near, Outline::height)];
        let least = boxes::least_size(self.kind);
        self.size = std::array::from_fn(|at| measured[at].max(self.size[at] * 0.99).max(least[at]));
        let centre = origin + widen(boxes::centre(outline, direction, self.size));
        let pose = Pose::new(centre, Vector::z() * f64::from(heading));
        Estimate { pose, size: self.size, velocity }
    }
}
