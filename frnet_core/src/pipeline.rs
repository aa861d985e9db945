//! The path of one sweep. The node, the command and every library caller take it.

use std::time::Instant;

use crate::estimator::{Estimator, Placed};
use crate::hints::Hints;
use crate::scan::{Scratch, Screen};
use crate::{
    Cloud, MissingTransform, Placement, PreparedSweep, Result, Segmentation, Settings, Transforms,
};

/// One sensor's settings and buffers, and the stages that come before the network.
#[derive(Debug)]
#[non_exhaustive]
pub struct Preprocessor {
    settings: Settings,
    estimator: Estimator,
    hints: Hints,
    scratch: Scratch,
    /// Results that were handed back, whose buffers are reused to avoid allocating.
    spare: Vec<Segmentation>,
}

impl Preprocessor {
    /// As many results as a device has in flight, and one that the caller reads.
    const MOST_SPARE: usize = 3;

    pub fn new(settings: Settings) -> Self {
        let (estimator, hints, scratch, spare) = Default::default();
        Self { settings, estimator, hints, scratch, spare }
    }

    /// For [`placement_of`](Self::placement_of) alone, so a cloud needs no intensity.
    pub fn for_placing(mut settings: Settings) -> Self {
        (settings.states_intensity_scale, settings.intensity_field) = (true, None);
        Self::new(settings)
    }

    /// Where the next sweep's sensor is, which way is up and its unit, with no other work.
    pub fn placement_of(
        &mut self,
        cloud: &Cloud,
        placement: Placement,
    ) -> Result<crate::PlacementReport> {
        let placement = self.settings.frames.complete(placement)?;
        Ok(self.estimator.place(cloud, &self.settings, &placement)?.report)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Starts over with other settings, keeping only the buffers. The next sweep is placed anew, and
    /// warnings are given again.
    pub fn restart(&mut self, settings: Settings) {
        self.settings = settings;
        self.estimator.restart();
        self.hints = Hints::default();
    }

    /// Sets [`Settings::keep_entropy`] for the next results.
    pub fn keep_entropy(&mut self, wanted: bool) {
        self.settings.keep_entropy = wanted;
    }

    /// Whether the next results hold the interpolated points. Leaving them out saves the CPU work.
    pub fn keep_interpolated(&mut self, wanted: bool) {
        self.settings.publish_interpolated = wanted;
    }

    /// As [`Frames::place`](crate::Frames::place), but only what the next sweep needs is looked up.
    pub fn place(
        &self,
        transforms: &dyn Transforms,
        frame_id: &str,
        stamp_ns: i64,
    ) -> Result<Placement, MissingTransform> {
        let wanted = self.estimator.wanted(frame_id, stamp_ns);
        self.settings.frames.place_with(transforms, frame_id, stamp_ns, wanted)
    }

    /// Examines a sweep ahead of its turn, and tells whether another would help. After the last,
    /// call [`settle`](Self::settle).
    pub fn look_ahead(&mut self, cloud: &Cloud, placement: impl Into<Placement>) -> bool {
        let placement = self.settings.frames.complete(placement.into());
        placement.is_ok_and(|placement| self.estimator.consider(cloud, &self.settings, &placement))
    }

    /// Settles on what most of the sweeps so far have shown, even if there was only one.
    pub fn settle(&mut self) {
        self.estimator.conclude();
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
        let Settings { sensor, crop_box, max_range, .. } = settings;
        let Placed { view, intensity, report } =
            self.estimator.place(cloud, settings, placement)?;
        let reader = match &intensity.field {
            Some(name) => cloud.reader_with_intensity(Some(name))?,
            None => cloud.reader()?.without_intensity(),
        };
        let mut result = self.spare.pop().unwrap_or_default();
        let scan = &mut result.scan;

        let screen =
            Screen { intensity: &intensity, max_range: *max_range, crop_box: crop_box.as_ref() };
        scan.crop_and_project(&reader, &view, sensor, screen, &mut self.scratch)?;
        scan.interpolate(sensor, &mut self.scratch);
        scan.sort_into_cells(sensor, &mut self.scratch);
        view.write_outputs(&reader, scan.points(), scan.sources(), &mut result.output_points);

        (result.view, result.placement) = (view, report);
        result.pose_warning = self.estimator.warning().map(str::to_owned);
        result.describe(cloud, settings);
        self.hints.review(cloud, &result, settings);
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
