//! The one pass over a bag: reads each record, places each sensor's clouds, and has them labelled.

use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::Result;
use frnet_core::{Error, MissingTransform, Placement};
use frnet_io::{Bag, BagTransforms, Message, Record};
use frnet_runtime::{Engine, InFlight};

use super::merging::{MergeClaim, Merging};
use super::sink::{BagCloud, Delivery};
use crate::batch::Batch;
use crate::warnings::warn_once;
use crate::work::Item;

/// What a frame carries through the engine.
type Tag = (Rc<BagCloud>, Option<MergeClaim>);

struct Pass<'a, 'b> {
    batch: &'a Batch,
    /// By sensor. One whose topic the bag lacks has none.
    topics: &'a [Option<String>],
    /// Likewise.
    frames: Vec<InFlight<'a, Tag>>,
    /// The sensor of each frame in flight, oldest first.
    order: VecDeque<usize>,
    /// The most frames in flight, of all sensors together, so that none waits long for its turn.
    depth: usize,
    transforms: BagTransforms,
    merging: Option<&'a mut Merging>,
    delivery: &'a mut Delivery<'b>,
}

/// Hands `delivery` every record, and the labels of each cloud on the sensors' `topics`.
pub fn label_clouds(
    (batch, item): (&Batch, &Item),
    bag: &Bag,
    transforms: BagTransforms,
    topics: &[Option<String>],
    engines: &[Engine],
    merging: Option<&mut Merging>,
    delivery: &mut Delivery,
) -> Result<()> {
    let mut streams = Vec::new();
    for (sensor, engine) in batch.sensors.iter().zip(engines) {
        let mut settings = sensor.settings_for(item);
        settings.keep_entropy = batch.spec.segmented;
        if let Some(warning) = settings.segmented_warning().filter(|_| batch.spec.segmented) {
            log::warn!("{warning}");
        }
        settings.publish_interpolated &= delivery.holds_interpolated(&settings);
        streams.push(engine.stream(settings)?);
    }
    let mut pass = Pass {
        batch,
        topics,
        frames: streams.iter_mut().map(|stream| stream.in_flight()).collect(),
        order: VecDeque::new(),
        depth: engines.iter().map(Engine::depth).min().unwrap_or(1),
        transforms,
        merging,
        delivery,
    };
    let read = bag.records().try_for_each(|record| pass.take(record?));
    read.and(pass.finish())
}

impl Pass<'_, '_> {
    fn take(&mut self, record: Record) -> Result<()> {
        if let (Record::Message(message), Some(merging)) = (&record, &mut self.merging) {
            merging.write_due(message.log_time, self.delivery)?;
        }
        self.delivery.copy(&record)?;
        let Record::Message(message) = record else { return Ok(()) };
        self.transforms.observe(&message);
        let sensors = self.sensors_of(&message);
        if sensors.is_empty() {
            return Ok(());
        }
        let Some(input) = self.delivery.decode(message) else { return Ok(()) };
        sensors.into_iter().try_for_each(|sensor| self.submit(sensor, &input))
    }

    fn sensors_of(&self, message: &Message) -> Vec<usize> {
        let channel = &message.channel;
        let listens = |&sensor: &usize| self.topics[sensor].as_ref() == Some(&channel.topic);
        (0..self.topics.len()).filter(listens).filter(|_| channel.holds_clouds()).collect()
    }

    /// Submits a cloud, and delivers results until there is room for the next one.
    fn submit(&mut self, sensor: usize, input: &Rc<BagCloud>) -> Result<()> {
        let frames = &self.batch.sensors[sensor].settings.frames;
        let claim = self
            .merging
            .as_mut()
            .and_then(|merging| merging.arrived(sensor, frames, &self.transforms, input));
        let tag = (Rc::clone(input), claim);
        let submitted = match self.place(sensor, input) {
            Ok(placement) => self.frames[sensor].submit(&input.cloud, placement, tag),
            Err(missing) => Err((tag, Error::Cloud(missing.to_string()))),
        };
        match submitted {
            Ok(()) => self.order.push_back(sensor),
            Err((tag, error)) => self.refuse_or_stop(tag, error)?,
        }
        while self.order.len() >= self.depth {
            self.deliver_oldest()?;
        }
        Ok(())
    }

    /// Unlike the node, this labels a cloud that it can never crop.
    fn place(&self, sensor: usize, input: &BagCloud) -> Result<Placement, MissingTransform> {
        let frames = &self.batch.sensors[sensor].settings.frames;
        let frame_id = &input.header.frame_id;
        let placement = frames.place(&self.transforms, frame_id, input.header.stamp_ns())?;
        if placement.missing_for_box().is_some_and(|missing| !missing.is_connected()) {
            let cause = match self.transforms.is_empty() {
                true => "the bag has no /tf_static or /tf to join",
                false => "the bag's /tf_static and /tf never join",
            };
            warn_once(&format!(
                "{cause} {frame_id:?} to {:?}, so its clouds stay uncropped; give --extrinsics to \
                 crop them, or --no-crop",
                frames.vehicle_frame
            ));
        }
        Ok(placement)
    }

    fn deliver_oldest(&mut self) -> Result<()> {
        let Some(sensor) = self.order.pop_front() else { return Ok(()) };
        match self.frames[sensor].finish() {
            Some(((input, claim), Ok(frame))) => {
                self.delivery.deliver(sensor, &input, Some(&frame))?;
                if let Some((merging, claim)) = self.merging.as_mut().zip(claim) {
                    merging.labelled(claim, &input, &frame);
                }
                self.frames[sensor].recycle(frame);
                Ok(())
            }
            Some((tag, Err(error))) => self.refuse_or_stop(tag, error),
            None => Ok(()),
        }
    }

    /// After a fault of one cloud, the next may be fine.
    fn refuse_or_stop(&mut self, (input, claim): Tag, error: Error) -> Result<()> {
        if let Some((merging, claim)) = self.merging.as_mut().zip(claim) {
            merging.lost(&claim, &error.to_string());
        }
        let Error::Cloud(cause) = error else { return Err(error.into()) };
        self.delivery.refuse(&input.message, &cause);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        while !self.order.is_empty() {
            self.deliver_oldest()?;
        }
        self.merging.as_mut().map_or(Ok(()), |merging| merging.write_rest(self.delivery))
    }
}
