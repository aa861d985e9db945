//! The kernels' sources, which are embedded so that the binary needs no file beside it.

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
