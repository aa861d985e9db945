//! The YAML file that names groups.

use std::path::Path;

use crate::Value;
use crate::parameters::yaml::{Yaml, read_document};

const EXAMPLE: &str = "`vehicle: {truth: [10, 18], model: [car, truck]}`";
const MAX_NAME_CHARACTERS: usize = 100;

#[derive(Debug, Clone)]
pub(super) struct Group {
    pub(super) name: String,
    pub(super) truth: Vec<u16>,
    /// Names of the model's classes.
    pub(super) model: Vec<String>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Group>, String> {
    let Yaml::Mapping(entries) = read_document(path)? else {
        return Err(format!("it names no groups; write a line for each, such as {EXAMPLE}"));
    };
    let group = |(name, entry): &(String, Yaml)| {
        parse_group(name, entry).map_err(|why| format!("the group `{name:.100}` {why}"))
    };
    entries.iter().map(group).collect()
}

/// The error follows the group's name.
fn parse_group(name: &str, entry: &Yaml) -> Result<Group, String> {
    let is_plain = !name.trim().is_empty() && !name.contains(char::is_control);
    if !is_plain || name.chars().count() > MAX_NAME_CHARACTERS {
        return Err(format!("needs a name of 1 to {MAX_NAME_CHARACTERS} printable characters"));
    }
    let no_truth = || format!("has no `truth` ids; write it as in {EXAMPLE}");
    let Yaml::Mapping(keys) = entry else { return Err(no_truth()) };
    let mut truth = None;
    let mut model = None;
    for (key, value) in keys {
        let list = match key.to_lowercase().as_str() {
            "truth" => &mut truth,
            "model" => &mut model,
            _ => return Err(format!("has the unknown key `{key:.40}`; write it as in {EXAMPLE}")),
        };
        let items = items(value).ok_or(format!("needs a list for `{key}`, as in {EXAMPLE}"))?;
        if list.replace(items).is_some() {
            return Err(format!("has `{key}` twice; join the two lists"));
        }
    }
    let truth = truth.filter(|ids| !ids.is_empty()).ok_or_else(no_truth)?;
    Ok(Group {
        name: name.to_owned(),
        truth: truth.into_iter().map(true_id).collect::<Result<_, _>>()?,
        model: match model {
            Some(classes) => classes.into_iter().map(text).collect(),
            None => vec![name.to_owned()],
        },
    })
}

/// One value stands for a list of one.
fn items(yaml: &Yaml) -> Option<Vec<&Value>> {
    let items = if let Yaml::List(items) = yaml { items } else { std::slice::from_ref(yaml) };
    items
        .iter()
        .map(|item| if let Yaml::Scalar(value) = item { Some(value) } else { None })
        .collect()
}

fn true_id(value: &Value) -> Result<u16, String> {
    let id = text(value);
    id.parse().map_err(|_| {
        format!("has the true id `{id:.40}`; give whole numbers from 0 to 65535, between commas")
    })
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}
