//! The module `_ivlab.native`, on which the Python package `ivlab` is built.
//!
//! It checks and converts arrays, and calls the other crates without the GIL. Settings arrive as JSON, and are read into
//! the types that recipes use. `python/_ivlab/native.pyi` has the signatures.

mod arrays;
mod audio;
mod backend;
mod call;
mod diarization;
mod experiment;
mod ivector;
mod json;
mod metrics;
mod model;
mod pickle;
mod scores;
mod transform;
mod ubm;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// Runs the `ivlab` command, and returns its exit status. Cluster jobs run `program`.
#[pyfunction]
fn command(py: Python<'_>, program: PathBuf, arguments: Vec<OsString>) -> u8 {
    ivlab_runner::set_worker_program(program);
    py.detach(|| ivlab_cli::main(arguments))
}

#[pymodule]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("DEFAULT_CACHE", ivlab_runner::Cache::DEFAULT_FOLDER)?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(audio::read_audio, module)?)?;
    module.add_function(wrap_pyfunction!(audio::features, module)?)?;
    module.add_function(wrap_pyfunction!(diarization::der, module)?)?;
    module.add_function(wrap_pyfunction!(diarization::draw_timeline, module)?)?;
    module.add_function(wrap_pyfunction!(diarization::read_rttm, module)?)?;
    module.add_function(wrap_pyfunction!(diarization::read_uem, module)?)?;
    module.add_function(wrap_pyfunction!(diarization::write_rttm, module)?)?;
    module.add_function(wrap_pyfunction!(metrics::measure, module)?)?;
    module.add_function(wrap_pyfunction!(scores::normalize, module)?)?;
    module.add_class::<backend::Backend>()?;
    module.add_class::<experiment::Experiment>()?;
    module.add_class::<ivector::TotalVariability>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<scores::Calibration>()?;
    module.add_class::<transform::Chain>()?;
    module.add_class::<ubm::Ubm>()
}
