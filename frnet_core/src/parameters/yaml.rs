//! YAML, and ROS 2 parameter files in it. `serde_yaml` is no longer maintained, so this is the
//! only module of the workspace that uses it.

use serde_yaml::Value as Yaml;

use super::{Parameters, Value};

const NODE: &str = "lidar_frnet";
const SECTION: &str = "ros__parameters";
/// Far deeper than any real file; it bounds what a line of tabs can grow to.
const MAX_INDENT: usize = 1000;

type Entries = Vec<(String, Value)>;

/// Parses a YAML document, which may start with a byte-order mark. The error says what is wrong
/// and on which line.
pub fn parse_yaml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())
}

/// The parameters that the file gives this node, in the file's order.
pub(super) fn read(bytes: &[u8], node: Option<&str>) -> Result<Entries, String> {
    let text = decode(bytes)?;
    // YAML forbids indenting with tabs, but people do. Each usual tab width is tried, and the one
    // that gives the most known parameter names is taken to be the author's.
    let known = |entries: &Entries| {
        entries.iter().filter(|(name, _)| Parameters::NAMES.contains(&name.as_str())).count()
    };
    let stops: &[usize] = if text.contains('\t') { &[2, 4, 8] } else { &[2] };
    let readings = stops.iter().map(|&stop| parse(&expand_indents(&text, stop), node));
    let best = readings.max_by_key(|reading| reading.as_ref().ok().map(known));
    best.unwrap_or(Ok(vec![]))
}

/// YAML text, as in `-p name:=value`.
impl std::str::FromStr for Value {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        serde_yaml::from_str(text).ok().as_ref().and_then(convert).ok_or_else(|| {
            crate::Error::Parameter(format!(
                "`{text}` is not a number, a string or a list like [a, b]"
            ))
        })
    }
}

/// UTF-8, or UTF-16 with a byte-order mark. Invalid bytes are replaced rather than refused,
/// because they are usually a comment in another encoding.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>(),
        )
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    if text.contains('\0') {
        return Err("this is not a text file; name a YAML parameter file".into());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " "))
}

fn expand_indents(text: &str, stop: usize) -> String {
    let expand = |line: &str| {
        let rest = line.trim_start_matches([' ', '\t']);
        let advance = |column, c| if c == '\t' { (column / stop + 1) * stop } else { column + 1 };
        let indent = line[..line.len() - rest.len()].chars().fold(0, advance);
        format!("{:indent$}{}\n", "", rest.replace('\t', " "), indent = indent.min(MAX_INDENT))
    };
    text.lines().map(expand).collect()
}

fn parse(text: &str, node: Option<&str>) -> Result<Entries, String> {
    let mut document: Yaml =
        serde_yaml::from_str(text).map_err(|error| format!("{error}; correct the YAML there"))?;
    document.apply_merge().map_err(|error| error.to_string())?;
    let mut sections = vec![];
    find_sections(&document, String::new(), &mut sections);
    if sections.is_empty() && !document.is_null() {
        return Err(format!(
            "no `{SECTION}` section; put the values under `/**:` and `{SECTION}:`"
        ));
    }
    let mut entries = vec![];
    for (pattern, section) in sections {
        if applies(&pattern, node) && !section.is_null() {
            flatten(section, String::new(), &mut entries)?;
        }
    }
    Ok(entries)
}

fn key_text(key: &Yaml) -> String {
    key.as_str().map_or_else(|| format!("{key:?}"), str::to_owned)
}

/// Each `ros__parameters` mapping, with the node pattern that the keys above it spell.
fn find_sections<'a>(yaml: &'a Yaml, pattern: String, sections: &mut Vec<(String, &'a Yaml)>) {
    for (key, inner) in yaml.as_mapping().into_iter().flatten() {
        match key_text(key) {
            key if key == SECTION => sections.push((pattern.clone(), inner)),
            key => find_sections(inner, format!("{pattern}/{key}"), sections),
        }
    }
}

fn applies(pattern: &str, node: Option<&str>) -> bool {
    fn parts(name: &str) -> Vec<&str> {
        name.split('/').filter(|part| !part.is_empty()).collect()
    }
    let pattern = parts(pattern);
    let Some(node) = node.map(parts) else {
        return pattern.last().is_none_or(|last| [NODE, "*", "**"].contains(last));
    };
    // `matched[k]`: the pattern so far can stand for the first k parts of the name.
    let mut matched: Vec<bool> = (0..=node.len()).map(|k| k == 0).collect();
    for part in pattern {
        let extends = |k: usize| match part {
            "**" => matched[..=k].contains(&true),
            _ => k > 0 && matched[k - 1] && (part == "*" || part == node[k - 1]),
        };
        matched = (0..=node.len()).map(extends).collect();
    }
    matched[node.len()]
}

fn flatten(yaml: &Yaml, name: String, entries: &mut Entries) -> Result<(), String> {
    let Some(mapping) = yaml.as_mapping() else {
        let value =
            convert(yaml).ok_or(format!("`{name}` must be a number, a string or a list"))?;
        entries.push((name, value));
        return Ok(());
    };
    let separator = if name.is_empty() { "" } else { "." };
    mapping.iter().try_for_each(|(key, inner)| {
        flatten(inner, format!("{name}{separator}{}", key_text(key)), entries)
    })
}

fn convert(yaml: &Yaml) -> Option<Value> {
    match yaml {
        Yaml::Null => Some(Value::String(String::new())),
        Yaml::Bool(value) => Some(Value::Bool(*value)),
        Yaml::Number(number) => {
            number.as_i64().map(Value::Integer).or(number.as_f64().map(Value::Double))
        }
        Yaml::String(text) => Some(Value::String(text.clone())),
        Yaml::Sequence(items) => items.iter().map(convert).collect::<Option<_>>().map(Value::List),
        Yaml::Mapping(_) | Yaml::Tagged(_) => None,
    }
}
