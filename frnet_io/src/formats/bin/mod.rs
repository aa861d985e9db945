//! Points with no header. Most are rows of floats, as KITTI (four columns) and nuScenes (five) have.

mod layout;
mod records;

use std::fs::File;
use std::io::Read;

use frnet_core::wording::{option, option_with};
use frnet_core::{FieldType, MAX_POINTS};

use self::layout::{COORDINATES, Layout, may_be_labels};
use self::records::Planar;
use super::Contents;
use super::table::{Column, Scalar, Table, check_points};
use super::unnamed::{self, Sample, naming};
use crate::columns::{Columns, Named};
use crate::error::{ErrorKind, Result, bail, ensure};
use crate::options::ReadOptions;

pub const KITTI_COLUMNS: usize = 4;
pub const NUSCENES_COLUMNS: usize = 5;

/// How other formats' files begin. A `.bin` has no header, and would take any bytes for points.
const SIGNATURES: [(&[u8], &str); 9] = [
    (b"# .PCD", "pcd"),
    (b"VERSION ", "pcd"),
    (b"ply\nformat", "ply"),
    (b"ply\r\nformat", "ply"),
    (super::npy::MAGIC, "npy"),
    (b"PK\x03\x04", "npz"),
    (super::las::MAGIC, "las"),
    (b"\x89MCAP", "mcap"),
    (b"#ROSBAG", "bag"),
];

/// What a file in a folder holds. Data sets keep labels as `.bin` too, under any name.
pub fn contents(file: File) -> Contents {
    const JUDGED_BYTES: u64 = 4096;
    let mut start = Vec::new();
    let are_labels = file.take(JUDGED_BYTES).read_to_end(&mut start).is_ok()
        && may_be_labels(&start)
        && start.iter().any(|byte| (1..u8::MAX).contains(byte))
        && Layout::of(&start, KITTI_COLUMNS).is_err_and(|it| it.kind() == ErrorKind::NoCloud);
    if are_labels { Contents::Doubtful("a file of labels") } else { Contents::Cloud }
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
    let given = given_count(options).map(|columns| columns.max(COORDINATES));
    let expected = given.unwrap_or(usual_columns);
    file.take((JUDGED_POINTS * expected * size_of::<f64>()) as u64).read_to_end(&mut start)?;
    let point_bytes = match options.named_columns() {
        Some(named) => typed(named, &start).iter().map(|column| column.scalar.size).sum(),
        None => {
            let found = Layout::of(&start, expected)?;
            given.unwrap_or(found.columns) * found.value_bytes
        }
    };
    check_points(length / point_bytes as u64, options)?;
    Ok(start)
}

fn given_count(options: &ReadOptions) -> Option<usize> {
    if let Some(Columns::Count(count)) = options.columns { Some(count.into()) } else { None }
}

fn float_of(bytes: usize) -> Scalar {
    Scalar::of(if bytes == size_of::<f64>() { FieldType::F64 } else { FieldType::F32 })
}

/// A name with no type is a float32, or a float64 if none has a type and the values show that.
fn typed(named: &Named, file: &[u8]) -> Vec<Column> {
    let found = Layout::of(file, named.columns.len()).ok().filter(|_| !named.has_types());
    let otherwise = float_of(found.map_or(size_of::<f32>(), |layout| layout.value_bytes));
    let column = |(name, scalar): &(String, Option<Scalar>)| Column {
        name: name.clone(),
        scalar: scalar.unwrap_or(otherwise),
        count: 1,
    };
    named.columns.iter().map(column).collect()
}

pub fn read<const USUAL_COLUMNS: usize>(file: &[u8], options: &ReadOptions) -> Result<Table> {
    if let Some((_, real)) = SIGNATURES.iter().find(|(start, _)| file.starts_with(start)) {
        bail!(
            UnknownFormat,
            "it holds a .{real} file, not bare float32 values; rename it to end in .{real}"
        );
    }
    match options.named_columns() {
        Some(named) => {
            let remedy = format!("correct the names and types in {}", option("columns"));
            fill(file, typed(named, file), named.is_planar, &remedy, options)
        }
        None => read_unnamed(file, USUAL_COLUMNS, options),
    }
}

fn read_unnamed(file: &[u8], usual_columns: usize, options: &ReadOptions) -> Result<Table> {
    let given = given_count(options);
    let expected = given.unwrap_or(usual_columns);
    ensure!(
        expected >= COORDINATES,
        InvalidArgument,
        "{expected} columns cannot hold x, y and z; give {COORDINATES} or more"
    );
    let found = Layout::of(file, expected);
    let usual = Layout { value_bytes: size_of::<f32>(), columns: expected };
    let is_usual = found == Ok(usual) && file.len().is_multiple_of(expected * usual.value_bytes);
    let is_text = found.as_ref().is_err_and(|error| error.kind() == ErrorKind::UnknownFormat);
    if !is_usual
        && !is_text
        && let Some(bytes) = records::packed_length(file)
    {
        bail!(
            InvalidArgument,
            "it holds packed records of {bytes} bytes, and not rows of float32; name each field \
             with its type, as in {}",
            naming("x,y,z,intensity:f32,time:u32,ring:u16")
        );
    }
    let found = found?;
    let scalar = float_of(found.value_bytes);
    let columns = given.unwrap_or(found.columns);
    let number = format!("float{}", 8 * found.value_bytes);
    let as_planes = |planes| {
        let names = Column::positional(scalar, planes).into_iter().map(|column| column.name);
        naming(&format!("planar:{}", Vec::from_iter(names).join(",")))
    };
    let (columns, is_planar) = match records::planar(file, scalar, columns) {
        Planar::No => (columns, false),
        Planar::Surely(planes) if given.is_none_or(|given| given == planes) => (planes, true),
        Planar::Surely(planes) | Planar::Perhaps(planes) => bail!(
            InvalidArgument,
            "it seems to hold all of x, then all of y, and not one point after another; if so, \
             give {}, and otherwise the names of its columns",
            as_planes(planes)
        ),
    };
    let suggestion = if found.columns == columns { "N".into() } else { found.columns.to_string() };
    let suggestion = option_with("columns", suggestion);
    let remedy = format!("give the right count with {suggestion}, or the names and types");
    let mut table = fill(file, Column::positional(scalar, columns), is_planar, &remedy, options)?;

    ensure!(
        !begins_with_integers(&table),
        InvalidArgument,
        "it begins with a header of integers, which would be read as a point; remove that, or save \
         the cloud as .pcd or .npy"
    );

    let is_fourth_signed = || {
        let sample = Sample::new(table.points(), columns, &table.values());
        sample.rows() >= 24 && sample.is_signed(COORDINATES) && !sample.is_flat(0)
    };
    if is_planar {
        options.hooks.warn(&format!(
            "read as all of x, then all of y and so on, which makes it a sweep; give {} to confirm this",
            as_planes(columns)
        ));
    } else if columns != found.columns {
        options.hooks.warn(&format!(
            "read as {columns} columns, as told, but its values suggest {suggestion}"
        ));
    } else if given.is_none() && (columns, scalar.size) != (usual_columns, 4) {
        options.hooks.warn(&format!(
            "read as {columns} {number} columns, which its values show it to have; give {} to \
             confirm this, or another count",
            option_with("columns", columns)
        ));
    } else if given.is_none() && table.points() < unnamed::LEAST_POINTS && is_fourth_signed() {
        options.hooks.warn(&format!(
            "read as {columns} columns, but the fourth is often negative, unlike intensity; give \
             the right count with {}",
            option("columns")
        ));
    }
    unnamed::name_columns(&mut table, false, options)?;
    Ok(table)
}

/// A count or a version, read as a float, is smaller than any number that was measured.
fn begins_with_integers(table: &Table) -> bool {
    const ROWS: usize = 64;
    let value = table.values();
    let is_integer = |row, column| {
        let size = value(row, column).abs();
        0.0 < size && size < f32::MIN_POSITIVE.into()
    };
    // A column that holds integers throughout is a field, such as a colour.
    let has_floats = |&column: &usize| (ROWS..table.points()).all(|row| !is_integer(row, column));
    let mut odd = (0..table.columns.len()).filter(|&it| (0..ROWS).any(|row| is_integer(row, it)));
    table.points() > 2 * ROWS && odd.any(|column| has_floats(&column))
}

/// Zeros may follow the last whole point, since some loggers fill up a block.
fn fill(
    file: &[u8],
    columns: Vec<Column>,
    is_planar: bool,
    remedy: &str,
    options: &ReadOptions,
) -> Result<Table> {
    const BLOCK_BYTES: usize = 512;
    let point_bytes: usize = columns.iter().map(|column| column.scalar.size).sum();
    let points = file.len() / point_bytes;
    // A whole point of zeros before them tells padding from a point that was cut short.
    let end = &file[points.saturating_sub(1) * point_bytes..];
    let is_padded = points > 0
        && !is_planar
        && file.len().is_multiple_of(BLOCK_BYTES)
        && end.iter().all(|&byte| byte == 0);
    let scalar = columns[0].scalar;
    let point = match columns.iter().all(|column| column.scalar == scalar) {
        true => format!("{} {} columns", columns.len(), scalar.names[1]),
        false => format!("{point_bytes} bytes"),
    };
    ensure!(
        file.len().is_multiple_of(point_bytes) || is_padded,
        Damaged,
        "its {} bytes are not whole points of {point}; if it is not truncated, {remedy}",
        file.len()
    );
    let mut table = Table::new(options, columns, points as u64, 1)?;
    if is_planar { table.fill_by_column(file) } else { table.fill_by_row(file) }?;
    Ok(table)
}
