//! The backends `p150` and `p150-emulated`.

use std::path::Path;
use std::time::Duration;

use frnet_core::{Backend, Error, Parameters, Result};
use frnet_network::Network;
use tt_backend::{Dispatch, Options, Precision};

use super::kind::{AUTO, BackendKind, EVERY_PRECISION, OpenRequest, Opened, Runtime, check_ranges};
use super::proof::{Candidate, Device, first_proven};
use crate::Check;

pub(super) static KIND: BackendKind = BackendKind {
    name: "p150",
    summary: "A Tenstorrent p150, or a simulator of one",
    precisions: EVERY_PRECISION,
    parameter_prefix: Some("p150."),
    survives_fork: false,
    runtime: || Some(Runtime::Tenstorrent),
    open,
    check_host,
    check_model,
};

pub(super) static EMULATED: BackendKind = BackendKind {
    name: "p150-emulated",
    summary: "The p150's exact results, slowly, with no card",
    survives_fork: true,
    runtime: || None,
    open: open_emulated,
    check_host: |_, _| vec![],
    ..KIND
};

fn open(request: &OpenRequest) -> Result<Opened> {
    let options = p150_options(request.parameters)?;
    if tt_backend::is_simulated() {
        return tt_backend::open(&request.model.network, &options).map(Opened::new);
    }
    let driver = std::fs::read_to_string("/sys/module/tenstorrent/version").unwrap_or_default();
    let device = Device::new("the p150", format!("{} {driver}", options.device_id));
    let device = Device { most_points: options.point_capacity, ..device };
    open_proven(request, &options, device, &tt_backend::open)
}

type Opener<'a> = &'a dyn Fn(&Network, &Options) -> Result<Box<dyn Backend>>;

fn open_proven(
    request: &OpenRequest,
    options: &Options,
    device: Device,
    open: Opener,
) -> Result<Opened> {
    let (parameters, network) = (request.parameters, &request.model.network);
    // With `auto`, a precision may have been meant for another backend.
    let is_insisted_on = parameters.precision != "default" && parameters.backend != AUTO;
    let mut tried = vec![options.clone()];
    // A recipe is for one precision.
    if options.precision == Precision::Fast && !is_insisted_on && options.recipe.is_none() {
        tried.push(Options { precision: Precision::Precise, ..options.clone() });
    }
    let arithmetics = tried.iter().map(|options| Ok(tt_backend::arithmetic(network, options)?));
    let arithmetics: Vec<_> = arithmetics.collect::<Result<_>>()?;
    let candidates =
        tried.iter().zip(&arithmetics).map(|(options, (arithmetic, code))| Candidate {
            arithmetic,
            code,
            is_insisted_on,
            open: Box::new(move || open(network, options)),
        });
    let opened = first_proven(request, device, candidates)?;
    if opened.proof.as_ref().is_some_and(|proof| proof.arithmetic != arithmetics[0].0) {
        log::info!(
            "`frnet plan --search-precision` may find a faster recipe that keeps the labels"
        );
    }
    Ok(opened)
}

fn open_emulated(OpenRequest { model, parameters, .. }: &OpenRequest) -> Result<Opened> {
    tt_backend::open_emulated(&model.network, &p150_options(parameters)?).map(Opened::new)
}

fn check_host(parameters: &Parameters, is_named: bool) -> Vec<Check> {
    let findings = tt_backend::check_host(parameters.p150_device_id).into_iter();
    // These explain a failure to open the card, but a host may work although they fail.
    let is_advice = |name| ["sfpi", "driver", "huge_pages"].contains(&name);
    findings
        .map(|(name, finding)| Check::new(name, is_named && !is_advice(name), finding))
        .collect()
}

/// The emulator makes the card's plan, and so checks the model, the capacity and the recipe.
fn check_model(request: &OpenRequest) -> Result<Option<String>> {
    open_emulated(request).map(|_| None)
}

/// The card writes its profile itself, after each frame, and cannot tell whose a file is.
pub(super) fn check_profile_is_new(parameters: &Parameters) -> Result<()> {
    match &parameters.p150_profile {
        Some(profile) if Path::new(profile).symlink_metadata().is_ok() => {
            Err(Error::Parameter(format!(
                "not replacing {profile}, which p150.profile names; move it away, or use `frnet bench --profile`"
            )))
        }
        _ => Ok(()),
    }
}

pub(super) fn prepare_environment(parameters: &Parameters) {
    // Wrong parameters are reported when the backend is opened.
    if let Ok(options) = p150_options(parameters) {
        tt_backend::prepare_environment(&options);
    }
}

/// The p150's share of the parameters. Until a proof says otherwise, `default` is `fast`.
pub fn p150_options(parameters: &Parameters) -> Result<Options> {
    KIND.check_precision(&parameters.precision)?;
    check_ranges(parameters)?;
    let file =
        |name: &Option<String>| name.as_ref().filter(|name| !name.is_empty()).map(Into::into);
    let is_ethernet = parameters.p150_dispatch == "ethernet";
    let is_precise = parameters.precision == "precise";
    Ok(Options {
        device_id: parameters.p150_device_id,
        timeout: parameters.p150_timeout_ms.map(|ms| Duration::from_secs_f64(ms / 1000.0)),
        dispatch: if is_ethernet { Dispatch::Ethernet } else { Dispatch::Worker },
        precision: if is_precise { Precision::Precise } else { Precision::Fast },
        two_terms: Vec::new(),
        point_capacity: parameters.p150_point_capacity.unwrap_or(Options::default().point_capacity),
        recipe: file(&parameters.p150_recipe),
        profile: file(&parameters.p150_profile),
    })
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::sync::OnceLock;

    use cpu_backend::CpuBackend;
    use frnet_core::SensorModel;
    use frnet_network::seeded_network;

    use super::*;
    use crate::backends::proof::proof_scan;
    use crate::{Model, WhenMissing};

    /// The card is the CPU, which at its `wrong` precisions swaps the classes.
    #[test]
    fn default_is_the_fastest_precision_that_passes_and_a_named_one_is_obeyed() {
        let mut parameters = Parameters::default();
        parameters.onnx_path = Some("demo".into());
        parameters.sensor_model = Some(SensorModel::Qt128);
        let mut model = Model::find(&parameters, WhenMissing::Refuse).unwrap();
        model.network = seeded_network(model.network.grid, 2, &[1], model.network.classes(), 1);
        let (pool, folder) = (&OnceLock::new(), tempfile::tempdir().unwrap());
        let outcome = |backend: &str, precision: &str, wrong: &[Precision]| {
            let mut parameters = parameters.clone();
            (parameters.backend, parameters.precision) = (backend.into(), precision.into());
            let request = OpenRequest { model: &model, parameters: &parameters, pool };
            let opened = RefCell::new(Vec::new());
            let open = |network: &Network, options: &Options| {
                opened.borrow_mut().push(options.precision);
                let mut network = network.clone();
                if wrong.contains(&options.precision) {
                    let last = &mut network.classify;
                    last.weights.iter_mut().chain(&mut last.bias).for_each(|value| *value *= -1.0);
                }
                Ok(Box::new(CpuBackend::on_pool(&network, request.thread_pool()?)?) as _)
            };
            let (identity, verdicts) = (format!("{wrong:?}"), folder.path().into());
            let device = Device { name: "the p150", identity, most_points: 500, verdicts };
            let result = open_proven(&request, &p150_options(&parameters).unwrap(), device, &open);
            let words =
                result.map_or_else(|error| error.to_string(), |ok| ok.proof.unwrap().to_string());
            (words, opened.take())
        };
        use Precision::{Fast, Precise};
        let keeps = |what, share| format!("{what} on the p150 keeps {share} % of the CPU's labels");
        let precise = keeps("two bf16 terms", "100.00");
        assert_eq!(outcome("p150", "default", &[]), (keeps("bf16", "100.00"), vec![Fast]));
        assert_eq!(outcome("p150", "default", &[Fast]), (precise.clone(), vec![Fast, Precise]));
        // The verdict on `fast` is known by now.
        assert_eq!(outcome("auto", "fast", &[Fast]), (precise, vec![Precise]));
        assert_eq!(outcome("p150", "fast", &[Fast]), (keeps("bf16", "0.00"), vec![Fast]));
        let (refusal, _) = outcome("p150", "default", &[Fast, Precise]);
        assert!(refusal.contains("no precision passes the gate"), "{refusal}");
    }

    #[test]
    fn the_proofs_sweep_reaches_far_and_fits_any_capacity() {
        let sensor = SensorModel::Qt128.sensor();
        let whole = proof_scan(&sensor, 255.0, usize::MAX).unwrap();
        assert!(whole.points().iter().filter(|[x, y, ..]| x.hypot(*y) > 100.0).count() > 2000);
        for most in [1, 5000] {
            let points = proof_scan(&sensor, 255.0, most).unwrap().points().len();
            assert!((most / 4 + 1..=most).contains(&points), "{points}");
        }
    }
}
