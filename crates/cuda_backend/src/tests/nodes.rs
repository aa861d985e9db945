//! Each kernel against a plain version of its node, on the inputs that the card itself computed.
//! Only the rows that a node is needed for are read back, so reading any other is a failure too.

use std::collections::BTreeSet;

use frnet_network::graph::Activation::{HardSwish, Relu, Sigmoid};
use frnet_network::graph::{Graph, Layer, Needed, NodeId, PostOp, Rows, Work};
use frnet_network::reference::softmax;
use half::f16;

use super::*;
use crate::arguments::padded;
use crate::places::{channel_groups, rows_of};

struct Plain<'a> {
    graph: &'a Graph,
    plan: &'a Plan,
    precision: Precision,
    /// Each point's pixel.
    pixels: Vec<usize>,
    /// By node and row.
    values: Vec<Vec<Option<Vec<f32>>>>,
}

impl Plain<'_> {
    fn image(&self, node: NodeId) -> Grid {
        self.graph.grid.reduced(1 << self.graph.nodes[node].rows.shift().unwrap())
    }

    fn stored(&self, node: NodeId, row: usize) -> &[f32] {
        let name = &self.graph.nodes[node].name;
        self.values[node][row].as_ref().unwrap_or_else(|| panic!("row {row} of {name} is read"))
    }

    fn reduced(&self, pixel: usize, shift: usize) -> usize {
        self.graph.grid.reduced_pixel(pixel as u32, 1 << shift)
    }

    fn is_needed(&self, node: NodeId, row: usize, want: &Want) -> bool {
        let columns = self.graph.grid.columns;
        let distance = |&cell: &u32| {
            (row / columns)
                .abs_diff(cell as usize / columns)
                .max((row % columns).abs_diff(cell as usize % columns))
        };
        match (self.graph.nodes[node].needed, self.graph.nodes[node].rows) {
            (Needed::Wanted, _) => want.rows(self.plan).contains(&(row as u32)),
            (Needed::Near(reach), _) => {
                self.plan.cells().iter().any(|cell| distance(cell) <= reach)
            }
            (_, Rows::Occupied { .. }) => self.graph.is_painted(node) || self.pixels.contains(&row),
            _ => true,
        }
    }

    fn row(&self, node: NodeId, row: usize) -> Vec<f32> {
        let own = &self.graph.nodes[node];
        let zeros = vec![0.0; own.channels];
        match &own.work {
            Work::Features(_) => {
                self.plan.features(0..self.plan.cells().len()).nth(row).unwrap().to_vec()
            }
            Work::Layer(_) if self.graph.is_painted(node) && !self.pixels.contains(&row) => zeros,
            Work::Layer(layer) => self.layer(node, layer, row),
            &Work::Maximum(source) => {
                let shift = own.rows.shift().unwrap();
                let winner = self.pixels.iter().rfind(|&&pixel| self.reduced(pixel, shift) == row);
                let points =
                    (0..self.pixels.len()).filter(|&point| Some(&self.pixels[point]) == winner);
                let larger =
                    |a: Vec<f32>, b: Vec<f32>| a.iter().zip(b).map(|(a, b)| a.max(b)).collect();
                points
                    .map(|point| self.stored(source, point).to_vec())
                    .reduce(larger)
                    .unwrap_or(zeros)
            }
            &Work::Enlarge(source) => self.enlarged(source, row),
            Work::SumTaps(sources) => {
                let mut sums = zeros;
                for (tap, pixel) in window(self.graph.grid, self.graph.grid, row, 3, 1) {
                    for &source in sources {
                        let values =
                            self.enlarged(source, pixel).into_iter().skip(tap * own.channels);
                        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                    }
                }
                sums
            }
        }
    }

    fn layer(&self, node: NodeId, layer: &Layer, row: usize) -> Vec<f32> {
        let Layer { conv, sources, post_ops } = layer;
        let is_points = self.graph.nodes[node].rows == Rows::Points;
        // The first and the last layer stay in fp32.
        let is_inner = (2..self.graph.nodes.len() - 1).contains(&node);
        let is_rounded = self.precision == Precision::Fp16 && is_inner;
        let taps = match is_points {
            true => vec![(0, row)],
            false => window(self.image(sources[0]), self.image(node), row, conv.size, conv.stride),
        };
        let mut sums = conv.bias.clone();
        for (tap, from) in taps {
            for (input, value) in
                sources.iter().flat_map(|&source| self.stored(source, from)).enumerate()
            {
                let weights = conv.row(tap, input).iter();
                let weights =
                    weights.map(
                        |&weight| if is_rounded { f16::from_f32(weight).to_f32() } else { weight },
                    );
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += value * weight);
            }
        }
        let operand = |other: NodeId| match self.graph.nodes[other].rows.shift() {
            Some(shift) if is_points => self.stored(other, self.reduced(self.pixels[row], shift)),
            _ => self.stored(other, row),
        };
        for op in post_ops {
            for (channel, x) in sums.iter_mut().enumerate() {
                *x = match *op {
                    PostOp::Activate(Relu) => x.max(0.0),
                    PostOp::Activate(HardSwish) => *x * (*x + 3.0).clamp(0.0, 6.0) / 6.0,
                    PostOp::Activate(Sigmoid) => 0.5 + 0.5 * (*x / 2.0).tanh(),
                    PostOp::Add(other) => *x + operand(other)[channel],
                    PostOp::Multiply(other) => *x * operand(other)[channel],
                };
            }
        }
        sums
    }

    fn enlarged(&self, source: NodeId, pixel: usize) -> Vec<f32> {
        let (full, small) = (self.graph.grid, self.image(source));
        let share = |at: usize, from: usize, sides: [usize; 2]| {
            let position = (at * (sides[0] - 1)) as f32 / (sides[1] - 1) as f32;
            (1.0 - (position - from as f32).abs()).max(0.0)
        };
        let mut sums = vec![0.0; self.graph.nodes[source].channels];
        for from in 0..small.pixels() {
            let share = share(pixel / full.columns, from / small.columns, [small.rows, full.rows])
                * share(pixel % full.columns, from % small.columns, [small.columns, full.columns]);
            if share > 0.0 {
                sums.iter_mut()
                    .zip(self.stored(source, from))
                    .for_each(|(sum, value)| *sum += share * value);
            }
        }
        sums
    }
}

/// The taps inside the input, and the pixel under each.
fn window(
    input: Grid,
    output: Grid,
    pixel: usize,
    size: usize,
    stride: usize,
) -> Vec<(usize, usize)> {
    let under = |at: usize, tap: usize, side| {
        (at * stride + tap).checked_sub(size / 2).filter(|&at| at < side)
    };
    let of_tap = |tap| {
        let y = under(pixel / output.columns, tap / size, input.rows)?;
        Some((tap, y * input.columns + under(pixel % output.columns, tap % size, input.columns)?))
    };
    (0..size * size).filter_map(of_tap).collect()
}

/// A row of a node's tensor, whose padding must be zeros.
fn read_row(backend: &CudaBackend, node: NodeId, row: usize) -> Vec<f32> {
    let crate::workspace::Loaded { gpu, graph, precision, .. } = &backend.loaded;
    let tensor = backend.workspace.as_ref().unwrap().tensors[node];
    let address = tensor.data + (row * tensor.pitch as usize * precision.bytes()) as u64;
    let count = tensor.channels as usize;
    let mut values: Vec<f32> = match precision {
        Precision::Fp32 => gpu.read(address, count).unwrap(),
        Precision::Fp16 => gpu
            .read(address, count)
            .unwrap()
            .into_iter()
            .map(|bits| f16::from_bits(bits).into())
            .collect(),
    };
    let group = graph.nodes[node].channels / channel_groups(graph, node);
    let mut channels = 0..;
    values.retain(|&value| {
        let is_padding = channels.next().unwrap() % padded(group) >= group;
        assert!(
            !is_padding || value == 0.0,
            "{} has {value} in its padding",
            graph.nodes[node].name
        );
        !is_padding
    });
    values
}

/// Gives the kernels that it has checked.
pub fn check_each_node(
    network: &Network,
    plan: &Plan,
    traits: &str,
    precision: Precision,
) -> BTreeSet<&'static str> {
    let mut backend = open(network, traits, precision);
    let want = Want { first_points: Some(plan.points().len() * 3 / 4), ..Want::probabilities() };
    let probabilities = backend.run(plan, &want).unwrap().probabilities;
    let graph = &backend.loaded.graph;
    let launches = &backend.workspace.as_ref().unwrap().launches;
    let pixels = (0..plan.cells().len())
        .flat_map(|cell| plan.cell_rows(cell).map(move |_| plan.cells()[cell] as usize));
    let mut plain = Plain { graph, plan, precision, pixels: pixels.collect(), values: vec![] };
    // One rounding, or a few for a background, which the host computes in fp32.
    let tolerance = if precision == Precision::Fp16 { 1.5e-3 } else { 2e-5 };

    for (id, node) in graph.nodes.iter().enumerate() {
        for launch in launches.iter().filter(|launch| launch.node == id) {
            backend.loaded.kernels.call(launch).unwrap().launch().unwrap();
        }
        let check_row = |row| {
            let expected = plain.row(id, row);
            let (found, expected, tolerance) = match id {
                0 => return expected,
                _ if id + 1 < graph.nodes.len() => {
                    (read_row(&backend, id, row), expected, tolerance)
                }
                _ => (
                    probabilities[row * node.channels..][..node.channels].to_vec(),
                    softmax(&expected),
                    2e-6,
                ),
            };
            for (found, expected) in found.iter().zip(expected) {
                let is_close = (found - expected).abs() <= tolerance * expected.abs().max(1.0);
                assert!(is_close, "row {row} of {} has {found}, not {expected}", node.name);
            }
            found
        };
        let rows = 0..rows_of(graph, id, plan.points().len());
        let values =
            rows.map(|row| plain.is_needed(id, row, &want).then(|| check_row(row))).collect();
        plain.values.push(values);
    }
    launches.iter().map(|launch| launch.kernel).collect()
}

#[test]
fn each_kernel_equals_its_plain_version() {
    if is_skipped() {
        return;
    }
    // One cell is crowded, and the larger grid has blocks of background.
    let cases = [
        (Grid::new(8, 24), 120, "processors=1"),
        (Grid::new(8, 24), 120, "processors=2"),
        (Grid::new(32, 56), 12, "processors=999"),
    ];
    // Turing's code has tiles of its own, which the emulator does not build.
    let generations = if is_on_a_gpu() { &["", " capability=75"][..] } else { &[""] };
    for (generation, precision) in generations.iter().flat_map(|it| BOTH.map(|each| (it, each))) {
        let mut checked = BTreeSet::new();
        for (grid, width, traits) in cases {
            let traits = format!("{traits}{generation}");
            let network = seeded_network(grid, width, &[1, 1, 1, 1], 27, 1);
            let pixels = [
                vec![25; 300],
                Vec::from_iter((0..90).map(|k| k * 7 % 61)),
                vec![grid.pixels() as u32 - 1],
            ];
            let plan = frnet_core::testing::plan_in_pixels(grid, &pixels.concat(), 1);
            checked.extend(check_each_node(&network, &plan, &traits, precision));
        }
        let entries = precision.ptx((8, 0)).split(".entry ").skip(1);
        let all = BTreeSet::from_iter(entries.map(|text| text.split('(').next().unwrap()));
        assert!(checked == all, "{:?} did not run", &all - &checked);
    }
}
