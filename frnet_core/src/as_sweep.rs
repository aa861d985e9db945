//! What a vehicle needs to know of a sweep.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use crate::{Cloud, Stated};

/// A sweep in the caller's own form, such as a message. It comes back with its outcome, so that a
/// result cannot be taken for another sweep's.
pub trait AsSweep {
    fn cloud(&self) -> Cow<'_, Cloud<'_>>;

    /// Its frame, and its stamp in nanoseconds. Without them, only the parameters `extrinsics` and
    /// `sensor_pose` place it.
    fn header(&self) -> Option<(Cow<'_, str>, i64)>;

    /// What its file says about the sensor's pose and the unit.
    fn stated(&self) -> Stated {
        Stated::default()
    }
}

impl AsSweep for Cloud<'_> {
    fn cloud(&self) -> Cow<'_, Cloud<'_>> {
        Cow::Borrowed(self)
    }

    fn header(&self) -> Option<(Cow<'_, str>, i64)> {
        None
    }
}

/// A cloud, and its header if it has one.
impl AsSweep for (Cloud<'_>, Option<(String, i64)>) {
    fn cloud(&self) -> Cow<'_, Cloud<'_>> {
        Cow::Borrowed(&self.0)
    }

    fn header(&self) -> Option<(Cow<'_, str>, i64)> {
        self.1.as_ref().map(|(frame_id, stamp_ns)| (frame_id.into(), *stamp_ns))
    }
}

/// A file's cloud.
impl AsSweep for (Cloud<'_>, Stated) {
    fn cloud(&self) -> Cow<'_, Cloud<'_>> {
        Cow::Borrowed(&self.0)
    }

    fn header(&self) -> Option<(Cow<'_, str>, i64)> {
        None
    }

    fn stated(&self) -> Stated {
        self.1
    }
}

macro_rules! sweep_behind {
    ($($pointer:ty),*) => {$(
        impl<T: AsSweep> AsSweep for $pointer {
            fn cloud(&self) -> Cow<'_, Cloud<'_>> {
                T::cloud(self)
            }

            fn header(&self) -> Option<(Cow<'_, str>, i64)> {
                T::header(self)
            }

            fn stated(&self) -> Stated {
                T::stated(self)
            }
        }
    )*};
}
sweep_behind!(&T, Rc<T>, Arc<T>);
