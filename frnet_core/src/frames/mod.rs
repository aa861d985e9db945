//! Where a cloud is: transforms between named frames, and the view that the network gets.

mod buffer;
mod link;
mod mounts;
mod placement;
mod pose;
mod view;

pub use buffer::{MissingTransform, StampedTransform, TransformBuffer, Transforms};
pub(crate) use mounts::{FrameKind, Mount, Wanted, bare, is_camera};
pub use placement::{Frames, Level, Placement, Stated};
pub use pose::Pose;
pub(crate) use view::{View, level_on_vehicle};
