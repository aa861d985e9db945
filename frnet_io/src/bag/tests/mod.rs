mod damage;
mod growth;
mod journals;
mod namespaces;
mod order;
mod recordings;
mod resources;
mod topics;
mod writing;

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use tempfile::TempDir;

use self::recordings::*;
use super::*;
use crate::tests::{damaged, seeded};
use crate::{Hooks, ReadOptions, Result};

const MESSAGES: u8 = 12;

/// CDR's prefix, then bytes that tell this message from every other.
fn payload(index: u8, length: usize) -> Vec<u8> {
    [vec![0, 1, 0, 0], vec![index + 100; length]].concat()
}

fn payloads(length: usize) -> Vec<Vec<u8>> {
    (0..MESSAGES).map(|index| payload(index, length)).collect()
}

fn entries(messages: &[Vec<u8>]) -> Vec<Entry> {
    messages.iter().map(|data| ("/blob".into(), 5, data.clone())).collect()
}

fn mcap_file(options: mcap::WriteOptions, messages: &[Vec<u8>]) -> Vec<u8> {
    mcap_of(options, &Vec::from_iter(messages.chunks(3).map(entries)))
}

/// A bag that was never closed: it has no index, and its last chunk has no sizes yet.
fn ros1_file(compression: &str, pack: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let header = ros1_fields(&[("op", &[3]), ("index_pos", &[0; 8]), ("chunk_count", &[0; 4])]);
    let mut file = [ros1_reader::MAGIC, &header, &prefixed(b"  ")].concat();
    let mut chunk = ros1_fields(&[("op", &[7]), ("conn", &[0; 4]), ("topic", b"/blob")]);
    chunk.extend(ros1_fields(&[("type", b"demo/Blob")]));
    for (index, data) in (1..).zip(payloads(40)) {
        chunk.extend(ros1_fields(&[("op", &[2]), ("conn", &[0; 4]), ("time", &[index; 8])]));
        chunk.extend(prefixed(&data));
        if index % 4 == 0 {
            let open = index == MESSAGES;
            let packed = pack(&chunk);
            let size = |bytes: &[u8]| if open { 0 } else { bytes.len() as u32 }.to_le_bytes();
            let codec = ("compression", compression.as_bytes());
            file.extend(ros1_fields(&[("op", &[5]), codec, ("size", &size(&chunk))]));
            file.extend([&size(&packed)[..], &packed].concat());
            chunk.clear();
        }
    }
    file
}

fn sqlite_file(messages: &[Vec<u8>]) -> Vec<u8> {
    sqlite_with(&entries(messages), "")
}

fn every_container() -> Vec<Vec<u8>> {
    let messages = payloads(40);
    let packed = |pack: fn(&[u8]) -> Vec<u8>| Vec::from_iter(messages.iter().map(|m| pack(m)));
    vec![
        mcap_file(plain(), &messages),
        mcap_file(plain().use_chunks(false), &messages),
        mcap_file(mcap::WriteOptions::new().compression_threads(0), &messages),
        mcap_file(plain(), &packed(lz4)),
        zstd(&mcap_file(plain(), &messages)),
        ros1_file("none", <[u8]>::to_vec),
        ros1_file("lz4", lz4),
        ros1_file("bz2", bz2),
        ros1_of("none", <[u8]>::to_vec, &Vec::from_iter(messages.chunks(3).map(entries))),
        sqlite_file(&messages),
        sqlite_file(&packed(zstd)),
        lz4(&sqlite_file(&messages)),
    ]
}

fn open(path: &Path) -> Result<Bag> {
    Bag::open(path, &ReadOptions::default())
}

fn data_of(path: &Path) -> Result<Vec<Vec<u8>>> {
    data_in(&open(path)?)
}

fn data_in(bag: &Bag) -> Result<Vec<Vec<u8>>> {
    bag.messages().map(|message| Ok(message?.data)).collect()
}

fn end_of(part: &[u8], file: &[u8]) -> usize {
    start_of(part, file) + part.len()
}

#[test]
fn every_container_gives_every_message_and_counts_them() {
    for file in every_container() {
        assert_eq!(on_disk(&file, data_of).unwrap(), payloads(40));
        let in_memory = Bag::from_bytes("upload", &file[..], &ReadOptions::default());
        assert_eq!(data_in(&in_memory).unwrap(), payloads(40));
        assert_eq!(in_memory.topics().unwrap()["/blob"].messages, u64::from(MESSAGES));
        let topics = on_disk(&file, |path| open(path)?.topics()).unwrap();
        assert_eq!(topics["/blob"].messages, u64::from(MESSAGES));
        assert_eq!(topics["/blob"].channel.type_name, "demo/msg/Blob");
    }
}

#[test]
fn a_file_cut_anywhere_gives_exactly_its_whole_messages() {
    let messages = payloads(40);
    for file in [
        mcap_file(plain(), &messages),
        mcap_file(plain().use_chunks(false), &messages),
        ros1_file("none", <[u8]>::to_vec),
        ros1_of("none", <[u8]>::to_vec, &Vec::from_iter(messages.chunks(3).map(entries))),
    ] {
        let ends: Vec<_> = messages.iter().map(|message| end_of(message, &file)).collect();
        for cut in 100..file.len() {
            let whole = ends.iter().filter(|&&end| end <= cut).count();
            let bag = Bag::from_bytes("cut", &file[..cut], &ReadOptions::default());
            assert_eq!(data_in(&bag).unwrap(), messages[..whole], "cut at {cut}");
            assert_eq!(bag.losses().to_string(), "the end of cut (truncated)", "cut at {cut}");
        }
    }
}

#[test]
fn a_cut_sqlite_file_gives_the_messages_before_the_cut_and_invents_none() {
    let messages = payloads(1500);
    let file = sqlite_file(&messages);
    let mut found = 0;
    for cut in (2048..file.len()).step_by(1100) {
        let read = on_disk(&file[..cut], data_of).unwrap();
        assert!(read.len() >= found && read == messages[..read.len()], "cut at {cut}");
        found = read.len();
    }
    assert_eq!(found, messages.len() - 1);
}

#[test]
fn splits_are_read_in_order_whatever_the_metadata_knows() {
    let listing = |files| format!("rosbag2_bagfile_information:\n  relative_file_paths: {files}\n");
    for metadata in [
        None,
        Some("{{{ not YAML".to_owned()),
        Some(listing("[drive/run_0.mcap, drive/run_1.mcap]")),
        Some(listing("[run_0.mcap, gone_7.mcap]").replace('\n', "\r\n")),
    ] {
        let folder = TempDir::new().unwrap();
        for (index, message) in payloads(4).into_iter().enumerate() {
            let file = mcap_file(plain(), &[message]);
            fs::write(folder.path().join(format!("run_{index}.mcap")), file).unwrap();
        }
        fs::write(folder.path().join(format!("run_{MESSAGES}.mcap")), []).unwrap();
        if let Some(text) = &metadata {
            fs::write(folder.path().join("metadata.yaml"), text).unwrap();
        }
        assert_eq!(data_of(folder.path()).unwrap(), payloads(4), "{metadata:?}");
    }
}

#[test]
fn named_qos_policies_become_the_numbers_that_every_release_reads() {
    let jazzy = "- history: keep_last\n  depth: 5\n  reliability: best_effort\n  \
                 durability: transient_local\n  liveliness: automatic";
    let humble = "- history: 1\n  depth: 5\n  reliability: 2\n  durability: 1\n  liveliness: 1";
    assert_eq!([jazzy, humble].map(qos::with_numbered_policies), [humble; 2]);
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    #[ignore = "is slow"]
    fn slow_a_damaged_bag_is_refused_or_copies_into_a_sound_one(file in damaged(every_container())) {
        let folder = TempDir::new().unwrap();
        let (input, output) = (folder.path().join("in.mcap"), folder.path().join("out.mcap"));
        fs::write(&input, file).unwrap();
        let bag = open(&input).unwrap();
        if let (Ok(_), Ok(records)) = (bag.topics(), bag.records().collect::<Result<Vec<_>>>()) {
            let mut writer = BagWriter::create(&output, &Hooks::default()).unwrap();
            records.iter().try_for_each(|record| writer.write(record)).unwrap();
            writer.finish().unwrap();
            let copy = fs::read(output).unwrap();
            prop_assert!(mcap::MessageStream::new(&copy).unwrap().all(|message| message.is_ok()));
        }
    }
}
