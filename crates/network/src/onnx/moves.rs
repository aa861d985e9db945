//! Operators that only rearrange their first input, each as a map from output to input positions.

use super::graph::{Node, from_either_end, volume};
use frnet_core::Result;

#[derive(Debug)]
pub enum Move {
    Reshape,
    /// A step along each axis of the output is this many values of the input.
    Strided {
        offset: usize,
        strides: Vec<usize>,
    },
    /// Picks runs of `inner` values, out of `choices` of them.
    Gather {
        inner: usize,
        choices: usize,
        picks: Vec<usize>,
    },
}

/// A rearrangement with the shape that it gives.
pub type Moved = (Vec<usize>, Move);

impl Move {
    /// The flat input position of a flat position in an output of this shape.
    pub fn source(&self, shape: &[usize], mut position: usize) -> usize {
        match self {
            Self::Reshape => position,
            Self::Strided { offset, strides } => {
                let mut source = *offset;
                for (side, stride) in shape.iter().zip(strides).rev() {
                    source += position % side * stride;
                    position /= side;
                }
                source
            }
            Self::Gather { inner, choices, picks } => {
                let (run, within) = (position / inner, position % inner);
                (run / picks.len() * choices + picks[run % picks.len()]) * inner + within
            }
        }
    }
}

fn strides_of(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

pub fn sides(node: &Node, values: &[i64]) -> Result<Vec<usize>> {
    let shape: Option<Vec<usize>> = values.iter().map(|&side| side.try_into().ok()).collect();
    shape
        .filter(|shape| volume(shape).is_some())
        .ok_or_else(|| node.refuse("its shape is unusable"))
}

/// The shape to which both broadcast.
pub fn broadcast(node: &Node, a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let side = |shape: &[usize], back| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
    let common = |back| match (side(a, back), side(b, back)) {
        (1, side) | (side, 1) => Ok(side),
        (first, second) if first == second => Ok(first),
        _ => Err(node.refuse(format_args!("the shapes {a:?} and {b:?} do not fit"))),
    };
    (1..=a.len().max(b.len())).rev().map(common).collect()
}

/// Reads `from` as if it had the shape `to`, to which it must broadcast.
pub fn stretch(from: &[usize], to: &[usize]) -> Move {
    let mut strides = vec![0; to.len() - from.len()];
    let kept = strides_of(from).into_iter().zip(from);
    strides.extend(kept.map(|(stride, &side)| if side == 1 { 0 } else { stride }));
    Move::Strided { offset: 0, strides }
}

pub fn reshape(node: &Node, from: &[usize], wanted: &[i64]) -> Result<Moved> {
    let keeps_zero = node.int("allowzero", 0)? != 0;
    let known = wanted.iter().enumerate().map(|(axis, &side)| match side {
        0 if !keeps_zero => from.get(axis).map_or(-1, |&side| side as i64),
        -1 => 1,
        side => side,
    });
    let mut shape = sides(node, &known.collect::<Vec<_>>())?;
    let count: usize = from.iter().product();
    if let Some(free) = wanted.iter().position(|&side| side == -1) {
        shape[free] = count / shape.iter().product::<usize>().max(1);
    }
    node.require(volume(&shape) == Some(count), "its shape does not fit its input")?;
    Ok((shape, Move::Reshape))
}

pub fn flatten(node: &Node, from: &[usize]) -> Result<Moved> {
    let (outer, inner) = from.split_at(node.axis(node.int("axis", 1)?, from.len())?);
    Ok((vec![outer.iter().product(), inner.iter().product()], Move::Reshape))
}

pub fn unsqueeze(node: &Node, from: &[usize], axes: &[i64]) -> Result<Moved> {
    let &[axis] = axes else { return Err(node.refuse("it must add one axis")) };
    let mut shape = from.to_vec();
    shape.insert(node.axis(axis, from.len() + 1)?, 1);
    Ok((shape, Move::Reshape))
}

pub fn transpose(node: &Node, from: &[usize]) -> Result<Moved> {
    let order = node.ints("perm", &[])?;
    let complete = (0..from.len() as i64).all(|axis| order.contains(&axis));
    node.require(complete && order.len() == from.len(), "its perm does not fit its input")?;
    let permute = |values: &[usize]| order.iter().map(|&axis| values[axis as usize]).collect();
    Ok((permute(from), Move::Strided { offset: 0, strides: permute(&strides_of(from)) }))
}

/// The bounds are the starts, the ends, the axes and the steps; the last two may be empty.
pub fn slice(node: &Node, from: &[usize], bounds: [&[i64]; 4]) -> Result<Moved> {
    let [starts, ends, axes, steps] = bounds;
    let plain = ends.len() == starts.len() && steps.iter().all(|&step| step == 1);
    node.require(plain, "it must cut in steps of 1")?;
    let mut shape = from.to_vec();
    let strides = strides_of(from);
    let mut offset = 0;
    for (index, (&start, &end)) in starts.iter().zip(ends).enumerate() {
        let axis = node.axis(axes.get(index).copied().unwrap_or(index as i64), from.len())?;
        let side = shape[axis] as i64;
        let clamp = |at: i64| (if at < 0 { at + side } else { at }).clamp(0, side) as usize;
        shape[axis] = clamp(end).saturating_sub(clamp(start));
        offset += clamp(start) * strides[axis];
    }
    Ok((shape, Move::Strided { offset, strides }))
}

pub fn gather(node: &Node, from: &[usize], indices: &[i64], shape: &[usize]) -> Result<Moved> {
    let axis = node.axis(node.int("axis", 0)?, from.len())?;
    let picks: Option<_> = indices.iter().map(|&at| from_either_end(at, from[axis])).collect();
    let picks = picks.ok_or_else(|| node.refuse("an index is out of range"))?;
    let inner = from[axis + 1..].iter().product();
    let shape = [&from[..axis], shape, &from[axis + 1..]].concat();
    Ok((shape, Move::Gather { inner, choices: from[axis], picks }))
}
