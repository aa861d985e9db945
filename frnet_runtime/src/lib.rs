//! What the node and the command share above `frnet_core`: finding a model, the table of backends,
//! and engines that several sensors and threads can share.
//!
//! An [`Engine`] holds a model's prepared weights, and its threads or card. A [`Stream`] holds one
//! sensor's settings and buffers, and is cheap. A [`Vehicle`] takes each sensor's sweeps through its
//! stream, in order.
//!
//! ```
//! use frnet_core::{Cloud, Parameters};
//! use frnet_runtime::{Engine, Model, WhenMissing};
//!
//! let mut parameters = Parameters::default();
//! parameters.onnx_path = Some("demo".into());
//! // Before any thread starts, in case the backend is the p150.
//! frnet_runtime::prepare_environment(&parameters);
//!
//! let model = Model::find(&parameters, WhenMissing::Refuse)?;
//! let engine = Engine::open(&model, &parameters)?;
//! let mut stream = engine.stream(model.settings(&parameters)?)?;
//! let cloud = Cloud::from_points(&[[10.0, 0.0, -1.8, 12.0], [f32::NAN; 4]]);
//! let result = std::thread::spawn(move || stream.segment(&cloud, None)).join().unwrap()?;
//! assert!(matches!(result.input_labels()[..], [Some(_), None]));
//! # Ok::<(), frnet_core::Error>(())
//! ```

/// Runs the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/reference/library.md")]
struct Manual;

mod backends;
mod built_in_sweep;
mod caches;
mod check;
mod doctor;
mod engine;
mod model;
mod stream;
mod vehicle;

pub use backends::{
    AGREEMENT_GATE, BackendKind, Proof, Runtime, backend_named, backend_reads, backends,
    cpu_products, open_backend, p150_options, percent, prepare_environment, search_two_terms,
};
pub use built_in_sweep::built_in_sweep;
pub use check::Check;
pub use cuda_backend::is_started_here as is_cuda_started_here;
pub use doctor::check_setup;
pub use engine::Engine;
pub use model::{Model, WhenMissing, autoware_model_folder};
pub use onnx_backend::uses_tensorrt_fp16;
pub use stream::{InFlight, Stream};
pub use vehicle::{
    AsSweep, Backlog, Contribution, Demand, Event, Labelled, LeaderFault, LiveHost, LiveLimits,
    LiveSensor, LiveVehicle, MergePlacement, MergeSettings, MergeTicket, Merged, MergedWriter,
    Merger, MissingSensor, Notice, Refusal, Refused, SensorSetup, Turn, Vehicle, VehicleSensor,
    open_vehicle, place_sweep,
};
