//! The metrics.

use anyhow::ensure;
use ivlab_eval::results::{BASE, SystemResult};
use ivlab_eval::{Evaluator, Settings};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::call::call;
use crate::json;

/// A system's entry of `results.json`, with the points of its curves.
pub(crate) fn with_curves(result: &SystemResult) -> Value {
    let mut figures = json!(result);
    let points = result.curves.tradeoff.iter().map(|point| json!([point.threshold, point.p_miss, point.p_fa]));
    figures["tradeoff"] = points.collect();
    figures
}

/// Returns JSON. `speakers` has a row with the two speakers of each trial.
#[pyfunction]
pub(crate) fn measure(
    py: Python<'_>,
    scores: PyReadonlyArray1<'_, f64>,
    targets: PyReadonlyArray1<'_, bool>,
    speakers: Option<PyReadonlyArray2<'_, u32>>,
    baseline: Option<PyReadonlyArray1<'_, f64>>,
    settings: &str,
) -> PyResult<String> {
    let scores = scores.as_slice()?;
    let targets = targets.as_slice()?;
    let speakers = speakers.as_ref().map(|speakers| speakers.as_slice()).transpose()?;
    let baseline = baseline.as_ref().map(|baseline| baseline.as_slice()).transpose()?;
    call(py, "metrics", |call| {
        let settings: Settings = json::parse(settings)?;
        let mut evaluator = Evaluator::new(targets.to_vec(), &settings)?;
        if let Some(speakers) = speakers {
            ensure!(speakers.len() == 2 * targets.len(), "`speakers` must name two speakers for each trial");
            evaluator = evaluator.with_speakers(speakers.as_chunks().0.to_vec());
        }
        let measurement = evaluator.measure(scores)?;
        if measurement.is_inverted() {
            let help = "negate distances, and check that the labels are not the wrong way round";
            call.warn([format!("the targets score lower than the non-targets\n  help: {help}")]);
        }
        let mut result = measurement.result(BASE, "");
        if let Some(baseline) = baseline {
            result.difference = measurement.difference_from(&evaluator.measure(baseline)?);
        }
        Ok(with_curves(&result).to_string())
    })
}
