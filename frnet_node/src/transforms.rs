//! TF messages, into the buffer in which the vehicle looks its clouds up.

use frnet_core::{Error, StampedTransform, TransformBuffer};
use r2r::NativeMsg;
use r2r::tf2_msgs::msg::TFMessage;

use crate::native_cloud::{c_string, transforms_in};
use crate::time::nanoseconds;

/// Keeps every valid transform, and returns what is wrong with the others.
pub fn learn(
    buffer: &mut TransformBuffer,
    message: &NativeMsg<TFMessage>,
    is_static: bool,
) -> Vec<Error> {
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
