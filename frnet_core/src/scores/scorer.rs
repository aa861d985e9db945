//! Counts points by their true id, their label and their range.

use std::collections::BTreeMap;

use super::Groups;
use crate::{Classes, Error, Result, Segmentation, Settings};

/// Pools the points of any number of sweeps.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Scorer {
    pub(super) groups: Groups,
    pub(super) classes: Vec<ScoredClass>,
    /// In metres, the start of each band of range but the first.
    pub(super) band_edges: Vec<f32>,
    pub(super) sweeps: u64,
    /// For each true id, its points by class id, and last those without a label.
    pub(super) by_id: BTreeMap<u16, Vec<u64>>,
    /// For each band, a matrix like `Scores::confusion`.
    pub(super) by_band: Vec<Vec<Vec<u64>>>,
}

#[derive(Debug, Clone)]
pub(super) struct ScoredClass {
    pub(super) name: String,
    pub(super) group: Option<u8>,
    /// Whether `obstacles` leaves it out.
    pub(super) is_removed: bool,
}

impl Scorer {
    /// In metres, as in SemanticKITTI's own scores by distance.
    pub const BAND_EDGES: [f32; 5] = [10.0, 20.0, 30.0, 40.0, 50.0];
    const MAX_BAND_EDGES: usize = 20;

    /// For labels that are ids into `class_names`, of which `obstacles` is taken to remove none.
    pub fn new(groups: Groups, class_names: &[String]) -> Result<Self> {
        if class_names.len() > Classes::MAX {
            let (count, most) = (class_names.len(), Classes::MAX);
            return Err(Error::Parameter(format!("there are {count} classes; give 1 to {most}")));
        }
        let assigned = groups.of_classes(class_names)?;
        for name in groups.lacking_from(&assigned) {
            log::warn!(
                "{}: none of the model's classes is in `{name}`, so all of its points are misses; \
                 a classes file can list some under `model`, or leave the group out",
                groups.source
            );
        }
        let classes = class_names.iter().zip(assigned);
        let classes = classes.map(|(name, group)| ScoredClass {
            name: name.clone(),
            group,
            is_removed: false,
        });
        let scorer = Self {
            groups,
            classes: classes.collect(),
            band_edges: vec![],
            sweeps: 0,
            by_id: BTreeMap::new(),
            by_band: vec![],
        };
        scorer.with_bands(&Self::BAND_EDGES)
    }

    /// For the sweeps that are labelled with these settings, and with their `obstacles.remove`.
    pub fn for_settings(groups: Groups, settings: &Settings) -> Result<Self> {
        let mut scorer = Self::new(groups, settings.classes.names())?;
        for class in &mut scorer.classes {
            class.is_removed = settings.removed_from_obstacles().any(|name| name == class.name);
        }
        Ok(scorer)
    }

    /// Divides range at these distances, in metres, and starts counting anew.
    pub fn with_bands(self, edges: &[f32]) -> Result<Self> {
        let edges = edges.strip_prefix(&[0.0]).unwrap_or(edges);
        let rises = edges.is_sorted_by(|near, far| near < far);
        let are_distances = edges.iter().all(|&edge| edge > 0.0 && edge <= 1e6);
        if !rises || !are_distances || edges.len() > Self::MAX_BAND_EDGES {
            return Err(Error::Parameter(format!(
                "give the bands' edges as up to {} rising distances in metres, such as 10,30,50",
                Self::MAX_BAND_EDGES
            )));
        }
        let by_band = vec![self.empty_confusion(); edges.len() + 1];
        Ok(Self { band_edges: edges.to_vec(), sweeps: 0, by_id: BTreeMap::new(), by_band, ..self })
    }

    /// Adds a sweep, given a true id for each point of its input.
    pub fn add_frame(&mut self, truth: &[u16], frame: &Segmentation) -> Result<()> {
        if !frame.classes().names().iter().eq(self.classes.iter().map(|class| &class.name)) {
            return Err(Error::Parameter(
                "this sweep was labelled with other classes than the scorer's; make a scorer for \
                 each model"
                    .into(),
            ));
        }
        let labels = frame.input_labels().into_iter().map(|label| Some(label?.class_id));
        let mut ranges = vec![f32::NAN; labels.len()];
        for (&source, [x, y, z, _]) in frame.sources().iter().zip(frame.scan().points()) {
            ranges[source as usize] = (x * x + y * y + z * z).sqrt();
        }
        self.add(truth, &Vec::from_iter(labels), Some(&ranges))
    }

    /// Adds a sweep, given each point's true id, class id if it has one, and perhaps range. A point
    /// without a finite range is in no band. After an error, nothing has been added.
    pub fn add(
        &mut self,
        truth: &[u16],
        labels: &[Option<u8>],
        ranges: Option<&[f32]>,
    ) -> Result<()> {
        self.check_sweep(truth, labels, ranges)?;
        self.warn_of_foreign_ids(truth);
        self.sweeps += 1;
        let no_label = self.classes.len();
        for (point, (&id, label)) in truth.iter().zip(labels).enumerate() {
            let class = label.map_or(no_label, usize::from);
            self.by_id.entry(id).or_insert_with(|| vec![0; no_label + 1])[class] += 1;

            let range = ranges.map(|ranges| ranges[point]).filter(|range| range.is_finite());
            if let (Some(group), Some(range)) = (self.groups.of_truth(id), range) {
                let band = self.band_edges.partition_point(|&edge| edge <= range);
                let column = self.column_of(class);
                self.by_band[band][usize::from(group)][column] += 1;
            }
        }
        Ok(())
    }

    pub(super) fn empty_confusion(&self) -> Vec<Vec<u64>> {
        let groups = self.groups.names().len();
        vec![vec![0; groups + 2]; groups]
    }

    /// Its column of `Scores::confusion`. The id after the last class's stands for no label.
    pub(super) fn column_of(&self, class: usize) -> usize {
        let groups = self.groups.names().len();
        self.classes.get(class).map_or(groups + 1, |class| class.group.map_or(groups, usize::from))
    }

    fn check_sweep(
        &self,
        truth: &[u16],
        labels: &[Option<u8>],
        ranges: Option<&[f32]>,
    ) -> Result<()> {
        let points = labels.len();
        for (what, count) in
            [("true ids", truth.len()), ("ranges", ranges.map_or(points, <[_]>::len))]
        {
            if count != points {
                return Err(Error::Cloud(format!(
                    "there are {count} {what} for {points} points; give one for each"
                )));
            }
        }
        let classes = self.classes.len();
        match labels.iter().flatten().find(|&&class| usize::from(class) >= classes) {
            Some(class) => Err(Error::Cloud(format!(
                "a point has the label {class}, but there are only {classes} classes"
            ))),
            None => Ok(()),
        }
    }

    /// Data sets reuse each other's numbers, so the wrong mapping would still give scores.
    fn warn_of_foreign_ids(&self, truth: &[u16]) {
        let Some(known) = &self.groups.id_names else { return };
        let mut foreign =
            Vec::from_iter(truth.iter().copied().filter(|id| !known.contains_key(id)));
        let points = foreign.len();
        foreign.sort_unstable();
        foreign.dedup();
        if points > 0 {
            log::warn!(
                "{points} of {} points have true ids that {} does not use, and are ignored; if the \
                 labels are another data set's, the scores mean nothing, so give its classes. The \
                 ids: {}",
                truth.len(),
                self.groups.source,
                some_of(foreign.into_iter())
            );
        }
    }
}

pub(super) fn some_of(ids: impl ExactSizeIterator<Item = u16>) -> String {
    const MOST: usize = 12;
    let more = if ids.len() > MOST { ", ..." } else { "" };
    Vec::from_iter(ids.take(MOST).map(|id| id.to_string())).join(", ") + more
}
