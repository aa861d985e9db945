//! FRNet on an NVIDIA GPU. The kernels of `kernels/cuda` are built in as PTX, and only the driver
//! is needed to run them. They use only `mma.sync`, `ldmatrix`, `cp.async` and 64 KB of shared
//! memory, which Orin and RTX cards have. Turing gets plain copies from the same source.
//!
//! The network's graph is rewritten, its nodes are given places in memory and lowered to launches,
//! and those are recorded as one CUDA graph, which every frame replays.

mod arguments;
mod backend;
mod driver;
mod error;
mod kernels;
mod lowering;
mod places;
mod slot;
mod tables;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod weights;
mod work;
mod workspace;

pub use backend::{CudaBackend, LaunchTime};
pub use driver::{Card, is_started_here};
pub use error::Error;
use frnet_network::Network;
use frnet_network::graph::Graph;
pub use kernels::Precision;
pub use work::{NodeWork, count_work};

/// The network with every rewrite that suits a GPU.
fn rewritten(network: &Network) -> frnet_core::Result<Graph> {
    Ok(Graph::new(network)?
        .fold_input_norm()
        .project_before_sampling(1)
        .run_first_head_layer_on_cells()
        // At stride 2 the taps would cost an Orin as much in traffic as they save in products.
        .multiply_before_enlarging(4..=8)
        .compute_only_where_read()
        .skip_unwanted_points()
        .find_backgrounds())
}
