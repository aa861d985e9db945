//! Files that could pass for something that they are not.

use std::fs;
use std::path::PathBuf;

use frnet_core::Cloud;

use super::archives::npz;
use super::writing::column;
use super::{
    PLY_XYZI, POINTS, XYZI, assert_refused, decode, floats, npy, pcd, ply, values, warnings_of,
};
use crate::ErrorKind::{Damaged, InvalidArgument, NoCloud};
use crate::{Columns, Format, ReadOptions, Result, read_cloud};

type Point = [f64; 4];

fn noise(index: usize, salt: f64) -> f64 {
    ((index as f64 * 12.9898 + salt).sin() * 43_758.545).rem_euclid(1.0)
}

/// Where a ray meets the road or the houses around it, in the precision of float32.
fn seen(index: usize, yaw: f64, pitch: f64) -> Point {
    let wall = 25.0 + 9.0 * (3.0 * yaw).sin() + 0.02 * noise(index, 1.0);
    let reach = if pitch < 0.0 { wall.min(-1.8 / pitch.tan()) } else { wall };
    let position = [yaw.cos(), yaw.sin(), pitch.tan()].map(|part| f64::from((part * reach) as f32));
    [position[0], position[1], position[2], (noise(index, 2.0) * 90.0).floor()]
}

/// 16 beams that fire in turn.
fn sweep() -> Vec<Point> {
    let pitch = |index: usize| (1.5 * (index % 16) as f64 - 17.0).to_radians();
    (0..1920).map(|index| seen(index, (index / 16) as f64 * 0.0524 + 0.01, pitch(index))).collect()
}

/// A solid-state sensor's view ahead, which has no rings.
fn rosette() -> Vec<Point> {
    (0..3000).map(|k| seen(k, 1.2 * noise(k, 3.0) - 0.6, 0.4 * noise(k, 4.0) - 0.3)).collect()
}

/// Not seen from anywhere.
fn map() -> Vec<Point> {
    let part = |index, salt: u8, size: f64| f64::from((noise(index, salt.into()) * size) as f32);
    (0..3000)
        .map(|k| [-part(k, 5, 300.0), part(k, 6, 200.0), part(k, 7, 9.0), part(k, 8, 1.0)])
        .collect()
}

fn range_of([x, y, z, _]: Point) -> f64 {
    (x * x + y * y + z * z).sqrt()
}

/// The value of a point for a letter of a layout such as `xyzi`.
fn value(letter: char, index: usize, point: Point) -> f64 {
    let shade = 40.0 + 170.0 * noise(index, 9.0);
    match letter {
        'x' | 'y' | 'z' => point[letter as usize - 'x' as usize],
        'i' => point[3],
        'R' | 'G' | 'B' => (shade + 40.0 * noise(index, f64::from(letter as u8))).floor(),
        'X' | 'Y' | 'Z' => -point[letter as usize - 'X' as usize] / range_of(point),
        'r' => range_of(point),
        'b' => (index % 16) as f64,
        't' => index as f64 / 19_200.0,
        'n' => index as f64,
        'c' => f64::from(u8::from(point[2] > -1.7) + 2 * u8::from(point[0] > 9.0)),
        'e' => 0.3 * noise(index, 10.0),
        digit => digit.to_digit(10).unwrap().into(),
    }
}

fn rows(layout: &str, points: &[Point]) -> Vec<Vec<f64>> {
    let row = |(index, &point): (usize, &Point)| {
        layout.chars().map(|it| value(it, index, point)).collect()
    };
    points.iter().enumerate().map(row).collect()
}

/// The same rows in each format that does not name its columns.
fn unnamed_files(rows: &[Vec<f64>]) -> [(&'static str, Vec<u8>); 3] {
    let line = |row: &Vec<f64>| Vec::from_iter(row.iter().map(f64::to_string)).join(" ") + "\n";
    let shape = format!("({}, {})", rows.len(), rows[0].len());
    [
        ("npy", npy("'<f4'", "False", &shape, &floats(&rows.concat()))),
        ("txt", String::from_iter(rows.iter().map(line)).into_bytes()),
        ("bin", floats(&rows.concat())),
    ]
}

fn without_intensity(points: &[Point]) -> Vec<Point> {
    points.iter().map(|&[x, y, z, _]| [x, y, z, 0.0]).collect()
}

fn read_as(columns: &str, format: &str, file: &[u8]) -> Result<Cloud<'static>> {
    let options = ReadOptions { columns: Some(columns.parse()?), ..ReadOptions::default() };
    Format::named(format).unwrap().decode(file, &options)
}

fn values_as(columns: &str, format: &str, file: &[u8]) -> Vec<Point> {
    read_as(columns, format, file).unwrap().reader().unwrap().values().collect()
}

fn planes(points: &[Point], count: usize) -> Vec<f64> {
    (0..count).flat_map(|axis| points.iter().map(move |point| point[axis])).collect()
}

#[test]
fn positions_and_intensity_are_found_among_unnamed_columns() {
    let points = sweep();
    let with = [
        "xyzibt", "xyziRGB", "xyzRGBi", "xyzXYZi", "xyz1i000", "xyzbi", "ixyz", "txyzi", "nbxyzi",
        "rixyz", "xyzci",
    ];
    let without = ["xyzRGB", "xyzXYZ", "xyzRGBXYZ", "xyzt", "xyzb", "rxyz", "bxyz", "xyzc"];
    for (layouts, expected) in [(&with[..], points.clone()), (&without, without_intensity(&points))]
    {
        for layout in layouts {
            for (format, file) in unnamed_files(&rows(layout, &points)) {
                assert!(values(format, &file) == expected, "{layout} as {format}");
            }
        }
    }
}

#[test]
fn columns_that_cannot_be_known_are_refused_and_can_be_named() {
    let (points, ringless) = (sweep(), rosette());
    for (layout, points, words, names) in [
        ("riexyz", &points, "which is the intensity", "range,intensity,_,x,y,z"),
        ("txyzi", &ringless, "not to be x, y and z", "t,x,y,z,intensity"),
    ] {
        for (format, file) in unnamed_files(&rows(layout, points)) {
            assert_refused(format, &file, InvalidArgument, words);
            assert_refused(format, &file, InvalidArgument, "--columns _,");
            assert!(values_as(names, format, &file) == *points, "{layout} as {format}");
            assert!(read_as("x,y,z,_,_,_,_", format, &file).is_err(), "{layout} as {format}");
        }
    }
}

#[test]
fn what_is_no_sweep_still_reads_in_a_plain_layout() {
    for points in [map(), rosette(), sweep()[..200].to_vec()] {
        for layout in ["xyzi", "xyzibt", "xyziXYZ", "xyziRGB"] {
            for (format, file) in unnamed_files(&rows(layout, &points)) {
                assert!(
                    values(format, &file) == points,
                    "{} of {layout} as {format}",
                    points.len()
                );
            }
        }
    }
}

#[test]
fn a_bin_of_planes_is_read_if_it_has_rings_and_else_refused() {
    let points = sweep();
    assert!(values("bin", &floats(&planes(&points, 4))) == points);
    assert!(values("bin", &floats(&planes(&points, 3))) == without_intensity(&points));
    let doubles = Vec::from_iter(planes(&points, 4).into_iter().flat_map(f64::to_le_bytes));
    assert!(values("bin", &doubles) == points);

    let ringless = floats(&planes(&rosette(), 4));
    assert_refused("bin", &ringless, InvalidArgument, "--columns planar:x,y,z,intensity");
    assert!(values_as("planar:x,y,z,intensity", "bin", &ringless) == rosette());
}

#[test]
fn packed_records_are_refused_by_their_length_and_read_by_their_types() {
    let points = sweep();
    let file = |record: fn(u32, &Point) -> Vec<u8>| {
        Vec::from_iter((0..).zip(&points).flat_map(|(k, p)| record(k, p)))
    };
    let ouster = file(|k, p| {
        [floats(p), (k * 5000).to_le_bytes().into(), vec![9, 0, k as u8 % 16, 0, 200, 1]].concat()
    });
    let livox = file(|k, p| {
        [floats(&p[..3]), vec![p[3] as u8, 0, 3], (k * 5000).to_le_bytes().into()].concat()
    });
    let time_first =
        file(|k, p| [(1e9 + f64::from(k)).to_le_bytes().into(), floats(p), vec![1]].concat());
    let autoware = file(|k, p| [floats(&p[..3]), vec![p[3] as u8, 1, k as u8 % 16, 0]].concat());
    for (file, words, names) in [
        (ouster, "records of 26 bytes", "x,y,z,intensity,t:u32,_:u16,ring:u16,_:u16"),
        (livox, "records of 19 bytes", "x y z intensity:uint8 tag:u8 line:u8 t:u32"),
        (time_first, "records of 25 bytes", "t:f64, X, Y, Z, intensity, _:u8"),
        (autoware, "no float, but integers", "x,y,z,intensity:u8,_:u8,ring:u16"),
    ] {
        assert_refused("bin", &file, InvalidArgument, words);
        assert!(values_as(names, "bin", &file) == points, "{names}");
    }
}

#[test]
fn a_header_as_long_as_a_point_is_refused() {
    let header = [1920_u32, 4, 0, 0].map(u32::to_le_bytes).concat();
    assert_refused("bin", &[header, floats(&sweep().concat())].concat(), InvalidArgument, "header");
}

#[test]
fn zeros_that_pad_the_points_or_the_file_are_no_points() {
    let points = sweep();
    for layout in ["xyzi00", "xyzi0000", "xyzi000b", "xyzi0000000000000000"] {
        assert!(values("bin", &floats(&rows(layout, &points).concat())) == points, "{layout}");
    }
    let mut block = floats(&rows("xyzib", &points).concat());
    block.resize(1 << 16, 0);
    let read = values("pcd.bin", &block);
    assert!(read[..points.len()] == points && read[points.len()..].iter().all(|p| *p == [0.0; 4]));
}

#[test]
fn columns_parse_as_people_type_them() {
    let spelt = |text: &str| text.parse::<Columns>().map(|it| it.to_string());
    assert_eq!(spelt(" 5").unwrap(), "5");
    assert_eq!(spelt("X, Y, Z, i: uchar,").unwrap(), "x,y,z,i:u8");
    assert_eq!(spelt("planar:x:double;y;z;_;_").unwrap(), "planar:x:f64,y,z,_,_");
    for (text, words) in [
        ("2", "3 to 255"),
        ("4.5", "3 to 255"),
        ("", "x, y and z among them"),
        ("x,y,intensity", "x, y and z among them"),
        ("x,y,z,x", "two columns"),
        ("x,y,z,i:u2", "no type"),
        ("x,y,z,=a", "no name"),
        (&"_,".repeat(300), "up to 255"),
    ] {
        assert!(spelt(text).unwrap_err().to_string().contains(words), "{text}");
    }
}

#[test]
fn a_batch_of_sweeps_is_refused_and_an_organised_cloud_is_not() {
    let points = sweep();
    let array = |shape: &str, values: &[f64]| npy("'<f4'", "False", shape, &floats(values));
    let batch = array("(3, 1920, 4)", &points.as_flattened().repeat(3));
    assert_refused("npy", &batch, NoCloud, "a batch of 3 sweeps");
    assert_refused("npz", &npz(&[("points", batch)]), NoCloud, "a batch of 3 sweeps");
    let axis =
        |axis: usize| array("(2, 1920)", &planes(&points, 3)[axis * 1920..][..1920].repeat(2));
    assert_refused(
        "npz",
        &npz(&[("x", axis(0)), ("y", axis(1)), ("z", axis(2))]),
        NoCloud,
        "a batch",
    );
    let parted = |name, numbers: &[f64]| {
        let all = array("(3840, 4)", &points.as_flattened().repeat(2));
        npz(&[("points", all), (name, array(&format!("({},)", numbers.len()), numbers))])
    };
    for (name, numbers) in [
        ("offsets", &[0.0, 1920.0][..]),
        ("offset", &[1920.0, 3840.0]),
        ("row_splits", &[0.0, 1920.0, 3840.0]),
        ("lengths", &[1920.0, 1920.0]),
    ] {
        assert_refused("npz", &parted(name, numbers), NoCloud, "a batch of 2 sweeps");
    }
    for (name, numbers) in [
        ("offsets", &[0.0, 3840.0][..]),
        ("offset", &[1200.0, 2500.0, 30.0]),
        ("ring_offsets", &[0.0, 1920.0]),
    ] {
        assert_eq!(values("npz", &parted(name, numbers)).len(), 3840);
    }
    let indexed = [rows("0xyzi", &points), rows("1xyzi", &points)].concat().concat();
    assert_refused("npy", &array("(3840, 5)", &indexed), InvalidArgument, "a batch");
    assert!(values("npy", &array("(120, 16, 4)", points.as_flattened())) == points);
}

#[test]
fn more_points_than_a_header_counts_are_read_or_refused_but_never_dropped() {
    let rows = floats(POINTS.as_flattened());
    let array = npy("'<f4'", "False", "(2, 4)", &rows);
    for count in [0, 1] {
        let vertices = format!("element vertex {count}\n{PLY_XYZI}");
        assert_refused("pcd", &pcd(XYZI, count, "binary", &rows), Damaged, "more bytes follow");
        assert_refused(
            "pcd",
            &pcd(XYZI, count, "ascii", super::ROWS.as_bytes()),
            Damaged,
            "beyond",
        );
        assert_refused(
            "ply",
            &ply("binary_little_endian", &vertices, &rows),
            Damaged,
            "more bytes follow",
        );
    }
    assert_refused("npy", &array.repeat(2), Damaged, "one cloud a file");
    assert_eq!(values("pcd", &pcd(XYZI, 2, "binary", &[rows, vec![0; 4000]].concat())), POINTS);

    let points = Vec::from_iter(sweep().iter().map(|point| point.map(|value| value as f32)));
    let counted = |format: &str, count: u64| {
        let mut file = Format::named(format).unwrap().encode_points(&points).unwrap();
        file[247..255].copy_from_slice(&count.to_le_bytes());
        file
    };
    assert_eq!(values("las", &counted("las", 0)), values("las", &counted("las", 1920)));
    for (format, count) in [("las", 900), ("laz", 900), ("laz", 0)] {
        assert_refused(format, &counted(format, count), Damaged, "but more follow");
    }
}

#[test]
fn a_message_is_refused_for_surplus_points_and_overlapping_fields_alone() {
    let sound = Cloud::from_points(&[[1.0, 2.0, 3.0, 4.0]; 6]);
    let fault = |change: &dyn Fn(&mut Cloud)| {
        let mut cloud = sound.clone();
        change(&mut cloud);
        cloud.reader().err().map(|error| error.to_string()).unwrap_or_default()
    };
    assert!(fault(&|cloud| (cloud.width, cloud.row_step) = (4, 64)).contains("holds 2 more"));
    assert!(
        fault(&|cloud| (cloud.width, cloud.height, cloud.row_step) = (2, 2, 32)).contains("2 more")
    );
    assert!(fault(&|cloud| cloud.fields[3].offset = 3).contains("overlap"));
    assert!(fault(&|cloud| cloud.fields[1].offset = 0).contains("overlap"));
    assert_eq!(fault(&|cloud| cloud.row_step = 64), "");
    assert_eq!(fault(&|cloud| cloud.data.to_mut().extend([0; 160])), "");
    assert_eq!(
        fault(&|cloud| cloud.fields.push(frnet_core::Field::new(
            "data",
            0,
            frnet_core::FieldType::F64
        ))),
        ""
    );
}

#[test]
fn the_exports_of_ouster_and_livox_are_read() {
    let ouster = "# frame num: 0\n# TIMESTAMP (ns), ROW, RANGE (mm), REFLECTIVITY (%), X1 (m), Y1 (m), \
                  Z1 (m), X2 (m), Y2 (m), Z2 (m)\n991000000000,3,2704,10,1,-2.5,0.25,0,0,0\n\
                  # frame num: 0\n991000041684,4,8775,200,-4,5,-6,7,8,9\n";
    assert_eq!(values("csv", ouster.as_bytes()), POINTS);
    assert_eq!(column(&decode("csv", ouster.as_bytes()).unwrap(), "X2"), [0.0, 7.0]);
    for device in ["3JEDK001,0.0,2,9", "0.0,SERIAL01,2,9,,", "SERIAL01,0.0,2,9,1000,0"] {
        let livox = format!(
            "Version,Timestamp,X,Y,Z,Reflectivity\n{device}\n5,0,1,-2.5,0.25,10\n5,0,-4,5,-6,200\n"
        );
        assert_eq!(values("csv", livox.as_bytes()), POINTS, "{device}");
        assert!(warnings_of("csv", livox.as_bytes())[0].contains("from line 2"), "{device}");
    }
    let named_rows = "id,x,y,z,i\np1,1,-2.5,0.25,10\np2,-4,5,-6,200\n";
    assert_eq!(values("csv", named_rows.as_bytes()), POINTS);
    let one_remark = format!("note,x,y,z,i\nstart,1,2,3,4\n{}", ",1,2,3,4\n".repeat(9));
    assert_eq!(values("csv", one_remark.as_bytes()).len(), 10);
    let no_z = String::from_iter((0..9).map(|row| format!("{row},7,1.5,2.5\n")));
    assert_refused("csv", format!("# T,ROW,X1,Y1\n{no_z}").as_bytes(), NoCloud, "no x, y and z");
    let survey = format!("east;north;up;echo\n{}", super::ROWS.replace(' ', ";"));
    assert_refused("csv", survey.as_bytes(), NoCloud, "--columns");
    assert_eq!(values_as("x,y,z,intensity", "csv", survey.as_bytes()), POINTS);
}

#[test]
fn a_viewpoint_and_a_headers_unit_are_passed_on() {
    let stated = |format, file: &[u8]| {
        Format::named(format).unwrap().decode_stated(file, &ReadOptions::default()).unwrap().1
    };
    let plain = String::from_utf8(pcd(XYZI, 2, "ascii", super::ROWS.as_bytes())).unwrap();
    let turned = plain.replace("0 0 0 1 0 0 0", "1 2 3 0 0 0 1");
    assert_eq!(
        stated("pcd", turned.as_bytes()).viewpoint.unwrap().apply([1.0, 0.0, 0.0]),
        [0.0, 2.0, 3.0]
    );
    assert_eq!(stated("pcd", plain.as_bytes()).viewpoint, None);
    assert_eq!(stated("csv", b"x (cm),y (cm),z (cm)\n1,2,3").unit, Some(0.01));
}

/// Real sweeps, thinned, in layouts that only their rings can tell.
#[test]
#[ignore = "is slow, and needs FRNET_TEST_DATA"]
fn slow_every_public_sweep_in_an_odd_layout_is_read_rightly_or_refused() {
    let data = PathBuf::from(std::env::var_os("FRNET_TEST_DATA").expect("FRNET_TEST_DATA"));
    let entries = ["scans", "labelled"].map(|folder| fs::read_dir(data.join(folder)).unwrap());
    let (mut wrong, mut read) = (Vec::new(), 0);
    for path in entries.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let Ok(cloud) = read_cloud(&path, &ReadOptions::default()) else { continue };
        let all = cloud.reader().unwrap().values().filter(|point| range_of(*point) > 0.0);
        let share = 6000.0 / cloud.point_count() as f64;
        let thinned = all.enumerate().filter(|(index, _)| noise(*index, 0.0) < share);
        let points = Vec::from_iter(thinned.map(|(_, point)| point));
        if points.len() < 1000 || points.iter().all(|point| point[3] == points[0][3]) {
            continue;
        }
        let array = |layout| unnamed_files(&rows(layout, &points))[0].clone();
        let layouts = ["xyziXYZ", "xyziRGB", "ixyz", "txyzi", "rixyz"].map(|it| (it, array(it)));
        for (layout, (format, file)) in
            layouts.into_iter().chain([("planes", ("bin", floats(&planes(&points, 4))))])
        {
            match decode(format, &file) {
                Ok(cloud) if cloud.reader().unwrap().values().eq(points.iter().copied()) => {
                    read += 1
                }
                Err(_) if !layout.starts_with("xyz") => println!("{layout} of {path:?} is refused"),
                _ => wrong.push(format!("{layout} of {}", path.display())),
            }
        }
    }
    println!("{read} are read");
    assert!(wrong.is_empty() && read > 100, "{read} are read, but not {wrong:#?}");
}
