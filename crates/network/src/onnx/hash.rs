//! A fingerprint of a graph's operators, attributes, wiring, constants and weight shapes.

use std::fmt;

use sha2::{Digest, Sha256};

use super::graph::{Attribute, Elements, Graph, Tensor};

/// Equal for two files that differ only in names, node order and the values of their weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GraphHash(u64);

impl GraphHash {
    /// Of `python/frnet/reference_model.py` at full size, for ot128 and qt128.
    const TESTED: [Self; 2] = [Self(0xd939_8edf_929b_0d2a), Self(0x95e8_90e4_6c81_b87b)];

    /// Whether this is, node for node, one of the two full-size graphs that the tests run. We infer
    /// that Autoware's released files hold those graphs.
    pub fn is_tested(self) -> bool {
        Self::TESTED.contains(&self)
    }

    pub(super) fn of(graph: &Graph) -> Self {
        let mut digests: Vec<[u8; 32]> = vec![];
        for node in graph {
            let mut digest = Sha256::new();
            digest.update(if node.op == "Input" { &node.name } else { &node.op });
            for (name, value) in node.attributes.iter().filter(|(name, _)| name != "momentum") {
                digest.update(format!(" {name}={}", describe(value)));
            }
            for input in &node.inputs {
                digest.update(input.map_or([0; 32], |id| digests[id]));
            }
            digests.push(digest.finalize().into());
        }
        let output = digests.last().and_then(|digest| digest.first_chunk().copied());
        Self(u64::from_be_bytes(output.unwrap_or_default()))
    }
}

fn describe(attribute: &Attribute) -> String {
    let join = |values: &[i64]| values.iter().map(|value| format!("{value},")).collect::<String>();
    match attribute {
        Attribute::Float(value) => value.to_bits().to_string(),
        Attribute::Int(value) => value.to_string(),
        Attribute::Ints(values) => join(values),
        Attribute::Text(text) => text.clone(),
        Attribute::Tensor(Tensor { shape, values }) => {
            let sides: Vec<_> = shape.iter().map(|&side| side as i64).collect();
            let values = match values {
                Elements::Ints(values) => join(values),
                // One float is a constant, and more are weights.
                Elements::Floats(values) if values.len() == 1 => {
                    format!("f{}", values[0].to_bits())
                }
                Elements::Floats(_) => "weights".into(),
            };
            format!("{}:{values}", join(&sides))
        }
    }
}

impl fmt::Display for GraphHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
