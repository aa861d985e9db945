//! One finding of `frnet doctor`.

/// One thing that was checked.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    /// Whether a run with these parameters fails without it. The others serve only some uses.
    pub required: bool,
    /// What was found, and for a fault its remedy.
    pub detail: String,
}

impl Check {
    /// `finding` is what was found, or else the fault and its remedy.
    pub fn new(name: &'static str, required: bool, finding: Result<String, String>) -> Self {
        Self { name, ok: finding.is_ok(), required, detail: finding.unwrap_or_else(|fault| fault) }
    }
}
