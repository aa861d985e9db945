//! The one pass over a bag: copies each record, and takes each sensor's clouds through a vehicle.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use frnet_io::{Bag, BagTransforms, Message, Record};
use frnet_runtime::{Demand, Engine, Event, Labelled, Notice, Refusal, Refused, Vehicle};

use super::merging::Merging;
use super::sink::{BagCloud, Delivery};
use crate::batch::Batch;
use crate::warnings::warn_once;
use crate::work::Item;

struct Replay<'a, 'b> {
    batch: &'a Batch,
    /// By sensor. One whose topic the bag lacks has none.
    topics: &'a [Option<String>],
    vehicle: Vehicle<Rc<BagCloud>>,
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
        settings.publish_interpolated &= delivery.holds_interpolated(&settings);
        streams.push(engine.stream(settings)?);
    }
    let demand = merging.as_ref().map_or(Demand::default(), |merging| merging.demand);
    let vehicle = Vehicle::merging(streams, &batch.spec.parameters, demand);
    let mut replay = Replay { batch, topics, vehicle, transforms, merging, delivery };
    let read = bag.records().try_for_each(|record| replay.take(record?));
    read.and(replay.handle_all(Vehicle::finish))
}

type BagEvent = Event<Rc<BagCloud>>;

impl Replay<'_, '_> {
    fn take(&mut self, record: Record) -> Result<()> {
        if let Record::Message(message) = &record {
            self.handle_all(|vehicle| vehicle.poll(Duration::from_nanos(message.log_time)))?;
        }
        self.delivery.copy(&record)?;
        let Record::Message(message) = record else { return Ok(()) };
        self.transforms.observe(&message);
        let sensors = self.sensors_of(&message);
        if sensors.is_empty() {
            return Ok(());
        }
        let Some(input) = self.delivery.decode(message) else { return Ok(()) };
        for sensor in sensors {
            self.merging.iter_mut().for_each(|merging| merging.offered += 1);
            self.vehicle.push(sensor, Rc::clone(&input), &self.transforms);
            self.handle_all(Vehicle::poll_sensors)?;
        }
        Ok(())
    }

    fn sensors_of(&self, message: &Message) -> Vec<usize> {
        let channel = &message.channel;
        let listens = |&sensor: &usize| self.topics[sensor].as_ref() == Some(&channel.topic);
        (0..self.topics.len()).filter(listens).filter(|_| channel.holds_clouds()).collect()
    }

    fn handle_all(
        &mut self,
        next: impl Fn(&mut Vehicle<Rc<BagCloud>>) -> Option<BagEvent>,
    ) -> Result<()> {
        while let Some(event) = next(&mut self.vehicle) {
            self.handle(event)?;
        }
        Ok(())
    }

    fn handle(&mut self, event: BagEvent) -> Result<()> {
        match event {
            // A blind cloud is refused on delivery, which tells where its points went.
            Event::Labelled(Labelled { sensor, sweep, result, .. })
            | Event::Refused(Refused {
                cause: Refusal::Blind,
                sensor,
                sweep,
                result: Some(result),
                ..
            }) => {
                self.delivery.deliver(sensor, &sweep, Some(&result))?;
                self.vehicle.stream(sensor).recycle(result);
            }
            Event::Refused(Refused { cause: Refusal::Failed(error), .. }) => bail!(error),
            Event::Refused(Refused { sweep, cause, .. }) => {
                self.delivery.refuse(&sweep.message, &cause.to_string());
            }
            Event::Merged(merged) => {
                if let Some(merging) = &mut self.merging {
                    merging.write(&merged, self.vehicle.now(), self.delivery)?;
                }
            }
            Event::Notice { sensor, notice } => self.warn(sensor, &notice),
        }
        Ok(())
    }

    fn warn(&self, sensor: usize, notice: &Notice) {
        warn_once(&match notice {
            Notice::Uncropped { frame_id, vehicle_frame } => {
                let cause = match self.transforms.is_empty() {
                    true => "the bag has no /tf_static or /tf to join",
                    false => "the bag's /tf_static and /tf never join",
                };
                format!(
                    "{cause} {frame_id:?} to {vehicle_frame:?}, so its clouds stay uncropped; give \
                     --extrinsics to crop them, or --no-crop"
                )
            }
            Notice::TooLateToMerge => format!(
                "clouds of `{}` were recorded too long after the others' to be merged; raise \
                 merge.timeout_ms",
                self.batch.sensors[sensor].lidar.name.as_deref().unwrap_or_default()
            ),
            Notice::NoMergeTransform(_) => {
                format!("{notice}, or set that sensor's extrinsics or another merge.frame")
            }
            Notice::LeftOut(_) => return,
        });
    }
}
