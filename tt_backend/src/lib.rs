//! FRNet on the Tenstorrent Blackhole p150.
//!
//! A network is lowered to a device plan, which is plain data. The card and the emulator both
//! execute that plan, and give the same bits.

mod constants;
pub mod device_plan;
mod error;
pub mod frame;
pub mod graph;
pub mod lowering;
pub mod matrix_unit;
mod options;
pub mod planner;
mod terms;

pub use error::Error;
pub use options::{Dispatch, Options, Precision};

/// Whether this build can drive a card and Tenstorrent's driver shows one.
pub fn card_present() -> bool {
    cfg!(feature = "p150")
        && std::fs::read_dir("/dev/tenstorrent").is_ok_and(|mut cards| cards.next().is_some())
}
