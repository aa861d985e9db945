//! Transforms over time, by tf2's rules.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use nalgebra::Isometry3;

use super::{Pose, isometry};
use crate::{Error, Result};

const SECOND_NS: u64 = 1_000_000_000;
/// tf2's default cache. No lookup interpolates across a longer gap.
const HISTORY_NS: u64 = 10 * SECOND_NS;
/// tf2's tolerance on a quaternion's squared length.
const QUATERNION_TOLERANCE: f64 = 1e-2;
const MAX_FRAMES: usize = 4096;
const MAX_NAME_BYTES: usize = 1024;
/// About 80 MB.
const MAX_SAMPLES: usize = 1 << 20;

/// ROS 1 frames often begin with a slash, which TF ignores.
pub(crate) fn bare(frame: &str) -> &str {
    frame.trim_start_matches('/')
}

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
    /// At this time, interpolated. As in tf2, 0 means the latest.
    fn at(&self, from: &str, to: &str, stamp_ns: i64) -> Result<Pose, MissingTransform>;

    /// Through the latest transform of each link, if a chain joins them.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Gap {
    /// Every sample is earlier than the stamp, the newest by this much.
    Ended {
        ago_ns: u64,
    },
    /// Every sample is later.
    NotBegun,
    Interrupted,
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

#[derive(Debug, Clone)]
struct Sample {
    stamp_ns: i64,
    parent: Arc<str>,
    pose: Isometry3<f64>,
}

/// One frame's poses in its parent.
#[derive(Debug, Clone, Default)]
struct Link {
    /// In time order, and never empty.
    samples: VecDeque<Sample>,
    is_static: bool,
    /// The last sample to come, if it was well before the newest.
    straggler: Option<Sample>,
    /// The number of the insertion that last touched it.
    touched: u64,
}

impl Link {
    fn newest(&self) -> &Sample {
        &self.samples[self.samples.len() - 1]
    }

    fn add(&mut self, sample: Sample, replaces: bool) {
        match self.samples.binary_search_by_key(&sample.stamp_ns, |other| other.stamp_ns) {
            Ok(same_time) if replaces => self.samples[same_time] = sample,
            Ok(_) => {}
            Err(place) => self.samples.insert(place, sample),
        }
    }

    /// Keeps the last 10 s. One sample from well before the newest is a straggler. A second in a row
    /// means that the clock has gone back, as when a simulator is reset, so the old run is forgotten.
    fn add_recent(&mut self, sample: Sample) {
        let is_behind =
            |by_ns, newer: &Sample| sample.stamp_ns < newer.stamp_ns.saturating_sub_unsigned(by_ns);
        let is_straggler = self.samples.back().is_some_and(|newest| is_behind(SECOND_NS, newest));
        let follows = |earlier: &Sample| {
            sample.stamp_ns >= earlier.stamp_ns
                && sample.stamp_ns.abs_diff(earlier.stamp_ns) <= SECOND_NS
        };
        match self.straggler.take().filter(follows) {
            Some(earlier) if is_straggler => self.samples = [earlier].into(),
            _ => self.straggler = is_straggler.then(|| sample.clone()),
        }
        self.add(sample, true);
        let oldest_ns = self.newest().stamp_ns.saturating_sub_unsigned(HISTORY_NS);
        while self.samples.front().is_some_and(|sample| sample.stamp_ns < oldest_ns) {
            self.samples.pop_front();
        }
    }

    /// The parent, and the pose in it or why there is none.
    fn at(&self, stamp_ns: i64) -> (&str, Result<Isometry3<f64>, Gap>) {
        if self.is_static || stamp_ns == 0 {
            return (&self.newest().parent, Ok(self.newest().pose));
        }
        let next = self.samples.partition_point(|sample| sample.stamp_ns <= stamp_ns);
        let Some(before) = next.checked_sub(1).map(|index| &self.samples[index]) else {
            return (&self.samples[0].parent, Err(Gap::NotBegun));
        };
        let since = stamp_ns.abs_diff(before.stamp_ns);
        let pose = match self.samples.get(next) {
            _ if since == 0 => Ok(before.pose),
            None => Err(Gap::Ended { ago_ns: since }),
            Some(after) if after.parent != before.parent || after.pose == before.pose => {
                Ok(before.pose)
            }
            Some(after) => match after.stamp_ns.abs_diff(before.stamp_ns) {
                span if span > HISTORY_NS => Err(Gap::Interrupted),
                span => {
                    let between =
                        before.pose.try_lerp_slerp(&after.pose, since as f64 / span as f64, 1e-12);
                    Ok(between.unwrap_or(before.pose))
                }
            },
        };
        (&before.parent, pose)
    }
}

/// The way from one frame up to another above it.
#[derive(Clone, Copy)]
struct Path<'a> {
    /// Or the first link that has no pose at the time.
    pose: Result<Isometry3<f64>, (&'a str, Gap)>,
    is_static: bool,
}

/// The last 10 s of each frame's pose, as in tf2. It holds at most 4,096 frames and a million
/// poses; beyond that the least recently updated frame goes, or the fullest frame is thinned.
#[derive(Debug, Clone, Default)]
pub struct TransformBuffer {
    links: HashMap<String, Link>,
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
        self.insert_normalised(transform)
    }

    pub(crate) fn insert_normalised(&mut self, transform: &StampedTransform) -> Result<()> {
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
        let link = self.links.entry(child.to_owned()).or_default();
        let known_parent = link.samples.back().map(|last| &last.parent).filter(|p| ***p == *parent);
        let parent = known_parent.cloned().unwrap_or_else(|| parent.into());
        self.samples -= link.samples.len();
        if link.is_static || transform.stamp_ns.is_none() {
            link.samples.clear();
        }
        link.is_static = transform.stamp_ns.is_none();
        let stamp_ns = transform.stamp_ns.unwrap_or(0);
        let sample = Sample { stamp_ns, parent, pose };
        if self.keeps_all_times {
            // Some publishers never change their stamp. A pose from later in a recording must not win.
            link.add(sample, false);
        } else {
            link.add_recent(sample);
        }
        self.samples += link.samples.len();
        self.insertions += 1;
        link.touched = self.insertions;
        if self.samples > MAX_SAMPLES {
            self.thin_the_fullest();
        }
        Ok(())
    }

    /// Whether there is any pose of this frame in a parent.
    pub fn has_pose_of(&self, frame: &str) -> bool {
        self.links.contains_key(bare(frame))
    }

    /// Whether static transforms alone join the frames.
    pub fn is_static(&self, from: &str, to: &str) -> bool {
        self.paths_to_shared_frame(from, to, 0)
            .is_some_and(|(up, down)| up.is_static && down.is_static)
    }

    /// Whether poses were dropped to bound memory, so that lookups interpolate over longer spans.
    pub fn was_thinned(&self) -> bool {
        self.was_thinned
    }

    /// Static frames go last, since they are never sent again.
    fn forget_a_frame(&mut self) {
        let stalest = self.links.iter().min_by_key(|(_, link)| (link.is_static, link.touched));
        let name = stalest.map(|(name, _)| name.clone()).unwrap_or_default();
        self.samples -= self.links.remove(&name).map_or(0, |link| link.samples.len());
    }

    /// Drops every second pose, but not the first or the last.
    fn thin_the_fullest(&mut self) {
        let fullest = self.links.values_mut().max_by_key(|link| (link.samples.len(), link.touched));
        let Some(link) = fullest else { return };
        let count = link.samples.len();
        let mut index = 0;
        link.samples.retain(|_| {
            index += 1;
            index % 2 == 1 || index == count
        });
        link.samples.shrink_to_fit();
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
        let first = (bare(frame), Path { pose: Ok(Isometry3::identity()), is_static: true });
        let chain = std::iter::successors(Some(first), move |&(frame, path)| {
            let link = self.links.get(frame)?;
            let (parent, step) = link.at(stamp_ns);
            let pose = path.pose.and_then(|so_far| Ok(step.map_err(|gap| (frame, gap))? * so_far));
            Some((parent, Path { pose, is_static: path.is_static && link.is_static }))
        });
        // A faulty publisher can close a loop.
        let mut seen = HashSet::new();
        chain.take_while(move |(frame, _)| seen.insert(*frame))
    }
}

impl Transforms for TransformBuffer {
    fn at(&self, from: &str, to: &str, stamp_ns: i64) -> Result<Pose, MissingTransform> {
        let missing = |gap| MissingTransform { from: from.into(), to: to.into(), gap };
        let (up, down) =
            self.paths_to_shared_frame(from, to, stamp_ns).ok_or_else(|| missing(None))?;
        let pose = up.pose.and_then(|up| Ok(down.pose?.inverse() * up));
        pose.map(Pose::from_isometry).map_err(|(link, gap)| missing(Some((link.into(), gap))))
    }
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
        assert_eq!((buffer.links.len(), buffer.samples), (MAX_FRAMES, MAX_FRAMES));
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
