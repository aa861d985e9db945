//! What the pipeline needs from whatever runs the network.

use crate::{ClassFilter, Error, Label, Plan, Result, group_probability, normalised_entropy};

/// Runs one network. The pipeline passes only plans that have points and the network's grid.
/// No method has a default, so tests and production run the same code.
pub trait Backend: Send {
    fn info(&self) -> Info;

    /// Begins a frame. After an error the frame is not in flight, and earlier ones still are.
    /// A frame that wants probabilities is the only one in flight.
    fn submit(&mut self, plan: &Plan, want: &Want) -> Result<()>;

    /// Ends the oldest frame, whose plan is given again, and overwrites `out`. After an error that
    /// frame is gone, and `out` means nothing.
    fn collect(&mut self, plan: &Plan, out: &mut Output) -> Result<()>;
}

impl dyn Backend + '_ {
    /// Submits and collects one frame, while no other is in flight.
    pub fn run(&mut self, plan: &Plan, want: &Want) -> Result<Output> {
        let mut out = Output::default();
        self.submit(plan, want)?;
        self.collect(plan, &mut out)?;
        Ok(out)
    }
}

/// What an open backend says of itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// The name that opens it.
    pub name: &'static str,
    /// How many frames may be submitted and not yet collected.
    pub depth: usize,
    /// What it really multiplies, such as `fp32`.
    pub arithmetic: &'static str,
}

impl Info {
    /// A backend that takes one frame at a time, in fp32.
    pub const fn new(name: &'static str) -> Self {
        Self { name, depth: 1, arithmetic: "fp32" }
    }

    pub const fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    pub const fn with_arithmetic(self, arithmetic: &'static str) -> Self {
        Self { arithmetic, ..self }
    }
}

/// What the caller will read of a frame. By default, a label for each row.
#[derive(Debug, Clone, Default)]
pub struct Want {
    /// Decides each label's `keep`.
    pub filter: ClassFilter,
    pub probabilities: bool,
    /// Each row's [entropy](normalised_entropy).
    pub entropy: bool,
    /// For each class, the first class of its group. Unless it is empty, each row gets the
    /// [probability of its label's group](group_probability).
    pub groups: Vec<u8>,
    /// Only this many of the scan's points, counted from the first. The rest still affect them.
    pub first_points: Option<usize>,
}

impl Want {
    /// A label and every class's probability, for each row.
    pub fn probabilities() -> Self {
        Self { probabilities: true, ..Self::default() }
    }

    /// For a backend that does a frame's work in `collect`: takes what `submit` has kept.
    pub fn take(kept: &mut Option<Self>) -> Result<Self> {
        kept.take().ok_or_else(|| Error::Backend("submit a frame before collecting one".into()))
    }

    /// The rows whose results are read, in the order of the scan's points. The other rows may hold
    /// any values.
    pub fn rows<'a>(&self, plan: &'a Plan) -> &'a [u32] {
        let rows = plan.rows();
        &rows[..self.first_points.map_or(rows.len(), |wanted| wanted.min(rows.len()))]
    }
}

/// A frame's results, by row. What was not wanted is empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Output {
    pub labels: Vec<Label>,
    /// `[row][class]`.
    pub probabilities: Vec<f32>,
    pub entropy: Vec<f32>,
    pub group_probability: Vec<f32>,
}

impl Output {
    pub fn clear(&mut self) {
        self.labels.clear();
        self.probabilities.clear();
        self.entropy.clear();
        self.group_probability.clear();
    }

    /// Overwrites this with all that is wanted, from every class's probability for each row.
    pub fn set_from(&mut self, probabilities: Vec<f32>, classes: usize, want: &Want) {
        self.clear();
        let rows = || probabilities.chunks(classes);
        self.labels.extend(rows().map(|row| Label::decide(row, &want.filter)));
        if want.entropy {
            self.entropy.extend(rows().map(normalised_entropy));
        }
        if !want.groups.is_empty() {
            let labelled = rows().zip(&self.labels);
            let sums =
                labelled.map(|(row, label)| group_probability(row, label.class_id, &want.groups));
            self.group_probability.extend(sums);
        }
        if want.probabilities {
            self.probabilities = probabilities;
        }
    }
}
