//! A checked graph, in which inputs and stored tensors are nodes too.

use std::fmt::Display;

use frnet_core::{Error, Result};

/// A node, and its one output.
pub type Id = usize;

pub const INPUTS: [&str; 4] = ["points", "coors", "voxel_coors", "inverse_map"];

/// Each node comes after its inputs, and the last is the output.
pub type Graph = Vec<Node>;

#[derive(Debug, Default)]
pub struct Node {
    pub name: String,
    /// An ONNX operator, or `Input`. An initializer is a `Constant`.
    pub op: String,
    pub inputs: Vec<Option<Id>>,
    /// Sorted by name.
    pub attributes: Vec<(String, Attribute)>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Attribute {
    Float(f32),
    Int(i64),
    Ints(Vec<i64>),
    Text(String),
    Tensor(Tensor),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Elements,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Elements {
    Floats(Vec<f32>),
    Ints(Vec<i64>),
}

/// FRNet's tensors have at most four axes.
pub const MAX_AXES: usize = 8;
/// Far more than any tensor has, and far enough below 2^64 that arithmetic on sides cannot overflow.
const MAX_VOLUME: usize = 1 << 40;

/// The number of values in a shape, if it is within those limits. Sides of 0 count as 1 for the
/// check, so that the product of any of its sides is within them too.
pub fn volume(shape: &[usize]) -> Option<usize> {
    let count = shape.iter().try_fold(1usize, |count, &side| count.checked_mul(side.max(1)))?;
    (shape.len() <= MAX_AXES && count <= MAX_VOLUME).then(|| shape.iter().product())
}

pub fn refusal(op: &str, name: &str, why: impl Display) -> Error {
    let short = |text: &str| text.chars().take(200).collect::<String>();
    Error::Model(format!(
        "node {:?} ({}) is not FRNet's: {why}; use Autoware's lidar_frnet v2.0 files, or an export \
         of the same graph",
        short(name),
        short(op).escape_debug(),
    ))
}

impl Node {
    pub fn refuse(&self, why: impl Display) -> Error {
        refusal(&self.op, &self.name, why)
    }

    pub fn require(&self, holds: bool, why: impl Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.refuse(why)) }
    }

    pub fn optional_input(&self, position: usize) -> Option<Id> {
        self.inputs.get(position).copied().flatten()
    }

    pub fn input(&self, position: usize) -> Result<Id> {
        let missing = || self.refuse(format_args!("its input {position} is missing"));
        self.optional_input(position).ok_or_else(missing)
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    fn mistyped(&self, name: &str) -> Error {
        self.refuse(format_args!("its attribute {name} has the wrong type"))
    }

    pub fn int(&self, name: &str, default: i64) -> Result<i64> {
        match self.attribute(name) {
            None => Ok(default),
            Some(Attribute::Int(value)) => Ok(*value),
            _ => Err(self.mistyped(name)),
        }
    }

    pub fn float(&self, name: &str, default: f32) -> Result<f32> {
        match self.attribute(name) {
            None => Ok(default),
            Some(Attribute::Float(value)) => Ok(*value),
            _ => Err(self.mistyped(name)),
        }
    }

    pub fn ints<'a>(&'a self, name: &str, default: &'a [i64]) -> Result<&'a [i64]> {
        match self.attribute(name) {
            None => Ok(default),
            Some(Attribute::Ints(values)) => Ok(values),
            _ => Err(self.mistyped(name)),
        }
    }

    /// Requires a text attribute to be `wanted`, given ONNX's default for it.
    pub fn require_text(&self, name: &str, default: &str, wanted: &str) -> Result<()> {
        let found = match self.attribute(name) {
            None => default,
            Some(Attribute::Text(text)) => text,
            _ => return Err(self.mistyped(name)),
        };
        self.require(found == wanted, format_args!("its {name} is {found:.40?}, not {wanted:?}"))
    }

    /// The `value` of a `Constant` or `ConstantOfShape`.
    pub fn tensor(&self) -> Option<&Tensor> {
        match self.attribute("value") {
            Some(Attribute::Tensor(tensor)) => Some(tensor),
            _ => None,
        }
    }

    /// An axis that may count from the end, as an index below `rank`.
    pub fn axis(&self, axis: i64, rank: usize) -> Result<usize> {
        from_either_end(axis, rank)
            .ok_or_else(|| self.refuse(format_args!("it has no axis {axis}")))
    }
}

pub fn from_either_end(index: i64, length: usize) -> Option<usize> {
    let index = if index < 0 { index + length as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < length)
}
