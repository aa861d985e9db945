//! What the spin thread and the inference thread have in common.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::diagnostics::{Loss, Statuses};
use crate::ego_box::EgoBox;
use crate::locking::lock;
use crate::native_cloud::InputCloud;
use crate::queue::Queue;

pub struct Shared {
    pub queue: Queue<Arrival>,
    pub ego_box: Option<EgoBox>,
    pub statuses: Mutex<Statuses>,
    pub max_age: Option<Duration>,
}

pub struct Arrival {
    pub cloud: InputCloud,
    pub time: Instant,
}

impl Shared {
    pub fn receive(&self, cloud: InputCloud) {
        let time = Instant::now();
        lock(&self.statuses).frames.received(time);
        if self.queue.push(Arrival { cloud, time }).is_some() {
            let reason = "Dropping clouds that arrive faster than they are labelled; \
                          for replay, raise queue_depth or lower the rate";
            lock(&self.statuses).frames.lost(Loss::Superseded, reason, time);
        }
    }
}
