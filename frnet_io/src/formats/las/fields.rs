//! Which of a cloud's fields go in a LAS point's standard places, and which in its extra bytes.

use std::ops::RangeInclusive;

use frnet_core::{Cloud, FieldType};
use las::Color;
use las::raw::point::{Flags, Point, ScanAngle};

use super::{DESCRIPTOR_BYTES, EXTRA_TYPES, NAME_BYTES};
use crate::error::{Result, ensure};
use crate::formats::rows::{Cell, Names, Rows};

/// What readers call the standard fields. An extra field of such a name would hide one.
const STANDARD_NAMES: &str = "x y z intensity return_number number_of_returns synthetic key_point \
    withheld overlap scanner_channel scan_direction_flag edge_of_flight_line classification \
    classification_flags bit_fields user_data scan_angle point_source_id gps_time red green blue nir";
/// The fields in the byte of flags, each with its first bit and its greatest value.
const FLAGS: [(&str, u8, f64); 7] = [
    ("synthetic", 0, 1.0),
    ("key_point", 1, 1.0),
    ("withheld", 2, 1.0),
    ("overlap", 3, 1.0),
    ("scanner_channel", 4, 3.0),
    ("scan_direction_flag", 6, 1.0),
    ("edge_of_flight_line", 7, 1.0),
];
const BYTE: RangeInclusive<f64> = 0.0..=u8::MAX as f64;
const WORD: RangeInclusive<f64> = 0.0..=u16::MAX as f64;
const SIGNED_WORD: RangeInclusive<f64> = i16::MIN as f64..=i16::MAX as f64;
const DEGREES_IN_A_SCAN_STEP: f64 = 0.006;

/// A field has its standard place if that holds all of its values exactly.
pub struct Fields {
    /// With the factor that brings it to 16 bits.
    intensity: Option<(Cell, f64)>,
    returns: [Option<Cell>; 2],
    flags: [Option<Cell>; FLAGS.len()],
    classification: Option<Cell>,
    user_data: Option<Cell>,
    /// With the factor that brings it to steps.
    scan_angle: Option<(Cell, f64)>,
    source_id: Option<Cell>,
    gps_time: Option<Cell>,
    colour: [Option<Cell>; 3],
    nir: Option<Cell>,
    extras: Vec<Cell>,
}

impl Fields {
    /// The labels of a cloud that `is_labelled` take the places of its classification and colour.
    pub fn of(rows: &Rows, is_labelled: bool) -> Result<Self> {
        let is_small = |cell: &Cell| matches!(cell.datatype, FieldType::U8 | FieldType::U16);
        let whole_intensity = rows.cell("intensity").filter(is_small);
        let gps_time = rows.cell("gps_time").filter(|cell| cell.datatype == FieldType::F64);
        let held = rows.coordinates()?.into_iter().chain(whole_intensity).chain(gps_time);
        let mut held = Vec::from_iter(held.map(|cell| cell.name));
        let mut hold = |name: &str, range: RangeInclusive<f64>| {
            let fits = |value: f64| range.contains(&value) && value.fract() == 0.0;
            let cell =
                rows.cell(name).filter(|cell| rows.iter().all(|row| fits(cell.value(row))))?;
            held.push(cell.name.clone());
            Some(cell)
        };
        let whole_degrees = || Some((rows.cell("scan_angle_rank")?, 1.0 / DEGREES_IN_A_SCAN_STEP));
        let fields = Self {
            intensity: intensity(rows),
            returns: ["return_number", "number_of_returns"].map(|name| hold(name, 0.0..=15.0)),
            flags: FLAGS.map(|(name, _, most)| hold(name, 0.0..=most)),
            classification: if is_labelled { None } else { hold("classification", BYTE) },
            user_data: hold("user_data", BYTE),
            scan_angle: hold("scan_angle", SIGNED_WORD).map(|c| (c, 1.0)).or_else(whole_degrees),
            source_id: hold("point_source_id", WORD),
            gps_time: rows.cell("gps_time"),
            colour: ["red", "green", "blue"].map(|name| {
                // Colours of 8 bits would show as black.
                let is_wide = rows.cell(name).is_some_and(|cell| cell.datatype != FieldType::U8);
                if is_wide && !is_labelled { hold(name, WORD) } else { None }
            }),
            nir: hold("nir", WORD),
            extras: Vec::new(),
        };
        Ok(Self { extras: extra_fields(rows, &held)?, ..fields })
    }

    pub fn has_colour(&self) -> bool {
        self.colour.iter().any(Option::is_some)
    }

    pub fn has_nir(&self) -> bool {
        self.nir.is_some()
    }

    pub fn extra_bytes(&self) -> usize {
        self.extras.iter().map(|extra| extra.datatype.size()).sum()
    }

    /// The contents of the record that describes the extra bytes.
    pub fn descriptors(&self) -> Vec<u8> {
        self.extras.iter().flat_map(describe).collect()
    }

    /// All of a row but its position. `class` stands in for its classification.
    pub fn point(&self, row: &[u8], more_flags: u8, class: Option<u8>) -> Point {
        let value = |cell: &Option<Cell>| cell.as_ref().map_or(0.0, |cell| cell.value(row));
        let scaled = |field: &Option<(Cell, f64)>| {
            field.as_ref().map_or(0.0, |(cell, factor)| (cell.value(row) * factor).round())
        };
        // With no word of returns, a point is the first of one.
        let [number, count] =
            self.returns.each_ref().map(|cell| cell.as_ref().map_or(1, |c| c.value(row) as u8));
        let flags = self.flags.iter().zip(FLAGS).map(|(cell, flag)| (value(cell) as u8) << flag.1);
        let flags = flags.fold(more_flags, |all, flag| all | flag);
        let class = class.unwrap_or(value(&self.classification) as u8);
        let [red, green, blue] = self.colour.each_ref().map(|cell| value(cell) as u16);
        Point {
            intensity: scaled(&self.intensity) as u16,
            flags: Flags::ThreeByte(count << 4 | number, flags, class),
            scan_angle: ScanAngle::Scaled(scaled(&self.scan_angle) as i16),
            user_data: value(&self.user_data) as u8,
            point_source_id: value(&self.source_id) as u16,
            gps_time: Some(value(&self.gps_time)),
            color: Some(Color::new(red, green, blue)),
            nir: Some(value(&self.nir) as u16),
            extra_bytes: self.extras.iter().flat_map(|extra| extra.bytes(row)).copied().collect(),
            ..Point::default()
        }
    }
}

/// Floats from 0 to 1 are stretched over the 16 bits, as rounding would leave only 0 and 1.
fn intensity(rows: &Rows) -> Option<(Cell, f64)> {
    let header = Cloud { fields: rows.fields.clone(), ..Cloud::default() };
    let cell = rows.cell(&header.intensity_field()?.name)?;
    let is_fraction = matches!(cell.datatype, FieldType::F32 | FieldType::F64)
        && !rows.iter().map(|row| cell.value(row)).any(|value| value.is_finite() && value > 1.0);
    Some((cell, if is_fraction { u16::MAX.into() } else { 1.0 }))
}

/// Every value that is not `held` exactly by a standard field.
fn extra_fields(rows: &Rows, held: &[String]) -> Result<Vec<Cell>> {
    let mut extras = rows.cells()?;
    extras.retain(|cell| !held.contains(&cell.name));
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
    let name = descriptor[4..][..NAME_BYTES].iter_mut();
    name.zip(extra.name.bytes()).for_each(|(place, byte)| *place = byte);
    descriptor
}
