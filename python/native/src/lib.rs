//! `frnet._native`, the compiled part of the Python package. `python/frnet` wraps it in the public
//! classes, and `python/frnet/_native.pyi` gives its types.
//!
//! Only immutable `bytes` come in, so no Python thread can change a cloud while it is read. A function
//! shows its own warnings, unless they belong to a cloud or a result, and so come beside its value.

mod call;
mod cloud;
mod drive;
mod engine;
mod errors;
mod files;
mod fork;
mod job;
mod labels;
mod logs;
mod pool;
mod reading;
mod scores;
mod setup;
mod stored;
mod training;
mod vehicle;

// The checks for `fork` rely on the GIL.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;

    use frnet_io::Format;
    use pyo3::prelude::*;
    use pyo3::types::PyTuple;

    #[pymodule_export]
    use crate::{
        call::{wait_for_runtimes, word_as_options, worded},
        cloud::refuse_batch,
        drive::{WholeDrive, map_options, run_on_paths},
        engine::Engine,
        errors::TooLargeError,
        files::{adopt_file, check_replaceable, encode_array, save_cloud, write_report},
        fork::{is_onnx_runtime, spare_inherited_runtimes},
        job::{Job, segment_options},
        labels::Labels,
        reading::{Reader, Transforms, cloud_topics, find_inputs, read_cloud, read_provenance},
        scores::{Groups, Scorer, Scores, labelled_sweeps, read_truth},
        setup::{Setup, set_environment},
        stored::{Comparison, LabelFiles, has_model_labels},
        training::{generated_street, network_layers, network_points, truth_path},
        vehicle::Vehicle,
    };

    /// What a Rust program exits with after a panic.
    const PANIC_STATUS: u8 = 101;

    /// Runs the `frnet` command, which takes over the process. Gives its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let status = py.detach(|| std::panic::catch_unwind(|| frnet_cli::run(arguments)));
        // Nothing else will: Rust flushes it only when its own `main` returns.
        let _ = std::io::stdout().flush();
        status.unwrap_or(PANIC_STATUS)
    }

    #[pymodule_init]
    fn add_constants(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let tuple = |names: Vec<&str>| PyTuple::new(module.py(), names);
        let formats = |can: fn(&Format) -> bool| {
            tuple(Format::all().filter(can).map(|format| format.extension()).collect())
        };
        let backends = frnet_runtime::backends().iter();
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("HAS_P150", cfg!(feature = "p150"))?;
        module.add("MAX_POINTS", frnet_core::MAX_POINTS)?;
        module.add("BACKENDS", tuple(backends.clone().map(|kind| kind.name).collect())?)?;
        let reopened = backends.filter(|kind| kind.survives_fork);
        module.add("REOPENED_AFTER_FORK", tuple(reopened.map(|kind| kind.name).collect())?)?;
        let declarations = frnet_core::Parameters::DECLARATIONS.iter().map(|it| {
            let option = it.option.map(|option| (option.heading, option.name, option.value_name));
            (it.name, format!("{:?}", it.scope), format!("{:?}", it.kind), it.help.trim(), option)
        });
        module.add("DECLARATIONS", PyTuple::new(module.py(), declarations)?)?;
        module.add("INPUT_FORMATS", formats(Format::can_read)?)?;
        module.add("OUTPUT_FORMATS", formats(Format::can_write)?)
    }
}
