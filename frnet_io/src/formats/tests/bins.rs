use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use super::{assert_refused, floats, values, warnings_of};
use crate::ErrorKind::{Damaged, NoCloud, TooLarge, UnknownFormat};
use crate::formats::registry::split_cloud_name;
use crate::{Format, ReadOptions};

/// A turn of a sensor whose 16 beams fire down and up in turn, as a VLP-16's do. After x, y, z
/// and intensity come a ring, a time and a normal.
fn sweep() -> Vec<[f64; 9]> {
    let point = |index: u32| {
        let beam = index % 16;
        let yaw = f64::from(index / 16) * 0.0524 + 0.01;
        let pitch = (f64::from(beam / 2 * 2 + beam % 2 * 16) - 15.0).to_radians();
        let range = if pitch < 0.0 { -1.8 / pitch.sin() } else { 40.0 + 9.0 * (3.0 * yaw).sin() };
        let [x, y, z] = [yaw.cos(), yaw.sin(), pitch.sin()].map(|part| part * range);
        let intensity = f64::from(index * 37 % 200);
        [x, y, z, intensity, beam.into(), yaw / 60.0, -yaw.cos(), -yaw.sin(), 0.1]
    };
    (0..1920).map(point).collect()
}

fn first_columns(count: usize) -> Vec<f64> {
    sweep().iter().flat_map(|point| point[..count].to_vec()).collect()
}

fn doubles(values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    values.into_iter().flat_map(f64::to_le_bytes).collect()
}

#[test]
fn the_values_give_the_number_type_and_the_columns_whatever_the_name() {
    for (format, usual) in [("bin", 4), ("pcd.bin", 5)] {
        for columns in 3..=9 {
            let exact = first_columns(columns);
            let single = Vec::from_iter(exact.iter().map(|&value| f64::from(value as f32)));
            let round = Vec::from_iter(exact.iter().map(|value| (value * 8.0).round() / 8.0));
            for (file, expected, number) in [
                (floats(&single), &single, "float32"),
                (doubles(exact.clone()), &exact, "float64"),
                (doubles(single.clone()), &single, "float64"),
                (doubles(round.clone()), &round, "float64"),
            ] {
                let point = |p: &[f64]| [p[0], p[1], p[2], p.get(3).copied().unwrap_or(0.0)];
                let case = format!("{columns} {number} columns");
                let expected = Vec::from_iter(expected.chunks(columns).map(point));
                assert!(values(format, &file) == expected, "{case} as {format}");
                let is_told = warnings_of(format, &file).concat().contains(&case);
                assert_eq!(is_told, (columns, number) != (usual, "float32"), "{case} as {format}");
            }
        }
    }
}

#[test]
fn missing_returns_and_millimetres_are_no_reason_for_doubt() {
    for (missing, scale) in [(0.0, 1.0), (f64::NAN, 1.0), (f32::MAX.into(), 1.0), (0.0, 1000.0)] {
        let point = |(index, p): (usize, [f64; 9])| match index % 2 == 0 || index % 98 == 49 {
            true => [p[0] * scale, p[1] * scale, p[2] * scale, p[3]],
            false => [missing, missing, missing, 0.0],
        };
        let file = floats(&Vec::from_iter(sweep().into_iter().enumerate().flat_map(point)));
        assert_eq!((values("bin", &file).len(), warnings_of("bin", &file)), (1920, vec![]));
    }
}

#[test]
fn columns_that_are_all_alike_leave_the_name_to_decide_but_not_in_silence() {
    let cube = Vec::from_iter((1..=1200).map(|k| 50.0 * f64::from(k * k).sin()));
    assert_eq!(values("bin", &floats(&cube)).len(), 300);
    assert!(warnings_of("bin", &floats(&cube))[0].contains("often negative"));
}

#[test]
fn a_count_that_is_given_is_obeyed_and_doubted_aloud() {
    let (hooks, warnings) = crate::tests::listening();
    let options =
        ReadOptions { columns: Some(crate::Columns::Count(4)), hooks, ..ReadOptions::default() };
    let cloud = Format::named("bin").unwrap().decode(&floats(&first_columns(6)), &options);
    assert_eq!(cloud.unwrap().point_count(), 2880);
    assert!(warnings.try_recv().unwrap().contains("suggest --columns 6"));
}

#[test]
fn what_is_no_cloud_is_refused_by_its_cause() {
    let labels =
        (0..4000u32).flat_map(|k| ([40, 70, 10][k as usize / 1500] | (k / 9) << 16).to_le_bytes());
    let voxels = (0..16_384u32).map(|k| if k % 7 == 0 { (k * k / 5) as u8 } else { 0 });
    let swapped = floats(&first_columns(4)).into_iter().rev();
    for (file, kind, words) in [
        (labels.collect(), NoCloud, "a file of labels"),
        ((0..4000).map(|k| [24, 28, 30, 17][k / 1000]).collect(), NoCloud, "a file of labels"),
        (voxels.collect(), NoCloud, "a voxel grid"),
        (swapped.collect(), NoCloud, "byte order"),
        (super::ROWS.repeat(16).into_bytes(), UnknownFormat, "rename it to .txt"),
        // What is left would be whole points of four columns.
        (floats(&first_columns(5)[..9596]), Damaged, "whole points of 5 float32 columns"),
    ] {
        assert_refused("bin", &file, kind, words);
    }
}

#[test]
fn the_longest_extension_names_the_format() {
    let format = |name: &str| split_cloud_name(Path::new(name)).unwrap().1.extension();
    assert_eq!(format("a.PCD.bin"), "pcd.bin");
    assert_eq!(format("pcd.BIN"), "bin");
}

/// Each real sweep, as it is and with other columns, and each real file of labels.
#[test]
#[ignore = "is slow, and needs FRNET_TEST_DATA"]
fn slow_every_public_sweep_is_judged_rightly_as_a_bin() {
    let data = PathBuf::from(std::env::var_os("FRNET_TEST_DATA").expect("FRNET_TEST_DATA"));
    let entries = ["scans", "labelled"].map(|folder| fs::read_dir(data.join(folder)).unwrap());
    for path in entries.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let file = fs::read(&path).unwrap();
        let Some((_, format)) = split_cloud_name(&path) else {
            assert_refused("bin", &file, NoCloud, "a file of labels");
            continue;
        };
        assert_eq!(warnings_of(format.extension(), &file), [""; 0], "{}", path.display());
        let points = values(format.extension(), &file);
        for columns in 3..=6 {
            let row = |(k, p): (usize, &[f64; 4])| [&p[..], &[(k % 32) as f64, 0.0]].concat();
            let rows = points.iter().enumerate().flat_map(|p| row(p).into_iter().take(columns));
            let rows = Vec::from_iter(rows);
            for file in [floats(&rows), doubles(rows)] {
                assert_eq!(
                    values("bin", &file).len(),
                    points.len(),
                    "{columns}: {}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn a_bin_past_the_limit_of_points_is_refused_from_its_start_alone() {
    let past_the_limit = 16 * (frnet_core::MAX_POINTS as u64 + 1);
    let read = |columns| {
        let mut file = Cursor::new(floats(&first_columns(columns)).repeat(400));
        let bin = Format::named("bin").unwrap();
        let contents = bin.read_contents(&mut file, past_the_limit, &ReadOptions::default());
        (contents.map(|contents| contents == *file.get_ref()), file.position())
    };
    let (refusal, bytes_read) = read(4);
    assert_eq!((refusal.unwrap_err().kind(), bytes_read), (TooLarge, 8 << 20));
    // As many bytes are fewer points of five columns.
    assert_eq!(read(5).0, Ok(true));
}
