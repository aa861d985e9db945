//! A copy of the bag, with the node's clouds after each cloud that was labelled.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use frnet_core::{Cloud, Segmentation};
use frnet_io::{Bag, BagWriter, Channel, FrameCounts, Hooks, Output, Provenance, Record, Topic};

use super::merging;
use super::sink::{BagCloud, Sink};
use crate::batch::{Batch, BatchSensor};
use crate::output::refuse_to_replace;
use crate::spec::Spec;
use crate::work::Item;

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Segmentation,
    Visualization,
    Filtered,
}

/// The clouds to add for one sensor, each with its topic.
fn products(spec: &Spec, sensor: &BatchSensor) -> Vec<(Product, String)> {
    let mut namespace = spec.namespace().to_owned();
    let mut segmentation = spec.output_topic_or_default().to_owned();
    if let Some(name) = &sensor.lidar.name {
        namespace = format!("{namespace}/{name}");
        segmentation = format!("{namespace}/segmentation");
    }
    let mut products = vec![(Product::Segmentation, segmentation)];
    if spec.visualization {
        products.push((Product::Visualization, format!("{namespace}/visualization")));
    }
    if spec.filtered {
        products.push((Product::Filtered, format!("{namespace}/filtered")));
    }
    products
}

struct SensorOutputs {
    products: Vec<(Product, Arc<Channel>)>,
    output_frame: Option<String>,
}

pub struct BagCopy {
    writer: BagWriter,
    output: Output,
    sensors: Vec<SensorOutputs>,
    /// Reused between frames, to avoid allocating.
    cloud: Cloud<'static>,
}

impl BagCopy {
    /// Fails if the copy would replace a file of the input, or add to one of its topics.
    pub fn check(
        batch: &Batch,
        item: &Item,
        bag: &Bag,
        topics: &BTreeMap<String, Topic>,
    ) -> Result<()> {
        for file in bag.files() {
            refuse_to_replace(file, &item.output)?;
            refuse_to_replace(file, &BagWriter::partial_name(&item.output))?;
        }
        let own = batch.sensors.iter().flat_map(|sensor| products(&batch.spec, sensor));
        let merged = merging::products(&batch.spec).into_iter();
        for added in own.map(|(_, topic)| topic).chain(merged.map(|(_, topic)| topic)) {
            ensure!(
                !topics.values().any(|topic| topic.channel.is_on(&added) && topic.messages > 0),
                "{} already has messages on {added}; choose another --output-topic",
                item.input.display()
            );
        }
        Ok(())
    }

    pub fn create(batch: &Batch, output: Output) -> Result<Self> {
        let outputs = |sensor: &BatchSensor| SensorOutputs {
            products: products(&batch.spec, sensor)
                .into_iter()
                .map(|(product, topic)| (product, Channel::for_clouds(topic)))
                .collect(),
            output_frame: sensor.settings.frames.output_frame.clone(),
        };
        Ok(Self {
            writer: output.create_bag(&Hooks::default())?,
            output,
            sensors: batch.sensors.iter().map(outputs).collect(),
            cloud: Cloud::default(),
        })
    }
}

impl Sink for BagCopy {
    fn copy(&mut self, record: &Record) -> Result<()> {
        Ok(self.writer.write(record)?)
    }

    fn write(
        &mut self,
        sensor: usize,
        input: &BagCloud,
        frame: Option<&Segmentation>,
        _: &FrameCounts,
    ) -> Result<()> {
        let frame = frame.context("--use-labels writes files, not a bag")?;
        let SensorOutputs { products, output_frame } = &self.sensors[sensor];
        let moved = output_frame.as_ref().map(|name| input.header.with_frame_id(name));
        let header = moved.as_ref().unwrap_or(&input.header);
        // All are built before any is written, so that a refused cloud adds nothing.
        let mut messages = Vec::new();
        for (product, channel) in products {
            match product {
                Product::Segmentation => frame.write_labelled(&input.cloud, &mut self.cloud)?,
                Product::Visualization => frame.write_visualization(&mut self.cloud),
                Product::Filtered => frame.write_filtered(&input.cloud, &mut self.cloud)?,
            }
            messages.push(input.message.with_cloud(channel, header, &self.cloud));
        }
        messages.into_iter().try_for_each(|message| self.copy(&Record::Message(message)))
    }

    fn lost(&self) -> Option<String> {
        let left_out = self.writer.left_out().iter();
        let parts = left_out.map(|(topic, count)| format!("{count} ROS 1 message(s) on {topic}"));
        parts.reduce(|all, part| format!("{all}, {part}"))
    }

    fn finish(self: Box<Self>, provenance: Provenance) -> Result<PathBuf> {
        Ok(self.output.finish_bag(self.writer, provenance)?)
    }
}
