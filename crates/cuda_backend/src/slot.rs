//! One frame's way to the card and back. Each frame in flight has a slot of its own.

use std::sync::Arc;

use frnet_core::{Label, Output, Plan, Want};

use crate::Error;
use crate::arguments::{ENTROPY_BIT, KEEP_BIT};
use crate::driver::{DeviceMemory, Event, Gpu, Lane, PinnedMemory};
use crate::lowering::FLAG_WORDS;
use crate::tables::{Tables, section_sizes};
use crate::workspace::{Loaded, Workspace, result_words};

pub struct Slot {
    gpu: Arc<Gpu>,
    pub capacity: usize,
    classes: usize,
    want: Want,
    tables: Tables,
    /// The sections, one behind the other.
    upload: PinnedMemory,
    /// Holds the upload while the frame before still reads the workspace.
    staged: DeviceMemory,
    results: PinnedMemory,
    /// `[wanted point][class]`, from the first frame that wants them.
    probabilities: Option<(DeviceMemory, PinnedMemory)>,
    uploaded: Event,
    done: Event,
}

impl Slot {
    pub fn new(Loaded { gpu, graph, .. }: &Loaded, capacity: usize) -> Result<Self, Error> {
        let words = section_sizes(graph.grid, capacity).iter().sum();
        Ok(Self {
            gpu: gpu.clone(),
            capacity,
            classes: graph.nodes[graph.nodes.len() - 1].channels,
            want: Want::default(),
            tables: Tables::default(),
            upload: PinnedMemory::new(gpu, words)?,
            staged: DeviceMemory::new(gpu, 4 * words)?,
            results: PinnedMemory::new(gpu, result_words(capacity, true))?,
            probabilities: None,
            uploaded: Event::new(gpu, false)?,
            done: Event::new(gpu, false)?,
        })
    }

    /// Queues all of a frame. After an error some of it may be queued, so the slot must be dropped.
    pub fn submit(&mut self, plan: &Plan, want: &Want, workspace: &Workspace) -> Result<(), Error> {
        self.want.clone_from(want);
        if want.probabilities && self.probabilities.is_none() {
            let words = self.capacity * self.classes;
            self.probabilities = Some((
                DeviceMemory::new(&self.gpu, 4 * words)?,
                PinnedMemory::new(&self.gpu, words)?,
            ));
        }
        let probabilities = self.probabilities.as_mut().filter(|_| want.probabilities);
        let address = probabilities.as_ref().map_or(0, |(on_card, _)| on_card.address());
        self.tables.rebuild(plan, want, self.classes, address);

        let mut end = 0;
        let ranges = self.tables.sections(plan).map(|words| {
            let start = end;
            end += words.len();
            self.upload.words_mut()[start..end].copy_from_slice(words);
            4 * start..4 * end
        });
        self.upload.upload(&self.staged, end)?;
        self.uploaded.record(Lane::Upload)?;

        self.uploaded.hold(Lane::Work)?;
        for (section, range) in
            workspace.sections.iter().zip(ranges).filter(|(_, range)| !range.is_empty())
        {
            section.copy_from(&self.staged, range)?;
        }
        workspace.recorded.launch()?;
        let wanted = self.tables.wanted.len();
        self.results.download(&workspace.results, result_words(wanted, !want.groups.is_empty()))?;
        if let Some((on_card, on_host)) = probabilities.filter(|_| wanted > 0) {
            on_host.download(on_card, wanted * self.classes)?;
        }
        self.done.record(Lane::Work)
    }

    /// Waits for the frame, which has this many rows, and gives whether all its values fitted.
    pub fn collect(&self, rows: usize, out: &mut Output) -> Result<bool, Error> {
        self.done.wait()?;
        let Self { classes, want, .. } = self;
        let wanted = || self.tables.wanted.iter().map(|&row| row as usize);
        if wanted().next_back().is_some_and(|last| last >= rows) {
            return Err(Error::Misuse("collect a frame with the plan that it was submitted with"));
        }
        let (flag, labels) = self.results.words().split_at(FLAG_WORDS);
        let (labels, sums) = labels.split_at(2 * self.tables.wanted.len());
        let (labels, _) = labels.as_chunks::<2>();
        out.clear();
        out.labels.resize(rows, Label::default());
        for (row, &[score, rest]) in wanted().zip(labels) {
            out.labels[row] = Label {
                score: f32::from_bits(score),
                class_id: rest as u8,
                keep: rest >> KEEP_BIT & 1 == 1,
            };
        }
        if want.entropy {
            out.entropy.resize(rows, 0.0);
            for (row, &[_, rest]) in wanted().zip(labels) {
                out.entropy[row] = (rest >> ENTROPY_BIT) as f32 / (u32::MAX >> ENTROPY_BIT) as f32;
            }
        }
        if !want.groups.is_empty() {
            out.group_probability.resize(rows, 0.0);
            for (row, &sum) in wanted().zip(sums) {
                out.group_probability[row] = f32::from_bits(sum);
            }
        }
        if let Some((_, on_host)) = self.probabilities.as_ref().filter(|_| want.probabilities) {
            out.probabilities.resize(rows * classes, 0.0);
            for (row, words) in wanted().zip(on_host.words().chunks(*classes)) {
                out.probabilities[row * classes..][..*classes]
                    .copy_from_slice(bytemuck::cast_slice(words));
            }
        }
        Ok(flag[0] == 0)
    }
}
