//! Keeps a converted `/tf_static` whole for subscribers that join late.
//!
//! ROS 1 gives them the last message of every publisher. `ros2 bag play` is one publisher, and
//! keeps its last ten messages. So from the eleventh on, each repeats all the links so far.

use std::collections::BTreeMap;

use super::messages::{Link, decode_transforms, encode_transforms};

const PLAYER_DEPTH: u64 = 10;
/// Repeating links grows with the square of their number, so it stops after this many bytes.
const MAX_REPEATED_BYTES: usize = 256 << 20;
const MAX_LINKS: usize = 1 << 16;

#[derive(Default)]
pub struct StaticTransforms {
    topics: BTreeMap<String, SoFar>,
    links: usize,
    repeated_bytes: usize,
}

#[derive(Default)]
struct SoFar {
    by_child: BTreeMap<String, Link>,
    messages: u64,
}

impl StaticTransforms {
    /// Takes a topic's next message as CDR, and gives the one to write.
    pub fn accumulate(&mut self, topic: &str, message: Vec<u8>) -> Vec<u8> {
        if self.has_given_up() {
            return message;
        }
        let Ok(links) = decode_transforms("cdr", &message) else { return message };
        let so_far = self.topics.entry(topic.to_owned()).or_default();
        for link in links {
            self.links += usize::from(so_far.by_child.insert(link.child.clone(), link).is_none());
        }
        so_far.messages += 1;
        if so_far.messages <= PLAYER_DEPTH {
            return message;
        }
        let all = encode_transforms(so_far.by_child.values());
        self.repeated_bytes += all.len().saturating_sub(message.len());
        all
    }

    pub fn has_given_up(&self) -> bool {
        self.repeated_bytes > MAX_REPEATED_BYTES || self.links > MAX_LINKS
    }
}
