//! A whole recording, which may be split into several storage files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::containers::open_storage;
use super::contents::Contents;
use super::folder::Listing;
use super::losses::Losses;
use super::mcap_summary::Summary;
use super::neighbours::first_split_beside;
use super::playback::Playback;
use super::record::{Message, Record, Topic};
use super::storage::{Shared, StorageFile, Surveyed};
use super::topic_choice::choose_cloud_topic;
use crate::error::{Context, ErrorKind, Result};
use crate::files::cannot_read;
use crate::options::ReadOptions;
use crate::ros::Link;

/// A recording of ROS 1 or ROS 2, which can be read any number of times.
///
/// A bag that is damaged or cut short gives the messages that can still be read, and
/// [`Bag::losses`] says what cannot. Each distinct warning about it is given once.
#[derive(Clone)]
pub struct Bag {
    path: PathBuf,
    files: Arc<[StorageFile]>,
    /// By topic, the messages that `metadata.yaml` counts.
    listed_counts: Arc<BTreeMap<String, u64>>,
    wanted_topic: Option<String>,
    surveyed: Arc<Mutex<Option<Arc<[Surveyed]>>>>,
    pub(super) shared: Arc<Shared>,
}

impl Bag {
    /// Opens a rosbag2 folder, its `metadata.yaml`, a folder with the splits of one recording, or
    /// a bare storage file.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let shared = Shared::new(&options.hooks);
        let Listing { files, counts } = Listing::of(path, &shared)?;
        let on_disk = |path| StorageFile { path, in_memory: None, shared: Arc::clone(&shared) };
        let files = files.into_iter().map(on_disk).collect();
        Ok(Self { listed_counts: Arc::new(counts), ..Self::new(path, files, shared, options) })
    }

    /// One storage file that is in memory; errors and warnings call it `name`. SQLite needs a real
    /// file, so that container is copied to the temporary folder while it is read.
    pub fn from_bytes(name: &str, bytes: impl Into<Arc<[u8]>>, options: &ReadOptions) -> Self {
        let shared = Shared::new(&options.hooks);
        let in_memory = Some(bytes.into());
        let file = StorageFile { path: name.into(), in_memory, shared: Arc::clone(&shared) };
        Self::new(name.as_ref(), [file].into(), shared, options)
    }

    fn new(
        path: &Path,
        files: Arc<[StorageFile]>,
        shared: Arc<Shared>,
        options: &ReadOptions,
    ) -> Self {
        Self {
            path: path.to_owned(),
            files,
            listed_counts: Arc::default(),
            wanted_topic: options.topic.clone(),
            surveyed: Arc::default(),
            shared,
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Its storage files on disk, in the order in which they were recorded.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter_map(StorageFile::path_on_disk)
    }

    /// Surveys every file, the first time. A damaged split is a loss while another can be read.
    pub(super) fn surveyed(&self) -> Result<Arc<[Surveyed]>> {
        let mut known = self.surveyed.lock();
        if let Some(surveyed) = &*known {
            return Ok(Arc::clone(surveyed));
        }
        let mut surveyed = Vec::new();
        let mut unreadable = Vec::new();
        for file in self.files.iter() {
            file.check_cancelled()?;
            let survey = || -> Result<Surveyed> {
                let survey = open_storage(file)?.survey()?;
                Ok(Surveyed { file: file.clone(), survey, bytes: file.open()?.length()? })
            };
            match survey().with_context(|| cannot_read(&file.path)) {
                Ok(file) => surveyed.push(file),
                Err(error) => match error.kind() {
                    ErrorKind::Damaged | ErrorKind::UnknownFormat => unreadable.push((file, error)),
                    _ => return Err(error),
                },
            }
        }
        for (file, error) in unreadable {
            if surveyed.is_empty() {
                return Err(error);
            }
            self.shared.ledger.note_missing_file(&file.path, &error.to_string());
        }
        Ok(Arc::clone(known.insert(surveyed.into())))
    }

    /// Every topic by name. Files with no index are read through, once, to count their messages.
    pub fn topics(&self) -> Result<BTreeMap<String, Topic>> {
        let mut topics = BTreeMap::<String, Topic>::new();
        for Surveyed { survey, .. } in self.surveyed()?.iter() {
            for (id, channel) in &survey.channels {
                let messages = survey.counts.get(id).copied().unwrap_or(0);
                let topic = topics.entry(channel.topic.clone());
                let topic = topic.or_insert(Topic { channel: Arc::clone(channel), messages: 0 });
                if messages > 0 && (topic.messages == 0 || channel.holds_clouds()) {
                    topic.channel = Arc::clone(channel);
                }
                topic.messages = topic.messages.saturating_add(messages);
            }
        }
        Ok(topics)
    }

    /// By topic, the most messages that the files or the metadata count.
    pub(super) fn expected_counts(&self) -> Result<BTreeMap<String, u64>> {
        let mut counts = BTreeMap::clone(&self.listed_counts);
        for (name, topic) in self.topics()? {
            let count = counts.entry(name).or_default();
            *count = topic.messages.max(*count);
        }
        Ok(counts)
    }

    /// Of this bag's `topics`, the one that [`ReadOptions::topic`] names, or else the only one
    /// with clouds. A topic and its compressed copies count as one, and the uncompressed one is
    /// taken. The error lists the topics that there are.
    pub fn cloud_topic<'a>(&self, topics: &'a BTreeMap<String, Topic>) -> Result<&'a Topic> {
        choose_cloud_topic(&self.path, topics, self.wanted_topic.as_deref())
    }

    /// Every channel, and then every other record in the order of its log time, however the bag is
    /// stored. Memory does not grow with the bag. An error is the last item.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> + Send + use<> {
        let mut unstarted = Some(self.clone());
        let mut pass = None;
        std::iter::from_fn(move || {
            if let Some(bag) = unstarted.take() {
                match bag.start_playback() {
                    Ok(started) => pass = Some(started),
                    Err(error) => return Some(Err(error)),
                }
            }
            let next = pass.as_mut()?.next_record().transpose();
            if !matches!(next, Some(Ok(_))) {
                pass = None;
            }
            next
        })
    }

    fn start_playback(self) -> Result<Playback> {
        let (files, expected) = (self.surveyed()?, self.expected_counts()?);
        Ok(Playback::new(self.path, self.shared, files, expected))
    }

    /// The messages among [`Bag::records`].
    pub fn messages(&self) -> impl Iterator<Item = Result<Message>> + Send + use<> {
        self.records().filter_map(|record| match record {
            Ok(Record::Message(message)) => Some(Ok(message)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }

    /// What the bag has lost. It is complete once [`Bag::records`], [`Bag::messages`] or
    /// [`Bag::sweeps`] has been read to its end, and reading again counts nothing twice.
    pub fn losses(&self) -> Losses {
        self.shared.ledger.losses()
    }

    /// The entries of the MCAP metadata record `name`, found through the index without reading any
    /// message. `None` if there is no such record, or the file is not a finished MCAP.
    pub fn metadata(&self, name: &str) -> Option<BTreeMap<String, String>> {
        self.files.iter().rev().find_map(|file| {
            let mut contents = Contents::open(file).ok()?;
            Summary::read(&mut contents)?.metadata(&mut contents, name)
        })
    }

    /// For a later split that was opened alone, the static transforms of its recording's first
    /// split, where recorders put them once. Empty for any other bag, or if that cannot be read.
    pub fn inherited_transforms(&self) -> Vec<Link> {
        let is_bare_file = self.files().eq([self.path()]);
        let first = is_bare_file.then(|| first_split_beside(&self.path)).flatten();
        // What is wrong with that split is no loss of this one.
        let hooks = self.shared.hooks.clone().on_warning(|_| {});
        let options = ReadOptions { hooks, ..ReadOptions::default() };
        let first = first.and_then(|path| Self::open(&path, &options).ok());
        first.and_then(|bag| bag.static_transforms().ok()).unwrap_or_default()
    }

    fn static_transforms(&self) -> Result<Vec<Link>> {
        let topics = self.topics()?.into_values();
        let counts = topics.filter(|t| t.channel.holds_static_transforms()).map(|t| t.messages);
        let count = counts.fold(0, u64::saturating_add);
        let messages = self.messages().map_while(Result::ok);
        let messages = messages.filter(|message| message.channel.holds_static_transforms());
        let links = messages.take(count as usize).flat_map(|m| m.transforms().unwrap_or_default());
        let mut latest = BTreeMap::new();
        for link in links {
            latest.insert(link.child.clone(), link);
        }
        Ok(latest.into_values().collect())
    }
}
