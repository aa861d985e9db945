//! Recordings of ROS 1 and ROS 2 as one stream of records, with no ROS installed.

mod compression;
mod folder;
mod mcap_reader;
mod qos;
mod ros1_reader;
mod sink;
mod sqlite_reader;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};

pub use self::folder::{holds_other_inputs, is_bag_folder, is_storage_file, storage_stem};
pub use self::writer::BagWriter;
use crate::console::warn_once;
use crate::interrupt;

/// A topic as one publisher or one file describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Channel {
    pub topic: String,
    pub type_name: String,
    /// `cdr`, `ros1`, or something that can only be copied.
    pub encoding: String,
    /// `ros2msg`, `ros1msg`, `ros2idl`, ...
    pub definition_encoding: String,
    /// Empty if the bag holds none.
    pub definition: Vec<u8>,
    pub metadata: BTreeMap<String, String>,
}

impl Channel {
    pub fn holds_clouds(&self) -> bool {
        crate::ros::short_name(&self.type_name) == crate::ros::POINT_CLOUD
    }

    pub fn holds_transforms(&self) -> bool {
        matches!(self.topic.rsplit('/').next(), Some("tf" | "tf_static"))
            && crate::ros::short_name(&self.type_name) == crate::ros::TRANSFORMS
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub channel: Rc<Channel>,
    pub sequence: u32,
    pub log_time: u64,
    pub publish_time: u64,
    pub data: Vec<u8>,
}

pub enum Record {
    /// Announced even if no message follows, and perhaps more than once.
    Channel(Rc<Channel>),
    Message(Message),
    Attachment(mcap::Attachment<'static>),
    Metadata(mcap::records::Metadata),
}

pub struct Topic {
    pub channel: Rc<Channel>,
    pub messages: u64,
}

/// One storage file. Damage ends or thins its records with a warning; a refusal is an error.
trait Storage {
    fn next_record(&mut self) -> Result<Option<Record>>;

    /// The topics according to the file's own index, if that is whole.
    fn indexed_topics(&mut self) -> Option<Vec<Topic>>;
}

pub struct Bag {
    files: Vec<PathBuf>,
}

impl Bag {
    /// Opens a rosbag2 folder, its `metadata.yaml`, or a bare storage file.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { files: folder::storage_files(path)? })
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Every topic by name. Files with no index are read through to count their messages.
    pub fn topics(&self) -> Result<BTreeMap<String, Topic>> {
        let mut topics = BTreeMap::<String, Topic>::new();
        let mut count = |channel: Rc<Channel>, messages: u64| {
            let topic = topics.entry(channel.topic.clone());
            let topic = topic.or_insert(Topic { channel: Rc::clone(&channel), messages: 0 });
            if messages > 0 && (topic.messages == 0 || channel.holds_clouds()) {
                topic.channel = channel;
            }
            topic.messages = topic.messages.saturating_add(messages);
        };
        for file in &self.files {
            let mut storage = open_storage(file)?;
            if let Some(indexed) = storage.indexed_topics() {
                indexed.into_iter().for_each(|topic| count(topic.channel, topic.messages));
                continue;
            }
            for record in (Records { current: Some((file, storage)), files: [].iter() }) {
                match record? {
                    Record::Channel(channel) => count(channel, 0),
                    Record::Message(message) => count(message.channel, 1),
                    Record::Attachment(_) | Record::Metadata(_) => {}
                }
            }
        }
        Ok(topics)
    }

    /// Every record in the order it was recorded, holding one chunk in memory at a time.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        Records { files: self.files.iter(), current: None }
    }

    pub fn messages(&self) -> impl Iterator<Item = Result<Message>> {
        self.records().filter_map(|record| match record {
            Ok(Record::Message(message)) => Some(Ok(message)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }
}

struct Records<'a> {
    files: std::slice::Iter<'a, PathBuf>,
    current: Option<(&'a Path, Box<dyn Storage>)>,
}

impl Records<'_> {
    fn advance(&mut self) -> Result<Option<Record>> {
        loop {
            interrupt::check()?;
            let Some((path, storage)) = &mut self.current else {
                let Some(path) = self.files.next() else { return Ok(None) };
                self.current = Some((path, open_storage(path)?));
                continue;
            };
            match storage.next_record().with_context(|| cannot_read(path))? {
                Some(Record::Message(mut message)) => {
                    let unpacked = compression::unpack_message(&mut message);
                    if unpacked.with_context(|| cannot_read(path))? {
                        return Ok(Some(Record::Message(message)));
                    }
                    warn_damaged(path, "a compressed message does not unpack");
                }
                Some(record) => return Ok(Some(record)),
                None => self.current = None,
            }
        }
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

fn open_storage(path: &Path) -> Result<Box<dyn Storage>> {
    let open = || -> Result<Box<dyn Storage>> {
        let mut start = Vec::new();
        compression::open_file(path)?.take(32).read_to_end(&mut start)?;
        crate::formats::refuse_lfs_pointer(&start)?;
        if start.starts_with(mcap::MAGIC) {
            Ok(Box::new(mcap_reader::McapReader::open(path)?))
        } else if start.starts_with(sqlite_reader::MAGIC) {
            Ok(Box::new(sqlite_reader::SqliteReader::open(path)?))
        } else if start.starts_with(ros1_reader::MAGIC) {
            Ok(Box::new(ros1_reader::Ros1Reader::open(path)?))
        } else if start.starts_with(b"#ROS") {
            bail!("this ROS 1 bag is older than format 2.0; convert it with `rosbag fix`")
        } else {
            bail!("it is not an MCAP file, a rosbag2 SQLite file or a ROS 1 bag")
        }
    };
    open().with_context(|| cannot_read(path))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn warn_cut_short(path: &Path) {
    warn_once(format!(
        "{} is truncated (was the recording cut short?); using every whole message before the cut",
        path.display()
    ));
}

fn warn_damaged(path: &Path, how: &str) {
    warn_once(format!(
        "{} is damaged: {how}; using the messages that can still be read",
        path.display()
    ));
}
