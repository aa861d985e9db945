//! The clouds of any input, one after another.

use std::borrow::Cow;
use std::iter::{once, once_with};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use frnet_core::{AsSweep, Cloud, TransformBuffer, Transforms};

use crate::bag::{Bag, BagTransforms, Message};
use crate::error::{Context, ErrorKind, Result, error};
use crate::formats::{Stated, read_stated};
use crate::input::{InputKind, find_inputs};
use crate::options::ReadOptions;
use crate::ros::Header;

/// One cloud, and where it came from.
#[derive(Clone, Debug, Default)]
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
    /// What else its file says of them.
    pub stated: Stated,
}

impl Sweep {
    /// One that only the parameters place.
    pub fn new(name: String, cloud: Cloud<'static>) -> Self {
        Self { name, cloud, ..Self::default() }
    }

    /// Its bag's transforms, or none at all.
    pub fn transforms(&self) -> &dyn Transforms {
        static NONE: LazyLock<TransformBuffer> = LazyLock::new(TransformBuffer::default);
        self.transforms.as_ref().map_or(&*NONE, |transforms| transforms)
    }
}

impl AsSweep for Sweep {
    fn cloud(&self) -> Cow<'_, Cloud<'_>> {
        Cow::Borrowed(&self.cloud)
    }

    fn header(&self) -> Option<(Cow<'_, str>, i64)> {
        self.header.as_ref().map(|header| (header.frame_id.as_str().into(), header.stamp_ns()))
    }

    fn stated(&self) -> Stated {
        self.stated
    }
}

/// Reads each cloud of a file, a bag or a folder when it is asked for. After an error it goes on
/// with the next cloud that it can reach, unless it was cancelled. What a bag has lost is an error
/// after its last cloud.
pub fn sweeps(
    path: &Path,
    options: &ReadOptions,
) -> impl Iterator<Item = Result<Sweep>> + Send + use<> {
    let mut rest = Some(when_asked(path.to_owned(), options.clone()));
    std::iter::from_fn(move || {
        let next = rest.as_mut()?.next()?;
        rest.take_if(|_| next.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled));
        Some(next)
    })
}

type Sweeps = Box<dyn Iterator<Item = Result<Sweep>> + Send>;

fn when_asked(path: PathBuf, options: ReadOptions) -> Sweeps {
    let opened = move || open(&path, options).unwrap_or_else(|error| Box::new(once(Err(error))));
    Box::new(once_with(opened).flatten())
}

fn open(path: &Path, options: ReadOptions) -> Result<Sweeps> {
    options.hooks.check_cancelled()?;
    match InputKind::of(path)? {
        InputKind::Cloud => {
            let (name, (cloud, stated)) =
                (path.to_string_lossy().into(), read_stated(path, &options)?);
            Ok(Box::new(once(Ok(Sweep { name, cloud, stated, ..Sweep::default() }))))
        }
        InputKind::Bag => open_bag(path, &options),
        InputKind::Unreadable => Err(crate::unreadable::refusal(path)),
        InputKind::Folder => {
            let inputs = find_inputs(path, None, &options.hooks)?.into_iter();
            Ok(Box::new(inputs.flat_map(move |(path, _)| when_asked(path, options.clone()))))
        }
    }
}

/// The clouds of the topic that [`Bag::cloud_topic`] chooses, and then any loss.
fn open_bag(path: &Path, options: &ReadOptions) -> Result<Sweeps> {
    let bag = Bag::open(path, options)?;
    let topics = bag.topics()?;
    let topic = bag.cloud_topic(&topics)?.channel.topic.clone();
    let mut transforms =
        options.with_transforms.then(|| BagTransforms::new(&bag, &topics, &topic, &options.hooks));
    let bag_name = crate::files::shown(path);
    let lossy_name = bag_name.clone();
    let mut clouds = 0;
    let mut sweep_of = move |message: Message| {
        transforms.iter_mut().for_each(|transforms| transforms.observe(&message));
        if message.channel.topic != topic || !message.channel.holds_clouds() {
            return Ok(None);
        }
        let name = format!("{bag_name}, cloud {clouds}");
        clouds += 1;
        let (header, cloud) = message.owned_cloud().context(&name)?;
        let (header, topic) = (Some(header), Some(topic.clone()));
        Ok(Some(Sweep { header, topic, transforms: transforms.clone(), ..Sweep::new(name, cloud) }))
    };
    let sweeps = bag.messages().filter_map(move |read| read.and_then(&mut sweep_of).transpose());
    let losses = once_with(move || bag.losses()).filter(|losses| !losses.is_empty());
    Ok(Box::new(
        sweeps.chain(losses.map(move |it| Err(error!(Damaged, "{lossy_name}: lost {it}")))),
    ))
}
