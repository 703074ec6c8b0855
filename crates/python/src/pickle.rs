//! Pickles hold an artifact's bytes, so they have its checksums and its format version.

use std::path::Path;

use anyhow::Result;
use ivlab_artifact::{Group, Kind, Reader, Writer};
use pyo3::PyClass;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::call::call;

const ESTIMATOR: Kind = Kind::new("estimator", 1);
const FILE_NAME: &str = "pickle.h5";

/// What `__reduce__` returns: a class, and the bytes that its constructor takes.
pub(crate) type Reduced<'py> = (Bound<'py, PyType>, (Vec<u8>,));

pub(crate) fn reduce_file<C: PyClass>(
    py: Python<'_>,
    save: impl FnOnce(&Path) -> Result<()> + Send,
) -> PyResult<Reduced<'_>> {
    let bytes = call(py, "pickle", |_| {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(FILE_NAME);
        save(&path)?;
        Ok(std::fs::read(path)?)
    })?;
    Ok((py.get_type::<C>(), (bytes,)))
}

pub(crate) fn restore_file<T: Send>(
    py: Python<'_>,
    bytes: &[u8],
    open: impl FnOnce(&Path) -> Result<T> + Send,
) -> PyResult<T> {
    call(py, "pickle", |_| {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(FILE_NAME);
        std::fs::write(&path, bytes)?;
        open(&path)
    })
}

pub(crate) fn reduce<C: PyClass>(
    py: Python<'_>,
    save: impl FnOnce(&Group) -> Result<()> + Send,
) -> PyResult<Reduced<'_>> {
    reduce_file::<C>(py, |path| {
        let writer = Writer::create(path, ESTIMATOR)?;
        save(&writer)?;
        Ok(writer.finish()?)
    })
}

pub(crate) fn restore<T: Send>(
    py: Python<'_>,
    bytes: &[u8],
    load: impl FnOnce(&Group) -> Result<T> + Send,
) -> PyResult<T> {
    restore_file(py, bytes, |path| load(&*Reader::open(path, ESTIMATOR)?))
}
