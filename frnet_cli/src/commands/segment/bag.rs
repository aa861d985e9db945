//! Copies a bag, adding the node's clouds for every frame of one topic.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use frnet_core::{Cloud, Parameters, Segmentation};
use frnet_io::{Bag, BagWriter, Channel, Hooks, Message, Record};
use frnet_runtime::{InFlight, Stream};
use indicatif::ProgressBar;

use super::args::{Args, BagOptions};
use super::crop::CropFromTf;
use super::destination::{self, Destination};
use crate::console::{print, progress_bar};
use crate::output::refuse_to_replace;

/// Refused clouds beyond this many are only counted.
const MAX_REFUSALS_LOGGED: u64 = 10;

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Segmentation,
    Visualization,
    Filtered,
}

/// The clouds to add, each with its topic.
fn products(options: &BagOptions) -> Vec<(Product, String)> {
    let topic = &options.output_topic;
    let namespace = topic.strip_suffix("/segmentation").unwrap_or(topic);
    let mut products = vec![(Product::Segmentation, topic.clone())];
    if options.visualization {
        products.push((Product::Visualization, format!("{namespace}/visualization")));
    }
    if options.filtered {
        products.push((Product::Filtered, format!("{namespace}/filtered")));
    }
    products
}

/// A bag that has been checked as far as is possible without a model.
pub struct Job<'a> {
    bag: Bag,
    output: &'a Path,
    args: &'a Args,
    topic: String,
    frames: u64,
    has_transforms: bool,
}

impl<'a> Job<'a> {
    pub fn new(input: &Path, output: &'a Path, args: &'a Args) -> Result<Self> {
        let bag = Bag::open(input, &args.reading.to_read_options())?;
        for file in bag.files() {
            refuse_to_replace(file, output)?;
            refuse_to_replace(file, &BagWriter::partial_name(output))?;
        }
        let topics = bag.topics()?;
        let clouds = bag.cloud_topic(&topics)?;
        for (_, added) in products(&args.bags) {
            ensure!(
                !topics.values().any(|topic| topic.channel.is_on(&added) && topic.messages > 0),
                "{} already has messages on {added}; choose another --output-topic",
                input.display()
            );
        }
        let has_transforms =
            topics.values().any(|t| t.channel.holds_transforms() && t.messages > 0);
        let topic = clouds.channel.topic.clone();
        Ok(Self { bag, output, args, topic, frames: clouds.messages, has_transforms })
    }

    pub fn run(&self, stream: &mut Stream, parameters: &Parameters) -> Result<()> {
        let clock = Instant::now();
        let products = products(&self.args.bags).into_iter();
        let mut output = Output {
            // Not `warn_once`: each bag of a folder gets its own warnings, in the same words.
            writer: BagWriter::create(self.output, &Hooks::default())?,
            products: products
                .map(|(product, topic)| (product, Channel::for_clouds(topic)))
                .collect(),
            cloud: Cloud::default(),
            bar: progress_bar(self.frames, "frames"),
            labelled: 0,
            refused: 0,
        };
        let from_tf = stream.settings().crop_box.is_some() && self.args.crop.extrinsics.is_none();
        let crop = from_tf
            .then(|| CropFromTf::new(&self.bag, &parameters.reference_frame, self.has_transforms));
        let mut frames = stream.in_flight();
        let copied = self.copy(crop, &mut frames, &mut output);
        let stopped = copied.and(destination::drain(&mut frames, &mut output)).err();

        let Output { writer, bar, labelled, refused, .. } = output;
        bar.finish_and_clear();
        if let Some(error) = stopped {
            // If writing is what failed, this fails too and nothing is left behind.
            let Ok(partial) = writer.finish_partial() else { return Err(error) };
            return Err(error.context(format!(
                "stopped after {labelled} of {} frames, which are in {}",
                self.frames,
                partial.display()
            )));
        }
        if labelled == 0 {
            bail!("no cloud on {} could be labelled; the warnings above say why", self.topic);
        }
        writer.finish()?;
        if labelled + refused < self.frames {
            let lost = self.frames - labelled - refused;
            log::warn!("{lost} frame(s) that the bag's index lists could not be read");
        }
        let seconds = clock.elapsed().as_secs_f64();
        Ok(print(format_args!(
            "{}: labelled {labelled} frame(s) of {}, refused {refused}, in {seconds:.1} s ({:.1} \
             frames/s)",
            self.output.display(),
            self.topic,
            labelled as f64 / seconds
        ))?)
    }

    fn copy(
        &self,
        mut crop: Option<CropFromTf>,
        frames: &mut InFlight<Rc<Message>>,
        output: &mut Output,
    ) -> Result<()> {
        for record in self.bag.records() {
            let record = record?;
            output.writer.write(&record)?;
            let Record::Message(message) = record else { continue };
            if let Some(crop) = &mut crop {
                crop.observe(&message);
            }
            if message.channel.topic != self.topic || !message.channel.holds_clouds() {
                continue;
            }
            let message = Rc::new(message);
            match message.cloud() {
                Ok((header, cloud)) => {
                    let to_box = match &mut crop {
                        Some(crop) => crop.for_frame(&header.frame_id)?,
                        None => self.args.crop.extrinsics,
                    };
                    destination::submit(
                        frames,
                        &cloud,
                        to_box.as_ref(),
                        Rc::clone(&message),
                        output,
                    )?;
                }
                Err(cause) => output.refused(Rc::clone(&message), &cause.to_string()),
            }
        }
        Ok(())
    }
}

struct Output {
    writer: BagWriter,
    products: Vec<(Product, Arc<Channel>)>,
    cloud: Cloud<'static>,
    bar: ProgressBar,
    labelled: u64,
    refused: u64,
}

impl Destination for Output {
    type Tag = Rc<Message>;

    fn labelled(&mut self, input: Rc<Message>, frame: &Segmentation) -> Result<()> {
        let (header, cloud) = input.cloud()?;
        for (product, channel) in &self.products {
            match product {
                Product::Segmentation => frame.write_segmentation(&mut self.cloud),
                Product::Visualization => frame.write_visualization(&mut self.cloud),
                Product::Filtered => frame.write_filtered(&cloud, &mut self.cloud)?,
            }
            self.writer.write(&Record::Message(input.with_cloud(channel, &header, &self.cloud)))?;
        }
        self.labelled += 1;
        self.bar.inc(1);
        Ok(())
    }

    fn refused(&mut self, input: Rc<Message>, cause: &str) {
        self.refused += 1;
        self.bar.inc(1);
        if self.refused <= MAX_REFUSALS_LOGGED {
            log::warn!(
                "copying without labels the cloud on {} recorded at {} ns: {cause}",
                input.channel.topic,
                input.log_time
            );
        }
    }
}
