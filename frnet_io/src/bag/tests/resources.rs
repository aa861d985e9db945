//! Small files that could exhaust the machine. Each test runs in a process with capped resources.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::recordings::*;
use crate::{Bag, BagWriter, ErrorKind, Hooks, ReadOptions};

/// Runs the calling test again under caps on memory, time and file size, with a temporary folder
/// of its own that must end up empty.
fn capped(test: impl FnOnce()) {
    const MARK: &str = "FRNET_TEST_IS_CAPPED";
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let caps = r#"ulimit -v 800000; ulimit -t 30; ulimit -f 1400000; exec timeout 120 "$@""#;
    let scratch = TempDir::new().unwrap();
    let mut child = Command::new("sh");
    child.args(["-c", caps, "sh"]).arg(std::env::current_exe().unwrap());
    child.args(["--include-ignored", "--exact", std::thread::current().name().unwrap()]);
    let output = child.env(MARK, "1").env("TMPDIR", scratch.path()).output().unwrap();
    let log = [output.stdout, output.stderr].concat();
    let log = String::from_utf8_lossy(&log);
    assert!(output.status.success() && log.contains("1 passed"), "{}: {log}", output.status);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

/// A zstd frame of `start` and then `mebibytes` of `byte`, written without compressing any.
fn zstd_bomb(start: &[u8], byte: u8, mebibytes: usize) -> Vec<u8> {
    // A block's header is its size, its kind (stored, or one byte repeated) and a last-block bit.
    let header = |size: usize, kind: usize| (size << 3 | kind << 1).to_le_bytes()[..3].to_vec();
    let repeated = [header(128 << 10, 1), vec![byte]].concat().repeat(8 * mebibytes);
    let frame_header = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
    [&frame_header[..], &header(start.len(), 0), start, &repeated, &[1, 0, 0]].concat()
}

fn channel_record(id: u16, schema: u16) -> Vec<u8> {
    let names = [prefixed(format!("/t{id}").as_bytes()), prefixed(b"cdr")].concat();
    mcap_record(4, &[&id.to_le_bytes(), &schema.to_le_bytes(), &names, &[0; 4]])
}

fn schema_record(id: u16, name: &[u8], definition: &[u8]) -> Vec<u8> {
    let texts = [name, b"ros2msg", definition].map(prefixed).concat();
    mcap_record(3, &[&id.to_le_bytes(), &texts])
}

fn mcap_in_one_chunk(records: &[u8]) -> Vec<u8> {
    mcap_around(&mcap_chunk("zstd", records.len() as u64, &zstd(records)))
}

/// Returns how many topics the copy has.
fn copy(path: &Path) -> usize {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut writer = BagWriter::create(output.path(), &Hooks::default()).unwrap();
    for record in Bag::open(path, &ReadOptions::default()).unwrap().records() {
        writer.write(&record.unwrap()).unwrap();
    }
    writer.finish().unwrap();
    Bag::open(output.path(), &ReadOptions::default()).unwrap().topics().unwrap().len()
}

#[test]
fn a_schema_shared_by_thousands_of_channels_is_held_once() {
    capped(|| {
        let definition = "#".repeat(4 << 20);
        let channels = Vec::from_iter((1..=5000).flat_map(|id| channel_record(id, 1)));
        let records = [schema_record(1, b"demo/msg/A", definition.as_bytes()), channels.clone()];
        assert_eq!(on_disk(&mcap_in_one_chunk(&records.concat()), copy), 5000);

        let records = [schema_record(1, definition.as_bytes(), b""), channels];
        let reading = on_disk(&mcap_in_one_chunk(&records.concat()), read).unwrap();
        assert_eq!(reading.losses.damaged_parts, 1);

        let database = sqlite_with(
            &[],
            "CREATE TABLE message_definitions(topic_type, encoding, encoded_message_definition);
             INSERT INTO message_definitions VALUES ('demo/msg/A', 'ros2msg', zeroblob(1000000));
             WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 3000)
             INSERT INTO topics SELECT i, '/t' || i, 'demo/msg/A', 'cdr' FROM n",
        );
        assert_eq!(on_disk(&database, copy), 3000);
    });
}

#[test]
fn schemas_that_add_up_to_too_much_are_refused() {
    capped(|| {
        let chunk = |id: u16| {
            let mut start = schema_record(id, b"demo/msg/A", &id.to_le_bytes());
            let size = start.len() as u64 + (30 << 20);
            let definition_at = start.len() - 6;
            start[1..9].copy_from_slice(&(size - 9).to_le_bytes());
            start[definition_at..][..4].copy_from_slice(&(2u32 + (30 << 20)).to_le_bytes());
            mcap_chunk("zstd", size, &zstd_bomb(&start, b'#', 30))
        };
        let file = mcap_around(&Vec::from_iter((1..100).flat_map(chunk)));
        assert_eq!(on_disk(&file, read).unwrap_err().kind(), ErrorKind::TooLarge);
    });
}

#[test]
fn a_chunk_or_message_that_unpacks_to_gigabytes_costs_only_itself() {
    capped(|| {
        let good = entry("/t1", 2, 9);
        let message = mcap_record(
            5,
            &[&[1, 0, 0, 0, 0, 0], &[2u64, 2].map(u64::to_le_bytes).concat(), &good.2],
        );
        let bomb = zstd_bomb(b"", 0, 1000);
        let after = |chunk| mcap_around(&[chunk, channel_record(1, 0), message.clone()].concat());
        let beside = |data: &[u8]| vec![("/t1".to_owned(), 1, data.to_vec()), good.clone()];
        let claim = [&[0x28, 0xb5, 0x2f, 0xfd, 0xc0, 0][..], &(1u64 << 40).to_le_bytes()].concat();
        let mut ros1 = ros1_of("lz4", lz4, &[vec![entry("/t1", 1, 9)], vec![good.clone()]]);
        let size_at = start_of(b"size=", &ros1) + 5;
        ros1[size_at..][..4].fill(0xff);
        let after_chunk = |size| after(mcap_chunk("zstd", size, &bomb));
        for (file, how) in [
            (after_chunk(1000 << 20), "above the limit"),
            (after_chunk(1 << 40), "above the limit"),
            (after_chunk(1000), "does not unpack"),
            (ros1, "above the limit"),
            (sqlite_with(&beside(&claim), ""), "above the limit"),
            (mcap_of(plain(), &[beside(&bomb)]), "does not unpack within"),
        ] {
            let Reading { entries, losses, warnings } = on_disk(&file, read).unwrap();
            assert!(warnings.contains(how) && losses.damaged_parts == 1, "{warnings}");
            assert_eq!(entries, std::slice::from_ref(&good), "{warnings}");
        }
        let cut = [mcap::MAGIC, &mcap_chunk("zstd", 0, &bomb)].concat();
        assert_eq!(on_disk(&cut[..cut.len() - 9], read).unwrap().losses.truncated_files.len(), 1);
    });
}

#[test]
#[ignore = "is slow"]
fn slow_a_whole_file_that_unpacks_to_gigabytes_is_refused() {
    capped(|| {
        let endless_record = [mcap::MAGIC, &[0x80], &(1u64 << 40).to_le_bytes()].concat();
        for start in [endless_record, sqlite_with(&[], "")] {
            let error = on_disk(&zstd_bomb(&start, 0, 10_000), read).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::TooLarge, "{error}");
        }
    });
}

#[test]
fn compression_within_compression_is_refused_before_it_takes_hours() {
    capped(|| {
        let bomb = zstd_bomb(b"", 0, 100);
        let message = mcap_record(5, &[&[1, 0], &[0; 20], &bomb]);
        let messages = mcap_in_one_chunk(&[channel_record(1, 0), message.repeat(5000)].concat());
        let chunks = zstd(&mcap_around(&mcap_chunk("zstd", 100 << 20, &bomb).repeat(5000)));
        for file in [messages, chunks] {
            let bag = Bag::from_bytes("upload", file, &ReadOptions::default());
            assert_eq!(bag.messages().find_map(Result::err).unwrap().kind(), ErrorKind::TooLarge);
        }
    });
}

#[test]
fn a_gigabyte_stored_by_topic_is_read_in_order_within_the_cap() {
    capped(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut output = file.as_file();
        output
            .write_all(&[mcap::MAGIC, &channel_record(1, 0), &channel_record(2, 0)].concat())
            .unwrap();
        for (id, time) in
            [1u16, 2].into_iter().flat_map(|id| (0..60).map(move |n| (id, 2 * n + u64::from(id))))
        {
            let mut start =
                mcap_record(5, &[&id.to_le_bytes(), &[0; 4], &time.to_le_bytes(), &[0; 8]]);
            start[1..9].copy_from_slice(&(22u64 + (8 << 20)).to_le_bytes());
            output
                .write_all(&mcap_chunk("zstd", 31 + (8 << 20), &zstd_bomb(&start, 0, 8)))
                .unwrap();
        }
        let bag = Bag::open(file.path(), &ReadOptions::default()).unwrap();
        assert!(bag.messages().map(|message| message.unwrap().log_time).eq(1..=120));
    });
}

#[test]
fn sql_in_a_database_is_never_run() {
    capped(|| {
        let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
        let entries = [entry("/points", 1, 9)];
        for change in [
            format!("DROP TABLE messages; CREATE VIEW Messages AS {endless}
                     SELECT i AS id, 1 AS topic_id, i AS timestamp, x'00' AS data FROM n"),
            format!("DROP TABLE topics; CREATE VIEW topics AS {endless} SELECT i AS id FROM n"),
            format!("CREATE VIEW message_definitions AS {endless} SELECT i AS topic_type FROM n"),
            "DROP TABLE messages; CREATE VIRTUAL TABLE messages USING fts5(topic_id, timestamp, data)".into(),
            "ALTER TABLE messages DROP data; ALTER TABLE messages ADD data AS (zeroblob(9e8))".into(),
            "ALTER TABLE topics ADD extra AS (hex(zeroblob(4e8)))".into(),
        ] {
            let error = on_disk(&sqlite_with(&entries, &change), read).unwrap_err();
            assert!(error.to_string().contains("ordinary table"), "{change}: {error}");
        }
        let unused = format!(
            "CREATE VIEW other AS {endless} SELECT * FROM n;
             CREATE TRIGGER messages AFTER UPDATE ON messages BEGIN SELECT * FROM other; END"
        );
        assert_eq!(on_disk(&sqlite_with(&entries, &unused), read).unwrap().entries, entries);
    });
}

#[test]
fn a_pipe_or_device_is_never_opened() {
    capped(|| {
        let folder = TempDir::new().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("run_0.db3"), sqlite_with(&[entry("/points", 1, 9)], "")).unwrap();
        fs::write(path("run_2.db3"), sqlite_with(&[entry("/points", 2, 9)], "")).unwrap();
        let pipes = ["run_1.db3", "run_0.db3-wal", "run_0.db3-journal", "metadata.yaml"].map(path);
        assert!(Command::new("mkfifo").args(pipes).status().unwrap().success());
        std::os::unix::fs::symlink("/dev/zero", path("zero.mcap")).unwrap();
        for name in ["run_1.db3", "zero.mcap"] {
            assert_eq!(read(&path(name)).unwrap_err().kind(), ErrorKind::InvalidArgument);
        }
        let Reading { entries, losses, warnings } = read(folder.path()).unwrap();
        assert_eq!((times(&entries), losses.missing_files), (vec![1, 2], vec![path("run_1.db3")]));
        assert!(warnings.contains("metadata.yaml: it is a pipe"), "{warnings}");
    });
}

#[test]
fn metadata_with_endless_aliases_or_nesting_is_ignored_aloud() {
    capped(|| {
        let level = |n: usize| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n}, ").repeat(9));
        let aliases = format!("a0: &a0 [x]\n{}", String::from_iter((0..12).map(level)));
        for text in [aliases, "[".repeat(200_000)] {
            let folder = TempDir::new().unwrap();
            let file = mcap_of(plain(), &[vec![entry("/points", 1, 9)]]);
            fs::write(folder.path().join("run_0.mcap"), file).unwrap();
            fs::write(folder.path().join("metadata.yaml"), text).unwrap();
            let Reading { entries, warnings, .. } = read(folder.path()).unwrap();
            assert!(entries.len() == 1 && warnings.starts_with("ignoring"), "{warnings}");
        }
    });
}

/// Matching each listed file with each present one would take minutes.
#[test]
fn thousands_of_splits_are_matched_and_read_within_the_cap() {
    capped(|| {
        let folder = TempDir::new().unwrap();
        let file = mcap_of(plain(), &[vec![entry("/points", 1, 9)]]);
        let names = Vec::from_iter((0..8000).map(|number| format!("run_{number}.mcap")));
        names.iter().for_each(|name| fs::write(folder.path().join(name), &file).unwrap());
        let text = format!("rosbag2_bagfile_information:\n  relative_file_paths: {names:?}");
        fs::write(folder.path().join("metadata.yaml"), text).unwrap();
        let bag = Bag::open(folder.path(), &ReadOptions::default()).unwrap();
        assert_eq!(bag.messages().flatten().count(), names.len());
    });
}

#[test]
fn a_compressed_database_is_unpacked_once_into_a_file_with_no_name() {
    capped(|| {
        let scratch = std::env::temp_dir();
        let open_copies = || {
            let links = fs::read_dir("/proc/self/fd").unwrap().flatten();
            let files = links.filter_map(|link| fs::read_link(link.path()).ok());
            std::collections::BTreeSet::from_iter(files.filter(|file| file.starts_with(&scratch)))
        };
        let file = zstd(&sqlite_with(&[entry("/points", 1, 9)], ""));
        let bag = Bag::from_bytes("upload", file, &ReadOptions::default());
        bag.topics().unwrap();
        let copies = open_copies();
        assert_eq!(copies.len(), 1);
        let mut messages = bag.messages();
        assert!(messages.next().unwrap().is_ok());
        assert_eq!(open_copies(), copies);
        // So a kill at this moment would leave nothing.
        assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
        drop((bag, messages));
        assert!(open_copies().is_empty());
    });
}
