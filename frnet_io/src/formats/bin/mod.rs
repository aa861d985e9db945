//! Headerless rows of floats, as KITTI (four columns) and nuScenes (five) store them.

mod layout;

use frnet_core::wording::{option, option_with};

use std::io::Read;

use frnet_core::MAX_POINTS;

use self::layout::{COORDINATES, Layout};
use super::table::{Column, Scalar, Table, check_points};
use crate::error::{Result, ensure};
use crate::options::ReadOptions;

pub const KITTI_COLUMNS: usize = 4;
pub const NUSCENES_COLUMNS: usize = 5;

pub fn read_kitti(file: &[u8], options: &ReadOptions) -> Result<Table> {
    read(file, options, KITTI_COLUMNS)
}

pub fn read_nuscenes(file: &[u8], options: &ReadOptions) -> Result<Table> {
    read(file, options, NUSCENES_COLUMNS)
}

/// Reads enough of a file to tell the size of a point, and refuses one whose `length` then makes
/// too many. It reads nothing of a file that is too short for that in any layout.
pub fn read_start_within_limit(
    file: impl Read,
    length: u64,
    options: &ReadOptions,
    usual_columns: usize,
) -> Result<Vec<u8>> {
    /// Several sweeps, so that a run of missing returns cannot hide the layout.
    const JUDGED_POINTS: usize = 1 << 18;
    let mut start = Vec::new();
    if length <= (MAX_POINTS * COORDINATES * size_of::<f32>()) as u64 {
        return Ok(start);
    }
    let given = options.columns.map(|columns| usize::from(columns).max(COORDINATES));
    let expected = given.unwrap_or(usual_columns);
    file.take((JUDGED_POINTS * expected * size_of::<f64>()) as u64).read_to_end(&mut start)?;
    let found = Layout::of(&start, expected)?;
    let columns = given.unwrap_or(found.columns);
    check_points(length / (columns * found.value_bytes) as u64, options)?;
    Ok(start)
}

fn read(file: &[u8], options: &ReadOptions, usual_columns: usize) -> Result<Table> {
    let given = options.columns.map(usize::from);
    let expected = given.unwrap_or(usual_columns);
    ensure!(
        expected >= COORDINATES,
        InvalidArgument,
        "{expected} columns cannot hold x, y and z; give {COORDINATES} or more"
    );
    let found = Layout::of(file, expected)?;
    let columns = given.unwrap_or(found.columns);
    let number = format!("float{}", 8 * found.value_bytes);
    let point_bytes = columns * found.value_bytes;
    let suggestion = if found.columns == columns { "N".into() } else { found.columns.to_string() };
    let suggestion = option_with("columns", suggestion);
    ensure!(
        file.len().is_multiple_of(point_bytes),
        Damaged,
        "its {} bytes are not whole points of {columns} {number} columns; if it is not truncated, \
         give the right count with {suggestion}",
        file.len()
    );
    let points = (file.len() / point_bytes) as u64;
    let scalar = Scalar::Float(found.value_bytes);
    let mut table = Table::within(options, Column::positional(scalar, columns), points, 1)?;
    table.fill_by_row(file)?;

    if columns != found.columns {
        options.hooks.warn(&format!(
            "read as {columns} columns, as told, but its values suggest {suggestion}"
        ));
    } else if given.is_none() && (columns, scalar) != (usual_columns, Scalar::Float(4)) {
        let meaning = if columns > COORDINATES { "x, y, z and intensity first" } else { "x, y, z" };
        options.hooks.warn(&format!(
            "read as {columns} {number} columns ({meaning}), which its values show it to have; \
             give {} to confirm this, or another count",
            option_with("columns", columns)
        ));
    } else if given.is_none() && found.mixes_coordinates_into_intensity(file) {
        options.hooks.warn(&format!(
            "read as {columns} columns, but the fourth is often negative, unlike intensity; give \
             the right count with {}",
            option("columns")
        ));
    }
    Ok(table)
}
