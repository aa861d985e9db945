//! LAS, LAZ and `.npz`. `tests/offline/test_inputs.py` reads those that laspy and NumPy write.

use std::io::{Cursor, Write};

use frnet_core::Cloud;
use zip::write::SimpleFileOptions;

use super::writing::{LABELLED, cloud_of, column, rewritten};
use super::{POINTS, assert_refused, by_column, floats, npy, values, warnings_of};
use crate::ErrorKind::{Damaged, NoCloud, TooLarge};
use crate::{Format, WriteOptions};

pub fn las(points: &[[f64; 4]]) -> Vec<u8> {
    encode("las", points)
}

pub fn laz(points: &[[f64; 4]]) -> Vec<u8> {
    encode("laz", points)
}

/// Of format 6, with four extra bytes.
fn encode(format: &str, points: &[[f64; 4]]) -> Vec<u8> {
    let points = Vec::from_iter(points.iter().map(|point| point.map(|value| value as f32)));
    Format::named(format).unwrap().encode_points(&points).unwrap()
}

pub fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
        archive.write_all(array).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn singles(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("'<f4'", "False", shape, &floats(values))
}

#[test]
fn las_keeps_millimetres_on_a_map_and_rows_with_no_position() {
    let on_map = [391_234.567, 5_812_345.678, 34.5, 20.0];
    let nowhere = [f64::NAN, 0.0, 0.0, 255.0];
    let read =
        rewritten("las", &cloud_of(&LABELLED, &[&on_map, &nowhere, &[0.0, 0.0, 0.0, 255.0]]));
    for (name, expected) in ["x", "y", "z", "class_id"].into_iter().zip(on_map) {
        assert!((column(&read, name)[0] - expected).abs() < 1e-6, "{name}");
    }
    assert!(column(&read, "x")[1..].iter().all(|x| x.is_nan()));
    assert_eq!(column(&read, "class_id"), [20.0, 255.0, 255.0]);

    let too_wide = Cloud::from_points(&[[-3e6, 0.0, 0.0, 0.0], [3e6, 0.0, 0.0, 0.0]]);
    let refusal = Format::named("las").unwrap().encode_cloud(&too_wide, &WriteOptions::default());
    assert_eq!(refusal.unwrap_err().kind(), TooLarge);
}

#[test]
fn las_and_laz_give_their_points_or_say_that_they_are_cut_short() {
    for (format, file) in [("las", las(&POINTS)), ("laz", laz(&POINTS))] {
        assert_eq!(values(format, &file), POINTS);
        assert_refused(format, &file[..file.len() - 30], Damaged, "truncated");
        let mut one_more = file;
        one_more[247] += 1;
        assert_refused(format, &one_more, Damaged, "truncated");
    }
}

#[test]
fn an_npz_gives_its_points_and_the_arrays_of_their_length() {
    let columns = by_column(&POINTS);
    let xyz = || npy("'<f4'", "True", "(2, 3)", &floats(&columns[..6]));
    let axis = |axis: usize| singles("(2,)", &columns[2 * axis..][..2]);
    let pose = || ("pose", singles("(4, 4)", &[0.0; 16]));
    let pickled = ("meta", npy("'|O'", "False", "(2,)", b"pickle"));
    let big_endian = npy("'>u2'", "False", "(2, 1)", &[0, 10, 0, 200]);
    let other_fourth = POINTS.map(|[x, y, z, _]| [x, y, z, 7.0]);
    for arrays in [
        vec![("arr_0", singles("(2, 4)", POINTS.as_flattened()))],
        vec![pose(), ("normals", singles("(2, 3)", &[0.0; 6])), ("xyz", xyz()), ("i", axis(3))],
        vec![("Intensity", big_endian), ("points", xyz()), pickled],
        vec![("points", singles("(2, 4)", other_fourth.as_flattened())), ("intensity", axis(3))],
        vec![("z", axis(2)), ("intensity", axis(3)), ("x", axis(0)), ("y", axis(1)), pose()],
    ] {
        assert_eq!(values("npz", &npz(&arrays)), POINTS, "{}", arrays[0].0);
    }
    let misfit = npz(&[("points", xyz()), ("intensity", singles("(1,)", &[1.0]))]);
    assert!(warnings_of("npz", &misfit)[0].contains("`intensity` is left out"));
    let five = || singles("(5, 3)", &[1.0; 15]);
    assert_refused("npz", &npz(&[("a", five()), ("b", five())]), NoCloud, "a [5, 3], b [5, 3]");
    assert_refused("npz", &misfit[..misfit.len() / 2], Damaged, "no whole .npz");
}

#[test]
fn a_small_compressed_file_that_claims_a_huge_cloud_is_refused_before_it_is_unpacked() {
    let mut many_points = laz(&POINTS);
    many_points[247..251].copy_from_slice(&20_000_000u32.to_le_bytes());
    assert_refused("laz", &many_points, TooLarge, "which no sweep does");

    let mut huge_layer = laz(&POINTS);
    let first_point = u32::from_le_bytes(huge_layer[96..100].try_into().unwrap()) as usize;
    // After the place of the chunk table, a whole point and the chunk's count.
    huge_layer[first_point + 8 + 34 + 4..][..4].fill(0xff);
    assert_refused("laz", &huge_layer, Damaged, "do not unpack");
    let mut empty_chunk = laz(&POINTS);
    empty_chunk[first_point + 8 + 34] = 0;
    assert_refused("laz", &empty_chunk, Damaged, "do not unpack");

    let mut huge_array = npz(&[("points", singles("(30000000, 4)", &[0.0; 4]))]);
    let directory = huge_array.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    huge_array[directory + 24..][..4].copy_from_slice(&480_000_128u32.to_le_bytes());
    assert_refused("npz", &huge_array, TooLarge, "which no sweep does");
}
