//! A copy of the bag, with the node's clouds after each cloud that was labelled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use frnet_core::{Classes, Cloud, Segmentation};
use frnet_io::{Bag, BagWriter, Channel, DrawnBox, Header, Hooks, Message, Output, Record, Topic};
use frnet_runtime::{Merged, MergedWriter};
use frnet_scene::{Object, Pose};

use super::merging::Merging;
use crate::batch::{Batch, BatchSensor};
use crate::file::Labelled;
use crate::output::refuse_to_replace;
use crate::spec::Spec;
use crate::work::Item;

/// Makes one of a sensor's clouds from its labels and its input.
type SensorWriter = fn(&Segmentation, &Cloud, &mut Cloud<'_>) -> frnet_core::Result<()>;
/// The clouds to add, each with its channel.
type Products<Writer> = Vec<(Writer, Arc<Channel>)>;

/// `all` says of each cloud whether the options ask for it, and gives its topic.
fn wanted<W>(all: Vec<(bool, W, String)>) -> Products<W> {
    let wanted = all.into_iter().filter(|(is_wanted, ..)| *is_wanted);
    wanted.map(|(_, write, topic)| (write, Channel::for_clouds(topic))).collect()
}

fn sensor_products(spec: &Spec, sensor: &BatchSensor) -> Products<SensorWriter> {
    let mut namespace = spec.namespace().to_owned();
    let mut segmentation = spec.output_topic_or_default().to_owned();
    if let Some(name) = &sensor.lidar.name {
        namespace = format!("{namespace}/{name}");
        segmentation = format!("{namespace}/segmentation");
    }
    let visualize: SensorWriter = |frame, _, cloud| {
        frame.write_visualization(cloud);
        Ok(())
    };
    wanted::<SensorWriter>(vec![
        (true, Segmentation::write_labelled, segmentation),
        (spec.visualization, visualize, format!("{namespace}/visualization")),
        (spec.filtered, Segmentation::write_filtered, format!("{namespace}/filtered")),
    ])
}

fn marker_channels(batch: &Batch) -> Vec<Arc<Channel>> {
    let channel = |sensor: &BatchSensor| {
        let name = sensor.lidar.name.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
        Channel::for_boxes(format!("{}{name}/objects", batch.spec.namespace()))
    };
    batch.sensors.iter().filter(|_| batch.spec.drive.objects.is_some()).map(channel).collect()
}

fn drawn(object: &Object, world: &Pose, classes: &Classes) -> DrawnBox {
    let class = usize::from(object.class);
    let velocity = world.inverse().rotate(object.velocity.map(f64::from));
    DrawnBox {
        id: object.id,
        centre: object.in_sweep.translation(),
        rotation: object.in_sweep.quaternion(),
        size: object.size.map(f64::from),
        velocity: object.is_moving.then_some(velocity),
        colour: classes.colours()[class],
        text: format!("{} {}", classes.names()[class], object.id),
    }
}

fn merged_products(spec: &Spec) -> Products<MergedWriter> {
    let product =
        |(name, write, is_wanted)| (is_wanted, write, format!("{}/{name}", spec.namespace()));
    wanted(spec.demand().clouds().map(product).into())
}

pub struct BagCopy {
    pub writer: BagWriter,
    pub output: Output,
    pub merging: Merging,
    by_sensor: Vec<Products<SensorWriter>>,
    merged: Products<MergedWriter>,
    /// By sensor, if `--objects` asks for them.
    markers: Vec<Arc<Channel>>,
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
        let own = batch.sensors.iter().flat_map(|sensor| sensor_products(&batch.spec, sensor));
        let merged = merged_products(&batch.spec).into_iter().map(|(_, channel)| channel);
        for added in own.map(|(_, channel)| channel).chain(merged).chain(marker_channels(batch)) {
            let added = &added.topic;
            ensure!(
                !topics.values().any(|topic| topic.channel.is_on(added) && topic.messages > 0),
                "{} already has messages on {added}; choose another --output-topic",
                item.input.display()
            );
        }
        Ok(())
    }

    pub fn create(batch: &Batch, output: Output) -> Result<Self> {
        Ok(Self {
            writer: output.create_bag(&Hooks::default())?,
            output,
            merging: Merging::default(),
            by_sensor: batch.sensors.iter().map(|it| sensor_products(&batch.spec, it)).collect(),
            merged: merged_products(&batch.spec),
            markers: marker_channels(batch),
            cloud: Cloud::default(),
        })
    }

    /// `message` and `header` are the input's.
    pub fn write(
        &mut self,
        sensor: usize,
        labelled: Labelled,
        message: &Message,
        header: &Header,
    ) -> Result<()> {
        let frame = labelled.frame.context("--use-labels writes files, not a bag")?;
        let output_frame = labelled.settings.frames.output_frame.as_ref();
        let header = header.with_frame_id(output_frame.unwrap_or(&header.frame_id));
        // All are built before any is written, so that a refused cloud adds nothing.
        let mut records = Vec::new();
        for (write, channel) in &self.by_sensor[sensor] {
            write(frame, labelled.input, &mut self.cloud)?;
            records.push(Record::Message(message.with_cloud(channel, &header, &self.cloud)));
        }
        Ok(records.iter().try_for_each(|record| self.writer.write(record))?)
    }

    /// The `objects` of the cloud in `message`, whose frame has the pose `world`.
    pub fn write_objects(
        &mut self,
        sensor: usize,
        (objects, world): (&[Object], Option<Pose>),
        classes: &Classes,
        message: &Message,
        header: &Header,
    ) -> Result<()> {
        let Some(channel) = self.markers.get(sensor) else { return Ok(()) };
        let boxes =
            world.iter().flat_map(|it| objects.iter().map(|object| drawn(object, it, classes)));
        let markers = message.with_boxes(channel, header, &Vec::from_iter(boxes));
        Ok(self.writer.write(&Record::Message(markers))?)
    }

    /// `due` is its time on the clock of the bag's recorder.
    pub fn write_merged(
        &mut self,
        batch: &Batch,
        merged: &Merged,
        frame: &str,
        due: Duration,
    ) -> Result<()> {
        self.merging.count(batch, merged);
        let header = Header::new(merged.stamp_ns, frame);
        for (write, channel) in &self.merged {
            write(&merged.points, &mut self.cloud);
            let message = Message::from_cloud(channel, due.as_nanos() as u64, &header, &self.cloud);
            self.writer.write(&Record::Message(message))?;
        }
        Ok(())
    }
}
