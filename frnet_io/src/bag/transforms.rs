//! A bag's transforms, looked up by their stamps and not by their order in the file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use frnet_core::{MissingTransform, Pose, StampedTransform, TransformBuffer, Transforms};

use super::namespaces::{Owners, namespace_of, nearest};
use super::{Bag, Message, Topic};
use crate::error::Error;
use crate::options::Hooks;
use crate::printable;
use crate::ros::Link;

/// The transforms on a bag's `/tf_static` and `/tf`, for a caller that reads its messages in turn.
/// Each frame comes from the namespace that is nearest to the clouds' topic.
///
/// Static transforms that have been observed answer at once. Any other lookup first reads the whole
/// bag's transforms, once. A clone is cheap, and goes on answering as of the last message observed.
#[derive(Clone)]
pub struct BagTransforms {
    /// `None` if it has no transforms of its own.
    bag: Option<Bag>,
    /// The static ones of an earlier split.
    inherited: Vec<Link>,
    choice: Arc<Choice>,
    hooks: Hooks,
    /// What a node would know by now.
    so_far: Arc<TransformBuffer>,
    observed: usize,
    /// Shared with the clones that have observed the same static transforms.
    whole_bag: Arc<OnceLock<WholeBag>>,
}

impl std::fmt::Debug for BagTransforms {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("BagTransforms").finish_non_exhaustive()
    }
}

#[derive(Clone)]
struct WholeBag {
    all_times: TransformBuffer,
    /// Each frame's first pose, which stands in for the latest until there is one.
    first: TransformBuffer,
}

/// Which transforms are those of the clouds' robot.
#[derive(Default)]
struct Choice {
    /// Each with how near it is.
    namespaces: BTreeMap<String, usize>,
    /// `None` unless there are several of those.
    owners: Option<Owners>,
    conflict: Option<Error>,
}

impl Choice {
    /// With several namespaces, this reads the whole bag to see which publishes what.
    fn new(
        bag: &Bag,
        namespaces: BTreeMap<String, usize>,
        inherited: &[(String, Link)],
        cloud_topic: &str,
    ) -> Self {
        if namespaces.len() < 2 {
            return Self { namespaces, ..Self::default() };
        }
        let mut owners = Owners::default();
        let mut add = |namespace: &str, link: &Link, is_static| {
            namespaces
                .get(namespace)
                .into_iter()
                .for_each(|&it| owners.add(namespace, it, link, is_static));
        };
        inherited.iter().for_each(|(namespace, link)| add(namespace, link, true));
        let mut frame = None;
        for message in bag.messages().map_while(Result::ok) {
            let channel = &message.channel;
            if channel.holds_transforms() {
                for link in message.transforms().unwrap_or_default() {
                    add(namespace_of(&channel.topic), &link, channel.holds_static_transforms());
                }
            } else if frame.is_none() && channel.topic == cloud_topic {
                frame = message.cloud().ok().map(|(header, _)| header.frame_id);
            }
        }
        let conflict = frame.and_then(|frame| owners.conflict(&frame, cloud_topic));
        Self { namespaces, owners: Some(owners), conflict }
    }

    fn takes(&self, namespace: &str, link: &Link) -> bool {
        self.namespaces.contains_key(namespace)
            && self.owners.as_ref().is_none_or(|owners| owners.is_owner(namespace, link))
    }

    /// False if the message cannot be decoded.
    fn for_each(&self, message: &Message, mut take: impl FnMut(&StampedTransform)) -> bool {
        let Ok(links) = message.transforms() else { return false };
        let is_static = message.channel.holds_static_transforms();
        let taken =
            links.iter().filter(|link| self.takes(namespace_of(&message.channel.topic), link));
        taken.for_each(|link| take(&stamped(link, is_static)));
        true
    }
}

fn namespaces_in(topics: &BTreeMap<String, Topic>) -> BTreeSet<&str> {
    let used = topics.iter().filter(|(_, it)| it.channel.holds_transforms() && it.messages > 0);
    used.map(|(name, _)| namespace_of(name)).collect()
}

impl BagTransforms {
    /// For the clouds on `cloud_topic`, which is among the bag's `topics`. Transforms that tf2 would
    /// ignore are reported to `hooks`.
    pub fn new(
        bag: &Bag,
        topics: &BTreeMap<String, Topic>,
        cloud_topic: &str,
        hooks: &Hooks,
    ) -> Self {
        let mut inherited = bag.inherited_transforms();
        let own = namespaces_in(topics);
        let all = own.iter().copied().chain(inherited.iter().map(|(namespace, _)| &**namespace));
        let choice =
            Choice::new(bag, nearest(all.collect(), cloud_topic, topics), &inherited, cloud_topic);
        inherited.retain(|(namespace, link)| choice.takes(namespace, link));
        let inherited = Vec::from_iter(inherited.into_iter().map(|(_, link)| link));
        Self {
            bag: own.iter().any(|&it| choice.namespaces.contains_key(it)).then(|| bag.clone()),
            choice: Arc::new(choice),
            hooks: hooks.without_repeats(),
            so_far: Arc::new(with_static(TransformBuffer::default(), &inherited)),
            inherited,
            observed: 0,
            whole_bag: Arc::default(),
        }
    }

    /// Whether the clouds on another topic have the same transforms, so that this serves them too.
    pub fn serves(&self, other: &Self) -> bool {
        self.choice.namespaces == other.choice.namespaces
    }

    /// The error if equally near namespaces disagree on the clouds' frame, or on one above it.
    /// Either way, no lookup goes through a frame that they disagree on.
    pub fn conflict(&self) -> Option<&Error> {
        self.choice.conflict.as_ref()
    }

    /// Whether the bag has no transforms at all.
    pub fn is_empty(&self) -> bool {
        self.bag.is_none() && self.inherited.is_empty()
    }

    /// Takes each of [`Bag::messages`] in turn, since a static transform holds until the next one.
    pub fn observe(&mut self, message: &Message) {
        if !message.channel.holds_transforms() {
            return;
        }
        self.observed += 1;
        let is_sound = self.choice.for_each(message, |transform| {
            if self.so_far.has_static(transform) {
                return;
            }
            if let Err(ignored) = Arc::make_mut(&mut self.so_far).insert(transform) {
                self.hooks.warn(&ignored.to_string());
            } else if transform.stamp_ns.is_none()
                && let Some(whole_bag) = Arc::make_mut(&mut self.whole_bag).get_mut()
            {
                whole_bag.all_times.insert(transform).ok();
            }
        });
        if !is_sound {
            self.hooks.warn(&format!(
                "ignoring malformed transforms on {}",
                printable(&message.channel.topic)
            ));
        }
    }

    /// Faults are passed over here, since the caller's own reading meets and reports them.
    fn read_whole_bag(&self) -> WholeBag {
        let mut all_times = with_static(TransformBuffer::for_all_times(), &self.inherited);
        let mut first = with_static(TransformBuffer::default(), &self.inherited);
        let messages = self.bag.iter().flat_map(Bag::messages).map_while(Result::ok);
        for (index, message) in
            messages.filter(|message| message.channel.holds_transforms()).enumerate()
        {
            self.choice.for_each(&message, |transform| {
                let is_first = !first.has_pose_of(transform.child);
                if is_first {
                    first.insert(transform).ok();
                }
                if is_first || transform.stamp_ns.is_some() || index < self.observed {
                    all_times.insert(transform).ok();
                }
            });
        }
        if all_times.was_thinned() {
            self.hooks.warn(
                "the bag has over a million transforms, so some are skipped and poses are \
                 interpolated over longer spans; label its splits one by one to use them all",
            );
        }
        WholeBag { all_times, first }
    }

    fn whole_bag(&self) -> &WholeBag {
        self.whole_bag.get_or_init(|| self.read_whole_bag())
    }
}

impl Transforms for BagTransforms {
    fn at(&self, from: &str, to: &str, stamp_ns: i64) -> Result<Pose, MissingTransform> {
        if stamp_ns == 0 || self.so_far.is_static(from, to) {
            return self.so_far.at(from, to, 0).or_else(|_| self.whole_bag().first.at(from, to, 0));
        }
        self.whole_bag().all_times.at(from, to, stamp_ns)
    }

    fn dispute(&self) -> Option<String> {
        self.conflict().map(Error::to_string)
    }

    fn frames(&self) -> Vec<String> {
        let known = Some(self.so_far.frames()).filter(|frames| !frames.is_empty());
        known.unwrap_or_else(|| self.whole_bag().first.frames())
    }
}

fn with_static(mut buffer: TransformBuffer, links: &[Link]) -> TransformBuffer {
    for link in links {
        buffer.insert(&stamped(link, true)).ok();
    }
    buffer
}

fn stamped(link: &Link, is_static: bool) -> StampedTransform<'_> {
    StampedTransform {
        parent: &link.parent,
        child: &link.child,
        stamp_ns: (!is_static).then_some(link.stamp_ns),
        translation: link.translation,
        rotation: link.rotation,
    }
}
