//! Hands each frame of a run to where it belongs, as the engine finishes it.

use anyhow::Result;
use frnet_core::{Cloud, Error, Segmentation, Transform};
use frnet_runtime::InFlight;

/// Where frames end up, each with the tag that it was submitted with.
pub trait Destination {
    type Tag;

    fn labelled(&mut self, tag: Self::Tag, frame: &Segmentation) -> Result<()>;

    /// This cloud cannot be labelled, but the next may be.
    fn refused(&mut self, tag: Self::Tag, cause: &str);
}

/// Submits a cloud, and delivers results until there is room for the next one.
pub fn submit<D: Destination>(
    frames: &mut InFlight<D::Tag>,
    cloud: &Cloud,
    to_box: Option<&Transform>,
    tag: D::Tag,
    destination: &mut D,
) -> Result<()> {
    if let Err((tag, error)) = frames.submit(cloud, to_box, tag) {
        refuse_or_stop(tag, error, destination)?;
    }
    while !frames.has_room() && deliver_oldest(frames, destination)? {}
    Ok(())
}

/// Delivers every frame that is still in flight.
pub fn drain<D: Destination>(frames: &mut InFlight<D::Tag>, destination: &mut D) -> Result<()> {
    while deliver_oldest(frames, destination)? {}
    Ok(())
}

/// False if no frame was in flight.
fn deliver_oldest<D: Destination>(
    frames: &mut InFlight<D::Tag>,
    destination: &mut D,
) -> Result<bool> {
    match frames.finish() {
        Some((tag, Ok(frame))) => {
            destination.labelled(tag, &frame)?;
            frames.recycle(frame);
        }
        Some((tag, Err(error))) => refuse_or_stop(tag, error, destination)?,
        None => return Ok(false),
    }
    Ok(true)
}

fn refuse_or_stop<D: Destination>(tag: D::Tag, error: Error, destination: &mut D) -> Result<()> {
    let Error::Cloud(cause) = error else { return Err(error.into()) };
    destination.refused(tag, &cause);
    Ok(())
}
