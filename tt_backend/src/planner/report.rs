//! Everything that the planner knows about one plan and one frame.

use std::path::Path;

use frnet_core::{Grid, Plan};
use frnet_network::Network;
use serde::Serialize;

use super::alternatives::{Alternative, alternatives};
use super::cost::constants::CYCLES_PER_MS;
use super::cost::{self, CalibrationRow, Cost, Counts, HostTransfers, Resource, Speed};
use super::profile::{self, Profile, ProgramSamples};
use super::{Budget, Planned, Recipe, Workload};
use crate::device_plan::{Arena, Buffer, CoreGrid, Family, Program};
use crate::frame::Tables;
use crate::lowering::Target;
use crate::{Error, Options, Precision};

const OLDER_PLAN: &str = "The profile is of an older plan, or of one with another recipe, \
    precision or model. Its samples are shown as they were taken, and stand beside an estimate only \
    where a program's name and counts are the same. Profile again to compare every program.";

/// What to report on, beyond the network and the options.
#[derive(Clone, Copy, Debug, Default)]
pub struct Question<'a> {
    /// What the report calls the network.
    pub model_name: &'a str,
    /// The frame to price, in place of a typical one.
    pub frame: Option<&'a Plan>,
    /// How many of its points get labels, as in [`frnet_core::Want`].
    pub first_points: Option<usize>,
    /// Samples to set beside the estimate. Their frame and cores are then the ones priced.
    pub profile: Option<&'a Path>,
    /// Search for this long, whatever recipe there is.
    pub search: Option<Budget>,
}

/// It prints as text, and serialises as `frnet plan --json`.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub(super) model: PricedModel,
    #[serde(flatten)]
    pub(super) speed: Speed,
    pub(super) programs: usize,
    pub(super) dram_bytes: u64,
    pub(super) l1_peak_bytes: usize,
    /// In the fullest bank.
    pub(super) dram_peak_bytes: usize,
    pub(super) points: usize,
    pub(super) cells: usize,
    pub(super) typical_frame: bool,
    pub(super) cores: CoreGrid,
    pub(super) precision: Precision,
    pub(super) two_terms: Vec<String>,
    pub(super) origin: String,
    pub(super) predicted: Counts,
    /// "card" or "simulator", and what was measured there.
    pub(super) measured_on: Option<String>,
    pub(super) measured: Option<Measured>,
    /// Set when the profile is of this network, but not of this plan.
    pub(super) profile_note: Option<&'static str>,
    /// The profile's own programs, which are then not those of `program_list`.
    pub(super) measured_programs: Vec<MeasuredProgram>,
    pub(super) program_list: Vec<ProgramReport>,
    pub(super) alternatives: Vec<Alternative>,
    pub(super) calibration: &'static [CalibrationRow],
    #[serde(skip)]
    pub(super) buffers: Vec<Buffer>,
    #[serde(skip)]
    recipe: Recipe,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct PricedModel {
    pub name: String,
    pub width: usize,
    pub rows: usize,
    pub columns: usize,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ProgramReport {
    pub name: String,
    pub family: Family,
    pub cores: usize,
    pub run: usize,
    pub multicast: bool,
    pub estimated_ms: f64,
    pub bottleneck: Resource,
    /// The slowest core's time in each resource, and all cores' in the shared ones.
    pub busy_ms: std::collections::BTreeMap<Resource, f64>,
    pub predicted: Counts,
    pub measured: Option<Measured>,
    #[serde(skip)]
    pub core_ms: Vec<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct MeasuredProgram {
    pub name: String,
    #[serde(flatten)]
    pub measured: Measured,
    #[serde(skip)]
    pub core_ms: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Measured {
    /// The slowest core's cycles, at a card's clock.
    pub ms: f64,
    pub counted: Counts,
}

impl Report {
    /// Plans as a backend with these options would, and prices the result.
    pub fn new(network: &Network, options: &Options, question: Question) -> Result<Self, Error> {
        let graph = super::graph(network, options)?;
        let profile = question.profile.map(Profile::read).transpose()?;
        let mut target = Target::new(options)?;
        if let Some(Profile { cores, point_capacity, .. }) = profile {
            target = Target { cores, point_capacity, profiling: true, ..target };
        }
        let planned = match question.search {
            Some(budget) => Planned::search(&graph, &target, budget)?,
            None => Planned::choose(&graph, &target, options.recipe.as_deref())?,
        };
        let Planned { plan, choices, origin } = &planned;
        let workload = match (question.profile.zip(profile.as_ref()), question.frame) {
            (Some((_, profile)), _) if profile.is_of_network(&graph, plan) => {
                profile.workload.clone()
            }
            (Some((path, _)), _) => {
                let reason = "it is of another plan, for a network of other shapes (give the model and sensor of its run)";
                return Err(profile::FORMAT.refuse(path, reason));
            }
            (None, Some(frame)) => {
                Workload::new(plan, &Tables::new(plan, frame, question.first_points)?)
            }
            (None, None) => Workload::typical(plan),
        };

        let costs = cost::estimate(plan, &workload);
        let is_older = profile.as_ref().is_some_and(|profile| !profile.is_of_plan(plan));
        let sampled = profile.iter().flat_map(|profile| &profile.programs);
        let measured_programs: Vec<_> = sampled.map(MeasuredProgram::new).collect();
        let report_on = |(program, cost): (&Program, &Cost)| {
            let namesake = measured_programs.iter().find(|other| other.name == program.name);
            let comparable =
                namesake.filter(|other| !is_older || other.measured.counted == cost.counts);
            ProgramReport::new(program, cost, comparable.map(|other| other.measured))
        };
        let program_list = plan.programs.iter().zip(&costs).map(report_on).collect();
        let predicted: Counts = costs.iter().map(|cost| cost.counts).sum();
        let (name, Grid { rows, columns }) = (question.model_name.to_owned(), network.grid);
        let host = HostTransfers::new(plan, &workload);
        let sampled = || measured_programs.iter().map(|program| program.measured);
        let ms = sampled().map(|part| part.ms).sum();
        let measured = Measured { ms, counted: sampled().map(|part| part.counted).sum() };
        Ok(Self {
            model: PricedModel { name, width: network.width(), rows, columns },
            speed: Speed::new(cost::total_ms(&costs), host),
            programs: plan.programs.len(),
            dram_bytes: predicted.dram_bytes(),
            l1_peak_bytes: Arena::L1.peak_bytes(&plan.buffers),
            dram_peak_bytes: Arena::Dram.peak_bytes(&plan.buffers),
            points: workload.points,
            cells: workload.cells,
            typical_frame: profile.is_none() && question.frame.is_none(),
            cores: target.cores,
            precision: target.precision,
            two_terms: graph.two_terms.clone(),
            origin: origin.clone(),
            predicted,
            measured: profile.is_some().then_some(measured),
            profile_note: is_older.then_some(OLDER_PLAN),
            measured_programs,
            measured_on: profile.map(|profile| profile.source),
            program_list,
            alternatives: alternatives(network, &graph, &target, &planned, &workload)?,
            calibration: &cost::CALIBRATION,
            buffers: plan.buffers.clone(),
            recipe: Recipe::new(&graph, &target, choices),
        })
    }

    /// The contents of a recipe file that gives this plan.
    pub fn recipe(&self) -> String {
        self.recipe.to_json()
    }
}

impl ProgramReport {
    fn new(program: &Program, cost: &Cost, measured: Option<Measured>) -> Self {
        let in_ms = |cycles| cycles / CYCLES_PER_MS;
        Self {
            name: program.name.clone(),
            family: program.family,
            cores: program.owners.cores,
            run: program.owners.run,
            multicast: program.multicast,
            estimated_ms: in_ms(cost.cycles),
            bottleneck: cost.bottleneck(),
            busy_ms: Resource::ALL.into_iter().zip(cost.busy.map(in_ms)).collect(),
            predicted: cost.counts,
            measured,
            core_ms: cost.core_cycles.iter().copied().map(in_ms).collect(),
        }
    }
}

impl MeasuredProgram {
    fn new(program: &ProgramSamples) -> Self {
        let core_ms: Vec<f64> = program
            .samples
            .iter()
            .map(|sample| f64::from(sample.cycles()) / CYCLES_PER_MS)
            .collect();
        let ms = core_ms.iter().copied().fold(0.0, f64::max);
        let counted = program.samples.iter().map(Counts::from).sum();
        Self { name: program.name.clone(), measured: Measured { ms, counted }, core_ms }
    }
}
