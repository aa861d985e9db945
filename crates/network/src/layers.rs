//! FRNet's layers as plain data, with batch norms folded. docs/background/network.md has the
//! formulas.

use std::ops::Range;

use frnet_core::{Classes, Error, FEATURES, Grid, Result};

/// `y = x W + bias`.
#[derive(Debug, Clone, PartialEq)]
pub struct Linear {
    pub inputs: usize,
    pub outputs: usize,
    /// `[input][output]`.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

/// A square convolution with zero padding of `size / 2`.
#[derive(Debug, Clone, PartialEq)]
pub struct Conv {
    pub inputs: usize,
    pub outputs: usize,
    /// 1 or 3.
    pub size: usize,
    pub stride: usize,
    /// `[kernel row][kernel column][input][output]`.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

/// `feature * scale + shift`.
#[derive(Debug, Clone, PartialEq)]
pub struct InputNorm {
    pub scale: [f32; FEATURES],
    pub shift: [f32; FEATURES],
}

/// `hswish(second(hswish(first(v))) + shortcut(v))`; without a shortcut, `v` itself is added.
#[derive(Debug, Clone, PartialEq)]
pub struct Residual {
    pub first: Conv,
    pub second: Conv,
    pub shortcut: Option<Conv>,
}

/// The exchange between a level's image `t` and the points.
#[derive(Debug, Clone, PartialEq)]
pub struct Fusion {
    /// `p = relu(point_mix [sample(t), previous p])`.
    pub point_mix: Linear,
    /// `m = hswish(pixel_mix [paint(cellmax(p)), t])`.
    pub pixel_mix: Conv,
}

/// A level after the first: `t` is the blocks' output, and the level's is
/// `m * sigmoid(gate[1](hswish(gate[0](m)))) + t`.
#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    /// Cells to a pixel's side: 1, 2, 4 and so on.
    pub stride: usize,
    pub blocks: Vec<Residual>,
    pub fusion: Fusion,
    pub gate: [Conv; 2],
}

#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    pub grid: Grid,
    pub input_norm: InputNorm,
    /// Each followed by ReLU; their outputs are the head's skips.
    pub embed: [Linear; 3],
    /// No activation.
    pub embed_out: Linear,
    /// On each cell's maximum of `embed_out`, followed by ReLU.
    pub squeeze: Linear,
    /// Each followed by HardSwish.
    pub stem: [Conv; 3],
    /// Level 0, whose output is `m`.
    pub stem_fusion: Fusion,
    pub stages: Vec<Stage>,
    /// On every level's output, enlarged and concatenated; each followed by HardSwish.
    pub pixel_neck: [Conv; 2],
    /// On every level's `p`, concatenated; each followed by ReLU.
    pub point_neck: [Linear; 2],
    /// On the sampled pixel neck. Each is followed by ReLU and then a skip: the point neck, and
    /// the outputs of `embed` from last to first.
    pub head: [Linear; 4],
    pub classify: Linear,
}

impl Linear {
    /// The layer's share for some of its inputs, so that `W [a, b] = Wa a + Wb b` can take each
    /// product where it is cheapest. The part that starts at input 0 carries the bias.
    pub fn part(&self, inputs: Range<usize>) -> Self {
        let weights = self.weights[inputs.start * self.outputs..inputs.end * self.outputs].to_vec();
        let bias = if inputs.start == 0 { self.bias.clone() } else { vec![0.0; self.outputs] };
        Self { inputs: inputs.len(), outputs: self.outputs, weights, bias }
    }
}

impl Conv {
    /// The weights from one input at one tap to every output.
    pub fn row(&self, tap: usize, input: usize) -> &[f32] {
        &self.weights[(tap * self.inputs + input) * self.outputs..][..self.outputs]
    }
}

impl Network {
    /// The most channels in a layer's output: 16 times the released models'.
    pub const MAX_CHANNELS: usize = 4096;
    /// The most values in one full-resolution image: 16 times ot128's widest.
    pub const MAX_IMAGE_VALUES: usize = 1 << 29;

    pub fn classes(&self) -> usize {
        self.classify.outputs
    }

    /// Channels of every level's image and points.
    pub fn width(&self) -> usize {
        self.stem[2].outputs
    }

    /// Checks that the layers fit each other, which every backend relies on.
    pub fn check(&self) -> Result<()> {
        let coarsest = 1 << self.stages.len().clamp(1, 16).saturating_sub(1);
        let Grid { rows, columns } = self.grid;
        if !self.grid.is_within_limits() || rows % coarsest != 0 || columns % coarsest != 0 {
            return Err(misfit("the grid", &format!("{} is not a usable size", self.grid)));
        }
        if self.stages.is_empty() {
            return Err(misfit("the backbone", "it has no level after the stem"));
        }
        let shapes = Shapes { pixels: self.grid.pixels() };
        let width = self.width();
        let mut channels = FEATURES;
        for layer in &self.embed {
            channels = shapes.linear("embed", layer, channels, None)?;
        }
        let embedded = shapes.linear("embed_out", &self.embed_out, channels, None)?;
        channels = shapes.linear("squeeze", &self.squeeze, embedded, None)?;
        for layer in &self.stem {
            channels = shapes.conv("stem", layer, (3, 1), channels, None)?;
        }
        shapes.fusion(&self.stem_fusion, width, embedded)?;
        for (index, stage) in self.stages.iter().enumerate() {
            shapes.stage(stage, index, width)?;
        }
        let stacked = width * (self.stages.len() + 1);
        let (mut pixels, mut points) = (stacked, stacked);
        for (conv, linear) in self.pixel_neck.iter().zip(&self.point_neck) {
            pixels = shapes.conv("pixel_neck", conv, (3, 1), pixels, None)?;
            points = shapes.linear("point_neck", linear, points, None)?;
        }
        let skips = [points, self.embed[2].outputs, self.embed[1].outputs, self.embed[0].outputs];
        for (layer, skip) in self.head.iter().zip(skips) {
            pixels = shapes.linear("head", layer, pixels, Some(skip))?;
        }
        if shapes.linear("classify", &self.classify, pixels, None)? > Classes::MAX {
            return Err(misfit("classify", "it has more classes than a cloud's class_id can hold"));
        }
        Ok(())
    }
}

fn misfit(layer: &str, why: &str) -> Error {
    Error::Model(format!("{layer} does not fit FRNet: {why}"))
}

/// Each check returns the layer's outputs.
struct Shapes {
    pixels: usize,
}

impl Shapes {
    fn sizes(
        name: &str,
        found: [usize; 2],
        inputs: usize,
        outputs: Option<usize>,
    ) -> Result<usize> {
        let expected = [inputs, outputs.unwrap_or(found[1].clamp(1, Network::MAX_CHANNELS))];
        if found != expected {
            return Err(misfit(name, &format!("its channels are {found:?}, not {expected:?}")));
        }
        Ok(found[1])
    }

    fn values(
        name: &str,
        weights: &[f32],
        bias: &[f32],
        rows: usize,
        outputs: usize,
    ) -> Result<()> {
        if weights.len() != rows * outputs || bias.len() != outputs {
            return Err(misfit(name, "it has the wrong number of weights"));
        }
        if !weights.iter().chain(bias).all(|value| value.is_finite()) {
            return Err(misfit(name, "it has a weight that is not finite"));
        }
        Ok(())
    }

    fn linear(
        &self,
        name: &str,
        layer: &Linear,
        inputs: usize,
        outputs: Option<usize>,
    ) -> Result<usize> {
        let outputs = Self::sizes(name, [layer.inputs, layer.outputs], inputs, outputs)?;
        Self::values(name, &layer.weights, &layer.bias, inputs, outputs).map(|()| outputs)
    }

    fn conv(
        &self,
        name: &str,
        layer: &Conv,
        (size, stride): (usize, usize),
        inputs: usize,
        outputs: Option<usize>,
    ) -> Result<usize> {
        let outputs = Self::sizes(name, [layer.inputs, layer.outputs], inputs, outputs)?;
        if (layer.size, layer.stride) != (size, stride) {
            return Err(misfit(name, &format!("it must be {size} x {size} with stride {stride}")));
        }
        if self.pixels * outputs > Network::MAX_IMAGE_VALUES {
            let limit = Network::MAX_IMAGE_VALUES;
            return Err(misfit(name, &format!("its image is over the limit of {limit} values")));
        }
        Self::values(name, &layer.weights, &layer.bias, size * size * inputs, outputs)
            .map(|()| outputs)
    }

    fn fusion(&self, fusion: &Fusion, width: usize, points: usize) -> Result<usize> {
        self.linear("point_mix", &fusion.point_mix, width + points, Some(width))?;
        self.conv("pixel_mix", &fusion.pixel_mix, (3, 1), 2 * width, Some(width))
    }

    fn stage(&self, stage: &Stage, index: usize, width: usize) -> Result<usize> {
        if index >= 16 || stage.stride != 1 << index || stage.blocks.is_empty() {
            return Err(misfit("a stage", "strides must double from 1, each with a block or more"));
        }
        let same = |name, conv, shape| self.conv(name, conv, shape, width, Some(width));
        for (position, block) in stage.blocks.iter().enumerate() {
            let stride = if index > 0 && position == 0 { 2 } else { 1 };
            same("a residual block", &block.first, (3, stride))?;
            same("a residual block", &block.second, (3, 1))?;
            match (&block.shortcut, stride) {
                (Some(shortcut), 2) => drop(same("a shortcut", shortcut, (1, 2))?),
                (None, 1) => {}
                _ => return Err(misfit("a shortcut", "only a block of stride 2 has one")),
            }
        }
        same("a gate", &stage.gate[0], (3, 1))?;
        same("a gate", &stage.gate[1], (3, 1))?;
        self.fusion(&stage.fusion, width, width)
    }
}
