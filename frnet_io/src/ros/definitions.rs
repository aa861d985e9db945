//! Message definitions: parsing ROS 1's, and writing ROS 2's for an MCAP schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use super::names::short_name;

pub const HEADER: &str = "std_msgs/Header";

/// Deeper than any real type; it stops a definition that contains itself.
pub const MAX_DEPTH: usize = 32;
/// Far above any real definition with all that it uses, and any real type's name.
const MAX_DEFINITION_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Once,
    Fixed(u32),
    Counted,
}

#[derive(Clone)]
pub struct Member {
    /// A primitive, or `package/Type`.
    pub type_name: String,
    pub repeat: Repeat,
    pub name: String,
}

/// Message types by their short names.
#[derive(Default)]
pub struct Types(BTreeMap<String, Vec<Member>>);

/// The common interfaces as they are in Humble, whose SQLite bags hold no definitions.
pub static STANDARD: LazyLock<Types> = LazyLock::new(|| {
    let lines = include_str!("standard_types.txt").lines().filter(|line| !line.starts_with('#'));
    let types = lines.filter_map(|line| line.split_once(':')).map(|(name, members)| {
        let members = parse_members(name, members.split(','));
        (name.to_owned(), members.expect("the table is a constant, and tested"))
    });
    Types(types.collect())
});

pub fn standard_definition(type_name: &str) -> Option<String> {
    STANDARD.definition(&short_name(type_name))
}

/// Bytes on the wire, for the primitives that have a fixed size.
pub fn primitive_size(type_name: &str) -> Option<usize> {
    Some(match type_name {
        "bool" | "byte" | "char" | "int8" | "uint8" => 1,
        "int16" | "uint16" => 2,
        "int32" | "uint32" | "float32" => 4,
        "int64" | "uint64" | "float64" => 8,
        _ => return None,
    })
}

fn is_primitive(type_name: &str) -> bool {
    type_name == "string" || primitive_size(type_name).is_some()
}

impl Types {
    /// Reads a ROS 1 definition with its dependencies, as ROS 2 would have those types.
    pub fn from_ros1(root: &str, definition: &str) -> Option<Self> {
        if definition.len() > MAX_DEFINITION_BYTES {
            return None;
        }
        let mut sections = vec![(root.to_owned(), Vec::new())];
        for line in definition.lines().map(str::trim) {
            match line.strip_prefix("MSG:") {
                Some(name) => sections.push((short_name(name.trim()), Vec::new())),
                None => sections.last_mut()?.1.push(line),
            }
        }
        let mut types = Self::default();
        for (name, lines) in sections {
            let members = parse_members(&name, lines.into_iter())?;
            types.0.insert(name, members);
        }
        for name in [HEADER, "builtin_interfaces/Time", "builtin_interfaces/Duration"] {
            types.0.insert(name.to_owned(), STANDARD.members(name)?.to_vec());
        }
        Some(types)
    }

    pub fn member_count(&self) -> usize {
        self.0.values().map(|members| 1 + members.len()).sum()
    }

    pub fn members(&self, type_name: &str) -> Option<&[Member]> {
        self.0.get(type_name).map(Vec::as_slice)
    }

    /// Whether `type_name` has the same bytes on the wire here as in `other`.
    pub fn same_layout(&self, other: &Self, type_name: &str, depth: usize) -> bool {
        let (Some(ours), Some(theirs)) = (self.members(type_name), other.members(type_name)) else {
            return is_primitive(type_name);
        };
        let same = |(a, b): (&Member, &Member)| {
            let both_bytes = [a, b].iter().all(|m| primitive_size(&m.type_name) == Some(1));
            let same_type =
                || a.type_name == b.type_name && self.same_layout(other, &a.type_name, depth + 1);
            a.repeat == b.repeat && (both_bytes || same_type())
        };
        depth < MAX_DEPTH && ours.len() == theirs.len() && ours.iter().zip(theirs).all(same)
    }

    /// The `ros2msg` text of `root` and all that it uses; `None` if any of that is unknown.
    pub fn definition(&self, root: &str) -> Option<String> {
        let mut text = String::new();
        let mut needed = vec![root];
        let mut seen = BTreeSet::from([root]);
        let mut done = 0;
        while let Some(&name) = needed.get(done) {
            if done > 0 {
                // ROS separates the types with a line of exactly this length.
                text += &format!("{}\nMSG: {name}\n", "=".repeat(80));
            }
            for Member { type_name, repeat, name } in self.members(name)? {
                text += &match repeat {
                    Repeat::Once => format!("{type_name} {name}\n"),
                    Repeat::Fixed(count) => format!("{type_name}[{count}] {name}\n"),
                    Repeat::Counted => format!("{type_name}[] {name}\n"),
                };
                if !is_primitive(type_name) && seen.insert(type_name) {
                    needed.push(type_name);
                }
            }
            done += 1;
        }
        Some(text)
    }
}

/// Parses the lines of the type `owner`, leaving out comments and constants.
fn parse_members<'a>(owner: &str, lines: impl Iterator<Item = &'a str>) -> Option<Vec<Member>> {
    let package = owner.split('/').next().filter(|_| owner.len() <= MAX_NAME_BYTES)?;
    let lines = lines.filter_map(|line| line.split('#').next()).map(str::trim);
    let member = |line: &str| {
        let (declared, name) = line.split_once(char::is_whitespace)?;
        let (declared, repeat) = match declared.split_once('[') {
            None => (declared, Repeat::Once),
            Some((element, "]")) => (element, Repeat::Counted),
            Some((element, n)) => (element, Repeat::Fixed(n.strip_suffix(']')?.parse().ok()?)),
        };
        let type_name = match declared {
            "Header" => HEADER.to_owned(),
            "time" => "builtin_interfaces/Time".to_owned(),
            "duration" => "builtin_interfaces/Duration".to_owned(),
            _ if is_primitive(declared) || declared.contains('/') => short_name(declared),
            _ => format!("{package}/{declared}"),
        };
        Some(Member { type_name, repeat, name: name.trim().to_owned() })
    };
    lines.filter(|line| !line.is_empty() && !line.contains('=')).map(member).collect()
}
