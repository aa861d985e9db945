//! The image layers in order, with their exchanges with the points.
//!
//! As in docs/background/network.md, `t` is a level's image before it is mixed with the points, and
//! `m` after.

use frnet_core::{Grid, Plan, Result};
use frnet_network::{Conv, Network, Residual};
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::machine::Machine;
use crate::matrix::{Arithmetic, End};
use crate::occupancy::REACH;
use crate::points::{PointLayers, PointState};
use crate::strided::Strided;
use crate::winograd::{Background, Ending, Enlargement, Kind, LayerRun, Near, Source, Winograd};

/// A pixel mix reads `t` first and the painted image last, the reverse of the graph's order.
const PAINTED_LAST: &[usize] = &[1, 0];
const ONE_SOURCE: &[usize] = &[0];

enum ResidualBlock {
    Same { first: Winograd, second: Winograd },
    Halving { first: Strided, second: Winograd, shortcut: Strided },
}

struct Stage {
    stride: usize,
    /// To full resolution, for the neck, unless it is there already.
    enlargement: Option<Enlargement>,
    blocks: Vec<ResidualBlock>,
    pixel_mix: Winograd,
    gate: [Winograd; 2],
}

pub struct ImageLayers {
    grid: Grid,
    stem: Vec<Winograd>,
    stem_mix: Winograd,
    stages: Vec<Stage>,
    neck: [Winograd; 2],
    /// Of the first convolutions, in order.
    backgrounds: Vec<Background>,
}

pub struct ImageState {
    /// Each level's `t`, which its gate turns into its output. The neck's output overwrites the first.
    levels: Vec<Buffer>,
    /// Room for two images that pass between layers. The neck's wide image then takes its place.
    work: Buffer,
}

impl ImageState {
    pub fn neck_output(&self) -> &[f32] {
        &self.levels[0]
    }
}

/// What every step of a frame needs.
struct ImageRun<'a> {
    convolver: Convolver<'a>,
    /// `None` for the frame without points.
    points: Option<(&'a PointLayers, &'a Plan)>,
    state: &'a mut PointState,
}

/// Runs the convolutions before the neck, in order. A point's effect spreads by a pixel with each,
/// and the tiles that it has not reached get the layer's [`Background`].
struct Convolver<'a> {
    machine: &'a mut Machine,
    /// Of the layers at full resolution, the only ones that have a background.
    grid: Grid,
    /// How many have run.
    depth: usize,
    backgrounds: Backgrounds<'a>,
}

enum Backgrounds<'a> {
    Known(&'a [Background]),
    /// The frame has no points, so each output is a background.
    Recording(&'a mut Vec<Background>),
}

impl Convolver<'_> {
    fn run(
        &mut self,
        layer: &Winograd,
        run: LayerRun,
        state: &PointState,
        output: &mut [f32],
    ) -> Result<()> {
        self.depth += 1;
        if run.grid != self.grid || self.depth > REACH {
            return layer.run(self.machine, &run, output);
        }
        match &mut self.backgrounds {
            Backgrounds::Known(backgrounds) => {
                let computed = Some(Near::new(state.occupancy(0), self.depth));
                let background = Some(&backgrounds[self.depth - 1]);
                layer.run(self.machine, &LayerRun { computed, background, ..run }, output)
            }
            Backgrounds::Recording(backgrounds) => {
                layer.run(self.machine, &run, output)?;
                let image = &output[..self.grid.pixels() * layer.outputs()];
                backgrounds.push(Background::keep(self.grid, image)?);
                Ok(())
            }
        }
    }
}

impl ResidualBlock {
    fn new(arithmetic: Arithmetic, block: &Residual) -> Result<Self> {
        let second = Winograd::new(arithmetic, &block.second, ONE_SOURCE)?;
        Ok(match &block.shortcut {
            None => {
                Self::Same { first: Winograd::new(arithmetic, &block.first, ONE_SOURCE)?, second }
            }
            Some(shortcut) => {
                let first = Strided::new(arithmetic, &block.first)?;
                Self::Halving { first, second, shortcut: Strided::new(arithmetic, shortcut)? }
            }
        })
    }
}

impl ImageLayers {
    pub fn new(arithmetic: Arithmetic, network: &Network) -> Result<Self> {
        let plain = |layer: &Conv| Winograd::new(arithmetic, layer, ONE_SOURCE);
        let stages = network.stages.par_iter().map(|stage| {
            let blocks = stage.blocks.par_iter().map(|block| ResidualBlock::new(arithmetic, block));
            let enlargement = || Enlargement::new(network.grid.reduced(stage.stride), network.grid);
            Ok(Stage {
                stride: stage.stride,
                enlargement: (stage.stride > 1).then(enlargement),
                blocks: blocks.collect::<Result<_>>()?,
                pixel_mix: Winograd::new(arithmetic, &stage.fusion.pixel_mix, PAINTED_LAST)?,
                gate: [plain(&stage.gate[0])?, plain(&stage.gate[1])?],
            })
        });
        let [wide, narrow] = &network.pixel_neck;
        let levels: Vec<usize> = (0..=network.stages.len()).collect();
        let mut layers = Self {
            grid: network.grid,
            stem: network.stem.iter().map(plain).collect::<Result<_>>()?,
            stem_mix: Winograd::new(arithmetic, &network.stem_fusion.pixel_mix, PAINTED_LAST)?,
            stages: stages.collect::<Result<_>>()?,
            neck: [Winograd::new(arithmetic, wide, &levels)?, plain(narrow)?],
            backgrounds: vec![],
        };
        layers.backgrounds = layers.record_backgrounds()?;
        Ok(layers)
    }

    /// Runs the levels at full resolution on a small frame without points.
    fn record_backgrounds(&self) -> Result<Vec<Background>> {
        let grid = Background::grid_for(self.grid);
        let mut backgrounds = vec![];
        let machine = &mut Machine::default();
        let state = &mut PointState::default();
        state.reset(machine, grid, &[], 2)?;
        let recording = Backgrounds::Recording(&mut backgrounds);
        let convolver = Convolver { machine, grid, depth: 0, backgrounds: recording };
        let frame = &mut ImageRun { convolver, points: None, state };
        self.run_levels(frame, &self.stages[..1], &mut self.state_for(grid)?)?;
        Ok(backgrounds)
    }

    pub fn levels(&self) -> usize {
        self.stages.len() + 1
    }

    fn width(&self) -> usize {
        self.stem_mix.outputs()
    }

    /// The stem ends at the stages' width, so no image before the neck has more channels.
    fn widest_stem_layer(&self) -> usize {
        self.stem.iter().map(Winograd::outputs).fold(0, usize::max)
    }

    pub fn state(&self) -> Result<ImageState> {
        self.state_for(self.grid)
    }

    fn state_for(&self, grid: Grid) -> Result<ImageState> {
        let first = grid.pixels() * self.width().max(self.neck[1].outputs());
        let others =
            self.stages.iter().map(|stage| grid.reduced(stage.stride).pixels() * self.width());
        let widest = self.widest_stem_layer().max(self.neck[0].outputs());
        Ok(ImageState {
            levels: [first].into_iter().chain(others).map(Buffer::zeroed).collect::<Result<_>>()?,
            work: Buffer::zeroed(2 * grid.pixels() * widest)?,
        })
    }

    /// From the painted embedding in `state` to the neck's output.
    pub fn run(
        &self,
        machine: &mut Machine,
        points: (&PointLayers, &Plan),
        state: &mut PointState,
        images: &mut ImageState,
    ) -> Result<()> {
        let backgrounds = Backgrounds::Known(&self.backgrounds);
        let convolver = Convolver { machine, grid: self.grid, depth: 0, backgrounds };
        self.run_levels(
            &mut ImageRun { convolver, points: Some(points), state },
            &self.stages,
            images,
        )?;
        self.run_neck(machine, state, images)
    }

    fn run_levels(
        &self,
        frame: &mut ImageRun,
        stages: &[Stage],
        images: &mut ImageState,
    ) -> Result<()> {
        let pixels = frame.convolver.grid.pixels();
        let (a, b) = images.work.split_at_mut(pixels * self.widest_stem_layer());
        self.run_stem(frame, [a, b], &mut images.levels[0])?;
        for (level, stage) in (1..).zip(stages) {
            let (earlier, later) = images.levels.split_at_mut(level);
            stage.run(frame, level, &earlier[level - 1], [a, b], &mut later[0])?;
        }
        Ok(())
    }

    fn run_stem(&self, frame: &mut ImageRun, [a, b]: [&mut [f32]; 2], m: &mut [f32]) -> Result<()> {
        let grid = frame.convolver.grid;
        let stem = &self.stem;
        frame.record_costs_as("stem");
        let painted = [painted(frame.state, 0, stem[0].inputs())];
        let first = LayerRun::new(grid, &painted, Ending::HardSwish);
        frame.convolver.run(&stem[0], first, frame.state, a)?;
        frame.convolve(&stem[1], grid, a, Ending::HardSwish, b)?;
        frame.convolve(&stem[2], grid, b, Ending::HardSwish, a)?;
        frame.fuse(&self.stem_mix, 0, grid, a, m)
    }

    /// Only occupied pixels of the neck's output are ever read, so other tiles are skipped.
    fn run_neck(
        &self,
        machine: &mut Machine,
        state: &PointState,
        images: &mut ImageState,
    ) -> Result<()> {
        let [wide, narrow] = &self.neck;
        let occupied = Near::new(state.occupancy(0), 0);
        let beside = Near::new(state.occupancy(0), 1);
        machine.record_costs_as("pixel neck");
        let mut sources: Vec<_> =
            images.levels.iter().map(|x| Source::dense(x, self.width())).collect();
        for (source, stage) in sources[1..].iter_mut().zip(&self.stages) {
            source.kind = stage.enlargement.as_ref().map_or(Kind::Dense, Kind::Enlarged);
        }
        let first = LayerRun::new(self.grid, &sources, Ending::HardSwish);
        wide.run(machine, &LayerRun { computed: Some(beside), ..first }, &mut images.work)?;

        let kind = Kind::Tiles(beside);
        let sources = [Source { values: &images.work, channels: wide.outputs(), kind }];
        let second = LayerRun::new(self.grid, &sources, Ending::HardSwish);
        narrow.run(machine, &LayerRun { computed: Some(occupied), ..second }, &mut images.levels[0])
    }
}

impl Stage {
    fn run(
        &self,
        frame: &mut ImageRun,
        level: usize,
        input: &[f32],
        [hidden, m]: [&mut [f32]; 2],
        t: &mut [f32],
    ) -> Result<()> {
        let grid = frame.convolver.grid.reduced(self.stride);
        for (index, block) in self.blocks.iter().enumerate() {
            let (second, skip) = match block {
                ResidualBlock::Same { first, second } => {
                    // The first block reads the level before; later ones update `t` in place.
                    let skip = (index == 0).then_some(input);
                    frame.record_costs_as("residual blocks");
                    frame.convolve(first, grid, skip.unwrap_or(t), Ending::HardSwish, hidden)?;
                    (second, skip)
                }
                ResidualBlock::Halving { first, second, shortcut } => {
                    let larger = Grid::new(2 * grid.rows, 2 * grid.columns);
                    frame.record_costs_as("strided convolutions");
                    first.run(frame.convolver.machine, larger, input, hidden, End::HardSwish)?;
                    shortcut.run(frame.convolver.machine, larger, input, t, End::Plain)?;
                    (second, None)
                }
            };
            frame.record_costs_as("residual blocks");
            frame.convolve(second, grid, hidden, Ending::Residual(skip), t)?;
        }
        frame.fuse(&self.pixel_mix, level, grid, t, m)?;
        frame.record_costs_as("gates");
        frame.convolve(&self.gate[0], grid, m, Ending::HardSwish, hidden)?;
        frame.convolve(&self.gate[1], grid, hidden, Ending::Gate(m), t)
    }
}

impl ImageRun<'_> {
    fn record_costs_as(&mut self, family: &'static str) {
        self.convolver.machine.record_costs_as(family);
    }

    /// A layer that reads one whole image.
    fn convolve(
        &mut self,
        layer: &Winograd,
        grid: Grid,
        input: &[f32],
        ending: Ending,
        output: &mut [f32],
    ) -> Result<()> {
        let sources = [Source::dense(input, layer.inputs())];
        self.convolver.run(layer, LayerRun::new(grid, &sources, ending), self.state, output)
    }

    /// Mixes a level's image into the points, and the points back into the image.
    fn fuse(
        &mut self,
        mix: &Winograd,
        level: usize,
        grid: Grid,
        t: &[f32],
        m: &mut [f32],
    ) -> Result<()> {
        if let Some((points, plan)) = self.points {
            self.record_costs_as("point mixes");
            points.mix_level(self.convolver.machine, plan, self.state, level, t)?;
        }
        self.record_costs_as("pixel mixes");
        let sources = [Source::dense(t, mix.outputs()), painted(self.state, level, mix.outputs())];
        self.convolver.run(mix, LayerRun::new(grid, &sources, Ending::HardSwish), self.state, m)
    }
}

fn painted(state: &PointState, level: usize, channels: usize) -> Source<'_> {
    Source { values: &state.pooled, channels, kind: Kind::Painted(state.occupancy(level)) }
}
