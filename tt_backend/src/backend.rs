//! The backend that the pipeline sees: frames in order, and a device reopened after a fault.

use std::collections::VecDeque;

use frnet_core::{Backend, Info, Label, Output, Plan, Want, group_probability};

use crate::Error;
use crate::answer::Answer;
use crate::device_plan::{DevicePlan, Sample, TILE};
use crate::frame::{DeviceFrame, Wanted};
use crate::row_order::RowOrder;

/// Runs frames through a plan: a card, a simulator or the emulator.
pub trait Device: Send {
    fn plan(&self) -> &DevicePlan;

    /// Queues a frame behind those before it.
    fn submit(&mut self, frame: &DeviceFrame) -> Result<(), Error>;

    /// Waits for the oldest frame, and overwrites `answer`, whose buffers it reuses.
    fn collect(&mut self, answer: &mut Answer) -> Result<(), Error>;

    /// The last frame's cycle samples, by program and core. Empty unless the plan takes them.
    fn samples(&mut self) -> Result<Vec<Vec<Sample>>, Error> {
        Ok(Vec::new())
    }

    /// False once a fault of another network on the same card has closed it.
    fn is_open(&self) -> bool {
        true
    }

    /// Closes the card after a fault, even if other networks are on it.
    fn close(&mut self) {}
}

pub type Opener = Box<dyn FnMut() -> Result<Box<dyn Device>, Error> + Send>;

pub struct DeviceBackend {
    info: Info,
    open: Opener,
    /// None from a fault until the next frame reopens it.
    device: Option<Box<dyn Device>>,
    /// Whether no frame has come back since the last fault.
    is_recovering: bool,
    /// For each started frame, oldest first, what it wants, or nothing if the open device lacks it.
    on_device: VecDeque<Option<Want>>,
    frame: DeviceFrame,
    answer: Answer,
}

impl DeviceBackend {
    pub fn new(info: Info, mut open: Opener) -> Result<Self, Error> {
        Ok(Self {
            info,
            device: Some(open()?),
            open,
            is_recovering: false,
            on_device: VecDeque::new(),
            frame: DeviceFrame::default(),
            answer: Answer::default(),
        })
    }

    /// Lets go of the device. What it had of any frame is never looked at.
    fn abandon_device(&mut self) {
        if let Some(mut device) = self.device.take() {
            device.close();
        }
        self.on_device.iter_mut().for_each(|on_device| *on_device = None);
    }

    fn fault(&mut self, error: Error) -> frnet_core::Error {
        self.abandon_device();
        if matches!(error, Error::Lost) {
            // The fault was another network's, and was reported there.
            error.into()
        } else if std::mem::replace(&mut self.is_recovering, true) {
            needs_reset(&error)
        } else {
            Error::Fault(Box::new(error)).into()
        }
    }
}

fn needs_reset(error: &Error) -> frnet_core::Error {
    frnet_core::Error::Backend(format!(
        "{error}; reopening the device has not helped, so stop this program, reset the card with \
         `tt-smi -r`, and start again"
    ))
}

/// The kernels know nothing of groups, so the host sums those.
fn needs_probabilities(want: &Want) -> bool {
    want.probabilities || !want.groups.is_empty()
}

impl Backend for DeviceBackend {
    fn info(&self) -> Info {
        self.info
    }

    fn submit(&mut self, sweep: &Plan, want: &Want) -> frnet_core::Result<()> {
        let runs_alone =
            self.on_device.iter().flatten().chain([want]).any(|want| want.probabilities);
        if runs_alone && !self.on_device.is_empty() {
            return Err(Error::Order("a frame that wants probabilities must run alone").into());
        }
        if self.device.as_ref().is_some_and(|device| !device.is_open()) {
            self.abandon_device();
        }
        let device = match &mut self.device {
            Some(device) => device,
            closed => closed.insert((self.open)().map_err(|error| needs_reset(&error))?),
        };
        let (probabilities, first_points) = (needs_probabilities(want), want.first_points);
        let wanted = Wanted { probabilities, first_points, ..Wanted::labels(&want.filter) };
        self.frame.rebuild(device.plan(), sweep, wanted)?;
        device.submit(&self.frame).map_err(|error| self.fault(error))?;
        self.on_device.push_back(Some(want.clone()));
        Ok(())
    }

    fn collect(&mut self, sweep: &Plan, out: &mut Output) -> frnet_core::Result<()> {
        let (want, device) = match (self.on_device.pop_front(), &mut self.device) {
            (Some(Some(want)), Some(device)) => (want, device),
            (Some(_), _) => return Err(Error::Lost.into()),
            (None, _) => return Err(Error::Order("submit a frame before collecting one").into()),
        };
        let classes = device.plan().classes;
        device.collect(&mut self.answer).map_err(|error| self.fault(error))?;
        self.is_recovering = false;

        let (answer, order) = (&self.answer, RowOrder::new(sweep, want.first_points));
        out.clear();
        for row in order.rows().map(|row| (row < order.wanted).then_some(row)) {
            let (label, entropy) =
                row.map_or((Label::default(), 0.0), |row| answer.result(row, classes));
            out.labels.push(label);
            out.entropy.extend(want.entropy.then_some(entropy));
            if needs_probabilities(&want) {
                let of_class = |class| row.map_or(0.0, |row| answer.probability(row, class));
                let all: [f32; TILE] = std::array::from_fn(of_class);
                let sum = group_probability(&all, label.class_id, &want.groups);
                out.group_probability.extend((!want.groups.is_empty()).then_some(sum));
                out.probabilities.extend(all[..classes].iter().filter(|_| want.probabilities));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
