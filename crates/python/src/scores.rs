//! Score normalisation, calibration and fusion.

use anyhow::{Result, ensure};
use ivlab_math::Matrix;
use ivlab_scoring::{CohortMoments, Normalization, empirical_bounds};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::arrays::{Floats, View, to_numpy};
use crate::call::call;
use crate::json;
use crate::pickle::{Reduced, reduce, restore};

/// Refuses a matrix of scores for which there is no memory. A failed allocation would end the whole process.
pub(crate) fn require_room(rows: usize, cols: usize) -> Result<()> {
    let mut probe = Vec::<f64>::new();
    let fits = probe.try_reserve_exact(rows.saturating_mul(cols)).is_ok();
    std::hint::black_box(probe);
    ensure!(fits, "there is no memory for {rows} × {cols} scores\n  help: score some of the rows at a time");
    Ok(())
}

/// `enroll_cohort` has a row for each row of `scores`, and `test_cohort` one for each column.
#[pyfunction]
pub(crate) fn normalize<'py>(
    py: Python<'py>,
    scores: Floats<'py>,
    enroll_cohort: Floats<'py>,
    test_cohort: Floats<'py>,
    settings: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let scores = scores.view("scores")?;
    let enroll_cohort = enroll_cohort.view("enroll_cohort")?;
    let test_cohort = test_cohort.view("test_cohort")?;
    let normalized = call(py, "normalisation", |_| {
        let normalization: Normalization = json::parse(settings)?;
        let moments = |cohort: View<'_>| -> Result<Vec<CohortMoments>> {
            normalization.clone().with_cohort(cohort.cols).validate()?;
            let of_row = |row| Ok(normalization.moments(cohort.select(row..row + 1)?.as_slice()));
            (0..cohort.rows).into_par_iter().map(of_row).collect()
        };
        let of_enroll = moments(enroll_cohort.with_rows(scores.rows)?)?;
        let of_test = moments(test_cohort.with_rows(scores.cols)?)?;
        let mut scores: Matrix<f64> = scores.to_matrix()?;
        for (row, enroll) in scores.iter_rows_mut().zip(of_enroll) {
            for (score, &test) in row.iter_mut().zip(&of_test) {
                *score = normalization.apply(*score, enroll, test);
            }
        }
        Ok(scores)
    })?;
    to_numpy(py, normalized)
}

#[pyclass(frozen, module = "_ivlab.native")]
pub(crate) struct Calibration(ivlab_scoring::Calibration);

impl Calibration {
    fn llrs(&self, scores: &Matrix<f64>, quality: &Matrix<f64>) -> Vec<f64> {
        (0..scores.rows()).map(|trial| self.0.apply_with_quality(scores.row(trial), quality.row(trial))).collect()
    }
}

#[pymethods]
impl Calibration {
    #[new]
    fn new(py: Python<'_>, pickled: &[u8]) -> PyResult<Self> {
        restore(py, pickled, |group| Ok(Self(group.load("calibration")?)))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce::<Self>(py, |group| Ok(group.save("calibration", &self.0)?))
    }

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        scores: Floats<'_>,
        quality: Floats<'_>,
        targets: PyReadonlyArray1<'_, bool>,
        prior: f64,
        bound: bool,
    ) -> PyResult<Self> {
        let scores = scores.view("X")?;
        let quality = quality.view("quality")?;
        let targets = targets.as_slice()?;
        call(py, "calibration", |_| {
            let scores = scores.with_rows(targets.len())?.to_matrix()?;
            let quality = quality.with_rows(targets.len())?.to_matrix()?;
            let fitted = Self(ivlab_scoring::Calibration::fit_with_quality(&scores, &quality, targets, prior)?);
            if !bound {
                return Ok(fitted);
            }
            let bounds = empirical_bounds(&fitted.llrs(&scores, &quality), targets);
            Ok(Self(fitted.0.with_bounds(bounds)))
        })
    }

    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let parameters = PyDict::new(py);
        parameters.set_item("weights", PyArray1::from_slice(py, self.0.weights()))?;
        parameters.set_item("offset", self.0.offset())?;
        parameters.set_item("bounds", self.0.bounds().map(|[lower, upper]| (lower, upper)))?;
        Ok(parameters)
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        scores: Floats<'py>,
        quality: Floats<'py>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let scores = scores.view("X")?;
        let quality = quality.view("quality")?;
        let llrs = call(py, "calibration", |_| {
            let quality = quality.with_rows(scores.rows)?.with_cols(self.0.quality_measures())?.to_matrix()?;
            Ok(self.llrs(&scores.with_cols(self.0.weights().len())?.to_matrix()?, &quality))
        })?;
        Ok(llrs.into_pyarray(py))
    }
}
