//! rosbag2's SQLite storage, of any schema version. The original is never written to or locked.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row};
use tempfile::TempDir;

use super::compression::read_up_to;
use super::qos;
use super::record::{Channel, Message, Record, Topic};
use super::storage::{StorageFile, StorageReader};
use crate::error::{Context, Error, ErrorKind, OrDamaged, Result};

pub const MAGIC: &[u8] = b"SQLite format 3\0";

/// After this many consecutive unreadable rows, the rest are taken to be lost. It is more than one
/// page can hold, so a single lost page never ends the reading.
const MAX_LOST_ROWS: u32 = 10_000;
/// Where SQLite keeps what a recorder that died had not merged into the main file.
const JOURNAL_SUFFIXES: [&str; 2] = ["-wal", "-journal"];
/// How much is copied between two checks for cancellation: a fraction of a second's worth.
const COPY_STEP_BYTES: u64 = 64 << 20;

struct SqliteReader {
    file: StorageFile,
    database: Connection,
    channels: BTreeMap<i64, Arc<Channel>>,
    /// Channels that are still to be given as records, with the next one last.
    unannounced: Vec<Arc<Channel>>,
    next_row: Option<i64>,
    cut_short: bool,
    /// Holds the copy that `database` has open, if one was needed.
    _copy: Option<TempDir>,
}

pub fn open(file: &StorageFile) -> Result<Box<dyn StorageReader>> {
    let header = Header::read(file)?;
    let journals = journals_of(file);
    let mut length = file.open_raw()?.seek(io::SeekFrom::End(0))?;
    let needs_copy =
        !journals.is_empty() || file.is_compressed()? || length % header.page_bytes != 0;
    let (database, copy) = match file.path_on_disk() {
        Some(path) if !needs_copy => {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            (Connection::open_with_flags(immutable_uri(path)?, flags).map_err(explain)?, None)
        }
        _ => {
            let folder = tempfile::Builder::new().prefix("frnet-").tempdir();
            let folder = folder.with_context(cannot_copy)?;
            let copy = folder.path().join("bag.db3");
            length = copy_whole_pages(file, &copy, header.page_bytes, &journals)?;
            (Connection::open(copy).map_err(explain)?, Some(folder))
        }
    };
    let cut_short = length < header.page_bytes * header.pages && journals.is_empty();
    if cut_short {
        file.warn_cut_short();
    }
    // Otherwise SQLite refuses the whole of a file that is shorter than its header says.
    database.pragma_update(None, "writable_schema", true).map_err(explain)?;
    let channels = read_channels(&database).map_err(explain);
    let channels = channels.context("it has no readable table of topics")?;
    Ok(Box::new(SqliteReader {
        file: file.clone(),
        database,
        unannounced: channels.values().rev().cloned().collect(),
        channels,
        next_row: Some(i64::MIN),
        cut_short,
        _copy: copy,
    }))
}

/// Not a `From`, which would put the SQLite library into our interface.
fn explain(error: rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => ErrorKind::Io(io::ErrorKind::StorageFull),
        Some(ErrorCode::CannotOpen | ErrorCode::SystemIoFailure) => {
            ErrorKind::Io(io::ErrorKind::Other)
        }
        _ => ErrorKind::Damaged,
    };
    Error::foreign(kind, &error)
}

impl SqliteReader {
    /// The id of the first row at or after `from`, and its message unless that is malformed.
    /// Asking row by row lets the reading go on after a row whose pages are lost.
    fn read_row(&self, from: i64) -> rusqlite::Result<Option<(i64, Option<Message>)>> {
        let query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id >= ? \
                     ORDER BY id LIMIT 1";
        let message = |row: &Row| {
            let channel = Arc::clone(self.channels.get(&row.get(1).ok()?)?);
            let time = row.get::<_, i64>(2).ok()?.max(0).unsigned_abs();
            let data = row.get(3).ok()?;
            Some(Message { channel, sequence: 0, log_time: time, publish_time: time, data })
        };
        let mut statement = self.database.prepare_cached(query)?;
        statement.query_row([from], |row| Ok((row.get(0)?, message(row)))).optional()
    }
}

impl StorageReader for SqliteReader {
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
                Err(error) => return Err(explain(error)),
            };
            self.next_row = row.max(from).checked_add(1);
            match message {
                Some(message) => return Ok(Some(Record::Message(message))),
                None if self.cut_short => {}
                None => self.file.warn_damaged("some rows cannot be read"),
            }
        }
        Ok(None)
    }

    fn indexed_topics(&mut self) -> Option<Vec<Topic>> {
        if self.cut_short {
            return None;
        }
        let topic = |channel| Topic { channel: Arc::clone(channel), messages: 0 };
        let mut topics: BTreeMap<_, _> =
            self.channels.iter().map(|(&id, channel)| (id, topic(channel))).collect();
        let mut statement = self.database.prepare("SELECT topic_id FROM messages").ok()?;
        for id in statement.query_map([], |row| row.get::<_, i64>(0)).ok()? {
            topics.get_mut(&id.ok()?)?.messages += 1;
        }
        Some(topics.into_values().collect())
    }
}

fn read_channels(database: &Connection) -> rusqlite::Result<BTreeMap<i64, Arc<Channel>>> {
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
        let topic = row.get("name")?;
        let encoding = row.get("serialization_format")?;
        let channel =
            Channel { topic, type_name, encoding, definition_encoding, definition, metadata };
        Ok((row.get("id")?, Arc::new(channel)))
    })?;
    rows.collect()
}

/// The part of SQLite's file header that gives the file's length.
struct Header {
    page_bytes: u64,
    pages: u64,
}

impl Header {
    /// Of a big-endian `u16`.
    const PAGE_BYTES_OFFSET: usize = 16;
    /// Of a big-endian `u32`.
    const PAGES_OFFSET: usize = 28;

    fn read(file: &StorageFile) -> Result<Self> {
        let start = read_up_to(&mut file.open()?, (Self::PAGES_OFFSET + size_of::<u32>()) as u64)?;
        let from = |offset| start.get(offset..).unwrap_or_default();
        let fields =
            from(Self::PAGE_BYTES_OFFSET).first_chunk().zip(from(Self::PAGES_OFFSET).first_chunk());
        let (&page_bytes, &pages) = fields.or_damaged("it ends within its header")?;
        let page_bytes = match u16::from_be_bytes(page_bytes) {
            // 1 stands for the size that 16 bits cannot hold. 0 is invalid, and SQLite will say so.
            0 | 1 => 1 << 16,
            bytes => bytes.into(),
        };
        Ok(Self { page_bytes, pages: u32::from_be_bytes(pages).into() })
    }
}

/// The suffixes of the journals that lie beside the file and are not empty.
fn journals_of(file: &StorageFile) -> Vec<&'static str> {
    let Some(path) = file.path_on_disk() else { return Vec::new() };
    let has_contents = |suffix: &&str| {
        fs::metadata(with_suffix(path, suffix)).is_ok_and(|journal| journal.len() > 0)
    };
    JOURNAL_SUFFIXES.into_iter().filter(has_contents).collect()
}

/// Returns the copy's length. A last page that was cut is left out, because SQLite would fill it
/// up with zeros, and so invent data.
fn copy_whole_pages(
    file: &StorageFile,
    copy: &Path,
    page_bytes: u64,
    journals: &[&str],
) -> Result<u64> {
    let mut from = file.open()?;
    let mut to = File::create(copy).with_context(cannot_copy)?;
    while io::copy(&mut from.by_ref().take(COPY_STEP_BYTES), &mut to).with_context(cannot_copy)? > 0
    {
        file.hooks.check_cancelled()?;
    }
    let length = to.metadata()?.len() / page_bytes * page_bytes;
    to.set_len(length)?;
    for suffix in journals {
        let mut journal = File::create(with_suffix(copy, suffix)).with_context(cannot_copy)?;
        io::copy(&mut File::open(with_suffix(&file.path, suffix))?, &mut journal)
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
