//! `--obstacles` and `--segmented`: the merged clouds of a bag, on the clock of its recorder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use frnet_core::{Cloud, Frames, MergedPoints, Segmentation, Transforms};
use frnet_io::{Channel, Header, Message, Record};
use frnet_runtime::{MergePlacement, MergeSettings, MergeTicket, Merged, Merger};

use super::sink::{BagCloud, Delivery};
use crate::batch::Batch;
use crate::spec::Spec;
use crate::warnings::warn_once;

/// More than any backend has in flight, so that no cloud of a bag is given up as too slow.
const QUEUE_DEPTH: usize = 16;

type Writer = fn(&MergedPoints, &mut Cloud<'_>);

/// The merged clouds that the options ask for, each with its topic.
pub fn products(options: &Spec) -> Vec<(Writer, String)> {
    let all: [(_, Writer, _); 2] = [
        (options.obstacles, MergedPoints::write_obstacles, "obstacles"),
        (options.segmented, MergedPoints::write_segmented, "segmented"),
    ];
    let wanted = all.into_iter().filter(|(is_wanted, ..)| *is_wanted);
    wanted.map(|(_, write, name)| (write, format!("{}/{name}", options.namespace()))).collect()
}

/// A cloud's place in the merged clouds, while it is labelled.
pub struct MergeClaim {
    ticket: MergeTicket,
    placement: MergePlacement,
}

pub struct Merging {
    settings: MergeSettings,
    merger: Merger,
    names: Vec<String>,
    products: Vec<(Writer, Arc<Channel>)>,
    /// Reused between frames, to avoid allocating.
    cloud: Cloud<'static>,
    /// The latest time at which a message was recorded.
    now_ns: u64,
    written: u64,
    /// Clouds that came to the merger, and those that left it in a merged cloud.
    offered: u64,
    merged: u64,
    /// By sensor, the merged clouds that lack it.
    incomplete: BTreeMap<usize, u64>,
    uncompensated: u64,
}

impl Merging {
    /// `None` unless a merged cloud is wanted.
    pub fn new(batch: &Batch) -> Option<Self> {
        let products = products(&batch.spec);
        let sensors = batch.sensors.len();
        let settings = MergeSettings::new(&batch.spec.parameters, sensors);
        (!products.is_empty()).then(|| Self {
            merger: Merger::new(&settings, sensors, QUEUE_DEPTH),
            settings,
            names: batch
                .sensors
                .iter()
                .map(|sensor| sensor.lidar.name.clone().unwrap_or_default())
                .collect(),
            products: products
                .into_iter()
                .map(|(write, topic)| (write, Channel::for_clouds(topic)))
                .collect(),
            cloud: Cloud::default(),
            now_ns: 0,
            written: 0,
            offered: 0,
            merged: 0,
            incomplete: BTreeMap::new(),
            uncompensated: 0,
        })
    }

    /// `None` if the cloud cannot be merged, which is reported.
    pub fn arrived(
        &mut self,
        sensor: usize,
        frames: &Frames,
        transforms: &dyn Transforms,
        input: &BagCloud,
    ) -> Option<MergeClaim> {
        self.offered += 1;
        let stamp_ns = input.header.stamp_ns();
        let Some(ticket) = self.merger.arrived(sensor, stamp_ns, Duration::from_nanos(self.now_ns))
        else {
            warn_once(&format!(
                "clouds of `{}` were recorded too long after the others' to be merged; raise merge.timeout_ms",
                self.names[sensor]
            ));
            return None;
        };
        match self.settings.place(frames, transforms, &input.header.frame_id, stamp_ns) {
            Ok(placement) => Some(MergeClaim { ticket, placement }),
            Err(missing) => {
                let reason =
                    format!("{missing}, or set that sensor's extrinsics or another merge.frame");
                warn_once(&format!("leaving clouds out of the merged ones: {reason}"));
                self.merger.lost(ticket, &reason);
                None
            }
        }
    }

    pub fn labelled(&mut self, claim: MergeClaim, input: &BagCloud, frame: &Segmentation) {
        match claim.placement.contribution(&input.cloud, frame) {
            Ok(contribution) => drop(self.merger.labelled(claim.ticket, contribution)),
            Err(error) => self.merger.lost(claim.ticket, &error.to_string()),
        }
    }

    pub fn lost(&mut self, claim: &MergeClaim, reason: &str) {
        self.merger.lost(claim.ticket, reason);
    }

    /// Writes what is due before a message that was recorded at this time.
    pub fn write_due(&mut self, log_time: u64, delivery: &mut Delivery) -> Result<()> {
        self.write_until(Duration::from_nanos(self.now_ns), delivery)?;
        while let Some(deadline) = self.merger.next_deadline(Duration::from_nanos(self.now_ns))
            && deadline < Duration::from_nanos(log_time)
        {
            self.now_ns = deadline.as_nanos() as u64;
            self.write_until(deadline, delivery)?;
        }
        self.now_ns = self.now_ns.max(log_time);
        Ok(())
    }

    /// At the end of the bag, nothing more can come.
    pub fn write_rest(&mut self, delivery: &mut Delivery) -> Result<()> {
        let now = Duration::from_nanos(self.now_ns);
        self.write_until(now.saturating_add(self.settings.timeout), delivery)
    }

    fn write_until(&mut self, now: Duration, delivery: &mut Delivery) -> Result<()> {
        while let Some(merged) = self.merger.pop(now) {
            self.written += 1;
            self.merged += (self.names.len() - merged.missing.len()) as u64;
            for missing in &merged.missing {
                *self.incomplete.entry(missing.sensor).or_default() += 1;
                warn_once(&format!(
                    "some merged clouds lack `{}`: {}",
                    self.names[missing.sensor], missing.reason
                ));
            }
            if merged.repeats_stamp {
                warn_once(&format!("the merged clouds may be stale: {}", Merged::REPEATED_STAMP));
            }
            if let Some(missing) = &merged.missing_motion {
                self.uncompensated += 1;
                warn_once(&format!("merging without removing the vehicle's motion: {missing}"));
            }
            let header = Header::new(merged.stamp_ns, &self.settings.frame);
            for (write, channel) in &self.products {
                write(&merged.points, &mut self.cloud);
                delivery.copy(&Record::Message(Message::from_cloud(
                    channel,
                    self.now_ns,
                    &header,
                    &self.cloud,
                )))?;
            }
        }
        Ok(())
    }

    pub fn has_written(&self) -> bool {
        self.written > 0
    }

    /// What the merged clouds lack, in words that follow "lost".
    pub fn losses(&self) -> Vec<String> {
        let written = self.written;
        let lacking = |(&sensor, count): (&usize, _)| {
            format!("`{}` in {count} of {written} merged cloud(s)", self.names[sensor])
        };
        let mut losses = Vec::from_iter(self.incomplete.iter().map(lacking));
        if self.offered > self.merged {
            losses.push(format!("the merging of {} cloud(s)", self.offered - self.merged));
        }
        if self.uncompensated > 0 {
            losses.push(format!("the motion correction of {} merged cloud(s)", self.uncompensated));
        }
        losses
    }
}
