//! Any bytes, as a bag of any container: refused, or read alike twice with every loss declared.

#![no_main]

use frnet_io::{Bag, ReadOptions};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let bag = Bag::from_bytes("fuzzed", file, &ReadOptions::default());
    let Ok(topics) = bag.topics() else { return };
    let count = || bag.messages().try_fold(0, |count, message| message.map(|_| count + 1));
    let Ok(read) = count() else { return };
    let losses = bag.losses();
    let listed = topics.values().map(|topic| topic.messages).fold(0, u64::saturating_add);
    assert!(read >= listed || !losses.is_empty());
    assert_eq!(count(), Ok(read));
    assert_eq!(bag.losses(), losses);
    bag.metadata("frnet");
});
