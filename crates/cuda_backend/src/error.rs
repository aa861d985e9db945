//! What can go wrong on a GPU, each with its remedy.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "NVIDIA's driver is not installed (there is no libcuda.so.1); install it, and in a container \
         pass the GPU through, as with `docker run --gpus all`"
    )]
    NoDriver,
    #[error(
        "the libcuda.so that was found is the CUDA toolkit's stub, and not NVIDIA's driver; take its \
         folder, such as lib64/stubs, out of LD_LIBRARY_PATH"
    )]
    StubDriver,
    /// The driver says the same after a fork from any other library's use of CUDA.
    #[error(
        "NVIDIA's driver did not start; if this process was forked from one that had used CUDA, use \
         multiprocessing's `spawn` or `forkserver`, and otherwise check `nvidia-smi`"
    )]
    NotStarted,
    #[error("NVIDIA's driver shows no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")]
    NoCard,
    #[error(
        "NVIDIA's driver is for CUDA {major}.{minor}, and 12.2 is needed; install driver 535 or \
         later, or JetPack 6"
    )]
    OldDriver { major: i32, minor: i32 },
    #[error("cuda.device_id is {device_id}, but the driver shows only GPUs 0 to {last}")]
    NoSuchCard { device_id: u32, last: u32 },
    #[error(
        "{name} has compute capability {major}.{minor}, and the kernels need 7.5 (Turing) or later; \
         choose another with cuda.device_id, or use the backend cpu"
    )]
    OldCard { name: String, major: i32, minor: i32 },
    #[error(
        "there is too little free memory for the GPU to take {points} points with this model; close \
         other programs that use it, or use a smaller model or cloud"
    )]
    OutOfMemory { points: usize },
    #[error(
        "{call} failed with error {code} ({text}); check the GPU and its driver with `nvidia-smi`"
    )]
    Call { call: &'static str, code: u32, text: String },
    #[error("the GPU did not answer within {0:?}, the value of cuda.timeout_ms")]
    TimedOut(Duration),
    #[error("{0}. This process cannot use that GPU again, so restart it")]
    Lost(Box<Error>),
    #[error(
        "this process was forked from one that had used CUDA, which does not survive that; start \
         processes with multiprocessing's `spawn` or `forkserver`"
    )]
    Forked,
    #[error("{layer} has a weight that is too large for fp16; use the precision `precise`")]
    LargeWeight { layer: String },
    #[error(
        "the network's values overflowed fp16 on this cloud, so it has no labels; check its unit and \
         intensity with `frnet info`, or use the precision `precise`"
    )]
    Overflow,
    #[error(
        "the network's values are not finite on this cloud, so it has no labels; check its unit and \
         intensity with `frnet info`, and the model with `frnet verify`"
    )]
    NotFinite,
    #[error(
        "the cloud has {points} points, and the backend cuda takes {most} with this model; label one \
         sweep at a time, or thin the cloud"
    )]
    TooManyPoints { points: usize, most: usize },
    #[error("the model's images have over 2^31 values, which is too many for the backend cuda")]
    LargeImages,
    /// A mistake of the calling code.
    #[error("{0}")]
    Misuse(&'static str),
}

impl Error {
    /// Whether this machine simply has no NVIDIA GPU, as opposed to one that cannot be used.
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::NoDriver | Self::NoCard)
    }
}

impl From<Error> for frnet_core::Error {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        match error {
            Error::Overflow
            | Error::NotFinite
            | Error::TooManyPoints { .. }
            | Error::OutOfMemory { .. } => Self::Cloud(text),
            Error::LargeWeight { .. } => Self::Model(text),
            _ => Self::Backend(text),
        }
    }
}
