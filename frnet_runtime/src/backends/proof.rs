//! The proof: an accelerator's rounding is never taken on trust. The first time that a model meets a
//! device, a built-in sweep runs there and on the CPU, and their labels are compared.

use std::path::PathBuf;
use std::{fmt, fs};

use cpu_backend::CpuBackend;
use frnet_core::{Backend, Cloud, Error, Label, Result, Scan, Sensor, Want};
use sha2::{Digest, Sha256};

use super::{OpenRequest, Opened};
use crate::built_in_sweep;
use crate::caches::cache_folder;

/// The least share of a sweep's labels that must equal fp32's.
pub const AGREEMENT_GATE: f64 = 0.985;

/// How an accelerator's labels compare with the CPU's in fp32, on the built-in sweep.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Proof {
    pub device: String,
    pub arithmetic: &'static str,
    /// The share of the labels that are equal.
    pub agreement: f64,
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { device, arithmetic, agreement } = self;
        write!(f, "{arithmetic} on {device} keeps {} of the CPU's labels", percent(*agreement))
    }
}

/// Rounded down, so that a figure under the gate never reads as the gate.
pub fn percent(share: f64) -> String {
    format!("{:.2} %", (share * 1e4 + 1e-9).floor() / 1e2)
}

/// One way to run the model on a device.
pub(super) struct Candidate<'a> {
    pub arithmetic: &'static str,
    /// What computes it. A verdict on other code does not count.
    pub code: &'a str,
    pub open: Box<dyn FnOnce() -> Result<Box<dyn Backend>> + 'a>,
}

/// Opens the first candidate that passes the gate. If the user has named a precision, the first is
/// opened whatever its figure. `identity` tells this device and its driver from any other.
pub(super) fn first_proven<'a>(
    request: &OpenRequest,
    device: &str,
    identity: &str,
    candidates: impl Iterator<Item = Candidate<'a>>,
) -> Result<Opened> {
    let is_named = request.parameters.precision != "default";
    let gate = percent(AGREEMENT_GATE);
    let mut trial = Trial::new(request)?;
    let mut failures = vec![];
    for Candidate { arithmetic, code, open } in candidates {
        let proof = |agreement| Proof { device: device.into(), arithmetic, agreement };
        let file = trial.verdict_file(&[identity, arithmetic, code]);
        let cached = fs::read_to_string(&file).ok().and_then(|text| text.parse().ok());
        if let Some(agreement) = cached.filter(|&agreement| agreement < AGREEMENT_GATE && !is_named)
        {
            failures.push(proof(agreement).to_string());
            continue;
        }
        let mut backend = match open() {
            Err(Error::Model(why)) if !is_named => {
                failures.push(why);
                continue;
            }
            opened => opened?,
        };
        let agreement = match cached.map_or_else(|| trial.run(&mut *backend, &file), Ok) {
            Err(Error::Cloud(why)) if is_named => {
                log::warn!("{arithmetic} on {device} failed on the built-in sweep: {why}");
                return Ok(Opened::new(backend));
            }
            Err(Error::Cloud(why)) => {
                failures.push(format!("{arithmetic} failed on the built-in sweep ({why})"));
                continue;
            }
            agreement => agreement?,
        };
        let proof = proof(agreement);
        match (agreement >= AGREEMENT_GATE, is_named) {
            (true, _) if failures.is_empty() => log::info!("{proof}"),
            (true, _) => log::info!("{proof}, and is used because {}", failures.join("; ")),
            (false, true) => log::warn!("{proof}, which is under the gate of {gate}"),
            (false, false) => {
                failures.push(proof.to_string());
                continue;
            }
        }
        return Ok(Opened { proof: Some(proof), ..Opened::new(backend) });
    }
    Err(Error::Backend(format!(
        "no precision passes the gate of {gate}: {}; use the backend cpu, or name a precision to \
         accept its labels. Removing {} repeats the test",
        failures.join("; "),
        verdicts().display()
    )))
}

fn verdicts() -> PathBuf {
    cache_folder().join("proofs")
}

struct Trial<'a> {
    request: &'a OpenRequest<'a>,
    sensor: Sensor,
    intensity_max: f32,
    /// Of all that a verdict depends on, but for the device.
    digest: Sha256,
    /// The built-in sweep and the CPU's labels for it, once a candidate has needed them.
    judged: Option<(Scan, Want, Vec<Label>)>,
}

impl<'a> Trial<'a> {
    fn new(request: &'a OpenRequest<'a>) -> Result<Self> {
        let settings = request.model.description(request.parameters)?.settings()?;
        let (sensor, intensity_max) = (settings.sensor, settings.intensity_max);
        let setting = format!("{} {sensor:?} {intensity_max}", env!("CARGO_PKG_VERSION"));
        let digest = Sha256::new().chain_update(request.model.bytes()).chain_update(setting);
        Ok(Self { request, sensor, intensity_max, digest, judged: None })
    }

    fn verdict_file(&self, names: &[&str]) -> PathBuf {
        let digest = names
            .iter()
            .fold(self.digest.clone(), |digest, name| digest.chain_update(name).chain_update([0]));
        verdicts().join(format!("{:x}", digest.finalize()))
    }

    /// Gives the share of equal labels, and stores it in `file`.
    fn run(&mut self, backend: &mut dyn Backend, file: &PathBuf) -> Result<f64> {
        let (scan, want, expected) = match &self.judged {
            Some(judged) => judged,
            None => self.judged.insert(self.judge()?),
        };
        let found = backend.run(scan.plan(), want)?.labels;
        let rows = want.rows(scan.plan());
        let is_equal = |&&row: &&u32| {
            found.get(row as usize).is_some_and(|label| {
                (0.0..=1.01).contains(&label.score)
                    && label.class_id == expected[row as usize].class_id
            })
        };
        let agreement = rows.iter().filter(is_equal).count() as f64 / rows.len() as f64;
        if let Err(error) =
            fs::create_dir_all(verdicts()).and_then(|()| fs::write(file, agreement.to_string()))
        {
            log::warn!(
                "cannot write to {} ({error}), so every start tests the GPU again; set \
                 XDG_CACHE_HOME to a folder that can be written to",
                verdicts().display()
            );
        }
        Ok(agreement)
    }

    fn judge(&self) -> Result<(Scan, Want, Vec<Label>)> {
        log::info!(
            "comparing the GPU with the CPU on a built-in sweep, which is done once for a model"
        );
        let cloud = Cloud::from_points(&built_in_sweep(&self.sensor, 1).points);
        let mut scan = Scan::default();
        scan.prepare(&cloud, &self.sensor, self.intensity_max / 255.0, None)?;
        let want = Want { first_points: Some(scan.sources().len()), ..Want::default() };
        let cpu =
            &mut CpuBackend::on_pool(&self.request.model.network, self.request.thread_pool()?)?;
        let labels = <dyn Backend>::run(cpu, scan.plan(), &want)?.labels;
        Ok((scan, want, labels))
    }
}
