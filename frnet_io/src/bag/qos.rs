//! The QoS that a bag records for `ros2 bag play` to offer again.

use std::collections::BTreeMap;

pub const KEY: &str = "offered_qos_profiles";

/// Each policy's names, in the order of their numbers.
const POLICIES: [(&str, &[&str]); 4] = [
    ("history", &["system_default", "keep_last", "keep_all", "unknown"]),
    ("reliability", &["system_default", "reliable", "best_effort", "unknown", "best_available"]),
    ("durability", &["system_default", "transient_local", "volatile", "unknown", "best_available"]),
    (
        "liveliness",
        &["system_default", "automatic", "", "manual_by_topic", "unknown", "best_available"],
    ),
];

/// What a latched ROS 1 topic is in ROS 2: reliable and transient local.
pub fn latched() -> BTreeMap<String, String> {
    // A duration of zero stands for no limit.
    let unlimited = |name| format!("  {name}:\n    sec: 0\n    nsec: 0\n");
    let profile = format!(
        "- history: 1\n  depth: 100\n  reliability: 1\n  durability: 1\n{}{}  liveliness: 1\n{}  \
         avoid_ros_namespace_conventions: false",
        unlimited("deadline"),
        unlimited("lifespan"),
        unlimited("liveliness_lease_duration"),
    );
    BTreeMap::from([(KEY.to_owned(), profile)])
}

/// Jazzy writes policies by name, which Humble cannot parse; numbers are the older spelling.
pub fn with_numbered_policies(profiles: &str) -> String {
    let numbered = |line: &str| {
        let (key, value) = line.split_once(": ")?;
        let policy = key.trim_start_matches(['-', ' ']);
        let (_, names) = POLICIES.iter().find(|(name, _)| *name == policy)?;
        Some(format!("{key}: {}", names.iter().position(|name| *name == value.trim())?))
    };
    let lines = profiles.split('\n').map(|line| numbered(line).unwrap_or_else(|| line.to_owned()));
    lines.collect::<Vec<_>>().join("\n")
}
