//! Finds the ground: a wide plane with next to nothing beneath it, whichever way up the cloud is.

use fastrand::Rng;
use nalgebra::Vector3;

use super::points::{Points, Position, draw, principal_axes, share, turns};
use crate::projection::vectorized;
use crate::quantile;

/// Upright sensors see the road tilted by up to 5.3 degrees.
pub(crate) const LEVEL_DEGREES: f64 = 6.0;
/// A plane that is steeper to the sensor is taken for a wall.
const WALL_DEGREES: f64 = 55.0;
/// In metres. A plane overhead is a ceiling if all that the sensor sees is nearer.
const LARGEST_ROOM: f64 = 18.0;
/// In metres, and as a part of the sensor's height. Cars and hedges are taller than what hangs from
/// most ceilings.
const TALL: (f64, f64) = (1.1, 0.5);
/// The share of the bearings in which something that tall must stand on a plane.
const LEAST_STANDING: f64 = 0.04;
/// The sine of an elevation that is still the horizon.
const HORIZON: f64 = 0.025;
/// The sine of 65 degrees. Only a dome sensor looks that steeply up along its own axis.
const STEEP: f64 = 0.9;
/// Of about two degrees each.
const BEARINGS: usize = 180;
const POINTS: usize = 1000;
/// Planes tried through any three points, and again through three that lie low.
const TRIALS: usize = 1200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Ground {
    /// Its normal, towards the sensor.
    pub up: Position,
    /// Of the sensor above its nearest part.
    pub height: f64,
    /// That above the plane as a whole, most of which may be far away on a slope.
    pub wide_height: f64,
    /// The share of the points on it, less twice the share beneath it.
    pub support: f64,
    /// The range of the whole scene, if the plane lies overhead.
    overhead_within: Option<f64>,
    /// Whether it lies over a sensor that is made to look up, and so sees little else in any hall.
    is_over_dome: bool,
    /// Whether the scene or the view ends all at once on the sensor's other side.
    has_bottom: bool,
    /// Whether it is a slope that begins far away, and so says little of the ground underfoot.
    is_far_slope: bool,
}

/// How a plane lies to the directions that may be up.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Lie {
    Level,
    Tilted,
    Overhead,
}

impl Ground {
    /// `rays` start at the sensor, and `tops` are the directions that are likely to be up.
    pub fn find(rays: &[Position], tops: &[Position]) -> Option<Self> {
        let scene = Scene::new(rays, tops)?;
        let likely = scene.best_planes().into_iter().flatten().map(|plane| scene.refit(plane));
        let credible: Vec<_> = likely.filter_map(|plane| scene.credible(plane)).collect();
        // A vehicle stands on level ground even if a hillside or a ceiling holds more points.
        let merit = |&(lie, plane): &(Lie, Self)| match lie {
            Lie::Level => 4.0 * plane.support,
            Lie::Tilted => plane.support,
            Lie::Overhead => 0.75 * plane.support,
        };
        let (lie, plane) = credible.into_iter().max_by(|a, b| merit(a).total_cmp(&merit(b)))?;
        // A room's floor tells no more than that its ceiling is no ground.
        if lie == Lie::Level && !(is_wide(scene.count(&plane)) && plane.has_depth(rays)) {
            return None;
        }
        let nearest = quantile(scene.rays_on(&plane).iter().map(Position::norm), 0.05);
        let slope = scene.tilt_of(&plane).to_radians().sin();
        let steep = share(rays.iter().map(|ray| ray.dot(&tops[0]) > STEEP * ray.norm()));
        // Trees and houses thin out with height, whereas a floor or a crop ends all things at once.
        let heights = rays.iter().map(|ray| ray.dot(&plane.up) / plane.height + 1.0);
        let [most, all] =
            [0.95, 0.995].map(|at| quantile(heights.clone().filter(|&it| it > 1.0), at));
        let highest = quantile(rays.iter().map(|ray| ray.dot(&plane.up) / ray.norm()), 0.998);
        // A sensor may stand that much nearer to a floor than to its ceiling, but seldom the reverse.
        let has_bottom = all < (1.16 * most).min(5.0) || highest < HORIZON;
        Some(Self {
            is_over_dome: steep > 0.02,
            has_bottom,
            height: plane.height_underfoot(rays).unwrap_or(plane.height),
            overhead_within: (lie == Lie::Overhead).then_some(scene.reach),
            is_far_slope: lie == Lie::Level && nearest * slope > plane.height / 3.0,
            ..plane
        })
    }

    /// A ceiling looks like the ground of an inverted sensor, but that lies in the open, or has things
    /// standing on it.
    pub fn is_ceiling(&self, points: &Points, origin: Position, unit: f64) -> bool {
        let tall = (TALL.0 / unit).max(TALL.1 * self.height);
        let is_bare = || self.share_of_tops(points, origin, tall) < LEAST_STANDING;
        self.overhead_within.is_some_and(|reach| {
            self.is_over_dome || reach * unit < LARGEST_ROOM || self.has_bottom && is_bare()
        })
    }

    /// The share of the bearings in which the sensor sees far over the top of something that stands
    /// on this plane, and is at least so `tall`.
    fn share_of_tops(&self, points: &Points, origin: Position, tall: f64) -> f64 {
        const DEGREES: usize = 360;
        const TAKEN: usize = 30_000;
        let ahead = self.up.cross(&Position::ith(self.up.iamin(), 1.0)).normalize();
        let aside = self.up.cross(&ahead);
        let mut bearings = vec![vec![]; DEGREES];
        for ray in points.first(TAKEN).iter().map(|&at| points.position(at) - origin) {
            let (x, y, z) = (ray.dot(&ahead), ray.dot(&aside), ray.dot(&self.up));
            let (bearing, away) =
                (turns(x as f32, y as f32) * DEGREES as f32, (x * x + y * y).sqrt());
            if z + self.height > tall {
                bearings[bearing as usize % DEGREES].push((z / away, away));
            }
        }
        // From the top down, a point ends a thing if all those above it lie far behind.
        let has_top = |seen: &mut Vec<(f64, f64)>| {
            seen.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            let mut nearest_above = f64::INFINITY;
            seen.iter().any(|&(slope, away)| {
                let is_top = nearest_above > 1.3 * away && slope < seen[0].0 - 0.01;
                nearest_above = nearest_above.min(away);
                is_top
            })
        };
        share(bearings.iter_mut().filter(|seen| !seen.is_empty()).map(has_top))
    }

    /// Whether it is enough to move the view up or down by.
    pub fn shows_height(&self) -> bool {
        self.is_certain() && !self.is_far_slope
    }

    /// Whether it is enough to judge the sensor's height by.
    pub fn is_certain(&self) -> bool {
        self.support >= 0.1
    }

    /// In metres, for a sensor that is `moved` by so many from where it was.
    pub fn in_metres(self, unit: f64, moved: Position) -> Self {
        let [height, wide_height] =
            [self.height, self.wide_height].map(|height| height * unit + moved.dot(&self.up));
        Self { height, wide_height, ..self }
    }

    /// Whether many of its points have others straight above them, as where a crop has cut walls.
    pub fn is_a_cut(&self, rays: &[Position]) -> bool {
        let is_under_another = |foot: &Position| {
            let beside = 0.015 * foot.norm();
            rays.iter().map(|ray| ray - foot).any(|step| {
                let rise = step.dot(&self.up);
                rise > beside / 2.0 && step.norm_squared() - rise * rise < beside * beside
            })
        };
        let on = rays.iter().filter(|ray| self.holds(ray));
        share(on.take(100).map(is_under_another)) > 0.45
    }

    /// Whether it is seen at several ranges along one bearing. A beam's line around a room's walls
    /// lies nearly in a plane too, but has one range for each.
    fn has_depth(&self, rays: &[Position]) -> bool {
        let on = rays.iter().filter(|ray| self.holds(ray));
        let Some(ahead) = on.clone().find_map(|ray| ray.cross(&self.up).try_normalize(0.0)) else {
            return false;
        };
        let aside = self.up.cross(&ahead);
        let bearing = |ray: &Position| {
            let azimuth = turns(ray.dot(&ahead) as f32, ray.dot(&aside) as f32);
            (azimuth * BEARINGS as f32) as usize % BEARINGS
        };
        let mut spans = [(f64::INFINITY, 0.0_f64); BEARINGS];
        for ray in on.clone() {
            let (nearest, farthest) = &mut spans[bearing(ray)];
            (*nearest, *farthest) = (nearest.min(ray.norm()), farthest.max(ray.norm()));
        }
        share(on.map(|ray| spans[bearing(ray)]).map(|(near, far)| far > 1.15 * near)) > 0.2
    }

    fn holds(&self, ray: &Position) -> bool {
        let thickness = thickness(self.height as f32, ray.norm() as f32);
        (ray.dot(&self.up) + self.height).abs() < thickness.into()
    }

    /// Fits a plane to the nearest of the points that are about as low as this one.
    fn height_underfoot(&self, rays: &[Position]) -> Option<f64> {
        let is_low = |ray: &&Position| (0.4..1.6).contains(&(-ray.dot(&self.up) / self.height));
        let mut low: Vec<_> = rays.iter().filter(is_low).collect();
        low.sort_by(|a, b| a.norm_squared().total_cmp(&b.norm_squared()));
        let near: Vec<_> = low[..low.len() / 2].iter().step_by(1 + low.len() / 600).collect();
        let mut rng = Rng::with_seed(1);
        let planes = (0..TRIALS / 6).filter_map(|_| {
            let [a, b, c] = [(); 3].map(|()| rng.choice(&near).map(|ray| ***ray));
            let plane = Self::through(a?, (b? - a?).cross(&(c? - a?)).try_normalize(0.0)?);
            (degrees_between(&plane.up, &self.up) < LEVEL_DEGREES).then_some(plane)
        });
        let counted = planes.map(|plane| {
            let above = || near.iter().map(|ray| ray.dot(&plane.up) / plane.height + 1.0);
            let on = share(above().map(|above| above.abs() < 0.025));
            (on - share(above().map(|above| above < -0.1)), plane.height)
        });
        let (support, height) = counted.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (support > 0.25).then_some(height)
    }

    /// The plane with this normal through `point`, whose support is yet to be counted.
    fn through(point: Position, normal: Position) -> Self {
        let up = normal * -normal.dot(&point).signum();
        let height = -up.dot(&point);
        Self {
            up,
            height,
            wide_height: height,
            support: 0.0,
            overhead_within: None,
            is_over_dome: false,
            has_bottom: false,
            is_far_slope: false,
        }
    }
}

pub(crate) fn degrees_between(a: &Position, b: &Position) -> f64 {
    a.dot(b).clamp(-1.0, 1.0).acos().to_degrees()
}

/// How far a point of the ground may lie from its plane. Roads curve, so that grows with range.
#[inline(always)]
fn thickness(height: f32, range: f32) -> f32 {
    (0.04 * height).min(0.01 * range) + 0.002 * range
}

/// The centre of the points, and their axes from the shortest to the longest.
fn spread(points: &[Position]) -> (Position, [Position; 3]) {
    let centre = points.iter().sum::<Position>() / points.len() as f64;
    let moments = points.iter().map(|at| (at - centre) * (at - centre).transpose()).sum();
    (centre, principal_axes(moments))
}

fn is_wide([on, far_on, _]: [u32; 3]) -> bool {
    20 * far_on > on
}

struct Scene<'a> {
    rays: Vec<Position>,
    /// Their x, y, z and range.
    columns: [Vec<f32>; 4],
    tops: &'a [Position],
    usual_range: f64,
    reach: f64,
}

impl<'a> Scene<'a> {
    fn new(rays: &[Position], tops: &'a [Position]) -> Option<Self> {
        let range_at = |rays: &[Position], share| quantile(rays.iter().map(Position::norm), share);
        // Far points count for more, so that clutter beside the sensor does not outvote them.
        let far = range_at(rays, 0.8);
        let rays = draw(rays, |ray| ray.norm().min(far), POINTS);
        let column = |part| rays.iter().map(|r| r.push(r.norm())[part] as f32).collect();
        let (usual_range, reach) = (range_at(&rays, 0.5), range_at(&rays, 0.99));
        let columns = [0, 1, 2, 3].map(column);
        (!rays.is_empty()).then_some(Self { rays, columns, tops, usual_range, reach })
    }

    /// The best supported plane for each way to lie.
    fn best_planes(&self) -> [Option<Ground>; 3] {
        let mut by_height = self.rays.clone();
        by_height.sort_by(|a, b| a.dot(&self.tops[0]).total_cmp(&b.dot(&self.tops[0])));
        let third = by_height.len().div_ceil(3);
        let (lowest, highest) = (&by_height[..third], &by_height[by_height.len() - third..]);
        let mut rng = Rng::with_seed(1);
        let mut best = [None::<Ground>; 3];
        for (rays, trials) in [(&*self.rays, TRIALS), (lowest, TRIALS / 6), (highest, TRIALS / 6)] {
            for _ in 0..trials {
                let [a, b, c] = [(); 3].map(|()| rays[rng.u32(..rays.len() as u32) as usize]);
                let normal = (b - a).cross(&(c - a)).try_normalize(0.0);
                let judged = normal.and_then(|normal| self.judge(Ground::through(a, normal)));
                if let Some((lie, plane)) = judged
                    && best[lie as usize].is_none_or(|best| plane.support > best.support)
                {
                    best[lie as usize] = Some(plane);
                }
            }
        }
        best
    }

    /// In degrees, to the nearest of the tops.
    fn tilt_of(&self, plane: &Ground) -> f64 {
        self.tops.iter().map(|top| degrees_between(top, &plane.up)).fold(f64::INFINITY, f64::min)
    }

    /// Counts a plane's support, unless it cannot be the ground.
    fn judge(&self, plane: Ground) -> Option<(Lie, Ground)> {
        let lie = match self.tilt_of(&plane) {
            ..LEVEL_DEGREES => Lie::Level,
            ..WALL_DEGREES => Lie::Tilted,
            // Rings do not show which end of their axis is the top.
            _ if degrees_between(&self.tops[0], &plane.up) > 180.0 - WALL_DEGREES => Lie::Overhead,
            _ => return None,
        };
        // The beams at the horizon lie in a plane too, but it runs through the sensor.
        let is_apart = plane.height > 0.01 * self.usual_range;
        // A ceiling or a wall ends within a few times its distance. The ground runs on.
        let is_in_the_open = lie == Lie::Level || self.reach > 8.0 * plane.height;
        if !(is_apart && is_in_the_open) {
            return None;
        }
        let counts @ [on, _, beneath] = self.count(&plane);
        let support = (f64::from(on) - 2.0 * f64::from(beneath)) / self.rays.len() as f64;
        (lie == Lie::Level || is_wide(counts)).then_some((lie, Ground { support, ..plane }))
    }

    fn credible(&self, plane: Ground) -> Option<(Lie, Ground)> {
        let least_support = |lie| if lie == Lie::Level { 0.05 } else { 0.1 };
        let (lie, plane) = self.judge(plane)?;
        let is_credible = plane.support >= least_support(lie);
        (is_credible && (lie == Lie::Level || !self.is_strip(&plane))).then_some((lie, plane))
    }

    /// Whether its points lie along one line, as a few beams' do on a wall. Any tilt fits those.
    fn is_strip(&self, plane: &Ground) -> bool {
        let on = self.rays_on(plane);
        let (_, [_, across, _]) = spread(&on);
        let at = |share| quantile(on.iter().map(|ray| ray.dot(&across)), share);
        at(0.95) - at(0.05) < plane.height
    }

    fn rays_on(&self, plane: &Ground) -> Vec<Position> {
        self.rays.iter().filter(|ray| plane.holds(ray)).copied().collect()
    }

    /// The points on the plane, those of them that are far, and those well beneath it.
    fn count(&self, plane: &Ground) -> [u32; 3] {
        let (up, height): (Vector3<f32>, f32) = (plane.up.cast(), plane.height as f32);
        let [xs, ys, zs, ranges] = &self.columns;
        vectorized(
            #[inline(always)]
            || {
                let [mut on, mut far_on, mut beneath] = [0; 3];
                for (((x, y), z), &range) in xs.iter().zip(ys).zip(zs).zip(ranges) {
                    let above = up.x * x + up.y * y + up.z * z + height;
                    let is_on = above.abs() < thickness(height, range);
                    on += u32::from(is_on);
                    far_on += u32::from(is_on & (range > 5.0 * height));
                    beneath += u32::from(above < -4.0 * thickness(height, range));
                }
                [on, far_on, beneath]
            },
        )
    }

    /// By least squares, through the points on it.
    fn refit(&self, mut plane: Ground) -> Ground {
        for _ in 0..4 {
            let (centre, [normal, ..]) = spread(&self.rays_on(&plane));
            plane = Ground::through(centre, normal);
        }
        plane
    }
}
