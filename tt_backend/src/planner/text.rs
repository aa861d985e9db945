//! A report in words and tables, which the terminal and the page share.

use std::fmt;

use super::Report;
use super::cost::Counts;
use super::headline::PricedModel;
use super::report::MeasuredProgram;
use crate::Precision;
use crate::device_plan::L1_ARENA_BYTES;

const RELEASED_WIDTH: usize = 128;

/// The first row is the heading. The first column is text, and the others align to the right.
pub(super) struct Table {
    pub title: &'static str,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    fn new(title: &'static str, heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Self {
        let heading = heading.iter().map(|&cell| cell.to_owned()).collect();
        Self { title, rows: std::iter::once(heading).chain(rows).collect() }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width =
            |column: usize| self.rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        for row in &self.rows {
            write!(f, "{:1$}", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                write!(f, "  {cell:>width$}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Report {
    /// The lines that the text and the page open with.
    pub(super) fn headline(&self) -> [String; 3] {
        let speed = &self.speed;
        let range = |[least, most]: [f64; 2]| format!("{least:.1} to {most:.1}");
        let caveat = match self.measured_on.as_deref() {
            Some("card") => "These are estimates; the times that a card took are below.",
            _ => "These are estimates: no card has run this plan.",
        };
        [
            format!(
                "Estimated on a p150: {:.1} frames a second ({}), and {:.1} ms of end-to-end latency ({}) with the host's transfers.",
                speed.frames_per_second,
                range(speed.frames_per_second_range),
                speed.latency_ms,
                range(speed.latency_ms_range)
            ),
            self.model_line(),
            caveat.to_owned(),
        ]
    }

    fn model_line(&self) -> String {
        let PricedModel { name, width, rows, columns } = &self.model;
        let name = name.as_deref().unwrap_or("a network");
        let line =
            format!("Model priced: {name}, of width {width} on a grid of {rows} x {columns}.");
        if *width == RELEASED_WIDTH {
            return line;
        }
        format!(
            "{line} Autoware's models have width {RELEASED_WIDTH}; `frnet plan --full-size` prices those."
        )
    }

    pub(super) fn details(&self) -> Vec<String> {
        let frame = if self.typical_frame { "A typical frame" } else { "The frame" };
        let precision = if self.precision == Precision::Precise { "precise" } else { "default" };
        let replay_ms = self.speed.estimated_ms;
        let [least, most] = self.speed.estimated_ms_range.map(|ms| ms / replay_ms);
        let host = &self.speed.host_transfers;
        let mut lines = vec![
            format!(
                "Estimated replay: {replay_ms:.1} ms, after {:.2} ms to upload {:.2} MB and before {:.2} ms to read back {:.2} MB. \
                 The host's pre- and post-processing are not included.",
                host.upload_ms,
                host.upload_bytes as f64 / 1e6,
                host.read_back_ms,
                host.read_back_bytes as f64 / 1e6
            ),
            format!(
                "The ranges scale the replay by {least:.2} to {most:.2}: a card's time over this cost model's, \
                 for the best and the worst kind of operation in the Python port."
            ),
            format!("{frame}: {} points in {} cells.", self.points, self.cells),
            format!(
                "{} programs on {} x {} cores at precision {precision}, from {}.",
                self.programs, self.cores.columns, self.cores.rows, self.origin
            ),
            format!(
                "DRAM traffic {:.2} GB. The fullest core uses {} of {L1_ARENA_BYTES} bytes of L1, and the fullest bank {:.1} MB.",
                self.dram_bytes as f64 / 1e9,
                self.l1_peak_bytes,
                self.dram_peak_bytes as f64 / 1e6
            ),
        ];
        lines.extend(self.measured.as_ref().map(|measured| match self.measured_on.as_deref() {
            Some("card") => format!("Measured on a card: {:.1} ms in the kernels, without the gaps between programs.", measured.ms),
            _ => format!("Sampled on a simulator: {:.1} ms. Its counts hold for a card, but its cycles do not.", measured.ms),
        }));
        lines.extend(self.profile_note.map(str::to_owned));
        lines
    }

    pub(super) fn programs_table(&self) -> Table {
        let mut heading =
            vec!["program", "cores", "run", "weights", "DRAM MB", "bottleneck", "estimated ms"];
        let sampled = self.measured_on.as_ref().map(|source| format!("{source} ms"));
        heading.extend(sampled.as_deref());
        let rows = self.program_list.iter().map(|program| {
            let mut row = vec![
                program.name.clone(),
                program.cores.to_string(),
                program.run.to_string(),
                if program.multicast { "multicast" } else { "" }.to_owned(),
                format!("{:.1}", program.predicted.dram_bytes() as f64 / 1e6),
                program.bottleneck.name().to_owned(),
                format!("{:.3}", program.estimated_ms),
            ];
            if sampled.is_some() {
                let measured = program.measured.as_ref();
                row.push(measured.map_or("-".to_owned(), |measured| format!("{:.3}", measured.ms)));
            }
            row
        });
        Table::new("Programs", &heading, rows)
    }

    pub(super) fn alternatives_table(&self) -> Table {
        let rows = self.alternatives.iter().map(|alternative| {
            let ms = alternative.estimated_ms;
            let fits = if alternative.fits { "yes" } else { "no" };
            vec![
                alternative.name.to_owned(),
                format!("{ms:.2}"),
                format!("{:+.2}", ms - self.speed.estimated_ms),
                fits.to_owned(),
            ]
        });
        Table::new("Alternatives", &["alternative", "estimated ms", "change", "fits L1"], rows)
    }

    /// What a profile adds: the model's miss on each count, or an older plan's own programs.
    pub(super) fn profile_table(&self) -> Option<Table> {
        let total = self.measured.as_ref()?;
        Some(match self.profile_note {
            Some(_) => self.samples_table(),
            None => self.counts_table(&total.counted),
        })
    }

    fn samples_table(&self) -> Table {
        let rows = self.measured_programs.iter().map(|MeasuredProgram { name, measured }| {
            vec![
                name.clone(),
                measured.counted.tile_products.to_string(),
                format!("{:.1}", measured.counted.dram_bytes() as f64 / 1e6),
                format!("{:.3}", measured.ms),
            ]
        });
        let heading = ["program of the older plan", "tile products", "DRAM MB", "sampled ms"];
        Table::new("The profile's samples", &heading, rows)
    }

    fn counts_table(&self, counted: &Counts) -> Table {
        let rows = self.predicted.named().into_iter().zip(counted.named()).map(
            |((name, predicted), (_, counted))| {
                let miss = i128::from(predicted) - i128::from(counted);
                vec![name.to_owned(), predicted.to_string(), counted.to_string(), miss.to_string()]
            },
        );
        Table::new("Predicted and counted", &["quantity", "predicted", "counted", "miss"], rows)
    }

    pub(super) fn calibration_table(&self) -> Table {
        let rows = self.calibration.iter().map(|row| {
            vec![
                row.operations.to_owned(),
                format!("{:.1}", row.estimated_ms),
                format!("{:.1}", row.measured_ms),
                format!("{:.2}", row.ratio()),
            ]
        });
        Table::new(
            "The same model on the Python port",
            &["operations", "estimated ms", "its card's ms", "ratio"],
            rows,
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}\n\n{}", self.headline().join("\n"), self.details().join("\n"))?;
        let tables = [self.programs_table(), self.alternatives_table()];
        tables.into_iter().chain(self.profile_table()).try_for_each(|table| write!(f, "\n{table}"))
    }
}
