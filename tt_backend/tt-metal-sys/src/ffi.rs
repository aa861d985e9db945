//! The shim's functions, and loading them.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;
use std::time::Duration;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::sdk::{Sdk, VERSION};
use crate::{CircularBuffer, Error, Pages};

/// The compiled shim, and the fingerprint of the library that it was compiled for.
#[cfg(feature = "sdk")]
const BUILT: Option<(&[u8], &str)> =
    Some((include_bytes!(concat!(env!("OUT_DIR"), "/shim.so")), env!("TT_METAL_FINGERPRINT")));
#[cfg(not(feature = "sdk"))]
const BUILT: Option<(&[u8], &str)> = None;

pub type Handle = *mut c_void;

/// Null, or the text of an exception.
#[repr(transparent)]
#[must_use]
pub struct Status(*const c_char);

impl Status {
    pub fn check(self, action: &'static str) -> Result<(), Error> {
        if self.0.is_null() {
            return Ok(());
        }
        // SAFETY: only the shim makes a status, from a terminated string that outlives this call.
        let text = unsafe { CStr::from_ptr(self.0) }.to_string_lossy();
        let reason = text.split("backtrace:").next().unwrap_or_default();
        Err(Error::Runtime {
            action,
            reason: reason.split_whitespace().collect::<Vec<_>>().join(" "),
        })
    }
}

#[repr(C)]
#[derive(Default)]
pub struct Facts {
    pub is_blackhole: u32,
    pub columns: u32,
    pub rows: u32,
    pub dram_banks: u32,
}

#[repr(C)]
pub struct ProgramSpec {
    pub reader: *const c_char,
    pub compute: *const c_char,
    pub writer: *const c_char,
    pub fidelity_phases: u32,
    pub columns: u32,
    pub cores: u32,
    pub buffers: *const CircularBuffer,
    pub buffer_count: u32,
    pub arguments: *const u32,
    pub arguments_per_core: u32,
}

macro_rules! shim {
    ($($name:ident($($argument:ty),*);)*) => {
        pub struct Shim {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Status,)*
        }

        impl Shim {
            fn bind(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures in shim.cpp, and the library is never unloaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

shim! {
    ttm_open(u32, u32, u32, u32, *mut Handle, *mut Facts);
    ttm_close(Handle);
    ttm_locate(Handle, u32, u32, *mut [u32; 2]);
    ttm_reserve(Handle, u32, Pages, *mut u32);
    ttm_write(Handle, Pages, *const u8);
    ttm_write_ahead(Handle, Pages, *const u8);
    ttm_begin_read(Handle, Pages, *mut u8, *mut Handle);
    ttm_poll_read(Handle, *mut u32);
    ttm_read(Handle, Pages, *mut u8);
    ttm_add_program(Handle, *const ProgramSpec);
    ttm_enqueue_programs(Handle);
    ttm_finish(Handle);
    ttm_capture(Handle);
    ttm_replay(Handle);
}

/// Checks that this build has the shim, and that the SDK is the one that it was built for.
pub fn matching_sdk() -> Result<(Sdk, &'static [u8]), Error> {
    let (shim, fingerprint) = BUILT.ok_or(Error::NotBuilt)?;
    let sdk = Sdk::find().map_err(Error::NoSdk)?;
    if sdk.fingerprint() != fingerprint {
        return Err(wrong_sdk(&sdk, "it is not the library that this program was built for"));
    }
    Ok((sdk, shim))
}

fn wrong_sdk(sdk: &Sdk, reason: impl ToString) -> Error {
    Error::WrongSdk { library: sdk.library.clone(), reason: reason.to_string(), version: VERSION }
}

/// The runtime takes these settings from the environment alone. The user's values win.
fn set_defaults(sdk: &Sdk, timeout: Duration) {
    let cache = std::env::home_dir().unwrap_or_else(std::env::temp_dir).join(".cache/frnet");
    let defaults = [
        // Otherwise it leaves a folder named `generated` wherever it runs.
        ("TT_METAL_LOGS_PATH", cache.join("tt-metal-logs").into_os_string()),
        ("TT_METAL_RUNTIME_ROOT", sdk.root.clone().into_os_string()),
        // It logs to standard output, where results go. Its errors reach us as exceptions.
        ("TT_METAL_LOGGER_LEVEL", "off".into()),
        // The inspector writes to the working folder and listens on a port.
        ("TT_METAL_INSPECTOR", "0".into()),
        ("TT_METAL_INSPECTOR_RPC", "0".into()),
        // Makes a call that waits on a hung device throw, so that the device can be closed.
        ("TT_METAL_OPERATION_TIMEOUT_SECONDS", timeout.as_secs().max(1).to_string().into()),
    ];
    for (name, value) in defaults {
        if std::env::var_os(name).is_none() {
            // SAFETY: Rust's readers take the same lock, and this runs once, before the runtime's
            // threads exist. `Device::open` asks callers to start no other C threads before it.
            unsafe { std::env::set_var(name, value) };
        }
    }
}

fn memory_file(bytes: &[u8]) -> std::io::Result<File> {
    // SAFETY: the name is a terminated string.
    let descriptor = unsafe { libc::memfd_create(c"tt-metal-shim".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(std::io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    Ok(file)
}

fn load(timeout: Duration) -> Result<Shim, Error> {
    let (sdk, bytes) = matching_sdk()?;
    set_defaults(&sdk, timeout);
    let open = |path: &std::path::Path| {
        // SAFETY: these are Tenstorrent's runtime and our shim, whose initialisers ask nothing of us.
        let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
        library
            .map(|library| &*Box::leak(Box::new(library)))
            .map_err(|error| wrong_sdk(&sdk, error))
    };
    open(&sdk.library)?;
    let file = memory_file(bytes)
        .map_err(|error| Error::Runtime { action: "load the shim", reason: error.to_string() })?;
    let shim = open(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref())?;
    Shim::bind(shim).map_err(|error| wrong_sdk(&sdk, error))
}

pub fn shim(timeout: Duration) -> Result<&'static Shim, Error> {
    static SHIM: OnceLock<Result<Shim, Error>> = OnceLock::new();
    SHIM.get_or_init(|| load(timeout)).as_ref().map_err(Error::clone)
}
