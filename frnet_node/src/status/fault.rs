//! A fault that comes and goes with the clouds.

use std::time::Instant;

use super::report::HOLD;

/// Shown until it is over, and for [`HOLD`] at least.
#[derive(Default)]
pub struct Fault {
    latest: Option<(Instant, String)>,
    is_over: bool,
}

impl Fault {
    /// `None` ends it.
    pub fn update(&mut self, reason: Option<&str>, now: Instant) {
        self.is_over = reason.is_none();
        if let Some(reason) = reason {
            self.latest = Some((now, reason.into()));
        }
    }

    pub fn is_standing(&self) -> bool {
        self.latest.is_some() && !self.is_over
    }

    pub fn reason(&self, now: Instant) -> Option<&str> {
        let (time, reason) = self.latest.as_ref()?;
        (!self.is_over || now - *time <= HOLD).then_some(reason)
    }
}
