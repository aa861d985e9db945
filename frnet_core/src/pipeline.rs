//! The path of one sweep, shared by the node and the command.

use std::collections::VecDeque;
use std::time::Instant;

use crate::hints::Hints;
use crate::layout::Repacker;
use crate::{Backend, Cloud, Error, Label, Result, Segmentation, Settings, Transform};

pub struct Pipeline {
    settings: Settings,
    backend: Box<dyn Backend>,
    hints: Hints,
    /// Oldest first.
    in_flight: VecDeque<Segmentation>,
    /// Frames whose buffers wait to be reused.
    spare: Vec<Segmentation>,
    /// The backend's labels, in the plan's order.
    by_row: Vec<Label>,
}

impl Pipeline {
    /// The backend must run a network with the settings' grid and classes.
    pub fn new(settings: Settings, backend: Box<dyn Backend>) -> Self {
        let (hints, in_flight) = Default::default();
        Self { settings, backend, hints, in_flight, spare: vec![], by_row: vec![] }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn backend_name(&self) -> &'static str {
        self.backend.name()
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
        self.backend.depth()
    }

    /// The first half of [`Pipeline::segment`]. After an error this frame is not in flight.
    pub fn submit(&mut self, cloud: &Cloud, to_box: Option<&Transform>) -> Result<()> {
        if self.in_flight() >= self.depth() {
            return Err(Error::Backend("finish a frame before submitting another".into()));
        }
        let mut frame = self.spare.pop().unwrap_or_else(|| Segmentation {
            classes: self.settings.classes.clone(),
            intensity_scale: self.settings.intensity_scale,
            ..Segmentation::default()
        });
        let started =
            self.preprocess(&mut frame, cloud, to_box).and_then(|()| self.start(&mut frame));
        match started {
            Ok(()) => self.in_flight.push_back(frame),
            Err(_) => self.spare.push(frame),
        }
        started
    }

    /// The second half, for the oldest frame in flight. After an error that frame is gone.
    pub fn finish(&mut self) -> Result<&Segmentation> {
        let none = || Error::Backend("submit a frame before finishing one".into());
        let mut frame = self.in_flight.pop_front().ok_or_else(none)?;
        let finished = self.infer(&mut frame).map(|()| self.restore_order(&mut frame));
        self.spare.push(frame);
        finished.map(|()| &self.spare[self.spare.len() - 1])
    }

    fn preprocess(
        &mut self,
        frame: &mut Segmentation,
        cloud: &Cloud,
        to_box: Option<&Transform>,
    ) -> Result<()> {
        let (clock, settings) = (Instant::now(), &self.settings);
        let crop = settings.crop_box.as_ref().zip(to_box);
        frame.scan.prepare(cloud, &settings.sensor, settings.intensity_scale, crop)?;
        frame.repacker = Repacker::new(cloud, settings.output_format)?;
        (frame.is_dense, frame.input_step) = (cloud.is_dense, cloud.point_step);
        let has_intensity = cloud.intensity_field().is_some();
        for hint in self.hints.review(&frame.scan, &settings.sensor, has_intensity) {
            log::warn!("{hint}");
        }
        frame.times.preprocess = clock.elapsed();
        Ok(())
    }

    fn start(&mut self, frame: &mut Segmentation) -> Result<()> {
        let clock = Instant::now();
        if !frame.scan.points().is_empty() {
            self.backend.start(frame.scan.plan(), &self.settings.filter)?;
        }
        frame.times.inference = clock.elapsed();
        Ok(())
    }

    fn infer(&mut self, frame: &mut Segmentation) -> Result<()> {
        let (clock, points) = (Instant::now(), frame.scan.points().len());
        self.by_row.clear();
        if points > 0 {
            self.backend.finish(frame.scan.plan(), &self.settings.filter, &mut self.by_row)?;
        }
        if self.by_row.len() != points {
            let (name, labels) = (self.backend.name(), self.by_row.len());
            return Err(Error::Backend(format!("{name} gave {labels} labels for {points} points")));
        }
        frame.times.inference += clock.elapsed();
        Ok(())
    }

    fn restore_order(&self, frame: &mut Segmentation) {
        let (clock, rows) = (Instant::now(), frame.scan.plan().rows());
        let wanted = if self.settings.publish_interpolated {
            rows.len()
        } else {
            frame.scan.sources().len()
        };
        frame.labels.clear();
        frame.labels.extend(rows[..wanted].iter().map(|&row| self.by_row[row as usize]));
        frame.times.postprocess = clock.elapsed();
    }
}
