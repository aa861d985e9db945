//! What the node's subscriptions and publishers have in common.

use futures::future::LocalBoxFuture;
use r2r::{Publisher, QosProfile, WrappedTypesupport};

/// Handles the messages of one subscription or service, for ever.
pub type Task = LocalBoxFuture<'static, ()>;

/// Autoware's sensor-data QoS, with a history that holds a full queue.
pub fn cloud_qos(reliability: &str, queue_depth: usize) -> QosProfile {
    let qos = QosProfile::sensor_data().keep_last(queue_depth.max(5));
    if reliability == "reliable" { qos.reliable() } else { qos }
}

pub fn subscribers<T: WrappedTypesupport + 'static>(publisher: &Publisher<T>) -> usize {
    publisher.get_inter_process_subscription_count().unwrap_or(0)
}
