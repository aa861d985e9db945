//! From a point's probabilities to its label and its place in the filtered cloud.

/// The classes whose points the filtered cloud leaves out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClassFilter {
    pub classes: Vec<u8>,
    /// A point is left out if any of the classes has at least this probability.
    pub threshold: f32,
}

impl ClassFilter {
    /// Whether a point with these probabilities stays in the filtered cloud.
    #[inline]
    pub fn keeps(&self, probabilities: &[f32]) -> bool {
        let removes = |&class: &u8| {
            probabilities.get(usize::from(class)).is_some_and(|&p| p >= self.threshold)
        };
        !self.classes.iter().any(removes)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Label {
    /// The probability of `class_id`.
    pub score: f32,
    pub class_id: u8,
    /// Whether the point stays in the filtered cloud.
    pub keep: bool,
}

/// The entropy of one point's probabilities, from 0 for a certain class to 1 for no preference.
pub fn normalised_entropy(probabilities: &[f32]) -> f32 {
    // Smaller ones add less than fp32 can show, and most are smaller.
    let weighty = probabilities.iter().filter(|&&p| p > 1e-9);
    let nats = weighty.fold(0.0, |sum, &p| sum - p * p.ln());
    (nats / (probabilities.len().max(2) as f32).ln()).clamp(0.0, 1.0)
}

/// The sum of one point's probabilities over the classes that have the same value in `groups` as `class_id`.
pub fn group_probability(probabilities: &[f32], class_id: u8, groups: &[u8]) -> f32 {
    let own = groups.get(usize::from(class_id));
    let members = probabilities.iter().zip(groups).filter(|&(_, group)| Some(group) == own);
    members.fold(0.0, |sum, (&p, _)| sum + p).min(1.0)
}

impl Label {
    /// The score of a point whose probabilities are all NaN; it gets the last class.
    pub const NO_SCORE: f32 = -1e9;

    /// The `class_id` of a point without a label, in a cloud that keeps every point of its input.
    pub const NO_CLASS: u8 = 255;

    /// Autoware's rule: the first maximum wins, and NaN never does.
    pub fn decide(probabilities: &[f32], filter: &ClassFilter) -> Self {
        let mut class_id = probabilities.len().saturating_sub(1);
        let mut score = Self::NO_SCORE;
        for (class, &probability) in probabilities.iter().enumerate() {
            if probability > score {
                (class_id, score) = (class, probability);
            }
        }
        Self { score, class_id: class_id as u8, keep: filter.keeps(probabilities) }
    }
}
