//! `--use-labels`: the pass over a bag that was labelled earlier.

use std::collections::BTreeMap;

use anyhow::Result;
use frnet_io::{Bag, Topic};

use super::sink::Delivery;
use crate::batch::Batch;

/// The one that `--topic` names, or else the segmentation topic, or else the only cloud topic.
pub fn labelled_topic<'a>(
    batch: &Batch,
    bag: &Bag,
    topics: &'a BTreeMap<String, Topic>,
) -> Result<&'a Topic> {
    let usual = topics.get(batch.spec.output_topic_or_default());
    match usual.filter(|topic| batch.spec.topic.is_none() && topic.messages > 0) {
        Some(topic) => Ok(topic),
        None => Ok(bag.cloud_topic(topics)?),
    }
}

pub fn use_labels(bag: &Bag, topic: &str, delivery: &mut Delivery) -> Result<()> {
    for message in bag.messages() {
        let message = message?;
        if message.channel.topic == topic
            && message.channel.holds_clouds()
            && let Some(input) = delivery.decode(message)
        {
            delivery.deliver(0, &input, None)?;
        }
    }
    Ok(())
}
