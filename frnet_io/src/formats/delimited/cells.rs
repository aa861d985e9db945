//! From a line to its cells, and from a cell to its number.

/// How programs spell a value that is missing, in lower case.
const MISSING: [&str; 7] = ["", "na", "n/a", "<na>", "null", "none", "-"];

/// Such a value is missing too, and starts no comment.
pub fn starts_as_spreadsheet_error(text: &str) -> bool {
    let errors = ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"];
    errors.iter().any(|error| text.starts_with(error))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Mark(&'static str),
    /// Any run of spaces and tabs.
    Blank,
}

impl Separator {
    /// In order of preference. A comma with a space comes before a bare one, since decimal commas
    /// may stand between those.
    pub const ALL: [Self; 9] = [
        Self::Mark("\t"),
        Self::Mark(";"),
        Self::Mark("|"),
        Self::Mark(", "),
        Self::Mark(","),
        Self::Blank,
        Self::Mark(":"),
        Self::Mark("~"),
        Self::Mark("^"),
    ];

    /// The cells, without the quotes and spaces around each. Double quotes protect a separator.
    pub fn split(self, line: &str) -> impl Iterator<Item = &str> {
        let mut rest = Some(line);
        let cells = std::iter::from_fn(move || {
            let text = rest?;
            let found = self.find(text);
            rest = found.map(|(_, end)| &text[end..]);
            Some(&text[..found.map_or(text.len(), |(start, _)| start)])
        });
        let cells = cells.filter(move |cell| self != Self::Blank || !cell.is_empty());
        cells.map(|cell| cell.trim().trim_matches(['"', '\'']).trim())
    }

    /// Where the first separator outside quotes starts and ends.
    fn find(self, text: &str) -> Option<(usize, usize)> {
        let mut is_quoted = false;
        text.char_indices().find_map(|(at, character)| {
            is_quoted ^= character == '"';
            let length = match self {
                _ if is_quoted => None,
                Self::Mark(mark) => text[at..].starts_with(mark).then_some(mark.len()),
                Self::Blank => character.is_whitespace().then_some(character.len_utf8()),
            };
            Some((at, at + length?))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Whole(i64),
    /// With the decimal mark that it was written with, if any.
    Real(f64, Option<char>),
    Missing,
    Text,
}

impl Cell {
    pub fn parse(text: &str) -> Self {
        // `-0` is left to be a float, which keeps its sign.
        if let Some(whole) = text.parse().ok().filter(|_| text != "-0") {
            return Self::Whole(whole);
        }
        if let Ok(real) = text.parse() {
            return Self::Real(real, text.contains('.').then_some('.'));
        }
        if !text.ends_with(',') {
            // Word processors and some locales write a minus sign of their own.
            if let Ok(real) = text.replacen(',', ".", 1).replace('\u{2212}', "-").parse() {
                return Self::Real(real, text.chars().find(|mark| ",.".contains(*mark)));
            }
        }
        match text.to_ascii_lowercase().as_str() {
            _ if starts_as_spreadsheet_error(text) => Self::Missing,
            "true" => Self::Whole(1),
            "false" => Self::Whole(0),
            word if MISSING.contains(&word) || crate::formats::text::is_microsofts_nan(word) => {
                Self::Missing
            }
            _ => Self::Text,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Whole(_) | Self::Real(..))
    }

    pub fn value(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real, _) => real,
            Self::Missing | Self::Text => f64::NAN,
        }
    }
}
