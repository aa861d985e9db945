//! Makes recordings in every container, and reads them back.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::bag::ros1_reader;
use crate::{Bag, Hooks, Losses, ReadOptions, Result};

/// A message's topic, log time and bytes.
pub type Entry = (String, u64, Vec<u8>);
/// Makes a file with one chunk for each list of entries, if its container has chunks.
pub type Maker = Box<dyn Fn(&[Vec<Entry>]) -> Vec<u8>>;

/// CDR's prefix, then bytes that no compressor shortens and that differ for each time.
pub fn entry(topic: &str, time: u64, length: usize) -> Entry {
    let mut state = time;
    let noise = std::iter::repeat_with(|| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(99);
        (state >> 56) as u8
    });
    (topic.into(), time, [0, 1, 0, 0].into_iter().chain(noise.take(length)).collect())
}

/// Their ids count from 1, in this order.
fn topics_of(chunks: &[Vec<Entry>]) -> Vec<&str> {
    let mut topics = Vec::new();
    for (topic, ..) in chunks.iter().flatten() {
        if !topics.contains(&topic.as_str()) {
            topics.push(topic.as_str());
        }
    }
    topics
}

fn id_of(topic: &str, topics: &[&str]) -> u32 {
    1 + topics.iter().position(|known| *known == topic).unwrap() as u32
}

pub fn plain() -> mcap::WriteOptions {
    mcap::WriteOptions::new().compression(None)
}

pub fn packed() -> mcap::WriteOptions {
    mcap::WriteOptions::new().compression_threads(0)
}

pub fn mcap_of(options: mcap::WriteOptions, chunks: &[Vec<Entry>]) -> Vec<u8> {
    let mut writer = options.chunk_size(None).create(Cursor::new(Vec::new())).unwrap();
    let schema = writer.add_schema("demo/msg/Blob", "ros2msg", b"uint8[] data").unwrap();
    for chunk in chunks {
        for &(ref topic, log_time, ref data) in chunk {
            let channel_id = writer.add_channel(schema, topic, "cdr", &BTreeMap::new()).unwrap();
            let header =
                mcap::records::MessageHeader { channel_id, sequence: 0, log_time, publish_time: 0 };
            writer.write_to_known_channel(&header, data).unwrap();
        }
        writer.flush().unwrap();
    }
    writer.finish().unwrap();
    writer.into_inner().into_inner()
}

pub fn prefixed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

pub fn mcap_record(opcode: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[opcode][..], &(body.len() as u64).to_le_bytes(), &body].concat()
}

/// With no checksum.
pub fn mcap_chunk(compression: &str, size: u64, bytes: &[u8]) -> Vec<u8> {
    let length = (bytes.len() as u64).to_le_bytes();
    let name = prefixed(compression.as_bytes());
    mcap_record(6, &[&[0; 16], &size.to_le_bytes(), &[0; 4], &name, &length, bytes])
}

/// With no summary.
pub fn mcap_around(records: &[u8]) -> Vec<u8> {
    [mcap::MAGIC, records, &mcap_record(2, &[&[0; 20]]), mcap::MAGIC].concat()
}

pub fn ros1_fields(fields: &[(&str, &[u8])]) -> Vec<u8> {
    let field = |(name, value): &(&str, &[u8])| prefixed(&[name.as_bytes(), b"=", value].concat());
    prefixed(&fields.iter().flat_map(field).collect::<Vec<u8>>())
}

pub fn ros1_record(opcode: u8, fields: &[(&str, &[u8])], data: &[u8]) -> Vec<u8> {
    [ros1_fields(&[&[("op", &[opcode][..])], fields].concat()), prefixed(data)].concat()
}

fn ros1_time(time: u64) -> Vec<u8> {
    [time / 1_000_000_000, time % 1_000_000_000].map(|part| (part as u32).to_le_bytes()).concat()
}

/// A finished bag. A topic that ends in `tf_static` holds transforms.
pub fn ros1_of(compression: &str, pack: fn(&[u8]) -> Vec<u8>, chunks: &[Vec<Entry>]) -> Vec<u8> {
    let topics = topics_of(chunks);
    let connection = |topic: &&str| {
        let id = id_of(topic, &topics).to_le_bytes();
        let kind = if topic.ends_with("tf_static") { "tf2_msgs/TFMessage" } else { "demo/Blob" };
        let properties = ros1_fields(&[("type", kind.as_bytes())]);
        ros1_record(7, &[("conn", &id), ("topic", topic.as_bytes())], &properties[4..])
    };
    let start = |index: usize| {
        let count = (chunks.len() as u32).to_le_bytes();
        let fields = [("index_pos", &(index as u64).to_le_bytes()[..]), ("chunk_count", &count)];
        [ros1_reader::MAGIC, &ros1_record(3, &fields, b"  ")].concat()
    };
    let mut file = start(0);
    let mut index = Vec::from_iter(topics.iter().flat_map(connection));
    let mut records = index.clone();
    for chunk in chunks {
        let mut counts = BTreeMap::<[u8; 4], u32>::new();
        for (topic, time, data) in chunk {
            let id = id_of(topic, &topics).to_le_bytes();
            *counts.entry(id).or_default() += 1;
            records.extend(ros1_record(2, &[("conn", &id), ("time", &ros1_time(*time))], data));
        }
        let times = || chunk.iter().map(|&(_, time, _)| time);
        let info = [
            ("chunk_pos", &(file.len() as u64).to_le_bytes()[..]),
            ("start_time", &ros1_time(times().min().unwrap())),
            ("end_time", &ros1_time(times().max().unwrap())),
        ];
        let pairs = Vec::from_iter(counts.iter().flat_map(|(&id, n)| [id, n.to_le_bytes()]));
        index.extend(ros1_record(6, &info, &pairs.concat()));
        let size = (records.len() as u32).to_le_bytes();
        let header = [("compression", compression.as_bytes()), ("size", &size)];
        file.extend(ros1_record(5, &header, &pack(&std::mem::take(&mut records))));
        for (id, count) in counts {
            let header = [("conn", &id[..]), ("count", &count.to_le_bytes())];
            file.extend(ros1_record(4, &header, &vec![1; 12 * count as usize]));
        }
    }
    let start = start(file.len());
    file[..start.len()].copy_from_slice(&start);
    [file, index].concat()
}

/// Those of Dashing, the oldest.
pub const TABLES: &str = "PRAGMA page_size = 512; PRAGMA synchronous = OFF;
    CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format);
    CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data);";

pub fn insert(database: &rusqlite::Connection, entries: &[Entry]) {
    for (topic, time, data) in entries {
        let add_topic = "INSERT INTO topics SELECT NULL, ?1, 'demo/msg/Blob', 'cdr' \
                         WHERE ?1 NOT IN (SELECT name FROM topics)";
        database.prepare_cached(add_topic).unwrap().execute([topic]).unwrap();
        let add = "INSERT INTO messages SELECT NULL, id, ?, ? FROM topics WHERE name = ?";
        database.prepare_cached(add).unwrap().execute((time, data, topic)).unwrap();
    }
}

pub fn sqlite_with(entries: &[Entry], afterwards: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let database = rusqlite::Connection::open(file.path()).unwrap();
    database.execute_batch(&format!("{TABLES} BEGIN")).unwrap();
    insert(&database, entries);
    database.execute_batch(&format!("COMMIT; {afterwards}")).unwrap();
    std::fs::read(file.path()).unwrap()
}

pub fn lz4(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = lz4::EncoderBuilder::new().build(Vec::new()).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().0
}

pub fn bz2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).unwrap()
}

/// Every container with chunks, with and without an index and checksums.
pub fn chunked_makers() -> Vec<(&'static str, Maker)> {
    let mcap = |options: mcap::WriteOptions| -> Maker {
        Box::new(move |chunks| mcap_of(options.clone(), chunks))
    };
    let unindexed = || packed().emit_chunk_indexes(false).emit_message_indexes(false);
    vec![
        ("mcap", mcap(plain())),
        ("mcap without checksums", mcap(plain().calculate_chunk_crcs(false))),
        ("mcap, zstd", mcap(packed())),
        ("mcap without an index", mcap(unindexed())),
        ("ros1", Box::new(|chunks| ros1_of("none", <[u8]>::to_vec, chunks))),
        ("ros1, lz4", Box::new(|chunks| ros1_of("lz4", lz4, chunks))),
        ("ros1, bz2", Box::new(|chunks| ros1_of("bz2", bz2, chunks))),
    ]
}

pub fn every_maker() -> Vec<(&'static str, Maker)> {
    let others: [(_, Maker); 5] = [
        ("mcap without chunks", Box::new(|chunks| mcap_of(plain().use_chunks(false), chunks))),
        ("mcap.zstd", Box::new(|chunks| zstd(&mcap_of(plain(), chunks)))),
        ("bag.lz4", Box::new(|chunks| lz4(&ros1_of("none", <[u8]>::to_vec, chunks)))),
        ("db3", Box::new(|chunks| sqlite_with(&chunks.concat(), ""))),
        ("db3.zstd", Box::new(|chunks| zstd(&sqlite_with(&chunks.concat(), "")))),
    ];
    chunked_makers().into_iter().chain(others).collect()
}

/// Hooks, and the warnings that they have had, a line each.
pub fn listening() -> (Hooks, impl Fn() -> String) {
    let warnings = Arc::new(Mutex::new(String::new()));
    let heard = Arc::clone(&warnings);
    let hooks = Hooks::default().on_warning(move |it| *heard.lock().unwrap() += &format!("{it}\n"));
    (hooks, move || warnings.lock().unwrap().clone())
}

#[derive(Debug)]
pub struct Reading {
    pub entries: Vec<Entry>,
    pub losses: Losses,
    pub warnings: String,
}

/// Reads twice, since a second pass must give the same and count nothing again.
pub fn read(path: &Path) -> Result<Reading> {
    let (hooks, warnings) = listening();
    let bag = Bag::open(path, &ReadOptions { hooks, ..ReadOptions::default() })?;
    let pass = || -> Result<Reading> {
        let messages = bag.messages();
        let entries = messages.map(|it| it.map(|m| (m.channel.topic.clone(), m.log_time, m.data)));
        let entries = entries.collect::<Result<_>>()?;
        Ok(Reading { entries, losses: bag.losses(), warnings: warnings() })
    };
    let first = pass()?;
    let second = pass()?;
    assert!(first.entries == second.entries);
    assert_eq!((&first.losses, &first.warnings), (&second.losses, &second.warnings));
    Ok(first)
}

pub fn on_disk<T>(contents: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), contents).unwrap();
    read(file.path())
}

pub fn times(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|&(_, time, _)| time).collect()
}

pub fn start_of(part: &[u8], file: &[u8]) -> usize {
    file.windows(part.len()).position(|window| window == part).unwrap()
}

pub fn ros1_transform(child: &str, x: f64) -> Vec<u8> {
    ros1_link("/base_link", child, x)
}

pub fn ros1_link(parent: &str, child: &str, x: f64) -> Vec<u8> {
    let pose = [x, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0].map(f64::to_le_bytes).concat();
    let frames = [prefixed(parent.as_bytes()), prefixed(child.as_bytes())].concat();
    [&1u32.to_le_bytes()[..], &[0; 12], &frames, &pose].concat()
}
