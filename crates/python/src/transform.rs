//! The transforms.

use ivlab_math::Matrix;
use ivlab_scoring::Transform;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Floats, optional_view, to_numpy};
use crate::call::call;
use crate::json;
use crate::pickle::{Reduced, reduce, restore};

#[pyclass(frozen, module = "_ivlab.native")]
pub(crate) struct Chain(ivlab_scoring::Chain);

#[pymethods]
impl Chain {
    #[new]
    fn new(py: Python<'_>, pickled: &[u8]) -> PyResult<Self> {
        restore(py, pickled, |group| Ok(Self(group.load("transforms")?)))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce::<Self>(py, |group| Ok(group.save("transforms", &self.0)?))
    }

    /// Fits one transform, and also returns the training vectors after it.
    #[staticmethod]
    fn fit<'py>(
        py: Python<'py>,
        transform: &str,
        vectors: Floats<'py>,
        speakers: PyReadonlyArray1<'py, usize>,
        in_domain: Option<Floats<'py>>,
        seed: u64,
    ) -> PyResult<(Self, Bound<'py, PyAny>)> {
        let vectors = vectors.view("X")?;
        let speakers = speakers.as_slice()?;
        let in_domain = optional_view(&in_domain, "in_domain")?;
        let (chain, vectors) = call(py, "transform", |_| {
            let transform: Transform = json::parse(transform)?;
            let vectors = vectors.with_rows(speakers.len())?.to_matrix()?;
            let in_domain = in_domain.map(|vectors| vectors.to_matrix()).transpose()?;
            Ok(ivlab_scoring::Chain::fit(&[transform], vectors, speakers, in_domain, seed)?)
        })?;
        Ok((Self(chain), to_numpy(py, vectors)?))
    }

    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let parameters = PyDict::new(py);
        if let Some(mean) = self.0.center() {
            parameters.set_item("mean", PyArray1::from_slice(py, mean))?;
        }
        if let Some(matrix) = self.0.matrix() {
            parameters.set_item("components", to_numpy(py, matrix.clone())?)?;
        }
        Ok(parameters)
    }

    fn apply<'py>(&self, py: Python<'py>, vectors: Floats<'py>) -> PyResult<Bound<'py, PyAny>> {
        let vectors = vectors.view("X")?;
        let apply = |_: &_| Ok(self.0.apply(vectors.with_cols(self.0.input_dim())?.to_matrix()?));
        to_numpy(py, call(py, "transform", apply)?)
    }

    /// Each row of `covariances`, and of the result, is one whole matrix.
    fn apply_to_covariances<'py>(
        &self,
        py: Python<'py>,
        vectors: Floats<'py>,
        covariances: Floats<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let vectors = vectors.view("X")?;
        let covariances = covariances.view("covariances")?;
        let dim = self.0.input_dim();
        let transformed = call(py, "covariances", |call| {
            let vectors = vectors.with_cols(dim)?.to_matrix()?;
            let covariances = covariances.with_rows(vectors.rows())?.with_cols(dim * dim)?;
            let mut transformed = Matrix::with_room(vectors.rows(), self.0.output_dim().pow(2));
            for (row, vector) in vectors.iter_rows().enumerate() {
                call.report(row as f64 / vectors.rows() as f64)?;
                let covariance = Matrix::from_vec(dim, dim, covariances.select(row..row + 1)?.into_vec());
                transformed.push_row(self.0.apply_to_covariance(vector, &covariance).as_slice());
            }
            Ok(transformed)
        })?;
        to_numpy(py, transformed)
    }
}
