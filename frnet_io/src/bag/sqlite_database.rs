//! Opens a SQLite file that nobody vouches for. The original is never written to or locked.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::compression::Codec;
use super::contents::Stored;
use super::scratch::{cannot_use_scratch, unpack_into};
use super::sqlite_journal::Journals;
use super::storage::StorageFile;
use crate::error::{Context, Error, ErrorKind, OrDamaged, Result, ensure, error};
use crate::limits::part_limit;

/// SQLite asks whether to go on after this many of its instructions.
const STEPS_PER_CHECK: u64 = 1000;
/// Loading the schema can already run the file's own SQL, so that gets little time and room.
const SCHEMA_STEPS: u64 = 100_000;
const SCHEMA_VALUE_BYTES: u64 = 16 << 10;
/// A column's default stands in any number of rows without being stored in them.
const MAX_DEFAULT_BYTES: usize = 64;

pub struct Database {
    pub connection: Mutex<Connection>,
    /// Its length, once unpacked.
    pub bytes: u64,
    /// The length that its header gives, which is more if it was cut short.
    pub claimed_bytes: u64,
}

impl Database {
    pub fn open(file: &StorageFile) -> Result<Arc<Self>> {
        let stored = file.open()?;
        let header = Header::read(stored.unpacked()?)?;
        let journals = Journals::of(file);
        let bytes = stored.length()?;
        let is_usable =
            journals.is_empty() && stored.codec()? == Codec::None && bytes % header.page_bytes == 0;
        match file.path_on_disk() {
            Some(path) if is_usable => {
                let connection = connect(path, "immutable=1")?;
                Self::guarded(connection, bytes, &header, bytes).map(Arc::new)
            }
            _ => file.shared.copies.get_or_make(file, || {
                let (connection, copy) = nameless_database()?;
                // A last page that was cut is left out, because SQLite would fill it up with zeros.
                let whole_pages = unpack_into(file, &copy)? / header.page_bytes;
                copy.set_len(whole_pages * header.page_bytes)?;
                journals.apply(file, &copy, header.page_bytes)?;
                let length = copy.metadata()?.len();
                let copy = Arc::new(copy);
                let header = Header::read(Stored::File(Arc::clone(&copy)).reader_at(0))?;
                copy.write_all_at(&Header::WITHOUT_LOG, Header::VERSIONS_OFFSET)?;
                let stored_bytes = if journals.is_empty() { bytes } else { length };
                Ok((Self::guarded(connection, length, &header, stored_bytes)?, length))
            }),
        }
    }

    /// Lets the file's tables be read, and nothing in it be run.
    fn guarded(
        connection: Connection,
        bytes: u64,
        header: &Header,
        stored_bytes: u64,
    ) -> Result<Self> {
        let set_limit =
            |limit, value: u64| connection.set_limit(limit, value as i32).map_err(explain);
        for switch in [
            DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW,
            DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER,
            DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA,
        ] {
            connection.set_db_config(switch, false).map_err(explain)?;
        }
        // Otherwise SQLite refuses the whole of a file that is shorter than its header says.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)
            .map_err(explain)?;
        // The functions whose work can outgrow their input all take several arguments.
        set_limit(Limit::SQLITE_LIMIT_FUNCTION_ARG, 1)?;
        set_limit(Limit::SQLITE_LIMIT_LENGTH, SCHEMA_VALUE_BYTES)?;
        allow_steps(&connection, SCHEMA_STEPS);
        for table in ["topics", "messages", "message_definitions"] {
            check_plain(&connection, table)?;
        }
        set_limit(Limit::SQLITE_LIMIT_LENGTH, part_limit(stored_bytes))?;
        let claimed_bytes = header.page_bytes * header.pages;
        Ok(Self { connection: Mutex::new(connection), bytes, claimed_bytes })
    }
}

/// Interrupts SQLite after about `steps` more instructions. Pages that point at each other can make
/// a small table endless.
pub fn allow_steps(connection: &Connection, steps: u64) {
    let mut checks_left = steps / STEPS_PER_CHECK;
    let is_spent = move || {
        checks_left = checks_left.saturating_sub(1);
        checks_left == 0
    };
    connection.progress_handler(STEPS_PER_CHECK as i32, Some(is_spent));
}

/// Refuses a `table` whose rows are computed instead of stored. It may be absent.
fn check_plain(connection: &Connection, table: &str) -> Result<()> {
    let is_plain = || -> rusqlite::Result<bool> {
        let query = "SELECT count(*) FROM sqlite_schema WHERE name = ? COLLATE NOCASE \
                     AND type != 'index' AND type != 'trigger' AND (type != 'table' OR rootpage < 2)";
        let mut is_plain = connection.query_row(query, [table], |row| row.get::<_, i64>(0))? == 0;
        if is_plain {
            connection.pragma(None, "table_xinfo", table, |column| {
                let default: Option<String> = column.get("dflt_value")?;
                is_plain &= column.get::<_, i64>("hidden")? == 0
                    && default.is_none_or(|text| text.len() <= MAX_DEFAULT_BYTES);
                Ok(())
            })?;
        }
        Ok(is_plain)
    };
    ensure!(
        is_plain().map_err(explain).context("its list of tables cannot be read")?,
        Unsupported,
        "its `{table}` is a view, a virtual table or has generated columns, which no recorder \
         writes and which might never end; copy its rows into an ordinary table"
    );
    Ok(())
}

/// An empty file that SQLite has open and that has lost its name, and a handle to fill it through.
/// SQLite first looks at the contents when it is asked something.
fn nameless_database() -> Result<(Connection, File)> {
    let named = tempfile::Builder::new().prefix("frnet-").tempfile();
    let named = named.with_context(cannot_use_scratch)?;
    Ok((connect(named.path(), "nolock=1")?, named.into_file()))
}

fn connect(path: &Path, parameters: &str) -> Result<Connection> {
    let path = fs::canonicalize(path)?.into_os_string().into_encoded_bytes();
    let escaped = path.into_iter().map(|byte| match byte {
        b'/' => "/".to_owned(),
        _ => format!("%{byte:02x}"),
    });
    let uri = format!("file:{}?{parameters}", escaped.collect::<String>());
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(uri, flags).map_err(explain)
}

/// Not a `From`, which would put the SQLite library into our interface.
pub fn explain(error: rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => {
            return error!(Damaged, "reading it takes more steps than a file of its size can need");
        }
        Some(ErrorCode::CannotOpen | ErrorCode::SystemIoFailure) => {
            ErrorKind::Io(io::ErrorKind::Other)
        }
        _ => ErrorKind::Damaged,
    };
    // Its message may quote the file's own SQL.
    Error::new(kind, crate::printable(&error.to_string()))
}

/// The part of SQLite's file header that gives the file's length.
struct Header {
    page_bytes: u64,
    pages: u64,
}

impl Header {
    /// Of a big-endian `u16`.
    const PAGE_BYTES_OFFSET: usize = 16;
    /// Of two bytes that say whether the database has a write-ahead log.
    const VERSIONS_OFFSET: u64 = 18;
    const WITHOUT_LOG: [u8; 2] = [1, 1];
    /// Of a big-endian `u32`.
    const PAGES_OFFSET: usize = 28;

    fn read(contents: impl Read) -> Result<Self> {
        let mut start = Vec::new();
        contents.take((Self::PAGES_OFFSET + size_of::<u32>()) as u64).read_to_end(&mut start)?;
        let from = |offset| start.get(offset..).unwrap_or_default();
        let fields =
            from(Self::PAGE_BYTES_OFFSET).first_chunk().zip(from(Self::PAGES_OFFSET).first_chunk());
        let (&page_bytes, &pages) = fields.or_damaged("it ends within its header")?;
        let page_bytes = match u16::from_be_bytes(page_bytes) {
            // 1 stands for the size that 16 bits cannot hold.
            1 => 1 << 16,
            bytes => u64::from(bytes),
        };
        let is_valid = page_bytes >= 512 && page_bytes.is_power_of_two();
        ensure!(is_valid, Damaged, "its header gives a page size of {page_bytes} bytes");
        Ok(Self { page_bytes, pages: u32::from_be_bytes(pages).into() })
    }
}
