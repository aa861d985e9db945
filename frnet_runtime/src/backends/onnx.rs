//! The backend `onnxruntime`.

use cuda_backend::Card;
use frnet_core::Result;

use super::proof::{Candidate, first_proven};
use super::{BackendKind, OpenRequest, Opened, cuda};
use crate::Check;
use crate::onnxruntime::{OnnxRuntime, Provider, load_library};

pub(crate) static KIND: BackendKind = BackendKind {
    name: "onnxruntime",
    summary: "ONNX Runtime, on the model's own graph",
    precisions: &["default", "precise"],
    parameter_prefix: Some("onnxruntime."),
    survives_fork: false,
    open,
    check_host: |_, is_named| vec![Check::new("onnxruntime", is_named, library())],
    check_model: |_| Ok(None),
};

fn open(request: &OpenRequest) -> Result<Opened> {
    let providers = Provider::choices(request.parameters)?;
    let open_on = |provider| Ok(Box::new(OnnxRuntime::open(request.model, provider)?) as _);
    if providers == [Provider::Cpu] {
        return open_on(Provider::Cpu).map(Opened::new);
    }
    let candidates = providers.into_iter().map(|provider| Candidate {
        arithmetic: provider.arithmetic(),
        code: provider.name(),
        // Its writes race on a GPU, so even fp32 moves some labels.
        is_insisted_on: request.parameters.precision == "precise",
        open: Box::new(move || open_on(provider)),
    });
    // Its providers take the first GPU, and some take one that our own kernels do not.
    let card = Card::find(0).map_or_else(|error| error.to_string(), |card| cuda::identity(&card));
    let identity = format!("{} {card}", load_library()?.display());
    first_proven(request, "ONNX Runtime's GPU", &identity, candidates)
}

fn library() -> Result<String, String> {
    let library = load_library().map(|path| path.display().to_string());
    library.map_err(|error| format!("{error}. Only `frnet verify` and its own backend need it"))
}
