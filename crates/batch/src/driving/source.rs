//! A drive on disk: its sweeps in order, and its poses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use frnet_core::{TransformBuffer, Transforms};
use frnet_io::{
    Bag, BagTransforms, Header, Hooks, InputFiles, InputIdentity, InputKind, Message, Provenance,
    RecordedDrive, Sweep, SweepFolder, Topic, read_stated, sha256,
};

use crate::batch::Batch;
use crate::drive::{Locator, Poses};
use crate::topics::{find_topics, transforms_of};
use crate::work::{Form, Item, find_sweeps, is_same_place};

/// A sweep's turn.
pub struct Reading {
    pub sensor: usize,
    /// Its file's name, or its topic.
    pub source: String,
    pub frame: u64,
    pub input: Result<Sweep>,
    /// As of this sweep.
    pub transforms: Rc<dyn Transforms>,
}

/// An error ends the drive.
pub type Readings<'a> = Box<dyn Iterator<Item = Result<Reading>> + 'a>;

pub enum Source {
    Folder(SweepFolder),
    Bag {
        bag: Bag,
        /// By sensor, with its transforms. One whose topic the bag lacks has none.
        topics: Vec<Option<(Topic, BagTransforms)>>,
    },
}

impl Source {
    pub fn open(batch: &Batch, item: &Item) -> Result<Self> {
        if item.is_bag() {
            let bag = Bag::open(&item.input, &batch.spec.read_options())?;
            let topics = bag.topics()?;
            return Self::of_bag(batch, bag, &topics);
        }
        ensure!(
            batch.sensors.len() == 1,
            "`lidars` names several sensors, and a folder has no topic to tell which is its own; \
             give that sensor's values as options"
        );
        let quiet = Hooks::default().on_warning(|_| {});
        let hooks =
            if let Form::Map { .. } = item.form { batch.spec.read_options().hooks } else { quiet };
        let mut found = find_sweeps(&batch.spec, &item.input, &hooks)?;
        let folder_of = |path: &Path| path.parent().unwrap_or(path).to_owned();
        let mut folder = item.input.clone();
        if let Form::Map { .. } = item.form {
            // An earlier map may lie among the sweeps.
            if Provenance::read(&item.output).is_some_and(|it| it.options.contains_key("--voxel")) {
                found.retain(|(path, _)| !is_same_place(path, &item.output));
            }
            folder = found.first().map_or(folder, |(path, _)| folder_of(path));
            let is_other = |(path, kind): &&(PathBuf, InputKind)| {
                *kind != InputKind::Cloud || folder_of(path) != folder
            };
            if let Some((other, _)) = found.iter().find(is_other) {
                InputKind::of(other)?;
                bail!(
                    "a map is of one drive, but this folder also holds {}; name one bag, or one \
                     folder of sweeps",
                    other.display()
                );
            }
        }
        found.retain(|(path, kind)| *kind == InputKind::Cloud && folder_of(path) == folder);
        ensure!(!found.is_empty(), "{} holds no sweep", folder.display());
        batch.check_label_ids(&found[0].0)?;
        Ok(Self::Folder(SweepFolder::new(&folder, found.into_iter().map(|it| it.0).collect())?))
    }

    pub fn of_bag(batch: &Batch, bag: Bag, all: &BTreeMap<String, Topic>) -> Result<Self> {
        let with_transforms = |(sensor, topic): (_, Option<&Topic>)| {
            let Some(topic) = topic else { return Ok(None) };
            let transforms = transforms_of(batch, sensor, &bag, all, &topic.channel.topic)?;
            Ok(Some((topic.clone(), transforms)))
        };
        let topics = batch.sensors.iter().zip(find_topics(batch, &bag, all)?);
        let topics = topics.map(with_transforms).collect::<Result<_>>()?;
        Ok(Self::Bag { bag, topics })
    }

    /// All that it is read from, but for the files of `--poses`.
    pub fn paths(&self, batch: &Batch) -> Vec<PathBuf> {
        match self {
            Self::Bag { bag, .. } => bag.files().map(PathBuf::from).collect(),
            Self::Folder(folder) => {
                let notes = ["times.txt", "poses.txt", "calib.txt"].map(|name| folder.note(name));
                let labels = folder.sweeps.iter().map(|sweep| batch.label_file(sweep));
                let beside = Vec::from_iter(notes.into_iter().chain(labels).flatten());
                [&folder.sweeps[..], &beside, &folder.recorded.tables].concat()
            }
        }
    }

    /// With `--use-labels`, refuses labels of other classes, and gives what their own run lost.
    pub fn check_stored_labels(&self, batch: &Batch, item: &Item) -> Result<Option<String>> {
        let mut inherited = batch.inherited_loss(item);
        if let Self::Folder(folder) = self {
            for path in &folder.sweeps {
                let sweep = Item::named(path.clone(), item.output.clone(), Form::Bag);
                batch.check_stored_classes(&sweep)?;
                inherited = inherited.or_else(|| batch.inherited_loss(&sweep));
            }
        }
        Ok(inherited)
    }

    /// With `--use-labels`, the record of the run that labelled it.
    pub fn earlier_run(&self, batch: &Batch, item: &Item) -> Option<Provenance> {
        match self {
            Self::Bag { .. } => batch.earlier_run(&item.input),
            Self::Folder(folder) => batch.earlier_run(folder.sweeps.first()?),
        }
    }

    /// Its files as they are now, and its identity. Call it before the sweeps are read.
    pub fn identify(&self, batch: &Batch) -> Result<(InputFiles, InputIdentity)> {
        let files = match self {
            Self::Bag { bag, .. } => InputFiles::of_bag(bag),
            Self::Folder(_) => InputFiles::of_files(self.paths(batch)),
        };
        let mut identity = files.identity(&batch.spec.read_options().hooks)?;
        // Names may hold stamps, and tables hold the names.
        if let Self::Folder(folder) = self {
            let names = Vec::from_iter(folder.sweeps.iter().map(|path| file_name(path))).join("/");
            identity.sha256 = identity.sha256.map(|hash| sha256((hash + &names).as_bytes()));
        }
        Ok((files, identity))
    }

    pub fn expected_sweeps(&self) -> u64 {
        match self {
            Self::Folder(folder) => folder.sweeps.len() as u64,
            Self::Bag { topics, .. } => {
                topics.iter().flatten().map(|it| it.0.messages).fold(0, u64::saturating_add)
            }
        }
    }

    /// How many of the sensor's sweeps came before this one, with those that are missing.
    pub fn turn_of(&self, frame: u64) -> u64 {
        match self {
            Self::Folder(folder) => folder.turns[frame as usize],
            Self::Bag { .. } => frame,
        }
    }

    pub fn read<'a>(&'a self, batch: &'a Batch) -> Readings<'a> {
        match self {
            Self::Bag { bag, topics } => read_bag(bag, topics),
            Self::Folder(folder) => Box::new(folder.sweeps.iter().zip(0..).map(|(path, frame)| {
                let (source, input) = (file_name(path), read_sweep(batch, path));
                let transforms = Rc::new(TransformBuffer::default());
                Ok(Reading { sensor: 0, source, frame, input, transforms })
            })),
        }
    }

    /// The poses, and the stamps of a folder's sweeps if anything gives them.
    pub fn locate(&self, batch: &Batch) -> Result<(Locator, Option<Vec<i64>>)> {
        let options = &batch.spec.drive;
        let mut file = options.poses_file().map(PathBuf::from);
        let mut calibration = options.pose_files().into_iter().nth(1);
        let (mut lead, mut lead_frame) = (0, String::new());
        let (count, mut stamps) = match self {
            Self::Folder(folder) => {
                calibration = calibration.or(folder.note("calib.txt"));
                let own = folder.note("poses.txt").filter(|_| options.poses.is_none());
                if let Some(own) = own.as_ref().filter(|_| calibration.is_none()) {
                    log::warn!(
                        "not using {}, which has no calib.txt beside it; name it with --poses if \
                         its poses are the LiDAR's",
                        own.display()
                    );
                }
                file = file.or(own.filter(|_| calibration.is_some()));
                (folder.sweeps.len(), folder.stamps_ns.clone())
            }
            Self::Bag { bag, topics } => {
                lead = topics.iter().position(Option::is_some).unwrap_or(0);
                let mut stamps = Vec::new();
                let mut messages = bag.messages();
                // A file needs all of the stamps, and other sensors need the leading one's frame.
                while (file.is_some() || topics.len() > 1 && lead_frame.is_empty())
                    && let Some(message) = messages.next().transpose()?
                {
                    if topics[lead].as_ref().is_some_and(|(topic, _)| is_cloud_on(topic, &message))
                    {
                        let header = message.cloud().ok().map(|(header, _)| header);
                        let last = stamps.last().copied().unwrap_or(0);
                        stamps.push(header.as_ref().map_or(last, Header::stamp_ns));
                        if let Some(header) = header.filter(|_| lead_frame.is_empty()) {
                            lead_frame = header.frame_id;
                        }
                    }
                }
                (stamps.len(), Some(stamps).filter(|stamps| !stamps.is_empty()))
            }
        };
        let locator = match (file, &options.fixed_frame) {
            (Some(file), _) => {
                let is_named = options.poses.is_some();
                Locator::from_file(&file, is_named, calibration.as_deref(), count, &mut stamps)?
            }
            (None, Some(frame)) => Locator::new(Poses::Fixed(frame.clone())),
            (None, None) if options.asks_for_odometry() => Locator::new(Poses::Odometry),
            (None, None) => match self {
                Self::Folder(SweepFolder {
                    recorded: RecordedDrive { poses: Some(poses), tables, .. },
                    ..
                }) => Locator::from_table(&tables[0], poses)?,
                _ => Locator::new(Poses::Any),
            },
        };
        Ok((locator.led_by(lead, lead_frame), stamps))
    }
}

fn is_cloud_on(topic: &Topic, message: &Message) -> bool {
    message.channel.topic == topic.channel.topic && message.channel.holds_clouds()
}

fn read_bag<'a>(bag: &'a Bag, topics: &'a [Option<(Topic, BagTransforms)>]) -> Readings<'a> {
    let mut sensors = Vec::from_iter(topics.iter().enumerate().filter_map(|(sensor, own)| {
        own.as_ref().map(|(topic, transforms)| (sensor, topic, Rc::new(transforms.clone()), 0))
    }));
    Box::new(bag.messages().flat_map(move |message| {
        let message = match message {
            Ok(message) => message,
            Err(error) => return vec![Err(error.into())],
        };
        let mut readings = Vec::new();
        for &mut (sensor, topic, ref mut transforms, ref mut count) in &mut sensors {
            // This copies them only while an earlier reading is still waiting.
            Rc::make_mut(transforms).observe(&message);
            if is_cloud_on(topic, &message) {
                let (source, input) = (topic.channel.topic.clone(), sweep_in(&message));
                let transforms = transforms.clone();
                readings.push(Ok(Reading { sensor, source, frame: *count, input, transforms }));
                *count += 1;
            }
        }
        readings
    }))
}

fn sweep_in(message: &Message) -> Result<Sweep> {
    let ((header, cloud), mut sweep) = (message.owned_cloud()?, Sweep::default());
    (sweep.header, sweep.cloud) = (Some(header), cloud);
    Ok(sweep)
}

fn read_sweep(batch: &Batch, path: &Path) -> Result<Sweep> {
    let (cloud, stated) = read_stated(path, &batch.spec.read_options())?;
    let mut sweep = Sweep::default();
    (sweep.cloud, sweep.stated) = (batch.with_stored_labels(path, cloud)?, stated);
    Ok(sweep)
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
