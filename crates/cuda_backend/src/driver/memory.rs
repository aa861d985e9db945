//! Memory on the card, pinned memory on the host, and copies between them.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use cudarc::driver::sys::{self, CUresult};

use super::{Gpu, Handle, Lane};
use crate::Error;

/// In the card's memory. 0 stands for none.
pub type Address = u64;

pub struct DeviceMemory {
    gpu: Arc<Gpu>,
    address: Address,
    bytes: usize,
}

impl DeviceMemory {
    pub fn new(gpu: &Arc<Gpu>, bytes: usize) -> Result<Self, Error> {
        // SAFETY: it writes only the value that it is given.
        let address = gpu.create("cuMemAlloc", |to| unsafe { sys::cuMemAlloc_v2(to, bytes) })?;
        gpu.allocated_bytes.fetch_add(bytes, SeqCst);
        Ok(Self { gpu: gpu.clone(), address, bytes })
    }

    pub fn holding<T: bytemuck::Pod>(gpu: &Arc<Gpu>, values: &[T]) -> Result<Self, Error> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let memory = Self::new(gpu, bytes.len())?;
        // On our own stream, which would not wait for a copy that names none.
        // SAFETY: the values are not let go of before the copy is done, or the card is lost.
        gpu.queue("cuMemcpyHtoDAsync", Lane::Work, |stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(memory.address, bytes.as_ptr().cast(), bytes.len(), stream)
        })?;
        gpu.settle().map(|()| memory)
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// Queues a copy of some bytes of `source` to the start of this.
    pub fn copy_from(&self, source: &Self, range: std::ops::Range<usize>) -> Result<(), Error> {
        assert!(range.end <= source.bytes && range.len() <= self.bytes);
        let (to, from) = (self.address, source.address + range.start as u64);
        // SAFETY: both ranges were checked, and neither is freed before the stream is empty.
        self.gpu.queue("cuMemcpyDtoDAsync", Lane::Work, |stream| unsafe {
            sys::cuMemcpyDtoDAsync_v2(to, from, range.len(), stream)
        })
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: `release` waits for the work that may use it.
        self.gpu.release("cuMemFree", || unsafe { sys::cuMemFree_v2(self.address) });
        self.gpu.allocated_bytes.fetch_sub(self.bytes, SeqCst);
    }
}

/// Words that the card copies while the host goes on. The owner must wait for a copy before it
/// touches them again.
pub struct PinnedMemory {
    gpu: Arc<Gpu>,
    start: Handle<u32>,
    words: usize,
}

impl PinnedMemory {
    pub fn new(gpu: &Arc<Gpu>, words: usize) -> Result<Self, Error> {
        // No flag, since write-combined memory is slow to read.
        // SAFETY: it writes only the value that it is given.
        let start =
            gpu.create("cuMemHostAlloc", |to| unsafe { sys::cuMemHostAlloc(to, 4 * words, 0) })?;
        // SAFETY: it has just been allocated, with this size.
        unsafe { start.cast::<u32>().write_bytes(0, words) };
        Ok(Self { gpu: gpu.clone(), start: Handle(start.cast()), words })
    }

    pub fn words(&self) -> &[u32] {
        // SAFETY: they are ours until we are dropped, and were zeroed.
        unsafe { std::slice::from_raw_parts(self.start.0, self.words) }
    }

    pub fn words_mut(&mut self) -> &mut [u32] {
        // SAFETY: as in `words`.
        unsafe { std::slice::from_raw_parts_mut(self.start.0, self.words) }
    }

    /// Queues a copy of the first words to the card.
    pub fn upload(&self, to: &DeviceMemory, words: usize) -> Result<(), Error> {
        assert!(words <= self.words && 4 * words <= to.bytes);
        // SAFETY: both ranges were checked, and neither is freed before the stream is empty.
        self.gpu.queue("cuMemcpyHtoDAsync", Lane::Upload, |stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(to.address, self.start.0.cast(), 4 * words, stream)
        })
    }

    /// Queues a copy of the first words from the card, behind its work.
    pub fn download(&mut self, from: &DeviceMemory, words: usize) -> Result<(), Error> {
        assert!(words <= self.words && 4 * words <= from.bytes);
        // SAFETY: as in `upload`.
        self.gpu.queue("cuMemcpyDtoHAsync", Lane::Work, |stream| unsafe {
            sys::cuMemcpyDtoHAsync_v2(self.start.0.cast(), from.address, 4 * words, stream)
        })
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: `release` waits for the copies that may use it.
        self.gpu.release("cuMemFreeHost", || unsafe { sys::cuMemFreeHost(self.start.0.cast()) });
    }
}

#[cfg(test)]
impl Gpu {
    /// Waits for all work, and then reads the card's memory.
    pub fn read<T: bytemuck::Pod>(&self, address: Address, count: usize) -> Result<Vec<T>, Error> {
        self.settle()?;
        let mut values = vec![T::zeroed(); count];
        // SAFETY: it writes as many bytes as there are, before it returns.
        self.call("cuMemcpyDtoH", || unsafe {
            sys::cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), address, size_of::<T>() * count)
        })?;
        Ok(values)
    }
}

impl Error {
    /// Words the driver's lack of memory by the frame that it was wanted for.
    pub(crate) fn for_points(self, points: usize) -> Self {
        const OUT_OF_MEMORY: u32 = CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32;
        match self {
            Self::Call { code: OUT_OF_MEMORY, .. } => Self::OutOfMemory { points },
            other => other,
        }
    }
}
