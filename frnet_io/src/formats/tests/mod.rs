mod archives;
mod bins;
mod misread;
mod surveys;
mod text_tables;
mod writing;

use frnet_core::Cloud;
use proptest::prelude::*;

use super::Format;
use crate::ErrorKind::{self, Damaged, NoCloud, TooLarge, UnknownFormat, Unsupported};
use crate::tests::{damaged, seeded};
use crate::{ReadOptions, Result};

const POINTS: [[f64; 4]; 2] = [[1.0, -2.5, 0.25, 10.0], [-4.0, 5.0, -6.0, 200.0]];
const ROWS: &str = "1 -2.5 0.25 10\n-4 5 -6 200\n";
const XYZI: &str = "FIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1";
const PLY_XYZI: &str =
    "property float x\nproperty float y\nproperty float z\nproperty float intensity";

fn decode(format: &str, file: &[u8]) -> Result<Cloud<'static>> {
    Format::named(format).unwrap().decode(file, &ReadOptions::default())
}

fn values(format: &str, file: &[u8]) -> Vec<[f64; 4]> {
    decode(format, file).unwrap().reader().unwrap().values().collect()
}

fn warnings_of(format: &str, file: &[u8]) -> Vec<String> {
    let (hooks, warnings) = crate::tests::listening();
    let options = ReadOptions { hooks, ..ReadOptions::default() };
    Format::named(format).unwrap().decode(file, &options).unwrap();
    warnings.try_iter().collect()
}

#[track_caller]
fn assert_refused(format: &str, file: &[u8], kind: ErrorKind, words: &str) {
    let error = decode(format, file).unwrap_err();
    assert!(error.to_string().contains(words), "no {words:?} in: {error}");
    assert_eq!(error.kind(), kind, "{error}");
}

fn floats(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect()
}

fn by_column(points: &[[f64; 4]]) -> Vec<f64> {
    (0..4).flat_map(|axis| points.iter().map(move |point| point[axis])).collect()
}

fn pcd(fields: &str, points: usize, encoding: &str, body: &[u8]) -> Vec<u8> {
    let header = format!(
        "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\n{fields}\nWIDTH {points}\n\
         HEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {points}\nDATA {encoding}\n"
    );
    [header.as_bytes(), body].concat()
}

/// As literal runs, which the library's compressor gives up on for data this short.
fn lzf_block(data: &[u8]) -> Vec<u8> {
    let runs = data.chunks(32).flat_map(|run| [&[run.len() as u8 - 1], run].concat());
    let packed: Vec<u8> = runs.collect();
    let sizes = [packed.len(), data.len()].map(|size| (size as u32).to_le_bytes());
    [sizes.as_flattened(), &packed].concat()
}

fn ply(encoding: &str, elements: &str, body: &[u8]) -> Vec<u8> {
    [format!("ply\nformat {encoding} 1.0\n{elements}\nend_header\n").as_bytes(), body].concat()
}

fn npy(descr: &str, fortran: &str, shape: &str, body: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}  \n");
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), body].concat()
}

fn every_encoding(points: &[[f64; 4]]) -> Vec<(&'static str, Vec<u8>)> {
    let count = points.len();
    let rows = floats(points.as_flattened());
    let columns = floats(&by_column(points));
    let big_endian: Vec<u8> = rows.chunks(4).flat_map(|v| v.iter().rev().copied()).collect();
    let line = |[x, y, z, i]: &[f64; 4]| format!("{x} {y} {z} {i}\n");
    let text: String = points.iter().map(line).collect();
    let vertices = format!("element vertex {count}\n{PLY_XYZI}");
    let shape = format!("({count}, 4)");
    let named = "[('x', '<f4'), ('y', '<f4'), ('z', '<f4'), ('intensity', '<f4')]";
    vec![
        ("pcd", pcd(XYZI, count, "ascii", text.as_bytes())),
        ("pcd", pcd(XYZI, count, "binary", &rows)),
        ("pcd", pcd(XYZI, count, "binary_compressed", &lzf_block(&columns))),
        ("ply", ply("ascii", &vertices, text.as_bytes())),
        ("ply", ply("binary_little_endian", &vertices, &rows)),
        ("ply", ply("binary_big_endian", &vertices, &big_endian)),
        ("npy", npy("'<f4'", "False", &shape, &rows)),
        ("npy", npy("'>f4'", "False", &shape, &big_endian)),
        ("npy", npy("'<f4'", "True", &shape, &columns)),
        ("npy", npy(named, "False", &format!("({count},)"), &rows)),
        ("npz", archives::npz(&[("points", npy("'<f4'", "False", &shape, &rows))])),
        ("csv", format!("x;y;z;intensity\n{}", text.replace(' ', ";").replace('.', ",")).into()),
        ("bin", rows),
    ]
}

#[test]
fn a_caller_can_lower_what_a_compressed_file_may_unpack_to() {
    let rows = floats(POINTS.as_flattened());
    let array = npy("'<f4'", "False", "(2, 4)", &rows);
    let block = lzf_block(&floats(&by_column(&POINTS)));
    let files = [
        ("pcd", pcd(XYZI, 2, "binary_compressed", &block), rows.len()),
        ("npz", archives::npz(&[("points", array.clone())]), array.len()),
        ("laz", archives::laz(&POINTS), 2 * 34),
    ];
    for (format, file, unpacked) in files {
        let decode_within = |most: usize| {
            let options =
                ReadOptions { max_unpacked_bytes: Some(most as u64), ..ReadOptions::default() };
            Format::named(format).unwrap().decode(&file, &options)
        };
        assert_eq!(decode_within(unpacked).unwrap().point_count(), 2, "{format}");
        assert_eq!(decode_within(unpacked - 1).unwrap_err().kind(), TooLarge, "{format}");
    }
}

#[test]
fn a_caller_can_lower_the_limit_of_points_for_every_format() {
    let rounded = [("las", archives::las(&POINTS)), ("laz", archives::laz(&POINTS))];
    for (format, file) in every_encoding(&POINTS).into_iter().chain(rounded) {
        let decode_within = |most| {
            let options = ReadOptions { max_points: Some(most), ..ReadOptions::default() };
            Format::named(format).unwrap().decode(&file, &options)
        };
        assert_eq!(decode_within(2).unwrap().point_count(), 2, "{format}");
        assert_eq!(decode_within(1).unwrap_err().kind(), TooLarge, "{format}");
    }
    // The rows past the limit are not looked at.
    let options = ReadOptions { max_points: Some(200), ..ReadOptions::default() };
    let text = format!("x y z intensity\n{}1 2\n{ROWS}", ROWS.repeat(200));
    assert_refused("csv", text.as_bytes(), Damaged, "line 402");
    let refusal = Format::named("csv").unwrap().decode(text.as_bytes(), &options).unwrap_err();
    assert_eq!(refusal.kind(), TooLarge);
}

#[test]
fn text_as_people_save_it_gives_the_same_points() {
    let vertices = format!("element vertex 2\n{PLY_XYZI}");
    let clean = [
        ("pcd", pcd(XYZI, 2, "ascii", ROWS.as_bytes())),
        ("ply", ply("ascii", &vertices, ROWS.as_bytes())),
    ];
    for (format, file) in clean {
        let text = String::from_utf8(file).unwrap();
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let respelt = [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            format!("\u{feff}{text}"),
            text.replace(' ', "\t"),
            text.replace('\n', "  \n\n \n  "),
            text.replace('\n', " # a remark\n"),
            text.replace(" 10\n", " +1.0E1\n").replace(" 2\n", " 2.0\n"),
            text.trim_end().to_owned(),
            text.to_uppercase(),
        ];
        for variant in respelt.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(values(format, &variant), POINTS, "{}", String::from_utf8_lossy(&variant));
        }
    }
}

#[test]
fn every_spelling_of_a_missing_return_is_not_finite() {
    for word in ["nan", "NaN", "-nan", "inf", "-nan(ind)", "1.#QNAN", "-1.#IND", "1.#INF"] {
        let file = pcd("FIELDS x y z", 1, "ascii", format!("1 2 {word}\n").as_bytes());
        assert!(!values("pcd", &file)[0][2].is_finite(), "{word}");
    }
}

#[test]
fn pcd_padding_is_skipped_in_all_three_encodings() {
    let fields = "FIELDS x y z _ intensity ring _\nSIZE 4 4 4 1 4 2 1\nTYPE F F F U F U U\n\
                  COUNT 1 1 1 4 1 1 10";
    let row =
        |p: &[f64; 4]| [floats(&p[..3]), vec![0xee; 4], floats(&p[3..]), vec![7; 12]].concat();
    let binary: Vec<u8> = POINTS.iter().flat_map(row).collect();
    let unpadded = lzf_block(&[floats(&by_column(&POINTS)), vec![7; 4]].concat());
    let padded_text = "1 -2.5 0.25 0 0 0 0 10 7 0 0 0 0 0 0 0 0 0 0\n\
                       -4 5 -6 0 0 0 0 200 7 0 0 0 0 0 0 0 0 0 0\n";
    for (encoding, body) in [
        ("binary", &binary[..]),
        ("binary_compressed", &unpadded),
        ("ascii", ROWS.replace('\n', " 7\n").as_bytes()),
        ("ascii", padded_text.as_bytes()),
    ] {
        assert_eq!(values("pcd", &pcd(fields, 2, encoding, body)), POINTS, "{encoding}");
    }
}

#[test]
fn an_ouster_scan_reads_alike_in_all_three_encodings() {
    let fields = "FIELDS x y z intensity t reflectivity ring ambient range\n\
                  SIZE 4 4 4 4 4 2 1 2 4\nTYPE F F F F U U U U U\nCOUNT 1 1 1 1 1 1 1 1 1";
    let point = |k: usize| if k.is_multiple_of(3) { POINTS[k % 2] } else { [-0.0, 0.0, 0.0, 3.0] };
    let points: Vec<_> = (0..512).map(point).collect();
    let text = points.iter().map(|[x, y, z, i]| format!("{x} {y} {z} {i} 4294967295 9 63 8 70\n"));
    let rows = points.iter().flat_map(|point| [floats(point), vec![9; 13]].concat());
    let columns = [floats(&by_column(&points)), vec![9; 13 * 512]].concat();
    let packed = lzf::compress(&columns).unwrap();
    let sizes = [packed.len(), columns.len()].map(|size| (size as u32).to_le_bytes());
    for (encoding, body) in [
        ("ascii", text.collect::<String>().into_bytes()),
        ("binary", rows.collect()),
        ("binary_compressed", [sizes.as_flattened(), &packed].concat()),
    ] {
        assert_eq!(values("pcd", &pcd(fields, 512, encoding, &body)), points, "{encoding}");
    }
}

#[test]
fn pcd_dialects_are_understood() {
    let version_5 = format!("# .PCD v.5\nCOLUMNS x y z i\nPOINTS 2\nDATA ascii\n{ROWS}");
    let no_shape = format!("{XYZI}\nWIDTH 0\nHEIGHT 0\nPOINTS 2\nDATA ascii\n{ROWS}");
    let mixed = pcd(
        "FIELDS stamp Intensity z y x\nSIZE 8 1 8 4 2\nTYPE U U F F I\nCOUNT 1 2 1 1 1",
        2,
        "ascii",
        b"18446744073709551615 10 99 0.25 -2.5 1\n0 200.0 99 -6 5 -4\n",
    );
    let trailing = pcd(XYZI, 2, "binary", &[floats(POINTS.as_flattened()), vec![0; 4000]].concat());
    for file in [version_5.into_bytes(), no_shape.into_bytes(), mixed, trailing] {
        assert_eq!(values("pcd", &file), POINTS);
    }
}

#[test]
fn ply_dialects_are_understood() {
    let cloud_compare = "comment Created by CloudCompare\nobj_info Generated!\nelement vertex 2\n\
                         property double x\nproperty double y\nproperty double z\n\
                         property uchar red\nproperty float scalar_Intensity";
    let row = |p: &[f64; 4]| {
        let xyz = p[..3].iter().flat_map(|value| value.to_le_bytes());
        xyz.chain([255]).chain(floats(&p[3..])).collect::<Vec<u8>>()
    };
    let doubles: Vec<u8> = POINTS.iter().flat_map(row).collect();
    let faces = "element face 1\nproperty list uchar int vertex_indices";
    let faces_first = format!("{faces}\nelement vertex 2\n{PLY_XYZI}");
    let face_and_rows = [vec![2, 0, 0, 0, 0, 1, 0, 0, 0], floats(POINTS.as_flattened())].concat();
    let faces_last = format!("element vertex 2\n{PLY_XYZI}\n{faces}");
    for file in [
        ply("binary_little_endian", cloud_compare, &doubles),
        ply("binary_little_endian", &faces_first, &face_and_rows),
        ply("ascii", &faces_first, format!("3 0 1 1\n{ROWS}").as_bytes()),
        ply("ascii", &faces_last, format!("{ROWS}3 0 1 1\n").as_bytes()),
    ] {
        assert_eq!(values("ply", &file), POINTS);
    }
}

#[test]
fn npy_types_and_shapes_are_understood() {
    let flat = POINTS.as_flattened();
    let halves: Vec<u8> = flat.iter().flat_map(|&v| half::f16::from_f64(v).to_le_bytes()).collect();
    let doubles: Vec<u8> = flat.iter().flat_map(|value| value.to_le_bytes()).collect();
    for file in [
        npy("'<f2'", "False", "(2, 4)", &halves),
        npy("'<f8'", "False", "(2L, 4L)", &doubles),
        npy("'<f8'", "False", "(2, 1, 4)", &doubles),
    ] {
        assert_eq!(values("npy", &file), POINTS);
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused() {
    let vertices = |count: u64| format!("element vertex {count}\n{PLY_XYZI}");
    let wide = "FIELDS x y z h\nSIZE 4 4 4 8\nTYPE F F F F\nCOUNT 1 1 1 4000000000";
    let bomb = [8u32.to_le_bytes(), 480_000_000u32.to_le_bytes(), [0; 4], [0; 4]].concat();
    for (format, file, kind, words) in [
        ("pcd", pcd(XYZI, 4_000_000_000, "binary", &[0; 16]), TooLarge, "above the limit"),
        ("pcd", pcd(wide, 1, "binary", &[0; 16]), TooLarge, "above the limit"),
        ("pcd", pcd(XYZI, 30_000_000, "binary", &[0; 16]), Damaged, "truncated"),
        ("pcd", pcd(XYZI, 30_000_000, "ascii", ROWS.as_bytes()), Damaged, "truncated"),
        ("pcd", pcd(XYZI, 30_000_000, "binary_compressed", &bomb), Damaged, "damaged"),
        ("ply", ply("ascii", &vertices(1 << 40), b""), TooLarge, "above the limit"),
        ("ply", ply("binary_little_endian", &vertices(30_000_000), &[0; 16]), Damaged, "truncated"),
        ("npy", npy("'<f4'", "False", "(99999999999, 4)", &[0; 16]), TooLarge, "above the limit"),
        ("npy", npy("'<f4'", "False", "(30000000, 4)", &[0; 16]), Damaged, "truncated"),
    ] {
        assert_refused(format, &file, kind, words);
    }
}

#[test]
fn what_cannot_be_read_rightly_is_refused_by_name() {
    let ascii = |points, rows: &str| pcd(XYZI, points, "ascii", rows.as_bytes());
    let one_vertex = format!("element vertex 1\n{PLY_XYZI}");
    let bytes = "FIELDS x y z intensity\nSIZE 4 4 4 1\nTYPE F F F U";
    for (format, file, kind, words) in [
        ("pcd", ascii(3, ROWS), Damaged, "2 of the header's 3"),
        ("pcd", ascii(1, ROWS), Damaged, "line 13 holds a point beyond"),
        ("pcd", ascii(2, &ROWS.replace('.', ",")), Damaged, "use a point for decimals"),
        ("pcd", ascii(2, &ROWS.replace(" 200", "")), Damaged, "line 13 has 3 values"),
        ("pcd", pcd(bytes, 1, "ascii", b"1 2 3 300\n"), Damaged, "does not fit"),
        ("pcd", pcd("FIELDS x y", 1, "binary", &[0; 8]), NoCloud, "no field `z`"),
        ("pcd", pcd(XYZI, 1, "zipped", &[0; 16]), Unsupported, "DATA is zipped"),
        (
            "pcd",
            b"version https://git-lfs.github.com/spec/v1\n".to_vec(),
            UnknownFormat,
            "git lfs pull",
        ),
        ("pcd", vec![], UnknownFormat, "not a PCD file"),
        ("ply", ply("ascii", &one_vertex, ROWS.as_bytes()), Damaged, "a point beyond"),
        ("ply", ply("ascii", "element face 0", b""), NoCloud, "no vertex element"),
        ("npy", npy("'<f4'", "False", "(4, 100)", &[0; 1600]), NoCloud, "transpose"),
        ("npy", npy("'|O'", "False", "(1, 4)", &[0; 32]), NoCloud, "not a number"),
        ("pcd", b"<html>".to_vec(), UnknownFormat, "line 1 does not belong"),
        ("png", vec![], Unsupported, "give .pcd, .ply, .npy, .npz"),
        ("bin", vec![0; 20], Damaged, "--columns"),
        ("bin", ascii(2, ROWS), UnknownFormat, "rename it to end in .pcd"),
    ] {
        assert_refused(format, &file, kind, words);
    }
}

#[test]
fn a_compressed_pcd_may_be_stored_as_it_is_and_a_field_may_be_a_bool() {
    let fields = "FIELDS x y z intensity is_ground\nSIZE 4 4 4 4 1\nTYPE F F F F B";
    let columns = [floats(&by_column(&POINTS)), vec![1, 0]].concat();
    let stored = [[34u32.to_le_bytes(); 2].as_flattened(), &columns].concat();
    for file in [
        pcd(fields, 2, "binary_compressed", &stored),
        pcd(fields, 2, "ascii", b"1 -2.5 0.25 10 1\n-4 5 -6 200 0\n"),
    ] {
        assert_eq!(values("pcd", &file), POINTS);
        assert_eq!(writing::column(&decode("pcd", &file).unwrap(), "is_ground"), [1.0, 0.0]);
    }
}

#[test]
fn a_viewpoint_moves_no_point() {
    let file = format!("{XYZI}\nVIEWPOINT 100 200 3 0 0 0 1\nPOINTS 2\nDATA ascii\n{ROWS}");
    assert_eq!(values("pcd", file.as_bytes()), POINTS);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_encoding_gives_back_the_exact_points(
        points in prop::collection::vec(prop::array::uniform4(prop::num::f32::NORMAL), 0..20),
    ) {
        let exact: Vec<_> = points.iter().map(|point| point.map(f64::from)).collect();
        let ours = ("pcd", Format::named("pcd").unwrap().encode_points(&points).unwrap());
        // A `.bin` is judged by its values, and those of any size are no sweep's.
        let is_judged = |format: &str| format == "bin" && points.len() >= 8;
        let files = every_encoding(&exact).into_iter().filter(|(format, _)| !is_judged(format));
        for (format, file) in files.chain([ours]) {
            prop_assert_eq!(&values(format, &file), &exact);
        }
    }
}

/// LAS and LAZ are added here, since they round.
fn samples() -> Vec<Vec<u8>> {
    let exact = every_encoding(&POINTS).into_iter().map(|(_, file)| file);
    exact.chain([archives::las(&POINTS), archives::laz(&POINTS)]).collect()
}

proptest! {
    #![proptest_config(seeded(if std::env::var_os("FRNET_SLOW").is_some() { 10_000 } else { 2000 }))]

    #[test]
    fn a_damaged_file_is_refused_or_holds_no_more_than_its_bytes_can(
        file in damaged(samples()),
    ) {
        for cloud in Format::all().flat_map(|format| format.decode(&file, &ReadOptions::default())) {
            prop_assert!(cloud.reader().unwrap().values().collect::<Vec<_>>().len() <= file.len());
        }
    }
}
