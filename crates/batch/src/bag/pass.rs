//! The one pass over a bag: copies each record, takes each sensor's clouds through a vehicle, and
//! counts those that reach the output.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use frnet_core::{Cloud, Error, PlacementReport, Segmentation};
use frnet_io::{
    Bag, BagTransforms, FrameCounts, Header, Message, PlaceInBag, Record, Sweep, printable,
};
use frnet_runtime::{AsSweep, Engine, Event, Labelled, Notice, Refusal, Refused, Vehicle};

use super::ahead::ReadAhead;
use super::copy::BagCopy;
use super::frames::FrameFolder;
use super::merging::frame_without_vehicle;
use crate::batch::Batch;
use crate::drive::{Driven, Labels};
use crate::driving::Run;
use crate::file;
use crate::spec::Progress;
use crate::warnings::warn_once;
use crate::work::Item;

/// Refused clouds beyond this many are only counted.
const MAX_REFUSALS_LOGGED: u64 = 10;

/// A cloud of the input, decoded once.
#[derive(Clone)]
pub struct BagCloud {
    message: Message,
    header: Header,
    cloud: Cloud<'static>,
    place: PlaceInBag,
}

impl AsSweep for BagCloud {
    fn cloud(&self) -> Cow<'_, Cloud<'_>> {
        Cow::Borrowed(&self.cloud)
    }

    fn header(&self) -> Option<(Cow<'_, str>, i64)> {
        Some((self.header.frame_id.as_str().into(), self.header.stamp_ns()))
    }
}

type BagVehicle = Vehicle<Rc<BagCloud>>;

/// The transforms of each sensor. Sensors under one namespace share theirs, which are then read once.
#[derive(Default)]
pub struct Trees {
    distinct: Vec<BagTransforms>,
    by_sensor: Vec<usize>,
}

impl Trees {
    /// For the next sensor.
    pub fn push(&mut self, tree: BagTransforms) {
        let known = self.distinct.iter().position(|known| known.serves(&tree));
        self.by_sensor.push(known.unwrap_or(self.distinct.len()));
        self.distinct.extend(known.is_none().then_some(tree));
    }

    fn of(&self, sensor: usize) -> &BagTransforms {
        &self.distinct[self.by_sensor[sensor]]
    }
}

/// Where the labelled clouds go.
pub enum Sink<'a> {
    Copy(Box<BagCopy>),
    Frames(Box<FrameFolder<'a>>),
}

pub struct Pass<'a> {
    pub batch: &'a Batch,
    /// By sensor. One whose topic the bag lacks has none.
    pub topics: &'a [Option<&'a str>],
    pub transforms: Trees,
    pub sink: Sink<'a>,
    pub advance: Progress,
    /// By topic, how many clouds have been read.
    pub read: HashMap<String, u64>,
    /// Those that were written.
    pub frames: Vec<FrameCounts>,
    /// By sensor, that of its first frame.
    pub placements: BTreeMap<usize, PlacementReport>,
    pub refused: u64,
    /// Whether a placement turned out wrong after frames had been labelled by it.
    pub was_misplaced: bool,
    /// Whether a sensor's first cloud had times for its points, and its output has not.
    pub dropped_times: bool,
    /// It reads the bag a second time, ahead of this pass, so that no record has to wait in memory.
    pub drive: Option<Run<'a>>,
}

impl Pass<'_> {
    /// `--use-labels`, for a bag that was labelled earlier.
    pub fn use_labels(&mut self, bag: &Bag) -> Result<()> {
        bag.messages().try_for_each(|message| match self.decode(message?) {
            Some((input, _)) if self.drive.is_none() => self.deliver(0, &input, None),
            Some((input, _)) => match self.driven(0, &input)?.arrival.labels {
                Labels::Own(cloud) => {
                    let BagCloud { message, header, place, .. } = Rc::unwrap_or_clone(input);
                    self.deliver(0, &BagCloud { message, header, cloud, place }, None)
                }
                Labels::Model(frame) => self.deliver(0, &input, Some(&frame)),
                Labels::Refused(cause) => {
                    self.refuse(&input.message, cause);
                    Ok(())
                }
            },
            None => Ok(()),
        })
    }

    pub fn label_clouds(&mut self, bag: &Bag, item: &Item, engines: &[Engine]) -> Result<()> {
        let batch = self.batch;
        let streams = batch.sensors.iter().zip(engines);
        let streams =
            streams.map(|(sensor, engine)| engine.stream(batch.stream_settings(sensor, item)));
        let demand =
            if let Sink::Copy(_) = self.sink { batch.spec.demand() } else { Default::default() };
        let mut parameters = batch.spec.parameters.clone();
        if demand.any()
            && let Some(frame) =
                frame_without_vehicle(batch, bag, self.topics, |sensor| self.transforms.of(sensor))
        {
            log::info!(
                "no transform leads to `{}`, so the merged clouds are in `{}`",
                parameters.merge_frame,
                printable(&frame)
            );
            parameters.merge_frame = frame;
        }
        let mut vehicle = Vehicle::merging(streams.collect::<Result<_, _>>()?, &parameters, demand);
        let mut records = ReadAhead::new(bag.records());
        let mut read = Ok(());
        while read.is_ok()
            && let Some(record) = records.next()
        {
            read =
                record.map_err(From::from).and_then(|it| self.take(&mut vehicle, it, &mut records));
        }
        read.and(self.handle_all(&mut vehicle, Vehicle::finish))
    }

    /// Settles a sensor's placement on its first cloud, and on as many later ones as that takes.
    fn settle(
        &self,
        vehicle: &mut BagVehicle,
        sensor: usize,
        first: &BagCloud,
        later: &mut ReadAhead<impl Iterator<Item = frnet_io::Result<Record>>>,
    ) {
        let transforms = self.transforms.of(sensor);
        if vehicle.look_ahead(sensor, first, transforms) {
            later.preview(|message| {
                let is_own = message.channel.topic == first.place.topic;
                let Some(Ok((header, cloud))) = is_own.then(|| message.owned_cloud()) else {
                    return true;
                };
                let sweep = (cloud, Some((header.frame_id.clone(), header.stamp_ns())));
                vehicle.look_ahead(sensor, &sweep, transforms)
            });
        }
        vehicle.settle(sensor, None::<Cloud>, transforms);
    }

    fn take(
        &mut self,
        vehicle: &mut BagVehicle,
        record: Record,
        later: &mut ReadAhead<impl Iterator<Item = frnet_io::Result<Record>>>,
    ) -> Result<()> {
        if let Record::Message(message) = &record {
            let now = Duration::from_nanos(message.log_time);
            self.handle_all(vehicle, |vehicle| vehicle.poll(now))?;
        }
        if let Sink::Copy(copy) = &mut self.sink {
            copy.writer.write(&record)?;
        }
        let Record::Message(message) = record else { return Ok(()) };
        self.transforms.distinct.iter_mut().for_each(|tree| tree.observe(&message));
        let Some((input, sensors)) = self.decode(message) else { return Ok(()) };
        for sensor in sensors {
            if let Sink::Copy(copy) = &mut self.sink {
                copy.merging.offered += 1;
            }
            if self.drive.is_some() {
                self.take_from_drive(vehicle, sensor, &input)?;
                continue;
            }
            if input.place.frame == 0 && self.drive.is_none() {
                self.settle(vehicle, sensor, &input, later);
            }
            vehicle.push(sensor, Rc::clone(&input), self.transforms.of(sensor));
            self.handle_all(vehicle, Vehicle::poll_sensors)?;
        }
        Ok(())
    }

    /// What the drive has made of this cloud.
    fn driven(&mut self, sensor: usize, input: &BagCloud) -> Result<Driven<Rc<Sweep>>> {
        let next = self.drive.as_mut().map(Run::next).transpose()?.flatten();
        let is_it = |Driven { arrival, .. }: &Driven<_>| {
            // A repeated cloud is refused, under a stamp of its own.
            (arrival.sensor, arrival.frame) == (sensor, input.place.frame)
                && (arrival.stamp_ns == input.place.stamp_ns
                    || matches!(arrival.labels, Labels::Refused(_)))
        };
        next.filter(is_it).context("the bag changed while it was read; wait for its recorder")
    }

    fn take_from_drive(
        &mut self,
        vehicle: &mut BagVehicle,
        sensor: usize,
        input: &Rc<BagCloud>,
    ) -> Result<()> {
        let Driven { arrival, objects, pose, .. } = self.driven(sensor, input)?;
        let outcome = match arrival.labels {
            Labels::Model(frame) => Ok(*frame),
            Labels::Refused(cause) => Err(cause),
            Labels::Own(_) => bail!("--use-labels runs no model"),
        };
        vehicle.push_labelled(sensor, Rc::clone(input), outcome, self.transforms.of(sensor));
        self.handle_all(vehicle, Vehicle::poll_sensors)?;
        let Sink::Copy(copy) = &mut self.sink else { return Ok(()) };
        let BagCloud { message, header, .. } = &**input;
        copy.write_objects(sensor, (&objects, pose), self.batch.classes(), message, header)
    }

    /// The cloud in a message, and the sensors that listen to it. A malformed one is refused.
    fn decode(&mut self, message: Message) -> Option<(Rc<BagCloud>, Vec<usize>)> {
        let topic = message.channel.topic.as_str();
        let sensors =
            Vec::from_iter((0..self.topics.len()).filter(|&k| self.topics[k] == Some(topic)));
        if sensors.is_empty() || !message.channel.holds_clouds() {
            return None;
        }
        let read = self.read.entry(topic.into()).or_default();
        let frame = std::mem::replace(read, *read + 1);
        let decoded = message.owned_cloud();
        let (header, cloud) = decoded.inspect_err(|cause| self.refuse(&message, cause)).ok()?;
        let place = PlaceInBag { topic: topic.into(), frame, stamp_ns: header.stamp_ns() };
        Some((Rc::new(BagCloud { message, header, cloud, place }), sensors))
    }

    fn handle_all(
        &mut self,
        vehicle: &mut BagVehicle,
        next: impl Fn(&mut BagVehicle) -> Option<Event<Rc<BagCloud>>>,
    ) -> Result<()> {
        while let Some(event) = next(vehicle) {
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
                    self.deliver(sensor, &sweep, Some(&result))?;
                    vehicle.stream(sensor).recycle(result);
                }
                Event::Refused(Refused { cause: Refusal::Failed(error), .. }) => bail!(error),
                Event::Refused(Refused { sweep, cause, .. }) => self.refuse(&sweep.message, cause),
                Event::Merged(merged) => {
                    if let Sink::Copy(copy) = &mut self.sink {
                        let frame = &vehicle.merge_settings().frame;
                        copy.write_merged(self.batch, &merged, frame, vehicle.now())?;
                    }
                }
                Event::Notice { sensor, notice } => self.warn(sensor, &notice),
            }
        }
        Ok(())
    }

    /// A cloud with no point left, or that its output cannot hold, is refused. Any other failure
    /// stops the bag. `frame` is `None` if the labels are the cloud's own.
    fn deliver(
        &mut self,
        sensor: usize,
        input: &BagCloud,
        frame: Option<&Segmentation>,
    ) -> Result<()> {
        let settings = &self.batch.sensors[sensor].settings;
        let labelled = file::Labelled { settings, input: &input.cloud, frame };
        let written = labelled.counts().and_then(|counts| {
            // An empty result would pass for a clear view.
            if let Some(loss) = frame.and(counts.loss()) {
                bail!(Error::Cloud(format!("lost {loss}")));
            }
            let counts = FrameCounts { place: Some(input.place.clone()), ..counts };
            match &mut self.sink {
                Sink::Copy(copy) => copy.write(sensor, labelled, &input.message, &input.header)?,
                Sink::Frames(folder) => folder.write(sensor, labelled, &input.place, &counts)?,
            }
            Ok(counts)
        });
        match written {
            Ok(counts) => {
                self.frames.push(counts);
                if let Some(frame) = frame {
                    self.dropped_times |=
                        !self.placements.contains_key(&sensor) && labelled.drops_times();
                    self.placements.entry(sensor).or_insert_with(|| frame.placement().clone());
                    self.was_misplaced |= frame.pose_warning().is_some();
                }
                (self.advance)();
            }
            Err(error) if matches!(error.downcast_ref(), Some(Error::Cloud(_))) => {
                self.refuse(&input.message, format!("{error:#}"));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn refuse(&mut self, message: &Message, cause: impl std::fmt::Display) {
        self.refused += 1;
        (self.advance)();
        if self.refused <= MAX_REFUSALS_LOGGED {
            log::warn!(
                "leaving without labels the cloud on {} recorded at {} ns: {cause}",
                printable(&message.channel.topic),
                message.log_time
            );
        }
    }

    fn warn(&self, sensor: usize, notice: &Notice) {
        warn_once(&match notice {
            Notice::Uncropped { frame_id, vehicle_frame } => {
                let cause = match self.transforms.of(sensor).is_empty() {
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
                self.batch.sensors[sensor].name()
            ),
            Notice::NoMergeTransform(_) => {
                format!("{notice}, or set that sensor's extrinsics or another merge.frame")
            }
            Notice::LeftOut(_) => return,
        });
    }
}
