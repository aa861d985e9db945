//! Prints the figures of `docs/background/drives.md`, which says how to run it.
//!
//! The arguments are pairs of a drive in SemanticKITTI's layout and a folder of the `.pcd` files
//! that `frnet segment` made of it, with Autoware's classes. A drive without truth is only timed.

mod clip;
mod scores;

use std::path::Path;

use clip::{Clip, Result};
use frnet_scene::{
    Drive, Finished, Kind, Kinds, Location, MapOptions, MapPoint, Odometry, Options, Panoptic,
    Pose, Step, Sweep,
};
use rustix::time::{ClockId, clock_gettime};
use scores::{Overlaps, PEDESTRIAN, VEHICLE, Voxels};

fn kinds() -> Kinds {
    let kinds =
        [Kind::Ground, Kind::Vehicle, Kind::Static, Kind::Static, Kind::Person, Kind::Rider];
    let kind =
        |class| scores::group_of_class(class).map_or(Kind::Static, |it| kinds[usize::from(it)]);
    Kinds::new((0..25).map(kind).chain([Kind::Noise]))
}

fn thread_milliseconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 * 1e-6
}

/// The poses, and the milliseconds for each sweep.
fn find_poses(sweeps: &[Sweep]) -> (Vec<Pose>, f64) {
    let (mut odometry, mut poses, start) = (Odometry::new(kinds()), vec![], thread_milliseconds());
    for (index, sweep) in sweeps.iter().enumerate() {
        match odometry.step(sweep) {
            Step::Found(pose) => poses.push(pose),
            Step::Lost(pose, cause) => {
                println!("odometry lost its way at sweep {index}: {cause}");
                poses.push(pose);
            }
            Step::Skipped => poses.push(poses.last().copied().unwrap_or(Pose::identity())),
        }
    }
    (poses, (thread_milliseconds() - start) / sweeps.len() as f64)
}

struct Run {
    sweeps: Vec<Finished<()>>,
    map: Vec<MapPoint>,
    /// For each sweep.
    milliseconds: f64,
}

fn run(mut sweeps: Vec<Sweep>, poses: &[Pose], vote: bool) -> Result<Run> {
    sweeps.iter_mut().zip(poses).for_each(|(sweep, &pose)| sweep.location = Location::Given(pose));
    let options =
        Options { vote, objects: true, map: Some(MapOptions::default()), checked_sensor: Some(0) };
    let (mut finished, mut map, start) = (vec![], vec![], thread_milliseconds());
    let mut drive = Drive::new(kinds(), options, None)?;
    for sweep in sweeps {
        finished.extend(drive.push(sweep, ())?);
    }
    let ending = drive.finish()?;
    finished.extend(ending.sweeps);
    for tile in ending.map.into_iter().flatten() {
        map.extend(tile?.points);
    }
    let milliseconds = (thread_milliseconds() - start) / finished.len() as f64;
    Ok(Run { sweeps: finished, map, milliseconds })
}

/// The scores of one way to run the clips.
struct Row {
    overlaps: Overlaps,
    voxels: Voxels,
    panoptic: Panoptic,
}

impl Row {
    fn new() -> Self {
        let panoptic = Panoptic::new(Panoptic::MIN_POINTS);
        Self { overlaps: Overlaps::default(), voxels: Voxels::default(), panoptic }
    }

    fn add(&mut self, run: &Run, truth: &[Vec<u32>]) -> Result<()> {
        self.voxels.add(&run.sweeps, truth, &run.map);
        self.panoptic.start_drive();
        for (finished, truth) in run.sweeps.iter().zip(truth) {
            self.overlaps.add(truth, &finished.sweep.labels);
            self.panoptic.add(&scores::true_segments(truth), &scores::found_segments(finished))?;
        }
        Ok(())
    }

    fn print(&self, name: &str) {
        let ([left, lost, thin], vehicles) = (self.voxels.errors(), self.panoptic.score(VEHICLE));
        println!(
            "  {name:22} IoU {:.3}, vehicle {:.3}, pedestrian {:.3} | left {left:4.1} %, lost \
             {lost:.2} %, of poles {thin:.1} % | PQ {:.3} ({} matched, {} spurious, {} missed)",
            self.overlaps.mean(),
            self.overlaps.iou(VEHICLE),
            self.overlaps.iou(PEDESTRIAN),
            vehicles.quality().unwrap_or(0.0),
            vehicles.matched,
            vehicles.spurious,
            vehicles.missed,
        );
    }
}

const WAYS: [&str; 5] =
    ["no vote", "vote", "vote, our odometry", "true classes", "true classes, vote"];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut totals = WAYS.map(|_| Row::new());
    for [drive, labelled] in arguments.as_chunks().0 {
        let Clip { sweeps, truth, poses } = Clip::read(Path::new(drive), Path::new(labelled))?;
        let (found, odometry_time) = find_poses(&sweeps);
        let ours = run(sweeps.clone(), &found, true)?;
        println!(
            "{drive}: odometry {odometry_time:.1} ms, the rest {:.1} ms a sweep",
            ours.milliseconds
        );
        let (Some(last), Some(found), false) = (poses.last(), found.last(), truth.is_empty())
        else {
            continue;
        };
        let [x, y, z] = (last.inverse() * *found).translation();
        println!("  the last pose is off by {:.3} m", x.hypot(y).hypot(z));
        let corrected = sweeps.iter().zip(&truth).map(|(sweep, truth)| Sweep {
            labels: truth.iter().copied().map(scores::class_of_truth).collect(),
            scores: vec![],
            ..sweep.clone()
        });
        let runs = [
            run(sweeps.clone(), &poses, false)?,
            run(sweeps.clone(), &poses, true)?,
            ours,
            run(corrected.clone().collect(), &poses, false)?,
            run(corrected.collect(), &poses, true)?,
        ];
        for ((name, run), total) in WAYS.iter().zip(&runs).zip(&mut totals) {
            let mut row = Row::new();
            row.add(run, &truth)?;
            row.print(name);
            total.add(run, &truth)?;
        }
    }
    println!("all clips");
    WAYS.iter().zip(&totals).for_each(|(name, total)| total.print(name));
    Ok(())
}
