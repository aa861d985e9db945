//! Labels a bag. A [`Pass`] reads it and runs the model. The results go to [a copy of the
//! bag](copy) or [a folder of frames](frames).

mod ahead;
mod copy;
mod frames;
mod merging;
mod pass;

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use anyhow::{Result, bail};
use frnet_io::{Bag, InputFiles, Provenance, printable};

use self::copy::BagCopy;
use self::frames::FrameFolder;
pub use self::frames::PICTURE_RANGE;
use self::pass::{Pass, Sink, Trees};
use crate::batch::Batch;
use crate::driving::{Run, Source};
use crate::file::LOST_TO_A_CHANGE;
use crate::output;
use crate::status::Outcome;
use crate::topics::{absent_sensors, find_topics, transforms_of, unread_parts};
use crate::work::{Form, Item};

pub fn label(batch: &Batch, item: &Item) -> Result<Outcome> {
    let spec = &batch.spec;
    batch.before_writing(item)?;
    let options = spec.read_options();
    let bag = Bag::open(&item.input, &options)?;
    let files = InputFiles::of_bag(&bag);
    let all_topics = bag.topics()?;
    let clouds = find_topics(batch, &bag, &all_topics)?;
    let expected_frames =
        clouds.iter().flatten().map(|topic| topic.messages).fold(0, u64::saturating_add);
    let topics = Vec::from_iter(clouds.iter().map(|topic| topic.map(|it| &*it.channel.topic)));
    let found_topics = Vec::from_iter(topics.iter().flatten().copied());
    let mut copy = None;
    if let Form::Bag = item.form {
        BagCopy::check(batch, item, &bag, &all_topics)?;
        copy = Some(output::claim_for(batch, item, &item.output)?);
    }
    let identity = files.identity(&options.hooks)?;
    if let Some(output) = &copy {
        output::refuse_collision(batch, item, output, &identity, &found_topics)?;
    }

    let mut transforms = Trees::default();
    for (sensor, topic) in batch.sensors.iter().zip(&topics).filter(|_| !spec.use_labels) {
        transforms.push(transforms_of(
            batch,
            sensor,
            &bag,
            &all_topics,
            topic.unwrap_or_default(),
        )?);
    }

    let engines = batch.engines()?;
    let clock = Instant::now();
    let mut provenance = batch.provenance(item, identity, engines.first());
    let source = spec.drive.is_on().then(|| Source::of_bag(batch, bag.clone(), &all_topics));
    let source = source.transpose()?;
    let drive = source.as_ref().map(|source| Run::new(batch, item, source, None)).transpose()?;
    let mut pass = Pass {
        batch,
        topics: &topics,
        sink: match copy {
            Some(output) => Sink::Copy(BagCopy::create(batch, output)?.into()),
            None => Sink::Frames(FrameFolder::new(batch, item, provenance.clone()).into()),
        },
        transforms,
        advance: match drive {
            Some(_) => Box::new(|| ()),
            None => (spec.observer.begin)(expected_frames, "frames"),
        },
        drive,
        read: HashMap::new(),
        frames: Vec::new(),
        placements: BTreeMap::new(),
        refused: 0,
        was_misplaced: false,
        dropped_times: provenance.dropped_times,
    };
    let passed = match spec.use_labels {
        true => pass.use_labels(&bag),
        false => pass.label_clouds(&bag, item, &engines),
    };
    provenance.dropped_times = pass.dropped_times;
    let Pass { sink, advance, frames, placements, refused, was_misplaced, mut drive, .. } = pass;
    drop(advance);
    // Lets it reach the bag's end too.
    let passed = passed.and_then(|()| drive.as_mut().map(Run::next).transpose().map(drop));

    if files.have_changed() {
        provenance.input.sha256 = None;
    }
    let copy = if let Sink::Copy(copy) = &sink { Some(copy) } else { None };
    let merging = copy.filter(|_| spec.demand().any()).map(|copy| &copy.merging);
    let has_merged_nothing = merging.is_some_and(|merging| merging.written == 0);
    let mut losses = Vec::from_iter(batch.inherited_loss(item));
    losses.extend(unread_parts(&bag));
    losses.extend((refused > 0).then(|| format!("the labels of {refused} refused frame(s)")));
    losses.extend(
        was_misplaced.then(|| "the right labels of the frames before a placement changed".into()),
    );
    losses.extend(copy.into_iter().flat_map(|copy| copy.writer.left_out()));
    losses.extend(provenance.input.sha256.is_none().then(|| LOST_TO_A_CHANGE.to_owned()));
    losses.extend(absent_sensors(batch, &topics));
    losses.extend(drive.iter().flat_map(Run::losses));
    losses.extend(merging.into_iter().flat_map(|merging| merging.losses(batch)));
    let lost = (!losses.is_empty()).then(|| losses.join(", "));
    let placement = placements.values().next().cloned();
    let by_topic = placements.into_iter().filter(|_| batch.sensors.len() > 1);
    let by_topic = by_topic.filter_map(|(sensor, found)| Some((topics[sensor]?.into(), found)));
    let placements = by_topic.collect();
    let provenance =
        Provenance { lost, counts: frames.clone(), placement, placements, ..provenance };
    let finish = |provenance| match sink {
        Sink::Copy(copy) => Ok(copy.output.finish_bag(copy.writer, provenance)?),
        Sink::Frames(folder) => folder.finish(provenance),
    };
    if let Err(error) = passed {
        // If writing is what failed, this fails too and nothing is left behind.
        let Ok(place) = finish(Provenance { partial: true, ..provenance }) else {
            return Err(error);
        };
        return Err(error.context(format!(
            "stopped after {} of {} frames, which are in {}",
            frames.len(),
            expected_frames,
            place.display()
        )));
    }
    if frames.is_empty() {
        let names = Vec::from_iter(found_topics.into_iter().map(printable));
        bail!("no cloud on {} could be labelled; the warnings above say why", names.join(", "));
    }
    if has_merged_nothing {
        bail!("no cloud could be merged; the warnings above say why");
    }
    let drive = drive.map(|run| run.finish(&provenance)).transpose()?.map(|end| end.account);
    let outcome = Outcome::of(&provenance);
    finish(provenance)?;
    Ok(Outcome { time: clock.elapsed(), refused, drive, ..outcome })
}
