//! `--obstacles` and `--segmented`: the merged clouds of a bag, on the clock of its recorder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use frnet_core::{Cloud, MergedPoints};
use frnet_io::{Channel, Header, Message, Record};
use frnet_runtime::{Demand, Merged};

use super::sink::Delivery;
use crate::batch::Batch;
use crate::spec::Spec;
use crate::warnings::warn_once;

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

pub struct Merging {
    pub demand: Demand,
    frame: String,
    names: Vec<String>,
    products: Vec<(Writer, Arc<Channel>)>,
    /// Reused between frames, to avoid allocating.
    cloud: Cloud<'static>,
    written: u64,
    /// Clouds that came to the merger, and those that left it in a merged cloud.
    pub offered: u64,
    merged: u64,
    /// By sensor, the merged clouds that lack it.
    incomplete: BTreeMap<usize, u64>,
    uncompensated: u64,
}

impl Merging {
    /// `None` unless a merged cloud is wanted.
    pub fn new(batch: &Batch) -> Option<Self> {
        let products = products(&batch.spec);
        (!products.is_empty()).then(|| Self {
            demand: Demand { obstacles: batch.spec.obstacles, segmented: batch.spec.segmented },
            frame: batch.spec.parameters.merge_frame.clone(),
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
            written: 0,
            offered: 0,
            merged: 0,
            incomplete: BTreeMap::new(),
            uncompensated: 0,
        })
    }

    /// `due` is its time in the bag.
    pub fn write(&mut self, merged: &Merged, due: Duration, delivery: &mut Delivery) -> Result<()> {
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
        let header = Header::new(merged.stamp_ns, &self.frame);
        for (write, channel) in &self.products {
            write(&merged.points, &mut self.cloud);
            let message = Message::from_cloud(channel, due.as_nanos() as u64, &header, &self.cloud);
            delivery.copy(&Record::Message(message))?;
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
