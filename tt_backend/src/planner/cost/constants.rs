//! What things cost on a p150, in cycles of one core unless stated. None of these is fitted to an estimate.
//!
//! Sources:
//! - *ISA*: Tenstorrent's tt-isa-documentation.
//! - *NoC table*: the Blackhole rows of `noc_latencies.yaml`, which Tenstorrent measured on
//!   silicon and ships with tt-metal's NoC estimator.
//! - *tt-metal N*, *tt-llk N*: measurements in those repositories' issues and pull requests.
//! - *Counted*: instructions in our kernels, at one a cycle (ISA).
//! - *Assumed*: no measurement is known.

/// ISA, and the clock at which the Python port was measured.
pub const CYCLES_PER_MS: f64 = 1.35e6;
/// The Python port's gaps between programs: 0.63 ms over 1,104.
pub const PROGRAM_GAP: f64 = 770.0;

/// ISA: one phase of a tile product is 16 `MVMUL` instructions.
pub const MATRIX_PHASE: f64 = 16.0;
/// The best use of the matrix unit in tt-metal's `GEMM_FLOPS.md`, on Blackhole. Its lower figures
/// include overheads, which this model charges separately.
pub const MATRIX_USE: f64 = 0.96;
/// tt-llk 130: the unpacker's time for a bf16 tile, in a tilize.
pub const UNPACK_TILE: f64 = 25.0;
/// tt-llk 130: the packer's time for a bf16 tile, in a tilize.
pub const PACK_TILE: f64 = 39.0;
/// Assumed: a tile's tilize in our kernels, from unpacking to packing.
pub const TILIZE_TILE: f64 = 90.0;
/// What that leaves for the math thread, which copies the tile into the accumulator.
pub const COPY_TILE: f64 = TILIZE_TILE - UNPACK_TILE - PACK_TILE;
/// tt-llk 131: the packer's time for a tile, in an untilize.
pub const UNTILIZE_TILE: f64 = 82.0;
/// ISA: the SFPU takes one instruction a cycle, on 32 of a tile's 1,024 values.
pub const SFPU_PASS: f64 = 32.0;
/// Assumed: decoding an op, setting the units up for it, and their handshakes. tt-metal 55760
/// measures 105 cycles for the like in an attention kernel, which decodes nothing.
pub const OP_SETUP: f64 = 150.0;
/// ISA: decoding an op, for a thread that sets up no unit for it. That is two loads from L1 of 8,
/// two mispredicted jumps of 5, and four more instructions.
pub const OP_DECODE: f64 = 2.0 * 8.0 + 2.0 * 5.0 + 4.0;
/// ISA: a thread's taking a quarter of the accumulator and passing it on. The matrix unit drains in
/// 5, each of the two waits takes 2, and the semaphore's change 1. Composing those instructions takes
/// about as long again, and is taken not to overlap.
pub const HANDOVER: f64 = 2.0 * (5.0 + 2.0 * 2.0 + 1.0);
/// ISA: `SETRWC` is an instruction of the matrix unit, and a pass takes one for four of a tile's vectors.
pub const SFPU_STEPS: f64 = SFPU_PASS / 4.0;

/// Counted: SFPU cycles for each vector, with a second for a swap or a dependent multiply-add (ISA).
/// `ROUND_TERM` is an upper bound: the kernels take fewer for one term, and for two no more than twice that.
pub mod sfpu {
    pub const STORE: usize = 1;
    pub const RELU: usize = 5;
    pub const HARD_SWISH: usize = 14;
    pub const SIGMOID: usize = 39;
    pub const COMBINE: usize = 10;
    pub const BLEND: usize = 9;
    pub const ROUND_TERM: usize = 7;
    pub const CLASSIFY: usize = 90;
    pub const ENTROPY: usize = 30;
}

/// NoC table: one core's 64 small reads take 2,185 cycles longer than one; writes take less.
pub const COMMAND_ISSUE: f64 = 35.0;
/// Counted in the disassembly: a gathered or scattered row takes 100 cycles, with its issue.
pub const ROW_ADDRESS: f64 = 100.0 - COMMAND_ISSUE;
/// Counted: finding a page of a sharded plane takes four divisions (ISA: 6 to 33 cycles, so 20)
/// and two loads from L1 (ISA: 8).
pub const SHARD_ADDRESS: f64 = 4.0 * 20.0 + 2.0 * 8.0;
/// NoC table: bytes a cycle between two cores, in long transfers.
pub const LINK_RATE: f64 = 61.0;
/// NoC table: bytes a cycle between a core and one DRAM bank.
pub const BANK_RATE: f64 = 46.0;
/// NoC table: one small read from DRAM, from a core in another row and column, and from a
/// neighbour. The table has no row for a core's own L1, which is priced as a neighbour's.
pub const DRAM_LATENCY: f64 = 481.0;
pub const REMOTE_LATENCY: f64 = 373.0;
pub const LOCAL_LATENCY: f64 = 226.0;
/// NoC table: each unlinked multicast to 110 cores, beyond its payload.
pub const MULTICAST_ISSUE: f64 = 400.0;
/// NoC table: the same for a linked one, where 16 KB take 393 cycles.
pub const LINKED_MULTICAST_ISSUE: f64 = 125.0;

/// NoC table: bytes a cycle when all cores read interleaved DRAM, which is 400 GB/s.
pub const DRAM_RATE: f64 = 296.0;
/// NoC table: bytes a cycle when all cores write interleaved DRAM.
pub const DRAM_WRITE_RATE: f64 = 210.0;
/// tt-metal 55898: a bank takes one read request in this many cycles, however small.
pub const BANK_REQUEST: f64 = 16.4;
/// NoC table: bytes a cycle in all, when 64 cores each read pages from all the others.
pub const FABRIC_READ_RATE: f64 = 236.0;
/// NoC table: the same for writes.
pub const FABRIC_WRITE_RATE: f64 = 447.0;

/// Bytes a millisecond from the host to DRAM, in pages of 2 KB: 14.5 GB/s in tt-metal's
/// `benchmark_rw_buffer_blackhole_golden.json`. A PCIe slot with fewer lanes is slower.
pub const UPLOAD_BYTES_PER_MS: f64 = 14.5e6;
/// tt-metal 27846: reads into memory that is not pinned reach 2.94 GiB/s at worst, in pages of 2 KB.
pub const READ_BACK_BYTES_PER_MS: f64 = 3.16e6;
