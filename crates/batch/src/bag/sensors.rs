//! Finds each sensor's topic in a bag.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use frnet_io::{Bag, Topic, printable};

use crate::batch::{Batch, BatchSensor};

/// By sensor. A named one whose topic has no clouds gets `None`, as long as another has some.
pub fn find_topics<'a>(
    batch: &Batch,
    bag: &Bag,
    topics: &'a BTreeMap<String, Topic>,
) -> Result<Vec<Option<&'a Topic>>> {
    let clouds =
        || topics.values().filter(|topic| topic.channel.holds_clouds() && topic.messages > 0);
    let mut found = Vec::new();
    for sensor in &batch.sensors {
        found.push(match (&sensor.lidar.name, &sensor.lidar.topic) {
            (_, Some(wanted)) => clouds().find(|topic| topic.channel.is_on(wanted)),
            (Some(name), None) if batch.sensors.len() > 1 => {
                bail!("the sensor `{name}` has no topic; set lidars.{name}.topic")
            }
            _ => Some(bag.cloud_topic(topics)?),
        });
    }
    if found.iter().all(Option::is_none) {
        let present = Vec::from_iter(clouds().map(|topic| printable(&topic.channel.topic)));
        bail!(
            "no topic under `lidars` has clouds in this bag, whose cloud topics are [{}]; correct lidars.NAME.topic",
            present.join(", ")
        );
    }
    Ok(found)
}

/// The sensors that the bag lacks, in words that follow "lost".
pub fn absent(batch: &Batch, topics: &[Option<String>]) -> Vec<String> {
    let lidars = batch.sensors.iter().zip(topics).filter(|(_, topic)| topic.is_none());
    let describe = |(sensor, _): (&BatchSensor, _)| {
        let [name, topic] = [&sensor.lidar.name, &sensor.lidar.topic]
            .map(|text| text.as_deref().unwrap_or_default());
        format!("the sensor `{name}`, since there are no clouds on {topic}")
    };
    lidars.map(describe).collect()
}
