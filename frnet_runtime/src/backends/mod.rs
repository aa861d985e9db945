//! The table of backends. Options, help and errors all come from it.

mod agreement;
mod auto;
mod cpu;
mod cuda;
mod kind;
mod onnx;
mod p150;
mod proof;
mod two_terms;

use std::sync::OnceLock;

pub use agreement::{AGREEMENT_GATE, Proof, percent};
use frnet_core::{Backend, Error, Parameters, Result};
use kind::in_words;
pub use kind::{BackendKind, Runtime};
pub(crate) use kind::{OpenRequest, Opened, check_ranges};
pub use p150::p150_options;
pub use two_terms::search_two_terms;

use crate::Model;

static BACKENDS: [BackendKind; 6] =
    [auto::KIND, cpu::KIND, p150::KIND, p150::EMULATED, cuda::KIND, onnx::KIND];

/// Every backend, whether or not this machine can run it.
pub fn backends() -> &'static [BackendKind] {
    &BACKENDS
}

pub fn backend_named(name: &str) -> Option<&'static BackendKind> {
    BACKENDS.iter().find(|kind| kind.name == name)
}

/// The backends that may run the network when this one is asked for.
pub(crate) fn candidates(name: &str) -> impl Iterator<Item = &'static BackendKind> {
    let of_auto = auto::ACCELERATORS.iter().map(|accelerator| accelerator.kind).chain([&cpu::KIND]);
    of_auto.filter(move |_| name == auto::KIND.name).chain(backend_named(name))
}

/// Whether a parameter that is some backend's own can matter when this backend is asked for.
pub fn backend_reads(name: &str, parameter: &str) -> bool {
    candidates(name)
        .filter_map(|kind| kind.parameter_prefix)
        .any(|prefix| parameter.starts_with(prefix))
}

/// Whether two sets of parameters open a model alike.
pub(crate) fn same_backend(a: &Parameters, b: &Parameters) -> bool {
    let prefixes =
        || BACKENDS.iter().filter_map(|kind| kind.parameter_prefix).chain(["backend", "precision"]);
    let chooses = |name: &&&str| prefixes().any(|prefix| name.starts_with(prefix));
    Parameters::NAMES.iter().filter(chooses).all(|name| a.get(name) == b.get(name))
        && onnx_backend::uses_tensorrt_fp16(a) == onnx_backend::uses_tensorrt_fp16(b)
}

/// The backend of this name, if it takes this precision.
pub(crate) fn find(name: &str, precision: &str) -> Result<&'static BackendKind> {
    let Some(kind) = backend_named(name) else {
        let names = in_words(&BACKENDS.each_ref().map(|kind| kind.name));
        return Err(Error::Parameter(format!("`{name}` is not a backend; use {names}")));
    };
    kind.check_precision(precision).map(|()| kind)
}

/// `auto` takes the first of a p150, a GPU and the CPU that can be used. Any other name never falls back.
pub fn open_backend(
    name: &str,
    model: &Model,
    parameters: &Parameters,
) -> Result<Box<dyn Backend>> {
    Ok(OpenRequest { model, parameters, pool: &OnceLock::new() }.open(name)?.backend)
}

/// Sets the environment variables that Tenstorrent's runtime and TensorRT need, if they could be
/// used. That is sound only while no other thread can read them, so **call this before starting any
/// thread**. Otherwise opening the p150 sets its own, and logs a warning if threads run.
pub fn prepare_environment(parameters: &Parameters) {
    p150::prepare_environment(parameters);
    onnx_backend::prepare_environment(parameters);
}

impl OpenRequest<'_> {
    pub fn open(&self, name: &str) -> Result<Opened> {
        p150::check_profile_is_new(self.parameters)?;
        (find(name, &self.parameters.precision)?.open)(self)
    }
}

/// What the CPU multiplies at the precision `fast`, which depends on the machine: `integer` or
/// `float`. It is `None` at another precision, or for a backend that is never the CPU.
pub fn cpu_products(parameters: &Parameters) -> Result<Option<&'static str>> {
    let may_run = candidates(&parameters.backend).any(|kind| kind.name == cpu::KIND.name);
    if parameters.precision != "fast" || !may_run {
        return Ok(None);
    }
    Ok(Some(if cpu_backend::integer_unit()?.is_some() { "integer" } else { "float" }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::WhenMissing;

    fn demo() -> (Model, Parameters) {
        let mut parameters = Parameters::default();
        parameters.onnx_path = Some("demo".into());
        (Model::find(&parameters, WhenMissing::Refuse).unwrap(), parameters)
    }

    #[test]
    fn a_backend_reads_its_own_parameters_and_auto_those_of_its_candidates() {
        let readers = |parameter| {
            Vec::from_iter(
                BACKENDS.iter().map(|kind| kind.name).filter(|name| backend_reads(name, parameter)),
            )
        };
        assert_eq!(readers("p150.recipe"), ["auto", "p150", "p150-emulated"]);
        assert_eq!(readers("cuda.device_id"), ["auto", "cuda"]);
        assert_eq!(readers("onnxruntime.provider"), ["onnxruntime"]);
    }

    #[test]
    fn a_backend_declares_its_runtime_and_whose_outputs_will_do() {
        let runtimes = BACKENDS[1..].iter().filter_map(|kind| Some((kind.name, (kind.runtime)()?)));
        assert_eq!(
            Vec::from_iter(runtimes),
            [("p150", Runtime::Tenstorrent), ("onnxruntime", Runtime::Onnx)]
        );
        let content = BACKENDS.iter().filter(|kind| kind.accepts_output_of("p150-emulated"));
        assert_eq!(Vec::from_iter(content.map(|kind| kind.name)), ["auto", "p150-emulated"]);
    }

    #[test]
    fn each_backend_takes_the_released_precisions_and_refuses_others_by_name() {
        let (model, mut parameters) = demo();
        for kind in backends() {
            assert!(["default", "precise"].iter().all(|name| kind.precisions.contains(name)));
            for precision in kind.precisions {
                parameters.precision = precision.to_string();
                parameters.settings().expect("the parameter must take every backend's precisions");
            }
            parameters.precision = "fp16".into();
            let refusal = open_backend(kind.name, &model, &parameters).err().unwrap().to_string();
            let choices = match kind.name {
                "onnxruntime" => "default or precise",
                _ => "default, precise or fast",
            };
            let expected = format!("{} has no precision `fp16`; give {choices}", kind.name);
            assert!(refusal.ends_with(&expected), "{refusal}");
        }
        let refusal = open_backend("gpu", &model, &parameters).err().unwrap().to_string();
        assert_eq!(
            refusal,
            "`gpu` is not a backend; use auto, cpu, p150, p150-emulated, cuda or onnxruntime"
        );
    }
}
