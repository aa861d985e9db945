//! A bag's transforms, looked up by their stamps and not by their order in the file.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use frnet_core::{MissingTransform, Pose, StampedTransform, TransformBuffer, Transforms};

use super::{Bag, Message, Topic};
use crate::options::Hooks;
use crate::printable;
use crate::ros::Link;

/// The transforms on a bag's `/tf_static` and `/tf`, for a caller that reads its messages in turn.
///
/// Static transforms that have been observed answer at once. Any other lookup first reads the whole
/// bag's transforms, once. A clone is cheap, and goes on answering as of the last message observed.
#[derive(Clone)]
pub struct BagTransforms {
    /// `None` if it has no transforms of its own.
    bag: Option<Bag>,
    /// The static ones of an earlier split.
    inherited: Vec<Link>,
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

impl BagTransforms {
    /// `topics` are the bag's. Transforms that tf2 would ignore are reported to `hooks`.
    pub fn new(bag: &Bag, topics: &BTreeMap<String, Topic>, hooks: &Hooks) -> Self {
        let has_any =
            topics.values().any(|topic| topic.channel.holds_transforms() && topic.messages > 0);
        let inherited = bag.inherited_transforms();
        Self {
            bag: has_any.then(|| bag.clone()),
            hooks: hooks.without_repeats(),
            so_far: Arc::new(with_static(TransformBuffer::default(), &inherited)),
            inherited,
            observed: 0,
            whole_bag: Arc::default(),
        }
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
        let is_sound = for_each_transform(message, |transform| {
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
            for_each_transform(&message, |transform| {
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
}

/// False if the message cannot be decoded.
fn for_each_transform(message: &Message, mut take: impl FnMut(&StampedTransform)) -> bool {
    let Ok(links) = message.transforms() else { return false };
    let is_static = message.channel.holds_static_transforms();
    links.iter().for_each(|link| take(&stamped(link, is_static)));
    true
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
