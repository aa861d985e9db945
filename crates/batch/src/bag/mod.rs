//! Labels a bag. [`pass`] reads it and runs the model; a [`Sink`] takes the results, and is
//! [a copy of the bag](copy) or [a folder of frames](frames).

mod copy;
mod frames;
mod merging;
mod pass;
mod sensors;
mod sink;
mod stored;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use frnet_io::{Bag, BagTransforms, InputFiles, Provenance, printable};

use self::copy::BagCopy;
use self::frames::FrameFolder;
use self::merging::Merging;
use self::sink::{Delivery, Sink};
use crate::batch::Batch;
use crate::file::LOST_TO_A_CHANGE;
use crate::outcome::{Effort, GetEngines, Outcome};
use crate::replacing;
use crate::work::{Form, Item};

pub fn label(batch: &Batch, item: &Item, engines: GetEngines) -> Result<Outcome> {
    let options = batch.spec.read_options();
    let bag = Bag::open(&item.input, &options)?;
    let files = InputFiles::of_bag(&bag);
    let topics = bag.topics()?;
    let clouds = match batch.runs_model() {
        true => sensors::find_topics(batch, &bag, &topics)?,
        false => vec![Some(stored::labelled_topic(batch, &bag, &topics)?)],
    };
    let expected_frames =
        clouds.iter().flatten().map(|topic| topic.messages).fold(0, u64::saturating_add);
    let cloud_topics =
        Vec::from_iter(clouds.iter().map(|topic| topic.map(|topic| topic.channel.topic.clone())));
    let mut copy = None;
    if let Form::Bag = item.form {
        BagCopy::check(batch, item, &bag, &topics)?;
        copy = Some(replacing::claim(batch, item, &item.output)?);
    }
    let identity = files.identity(&options.hooks)?;
    if let Some(output) = &copy {
        let topics = Vec::from_iter(cloud_topics.iter().flatten().map(String::as_str));
        replacing::refuse_collision(batch, item, (&item.output, output), &identity, &topics)?;
    }

    let engines = engines()?;
    let clock = Instant::now();
    let mut provenance = batch.provenance(item, identity, engines.first());
    let mut sink: Box<dyn Sink> = match copy {
        Some(output) => Box::new(BagCopy::create(batch, output)?),
        None => {
            let format = batch.spec.format_or_default();
            Box::new(FrameFolder::new(batch, item, format, &provenance))
        }
    };
    let mut delivery = Delivery::new(batch, &mut *sink, expected_frames);
    let mut merging = Merging::new(batch).filter(|_| matches!(item.form, Form::Bag));
    let passed = match &cloud_topics[..] {
        [Some(topic)] if engines.is_empty() => stored::use_labels(&bag, topic, &mut delivery),
        _ => {
            let transforms = BagTransforms::new(&bag, &topics, &options.hooks);
            pass::label_clouds(
                (batch, item),
                &bag,
                transforms,
                &cloud_topics,
                &engines,
                merging.as_mut(),
                &mut delivery,
            )
        }
    };
    let (frames, refused) = delivery.finish();

    if files.have_changed() {
        provenance.input.sha256 = None;
    }
    let losses = [
        batch.inherited_loss(item),
        unread_parts(&bag),
        (refused > 0).then(|| format!("the labels of {refused} refused frame(s)")),
        sink.lost(),
        provenance.input.sha256.is_none().then(|| LOST_TO_A_CHANGE.to_owned()),
    ];
    let of_vehicle = sensors::absent(batch, &cloud_topics)
        .into_iter()
        .chain(merging.iter().flat_map(Merging::losses));
    let lost =
        losses.into_iter().flatten().chain(of_vehicle).reduce(|all, part| format!("{all}, {part}"));
    let provenance = Provenance { lost: lost.clone(), counts: frames.clone(), ..provenance };
    if let Err(error) = passed {
        // If writing is what failed, this fails too and nothing is left behind.
        let Ok(place) = sink.finish(Provenance { partial: true, ..provenance }) else {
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
        let names = Vec::from_iter(cloud_topics.iter().flatten().map(|topic| printable(topic)));
        bail!("no cloud on {} could be labelled; the warnings above say why", names.join(", "));
    }
    if merging.is_some_and(|merging| !merging.has_written()) {
        bail!(
            "no cloud could be merged for --obstacles or --segmented; the warnings above say why"
        );
    }
    sink.finish(provenance)?;
    let effort = Effort { time: clock.elapsed(), refused, points_written: None };
    Ok(Outcome { frames, lost, effort: Some(effort) })
}

/// What reading the bag to its end could not recover, in words that follow "lost".
fn unread_parts(bag: &Bag) -> Option<String> {
    let mut losses = bag.losses();
    // This goes in the output, which must not depend on where the bag lies.
    for file in losses.missing_files.iter_mut().chain(&mut losses.truncated_files) {
        *file = PathBuf::from(file.file_name().unwrap_or_default());
    }
    (!losses.is_empty()).then(|| losses.to_string())
}
