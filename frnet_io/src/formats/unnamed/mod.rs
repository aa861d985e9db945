//! Columns that have no names, in a `.bin`, a plain array or text. They are x, y, z and intensity
//! unless the user names them, or their values show otherwise.

mod intensity;
mod positions;
mod sample;

use frnet_core::wording::option_with;

pub use self::positions::{LEAST_POINTS, find_position, has_clear_rings, likeness};
pub use self::sample::Sample;
use super::table::Table;
use crate::columns::AXES;
use crate::error::{Result, bail, ensure};
use crate::options::ReadOptions;

/// Names the columns of a table whose columns are single values. `has_intensity` says that the
/// file holds it elsewhere.
pub fn name_columns(table: &mut Table, has_intensity: bool, options: &ReadOptions) -> Result<()> {
    let width = table.columns.len();
    if let Some(given) = options.named_columns() {
        let names = given.names();
        ensure!(
            names.len() == width,
            InvalidArgument,
            "it has {width} columns, but {} are named; give each a name, or `_` to leave it out",
            names.len()
        );
        table.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
        return Ok(());
    }

    table.widen_halves()?;
    let value = table.values();
    let sample = Sample::new(table.points(), width, &value);
    let x = match find_position(&sample, &value) {
        Ok(x) => x,
        Err(likelier) => bail!(
            InvalidArgument,
            "its columns have no names, and the first three seem not to be x, y and z; name them, \
             as in {}",
            example(width, likelier, None)
        ),
    };
    let intensity = match intensity::find(&sample, x) {
        _ if has_intensity => None,
        Ok(place) => place,
        Err(doubt) => bail!(
            InvalidArgument,
            "its columns have no names, and {}; name them, as in {}",
            doubt.cause,
            example(width, x, Some((doubt.place, doubt.name)))
        ),
    };
    drop(value);
    if x > 0 || width > AXES.len() && !has_intensity && intensity != Some(AXES.len()) {
        options.hooks.warn(&format!(
            "its columns have no names, and were told by their values; give {} to confirm this, \
             or other names",
            example(width, x, intensity.map(|place| (place, "intensity")))
        ));
    }
    // Text may have lost a column of words, so the others keep the numbers that they have.
    for (place, column) in table.columns.iter_mut().enumerate() {
        if let Some(axis) = place.checked_sub(x).and_then(|axis| AXES.get(axis)) {
            column.name = (*axis).into();
        } else if Some(place) == intensity {
            column.name = "intensity".into();
        } else if !column.name.starts_with("column_") {
            column.name = format!("column_{place}");
        }
    }
    Ok(())
}

/// The option that names x, y and z from the place `x` on, and one other column.
fn example(width: usize, x: usize, other: Option<(usize, &str)>) -> String {
    let mut names = vec!["_"; width];
    names[x..][..AXES.len()].copy_from_slice(&AXES);
    other.into_iter().for_each(|(place, name)| names[place] = name);
    naming(&names.join(","))
}

/// The option with these names, as the caller's user would type it.
pub fn naming(names: &str) -> String {
    let option = option_with("columns", names);
    // As a keyword's value, text has quotes.
    if option.starts_with("--") { option } else { option_with("columns", format!("{names:?}")) }
}
