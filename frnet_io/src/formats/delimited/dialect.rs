//! How a text file is laid out, judged by its first lines: its separator, its header, and where
//! its points begin.

use std::fs::File;
use std::io::Read;

use super::cells::{Cell, Separator};
use super::headerless;
use super::lines::{Dialect, cells_of, commonest, is_comment, lines, without_mark};
use super::names::Header;
use crate::error::{Result, ensure};
use crate::formats::Contents;
use crate::formats::text;

/// A file is judged by this much of its start.
const SAMPLE_BYTES: usize = 1 << 16;
const SAMPLE_LINES: usize = 300;

/// What a file in a folder holds. One that cannot be read counts as a cloud, so that its error
/// is reported.
pub fn contents(file: File) -> Contents {
    let mut start = Vec::new();
    // UTF-16 takes two bytes for each.
    if file.take(2 * SAMPLE_BYTES as u64 + 4).read_to_end(&mut start).is_err()
        || crate::files::refuse_lfs_pointer(&start).is_err()
    {
        return Contents::Cloud;
    }
    let text = text::normalise(&start);
    // A power cut leaves zeros after what was written, and that is a damaged cloud.
    let written = text.split(|&byte| byte == 0).next().unwrap_or_default();
    match Dialect::of(written) {
        Ok(dialect) => dialect.contents,
        Err(error) if error.kind() != crate::ErrorKind::NoCloud => Contents::Cloud,
        Err(_) if is_long_table(written) => Contents::Doubtful("a table with no x, y and z"),
        Err(_) => Contents::Other,
    }
}

/// Whether it has enough rows of a few numbers to be a sweep.
fn is_long_table(text: &[u8]) -> bool {
    let is_row = |line: &str| {
        Separator::ALL
            .into_iter()
            .any(|s| is_mostly_numbers(line, s) && count_numbers(line, s) < 12)
    };
    lines(text).take(SAMPLE_LINES).filter(|(_, line)| is_row(line)).count() > SAMPLE_LINES / 2
}

impl Dialect {
    pub fn of(text: &[u8]) -> Result<Self> {
        let start = &text[..text.len().min(SAMPLE_BYTES)];
        ensure!(
            !start.contains(&0),
            NoCloud,
            "it is not text, or has zeros where a crash cut it short; give it its format's extension, or cut the zeros off"
        );
        let mut sample = Vec::from_iter(lines(start).take(SAMPLE_LINES + 1));
        if start.len() < text.len() {
            // It may be cut short.
            sample.pop();
        }
        let sample = Vec::from_iter(sample.iter().map(|(number, line)| (*number, &**line)));
        // `max_by_key` takes the last of equals.
        let by_fit = Separator::ALL.into_iter().rev().max_by_key(|&s| digits_explained(&sample, s));
        let separator = by_fit.unwrap_or(Separator::Blank);
        if let Some((place, header, separator)) = find_header(&sample, separator) {
            return Ok(Self::named(header, separator, &sample[place..]));
        }
        ensure!(
            sample.iter().any(|(_, line)| count_numbers(line, separator) >= 3),
            NoCloud,
            "it is text, but has no lines of numbers for x, y and z"
        );
        headerless::dialect(separator, &sample)
    }

    /// `sample` starts with the header's line.
    fn named(header: Header, separator: Separator, sample: &[(usize, &str)]) -> Self {
        // A line of units or a rule may follow the header, or CloudCompare's count of points.
        let is_heading = |line: &str| {
            let is_word = |cell: &str| cell == "-" || Cell::parse(cell) == Cell::Text;
            let has_words = cells_of(line, separator).any(is_word);
            let starts_as_number =
                |cell: &str| cell.starts_with(char::is_numeric) || Cell::parse(cell).is_number();
            has_words && !cells_of(line, separator).any(starts_as_number)
                || line.trim().parse::<u64>().is_ok()
        };
        let heading = sample[1..].iter().take(2).take_while(|(_, line)| is_heading(line));
        let (last_heading, _) = heading.last().unwrap_or(&sample[0]);
        let doubt = header.unit.map(|(unit, metres)| {
            let remedy = frnet_core::wording::option_with("unit_scale", metres);
            format!("its header gives coordinates in {unit}, which need {remedy}")
        });
        let contents = if header.has_orientation() {
            Contents::Doubtful("poses or boxes")
        } else {
            Contents::Cloud
        };
        Self { separator, names: header.names, first_line: last_heading + 1, doubt, contents }
    }
}

fn count_numbers(line: &str, separator: Separator) -> usize {
    let cells = cells_of(line, separator).filter(|_| !is_comment(line));
    cells.filter(|cell| Cell::parse(cell).is_number()).count()
}

fn is_mostly_numbers(line: &str, separator: Separator) -> bool {
    let numbers = count_numbers(line, separator);
    numbers >= 3 && 2 * numbers > cells_of(line, separator).filter(|cell| !cell.is_empty()).count()
}

/// The digits (and letters, as in NaN) that are in numbers, in the lines of the usual length, if cells are split this way.
fn digits_explained(sample: &[(usize, &str)], separator: Separator) -> usize {
    let rows = sample.iter().filter(|(_, line)| count_numbers(line, separator) >= 3);
    let rows = Vec::from_iter(rows.map(|(_, line)| Vec::from_iter(cells_of(line, separator))));
    let usual = commonest(rows.iter().map(Vec::len));
    let cells = rows.iter().filter(|row| Some(row.len()) == usual).flatten();
    let numbers = cells.filter(|cell| Cell::parse(cell).is_number());
    numbers.flat_map(|cell| cell.bytes()).filter(u8::is_ascii_alphanumeric).count()
}

/// The place of the line that names x, y and z, its names, and the separator of the points.
fn find_header(
    sample: &[(usize, &str)],
    separator: Separator,
) -> Option<(usize, Header, Separator)> {
    let rows = sample.iter().filter(|(_, line)| match separator {
        // A sentence may have three numbers too.
        Separator::Blank => is_mostly_numbers(line, separator),
        _ => count_numbers(line, separator) >= 3,
    });
    let columns = commonest(rows.map(|(_, line)| cells_of(line, separator).count()));
    // One line of numbers may be a date above the header, but two are points.
    let are_points =
        |pair: &[(usize, &str)]| pair.iter().all(|(_, l)| is_mostly_numbers(l, separator));
    let above = &sample[..sample.windows(2).position(are_points).unwrap_or(sample.len())];

    // `numpy.savetxt` leaves a header with another separator than that of the points.
    let readings = above.iter().enumerate().flat_map(|(place, (_, line))| {
        let separators = [separator].into_iter().chain(Separator::ALL);
        separators.filter_map(move |own| Some((place, header_in(line, own)?, own)))
    });
    let fitting = readings.clone().find(|(_, header, _)| Some(header.names.len()) == columns);
    if let Some((place, header, _)) = fitting {
        return Some((place, header, separator));
    }
    // The points below are missing or do not fit, which is a fault to report unless this is prose.
    let is_prose = |place: usize, header: &Header, own| {
        own == Separator::Blank && header.names[0] != "x"
            || place > 0 && columns.is_none()
            || is_comment(sample[place].1) && columns.is_some()
    };
    let (place, header, own) =
        readings.clone().find(|(p, header, own)| !is_prose(*p, header, *own))?;
    Some((place, header, if columns.is_some() { separator } else { own }))
}

fn header_in(line: &str, separator: Separator) -> Option<Header> {
    let mut cells = Vec::from_iter(separator.split(without_mark(line.trim_start_matches(' '))));
    if separator == Separator::Blank {
        // In `x (m) y (m)`, a unit is no column.
        cells.retain(|cell| !cell.starts_with(['(', '[']));
    }
    Header::of(&cells)
}
