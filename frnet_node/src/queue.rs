//! The hand-over from the spin thread to the inference thread.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};

use crate::locking::lock;

/// Holds the newest `depth` items, so a node slower than its sensor never works on a backlog.
pub struct Queue<T> {
    depth: usize,
    /// `None` once closed.
    items: Mutex<Option<VecDeque<T>>>,
    changed: Condvar,
}

impl<T> Queue<T> {
    pub fn new(depth: usize) -> Self {
        Self { depth, items: Mutex::new(Some(VecDeque::new())), changed: Condvar::new() }
    }

    /// Adds an item, and returns the one that had to go to make room.
    pub fn push(&self, item: T) -> Option<T> {
        let mut guard = lock(&self.items);
        let Some(items) = guard.as_mut() else { return Some(item) };
        items.push_back(item);
        self.changed.notify_one();
        if items.len() > self.depth { items.pop_front() } else { None }
    }

    pub fn try_pop(&self) -> Option<T> {
        lock(&self.items).as_mut()?.pop_front()
    }

    /// Waits for the oldest item; `None` once closed.
    pub fn pop(&self) -> Option<T> {
        let is_empty =
            |items: &mut Option<VecDeque<T>>| items.as_ref().is_some_and(|i| i.is_empty());
        self.changed.wait_while(lock(&self.items), is_empty).ok()?.as_mut()?.pop_front()
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.items).is_none()
    }

    /// Discards what waits, and wakes the consumer.
    pub fn close(&self) {
        *lock(&self.items) = None;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_item_makes_room() {
        let queue = Queue::new(2);
        assert_eq!([1, 2, 3].map(|item| queue.push(item)), [None, None, Some(1)]);
        assert_eq!([queue.pop(), queue.try_pop(), queue.try_pop()], [Some(2), Some(3), None]);
    }

    #[test]
    fn closing_wakes_the_consumer() {
        let queue = Queue::<u8>::new(1);
        std::thread::scope(|scope| {
            let consumer = scope.spawn(|| queue.pop());
            queue.close();
            assert_eq!(consumer.join().unwrap(), None);
        });
    }
}
