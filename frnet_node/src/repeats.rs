//! Notices a driver that sends its last cloud, or its last stamp, again.

use std::sync::Arc;
use std::time::Instant;

use crate::native_cloud::InputCloud;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// With other points, as from a driver whose clock has stopped.
    Stamp,
    /// The same points under the same stamp, which are as old as their first copy.
    Cloud { first_received: Instant },
}

/// A sensor's latest cloud, and when its first copy was received.
#[derive(Default)]
pub struct LastCloud(Option<(Arc<InputCloud>, Instant)>);

impl LastCloud {
    pub fn replace(&mut self, cloud: &Arc<InputCloud>, received: Instant) -> Option<Repeat> {
        let (last, first_received) = self.0.replace((cloud.clone(), received))?;
        if last.stamp_ns() != cloud.stamp_ns() {
            return None;
        }
        if last.view().data != cloud.view().data {
            return Some(Repeat::Stamp);
        }
        self.0 = Some((last, first_received));
        Some(Repeat::Cloud { first_received })
    }
}
