//! Where a cloud is: transforms between named frames, and the view that the network gets.

mod buffer;
mod link;
mod placement;
mod pose;
mod view;

pub(crate) use buffer::bare;
pub use buffer::{MissingTransform, StampedTransform, TransformBuffer, Transforms};
pub(crate) use placement::SuspectFrame;
pub use placement::{Frames, Placement};
pub use pose::Pose;
pub(crate) use view::View;
