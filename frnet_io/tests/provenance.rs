//! The proof that an output is ours and unchanged.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Barrier;

use frnet_core::Cloud;
use frnet_io::{
    Channel, ErrorKind, Format, Header, Hooks, InputIdentity, Message, OutputRule, Provenance,
    ReadOptions, Record, WriteOptions, sweeps,
};

fn rule() -> OutputRule {
    OutputRule::new(false, "--force")
}

fn provenance() -> Provenance {
    Provenance::new(InputIdentity::of_bytes("a.bin", b"points"))
}

fn cloud() -> Cloud<'static> {
    let mut cloud = Cloud::from_points(&[[9.0, 1.0, 0.0, 5.0]]);
    cloud.fields[3].name = "class_id".into();
    cloud
}

fn write(path: &Path) {
    let output = rule().claim(path).unwrap();
    let Some(format) = Format::named(path.extension().unwrap().to_str().unwrap()) else {
        let mut writer = output.create_bag(&Hooks::default()).unwrap();
        let channel = Channel::for_clouds("/points".into());
        let message = Message::from_cloud(&channel, 1, &Header::new(1, "lidar"), &cloud());
        writer.write(&Record::Message(message)).unwrap();
        output.finish_bag(writer, provenance()).unwrap();
        return;
    };
    let encode = |comment| {
        let mut options = WriteOptions::default();
        options.comment = comment;
        format.encode_cloud(&cloud(), &options)
    };
    output.write(Some(&provenance()), encode).unwrap();
}

#[test]
fn a_change_to_any_byte_of_an_output_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    for extension in ["pcd", "ply", "las", "laz", "npy", "csv", "png", "mcap"] {
        let path = folder.path().join("a").with_extension(extension);
        write(&path);
        assert_eq!(rule().claim(&path).unwrap().earlier(), Some(&provenance()), "{extension}");
        let whole = fs::read(&path).unwrap();
        let file = fs::File::options().write(true).open(&path).unwrap();
        // Every byte of the two formats whose own checksums cover the seal, up to a picture's pixels.
        let (end, step) = match extension {
            "mcap" => (whole.len(), 1),
            "png" => (500, 1),
            _ => (whole.len(), 17),
        };
        for place in (0..end).step_by(step) {
            file.write_all_at(&[whole[place] ^ 1], place as u64).unwrap();
            let kind = rule().claim(&path).err().map(|error| error.kind());
            let refused = ErrorKind::Io(std::io::ErrorKind::AlreadyExists);
            assert_eq!(kind, Some(refused), "{extension} at {place}");
            file.write_all_at(&whole[place..=place], place as u64).unwrap();
        }
    }
}

#[test]
fn a_record_that_was_copied_only_in_part_proves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    write(&path);
    let entries = |folder: &Path| Vec::from_iter(folder.read_dir().unwrap().map(Result::unwrap));
    let pieces = entries(&entries(&folder.path().join(".frnet"))[0].path());
    assert!(pieces.len() > 1);
    for piece in pieces {
        fs::remove_dir(piece.path()).unwrap();
        assert!(rule().claim(&path).is_err());
        fs::create_dir(piece.path()).unwrap();
        assert!(rule().claim(&path).unwrap().is_ours());
    }
}

#[test]
fn whoever_may_write_in_a_folder_may_write_its_records() {
    for mode in [0o1777, 0o2770, 0o700] {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(mode)).unwrap();
        write(&folder.path().join("a.npy"));
        let records = folder.path().join(".frnet");
        let record = records.read_dir().unwrap().next().unwrap().unwrap().path();
        for made in [records, record] {
            assert_eq!(made.metadata().unwrap().mode() & 0o7777, mode, "{}", made.display());
        }
    }
}

#[test]
fn of_two_jobs_that_finish_one_new_file_at_once_only_one_succeeds() {
    let folder = tempfile::tempdir().unwrap();
    for round in 0..20 {
        let path = folder.path().join(format!("{round}.txt"));
        let both_have_claimed = Barrier::new(2);
        let job = |contents: &'static str| {
            let output = rule().claim(&path).unwrap();
            both_have_claimed.wait();
            output.write_report(contents.as_bytes()).is_ok().then_some(contents)
        };
        let written = std::thread::scope(|scope| {
            let other = scope.spawn(|| job("first"));
            Vec::from_iter(job("second").into_iter().chain(other.join().unwrap()))
        });
        assert_eq!(written, [fs::read_to_string(&path).unwrap()]);
        assert!(rule().claim(&path).unwrap().is_ours());
    }
}

#[test]
fn labels_that_were_edited_before_they_were_saved_are_replaced_only_by_force() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.label");
    let edited = Provenance { edited: true, ..provenance() };
    let encode = |_| Ok::<_, frnet_io::Error>(vec![7, 0, 0, 0]);
    rule().claim(&path).unwrap().write(Some(&edited), encode).unwrap();
    assert!(rule().claim(&path).unwrap_err().to_string().contains("were edited"));
    assert_eq!(OutputRule::new(true, "--force").claim(&path).unwrap().earlier(), Some(&edited));
}

#[test]
fn reading_sweeps_gives_an_error_for_what_a_bag_or_a_folder_has_lost() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mcap");
    write(&path);
    let kinds = || {
        let read = sweeps(folder.path(), &ReadOptions::default());
        Vec::from_iter(read.map(|sweep| sweep.err().map(|error| error.kind())))
    };
    assert_eq!(kinds(), [None]);
    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..whole.len() - 20]).unwrap();
    fs::write(folder.path().join("b.e57"), "ASTM-E57").unwrap();
    assert_eq!(kinds(), [None, Some(ErrorKind::Damaged), Some(ErrorKind::UnknownFormat)]);
}
