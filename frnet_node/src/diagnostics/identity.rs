//! The names by which a monitor tells our statuses from those of other nodes and sensors.

use r2r::diagnostic_msgs::msg::DiagnosticStatus;

use crate::status::Report;

pub struct Identity {
    /// What the name of each status starts with.
    prefix: String,
    hardware_id: String,
}

impl Identity {
    /// `use_fqn` is `diagnostic_updater`'s parameter. Outside a namespace the hardware id is the
    /// bare name, as Autoware's is.
    pub fn new(full_name: &str, use_fqn: bool) -> Self {
        let (namespace, name) = full_name.rsplit_once('/').unwrap_or(("", full_name));
        Self {
            prefix: if use_fqn { full_name } else { name }.into(),
            hardware_id: if namespace.is_empty() { name } else { full_name }.into(),
        }
    }

    pub fn sign(&self, sensor: Option<&str>, task: &str, report: Report) -> DiagnosticStatus {
        let Self { prefix, hardware_id } = self;
        match sensor {
            Some(sensor) => report.into_status(
                format!("{prefix}: {sensor}/{task}"),
                format!("{hardware_id}/{sensor}"),
            ),
            None => report.into_status(format!("{prefix}: {task}"), hardware_id.clone()),
        }
    }
}
