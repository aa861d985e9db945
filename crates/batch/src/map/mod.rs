//! `frnet map`: a drive as one cloud, one picture or a folder of tiles.

mod parts;
mod spill;
mod tiles;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use frnet_core::{Cloud, MAX_POINTS};
use frnet_io::{Format, Output, Provenance, draw_map};
use frnet_scene::MapTile;

use self::parts::{LOST_PARTS, outputs_by_part, remove_earlier_parts};
use self::spill::Spill;
use self::tiles::{TileFolder, check_precision};
use crate::batch::Batch;
use crate::drive::{cloud_of, map_cloud};
use crate::drive_options::MapSpec;
use crate::driving::{Run, Source};
use crate::output;
use crate::status::Outcome;
use crate::work::Item;

struct Writer<'a> {
    batch: &'a Batch,
    spec: MapSpec,
    format: Format,
    /// Never replaced.
    inputs: Vec<PathBuf>,
}

pub fn make(batch: &Batch, item: &Item, format: Format) -> Result<Outcome> {
    let spec = batch.spec.drive.map.context("no map was asked for")?;
    batch.before_writing(item)?;
    let source = Source::open(batch, item)?;
    let inherited = source.check_stored_labels(batch, item)?;
    let inputs = [source.paths(batch), batch.files.clone()].concat();
    let writer = Writer { batch, spec, format, inputs };
    let spill = Spill::beside(&writer.check_room(&item.output)?)?;
    let (files, identity) = source.identify(batch)?;
    let clock = Instant::now();
    let mut provenance = batch.provenance(item, identity, batch.engines()?.first());

    let mut run = Run::new(batch, item, &source, Some(Box::new(spill)))?;
    let mut frames = Vec::new();
    while let Some(driven) = run.next()? {
        if let Some(pose) = driven.pose.filter(|_| spec.tiles.is_some()) {
            check_precision(pose.apply(driven.origin), spec.offset.unwrap_or_default())?;
        }
        frames.extend(driven.counts());
    }

    run.take_stock(inherited, &files, &mut provenance);
    let refused = run.refused;
    let end = run.finish(&provenance)?;
    let outputs = outputs_by_part(&item.output, &end.account);
    if end.account.parts.len() > 1 {
        let longest = end.account.parts.values().max().copied().unwrap_or(0);
        let beside = match outputs.len() - 1 {
            0 => String::new(),
            count => format!(" ({count} more are beside it, with `.part` in their names)"),
        };
        let others = provenance.lost.map(|lost| lost + ", ").unwrap_or_default();
        provenance.lost = Some(format!("{others}{LOST_PARTS}, of {longest} sweep(s){beside}"));
    }

    let mut map = end.map.context("the drive made no map")?.peekable();
    let mut written = 0;
    for &(part, ref output) in &outputs {
        let is_before = |tile: &frnet_scene::Result<MapTile>, end| {
            !tile.as_ref().is_ok_and(|it| it.key.part >= end)
        };
        while let Some(skipped) = map.next_if(|tile| is_before(tile, part)) {
            skipped?;
        }
        let tiles = std::iter::from_fn(|| map.next_if(|tile| is_before(tile, part + 1)));
        let points = writer.write(tiles, output, &provenance)?;
        written += if *output == item.output { points } else { 0 };
    }
    remove_earlier_parts(batch, &item.output, &outputs)?;
    let (time, drive, points_written) = (clock.elapsed(), Some(end.account), Some(written));
    Ok(Outcome { frames, time, refused, drive, points_written, ..Outcome::of(&provenance) })
}

impl Writer<'_> {
    fn claim(&self, path: &Path) -> Result<Output> {
        let spec = &self.batch.spec;
        let inputs = self.inputs.iter().filter(|_| path.exists());
        output::claim(path, spec.force, inputs, spec.observer.is_cancelled)
    }

    /// Fails now, and not after hours of labelling, if a file is in the way. Gives a file of the map.
    fn check_room(&self, output: &Path) -> Result<PathBuf> {
        let Some(width) = self.spec.tiles else {
            frnet_io::remove_abandoned_files(output.parent().unwrap_or(output));
            return self.claim(output).map(|_| output.into());
        };
        let folder = TileFolder::new(output, width);
        folder.check_room()?;
        folder.remove_abandoned_files();
        folder.earlier_files().try_for_each(|path| self.claim(&path).map(drop))?;
        Ok(folder.metadata_path())
    }

    /// Gives the number of points.
    fn write(
        &self,
        tiles: impl Iterator<Item = frnet_scene::Result<MapTile>>,
        output: &Path,
        provenance: &Provenance,
    ) -> Result<usize> {
        self.check_room(output)?;
        let selection = &self.batch.sensors[0].settings.selection;
        let mut folder = self.spec.tiles.map(|width| TileFolder::new(output, width));
        let (mut points, mut count) = (Vec::new(), 0);
        for tile in tiles {
            ensure!(!(self.batch.spec.observer.is_cancelled)(), "interrupted");
            let mut tile = tile?;
            tile.points.retain(|point| selection.contains(point.class));
            match &mut folder {
                _ if tile.points.is_empty() => {}
                Some(folder) => {
                    // Without it, the loader refuses a folder that holds half of each of two maps.
                    if count == 0 && folder.metadata_path().exists() {
                        tiles::remove(&folder.metadata_path())?;
                    }
                    self.save(
                        &cloud_of(&tile.points, false),
                        &folder.add(tile.corner),
                        provenance,
                    )?;
                }
                None => points.extend_from_slice(&tile.points),
            }
            count += tile.points.len();
            ensure!(
                points.len() <= MAX_POINTS,
                "the map has over {MAX_POINTS} points, too many for one file; give --tiles 20, or a \
                 larger --voxel"
            );
        }
        ensure!(
            count > 0,
            "no point is left for the map; check --only and --without, and the labels"
        );
        let Some(folder) = folder else {
            return self.save(&map_cloud(&points), output, provenance).map(|()| count);
        };
        let path = folder.metadata_path();
        let (metadata, stale) = folder.finish();
        stale.iter().try_for_each(|path| self.claim(path).and_then(|_| tiles::remove(path)))?;
        self.claim(&path)?.write(Some(provenance), |_| anyhow::Ok(metadata.into_bytes()))?;
        Ok(count)
    }

    fn save(&self, cloud: &Cloud, path: &Path, provenance: &Provenance) -> Result<()> {
        let mut options = self.batch.sensors[0].write_options.clone();
        options.title = format!("The map of the drive that starts with {}", provenance.input.name);
        self.claim(path)?.write(Some(provenance), |comment| {
            options.comment = comment;
            anyhow::Ok(match self.format.is_picture() {
                true => draw_map(cloud, self.spec.voxel, &options)?,
                false => self.format.encode_cloud(cloud, &options)?,
            })
        })
    }
}
