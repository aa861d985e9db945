//! rosbag2's SQLite storage, of any schema version. The original is never written to or locked.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row};
use tempfile::TempDir;

use super::compression::{Codec, file_codec, open_file, read_up_to};
use super::{Channel, Message, Record, Storage, Topic, qos, warn_cut_short, warn_damaged};
use crate::interrupt;

pub const MAGIC: &[u8] = b"SQLite format 3\0";

/// Unreadable rows in a row after which the rest is taken to be lost. One page holds fewer.
const MAX_LOST_ROWS: u32 = 10_000;
/// Where SQLite keeps what a recorder that died had not merged into the main file.
const JOURNAL_SUFFIXES: [&str; 2] = ["-wal", "-journal"];

pub struct SqliteReader {
    path: PathBuf,
    database: Connection,
    channels: BTreeMap<i64, Rc<Channel>>,
    unannounced: Vec<Rc<Channel>>,
    next_row: Option<i64>,
    cut_short: bool,
    _copy: Option<TempDir>,
}

impl SqliteReader {
    pub fn open(path: &Path) -> Result<Self> {
        let header = Header::read(path)?;
        let journals = JOURNAL_SUFFIXES.into_iter().filter(|suffix| {
            fs::metadata(with_suffix(path, suffix)).is_ok_and(|journal| journal.len() > 0)
        });
        let journals: Vec<_> = journals.collect();
        let mut length = fs::metadata(path)?.len();
        let usable_in_place =
            journals.is_empty() && file_codec(path)? == Codec::None && length % header.page == 0;
        let (database, copy) = if usable_in_place {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            (Connection::open_with_flags(immutable_uri(path)?, flags)?, None)
        } else {
            let folder = tempfile::Builder::new().prefix("frnet-").tempdir();
            let folder = folder.with_context(cannot_copy)?;
            let copy = folder.path().join("bag.db3");
            length = copy_whole_pages(path, &copy, header.page, &journals)?;
            (Connection::open(copy)?, Some(folder))
        };
        let cut_short = length < header.page * header.pages && journals.is_empty();
        if cut_short {
            warn_cut_short(path);
        }
        // Otherwise SQLite refuses the whole of a file that is shorter than its header says.
        database.pragma_update(None, "writable_schema", true)?;
        let channels = read_channels(&database).context("it has no readable table of topics")?;
        let unannounced = channels.values().rev().cloned().collect();
        let (path, next_row) = (path.to_owned(), Some(i64::MIN));
        Ok(Self { path, database, channels, unannounced, next_row, cut_short, _copy: copy })
    }

    /// Asking row by row lets the reading go on after a row whose pages are lost.
    fn read_row(&self, from: i64) -> rusqlite::Result<Option<(i64, Option<Message>)>> {
        let query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id >= ? \
                     ORDER BY id LIMIT 1";
        let message = |row: &Row| {
            let channel = Rc::clone(self.channels.get(&row.get(1).ok()?)?);
            let time = row.get::<_, i64>(2).ok()?.max(0).unsigned_abs();
            let data = row.get(3).ok()?;
            Some(Message { channel, sequence: 0, log_time: time, publish_time: time, data })
        };
        let mut statement = self.database.prepare_cached(query)?;
        statement.query_row([from], |row| Ok((row.get(0)?, message(row)))).optional()
    }
}

impl Storage for SqliteReader {
    fn next_record(&mut self) -> Result<Option<Record>> {
        if let Some(channel) = self.unannounced.pop() {
            return Ok(Some(Record::Channel(channel)));
        }
        for _ in 0..MAX_LOST_ROWS {
            let Some(from) = self.next_row else { break };
            let (row, message) = match self.read_row(from) {
                Ok(Some(found)) => found,
                Ok(None) => break,
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                    (from.max(0), None)
                }
                Err(error) => return Err(error.into()),
            };
            self.next_row = row.max(from).checked_add(1);
            match message {
                Some(message) => return Ok(Some(Record::Message(message))),
                None if self.cut_short => {}
                None => warn_damaged(&self.path, "some rows cannot be read"),
            }
        }
        Ok(None)
    }

    fn indexed_topics(&mut self) -> Option<Vec<Topic>> {
        if self.cut_short {
            return None;
        }
        let topic = |channel| Topic { channel: Rc::clone(channel), messages: 0 };
        let mut topics: BTreeMap<_, _> =
            self.channels.iter().map(|(&id, channel)| (id, topic(channel))).collect();
        let mut statement = self.database.prepare("SELECT topic_id FROM messages").ok()?;
        for id in statement.query_map([], |row| row.get::<_, i64>(0)).ok()? {
            topics.get_mut(&id.ok()?)?.messages += 1;
        }
        Some(topics.into_values().collect())
    }
}

fn read_channels(database: &Connection) -> rusqlite::Result<BTreeMap<i64, Rc<Channel>>> {
    let definition = |type_name: &str| {
        let query = "SELECT encoding, CAST(encoded_message_definition AS BLOB) \
                     FROM message_definitions WHERE topic_type = ?";
        // Before Iron there is no such table.
        database.query_row(query, [type_name], |row| row.try_into()).unwrap_or_default()
    };
    let mut statement = database.prepare("SELECT * FROM topics")?;
    let rows = statement.query_map([], |row| {
        let type_name: String = row.get("type")?;
        let (definition_encoding, definition) = definition(&type_name);
        let mut metadata = BTreeMap::new();
        for (column, key) in [(qos::KEY, qos::KEY), ("type_description_hash", "topic_type_hash")] {
            metadata.extend(row.get(column).ok().map(|value| (key.to_owned(), value)));
        }
        let (topic, encoding) = (row.get("name")?, row.get("serialization_format")?);
        let channel =
            Channel { topic, type_name, encoding, definition_encoding, definition, metadata };
        Ok((row.get("id")?, Rc::new(channel)))
    })?;
    rows.collect()
}

struct Header {
    /// Bytes a page.
    page: u64,
    pages: u64,
}

impl Header {
    fn read(path: &Path) -> Result<Self> {
        let start = read_up_to(&mut open_file(path)?, 32)?;
        let start: [u8; 32] = start.try_into().ok().context("it ends within its header")?;
        let page = match u16::from_be_bytes([start[16], start[17]]) {
            0 | 1 => 1 << 16,
            bytes => bytes.into(),
        };
        let pages = u32::from_be_bytes([start[28], start[29], start[30], start[31]]).into();
        Ok(Self { page, pages })
    }
}

/// Returns the copy's length. SQLite would fill up half a page with zeros, and so invent data.
fn copy_whole_pages(path: &Path, copy: &Path, page: u64, journals: &[&str]) -> Result<u64> {
    let (mut from, mut to) = (open_file(path)?, File::create(copy).with_context(cannot_copy)?);
    while io::copy(&mut from.by_ref().take(1 << 26), &mut to).with_context(cannot_copy)? > 0 {
        interrupt::check()?;
    }
    let length = to.metadata()?.len() / page * page;
    to.set_len(length)?;
    for suffix in journals {
        let mut journal = File::create(with_suffix(copy, suffix)).with_context(cannot_copy)?;
        io::copy(&mut File::open(with_suffix(path, suffix))?, &mut journal)
            .with_context(cannot_copy)?;
    }
    Ok(length)
}

fn cannot_copy() -> String {
    let folder = std::env::temp_dir();
    format!("cannot unpack it into {} (if that is full, set TMPDIR)", folder.display())
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn immutable_uri(path: &Path) -> io::Result<String> {
    let path = fs::canonicalize(path)?.into_os_string().into_encoded_bytes();
    let escaped = path.into_iter().map(|byte| match byte {
        b'/' => "/".to_owned(),
        _ => format!("%{byte:02x}"),
    });
    Ok(format!("file:{}?immutable=1", escaped.collect::<String>()))
}
