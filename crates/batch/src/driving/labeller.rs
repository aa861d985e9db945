//! Gives a drive's sweeps their labels and their placement.

use std::rc::Rc;

use anyhow::{Result, bail};
use frnet_core::{Error, PlacementReport, Preprocessor, Settings, Transforms};
use frnet_io::{FrameCounts, Sweep};
use frnet_runtime::{AsSweep, Engine, Notice, Vehicle, place_sweep};

use super::source::{Reading, Readings};
use crate::drive::Labels;
use crate::file::Labelled;

/// How many clouds of each sensor may pass while a silent one is awaited.
const MOST_LOOKED_AT: usize = 30;

pub enum Labeller {
    Model(Box<Vehicle<Rc<Sweep>>>),
    /// The labels come with the sweeps. By sensor.
    Stored(Vec<Preprocessor>),
}

impl Labeller {
    /// With no `engines`, no model runs, and the intensity's scale is found only if it is wanted.
    pub fn new(
        engines: Vec<Engine>,
        settings: Vec<Settings>,
        wants_intensity: bool,
    ) -> Result<Self> {
        if engines.is_empty() {
            let placer =
                if wants_intensity { Preprocessor::new } else { Preprocessor::for_placing };
            return Ok(Self::Stored(settings.into_iter().map(placer).collect()));
        }
        let streams = engines.iter().zip(settings).map(|(engine, own)| engine.stream(own));
        Ok(Self::Model(Box::new(Vehicle::new(streams.collect::<Result<_, _>>()?))))
    }

    /// Settles each sensor's placement on its first sweeps, so that all of them get the same. Gives
    /// the readings back whole.
    pub fn settle<'a>(
        &mut self,
        sensors: usize,
        mut readings: Readings<'a>,
    ) -> Result<Readings<'a>> {
        let (mut wants_more, mut first) = (vec![true; sensors], vec![]);
        while wants_more.contains(&true)
            && first.len() < MOST_LOOKED_AT * sensors
            && let Some(reading @ Reading { sensor, .. }) = readings.next().transpose()?
        {
            if let Some(input) = reading.input.as_ref().ok().filter(|_| wants_more[sensor]) {
                wants_more[sensor] = self.look_ahead(sensor, input, &*reading.transforms);
            }
            first.push(Ok(reading));
        }
        for sensor in 0..sensors {
            match self {
                Self::Model(vehicle) => {
                    vehicle.settle(sensor, None::<Sweep>, &frnet_core::TransformBuffer::default());
                }
                Self::Stored(placers) => placers[sensor].settle(),
            }
        }
        Ok(Box::new(first.into_iter().chain(readings.fuse())))
    }

    fn look_ahead(&mut self, sensor: usize, input: &Sweep, transforms: &dyn Transforms) -> bool {
        match self {
            Self::Model(vehicle) => vehicle.look_ahead(sensor, input, transforms),
            Self::Stored(placers) => place_sweep(&placers[sensor], input, transforms)
                .is_ok_and(|(placement, _)| placers[sensor].look_ahead(&input.cloud, placement)),
        }
    }

    /// A fault of the sweep itself is in the labels, and no error.
    pub fn label(
        &mut self,
        sensor: usize,
        sweep: &Rc<Sweep>,
        transforms: &dyn Transforms,
        notify: impl FnMut(Notice),
    ) -> Result<(Labels, PlacementReport)> {
        let labelled = match self {
            Self::Model(vehicle) => {
                vehicle.label(sensor, Rc::clone(sweep), transforms, notify).and_then(|frame| {
                    // An empty result would pass for a clear view.
                    if let Some(loss) = FrameCounts::of(&frame, false).loss() {
                        return Err(Error::Cloud(format!("lost {loss}")));
                    }
                    let placement = frame.placement().clone();
                    Ok((Labels::Model(Box::new(frame)), placement))
                })
            }
            Self::Stored(placers) => stored(&mut placers[sensor], sweep, transforms),
        };
        match labelled {
            Err(cause @ (Error::Cloud(_) | Error::Placement(_))) => {
                Ok((Labels::Refused(cause), PlacementReport::default()))
            }
            Err(error) => bail!(error),
            Ok(labelled) => Ok(labelled),
        }
    }
}

fn stored(
    placer: &mut Preprocessor,
    sweep: &Sweep,
    transforms: &dyn Transforms,
) -> frnet_core::Result<(Labels, PlacementReport)> {
    let labelled = Labelled { settings: placer.settings(), input: &sweep.cloud, frame: None };
    labelled.counts().map_err(|cause| Error::Cloud(format!("{cause:#}")))?;
    let (placement, _) = place_sweep(placer, sweep, transforms)?;
    let placement = placer.placement_of(&sweep.cloud(), placement)?;
    Ok((Labels::Own(sweep.cloud.clone()), placement))
}
