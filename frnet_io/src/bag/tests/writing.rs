//! The bags that we write.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::recordings::*;
use crate::{Bag, BagWriter, ReadOptions, Record};

/// Returns the warnings.
fn copy(input: &Bag, output: &Path, provenance: &str) -> String {
    let (hooks, warnings) = listening();
    let mut writer = BagWriter::create(output, &hooks).unwrap();
    writer.set_metadata("frnet", BTreeMap::from([("model".into(), provenance.into())]));
    input.records().for_each(|record| writer.write(&record.unwrap()).unwrap());
    writer.finish().unwrap();
    warnings()
}

fn in_memory(file: Vec<u8>) -> Bag {
    Bag::from_bytes("upload", file, &ReadOptions::default())
}

#[test]
fn two_copies_have_the_same_bytes_and_a_sound_summary() {
    let entries = Vec::from_iter((1..30).map(|time| entry(&format!("/t{time}"), time, 9)));
    let types = "UPDATE topics SET type = 'demo/msg/T' || id";
    let input = in_memory(sqlite_with(&entries, types));
    let folder = TempDir::new().unwrap();
    let [first, second] = ["a.mcap", "b.mcap"].map(|name| {
        assert!(copy(&input, &folder.path().join(name), "demo").contains(name));
        fs::read(folder.path().join(name)).unwrap()
    });
    assert!(first == second);
    let summary = mcap::Summary::read(&first).unwrap().unwrap();
    assert_eq!((summary.schemas.len(), summary.channels.len()), (29, 29));
    let footer = mcap::read::footer(&first).unwrap();
    let checked = &first[footer.summary_start as usize..first.len() - 12];
    assert_eq!(footer.summary_crc, crc32fast::hash(checked));
}

#[test]
fn a_relabelled_bag_has_only_its_new_provenance_and_keeps_other_records() {
    let mut writer = plain().create(std::io::Cursor::new(Vec::new())).unwrap();
    let metadata = BTreeMap::from([("vehicle".to_owned(), "7".to_owned())]);
    let record = mcap::records::Metadata { name: "fleet".into(), metadata: metadata.clone() };
    writer.write_metadata(&record).unwrap();
    let (name, media_type) = ("calibration".into(), "text/plain".into());
    let data = b"yaw: 3"[..].into();
    writer
        .attach(&mcap::Attachment { log_time: 1, create_time: 1, name, media_type, data })
        .unwrap();
    writer.finish().unwrap();
    let mut bag = in_memory(writer.into_inner().into_inner());
    assert_eq!(bag.metadata("frnet"), None);

    let folder = TempDir::new().unwrap();
    for model in ["old", "new"] {
        let path = folder.path().join(model);
        copy(&bag, &path, model);
        bag = Bag::open(&path, &ReadOptions::default()).unwrap();
        assert_eq!(bag.metadata("frnet").unwrap()["model"], model);
        assert_eq!(bag.metadata("fleet").unwrap(), metadata);
        assert_eq!(bag.records().filter(|it| matches!(it, Ok(Record::Extra(_)))).count(), 3);
    }
}

#[test]
fn the_last_ten_static_transforms_of_a_ros1_bag_hold_them_all() {
    let child = |time: u64| format!("sensor_{:02}", time % 12);
    let message = |time| {
        ("/tf_static".into(), time, ros1_transform(&format!("/{}", child(time)), time as f64))
    };
    let input = in_memory(ros1_of("lz4", lz4, &[(0..13).map(message).collect()]));
    let output = tempfile::NamedTempFile::new().unwrap();
    copy(&input, output.path(), "demo");
    let output = Bag::open(output.path(), &ReadOptions::default()).unwrap();
    let links = Vec::from_iter(output.messages().map(|it| it.unwrap().transforms().unwrap()));
    assert_eq!(
        Vec::from_iter(links.iter().map(Vec::len)),
        [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 11, 12, 12]
    );
    assert_eq!(
        (links[0][0].parent.as_str(), links[0][0].child.as_str()),
        ("base_link", "sensor_00")
    );
    for (link, time) in links[12].iter().zip([12].into_iter().chain(1..12)) {
        assert_eq!((&link.child, link.translation[0]), (&child(time), time as f64));
    }
}
