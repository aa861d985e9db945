//! Follows the lines of a cloud whose coordinates were rounded.
//!
//! Rounding tilts the chord between two neighbours by more than a wrong apex would. A walk along
//! their ring gives a long chord, which it hardly tilts.

use super::neighbours::{NEIGHBOURS, Neighbourhood, Tree};
use super::points::Local;

/// Heights count this much more, which keeps a walk on its ring where a wall's rings are close.
const STRETCH: Local = Local::new(1.0, 1.0, 2.5);
/// A hop goes to the farthest of this many neighbours, since noise in the ranges shuffles them.
const CHOICES: usize = 4;
/// A walk ends after so many steps of rounding, or hops.
const REACH: f32 = 100.0;
const MOST_HOPS: usize = 28;
/// The last stops of a walk that become neighbours. There is one walk to each side.
const STOPS: usize = NEIGHBOURS / 2;

/// Neighbourhoods for up to `count` of the first points, whose others lie far along their lines.
pub(super) fn along_lines(count: usize, points: &[Local], rounding: f32) -> Vec<Neighbourhood> {
    let tree = Tree::new(points.iter().map(|point| point.component_mul(&STRETCH)).collect());
    let around = |&centre: &Local| {
        let start = centre.component_mul(&STRETCH);
        let ahead = walk(&tree, start, start, REACH * rounding);
        let behind = walk(&tree, start, ahead[STOPS - 1], REACH * rounding);
        let mut others: [Local; NEIGHBOURS] =
            std::array::from_fn(|at| [ahead, behind][at % 2][at / 2].component_div(&STRETCH));
        let length = |other: &Local| (other - centre).norm();
        others.sort_by(|a, b| length(a).total_cmp(&length(b)));
        // A walk that came back gives a chord of no length, which would lie on any cones.
        (length(&others[0]) > 0.5 * rounding).then_some(Neighbourhood { centre, others, rounding })
    };
    points.iter().take(count).filter_map(around).collect()
}

/// The last stops of a walk that keeps moving away from `behind`.
fn walk(tree: &Tree, start: Local, behind: Local, reach: f32) -> [Local; STOPS] {
    let away = |point: &Local| (point - behind).xy().norm_squared();
    let mut stops = [start; STOPS];
    for hop in 0..MOST_HOPS {
        let here = stops[STOPS - 1];
        let choices = tree.around(here).others.into_iter().take(CHOICES);
        let next = choices.max_by(|a, b| away(a).total_cmp(&away(b))).unwrap_or(here);
        if hop >= STOPS && (away(&next) <= away(&here) || (stops[1] - start).norm() > reach) {
            break;
        }
        stops.rotate_left(1);
        stops[STOPS - 1] = next;
    }
    stops
}
