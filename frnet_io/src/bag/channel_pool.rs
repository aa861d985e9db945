//! One copy of each channel and definition of a bag, however many channels and splits repeat it.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::record::{Channel, Definition};
use crate::error::{Result, ensure};

/// A vehicle's bag with a thousand topics takes a few megabytes.
const MAX_BYTES: usize = 64 << 20;
/// Roughly what an entry in a map takes, beside its text.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub struct ChannelPool(Mutex<Pooled>);

#[derive(Default)]
struct Pooled {
    definitions: BTreeSet<Definition>,
    channels: BTreeSet<Arc<Channel>>,
    bytes: usize,
}

impl ChannelPool {
    pub fn definition(&self, bytes: &[u8]) -> Result<Definition> {
        check_size(bytes.len())?;
        let definition = Definition::new(bytes);
        let mut pool = self.0.lock();
        if let Some(known) = pool.definitions.get(&definition) {
            return Ok(known.clone());
        }
        pool.charge(ENTRY_BYTES + bytes.len())?;
        pool.definitions.insert(definition.clone());
        Ok(definition)
    }

    /// Call it once for each id of each file, since the id takes room even if the channel is known.
    pub fn channel(&self, channel: Channel) -> Result<Arc<Channel>> {
        let mut pool = self.0.lock();
        pool.charge(ENTRY_BYTES / 2)?;
        if let Some(known) = pool.channels.get(&channel) {
            return Ok(Arc::clone(known));
        }
        let Channel { topic, type_name, encoding, definition_encoding, metadata, .. } = &channel;
        let names = [topic, type_name, encoding, definition_encoding];
        let texts = names.into_iter().chain(metadata.keys()).chain(metadata.values());
        pool.charge(texts.map(|text| ENTRY_BYTES + text.len()).sum())?;
        let channel = Arc::new(channel);
        pool.channels.insert(Arc::clone(&channel));
        Ok(channel)
    }
}

impl Pooled {
    fn charge(&mut self, bytes: usize) -> Result<()> {
        check_size(self.bytes + bytes)?;
        self.bytes += bytes;
        Ok(())
    }
}

fn check_size(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= MAX_BYTES,
        TooLarge,
        "its topics and message definitions take more than {MAX_BYTES} bytes; it is damaged, or \
         has to be rewritten with fewer topics"
    );
    Ok(())
}
