//! Reads the points of every LAS format, with their extra fields. The `las` crate's reader
//! allocates whatever a file claims, and does not interpret extra bytes.

use std::borrow::Cow;

use frnet_core::FieldType::{self, F64, I8, I16, U8, U16};

use super::header::{Header, before_zero};
use super::{
    DESCRIPTOR_BYTES, EXTRA_BYTES_RECORD, EXTRA_TYPES, MAGIC, NAME_BYTES, NO_POSITION, compressed,
};
use crate::bytes::Bytes;
use crate::error::{Context, OrDamaged, Result, bail, ensure};
use crate::formats::rows::number_in;
use crate::formats::table::{Column, Scalar, Table};
use crate::options::ReadOptions;

const TRUNCATED: &str = "the file is truncated; copy or save it again";
/// The bytes of the standard fields of each point format.
const STANDARD_BYTES: [usize; 11] = [20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67];
/// From this point format on, the classification has a byte to itself.
const FIRST_WIDE_FORMAT: u8 = 6;
/// Of the byte that has a point's flags.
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
    let mut table =
        Table::within(options, sources.iter().map(Source::column).collect(), header.points, 1)?;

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
        let is_flagged = record[FLAGS_AT] & NO_POSITION == NO_POSITION;
        if header.format >= FIRST_WIDE_FORMAT && is_flagged && record.starts_with(&[0; 12]) {
            let nowhere = [f64::NAN.to_le_bytes(); 3];
            table.data[start..][..size_of_val(&nowhere)].copy_from_slice(nowhere.as_flattened());
        }
    }
    Ok(table)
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
    let flag = |name, place, first, count| (name, place, U8, Coding::Bits { first, count });
    let (class_flags, scan_flags_at) = if is_wide { (0, FLAGS_AT) } else { (5, 14) };
    fields.extend([
        flag("synthetic", FLAGS_AT, class_flags, 1),
        flag("key_point", FLAGS_AT, class_flags + 1, 1),
        flag("withheld", FLAGS_AT, class_flags + 2, 1),
        flag("scan_direction_flag", scan_flags_at, 6, 1),
        flag("edge_of_flight_line", scan_flags_at, 7, 1),
    ]);
    if is_wide {
        fields.extend([flag("overlap", FLAGS_AT, 3, 1), flag("scanner_channel", FLAGS_AT, 4, 2)]);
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
