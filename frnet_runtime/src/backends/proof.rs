//! The proof: an accelerator's rounding is never taken on trust. The first time that a model meets a
//! device, a built-in sweep runs there and on the CPU, and their labels are compared.

use std::cell::LazyCell;
use std::fs;
use std::path::{Path, PathBuf};

use cpu_backend::CpuBackend;
use frnet_core::{Backend, Error, Label, Point, Result, Scan, Sensor, Settings, Want};
use sha2::{Digest, Sha256};

use super::{AGREEMENT_GATE, OpenRequest, Opened, Proof, percent};
use crate::built_in_sweep;
use crate::caches::cache_folder;

/// One way to run the model on a device.
pub(super) struct Candidate<'a> {
    pub arithmetic: &'static str,
    /// What computes it. A verdict on other code does not count.
    pub code: &'a str,
    /// Whether the user has asked for just this rounding, and so gets it whatever its figure.
    pub is_insisted_on: bool,
    pub open: Box<dyn FnOnce() -> Result<Box<dyn Backend>> + 'a>,
}

/// What the candidates run on.
pub(super) struct Device<'a> {
    pub name: &'a str,
    /// Tells this device and its driver from any other.
    pub identity: String,
    /// The most points that a frame may have.
    pub most_points: usize,
    /// Where its verdicts are kept.
    pub verdicts: PathBuf,
}

impl<'a> Device<'a> {
    pub fn new(name: &'a str, identity: String) -> Self {
        Self { name, identity, most_points: usize::MAX, verdicts: cache_folder().join("proofs") }
    }
}

/// Opens the first candidate that passes the gate, or that the user insists on.
pub(super) fn first_proven<'a>(
    request: &OpenRequest,
    Device { name: device, identity, most_points, verdicts }: Device,
    candidates: impl Iterator<Item = Candidate<'a>>,
) -> Result<Opened> {
    let gate = percent(AGREEMENT_GATE);
    let Settings { sensor, intensity_max, .. } =
        request.model.description(request.parameters)?.settings()?;
    let setting = format!("{} {sensor:?} {intensity_max} {most_points}", env!("CARGO_PKG_VERSION"));
    let digest = Sha256::new().chain_update(request.model.bytes()).chain_update(setting);
    let trial = LazyCell::new(|| {
        Trial::new(request, device, proof_scan(&sensor, intensity_max, most_points)?)
    });
    let mut failures = vec![];
    for Candidate { arithmetic, code, is_insisted_on, open } in candidates {
        let proof = |agreement| Proof { device: device.into(), arithmetic, agreement };
        let is_refused = |proof: &Proof| !proof.passes() && !is_insisted_on;
        let digest = digest.clone().chain_update(format!("{identity}\0{arithmetic}\0{code}\0"));
        let file = verdicts.join(format!("{:x}", digest.finalize()));
        let cached = fs::read_to_string(&file).ok().and_then(|text| text.parse().ok());
        if let Some(failed) = cached.map(proof).filter(is_refused) {
            failures.push(failed.to_string());
            continue;
        }
        let mut backend = match open() {
            Err(Error::Model(why)) if !is_insisted_on => {
                failures.push(why);
                continue;
            }
            opened => opened?,
        };
        let run = || trial.as_ref().map_err(Error::clone)?.run(&mut *backend, &file);
        let proof = proof(cached.map_or_else(run, Ok)?);
        if is_refused(&proof) {
            failures.push(proof.to_string());
            continue;
        } else if !proof.passes() {
            log::warn!("{proof}, which is under the gate of {gate}");
        } else if failures.is_empty() {
            log::info!("{proof}");
        } else {
            log::info!("{proof}, and is used because {}", failures.join("; "));
        }
        return Ok(Opened { proof: Some(proof), ..Opened::new(backend) });
    }
    Err(Error::Backend(format!(
        "no precision passes the gate of {gate}: {}; use the backend cpu. Removing {} repeats the test",
        failures.join("; "),
        verdicts.display()
    )))
}

/// The built-in sweep, thinned if it has too many points. Rounding does most harm to large values, so
/// it is made as far-reaching and as bright as a real sweep may be.
pub(super) fn proof_scan(sensor: &Sensor, intensity_max: f32, most_points: usize) -> Result<Scan> {
    const REACH_METRES: f32 = 200.0;
    const BRIGHTENING: f32 = 3.0;
    let mut points = built_in_sweep(sensor, 1).points;
    let scale = REACH_METRES / points.iter().map(|[x, y, ..]| x.hypot(*y)).fold(1.0, f32::max);
    for point in &mut points {
        point[..3].iter_mut().for_each(|metres| *metres *= scale);
        point[3] = (point[3] * BRIGHTENING / 255.0).min(1.0) * intensity_max;
    }
    loop {
        let scan = Scan::of_points(&points, sensor)?;
        if scan.points().len() <= most_points.max(1) {
            return Ok(scan);
        }
        points = thinned(&points, 2);
    }
}

/// One point of every `step`, from a place that varies, since a fixed one would pick some beams only.
pub(super) fn thinned(points: &[Point], step: usize) -> Vec<Point> {
    let pick =
        |(index, run): (usize, &[Point])| run[(index.wrapping_mul(0x9E37_79B9) >> 16) % run.len()];
    points.chunks(step).enumerate().map(pick).collect()
}

/// Interpolated points do not count.
pub(super) fn measured_points(scan: &Scan) -> Want {
    Want { first_points: Some(scan.sources().len()), ..Want::default() }
}

/// The built-in sweep, and the CPU's labels for it.
struct Trial {
    scan: Scan,
    want: Want,
    expected: Vec<Label>,
}

impl Trial {
    fn new(request: &OpenRequest, device: &str, scan: Scan) -> Result<Self> {
        log::info!(
            "comparing {device} with the CPU on a built-in sweep, which is done once for a model"
        );
        let want = measured_points(&scan);
        let cpu = &mut CpuBackend::on_pool(&request.model.network, request.thread_pool()?)?;
        let expected = <dyn Backend>::run(cpu, scan.plan(), &want)?.labels;
        Ok(Self { scan, want, expected })
    }

    /// Gives the share of equal labels, and stores it in `file`.
    fn run(&self, backend: &mut dyn Backend, file: &Path) -> Result<f64> {
        let Self { scan, want, expected } = self;
        let overflows =
            [cuda_backend::Error::Overflow, cuda_backend::Error::NotFinite].map(Error::from);
        let found = match backend.run(scan.plan(), want) {
            Ok(output) => output.labels,
            Err(error) if overflows.contains(&error) => {
                log::info!("{} overflows on the built-in sweep", backend.info().arithmetic);
                vec![]
            }
            // No cloud of the user's is at fault, and it says nothing of the rounding.
            Err(error) => return Err(Error::Backend(error.to_string())),
        };
        let rows = want.rows(scan.plan());
        let is_equal = |&&row: &&u32| {
            found.get(row as usize).is_some_and(|label| {
                (0.0..=1.01).contains(&label.score)
                    && label.class_id == expected[row as usize].class_id
            })
        };
        let agreement = rows.iter().filter(is_equal).count() as f64 / rows.len() as f64;
        let folder = file.parent().unwrap_or(file);
        if let Err(error) =
            fs::create_dir_all(folder).and_then(|()| fs::write(file, agreement.to_string()))
        {
            log::warn!(
                "cannot write to {} ({error}), so every start repeats the test; set \
                 XDG_CACHE_HOME to a folder that can be written to",
                folder.display()
            );
        }
        Ok(agreement)
    }
}
