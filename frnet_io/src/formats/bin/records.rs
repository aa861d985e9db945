//! The ways to store points in a `.bin` other than rows of floats.

use std::cell::LazyCell;

use frnet_core::{FieldType, Likeness};

use super::layout::COORDINATES;
use crate::formats::table::Scalar;
use crate::formats::unnamed::{LEAST_POINTS, Sample, find_position, has_clear_rings, likeness};

/// Of the widest point that a driver is known to dump.
const MAX_RECORD_BYTES: usize = 128;
const RECORDS_SAMPLED: usize = 256;
const MAX_PLANES: usize = 8;

/// The length of records that have three coordinates as floats, but are no whole number of floats.
/// Read at any other length, most of them would begin within a float.
pub fn packed_length(file: &[u8]) -> Option<usize> {
    let lengths = COORDINATES * size_of::<f32>()..=MAX_RECORD_BYTES;
    let mut odd = lengths.filter(|&it| !it.is_multiple_of(4) && file.len().is_multiple_of(it));
    odd.find(|&length| {
        let has_coordinates = |start: usize, scalar: Scalar| {
            let records =
                file.chunks_exact(length).step_by((file.len() / length / RECORDS_SAMPLED) | 1);
            let values = records
                .flat_map(|record| record[start..].chunks_exact(scalar.size).take(COORDINATES));
            let sizes = values.map(|bytes| scalar.datatype.read(bytes, false).abs());
            let mut measured = sizes.filter(|&size| size > 0.0 && size.is_finite());
            let count = measured
                .try_fold(0, |count, size| (1e-20..1e7).contains(&size).then_some(count + 1));
            count.is_some_and(|count| count >= RECORDS_SAMPLED / 4)
        };
        [FieldType::F32, FieldType::F64].map(Scalar::of).into_iter().any(|scalar| {
            let starts = 0..(length + 1).saturating_sub(COORDINATES * scalar.size);
            starts.into_iter().any(|start| has_coordinates(start, scalar))
        })
    })
}

/// What speaks for all of x coming first, then all of y, and so on.
pub enum Planar {
    No,
    /// With this many planes it has a sweep's rings.
    Surely(usize),
    /// With this many it is a flat scene, whereas its rows have x, y and z all alike.
    Perhaps(usize),
}

/// `columns` is the width that it would have in rows.
pub fn planar(file: &[u8], scalar: Scalar, columns: usize) -> Planar {
    let count = file.len() / scalar.size;
    let value = |index: usize| scalar.datatype.read(&file[index * scalar.size..], false);
    let in_rows = |row, column| value(row * columns + column);
    let rows = Sample::new(count / columns, columns, &in_rows);
    // Planes that are read as rows, and rows that are read as planes, give three columns that each
    // mix all of a point's values.
    if count < COORDINATES * LEAST_POINTS || !are_alike(&rows) {
        return Planar::No;
    }
    let mut best = (Likeness::NoSweep, 0);
    let mut flat = None;
    for planes in (COORDINATES..=MAX_PLANES).filter(|&planes| count.is_multiple_of(planes)) {
        let points = count / planes;
        let in_planes = |row, column| value(column * points + row);
        let sample = Sample::new(points, COORDINATES, &in_planes);
        if are_alike(&sample) {
            continue;
        }
        let found = likeness(points, 0, &in_planes);
        if found > best.0 {
            best = (found, planes);
        }
        flat = flat.or((sample.is_flat(0) && found != Likeness::NoSweep).then_some(planes));
    }
    // A range, x and y spread alike too, so the rows' position may begin at any column.
    let as_rows = LazyCell::new(|| {
        let (Ok(x) | Err(x)) = find_position(&rows, &in_rows);
        likeness(rows.points, x, &in_rows)
    });
    match flat {
        _ if has_clear_rings(best.0) && best.0 > *as_rows => Planar::Surely(best.1),
        Some(planes) if !has_clear_rings(*as_rows) => Planar::Perhaps(planes),
        _ => Planar::No,
    }
}

fn are_alike(sample: &Sample) -> bool {
    let spreads = [0, 1, 2].map(|column| sample.spread(column));
    spreads.iter().all(|one| spreads.iter().all(|other| *other <= 1.4 * one))
}
