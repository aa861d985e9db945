//! Writes LAS 1.4, whose classification has all eight bits. Other fields become extra bytes.

use frnet_core::FieldType;

use super::read::read_record;
use super::{
    DESCRIPTOR_BYTES, EXTRA_BYTES_RECORD, EXTRA_TYPES, MAGIC, NAME_BYTES, NO_POSITION,
    RECORD_HEADER_BYTES,
};
use crate::bytes::Bytes;
use crate::error::{Result, ensure};
use crate::formats::rows::{Cell, Names, Rows};
use crate::formats::write_options::colour_of;
use crate::formats::{WriteOptions, comment};

const HEADER_BYTES: usize = 375;
/// Metres in one step of a stored coordinate.
const SCALE: f64 = 0.001;
/// Each point format with the bytes of its standard fields.
const PLAIN_POINTS: (u8, usize) = (6, 30);
const COLOURED_POINTS: (u8, usize) = (7, 36);
const FIRST_OF_ONE_RETURN: u8 = 0x11;
/// The bit of the global encoding that these point formats require.
const WKT_COORDINATE_SYSTEM: u16 = 1 << 4;
const COMMENT_RECORD: (&str, u16) = (comment::MARK, 1);
/// What readers call the standard fields. An extra field of such a name would hide one.
const STANDARD_NAMES: &str = "x y z intensity return_number number_of_returns synthetic key_point \
    withheld overlap scanner_channel scan_direction_flag edge_of_flight_line classification \
    classification_flags bit_fields user_data scan_angle point_source_id gps_time red green blue";

pub fn write(rows: &Rows, options: &WriteOptions) -> Result<Vec<u8>> {
    let classes = rows.classes(options.classes.names().len());
    let positions = Positions::of(rows, classes.as_deref())?;
    let intensity = rows.cell("intensity");
    let time = gps_time(rows);
    let extras = extra_fields(rows)?;
    let (format, standard_bytes) = if classes.is_some() { COLOURED_POINTS } else { PLAIN_POINTS };
    let point_bytes = standard_bytes + extras.iter().map(|e| e.datatype.size()).sum::<usize>();

    let mut records = Vec::new();
    records.extend(options.comment.as_ref().map(|text| record(COMMENT_RECORD, text.as_bytes())));
    if !extras.is_empty() {
        records.push(record(EXTRA_BYTES_RECORD, &Vec::from_iter(extras.iter().flat_map(describe))));
    }
    let mut file = header(&positions, &records, format, point_bytes);
    file.extend(records.concat());
    for (index, (row, position)) in rows.iter().zip(&positions.steps).enumerate() {
        let class = classes.as_ref().map(|classes| classes[index]);
        file.extend(position.unwrap_or_default().map(i32::to_le_bytes).as_flattened());
        let intensity = intensity.as_ref().map_or(0.0, |cell| cell.value(row));
        file.extend((intensity.round() as u16).to_le_bytes());
        let flags = if position.is_some() { 0 } else { NO_POSITION };
        let classification = class.map_or(0, |class| class.unwrap_or(u8::MAX));
        file.extend([FIRST_OF_ONE_RETURN, flags, classification]);
        // User data, scan angle and source.
        file.extend([0; 5]);
        file.extend(time.as_ref().map_or(0.0, |cell| cell.value(row)).to_le_bytes());
        if let Some(class) = class {
            // Colours have 16 bits, and repeating the byte takes 255 to 65,535.
            file.extend(colour_of(&options.classes, class).map(|byte| [byte; 2]).as_flattened());
        }
        extras.iter().for_each(|extra| file.extend(extra.bytes(row)));
    }
    Ok(file)
}

/// The comment, if the first record is ours.
pub fn read_comment(start: &[u8]) -> Option<String> {
    let (owner, _, text) = read_record(&mut Bytes(start.get(HEADER_BYTES..)?)).ok()?;
    String::from_utf8(text.to_vec()).ok().filter(|_| owner == comment::MARK.as_bytes())
}

/// Coordinates as LAS stores them: whole steps from an offset.
struct Positions {
    offset: [f64; 3],
    steps: Vec<Option<[i32; 3]>>,
}

impl Positions {
    fn of(rows: &Rows, classes: Option<&[Option<u8>]>) -> Result<Self> {
        let axes = rows.coordinates()?;
        let points = Vec::from_iter(rows.iter().map(|row| axes.each_ref().map(|a| a.value(row))));
        let is_finite = |point: &[f64; 3]| point.iter().all(|value| value.is_finite());
        // Drivers put a missing return at the origin or at a huge value. It never has a label.
        let must_be_kept = |index: usize| {
            let point = &points[index];
            is_finite(point) && *point != [0.0; 3] && classes.is_none_or(|c| c[index].is_some())
        };
        let kept = Vec::from_iter((0..points.len()).filter(|&index| must_be_kept(index)));
        let offset = [0, 1, 2].map(|axis| offset_for(kept.iter().map(|&i| points[i][axis])));
        let to_steps = |point: &[f64; 3]| {
            let steps = [0, 1, 2].map(|axis| ((point[axis] - offset[axis]) / SCALE).round());
            let fits = steps.iter().all(|step| step.abs() <= f64::from(i32::MAX));
            fits.then(|| steps.map(|step| step as i32))
        };
        let steps = Vec::from_iter(points.iter().map(to_steps));
        ensure!(
            kept.iter().all(|&index| steps[index].is_some()),
            TooLarge,
            "the points lie over 4,294 km apart, which LAS cannot hold in millimetres; check the \
             input, or write .pcd or .ply"
        );
        Ok(Self { offset, steps })
    }

    /// The greatest and the least coordinate on an axis.
    fn bounds(&self, axis: usize) -> [f64; 2] {
        let steps = || self.steps.iter().map(|steps| steps.unwrap_or_default()[axis]);
        let metres = |step: Option<i32>| f64::from(step.unwrap_or(0)) * SCALE + self.offset[axis];
        [steps().max(), steps().min()].map(metres)
    }
}

/// The middle to the nearest kilometre: 0 in a sensor's frame, and near the points in a map's.
fn offset_for(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let least = values.clone().reduce(f64::min).unwrap_or(0.0);
    let greatest = values.reduce(f64::max).unwrap_or(0.0);
    // Adding 0 turns -0 into 0.
    ((least / 2.0 + greatest / 2.0) / 1000.0).round() * 1000.0 + 0.0
}

fn gps_time(rows: &Rows) -> Option<Cell> {
    rows.cell("gps_time").filter(|cell| cell.datatype == FieldType::F64)
}

/// Every value that the standard fields do not hold exactly.
fn extra_fields(rows: &Rows) -> Result<Vec<Cell>> {
    let is_small = |cell: &Cell| matches!(cell.datatype, FieldType::U8 | FieldType::U16);
    let whole_intensity = rows.cell("intensity").filter(is_small);
    let held = Vec::from_iter(
        rows.coordinates()?.into_iter().chain(whole_intensity).chain(gps_time(rows)),
    );
    let mut extras = rows.cells()?;
    extras.retain(|cell| held.iter().all(|held| held.name != cell.name));
    let most = usize::from(u16::MAX) / DESCRIPTOR_BYTES;
    ensure!(extras.len() <= most, TooLarge, "LAS holds {most} extra fields; write .pcd or .npy");
    let mut names = Names::default();
    for Cell { name, .. } in &mut extras {
        if STANDARD_NAMES.split(' ').any(|standard| standard.eq_ignore_ascii_case(name)) {
            name.insert_str(0, "input_");
        }
        let whole = names.claim(name);
        // A shortened name leaves room for the number that may have to tell it from another.
        let shortened = || names.claim(&whole[..NAME_BYTES - "_999".len()]);
        *name = (whole.len() > NAME_BYTES).then(shortened).unwrap_or(whole);
    }
    Ok(extras)
}

fn describe(extra: &Cell) -> [u8; DESCRIPTOR_BYTES] {
    let mut descriptor = [0; DESCRIPTOR_BYTES];
    let types_before = EXTRA_TYPES.iter().take_while(|&&known| known != extra.datatype).count();
    descriptor[2] = types_before as u8 + 1;
    descriptor[4..][..NAME_BYTES].copy_from_slice(&padded::<NAME_BYTES>(&extra.name));
    descriptor
}

fn record((owner, number): (&str, u16), contents: &[u8]) -> Vec<u8> {
    let mut record = vec![0; 2];
    record.extend(padded::<16>(owner));
    record.extend(number.to_le_bytes());
    record.extend((contents.len() as u16).to_le_bytes());
    record.resize(RECORD_HEADER_BYTES, 0);
    record.extend(contents);
    record
}

fn header(positions: &Positions, records: &[Vec<u8>], format: u8, point_bytes: usize) -> Vec<u8> {
    let first_point = HEADER_BYTES + records.iter().map(Vec::len).sum::<usize>();
    let points = positions.steps.len() as u64;
    let mut header = MAGIC.to_vec();
    header.extend([0; 2]); // The source's id.
    header.extend(WKT_COORDINATE_SYSTEM.to_le_bytes());
    header.extend([0; 16]); // The project's id.
    header.extend([1, 4]); // The version.
    header.extend(padded::<32>("OTHER")); // What made the data: no scanner.
    header.extend(padded::<32>(comment::MARK));
    header.extend([0; 4]); // No date, so that a rerun gives the same bytes.
    header.extend((HEADER_BYTES as u16).to_le_bytes());
    header.extend((first_point as u32).to_le_bytes());
    header.extend((records.len() as u32).to_le_bytes());
    header.push(format);
    header.extend((point_bytes as u16).to_le_bytes());
    header.extend([0; 24]); // The counts of older versions.
    header.extend([SCALE; 3].map(f64::to_le_bytes).as_flattened());
    header.extend(positions.offset.map(f64::to_le_bytes).as_flattened());
    header.extend((0..3).flat_map(|axis| positions.bounds(axis)).flat_map(f64::to_le_bytes));
    header.extend([0; 20]); // No waveforms, and no records after the points.
    header.extend(points.to_le_bytes());
    header.extend(points.to_le_bytes()); // Every point is a first return.
    header.resize(HEADER_BYTES, 0);
    header
}

fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}
