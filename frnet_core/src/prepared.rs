//! The second half of a sweep's path: through the network, and back into the input's order.

use std::time::Instant;

use crate::class_role::groups_by_id;
use crate::{
    Backend, Error, Info, Label, Output, PlacementReport, Result, Scan, Segmentation, Settings,
    Want,
};

/// A sweep that is ready for the network. It borrows nothing, so any thread can take it on.
#[derive(Debug)]
#[non_exhaustive]
pub struct PreparedSweep {
    pub(crate) result: Segmentation,
    want: Want,
}

impl PreparedSweep {
    pub(crate) fn new(result: Segmentation, settings: &Settings) -> Self {
        let want = Want {
            filter: settings.filter.clone(),
            probabilities: settings.keep_probabilities,
            entropy: settings.keep_entropy,
            groups: if settings.keep_entropy { groups_by_id(&settings.roles) } else { vec![] },
            first_points: (!settings.publish_interpolated).then_some(result.scan.sources().len()),
        };
        Self { result, want }
    }

    pub fn scan(&self) -> &Scan {
        &self.result.scan
    }

    pub fn placement(&self) -> &PlacementReport {
        &self.result.placement
    }

    /// What the backend is asked for.
    pub fn want(&self) -> &Want {
        &self.want
    }

    /// Lets the backend begin. After an error the sweep is not in flight.
    pub fn start(&mut self, backend: &mut dyn Backend) -> Result<()> {
        let clock = Instant::now();
        if !self.scan().points().is_empty() {
            backend.submit(self.scan().plan(), &self.want)?;
        }
        self.result.times.inference = clock.elapsed();
        Ok(())
    }

    /// Waits for the labels of a sweep that has started. Sweeps must finish in the order in which
    /// they started.
    pub fn finish(mut self, backend: &mut dyn Backend) -> Result<Segmentation> {
        let clock = Instant::now();
        let labels = std::mem::take(&mut self.result.labels_by_row);
        let mut output = Output { labels, ..Output::default() };
        output.clear();
        if !self.scan().points().is_empty() {
            backend.collect(self.scan().plan(), &mut output)?;
        }
        self.check_lengths(backend.info(), &output)?;
        self.result.times.inference += clock.elapsed();

        let clock = Instant::now();
        self.restore_input_order(output);
        self.check_scores()?;
        self.result.times.postprocess = clock.elapsed();
        Ok(self.result)
    }

    fn check_lengths(&self, info: Info, output: &Output) -> Result<()> {
        let Want { probabilities, entropy, .. } = self.want;
        let points = self.scan().points().len();
        let classes = self.result.classes.names().len();
        let counts = [
            ("probabilities", output.probabilities.len(), usize::from(probabilities) * classes),
            ("labels", output.labels.len(), 1),
            ("entropies", output.entropy.len(), usize::from(entropy)),
            ("sums", output.group_probability.len(), usize::from(!self.want.groups.is_empty())),
        ];
        match counts.into_iter().find(|&(_, found, per_point)| found != per_point * points) {
            None => Ok(()),
            Some((what, found, _)) => Err(Error::Backend(format!(
                "{} gave {found} {what} for {points} points",
                info.name
            ))),
        }
    }

    fn check_scores(&self) -> Result<()> {
        let labels = &self.result.labels;
        let is_void =
            |label: &&Label| !(label.score > Label::NO_SCORE && label.score < f32::INFINITY);
        match labels.iter().filter(is_void).count() {
            0 => Ok(()),
            // The cloud's own values can be the cause, so the next cloud may be fine.
            void => Err(Error::Cloud(format!(
                "the model gave values that are not finite for {void} of {} points; check the \
                 model with `frnet verify`, and the cloud's intensity with `frnet info`",
                labels.len()
            ))),
        }
    }

    fn restore_input_order(&mut self, by_row: Output) {
        let Segmentation {
            scan,
            labels,
            labels_by_row,
            probabilities,
            entropy,
            id_probability,
            classes,
            ..
        } = &mut self.result;
        let rows = self.want.rows(scan.plan());
        *labels_by_row = by_row.labels;
        labels.clear();
        labels.extend(rows.iter().map(|&row| labels_by_row[row as usize]));

        for (in_order, by_row) in
            [(entropy, by_row.entropy), (id_probability, by_row.group_probability)]
        {
            in_order.clear();
            if !by_row.is_empty() {
                in_order.extend(rows.iter().map(|&row| by_row[row as usize]));
            }
        }
        let classes = classes.names().len();
        *probabilities = self.want.probabilities.then(|| {
            let mut in_order = Vec::with_capacity(rows.len() * classes);
            for &row in rows {
                in_order
                    .extend_from_slice(&by_row.probabilities[row as usize * classes..][..classes]);
            }
            in_order
        });
    }
}
