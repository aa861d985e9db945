//! The backend `onnxruntime`.

use cuda_backend::Card;
use frnet_core::Result;
use onnx_backend::{Graph, OnnxRuntime, Provider, load_library};

use super::proof::{Candidate, Device, first_proven};
use super::{BackendKind, OpenRequest, Opened, Runtime, cuda};
use crate::Check;
use crate::caches::cache_folder;

pub(super) static KIND: BackendKind = BackendKind {
    name: onnx_backend::NAME,
    summary: "ONNX Runtime, on the model's own graph",
    precisions: &["default", "precise"],
    parameter_prefix: Some("onnxruntime."),
    survives_fork: false,
    runtime: || Some(Runtime::Onnx),
    open,
    check_host: |_, is_named| vec![Check::new("onnxruntime", is_named, library())],
    check_model: |_| Ok(None),
};

fn open(request: &OpenRequest) -> Result<Opened> {
    let providers = Provider::choices(request.parameters)?;
    let model = request.model;
    let graph = Graph {
        bytes: model.bytes(),
        network: &model.network,
        ends_in_logits: model.ends_in_logits(),
    };
    let open_on =
        |provider| Ok(Box::new(OnnxRuntime::open(graph, provider, &cache_folder())?) as _);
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
    first_proven(request, Device::new("ONNX Runtime's GPU", identity), candidates)
}

fn library() -> Result<String, String> {
    let library = load_library().map(|path| path.display().to_string());
    library.map_err(|error| format!("{error}. Only `frnet verify` and its own backend need it"))
}

#[cfg(test)]
mod tests {
    use frnet_core::{Parameters, SensorModel};

    use crate::{Model, WhenMissing, uses_tensorrt_fp16};

    fn demo(provider: &str) -> (Model, Parameters) {
        let mut parameters = Parameters::default();
        parameters.onnx_path = Some("demo".into());
        parameters.sensor_model = Some(SensorModel::Qt128);
        parameters.backend = "onnxruntime".into();
        parameters.onnxruntime_provider = provider.into();
        (Model::find(&parameters, WhenMissing::Refuse).unwrap(), parameters)
    }

    #[test]
    fn an_unknown_provider_is_refused_by_name() {
        let (model, parameters) = demo("rocm");
        let error = crate::Engine::open(&model, &parameters).err().unwrap().to_string();
        assert!(error.contains("`rocm`; use cpu, cuda or tensorrt"), "{error}");
    }

    #[test]
    fn completed_parameters_give_the_precision_that_tensorrt_runs_in() {
        let (model, mut parameters) = demo("tensorrt");
        assert_eq!(model.complete(&parameters).unwrap().trt_precision, "fp32");
        parameters.set("trt_precision", &frnet_core::Value::String("fp16".into())).unwrap();
        assert!(uses_tensorrt_fp16(&model.complete(&parameters).unwrap()));
    }
}
