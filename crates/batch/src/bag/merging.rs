//! The merged clouds of a bag: which frame they are in, and what they lack.

use std::collections::BTreeMap;

use frnet_core::Transforms;
use frnet_io::{Bag, BagTransforms};
use frnet_runtime::Merged;

use crate::batch::Batch;
use crate::warnings::warn_once;

/// The frame of the first sensor's clouds, if `merge.frame` is not set and nothing joins any sensor
/// to its default. `topics` are by sensor. The bag is read only as far as that takes.
pub fn frame_without_vehicle<'a>(
    batch: &Batch,
    bag: &Bag,
    topics: &[Option<&str>],
    transforms_of: impl Fn(usize) -> &'a BagTransforms,
) -> Option<String> {
    let parameters = &batch.spec.parameters;
    let has_extrinsics = batch.sensors.iter().any(|it| it.settings.frames.extrinsics.is_some());
    if has_extrinsics || parameters.is_set("merge.frame") {
        return None;
    }
    let mut first_frame = None;
    for (sensor, topic) in topics.iter().enumerate() {
        let Some(topic) = topic else { continue };
        let mut tree = transforms_of(sensor).clone();
        let frame = bag.messages().map_while(Result::ok).find_map(|message| {
            tree.observe(&message);
            let cloud = (message.channel.topic == *topic).then(|| message.cloud());
            Some(cloud?.ok()?.0.frame_id)
        });
        let Some(frame) = frame else { continue };
        if tree.latest(&frame, &parameters.merge_frame).is_some() {
            return None;
        }
        first_frame.get_or_insert(frame);
    }
    first_frame
}

#[derive(Default)]
pub struct Merging {
    pub written: u64,
    /// Clouds that came to the merger, and those that left it in a merged cloud.
    pub offered: u64,
    merged: u64,
    /// By sensor, the merged clouds that lack it.
    incomplete: BTreeMap<usize, u64>,
    uncompensated: u64,
}

impl Merging {
    pub fn count(&mut self, batch: &Batch, merged: &Merged) {
        self.written += 1;
        self.merged += (batch.sensors.len() - merged.missing.len()) as u64;
        for missing in &merged.missing {
            *self.incomplete.entry(missing.sensor).or_default() += 1;
            let name = batch.sensors[missing.sensor].name();
            warn_once(&format!("some merged clouds lack `{name}`: {}", missing.reason));
        }
        if merged.repeats_stamp {
            warn_once(&format!("the merged clouds may be stale: {}", Merged::REPEATED_STAMP));
        }
        if let Some(missing) = &merged.missing_motion {
            self.uncompensated += 1;
            warn_once(&format!("merging without removing the vehicle's motion: {missing}"));
        }
    }

    /// In words that follow "lost".
    pub fn losses(&self, batch: &Batch) -> Vec<String> {
        let written = self.written;
        let lacking = |(&sensor, count): (&usize, _)| {
            format!("`{}` in {count} of {written} merged cloud(s)", batch.sensors[sensor].name())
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
