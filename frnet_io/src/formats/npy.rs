//! NumPy's `.npy`: a plain array with a point a row, or a structured one with named fields.

use frnet_core::Field;
use serde_json::Value;

use super::WriteOptions;
use super::rows::Rows;
use super::table::{Column, Scalar, Table, saturating_usize, type_code};
use crate::bytes::Bytes;
use crate::error::{OrDamaged, Result, bail, ensure, error};
use crate::options::ReadOptions;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// A plain array that is wider than this has its points along the wrong axis.
const MAX_COLUMNS: u64 = 64;
/// NumPy's own default limit.
const MAX_HEADER_BYTES: u32 = 10_000;
const MALFORMED: &str = "the .npy header is malformed; save the array again with numpy.save";

pub fn read(file: &[u8], _: &ReadOptions) -> Result<Table> {
    let Some(mut body) = file.strip_prefix(MAGIC).map(Bytes) else {
        bail!(UnknownFormat, "it is not a .npy file; write it with numpy.save");
    };
    let header = read_header(&mut body).or_damaged(MALFORMED)?;
    let mut shape = counts(&header["shape"]).or_damaged(MALFORMED)?;
    let fortran_order = header["fortran_order"].as_bool().or_damaged(MALFORMED)?;
    let (columns, big_endian) = match &header["descr"] {
        Value::Array(fields) => structured_columns(fields)?,
        Value::String(code) => {
            let (scalar, big_endian) = scalar(code)?;
            let [_, .., count @ 3..=MAX_COLUMNS] = shape[..] else {
                bail!(
                    NoCloud,
                    "the array has shape {shape:?}, but a cloud has a row for each point and the \
                     columns x, y, z and perhaps intensity; reshape or transpose it"
                );
            };
            shape.pop();
            (Column::positional(scalar, count as usize), big_endian)
        }
        _ => bail!(Damaged, "{MALFORMED}"),
    };
    let (width, height) = match shape[..] {
        [points] => (points, 1),
        [height, width] => (width, height),
        _ => bail!(NoCloud, "the array has {} axes of points; save one sweep a file", shape.len()),
    };
    let mut table = Table::new(columns, width, height)?;
    table.big_endian = big_endian;
    if fortran_order && header["descr"].is_string() {
        table.fill_by_column(body.0)?;
    } else {
        table.fill_by_row(body.0)?;
    }
    if fortran_order {
        table.transpose_grid();
    }
    Ok(table)
}

/// A structured array with one axis.
pub fn write(rows: &Rows, _: &WriteOptions) -> Result<Vec<u8>> {
    /// NumPy starts the data at a multiple of this, so that it can be mapped into memory.
    const ALIGNMENT: usize = 64;
    let describe = |field: &Field| {
        let kind = type_code(field.datatype).to_ascii_lowercase();
        let size = field.datatype.size();
        let order = if size == 1 { '|' } else { '<' };
        let shape = if field.count > 1 { format!(", ({},)", field.count) } else { String::new() };
        format!("('{}', '{order}{kind}{size}'{shape})", field.name)
    };
    let fields = Vec::from_iter(rows.fields.iter().map(describe)).join(", ");
    let points = rows.iter().len();
    let header = format!("{{'descr': [{fields}], 'fortran_order': False, 'shape': ({points},), }}");
    let version = [1, 0];
    let before_header = MAGIC.len() + version.len() + size_of::<u16>();
    let length = (before_header + header.len() + 1).next_multiple_of(ALIGNMENT) - before_header;
    ensure!(
        length <= MAX_HEADER_BYTES as usize,
        TooLarge,
        "NumPy would not open an array with {} named fields; write .pcd",
        rows.fields.len()
    );
    let header = format!("{header:<0$}\n", length - 1);
    Ok([MAGIC, &version, &(length as u16).to_le_bytes(), header.as_bytes(), &rows.data].concat())
}

fn read_header(body: &mut Bytes) -> Option<Value> {
    // The two bytes of the format's version decide how wide the header's length is.
    let length = match body.array().ok()? {
        [1, _] => body.u16().ok()?.into(),
        [2 | 3, _] => body.u32().ok()?,
        _ => return None,
    };
    if length > MAX_HEADER_BYTES {
        return None;
    }
    // With its tuples made lists, this Python literal is YAML.
    let literal = String::from_utf8_lossy(body.take(length as usize).ok()?);
    frnet_core::parse_yaml(&literal.replace('(', "[").replace(')', "]")).ok()
}

fn counts(list: &Value) -> Option<Vec<u64>> {
    // Python 2 wrote `100L`.
    let long = |count: &Value| count.as_str()?.strip_suffix('L')?.parse().ok();
    list.as_array()?.iter().map(|count| count.as_u64().or_else(|| long(count))).collect()
}

/// The type that a code such as `<f4` names, and whether it is big-endian.
fn scalar(code: &str) -> Result<(Scalar, bool)> {
    let parse = || {
        let (kind, size) = code.get(1..)?.split_at_checked(1)?;
        Scalar::from_code(if kind == "b" { "u" } else { kind }, size.parse().ok()?)
    };
    let scalar = parse().ok_or_else(|| {
        error!(NoCloud, "the dtype {code:.40} is not a number; save the array as float32")
    })?;
    Ok((scalar, code.starts_with('>')))
}

/// The columns of a list of `(name, type, shape)`, and whether they are big-endian.
fn structured_columns(fields: &[Value]) -> Result<(Vec<Column>, bool)> {
    let mut columns = Vec::new();
    let mut byte_order = None;
    for field in fields {
        let (Some(name), Some(code)) = (field[0].as_str(), field[1].as_str()) else {
            bail!(
                Unsupported,
                "the array has nested fields; save x, y, z and intensity side by side"
            );
        };
        let elements =
            counts(&field[2]).unwrap_or_default().into_iter().fold(1, u64::saturating_mul);
        let opaque = code.strip_prefix("|V").or(code.strip_prefix("|S"));
        let (scalar, count) = match opaque.and_then(|bytes| bytes.parse::<u64>().ok()) {
            Some(bytes) => (Scalar::Unsigned(1), elements.saturating_mul(bytes)),
            None => {
                let (scalar, big_endian) = scalar(code)?;
                ensure!(
                    scalar.size() == 1 || *byte_order.get_or_insert(big_endian) == big_endian,
                    Unsupported,
                    "the fields differ in byte order; save them all in one"
                );
                (scalar, elements)
            }
        };
        columns.push(Column { name: name.into(), scalar, count: saturating_usize(count) });
    }
    Ok((columns, byte_order.unwrap_or(false)))
}
