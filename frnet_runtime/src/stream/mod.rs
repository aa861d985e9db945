//! One sensor's way into an engine.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use frnet_core::{Cloud, Error, Placement, Preprocessor, Result, Segmentation, Settings};

use crate::engine::{Engine, Ticket};

/// One sensor's settings and buffers. Pre-processing runs on the caller's thread, and the network
/// on the engine. Made by [`Engine::stream`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Stream {
    engine: Engine,
    pub(crate) preprocessor: Preprocessor,
}

impl Engine {
    /// A stream for one sensor. [`Model::settings`](crate::Model::settings) gives settings that fit.
    pub fn stream(&self, settings: Settings) -> Result<Stream> {
        settings.check_shape(self.grid, self.classes)?;
        Ok(Stream { engine: self.clone(), preprocessor: Preprocessor::new(settings) })
    }
}

impl Stream {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn settings(&self) -> &Settings {
        self.preprocessor.settings()
    }

    /// Makes this a new stream of the same engine, but with the buffers that it has already.
    pub fn restart(&mut self, settings: Settings) -> Result<()> {
        settings.check_shape(self.engine.grid, self.engine.classes)?;
        self.preprocessor.restart(settings);
        Ok(())
    }

    /// Labels one cloud. It is cropped if the box is on and the placement has a transform into the
    /// vehicle's frame.
    pub fn segment(
        &mut self,
        cloud: &Cloud,
        placement: impl Into<Placement>,
    ) -> Result<Segmentation> {
        let ticket = self.submit(cloud, placement)?;
        self.engine.queue.wait(ticket)
    }

    /// Hands back a result that is no longer needed, so that a later cloud need not allocate.
    pub fn recycle(&mut self, result: Segmentation) {
        self.preprocessor.recycle(result);
    }

    /// For a run of clouds, of which the host prepares one while a device labels the one before.
    pub fn in_flight<T>(&mut self) -> InFlight<'_, T> {
        InFlight { stream: self, frames: VecDeque::new() }
    }

    pub(crate) fn submit(
        &mut self,
        cloud: &Cloud,
        placement: impl Into<Placement>,
    ) -> Result<Ticket> {
        let sweep = self.preprocessor.prepare(cloud, placement)?;
        self.engine.queue.submit(sweep, &self.engine.backend)
    }
}

/// A stream's submitted frames, oldest first. Each carries a tag of the caller's, such as its
/// message or its file's name, so that a result cannot be taken for another cloud's. Dropping this
/// discards them, but waits for any that the backend has started.
#[non_exhaustive]
pub struct InFlight<'a, T> {
    stream: &'a mut Stream,
    frames: VecDeque<(T, Ticket)>,
}

impl<T> InFlight<'_, T> {
    /// Whether another cloud may be submitted before one is finished.
    pub fn has_room(&self) -> bool {
        self.frames.len() < self.stream.engine.depth()
    }

    /// The tag that [`InFlight::finish`] will give next.
    pub fn oldest(&self) -> Option<&T> {
        self.frames.front().map(|(tag, _)| tag)
    }

    /// As [`Stream::segment`], but returns before the network has run. A card starts at once; the
    /// CPU works only while some thread waits in `finish` or `segment`. After an error the frame is
    /// not in flight, and its tag comes back.
    pub fn submit(
        &mut self,
        cloud: &Cloud,
        placement: impl Into<Placement>,
        tag: T,
    ) -> Result<(), (T, Error)> {
        if !self.has_room() {
            return Err((tag, Error::Backend("finish a frame before submitting another".into())));
        }
        match self.stream.submit(cloud, placement) {
            Ok(ticket) => self.frames.push_back((tag, ticket)),
            Err(error) => return Err((tag, error)),
        }
        Ok(())
    }

    /// Waits for the oldest frame. `None` if there is none.
    pub fn finish(&mut self) -> Option<(T, Result<Segmentation>)> {
        let (tag, ticket) = self.frames.pop_front()?;
        Some((tag, self.stream.engine.queue.wait(ticket)))
    }

    /// Whether the next results hold each point's entropy.
    pub fn keep_entropy(&mut self, wanted: bool) {
        self.stream.preprocessor.keep_entropy(wanted);
    }

    /// Whether the next results hold the interpolated points. Leaving them out saves the CPU work.
    pub fn keep_interpolated(&mut self, wanted: bool) {
        self.stream.preprocessor.keep_interpolated(wanted);
    }

    pub fn settings(&self) -> &Settings {
        self.stream.settings()
    }

    /// As [`Stream::recycle`].
    pub fn recycle(&mut self, result: Segmentation) {
        self.stream.recycle(result);
    }
}

impl<T> Drop for InFlight<'_, T> {
    fn drop(&mut self) {
        // Newest first, since waiting for a frame would start those behind it.
        for (_, ticket) in self.frames.drain(..).rev() {
            self.stream.engine.queue.cancel(ticket);
        }
    }
}
