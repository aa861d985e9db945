//! A description in ONNX `metadata_props`: each key is `frnet.` and a name, and each value JSON.

use serde_json::Value as Json;

use super::keys::KEYS;
use crate::parameters::nearest;
use crate::{Error, Parameters, Result, Value};

const PREFIX: &str = "frnet.";
/// `frnet.train` signs its models with this key.
pub(super) const TRAINED_BY: &str = "frnet.trained_by";
/// Many times what 256 class names take.
const MAX_VALUE_BYTES: usize = 1 << 16;

/// `None` if no key is ours.
pub(super) fn read(entries: &[(String, String)]) -> Result<Option<Parameters>> {
    let mut values = Parameters::default();
    let mut seen = vec![];
    for (key, text) in entries.iter().filter(|(key, _)| key != TRAINED_BY) {
        let name = key.strip_prefix(PREFIX);
        let Some(name) = name.filter(|name| KEYS.contains(name)) else {
            warn_if_meant_for_us(key);
            continue;
        };
        let wrong = |why: String| Error::Model(format!("its metadata `{key}` {why}"));
        if seen.contains(&name) {
            return Err(wrong("is given twice; remove one".into()));
        }
        seen.push(name);
        let value = parse(text).map_err(wrong)?;
        values.assign(name, &value).map_err(|why| wrong(format!("is {text:.100}: {why}")))?;
    }
    Ok((!seen.is_empty()).then_some(values))
}

/// Other tools keep their own keys there.
fn warn_if_meant_for_us(key: &str) {
    let lower = key.trim().to_lowercase();
    let name = lower.strip_prefix(PREFIX);
    if name.is_some() || KEYS.contains(&lower.as_str()) {
        let nearest = nearest(name.unwrap_or(&lower), KEYS.iter().copied());
        log::warn!(
            "ignoring the model's metadata {key:.100?}; the nearest key is `{PREFIX}{nearest}`"
        );
    }
}

fn parse(text: &str) -> Result<Value, String> {
    if text.len() > MAX_VALUE_BYTES {
        return Err(format!("is over the limit of {MAX_VALUE_BYTES} bytes; shorten it"));
    }
    let value = serde_json::from_str(text).ok().and_then(from_json);
    value.ok_or_else(|| {
        format!(
            "is `{:.100}`; write a number, a string or a list as JSON, such as 1.5, \"road\" or \
             [\"road\", \"car\"]",
            text.escape_debug().to_string()
        )
    })
}

fn from_json(json: Json) -> Option<Value> {
    Some(match json {
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => Value::Double(number.as_f64()?),
        Json::String(text) => Value::String(text),
        Json::Array(items) => Value::List(items.into_iter().map(from_json).collect::<Option<_>>()?),
        Json::Null | Json::Object(_) => return None,
    })
}
