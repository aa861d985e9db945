//! Each point's nearest neighbours, from a k-d tree.

use std::ops::Range;

use super::points::Local;

/// Enough that one of them lies on the point's own ring, even where the rings are close.
pub(super) const NEIGHBOURS: usize = 6;
/// Points that are searched one by one.
const LEAF: usize = 40;
/// The cosine between two chords of one line.
const STRAIGHT: f32 = 0.99;

#[derive(Debug, Clone, Copy)]
pub(super) struct Neighbourhood {
    pub centre: Local,
    /// Nearest first.
    pub others: [Local; NEIGHBOURS],
    /// The step to which the points were rounded, where their chords allow for that. Otherwise 0.
    pub rounding: f32,
}

impl Neighbourhood {
    /// Those of the first `count` points, of which there must be more than [`NEIGHBOURS`].
    pub fn of_first(count: usize, points: &[Local]) -> Vec<Self> {
        Self::each(points).take(count).collect()
    }

    pub fn each(points: &[Local]) -> impl Iterator<Item = Self> {
        let tree = Tree::new(points.to_vec());
        points.iter().map(move |&centre| tree.around(centre))
    }

    /// The centre with each of the others.
    pub fn pairs(&self) -> [[Local; 2]; NEIGHBOURS] {
        self.others.map(|other| [self.centre, other])
    }

    /// For each of the others, whether it lies on a line through the centre and a third point.
    pub fn are_in_line(&self) -> [bool; NEIGHBOURS] {
        let ways = self.others.map(|other| (other - self.centre).normalize());
        ways.map(|way| ways.iter().filter(|other| other.dot(&way).abs() > STRAIGHT).count() > 1)
    }

    /// How far apart the points lie here.
    pub fn spacing(&self) -> f64 {
        (self.others[NEIGHBOURS - 1] - self.centre).norm().into()
    }
}

pub(super) struct Tree {
    points: Vec<Local>,
    root: Node,
}

enum Node {
    /// Indices of points.
    Leaf(Range<usize>),
    /// The halves lie below and above `value` on this axis.
    Cut { axis: usize, value: f32, halves: Box<[Node; 2]> },
}

/// Nearest first, each with the bits of its squared distance above its index.
type Nearest = [u64; NEIGHBOURS];

impl Node {
    /// Reorders `points`, which begin at the index `first`.
    fn new(points: &mut [Local], first: usize, spare: &mut [Local]) -> Self {
        if points.len() <= LEAF {
            return Self::Leaf(first..first + points.len());
        }
        // A few points tell well enough along which axis the node is longest, and where its middle is.
        let mut few: [Local; 11] = std::array::from_fn(|at| points[at * (points.len() / 11)]);
        let (low, high) = few.iter().fold((few[0], few[0]), |(a, b), p| (a.inf(p), b.sup(p)));
        let axis = (high - low).imax();
        let median = |points: &mut [Local]| {
            points.select_nth_unstable_by(points.len() / 2, |a, b| a[axis].total_cmp(&b[axis])).1
                [axis]
        };
        let mut value = median(&mut few);
        let mut below = partition(points, axis, value, spare);
        // Equal coordinates could otherwise make the tree as deep as it has points.
        if below.min(points.len() - below) < points.len() / 8 {
            (value, below) = (median(points), points.len() / 2);
        }
        let (lower, upper) = points.split_at_mut(below);
        let halves =
            Box::new([Self::new(lower, first, spare), Self::new(upper, first + below, spare)]);
        Self::Cut { axis, value, halves }
    }
}

/// Moves the points below `value` to the front, with no branch to mispredict, and counts them.
fn partition(points: &mut [Local], axis: usize, value: f32, spare: &mut [Local]) -> usize {
    let mut below = 0;
    for at in 0..points.len() {
        let (point, is_below) = (points[at], points[at][axis] < value);
        (points[below], spare[at - below]) = (point, point);
        below += usize::from(is_below);
    }
    let above = &mut points[below..];
    above.copy_from_slice(&spare[..above.len()]);
    below
}

impl Tree {
    pub fn new(mut points: Vec<Local>) -> Self {
        let mut spare = points.clone();
        Self { root: Node::new(&mut points, 0, &mut spare), points }
    }

    pub fn around(&self, centre: Local) -> Neighbourhood {
        let mut nearest = [u64::MAX; NEIGHBOURS];
        self.search(&self.root, centre, &mut nearest);
        let others = nearest.map(|key| *self.points.get(key as u32 as usize).unwrap_or(&centre));
        Neighbourhood { centre, others, rounding: 0.0 }
    }

    fn search(&self, node: &Node, centre: Local, nearest: &mut Nearest) {
        match node {
            Node::Leaf(indices) => self.search_leaf(indices.clone(), centre, nearest),
            Node::Cut { axis, value, halves } => {
                let beyond = centre[*axis] - value;
                let own = usize::from(beyond >= 0.0);
                self.search(&halves[own], centre, nearest);
                if key(beyond * beyond, 0) < nearest[NEIGHBOURS - 1] {
                    self.search(&halves[1 - own], centre, nearest);
                }
            }
        }
    }

    fn search_leaf(&self, indices: Range<usize>, centre: Local, nearest: &mut Nearest) {
        let (mut nearer, mut count) = ([0; LEAF], 0);
        for (index, point) in indices.clone().zip(&self.points[indices]) {
            let distance = (point - centre).norm_squared();
            nearer[count] = key(distance, index);
            count += usize::from((nearer[count] < nearest[NEIGHBOURS - 1]) & (distance > 0.0));
        }
        for mut key in nearer.into_iter().take(count) {
            for kept in nearest.iter_mut() {
                (*kept, key) = (key.min(*kept), key.max(*kept));
            }
        }
    }
}

fn key(squared_distance: f32, index: usize) -> u64 {
    u64::from(squared_distance.to_bits()) << 32 | index as u64
}
