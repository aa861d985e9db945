//! An open device, which owns its arenas, its programs and their trace.

use std::ffi::CString;
use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;

use crate::ffi::{self, Facts, Handle, ProgramSpec, Shim};
use crate::{Error, Machine};

pub struct Settings {
    pub id: u32,
    pub ethernet_dispatch: bool,
    pub trace_bytes: u32,
    /// How long the runtime waits on a silent device. The first device's value lasts for the process.
    pub timeout: Duration,
}

/// Pages of DRAM that are dealt to the banks in turn, from the same address in each.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Pages {
    pub address: u32,
    pub page_bytes: u32,
    pub pages: u32,
}

impl Pages {
    pub fn bytes(self) -> usize {
        self.page_bytes as usize * self.pages as usize
    }
}

/// A circular buffer of bf16 pages.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct CircularBuffer {
    pub page_bytes: u32,
    pub pages: u32,
}

/// Three kernels on the first cores of a grid, with one semaphore and an fp32 accumulator.
pub struct Program<'a, const ARGUMENTS: usize> {
    pub reader: &'a str,
    pub compute: &'a str,
    pub writer: &'a str,
    pub fidelity_phases: u32,
    /// Cores in a row of the grid.
    pub columns: u32,
    pub buffers: &'a [CircularBuffer],
    /// The runtime arguments of each core, which its three kernels share.
    pub arguments: &'a [[u32; ARGUMENTS]],
}

/// A read that is queued behind the work before it. Dropping it early leaks its bytes, since the
/// device may still write them.
pub struct PendingRead {
    bytes: std::mem::ManuallyDrop<Vec<u8>>,
    handle: Handle,
}

/// Either the bytes of a read, or the read to ask about again.
pub type Polled = Result<Vec<u8>, PendingRead>;

pub struct Device {
    shim: &'static Shim,
    session: Handle,
    facts: Facts,
}

// SAFETY: the runtime ties neither a device nor a read to a thread, and neither type is `Sync`.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Send for PendingRead {}

impl Device {
    /// The first call sets environment variables for the runtime, so make it before starting C
    /// libraries whose threads read the environment.
    pub fn open(settings: &Settings) -> Result<Self, Error> {
        crate::check_sdk()?;
        let node = Path::new("/dev/tenstorrent").join(settings.id.to_string());
        if Machine::current() == Machine::Card && !node.exists() {
            return Err(Error::NoCard(settings.id));
        }
        let shim = ffi::shim(settings.timeout)?;
        let (mut session, mut facts) = (null_mut(), Facts::default());
        let ethernet = settings.ethernet_dispatch.into();
        let queues = if crate::slow_dispatch() { 1 } else { 2 };
        // SAFETY: both pointers are to live values of the types that the shim writes.
        unsafe {
            (shim.ttm_open)(
                settings.id,
                ethernet,
                settings.trace_bytes,
                queues,
                &mut session,
                &mut facts,
            )
        }
        .check("open the device")?;
        let device = Self { shim, session, facts };
        if device.facts.is_blackhole == 0 {
            return Err(Error::NotBlackhole(settings.id));
        }
        Ok(device)
    }

    /// Columns and rows of the cores that can run programs.
    pub fn grid(&self) -> (usize, usize) {
        (self.facts.columns as usize, self.facts.rows as usize)
    }

    pub fn dram_banks(&self) -> usize {
        self.facts.dram_banks as usize
    }

    /// The x and y by which kernels address a core.
    pub fn locate(&self, column: u32, row: u32) -> Result<[u32; 2], Error> {
        let mut place = [0; 2];
        // SAFETY: the session is open, and the shim writes two words.
        unsafe { (self.shim.ttm_locate)(self.session, column, row, &mut place) }
            .check("locate a core")?;
        Ok(place)
    }

    /// Reserves the same bytes in every DRAM bank until the device closes, and gives their address.
    pub fn reserve_dram(&mut self, bytes: u32) -> Result<u32, Error> {
        const PAGE_BYTES: u32 = 8192;
        self.reserve(false, PAGE_BYTES, bytes.div_ceil(PAGE_BYTES) * self.facts.dram_banks)
    }

    /// Reserves the same bytes in every core's L1 until the device closes, and gives their address.
    pub fn reserve_l1(&mut self, bytes: u32) -> Result<u32, Error> {
        self.reserve(true, bytes, self.facts.columns * self.facts.rows)
    }

    fn reserve(&mut self, in_l1: bool, page_bytes: u32, pages: u32) -> Result<u32, Error> {
        let (pages, mut address) = (Pages { address: 0, page_bytes, pages }, 0);
        // SAFETY: the session is open, and the shim writes one word.
        unsafe { (self.shim.ttm_reserve)(self.session, in_l1.into(), pages, &mut address) }
            .check("allocate memory")?;
        Ok(address)
    }

    /// Queues a write.
    ///
    /// # Panics
    /// If `bytes` does not fill the pages.
    pub fn write(&mut self, to: Pages, bytes: &[u8]) -> Result<(), Error> {
        assert_eq!(bytes.len(), to.bytes());
        // SAFETY: the session is open, and the shim has copied that many bytes when it returns.
        unsafe { (self.shim.ttm_write)(self.session, to, bytes.as_ptr()) }
            .check("write to the device")
    }

    /// As [`Device::write`], but beside the work that is already queued, which must not use the pages.
    pub fn write_ahead(&mut self, to: Pages, bytes: &[u8]) -> Result<(), Error> {
        if crate::slow_dispatch() {
            return self.write(to, bytes);
        }
        assert_eq!(bytes.len(), to.bytes());
        // SAFETY: the session is open, and the shim has copied that many bytes when it returns.
        unsafe { (self.shim.ttm_write_ahead)(self.session, to, bytes.as_ptr()) }
            .check("write to the device")
    }

    /// Waits for the queue, and reads.
    pub fn read(&mut self, from: Pages) -> Result<Vec<u8>, Error> {
        let mut bytes = std::mem::ManuallyDrop::new(vec![0; from.bytes()]);
        // SAFETY: the session is open, and the bytes have room. They are leaked if the read fails.
        unsafe { (self.shim.ttm_read)(self.session, from, bytes.as_mut_ptr()) }
            .check("read from the device")?;
        Ok(std::mem::ManuallyDrop::into_inner(bytes))
    }

    /// Queues a read into `bytes`, which it resizes.
    pub fn begin_read(&mut self, from: Pages, mut bytes: Vec<u8>) -> Result<PendingRead, Error> {
        bytes.resize(from.bytes(), 0);
        let mut read =
            PendingRead { bytes: std::mem::ManuallyDrop::new(bytes), handle: null_mut() };
        // SAFETY: the session is open, and the bytes have room and are not freed until it is done.
        unsafe {
            (self.shim.ttm_begin_read)(
                self.session,
                from,
                read.bytes.as_mut_ptr(),
                &mut read.handle,
            )
        }
        .check("read from the device")?;
        Ok(read)
    }

    /// Asks about a read that this device began.
    pub fn poll(&mut self, read: PendingRead) -> Result<Polled, Error> {
        let mut done = 0;
        // SAFETY: the shim frees the handle only when it reports done, and then the read is consumed.
        unsafe { (self.shim.ttm_poll_read)(read.handle, &mut done) }
            .check("wait for the device")?;
        Ok(if done == 0 { Err(read) } else { Ok(std::mem::ManuallyDrop::into_inner(read.bytes)) })
    }

    /// Appends to the programs that `enqueue_programs` and `capture` run.
    pub fn add_program<const N: usize>(&mut self, program: &Program<N>) -> Result<(), Error> {
        let action = "create a program";
        let source = |text: &str| {
            CString::new(text).map_err(|error| Error::Runtime { action, reason: error.to_string() })
        };
        let sources = [source(program.reader)?, source(program.compute)?, source(program.writer)?];
        let spec = ProgramSpec {
            reader: sources[0].as_ptr(),
            compute: sources[1].as_ptr(),
            writer: sources[2].as_ptr(),
            fidelity_phases: program.fidelity_phases,
            columns: program.columns.max(1),
            cores: program.arguments.len() as u32,
            buffers: program.buffers.as_ptr(),
            buffer_count: program.buffers.len().min(u8::MAX.into()) as u32,
            arguments: program.arguments.as_flattened().as_ptr(),
            arguments_per_core: N as u32,
        };
        // SAFETY: the session is open, and each pointer is live and has the length given beside it.
        unsafe { (self.shim.ttm_add_program)(self.session, &spec) }.check(action)
    }

    /// Queues every program, compiling the kernels the first time.
    pub fn enqueue_programs(&mut self) -> Result<(), Error> {
        self.call(self.shim.ttm_enqueue_programs, "compile or start the programs")
    }

    /// Waits until the queue is empty.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.call(self.shim.ttm_finish, "wait for the device")
    }

    /// Records the programs as a trace. They must have been enqueued once.
    pub fn capture(&mut self) -> Result<(), Error> {
        self.call(self.shim.ttm_capture, "capture the trace")
    }

    /// Queues the trace.
    pub fn replay(&mut self) -> Result<(), Error> {
        self.call(self.shim.ttm_replay, "replay the trace")
    }

    fn call(
        &mut self,
        function: unsafe extern "C" fn(Handle) -> ffi::Status,
        action: &'static str,
    ) -> Result<(), Error> {
        // SAFETY: the session is open, and is all that the function takes.
        unsafe { function(self.session) }.check(action)
    }
}

impl Drop for Device {
    /// Releases the trace, the programs and the memory, and closes the device.
    fn drop(&mut self) {
        // Nothing can be done about a failure here, and the next open reports its cause.
        let _ = self.call(self.shim.ttm_close, "close the device");
    }
}
