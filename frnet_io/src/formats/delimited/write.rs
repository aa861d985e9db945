//! Writes CSV.

use crate::error::Result;
use crate::formats::WriteOptions;
use crate::formats::rows::Rows;

/// With a header. No name or number needs quotes.
pub fn write(rows: &Rows, _: &WriteOptions) -> Result<Vec<u8>> {
    let cells = rows.cells()?;
    let mut text = Vec::from_iter(cells.iter().map(|cell| cell.name.as_str())).join(",") + "\n";
    for row in rows.iter() {
        for (index, cell) in cells.iter().enumerate() {
            text += &cell.text(row);
            text.push(if index + 1 < cells.len() { ',' } else { '\n' });
        }
    }
    Ok(text.into_bytes())
}
