//! Decides which of a sweep's proposals continues which track.

use super::boxes::least_size;
use super::motion;
use super::outline::Outline;
use super::pieces::{Proposal, largest};
use super::sighting::Sighting;
use super::track::{FEWEST_CELLS, Track};
use crate::Kind;
use crate::pose::Vector;

/// How many seconds a track outlives its last sighting, as when something passes in front.
const PATIENCE: f64 = 2.0;

/// Where a track should be in a sweep.
pub(super) struct Forecast {
    track: u64,
    kind: Kind,
    pub(super) outline: Outline,
    /// How many metres from there it may turn up.
    leeway: f32,
    /// How much less than a well-known track it deserves a proposal.
    handicap: f32,
    /// How many cells it has had of late.
    cells: f32,
    /// Whether it has been seen often enough to be relied on.
    is_known: bool,
}

impl Forecast {
    /// Whether it is well enough established to keep its pieces from joining another's.
    pub(super) fn keeps_apart(&self) -> bool {
        self.is_known && self.cells >= 20.0 && self.kind != Kind::Static
    }
}

pub(super) fn forecast(number: u64, track: &Track, time: f64, origin: Vector) -> Option<Forecast> {
    let waited = (time - track.last_time()).abs();
    let cells = track.sightings.iter().rev().take(4).map(|it| it.cells).fold(1.0, f32::max);
    // A speck may lie anywhere on its object, so that much of its shift may be no motion at all.
    let unseen = if cells < FEWEST_CELLS { least_size(track.kind)[0] } else { 0.0 };
    let followed = (track.last_time() - track.sightings.front()?.time).clamp(0.01, motion::SPAN);
    let doubt = unseen / followed as f32;
    let [x, y] = track.velocity.unwrap_or_default();
    let [x, y] = [x, y].map(|along| along * (1.0 - doubt / x.hypot(y).max(1e-6)).max(0.0));
    let moved = |sighting: &Sighting| {
        let seconds = (time - sighting.time) as f32;
        sighting.seen_from(origin).shifted([x * seconds, y * seconds, 0.0])
    };
    // The last sighting may be a fragment, or another sensor's side of it.
    let mut recent = track.sightings.iter().rev().take(4).map(moved);
    let mut outline = recent.next().filter(|_| waited <= PATIENCE)?;
    for earlier in recent {
        let joined = outline.joined(&earlier);
        if joined.fits(largest(track.kind, outline.height())) {
            outline = joined;
        }
    }
    let unknown_speed = match (track.velocity, track.kind) {
        (None, Kind::Vehicle | Kind::Static) => 40.0,
        (None, Kind::Rider) => 15.0,
        (None, _) => 3.0,
        (Some(_), _) => 1.0 + 0.3 * x.hypot(y) + doubt,
    };
    let leeway = 0.5 + (unknown_speed * waited as f32 + unseen / 2.0).min(4.0);
    let is_known = track.sightings.len() >= 3;
    let handicap = 0.1 * waited as f32 + 0.2 / track.sightings.len() as f32;
    Some(Forecast { track: number, kind: track.kind, outline, leeway, handicap, cells, is_known })
}

/// How well a proposal continues a track, if it can at all.
fn fitness(proposal: &Proposal, forecast: &Forecast) -> Option<f32> {
    if !proposal.outline.is_within(&forecast.outline, forecast.leeway) {
        return None;
    }
    let likeness = proposal.outline.likeness(&forecast.outline);
    // Of an object's pieces, the largest carries its track on.
    let bulk = 0.5 * (proposal.cells.len() as f32 / forecast.cells).min(1.0);
    let fitness = likeness + bulk - forecast.handicap;
    if proposal.kind == forecast.kind || proposal.kind.max(forecast.kind) == Kind::Static {
        return Some(fitness);
    }
    // A model may call one rider a car, and then a person.
    (likeness > 0.5).then_some(fitness - 0.3)
}

/// Whether a proposal is a piece of the one that continues a track.
fn is_piece(piece: &Proposal, whole: &Proposal, forecast: &Forecast) -> bool {
    let size = largest(whole.kind, forecast.outline.height());
    let fits = piece.outline.gap(&forecast.outline) < 0.0
        && piece.outline.joined(&whole.outline).fits(size);
    let is_inside = forecast.is_known && forecast.outline.holds(&piece.outline, 0.3);
    (piece.kind == whole.kind || piece.kind == Kind::Static) && (fits || is_inside)
}

/// The proposals that continue tracks, each with its track's number, and those that do not.
pub(super) fn assign(
    proposals: Vec<Proposal>,
    forecasts: &[Forecast],
) -> (Vec<(u64, Proposal)>, Vec<Proposal>) {
    let mut pairs = vec![];
    for (p, proposal) in proposals.iter().enumerate() {
        let fitting = forecasts.iter().enumerate();
        pairs
            .extend(fitting.filter_map(|(f, forecast)| Some((fitness(proposal, forecast)?, p, f))));
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut free: Vec<_> = proposals.into_iter().map(Some).collect();
    let mut matched: Vec<Option<Proposal>> = forecasts.iter().map(|_| None).collect();
    for &(_, p, f) in &pairs {
        if matched[f].is_none() {
            matched[f] = free[p].take();
        }
    }
    for &(_, p, f) in &pairs {
        if let Some(whole) = &mut matched[f]
            && let Some(piece) = free[p].take_if(|piece| is_piece(piece, whole, &forecasts[f]))
        {
            whole.absorb(piece);
        }
    }
    let numbers = forecasts.iter().map(|forecast| forecast.track);
    let matched = numbers.zip(matched).filter_map(|(track, proposal)| Some((track, proposal?)));
    (matched.collect(), free.into_iter().flatten().collect())
}
