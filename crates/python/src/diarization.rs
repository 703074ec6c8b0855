//! Turns: their files, their picture and their error rates.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use ivlab_corpus::lists::rttm::{self, SpansByRecording};
use ivlab_diarization::metrics::{Rules, compare_all};
use ivlab_diarization::{Turn, TurnsByRecording, check_span};
use ivlab_eval::results::{DiarizationFigures, RecordingResult};
use ivlab_report::Timeline;
use pyo3::prelude::*;
use serde_json::json;

use crate::call::call;

/// Each turn's start, end and speaker.
pub(crate) type Tuples = Vec<(f64, f64, String)>;

pub(crate) fn to_tuples(turns: Vec<Turn>) -> Tuples {
    turns.into_iter().map(|turn| (turn.start, turn.end, turn.speaker)).collect()
}

fn from_tuples(recordings: BTreeMap<String, Tuples>) -> Result<TurnsByRecording> {
    let mut all = TurnsByRecording::new();
    for (id, tuples) in recordings {
        let turns = all.entry(id).or_default();
        for (start, end, speaker) in tuples {
            check_span([start, end])?;
            turns.push(Turn::new(start, end, speaker));
        }
    }
    Ok(all)
}

#[pyfunction]
pub(crate) fn read_rttm(py: Python<'_>, path: PathBuf) -> PyResult<BTreeMap<String, Tuples>> {
    call(py, "turns", |_| Ok(rttm::read(&path)?.into_iter().map(|(id, turns)| (id, to_tuples(turns))).collect()))
}

#[pyfunction]
pub(crate) fn read_uem(py: Python<'_>, path: PathBuf) -> PyResult<SpansByRecording> {
    call(py, "spans", |_| Ok(rttm::read_uem(&path)?))
}

#[pyfunction]
pub(crate) fn write_rttm(py: Python<'_>, path: PathBuf, recordings: BTreeMap<String, Tuples>) -> PyResult<()> {
    call(py, "turns", |_| Ok(rttm::write(&path, &from_tuples(recordings)?)?))
}

#[pyfunction]
pub(crate) fn draw_timeline(py: Python<'_>, path: PathBuf, recordings: BTreeMap<String, Tuples>) -> PyResult<()> {
    call(py, "timeline", |_| Ok(Timeline::new(&path)?.write(&from_tuples(recordings)?)?))
}

/// Returns JSON.
#[pyfunction]
pub(crate) fn der(
    py: Python<'_>,
    reference: BTreeMap<String, Tuples>,
    hypothesis: BTreeMap<String, Tuples>,
    scored: Option<SpansByRecording>,
    collar: f64,
    skip_overlap: bool,
) -> PyResult<String> {
    call(py, "DER", |call| {
        let rules = Rules::new(collar, skip_overlap)?;
        let comparison = compare_all(&from_tuples(reference)?, &from_tuples(hypothesis)?, scored.as_ref(), &rules)?;
        call.warn(comparison.warnings.clone());
        let mut answer = json!(DiarizationFigures::new(comparison.total()?));
        answer["recordings"] = json!(RecordingResult::all(&comparison.recordings));
        Ok(answer.to_string())
    })
}
