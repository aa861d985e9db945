//! MCAP, front to back. The `mcap` crate writes our bags, but this reader also has to take the
//! whole messages out of a chunk that was cut short, and to go on past one that is damaged.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use mcap::records::op;

use super::compression::{Codec, open_file, read_up_to};
use super::{Channel, Message, Record, Storage, Topic, warn_cut_short, warn_damaged};
use crate::bytes::{Bytes, Short};
use crate::limits::{MAX_UNPACKED_BYTES, check_unpacked};

/// An opcode and a length.
const RECORD_HEAD: usize = 9;
/// The footer record and the closing magic.
const TAIL: usize = RECORD_HEAD + 20 + mcap::MAGIC.len();

pub struct McapReader {
    path: PathBuf,
    file: Box<dyn Read>,
    ended: bool,
    chunk: Vec<u8>,
    chunk_position: usize,
    catalogue: Catalogue,
    /// Messages by channel id, from the summary.
    counts: Option<HashMap<u16, u64>>,
}

impl McapReader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = open_file(path)?;
        read_up_to(&mut file, mcap::MAGIC.len() as u64)?;
        // The summary also stands in for channels that a damaged chunk took with it.
        let (catalogue, counts) = read_summary(path).unwrap_or_default();
        let path = path.to_owned();
        Ok(Self { path, file, ended: false, chunk: vec![], chunk_position: 0, catalogue, counts })
    }

    fn next_in_chunk(&mut self) -> Result<Option<Record>, Short> {
        let mut rest = Bytes(&self.chunk[self.chunk_position..]);
        // If the record is not whole, nothing after it can be found.
        self.chunk_position = self.chunk.len();
        let (opcode, body) = (rest.u8()?, rest.long_prefixed()?);
        self.chunk_position -= rest.0.len();
        self.catalogue.interpret(opcode, Bytes(body))
    }

    fn next_in_file(&mut self) -> Result<Result<Option<Record>, Short>> {
        let head = read_up_to(&mut self.file, RECORD_HEAD as u64)?;
        let mut head = Bytes(&head);
        // A file system that lost power may leave zeros, which no opcode is.
        let (Ok(opcode @ 1..), Ok(length)) = (head.u8(), head.u64()) else {
            self.end_at_cut();
            return Ok(Ok(None));
        };
        let body = read_up_to(&mut self.file, length)?;
        if body.len() as u64 == MAX_UNPACKED_BYTES {
            check_unpacked("a record", length)?;
        }
        if (body.len() as u64) < length {
            self.end_at_cut();
        }
        match opcode {
            op::CHUNK => return Ok(self.load_chunk(Bytes(&body))?.map(|()| None)),
            op::FOOTER => self.ended = true,
            _ if !self.ended => return Ok(self.catalogue.interpret(opcode, Bytes(&body))),
            _ => {}
        }
        Ok(Ok(None))
    }

    fn load_chunk(&mut self, mut body: Bytes) -> Result<Result<(), Short>> {
        let mut header = || -> Result<_, Short> {
            let (_times, size, crc) = (body.take(16)?, body.u64()?, body.u32()?);
            Ok((size, crc, body.string()?, body.u64()?))
        };
        let Ok((size, crc, codec, packed_size)) = header() else { return Ok(Err(Short)) };
        let codec = Codec::named(&codec)?;
        self.chunk_position = 0;
        if self.ended {
            // The writer may not have filled in the sizes of the chunk that it died in.
            self.chunk = codec.unpack(body.0, MAX_UNPACKED_BYTES).0;
            return Ok(Ok(()));
        }
        check_unpacked("a chunk", size)?;
        self.chunk = codec.unpack(body.take(packed_size as usize).unwrap_or(body.0), size).0;
        if self.chunk.len() as u64 != size || (crc != 0 && crc32fast::hash(&self.chunk) != crc) {
            warn_damaged(&self.path, "a chunk fails its checksum or does not unpack");
            self.chunk.clear();
        }
        Ok(Ok(()))
    }

    fn end_at_cut(&mut self) {
        warn_cut_short(&self.path);
        self.ended = true;
    }
}

impl Storage for McapReader {
    fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            let next = match self.chunk_position < self.chunk.len() {
                true => self.next_in_chunk(),
                false if self.ended => return Ok(None),
                false => self.next_in_file()?,
            };
            match next {
                Ok(Some(record)) => return Ok(Some(record)),
                Err(Short) if !self.ended => warn_damaged(&self.path, "a record is malformed"),
                Ok(None) | Err(Short) => {}
            }
        }
    }

    fn indexed_topics(&mut self) -> Option<Vec<Topic>> {
        let counts = self.counts.as_ref()?;
        let topics = self.catalogue.channels.iter().map(|(id, channel)| Topic {
            channel: Rc::clone(channel),
            messages: counts.get(id).copied().unwrap_or(0),
        });
        Some(topics.collect())
    }
}

/// The schemas and channels seen so far.
#[derive(Default)]
struct Catalogue {
    /// Each as the part of a channel that it fills in.
    schemas: HashMap<u16, Channel>,
    channels: BTreeMap<u16, Rc<Channel>>,
}

impl Catalogue {
    fn interpret(&mut self, opcode: u8, mut body: Bytes) -> Result<Option<Record>, Short> {
        Ok(Some(match opcode {
            op::SCHEMA => {
                let id = body.u16()?;
                let schema = Channel {
                    type_name: body.string()?,
                    definition_encoding: body.string()?,
                    definition: body.prefixed()?.to_vec(),
                    ..Channel::default()
                };
                self.schemas.insert(id, schema);
                return Ok(None);
            }
            op::CHANNEL => {
                let (id, schema) = (body.u16()?, body.u16()?);
                let schema = match schema {
                    0 => Channel::default(),
                    _ => self.schemas.get(&schema).ok_or(Short)?.clone(),
                };
                let channel = Rc::new(Channel {
                    topic: body.string()?,
                    encoding: body.string()?,
                    metadata: string_map(&mut body)?,
                    ..schema
                });
                self.channels.insert(id, Rc::clone(&channel));
                Record::Channel(channel)
            }
            op::MESSAGE => Record::Message(Message {
                channel: Rc::clone(self.channels.get(&body.u16()?).ok_or(Short)?),
                sequence: body.u32()?,
                log_time: body.u64()?,
                publish_time: body.u64()?,
                data: body.0.to_vec(),
            }),
            op::ATTACHMENT => Record::Attachment(mcap::Attachment {
                log_time: body.u64()?,
                create_time: body.u64()?,
                name: body.string()?,
                media_type: body.string()?,
                data: body.long_prefixed()?.to_vec().into(),
            }),
            op::METADATA => Record::Metadata(mcap::records::Metadata {
                name: body.string()?,
                metadata: string_map(&mut body)?,
            }),
            0 => return Err(Short),
            _ => return Ok(None),
        }))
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

fn read_summary(path: &Path) -> Option<(Catalogue, Option<HashMap<u16, u64>>)> {
    let mut file = File::open(path).ok()?;
    let end = file.seek(SeekFrom::End(-(TAIL as i64))).ok()?;
    let tail = read_up_to(&mut file, TAIL as u64).ok()?;
    let start = Bytes(tail.strip_suffix(mcap::MAGIC)?.get(RECORD_HEAD..)?).u64().ok()?;
    file.seek(SeekFrom::Start(Some(start).filter(|&start| start > 0)?)).ok()?;
    let summary = read_up_to(&mut file, end.checked_sub(start)?).ok()?;

    let mut records = Vec::new();
    let mut rest = Bytes(&summary);
    while !rest.0.is_empty() {
        records.push((rest.u8().ok()?, Bytes(rest.long_prefixed().ok()?)));
    }
    // Schemas, then channels, then statistics.
    records.sort_by_key(|&(opcode, _)| opcode);
    let (mut catalogue, mut counts) = (Catalogue::default(), None);
    for (opcode, body) in records {
        match opcode {
            op::SCHEMA | op::CHANNEL => drop(catalogue.interpret(opcode, body).ok()?),
            op::STATISTICS => counts = message_counts(body, &catalogue),
            _ => {}
        }
    }
    Some((catalogue, counts))
}

/// `None` if the writer left out the counts or the channels, as the format allows.
fn message_counts(mut statistics: Bytes, catalogue: &Catalogue) -> Option<HashMap<u16, u64>> {
    let mut uncounted = statistics.u64().ok()?;
    statistics.take(2 + 4 * 4 + 2 * 8).ok()?;
    let mut entries = Bytes(statistics.prefixed().ok()?);
    let mut counts = HashMap::new();
    while let (Ok(id), Ok(count)) = (entries.u16(), entries.u64()) {
        catalogue.channels.get(&id)?;
        uncounted = uncounted.checked_sub(count)?;
        counts.insert(id, count);
    }
    (uncounted == 0).then_some(counts)
}
