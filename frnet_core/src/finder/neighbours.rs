//! Each point's nearest neighbours, from a k-d tree that is only an order of the points.

use super::points::Local;

/// Enough that one of them lies on the point's own ring, even where the rings are close.
pub(super) const NEIGHBOURS: usize = 6;
/// Points that are searched one by one.
const LEAF: usize = 48;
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
    /// The axis and the value that halve each node. Node `n` has the halves `2n` and `2n + 1`.
    cuts: Vec<(usize, f32)>,
}

/// Squared distances and their points, nearest first.
type Nearest = [(f32, Local); NEIGHBOURS];

fn cut(points: &mut [Local], node: usize, cuts: &mut [(usize, f32)]) {
    if points.len() <= LEAF {
        return;
    }
    // A few points tell well enough along which axis the node is longest.
    let few = points.iter().step_by(points.len() / 12);
    let (low, high) = few.fold((points[0], points[0]), |(low, high), p| (low.inf(p), high.sup(p)));
    let (axis, half) = ((high - low).imax(), points.len() / 2);
    cuts[node] = (axis, points.select_nth_unstable_by_key(half, |p| ordered(p[axis])).1[axis]);
    let (below, above) = points.split_at_mut(half);
    cut(below, 2 * node, cuts);
    cut(above, 2 * node + 1, cuts);
}

/// An integer that sorts as the number does, and faster.
fn ordered(value: f32) -> i32 {
    let bits = value.to_bits() as i32;
    bits ^ (bits >> 31 & i32::MAX)
}

impl Tree {
    pub fn new(mut points: Vec<Local>) -> Self {
        let mut cuts = vec![(0, 0.0); 2 * points.len().div_ceil(LEAF).next_power_of_two()];
        cut(&mut points, 1, &mut cuts);
        Self { points, cuts }
    }

    pub fn around(&self, centre: Local) -> Neighbourhood {
        let mut nearest = [(f32::INFINITY, centre); NEIGHBOURS];
        self.search(&self.points, 1, centre, &mut nearest);
        Neighbourhood { centre, others: nearest.map(|(_, point)| point), rounding: 0.0 }
    }

    fn search(&self, points: &[Local], node: usize, centre: Local, nearest: &mut Nearest) {
        if points.len() <= LEAF {
            for &point in points {
                let distance = (point - centre).norm_squared();
                if distance < nearest[NEIGHBOURS - 1].0 && distance > 0.0 {
                    let place = nearest.partition_point(|&(other, _)| other <= distance);
                    nearest.copy_within(place..NEIGHBOURS - 1, place + 1);
                    nearest[place] = (distance, point);
                }
            }
            return;
        }
        let (axis, value) = self.cuts[node];
        let halves = <[_; 2]>::from(points.split_at(points.len() / 2));
        let beyond = centre[axis] - value;
        let own = usize::from(beyond >= 0.0);
        self.search(halves[own], 2 * node + own, centre, nearest);
        if beyond * beyond < nearest[NEIGHBOURS - 1].0 {
            self.search(halves[1 - own], 2 * node + 1 - own, centre, nearest);
        }
    }
}
