//! Edits of the demo model's file. tests/offline compares loaded models with ONNX Runtime.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;

use super::proto::{self, Attribute, Named, Node, Opset, Tensor};
use crate::{GraphHash, Network, OnnxFile};
use frnet_core::{Grid, Result};

#[derive(Clone)]
struct File {
    nodes: Vec<Node>,
    initializers: Vec<Tensor>,
    inputs: Vec<Named>,
    outputs: Vec<Named>,
}

static DEMO: LazyLock<File> = LazyLock::new(|| {
    let graph = proto::Model::decode(frnet_models::DEMO_QT128).unwrap().graph.unwrap();
    let nodes = graph.nodes.into_iter().map(|node| Node::decode(node).unwrap()).collect();
    File { nodes, initializers: graph.initializers, inputs: graph.inputs, outputs: graph.outputs }
});
static LOADED: LazyLock<(Network, GraphHash)> = LazyLock::new(|| DEMO.clone().load().unwrap());

impl File {
    fn load(self) -> Result<(Network, GraphHash)> {
        let Self { nodes, initializers, inputs, outputs } = self;
        let nodes = nodes.iter().map(|node| node.encode_to_vec().into()).collect();
        let model = proto::Model {
            graph: Some(proto::Graph { nodes, initializers, inputs, outputs }),
            opsets: vec![Opset { domain: String::new(), version: 16 }],
            metadata: vec![],
        };
        OnnxFile::read(&model.encode_to_vec()).map(|file| (file.network, file.hash))
    }

    fn node(&mut self, op: &str, nth: usize) -> &mut Node {
        self.nodes.iter_mut().filter(|node| node.op == op).nth(nth).unwrap()
    }

    fn initializer(&mut self, name: &str) -> &mut Tensor {
        self.initializers.iter_mut().find(|tensor| tensor.name == name).unwrap()
    }
}

fn attribute<'a>(node: &'a mut Node, name: &str) -> &'a mut Attribute {
    node.attributes.iter_mut().find(|attribute| attribute.name == name).unwrap()
}

#[test]
fn sizes_are_read_from_the_file() {
    let network = &LOADED.0;
    assert_eq!((network.grid, network.width(), network.classes()), (Grid::new(128, 256), 16, 27));
    let depths: Vec<_> = network.stages.iter().map(|stage| stage.blocks.len()).collect();
    assert_eq!(depths, [3, 4, 6, 3]);
    let OnnxFile { network: other, hash, .. } = OnnxFile::read(frnet_models::DEMO_OT128).unwrap();
    assert_eq!(other.grid, Grid::new(128, 1024));
    assert_ne!(hash, LOADED.1);
    assert!(!hash.is_tested());
}

#[test]
fn names_and_node_order_change_neither_the_network_nor_the_hash() {
    let mut file = DEMO.clone();
    let rename = |name: &mut String| {
        if !name.is_empty() && !super::graph::INPUTS.contains(&name.as_str()) {
            *name = name.chars().rev().collect();
        }
    };
    fastrand::Rng::with_seed(1).shuffle(&mut file.nodes);
    for node in &mut file.nodes {
        node.name.clear();
        node.inputs.iter_mut().chain(&mut node.outputs).for_each(rename);
    }
    file.initializers.iter_mut().for_each(|tensor| rename(&mut tensor.name));
    rename(&mut file.outputs[0].name);
    assert!(file.load().unwrap() == *LOADED);
}

#[test]
fn sums_and_products_take_either_order() {
    let mut file = DEMO.clone();
    let commutes = |node: &&mut Node| ["Add", "Mul"].contains(&node.op.as_str());
    file.nodes.iter_mut().filter(commutes).for_each(|node| node.inputs.reverse());
    assert!(file.load().unwrap().0 == LOADED.0);
}

#[test]
fn weights_change_the_network_but_not_the_hash_and_epsilon_changes_both() {
    let mut file = DEMO.clone();
    let weights = file.node("Conv", 5).inputs[1].clone();
    file.initializer(&weights).raw[..4].copy_from_slice(&7f32.to_le_bytes());
    let (network, hash) = file.load().unwrap();
    assert!(network != LOADED.0 && hash == LOADED.1);

    let mut file = DEMO.clone();
    attribute(file.node("BatchNormalization", 1), "epsilon").float = 0.5;
    let (network, hash) = file.load().unwrap();
    assert!(network.embed[0] != LOADED.0.embed[0] && hash != LOADED.1);
}

#[test]
fn another_graph_is_refused_by_the_name_of_the_node() {
    type Edit = fn(&mut Node);
    let cases: [(&str, usize, Edit, &str); 13] = [
        ("Relu", 3, |node| node.op = "LeakyRelu".into(), "no such operator"),
        ("Relu", 3, |node| node.domain = "plugins".into(), "no such operator"),
        ("HardSwish", 1, |node| node.op = "Relu".into(), "HardSwish belongs here"),
        ("Softmax", 0, |node| attribute(node, "axis").int = 0, "axis must be 1"),
        ("Conv", 7, |node| attribute(node, "pads").ints = vec![0, 0, 2, 2], "pads"),
        ("Conv", 7, |node| attribute(node, "dilations").ints = vec![2, 2], "dilations"),
        ("Conv", 7, |node| attribute(node, "group").int = 2, "group"),
        ("Conv", 7, |node| attribute(node, "group").name = "novel".into(), "unexpected"),
        ("Gemm", 0, |node| attribute(node, "alpha").float = 2.0, "scales"),
        ("Resize", 4, |node| attribute(node, "mode").text = b"nearest".into(), "linear"),
        ("ScatterElements", 3, |node| attribute(node, "reduction").text = b"add".into(), "max"),
        ("BatchNormalization", 2, |node| attribute(node, "training_mode").int = 1, "training"),
        ("Sigmoid", 0, |node| node.inputs = node.outputs.clone(), "nothing before it"),
    ];
    for (op, nth, edit, reason) in cases {
        let mut file = DEMO.clone();
        let node = file.node(op, nth);
        edit(node);
        let name = format!("{:?}", node.name);
        let error = file.load().map(drop).unwrap_err().to_string();
        assert!(error.contains(&name) && error.contains(reason), "{op}: {error}");
    }
}

#[test]
fn unused_and_non_finite_weights_are_refused() {
    let mut file = DEMO.clone();
    file.initializers.push(Tensor { name: "spare".into(), ..file.initializers[0].clone() });
    assert!(file.load().map(drop).unwrap_err().to_string().contains("\"spare\""));

    let mut file = DEMO.clone();
    let weights = file.node("MatMul", 2).inputs[1].clone();
    file.initializer(&weights).raw[..4].copy_from_slice(&f32::NAN.to_le_bytes());
    assert!(file.load().map(drop).unwrap_err().to_string().contains("NaN"));
}

#[test]
fn every_changed_divisor_and_every_reversed_concatenation_is_refused() {
    let mut divisors = 0;
    for (index, node) in DEMO.nodes.iter().enumerate() {
        let mut file = DEMO.clone();
        let maker = |name: &String| DEMO.nodes.iter().position(|node| node.outputs[0] == *name);
        let feeds_layer = || {
            let is_layer = |user: &&Node| ["Conv", "MatMul"].contains(&user.op.as_str());
            DEMO.nodes.iter().filter(is_layer).any(|user| user.inputs[0] == node.outputs[0])
        };
        if node.op == "Div" && DEMO.nodes[maker(&node.inputs[1]).unwrap()].op == "Constant" {
            let constant = &mut file.nodes[maker(&node.inputs[1]).unwrap()];
            attribute(constant, "value").tensor.as_mut().unwrap().raw[0] *= 2;
            divisors += 1;
        } else if node.op == "Concat" && feeds_layer() {
            file.nodes[index].inputs.reverse();
        } else {
            continue;
        }
        assert!(file.load().is_err(), "{}", node.name);
    }
    assert!(divisors >= 9, "{divisors}");
}

#[test]
fn what_is_not_a_model_is_refused_with_a_remedy() {
    let cut = &frnet_models::DEMO_QT128[..100_000];
    let pointer = b"version https://git-lfs.github.com/spec/v1\n";
    // A graph of a million empty nodes.
    let flood = [&[0x3a, 0x80, 0x89, 0x7a][..], &[0x0a, 0].repeat(1_000_000)].concat();
    let cases: [(&[u8], _); 5] = [
        (b"", "no ONNX graph"),
        (b"<html>", "not a whole ONNX file"),
        (cut, "not a whole ONNX file"),
        (pointer, "Git LFS"),
        (&flood, "limit of 50000 nodes"),
    ];
    for (bytes, reason) in cases {
        let error = Network::from_onnx(bytes).map(drop).unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains("download"), "{error}");
    }
}

fn awkward_integer() -> impl Strategy<Value = i64> {
    prop_oneof![-3..9i64, Just(i64::MAX), Just(i64::MIN), (0..63).prop_map(|shift| 1i64 << shift)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    #[ignore = "is slow"]
    fn slow_a_rewired_graph_is_refused_or_is_still_the_same_network(
        node in 0..DEMO.nodes.len(), other in 0..DEMO.nodes.len(), edit in 0..4,
        position in 0..5usize, number in awkward_integer(),
    ) {
        let mut file = DEMO.clone();
        let node = &mut file.nodes[node];
        let other = &DEMO.nodes[other];
        match (edit, node.inputs.len(), node.attributes.len()) {
            (0, inputs @ 1.., _) => node.inputs[position % inputs] = other.outputs[0].clone(),
            (1, inputs @ 1.., _) => node.inputs.truncate(position % inputs),
            (_, _, attributes @ 1..) => {
                let attribute = &mut node.attributes[position % attributes];
                attribute.int = number;
                attribute.ints.iter_mut().take(1).for_each(|first| *first = number);
                if let Some(tensor) = attribute.tensor.as_mut().filter(|t| t.raw.len() >= 8) {
                    tensor.raw[..8].copy_from_slice(&number.to_le_bytes());
                }
            }
            _ => node.op = other.op.clone(),
        }
        // A layer that lost its bias leaves weights unused, so that is refused too.
        if let Ok((network, _)) = file.load() {
            prop_assert!(network.stages == LOADED.0.stages && network.head == LOADED.0.head);
        }
    }

    #[test]
    fn damaged_bytes_never_panic(edits in prop::collection::vec((0..120_000usize, any::<u8>()), 1..4)) {
        let mut bytes = frnet_models::DEMO_QT128.to_vec();
        for (at, byte) in edits {
            bytes[at] = byte;
        }
        if let Ok(network) = Network::from_onnx(&bytes) {
            prop_assert!(network.check().is_ok());
        }
    }
}
