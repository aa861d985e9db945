use proptest::prelude::*;

use super::Format::{self, Bin, Npy, Pcd, Ply};
use super::*;
use crate::testing::{damaged, seeded};

const POINTS: [[f64; 4]; 2] = [[1.0, -2.5, 0.25, 10.0], [-4.0, 5.0, -6.0, 200.0]];
const ROWS: &str = "1 -2.5 0.25 10\n-4 5 -6 200\n";
const XYZI: &str = "FIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1";
const PLY_XYZI: &str =
    "property float x\nproperty float y\nproperty float z\nproperty float intensity";

fn values(format: Format, file: &[u8]) -> Vec<[f64; 4]> {
    format.parse(file).unwrap().reader().unwrap().values().collect()
}

#[track_caller]
fn assert_refused(format: Format, file: &[u8], words: &str) {
    let message = format!("{:#}", format.parse(file).unwrap_err());
    assert!(message.contains(words), "no {words:?} in: {message}");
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

fn every_encoding(points: &[[f64; 4]]) -> Vec<(Format, Vec<u8>)> {
    let (count, rows) = (points.len(), floats(points.as_flattened()));
    let columns = floats(&by_column(points));
    let big_endian: Vec<u8> = rows.chunks(4).flat_map(|v| v.iter().rev().copied()).collect();
    let line = |[x, y, z, i]: &[f64; 4]| format!("{x} {y} {z} {i}\n");
    let text: String = points.iter().map(line).collect();
    let (vertices, shape) =
        (format!("element vertex {count}\n{PLY_XYZI}"), format!("({count}, 4)"));
    let named = "[('x', '<f4'), ('y', '<f4'), ('z', '<f4'), ('intensity', '<f4')]";
    vec![
        (Pcd, pcd(XYZI, count, "ascii", text.as_bytes())),
        (Pcd, pcd(XYZI, count, "binary", &rows)),
        (Pcd, pcd(XYZI, count, "binary_compressed", &lzf_block(&columns))),
        (Ply, ply("ascii", &vertices, text.as_bytes())),
        (Ply, ply("binary_little_endian", &vertices, &rows)),
        (Ply, ply("binary_big_endian", &vertices, &big_endian)),
        (Npy, npy("'<f4'", "False", &shape, &rows)),
        (Npy, npy("'>f4'", "False", &shape, &big_endian)),
        (Npy, npy("'<f4'", "True", &shape, &columns)),
        (Npy, npy(named, "False", &format!("({count},)"), &rows)),
        (Bin { columns: 4 }, rows),
    ]
}

#[test]
fn text_as_people_save_it_gives_the_same_points() {
    let vertices = format!("element vertex 2\n{PLY_XYZI}");
    let clean = [
        (Pcd, pcd(XYZI, 2, "ascii", ROWS.as_bytes())),
        (Ply, ply("ascii", &vertices, ROWS.as_bytes())),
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
        assert!(!values(Pcd, &file)[0][2].is_finite(), "{word}");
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
        assert_eq!(values(Pcd, &pcd(fields, 2, encoding, body)), POINTS, "{encoding}");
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
        assert_eq!(values(Pcd, &pcd(fields, 512, encoding, &body)), points, "{encoding}");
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
        assert_eq!(values(Pcd, &file), POINTS);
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
        assert_eq!(values(Ply, &file), POINTS);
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
        assert_eq!(values(Npy, &file), POINTS);
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused() {
    let vertices = |count: u64| format!("element vertex {count}\n{PLY_XYZI}");
    let wide = "FIELDS x y z h\nSIZE 4 4 4 8\nTYPE F F F F\nCOUNT 1 1 1 4000000000";
    let bomb = [8u32.to_le_bytes(), 480_000_000u32.to_le_bytes(), [0; 4], [0; 4]].concat();
    for (format, file, words) in [
        (Pcd, pcd(XYZI, 4_000_000_000, "binary", &[0; 16]), "above the limit"),
        (Pcd, pcd(wide, 1, "binary", &[0; 16]), "above the limit"),
        (Pcd, pcd(XYZI, 30_000_000, "binary", &[0; 16]), "truncated"),
        (Pcd, pcd(XYZI, 30_000_000, "ascii", ROWS.as_bytes()), "truncated"),
        (Pcd, pcd(XYZI, 30_000_000, "binary_compressed", &bomb), "damaged"),
        (Ply, ply("ascii", &vertices(1 << 40), b""), "above the limit"),
        (Ply, ply("binary_little_endian", &vertices(30_000_000), &[0; 16]), "truncated"),
        (Npy, npy("'<f4'", "False", "(99999999999, 4)", &[0; 16]), "above the limit"),
        (Npy, npy("'<f4'", "False", "(30000000, 4)", &[0; 16]), "truncated"),
    ] {
        assert_refused(format, &file, words);
    }
}

#[test]
fn what_cannot_be_read_rightly_is_refused_by_name() {
    let ascii = |points, rows: &str| pcd(XYZI, points, "ascii", rows.as_bytes());
    let one_vertex = format!("element vertex 1\n{PLY_XYZI}");
    let bytes = "FIELDS x y z intensity\nSIZE 4 4 4 1\nTYPE F F F U";
    for (format, file, words) in [
        (Pcd, ascii(3, ROWS), "2 of the header's 3"),
        (Pcd, ascii(1, ROWS), "line 13 holds a point beyond"),
        (Pcd, ascii(2, &ROWS.replace('.', ",")), "use a point for decimals"),
        (Pcd, ascii(2, &ROWS.replace(" 200", "")), "line 13 has 3 values"),
        (Pcd, pcd(bytes, 1, "ascii", b"1 2 3 300\n"), "does not fit"),
        (Pcd, pcd("FIELDS x y", 1, "binary", &[0; 8]), "no field `z`"),
        (Pcd, pcd(XYZI, 1, "zipped", &[0; 16]), "DATA is zipped"),
        (Pcd, b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
        (Pcd, vec![], "not a PCD file"),
        (Ply, ply("ascii", &one_vertex, ROWS.as_bytes()), "a point beyond"),
        (Ply, ply("ascii", "element face 0", b""), "no vertex element"),
        (Npy, npy("'<f4'", "False", "(4, 100)", &[0; 1600]), "transpose"),
        (Npy, npy("'|O'", "False", "(1, 4)", &[0; 32]), "not a number"),
        (Bin { columns: 4 }, vec![0; 20], "--columns"),
        (Bin { columns: 4 }, ascii(2, ROWS), "rename it to end in .pcd"),
    ] {
        assert_refused(format, &file, words);
    }
}

#[test]
fn the_name_of_a_bin_gives_its_columns_and_its_values_may_disagree() {
    let format = |name: &str| Format::of(Path::new(name));
    assert_eq!(format("a.PCD.bin"), Some(Bin { columns: 5 }));
    assert_eq!(format("pcd.BIN"), Some(Bin { columns: 4 }));
    let rows = |extra: &[f64]| floats(&[&POINTS[0], extra, &POINTS[1], extra].concat().repeat(10));
    let (four, five) = (rows(&[]), rows(&[31.0]));
    assert_eq!([4, 5].map(|read_as| bin::likelier_columns(&four, read_as)), [None, Some(4)]);
    assert_eq!([4, 5].map(|read_as| bin::likelier_columns(&five, read_as)), [Some(5), None]);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_encoding_gives_back_the_exact_points(
        points in prop::collection::vec(prop::array::uniform4(prop::num::f32::NORMAL), 0..20),
    ) {
        let exact: Vec<_> = points.iter().map(|point| point.map(f64::from)).collect();
        let ours = (Pcd, write_pcd(&Cloud::from_points(&points)));
        for (format, file) in every_encoding(&exact).into_iter().chain([ours]) {
            prop_assert_eq!(&values(format, &file), &exact);
        }
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn a_damaged_file_is_refused_or_holds_no_more_than_its_bytes_can(
        file in damaged(every_encoding(&POINTS).into_iter().map(|(_, file)| file).collect()),
    ) {
        for cloud in [Pcd, Ply, Npy, Bin { columns: 4 }].iter().flat_map(|f| f.parse(&file)) {
            prop_assert!(cloud.reader().unwrap().values().collect::<Vec<_>>().len() <= file.len());
        }
    }
}
