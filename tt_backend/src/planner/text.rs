//! A report in words and tables, which the terminal and the page share.

use std::fmt;

use super::Report;
use super::report::PricedModel;
use crate::Precision;
use crate::device_plan::L1_ARENA_BYTES;

const RELEASED_WIDTH: usize = 128;

/// Each column begins with its heading. The first is text, and the others align to the right.
pub(super) struct Table {
    pub title: &'static str,
    pub columns: Vec<Vec<String>>,
}

fn column<T, Cell: ToString>(heading: &str, rows: &[T], cell: impl Fn(&T) -> Cell) -> Vec<String> {
    [heading.to_owned()].into_iter().chain(rows.iter().map(|row| cell(row).to_string())).collect()
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1}", bytes as f64 / 1e6)
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: &[String]| column.iter().map(String::len).max().unwrap_or(0);
        for (row, name) in self.columns[0].iter().enumerate() {
            write!(f, "{name:0$}", width(&self.columns[0]))?;
            for column in &self.columns[1..] {
                write!(f, "  {:>1$}", column[row], width(column))?;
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
        let PricedModel { name, width, rows, columns } = &self.model;
        let mut model =
            format!("Model priced: {name}, of width {width} on a grid of {rows} x {columns}.");
        if *width != RELEASED_WIDTH {
            model += &format!(
                " Autoware's models have width {RELEASED_WIDTH}; `frnet plan --full-size` prices those."
            );
        }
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
            model,
            caveat.to_owned(),
        ]
    }

    pub(super) fn details(&self) -> Vec<String> {
        let frame = if self.typical_frame { "A typical frame" } else { "The frame" };
        let precision = if self.precision == Precision::Precise { "precise" } else { "fast" };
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
                "{} programs on {} cores at precision {precision}, from {}.",
                self.programs, self.cores, self.origin
            ),
            format!(
                "DRAM traffic {:.2} GB. The fullest core uses {} of {L1_ARENA_BYTES} bytes of L1, and the fullest bank {:.1} MB.",
                self.dram_bytes as f64 / 1e9,
                self.l1_peak_bytes,
                self.dram_peak_bytes as f64 / 1e6
            ),
        ];
        if !self.two_terms.is_empty() {
            lines
                .push(format!("These convolutions take two terms: {}.", self.two_terms.join(", ")));
        }
        lines.extend(self.measured.as_ref().map(|measured| match self.measured_on.as_deref() {
            Some("card") => format!("Measured on a card: {:.1} ms in the kernels, without the gaps between programs.", measured.ms),
            _ => format!("Sampled on a simulator: {:.1} ms. Its counts hold for a card, but its cycles do not.", measured.ms),
        }));
        lines.extend(self.profile_note.map(str::to_owned));
        lines
    }

    pub(super) fn programs_table(&self) -> Table {
        let rows = &self.program_list;
        let mut columns = vec![
            column("program", rows, |row| row.name.clone()),
            column("cores", rows, |row| row.cores),
            column("run", rows, |row| row.run),
            column("weights", rows, |row| if row.multicast { "multicast" } else { "" }),
            column("DRAM MB", rows, |row| megabytes(row.predicted.dram_bytes())),
            column("bottleneck", rows, |row| row.bottleneck.name()),
            column("estimated ms", rows, |row| format!("{:.3}", row.estimated_ms)),
        ];
        if let Some(source) = &self.measured_on {
            columns.push(column(&format!("{source} ms"), rows, |row| {
                row.measured.map_or("-".to_owned(), |measured| format!("{:.3}", measured.ms))
            }));
        }
        Table { title: "Programs", columns }
    }

    pub(super) fn alternatives_table(&self) -> Table {
        let (rows, own_ms) = (&self.alternatives, self.speed.estimated_ms);
        let columns = vec![
            column("alternative", rows, |row| row.name),
            column("estimated ms", rows, |row| format!("{:.2}", row.estimated_ms)),
            column("change", rows, |row| format!("{:+.2}", row.estimated_ms - own_ms)),
            column("fits L1", rows, |row| if row.fits { "yes" } else { "no" }),
        ];
        Table { title: "Alternatives", columns }
    }

    /// What a profile adds: the model's miss on each count, or an older plan's own programs.
    pub(super) fn profile_table(&self) -> Option<Table> {
        let counted = self.measured?.counted;
        if self.profile_note.is_some() {
            let rows = &self.measured_programs;
            let columns = vec![
                column("program of the older plan", rows, |row| row.name.clone()),
                column("tile products", rows, |row| row.measured.counted.tile_products),
                column("DRAM MB", rows, |row| megabytes(row.measured.counted.dram_bytes())),
                column("sampled ms", rows, |row| format!("{:.3}", row.measured.ms)),
            ];
            return Some(Table { title: "The profile's samples", columns });
        }
        let [predicted, counted] =
            [self.predicted, counted].map(|counts| serde_json::json!(counts));
        let keys = &Vec::from_iter(predicted.as_object()?.keys());
        let count =
            |counts: &serde_json::Value, key: &str| counts[key].as_i64().unwrap_or(i64::MAX);
        let columns = vec![
            column("quantity", keys, |key| key.replace('_', " ")),
            column("predicted", keys, |key| count(&predicted, key)),
            column("counted", keys, |key| count(&counted, key)),
            column("miss", keys, |key| count(&predicted, key) - count(&counted, key)),
        ];
        Some(Table { title: "Predicted and counted", columns })
    }

    pub(super) fn calibration_table(&self) -> Table {
        let rows = self.calibration;
        let columns = vec![
            column("operations", rows, |row| row.operations),
            column("estimated ms", rows, |row| format!("{:.1}", row.estimated_ms)),
            column("its card's ms", rows, |row| format!("{:.1}", row.measured_ms)),
            column("ratio", rows, |row| format!("{:.2}", row.ratio())),
        ];
        Table { title: "The same model on the Python port", columns }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}\n\n{}", self.headline().join("\n"), self.details().join("\n"))?;
        let tables = [self.programs_table(), self.alternatives_table()];
        tables.into_iter().chain(self.profile_table()).try_for_each(|table| write!(f, "\n{table}"))
    }
}
