//! NVIDIA's driver, as safe types. Everything that is `unsafe` in this crate is here.
//!
//! cudarc's own safe layer is not used: it waits without a limit when a value is dropped, and it
//! changes the calling thread's context, which PyTorch in the same process relies on.

#![allow(unsafe_code)]

mod gpu;
mod memory;
mod module;
mod stream;

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
pub use gpu::{Gpu, Lane};
pub use memory::{Address, DeviceMemory, PinnedMemory};
pub use module::{Function, KernelCall, Module};
pub use stream::{Event, LaunchGraph};

use crate::Error;

/// Older drivers take over a minute to compile the kernels for an Orin.
const LEAST_DRIVER: i32 = 12020;
const LEAST_CAPABILITY: (i32, i32) = (7, 5);

/// The id of the process that has found a usable card, or 0.
static STARTED_BY: AtomicU32 = AtomicU32::new(0);

/// Whether this process has found a usable card. `false` means that it was forked from one that had,
/// and `None` that neither has.
pub fn is_started_here() -> Option<bool> {
    Some(STARTED_BY.load(SeqCst)).filter(|&id| id != 0).map(|id| id == std::process::id())
}

/// A GPU that the kernels can run on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Card {
    pub device_id: u32,
    pub name: String,
    pub capability: (i32, i32),
    pub multiprocessors: usize,
    pub memory_bytes: usize,
    /// The CUDA version that the driver is for.
    pub driver: (i32, i32),
    device: sys::CUdevice,
}

impl Card {
    /// Starts the driver and describes one of its cards, without opening it.
    pub fn find(device_id: u32) -> Result<Self, Error> {
        let driver = start()?;
        // SAFETY: each of these calls writes only the value that it is given.
        let count = filled("cuDeviceGetCount", |to| unsafe { sys::cuDeviceGetCount(to) })?;
        let last = (count as u32).checked_sub(1).ok_or(Error::NoCard)?;
        if device_id > last {
            return Err(Error::NoSuchCard { device_id, last });
        }
        // SAFETY: as above.
        let device = filled("cuDeviceGet", |to| unsafe { sys::cuDeviceGet(to, device_id as i32) })?;
        let attribute = |which| {
            // SAFETY: as above.
            filled("cuDeviceGetAttribute", |to| unsafe {
                sys::cuDeviceGetAttribute(to, which, device)
            })
        };
        let mut name = [0u8; 256];
        // SAFETY: it writes at most this many bytes, so the last stays zero.
        check("cuDeviceGetName", unsafe {
            sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device)
        })?;
        let name =
            CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let major = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if (major, minor) < LEAST_CAPABILITY {
            return Err(Error::OldCard { name, major, minor });
        }
        STARTED_BY.store(std::process::id(), SeqCst);
        Ok(Self {
            device_id,
            name,
            capability: (major, minor),
            multiprocessors: attribute(
                CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            )? as usize,
            // SAFETY: as above.
            memory_bytes: filled("cuDeviceTotalMem", |to| unsafe {
                sys::cuDeviceTotalMem_v2(to, device)
            })?,
            driver,
            device,
        })
    }
}

impl std::fmt::Display for Card {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { name, capability: (major, minor), driver, .. } = self;
        let memory = self.memory_bytes >> 20;
        write!(f, "{name} (compute capability {major}.{minor}, {memory} MiB, ")?;
        write!(f, "a driver for CUDA {}.{})", driver.0, driver.1)
    }
}

/// Gives the driver's version.
fn start() -> Result<(i32, i32), Error> {
    if is_started_here() == Some(false) {
        return Err(Error::Forked);
    }
    // SAFETY: it only tries to open the library. Without one, any other call would panic.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoDriver);
    }
    // SAFETY: it takes no pointer.
    match unsafe { sys::cuInit(0) } {
        CUresult::CUDA_ERROR_NO_DEVICE => return Err(Error::NoCard),
        CUresult::CUDA_ERROR_STUB_LIBRARY => return Err(Error::StubDriver),
        CUresult::CUDA_ERROR_NOT_INITIALIZED => return Err(Error::NotStarted),
        status => check("cuInit", status)?,
    }
    // SAFETY: it writes only the value that it is given.
    let version = filled("cuDriverGetVersion", |to| unsafe { sys::cuDriverGetVersion(to) })?;
    let (major, minor) = (version / 1000, version % 1000 / 10);
    // This also keeps us from calling what an old library lacks, which would panic.
    if version < LEAST_DRIVER { Err(Error::OldDriver { major, minor }) } else { Ok((major, minor)) }
}

fn check(call: &'static str, status: CUresult) -> Result<(), Error> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text: *const c_char = std::ptr::null();
    // SAFETY: it leaves the pointer null, or points it at a string that the driver keeps.
    let text = unsafe {
        sys::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown" } else { CStr::from_ptr(text) }
    };
    Err(Error::Call { call, code: status as u32, text: text.to_string_lossy().into_owned() })
}

/// The value that a call writes.
fn filled<T: Default>(
    call: &'static str,
    write: impl FnOnce(*mut T) -> CUresult,
) -> Result<T, Error> {
    let mut value = T::default();
    check(call, write(&mut value)).map(|()| value)
}

/// A handle of the driver's.
struct Handle<T>(*mut T);

// SAFETY: the driver's objects belong to a context and not to a thread, and its calls are thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}
