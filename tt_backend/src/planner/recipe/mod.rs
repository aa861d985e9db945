//! A search's result, saved: a choice for each node, keyed on layer shapes and the core grid.

mod version_1;

use std::path::Path;

use frnet_network::Network;
use serde::{Deserialize, Serialize};

use super::stored::Format;
use crate::device_plan::{CoreGrid, TILE};
use crate::graph::Graph;
use crate::lowering::{Choice, Target};
use crate::{Error, Precision};

pub const FORMAT: Format =
    Format { noun: "recipe", version: 2, maker: "frnet plan --save-recipe FILE" };

macro_rules! shipped {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../recipes/", $name, ".json")))),*]
    };
}

/// For the released networks' shapes, on the cores that worker dispatch leaves.
const SHIPPED: [(&str, &str); 4] = shipped!("ot128", "ot128-precise", "qt128", "qt128-precise");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    format: String,
    version: u32,
    shapes: Shapes,
    cores: CoreGrid,
    precision: Precision,
    /// The convolutions that take two terms at any precision. Nothing else here changes a label.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub two_terms: Vec<String>,
    /// Each node's name and its choice.
    choices: Vec<(String, Choice)>,
}

/// With the nodes' names, these fix the network's shapes. Weight values play no part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Shapes {
    Stated {
        rows: usize,
        columns: usize,
        /// Of each node's output.
        channels: Vec<usize>,
    },
    /// What version 1 has in their place.
    Digest(String),
}

impl Shapes {
    fn new(graph: &Graph) -> Self {
        let channels = graph.nodes.iter().map(|node| node.channels).collect();
        Self::Stated { rows: graph.image.height, columns: graph.image.width, channels }
    }
}

impl Recipe {
    pub fn new(graph: &Graph, target: &Target, choices: &[Choice]) -> Self {
        let names = graph.nodes.iter().map(|node| node.name.clone());
        Self {
            format: FORMAT.name(),
            version: FORMAT.version,
            shapes: Shapes::new(graph),
            cores: target.cores,
            precision: target.precision,
            two_terms: graph.two_terms.clone(),
            choices: names.zip(choices.iter().copied()).collect(),
        }
    }

    /// The choices in a file, if it was made for this network and target.
    pub fn read(path: &Path, graph: &Graph, target: &Target) -> Result<Vec<Choice>, Error> {
        let recipe: Self = FORMAT.read(path)?;
        recipe.choices_for(graph, target).map_err(|reason| FORMAT.refuse(path, reason))
    }

    /// The choices of the shipped recipe that matches, and their origin in words.
    pub fn shipped(graph: &Graph, target: &Target) -> Option<(Vec<Choice>, String)> {
        if !graph.two_terms.is_empty() {
            return None;
        }
        SHIPPED.iter().find_map(|&(name, text)| {
            let choices = FORMAT.parse::<Self>(text).ok()?.choices_for(graph, target).ok()?;
            Some((choices, format!("the shipped recipe {name}")))
        })
    }

    fn choices_for(self, graph: &Graph, target: &Target) -> Result<Vec<Choice>, String> {
        let expected = match self.shapes {
            Shapes::Stated { .. } => Shapes::new(graph),
            Shapes::Digest(_) => Shapes::Digest(version_1::shapes_digest(graph)),
        };
        if self.shapes != expected {
            return Err("it was made for a network of other shapes".to_owned());
        }
        if self.cores != target.cores {
            return Err(format!("it was made for {} cores, not {}", self.cores, target.cores));
        }
        if self.precision != target.precision {
            return Err("it was made for the other precision".to_owned());
        }
        if !self.choices.iter().map(|(name, _)| name).eq(graph.nodes.iter().map(|node| &node.name))
        {
            return Err("it does not list the network's nodes in order".to_owned());
        }
        if let Some(name) = self.two_terms.iter().find(|name| !graph.two_terms.contains(name)) {
            return Err(format!(
                "`two_terms` has {name:?}, which is no convolution of the network"
            ));
        }
        for (name, choice) in &self.choices {
            for (field, value, least, most) in [
                ("cores", choice.cores, 1, target.cores.count()),
                ("run", choice.run, 1, 1 << 24),
                ("slots", choice.slots, 2, 16),
                ("tiles", choice.tiles, 1, Network::MAX_CHANNELS / TILE),
            ] {
                if !(least..=most).contains(&value) {
                    return Err(format!(
                        "`{field}` of {name} is {value}, outside {least} to {most}"
                    ));
                }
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
