//! Where a bag's labelled clouds go, and the count of those that got there.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, bail};
use frnet_core::{Cloud, Error, Segmentation, Settings};
use frnet_io::{FrameCounts, Header, Message, PlaceInBag, Provenance, Record};
use frnet_runtime::AsSweep;

use crate::batch::Batch;
use crate::file::Labelled;
use crate::spec::Progress;

/// Refused clouds beyond this many are only counted.
const MAX_REFUSALS_LOGGED: u64 = 10;

/// A cloud of the input, decoded once.
pub struct BagCloud {
    pub message: Message,
    pub header: Header,
    pub cloud: Cloud<'static>,
    pub place: PlaceInBag,
}

impl AsSweep for BagCloud {
    fn cloud(&self) -> Cow<'_, Cloud<'_>> {
        Cow::Borrowed(&self.cloud)
    }

    fn header(&self) -> Option<(Cow<'_, str>, i64)> {
        Some((self.header.frame_id.as_str().into(), self.header.stamp_ns()))
    }
}

pub trait Sink {
    /// Every record of the input comes here, before any labels that belong to it.
    fn copy(&mut self, _record: &Record) -> Result<()> {
        Ok(())
    }

    /// `sensor` is an index into the batch's. `frame` is `None` if the labels are the cloud's own.
    fn write(
        &mut self,
        sensor: usize,
        input: &BagCloud,
        frame: Option<&Segmentation>,
        counts: &FrameCounts,
    ) -> Result<()>;

    /// Whether a sensor's interpolated points can reach the output. If not, they need no labels.
    fn holds_interpolated(&self, _settings: &Settings) -> bool {
        true
    }

    /// What it was given and could not hold, in words that follow "lost".
    fn lost(&self) -> Option<String> {
        None
    }

    /// Closes the output, and says where it is.
    fn finish(self: Box<Self>, provenance: Provenance) -> Result<PathBuf>;
}

/// Passes clouds to a sink, keeping the counts and the progress bar.
pub struct Delivery<'a> {
    batch: &'a Batch,
    sink: &'a mut dyn Sink,
    advance: Progress,
    /// By topic, how many clouds have been read.
    read: HashMap<String, u64>,
    frames: Vec<FrameCounts>,
    refused: u64,
}

impl<'a> Delivery<'a> {
    pub fn new(batch: &'a Batch, sink: &'a mut dyn Sink, expected_frames: u64) -> Self {
        let advance = (batch.spec.observer.begin)(expected_frames, "frames");
        Self { batch, sink, advance, read: HashMap::new(), frames: Vec::new(), refused: 0 }
    }

    pub fn copy(&mut self, record: &Record) -> Result<()> {
        self.sink.copy(record)
    }

    pub fn holds_interpolated(&self, settings: &Settings) -> bool {
        self.sink.holds_interpolated(settings)
    }

    /// Numbers a cloud message and decodes it. One that is malformed is counted as refused.
    pub fn decode(&mut self, message: Message) -> Option<Rc<BagCloud>> {
        let topic = message.channel.topic.clone();
        let read = self.read.entry(topic.clone()).or_default();
        let frame = std::mem::replace(read, *read + 1);
        match message.cloud() {
            Ok((header, cloud)) => {
                let cloud =
                    Cloud { data: cloud.data.into_owned().into(), fields: cloud.fields, ..cloud };
                let place = PlaceInBag { topic, frame, stamp_ns: header.stamp_ns() };
                Some(Rc::new(BagCloud { message, header, cloud, place }))
            }
            Err(cause) => {
                self.refuse(&message, &cause.to_string());
                None
            }
        }
    }

    /// A cloud with no point left, or that its output cannot hold, is refused. Any other failure
    /// stops the bag.
    pub fn deliver(
        &mut self,
        sensor: usize,
        input: &BagCloud,
        frame: Option<&Segmentation>,
    ) -> Result<()> {
        let settings = &self.batch.sensors[sensor].settings;
        let written =
            Labelled { settings, input: &input.cloud, frame }.counts().and_then(|counts| {
                // An empty result would pass for a clear view.
                if let Some(loss) = frame.and(counts.loss()) {
                    bail!(Error::Cloud(format!("lost {loss}")));
                }
                let counts = FrameCounts { place: Some(input.place.clone()), ..counts };
                self.sink.write(sensor, input, frame, &counts).map(|()| counts)
            });
        match written {
            Ok(counts) => {
                self.frames.push(counts);
                (self.advance)();
            }
            Err(error) if is_fault_of_cloud(&error) => {
                self.refuse(&input.message, &format!("{error:#}"));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The counts of each frame that was written, and how many were refused.
    pub fn finish(self) -> (Vec<FrameCounts>, u64) {
        (self.frames, self.refused)
    }

    pub fn refuse(&mut self, message: &Message, cause: &str) {
        self.refused += 1;
        (self.advance)();
        if self.refused <= MAX_REFUSALS_LOGGED {
            log::warn!(
                "leaving without labels the cloud on {} recorded at {} ns: {cause}",
                frnet_io::printable(&message.channel.topic),
                message.log_time
            );
        }
    }
}

fn is_fault_of_cloud(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Cloud(_)))
}
