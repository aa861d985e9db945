//! What things cost on a p150, in cycles of one core. None of these is fitted to an estimate.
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
/// The best that tt-metal's GEMM report reaches on Blackhole.
pub const MATRIX_USE: f64 = 0.74;
/// tt-llk 130: the unpacker's time for a bf16 tile, in a tilize.
pub const UNPACK_TILE: f64 = 25.0;
/// tt-llk 130: the packer's time for a bf16 tile, in a tilize.
pub const PACK_TILE: f64 = 39.0;
/// tt-llk 131: the packer's time for a tile, in an untilize.
pub const UNTILIZE_TILE: f64 = 82.0;
/// ISA: the SFPU takes one instruction a cycle, on 32 of a tile's 1,024 values.
pub const SFPU_PASS: f64 = 32.0;
/// Assumed: decoding an op, setting the units up for it, and their handshakes. tt-metal 55760
/// measures 105 cycles for the like in an attention kernel, which decodes nothing.
pub const OP_SETUP: f64 = 150.0;

/// Counted: SFPU cycles for each vector, with a second for a swap or a dependent multiply-add (ISA).
pub mod sfpu {
    pub const RELU: usize = 5;
    pub const HARD_SWISH: usize = 14;
    pub const SIGMOID: usize = 55;
    pub const COMBINE: usize = 10;
    pub const BLEND: usize = 9;
    pub const ROUND_TERM: usize = 7;
    pub const CLASSIFY: usize = 90;
}

/// NoC table: one core's 64 small reads take 2,185 cycles longer than one; writes take less.
pub const COMMAND_ISSUE: f64 = 35.0;
/// Counted: finding the address of a gathered or scattered row, with a load from L1 (ISA: 8).
pub const ROW_ADDRESS: f64 = 25.0;
/// Counted: a page of a sharded plane takes three divisions to find (ISA: 6 to 33 cycles each).
pub const SHARD_ADDRESS: f64 = 60.0;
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

/// ISA: a scalar maximum with its accumulator in L1 is two loads of 8, a compare, and a store of 5.
pub const SCALAR_MAXIMUM: f64 = 22.0;
