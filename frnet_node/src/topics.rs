//! What the node's subscriptions and publishers have in common.

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::future::LocalBoxFuture;
use r2r::qos::ReliabilityPolicy;
use r2r::sensor_msgs::msg::PointCloud2;
use r2r::{NativeMsg, Node, Publisher, QosProfile, WrappedTypesupport};

use crate::rcl_hooks;

/// The merged clouds take the stamps of the clouds on this topic, while there are any.
pub const CONCATENATED: &str = "~/input/concatenated";

/// Handles the messages of one subscription or service, for ever.
pub type Task<'a> = LocalBoxFuture<'a, ()>;

pub fn subscribe<'a, T: WrappedTypesupport + 'static>(
    node: &mut Node,
    topic: &str,
    qos: QosProfile,
    handle: impl FnMut(NativeMsg<T>) + 'a,
) -> r2r::Result<Task<'a>> {
    Ok(Box::pin(node.subscribe_native(topic, qos)?.map(handle).collect()))
}

/// Autoware's sensor-data QoS, with a history that holds a full queue.
pub fn cloud_qos(reliability: &str, queue_depth: usize) -> QosProfile {
    let qos = QosProfile::sensor_data().keep_last(queue_depth.max(5));
    if reliability == "reliable" { qos.reliable() } else { qos }
}

pub fn subscribers<T: WrappedTypesupport + 'static>(publisher: &Publisher<T>) -> usize {
    publisher.get_inter_process_subscription_count().unwrap_or(0)
}

/// A topic's full name, after remapping.
pub fn resolve(node: &Node, topic: &str) -> Result<String> {
    rcl_hooks::resolve_topic(node, topic).with_context(|| {
        format!("{topic:?} is not a topic's name; use letters, digits, underscores and slashes")
    })
}

/// A publisher of clouds.
#[derive(Clone)]
pub struct CloudTopic {
    /// After remapping.
    pub name: String,
    pub publisher: Publisher<PointCloud2>,
}

impl CloudTopic {
    pub fn new(node: &mut Node, topic: &str, qos: &QosProfile) -> Result<Self> {
        let name = resolve(node, topic)?;
        Ok(Self { name, publisher: node.create_publisher(topic, qos.clone())? })
    }

    pub fn subscribers(&self) -> usize {
        subscribers(&self.publisher)
    }
}

/// A subscription to clouds, as the ROS graph knows it.
pub struct Input {
    /// After remapping.
    pub topic: String,
    pub is_reliable: bool,
}

impl Input {
    /// What the graph says about why no cloud comes.
    pub fn explain_silence(&self, node: &Node) -> String {
        let topic = &self.topic;
        let publishers = node.get_publishers_info_by_topic(topic, false).unwrap_or_default();
        let (of_clouds, others): (Vec<_>, Vec<_>) = publishers
            .into_iter()
            .partition(|publisher| publisher.topic_type == "sensor_msgs/msg/PointCloud2");
        let is_best_effort = of_clouds
            .iter()
            .all(|publisher| publisher.qos_profile.reliability == ReliabilityPolicy::BestEffort);
        match (of_clouds.as_slice(), others.as_slice()) {
            ([], []) => format!("Nothing publishes {topic}."),
            ([], [other, ..]) => format!("{topic} holds {}, not PointCloud2.", other.topic_type),
            _ if self.is_reliable && is_best_effort => {
                format!("{topic} is published best effort; set input_reliability to best_effort.")
            }
            _ if !self.is_reliable && !is_best_effort => format!(
                "{topic} has a publisher, which is silent or whose clouds are all lost. It offers \
                 reliable delivery, so for large clouds set input_reliability to reliable."
            ),
            _ => format!("{topic} has a publisher, which is silent or whose clouds are all lost."),
        }
    }
}
