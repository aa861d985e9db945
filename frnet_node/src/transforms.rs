//! TF: the spin thread fills one buffer, in which the inference threads look their clouds up.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Instant;

use frnet_core::{Error, StampedTransform, TransformBuffer};
use r2r::NativeMsg;
use r2r::tf2_msgs::msg::TFMessage;

use crate::locking::lock;
use crate::native_cloud::{c_string, transforms_in};
use crate::time::nanoseconds;

#[derive(Default)]
pub struct SharedTransforms {
    buffer: Mutex<TransformBuffer>,
    changed: Condvar,
}

impl SharedTransforms {
    /// Keeps every valid transform, and returns what is wrong with the others.
    pub fn learn(&self, message: &NativeMsg<TFMessage>, is_static: bool) -> Vec<Error> {
        let mut buffer = lock(&self.buffer);
        self.changed.notify_all();
        let refused = transforms_in(message).iter().filter_map(|stamped| {
            let stamp = &stamped.header.stamp;
            let t = &stamped.transform.translation;
            let q = &stamped.transform.rotation;
            let inserted = buffer.insert(&StampedTransform {
                parent: &c_string(&stamped.header.frame_id).to_string_lossy(),
                child: &c_string(&stamped.child_frame_id).to_string_lossy(),
                stamp_ns: (!is_static).then(|| nanoseconds(stamp.sec, stamp.nanosec)),
                translation: [t.x, t.y, t.z],
                rotation: [q.x, q.y, q.z, q.w],
            });
            inserted.err()
        });
        refused.collect()
    }

    /// Looks up again with each new transform, while the answer may improve and time is left.
    pub fn look_up<T>(
        &self,
        deadline: Instant,
        find: impl Fn(&TransformBuffer) -> T,
        may_improve: impl Fn(&T) -> bool,
    ) -> T {
        let mut buffer = lock(&self.buffer);
        loop {
            let found = find(&buffer);
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || !may_improve(&found) {
                return found;
            }
            buffer =
                self.changed.wait_timeout(buffer, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
