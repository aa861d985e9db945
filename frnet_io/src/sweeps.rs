//! The clouds of any input, one after another.

use std::path::{Path, PathBuf};

use frnet_core::Cloud;

use crate::bag::{Bag, BagTransforms, Message};
use crate::error::{Context, Error, ErrorKind, Result, error};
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
    /// Its topic, if it came from a bag.
    pub topic: Option<String>,
    /// Its bag's transforms as of this cloud, if [`ReadOptions::with_transforms`] is set.
    pub transforms: Option<BagTransforms>,
    /// The points, with all of their fields.
    pub cloud: Cloud<'static>,
}

/// Reads each cloud of a file, a bag or a folder when it is asked for. After an error it goes on
/// with the next cloud that it can reach, unless it was cancelled. What a bag has lost is an error
/// after its last cloud.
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
                    return Ok(Some(Sweep {
                        name,
                        header: None,
                        topic: None,
                        transforms: None,
                        cloud,
                    }));
                }
                InputKind::Bag => {
                    let bag = Bag::open(&path, &self.options)?;
                    let transforms = match self.options.with_transforms {
                        true => Some(BagTransforms::new(&bag, &bag.topics()?, &self.options.hooks)),
                        false => None,
                    };
                    let sweeps = bag.sweeps_with(transforms)?;
                    let loss = std::iter::once_with(move || loss_of(&bag)).flatten().map(Err);
                    self.open_bag = Some(Box::new(sweeps.chain(loss)));
                }
                InputKind::Unreadable => return Err(crate::unreadable::refusal(&path)),
                InputKind::Folder => {
                    let inputs = find_inputs(&path, None, &self.options.hooks)?;
                    self.waiting.extend(inputs.into_iter().rev().map(|(path, _)| path));
                }
            }
        }
    }
}

/// For a bag that has been read to its end.
fn loss_of(bag: &Bag) -> Option<Error> {
    let losses = bag.losses();
    (!losses.is_empty()).then(|| error!(Damaged, "{}: lost {losses}", bag.path().display()))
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
        self.sweeps_with(None)
    }

    fn sweeps_with(
        &self,
        mut transforms: Option<BagTransforms>,
    ) -> Result<impl Iterator<Item = Result<Sweep>> + Send + use<>> {
        let topic = self.cloud_topic(&self.topics()?)?.channel.topic.clone();
        let bag_name = crate::files::shown(self.path());
        let mut clouds = 0;
        let mut sweep_of = move |message: Message| {
            if let Some(transforms) = &mut transforms {
                transforms.observe(&message);
            }
            if message.channel.topic != topic || !message.channel.holds_clouds() {
                return Ok(None);
            }
            let name = format!("{bag_name}, cloud {clouds}");
            clouds += 1;
            let (header, cloud) = message.cloud().context(&name)?;
            Ok(Some(Sweep {
                name,
                header: Some(header),
                topic: Some(topic.clone()),
                transforms: transforms.clone(),
                cloud: owned(cloud),
            }))
        };
        Ok(self.messages().filter_map(move |read| read.and_then(&mut sweep_of).transpose()))
    }
}

fn owned(cloud: Cloud) -> Cloud<'static> {
    let Cloud { fields, width, height, point_step, row_step, is_bigendian, is_dense, data } = cloud;
    let data = data.into_owned().into();
    Cloud { fields, width, height, point_step, row_step, is_bigendian, is_dense, data }
}
