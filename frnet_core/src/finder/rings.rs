//! Finds a spinning sensor's origin and axis from its rings.

use super::NoSweep;
use super::cones::{Chords, Cones, PLAIN_SUPPORT, SPIRALS};
use super::gaps::{Gaps, by_clashes};
use super::motion::{FAR_BETTER, Motion};
use super::neighbours::Neighbourhood;
use super::points::{Local, Points, Position, draw, has_near_and_far};
use super::rays::Rays;
use super::rival::{Clarity, has_rival};
use super::tracing::along_lines;
use super::two_grounds::has_two_grounds;
use super::viewpoint::{self, EXACT, MOST_HIDDEN, gathered_share, hidden_share};
use crate::quantile;

/// Points among which neighbours are sought. Thinning at random leaves the rings as they are.
const SEARCHED: usize = 56_000;
const FEW: usize = 8_000;
/// More points may be two sweeps, although they lie on the rings.
const DENSE: usize = 150_000;
/// Fewer points do not tell a fast sensor's path from two places.
const SPARSE: usize = 10_000;
/// Rounding by more than this part of the cloud's width is coarse, as centimetres in a street are.
const COARSE: f64 = 2.5e-4;
/// Likewise for centimetres in a room.
const IN_A_ROOM: f64 = 2.5e-3;
const FINE: f64 = 0.001;
/// Steps of rounding that the usual spacing must span. Allowing for it would put shorter chords on
/// any cones.
const LEAST_STEPS: f64 = 20.0;
/// Neighbourhoods that are sought, that are fitted, and that a fit needs.
const CENTRES: usize = 2000;
const FITTED: usize = 1400;
const LEAST_CENTRES: usize = 200;
/// In the terms of [`Cones::support`].
const CHANCE: f64 = 0.1;
const LEAST_SUPPORT: f64 = 0.2;
/// Rings with less are believed only where nothing else explains the cloud.
pub(crate) const CLEAR_SUPPORT: f64 = 0.8;
/// In widths of the cloud: how far from its origin the rings of a sensor's own frame are fitted, and
/// how far a sensor moves in a turn.
const OWN_FRAME: f64 = 0.1;
const LONGEST_PATH: f64 = 3.0;
/// Likewise for a path so short that it hides few points from its own middle.
const SHORT_PATH: f64 = 0.15;
/// The z of an axis that is tilted by 8 degrees, and by 60.
const UPRIGHT: f64 = 0.99;
const SIDEWAYS: f64 = 0.5;
/// Shares of the elevations that are equal: for exact rings, and for no room for a second sensor.
const MOST: f64 = 0.95;
const ALL: f64 = 0.99;
/// Likewise for some exact rings. Chance gives 0.2.
const SOME: f64 = 0.3;
/// The [`Fit::evenness`] that shows voxels.
const EVEN: f64 = 0.46;
/// Coarser voxels leave a sweep more even and less exact, so that the two add up to this at least.
const EVEN_AND_EXACT: f64 = 1.1;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rings {
    pub origin: Position,
    /// Rings do not show which end of it is the top, so it is the one nearer to z.
    pub axis: Position,
    /// In the terms of [`Cones::support`], or infinite if they are exact.
    pub support: f64,
}

impl Rings {
    /// `None` if the cloud shows none, as a solid-state sensor's or a very sparse one does.
    pub fn find(points: &Points) -> Result<Option<Self>, NoSweep> {
        let at_origin = gathered(points, Position::zeros(), Position::z());
        if at_origin > ALL {
            check_one_turn(points, Position::zeros(), Position::z())?;
            return Ok(Some(Self::exact(Position::zeros(), Position::z())));
        }
        let Some(fit) = Fit::best(points) else {
            return Ok((at_origin > MOST).then(|| Self::exact(Position::zeros(), Position::z())));
        };
        let (origin, axis) =
            (points.position(fit.cones.apex), fit.cones.axis.cast::<f64>().normalize());
        let axis = axis * axis.z.signum();
        let at_fit = gathered(points, origin, axis);
        let evenness = fit.evenness();
        let is_in_voxels = at_fit > SOME && evenness > EVEN.max(EVEN_AND_EXACT - at_fit);
        if at_fit > ALL {
            check_one_turn(points, origin, axis)?;
        } else {
            let rays = Rays::new(points, &fit.motion);
            // Voxels' centroids fill the gaps between close rings, so only a second origin counts.
            let gaps = if is_in_voxels { Gaps::Unfilled } else { Gaps::of(&rays) };
            if gaps == Gaps::Overlaid {
                return Err(NoSweep::Merged);
            }
            let are_several =
                gaps == Gaps::FilledBesideRings || fit.shows_several(points, &rays, at_fit > SOME);
            // A mirror's lines are nearly rings, about a wrong apex, and those of its lasers overlap.
            // Its columns are rings about a level axis.
            let may_be_lines = are_several || gaps == Gaps::Blurred || axis.z < SIDEWAYS;
            let is_spinning = || at_fit > SOME && fit.is_no_mirror(points, origin, axis);
            let is_no_viewpoint = || viewpoint::check_viewpoint(points, origin).is_err();
            let are_lines = viewpoint::is_narrow(&points.rays(Position::zeros()))
                && !is_spinning()
                && (may_be_lines || is_no_viewpoint());
            if are_lines || are_several && gaps < Gaps::FilledBesideRings && fit.is_doubtful(points)
            {
                return Ok(None);
            } else if are_several {
                return Err(NoSweep::Merged);
            }
        }
        Ok(Some(match (at_origin, at_fit) {
            (MOST.., _) => Self::exact(Position::zeros(), Position::z()),
            (_, MOST..) => Self::exact(origin, axis),
            // Voxels leave few neighbours on a ring, but its elevation still shows it.
            _ if is_in_voxels => Self { origin, axis, support: fit.support.max(PLAIN_SUPPORT) },
            _ => Self { origin, axis, support: fit.support },
        }))
    }

    /// The rings about this origin and axis, if all elevations gather on exact values.
    pub fn exactly_at(points: &Points, origin: Position, axis: Position) -> Option<Self> {
        (gathered(points, origin, axis) > MOST).then(|| Self::exact(origin, axis))
    }

    fn exact(origin: Position, axis: Position) -> Self {
        Self { origin, axis, support: f64::INFINITY }
    }
}

/// Exact rings leave no room for a second sensor, but for a second sweep.
fn check_one_turn(points: &Points, origin: Position, axis: Position) -> Result<(), NoSweep> {
    match by_clashes(&Rays::at_rest(points, points.local(origin), axis.cast())) {
        Gaps::Unfilled => Ok(()),
        _ => Err(NoSweep::Merged),
    }
}

/// The share of the elevations that gather on exact values.
fn gathered(points: &Points, origin: Position, axis: Position) -> f64 {
    let rays = points.rays(origin);
    let ranges: Vec<_> = rays.iter().map(Position::norm).collect();
    let elevations = rays.iter().map(|ray| (ray.dot(&axis) / ray.norm()).asin().to_degrees());
    // Flat ground has one elevation too, from an origin that lies in it.
    let telling = elevations.filter(|degrees| degrees.abs() > EXACT);
    // From far away, all elevations are nearly the same.
    let is_near = has_near_and_far(&ranges) || !viewpoint::look_one_way(&rays);
    if is_near { gathered_share(telling, EXACT) } else { 0.0 }
}

/// Neighbourhoods whose chords allow for this rounding, if they are long enough.
fn nearest(points: &[Local], rounding: f64) -> Vec<Neighbourhood> {
    let mut found = Neighbourhood::of_first(CENTRES, points);
    if are_long(&found, rounding) {
        found.iter_mut().for_each(|around| around.rounding = rounding as f32);
    }
    found
}

fn are_long(neighbourhoods: &[Neighbourhood], rounding: f64) -> bool {
    quantile(neighbourhoods.iter().map(Neighbourhood::spacing), 0.5) > LEAST_STEPS * rounding
}

/// Cones that explain far more chords than chance would.
struct Fit {
    /// Those that stand for the whole turn.
    cones: Cones,
    support: f64,
    motion: Motion,
    neighbourhoods: Vec<Neighbourhood>,
}

impl Fit {
    /// Coarse coordinates tilt short chords. Lines give long ones, and so do fewer points.
    fn best(points: &Points) -> Option<Self> {
        let (step, has_many) = (points.rounding(), points.len() > 2 * FEW);
        let among = |count, rounding| Self::new(points, nearest(points.first(count), rounding));
        let plain = || among(SEARCHED, 0.0);
        if step <= COARSE * points.width() {
            let thinned = || among(FEW, 0.0).filter(|fit| fit.support > 2.5 * LEAST_SUPPORT);
            return plain().or_else(|| has_many.then(thinned)?);
        }
        // Coarser steps give the shortest chords false rings.
        let fine = match (step <= FINE).then(plain) {
            Some(Some(fit)) if fit.support > CLEAR_SUPPORT => return Some(fit),
            faint => faint,
        };
        // One walk's chords are much alike, so chance gives them more support.
        let traced = || {
            let found = along_lines(CENTRES, &points.all, step as f32);
            let fit = are_long(&found, step).then(|| Self::new(points, found))?;
            fit.filter(|fit| fit.support > PLAIN_SUPPORT)
        };
        let thinned = || {
            let fits = [FEW, SEARCHED / 3].into_iter().filter_map(|count| among(count, step));
            fits.max_by(|a, b| a.support.total_cmp(&b.support))
        };
        traced().or_else(|| if has_many { thinned() } else { fine.unwrap_or_else(plain) })
    }

    fn new(points: &Points, found: Vec<Neighbourhood>) -> Option<Self> {
        if found.len() < LEAST_CENTRES {
            return None;
        }
        // Wide ones count for more, so that clutter beside the sensor does not outvote the scene.
        let wide = quantile(found.iter().map(Neighbourhood::spacing), 0.75);
        let neighbourhoods = draw(&found, |around| around.spacing().min(wide), FITTED);
        let chords = Chords::of(&neighbourhoods);

        let own = Cones::at_rest(points.local(Position::zeros()), Local::z());
        let mut cones = own.refine(&chords[..chords.len() / 4], [0.04, 0.01], 6);
        let support = cones.support(&chords);
        if support < PLAIN_SUPPORT {
            let other = Cones::search(&neighbourhoods, &chords);
            cones = if other.support(&chords) > support { other } else { cones };
        }
        let cones = cones.polish(&chords);
        let mut motion = Motion::at_rest(cones, cones.support(&chords));
        let mut whole = motion;
        if motion.support > CHANCE {
            motion = motion.follow(&chords);
        }
        // A swinging axis can follow a spiral for a while.
        if whole.support < SPIRALS && motion.support < CLEAR_SUPPORT {
            motion = whole;
        }
        // In a room, a path that is long beside the walls' distance leaves no one apex any rings.
        // But a sector with clear rings says too little of where the rest of a path lies.
        let is_clear_sector = || {
            whole.support > CLEAR_SUPPORT
                && viewpoint::look_one_way(&points.rays(points.position(whole.cones.apex)))
        };
        let is_far_better = motion.support > PLAIN_SUPPORT.max(FAR_BETTER * whole.support);
        let is_in_scene = || f64::from(motion.cones.travel.norm()) < LONGEST_PATH * points.width();
        if is_far_better && is_in_scene() && !is_clear_sector() {
            whole = motion;
        }
        let Motion { cones, support, .. } = whole;
        (support > LEAST_SUPPORT).then_some(Self { cones, support, motion, neighbourhoods: found })
    }

    /// The closest spacing over the usual one.
    fn evenness(&self) -> f64 {
        let spacing = |at| quantile(self.neighbourhoods.iter().map(Neighbourhood::spacing), at);
        spacing(0.05) / spacing(0.5)
    }

    /// Whether no mirror at the cloud's origin could draw the rings. From a frame below it, a whole
    /// room is a narrow view.
    fn is_no_mirror(&self, points: &Points, origin: Position, axis: Position) -> bool {
        let stands_above = axis.z > UPRIGHT && origin.z > OWN_FRAME * points.width();
        stands_above && self.support > PLAIN_SUPPORT
            || !viewpoint::look_one_way(&points.rays(origin))
    }

    /// Whether a second origin may only show that the first was fitted badly.
    fn is_doubtful(&self, points: &Points) -> bool {
        let (rays, width) = (points.rays(Position::zeros()), points.width());
        let apex = points.position(self.cones.apex);
        // A path through the cloud's origin stays at its height.
        let may_be_path = points.len() < SPARSE && apex.z.abs() < OWN_FRAME * width;
        let is_faint =
            self.support < PLAIN_SUPPORT && (may_be_path || viewpoint::look_one_way(&rays));
        // Half a turn shows a fast sensor's path badly, and rounding rules level lines on near walls.
        let misleads =
            || viewpoint::look_to_one_side(&rays) || points.rounding() > IN_A_ROOM * width;
        is_faint || apex.norm() < OWN_FRAME * width && misleads()
    }

    fn shows_several(&self, points: &Points, rays: &Rays, has_exact_rings: bool) -> bool {
        let is_seen_through = || {
            rays.has_many_strays()
                && f64::from(self.cones.travel.norm()) < SHORT_PATH * points.width()
                && hidden_share(points, points.position(self.cones.apex)) > MOST_HIDDEN
        };
        let shows_two_places = || {
            (rays.has_many_strays() || points.in_all() > DENSE)
                && has_two_grounds(points, &self.cones)
        };
        let clarity = match self.support > SPIRALS {
            true if has_exact_rings => Clarity::Exact,
            true => Clarity::Clear,
            false => Clarity::Faint,
        };
        has_rival(self.motion, rays, points, &self.neighbourhoods, clarity)
            || is_seen_through()
            || shows_two_places()
    }
}
