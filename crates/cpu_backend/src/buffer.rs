//! Large buffers. They only grow, so a warm frame allocates none, and they come straight from the
//! operating system: aligned for any vector, in huge pages where allowed, and refused with an error
//! where the allocator would abort.

use std::ops::{Deref, DerefMut};

use frnet_core::{Error, Result};
use memmap2::MmapMut;

use crate::simd::padded;

#[derive(Default)]
pub struct Buffer(Option<MmapMut>);

impl Buffer {
    pub fn zeroed(values: usize) -> Result<Self> {
        let bytes = values.max(1).saturating_mul(size_of::<f32>());
        let map = MmapMut::map_anon(bytes).map_err(|error| {
            let megabytes = bytes >> 20;
            Error::Backend(format!(
                "cannot get {megabytes} MB of memory ({error}); free some, or use smaller clouds"
            ))
        })?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage); // Without them it is only slower.
        Ok(Self(Some(map)))
    }

    /// Grows to at least `values` values, and gives that many. Their contents are arbitrary.
    pub fn room(&mut self, values: usize) -> Result<&mut [f32]> {
        if self.len() < values {
            // Untouched pages cost nothing, and the margin spares a slightly larger frame a remap.
            *self = Self::zeroed(padded(values + values / 4))?;
        }
        Ok(&mut self[..values])
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_ref().map_or(&[], |map| bytemuck::cast_slice(map))
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        self.0.as_mut().map_or(&mut [], |map| bytemuck::cast_slice_mut(map))
    }
}

/// Takes the first `values` values off `rest`.
pub fn take<'a, T>(rest: &mut &'a mut [T], values: usize) -> &'a mut [T] {
    let (first, others) = std::mem::take(rest).split_at_mut(values);
    *rest = others;
    first
}
