//! A cloud shaped like `sensor_msgs/PointCloud2`, read by field name.

use std::borrow::Cow;

use crate::cache::{LINE, prefetch};
use crate::{Error, Result};

/// x, y, z and intensity.
pub type Point = [f32; 4];

/// The most points that a cloud may have: 48 times the densest sweep of an OT128.
pub const MAX_POINTS: usize = 1 << 25;

/// More than any driver sends, so only a damaged cloud's list is cut short in a message.
const MAX_FIELDS_LISTED: usize = 32;

/// In order of preference.
const INTENSITY_NAMES: [&str; 15] = [
    "intensity",
    "i",
    "scalar_intensity",
    "intensities",
    "reflectivity",
    "remission",
    "reflectance",
    "scalar_reflectivity",
    "scalar_reflectance",
    "remissions",
    "refl",
    "reflection",
    "calibrated_reflectivity",
    "signal",
    "amplitude",
];

/// A field's number type. The discriminants are `PointField`'s codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum FieldType {
    I8 = 1,
    U8,
    I16,
    U16,
    I32,
    U32,
    F32,
    F64,
    I64,
    U64,
}

/// Evaluates `$body` with `$number` as the Rust type of `$datatype`.
macro_rules! with_number_type {
    ($datatype:expr, $number:ident => $body:expr) => {
        with_number_type!($datatype, $number, $body,
            I8 i8 U8 u8 I16 i16 U16 u16 I32 i32 U32 u32 F32 f32 F64 f64 I64 i64 U64 u64)
    };
    ($datatype:expr, $number:ident, $body:expr, $($variant:ident $rust:ty)*) => {
        match $datatype {
            $(FieldType::$variant => {
                type $number = $rust;
                $body
            })*
        }
    };
}

fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(&bytes[..N]);
    array
}

impl FieldType {
    pub fn from_code(code: u8) -> Option<Self> {
        use FieldType::*;
        [I8, U8, I16, U16, I32, U32, F32, F64, I64, U64].into_iter().find(|t| *t as u8 == code)
    }

    /// Bytes in one value.
    pub fn size(self) -> usize {
        with_number_type!(self, Number => size_of::<Number>())
    }

    #[inline]
    #[expect(clippy::unnecessary_cast, reason = "for one of the ten types")]
    pub fn read(self, bytes: &[u8], big_endian: bool) -> f64 {
        with_number_type!(self, Number => {
            let decode = if big_endian { Number::from_be_bytes } else { Number::from_le_bytes };
            decode(leading(bytes)) as f64
        })
    }

    /// Writes `value` little-endian at the start of `bytes`; integers truncate and saturate.
    ///
    /// # Panics
    /// If `bytes` is shorter than [`FieldType::size`].
    #[inline]
    pub fn write(self, value: f64, bytes: &mut [u8]) {
        with_number_type!(self, Number => {
            bytes[..size_of::<Number>()].copy_from_slice(&(value as Number).to_le_bytes())
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub offset: u32,
    pub datatype: FieldType,
    /// Elements in the field. Some drivers write 0 for 1.
    pub count: u32,
}

impl Field {
    /// A field of one element.
    pub fn new(name: &str, offset: u32, datatype: FieldType) -> Self {
        Self { name: name.to_owned(), offset, datatype, count: 1 }
    }

    pub fn bytes(&self) -> usize {
        self.datatype.size() * self.count.max(1) as usize
    }
}

/// Points as a driver sent them. Nothing is trusted until [`Cloud::reader`] has checked it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cloud<'a> {
    pub fields: Vec<Field>,
    pub width: u32,
    pub height: u32,
    pub point_step: u32,
    pub row_step: u32,
    pub is_bigendian: bool,
    pub is_dense: bool,
    pub data: Cow<'a, [u8]>,
}

impl Cloud<'_> {
    /// An XYZI cloud.
    pub fn from_points(points: &[Point]) -> Cloud<'static> {
        let names = [("x", 0), ("y", 4), ("z", 8), ("intensity", 12)];
        let width = u32::try_from(points.len()).unwrap_or(u32::MAX);
        Cloud {
            fields: Vec::from_iter(names.map(|(name, at)| Field::new(name, at, FieldType::F32))),
            width,
            height: 1,
            point_step: 16,
            row_step: width.saturating_mul(16),
            is_bigendian: false,
            is_dense: points.as_flattened().iter().all(|value| value.is_finite()),
            data: points.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect(),
        }
    }

    /// The points that the header claims.
    pub fn point_count(&self) -> usize {
        (self.width as usize).saturating_mul(self.height as usize)
    }

    /// The first field of this name; one in another case serves if there is no exact match.
    pub fn field(&self, name: &str) -> Option<&Field> {
        let exact = self.fields.iter().find(|field| field.name == name);
        exact.or_else(|| self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name)))
    }

    /// The field that holds intensity, under any of its common names, or else a lone unnamed one.
    pub fn intensity_field(&self) -> Option<&Field> {
        // CloudCompare saves a column that had no name as `scalar_Scalar_field`, or the like.
        let is_unnamed = |field: &&Field| {
            let name = field.name.to_lowercase();
            name.trim_start_matches("scalar_").starts_with("field")
                || ["scalar", "scalar field"].contains(&&*name)
        };
        let mut unnamed = self.fields.iter().filter(is_unnamed);
        self.intensity_candidates()
            .next()
            .or_else(|| unnamed.next().filter(|_| unnamed.next().is_none()))
    }

    pub(crate) fn intensity_candidates(&self) -> impl Iterator<Item = &Field> {
        INTENSITY_NAMES.iter().filter_map(|name| self.field(name))
    }

    /// The field that the parameter `intensity_field` names, or else the usual one.
    pub(crate) fn chosen_intensity(&self, name: Option<&str>) -> Result<Option<&Field>> {
        let Some(name) = name.filter(|_| self.point_count() > 0) else {
            return Ok(self.intensity_field());
        };
        self.field(name).map(Some).ok_or_else(|| {
            Error::Cloud(format!(
                "intensity_field is `{name}`, but the cloud has only [{}]; name one of those",
                self.field_names()
            ))
        })
    }

    /// Checks the header against the data, and finds x, y, z and intensity.
    pub fn reader(&self) -> Result<PointReader<'_>> {
        self.reader_with_intensity(None)
    }

    pub(crate) fn reader_with_intensity(&self, name: Option<&str>) -> Result<PointReader<'_>> {
        let count = self.point_count();
        if count > MAX_POINTS {
            return Err(Error::Cloud(format!(
                "the cloud claims {count} points, over the limit of {MAX_POINTS}; send one sweep \
                 at a time"
            )));
        }
        if count == 0 && !self.data.is_empty() {
            return Err(Error::Cloud(format!(
                "the cloud is {} x {} points but holds {} bytes; its source must set width and \
                 height",
                self.width,
                self.height,
                self.data.len()
            )));
        }
        let mut reader = PointReader {
            data: &self.data,
            count,
            width: count,
            point_step: self.point_step as usize,
            row_step: 0,
            big_endian: self.is_bigendian,
            xyz: [(0, FieldType::F32); 3],
            intensity: None,
        };
        // Drivers with nothing to report often send no fields either.
        if count > 0 {
            for (axis, name) in reader.xyz.iter_mut().zip(["x", "y", "z"]) {
                *axis = self.locate(self.field(name).ok_or_else(|| self.missing(name))?)?;
            }
            reader.intensity = self.chosen_intensity(name)?.map(|f| self.locate(f)).transpose()?;
            self.check_apart(name)?;
            if let Some(row_step) = self.padded_row_step()? {
                reader.width = self.width as usize;
                reader.row_step = row_step;
            }
        }
        Ok(reader)
    }

    /// The same points, with no bytes between the rows or after the last.
    pub fn without_row_padding(&self) -> Result<Cloud<'_>> {
        let reader = self.reader()?;
        let data = match self.data.len() == reader.count * reader.point_step {
            true => Cow::Borrowed(&*self.data),
            false => (0..reader.count).flat_map(|index| reader.record(index)).copied().collect(),
        };
        let row_step = self.width.saturating_mul(self.point_step);
        Ok(Cloud { fields: self.fields.clone(), row_step, data, ..*self })
    }

    /// Sets the header for packed, little-endian data that is one row of points.
    pub(crate) fn describe_one_row(&mut self, fields: Vec<Field>, step: usize, is_dense: bool) {
        self.fields = fields;
        (self.width, self.height) = ((self.data.len() / step) as u32, 1);
        (self.point_step, self.row_step) = (step as u32, self.data.len() as u32);
        self.is_bigendian = false;
        self.is_dense = is_dense;
    }

    /// For a message.
    pub(crate) fn field_names(&self) -> String {
        let listed = self.fields.iter().take(MAX_FIELDS_LISTED);
        let names: Vec<_> = listed.map(|field| field.name.escape_debug().to_string()).collect();
        names.join(", ")
    }

    fn missing(&self, name: &str) -> Error {
        Error::Cloud(format!(
            "the cloud has no field `{name}`, only [{}]; set its driver to publish one",
            self.field_names()
        ))
    }

    /// Where the field's first element is, once that is known to lie inside a point.
    pub(crate) fn locate(&self, field: &Field) -> Result<(usize, FieldType)> {
        let end = field.offset as usize + field.datatype.size();
        if end > self.point_step as usize {
            return Err(Error::Cloud(format!(
                "field `{}` ends at byte {end}, past the point_step of {}; its source must \
                 correct one of them",
                field.name, self.point_step
            )));
        }
        Ok((field.offset as usize, field.datatype))
    }

    /// Other fields may share bytes, as `rgb` and `rgba` do, but not those that labels depend on.
    fn check_apart(&self, intensity_name: Option<&str>) -> Result<()> {
        let [x, y, z] = ["x", "y", "z"].map(|name| self.field(name));
        let fields = [x, y, z, self.chosen_intensity(intensity_name)?];
        let end = |field: &Field| field.offset as usize + field.datatype.size();
        for (index, first) in fields.iter().flatten().enumerate() {
            let overlaps = |second: &&&Field| {
                second.name != first.name
                    && (first.offset.max(second.offset) as usize) < end(first).min(end(second))
            };
            if let Some(second) = fields.iter().flatten().skip(index + 1).find(overlaps) {
                return Err(Error::Cloud(format!(
                    "the fields `{}` (at byte {}) and `{}` (at byte {}) overlap; its source must \
                     correct their offsets",
                    first.name, first.offset, second.name, second.offset
                )));
            }
        }
        Ok(())
    }

    /// `row_step` if rows have padding. Drivers also set it to 0 or to the whole cloud's size,
    /// so it is believed only where the length of the data bears it out.
    fn padded_row_step(&self) -> Result<Option<usize>> {
        let rows = u128::from(self.height);
        let stated = u128::from(self.row_step);
        let row = u128::from(self.width) * u128::from(self.point_step);
        let length = self.data.len() as u128;
        let padded = rows > 1 && stated > row && length != rows * row;
        let needed = if padded { (rows - 1) * stated + row } else { rows * row };
        if length < needed {
            return Err(Error::Cloud(format!(
                "the cloud holds {length} bytes, but {} x {} points of {} bytes (row_step {stated}) \
                 need {needed}; it was cut short, or its source's header is wrong",
                self.width, self.height, self.point_step
            )));
        }
        // A buffer may be longer than its points and end in zeros. Anything else may be more points.
        let end = if padded { rows * stated } else { needed };
        let surplus = self.data.get(end.min(length) as usize..).unwrap_or_default();
        if surplus.len() >= self.point_step as usize && surplus.iter().any(|&byte| byte != 0) {
            return Err(Error::Cloud(format!(
                "the cloud's header counts {} x {} points, but its data holds {} more; its source \
                 must set width and height, or cut the data to them",
                self.width,
                self.height,
                surplus.len() / self.point_step as usize
            )));
        }
        Ok(padded.then_some(self.row_step as usize))
    }
}

/// A checked view of a cloud's points.
#[derive(Debug, Clone, Copy)]
pub struct PointReader<'a> {
    data: &'a [u8],
    count: usize,
    /// Points in a run without padding: all of them, for most clouds.
    width: usize,
    point_step: usize,
    row_step: usize,
    big_endian: bool,
    xyz: [(usize, FieldType); 3],
    intensity: Option<(usize, FieldType)>,
}

impl<'a> PointReader<'a> {
    pub fn has_intensity(&self) -> bool {
        self.intensity.is_some()
    }

    pub(crate) fn without_intensity(self) -> Self {
        Self { intensity: None, ..self }
    }

    /// Every point in order, at the precision of the source. Absent intensity reads as 0.
    pub fn values(&self) -> impl ExactSizeIterator<Item = [f64; 4]> + use<'a> {
        let reader = *self;
        (0..self.count).map(move |index| reader.value(index))
    }

    /// One of [`Self::values`].
    pub fn value(&self, index: usize) -> [f64; 4] {
        self.decode(self.record(index))
    }

    #[inline]
    pub(crate) fn record(&self, index: usize) -> &'a [u8] {
        let start = if index < self.width {
            index * self.point_step
        } else {
            index / self.width * self.row_step + index % self.width * self.point_step
        };
        &self.data[start..start + self.point_step]
    }

    fn decode(&self, record: &[u8]) -> [f64; 4] {
        let read =
            |(at, datatype): (usize, FieldType)| datatype.read(&record[at..], self.big_endian);
        [read(self.xyz[0]), read(self.xyz[1]), read(self.xyz[2]), self.intensity.map_or(0.0, read)]
    }

    /// At the precision of the source.
    #[inline(always)]
    pub(crate) fn position(&self, index: usize) -> [f64; 3] {
        let record = self.record(index);
        if self.has_usual_xyz() {
            let xyz: [f32; 3] = bytemuck::pod_read_unaligned(&record[..12]);
            return xyz.map(f64::from);
        }
        self.xyz.map(|(at, datatype)| datatype.read(&record[at..], self.big_endian))
    }

    /// One point's position at the precision of the source, and its intensity.
    #[inline]
    pub(crate) fn precise(&self, index: usize) -> ([f64; 3], f32) {
        if self.has_usual_xyz() {
            let mut point = [[0.0; 4]];
            self.read(index, &mut point);
            let [[x, y, z, intensity]] = point;
            return ([x, y, z].map(f64::from), intensity);
        }
        let [x, y, z, intensity] = self.decode(self.record(index));
        ([x, y, z], intensity as f32)
    }

    #[inline(always)]
    fn has_usual_xyz(&self) -> bool {
        use FieldType::F32;
        !self.big_endian && self.xyz == [(0, F32), (4, F32), (8, F32)]
    }

    /// Fills `points`, starting from the point at `first`.
    #[inline]
    pub(crate) fn read(&self, first: usize, points: &mut [Point]) {
        use FieldType::{F32, U8};
        let float = |record: &[u8], at: usize| f32::from_le_bytes(leading(&record[at..]));
        let usual = self.has_usual_xyz();
        let with = |r: &[u8], intensity: f32| [float(r, 0), float(r, 4), float(r, 8), intensity];
        match self.intensity {
            Some((12, F32)) if usual => self.fill(first, points, |r| {
                let record: [u8; 16] = leading(r);
                with(&record, float(&record, 12))
            }),
            Some((at, F32)) if usual => self.fill(first, points, |r| with(r, float(r, at))),
            Some((at, U8)) if usual => self.fill(first, points, |r| with(r, f32::from(r[at]))),
            None if usual => self.fill(first, points, |r| with(r, 0.0)),
            _ => self.fill(first, points, |r| self.decode(r).map(|value| value as f32)),
        }
    }

    /// Asks for the memory of these points.
    #[inline]
    pub(crate) fn prefetch(&self, first: usize, count: usize) {
        let width = self.width.max(1);
        let start = first / width * self.row_step + first % width * self.point_step;
        let step = self.point_step.max(LINE);
        (0..count * self.point_step).step_by(step).for_each(|at| prefetch(self.data, start + at));
    }

    #[inline(always)]
    fn fill(&self, first: usize, points: &mut [Point], decode: impl Fn(&[u8]) -> Point) {
        if first + points.len() <= self.width {
            let records = self.data[first * self.point_step..].chunks_exact(self.point_step);
            return points.iter_mut().zip(records).for_each(|(point, r)| *point = decode(r));
        }
        for (index, point) in (first..).zip(points) {
            *point = decode(self.record(index));
        }
    }
}
