//! MCAP, front to back. The `mcap` crate writes our bags, but this reader also has to take the
//! whole messages out of a chunk that was cut short, and to go on past one that is damaged.
//!
//! A file is the magic, records, a summary of them, a footer and the magic again. Most records
//! lie inside chunks, which are records too. Fields are read in the order, and under the names,
//! that the MCAP specification gives them.

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, SeekFrom};
use std::sync::Arc;

use mcap::records::op;

use super::compression::{Codec, read_up_to};
use super::record::{Channel, Extra, McapExtra, Message, Record, Topic};
use super::storage::{StorageFile, StorageReader};
use crate::bytes::{Bytes, Short};
use crate::error::Result;
use crate::limits::{MAX_UNPACKED_BYTES, check_unpacked};

/// A record starts with its opcode and the length of its body.
const RECORD_HEAD_BYTES: usize = size_of::<u8>() + size_of::<u64>();
/// The footer holds `summary_start`, `summary_offset_start` and `summary_crc`.
const FOOTER_BODY_BYTES: usize = 2 * size_of::<u64>() + size_of::<u32>();
/// A whole file ends with the footer record and the magic.
const TAIL_BYTES: usize = RECORD_HEAD_BYTES + FOOTER_BODY_BYTES + mcap::MAGIC.len();
/// No record has this opcode, but a file system that lost power may leave zeros.
const INVALID_OPCODE: u8 = 0;
/// The schema id of a channel that has none.
pub const NO_SCHEMA: u16 = 0;
/// The checksum of a chunk whose writer computed none.
const NO_CHECKSUM: u32 = 0;

struct McapReader {
    file: StorageFile,
    stream: Box<dyn Read + Send>,
    /// The footer or a cut was reached, so only the rest of `chunk` is left.
    ended: bool,
    /// The unpacked records of the current chunk, and how many of its bytes have been read.
    chunk: Vec<u8>,
    chunk_position: usize,
    catalogue: Catalogue,
    counts: Option<MessageCounts>,
}

/// By channel id.
type MessageCounts = HashMap<u16, u64>;

pub fn open(file: &StorageFile) -> Result<Box<dyn StorageReader>> {
    let mut stream = file.open()?;
    read_up_to(&mut stream, mcap::MAGIC.len() as u64)?;
    // Starting from the summary's channels saves the messages of one whose own record was lost.
    let Summary { catalogue, counts } = Summary::read(file).unwrap_or_default();
    Ok(Box::new(McapReader {
        file: file.clone(),
        stream,
        ended: false,
        chunk: Vec::new(),
        chunk_position: 0,
        catalogue,
        counts,
    }))
}

impl StorageReader for McapReader {
    fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            let record = if self.chunk_position < self.chunk.len() {
                self.read_in_chunk()
            } else if self.ended {
                return Ok(None);
            } else {
                self.read_in_file()?
            };
            if record.is_some() {
                return Ok(record);
            }
        }
    }

    fn indexed_topics(&mut self) -> Option<Vec<Topic>> {
        let counts = self.counts.as_ref()?;
        let topics = self.catalogue.channels.iter().map(|(id, channel)| Topic {
            channel: Arc::clone(channel),
            messages: counts.get(id).copied().unwrap_or(0),
        });
        Some(topics.collect())
    }
}

/// Each `read_` method moves on by one MCAP record. It gives `None` for one that callers do not
/// see, such as a schema, an index or a malformed record.
impl McapReader {
    fn read_in_chunk(&mut self) -> Option<Record> {
        let mut rest = Bytes(&self.chunk[self.chunk_position..]);
        let Ok((opcode, body)) = split_record(&mut rest) else {
            // Without this record's length, nothing after it in the chunk can be found.
            self.chunk_position = self.chunk.len();
            return self.skip_malformed();
        };
        self.chunk_position = self.chunk.len() - rest.0.len();
        self.catalogue.interpret(opcode, body).unwrap_or_else(|Short| self.skip_malformed())
    }

    fn read_in_file(&mut self) -> Result<Option<Record>> {
        let head = read_up_to(&mut self.stream, RECORD_HEAD_BYTES as u64)?;
        let mut head = Bytes(&head);
        let (opcode, length) = match (head.u8(), head.u64()) {
            (Ok(opcode), Ok(length)) if opcode != INVALID_OPCODE => (opcode, length),
            _ => {
                self.end_at_cut();
                return Ok(None);
            }
        };
        // A huge length is refused only if the bytes are really there; otherwise it is a cut.
        let body = read_up_to(&mut self.stream, length)?;
        if body.len() as u64 == MAX_UNPACKED_BYTES {
            check_unpacked("a record", length)?;
        }
        let is_whole = body.len() as u64 == length;
        if !is_whole {
            self.end_at_cut();
        }
        match opcode {
            op::CHUNK => match Chunk::parse(Bytes(&body)) {
                Ok(chunk) => self.load_chunk(&chunk, is_whole)?,
                Err(Short) => return Ok(self.skip_malformed()),
            },
            op::FOOTER => self.ended = true,
            _ if is_whole => {
                let record = self.catalogue.interpret(opcode, Bytes(&body));
                return Ok(record.unwrap_or_else(|Short| self.skip_malformed()));
            }
            _ => {}
        }
        Ok(None)
    }

    fn load_chunk(&mut self, chunk: &Chunk, is_whole: bool) -> Result<()> {
        let codec = Codec::named(&chunk.compression)?;
        self.chunk_position = 0;
        if !is_whole {
            // The writer may not have filled in the sizes of the chunk that it died in.
            self.chunk = codec.unpack(chunk.rest, MAX_UNPACKED_BYTES).bytes;
            return Ok(());
        }
        check_unpacked("a chunk", chunk.uncompressed_size)?;
        let packed = chunk.rest.get(..chunk.compressed_size as usize).unwrap_or(chunk.rest);
        self.chunk = codec.unpack(packed, chunk.uncompressed_size).bytes;
        if !chunk.matches(&self.chunk) {
            self.file.warn_damaged("a chunk fails its checksum or does not unpack");
            self.chunk.clear();
        }
        Ok(())
    }

    fn skip_malformed(&self) -> Option<Record> {
        // The record at a cut is bound to be malformed, and the cut has had its own warning.
        if !self.ended {
            self.file.warn_damaged("a record is malformed");
        }
        None
    }

    fn end_at_cut(&mut self) {
        self.file.warn_cut_short();
        self.ended = true;
    }
}

/// Takes the opcode and the body of the first of `records`.
fn split_record<'a>(records: &mut Bytes<'a>) -> Result<(u8, Bytes<'a>), Short> {
    Ok((records.u8()?, Bytes(records.long_prefixed()?)))
}

/// The body of a chunk record.
struct Chunk<'a> {
    uncompressed_size: u64,
    uncompressed_crc: u32,
    compression: String,
    compressed_size: u64,
    /// All that follows those fields: the compressed records, or what a cut left of them.
    rest: &'a [u8],
}

impl<'a> Chunk<'a> {
    fn parse(mut body: Bytes<'a>) -> Result<Self, Short> {
        let _message_start_time = body.u64()?;
        let _message_end_time = body.u64()?;
        Ok(Self {
            uncompressed_size: body.u64()?,
            uncompressed_crc: body.u32()?,
            compression: body.string()?,
            compressed_size: body.u64()?,
            rest: body.0,
        })
    }

    fn matches(&self, unpacked: &[u8]) -> bool {
        let crc = self.uncompressed_crc;
        unpacked.len() as u64 == self.uncompressed_size
            && (crc == NO_CHECKSUM || crc == crc32fast::hash(unpacked))
    }
}

/// The schemas and channels seen so far, by id.
#[derive(Default)]
struct Catalogue {
    /// Each as a channel in which only the type and its definition are set.
    schemas: HashMap<u16, Channel>,
    channels: BTreeMap<u16, Arc<Channel>>,
}

impl Catalogue {
    /// Remembers a schema or a channel, and gives the record if it is one that callers see.
    fn interpret(&mut self, opcode: u8, mut body: Bytes) -> Result<Option<Record>, Short> {
        let extra = |extra| Some(Record::Extra(Extra(extra)));
        Ok(match opcode {
            op::SCHEMA => {
                self.add_schema(body)?;
                None
            }
            op::CHANNEL => Some(Record::Channel(self.add_channel(body)?)),
            op::MESSAGE => Some(Record::Message(Message {
                channel: Arc::clone(self.channels.get(&body.u16()?).ok_or(Short)?),
                sequence: body.u32()?,
                log_time: body.u64()?,
                publish_time: body.u64()?,
                data: body.0.to_vec(),
            })),
            op::ATTACHMENT => extra(McapExtra::Attachment(mcap::Attachment {
                log_time: body.u64()?,
                create_time: body.u64()?,
                name: body.string()?,
                media_type: body.string()?,
                data: body.long_prefixed()?.to_vec().into(),
            })),
            op::METADATA => extra(McapExtra::Metadata(mcap::records::Metadata {
                name: body.string()?,
                metadata: string_map(&mut body)?,
            })),
            INVALID_OPCODE => return Err(Short),
            _ => None,
        })
    }

    fn add_schema(&mut self, mut body: Bytes) -> Result<(), Short> {
        let id = body.u16()?;
        let schema = Channel {
            type_name: body.string()?,
            definition_encoding: body.string()?,
            definition: body.prefixed()?.to_vec(),
            ..Channel::default()
        };
        self.schemas.insert(id, schema);
        Ok(())
    }

    fn add_channel(&mut self, mut body: Bytes) -> Result<Arc<Channel>, Short> {
        let id = body.u16()?;
        let schema = match body.u16()? {
            NO_SCHEMA => Channel::default(),
            schema_id => self.schemas.get(&schema_id).ok_or(Short)?.clone(),
        };
        let channel = Arc::new(Channel {
            topic: body.string()?,
            encoding: body.string()?,
            metadata: string_map(&mut body)?,
            ..schema
        });
        self.channels.insert(id, Arc::clone(&channel));
        Ok(channel)
    }
}

fn string_map(body: &mut Bytes) -> Result<BTreeMap<String, String>, Short> {
    let mut entries = Bytes(body.prefixed()?);
    let mut map = BTreeMap::new();
    while !entries.0.is_empty() {
        map.insert(entries.string()?, entries.string()?);
    }
    Ok(map)
}

/// What the end of a whole file says about its contents.
#[derive(Default)]
struct Summary {
    catalogue: Catalogue,
    /// `None` if the writer left out the counts or the channels, as the format allows.
    counts: Option<MessageCounts>,
}

impl Summary {
    /// `None` if the file has no sound summary, or is compressed whole.
    fn read(file: &StorageFile) -> Option<Self> {
        Self::parse(Bytes(&summary_section(file)?)).ok()
    }

    fn parse(mut section: Bytes) -> Result<Self, Short> {
        let mut records = Vec::new();
        while !section.0.is_empty() {
            records.push(split_record(&mut section)?);
        }
        // Statistics name channels, which name schemas. By opcode, each follows what it names.
        records.sort_by_key(|&(opcode, _)| opcode);
        let mut summary = Self::default();
        for (opcode, body) in records {
            match opcode {
                op::SCHEMA => summary.catalogue.add_schema(body)?,
                op::CHANNEL => drop(summary.catalogue.add_channel(body)?),
                op::STATISTICS => summary.counts = message_counts(body, &summary.catalogue),
                _ => {}
            }
        }
        Ok(summary)
    }
}

pub fn indexed_metadata(file: &StorageFile, name: &str) -> Option<BTreeMap<String, String>> {
    let section = summary_section(file)?;
    let mut records = Bytes(&section);
    loop {
        let (opcode, mut body) = split_record(&mut records).ok()?;
        if opcode == op::METADATA_INDEX
            && let (Ok(offset), Ok(length)) = (body.u64(), body.u64())
            && body.string().ok()? == name
        {
            let mut raw = file.open_raw().ok()?;
            raw.seek(SeekFrom::Start(offset)).ok()?;
            let record = read_up_to(&mut raw, length).ok()?;
            let (_, mut body) = split_record(&mut Bytes(&record)).ok()?;
            body.string().ok()?;
            return string_map(&mut body).ok();
        }
    }
}

/// The bytes from where the footer says that the summary starts, up to the footer.
fn summary_section(file: &StorageFile) -> Option<Vec<u8>> {
    let mut raw = file.open_raw().ok()?;
    let footer_start = raw.seek(SeekFrom::End(-(TAIL_BYTES as i64))).ok()?;
    let tail = read_up_to(&mut raw, TAIL_BYTES as u64).ok()?;
    let footer_body = tail.strip_suffix(mcap::MAGIC)?.get(RECORD_HEAD_BYTES..)?;
    // Zero stands for no summary.
    let summary_start = Bytes(footer_body).u64().ok().filter(|&start| start > 0)?;
    raw.seek(SeekFrom::Start(summary_start)).ok()?;
    read_up_to(&mut raw, footer_start.checked_sub(summary_start)?).ok()
}

/// The counts of a statistics record, if they are of known channels and add up to its total.
fn message_counts(mut statistics: Bytes, catalogue: &Catalogue) -> Option<MessageCounts> {
    const SCHEMA_COUNT_BYTES: usize = size_of::<u16>();
    /// Those of channels, attachments, metadata records and chunks.
    const OTHER_COUNTS_BYTES: usize = 4 * size_of::<u32>();
    /// Those of the first and the last message.
    const TIMES_BYTES: usize = 2 * size_of::<u64>();

    let mut uncounted = statistics.u64().ok()?;
    statistics.take(SCHEMA_COUNT_BYTES + OTHER_COUNTS_BYTES + TIMES_BYTES).ok()?;
    let mut entries = Bytes(statistics.prefixed().ok()?);
    let mut counts = HashMap::new();
    while let (Ok(id), Ok(count)) = (entries.u16(), entries.u64()) {
        catalogue.channels.get(&id)?;
        uncounted = uncounted.checked_sub(count)?;
        counts.insert(id, count);
    }
    (uncounted == 0).then_some(counts)
}
