//! Times a drive's arithmetic by its thread's CPU time, for `docs/background/drives.md`.
//!
//! Each argument is a folder of the `.pcd` files that `frnet segment` made of one drive's sweeps,
//! with Autoware's classes.

use std::error::Error;
use std::fs;

use frnet_scene::{Drive, Kinds, Location, MapOptions, Odometry, Options, Step, Sweep};
use rustix::time::{ClockId, clock_gettime};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A name of the right kind for each of Autoware's classes.
fn kinds() -> Kinds {
    Kinds::from_names((0..26).map(|class| match class {
        0..=2 => "road",
        5..=13 => "car",
        15 | 16 => "bicycle",
        17 => "pedestrian",
        25 => "noise",
        _ => "manmade",
    }))
}

fn read_sweep(bytes: &[u8], stamp: i64) -> Result<Sweep> {
    let after =
        |text: &[u8]| Some(bytes.windows(text.len()).position(|it| it == text)? + text.len());
    after(b"FIELDS x y z intensity class_id probability\n").ok_or("a cloud has other fields")?;
    let rows = bytes[after(b"DATA binary\n").ok_or("a cloud is not binary")?..].as_chunks::<21>().0;
    let float = |row: &[u8; 21], at: usize| bytemuck::pod_read_unaligned::<f32>(&row[at..at + 4]);
    let points = rows.iter().map(|row| [0, 4, 8].map(|at| float(row, at))).collect();
    Ok(Sweep {
        intensities: rows.iter().map(|row| float(row, 12)).collect(),
        scores: rows.iter().map(|row| float(row, 17)).collect(),
        ..Sweep::new(points, rows.iter().map(|row| row[16]).collect(), stamp)
    })
}

/// What `work` gives, and adds the milliseconds that it took to `total`.
fn timed<T>(total: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = clock_gettime(ClockId::ThreadCPUTime);
    let result = work();
    let time = clock_gettime(ClockId::ThreadCPUTime) - start;
    *total += time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 * 1e-6;
    result
}

/// The milliseconds that votes, tracks and the map take.
fn time_drive(sweeps: &[Sweep], checked_sensor: Option<u16>) -> Result<f64> {
    let map = Some(MapOptions::default());
    let options = Options { vote: true, objects: true, map, checked_sensor };
    let (mut drive, mut total) = (Drive::new(kinds(), options, None)?, 0.0);
    for sweep in sweeps.iter().cloned() {
        timed(&mut total, || drive.push(sweep, ()).map(drop))?;
    }
    timed(&mut total, || {
        drive.finish()?.map.into_iter().flatten().try_for_each(|it| it.map(drop))
    })?;
    Ok(total)
}

fn main() -> Result<()> {
    for folder in std::env::args().skip(1) {
        let mut files = Vec::from_iter(fs::read_dir(&folder)?.flatten().map(|file| file.path()));
        files.retain(|file| file.extension().is_some_and(|extension| extension == "pcd"));
        files.sort();
        let (mut odometry, mut sweeps, mut odometry_time) = (Odometry::new(kinds()), vec![], 0.0);
        for (index, file) in (0..).zip(&files) {
            let sweep = read_sweep(&fs::read(file)?, index * 100_000_000)?;
            let Step::Found(pose) = timed(&mut odometry_time, || odometry.step(&sweep)) else {
                return Err(format!("odometry lost its way at {}", file.display()).into());
            };
            sweeps.push(Sweep { location: Location::Given(pose), ..sweep });
        }
        let totals = [odometry_time, time_drive(&sweeps, None)?, time_drive(&sweeps, Some(0))?];
        let [odometry, rest, checked] = totals.map(|total| total / sweeps.len() as f64);
        println!(
            "{folder}: odometry {odometry:.1} ms a sweep, the rest {rest:.1} ms, or {checked:.1} ms \
             with the check of given poses"
        );
    }
    Ok(())
}
