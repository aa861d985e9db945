//! A copy of the bag, with the node's clouds after each cloud that was labelled.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use frnet_core::{Cloud, Segmentation};
use frnet_io::{Bag, BagWriter, Channel, Hooks, Record, Topic};

use super::super::args::Args;
use super::super::request::Request;
use super::super::work::Item;
use super::sink::{BagCloud, Sink};
use crate::counts::FrameCounts;
use crate::output::refuse_to_replace;
use crate::provenance::{self, Provenance};

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Segmentation,
    Visualization,
    Filtered,
}

/// The clouds to add, each with its topic.
fn products(args: &Args) -> Vec<(Product, String)> {
    let topic = args.bags.output_topic_or_default();
    let namespace = topic.strip_suffix("/segmentation").unwrap_or(topic);
    let mut products = vec![(Product::Segmentation, topic.to_owned())];
    if args.bags.visualization {
        products.push((Product::Visualization, format!("{namespace}/visualization")));
    }
    if args.points.filtered {
        products.push((Product::Filtered, format!("{namespace}/filtered")));
    }
    products
}

pub struct BagCopy {
    writer: BagWriter,
    path: PathBuf,
    products: Vec<(Product, Arc<Channel>)>,
    /// Reused between frames, to avoid allocating.
    cloud: Cloud<'static>,
}

impl BagCopy {
    /// Fails if the copy would replace a file of the input, or add to one of its topics.
    pub fn check(
        request: &Request,
        item: &Item,
        bag: &Bag,
        topics: &BTreeMap<String, Topic>,
    ) -> Result<()> {
        for file in bag.files() {
            refuse_to_replace(file, &item.output)?;
            refuse_to_replace(file, &BagWriter::partial_name(&item.output))?;
        }
        for (_, added) in products(&request.args) {
            ensure!(
                !topics.values().any(|topic| topic.channel.is_on(&added) && topic.messages > 0),
                "{} already has messages on {added}; choose another --output-topic",
                item.input.display()
            );
        }
        Ok(())
    }

    pub fn create(request: &Request, item: &Item) -> Result<Self> {
        let products = products(&request.args).into_iter();
        Ok(Self {
            writer: BagWriter::create(&item.output, &Hooks::default())?,
            path: item.output.clone(),
            products: products
                .map(|(product, topic)| (product, Channel::for_clouds(topic)))
                .collect(),
            cloud: Cloud::default(),
        })
    }
}

impl Sink for BagCopy {
    fn copy(&mut self, record: &Record) -> Result<()> {
        Ok(self.writer.write(record)?)
    }

    fn write(
        &mut self,
        input: &BagCloud,
        frame: Option<&Segmentation>,
        _: &FrameCounts,
    ) -> Result<()> {
        let frame = frame.context("--use-labels writes files, not a bag")?;
        // All are built before any is written, so that a refused cloud adds nothing.
        let mut messages = Vec::new();
        for (product, channel) in &self.products {
            match product {
                Product::Segmentation => frame.write_labelled(&input.cloud, &mut self.cloud)?,
                Product::Visualization => frame.write_visualization(&mut self.cloud),
                Product::Filtered => frame.write_filtered(&input.cloud, &mut self.cloud)?,
            }
            messages.push(input.message.with_cloud(channel, &input.header, &self.cloud));
        }
        messages.into_iter().try_for_each(|message| self.copy(&Record::Message(message)))
    }

    fn finish(mut self: Box<Self>, provenance: Provenance) -> Result<PathBuf> {
        let is_partial = provenance.partial;
        let input_name = provenance.input.name.clone();
        provenance::attach_to_bag(&mut self.writer, provenance)?;
        if is_partial {
            return Ok(self.writer.finish_partial()?);
        }
        self.writer.finish()?;
        // What an interrupted run saved of this input is now part of the whole.
        let partial = BagWriter::partial_name(&self.path);
        if provenance::read(&partial).is_some_and(|old| old.partial && old.input.name == input_name)
        {
            std::fs::remove_file(partial).ok();
        }
        Ok(self.path)
    }
}
