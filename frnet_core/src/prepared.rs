//! The second half of a sweep's path: through the network, and back into the input's order.

use std::time::Instant;

use crate::{Backend, ClassFilter, Error, Result, Scan, Segmentation, Settings};

/// A sweep that is ready for the network. It borrows nothing, so any thread can take it on.
#[derive(Debug)]
#[non_exhaustive]
pub struct PreparedSweep {
    result: Segmentation,
    filter: ClassFilter,
    publish_interpolated: bool,
    keep_probabilities: bool,
}

impl PreparedSweep {
    pub(crate) fn new(result: Segmentation, settings: &Settings) -> Self {
        Self {
            result,
            filter: settings.filter.clone(),
            publish_interpolated: settings.publish_interpolated,
            keep_probabilities: settings.keep_probabilities,
        }
    }

    pub fn scan(&self) -> &Scan {
        &self.result.scan
    }

    /// Whether the backend may have other frames in flight while it finishes this one.
    pub fn can_overlap(&self) -> bool {
        !self.keep_probabilities
    }

    /// Lets the backend begin. After an error the sweep is not in flight.
    pub fn start(&mut self, backend: &mut dyn Backend) -> Result<()> {
        let clock = Instant::now();
        if self.can_overlap() && !self.scan().points().is_empty() {
            backend.start(self.scan().plan(), &self.filter)?;
        }
        self.result.times.inference = clock.elapsed();
        Ok(())
    }

    /// Waits for the labels. Sweeps must finish in the order in which they started.
    pub fn finish(mut self, backend: &mut dyn Backend) -> Result<Segmentation> {
        let clock = Instant::now();
        let probabilities_by_row = self.run_network(backend)?;
        self.result.times.inference += clock.elapsed();

        let clock = Instant::now();
        self.restore_input_order(probabilities_by_row);
        self.result.times.postprocess = clock.elapsed();
        Ok(self.result)
    }

    /// Fills `labels_by_row`, and gives the probabilities if they are wanted.
    fn run_network(&mut self, backend: &mut dyn Backend) -> Result<Option<Vec<f32>>> {
        let Segmentation { scan, labels_by_row, classes, .. } = &mut self.result;
        let name = backend.name();
        let points = scan.points().len();
        labels_by_row.clear();
        if points == 0 {
            return Ok(self.keep_probabilities.then(Vec::new));
        }
        let mut probabilities = None;
        if self.keep_probabilities {
            probabilities =
                backend.labels_and_probabilities(scan.plan(), &self.filter, labels_by_row)?;
            let Some(found) = probabilities.as_ref().map(Vec::len) else {
                let text = format!("{name} offers no probabilities; unset `keep_probabilities`");
                return Err(Error::Backend(text));
            };
            if found != points * classes.names().len() {
                let text = format!("{name} gave {found} probabilities for {points} points");
                return Err(Error::Backend(text));
            }
        } else {
            backend.finish(scan.plan(), &self.filter, labels_by_row)?;
        }
        if labels_by_row.len() != points {
            let labels = labels_by_row.len();
            return Err(Error::Backend(format!("{name} gave {labels} labels for {points} points")));
        }
        Ok(probabilities)
    }

    fn restore_input_order(&mut self, probabilities_by_row: Option<Vec<f32>>) {
        let Segmentation { scan, labels, labels_by_row, probabilities, classes, .. } =
            &mut self.result;
        let rows = scan.plan().rows();
        let rows = if self.publish_interpolated { rows } else { &rows[..scan.sources().len()] };
        labels.clear();
        labels.extend(rows.iter().map(|&row| labels_by_row[row as usize]));

        let classes = classes.names().len();
        *probabilities = probabilities_by_row.map(|by_row| {
            let mut in_order = Vec::with_capacity(rows.len() * classes);
            for &row in rows {
                in_order.extend_from_slice(&by_row[row as usize * classes..][..classes]);
            }
            in_order
        });
    }
}
