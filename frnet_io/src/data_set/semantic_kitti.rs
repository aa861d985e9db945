//! SemanticKITTI's layout. Each sensor has a sequence for each part of the drive.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::{Files, GrowingFile};
use super::manifest::{Manifest, SequenceFacts};
use super::places::{NOTES, is_sequence, name_of};
use super::sweep::{DataSetSweep, Point, frame_line, isometry, little_endian, scaled};
use crate::Provenance;
use crate::error::Result;
use crate::formats::instance_bits;

/// There is no camera, so its frame is the LiDAR's. KITTI's readers want all four.
const CALIBRATED: [&str; 5] = ["P0", "P1", "P2", "P3", "Tr"];
const IDENTITY: &str = "1 0 0 0 0 1 0 0 0 0 1 0";

pub struct SemanticKitti {
    first: PathBuf,
    /// Otherwise the numbers after the first's may be meant for other drives.
    may_count_on: bool,
    /// The folders of the earlier run that have no new sequence yet, the last first.
    spare: Vec<PathBuf>,
    /// By sensor.
    open: BTreeMap<usize, Sequence>,
    /// Their manifests say "incomplete" until the drive's end.
    closed: Vec<(PathBuf, Manifest)>,
}

struct Sequence {
    folder: PathBuf,
    manifest: Manifest,
    facts: SequenceFacts,
    poses: GrowingFile,
    times: GrowingFile,
    frames: GrowingFile,
}

impl SemanticKitti {
    /// Takes what `sequences_of_run` gave.
    pub fn new(output: &Path, mut spare: Vec<PathBuf>) -> Self {
        let (first, (open, closed)) = (spare[0].clone(), Default::default());
        spare.reverse();
        Self { first, may_count_on: !is_sequence(output), spare, open, closed }
    }

    pub fn add(&mut self, files: &Files, sweep: &DataSetSweep, points: &[Point]) -> Result<()> {
        let mut sequence = match self.open.remove(&sweep.sensor) {
            Some(sequence) if sequence.facts.part == sweep.part => sequence,
            ended => {
                self.closed.extend(ended.map(|ended| ended.close(files)).transpose()?);
                Sequence::begin(self.next_folder(files), name_of(&self.first), files, sweep)?
            }
        };
        let added = sequence.add(files, sweep, points);
        self.open.insert(sweep.sensor, sequence);
        added
    }

    fn next_folder(&mut self, files: &Files) -> PathBuf {
        let first = name_of(&self.first);
        let name = |step: u64| match self.may_count_on {
            true => format!("{step:02}"),
            false => format!("{first}-{step}"),
        };
        let taken = (self.open.len() + self.closed.len()) as u64;
        let mut folders = (taken..).map(|step| self.first.with_file_name(name(step)));
        let is_free = |folder: &PathBuf| !folder.exists() && !files.place_of(folder).exists();
        self.spare.pop().or_else(|| folders.find(is_free)).unwrap_or_default()
    }

    pub fn finish(mut self, files: &Files, provenance: &Provenance) -> Result<()> {
        for sequence in self.open.into_values() {
            self.closed.push(sequence.close(files)?);
        }
        // The first sequence's stands for the run, so it is written last.
        self.closed.sort_by_key(|(folder, _)| *folder == self.first);
        for (folder, mut manifest) in self.closed {
            manifest.is_complete = !provenance.partial;
            files.write_manifest(&folder, &manifest, provenance)?;
        }
        Ok(())
    }
}

impl Sequence {
    fn begin(
        folder: PathBuf,
        begun_in: String,
        files: &Files,
        sweep: &DataSetSweep,
    ) -> Result<Self> {
        let facts = SequenceFacts {
            begun_in,
            sensor: files.options.sensors[sweep.sensor].clone(),
            part: sweep.part,
            first_stamp_ns: sweep.stamp_ns,
            first_pose: sweep.pose,
        };
        let mut manifest = files.new_manifest();
        manifest.sequence = Some(facts.clone());
        files.write_manifest(&folder, &manifest, &files.options.provenance)?;
        let [calibration, poses, times, frames] = NOTES.map(|name| folder.join(name));
        let lines = CALIBRATED.map(|name| format!("{name}: {IDENTITY}\n"));
        files.write(&calibration, lines.concat().as_bytes())?;
        let [poses, times, frames] =
            [poses, times, frames].map(|it| GrowingFile::create(files.place_of(&it)));
        Ok(Self { folder, manifest, facts, poses: poses?, times: times?, frames: frames? })
    }

    fn add(&mut self, files: &Files, sweep: &DataSetSweep, points: &[Point]) -> Result<()> {
        let label = |point: &Point| (instance_bits(point.instance) | point.id).to_le_bytes();
        let labels = points.iter().flat_map(label).collect();
        let values = points.iter().flat_map(|&Point { position: [x, y, z], intensity, .. }| {
            [x, y, z, scaled(intensity, 1.0)]
        });
        let number = self.manifest.sweeps;
        let (sweep_file, label_file) =
            (format!("velodyne/{number:06}.bin"), format!("labels/{number:06}.label"));
        files.write(&self.folder.join(&sweep_file), &little_endian(values))?;
        files.write_labels(&self.folder.join(&label_file), labels)?;
        self.frames.append(&frame_line(sweep, &sweep_file, &label_file))?;

        let pose = isometry(self.facts.first_pose).inv_mul(&isometry(sweep.pose)).to_matrix();
        let numbers = (0..12).map(|index| format!("{:.9}", pose[(index / 4, index % 4)]));
        self.poses.append(&(Vec::from_iter(numbers).join(" ") + "\n"))?;
        let seconds = sweep.stamp_ns.saturating_sub(self.facts.first_stamp_ns) as f64 / 1e9;
        self.times.append(&format!("{seconds:.9}\n"))?;
        self.manifest.sweeps += 1;
        Ok(())
    }

    fn close(mut self, files: &Files) -> Result<(PathBuf, Manifest)> {
        self.poses.finish(files)?;
        self.times.finish(files)?;
        self.frames.finish(files)?;
        self.manifest.files = 2 * self.manifest.sweeps + NOTES.len() as u64;
        Ok((self.folder, self.manifest))
    }
}
