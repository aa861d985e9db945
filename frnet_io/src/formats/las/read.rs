//! Reads the points of every LAS format, with their extra fields.

use std::borrow::Cow;

use frnet_core::FieldType::{self, F64, I8, I16, U8, U16};

use super::{
    DESCRIPTOR_BYTES, EXTRA_BYTES_RECORD, EXTRA_TYPES, MAGIC, NAME_BYTES, NO_POSITION, compressed,
};
use crate::bytes::{Bytes, Short};
use crate::error::{Context, OrDamaged, Result, bail, ensure};
use crate::formats::rows::number_in;
use crate::formats::table::{Column, Scalar, Table};
use crate::options::ReadOptions;

const TRUNCATED: &str = "the file is truncated; copy or save it again";
/// The bytes of the standard fields of each point format.
const STANDARD_BYTES: [usize; 11] = [20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67];
/// From this point format on, the classification has a byte to itself.
const FIRST_WIDE_FORMAT: u8 = 6;
/// LAZ sets one of these bits in the point format.
const COMPRESSED: u8 = 0b1100_0000;
/// Of the byte that has a point's flags, in the wide formats.
const FLAGS_AT: usize = 15;

pub fn read(file: &[u8], options: &ReadOptions) -> Result<Table> {
    ensure!(file.starts_with(MAGIC), UnknownFormat, "it is not a LAS file: it lacks `LASF`");
    let header = Header::read(file).context(TRUNCATED)?;
    let Some(&standard_bytes) = STANDARD_BYTES.get(usize::from(header.format)) else {
        bail!(Unsupported, "its point format is {}, but LAS 1.4 ends at 10", header.format);
    };
    ensure!(
        header.point_bytes >= standard_bytes,
        Damaged,
        "its points have {} bytes, too few for point format {}; save it again",
        header.point_bytes,
        header.format
    );
    let mut sources = standard_fields(&header);
    sources.extend(extra_fields(&header, standard_bytes)?);
    prefer_exact_intensity(&mut sources);
    let mut table = Table::new(sources.iter().map(Source::column).collect(), header.points, 1)?;

    let records = if header.is_compressed && header.points > 0 {
        options.check_allowance(header.points * header.point_bytes as u64)?;
        Cow::Owned(compressed::unpack(file, &header, standard_bytes)?)
    } else {
        let mut body = Bytes(file.get(header.first_point..).or_damaged(TRUNCATED)?);
        Cow::Borrowed(body.take(table.points() * header.point_bytes).context(TRUNCATED)?)
    };
    table.data.reserve_exact(table.bytes());
    for record in records.chunks_exact(header.point_bytes) {
        let start = table.data.len();
        sources.iter().for_each(|source| source.append(record, &mut table.data));
        if header.format >= FIRST_WIDE_FORMAT && record[FLAGS_AT] & NO_POSITION == NO_POSITION {
            let nowhere = [f64::NAN.to_le_bytes(); 3];
            table.data[start..][..size_of_val(&nowhere)].copy_from_slice(nowhere.as_flattened());
        }
    }
    Ok(table)
}

pub struct Header<'a> {
    pub first_point: usize,
    pub format: u8,
    is_compressed: bool,
    pub point_bytes: usize,
    pub points: u64,
    scale: [f64; 3],
    offset: [f64; 3],
    /// The owner, number and contents of each variable-length record.
    records: Vec<(&'a [u8], u16, &'a [u8])>,
}

impl<'a> Header<'a> {
    fn read(file: &'a [u8]) -> Result<Self, Short> {
        // The places are those in the specification's table of the public header block.
        let at = |place: usize| Bytes(file.get(place..).unwrap_or_default());
        let double = |place| at(place).array().map(f64::from_le_bytes);
        let minor_version = at(25).u8()?;
        let mut rest = at(at(94).u16()?.into());
        let records = (0..at(100).u32()?).map(|_| read_record(&mut rest));
        let format = at(104).u8()?;
        let points = match at(107).u32()? {
            0 if minor_version >= 4 => at(247).u64()?,
            points => points.into(),
        };
        Ok(Self {
            first_point: at(96).u32()? as usize,
            format: format & !COMPRESSED,
            is_compressed: format & COMPRESSED != 0,
            point_bytes: at(105).u16()?.into(),
            points,
            scale: [double(131)?, double(139)?, double(147)?],
            offset: [double(155)?, double(163)?, double(171)?],
            records: records.collect::<Result<_, _>>()?,
        })
    }

    pub fn record(&self, (owner, number): (&str, u16)) -> Option<&'a [u8]> {
        let wanted = (owner.as_bytes(), number);
        self.records.iter().find(|record| (record.0, record.1) == wanted).map(|record| record.2)
    }
}

/// The owner, number and contents of a variable-length record.
pub fn read_record<'a>(rest: &mut Bytes<'a>) -> Result<(&'a [u8], u16, &'a [u8]), Short> {
    let _reserved = rest.u16()?;
    let owner = before_zero(rest.take(16)?);
    let number = rest.u16()?;
    let length = rest.u16()?;
    let _description = rest.take(32)?;
    Ok((owner, number, rest.take(length.into())?))
}

fn before_zero(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Where a record has one value.
struct Source {
    name: String,
    place: usize,
    datatype: FieldType,
    coding: Coding,
}

#[derive(Clone, Copy)]
enum Coding {
    Plain,
    Bits { first: u8, count: u8 },
    Scaled { scale: f64, offset: f64 },
}

impl Source {
    fn column(&self) -> Column {
        let datatype =
            if matches!(self.coding, Coding::Scaled { .. }) { F64 } else { self.datatype };
        Column { name: self.name.clone(), scalar: Scalar::of(datatype), count: 1 }
    }

    fn append(&self, record: &[u8], data: &mut Vec<u8>) {
        let bytes = &record[self.place..][..self.datatype.size()];
        match self.coding {
            Coding::Plain => data.extend(bytes),
            Coding::Bits { first, count } => data.push(bytes[0] >> first & ((1 << count) - 1)),
            Coding::Scaled { scale, offset } => {
                data.extend((number_in(bytes, self.datatype) * scale + offset).to_le_bytes());
            }
        }
    }
}

fn standard_fields(header: &Header) -> Vec<Source> {
    use Coding::Plain;
    let axis = |name, axis: usize| {
        let coding = Coding::Scaled { scale: header.scale[axis], offset: header.offset[axis] };
        (name, 4 * axis, FieldType::I32, coding)
    };
    let mut fields = vec![axis("x", 0), axis("y", 1), axis("z", 2), ("intensity", 12, U16, Plain)];
    let is_wide = header.format >= FIRST_WIDE_FORMAT;
    let count = if is_wide { 4 } else { 3 };
    fields.push(("return_number", 14, U8, Coding::Bits { first: 0, count }));
    fields.push(("number_of_returns", 14, U8, Coding::Bits { first: count, count }));
    fields.extend(if is_wide {
        [("classification", 16, U8, Plain), ("scan_angle", 18, I16, Plain)]
    } else {
        let class = Coding::Bits { first: 0, count: 5 };
        [("classification", 15, U8, class), ("scan_angle_rank", 16, I8, Plain)]
    });
    fields.push(("user_data", 17, U8, Plain));
    let mut place = if is_wide { 20 } else { 18 };
    for (name, datatype, is_present) in [
        ("point_source_id", U16, true),
        ("gps_time", F64, !matches!(header.format, 0 | 2)),
        ("red", U16, has_colour(header.format)),
        ("green", U16, has_colour(header.format)),
        ("blue", U16, has_colour(header.format)),
        ("nir", U16, matches!(header.format, 8 | 10)),
    ] {
        if is_present {
            fields.push((name, place, datatype, Plain));
            place += datatype.size();
        }
    }
    let source = |(name, place, datatype, coding): (&str, _, _, _)| Source {
        name: name.into(),
        place,
        datatype,
        coding,
    };
    fields.into_iter().map(source).collect()
}

fn has_colour(format: u8) -> bool {
    matches!(format, 2 | 3 | 5 | 7 | 8 | 10)
}

/// Bytes that the file does not describe are left out.
fn extra_fields(header: &Header, mut place: usize) -> Result<Vec<Source>> {
    // Bits of a descriptor's options, and where it has the values that they announce.
    const SCALE: (u8, usize) = (1 << 3, 112);
    const OFFSET: (u8, usize) = (1 << 4, 136);
    let mut sources = Vec::new();
    let descriptors = header.record(EXTRA_BYTES_RECORD).unwrap_or_default();
    for descriptor in descriptors.chunks_exact(DESCRIPTOR_BYTES) {
        let options = descriptor[3];
        // Type 0 is bytes of no meaning, as many as `options` says.
        let Some(code) = usize::from(descriptor[2]).checked_sub(1) else {
            place += usize::from(options);
            continue;
        };
        // The codes after the ten types are pairs of them, and then triples.
        let datatype = EXTRA_TYPES[code % EXTRA_TYPES.len()];
        let count = code / EXTRA_TYPES.len() + 1;
        ensure!(
            count <= 3 && place + count * datatype.size() <= header.point_bytes,
            Damaged,
            "its extra fields do not fit its points of {} bytes; save it again",
            header.point_bytes
        );
        let name = String::from_utf8_lossy(before_zero(&descriptor[4..][..NAME_BYTES]));
        for element in 0..count {
            let given = |(bit, at): (u8, usize)| {
                (options & bit != 0).then(|| number_in(&descriptor[at + 8 * element..][..8], F64))
            };
            let coding = match (given(SCALE), given(OFFSET)) {
                (None, None) => Coding::Plain,
                (scale, offset) => {
                    Coding::Scaled { scale: scale.unwrap_or(1.0), offset: offset.unwrap_or(0.0) }
                }
            };
            let name = if count == 1 { name.to_string() } else { format!("{name}_{element}") };
            sources.push(Source { name, place, datatype, coding });
            place += datatype.size();
        }
    }
    Ok(sources)
}

/// Our writer keeps an intensity that the standard 16 bits cannot hold in an extra field.
fn prefer_exact_intensity(sources: &mut Vec<Source>) {
    let position = |name: &str| sources.iter().position(|s| s.name.eq_ignore_ascii_case(name));
    if let (Some(rounded), Some(exact)) = (position("intensity"), position("input_intensity")) {
        sources[rounded] = Source { name: "intensity".into(), ..sources.remove(exact) };
    }
}
