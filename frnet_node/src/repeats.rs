//! Notices a driver that sends its last cloud, points or stamp again.

use std::sync::Arc;
use std::time::Instant;

use crate::native_cloud::InputCloud;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// With other points, as from a driver whose clock has stopped.
    Stamp,
    /// Under a new stamp. A simulator may do that, but no real sensor does.
    Points { first_received: Instant },
    /// The same points under the same stamp, which are as old as their first copy.
    Cloud { first_received: Instant },
}

/// A sensor's latest cloud.
#[derive(Default)]
pub struct LastCloud(Option<Seen>);

struct Seen {
    cloud: Arc<InputCloud>,
    /// When its points first came, and when they first came with its stamp.
    points_since: Instant,
    cloud_since: Instant,
}

impl LastCloud {
    pub fn replace(&mut self, cloud: &Arc<InputCloud>, received: Instant) -> Option<Repeat> {
        let last = self.0.take();
        let seen = self.0.insert(Seen {
            cloud: cloud.clone(),
            points_since: received,
            cloud_since: received,
        });
        let last = last?;
        let has_same_stamp = last.cloud.stamp_ns() == cloud.stamp_ns();
        if last.cloud.view().data != cloud.view().data {
            return has_same_stamp.then_some(Repeat::Stamp);
        }
        seen.points_since = last.points_since;
        if !has_same_stamp {
            return Some(Repeat::Points { first_received: last.points_since });
        }
        seen.cloud_since = last.cloud_since;
        Some(Repeat::Cloud { first_received: last.cloud_since })
    }
}
