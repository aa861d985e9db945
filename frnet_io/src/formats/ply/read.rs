//! Reads PLY, ascii and binary in either byte order. The vertices are the cloud.

use crate::bytes::{Bytes, Short};
use crate::error::{Context, OrDamaged, Result, bail, ensure};
use crate::formats::table::{Column, Scalar, Table, unsigned};
use crate::formats::text::{self, Lines};
use crate::options::ReadOptions;

const TRUNCATED: &str = "the file is truncated: it holds less than its header claims";

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Ascii,
    Binary { big_endian: bool },
}

struct Property {
    column: Column,
    /// The type of its length, if it is a list.
    list: Option<Scalar>,
}

struct Element {
    name: String,
    count: u64,
    properties: Vec<Property>,
}

pub fn read(file: &[u8], options: &ReadOptions) -> Result<Table> {
    let file = text::normalise(file);
    let mut lines = Lines::new(&file);
    let (encoding, elements) = read_header(&mut lines)?;
    let position = elements.iter().position(|element| element.name.eq_ignore_ascii_case("vertex"));
    let Some(position) = position else { bail!(NoCloud, "the header has no vertex element") };
    let vertices = &elements[position];
    let scalars = vertices.properties.iter().filter(|property| property.list.is_none());
    let mut table =
        Table::within(options, scalars.map(|p| p.column.clone()).collect(), vertices.count, 1)?;
    let earlier = elements[..position].iter().filter(|element| !element.properties.is_empty());
    match encoding {
        Encoding::Ascii => {
            for _ in earlier.flat_map(|element| 0..element.count) {
                lines.next().or_damaged(TRUNCATED)?;
            }
            text::check_room(&lines, vertices.count)?;
            for _ in 0..vertices.count {
                let line = lines.next().or_damaged(TRUNCATED)?;
                read_ascii_row(&line, vertices, &mut table.data)
                    .with_context(|| format!("line {}", lines.number))?;
            }
            let is_last = elements[position + 1..].iter().all(|element| element.count == 0);
            let is_row = |line: &str| read_ascii_row(line, vertices, &mut Vec::new()).is_ok();
            ensure!(
                !(is_last && lines.next().is_some_and(|line| is_row(&line))),
                Damaged,
                "line {} holds a point beyond the header's {}; correct `element vertex`",
                lines.number,
                vertices.count
            );
        }
        Encoding::Binary { big_endian } => {
            let mut body = Bytes(lines.rest);
            for element in earlier {
                read_binary(&mut body, element, big_endian, |_| {}).context(TRUNCATED)?;
            }
            table.check_room(body.0)?;
            table.big_endian = big_endian;
            read_binary(&mut body, vertices, big_endian, |value| table.data.extend(value))
                .context(TRUNCATED)?;
        }
    }
    Ok(table)
}

fn read_header(lines: &mut Lines) -> Result<(Encoding, Vec<Element>)> {
    let starts_right = lines.next().is_some_and(|line| line.eq_ignore_ascii_case("ply"));
    ensure!(starts_right, UnknownFormat, "it is not a PLY file: the first line is not `ply`");
    let mut encoding = None;
    let mut elements = Vec::<Element>::new();
    loop {
        let line = lines.next().or_damaged("the header has no end_header line")?.to_lowercase();
        let (list, scalar, name) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["end_header"] => {
                return Ok((encoding.or_damaged("the header has no format")?, elements));
            }
            ["comment" | "obj_info", ..] => continue,
            ["format", name, ..] => {
                encoding = Some(match name {
                    "ascii" => Encoding::Ascii,
                    "binary_little_endian" => Encoding::Binary { big_endian: false },
                    "binary_big_endian" => Encoding::Binary { big_endian: true },
                    _ => bail!(Damaged, "{name:.40} is not a PLY format"),
                });
                continue;
            }
            ["element", name, count] => {
                let count = text::parse_count(count)?;
                elements.push(Element { name: name.into(), count, properties: Vec::new() });
                continue;
            }
            ["property", "list", length, item, name] => {
                (Some(scalar(length)?), scalar(item)?, name)
            }
            ["property", value, name, ..] => (None, scalar(value)?, name),
            _ => bail!(
                Damaged,
                "line {} does not belong in a PLY header; make it a comment",
                lines.number
            ),
        };
        let column = Column { name: name.into(), scalar, count: 1 };
        let element = elements.last_mut().or_damaged("a property comes before any element")?;
        element.properties.push(Property { column, list });
    }
}

fn scalar(name: &str) -> Result<Scalar> {
    Ok(match name {
        "char" | "int8" => Scalar::Signed(1),
        "short" | "int16" => Scalar::Signed(2),
        "int" | "int32" => Scalar::Signed(4),
        "int64" => Scalar::Signed(8),
        "uchar" | "uint8" => Scalar::Unsigned(1),
        "ushort" | "uint16" => Scalar::Unsigned(2),
        "uint" | "uint32" => Scalar::Unsigned(4),
        "uint64" => Scalar::Unsigned(8),
        "half" | "float16" => Scalar::Float(2),
        "float" | "float32" => Scalar::Float(4),
        "double" | "float64" => Scalar::Float(8),
        _ => bail!(Damaged, "{name:.40} is not a PLY type"),
    })
}

fn read_ascii_row(line: &str, element: &Element, data: &mut Vec<u8>) -> Result<()> {
    let mut words = line.split_whitespace();
    let mut next = || words.next().or_damaged("too few values between spaces for the header");
    for property in &element.properties {
        match property.list {
            None => text::push_value(next()?, &property.column, data)?,
            Some(_) => (0..text::parse_count(next()?)?).try_for_each(|_| next().map(drop))?,
        }
    }
    ensure!(next().is_err(), Damaged, "more values than the header declares");
    Ok(())
}

/// Passes every value that is not in a list to `keep`.
fn read_binary(
    body: &mut Bytes,
    element: &Element,
    big_endian: bool,
    mut keep: impl FnMut(&[u8]),
) -> Result<(), Short> {
    for _ in 0..element.count {
        for Property { column, list } in &element.properties {
            match list {
                None => keep(body.take(column.scalar.size())?),
                Some(length) => {
                    let length = unsigned(body.take(length.size())?, big_endian) as usize;
                    body.take(length.saturating_mul(column.scalar.size()))?;
                }
            }
        }
    }
    Ok(())
}
