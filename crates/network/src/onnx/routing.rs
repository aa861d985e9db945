//! Matches the steps that move values between points, cells and pixels, by where the probe's
//! values went. Each method takes a step's output and returns its input.

use super::graph::{Elements, Id, Tensor};
use super::layers::Probed;
use crate::Network;
use frnet_core::Result;

impl Probed<'_> {
    fn points(&self) -> usize {
        self.frame.cell_of.len()
    }

    fn require_shape(&self, id: Id, wanted: &[usize]) -> Result<()> {
        let found = &self.values[id].shape;
        let why = format_args!("on a test frame its shape is {found:?}, not {wanted:?}");
        self.graph[id].require(found == wanted, why)
    }

    fn width(&self, id: Id) -> Result<usize> {
        let width =
            self.values[id].shape.get(1).filter(|w| (1..=Network::MAX_CHANNELS).contains(w));
        let wrong = format_args!("it must have 1 to {} channels", Network::MAX_CHANNELS);
        width.copied().ok_or_else(|| self.graph[id].refuse(wrong))
    }

    /// Looks through rearrangements, to the tensor and flat position that a value came from.
    fn trace(&self, mut id: Id, mut position: Option<usize>) -> (Id, Option<usize>) {
        while let (Some(moved), Some(input)) =
            (&self.values[id].moved, self.graph[id].optional_input(0))
        {
            position = position.map(|position| moved.source(&self.values[id].shape, position));
            id = input;
        }
        (id, position)
    }

    /// Requires `id`, of `shape`, to be a rearrangement of a tensor of `source_shape`, and returns
    /// that tensor. For a row and a channel, `positions` says where the value must be in `id`, and
    /// where in the source it must have come from.
    fn rearranged(
        &self,
        id: Id,
        [shape, source_shape]: [&[usize]; 2],
        rows: usize,
        positions: impl Fn(usize, usize) -> (usize, usize),
    ) -> Result<Id> {
        let (source, _) = self.trace(id, None);
        self.require_shape(id, shape)?;
        self.require_shape(source, source_shape)?;
        let right = (0..rows * shape[1]).all(|k| {
            let (to, from) = positions(k / shape[1], k % shape[1]);
            self.trace(id, Some(to)).1 == Some(from)
        });
        self.graph[id].require(right, "its index arithmetic picks the wrong values")?;
        Ok(source)
    }

    /// Requires a tensor to hold one number throughout.
    fn require_filled(&self, id: Id, wanted: f32) -> Result<()> {
        let node = &self.graph[self.trace(id, None).0];
        let filled = match node.tensor() {
            Some(Tensor { values: Elements::Floats(values), .. }) => {
                !values.is_empty() && values.iter().all(|&value| value.max(f32::MIN) == wanted)
            }
            _ => node.op == "ConstantOfShape" && node.attributes.is_empty() && wanted == 0.0,
        };
        node.require(filled, format_args!("it must be filled with {wanted:e}"))
    }

    /// Requires a scatter's indices to be these.
    fn require_indices(&self, id: Id, shape: [usize; 2], wanted: Vec<usize>) -> Result<()> {
        let node = &self.graph[id];
        let indices = &self.values[node.input(1)?];
        let wanted: Vec<_> = wanted.into_iter().map(|index| index as i64).collect();
        let right = indices.shape == shape && indices.ints == Some(wanted);
        node.require(right, "its index arithmetic writes to the wrong places")
    }

    fn cell_reduction(&self, id: Id, reduction: &str, start: f32) -> Result<Id> {
        let node = self.node(id, "ScatterElements")?;
        let width = self.width(id)?;
        node.require_text("reduction", "none", reduction)?;
        node.require(node.axis(node.int("axis", 0)?, 2)? == 0, "its axis must be 0")?;
        self.require_shape(id, &[self.frame.cells.len(), width])?;
        self.require_filled(node.input(0)?, start)?;
        let indices = self.frame.cell_of.iter().flat_map(|&cell| vec![cell; width]).collect();
        self.require_indices(id, [self.points(), width], indices)?;
        self.unmoved(node.input(2)?, self.points(), width)
    }

    /// Looks through rearrangements that leave every value of a matrix where it is.
    fn unmoved(&self, id: Id, rows: usize, width: usize) -> Result<Id> {
        let in_place = |row, channel| (row * width + channel, row * width + channel);
        self.rearranged(id, [&[rows, width]; 2], rows, in_place)
    }

    pub fn cell_maximum(&self, id: Id) -> Result<Id> {
        self.cell_reduction(id, "max", f32::MIN)
    }

    fn pixel_of(&self, cell: usize, stride: usize) -> usize {
        let [row, column] = self.frame.cells[cell];
        row / stride * self.grid.reduced(stride).columns + column / stride
    }

    pub fn sampled(&self, id: Id, stride: usize) -> Result<Id> {
        let grid = self.grid.reduced(stride);
        let width = self.width(id)?;
        let shapes = [&[self.points(), width][..], &[1, width, grid.rows, grid.columns]];
        self.rearranged(id, shapes, self.points(), |point, channel| {
            let pixel = self.pixel_of(self.frame.cell_of[point], stride);
            (point * width + channel, channel * grid.pixels() + pixel)
        })
    }

    pub fn painted(&self, id: Id, stride: usize) -> Result<Id> {
        let grid = self.grid.reduced(stride);
        let width = self.width(id)?;
        let cells = &self.frame.cells;
        let shapes =
            [&[1, width, grid.rows, grid.columns][..], &[1, grid.rows, grid.columns, width]];
        let scatter = self.rearranged(id, shapes, cells.len(), |cell, channel| {
            let pixel = self.pixel_of(cell, stride);
            (channel * grid.pixels() + pixel, pixel * width + channel)
        })?;
        let node = self.node(scatter, "ScatterND")?;
        node.require_text("reduction", "none", "none")?;
        self.require_filled(node.input(0)?, 0.0)?;
        let pixels = cells.iter().flat_map(|[row, column]| [0, row / stride, column / stride]);
        self.require_indices(scatter, [cells.len(), 3], pixels.collect())?;
        self.unmoved(node.input(2)?, cells.len(), width)
    }

    /// Requires an image at full resolution, and looks through its `Resize` if it has one.
    pub fn enlarged(&self, id: Id) -> Result<Id> {
        let node = &self.graph[id];
        let width = self.width(id)?;
        self.require_shape(id, &[1, width, self.grid.rows, self.grid.columns])?;
        if node.op != "Resize" {
            return Ok(id);
        }
        node.require_text("mode", "nearest", "linear")?;
        node.require_text("coordinate_transformation_mode", "half_pixel", "align_corners")?;
        let absent = |k| node.optional_input(k).is_none_or(|id| self.values[id].shape == [0]);
        node.require(absent(1) && absent(2), "it must take sizes, and no roi or scales")?;
        node.require(self.width(node.input(0)?)? == width, "it must keep the channels")?;
        node.input(0)
    }

    /// Requires the eight features of [`frnet_core::Plan::features`].
    pub fn require_features(&self, id: Id) -> Result<()> {
        let [points, range, offset] = self.parts(id)?;
        self.node(points, "Input")?
            .require(self.graph[points].name == "points", "points belongs here")?;
        // The first three of four columns, from the row that `row_of` gives each point.
        let xyz = |id: Id, rows: usize, row_of: &dyn Fn(usize) -> usize| {
            let shapes = [&[self.points(), 3][..], &[rows, 4]];
            self.rearranged(id, shapes, self.points(), |row, k| (row * 3 + k, row_of(row) * 4 + k))
        };
        let own_xyz = |user: Id| {
            let source = xyz(self.graph[user].input(0)?, self.points(), &|point| point)?;
            self.same(user, source, points)
        };

        let norm = self.node(range, "ReduceL2")?;
        let per_point =
            matches!(norm.ints("axes", &[])?, [1 | -1]) && norm.int("keepdims", 1)? == 1;
        norm.require(per_point, "it must reduce axis 1, and keep it")?;
        own_xyz(range)?;

        let means = self.node(offset, "Sub")?.input(1)?;
        own_xyz(offset)?;
        let mean = xyz(means, self.frame.cells.len(), &|point| self.frame.cell_of[point])?;
        let (sums, counts) = self.operands(mean, "Div", |_| true)?;
        self.same(sums, self.cell_reduction(sums, "add", 0.0)?, points)?;
        self.require_filled(self.cell_reduction(counts, "add", 0.0)?, 1.0)
    }
}
