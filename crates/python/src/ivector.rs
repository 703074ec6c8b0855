//! Total variability.

use std::ops::Range;

use anyhow::{Result, ensure};
use ivlab_ivector::{Batch, Extractor, Model, Settings};
use ivlab_math::parallel::blocks;
use ivlab_math::{Covariances, Matrix, packed};
use pyo3::prelude::*;

use crate::arrays::{Floats, View, to_numpy};
use crate::call::call;
use crate::json;
use crate::pickle::{Reduced, reduce, restore};
use crate::ubm::Ubm;

#[pyclass(frozen, module = "_ivlab.native")]
pub(crate) struct TotalVariability(Extractor);

/// Some rows of `N` and `F`, which must come from a UBM with the shape of `covariances`.
fn batch(counts: View<'_>, first_order: View<'_>, covariances: &Covariances, rows: Range<usize>) -> Result<Batch> {
    let first_order = first_order.with_rows(counts.rows)?.with_cols(covariances.components() * covariances.dim())?;
    let counts: Matrix<f32> = counts.with_cols(covariances.components())?.select(rows.clone())?;
    let are_counts = counts.as_slice().iter().all(|&count| count >= 0.0);
    ensure!(are_counts, "`counts` holds a negative value\n  help: give sums of posteriors");
    Ok(Batch::new(counts, first_order.select(rows)?))
}

#[pymethods]
impl TotalVariability {
    #[new]
    fn new(py: Python<'_>, pickled: &[u8]) -> PyResult<Self> {
        restore(py, pickled, |group| Ok(Self(Extractor::new(group.load("model")?))))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce::<Self>(py, |group| Ok(group.save("model", self.0.model())?))
    }

    #[staticmethod]
    fn train(
        py: Python<'_>,
        ubm: &Ubm,
        counts: Floats<'_>,
        first_order: Floats<'_>,
        settings: &str,
        seed: u64,
    ) -> PyResult<(Self, Vec<f64>)> {
        let counts = counts.view("counts")?;
        let first_order = first_order.view("first_order")?;
        call(py, "total variability", |call| {
            let settings: Settings = json::parse(settings)?;
            let residual = ubm.model.covariances();
            let read = |rows| batch(counts, first_order, residual, rows);
            let report = |done| call.report(done);
            let (model, objectives) = Model::train(residual.clone(), counts.rows, read, &settings, seed, report)?;
            Ok((Self(Extractor::new(model)), objectives))
        })
    }

    fn loadings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_numpy(py, call(py, "loadings", |_| Ok(self.0.model().loadings()))?)
    }

    /// The i-vectors, and a row with each one's whole covariance if those are wanted.
    fn extract<'py>(
        &self,
        py: Python<'py>,
        counts: Floats<'py>,
        first_order: Floats<'py>,
        with_covariances: bool,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let counts = counts.view("counts")?;
        let first_order = first_order.view("first_order")?;
        let model = self.0.model();
        let dim = model.dim();
        let (ivectors, covariances) = call(py, "i-vectors", |call| {
            let mut ivectors = Matrix::with_room(counts.rows, dim);
            let mut covariances = Matrix::with_room(if with_covariances { counts.rows } else { 0 }, dim * dim);
            for rows in blocks(counts.rows, Batch::USUAL_ROWS) {
                call.report(rows.start as f64 / counts.rows as f64)?;
                let batch = batch(counts, first_order, model.residual(), rows)?;
                if !with_covariances {
                    ivectors.append(&self.0.extract(batch)?);
                    continue;
                }
                let (means, triangles) = self.0.extract_with_covariances(batch)?;
                ivectors.append(&means);
                for triangle in triangles.iter_rows() {
                    covariances.push_row(packed::unpack(triangle, dim).as_slice());
                }
            }
            Ok((ivectors, covariances))
        })?;
        Ok((to_numpy(py, ivectors)?, to_numpy(py, covariances)?))
    }
}
