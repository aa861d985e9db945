//! A sparse grid of voxels: a small hash table of chunks, each a table of blocks of voxels.
//!
//! A drive's voxels do not fit in the processor's cache. So they are looked up in batches, in short
//! loops that ask for memory some steps before they need it.

use rustc_hash::FxHashMap;

pub(crate) type Index = [i32; 3];

/// How many points are worked on at a time.
pub(crate) const BATCH: usize = 512;
/// In voxels. A chunk has 8 blocks a side, and a block 4 voxels.
pub(crate) const CHUNK_SIDE: i32 = 32;
const VACANT: u16 = u16::MAX;
/// A voxel is asked for this many steps before its turn, which is about as long as memory takes.
const AHEAD: usize = 32;

/// Starts to bring a value into the cache, without waiting for it.
#[inline(always)]
#[expect(unsafe_code)]
fn prefetch<T>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<i8>();
    for byte in [first, first.wrapping_add(size_of::<T>() - 1)] {
        // SAFETY: a prefetch changes nothing that a program can see, and cannot fault.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(byte);
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) byte, options(nostack, preserves_flags));
        }
    }
}

/// For values within 4 million. `f32::floor` is a call into the C library on plain x86-64, and a
/// cast keeps a loop from being vectorised.
#[inline(always)]
pub(crate) fn floor(value: f32) -> i32 {
    /// Added to this, a value is rounded into the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let sum = value + ROUNDER;
    let nearest = sum.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    nearest.wrapping_sub(i32::from(sum - ROUNDER > value))
}

/// Where a voxel is kept, for as long as its chunk is.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Slot {
    chunk: u32,
    voxel: u16,
}

pub(crate) struct Chunk<V> {
    /// The index of its lowest voxel.
    pub(crate) corner: Index,
    pub(crate) voxels: Vec<V>,
    last_used: u32,
    /// For each block, where in `blocks` it is.
    table: [u16; 512],
    /// For each voxel, where in `voxels` it is. The first block stands for all that are empty.
    blocks: Vec<[u16; 64]>,
}

/// A voxel's block within its chunk, and its place within that block.
#[inline(always)]
fn split([x, y, z]: Index) -> (usize, usize) {
    let block = (x >> 2 & 7) | (y >> 2 & 7) << 3 | (z >> 2 & 7) << 6;
    (block as usize, ((x & 3) | (y & 3) << 2 | (z & 3) << 4) as usize)
}

impl<V: Default> Chunk<V> {
    fn new(corner: Index) -> Self {
        Self { corner, voxels: vec![], last_used: 0, table: [0; 512], blocks: vec![[VACANT; 64]] }
    }

    #[inline(always)]
    fn find(&self, index: Index) -> &u16 {
        let (block, place) = split(index);
        &self.blocks[usize::from(self.table[block])][place]
    }

    #[inline]
    fn make(&mut self, index: Index) -> u16 {
        let (block, place) = split(index);
        if self.table[block] == 0 {
            self.table[block] = self.blocks.len() as u16;
            self.blocks.push([VACANT; 64]);
        }
        let voxel = &mut self.blocks[usize::from(self.table[block])][place];
        if *voxel == VACANT {
            *voxel = self.voxels.len() as u16;
            self.voxels.push(V::default());
        }
        *voxel
    }

    /// Each voxel's index, in the order of `voxels`.
    pub(crate) fn indices(&self) -> Vec<Index> {
        let (mut indices, [x, y, z]) = (vec![[0; 3]; self.voxels.len()], self.corner);
        for (at, &block) in (0..).zip(&self.table).filter(|&(_, &block)| block != 0) {
            let [x, y, z] = [x + 4 * (at & 7), y + 4 * (at >> 3 & 7), z + 4 * (at >> 6)];
            for (at, &voxel) in (0..).zip(&self.blocks[usize::from(block)]) {
                if let Some(index) = indices.get_mut(usize::from(voxel)) {
                    *index = [x + (at & 3), y + (at >> 2 & 3), z + (at >> 4)];
                }
            }
        }
        indices
    }
}

#[derive(Default)]
pub(crate) struct Grid<V> {
    by_corner: FxHashMap<(i32, i32, i32), u32>,
    pub(crate) chunks: Vec<Chunk<V>>,
    /// Chunks that were dropped, and can be used again.
    spare: Vec<u32>,
}

impl<V: Default> Grid<V> {
    /// Finds or makes the voxels at these indices.
    pub(crate) fn locate(&mut self, indices: &[Index], now: u32, slots: &mut Vec<Slot>) {
        let mut last = ([1; 3], 0);
        slots.clear();
        slots.extend(indices.iter().map(|index| {
            let corner = index.map(|value| value & -CHUNK_SIDE);
            if (corner[0] ^ last.0[0]) | (corner[1] ^ last.0[1]) | (corner[2] ^ last.0[2]) != 0 {
                last = (corner, self.open(corner, now));
            }
            prefetch(self.chunks[last.1 as usize].find(*index));
            Slot { chunk: last.1, voxel: VACANT }
        }));
        for (slot, &index) in slots.iter_mut().zip(indices) {
            slot.voxel = *self.chunks[slot.chunk as usize].find(index);
        }
        for (slot, &index) in slots.iter_mut().zip(indices).filter(|it| it.0.voxel == VACANT) {
            slot.voxel = self.chunks[slot.chunk as usize].make(index);
        }
    }

    /// Calls `work` with each slot's place in the list, and its voxel.
    #[inline(always)]
    pub(crate) fn visit(&mut self, slots: &[Slot], mut work: impl FnMut(usize, &mut V)) {
        slots.iter().take(AHEAD).for_each(|&slot| prefetch(self.get_mut(slot)));
        for (at, &slot) in slots.iter().enumerate() {
            if let Some(&later) = slots.get(at + AHEAD) {
                prefetch(self.get_mut(later));
            }
            work(at, self.get_mut(slot));
        }
    }

    fn open(&mut self, corner: Index, now: u32) -> u32 {
        let number = *self.by_corner.entry(corner.into()).or_insert_with(|| {
            if let Some(number) = self.spare.pop() {
                self.chunks[number as usize].corner = corner;
                return number;
            }
            self.chunks.push(Chunk::new(corner));
            self.chunks.len() as u32 - 1
        });
        self.chunks[number as usize].last_used = now;
        number
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, slot: Slot) -> &mut V {
        &mut self.chunks[slot.chunk as usize].voxels[usize::from(slot.voxel)]
    }

    /// Drops the chunks that were last used before this.
    pub(crate) fn forget(&mut self, oldest: u32) {
        for (number, chunk) in (0..).zip(&mut self.chunks) {
            if chunk.last_used < oldest && !chunk.voxels.is_empty() {
                self.by_corner.remove(&chunk.corner.into());
                *chunk = Chunk::new(chunk.corner);
                self.spare.push(number);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.voxels.len()).sum()
    }
}
