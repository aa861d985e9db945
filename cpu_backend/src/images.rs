//! The image layers in order, with their exchanges with the points.
//!
//! As in docs/network.md, `t` is a level's image before it is mixed with the points, and `m` after.

use frnet_core::{Conv, Grid, Network, Plan, Residual, Result};
use pulp::Arch;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::machine::Machine;
use crate::matrix::End;
use crate::points::{PointLayers, PointState};
use crate::strided::Strided;
use crate::winograd::{Ending, Kind, Pass, Source, Winograd};

/// A pixel mix reads `t` first and the painted image last, the reverse of the graph's order.
const PAINTED_LAST: &[usize] = &[1, 0];
const ONE_SOURCE: &[usize] = &[0];

enum ResidualBlock {
    Same { first: Winograd, second: Winograd },
    Halving { first: Strided, second: Winograd, shortcut: Strided },
}

struct Stage {
    grid: Grid,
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
pub struct FrameContext<'a> {
    pub machine: &'a mut Machine,
    pub plan: &'a Plan,
    pub points: &'a PointLayers,
    pub state: &'a mut PointState,
}

impl ResidualBlock {
    fn new(arch: Arch, block: &Residual) -> Result<Self> {
        let second = Winograd::new(arch, &block.second, ONE_SOURCE)?;
        Ok(match &block.shortcut {
            None => Self::Same { first: Winograd::new(arch, &block.first, ONE_SOURCE)?, second },
            Some(shortcut) => {
                let first = Strided::new(arch, &block.first)?;
                Self::Halving { first, second, shortcut: Strided::new(arch, shortcut)? }
            }
        })
    }
}

impl ImageLayers {
    pub fn new(arch: Arch, network: &Network) -> Result<Self> {
        let plain = |layer: &Conv| Winograd::new(arch, layer, ONE_SOURCE);
        let stages = network.stages.par_iter().map(|stage| {
            let blocks = stage.blocks.par_iter().map(|block| ResidualBlock::new(arch, block));
            Ok(Stage {
                grid: network.grid.reduced(stage.stride),
                blocks: blocks.collect::<Result<_>>()?,
                pixel_mix: Winograd::new(arch, &stage.fusion.pixel_mix, PAINTED_LAST)?,
                gate: [plain(&stage.gate[0])?, plain(&stage.gate[1])?],
            })
        });
        let [wide, narrow] = &network.pixel_neck;
        let levels: Vec<usize> = (0..=network.stages.len()).collect();
        Ok(Self {
            grid: network.grid,
            stem: network.stem.iter().map(plain).collect::<Result<_>>()?,
            stem_mix: Winograd::new(arch, &network.stem_fusion.pixel_mix, PAINTED_LAST)?,
            stages: stages.collect::<Result<_>>()?,
            neck: [Winograd::new(arch, wide, &levels)?, plain(narrow)?],
        })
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
        let first = self.grid.pixels() * self.width().max(self.neck[1].outputs());
        let others = self.stages.iter().map(|stage| stage.grid.pixels() * self.width());
        let widest = self.widest_stem_layer().max(self.neck[0].outputs());
        Ok(ImageState {
            levels: [first].into_iter().chain(others).map(Buffer::zeroed).collect::<Result<_>>()?,
            work: Buffer::zeroed(2 * self.grid.pixels() * widest)?,
        })
    }

    pub fn run(&self, frame: &mut FrameContext, images: &mut ImageState) -> Result<()> {
        let (a, b) = images.work.split_at_mut(self.grid.pixels() * self.widest_stem_layer());
        self.run_stem(frame, [a, b], &mut images.levels[0])?;
        for (level, stage) in (1..).zip(&self.stages) {
            let (earlier, later) = images.levels.split_at_mut(level);
            stage.run(frame, level, &earlier[level - 1], [a, b], &mut later[0])?;
        }
        self.run_neck(frame, images)
    }

    fn run_stem(
        &self,
        frame: &mut FrameContext,
        [a, b]: [&mut [f32]; 2],
        m: &mut [f32],
    ) -> Result<()> {
        let grid = self.grid;
        let stem = &self.stem;
        frame.machine.record_costs_as("stem");
        let painted = painted(frame.state, 0, frame.points.squeezed_channels());
        stem[0].run(frame.machine, &pass(grid, &[painted], Ending::HardSwish), a)?;
        let sources = [dense(a, stem[0].outputs())];
        stem[1].run(frame.machine, &pass(grid, &sources, Ending::HardSwish), b)?;
        let sources = [dense(b, stem[1].outputs())];
        stem[2].run(frame.machine, &pass(grid, &sources, Ending::HardSwish), a)?;
        fuse(frame, &self.stem_mix, 0, grid, a, m)
    }

    /// Only occupied pixels of the neck's output are ever read, so other tiles are skipped.
    fn run_neck(&self, frame: &mut FrameContext, images: &mut ImageState) -> Result<()> {
        let [wide, narrow] = &self.neck;
        let cells = frame.state.occupancy(0);
        frame.machine.record_costs_as("pixel neck");
        let mut sources: Vec<_> = images.levels.iter().map(|x| dense(x, self.width())).collect();
        // Levels 0 and 1 are at full resolution already.
        for (source, stage) in sources[1..].iter_mut().zip(&self.stages).skip(1) {
            source.kind = Kind::Enlarged(stage.grid);
        }
        let wanted = Some(cells.near_tiles.as_slice());
        let first = Pass { wanted, ..pass(self.grid, &sources, Ending::HardSwish) };
        wide.run(frame.machine, &first, &mut images.work)?;

        let kind = Kind::Tiles(&cells.near_tiles);
        let sources = [Source { kind, ..dense(&images.work, wide.outputs()) }];
        let wanted = Some(cells.occupied_tiles.as_slice());
        let second = Pass { wanted, ..pass(self.grid, &sources, Ending::HardSwish) };
        narrow.run(frame.machine, &second, &mut images.levels[0])
    }
}

impl Stage {
    fn run(
        &self,
        frame: &mut FrameContext,
        level: usize,
        input: &[f32],
        [hidden, m]: [&mut [f32]; 2],
        t: &mut [f32],
    ) -> Result<()> {
        let grid = self.grid;
        let width = self.pixel_mix.outputs();
        let convolve = |machine: &mut Machine, layer: &Winograd, from: &_, ending, to: &mut _| {
            layer.run(machine, &pass(grid, &[dense(from, width)], ending), to)
        };
        for (index, block) in self.blocks.iter().enumerate() {
            let machine = &mut *frame.machine;
            let (second, skip) = match block {
                ResidualBlock::Same { first, second } => {
                    // The first block reads the level before; later ones update `t` in place.
                    let skip = (index == 0).then_some(input);
                    machine.record_costs_as("residual blocks");
                    convolve(machine, first, skip.unwrap_or(t), Ending::HardSwish, hidden)?;
                    (second, skip)
                }
                ResidualBlock::Halving { first, second, shortcut } => {
                    let larger = Grid::new(2 * grid.rows, 2 * grid.columns);
                    machine.record_costs_as("strided convolutions");
                    first.run(machine, larger, input, hidden, End::HardSwish)?;
                    shortcut.run(machine, larger, input, t, End::Plain)?;
                    (second, None)
                }
            };
            machine.record_costs_as("residual blocks");
            convolve(machine, second, hidden, Ending::Residual(skip), t)?;
        }
        fuse(frame, &self.pixel_mix, level, grid, t, m)?;
        frame.machine.record_costs_as("gates");
        convolve(frame.machine, &self.gate[0], m, Ending::HardSwish, hidden)?;
        convolve(frame.machine, &self.gate[1], hidden, Ending::Gate(m), t)
    }
}

/// Mixes a level's image into the points, and the points back into the image.
fn fuse(
    frame: &mut FrameContext,
    mix: &Winograd,
    level: usize,
    grid: Grid,
    t: &[f32],
    m: &mut [f32],
) -> Result<()> {
    frame.machine.record_costs_as("point mixes");
    frame.points.mix_level(frame.machine, frame.plan, frame.state, level, t)?;
    frame.machine.record_costs_as("pixel mixes");
    let sources = [dense(t, mix.outputs()), painted(frame.state, level, mix.outputs())];
    mix.run(frame.machine, &pass(grid, &sources, Ending::HardSwish), m)
}

fn pass<'a>(grid: Grid, sources: &'a [Source], ending: Ending<'a>) -> Pass<'a> {
    Pass { grid, sources, ending, wanted: None }
}

fn dense(values: &[f32], channels: usize) -> Source<'_> {
    Source { values, channels, kind: Kind::Dense }
}

fn painted(state: &PointState, level: usize, channels: usize) -> Source<'_> {
    Source { values: &state.pooled, channels, kind: Kind::Painted(state.occupancy(level)) }
}
