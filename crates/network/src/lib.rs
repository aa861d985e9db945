//! FRNet itself, apart from any device: its layers as a [`Network`], the loader of its ONNX files,
//! the [`graph`] that accelerators lower from, and the plain [`reference`](mod@reference) that judges them.

#[cfg(any(test, feature = "testing"))]
pub mod conformance;
pub mod graph;
mod layers;
mod onnx;
pub mod reference;
mod stand_in;

pub use layers::{Conv, Fusion, InputNorm, Linear, Network, Residual, Stage};
pub use onnx::{GraphHash, OnnxFile};
pub use stand_in::seeded_network;
