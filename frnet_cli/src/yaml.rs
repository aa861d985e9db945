//! The one place that names the YAML library, which is no longer maintained.

use serde_json::Value;

pub fn parse(text: &str) -> Option<Value> {
    serde_yaml::from_str(text.trim_start_matches('\u{feff}')).ok()
}
