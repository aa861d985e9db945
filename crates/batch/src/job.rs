//! A run an item at a time, for a scheduler that spreads a folder over many processes.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use frnet_core::Error;
use frnet_runtime::Engine;
use parking_lot::Mutex;

use crate::batch::Batch;
use crate::freshness::{self, Freshness};
use crate::outcome::Status;
use crate::output::is_unwritable;
use crate::panics::without_panic;
use crate::spec::Spec;
use crate::work::{Item, Work};
use crate::{given, item, report};

/// One run's options and models.
pub struct Job {
    batch: Batch,
    /// Opened for the first item that needs them.
    engines: Mutex<Option<Vec<Engine>>>,
}

impl Job {
    pub fn new(spec: Spec) -> Result<Self> {
        ensure!(
            spec.stats.is_none(),
            "--stats needs every item in one process; run `frnet segment` with it afterwards, \
             which labels nothing again"
        );
        Ok(Self { batch: Batch::new(spec)?, engines: Mutex::default() })
    }

    /// Differs between processes that found other model or parameter files under the same names.
    pub fn identity(&self) -> String {
        self.batch.identity()
    }

    /// The backend that each sensor asks for.
    pub fn backends(&self) -> impl Iterator<Item = &str> {
        self.batch.sensors.iter().map(|sensor| sensor.lidar.parameters.backend.as_str())
    }

    /// Each input of the `--shard`, and its output, which is empty if the input's format cannot be
    /// read.
    pub fn items(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let Work { items, unreadable, .. } = self.work()?;
        let unreadable = unreadable.into_iter().map(|(input, _)| (input, PathBuf::new()));
        Ok(items.into_iter().map(|item| (item.input, item.output)).chain(unreadable).collect())
    }

    /// Clears the output folders of the temporary files that killed processes left.
    pub fn remove_abandoned_files(&self) -> Result<()> {
        self.work().map(|work| work.remove_abandoned_files())
    }

    /// Labels one of [`Job::items`], unless it is a folder's and its output is current. Gives its
    /// entry in the summary of `--json`, which also tells of a fault in the input. It fails only if
    /// no engine opens, or the output folder is full or read-only.
    pub fn label(&self, input: PathBuf, output: PathBuf) -> Result<serde_json::Value> {
        if output.as_os_str().is_empty() {
            return Ok(report::unreadable_as_json(&self.batch, &input));
        }
        let work = Work::only(&self.batch.spec, input, output)?;
        let item = &work.items[0];
        Ok(report::item_as_json(&self.batch, item, &self.status_of(item, work.is_folder)?))
    }

    /// Releases the threads or the card. A later item opens them again.
    pub fn close(&self) {
        *self.engines.lock() = None;
    }

    fn work(&self) -> Result<Work> {
        let spec = &self.batch.spec;
        let mut work = Work::list(spec)?;
        given::check(spec, &work)?;
        if work.is_folder {
            work.keep_share(spec.shard);
        }
        Ok(work)
    }

    fn status_of(&self, item: &Item, is_in_folder: bool) -> Result<Status> {
        let found = is_in_folder.then(|| without_panic(|| freshness::of(&self.batch, item)));
        let replaces = match found {
            Some(Ok(Freshness::Current(outcome))) => return Ok(Status::Skipped(outcome)),
            Some(Ok(Freshness::OutOfDate(reason))) => Some(reason),
            _ => None,
        };
        let engines = self.open_engines()?;
        Ok(match item::label(&self.batch, item, &|| Ok(engines.clone())) {
            Ok(outcome) => Status::Labelled { outcome, replaces },
            Err(error) if is_unwritable(&error) => return Err(error),
            Err(error) => {
                // A backend that has failed may have lost track of its frames.
                if let Some(Error::Backend(_)) = error.downcast_ref() {
                    self.close();
                }
                Status::Failed(error)
            }
        })
    }

    fn open_engines(&self) -> Result<Vec<Engine>> {
        let mut engines = self.engines.lock();
        if engines.is_none() {
            *engines = Some(self.batch.open_engines()?);
        }
        Ok(engines.clone().unwrap_or_default())
    }
}
