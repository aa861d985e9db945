//! Labels a bag. [`pass`] reads it and runs the model; a [`Sink`] takes the results, and is
//! [a copy of the bag](copy) or [a folder of frames](frames).

mod copy;
mod frames;
mod pass;
mod sink;
mod stored;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use frnet_io::Bag;

use self::copy::BagCopy;
use self::frames::FrameFolder;
use self::sink::{Delivery, Sink};
use super::file::LOST_TO_A_CHANGE;
use super::item::{Effort, GetEngine, Outcome};
use super::request::Request;
use super::work::{Form, Item};
use crate::provenance::{InputFiles, Provenance};

pub fn label(request: &Request, item: &Item, engine: GetEngine) -> Result<Outcome> {
    let bag = Bag::open(&item.input, &request.args.reading.to_read_options())?;
    let files = InputFiles::of_bag(&bag);
    let topics = bag.topics()?;
    let clouds = match request.model {
        Some(_) => bag.cloud_topic(&topics)?,
        None => stored::labelled_topic(request, &bag, &topics)?,
    };
    let topic = &clouds.channel.topic;
    if let Form::Bag = item.form {
        BagCopy::check(request, item, &bag, &topics)?;
    }

    let engine = request.model.is_some().then(engine).transpose()?;
    let clock = Instant::now();
    let mut provenance = request.provenance(item, files.identity()?, engine.as_ref());
    let mut sink: Box<dyn Sink> = match item.form {
        Form::Frames(format) => Box::new(FrameFolder::new(request, item, format, &provenance)),
        _ => Box::new(BagCopy::create(request, item)?),
    };
    let mut delivery = Delivery::new(request, &mut *sink, clouds.messages);
    let passed = match &engine {
        Some(engine) => pass::label_clouds(request, &bag, &topics, topic, engine, &mut delivery),
        None => stored::use_labels(&bag, topic, &mut delivery),
    };
    let (frames, refused) = delivery.finish();

    if files.have_changed() {
        provenance.input.sha256 = None;
    }
    let losses = [
        unread_parts(&bag),
        (refused > 0).then(|| format!("the labels of {refused} refused frame(s)")),
        sink.lost(),
        provenance.input.sha256.is_none().then(|| LOST_TO_A_CHANGE.to_owned()),
    ];
    let lost = losses.into_iter().flatten().reduce(|all, part| format!("{all}, {part}"));
    let provenance = Provenance { lost: lost.clone(), counts: frames.clone(), ..provenance };
    if let Err(error) = passed {
        // If writing is what failed, this fails too and nothing is left behind.
        let Ok(place) = sink.finish(Provenance { partial: true, ..provenance }) else {
            return Err(error);
        };
        return Err(error.context(format!(
            "stopped after {} of {} frames, which are in {}",
            frames.len(),
            clouds.messages,
            place.display()
        )));
    }
    if frames.is_empty() {
        bail!("no cloud on {topic} could be labelled; the warnings above say why");
    }
    sink.finish(provenance)?;
    let effort = Effort { time: clock.elapsed(), refused, points_written: None };
    Ok(Outcome { frames, lost, effort: Some(effort) })
}

/// What reading the bag to its end could not recover, in words that follow "lost".
pub fn unread_parts(bag: &Bag) -> Option<String> {
    let mut losses = bag.losses();
    // This goes in the output, which must not depend on where the bag lies.
    for file in losses.missing_files.iter_mut().chain(&mut losses.truncated_files) {
        *file = PathBuf::from(file.file_name().unwrap_or_default());
    }
    (!losses.is_empty()).then(|| losses.to_string())
}
