//! Counts the messages that were sent and never arrived, from their sequence numbers.

use std::collections::VecDeque;

use crate::rcl_hooks::Origin;

/// A driver that restarts is a new publisher, so old ones must be forgotten.
const MAX_PUBLISHERS: usize = 16;

/// The latest message of each publisher, most recent last.
#[derive(Default)]
pub struct Sequences(VecDeque<Origin>);

impl Sequences {
    /// What a publisher sent before its first message to us may predate the subscription.
    pub fn missing_before(&mut self, origin: Origin) -> u64 {
        let known = self.0.iter().position(|latest| latest.publisher == origin.publisher);
        let missing = known.and_then(|index| self.0.remove(index)).map_or(0, |latest| {
            origin.sequence_number.saturating_sub(latest.sequence_number).saturating_sub(1)
        });
        self.0.push_back(origin);
        if self.0.len() > MAX_PUBLISHERS {
            self.0.pop_front();
        }
        missing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_counted_for_each_publisher_from_its_first_message() {
        let mut sequences = Sequences::default();
        let missing = [(1, 40), (2, 7), (1, 41), (2, 10), (1, 43)].map(|(id, sequence_number)| {
            sequences.missing_before(Origin { publisher: vec![id], sequence_number })
        });
        assert_eq!(missing, [0, 0, 0, 2, 1]);
    }
}
