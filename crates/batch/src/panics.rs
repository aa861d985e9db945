//! A panic as an error value, so that one input cannot end the work on a folder.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};

/// For the work on one input. No state outlives that but the engine, which guards itself.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(anyhow!("a fault in frnet stopped this input ({text}); please report it"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let error = super::without_panic::<()>(|| panic!("index {} is wrong", 7)).unwrap_err();
        assert!(error.to_string().contains("index 7 is wrong"));
    }
}
