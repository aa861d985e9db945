//! The demo models, and the ray-cast streets that serve training, the demo and the tests.
//!
//! ```
//! use frnet_models::{Lidar, street_sweep};
//!
//! let sweep = street_sweep(&Lidar::ot128().with_azimuth_steps(200), 1);
//! assert_eq!(sweep.points.len(), sweep.labels.len());
//! ```

mod scene;

pub use scene::{Lidar, Sweep, street_sweep};

/// The ONNX file of the demo model for the ot128 grid. It is not Autoware's model.
pub const DEMO_OT128: &[u8] = include_bytes!("../demo_ot128.onnx");
/// The same weights on the qt128 grid.
pub const DEMO_QT128: &[u8] = include_bytes!("../demo_qt128.onnx");
/// A smaller network for sensors of 16 and 32 beams. Its metadata gives its field of view.
pub const DEMO_SMALL: &[u8] = include_bytes!("../demo_small.onnx");
