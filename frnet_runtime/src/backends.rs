//! The table of backends. Options, help and errors all come from it.

use std::sync::OnceLock;
use std::time::Duration;

use cpu_backend::{CpuBackend, ThreadPool};
use frnet_core::{Backend, Error, Parameters, Pipeline, Result};
use tt_backend::{Dispatch, Options, Precision};

use crate::Model;
use crate::onnxruntime::OnnxRuntime;

/// A value of the parameter `backend`.
#[derive(Debug)]
#[non_exhaustive]
pub struct BackendKind {
    pub name: &'static str,
    /// One line, for help.
    pub summary: &'static str,
    /// The values of the parameter `precision` that it accepts.
    pub precisions: &'static [&'static str],
    open: fn(&OpenRequest) -> Result<Opened>,
}

/// A backend that is always fp32 accepts both, so that one parameter file serves every machine.
const USUAL_PRECISIONS: &[&str] = &["default", "precise"];
const CPU_PRECISIONS: &[&str] = &["default", "precise", "fast"];

static BACKENDS: [BackendKind; 5] = [
    BackendKind {
        name: "auto",
        summary: "A p150 if one can be used, else the CPU",
        precisions: CPU_PRECISIONS,
        open: |request| open_auto(request, tt_backend::any_card()),
    },
    BackendKind {
        name: "cpu",
        summary: "Our own engine, in fp32 or, at the precision `fast`, 16-bit integers",
        precisions: CPU_PRECISIONS,
        open: open_cpu,
    },
    BackendKind {
        name: "p150",
        summary: "A Tenstorrent p150, or a simulator of one",
        precisions: USUAL_PRECISIONS,
        open: |OpenRequest { model, parameters, .. }| {
            tt_backend::open(&model.network, &p150_options(parameters)?).map(Opened::new)
        },
    },
    BackendKind {
        name: "p150-emulated",
        summary: "The p150's exact results, slowly, with no card",
        precisions: USUAL_PRECISIONS,
        open: |OpenRequest { model, parameters, .. }| {
            tt_backend::open_emulated(&model.network, &p150_options(parameters)?).map(Opened::new)
        },
    },
    BackendKind {
        name: "onnxruntime",
        summary: "ONNX Runtime, on the model's own graph",
        precisions: USUAL_PRECISIONS,
        open: |OpenRequest { model, parameters, .. }| {
            Ok(Opened::new(Box::new(OnnxRuntime::open(model, parameters)?)))
        },
    },
];

/// Every backend, whether or not this machine can run it.
pub fn backends() -> &'static [BackendKind] {
    &BACKENDS
}

/// The backend of this name, if it takes this precision.
pub(crate) fn find(name: &str, precision: &str) -> Result<&'static BackendKind> {
    let Some(kind) = BACKENDS.iter().find(|kind| kind.name == name) else {
        let names = in_words(&BACKENDS.each_ref().map(|kind| kind.name));
        return Err(Error::Parameter(format!("`{name}` is not a backend; use {names}")));
    };
    if !kind.precisions.contains(&precision) {
        return Err(Error::Parameter(format!(
            "the backend {name} has no precision `{precision}`; give {}",
            in_words(kind.precisions)
        )));
    }
    Ok(kind)
}

pub(crate) struct OpenRequest<'a> {
    pub model: &'a Model,
    pub parameters: &'a Parameters,
    /// Started by the first CPU backend that is opened with it.
    pub pool: &'a OnceLock<ThreadPool>,
}

pub(crate) struct Opened {
    pub backend: Box<dyn Backend>,
    /// Why `auto` left a card unused.
    pub fallback_reason: Option<String>,
}

impl Opened {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self { backend, fallback_reason: None }
    }
}

impl OpenRequest<'_> {
    pub fn open(&self, name: &str) -> Result<Opened> {
        (find(name, &self.parameters.precision)?.open)(self)
    }

    fn thread_pool(&self) -> Result<&ThreadPool> {
        if let Some(pool) = self.pool.get() {
            return Ok(pool);
        }
        let pool = ThreadPool::new(self.parameters.threads)?;
        Ok(self.pool.get_or_init(|| pool))
    }
}

fn open_cpu(request: &OpenRequest) -> Result<Opened> {
    let network = &request.model.network;
    let pool = request.thread_pool()?;
    if request.parameters.precision != "fast" {
        return Ok(Opened::new(Box::new(CpuBackend::on_pool(network, pool)?)));
    }
    match cpu_backend::integer_unit()? {
        Some(unit) => {
            log::info!("precision fast: the larger layers take 16-bit products with {unit}")
        }
        None => {
            log::info!(
                "precision fast: using fp32 on this CPU; FRNET_FAST_PRODUCTS=integer overrules"
            )
        }
    }
    Ok(Opened::new(Box::new(CpuBackend::fast_on_pool(network, pool)?)))
}

/// What the CPU multiplies at the precision `fast`, which depends on the machine: `integer` or
/// `float`. It is `None` at another precision, or for a backend that is never the CPU.
pub fn cpu_products(parameters: &Parameters) -> Result<Option<&'static str>> {
    if parameters.precision != "fast" || !["auto", "cpu"].contains(&&*parameters.backend) {
        return Ok(None);
    }
    Ok(Some(if cpu_backend::integer_unit()?.is_some() { "integer" } else { "float" }))
}

/// `auto` takes the CPU's precision `fast` too, which gives a card its own fastest.
fn for_card(parameters: &Parameters) -> Parameters {
    let mut for_card = parameters.clone();
    if parameters.precision == "fast" {
        for_card.precision = "default".into();
    }
    for_card
}

fn open_auto(request: &OpenRequest, has_card: bool) -> Result<Opened> {
    if !has_card {
        log::info!("backend auto: no p150 is present, so the CPU runs the network");
        return request.open("cpu");
    }
    let parameters = &for_card(request.parameters);
    match (OpenRequest { parameters, ..*request }).open("p150") {
        Ok(opened) => {
            log::info!("backend auto: a p150 is present, and runs the network");
            if parameters.precision != request.parameters.precision {
                log::info!("precision fast is the CPU's, so the card runs at its default");
            }
            Ok(opened)
        }
        // A wrong value or recipe is the user's to correct. A card that is missing may have failed.
        Err(error @ Error::Parameter(_)) => Err(error),
        Err(error) => {
            let reason = format!("the CPU runs the network, as the card cannot be used: {error}");
            log::warn!("backend auto: {reason}");
            Ok(Opened { fallback_reason: Some(reason), ..request.open("cpu")? })
        }
    }
}

/// `a, b or c`.
fn in_words(names: &[&str]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A pipeline with a backend of its own. [`Engine`](crate::Engine) is the form that can be shared.
pub fn open_pipeline(model: &Model, parameters: &Parameters) -> Result<Pipeline> {
    let settings = model.settings(parameters)?;
    Ok(Pipeline::new(settings, open_backend(&parameters.backend, model, parameters)?))
}

/// `auto` takes a p150 if one can be used, else the CPU. Any other name never falls back.
pub fn open_backend(
    name: &str,
    model: &Model,
    parameters: &Parameters,
) -> Result<Box<dyn Backend>> {
    Ok(OpenRequest { model, parameters, pool: &OnceLock::new() }.open(name)?.backend)
}

/// Sets the environment variables that Tenstorrent's runtime needs, if this build and machine
/// could use it. That is sound only while no other thread can read them, so **call this before
/// starting any thread**. Otherwise opening the p150 sets them, and logs a warning if threads run.
pub fn prepare_environment(parameters: &Parameters) {
    // Wrong parameters are reported when the backend is opened.
    if let Ok(options) = p150_options(&for_card(parameters)) {
        tt_backend::prepare_environment(&options);
    }
}

/// Checks the values that backends use. The rest may depend on the model's own files.
pub(crate) fn check_ranges(parameters: &Parameters) -> Result<()> {
    let mut for_backends = Parameters::default();
    for_backends.threads = parameters.threads;
    for_backends.p150_timeout_ms = parameters.p150_timeout_ms;
    for_backends.p150_dispatch = parameters.p150_dispatch.clone();
    for_backends.settings().map(drop)
}

/// The p150's share of the parameters.
pub fn p150_options(parameters: &Parameters) -> Result<Options> {
    find("p150", &parameters.precision)?;
    check_ranges(parameters)?;
    let file =
        |name: &Option<String>| name.as_ref().filter(|name| !name.is_empty()).map(Into::into);
    let is_ethernet = parameters.p150_dispatch == "ethernet";
    let is_precise = parameters.precision == "precise";
    Ok(Options {
        device_id: parameters.p150_device_id,
        timeout: parameters.p150_timeout_ms.map(|ms| Duration::from_secs_f64(ms / 1000.0)),
        dispatch: if is_ethernet { Dispatch::Ethernet } else { Dispatch::Worker },
        precision: if is_precise { Precision::Precise } else { Precision::Default },
        point_capacity: parameters.p150_point_capacity.unwrap_or(Options::default().point_capacity),
        recipe: file(&parameters.p150_recipe),
        profile: file(&parameters.p150_profile),
    })
}

#[cfg(test)]
mod tests {
    use frnet_core::Grid;
    use frnet_network::seeded_network;

    use super::*;
    use crate::WhenMissing;

    fn demo() -> (Model, Parameters) {
        let mut parameters = Parameters::default();
        parameters.onnx_path = Some("demo".into());
        (Model::find(&parameters, WhenMissing::Refuse).unwrap(), parameters)
    }

    #[test]
    fn auto_falls_back_for_a_model_with_too_many_classes_for_the_card() {
        let (mut model, parameters) = demo();
        model.network = seeded_network(Grid::new(4, 32), 8, &[1], 33, 1);
        let request =
            OpenRequest { model: &model, parameters: &parameters, pool: &OnceLock::new() };
        let Opened { backend, fallback_reason } = open_auto(&request, true).unwrap();
        assert_eq!(backend.info().name, "cpu");
        assert!(fallback_reason.unwrap().contains("at most 32 classes, not 33"));
        assert!(request.open("p150").is_err());
    }

    #[test]
    fn only_the_cpu_is_fast_and_auto_still_tries_the_card() {
        let (mut model, mut parameters) = demo();
        model.network = seeded_network(Grid::new(4, 32), 8, &[1], 33, 1);
        parameters.precision = "fast".into();
        let request =
            OpenRequest { model: &model, parameters: &parameters, pool: &OnceLock::new() };
        let reason = open_auto(&request, true).unwrap().fallback_reason.unwrap();
        assert!(reason.contains("at most 32 classes"), "{reason}");
        for name in ["p150", "p150-emulated", "onnxruntime"] {
            let refusal = request.open(name).err().unwrap().to_string();
            assert!(refusal.contains("has no precision `fast`"), "{refusal}");
        }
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
                "auto" | "cpu" => "default, precise or fast",
                _ => "default or precise",
            };
            let expected = format!("{} has no precision `fp16`; give {choices}", kind.name);
            assert!(refusal.ends_with(&expected), "{refusal}");
        }
        let refusal = open_backend("gpu", &model, &parameters).err().unwrap().to_string();
        assert_eq!(
            refusal,
            "`gpu` is not a backend; use auto, cpu, p150, p150-emulated or onnxruntime"
        );
    }
}
