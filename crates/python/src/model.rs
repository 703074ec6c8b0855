//! Applying a trained model.

use std::f64::consts::LN_10;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ivlab_math::Matrix;
use ivlab_system::internal::Reliability;
use ivlab_system::{Speakers, Voiceprint};
use pyo3::prelude::*;
use serde_json::json;

use crate::arrays::to_numpy;
use crate::audio::{Given, Reader, Source, sources};
use crate::call::{Call, call};
use crate::pickle::{Reduced, reduce_file, restore_file};

#[pyclass(frozen, module = "_ivlab.native")]
pub(crate) struct Model(ivlab_system::Model);

/// A recording's name and its voiceprint.
type Encoded = (String, Voiceprint);

impl Model {
    fn encode(&self, call: &Call, sources: &[Source<'_>], role: &str, options: &str) -> Result<Vec<Encoded>> {
        ensure!(!sources.is_empty(), "there is no {role}\n  help: give at least one");
        let reader = Reader::new(call, self.0.input(), self.0.sample_rate(), options)?;
        reader.map(sources, role, |recording| Ok((recording.name().to_owned(), self.0.encode(recording)?)))
    }

    fn checked(&self, encoded: Vec<Encoded>, reliability: &mut Reliability<'_>) -> Result<Vec<Voiceprint>> {
        let mut voiceprints = Vec::new();
        for (name, voiceprint) in encoded {
            reliability.check_recording(name, &voiceprint)?;
            voiceprints.push(voiceprint);
        }
        Ok(voiceprints)
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, pickled: &[u8]) -> PyResult<Self> {
        restore_file(py, pickled, ivlab_system::Model::open).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce_file::<Self>(py, |path| self.0.save(path))
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        call(py, "model", |_| ivlab_system::Model::open(&path).map(Self))
    }

    /// Its name, whether it is calibrated, its sample rate, and what it takes.
    fn describe(&self) -> (&str, bool, Option<u32>, String) {
        let input = format!("{:?}", self.0.input()).to_lowercase();
        (self.0.name(), self.0.is_calibrated(), self.0.sample_rate(), input)
    }

    fn embed<'py>(
        &self,
        py: Python<'py>,
        recordings: Vec<Given<'py>>,
        options: &str,
        transformed: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let sources = sources(&recordings)?;
        let vectors = call(py, "embeddings", |call| {
            let mut vectors = Vec::new();
            for (_, voiceprint) in self.encode(call, &sources, "recording", options)? {
                vectors.push(self.0.embedding(&voiceprint, transformed)?);
            }
            Ok(Matrix::from_rows(vectors[0].len(), &vectors))
        })?;
        to_numpy(py, vectors)
    }

    /// Returns JSON.
    fn verify(&self, py: Python<'_>, known: Vec<Given<'_>>, questioned: Given<'_>, options: &str) -> PyResult<String> {
        let known = sources(&known)?;
        let questioned = sources(std::slice::from_ref(&questioned))?;
        call(py, "verification", |call| {
            let mut reliability = Reliability::new(&self.0);
            let enrollment = self.checked(self.encode(call, &known, "known recording", options)?, &mut reliability)?;
            reliability.check_count("the enrolment", &enrollment);
            let test =
                self.checked(self.encode(call, &questioned, "questioned recording", options)?, &mut reliability)?;
            let test = &test[0];
            reliability.check_pair(&enrollment, test);
            if enrollment.iter().any(|voiceprint| voiceprint.is_same_recording(test)) {
                call.warn(["the same recording is on both sides, so the score is no evidence".to_owned()]);
            }
            let llr = self.0.verify(&enrollment, test)?;
            let answer = json!({
                "llr": llr,
                "log10_lr": llr / LN_10,
                "calibrated": self.0.is_calibrated(),
                "reliable": reliability.is_reliable(),
                "warnings": reliability.warnings(),
            });
            Ok(answer.to_string())
        })
    }

    /// Returns JSON.
    fn enroll(
        &self,
        py: Python<'_>,
        file: PathBuf,
        name: &str,
        recordings: Vec<Given<'_>>,
        options: &str,
    ) -> PyResult<String> {
        let sources = sources(&recordings)?;
        call(py, "enrolment", |call| {
            let mut reliability = Reliability::new(&self.0);
            let voiceprints = self.checked(self.encode(call, &sources, "recording", options)?, &mut reliability)?;
            let mut added = 0;
            let recordings = Speakers::update(&file, &self.0, |speakers| {
                for voiceprint in voiceprints {
                    added += usize::from(speakers.enroll(name, voiceprint)?);
                }
                let enrollment = speakers.get(name).unwrap_or_default();
                reliability.check_count(format!("`{name}`"), enrollment);
                Ok(enrollment.len())
            })?;
            let answer = json!({
                "added": added,
                "recordings": recordings,
                "reliable": reliability.is_reliable(),
                "warnings": reliability.warnings(),
            });
            Ok(answer.to_string())
        })
    }

    /// Returns JSON.
    fn identify(
        &self,
        py: Python<'_>,
        file: PathBuf,
        recording: Given<'_>,
        prior: f64,
        options: &str,
    ) -> PyResult<String> {
        let sources = sources(std::slice::from_ref(&recording))?;
        call(py, "identification", |call| {
            let speakers = Speakers::open(&file, &self.0)?;
            let mut reliability = Reliability::new(&self.0);
            let test = self.checked(self.encode(call, &sources, "recording", options)?, &mut reliability)?;
            let ranking = speakers.identify(&test[0], prior)?;
            let best = ranking.iter().find_map(|candidate| candidate.speaker).context("nobody is enrolled")?;
            reliability.check_speaker(best, speakers.get(best).unwrap_or_default())?;
            let answer = json!({
                "speaker": ranking[0].speaker,
                "ranking": ranking,
                "calibrated": self.0.is_calibrated(),
                "reliable": reliability.is_reliable(),
                "warnings": reliability.warnings(),
            });
            Ok(answer.to_string())
        })
    }
}
