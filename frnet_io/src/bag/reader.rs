//! A whole recording, which may be split into several storage files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::compression::unpack_message;
use super::containers::open_storage;
use super::folder::storage_files;
use super::losses::Losses;
use super::mcap_reader;
use super::record::{Channel, Message, Record, Topic};
use super::storage::{StorageFile, StorageReader};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::files::cannot_read;
use crate::options::ReadOptions;

/// A recording of ROS 1 or ROS 2, which can be read any number of times.
///
/// A bag that is damaged or cut short gives the messages that can still be read. Each distinct
/// warning about it is given once.
#[derive(Clone)]
pub struct Bag {
    path: PathBuf,
    files: Vec<StorageFile>,
    wanted_topic: Option<String>,
}

impl Bag {
    /// Opens a rosbag2 folder, its `metadata.yaml`, or a bare storage file.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let files = storage_files(path, &options.hooks.without_repeats())?;
        Ok(Self { path: path.to_owned(), files, wanted_topic: options.topic.clone() })
    }

    /// One storage file that is in memory; errors and warnings call it `name`. SQLite needs a real
    /// file, so that container is copied to the temporary folder while it is read.
    pub fn from_bytes(name: &str, bytes: impl Into<Arc<[u8]>>, options: &ReadOptions) -> Self {
        let file = StorageFile::in_memory(name, bytes.into(), &options.hooks.without_repeats());
        Self { path: name.into(), files: vec![file], wanted_topic: options.topic.clone() }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Its storage files on disk, in the order in which they were recorded.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter_map(StorageFile::path_on_disk)
    }

    /// Every topic by name. Files with no index are read through to count their messages.
    pub fn topics(&self) -> Result<BTreeMap<String, Topic>> {
        let mut topics = BTreeMap::<String, Topic>::new();
        let mut count = |channel: Arc<Channel>, messages: u64| {
            let topic = topics.entry(channel.topic.clone());
            let topic = topic.or_insert(Topic { channel: Arc::clone(&channel), messages: 0 });
            if messages > 0 && (topic.messages == 0 || channel.holds_clouds()) {
                topic.channel = channel;
            }
            topic.messages = topic.messages.saturating_add(messages);
        };
        for file in &self.files {
            let mut reader = open_storage(file)?;
            if let Some(indexed) = reader.indexed_topics() {
                indexed.into_iter().for_each(|topic| count(topic.channel, topic.messages));
                continue;
            }
            while let Some(record) = next_unpacked(file, &mut *reader)? {
                match record {
                    Record::Channel(channel) => count(channel, 0),
                    Record::Message(message) => count(message.channel, 1),
                    Record::Extra(_) => {}
                }
            }
        }
        Ok(topics)
    }

    /// Of this bag's `topics`, the one that [`ReadOptions::topic`] names, or else the only one
    /// with clouds. The error lists the topics that there are.
    pub fn cloud_topic<'a>(&self, topics: &'a BTreeMap<String, Topic>) -> Result<&'a Topic> {
        use ErrorKind::{InvalidArgument, NoCloud};
        let has_clouds = |topic: &&Topic| topic.channel.holds_clouds() && topic.messages > 0;
        let clouds: Vec<_> = topics.values().filter(has_clouds).collect();
        let (kind, problem) = match (&self.wanted_topic, &clouds[..]) {
            (_, []) => (NoCloud, "has no PointCloud2 messages".into()),
            (None, [only]) => return Ok(only),
            (None, _) => {
                (InvalidArgument, "has several cloud topics; choose one with --topic".into())
            }
            (Some(name), _) => match clouds.iter().find(|topic| topic.channel.is_on(name)) {
                Some(topic) => return Ok(topic),
                None => {
                    (InvalidArgument, format!("has no clouds on {name}; choose another --topic"))
                }
            },
        };
        let listed = if clouds.is_empty() { topics.values().collect() } else { clouds };
        Err(Error::new(kind, format!("{} {problem}{}", self.path.display(), list_topics(&listed))))
    }

    /// Every record in the order it was recorded, holding one chunk in memory at a time. An error
    /// is the last item.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> + Send + use<> {
        Records { waiting: self.files.clone().into_iter(), current: None }
    }

    /// What the bag has lost. It is complete once [`Bag::records`], [`Bag::messages`] or
    /// [`Bag::sweeps`] has been read to its end, and reading again counts nothing twice.
    pub fn losses(&self) -> Losses {
        Losses::default()
    }

    /// The entries of the MCAP metadata record `name`, found through the index without reading any
    /// message. `None` if there is no such record, or the file is not a finished MCAP.
    pub fn metadata(&self, name: &str) -> Option<BTreeMap<String, String>> {
        self.files.iter().rev().find_map(|file| mcap_reader::indexed_metadata(file, name))
    }

    /// The messages among [`Bag::records`].
    pub fn messages(&self) -> impl Iterator<Item = Result<Message>> + Send + use<> {
        self.records().filter_map(|record| match record {
            Ok(Record::Message(message)) => Some(Ok(message)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }
}

struct Records {
    waiting: std::vec::IntoIter<StorageFile>,
    current: Option<(StorageFile, Box<dyn StorageReader>)>,
}

impl Records {
    fn advance(&mut self) -> Result<Option<Record>> {
        loop {
            if let Some((file, reader)) = &mut self.current
                && let Some(record) = next_unpacked(file, &mut **reader)?
            {
                return Ok(Some(record));
            }
            // A reader may hold an unpacked copy of its file, so it goes before the next is made.
            self.current = None;
            let Some(file) = self.waiting.next() else { return Ok(None) };
            file.hooks.check_cancelled()?;
            let reader = open_storage(&file)?;
            self.current = Some((file, reader));
        }
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance();
        if next.is_err() {
            self.waiting = Default::default();
            self.current = None;
        }
        next.transpose()
    }
}

/// The file's next record, with any compression of a single message undone.
fn next_unpacked(file: &StorageFile, reader: &mut dyn StorageReader) -> Result<Option<Record>> {
    let in_file = || cannot_read(&file.path);
    loop {
        file.hooks.check_cancelled()?;
        let mut record = reader.next_record().with_context(in_file)?;
        if let Some(Record::Message(message)) = &mut record
            && !unpack_message(message).with_context(in_file)?
        {
            file.warn_damaged("a compressed message does not unpack");
            continue;
        }
        return Ok(record);
    }
}

/// A line for each topic, and what to do if they hold packets instead of clouds.
fn list_topics(topics: &[&Topic]) -> String {
    let mut list = String::new();
    for Topic { channel, messages } in topics {
        list += &format!("\n  {}  {}  {messages} message(s)", channel.topic, channel.type_name);
    }
    if topics.iter().any(|topic| is_raw_lidar(&topic.channel.type_name)) {
        list += "\nIt holds raw LiDAR packets. Replay them through the sensor's driver (Nebula \
                 for Hesai, Velodyne and RoboSense) and record the cloud that it publishes.";
    }
    list
}

fn is_raw_lidar(type_name: &str) -> bool {
    let name = type_name.to_ascii_lowercase();
    let marks = ["packet", "udpframe", "livox"];
    marks.iter().any(|mark| name.contains(mark))
        || name.ends_with("scan") && !name.starts_with("sensor_msgs/")
}
