//! Works through a folder's items. One that fails never stops the others, unless the output folder
//! is full or read-only.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use frnet_core::Error;
use frnet_runtime::Engine;
use parking_lot::Mutex;

use crate::batch::Batch;
use crate::freshness::{self, Freshness};
use crate::outcome::{GetEngines, Reason, Status};
use crate::output::is_unwritable;
use crate::panics::without_panic;
use crate::spec::Progress;
use crate::warnings::about;
use crate::work::Item;
use crate::{item, report};

/// An item that has to be labelled.
struct Task<'a> {
    index: usize,
    item: &'a Item,
    replaces: Option<Reason>,
}

/// Gives a status for each item. It fails only on a signal, or if no engine opens.
pub fn label_folder(batch: &Batch, items: &[Item], open: GetEngines) -> Result<Vec<Status>> {
    let observer = batch.spec.observer;
    (observer.before_writing)()?;
    let mut statuses = Vec::new();
    let mut tasks = Vec::new();
    let checked = (observer.begin)(items.len() as u64, "outputs checked");
    for (index, item) in items.iter().enumerate() {
        let found = about(&item.input, || without_panic(|| freshness::of(batch, item)));
        ensure!(!(observer.is_cancelled)(), "interrupted");
        checked();
        match found {
            Ok(Freshness::Current(outcome)) => statuses.push((index, Status::Skipped(outcome))),
            Ok(Freshness::OutOfDate(reason)) => {
                log::debug!("redoing {}: {reason}", item.output.display());
                tasks.push(Task { index, item, replaces: Some(reason) });
            }
            // Labelling meets the same fault in the input or the output, and reports it.
            Ok(Freshness::Missing) | Err(_) => tasks.push(Task { index, item, replaces: None }),
        }
    }
    drop(checked);

    let run = FolderRun {
        batch,
        advance: (observer.begin)(tasks.len() as u64, "inputs"),
        statuses: Mutex::new(statuses),
        backend_failed: AtomicBool::new(false),
        is_unwritable: AtomicBool::new(false),
    };
    run.label_all(tasks, open)?;
    let mut statuses = Vec::from_iter(items.iter().map(|_| Status::NotTried));
    for (index, status) in run.statuses.into_inner() {
        statuses[index] = status;
    }
    Ok(statuses)
}

struct FolderRun<'a> {
    batch: &'a Batch,
    advance: Progress,
    /// Each with its item's index.
    statuses: Mutex<Vec<(usize, Status)>>,
    backend_failed: AtomicBool,
    is_unwritable: AtomicBool,
}

type Queue<'a> = Mutex<VecDeque<Task<'a>>>;

impl FolderRun<'_> {
    fn label_all(&self, tasks: Vec<Task>, open: GetEngines) -> Result<()> {
        let (bags, clouds): (VecDeque<_>, VecDeque<_>) =
            tasks.into_iter().partition(|task| task.item.is_bag());
        let bags = Mutex::new(bags);
        let clouds = Mutex::new(clouds);
        // A backend that has failed may have lost track of its frames, so the rest get a new one.
        while !self.is_unwritable.load(Ordering::Relaxed)
            && (!clouds.lock().is_empty() || !bags.lock().is_empty())
        {
            let engines = &open()?;
            self.backend_failed.store(false, Ordering::Relaxed);
            // A card stays busy only if other threads read and write files meanwhile. A bag keeps
            // several of its own frames in flight.
            let depth = engines.first().map_or(1, Engine::depth);
            let helpers = if depth > 1 { depth } else { 0 };
            std::thread::scope(|scope| {
                for _ in 0..helpers {
                    scope.spawn(|| self.work_through(&clouds, engines));
                }
                self.work_through(&clouds, engines);
            });
            self.work_through(&bags, engines);
            ensure!(!(self.batch.spec.observer.is_cancelled)(), "interrupted");
        }
        Ok(())
    }

    fn work_through(&self, queue: &Queue, engines: &[Engine]) {
        let next = || queue.lock().pop_front();
        while !(self.batch.spec.observer.is_cancelled)()
            && !self.backend_failed.load(Ordering::Relaxed)
            && !self.is_unwritable.load(Ordering::Relaxed)
            && let Some(task) = next()
        {
            let status = about(&task.item.input, || self.label(&task, engines));
            self.statuses.lock().push((task.index, status));
            (self.advance)();
        }
    }

    fn label(&self, task: &Task, engines: &[Engine]) -> Status {
        match item::label(self.batch, task.item, &|| Ok(engines.to_vec())) {
            Ok(outcome) => {
                if task.item.is_bag() {
                    (self.batch.spec.observer.bag_done)(&report::item_line(
                        self.batch, task.item, &outcome,
                    ));
                }
                Status::Labelled { outcome, replaces: task.replaces }
            }
            Err(error) => {
                log::error!("{error:#}");
                if let Some(Error::Backend(_)) = error.downcast_ref() {
                    self.backend_failed.store(true, Ordering::Relaxed);
                }
                self.is_unwritable.fetch_or(is_unwritable(&error), Ordering::Relaxed);
                Status::Failed(error)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use frnet_core::{Backend, Info, Label, Output, Plan, Want};

    use super::*;
    use crate::spec::Spec;
    use crate::work::Work;

    /// The class is the intensity, but 13 is a panic.
    struct Fragile {
        depth: usize,
    }

    impl Backend for Fragile {
        fn info(&self) -> Info {
            Info::new("fragile").with_depth(self.depth)
        }

        fn submit(&mut self, _: &Plan, _: &Want) -> frnet_core::Result<()> {
            Ok(())
        }

        fn collect(&mut self, plan: &Plan, out: &mut Output) -> frnet_core::Result<()> {
            let class_id = plan.points()[0][3] as u8;
            assert_ne!(class_id, 13);
            out.labels = vec![Label { class_id, ..Label::default() }; plan.points().len()];
            Ok(())
        }
    }

    /// Labels a one-point cloud of each class. Gives each output's id, and how many engines opened.
    fn label_classes(classes: &[u8], depth: usize) -> (Vec<Option<u8>>, usize) {
        let folder = tempfile::tempdir().unwrap();
        for class in classes {
            let point = [9.0, 0.0, 0.0, f32::from(*class)].map(f32::to_le_bytes);
            std::fs::write(folder.path().join(format!("{class:02}.bin")), point.concat()).unwrap();
        }
        let mut spec = Spec {
            input: folder.path().into(),
            output: folder.path().into(),
            format: frnet_io::Format::named("label"),
            label_ids: Some("model".into()),
            ..Spec::default()
        };
        spec.parameters.onnx_path = Some("demo".into());
        let work = Work::list(&spec).unwrap();
        let batch = Batch::new(spec).unwrap();
        let opened = Cell::new(0);
        let open = || {
            opened.set(opened.get() + 1);
            let grid = batch.sensors[0].settings.sensor.frustum;
            Ok(vec![Engine::with_backend(Box::new(Fragile { depth }), grid, 27)])
        };
        let statuses = label_folder(&batch, &work.items, &open).unwrap();
        let id = |(item, status): (&Item, &Status)| {
            status.outcome().map(|_| std::fs::read(&item.output).unwrap()[0])
        };
        (work.items.iter().zip(&statuses).map(id).collect(), opened.get())
    }

    #[test]
    fn an_input_that_breaks_the_backend_costs_only_itself() {
        assert_eq!(label_classes(&[5, 13, 17], 1), (vec![Some(5), None, Some(17)], 2));
    }

    #[test]
    fn inputs_that_overlap_on_a_device_each_get_their_own_labels() {
        let classes = Vec::from_iter(0..12);
        assert_eq!(label_classes(&classes, 2), (classes.iter().copied().map(Some).collect(), 1));
    }
}
