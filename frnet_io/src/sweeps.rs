//! The clouds of any input, one after another.

use std::path::{Path, PathBuf};

use frnet_core::Cloud;

use crate::bag::{Bag, Message};
use crate::error::{Context, ErrorKind, Result};
use crate::formats::read_cloud;
use crate::input::{InputKind, find_inputs};
use crate::options::ReadOptions;
use crate::ros::Header;

/// One cloud, and where it came from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// For messages: the file's path, or the bag's path and the cloud's number.
    pub name: String,
    /// The time and the frame, if it came from a bag.
    pub header: Option<Header>,
    /// The points, with all of their fields.
    pub cloud: Cloud<'static>,
}

/// Reads each cloud of a file, a bag or a folder when it is asked for. After an error it goes on
/// with the next cloud that it can reach, unless it was cancelled.
pub fn sweeps(
    path: &Path,
    options: &ReadOptions,
) -> impl Iterator<Item = Result<Sweep>> + Send + use<> {
    Sweeps { options: options.clone(), waiting: vec![path.to_owned()], open_bag: None }
}

struct Sweeps {
    options: ReadOptions,
    /// The inputs that are not opened yet, with the next one last.
    waiting: Vec<PathBuf>,
    open_bag: Option<Box<dyn Iterator<Item = Result<Sweep>> + Send>>,
}

impl Sweeps {
    fn advance(&mut self) -> Result<Option<Sweep>> {
        loop {
            if let Some(sweep) = self.open_bag.as_mut().and_then(Iterator::next) {
                return sweep.map(Some);
            }
            let Some(path) = self.waiting.pop() else { return Ok(None) };
            self.options.hooks.check_cancelled()?;
            match InputKind::of(&path)? {
                InputKind::Cloud => {
                    let cloud = read_cloud(&path, &self.options)?;
                    let name = path.to_string_lossy().into_owned();
                    return Ok(Some(Sweep { name, header: None, cloud }));
                }
                InputKind::Bag => {
                    self.open_bag = Some(Box::new(Bag::open(&path, &self.options)?.sweeps()?));
                }
                InputKind::Folder => {
                    let inputs = find_inputs(&path, None, &self.options.hooks)?;
                    self.waiting.extend(inputs.into_iter().rev().map(|(path, _)| path));
                }
            }
        }
    }
}

impl Iterator for Sweeps {
    type Item = Result<Sweep>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance();
        if next.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
            self.waiting.clear();
            self.open_bag = None;
        }
        next.transpose()
    }
}

impl Bag {
    /// The clouds of the topic that [`Bag::cloud_topic`] chooses.
    pub fn sweeps(&self) -> Result<impl Iterator<Item = Result<Sweep>> + Send + use<>> {
        let topic = self.cloud_topic(&self.topics()?)?.channel.topic.clone();
        let bag_name = crate::files::shown(self.path());
        let is_wanted = move |message: &Message| {
            message.channel.topic == topic && message.channel.holds_clouds()
        };
        let wanted = self.messages().filter(move |read| read.as_ref().map_or(true, &is_wanted));
        Ok(wanted.enumerate().map(move |(index, message)| {
            let message = message?;
            let name = format!("{bag_name}, cloud {index}");
            let (header, cloud) = message.cloud().context(&name)?;
            let cloud = owned(cloud);
            Ok(Sweep { name, header: Some(header), cloud })
        }))
    }
}

fn owned(cloud: Cloud) -> Cloud<'static> {
    let Cloud { fields, width, height, point_step, row_step, is_bigendian, is_dense, data } = cloud;
    let data = data.into_owned().into();
    Cloud { fields, width, height, point_step, row_step, is_bigendian, is_dense, data }
}
