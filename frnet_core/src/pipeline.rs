//! The path of one sweep. The node, the command and every library caller take it.

use std::time::Instant;

use crate::frames::View;
use crate::hints::{Evidence, Hints};
use crate::scan::Scratch;
use crate::{Cloud, Placement, PreparedSweep, Result, Segmentation, Settings};

/// One sensor's settings and buffers, and the stages that come before the network.
#[derive(Debug)]
#[non_exhaustive]
pub struct Preprocessor {
    settings: Settings,
    hints: Hints,
    scratch: Scratch,
    /// Results that were handed back, whose buffers are reused to avoid allocating.
    spare: Vec<Segmentation>,
}

impl Preprocessor {
    /// As many results as a device has in flight, and one that the caller reads.
    const MOST_SPARE: usize = 3;

    pub fn new(settings: Settings) -> Self {
        Self { settings, hints: Hints::default(), scratch: Scratch::default(), spare: Vec::new() }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Starts over with other settings, keeping only the buffers. Warnings are given again.
    pub fn restart(&mut self, settings: Settings) {
        self.settings = settings;
        self.hints = Hints::default();
    }

    /// Whether the next results hold each point's entropy, where the backend can give it.
    pub fn keep_entropy(&mut self, wanted: bool) {
        self.settings.keep_entropy = wanted;
    }

    /// Whether the next results hold the interpolated points. Leaving them out saves the CPU work.
    pub fn keep_interpolated(&mut self, wanted: bool) {
        self.settings.publish_interpolated = wanted;
    }

    /// Takes a cloud as far as the network; [`PreparedSweep`] takes it from there to its labels.
    /// It is cropped if the box is on and the placement has a transform into the vehicle's frame.
    pub fn prepare(
        &mut self,
        cloud: &Cloud,
        placement: impl Into<Placement>,
    ) -> Result<PreparedSweep> {
        self.prepare_placed(cloud, &self.settings.frames.complete(placement.into())?)
    }

    fn prepare_placed(&mut self, cloud: &Cloud, placement: &Placement) -> Result<PreparedSweep> {
        let clock = Instant::now();
        let settings = &self.settings;
        let Settings { sensor, intensity_scale, crop_box, .. } = settings;
        let reader = cloud.reader_with_intensity(settings.intensity_field.as_deref())?;
        let view = View::new(&settings.frames, placement)?;
        let mut result = self.spare.pop().unwrap_or_default();
        let scan = &mut result.scan;

        scan.crop_and_project(
            &reader,
            &view,
            sensor,
            *intensity_scale,
            crop_box.as_ref(),
            &mut self.scratch,
        )?;
        scan.interpolate(sensor, &mut self.scratch);
        scan.sort_into_cells(sensor, &mut self.scratch);
        view.write_outputs(&reader, scan.points(), scan.sources(), &mut result.output_points);
        for hint in self.hints.review(&Evidence { cloud, scan, settings, placement }) {
            match &settings.name {
                Some(name) => log::warn!("{name}: {hint}"),
                None => log::warn!("{hint}"),
            }
        }

        result.view = view;
        result.pose_warning = self.hints.pose_warning().map(str::to_owned);
        result.describe(cloud, settings);
        result.times.preprocess = clock.elapsed();
        Ok(PreparedSweep::new(result, &self.settings))
    }

    /// Hands back a result that is no longer needed, so that a later sweep need not allocate.
    pub fn recycle(&mut self, result: Segmentation) {
        if self.spare.len() < Self::MOST_SPARE {
            self.spare.push(result);
        }
    }
}
