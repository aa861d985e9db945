//! Places, prices and tunes a device plan. docs/background/planner.md describes the methods.
//!
//! Both backends get their plan from here, and [`Report`] shows that same plan.

mod alternatives;
pub(crate) mod cost;
mod page;
pub(crate) mod placement;
mod profile;
mod recipe;
mod report;
mod search;
mod stored;
#[cfg(test)]
mod tests;
mod text;
mod two_terms;
mod workload;

use std::path::Path;

use frnet_network::Network;
pub use placement::PlacementError;
pub(crate) use profile::Profile;
use recipe::Recipe;
pub use report::{Question, Report};
pub use search::Budget;
pub use two_terms::{TermSearch, TwoTerms};
pub(crate) use workload::Workload;

use crate::device_plan::DevicePlan;
use crate::graph::Graph;
use crate::lowering::{Choice, Target, lower};
use crate::{Error, Options};

/// A plan that is ready to run.
struct Planned {
    plan: DevicePlan,
    choices: Vec<Choice>,
    /// Where the choices came from, in words.
    origin: String,
}

impl Planned {
    /// Takes the named recipe, else a shipped one that matches and fits, else searches.
    fn choose(graph: &Graph, target: &Target, recipe: Option<&Path>) -> Result<Self, Error> {
        if let Some(path) = recipe {
            let found =
                (Recipe::read(path, graph, target)?, format!("the recipe {}", path.display()));
            return Self::new(graph, target, found).map_err(|why| recipe::FORMAT.refuse(path, why));
        }
        match Recipe::shipped(graph, target).map(|found| Self::new(graph, target, found)) {
            Some(Ok(planned)) => Ok(planned),
            _ => Self::search(graph, target, Budget::default()),
        }
    }

    fn search(graph: &Graph, target: &Target, budget: Budget) -> Result<Self, Error> {
        // The search ignores profiling, so that a profile measures the plan that normally runs.
        let found = search::search(graph, &Target { profiling: false, ..*target }, budget);
        Ok(Self::new(graph, target, found)?)
    }

    fn new(
        graph: &Graph,
        target: &Target,
        (choices, origin): (Vec<Choice>, String),
    ) -> Result<Self, PlacementError> {
        let mut plan = lower(graph, target, &choices);
        placement::place(&mut plan.buffers).map(|()| Self { plan, choices, origin })
    }
}

/// The network's graph, with two terms where the options or their recipe ask for them.
pub(crate) fn graph(network: &Network, options: &Options) -> Result<Graph, Error> {
    let graph = Graph::new(network)?;
    let mut names = options.two_terms.clone();
    if let Some(path) = &options.recipe {
        names.extend(recipe::FORMAT.read::<Recipe>(path)?.two_terms);
    }
    Ok(graph.with_two_terms(&names))
}

/// The placed plan that a backend runs.
pub(crate) fn plan(
    graph: &Graph,
    target: &Target,
    recipe: Option<&Path>,
) -> Result<DevicePlan, Error> {
    let Planned { plan, origin, .. } = Planned::choose(graph, target, recipe)?;
    log::info!("planned {} programs from {origin}", plan.programs.len());
    Ok(plan)
}
