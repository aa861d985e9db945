//! Writes CSV.

use crate::error::Result;
use crate::formats::WriteOptions;
use crate::formats::rows::Rows;

/// With a header.
pub fn write(rows: &Rows, _: &WriteOptions) -> Result<Vec<u8>> {
    let cells = rows.cells()?;
    let mut text = Vec::from_iter(cells.iter().map(|cell| csv_text(&cell.name))).join(",") + "\n";
    for row in rows.iter() {
        for (index, cell) in cells.iter().enumerate() {
            text += &cell.text(row);
            text.push(if index + 1 < cells.len() { ',' } else { '\n' });
        }
    }
    Ok(text.into_bytes())
}

/// `text` as one cell of a CSV file, which a spreadsheet shows as text and never runs as a formula.
///
/// ```
/// assert_eq!(frnet_io::csv_text("car"), "car");
/// assert_eq!(frnet_io::csv_text("=SUM(1,2)"), "\"'=SUM(1,2)\"");
/// ```
pub fn csv_text(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let mark = if is_formula { "'" } else { "" };
    // Spreadsheets also split at semicolons and tabs, by locale.
    match text.contains([',', ';', '\t', '"', '\n', '\r']) {
        true => format!("\"{mark}{}\"", text.replace('"', "\"\"")),
        false => format!("{mark}{text}"),
    }
}
