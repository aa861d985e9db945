//! Finds the transform into the crop box's frame from a bag's `/tf_static` and `/tf`.

use std::collections::HashSet;

use anyhow::Result;
use frnet_core::{Transform, TransformTree};
use frnet_io::{Bag, Message};

use crate::console::warn_once;

/// Like the node, this takes the latest transform. Unlike the node it can look ahead, so clouds
/// recorded before their transforms are cropped too.
pub struct CropFromTf<'a> {
    bag: &'a Bag,
    box_frame: &'a str,
    has_transforms: bool,
    so_far: TransformTree,
    /// The first pose of every frame in the whole bag, read only if needed.
    ahead: Option<TransformTree>,
}

impl<'a> CropFromTf<'a> {
    pub fn new(bag: &'a Bag, box_frame: &'a str, has_transforms: bool) -> Self {
        let so_far = TransformTree::default();
        let ahead = (!has_transforms).then(TransformTree::default);
        Self { bag, box_frame, has_transforms, so_far, ahead }
    }

    pub fn observe(&mut self, message: &Message) {
        add_links(&mut self.so_far, message, |_| true);
    }

    pub fn for_frame(&mut self, frame: &str) -> Result<Option<Transform>> {
        let box_frame = self.box_frame;
        let transform = match self.so_far.lookup(frame, box_frame) {
            Some(transform) => Some(transform),
            None => self.look_ahead()?.lookup(frame, box_frame),
        };
        if transform.is_none() {
            let cause = match self.has_transforms {
                true => "the bag's /tf_static and /tf never join",
                false => "the bag has no /tf_static or /tf to join",
            };
            warn_once(&format!(
                "{cause} {frame:?} to {box_frame:?}, so its clouds stay uncropped; give \
                 --extrinsics to crop them, or --no-crop"
            ));
        }
        Ok(transform)
    }

    fn look_ahead(&mut self) -> Result<&TransformTree> {
        if self.ahead.is_none() {
            let mut tree = TransformTree::default();
            let mut children = HashSet::new();
            for message in self.bag.messages() {
                add_links(&mut tree, &message?, |child| children.insert(child.to_owned()));
            }
            self.ahead = Some(tree);
        }
        Ok(self.ahead.get_or_insert_default())
    }
}

fn add_links(tree: &mut TransformTree, message: &Message, mut wanted: impl FnMut(&str) -> bool) {
    let channel = &message.channel;
    if !channel.holds_transforms() {
        return;
    }
    let links = message.transforms();
    let mut sound = links.is_ok();
    for link in links.into_iter().flatten().filter(|link| wanted(&link.child)) {
        sound &= tree.set(&link.parent, &link.child, link.translation, link.rotation).is_ok();
    }
    if !sound {
        warn_once(&format!("ignoring malformed transforms on {}", channel.topic));
    }
}
