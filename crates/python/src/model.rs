//! Applying a trained model.

use std::f64::consts::LN_10;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ivlab_diarization::{SpeakerCount, check_span, merged};
use ivlab_math::Matrix;
use ivlab_system::internal::Reliability;
use ivlab_system::{Recording, Speakers, Voiceprint};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::arrays::to_numpy;
use crate::audio::{Given, Reader, Source, sources};
use crate::call::{Call, call};
use crate::diarization::{Tuples, to_tuples};
use crate::json;
use crate::pickle::{Reduced, reduce_file, restore_file};

#[pyclass(frozen, module = "_ivlab.native")]
pub(crate) struct Model(ivlab_system::Model);

/// A recording's name and its voiceprint.
type Encoded = (String, Voiceprint);

/// The arguments of `diarize` that are numbers.
#[derive(Deserialize)]
struct DiarizeOptions {
    min_speakers: Option<usize>,
    max_speakers: Option<usize>,
    fa: Option<f64>,
    fb: Option<f64>,
    loop_probability: Option<f64>,
}

impl Model {
    fn read<T: Send>(
        &self,
        call: &Call,
        sources: &[Source<'_>],
        role: &str,
        options: &str,
        work: impl Fn(Recording) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        ensure!(!sources.is_empty(), "there is no {role}\n  help: give at least one");
        Reader::new(call, self.0.input(), self.0.sample_rate(), options)?.map(sources, role, work)
    }

    fn encode(&self, call: &Call, sources: &[Source<'_>], role: &str, options: &str) -> Result<Vec<Encoded>> {
        self.read(call, sources, role, options, |recording| self.encoded(&recording))
    }

    fn encoded(&self, recording: &Recording) -> Result<Encoded> {
        Ok((recording.name().to_owned(), self.0.encode(recording)?))
    }

    /// The `spans` of a recording that should have one voice. Or all of it, with the warning if it has several.
    fn encode_voice(&self, recording: Recording, spans: Option<&[[f64; 2]]>) -> Result<(Encoded, Option<String>)> {
        let Some(spans) = spans else { return Ok((self.encoded(&recording)?, self.0.warning_of_voices(&recording)?)) };
        ensure!(!spans.is_empty(), "`spans` is empty\n  help: give the turns of one speaker");
        spans.iter().try_for_each(|&span| check_span(span))?;
        Ok((self.encoded(&recording.cut_to(&merged(spans.to_vec()))?)?, None))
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

    #[staticmethod]
    fn from_vbx(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        call(py, "model", |_| ivlab_system::Model::from_vbx(&folder).map(Self))
    }

    fn export_vbx(&self, py: Python<'_>, folder: PathBuf, overwrite: bool) -> PyResult<()> {
        call(py, "model", |_| {
            for path in ivlab_system::Model::vbx_files(&folder) {
                ensure!(
                    overwrite || !path.exists(),
                    "{} exists\n  help: choose another folder, or add `overwrite=True`",
                    path.display()
                );
            }
            self.0.export_vbx(&folder)
        })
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
    fn verify(
        &self,
        py: Python<'_>,
        known: Vec<Given<'_>>,
        questioned: Given<'_>,
        spans: Option<Vec<[f64; 2]>>,
        options: &str,
    ) -> PyResult<String> {
        let known = sources(&known)?;
        let questioned = sources(std::slice::from_ref(&questioned))?;
        call(py, "verification", |call| {
            let mut reliability = Reliability::new(&self.0);
            let whole = |recording| self.encode_voice(recording, None);
            let (known, known_voices): (_, Vec<_>) =
                self.read(call, &known, "known recording", options, whole)?.into_iter().unzip();
            let enrollment = self.checked(known, &mut reliability)?;
            reliability.check_count("the enrolment", &enrollment);
            let in_spans = |recording| self.encode_voice(recording, spans.as_deref());
            let (questioned, voices): (_, Vec<_>) =
                self.read(call, &questioned, "questioned recording", options, in_spans)?.into_iter().unzip();
            for warning in known_voices.into_iter().chain(voices) {
                reliability.add_voices(warning);
            }
            let test = self.checked(questioned, &mut reliability)?;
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

    fn diarize(
        &self,
        py: Python<'_>,
        recording: Given<'_>,
        spans: Option<Vec<[f64; 2]>>,
        speakers: Option<PathBuf>,
        settings: &str,
        options: &str,
    ) -> PyResult<Tuples> {
        let sources = sources(std::slice::from_ref(&recording))?;
        call(py, "diarization", |call| {
            let given: DiarizeOptions = json::parse(settings)?;
            let count = SpeakerCount::between(given.min_speakers, given.max_speakers)?;
            let (settings, untuned) = self.0.diarization_with(given.fa, given.fb, given.loop_probability)?;
            call.warn(untuned);
            let enrolled = speakers.as_deref().map(|path| Speakers::open(path, &self.0)).transpose()?;
            let mut found = self.read(call, &sources, "recording", options, |recording| {
                let mut diarization = self.0.diarize(&recording, spans.as_deref(), &settings, count)?;
                if let Some(enrolled) = &enrolled {
                    diarization.name(&self.0, &recording, enrolled)?;
                }
                call.warn(diarization.warnings);
                Ok(to_tuples(diarization.turns))
            })?;
            Ok(found.remove(0))
        })
    }
}
