//! Where each sweep of a drive was: by a file, by TF or by odometry.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use frnet_core::wording::{option, option_with, setting};
use frnet_core::{MissingTransform, Settings, Transforms};
use frnet_io::{PoseFile, printable, read_calibration};
use frnet_scene::{Location, Pose, Trajectory};

/// By REP 105 and common use, in order of preference.
const FIXED_FRAMES: [&str; 4] = ["map", "odom", "world", "camera_init"];
const SECOND_NS: i64 = 1_000_000_000;
/// Only a static transform holds at this time.
const NEVER_NS: i64 = i64::MAX / 4;

/// A list or a file gives the poses of the leading sensor's clouds.
pub enum Poses {
    /// One for each sweep, in order.
    Listed(Vec<Pose>),
    Timed(Trajectory),
    /// By TF, in this frame.
    Fixed(String),
    /// The clouds are in a world's frame already.
    InWorld,
    Odometry,
    /// The first of the last three that serves for the first sweep.
    Any,
}

/// Gives each sweep its [`Location`].
pub struct Locator {
    poses: Poses,
    /// Which they are from, in words that follow "poses".
    file: Option<String>,
    /// The sensor that odometry and files follow.
    pub(super) lead: usize,
    /// The frame of its clouds, which only a vehicle with other sensors needs.
    lead_frame: String,
    /// Whether odometry only stands in, until the clouds show that they need none.
    may_be_in_world: bool,
}

/// What a sweep's place depends on.
pub(super) struct Query<'a> {
    pub sensor: usize,
    pub frame: u64,
    pub frame_id: Option<&'a str>,
    pub stamp_ns: i64,
    /// Whether its sensor's place shows that its frame is a world's.
    pub is_in_world: bool,
    /// By sensor.
    pub settings: &'a [Settings],
    pub transforms: &'a dyn Transforms,
}

impl Locator {
    pub fn new(poses: Poses) -> Self {
        Self { poses, file: None, lead: 0, lead_frame: String::new(), may_be_in_world: false }
    }

    pub(crate) fn led_by(self, lead: usize, lead_frame: String) -> Self {
        Self { lead, lead_frame, ..self }
    }

    /// `stamps` are those of the `count` sweeps, if they have any. They are taken from the file if
    /// only that has them.
    pub(crate) fn from_file(
        path: &Path,
        is_named: bool,
        calibration: Option<&Path>,
        count: usize,
        stamps: &mut Option<Vec<i64>>,
    ) -> Result<Self> {
        let PoseFile { poses, stamps_ns, .. } = PoseFile::read(path)?;
        let (name, lines) = (path.display(), poses.len());
        let poses = Option::<Vec<_>>::from_iter(poses.iter().map(|it| Pose::from_rows(it.rows())));
        let mut poses =
            poses.with_context(|| format!("{name} has a pose beyond the Earth; give metres"))?;
        let mut words = format!("from {name}");
        if let Some(calibration) = calibration.filter(|_| stamps_ns.is_none())
            && let Some(lidar) = read_calibration(calibration)?
            && let Some(lidar) = Pose::from_rows(lidar.rows())
        {
            let start = (poses[0] * lidar).inverse();
            let of_lidar = Vec::from_iter(poses.iter().map(|&pose| start * pose * lidar));
            // KITTI's poses are a camera's, whose z points ahead. Other programs save the LiDAR's.
            let is_lidars = lidar.rows()[2][2].abs() < 0.5 && !travels_along_z(&poses);
            if !(is_lidars || is_named && lidar == Pose::identity()) {
                (poses, words) = (of_lidar, format!("{words} and {}", calibration.display()));
            }
        }
        if let (Some(own), Some(wanted)) = (&stamps_ns, &*stamps) {
            let mut trajectory = Trajectory::default();
            own.iter().zip(&poses).for_each(|(&stamp, &pose)| trajectory.insert(stamp, pose));
            let covered = wanted.iter().filter(|&&stamp| trajectory.at(stamp).is_some()).count();
            // Some programs number their poses in place of stamping them.
            let ends_alike = own[lines - 1].abs_diff(wanted[count - 1]) < SECOND_NS as u64;
            if 2 * covered > count && (lines != count || ends_alike) {
                return Ok(Self { file: Some(words), ..Self::new(Poses::Timed(trajectory)) });
            }
            let span = |stamps: &[i64]| {
                let [first, last] = [0, stamps.len() - 1].map(|at| stamps[at] as f64 * 1e-9);
                format!("{first:.3} to {last:.3} s")
            };
            ensure!(
                lines == count,
                "{name} has a pose for only {covered} of the {count} sweeps: its times run from {}, \
                 and theirs from {}; give poses on the sweeps' clock at most a second apart, or one \
                 for each sweep",
                span(own),
                span(wanted)
            );
        }
        ensure!(
            lines == count,
            "{name} has {lines} poses for {count} sweeps; give one for each{}, or {}",
            if stamps_ns.is_some() { ", or the sweeps' times in times.txt" } else { "" },
            option_with("poses", "odometry")
        );
        let is_of_sweeps = |own: &Vec<i64>| {
            own.is_sorted() && own[lines - 1].abs_diff(own[0]) / lines as u64 * 2 < SECOND_NS as u64
        };
        *stamps = stamps.take().or(stamps_ns.filter(is_of_sweeps));
        Ok(Self { file: Some(words), ..Self::new(Poses::Listed(poses)) })
    }

    /// `poses` has one for each sweep, from the table at `path`.
    pub(crate) fn from_table(path: &Path, poses: &[[[f64; 4]; 3]]) -> Result<Self> {
        let poses = Option::from_iter(poses.iter().map(|&rows| Pose::from_rows(rows)));
        let poses = poses.with_context(|| format!("{} has a damaged pose", path.display()))?;
        Ok(Self {
            file: Some(format!("from {}", path.display())),
            ..Self::new(Poses::Listed(poses))
        })
    }

    /// Where the poses come from, in words that follow "poses".
    pub(super) fn words(&self) -> String {
        match &self.poses {
            Poses::Listed(_) | Poses::Timed(_) => self.file.clone().unwrap_or("as given".into()),
            Poses::Fixed(frame) => format!("from TF, in `{}`", printable(frame)),
            Poses::InWorld => "from the clouds, which are in a world's frame".into(),
            Poses::Odometry | Poses::Any => "by odometry".into(),
        }
    }

    /// How many sweeps the leading sensor must have, if each has a pose of its own.
    pub(super) fn listed(&self) -> Option<usize> {
        if let Poses::Listed(poses) = &self.poses { Some(poses.len()) } else { None }
    }

    pub(super) fn locate(&mut self, query: &Query) -> Result<Location> {
        if let Poses::Any = self.poses {
            let fixed = FIXED_FRAMES.into_iter().find(|frame| query.moves_in(frame));
            self.poses = fixed.map_or(Poses::Odometry, |frame| Poses::Fixed(frame.into()));
            self.may_be_in_world = fixed.is_none();
        }
        // Until then odometry has seen no motion, so its frame is the clouds' too.
        if query.is_in_world && std::mem::take(&mut self.may_be_in_world) {
            self.poses = Poses::InWorld;
        }
        let is_lead = query.sensor == self.lead;
        let pose = match &self.poses {
            Poses::Odometry | Poses::Any if is_lead => return Ok(Location::Odometry),
            Poses::Odometry | Poses::Any => {
                return Ok(self.mount(query)?.map_or(Location::Unknown, Location::Mounted));
            }
            Poses::InWorld => Some(Pose::identity()),
            Poses::Fixed(frame) => query.pose_near(frame)?,
            Poses::Timed(trajectory) if is_lead => trajectory.at(query.stamp_ns),
            Poses::Timed(trajectory) => {
                trajectory.at(query.stamp_ns).zip(self.mount(query)?).map(|(lead, own)| lead * own)
            }
            Poses::Listed(poses) if is_lead => match poses.get(query.frame as usize) {
                Some(&pose) => Some(pose),
                None => bail!("there are more sweeps than the {} poses", poses.len()),
            },
            Poses::Listed(_) => bail!(
                "the poses {} have no times on the sweeps' clock, so they serve only one sensor; \
                 give TUM's layout, or choose a sensor with {}",
                self.words(),
                option("topic")
            ),
        };
        Ok(pose.map_or(Location::Unknown, Location::Given))
    }

    /// The pose of a sweep's frame in that of the leading sensor's clouds.
    fn mount(&self, query: &Query) -> Result<Option<Pose>> {
        let Query { settings, transforms, stamp_ns, .. } = *query;
        let (lead, own) = (&settings[self.lead].frames, query.frame_id.unwrap_or_default());
        let by_vehicle = lead
            .pose_in(&lead.vehicle_frame, transforms, &self.lead_frame, stamp_ns)
            .and_then(|to_vehicle| {
                Ok(query.pose_in(&lead.vehicle_frame, stamp_ns)?.then(&to_vehicle.inverse()))
            });
        match by_vehicle.or_else(|_| transforms.at(own, &self.lead_frame, stamp_ns)) {
            Ok(pose) => Ok(Pose::from_rows(pose.rows())),
            Err(missing) if missing.is_connected() => Ok(None),
            Err(_) => bail!(
                "no transform joins the sensors' frames {own:?} and {:?}, so their sweeps cannot be \
                 one drive; give each its {}, or choose one with {}",
                self.lead_frame,
                setting("extrinsics"),
                option("topic")
            ),
        }
    }
}

impl Query<'_> {
    fn pose_in(&self, frame: &str, stamp_ns: i64) -> Result<frnet_core::Pose, MissingTransform> {
        let frame_id = self.frame_id.unwrap_or_default();
        self.settings[self.sensor].frames.pose_in(frame, self.transforms, frame_id, stamp_ns)
    }

    /// People also publish a static transform to `map`, only so that RViz shows something.
    fn moves_in(&self, frame: &str) -> bool {
        let vehicle = &self.settings[self.sensor].frames.vehicle_frame;
        match self.pose_in(frame, NEVER_NS) {
            Err(missing) => missing.is_connected(),
            Ok(_) => {
                self.transforms.at(vehicle, frame, NEVER_NS).is_err_and(|it| it.is_connected())
            }
        }
    }

    /// A recording seldom starts or ends between two transforms, so they are continued a little.
    fn pose_near(&self, frame: &str) -> Result<Option<Pose>> {
        const STEP_NS: i64 = SECOND_NS / 25;
        match self.pose_in(frame, self.stamp_ns) {
            Ok(pose) => return Ok(Pose::from_rows(pose.rows())),
            Err(missing) => ensure!(
                missing.is_connected(),
                "no transform joins {:?} to {frame:?}; name another {}, or give {}",
                self.frame_id.unwrap_or_default(),
                option("fixed_frame"),
                option_with("poses", "odometry")
            ),
        }
        let after = |steps: i64| {
            let stamp_ns =
                Some(self.stamp_ns.saturating_add(steps * STEP_NS)).filter(|&it| it != 0);
            Pose::from_rows(self.pose_in(frame, stamp_ns?).ok()?.rows())
        };
        Ok([1, -1, 2, -2, 3, -3].into_iter().find_map(|steps: i64| {
            Some(after(steps)?.towards(&after(steps + steps.signum())?, -steps.abs() as f64))
        }))
    }
}

/// Whether a frame mostly travels along its own z axis.
fn travels_along_z(poses: &[Pose]) -> bool {
    let steps = poses.windows(2).map(|pair| (pair[0].inverse() * pair[1]).translation());
    steps.map(|[x, y, z]| z.abs() - x.hypot(y)).sum::<f64>() >= 0.0
}
