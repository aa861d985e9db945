//! The backend that the pipeline sees: frames in order, and a device reopened after a fault.

use std::collections::VecDeque;

use frnet_core::{Backend, ClassFilter, Label, Plan};

use crate::Error;
use crate::device_plan::DevicePlan;
use crate::emulator::Emulator;
use crate::frame::{Answer, Frame, Request};

/// Runs frames through a plan: a card, a simulator or the emulator.
pub trait Device: Send {
    fn plan(&self) -> &DevicePlan;

    /// Queues a frame behind those before it.
    fn submit(&mut self, frame: &Frame) -> Result<(), Error>;

    /// Waits for the oldest frame. `answer` comes with the room of an earlier one.
    fn collect(&mut self, answer: &mut Answer) -> Result<(), Error>;
}

pub type Opener = Box<dyn FnMut() -> Result<Box<dyn Device>, Error> + Send>;

pub struct DeviceBackend {
    name: &'static str,
    depth: usize,
    open: Opener,
    /// None from a fault until the next frame reopens it.
    device: Option<Box<dyn Device>>,
    /// For each started frame, oldest first, whether the open device has it.
    on_device: VecDeque<bool>,
    frame: Frame,
    answer: Answer,
}

impl DeviceBackend {
    pub fn new(name: &'static str, depth: usize, mut open: Opener) -> Result<Self, Error> {
        let (device, (on_device, frame, answer)) = (Some(open()?), Default::default());
        Ok(Self { name, depth, open, device, on_device, frame, answer })
    }

    /// Closes the device. What it had of any frame is never looked at.
    fn fault(&mut self, error: Error) -> Error {
        self.device = None;
        self.on_device.iter_mut().for_each(|on_device| *on_device = false);
        Error::Fault(Box::new(error))
    }

    fn submit(&mut self, plan: &Plan, request: Request) -> Result<(), Error> {
        let device = match &mut self.device {
            Some(device) => device,
            closed => closed.insert((self.open)()?),
        };
        self.frame.rebuild(device.plan(), plan, request)?;
        device.submit(&self.frame).map_err(|error| self.fault(error))
    }

    /// Fills `answer`, and gives the number of classes.
    fn collect(&mut self) -> Result<usize, Error> {
        match (self.on_device.pop_front(), &mut self.device) {
            (Some(true), Some(device)) => {
                let classes = device.plan().classes;
                device.collect(&mut self.answer).map_err(|error| self.fault(error))?;
                Ok(classes)
            }
            (Some(_), _) => Err(Error::Lost),
            (None, _) => Err(Error::Order("start a frame before finishing one")),
        }
    }
}

impl Backend for DeviceBackend {
    fn name(&self) -> &'static str {
        self.name
    }

    fn depth(&self) -> usize {
        self.depth
    }

    fn start(&mut self, plan: &Plan, filter: &ClassFilter) -> frnet_core::Result<()> {
        self.submit(plan, Request::labels(filter))?;
        self.on_device.push_back(true);
        Ok(())
    }

    fn finish(
        &mut self,
        plan: &Plan,
        _filter: &ClassFilter,
        labels: &mut Vec<Label>,
    ) -> frnet_core::Result<()> {
        let classes = self.collect()?;
        labels.clear();
        labels.extend((0..plan.points().len()).map(|row| self.answer.label(row, classes)));
        Ok(())
    }

    fn probabilities(&mut self, plan: &Plan) -> frnet_core::Result<Option<Vec<f32>>> {
        if !self.on_device.is_empty() {
            return Err(Error::Order("finish every frame before asking for probabilities").into());
        }
        self.submit(plan, Request { probabilities: true, ..Request::default() })?;
        self.on_device.push_back(true);
        let (classes, answer) = (self.collect()?, &self.answer);
        let of_row = |row| (0..classes).map(move |class| answer.probability(row, class));
        Ok(Some((0..plan.points().len()).flat_map(of_row).collect()))
    }
}

/// The emulator with a queue in front.
pub struct Emulated {
    emulator: Emulator,
    answers: VecDeque<Answer>,
}

impl Emulated {
    pub fn new(emulator: Emulator) -> Self {
        Self { emulator, answers: VecDeque::new() }
    }
}

impl Device for Emulated {
    fn plan(&self) -> &DevicePlan {
        self.emulator.plan()
    }

    fn submit(&mut self, frame: &Frame) -> Result<(), Error> {
        self.answers.push_back(self.emulator.run(frame));
        Ok(())
    }

    fn collect(&mut self, answer: &mut Answer) -> Result<(), Error> {
        *answer = self.answers.pop_front().ok_or(Error::Lost)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
