//! ROS 1 bags of format 2.0, front to back, so that a bag with no index reads too.

use std::collections::BTreeMap;
use std::io::{self, Read, SeekFrom};
use std::sync::Arc;

use super::compression::{Codec, Unpacked, read_up_to};
use super::qos;
use super::record::{Channel, Message, Record, Topic};
use super::storage::{StorageFile, StorageReader};
use crate::bytes::{Bytes, Short};
use crate::error::{OrDamaged, Result, ensure};
use crate::limits::{MAX_UNPACKED_BYTES, check_unpacked};

pub const MAGIC: &[u8] = b"#ROSBAG V2.0\n";

// The values of a record's `op` field.
const MESSAGE: u8 = 2;
const CHUNK: u8 = 5;
const CHUNK_INFO: u8 = 6;
const CONNECTION: u8 = 7;

struct Ros1Reader {
    file: StorageFile,
    stream: Box<dyn Read + Send>,
    /// The end of the file was reached, so only the rest of `chunk` is left.
    ended: bool,
    /// The unpacked records of the current chunk.
    chunk: io::Cursor<Vec<u8>>,
    channels: BTreeMap<u32, Arc<Channel>>,
    /// Zero if the recorder never closed the bag.
    index_position: u64,
    /// According to the bag's header. A whole index has a `CHUNK_INFO` record for each.
    chunks: u32,
    chunk_infos_seen: u32,
}

pub fn open(file: &StorageFile) -> Result<Box<dyn StorageReader>> {
    let mut stream = file.open()?;
    read_up_to(&mut stream, MAGIC.len() as u64)?;
    let header = RawRecord::read(&mut stream)?.or_damaged("the bag ends before its header")?;
    ensure!(
        header.field("encryptor").is_err(),
        Unsupported,
        "the bag is encrypted; decrypt it first with `rosbag decrypt`"
    );
    let mut reader = Ros1Reader {
        file: file.clone(),
        stream,
        ended: false,
        chunk: io::Cursor::default(),
        channels: BTreeMap::new(),
        index_position: header.field("index_pos")?.u64()?,
        chunks: header.number("chunk_count")?,
        chunk_infos_seen: 0,
    };
    // Reading the index fills `channels`, which saves the messages of one whose own record is lost.
    reader.indexed_topics();
    Ok(Box::new(reader))
}

impl Ros1Reader {
    fn load_chunk(&mut self, mut record: RawRecord) -> Result<()> {
        let (Ok(codec), Ok(size)) = (record.text("compression"), record.number("size")) else {
            self.file.warn_damaged("a chunk's header is malformed");
            return Ok(());
        };
        let codec = Codec::named(&codec)?;
        check_unpacked("a chunk", size.into())?;
        if self.index_position == 0 && size == 0 && record.data.is_empty() {
            // The recorder fills in the sizes last, so the open chunk runs to the end of the file.
            record.data = read_up_to(&mut self.stream, MAX_UNPACKED_BYTES)?;
            self.end();
        }
        // One byte more than the header claims shows a chunk that is too long.
        let limit = if self.ended { MAX_UNPACKED_BYTES } else { u64::from(size) + 1 };
        let Unpacked { bytes: mut chunk, is_sound } = codec.unpack(&record.data, limit);
        if !self.ended && (!is_sound || chunk.len() != size as usize) {
            self.file.warn_damaged("a chunk does not unpack");
            chunk.clear();
        }
        self.chunk = io::Cursor::new(chunk);
        Ok(())
    }

    fn interpret(&mut self, record: RawRecord) -> Result<Option<Record>, Short> {
        if !record.whole {
            return Err(Short);
        }
        match record.opcode()? {
            CONNECTION => return Ok(Some(Record::Channel(self.connect(&record)?))),
            CHUNK_INFO => self.chunk_infos_seen = self.chunk_infos_seen.saturating_add(1),
            MESSAGE => {
                let channel = Arc::clone(self.channels.get(&record.number("conn")?).ok_or(Short)?);
                let mut time = record.field("time")?;
                let time = u64::from(time.u32()?) * 1_000_000_000 + u64::from(time.u32()?);
                let message = Message {
                    channel,
                    sequence: 0,
                    log_time: time,
                    publish_time: time,
                    data: record.data,
                };
                return Ok(Some(Record::Message(message)));
            }
            _ => {}
        }
        Ok(None)
    }

    fn connect(&mut self, record: &RawRecord) -> Result<Arc<Channel>, Short> {
        let property = |name| field(&record.data, name).map(|value| value.0);
        let type_name = String::from_utf8_lossy(property("type")?);
        let latched = property("latching").is_ok_and(|value| value == b"1");
        let channel = Arc::new(Channel {
            topic: record.text("topic")?,
            type_name: crate::ros::long_name(&type_name),
            encoding: "ros1".into(),
            definition_encoding: "ros1msg".into(),
            definition: property("message_definition").unwrap_or_default().to_vec(),
            metadata: if latched { qos::latched() } else { BTreeMap::new() },
        });
        self.channels.insert(record.number("conn")?, Arc::clone(&channel));
        Ok(channel)
    }

    fn end(&mut self) {
        self.ended = true;
        if self.index_position == 0 || self.chunk_infos_seen < self.chunks {
            self.file.warn_cut_short();
        }
    }
}

impl StorageReader for Ros1Reader {
    fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            let record = match RawRecord::read(&mut self.chunk)? {
                Some(record) => record,
                None if self.ended => return Ok(None),
                None => {
                    let record = RawRecord::read(&mut self.stream)?;
                    if !record.as_ref().is_some_and(|record| record.whole) {
                        self.end();
                    }
                    let Some(record) = record else { continue };
                    if matches!(record.opcode(), Ok(CHUNK)) {
                        self.load_chunk(record)?;
                        continue;
                    }
                    record
                }
            };
            match self.interpret(record) {
                Ok(Some(record)) => return Ok(Some(record)),
                Err(Short) if !self.ended => self.file.warn_damaged("a record is malformed"),
                Ok(None) | Err(Short) => {}
            }
        }
    }

    fn indexed_topics(&mut self) -> Option<Vec<Topic>> {
        if self.index_position == 0 || self.file.is_compressed().ok()? {
            return None;
        }
        let mut file = self.file.open_raw().ok()?;
        file.seek(SeekFrom::Start(self.index_position)).ok()?;
        let mut topics = BTreeMap::new();
        let mut chunks = 0;
        while let Some(record) = RawRecord::read(&mut file).ok()?.filter(|record| record.whole) {
            if record.opcode().ok()? == CONNECTION {
                let topic = Topic { channel: self.connect(&record).ok()?, messages: 0 };
                topics.insert(record.number("conn").ok()?, topic);
            } else if record.opcode().ok()? == CHUNK_INFO {
                chunks += 1;
                let mut counts = Bytes(&record.data);
                while let (Ok(connection), Ok(count)) = (counts.u32(), counts.u32()) {
                    topics.get_mut(&connection)?.messages += u64::from(count);
                }
            }
        }
        (chunks == self.chunks).then(|| topics.into_values().collect())
    }
}

struct RawRecord {
    header: Vec<u8>,
    data: Vec<u8>,
    /// False if the file ended within `data`.
    whole: bool,
}

impl RawRecord {
    /// `None` at the end, or where not even a header is left.
    fn read(input: &mut impl Read) -> io::Result<Option<Self>> {
        let Some((header, true)) = read_prefixed(input)?.filter(|(bytes, _)| !bytes.is_empty())
        else {
            return Ok(None);
        };
        Ok(read_prefixed(input)?.map(|(data, whole)| Self { header, data, whole }))
    }

    fn field(&self, name: &str) -> Result<Bytes<'_>, Short> {
        field(&self.header, name)
    }

    fn opcode(&self) -> Result<u8, Short> {
        self.field("op")?.u8()
    }

    fn number(&self, name: &str) -> Result<u32, Short> {
        self.field(name)?.u32()
    }

    fn text(&self, name: &str) -> Result<String, Short> {
        Ok(String::from_utf8_lossy(self.field(name)?.0).into_owned())
    }
}

/// The bytes after a length, and whether all of them were there.
fn read_prefixed(input: &mut impl Read) -> io::Result<Option<(Vec<u8>, bool)>> {
    let Ok(length) = Bytes(&read_up_to(input, size_of::<u32>() as u64)?).u32() else {
        return Ok(None);
    };
    let bytes = read_up_to(input, length.into())?;
    let whole = bytes.len() == length as usize;
    Ok(Some((bytes, whole)))
}

/// Looks through a list of `name=value`.
fn field<'a>(fields: &'a [u8], name: &str) -> Result<Bytes<'a>, Short> {
    let mut fields = Bytes(fields);
    loop {
        if let Some([b'=', value @ ..]) = fields.prefixed()?.strip_prefix(name.as_bytes()) {
            return Ok(Bytes(value));
        }
    }
}
