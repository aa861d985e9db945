//! The settings that the runtime takes from the environment alone. The user's values win.

use std::ffi::OsString;
use std::time::Duration;

use parking_lot::Mutex;

use crate::host::{Host, Selection};
use crate::sdk::Sdk;
use crate::{Error, Machine, loader, runtime_log};

const VISIBLE_CARDS: &str = "TT_VISIBLE_DEVICES";

/// The value that we gave [`VISIBLE_CARDS`], which a later device may replace.
static OUR_VISIBLE_CARD: Mutex<Option<String>> = Mutex::new(None);

/// The card that `id` means, or `None` on a simulator or the mock device.
pub fn select_card(id: u32) -> Result<Option<Selection>, Error> {
    if Machine::current() != Machine::Card {
        return Ok(None);
    }
    Host::current().select(id, users_visible_cards().as_deref()).map(Some)
}

fn users_visible_cards() -> Option<String> {
    let ours = OUR_VISIBLE_CARD.lock();
    std::env::var(VISIBLE_CARDS).ok().filter(|list| Some(list) != ours.as_ref())
}

/// Sets what is not set yet. So a second call with the same arguments touches nothing.
pub fn complete(sdk: &Sdk, selection: Option<&Selection>, timeout: Duration) {
    let mut changes = defaults(timeout);
    changes.retain(|(name, _)| std::env::var_os(name).is_none_or(|value| value.is_empty()));
    // The user may have named an install prefix, which the runtime would not understand.
    let mut replacements = vec![("TT_METAL_RUNTIME_ROOT", sdk.root.clone().into_os_string())];
    if let Some(selection) = selection.filter(|_| users_visible_cards().is_none()) {
        let card = selection.card.alone();
        replacements.push((VISIBLE_CARDS, card.clone().into()));
        *OUR_VISIBLE_CARD.lock() = Some(card);
    }
    replacements.retain(|(name, value)| std::env::var_os(name).as_ref() != Some(value));
    changes.extend(replacements);

    let threads = std::fs::read_dir("/proc/self/task").map_or(1, Iterator::count);
    if !changes.is_empty() && threads > 1 {
        log::warn!(
            "setting Tenstorrent's environment variables while other threads run, which can crash \
             a C library that reads them; call `prepare_environment` before starting any thread"
        );
    }
    for (name, value) in changes {
        // SAFETY: Rust's readers take the same lock. No other reader exists if the caller kept the
        // rule of `prepare_environment`; one that did not has just been warned.
        unsafe { std::env::set_var(name, value) };
    }
}

fn defaults(timeout: Duration) -> Vec<(&'static str, OsString)> {
    let logs = runtime_log::folder();
    let log_level = if loader::logger_is_safe() { "info" } else { "off" };
    let seconds = timeout.as_secs_f64().ceil().max(1.0);
    let mut defaults = vec![
        // By default it logs to standard output, where our results go.
        ("TT_METAL_LOGGER_FILE", runtime_log::default_file(&logs).into()),
        ("TT_METAL_LOGGER_LEVEL", log_level.into()),
        // Otherwise it leaves a folder named `generated` wherever it runs.
        ("TT_METAL_LOGS_PATH", logs.clone().into()),
        // The inspector writes to the working folder and listens on a port.
        ("TT_METAL_INSPECTOR", "0".into()),
        ("TT_METAL_INSPECTOR_RPC", "0".into()),
        // Makes a call that waits on a hung device throw, so that the device can be closed.
        ("TT_METAL_OPERATION_TIMEOUT_SECONDS", seconds.to_string().into()),
        // Makes reopening reset the cores, even if the hung device could not be released.
        ("TT_METAL_FORCE_REINIT", "1".into()),
        // The runtime starts MPI, which sets these itself unless they are set.
        ("IPATH_NO_BACKTRACE", "1".into()),
        ("HFI_NO_BACKTRACE", "1".into()),
    ];
    // It compiles kernels into the home folder, even if that is read-only.
    if runtime_log::writable_cache().is_none() {
        defaults.push(("TT_METAL_CACHE", logs.join("kernels").into()));
    }
    defaults
}
