//! Headerless rows of floats, as KITTI (four columns) and nuScenes (five) store them.

mod layout;

use self::layout::{COORDINATES, Layout};
use super::table::{Column, Scalar, Table};
use crate::error::{Result, ensure};
use crate::options::ReadOptions;

const KITTI_COLUMNS: usize = 4;
const NUSCENES_COLUMNS: usize = 5;

pub fn read_kitti(file: &[u8], options: &ReadOptions) -> Result<Table> {
    read(file, options, KITTI_COLUMNS)
}

pub fn read_nuscenes(file: &[u8], options: &ReadOptions) -> Result<Table> {
    read(file, options, NUSCENES_COLUMNS)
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
    ensure!(
        file.len().is_multiple_of(point_bytes),
        Damaged,
        "its {} bytes are not whole points of {columns} {number} columns; if it is not truncated, \
         give the right count with --columns {suggestion}",
        file.len()
    );
    let points = (file.len() / point_bytes) as u64;
    let scalar = Scalar::Float(found.value_bytes);
    let mut table = Table::new(Column::positional(scalar, columns), points, 1)?;
    table.fill_by_row(file)?;

    if columns != found.columns {
        options.hooks.warn(&format!(
            "read as {columns} columns, as told, but its values suggest --columns {suggestion}"
        ));
    } else if given.is_none() && (columns, scalar) != (usual_columns, Scalar::Float(4)) {
        let meaning = if columns > COORDINATES { "x, y, z and intensity first" } else { "x, y, z" };
        options.hooks.warn(&format!(
            "read as {columns} {number} columns ({meaning}), which its values show it to have; \
             give --columns {columns} to confirm this, or another count"
        ));
    } else if given.is_none() && found.mixes_coordinates_into_intensity(file) {
        options.hooks.warn(&format!(
            "read as {columns} columns, but the fourth is often negative, unlike intensity; give \
             the right count with --columns"
        ));
    }
    Ok(table)
}
