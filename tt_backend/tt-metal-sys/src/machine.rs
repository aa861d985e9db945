//! What the runtime's own variables choose.

/// What stands behind the runtime, as its environment says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    Card,
    Simulator,
    /// Compiles and allocates, and runs nothing.
    Mock,
}

impl Machine {
    pub fn name(self) -> &'static str {
        match self {
            Self::Card => "card",
            Self::Simulator => "simulator",
            Self::Mock => "mock device",
        }
    }

    pub fn current() -> Self {
        if is_set("TT_METAL_SIMULATOR") {
            Self::Simulator
        } else if is_set("TT_METAL_MOCK_CLUSTER_DESC_PATH") {
            Self::Mock
        } else {
            Self::Card
        }
    }
}

/// Whether the host starts each program itself, so that there is no queue and no trace.
pub fn slow_dispatch() -> bool {
    is_set("TT_METAL_SLOW_DISPATCH_MODE")
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}
