//! The output bag: ROS 2 messages in MCAP, whatever the input was.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mcap::McapError;

use super::mcap_reader::NO_SCHEMA;
use super::qos;
use super::record::{Channel, Extra, McapExtra, Message, Record};
use super::sink::{Failure, Sink};
use crate::error::{Error, Result, error};
use crate::options::Hooks;
use crate::output::{PendingFile, write_error};
use crate::ros::{self, Ros1Converter};

/// Large, because the index of chunks stays in memory until the end.
const CHUNK_BYTES: u64 = 4 << 20;
/// zstd's fastest ordinary level, so that writing keeps up with labelling.
const COMPRESSION_LEVEL: u32 = 1;

/// How a channel of the input is written.
struct Route {
    id: u16,
    converter: Option<Ros1Converter>,
}

/// Topics that were not copied exactly, to be warned of at the end.
#[derive(Default)]
struct Caveats {
    from_ros1: bool,
    undefined: BTreeSet<String>,
    not_standard: BTreeSet<String>,
    left_out: BTreeMap<String, u64>,
}

/// Writes ROS 2 messages to an MCAP file, converting those of ROS 1. The file appears only when it
/// is finished; dropping the writer leaves nothing behind.
pub struct BagWriter {
    mcap: mcap::Writer<Sink>,
    failure: Failure,
    pending: PendingFile,
    /// `None` for a channel that cannot be carried over.
    routes: BTreeMap<Arc<Channel>, Option<Route>>,
    /// The records of [`BagWriter::set_metadata`] by name, which are written last.
    metadata: BTreeMap<String, BTreeMap<String, String>>,
    caveats: Caveats,
    hooks: Hooks,
}

impl BagWriter {
    /// The extension that its files should have.
    pub const EXTENSION: &str = "mcap";

    /// Starts a bag that will become `path`. When it is closed, `hooks` is warned of every topic
    /// that could not be copied exactly.
    pub fn create(path: &Path, hooks: &Hooks) -> Result<Self> {
        let pending = PendingFile::create(path)?;
        let (sink, failure) = Sink::new(pending.file().try_clone()?);
        let mcap = mcap::WriteOptions::new()
            .profile("ros2")
            .library(concat!("frnet ", env!("CARGO_PKG_VERSION")))
            .chunk_size(Some(CHUNK_BYTES))
            .compression_level(COMPRESSION_LEVEL)
            .compression_threads(0)
            .disable_seeking(true)
            .create(sink)
            .map_err(|error| explain(path, error))?;
        Ok(Self {
            mcap,
            failure,
            pending,
            routes: BTreeMap::new(),
            metadata: BTreeMap::new(),
            caveats: Caveats::default(),
            hooks: hooks.clone(),
        })
    }

    /// The name that a bag gets when its writing was stopped early.
    pub fn partial_name(path: &Path) -> PathBuf {
        path.with_extension("partial.mcap")
    }

    /// Gives the bag a metadata record, for [`Bag::metadata`](crate::Bag::metadata). It replaces
    /// an earlier call's, and any of that name that is copied from now on, so call it first.
    pub fn set_metadata(&mut self, name: &str, entries: BTreeMap<String, String>) {
        self.metadata.insert(name.to_owned(), entries);
    }

    /// Appends a record. A message's channel need not have been announced.
    pub fn write(&mut self, record: &Record) -> Result<()> {
        let written = match record {
            Record::Channel(channel) => self.add_route(channel),
            Record::Message(message) => self.write_message(message),
            Record::Extra(Extra(McapExtra::Attachment(attachment))) => self.mcap.attach(attachment),
            Record::Extra(Extra(McapExtra::Metadata(metadata))) => match metadata.name.as_str() {
                // The recorder's own table of contents, which would be wrong for this bag.
                "rosbag2" => Ok(()),
                name if self.metadata.contains_key(name) => Ok(()),
                _ => self.mcap.write_metadata(metadata),
            },
        };
        self.check(written)
    }

    fn check(&self, written: Result<(), McapError>) -> Result<()> {
        let path = self.pending.destination();
        match self.failure.get() {
            Some(error) => Err(write_error(path, error)),
            None => written.map_err(|error| explain(path, error)),
        }
    }

    /// Closes the bag and gives it its name.
    pub fn finish(self) -> Result<()> {
        self.close()?.commit()
    }

    /// Closes the bag under a name that says it is not whole, and returns that name.
    pub fn finish_partial(self) -> Result<PathBuf> {
        let path = Self::partial_name(self.pending.destination());
        self.close()?.commit_as(&path)?;
        Ok(path)
    }

    fn close(mut self) -> Result<PendingFile> {
        for (name, metadata) in std::mem::take(&mut self.metadata) {
            let written = self.mcap.write_metadata(&mcap::records::Metadata { name, metadata });
            self.check(written)?;
        }
        let finished = self.mcap.finish().map(drop);
        self.check(finished)?;
        self.caveats.report(&self.hooks);
        Ok(self.pending)
    }

    fn write_message(&mut self, message: &Message) -> Result<(), McapError> {
        self.add_route(&message.channel)?;
        let converted;
        let (channel_id, data) = match &self.routes[&message.channel] {
            Some(Route { id, converter: None }) => (*id, &message.data),
            Some(Route { id, converter: Some(converter) }) => {
                converted = converter.convert(&message.data);
                let Ok(data) = &converted else { return self.leave_out(message) };
                (*id, data)
            }
            None => return self.leave_out(message),
        };
        let &Message { sequence, log_time, publish_time, .. } = message;
        let header = mcap::records::MessageHeader { channel_id, sequence, log_time, publish_time };
        self.mcap.write_to_known_channel(&header, data)
    }

    fn leave_out(&mut self, message: &Message) -> Result<(), McapError> {
        *self.caveats.left_out.entry(message.channel.topic.clone()).or_default() += 1;
        Ok(())
    }

    fn add_route(&mut self, input: &Arc<Channel>) -> Result<(), McapError> {
        if !self.routes.contains_key(input) {
            let route = match self.as_ros2(input) {
                Some((channel, converter)) => Some(Route { id: self.add(&channel)?, converter }),
                None => None,
            };
            self.routes.insert(Arc::clone(input), route);
        }
        Ok(())
    }

    /// The channel to write, and the converter that its messages need; `None` if there is none.
    fn as_ros2(&mut self, input: &Channel) -> Option<(Channel, Option<Ros1Converter>)> {
        let mut channel = input.clone();
        let mut converter = None;
        let described = format!("{} ({})", input.topic, input.type_name);
        if input.encoding == "ros1" {
            self.caveats.from_ros1 = true;
            let definition = String::from_utf8_lossy(&input.definition);
            let converter = converter.insert(Ros1Converter::new(&input.type_name, &definition)?);
            if !converter.is_standard() {
                self.caveats.not_standard.insert(described);
            }
            let latched = input.metadata.get("latching").is_some_and(|value| value == "1")
                || input.metadata.contains_key(qos::KEY)
                || input.topic.ends_with("/tf_static");
            channel = Channel {
                topic: input.topic.clone(),
                type_name: ros::long_name(&ros::short_name(&input.type_name)),
                encoding: "cdr".into(),
                definition_encoding: "ros2msg".into(),
                definition: converter.definition().into(),
                metadata: if latched { qos::latched() } else { BTreeMap::new() },
            };
        } else if input.encoding == "cdr" && input.definition.is_empty() {
            channel.definition_encoding = "ros2msg".into();
            match ros::standard_definition(&input.type_name) {
                Some(definition) => channel.definition = definition.into(),
                // An empty `ros2msg` is a real definition: that of a message with no fields.
                None if input.definition_encoding == "ros2msg" => {}
                None => {
                    channel.definition_encoding = String::new();
                    self.caveats.undefined.insert(described);
                }
            }
        }
        let profiles = channel.metadata.entry(qos::KEY.into()).or_default();
        *profiles = qos::with_numbered_policies(profiles);
        Some((channel, converter))
    }

    fn add(&mut self, channel: &Channel) -> Result<u16, McapError> {
        let schema = match channel.type_name.as_str() {
            "" => NO_SCHEMA,
            name => {
                self.mcap.add_schema(name, &channel.definition_encoding, &channel.definition)?
            }
        };
        self.mcap.add_channel(schema, &channel.topic, &channel.encoding, &channel.metadata)
    }
}

impl Caveats {
    fn report(&self, hooks: &Hooks) {
        let list = |topics: &BTreeSet<String>| Vec::from_iter(topics.iter().cloned()).join(", ");
        if !self.undefined.is_empty() {
            hooks.warn(&format!(
                "copied without a message definition, because the input has none (reading them \
                 needs their packages installed): {}",
                list(&self.undefined)
            ));
        }
        if self.from_ros1 {
            hooks.warn(
                "ROS 1 messages were converted to ROS 2; not carried over: header.seq, \
                 publishers' names and the constants of message definitions",
            );
        }
        if !self.not_standard.is_empty() {
            hooks.warn(&format!(
                "converted by their ROS 1 definitions, which match no standard ROS 2 type (viewers \
                 can read them, but `ros2 bag play` needs a package with the same fields): {}",
                list(&self.not_standard)
            ));
        }
        for (topic, count) in &self.left_out {
            hooks.warn(&format!(
                "not carried over: {count} ROS 1 message(s) on {topic}, whose definition is \
                 missing or does not fit them; they remain in the input"
            ));
        }
    }
}

/// The library never sees a failed write, so this is something that MCAP cannot hold.
fn explain(path: &Path, error: McapError) -> Error {
    error!(Unsupported, "cannot write {}: {error}", path.display())
}
