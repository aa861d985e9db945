//! The path of one sweep. The node, the command and every library caller take it.

use std::collections::VecDeque;
use std::time::Instant;

use crate::frames::View;
use crate::hints::{Evidence, Hints};
use crate::scan::Scratch;
use crate::{
    Backend, Cloud, Error, Placement, PreparedSweep, Result, Segmentation, Settings, Transform,
};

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

/// One sensor and a backend of its own, with borrowed results. To share a backend between sensors
/// or threads, or to keep results, use `frnet_runtime::Engine`.
pub struct Pipeline {
    preprocessor: Preprocessor,
    backend: Box<dyn Backend>,
    /// Oldest first.
    in_flight: VecDeque<PreparedSweep>,
    /// What the caller may still be borrowing.
    lent: Option<Segmentation>,
}

impl Pipeline {
    /// The backend must run a network with the settings' grid and classes.
    pub fn new(settings: Settings, backend: Box<dyn Backend>) -> Self {
        let preprocessor = Preprocessor::new(settings);
        Self { preprocessor, backend, in_flight: VecDeque::new(), lent: None }
    }

    pub fn settings(&self) -> &Settings {
        self.preprocessor.settings()
    }

    pub fn backend_name(&self) -> &'static str {
        self.backend.info().name
    }

    /// Labels one cloud. It is cropped if the box is on and `to_box` takes its points into the
    /// box's frame.
    pub fn segment(&mut self, cloud: &Cloud, to_box: Option<&Transform>) -> Result<&Segmentation> {
        if !self.in_flight.is_empty() {
            return Err(Error::Backend(
                "finish the submitted frames before calling segment".into(),
            ));
        }
        self.submit(cloud, to_box)?;
        self.finish()
    }

    /// Frames submitted and not yet finished.
    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// How many frames may be in flight. Above 1, host work overlaps the device's.
    pub fn depth(&self) -> usize {
        self.backend.info().depth
    }

    /// The first half of [`Pipeline::segment`]. After an error this frame is not in flight.
    pub fn submit(&mut self, cloud: &Cloud, to_box: Option<&Transform>) -> Result<()> {
        if self.in_flight() >= self.depth() {
            return Err(Error::Backend("finish a frame before submitting another".into()));
        }
        self.take_back();
        let mut sweep = self.preprocessor.prepare(cloud, to_box)?;
        sweep.start(&mut *self.backend)?;
        self.in_flight.push_back(sweep);
        Ok(())
    }

    /// The second half, for the oldest frame in flight. After an error that frame is gone.
    pub fn finish(&mut self) -> Result<&Segmentation> {
        let none = || Error::Backend("submit a frame before finishing one".into());
        let sweep = self.in_flight.pop_front().ok_or_else(none)?;
        self.take_back();
        Ok(self.lent.insert(sweep.finish(&mut *self.backend)?))
    }

    fn take_back(&mut self) {
        if let Some(result) = self.lent.take() {
            self.preprocessor.recycle(result);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Parameters, Scan};

    #[test]
    fn a_lone_scan_goes_through_the_same_stages() {
        let settings = Parameters::default().settings().unwrap();
        let ring = |step: u16| {
            let (sin, cos) = (f32::from(step) * 0.003).sin_cos();
            [5.0 * cos, 5.0 * sin, 0.5, 9.0]
        };
        let cloud = Cloud::from_points(&(0..2000).map(ring).collect::<Vec<_>>());
        let to_box = Transform::from_euler([0.0; 3], [0.0; 3]).unwrap();
        let mut scan = Scan::default();
        scan.prepare(&cloud, &settings.sensor, 1.0, settings.crop_box.as_ref().zip(Some(&to_box)))
            .unwrap();
        let sweep = Preprocessor::new(settings).prepare(&cloud, Some(&to_box)).unwrap();

        assert!(scan.cropped_points() > 0 && scan.points().len() > scan.sources().len());
        assert_eq!(scan.points(), sweep.scan().points());
        assert_eq!(scan.plan().rows(), sweep.scan().plan().rows());
    }
}
