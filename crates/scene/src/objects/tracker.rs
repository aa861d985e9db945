//! Matches each sweep's proposals to the tracks, and later settles which of them are objects.

use std::collections::BTreeMap;

use super::Object;
use super::footprint::Ground;
use super::matching::{Forecast, assign, forecast};
use super::outline::Outline;
use super::pieces::Proposal;
use super::proposals::propose;
use super::sighting::Sighting;
use super::track::{Track, Verdict};
use crate::pose::Vector;
use crate::rays::Views;
use crate::votes::{Ballot, Cell, Role};
use crate::{Kind, Kinds, Pose};

/// The cells of a sweep that belong to one track.
pub(crate) struct Claim {
    track: u64,
    cells: Vec<u32>,
    touching: Vec<u32>,
    outline: Outline,
}

impl Claim {
    fn accept(&self, (class, score, id): (u8, f32, u32), ground: &Ground, cells: &mut [Cell]) {
        let (within, beside) = ground.under(&self.outline, cells);
        for &cell in self.cells.iter().chain(&within) {
            let cell = &mut cells[cell as usize];
            (cell.class, cell.score, cell.role) = (class, score, Role::Object(id));
        }
        for &cell in self.touching.iter().chain(&beside) {
            let role = &mut cells[cell as usize].role;
            if *role == Role::None {
                *role = Role::Fringe(class, id);
            }
        }
    }

    fn dismiss(&self, verdict: &Verdict, cells: &mut [Cell], kinds: &Kinds) {
        for &cell in &self.cells {
            let cell = &mut cells[cell as usize];
            match *verdict {
                Verdict::Spared => cell.role = Role::Spared,
                Verdict::Scenery { class, score } if kinds.of(cell.class).is_movable() => {
                    cell.class = cell.still_class.unwrap_or(class);
                    (cell.score, cell.role) = (score, Role::Rejected);
                }
                _ => {}
            }
        }
    }
}

pub(crate) struct Tracker {
    /// Whether the labels are a model's, which may be wrong.
    doubts_labels: bool,
    tracks: BTreeMap<u64, Track>,
    made: u64,
}

impl Tracker {
    pub(crate) fn new(doubts_labels: bool) -> Self {
        Self { doubts_labels, tracks: BTreeMap::new(), made: 0 }
    }

    /// Finds what may be objects in a sweep, and adds each to its track.
    pub(crate) fn follow(
        &mut self,
        ballot: &Ballot,
        (time, sensor): (f64, u16),
        views: &Views,
        kinds: &Kinds,
    ) -> Vec<Claim> {
        let origin = ballot.origin;
        let forecast = |(&number, track)| forecast(number, track, time, origin);
        let forecasts: Vec<Forecast> = self.tracks.iter().filter_map(forecast).collect();
        let known = forecasts.iter().filter(|it| it.keeps_apart());
        let known: Vec<Outline> = known.map(|it| it.outline).collect();
        let others = views.around(time, sensor, &[-0.8, -0.3, 0.3, 0.8]);
        let proposals =
            propose(ballot, views.at(time, sensor), &others, &known, kinds, self.doubts_labels);
        let (matched, new) = assign(proposals, &forecasts);
        let all = matched.into_iter().chain((self.made..).zip(new));
        all.map(|(track, proposal)| self.record(track, proposal, time, origin)).collect()
    }

    fn record(&mut self, number: u64, proposal: Proposal, time: f64, origin: Vector) -> Claim {
        self.made = self.made.max(number + 1);
        let Proposal {
            kind, cells, outline, classes, evidence, vacated, headings, touching, ..
        } = proposal;
        let sighting =
            Sighting { time, origin, outline, headings, cells: cells.len() as f32, vacated };
        let track = self.tracks.entry(number).or_insert_with(|| Track::new(kind));
        if kind != Kind::Static {
            track.kind = kind;
        }
        track.add(sighting, &classes, evidence);
        Claim { track: number, cells, touching, outline }
    }

    /// Gives a sweep's claimed cells their final classes and ids, and lists its objects.
    /// The frames are the poses of the level frame in the world, and of the world in the sweep's.
    pub(crate) fn settle(
        &mut self,
        claims: &[Claim],
        time: f64,
        ballot: &mut Ballot,
        (to_world, to_sweep): (Pose, Pose),
        kinds: &Kinds,
        last_id: &mut u32,
    ) -> Vec<Object> {
        let mut objects = vec![];
        let judge = |claim: &Claim| {
            Some(self.tracks.get(&claim.track)?.judge(time, kinds, self.doubts_labels))
        };
        let judged = Vec::from_iter(claims.iter().filter_map(|claim| Some((claim, judge(claim)?))));
        let accepted =
            judged.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Object { .. }));
        let ground = Ground::near(accepted.map(|(claim, _)| &claim.outline), &ballot.cells, kinds);
        for (claim, verdict) in judged {
            let Some(track) = self.tracks.get_mut(&claim.track) else { continue };
            let Verdict::Object { class, score } = verdict else {
                claim.dismiss(&verdict, &mut ballot.cells, kinds);
                continue;
            };
            let id = *track.id.get_or_insert_with(|| {
                *last_id = last_id.saturating_add(1);
                *last_id
            });
            claim.accept((class, score, id), &ground, &mut ballot.cells);
            let estimate = track.estimate(time, ballot.origin, &claim.outline);
            let [x, y] = estimate.velocity.unwrap_or_default();
            let in_world = to_world * estimate.pose;
            objects.push(Object {
                id,
                class,
                score,
                points: 0,
                in_world,
                in_sweep: to_sweep * in_world,
                size: estimate.size,
                velocity: to_world.rotate([x.into(), y.into(), 0.0]).map(|value| value as f32),
                is_moving: estimate.velocity.is_some(),
            });
        }
        objects.sort_by_key(|object| object.id);
        objects
    }

    /// Forgets what no sweep from this time on needs, and all but the last `most` of a track's
    /// sightings.
    pub(crate) fn forget(&mut self, time: f64, most: usize) {
        self.tracks.retain(|_, track| {
            let is_old = |sighting: &Sighting| sighting.time < time - Views::SPAN;
            while track.sightings.len() > most || track.sightings.front().is_some_and(is_old) {
                track.sightings.pop_front();
            }
            !track.sightings.is_empty()
        });
    }

    pub(crate) fn sightings(&self) -> usize {
        self.tracks.values().map(|track| track.sightings.len()).sum()
    }
}
