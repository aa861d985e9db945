//! YAML, and ROS 2 parameter files in it. `serde_yaml` is no longer maintained, so this is the
//! only module of the workspace that uses it.

mod limits;
mod tree;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;

pub(crate) use self::tree::Yaml;
use super::Value;

const NODE: &str = "lidar_frnet";
const SECTION: &str = "ros__parameters";
/// Of a parameter or a node. Each name repeats the keys above it, so long keys would multiply.
const MAX_NAME_BYTES: usize = 1024;

type Entries = Vec<(String, Value)>;

/// Parses a YAML document, which may start with a byte-order mark. The error says what is wrong
/// and on which line. Nesting over 64 levels deep is refused, and so are values that take over
/// 32 MiB once aliases are expanded.
pub fn parse_yaml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    let text = text.trim_start_matches('\u{feff}');
    limits::check(text)?;
    serde_yaml::from_str(text).map_err(|error| explain(&error, text))
}

/// The parser's own words for a tab do not name it.
fn explain(error: &serde_yaml::Error, text: &str) -> String {
    let is_tabbed = |line: &str| line.trim_start_matches(' ').starts_with('\t');
    match error.location().map(|place| place.line()) {
        Some(line) if text.lines().nth(line - 1).is_some_and(is_tabbed) => {
            format!("line {line} is indented with a tab, and YAML takes only spaces")
        }
        _ => error.to_string(),
    }
}

/// Up to `most` bytes of a file, or of a pipe as in `--params <(...)`.
pub(super) fn read_start(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![];
    File::open(path)?.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

/// The one document of a small file that is no parameter file. It is `Null` if the file is empty.
pub(crate) fn read_document(path: &Path) -> Result<Yaml, String> {
    const MAX_BYTES: u64 = 1 << 20;
    if path.is_dir() {
        return Err("it is a folder; name a YAML file".into());
    }
    let bytes = read_start(path, MAX_BYTES + 1).map_err(|why| format!("cannot read it: {why}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err("it is over 1 MiB; name a YAML file".into());
    }
    let mut documents = documents(&bytes)?;
    documents.retain(|document| !matches!(document, Yaml::Null));
    if documents.len() > 1 {
        return Err("it has several YAML documents; remove the `---` between them".into());
    }
    Ok(documents.pop().unwrap_or(Yaml::Null))
}

/// Invalid bytes are replaced rather than refused, as they are usually a comment in another encoding.
fn documents(bytes: &[u8]) -> Result<Vec<Yaml>, String> {
    // A no-break space, as pasted from a web page, would silently become part of a name.
    let text = encoding_rs::UTF_8.decode(bytes).0.replace('\u{a0}', " ");
    if text.contains('\0') {
        return Err("it is not text; name a YAML file".into());
    }
    let parse = |document| Yaml::deserialize(document).map_err(|error| explain(&error, &text));
    limits::check(&text)
        .and_then(|()| serde_yaml::Deserializer::from_str(&text).map(parse).collect())
        .map_err(|why| format!("{why}; correct the YAML there"))
}

/// YAML text, as in `-p name:=value`.
impl std::str::FromStr for Value {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let refuse = |why: &str| {
            let wanted = "a number, a string or a list like [a, b]";
            crate::Error::Parameter(format!("`{text:.100}` is not {wanted}{why}"))
        };
        let yaml: Yaml = parse_yaml(text).map_err(|why| refuse(&format!(": {why}")))?;
        yaml.to_value().ok_or_else(|| refuse(""))
    }
}

/// The parameters that the file gives this node, in the file's order.
///
/// Repeats are read as `rcl_yaml_param_parser` reads them: sections with one pattern are joined
/// where the first of them stands, the last value of a name counts, and documents run together.
pub(super) fn read(bytes: &[u8], node: Option<&str>) -> Result<Entries, String> {
    let documents = documents(bytes)?;
    let mut sections = vec![];
    for document in &documents {
        find_sections(document, "", &mut sections)?;
    }
    if sections.is_empty() && documents.iter().any(|document| !matches!(document, Yaml::Null)) {
        return Err(format!(
            "no `{SECTION}` section; put the values under `/**:` and `{SECTION}:`"
        ));
    }
    let mut first_places = HashMap::new();
    for (place, (pattern, _)) in sections.iter().enumerate() {
        first_places.entry(pattern.clone()).or_insert(place);
    }
    sections.sort_by_key(|(pattern, _)| first_places[pattern]);

    let mut entries = vec![];
    for (pattern, section) in sections {
        if applies(&pattern, node) && !matches!(section, Yaml::Null) {
            flatten(section, String::new(), &mut entries)?;
        }
    }
    let mut names = HashSet::new();
    entries.reverse();
    entries.retain(|(name, _)| names.insert(name.clone()));
    entries.reverse();
    Ok(entries)
}

fn join(above: &str, separator: &str, key: &str) -> Result<String, String> {
    if above.len() + key.len() > MAX_NAME_BYTES {
        return Err(format!("a name is over {MAX_NAME_BYTES} bytes long; shorten `{key:.40}`"));
    }
    Ok([above, separator, key].concat())
}

/// Each `ros__parameters` mapping, with the node pattern that the keys above it spell.
fn find_sections<'a>(
    yaml: &'a Yaml,
    pattern: &str,
    sections: &mut Vec<(String, &'a Yaml)>,
) -> Result<(), String> {
    let Yaml::Mapping(mapping) = yaml else { return Ok(()) };
    for (key, inner) in mapping {
        match key.as_str() {
            SECTION => sections.push((pattern.into(), inner)),
            key => find_sections(inner, &join(pattern, "/", key)?, sections)?,
        }
    }
    Ok(())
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
    let Yaml::Mapping(mapping) = yaml else {
        let value =
            yaml.to_value().ok_or(format!("`{name}` must be a number, a string or a list"))?;
        entries.push((name, value));
        return Ok(());
    };
    let separator = if name.is_empty() { "" } else { "." };
    mapping
        .iter()
        .try_for_each(|(key, inner)| flatten(inner, join(&name, separator, key)?, entries))
}
