//! A search's result, saved: a choice for each node, keyed on layer shapes and the core grid.

use std::path::Path;

use frnet_core::Network;
use serde::{Deserialize, Serialize};

use super::Error;
use super::stored::{Format, digest};
use crate::Precision;
use crate::device_plan::{CoreGrid, TILE};
use crate::graph::Graph;
use crate::lowering::{Choice, Target};

pub const FORMAT: Format =
    Format { noun: "recipe", version: 1, maker: "frnet plan --save-recipe FILE" };

macro_rules! shipped {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../recipes/", $name, ".json")))),*]
    };
}

/// For the released networks' shapes, on the cores that worker dispatch leaves.
const SHIPPED: [(&str, &str); 4] = shipped!("ot128", "ot128-precise", "qt128", "qt128-precise");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    format: String,
    version: u32,
    /// A digest of the layers' shapes. Weight values play no part.
    shapes: String,
    cores: CoreGrid,
    precision: Precision,
    /// Each node's name, which is there for people, and its choice.
    choices: Vec<(String, Choice)>,
}

impl Recipe {
    pub fn new(graph: &Graph, target: &Target, choices: &[Choice]) -> Self {
        Self {
            format: FORMAT.name(),
            version: FORMAT.version,
            shapes: digest(&graph.shape_key()),
            cores: target.cores,
            precision: target.precision,
            choices: graph
                .nodes
                .iter()
                .map(|node| node.name.clone())
                .zip(choices.iter().copied())
                .collect(),
        }
    }

    /// The choices in a file, if it was made for this network and target.
    pub fn read(path: &Path, graph: &Graph, target: &Target) -> Result<Vec<Choice>, Error> {
        FORMAT
            .read::<Self>(path)?
            .choices_for(graph, target)
            .map_err(|reason| FORMAT.refuse(path, reason))
    }

    /// The name and choices of the shipped recipe that matches.
    pub fn shipped(graph: &Graph, target: &Target) -> Option<(&'static str, Vec<Choice>)> {
        SHIPPED.iter().find_map(|&(name, text)| {
            Some((name, FORMAT.parse::<Self>(text).ok()?.choices_for(graph, target).ok()?))
        })
    }

    fn choices_for(self, graph: &Graph, target: &Target) -> Result<Vec<Choice>, String> {
        let grid = |cores: CoreGrid| format!("{} x {}", cores.columns, cores.rows);
        if self.shapes != digest(&graph.shape_key()) {
            return Err("it was made for a network of other shapes".to_owned());
        }
        if self.cores != target.cores {
            return Err(format!(
                "it was made for {} cores, not {}",
                grid(self.cores),
                grid(target.cores)
            ));
        }
        if self.precision != target.precision {
            return Err("it was made for the other precision".to_owned());
        }
        if !self.choices.iter().map(|(name, _)| name).eq(graph.nodes.iter().map(|node| &node.name))
        {
            return Err("it does not list the network's nodes in order".to_owned());
        }
        for (name, choice) in &self.choices {
            let limits = [
                ("cores", choice.cores, 1..=target.cores.count()),
                ("run", choice.run, 1..=1 << 24),
                ("slots", choice.slots, 2..=16),
                ("tiles", choice.tiles, 1..=Network::MAX_CHANNELS / TILE),
            ];
            if let Some((field, value, range)) =
                limits.iter().find(|(_, value, range)| !range.contains(value))
            {
                return Err(format!(
                    "`{field}` of {name} is {value}, outside {} to {}",
                    range.start(),
                    range.end()
                ));
            }
        }
        Ok(self.choices.into_iter().map(|(_, choice)| choice).collect())
    }

    /// JSON with a node a line, so that two recipes can be compared.
    pub fn to_json(&self) -> String {
        let compact = serde_json::to_string(self).expect("a recipe is plain data");
        compact.replace("[[\"", "[\n[\"").replace("}],[\"", "}],\n[\"").replace("}]]}", "}]\n]}\n")
    }
}
