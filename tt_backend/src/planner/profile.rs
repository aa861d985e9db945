//! The samples that the kernels took during one frame, as a file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::cost::Outline;
use super::stored::{Format, digest};
use super::{Error, Workload};
use crate::device_plan::{CoreGrid, DevicePlan, Sample};

pub const FORMAT: Format =
    Format { noun: "profile", version: 1, maker: "frnet bench --backend p150 --profile FILE" };

/// No Blackhole has more, and a larger grid in a file would only exhaust memory.
const MOST_CORES: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    format: String,
    version: u32,
    /// "card" or "simulator".
    pub source: String,
    /// A digest of the programs, as samples mean nothing beside another plan.
    plan: String,
    pub cores: CoreGrid,
    pub point_capacity: usize,
    pub workload: Workload,
    pub programs: Vec<ProgramSamples>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramSamples {
    name: String,
    /// For each core of the grid. An idle core's is zeros.
    pub samples: Vec<Sample>,
}

impl Profile {
    pub fn new(
        plan: &DevicePlan,
        workload: Workload,
        samples: &[Vec<Sample>],
        source: &str,
    ) -> Self {
        let programs = plan.programs.iter().zip(samples);
        Self {
            format: FORMAT.name(),
            version: FORMAT.version,
            source: source.to_owned(),
            plan: fingerprint(plan),
            cores: plan.cores,
            point_capacity: plan.point_capacity,
            workload,
            programs: programs
                .map(|(program, samples)| ProgramSamples {
                    name: program.name.clone(),
                    samples: samples.clone(),
                })
                .collect(),
        }
    }

    /// Replaces the file in one step, so that a reader never sees half of it.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let partial = path
            .with_file_name(format!(".{}.partial", path.file_name().unwrap_or_default().display()));
        let json = serde_json::to_vec(self).expect("a profile is plain data");
        std::fs::write(&partial, json).and_then(|()| std::fs::rename(&partial, path)).map_err(
            |source| {
                let _ = std::fs::remove_file(&partial);
                Error::Unwritable { path: path.to_owned(), source }
            },
        )
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let profile: Self = FORMAT.read(path)?;
        let cores = profile.cores.columns.saturating_mul(profile.cores.rows);
        let sound = (1..=MOST_CORES).contains(&cores)
            && ["card", "simulator"].contains(&profile.source.as_str())
            && (1..=frnet_core::MAX_POINTS).contains(&profile.point_capacity)
            && profile.workload.points <= profile.point_capacity
            && profile.workload.is_possible()
            && profile.programs.iter().all(|program| program.samples.len() == cores);
        if sound {
            Ok(profile)
        } else {
            Err(FORMAT.refuse(path, "its parts do not agree with each other"))
        }
    }

    pub fn is_of(&self, plan: &DevicePlan) -> bool {
        self.plan == fingerprint(plan) && self.programs.len() == plan.programs.len()
    }
}

fn fingerprint(plan: &DevicePlan) -> String {
    let outlines: Vec<_> =
        plan.programs.iter().map(|program| Outline::new(plan, program)).collect();
    digest(&format!("{outlines:?}"))
}

impl Sample {
    /// From the core's start until its last kernel ended.
    pub(super) fn cycles(&self) -> u32 {
        [self.reader_end, self.compute_end, self.writer_end]
            .map(|end| end.wrapping_sub(self.start))
            .into_iter()
            .fold(0, u32::max)
    }
}
