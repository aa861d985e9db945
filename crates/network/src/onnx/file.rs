//! Decodes a file into a [`Graph`] of known operators and attributes.

use std::collections::HashMap;

use prost::Message;

use super::graph::{
    Attribute, Elements, Graph, INPUTS, Id, MAX_AXES, Node, Tensor, refusal, volume,
};
use super::proto;
use crate::Network;
use frnet_core::{Error, Result};

/// 50 times the released models'.
const MAX_NODES: usize = 50_000;
/// Exporters store weights as initializers, so a node holds only attributes and small constants.
const MAX_NODE_BYTES: usize = 8 << 20;
/// Before these, several operators took as attributes what are now inputs.
const OPSETS: std::ops::RangeInclusive<i64> = 13..=23;

/// The most inputs and the attributes of each operator. Whoever uses a node checks their values.
fn signature(op: &str) -> Option<(usize, &'static [&'static str])> {
    Some(match op {
        "Constant" => (0, &["value"]),
        "HardSwish" | "Identity" | "Relu" | "Shape" | "Sigmoid" => (1, &[]),
        "Cast" => (1, &["to"]),
        "ConstantOfShape" => (1, &["value"]),
        "Flatten" | "Softmax" => (1, &["axis"]),
        "ReduceL2" | "ReduceMax" => (1, &["axes", "keepdims"]),
        "Transpose" => (1, &["perm"]),
        "Add" | "Div" | "Equal" | "Expand" | "MatMul" | "Mul" | "Sub" | "Unsqueeze" => (2, &[]),
        "Gather" => (2, &["axis"]),
        "Reshape" => (2, &["allowzero"]),
        "Clip" | "Where" => (3, &[]),
        "Conv" => (3, &["auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"]),
        "Gemm" => (3, &["alpha", "beta", "transA", "transB"]),
        "ScatterElements" => (3, &["axis", "reduction"]),
        "ScatterND" => (3, &["reduction"]),
        // `cubic_coeff_a` and `nearest_mode` go unchecked: they do not affect linear interpolation.
        "Resize" => {
            (4, &["coordinate_transformation_mode", "cubic_coeff_a", "mode", "nearest_mode"])
        }
        "BatchNormalization" => (5, &["epsilon", "momentum", "training_mode"]),
        "Slice" => (5, &[]),
        "Concat" => (64, &["axis"]),
        _ => return None,
    })
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::Model(format!("{why}; name one of Autoware's frnet_*.onnx files, or download it again"))
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|error| unusable(format!("this is not a whole ONNX file ({error})")))
}

/// Also gives the keys and values of the file's metadata.
pub fn read(bytes: &[u8]) -> Result<(Graph, Vec<(String, String)>)> {
    check_kind(bytes)?;
    check_size(bytes)?;
    let model: proto::Model = decode(bytes)?;
    let graph = model.graph.ok_or_else(|| unusable("the file holds no ONNX graph"))?;
    let standard = model.opsets.iter().find(|opset| is_standard(&opset.domain));
    let opset = standard.map_or(0, |opset| opset.version);
    if !OPSETS.contains(&opset) {
        return Err(unusable(format!("the model's opset is {opset}, and FRNet's is 16")));
    }
    let [output] = &graph.outputs[..] else {
        return Err(unusable(format!("the model has {} outputs, not 1", graph.outputs.len())));
    };

    let mut sources = Sources::default();
    let mut weights = vec![];
    for tensor in graph.initializers {
        if tensor.data_type == proto::FLOAT {
            weights.push(tensor.name.clone());
        }
        sources.add_initializer(tensor)?;
    }
    for input in graph.inputs {
        sources.add_input(input.name)?;
    }
    for encoded in graph.nodes {
        if encoded.len() > MAX_NODE_BYTES {
            return Err(unusable(format!("a node is over the limit of {MAX_NODE_BYTES} bytes")));
        }
        sources.add_node(decode(&encoded)?)?;
    }
    let (graph, placed) = sources.sort(&output.name)?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let metadata = model.metadata.iter().map(|entry| (text(&entry.key), text(&entry.value)));
    match weights.iter().find(|name| !placed.contains_key(*name)) {
        Some(name) => Err(refusal("initializer", name, "no layer uses these weights")),
        None => Ok((graph, metadata.collect())),
    }
}

fn is_standard(domain: &str) -> bool {
    ["", "ai.onnx"].contains(&domain)
}

/// Names the files that people take for a model.
fn check_kind(bytes: &[u8]) -> Result<()> {
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(unusable("this is a Git LFS pointer, not the model itself"));
    }
    let is_zip = bytes.starts_with(b"PK\x03\x04");
    // `torch.save` writes a zip archive that begins with this member, or else a bare pickle.
    let begins_with_pickle = bytes.windows(8).take(1024).any(|name| name == b"data.pkl");
    if is_zip && begins_with_pickle || matches!(bytes, [0x80, 2..=5, ..]) {
        return Err(Error::Model(
            "this is a PyTorch checkpoint, not an ONNX file; export it with the code that trained \
             it. The FRNet paper's checkpoints must not be run as Autoware's network: they were \
             trained with another pooling and interpolation, so the labels would be wrong"
                .into(),
        ));
    }
    if is_zip {
        return Err(Error::Model(
            "this is a zip archive; unpack it, and name the ONNX file".into(),
        ));
    }
    Ok(())
}

fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() > Network::MAX_FILE_BYTES {
        let limit = Network::MAX_FILE_BYTES;
        return Err(unusable(format!("the file is over the limit of {limit} bytes")));
    }
    let census: proto::Census = decode(bytes)?;
    let lists = census.graph.map(|g| [g.nodes, g.initializers, g.inputs, g.outputs]);
    if lists
        .iter()
        .flatten()
        .chain([&census.opsets, &census.metadata])
        .any(|list| list.len() > MAX_NODES)
    {
        return Err(unusable(format!("the graph is over the limit of {MAX_NODES} nodes")));
    }
    Ok(())
}

/// Each tensor's node, with the names of that node's inputs.
#[derive(Default)]
struct Sources(HashMap<String, (Node, Vec<String>)>);

impl Sources {
    fn add(&mut self, output: String, node: Node, inputs: Vec<String>) -> Result<()> {
        node.require(!self.0.contains_key(&output), "another node has the same output")?;
        self.0.insert(output, (node, inputs));
        Ok(())
    }

    fn add_initializer(&mut self, tensor: proto::Tensor) -> Result<()> {
        let name = tensor.name.clone();
        let tensor = convert_tensor(tensor).map_err(|why| refusal("initializer", &name, why))?;
        let attributes = vec![("value".into(), Attribute::Tensor(tensor))];
        let node = Node { name: name.clone(), op: "Constant".into(), inputs: vec![], attributes };
        self.add(name, node, vec![])
    }

    fn add_input(&mut self, name: String) -> Result<()> {
        // Some exporters list initializers among the inputs.
        if self.0.contains_key(&name) {
            return Ok(());
        }
        let node = Node { name: name.clone(), op: "Input".into(), ..Node::default() };
        let known = INPUTS.contains(&name.as_str());
        node.require(known, format_args!("its inputs are {}", INPUTS.join(", ")))?;
        self.add(name, node, vec![])
    }

    fn add_node(&mut self, found: proto::Node) -> Result<()> {
        let output = found.outputs.first().cloned().unwrap_or_default();
        let name = if found.name.is_empty() { output.clone() } else { found.name };
        let mut node = Node { name, op: found.op, ..Node::default() };
        let known = signature(&node.op).filter(|_| is_standard(&found.domain));
        let (inputs, names) = known.ok_or_else(|| node.refuse("it has no such operator"))?;
        node.require(found.inputs.len() <= inputs, "the node has too many inputs")?;
        node.require(found.outputs.len() == 1, "the node must have one output")?;
        for attribute in found.attributes {
            let name = attribute.name.clone();
            let expected = names.contains(&name.as_str()) && node.attribute(&name).is_none();
            node.require(expected, format_args!("its attribute {name:.40?} is unexpected"))?;
            let value = convert_attribute(attribute).map_err(|why| node.refuse(why))?;
            node.attributes.push((name, value));
        }
        node.attributes.sort_by(|a, b| a.0.cmp(&b.0));
        self.add(output, node, found.inputs)
    }

    /// Orders what `output` depends on, looking through `Identity`. Also returns where each
    /// tensor went.
    fn sort(mut self, output: &str) -> Result<(Graph, HashMap<String, Id>)> {
        let mut graph = vec![];
        let mut placed = HashMap::new();
        let first = self.0.remove_entry(output);
        let mut path = vec![first.ok_or_else(|| unusable("nothing makes the model's output"))?];
        while let Some((name, (mut node, inputs))) = path.pop() {
            let waiting = |input: &&String| !input.is_empty() && !placed.contains_key(*input);
            if let Some(input) = inputs.iter().find(waiting) {
                let unmade = || node.refuse(format_args!("nothing before it makes {input:.200?}"));
                let source = self.0.remove_entry(input).ok_or_else(unmade)?;
                path.extend([(name, (node, inputs)), source]);
                continue;
            }
            node.inputs = inputs.iter().map(|input| placed.get(input).copied()).collect();
            if node.op == "Identity" {
                placed.insert(name, node.input(0)?);
            } else {
                placed.insert(name, graph.len());
                graph.push(node);
            }
        }
        Ok((graph, placed))
    }
}

fn convert_attribute(attribute: proto::Attribute) -> Result<Attribute, &'static str> {
    // The numbers are those of `AttributeProto.AttributeType` in onnx.proto.
    Ok(match (attribute.kind, attribute.tensor) {
        (1, _) => Attribute::Float(attribute.float),
        (2, _) => Attribute::Int(attribute.int),
        (3, _) => Attribute::Text(String::from_utf8_lossy(&attribute.text).into_owned()),
        (4, Some(tensor)) => Attribute::Tensor(convert_tensor(*tensor)?),
        (7, _) if attribute.ints.len() <= MAX_AXES => Attribute::Ints(attribute.ints),
        _ => return Err("an attribute has an unexpected type"),
    })
}

fn convert_tensor(tensor: proto::Tensor) -> Result<Tensor, &'static str> {
    fn unpack<T, const N: usize>(raw: &[u8], typed: Vec<T>, from: fn([u8; N]) -> T) -> Vec<T> {
        match raw.as_chunks() {
            (chunks @ [_, ..], []) => chunks.iter().copied().map(from).collect(),
            _ => typed,
        }
    }
    if tensor.location != 0 {
        return Err("its values are in an external file");
    }
    let shape: Result<Vec<usize>, _> = tensor.dims.iter().map(|&side| side.try_into()).collect();
    let shape = shape.map_err(|_| "its shape has a negative side")?;
    let values = match tensor.data_type {
        proto::FLOAT => Elements::Floats(unpack(&tensor.raw, tensor.floats, f32::from_le_bytes)),
        proto::INT64 => Elements::Ints(unpack(&tensor.raw, tensor.ints, i64::from_le_bytes)),
        _ => return Err("its values are neither float32 nor int64"),
    };
    let count = match &values {
        Elements::Floats(values) => values.len(),
        Elements::Ints(values) => values.len(),
    };
    if volume(&shape) != Some(count) {
        return Err("its shape and its number of values differ");
    }
    Ok(Tensor { shape, values })
}
