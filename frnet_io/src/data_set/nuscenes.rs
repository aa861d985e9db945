//! nuScenes' tables and lidarseg, in T4's folders, so that the tools of both open them.
//!
//! Each part of the drive is a scene, and every sweep is a key frame. A sweep's `ego_pose` is the
//! pose of its own frame, so every sensor is calibrated at the origin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::files::{Files, GrowingFile};
use super::places::{FRAMES, MAP_MASK, VERSION};
use super::sweep::{
    DataSetBox, DataSetSweep, Point, Rows, frame_line, isometry, little_endian, scaled,
};
use crate::error::{Result, error};
use crate::{Provenance, sha256};

/// The tables, the mask and the list of frames.
const OTHER_FILES: u64 = 16;
const INTENSITY_MAX: f64 = 255.0;
/// What T4 has for a sensor without rings.
const NO_RING: f32 = -1.0;

/// A JSON array that is written a record at a time.
struct Table {
    file: GrowingFile,
    is_empty: bool,
    /// The last record of each chain, which waits for the token of its `next`.
    ends: BTreeMap<u64, Value>,
}

impl Table {
    fn push(&mut self, record: &Value) -> Result<()> {
        let before = if std::mem::take(&mut self.is_empty) { "[" } else { "," };
        self.file.append(&format!("{before}\n{record}"))
    }

    fn link(&mut self, chain: u64, mut record: Value) -> Result<()> {
        (record["prev"], record["next"]) = ("".into(), "".into());
        if let Some(mut previous) = self.ends.remove(&chain) {
            (record["prev"], previous["next"]) =
                (previous["token"].clone(), record["token"].clone());
            self.push(&previous)?;
        }
        self.ends.insert(chain, record);
        Ok(())
    }

    fn end_chains(&mut self) -> Result<()> {
        std::mem::take(&mut self.ends).values().try_for_each(|record| self.push(record))
    }
}

#[derive(Default)]
pub struct NuScenes {
    tables_folder: PathBuf,
    root: PathBuf,
    tables: BTreeMap<&'static str, Table>,
    /// `None` until the first sweep.
    frames: Option<GrowingFile>,
    /// The records of the open scene and of its instances, which change until it ends.
    scene: Option<(u32, Value)>,
    instances: BTreeMap<u32, Value>,
    samples: u64,
    /// The sensors and the instances that the last sample has.
    sample_sensors: BTreeSet<usize>,
    sample_instances: BTreeSet<u32>,
    /// By sensor.
    sweeps: BTreeMap<usize, u64>,
}

impl NuScenes {
    pub fn new(root: &Path, files: &Files) -> Self {
        Self {
            tables_folder: files.place_of(&root.join(VERSION)),
            root: root.into(),
            ..Self::default()
        }
    }

    fn table(&mut self, name: &'static str) -> Result<&mut Table> {
        use std::collections::btree_map::Entry;
        Ok(match self.tables.entry(name) {
            Entry::Occupied(table) => table.into_mut(),
            Entry::Vacant(place) => {
                let file = GrowingFile::create(self.tables_folder.join(format!("{name}.json")))?;
                place.insert(Table { file, is_empty: true, ends: BTreeMap::new() })
            }
        })
    }

    pub fn add(&mut self, files: &Files, sweep: &DataSetSweep, points: &[Point]) -> Result<()> {
        if self.frames.is_none() {
            self.frames = Some(GrowingFile::create(files.place_of(&self.root.join(FRAMES)))?);
            files.write_manifest(&self.root, &files.new_manifest(), &files.options.provenance)?;
        }
        let (sensor, channel) = (sweep.sensor, channel(files, sweep.sensor));
        let number = self.sweeps.get(&sensor).copied().unwrap_or(0);
        let token = |table| token(files, table, format_args!("{sensor} {number}"));
        let sweep_token = token("sample_data");
        let sweep_file = format!("data/{channel}/{number:06}.pcd.bin");
        let label_file = format!("lidarseg/{VERSION}/{sweep_token}_lidarseg.bin");
        let values =
            points.iter().flat_map(|&Point { position: [x, y, z], intensity, ring, .. }| {
                [x, y, z, scaled(intensity, INTENSITY_MAX), ring.unwrap_or(NO_RING)]
            });
        files.write(&self.root.join(&sweep_file), &little_endian(values))?;
        let ids = points.iter().map(|point| point.id as u8).collect();
        files.write_labels(&self.root.join(&label_file), ids)?;
        let line = frame_line(sweep, &sweep_file, &label_file);
        self.frames.iter_mut().try_for_each(|frames| frames.append(&line))?;
        self.sweeps.insert(sensor, number + 1);

        let timestamp = sweep.stamp_ns / 1000;
        let sample = self.sample_for(files, sweep, timestamp)?;
        let (translation, rotation) = parts_of(sweep.pose);
        self.table("ego_pose")?.push(&json!({
            "token": token("ego_pose"), "timestamp": timestamp,
            "translation": translation, "rotation": rotation,
        }))?;
        let record = json!({
            "token": sweep_token, "sample_token": sample, "ego_pose_token": token("ego_pose"),
            "calibrated_sensor_token": self::token(files, "calibrated_sensor", sensor),
            "timestamp": timestamp, "filename": sweep_file, "fileformat": "pcd.bin",
            "is_key_frame": true, "width": 0, "height": 0,
        });
        self.table("sample_data")?.link(sensor as u64, record)?;
        // nuScenes' tools look a sweep's labels up by the sweep's own token.
        self.table("lidarseg")?.push(&json!({
            "token": sweep_token, "sample_data_token": sweep_token, "filename": label_file,
        }))?;
        sweep.boxes.iter().try_for_each(|found| self.annotate(files, &sample, found))
    }

    /// The token of the sweep's sample. A sample takes one sweep of each sensor.
    fn sample_for(
        &mut self,
        files: &Files,
        sweep: &DataSetSweep,
        timestamp: i64,
    ) -> Result<String> {
        if self.scene.as_ref().is_some_and(|(part, _)| *part != sweep.part) {
            self.end_scene()?;
        }
        if self.scene.is_some() && self.sample_sensors.insert(sweep.sensor) {
            return Ok(token(files, "sample", self.samples));
        }
        self.samples += 1;
        self.sample_sensors = [sweep.sensor].into();
        self.sample_instances.clear();
        let sample = token(files, "sample", self.samples);
        let (_, scene) = self.scene.get_or_insert_with(|| {
            let labels = files.new_manifest().labels;
            let scene = json!({
                "token": token(files, "scene", &sample), "log_token": token(files, "log", 0),
                "name": format!("scene-{:04}", sweep.part), "description": format!("Labels: {labels}"),
                "first_sample_token": sample,
            });
            (sweep.part, scene)
        });
        count(&mut scene["nbr_samples"]);
        scene["last_sample_token"] = sample.as_str().into();
        let record =
            json!({"token": sample, "timestamp": timestamp, "scene_token": scene["token"]});
        self.table("sample")?.link(0, record)?;
        Ok(sample)
    }

    fn annotate(&mut self, files: &Files, sample: &str, found: &DataSetBox) -> Result<()> {
        if !self.sample_instances.insert(found.instance) {
            return Ok(());
        }
        let own = token(files, "sample_annotation", format_args!("{sample} {}", found.instance));
        let instance = self.instances.entry(found.instance).or_insert_with(|| {
            json!({
                "token": token(files, "instance", &own), "first_annotation_token": own,
                "instance_name": found.instance.to_string(),
            })
        });
        let category = files.options.label_ids.id_of(Some(found.class));
        instance["category_token"] = token(files, "category", category).into();
        instance["last_annotation_token"] = own.as_str().into();
        count(&mut instance["nbr_annotations"]);
        let (translation, rotation) = parts_of(found.pose);
        let [length, width, height] = found.size.map(|side| (f64::from(side) * 1e3).round() / 1e3);
        let record = json!({
            "token": own, "sample_token": sample, "instance_token": instance["token"],
            "attribute_tokens": [], "visibility_token": token(files, "visibility", 0),
            "translation": translation, "rotation": rotation, "size": [width, length, height],
            "num_lidar_pts": found.points, "num_radar_pts": 0,
        });
        self.table("sample_annotation")?.link(found.instance.into(), record)
    }

    fn end_scene(&mut self) -> Result<()> {
        self.tables.values_mut().try_for_each(Table::end_chains)?;
        for instance in std::mem::take(&mut self.instances).values() {
            self.table("instance")?.push(instance)?;
        }
        let scene = self.scene.take();
        scene.map_or(Ok(()), |(_, scene)| self.table("scene")?.push(&scene))
    }

    pub fn finish(mut self, files: &Files, provenance: &Provenance) -> Result<()> {
        let Some(frames) = self.frames.take() else { return Ok(()) };
        frames.finish(files)?;
        self.end_scene()?;
        self.describe(files)?;
        for name in ["attribute", "instance", "sample_annotation"] {
            self.table(name)?;
        }
        for mut table in self.tables.into_values() {
            table.file.append(if table.is_empty { "[]\n" } else { "\n]\n" })?;
            table.file.finish(files)?;
        }
        files.write(&self.root.join(MAP_MASK), &blank_mask()?)?;
        let mut manifest = files.new_manifest();
        manifest.sweeps = self.sweeps.values().sum();
        manifest.files = 2 * manifest.sweeps + OTHER_FILES;
        manifest.is_complete = !provenance.partial;
        files.write_manifest(&self.root, &manifest, provenance)
    }

    /// Fills the tables that do not grow with the drive.
    fn describe(&mut self, files: &Files) -> Result<()> {
        for (index, names) in files.legend.names() {
            self.table("category")?.push(&json!({
                "token": token(files, "category", index), "index": index, "name": names[0],
                "description": names[1..].join(", "),
            }))?;
        }
        for sensor in Vec::from_iter(self.sweeps.keys().copied()) {
            let own = token(files, "sensor", sensor);
            let channel = channel(files, sensor);
            self.table("sensor")?
                .push(&json!({"token": own, "channel": channel, "modality": "lidar"}))?;
            self.table("calibrated_sensor")?.push(&json!({
                "token": token(files, "calibrated_sensor", sensor), "sensor_token": own,
                "translation": [0.0, 0.0, 0.0], "rotation": [1.0, 0.0, 0.0, 0.0],
                "camera_intrinsic": [], "camera_distortion": [],
            }))?;
        }
        self.table("visibility")?.push(&json!({
            "token": token(files, "visibility", 0), "level": "unavailable", "description": "",
        }))?;
        // T4 spells nuScenes' `date_captured` so, and refuses any other key.
        let log = token(files, "log", 0);
        self.table("log")?.push(&json!({
            "token": log, "logfile": files.options.provenance.input.name,
            "vehicle": "", "data_captured": "", "location": "",
        }))?;
        self.table("map")?.push(&json!({
            "token": token(files, "map", 0), "log_tokens": [log],
            "category": "semantic_prior", "filename": MAP_MASK,
        }))
    }
}

/// The same on every run, and different for every input.
fn token(files: &Files, table: &str, key: impl std::fmt::Display) -> String {
    let input = files.options.provenance.input.sha256.as_deref().unwrap_or_default();
    sha256(format!("{input} {table} {key}").as_bytes())[..32].into()
}

/// nuScenes' tools take `LIDAR_TOP` unless they are told otherwise, so that is the first sensor.
fn channel(files: &Files, sensor: usize) -> String {
    let name = files.options.sensors[sensor].to_ascii_uppercase();
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if sensor == 0 { "LIDAR_TOP".into() } else { format!("LIDAR_{sensor}_{name}") }
}

fn count(number: &mut Value) {
    *number = (number.as_u64().unwrap_or(0) + 1).into();
}

/// The translation, and the rotation as w, x, y and z.
fn parts_of(pose: Rows) -> ([f64; 3], [f64; 4]) {
    let [x, y, z, w] = isometry(pose).rotation.coords.into();
    (pose.map(|row| row[3]), [w, x, y, z])
}

/// nuScenes' tools open a picture of the drivable area for every log.
fn blank_mask() -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let written = png::Encoder::new(&mut file, 1, 1).write_header();
    let written = written.and_then(|mut writer| writer.write_image_data(&[0]));
    written.map_err(|why| error!(Unsupported, "cannot draw the map's mask: {why}"))?;
    Ok(file)
}
