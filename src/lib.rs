//! What the node and the command share above `frnet_core`: finding the model, and opening a
//! backend by name.
//!
//! ```
//! use frnet_core::{Cloud, Parameters};
//! use frnet_runtime::{Model, WhenMissing, open_pipeline};
//!
//! let mut parameters = Parameters::default();
//! parameters.onnx_path = Some("demo".into());
//! parameters.backend = "cpu".into();
//! let model = Model::find(&parameters, WhenMissing::Refuse)?;
//! let mut pipeline = open_pipeline(&model, &parameters)?;
//! let cloud = Cloud::from_points(&[[10.0, 0.0, -1.8, 12.0]]);
//! assert_eq!(pipeline.segment(&cloud, None)?.labels().len(), 1);
//! # Ok::<(), frnet_core::Error>(())
//! ```

mod backends;
mod model;
mod onnxruntime;

pub use backends::{open_backend, open_pipeline, p150_options};
pub use model::{Model, WhenMissing, autoware_model_folder};
