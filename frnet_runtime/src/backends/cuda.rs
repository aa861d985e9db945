//! The backend `cuda`.

use std::time::Duration;

use cuda_backend::{Card, CudaBackend, Precision};
use frnet_core::{Error, Parameters, Result};

use super::kind::{AUTO, BackendKind, EVERY_PRECISION, OpenRequest, Opened, check_ranges};
use super::proof::{Candidate, Device, first_proven};
use crate::Check;

pub(super) static KIND: BackendKind = BackendKind {
    name: "cuda",
    summary: "Our own kernels on an NVIDIA GPU, in fp16 if that keeps the labels, and else in fp32",
    precisions: EVERY_PRECISION,
    parameter_prefix: Some("cuda."),
    survives_fork: false,
    runtime: || None,
    open,
    check_host: |parameters, is_named| {
        let card = Card::find(parameters.cuda_device_id);
        let finding = card.map(|card| card.to_string()).map_err(|error| error.to_string());
        vec![Check::new("nvidia_gpu", is_named, finding)]
    },
    check_model: |request| match open(request)?.proof {
        Some(proof) if !proof.passes() => {
            Err(Error::Backend(format!("{proof}; use the precision `default`")))
        }
        proof => Ok(proof.map(|proof| proof.to_string())),
    },
};

/// Whether there is a GPU, usable or not.
pub(super) fn is_present(parameters: &Parameters) -> Result<bool> {
    match Card::find(parameters.cuda_device_id) {
        // The CPU would be a silent slowdown, in a program that had the GPU a moment ago.
        Err(error @ cuda_backend::Error::Forked) => Err(error.into()),
        found => Ok(!found.is_err_and(|error| error.is_absence())),
    }
}

fn open(request: &OpenRequest) -> Result<Opened> {
    let parameters = request.parameters;
    check_ranges(parameters)?;
    let card = &Card::find(parameters.cuda_device_id)?;
    // With `auto`, `fast` may have been meant for the CPU. fp32 that differs from the CPU's is no
    // rounding but a fault, which nobody can have asked for.
    let is_insisted_on = parameters.precision == "fast" && parameters.backend != AUTO;
    let precisions: &[Precision] = match parameters.precision.as_str() {
        _ if is_insisted_on => &[Precision::Fp16],
        "precise" => &[Precision::Fp32],
        _ => &[Precision::Fp16, Precision::Fp32],
    };
    let timeout = Duration::from_secs_f64(parameters.cuda_timeout_ms / 1000.0);
    let candidates = precisions.iter().map(|&precision| Candidate {
        arithmetic: precision.name(),
        code: precision.ptx(card.capability),
        is_insisted_on,
        open: Box::new(move || {
            Ok(Box::new(CudaBackend::open(card, &request.model.network, precision, timeout)?))
        }),
    });
    first_proven(request, Device::new(&card.name, identity(card)), candidates)
}

/// What a verdict on this card holds for.
pub(super) fn identity(card: &Card) -> String {
    // Releases of the driver for one version of CUDA may compile the kernels differently.
    let release = std::fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
    format!("{} {card} {release}", card.device_id)
}
