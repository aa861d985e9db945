//! Copies a bag, adding the node's clouds for every frame of one topic.

use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use frnet_core::{Cloud, Parameters, Pipeline, Segmentation};
use indicatif::ProgressBar;

use super::Args;
use super::crop::CropFromTf;
use super::overlap::{Destination, Overlap};
use crate::bag::{Bag, BagWriter, Channel, Message, Record};
use crate::console::{print, progress_bar};
use crate::input::{cloud_topic, same_topic};
use crate::output::refuse_to_replace;
use crate::ros::{self, Header};

/// Refused clouds beyond this many are only counted.
const MAX_REFUSALS_LOGGED: u64 = 10;

#[derive(clap::Args)]
#[group(id = "bags")]
#[command(next_help_heading = "Bags")]
pub struct Options {
    /// The topic of the segmentation cloud; the other two go beside it
    #[arg(long, value_name = "TOPIC", default_value = "/lidar_frnet/segmentation")]
    #[arg(value_parser = parse_topic)]
    output_topic: String,
    /// Add the filtered cloud too
    #[arg(long)]
    filtered: bool,
    /// Add the coloured cloud too
    #[arg(long, alias = "visualisation")]
    visualization: bool,
}

fn parse_topic(text: &str) -> Result<String, &'static str> {
    let name = text.strip_prefix('/').unwrap_or(text);
    let legal = |part: &str| {
        part.starts_with(|c: char| !c.is_ascii_digit())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match name.split('/').all(legal) {
        true => Ok(format!("/{name}")),
        false => Err("give a ROS topic name: letters, digits and _ between slashes"),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Segmentation,
    Visualization,
    Filtered,
}

impl Options {
    fn products(&self) -> Vec<(Product, String)> {
        let beside = |name| match self.output_topic.strip_suffix("/segmentation") {
            Some(namespace) => format!("{namespace}/{name}"),
            None => format!("{}/{name}", self.output_topic),
        };
        let mut products = vec![(Product::Segmentation, self.output_topic.clone())];
        products
            .extend(self.visualization.then(|| (Product::Visualization, beside("visualization"))));
        products.extend(self.filtered.then(|| (Product::Filtered, beside("filtered"))));
        products
    }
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
        let bag = Bag::open(input)?;
        for file in bag.files() {
            refuse_to_replace(file, output)?;
            refuse_to_replace(file, &BagWriter::partial_name(output))?;
        }
        let topics = bag.topics()?;
        let clouds = cloud_topic(input, &topics, &args.reading)?;
        for (_, added) in args.bags.products() {
            ensure!(
                !topics.iter().any(|(name, topic)| same_topic(name, &added) && topic.messages > 0),
                "{} already has messages on {added}; choose another --output-topic",
                input.display()
            );
        }
        let has_transforms =
            topics.values().any(|t| t.channel.holds_transforms() && t.messages > 0);
        let (topic, frames) = (clouds.channel.topic.clone(), clouds.messages);
        Ok(Self { bag, output, args, topic, frames, has_transforms })
    }

    pub fn run(&self, pipeline: &mut Pipeline, parameters: &Parameters) -> Result<()> {
        let clock = Instant::now();
        let products = self.args.bags.products().into_iter();
        let mut output = Output {
            writer: BagWriter::create(self.output)?,
            products: products.map(|(product, topic)| (product, cloud_channel(topic))).collect(),
            cloud: Cloud::default(),
            bar: progress_bar(self.frames, "frames"),
            labelled: 0,
            refused: 0,
        };
        let from_tf = pipeline.settings().crop_box.is_some() && self.args.crop.extrinsics.is_none();
        let crop = from_tf
            .then(|| CropFromTf::new(&self.bag, &parameters.reference_frame, self.has_transforms));
        let mut overlap = Overlap::new(pipeline);
        let copied = self.copy(crop, &mut overlap, &mut output);
        let stopped = copied.and(overlap.drain(&mut output)).err();

        let Output { writer, bar, labelled, refused, .. } = output;
        bar.finish_and_clear();
        if let Some(error) = stopped {
            // If writing is what failed, this fails too and nothing is left behind.
            let Ok(partial) = writer.finish_partial() else { return Err(error) };
            let (frames, partial) = (self.frames, partial.display());
            return Err(error.context(format!(
                "stopped after {labelled} of {frames} frames, which are in {partial}"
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
        overlap: &mut Overlap<Output>,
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
            match decode(&message) {
                Ok((header, cloud)) => {
                    let to_box = match &mut crop {
                        Some(crop) => crop.for_frame(&header.frame_id)?,
                        None => self.args.crop.extrinsics,
                    };
                    overlap.submit(&cloud, to_box.as_ref(), Rc::clone(&message), output)?;
                }
                Err(cause) => output.refused(Rc::clone(&message), &cause.to_string()),
            }
        }
        Ok(())
    }
}

fn decode(message: &Message) -> Result<(Header, Cloud<'_>)> {
    ros::decode_cloud(&message.channel.encoding, &message.data)
}

/// The writer supplies the standard definition.
fn cloud_channel(topic: String) -> Rc<Channel> {
    let type_name = ros::long_name(ros::POINT_CLOUD);
    Rc::new(Channel { topic, type_name, encoding: "cdr".into(), ..Channel::default() })
}

struct Output {
    writer: BagWriter,
    products: Vec<(Product, Rc<Channel>)>,
    cloud: Cloud<'static>,
    bar: ProgressBar,
    labelled: u64,
    refused: u64,
}

impl Destination for Output {
    type Ticket = Rc<Message>;

    fn labelled(&mut self, input: Rc<Message>, frame: &Segmentation) -> Result<()> {
        let (header, cloud) = decode(&input)?;
        for (product, channel) in &self.products {
            match product {
                Product::Segmentation => frame.write_segmentation(&mut self.cloud),
                Product::Visualization => frame.write_visualization(&mut self.cloud),
                Product::Filtered => frame.write_filtered(&cloud, &mut self.cloud)?,
            }
            let (channel, data) = (Rc::clone(channel), ros::encode_cloud(&header, &self.cloud));
            self.writer.write(&Record::Message(Message { channel, data, ..*input }))?;
        }
        self.labelled += 1;
        self.bar.inc(1);
        Ok(())
    }

    fn refused(&mut self, input: Rc<Message>, cause: &str) {
        self.refused += 1;
        self.bar.inc(1);
        if self.refused <= MAX_REFUSALS_LOGGED {
            let (topic, time) = (&input.channel.topic, input.log_time);
            log::warn!(
                "copying without labels the cloud on {topic} recorded at {time} ns: {cause}"
            );
        }
    }
}
