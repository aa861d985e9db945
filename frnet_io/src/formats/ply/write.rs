//! Writes binary PLY, with each labelled point in its class's colour.

use frnet_core::FieldType;

use crate::error::Result;
use crate::formats::rows::{Cell, Names, Rows};
use crate::formats::write_options::colour_of;
use crate::formats::{WriteOptions, comment};

const COLOURS: [&str; 3] = ["red", "green", "blue"];

pub fn write(rows: &Rows, options: &WriteOptions) -> Result<Vec<u8>> {
    let classes = rows.classes(options.classes.names().len());
    let cells = rows.cells()?;
    let colours: &[&str] = if classes.is_some() { &COLOURS } else { &[] };
    let mut names = Names::taken(cells.iter().map(|cell| cell.name.as_str()));

    let mut header = String::from("ply\nformat binary_little_endian 1.0\n");
    header += &comment::to_lines("comment", options.comment.as_deref());
    header += &format!("element vertex {}\n", rows.iter().len());
    let mut declare = |kind: &str, name: &str| header += &format!("property {kind} {name}\n");
    for Cell { name, datatype, .. } in &cells {
        if colours.contains(&name.as_str()) {
            declare(type_name(*datatype), &names.claim(&format!("input_{name}")));
        } else {
            declare(type_name(*datatype), name);
        }
        if is_long(*datatype) {
            let high_type = if *datatype == FieldType::I64 { "int" } else { "uint" };
            declare("uint", &names.claim(&format!("{name}_low")));
            declare(high_type, &names.claim(&format!("{name}_high")));
        }
    }
    colours.iter().for_each(|colour| declare("uchar", colour));
    header += "end_header\n";

    let mut file = header.into_bytes();
    for (index, row) in rows.iter().enumerate() {
        for cell in &cells {
            if is_long(cell.datatype) {
                file.extend(cell.value(row).to_le_bytes());
            }
            file.extend(cell.bytes(row));
        }
        if let Some(classes) = &classes {
            file.extend(colour_of(&options.classes, classes[index]));
        }
    }
    Ok(file)
}

pub fn read_comment(start: &[u8]) -> Option<String> {
    comment::from_lines("comment", start, 2)
}

/// PLY has no integer of 64 bits, and a double rounds a time in nanoseconds. So such a field is
/// written as a double for viewers, and then exactly, as its two halves.
fn is_long(datatype: FieldType) -> bool {
    matches!(datatype, FieldType::I64 | FieldType::U64)
}

fn type_name(datatype: FieldType) -> &'static str {
    match datatype {
        FieldType::I8 => "char",
        FieldType::U8 => "uchar",
        FieldType::I16 => "short",
        FieldType::U16 => "ushort",
        FieldType::I32 => "int",
        FieldType::U32 => "uint",
        FieldType::F32 => "float",
        FieldType::F64 | FieldType::I64 | FieldType::U64 => "double",
    }
}
