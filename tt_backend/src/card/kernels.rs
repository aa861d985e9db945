//! The kernels' sources, which are embedded so that the binary needs no file beside it.
//!
//! No simulator shows most of the bugs in Blackhole's ISA documentation, so a change to the kernels
//! must keep to these rules. They were checked by reading the source and sfpi 7.87's code for it.
//!
//! - A multicast that reserves a path while another holds one can hang the NoC, so each ends in a
//!   barrier. So can any other request during a linked multicast, so the sender makes none.
//! - Inline writes to L1, posted multicasts and accumulating NoC writes are unsafe, and unused.
//! - A packet's bytes may arrive out of order. So only a semaphore is polled, sent after a barrier.
//! - The vector unit does not stall a swap, shift, integer add or bitwise operation that reads the
//!   multiply-add just before it. The compiler must keep those apart.
//! - Stochastic rounding is biased, and rounding towards zero can round away. Only nearest is used.
//! - The vector unit's look-up tables, integer casts, lane shifts, index tracking and full stack of
//!   conditions each have a bug, and are unused.
//! - The vector unit may read the accumulator too soon, so the matrix unit drains before a handover.
//! - A cleared row of the accumulator is undefined for the vector unit until all its columns are
//!   written. So no unwritten column is read, and no half-written row is packed.
//! - Clearing one half loses the first write to a cleared row of the other in that cycle. So the vector
//!   unit makes such writes only while the math thread waits, and nothing unpacks to the accumulator.
//! - Two loads in a row from a semaphore or a "done" register can hang a RISC-V core. Our handshake
//!   uses the coprocessor's instructions instead.
//! - Fused instructions corrupt a replay buffer that is being loaded, and the data cache is not
//!   coherent. The firmware turns both off by default, and the kernels fence after each wait.

macro_rules! joined {
    ($($file:literal),* $(,)?) => {
        concat!($(
            "#line 1 \"", $file, "\"\n", include_str!(concat!("../../../kernels/p150/", $file))
        ),*)
    };
}

pub const READER: &str = joined!(
    "common/dataflow_api.hpp",
    "common/script.hpp",
    "common/transfers.hpp",
    "common/multicast.hpp",
    "convolution/reader.hpp",
    "point_chain/reader.hpp",
    "resize/reader.hpp",
    "segment_maximum/reader.hpp",
    "reader.cpp",
);

pub const COMPUTE: &str = joined!(
    "common/compute_api.hpp",
    "common/script.hpp",
    "common/accumulator.hpp",
    "common/vector.hpp",
    "common/finisher.hpp",
    "common/matrix.hpp",
    "common/engine.hpp",
    "convolution/compute.hpp",
    "point_chain/compute.hpp",
    "resize/compute.hpp",
    "segment_maximum/compute.hpp",
    "compute.cpp",
);

pub const WRITER: &str = joined!(
    "common/dataflow_api.hpp",
    "common/script.hpp",
    "common/transfers.hpp",
    "point_chain/writer.hpp",
    "segment_maximum/writer.hpp",
    "writer.cpp",
);
