//! Keeps as many frames in flight as the backend allows, so that host work overlaps a device.

use std::collections::VecDeque;

use anyhow::Result;
use frnet_core::{Cloud, Error, Pipeline, Segmentation, Transform};

/// Where frames end up, each with the ticket that it was submitted with.
pub trait Destination {
    type Ticket;

    fn labelled(&mut self, ticket: Self::Ticket, frame: &Segmentation) -> Result<()>;

    /// This cloud cannot be labelled, but the next may be.
    fn refused(&mut self, ticket: Self::Ticket, cause: &str);
}

pub struct Overlap<'a, D: Destination> {
    pipeline: &'a mut Pipeline,
    tickets: VecDeque<D::Ticket>,
}

impl<'a, D: Destination> Overlap<'a, D> {
    pub fn new(pipeline: &'a mut Pipeline) -> Self {
        Self { pipeline, tickets: VecDeque::new() }
    }

    pub fn submit(
        &mut self,
        cloud: &Cloud,
        to_box: Option<&Transform>,
        ticket: D::Ticket,
        destination: &mut D,
    ) -> Result<()> {
        match self.pipeline.submit(cloud, to_box) {
            Ok(()) => self.tickets.push_back(ticket),
            Err(Error::Cloud(cause)) => destination.refused(ticket, &cause),
            Err(error) => return Err(error.into()),
        }
        self.finish_until(self.pipeline.depth().saturating_sub(1), destination)
    }

    pub fn drain(&mut self, destination: &mut D) -> Result<()> {
        self.finish_until(0, destination)
    }

    fn finish_until(&mut self, in_flight: usize, destination: &mut D) -> Result<()> {
        while self.tickets.len() > in_flight
            && let Some(ticket) = self.tickets.pop_front()
        {
            match self.pipeline.finish() {
                Ok(frame) => destination.labelled(ticket, frame)?,
                Err(Error::Cloud(cause)) => destination.refused(ticket, &cause),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl<D: Destination> Drop for Overlap<'_, D> {
    /// After an error, frames left in flight would be taken for those of the next input.
    fn drop(&mut self) {
        for _ in self.tickets.drain(..) {
            let _ = self.pipeline.finish();
        }
    }
}
