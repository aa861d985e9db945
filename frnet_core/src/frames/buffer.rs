//! Transforms over time, by tf2's rules.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use nalgebra::Isometry3;

use super::link::{Gap, Link, SECOND_NS, Sample};
use super::pose::{Pose, isometry};
use super::{FrameKind, bare};
use crate::{Error, Result};

/// tf2's tolerance on a quaternion's squared length.
const QUATERNION_TOLERANCE: f64 = 1e-2;
const MAX_FRAMES: usize = 4096;
const MOST_LISTED: usize = 256;
const MAX_NAME_BYTES: usize = 1024;
/// Up to about 170 MB.
const MAX_SAMPLES: usize = 1 << 20;

/// A `geometry_msgs/TransformStamped`: the pose of `child` in `parent`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StampedTransform<'a> {
    pub parent: &'a str,
    pub child: &'a str,
    /// `None` for a static transform, which holds at all times.
    pub stamp_ns: Option<i64>,
    /// Metres.
    pub translation: [f64; 3],
    /// A quaternion (x, y, z, w).
    pub rotation: [f64; 4],
}

/// Whatever knows how frames lie to each other. Both methods take points in `from` into `to`.
pub trait Transforms {
    /// At this time, interpolated. As in tf2, 0 means the latest time that all the links cover.
    fn at(&self, from: &str, to: &str, stamp_ns: i64) -> Result<Pose, MissingTransform>;

    /// The frames among which a cloud's sensor is sought, in an order that does not change.
    fn frames(&self) -> Vec<String> {
        vec![]
    }

    /// Why the cloud's frame has no one place, if these transforms contradict each other on it.
    fn dispute(&self) -> Option<String> {
        None
    }

    /// The latest that is known, if a chain joins them.
    fn latest(&self, from: &str, to: &str) -> Option<Pose> {
        self.at(from, to, 0).ok()
    }
}

/// Why a lookup failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissingTransform {
    from: String,
    to: String,
    /// The link that has no sample for the stamp. `None` if no chain joins the frames.
    gap: Option<(String, Gap)>,
}

impl MissingTransform {
    /// Whether some chain joins the frames, so that only the time was at fault.
    pub fn is_connected(&self) -> bool {
        self.gap.is_some()
    }

    /// Whether a short wait might bring it.
    pub fn may_arrive(&self) -> bool {
        match self.gap {
            Some((_, Gap::Ended { ago_ns })) => ago_ns < SECOND_NS,
            Some(_) => false,
            None => true,
        }
    }
}

/// The text holds no times, so that a repeated fault reads the same each time.
impl fmt::Display for MissingTransform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (from, to) = (self.from.escape_debug(), self.to.escape_debug());
        let Some((link, gap)) = &self.gap else {
            return write!(
                f,
                "no transform joins `{from}` to `{to}`; publish it on /tf_static or /tf"
            );
        };
        let cause = match gap {
            Gap::Ended { .. } => "end before it",
            Gap::NotBegun => "begin after it",
            Gap::Interrupted => "pause for over 10 s around it",
        };
        write!(
            f,
            "there is no transform from `{from}` to `{to}` at the cloud's stamp, since the poses of \
             `{}` {cause}; check that both use one clock, and publish a fixed pose on /tf_static",
            link.escape_debug()
        )
    }
}

impl std::error::Error for MissingTransform {}

#[cfg(any(test, feature = "testing"))]
thread_local! {
    static LINKS_VISITED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// Lets tests count work, which is steadier than timing it.
fn count_visit() {
    #[cfg(any(test, feature = "testing"))]
    LINKS_VISITED.set(LINKS_VISITED.get() + 1);
}

/// The way from one frame up to another above it.
#[derive(Clone, Copy)]
struct Path<'a> {
    /// Or the first link that has no pose at the time.
    pose: Result<Isometry3<f64>, (&'a str, Gap)>,
    /// The latest stamp that all its links have reached. `None` if they are all static.
    latest_ns: Option<i64>,
}

fn earlier(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a.into_iter().chain(b).min()
}

/// The last 10 s of each frame's pose, as in tf2. It holds at most 4,096 frames and a million
/// poses; beyond that the least recently updated frame goes, or the fullest frame is thinned.
#[derive(Debug, Clone, Default)]
pub struct TransformBuffer {
    links: HashMap<Arc<str>, Link>,
    /// Each frame under whether it is static and when it was touched: the order of forgetting.
    /// Static frames go last, since they are never sent again.
    by_age: BTreeMap<(bool, u64), Arc<str>>,
    keeps_all_times: bool,
    samples: usize,
    insertions: u64,
    was_thinned: bool,
}

impl TransformBuffer {
    /// A buffer that forgets no time, for a whole recording.
    pub fn for_all_times() -> Self {
        Self { keeps_all_times: true, ..Self::default() }
    }

    /// Records a transform. What tf2 would ignore is refused, and changes nothing.
    pub fn insert(&mut self, transform: &StampedTransform) -> Result<()> {
        let length: f64 = transform.rotation.iter().map(|part| part * part).sum();
        if (length - 1.0).abs() >= QUATERNION_TOLERANCE {
            return Err(ignored(transform, "its rotation is not a unit quaternion"));
        }
        let (parent, child) = (bare(transform.parent), bare(transform.child));
        if ![parent, child].iter().all(|name| (1..=MAX_NAME_BYTES).contains(&name.len())) {
            return Err(ignored(transform, "a frame's name is empty or over 1,024 bytes"));
        }
        if parent == child {
            return Err(ignored(transform, "it joins a frame to itself"));
        }
        let pose = isometry(transform.translation, transform.rotation)
            .map_err(|_| ignored(transform, "it needs finite numbers and a unit quaternion"))?;

        if self.links.len() == MAX_FRAMES && !self.links.contains_key(child) {
            self.forget_a_frame();
        }
        let age = self.links.get(child).map(|link| (link.is_static, link.touched));
        let child = age.and_then(|age| self.by_age.remove(&age)).unwrap_or_else(|| child.into());
        let link = self.links.entry(Arc::clone(&child)).or_default();
        let known_parent = link.newest().map(|last| &last.parent).filter(|p| ***p == *parent);
        let parent = known_parent.cloned().unwrap_or_else(|| parent.into());
        self.samples -= link.samples.len();
        if link.is_static || transform.stamp_ns.is_none() {
            link.samples.clear();
        }
        link.is_static = transform.stamp_ns.is_none();
        let stamp_ns = transform.stamp_ns.unwrap_or(0);
        let sample = Sample { stamp_ns, parent, pose };
        if self.keeps_all_times {
            link.add_unless_known(sample);
        } else {
            link.add_recent(sample);
        }
        self.samples += link.samples.len();
        self.insertions += 1;
        link.touched = self.insertions;
        self.by_age.insert((link.is_static, link.touched), child);
        if self.samples > MAX_SAMPLES {
            self.thin_the_fullest();
        }
        Ok(())
    }

    /// Whether there is any pose of this frame in a parent.
    pub fn has_pose_of(&self, frame: &str) -> bool {
        self.links.contains_key(bare(frame))
    }

    /// Whether `transform` is static and is held already, so that inserting it would change nothing.
    pub fn has_static(&self, transform: &StampedTransform) -> bool {
        let link = self.links.get(bare(transform.child));
        let link = link.filter(|link| link.is_static && transform.stamp_ns.is_none());
        link.and_then(Link::newest).is_some_and(|held| {
            *held.parent == *bare(transform.parent)
                && isometry(transform.translation, transform.rotation).is_ok_and(|p| p == held.pose)
        })
    }

    /// Whether static transforms alone join the frames.
    pub fn is_static(&self, from: &str, to: &str) -> bool {
        self.paths_to_shared_frame(from, to, 0)
            .is_some_and(|(up, down)| earlier(up.latest_ns, down.latest_ns).is_none())
    }

    /// Whether poses were dropped to bound memory, so that lookups interpolate over longer spans.
    pub fn was_thinned(&self) -> bool {
        self.was_thinned
    }

    /// How many links all buffers have looked at on this thread.
    #[cfg(any(test, feature = "testing"))]
    pub fn links_visited_by_this_thread() -> usize {
        LINKS_VISITED.get()
    }

    fn forget_a_frame(&mut self) {
        let stalest = self.by_age.pop_first().and_then(|(_, name)| self.links.remove(&name));
        self.samples -= stalest.map_or(0, |link| link.samples.len());
    }

    fn thin_the_fullest(&mut self) {
        let fullest = self.links.values_mut().max_by_key(|link| (link.samples.len(), link.touched));
        let Some(link) = fullest else { return };
        let count = link.samples.len();
        link.thin();
        self.samples -= count - link.samples.len();
        self.was_thinned = true;
    }

    fn paths_to_shared_frame<'a>(
        &'a self,
        from: &'a str,
        to: &'a str,
        stamp_ns: i64,
    ) -> Option<(Path<'a>, Path<'a>)> {
        let above_target: HashMap<_, _> = self.ancestors(to, stamp_ns).collect();
        self.ancestors(from, stamp_ns).find_map(|(frame, up)| Some((up, *above_target.get(frame)?)))
    }

    /// `frame` and those above it, each with the way there.
    fn ancestors<'a>(
        &'a self,
        frame: &'a str,
        stamp_ns: i64,
    ) -> impl Iterator<Item = (&'a str, Path<'a>)> {
        let first = (bare(frame), Path { pose: Ok(Isometry3::identity()), latest_ns: None });
        let chain = std::iter::successors(Some(first), move |&(frame, path)| {
            count_visit();
            let link = self.links.get(frame)?;
            let (parent, step) = link.at(stamp_ns)?;
            let pose = path.pose.and_then(|so_far| Ok(step.map_err(|gap| (frame, gap))? * so_far));
            let newest_ns = link.newest().filter(|_| !link.is_static).map(|last| last.stamp_ns);
            Some((parent, Path { pose, latest_ns: earlier(path.latest_ns, newest_ns) }))
        });
        // A faulty publisher can close a loop.
        let mut seen = HashSet::new();
        chain.take_while(move |(frame, _)| seen.insert(*frame))
    }
}

impl Transforms for TransformBuffer {
    fn at(&self, from: &str, to: &str, stamp_ns: i64) -> Result<Pose, MissingTransform> {
        let missing = |gap| MissingTransform { from: from.into(), to: to.into(), gap };
        let paths =
            |stamp_ns| self.paths_to_shared_frame(from, to, stamp_ns).ok_or_else(|| missing(None));
        let (mut up, mut down) = paths(stamp_ns)?;
        if let Some(common_ns) = earlier(up.latest_ns, down.latest_ns).filter(|_| stamp_ns == 0) {
            (up, down) = paths(common_ns)?;
        }
        join(up, down).map_err(|(link, gap)| missing(Some((link.into(), gap))))
    }

    /// Those of the static links, as mountings are, and any with a LiDAR's name.
    fn frames(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        for (child, link) in &self.links {
            let ends = [&**child].into_iter().chain(link.newest().map(|last| &*last.parent));
            let ranked = ends.map(|name| (FrameKind::of(name, "") != FrameKind::Mounted, name));
            names.extend(ranked.filter(|&(is_other, _)| link.is_static || !is_other));
        }
        names.into_iter().take(MOST_LISTED).map(|(_, name)| name.into()).collect()
    }

    /// Where the links have no time in common, it takes the latest pose of each.
    fn latest(&self, from: &str, to: &str) -> Option<Pose> {
        let of_each =
            || self.paths_to_shared_frame(from, to, 0).and_then(|(up, down)| join(up, down).ok());
        self.at(from, to, 0).ok().or_else(of_each)
    }
}

fn join<'a>(up: Path<'a>, down: Path<'a>) -> Result<Pose, (&'a str, Gap)> {
    let up = up.pose?;
    Ok(Pose::from_isometry(down.pose?.inverse() * up))
}

fn ignored(transform: &StampedTransform, why: &str) -> Error {
    let shown = |name: &str| name.escape_debug().take(100).collect::<String>();
    let (child, parent) = (shown(transform.child), shown(transform.parent));
    Error::Parameter(format!(
        "ignoring the transform of `{child}` in `{parent}`, as tf2 does: {why}; correct its publisher"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_x(child: &str, stamp_ns: Option<i64>, x: f64) -> StampedTransform<'_> {
        let (translation, rotation) = ([x, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0]);
        StampedTransform { parent: "map", child, stamp_ns, translation, rotation }
    }

    #[test]
    fn a_flood_of_frames_is_bounded_and_spares_the_static_ones() {
        let mut buffer = TransformBuffer::default();
        buffer.insert(&at_x("lidar", None, 1.0)).unwrap();
        for object in 0..MAX_FRAMES + 50 {
            buffer.insert(&at_x(&format!("object_{object}"), Some(1), 0.0)).unwrap();
        }
        assert_eq!([buffer.links.len(), buffer.by_age.len(), buffer.samples], [MAX_FRAMES; 3]);
        assert!(buffer.has_pose_of("lidar") && !buffer.has_pose_of("object_0"));
    }

    #[test]
    fn a_flood_of_poses_is_thinned_and_still_covers_every_time() {
        let mut buffer = TransformBuffer::for_all_times();
        let last = MAX_SAMPLES as i64 + 9;
        for stamp in 1..=last {
            buffer.insert(&at_x("car", Some(stamp), stamp as f64)).unwrap();
        }
        assert!(buffer.was_thinned() && buffer.links["car"].samples.len() < MAX_SAMPLES);
        for stamp in [1, 2, 1000, last] {
            assert_eq!(buffer.at("car", "map", stamp).unwrap().position()[0], stamp as f64);
        }
    }
}
