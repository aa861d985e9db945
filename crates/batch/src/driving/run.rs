//! One drive from disk through the network and the [`Drive`], for whoever writes its sweeps.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use frnet_core::wording::{option, turn_off};
use frnet_core::{Error, PlacementReport};
use frnet_io::{DataSetFormat, InputFiles, Provenance, Sweep, printable};
use frnet_scene::{MapOptions, TileStore};

use super::labeller::Labeller;
use super::source::{Reading, Readings, Source};
use super::tables::Tables;
use crate::batch::Batch;
use crate::drive::{Arrival, Drive, DriveEnd, Driven, Labels, TELLING_STEPS, Wanted};
use crate::file::LOST_TO_A_CHANGE;
use crate::spec::Progress;
use crate::topics::{absent_sensors, unread_parts};
use crate::warnings::warn_once;
use crate::work::{Form, Item};

/// Refused sweeps beyond this many are only counted.
const MOST_REFUSALS_LOGGED: u64 = 10;

/// Reads ahead of the sweep that it gives by about two seconds of the drive.
pub struct Run<'a> {
    batch: &'a Batch,
    source: &'a Source,
    readings: Readings<'a>,
    stamps: Option<Vec<i64>>,
    labeller: Labeller,
    /// By sensor, its last sweep, and how often that has come again.
    latest: BTreeMap<usize, (Rc<Sweep>, i64)>,
    /// By sensor, that of its first sweep.
    placements: BTreeMap<usize, PlacementReport>,
    /// `None` once the input has ended, and `end` is there instead.
    drive: Option<Drive<Rc<Sweep>>>,
    end: Option<DriveEnd>,
    ready: VecDeque<Driven<Rc<Sweep>>>,
    tables: Tables,
    advance: Progress,
    /// Whether a pass over the bag meets each refused sweep too, and reports it.
    is_followed: bool,
    /// Sweeps that could not be read or labelled.
    pub refused: u64,
}

impl<'a> Run<'a> {
    /// Reads far enough to refuse what is no drive, and poses that are not its own. `store` takes
    /// the tiles of a map.
    pub fn new(
        batch: &'a Batch,
        item: &Item,
        source: &'a Source,
        store: Option<Box<dyn TileStore>>,
    ) -> Result<Self> {
        let spec = &batch.spec;
        ensure!(
            spec.drive.no_deskew
                || source.earlier_run(batch, item).is_none_or(|it| !it.dropped_times),
            "its labelled clouds lack their points' times, so the motion within a sweep cannot be \
             removed; label the drive again with {}, or {} to take them as they are",
            option("keep_fields"),
            turn_off("deskew")
        );
        let tables = Tables::claim(batch, item, source)?;
        let (locator, stamps) = source.locate(batch)?;
        let settings = batch.sensors.iter().map(|sensor| batch.stream_settings(sensor, item));
        let mut settings = Vec::from_iter(settings);
        settings.iter_mut().for_each(|settings| settings.keep_entropy |= spec.segmented);
        let drive = Drive::new(settings.clone(), locator, wanted(batch), store)?;
        let is_data_set = matches!(item.form, Form::DataSet { .. });
        let mut labeller = Labeller::new(batch.engines()?, settings, is_data_set)?;
        let readings = labeller.settle(batch.sensors.len(), source.read(batch))?;
        let mut run = Self {
            batch,
            source,
            readings,
            stamps,
            labeller,
            latest: BTreeMap::new(),
            placements: BTreeMap::new(),
            drive: Some(drive),
            end: None,
            ready: VecDeque::new(),
            tables,
            advance: (spec.observer.begin)(source.expected_sweeps(), "sweeps"),
            is_followed: matches!(item.form, Form::Bag | Form::Frames(_)),
            refused: 0,
        };
        // The second bound is for a leading sensor that starts late.
        let most_ready = (4 * TELLING_STEPS) as usize * batch.sensors.len();
        while run.drive.as_ref().is_some_and(|drive| drive.lead_sweeps() < 2 * TELLING_STEPS)
            && run.ready.len() < most_ready
        {
            run.read_next()?;
        }
        Ok(run)
    }

    /// The next sweep that could be read, with or without labels.
    pub fn next(&mut self) -> Result<Option<Driven<Rc<Sweep>>>> {
        while self.ready.is_empty() && self.drive.is_some() {
            self.read_next()?;
        }
        ensure!(!(self.batch.spec.observer.is_cancelled)(), "interrupted");
        let Some(driven) = self.ready.pop_front() else { return Ok(None) };
        if let Labels::Refused(cause) = &driven.arrival.labels {
            self.refuse(&driven.arrival.name(), cause);
        }
        self.tables.add(&driven, self.batch.classes())?;
        Ok(Some(driven))
    }

    /// What the drive lacks, in words that follow "lost". It is complete once `next` gives nothing.
    pub fn losses(&self) -> Vec<String> {
        let mut losses = self.end.as_ref().map(|end| end.account.losses()).unwrap_or_default();
        if self.refused > 0 && !self.is_followed {
            losses.push(format!("{} sweep(s) that could not be read or labelled", self.refused));
        }
        if matches!(self.source, Source::Folder(folder) if folder.recorded.is_cut_short) {
            losses.push(
                "the end of the drive, since the run that wrote its data set stopped early".into(),
            );
        }
        let objects = self.end.as_ref().and_then(|end| end.account.objects).unwrap_or(0);
        let spec = &self.batch.spec;
        let has_16_bits = spec.format.is_some_and(|it| it.is_label())
            && spec.drive.data_set != Some(DataSetFormat::NuScenes);
        if spec.drive.instances && has_16_bits && objects > 0xffff {
            losses.push("the ids above 65,535, which start again from 1 in a .label".into());
        }
        losses
    }

    /// Notes in its provenance the placement, any change to the input, and all that it lacks.
    pub fn take_stock(
        &self,
        inherited: Option<String>,
        files: &InputFiles,
        provenance: &mut Provenance,
    ) {
        let mut losses = Vec::from_iter(inherited);
        if let Source::Bag { bag, topics } = self.source {
            losses.extend(unread_parts(bag));
            losses.extend(absent_sensors(self.batch, topics));
        }
        losses.extend(self.losses());
        if files.have_changed() {
            provenance.input.sha256 = None;
            losses.push(LOST_TO_A_CHANGE.into());
        }
        provenance.placement = self.placements.values().next().cloned();
        provenance.lost = (!losses.is_empty()).then(|| losses.join(", "));
    }

    /// Once `next` gives nothing, names the tables of `--objects` and `--review`.
    pub fn finish(self, provenance: &Provenance) -> Result<DriveEnd> {
        let end = self.end.context("the input changed while it was read")?;
        ensure!(end.account.sweeps > 0, "no sweep could be labelled; the warnings above say why");
        self.tables.finish(&end.review, provenance)?;
        Ok(end)
    }

    fn read_next(&mut self) -> Result<()> {
        ensure!(!(self.batch.spec.observer.is_cancelled)(), "interrupted");
        let Some(reading) = self.readings.next().transpose()? else {
            if let Some(drive) = self.drive.take() {
                let (sweeps, end) = drive.finish()?;
                self.ready.extend(sweeps);
                self.end = Some(end);
            }
            return Ok(());
        };
        (self.advance)();
        let Reading { sensor, source, frame, input, transforms } = reading;
        let sweep = match input {
            Ok(input) => Rc::new(input),
            Err(cause) => {
                self.refuse(&format!("frame {frame} ({})", printable(&source)), &cause);
                return Ok(());
            }
        };
        let repeats = self.count_repeats(sensor, &sweep);
        if repeats > 0 && !self.is_followed {
            warn_once(&format!("{} repeats a cloud, which is taken once", printable(&source)));
            return Ok(());
        }
        let warn = |notice| {
            if !self.is_followed {
                warn_once(&format!("{notice}; give --extrinsics to crop it, or --no-crop"));
            }
        };
        let (labels, placement) = match repeats {
            0 => self.labeller.label(sensor, &sweep, &*transforms, warn)?,
            _ => (
                Labels::Refused(Error::Cloud("it repeats the cloud before".into())),
                PlacementReport::default(),
            ),
        };
        if !matches!(labels, Labels::Refused(_)) {
            self.placements.entry(sensor).or_insert_with(|| placement.clone());
        }
        let listed = self.stamps.as_ref().and_then(|stamps| stamps.get(frame as usize).copied());
        let stamp_ns = sweep.header.as_ref().map(|header| header.stamp_ns()).or(listed);
        if let Some(drive) = &mut self.drive {
            // A repeat only keeps its turn. With the same stamp, it would pass for a clock that stands.
            let stamp_ns =
                drive.stamp(stamp_ns, self.source.turn_of(frame)).saturating_add(repeats);
            let arrival = Arrival { sweep, sensor, source, frame, stamp_ns, labels, placement };
            self.ready.extend(drive.push(arrival, &*transforms)?);
        }
        Ok(())
    }

    /// How often in a row this message has come before. Odometry would take a repeat for a halt.
    fn count_repeats(&mut self, sensor: usize, sweep: &Rc<Sweep>) -> i64 {
        let stamp = |input: &Sweep| input.header.as_ref().map(|header| header.stamp_ns());
        let is_same = |last: &Sweep| {
            stamp(sweep).is_some()
                && stamp(last) == stamp(sweep)
                && last.cloud.data == sweep.cloud.data
        };
        let last = self.latest.get(&sensor).filter(|(last, _)| is_same(last));
        let repeats = last.map_or(0, |(_, repeats)| repeats + 1);
        self.latest.insert(sensor, (Rc::clone(sweep), repeats));
        repeats
    }

    pub fn refuse(&mut self, name: &str, cause: &dyn std::fmt::Display) {
        self.refused += 1;
        if self.refused <= MOST_REFUSALS_LOGGED && !self.is_followed {
            log::warn!("leaving out {name}: {cause}");
        }
    }
}

fn wanted(batch: &Batch) -> Wanted {
    let options = &batch.spec.drive;
    let tile = |tiles: Option<u32>| tiles.map_or(MapOptions::default().tile, f64::from);
    Wanted {
        vote: options.vote,
        trusts_labels: batch.spec.use_labels && !options.vote,
        instances: options.instances,
        objects: options.objects.is_some(),
        review: options.review.is_some(),
        deskew: !options.no_deskew,
        map: options.map.map(|map| MapOptions { voxel: map.voxel, tile: tile(map.tiles) }),
        offset: options.map.and_then(|map| map.offset).unwrap_or_default(),
    }
}
