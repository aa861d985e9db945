//! Headerless float32 rows, as KITTI (four columns) and nuScenes (five) store them.

use super::table::{Column, Scalar, Table};
use crate::error::{Result, ensure};
use crate::options::ReadOptions;

const KITTI_COLUMNS: usize = 4;
const NUSCENES_COLUMNS: usize = 5;
/// x, y and z come first, and then intensity if there is a column for it.
const COORDINATES: usize = 3;
/// Up to one intensity in this many may be negative before the column count is doubted.
const POINTS_PER_STRAY_INTENSITY: usize = 50;

pub fn read_kitti(file: &[u8], options: &ReadOptions) -> Result<Table> {
    read(file, options, KITTI_COLUMNS)
}

pub fn read_nuscenes(file: &[u8], options: &ReadOptions) -> Result<Table> {
    read(file, options, NUSCENES_COLUMNS)
}

fn read(file: &[u8], options: &ReadOptions, usual_columns: usize) -> Result<Table> {
    let columns = options.columns.map_or(usual_columns, usize::from);
    ensure!(
        columns >= COORDINATES,
        InvalidArgument,
        "{columns} columns cannot hold x, y and z; give {COORDINATES} or more"
    );
    let point_bytes = columns * size_of::<f32>();
    ensure!(
        file.len().is_multiple_of(point_bytes),
        Damaged,
        "its {} bytes are not whole points of {columns} float32 columns; if it is not truncated, \
         give the right count with --columns{}",
        file.len(),
        likelier_columns(file, columns).map(|count| format!(" {count}")).unwrap_or_default()
    );
    let points = (file.len() / point_bytes) as u64;
    let mut table = Table::new(Column::positional(Scalar::Float(4), columns), points, 1)?;
    table.fill_by_row(file)?;
    if options.columns.is_none()
        && let Some(other) = likelier_columns(file, columns)
    {
        options.hooks.warn(&format!(
            "a .bin was read as {columns} columns because of its name, but its values suggest \
             {other}; if so, give --columns {other}"
        ));
    }
    Ok(table)
}

/// The other usual count, if the values suggest it. Intensity is never negative and coordinates
/// often are, and a wrong count mixes coordinates into the intensity column.
pub fn likelier_columns(file: &[u8], columns: usize) -> Option<usize> {
    if columns == COORDINATES {
        return None;
    }
    let values = file.as_chunks().0;
    let negative_intensities = |columns: usize| {
        let intensities = values.iter().skip(COORDINATES).step_by(columns);
        intensities.filter(|&&bytes| f32::from_le_bytes(bytes) < 0.0).count()
    };
    let fits = |other: &usize| {
        *other != columns
            && file.len().is_multiple_of(other * size_of::<f32>())
            && negative_intensities(*other) == 0
            && negative_intensities(columns) > values.len() / columns / POINTS_PER_STRAY_INTENSITY
    };
    [KITTI_COLUMNS, NUSCENES_COLUMNS].into_iter().find(fits)
}
