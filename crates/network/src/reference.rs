//! The plain, slow evaluation of a [`Network`] that judges every backend. It follows
//! docs/background/network.md line by line, and sums in fp64.

use crate::{Conv, Fusion, Linear, Network, Stage};
use frnet_core::{FEATURES, Grid, Plan};

/// A vector for each point, cell or pixel.
type Rows = Vec<Vec<f32>>;

#[derive(Clone)]
struct Image {
    grid: Grid,
    pixels: Rows,
}

/// Every class's probability for each row of the plan, which must have the network's grid.
pub fn probabilities(network: &Network, plan: &Plan) -> Vec<f32> {
    let norm = &network.input_norm;
    let normalise =
        |f: [f32; FEATURES]| (0..FEATURES).map(|k| f[k] * norm.scale[k] + norm.shift[k]).collect();
    let features: Rows = plan.features(0..plan.cells().len()).map(normalise).collect();
    let e1 = dense(&network.embed[0], &features);
    let e2 = dense(&network.embed[1], &e1);
    let e3 = dense(&network.embed[2], &e2);
    let e4 = linear(&network.embed_out, &e3);

    let squeezed = dense(&network.squeeze, &cell_max(plan, &e4));
    let painted = paint(plan, &squeezed, network.squeeze.outputs, 1);
    let stem = network.stem.iter().fold(painted, |image, layer| swish_conv(layer, &image));
    let (mut image, mut points) = fuse(&network.stem_fusion, plan, &stem, &e4, 1);
    let (mut all_images, mut all_points) = (image.pixels.clone(), points.clone());
    for stage in &network.stages {
        (image, points) = run_stage(stage, plan, image, &points);
        all_images = concat(&all_images, &enlarge(&image, network.grid));
        all_points = concat(&all_points, &points);
    }

    let stacked = Image { grid: network.grid, pixels: all_images };
    let y = network.pixel_neck.iter().fold(stacked, |image, layer| swish_conv(layer, &image));
    let q = network.point_neck.iter().fold(all_points, |rows, layer| dense(layer, &rows));
    let mut state = sample(plan, &y, 1);
    for (layer, skip) in network.head.iter().zip([&q, &e3, &e2, &e1]) {
        state = zip(&dense(layer, &state), skip, |a, b| a + b);
    }
    linear(&network.classify, &state).iter().flat_map(|logits| softmax(logits)).collect()
}

fn run_stage(stage: &Stage, plan: &Plan, mut t: Image, points: &Rows) -> (Image, Rows) {
    for block in &stage.blocks {
        let branch = conv(&block.second, &swish_conv(&block.first, &t));
        let skip = block.shortcut.as_ref().map_or_else(|| t.clone(), |layer| conv(layer, &t));
        let pixels = zip(&branch.pixels, &skip.pixels, |a, b| hard_swish(a + b));
        t = Image { grid: branch.grid, pixels };
    }
    let (m, points) = fuse(&stage.fusion, plan, &t, points, stage.stride);
    let gate = conv(&stage.gate[1], &swish_conv(&stage.gate[0], &m));
    let gated = zip(&m.pixels, &gate.pixels, |m, g| m / (1.0 + (-g).exp()));
    (Image { grid: t.grid, pixels: zip(&gated, &t.pixels, |a, b| a + b) }, points)
}

fn fuse(fusion: &Fusion, plan: &Plan, t: &Image, points: &Rows, stride: usize) -> (Image, Rows) {
    let p = dense(&fusion.point_mix, &concat(&sample(plan, t, stride), points));
    let painted = paint(plan, &cell_max(plan, &p), fusion.point_mix.outputs, stride);
    let both = Image { grid: t.grid, pixels: concat(&painted.pixels, &t.pixels) };
    (swish_conv(&fusion.pixel_mix, &both), p)
}

/// Adds `input * weights` to `sums`.
fn accumulate(sums: &mut [f64], input: &[f32], weights: &[f32]) {
    for (&value, row) in input.iter().zip(weights.chunks(sums.len())) {
        for (sum, &weight) in sums.iter_mut().zip(row) {
            *sum += f64::from(value) * f64::from(weight);
        }
    }
}

/// Starts from the bias, lets `add` sum the products, and rounds once.
fn biased(bias: &[f32], add: impl FnOnce(&mut [f64])) -> Vec<f32> {
    let mut sums: Vec<f64> = bias.iter().map(|&value| value.into()).collect();
    add(&mut sums);
    sums.into_iter().map(|sum| sum as f32).collect()
}

fn linear(layer: &Linear, rows: &Rows) -> Rows {
    rows.iter()
        .map(|row| biased(&layer.bias, |sums| accumulate(sums, row, &layer.weights)))
        .collect()
}

fn dense(layer: &Linear, rows: &Rows) -> Rows {
    map(linear(layer, rows), |value| value.max(0.0))
}

fn conv(layer: &Conv, image: &Image) -> Image {
    let grid = image.grid.reduced(layer.stride);
    let source = |out: usize, tap: usize, size: usize| {
        (out * layer.stride + tap).checked_sub(layer.size / 2).filter(|&at| at < size)
    };
    let pixel = |index: usize| {
        biased(&layer.bias, |sums| {
            for (tap, weights) in layer.weights.chunks(layer.inputs * layer.outputs).enumerate() {
                let row = source(index / grid.columns, tap / layer.size, image.grid.rows);
                let column = source(index % grid.columns, tap % layer.size, image.grid.columns);
                if let (Some(row), Some(column)) = (row, column) {
                    accumulate(sums, &image.pixels[row * image.grid.columns + column], weights);
                }
            }
        })
    };
    Image { grid, pixels: (0..grid.pixels()).map(pixel).collect() }
}

fn swish_conv(layer: &Conv, image: &Image) -> Image {
    let Image { grid, pixels } = conv(layer, image);
    Image { grid, pixels: map(pixels, hard_swish) }
}

pub(crate) fn hard_swish(value: f32) -> f32 {
    value * (value / 6.0 + 0.5).clamp(0.0, 1.0)
}

/// One point's probabilities.
pub fn softmax(logits: &[f32]) -> Vec<f32> {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = logits.iter().map(|logit| (logit - largest).exp()).sum();
    logits.iter().map(|logit| (logit - largest).exp() / total).collect()
}

fn cell_max(plan: &Plan, rows: &Rows) -> Rows {
    let maximum = |cell| {
        let rows = &rows[plan.cell_rows(cell)];
        (0..rows[0].len()).map(|k| rows.iter().map(|row| row[k]).fold(f32::MIN, f32::max)).collect()
    };
    (0..plan.cells().len()).map(maximum).collect()
}

/// Of the cells that share a pixel, the last wins.
fn paint(plan: &Plan, cells: &Rows, channels: usize, stride: usize) -> Image {
    let grid = plan.grid().reduced(stride);
    let mut pixels = vec![vec![0.0; channels]; grid.pixels()];
    for (&cell, values) in plan.cells().iter().zip(cells) {
        pixels[plan.grid().reduced_pixel(cell, stride)] = values.clone();
    }
    Image { grid, pixels }
}

fn sample(plan: &Plan, image: &Image, stride: usize) -> Rows {
    let of_cell = |(index, &cell)| {
        plan.cell_rows(index)
            .map(move |_| image.pixels[plan.grid().reduced_pixel(cell, stride)].clone())
    };
    plan.cells().iter().enumerate().flat_map(of_cell).collect()
}

/// Bilinear, with aligned corners.
fn enlarge(image: &Image, grid: Grid) -> Rows {
    let neighbours = |out: usize, from: usize, to: usize| {
        let position = (out * (from - 1)) as f64 / (to - 1).max(1) as f64;
        let (low, fraction) = (position as usize, position.fract());
        [(low, 1.0 - fraction), ((low + 1).min(from - 1), fraction)]
    };
    let pixel = |index: usize| {
        biased(&vec![0.0; image.pixels[0].len()], |sums| {
            for (row, a) in neighbours(index / grid.columns, image.grid.rows, grid.rows) {
                for (column, b) in
                    neighbours(index % grid.columns, image.grid.columns, grid.columns)
                {
                    let source = &image.pixels[row * image.grid.columns + column];
                    accumulate(sums, &[(a * b) as f32], source);
                }
            }
        })
    };
    (0..grid.pixels()).map(pixel).collect()
}

fn concat(left: &Rows, right: &Rows) -> Rows {
    left.iter().zip(right).map(|(a, b)| [a.as_slice(), b].concat()).collect()
}

fn map(mut rows: Rows, function: impl Fn(f32) -> f32) -> Rows {
    rows.iter_mut().flatten().for_each(|value| *value = function(*value));
    rows
}

fn zip(left: &Rows, right: &Rows, function: impl Fn(f32, f32) -> f32) -> Rows {
    let row =
        |(a, b): (&Vec<f32>, &Vec<f32>)| a.iter().zip(b).map(|(&a, &b)| function(a, b)).collect();
    left.iter().zip(right).map(row).collect()
}
