//! `frnet._native`, the compiled part of the Python package. `python/frnet` wraps it in the public
//! classes, and `python/frnet/_native.pyi` gives its types.
//!
//! Only immutable `bytes` come in, so no Python thread can change a cloud while it is read. Most
//! functions give their warnings beside their value, for Python to show.

mod call;
mod cloud;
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
mod vehicle;

use std::ffi::OsString;
use std::io::Write;

use frnet_core::{MAX_POINTS, Parameters};
use frnet_io::Format;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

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

// The checks for `fork` rely on the GIL.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let tuple = |names: Vec<&str>| PyTuple::new(py, names);
    let formats = |can: fn(&Format) -> bool| {
        tuple(Format::all().filter(can).map(|format| format.extension()).collect())
    };
    let backends = frnet_runtime::backends().iter().map(|kind| kind.name);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("HAS_P150", cfg!(feature = "p150"))?;
    module.add("MAX_POINTS", MAX_POINTS)?;
    module.add("BACKENDS", tuple(backends.collect())?)?;
    let reopened = frnet_runtime::backends().iter().filter(|kind| kind.survives_fork);
    module.add("REOPENED_AFTER_FORK", tuple(reopened.map(|kind| kind.name).collect())?)?;
    let declarations = Parameters::DECLARATIONS.iter().map(|it| {
        let option = it.option.map(|option| (option.heading, option.name, option.value_name));
        (it.name, format!("{:?}", it.scope), format!("{:?}", it.kind), it.help.trim(), option)
    });
    module.add("DECLARATIONS", PyTuple::new(py, declarations)?)?;
    module.add("INPUT_FORMATS", formats(Format::can_read)?)?;
    module.add("OUTPUT_FORMATS", formats(Format::can_write)?)?;
    module.add("TooLargeError", py.get_type::<errors::TooLargeError>())?;

    module.add_class::<engine::Engine>()?;
    module.add_class::<job::Job>()?;
    module.add_class::<labels::Labels>()?;
    module.add_class::<reading::Reader>()?;
    module.add_class::<reading::Transforms>()?;
    module.add_class::<scores::Groups>()?;
    module.add_class::<scores::Scorer>()?;
    module.add_class::<scores::Scores>()?;
    module.add_class::<setup::Setup>()?;
    module.add_class::<vehicle::Vehicle>()?;

    module.add_function(wrap_pyfunction!(call::wait_for_runtimes, module)?)?;
    module.add_function(wrap_pyfunction!(call::word_as_options, module)?)?;
    module.add_function(wrap_pyfunction!(engine::network_points, module)?)?;
    module.add_function(wrap_pyfunction!(files::adopt_file, module)?)?;
    module.add_function(wrap_pyfunction!(files::check_replaceable, module)?)?;
    module.add_function(wrap_pyfunction!(files::encode_array, module)?)?;
    module.add_function(wrap_pyfunction!(files::save_cloud, module)?)?;
    module.add_function(wrap_pyfunction!(files::write_report, module)?)?;
    module.add_function(wrap_pyfunction!(fork::spare_inherited_runtimes, module)?)?;
    module.add_function(wrap_pyfunction!(fork::is_onnx_runtime, module)?)?;
    module.add_function(wrap_pyfunction!(job::segment_options, module)?)?;
    module.add_function(wrap_pyfunction!(reading::read_provenance, module)?)?;
    module.add_function(wrap_pyfunction!(reading::cloud_topics, module)?)?;
    module.add_function(wrap_pyfunction!(reading::decode, module)?)?;
    module.add_function(wrap_pyfunction!(reading::find_inputs, module)?)?;
    module.add_function(wrap_pyfunction!(reading::read_file, module)?)?;
    module.add_function(wrap_pyfunction!(scores::labelled_sweeps, module)?)?;
    module.add_function(wrap_pyfunction!(scores::read_truth, module)?)?;
    module.add_function(wrap_pyfunction!(setup::set_environment, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}
