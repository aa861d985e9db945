//! Runs a graph on a small frame. Integer tensors are computed; float tensors get only a shape.

use super::graph::{Elements, Graph, Id, Node, Tensor, volume};
use super::moves::{self, Move, Moved};
use super::proto;
use frnet_core::{Grid, Result};

/// Integers that a whole run may compute: a hundred times what the released graph needs.
const BUDGET: usize = 1 << 24;

/// Points in cells, with nothing regular about either, so that wrong arithmetic shows.
pub struct TestFrame {
    /// Row and column, ascending.
    pub cells: Vec<[usize; 2]>,
    /// The cell of each point.
    pub cell_of: Vec<usize>,
}

impl TestFrame {
    pub fn on(grid: Grid) -> Self {
        // The counts and primes are arbitrary. They give 37 points in up to 23 cells, so that some
        // cells hold several, and no two counts can be mistaken for each other.
        let scattered = (0..21).map(|k| [k * 7919 % grid.rows, k * k * 104_729 % grid.columns]);
        let corners = [[grid.rows - 1, 0], [grid.rows - 1, grid.columns - 1]];
        let mut cells: Vec<_> = scattered.chain(corners).collect();
        cells.sort_unstable();
        cells.dedup();
        Self { cell_of: (0..37).map(|point| (point * 29 + 5) % cells.len()).collect(), cells }
    }

    fn input(&self, name: &str) -> Value {
        let coordinates = |cells: Vec<[usize; 2]>| {
            let values = cells.iter().flat_map(|&[row, column]| [0, row as i64, column as i64]);
            Value::ints(vec![cells.len(), 3], values.collect())
        };
        let points = self.cell_of.len();
        let cell_of = self.cell_of.iter();
        match name {
            "points" => Value::floats(vec![points, 4]),
            "coors" => coordinates(cell_of.map(|&cell| self.cells[cell]).collect()),
            "voxel_coors" => coordinates(self.cells.clone()),
            _ => Value::ints(vec![points], cell_of.map(|&cell| cell as i64).collect()),
        }
    }
}

pub struct Value {
    pub shape: Vec<usize>,
    pub ints: Option<Vec<i64>>,
    /// How a float tensor was rearranged from its node's first input, if that is all that happened.
    pub moved: Option<Move>,
}

impl Value {
    fn floats(shape: Vec<usize>) -> Self {
        Self { shape, ints: None, moved: None }
    }

    fn ints(shape: Vec<usize>, values: Vec<i64>) -> Self {
        Self { shape, ints: Some(values), moved: None }
    }
}

/// The value of each node, up to and including `last`.
pub fn run(graph: &Graph, frame: &TestFrame, last: Id) -> Result<Vec<Value>> {
    let mut values = vec![];
    let mut budget = BUDGET;
    for node in &graph[..=last] {
        let value = match node.op.as_str() {
            "Input" => frame.input(&node.name),
            _ => Evaluation { node, values: &values, budget }.evaluate()?,
        };
        node.require(volume(&value.shape).is_some(), "its output is too large")?;
        let picks = match &value.moved {
            Some(Move::Gather { picks, .. }) => picks.len(),
            _ => 0,
        };
        let spent = value.ints.as_ref().map_or(picks, Vec::len);
        budget = budget.checked_sub(spent).ok_or_else(|| node.refuse("it has too many indices"))?;
        values.push(value);
    }
    Ok(values)
}

/// One node, with the values of those before it and the integers that it may still compute.
struct Evaluation<'a> {
    node: &'a Node,
    values: &'a [Value],
    budget: usize,
}

impl Evaluation<'_> {
    fn input(&self, position: usize) -> Result<&Value> {
        Ok(&self.values[self.node.input(position)?])
    }

    fn ints(&self, position: usize) -> Result<&[i64]> {
        let wrong = || self.node.refuse(format_args!("its input {position} must be integers"));
        self.input(position)?.ints.as_deref().ok_or_else(wrong)
    }

    fn optional_ints(&self, position: usize) -> Result<&[i64]> {
        self.node.optional_input(position).map_or(Ok(&[]), |_| self.ints(position))
    }

    /// An integer tensor, from a function of the flat position.
    fn compute(
        &self,
        shape: Vec<usize>,
        at: impl Fn(&[usize], usize) -> Option<i64>,
    ) -> Result<Value> {
        let count = volume(&shape).filter(|&count| count <= self.budget);
        let count = count.ok_or_else(|| self.node.refuse("it has too many indices"))?;
        let values: Option<_> = (0..count).map(|position| at(&shape, position)).collect();
        let values = values.ok_or_else(|| self.node.refuse("its arithmetic is undefined"))?;
        Ok(Value::ints(shape, values))
    }

    fn evaluate(&self) -> Result<Value> {
        let node = self.node;
        if node.op == "Constant" {
            let tensor = node.tensor().ok_or_else(|| node.refuse("it has no value"))?;
            return Ok(match &tensor.values {
                Elements::Floats(_) => Value::floats(tensor.shape.clone()),
                Elements::Ints(values) => Value::ints(tensor.shape.clone(), values.clone()),
            });
        }
        let first = self.input(0)?;
        if let Some((shape, moved)) = self.rearrangement(&first.shape)? {
            return match &first.ints {
                Some(from) => self.compute(shape, |shape, at| Some(from[moved.source(shape, at)])),
                None => Ok(Value { shape, ints: None, moved: Some(moved) }),
            };
        }
        match node.op.as_str() {
            "Shape" => self.compute(vec![first.shape.len()], |_, at| Some(first.shape[at] as i64)),
            "ConstantOfShape" => self.fill(),
            "Concat" => self.concatenate(),
            "Add" => self.each(|[a, b]| a.checked_add(b)),
            "Sub" => self.each(|[a, b]| a.checked_sub(b)),
            "Mul" => self.each(|[a, b]| a.checked_mul(b)),
            "Div" => self.each(|[a, b]| a.checked_div(b)),
            "Equal" => self.each(|[a, b]| Some(i64::from(a == b))),
            "Where" => self.each(|[test, a, b]| Some(if test != 0 { a } else { b })),
            "Clip" => self.each(|[value, low, high]| Some(value.max(low).min(high))),
            "Cast" => {
                let to_int = node.int("to", 0)? == i64::from(proto::INT64);
                node.require(to_int && first.ints.is_some(), "only indices are cast, to int64")?;
                self.each(|[value]| Some(value))
            }
            "ReduceMax" => {
                let values = self.ints(0)?;
                let whole = node.attribute("axes").is_none();
                node.require(whole, "it must reduce every axis")?;
                let kept = if node.int("keepdims", 1)? == 0 { 0 } else { first.shape.len() };
                self.compute(vec![1; kept], |_, _| values.iter().copied().max())
            }
            _ => self.layer_shape(&first.shape).map(Value::floats),
        }
    }

    fn rearrangement(&self, from: &[usize]) -> Result<Option<Moved>> {
        let node = self.node;
        Ok(Some(match node.op.as_str() {
            "Reshape" => moves::reshape(node, from, self.ints(1)?)?,
            "Flatten" => moves::flatten(node, from)?,
            "Unsqueeze" => moves::unsqueeze(node, from, self.ints(1)?)?,
            "Transpose" => moves::transpose(node, from)?,
            "Gather" => moves::gather(node, from, self.ints(1)?, &self.input(1)?.shape)?,
            "Slice" => {
                let (axes, steps) = (self.optional_ints(3)?, self.optional_ints(4)?);
                moves::slice(node, from, [self.ints(1)?, self.ints(2)?, axes, steps])?
            }
            "Expand" => {
                let shape = moves::broadcast(node, from, &moves::sides(node, self.ints(1)?)?)?;
                let moved = moves::stretch(from, &shape);
                (shape, moved)
            }
            _ => return Ok(None),
        }))
    }

    fn fill(&self) -> Result<Value> {
        let shape = moves::sides(self.node, self.ints(0)?)?;
        match self.node.tensor() {
            Some(Tensor { values: Elements::Ints(value), .. }) => {
                self.compute(shape, |_, _| value.first().copied())
            }
            _ => Ok(Value::floats(shape)),
        }
    }

    /// An element-wise operator, with broadcasting.
    fn each<const N: usize>(&self, operate: fn([i64; N]) -> Option<i64>) -> Result<Value> {
        let inputs = (0..N).map(|position| self.input(position)).collect::<Result<Vec<_>>>()?;
        let widen =
            |shape: Vec<_>, input: &&Value| moves::broadcast(self.node, &shape, &input.shape);
        let shape = inputs.iter().try_fold(vec![], widen)?;
        let read =
            |input: &&'_ Value| Some((input.ints.clone()?, moves::stretch(&input.shape, &shape)));
        let Some(sources) = inputs.iter().map(read).collect::<Option<Vec<_>>>() else {
            return Ok(Value::floats(shape));
        };
        self.compute(shape, |shape, at| {
            operate(std::array::from_fn(|k| sources[k].0[sources[k].1.source(shape, at)]))
        })
    }

    fn concatenate(&self) -> Result<Value> {
        let node = self.node;
        let parts = (0..node.inputs.len()).map(|k| self.input(k)).collect::<Result<Vec<_>>>()?;
        let mut shape = parts[0].shape.clone();
        let axis = node.axis(node.int("axis", i64::MAX)?, shape.len())?;
        let fits = |part: &&Value| {
            part.shape.len() == shape.len()
                && (0..shape.len()).all(|k| k == axis || part.shape[k] == shape[k])
        };
        node.require(parts.iter().all(fits), "its inputs' shapes do not fit")?;
        shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
        if parts.iter().any(|part| part.ints.is_none()) {
            return Ok(Value::floats(shape));
        }
        let run = |shape: &[usize]| shape[axis..].iter().product::<usize>();
        self.compute(shape, |shape, at| {
            let (outer, mut within) = (at / run(shape), at % run(shape));
            for part in &parts {
                let length = run(&part.shape);
                if within < length {
                    return Some(part.ints.as_ref()?[outer * length + within]);
                }
                within -= length;
            }
            None
        })
    }

    /// Assumes FRNet's attributes, which the matcher goes on to check.
    fn layer_shape(&self, from: &[usize]) -> Result<Vec<usize>> {
        let node = self.node;
        let weights = node.optional_input(1).map_or(&[][..], |id| &self.values[id].shape);
        Ok(match (node.op.as_str(), from, weights) {
            ("MatMul" | "Gemm", &[rows, _], &[first, second]) => {
                vec![rows, if node.int("transB", 0)? == 0 { second } else { first }]
            }
            ("Conv", &[batch, _, rows, columns], &[outputs, _, _, _]) => {
                let stride = if node.ints("strides", &[])? == [2, 2] { 2 } else { 1 };
                vec![batch, outputs, rows.div_ceil(stride), columns.div_ceil(stride)]
            }
            ("ReduceL2", &[rows, _], _) => vec![rows, 1],
            ("Resize", ..) => moves::sides(node, self.ints(3)?)?,
            ("MatMul" | "Gemm" | "Conv" | "ReduceL2", ..) => {
                return Err(node.refuse("its inputs have the wrong number of axes"));
            }
            _ => from.to_vec(),
        })
    }
}
