//! One diagnostic status, formatted as `diagnostic_updater` formats it.

use std::time::Duration;

use r2r::diagnostic_msgs::msg::{DiagnosticStatus, KeyValue};

use crate::logging::without_nul;

/// A fault stays in a status this long, so that a monitor polling at 1 Hz sees it.
pub const HOLD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Ok = 0,
    Warn = 1,
    Error = 2,
}

impl Level {
    pub fn in_log(self) -> log::Level {
        match self {
            Self::Ok => log::Level::Info,
            Self::Warn => log::Level::Warn,
            Self::Error => log::Level::Error,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub level: Level,
    pub message: String,
    pub values: Vec<KeyValue>,
}

impl Report {
    pub fn new(level: Level, message: &str) -> Self {
        Self { level, message: message.into(), values: Vec::new() }
    }

    /// Adds a sentence, in place of a plain "OK", and keeps the worse level.
    pub fn raise(&mut self, level: Level, sentence: &str) {
        self.level = self.level.max(level);
        self.message = match self.message.as_str() {
            "OK" => sentence.into(),
            earlier => format!("{earlier} {sentence}"),
        };
    }

    pub fn text(&mut self, key: &str, value: &str) {
        self.values.push(KeyValue { key: key.into(), value: without_nul(value) });
    }

    pub fn flag(&mut self, key: &str, value: bool) {
        self.text(key, if value { "True" } else { "False" });
    }

    pub fn number(&mut self, key: &str, value: f64) {
        self.text(key, &six_digits(value));
    }

    pub fn into_status(self, name: String, hardware_id: String) -> DiagnosticStatus {
        DiagnosticStatus {
            level: self.level as u8,
            name,
            message: without_nul(&self.message),
            hardware_id,
            values: self.values,
        }
    }
}

/// C's `%g`.
fn six_digits(value: f64) -> String {
    let trim = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    let scientific = format!("{value:.5e}");
    match scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((_, Ok(exponent @ -4..6))) => trim(&format!("{value:.*}", (5 - exponent) as usize)),
        Some((digits, Ok(exponent))) => format!("{}e{exponent:+03}", trim(digits)),
        _ => scientific,
    }
}

#[cfg(test)]
mod tests {
    use super::six_digits;

    #[test]
    fn numbers_read_as_in_c() {
        for (value, text) in [
            (0.0, "0"),
            (100.0, "100"),
            (12.3456789, "12.3457"),
            (100000.0, "100000"),
            (999999.5, "1e+06"),
            (1234567.0, "1.23457e+06"),
            (0.0001234, "0.0001234"),
            (0.00001234, "1.234e-05"),
        ] {
            assert_eq!(six_digits(value), text);
        }
    }
}
