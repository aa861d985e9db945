//! The one pass over a bag: reads each record, places each cloud, and submits it to the engine.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use frnet_io::{Bag, Record, Topic};
use frnet_runtime::{Engine, InFlight};

use super::super::crop::CropFromTf;
use super::super::destination;
use super::super::request::Request;
use super::sink::{BagCloud, Delivery};

/// Hands `delivery` every record, and the labels of each cloud on `topic`.
pub fn label_clouds(
    request: &Request,
    bag: &Bag,
    topics: &BTreeMap<String, Topic>,
    topic: &str,
    engine: &Engine,
    delivery: &mut Delivery,
) -> Result<()> {
    let has_transforms = topics.values().any(|t| t.channel.holds_transforms() && t.messages > 0);
    let from_tf = request.settings.crop_box.is_some() && request.args.crop.extrinsics.is_none();
    let box_frame = &request.parameters.reference_frame;
    let crop = from_tf.then(|| CropFromTf::new(bag, box_frame, has_transforms));

    let mut stream = engine.stream(request.settings.clone())?;
    let mut frames = stream.in_flight();
    let submitted = submit_all(request, bag, topic, crop, &mut frames, delivery);
    submitted.and(destination::drain(&mut frames, delivery))
}

fn submit_all(
    request: &Request,
    bag: &Bag,
    topic: &str,
    mut crop: Option<CropFromTf>,
    frames: &mut InFlight<Rc<BagCloud>>,
    delivery: &mut Delivery,
) -> Result<()> {
    for record in bag.records() {
        let record = record?;
        delivery.copy(&record)?;
        let Record::Message(message) = record else { continue };
        if let Some(crop) = &mut crop {
            crop.observe(&message);
        }
        if message.channel.topic != topic || !message.channel.holds_clouds() {
            continue;
        }
        let Some(input) = delivery.decode(message) else { continue };
        let to_box = match &mut crop {
            Some(crop) => crop.for_frame(&input.header.frame_id)?,
            None => request.args.crop.extrinsics,
        };
        destination::submit(frames, &input.cloud, to_box.as_ref(), Rc::clone(&input), delivery)?;
    }
    Ok(())
}
