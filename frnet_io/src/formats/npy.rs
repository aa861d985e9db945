//! NumPy's `.npy`: a plain array with a point a row, or a structured one with named fields.

use std::fs::File;
use std::io::Read;

use frnet_core::{Field, FieldType};
use serde_json::Value;

use super::rows::Rows;
use super::table::{Column, Scalar, Table};
use super::{Contents, WriteOptions, unnamed};
use crate::bytes::Bytes;
use crate::error::{OrDamaged, Result, bail, ensure, error};
use crate::options::ReadOptions;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// A plain array that is wider than this has its points along the wrong axis.
const MAX_COLUMNS: u64 = 64;
/// NumPy's own default limit.
const MAX_HEADER_BYTES: u32 = 10_000;
const MALFORMED: &str = "the .npy header is malformed; save the array again with numpy.save";
/// The most that comes before an array's values.
pub const MAX_START_BYTES: u64 = MAX_HEADER_BYTES as u64 + 12;

pub fn read(file: &[u8], options: &ReadOptions) -> Result<Table> {
    let array = Array::parse(file)?;
    array.to_cloud(&file[array.header_bytes..], false, options)
}

/// What a file in a folder holds. Labels and times are saved as arrays with one value a point.
pub fn contents(file: File) -> Contents {
    let mut start = Vec::new();
    let array = file.take(MAX_START_BYTES).read_to_end(&mut start).map(|_| Array::parse(&start));
    match array {
        Ok(Ok(array)) if array.is_plain() && matches!(array.shape[..], [_] | [_, 1]) => {
            Contents::Doubtful("an array with one value a row")
        }
        _ => Contents::Cloud,
    }
}

/// What an array's header says.
pub struct Array {
    pub header_bytes: usize,
    pub shape: Vec<u64>,
    fortran_order: bool,
    /// A code such as `<f4`, or a list of fields.
    datatype: Value,
}

impl Array {
    pub fn parse(start: &[u8]) -> Result<Self> {
        let Some(mut body) = start.strip_prefix(MAGIC).map(Bytes) else {
            bail!(UnknownFormat, "it is not a .npy file; write it with numpy.save");
        };
        let header = read_header(&mut body).or_damaged(MALFORMED)?;
        Ok(Self {
            header_bytes: start.len() - body.0.len(),
            shape: counts(&header["shape"]).or_damaged(MALFORMED)?,
            fortran_order: header["fortran_order"].as_bool().or_damaged(MALFORMED)?,
            datatype: header["descr"].clone(),
        })
    }

    pub fn is_plain(&self) -> bool {
        self.datatype.is_string()
    }

    /// The axes along which a cloud has its points: all but a plain array's last.
    pub fn grid(&self) -> &[u64] {
        &self.shape[..self.shape.len().saturating_sub(self.is_plain().into())]
    }

    pub fn points(&self) -> u64 {
        self.grid().iter().copied().fold(1, u64::saturating_mul)
    }

    /// Whether it has the shape and the types of a cloud. An image has bytes.
    pub fn is_cloud(&self) -> bool {
        let has_axes = |columns: &[Column]| {
            let is_axis = |c: &Column, axis| c.name.eq_ignore_ascii_case(axis) && c.scalar.size > 1;
            ["x", "y", "z"].iter().all(|axis| columns.iter().any(|column| is_axis(column, axis)))
        };
        matches!(self.grid().len(), 1 | 2) && self.columns().is_ok_and(|(all, _)| has_axes(&all))
    }

    /// Whether it has a number, or a few, for each point of a cloud of this shape.
    pub fn is_field_of(&self, grid: &[u64]) -> bool {
        let is_numbers = self.datatype.as_str().is_some_and(|code| scalar(code).is_ok());
        is_numbers && matches!(self.shape.strip_prefix(grid), Some([] | [1..=MAX_COLUMNS]))
    }

    /// `has_intensity` says that another array holds it.
    pub fn to_cloud(
        &self,
        body: &[u8],
        has_intensity: bool,
        options: &ReadOptions,
    ) -> Result<Table> {
        let (columns, big_endian) = self.columns()?;
        let mut table = self.fill(table_for(self.grid(), columns, options)?, big_endian, body)?;
        if self.is_plain() {
            unnamed::name_columns(&mut table, has_intensity, options)?;
        }
        Ok(table)
    }

    /// For an array that [`Array::is_field_of`] the grid.
    pub fn to_field(&self, name: &str, grid: &[u64], body: &[u8]) -> Result<Table> {
        let (scalar, big_endian) = scalar(self.datatype.as_str().or_damaged(MALFORMED)?)?;
        let count = self.shape.get(grid.len()).map_or(1, |&count| count as usize);
        // In Fortran's order the elements are stored apart, and so are read as columns.
        let elements = vec![Column { name: name.into(), scalar, count: 1 }; count];
        let mut table =
            self.fill(table_for(grid, elements, &ReadOptions::default())?, big_endian, body)?;
        table.columns = vec![Column { name: name.into(), scalar, count }];
        Ok(table)
    }

    /// A cloud's columns, and whether they are big-endian.
    fn columns(&self) -> Result<(Vec<Column>, bool)> {
        let code = match &self.datatype {
            Value::Array(fields) => return structured_columns(fields),
            other => other.as_str().or_damaged(MALFORMED)?,
        };
        let (scalar, big_endian) = scalar(code)?;
        let [_, .., count @ 3..=MAX_COLUMNS] = self.shape[..] else {
            bail!(
                NoCloud,
                "the array has shape {:?}, but a cloud has a row for each point and the columns x, \
                 y, z and perhaps intensity; reshape or transpose it",
                self.shape
            );
        };
        Ok((Column::positional(scalar, count as usize), big_endian))
    }

    fn fill(&self, mut table: Table, big_endian: bool, body: &[u8]) -> Result<Table> {
        table.big_endian = big_endian;
        if self.fortran_order && self.is_plain() {
            table.fill_by_column(body)?;
        } else {
            table.fill_by_row(body)?;
        }
        if self.fortran_order {
            table.transpose_grid();
        }
        Ok(table)
    }
}

fn table_for(grid: &[u64], columns: Vec<Column>, options: &ReadOptions) -> Result<Table> {
    match *grid {
        [points] => Table::new(options, columns, points, 1),
        [height, width] => Table::new(options, columns, width, height),
        _ => bail!(NoCloud, "the array has {} axes of points; save one sweep a file", grid.len()),
    }
}

/// A structured array with one axis.
pub fn write(rows: &Rows, _: &WriteOptions) -> Result<Vec<u8>> {
    /// NumPy starts the data at a multiple of this, so that it can be mapped into memory.
    const ALIGNMENT: usize = 64;
    let describe = |field: &Field| {
        let Scalar { kind, size, .. } = Scalar::of(field.datatype);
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
    // With its tuples made lists, this Python literal is YAML. `npyz` would refuse Python 2's
    // counts, and allocate whatever length a header claims.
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
        Scalar::from_code(kind, size.parse().ok()?)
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
            Some(bytes) => (Scalar::of(FieldType::U8), elements.saturating_mul(bytes)),
            None => {
                let (scalar, big_endian) = scalar(code)?;
                ensure!(
                    scalar.size == 1 || *byte_order.get_or_insert(big_endian) == big_endian,
                    Unsupported,
                    "the fields differ in byte order; save them all in one"
                );
                (scalar, elements)
            }
        };
        columns.push(Column { name: name.into(), scalar, count: count as usize });
    }
    Ok((columns, byte_order.unwrap_or(false)))
}
