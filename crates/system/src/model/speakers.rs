//! Enrolling speakers, and identifying them.

use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::speaker_file::check_name;
use super::{Model, SpeakerFile, Voiceprint};
use crate::front_end::FrontEnd;

/// Speakers enrolled with one model. Each recording is kept apart, so more can be added and scoring stays exact.
pub struct Speakers<'a> {
    model: &'a Model,
    file: SpeakerFile,
}

/// One answer to "who is speaking?"
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Candidate<'a> {
    /// An enrolled speaker, or `None` for nobody enrolled.
    pub speaker: Option<&'a str>,
    /// The log-likelihood ratio against an unknown speaker; 0 for nobody.
    pub llr: f64,
    /// The posterior probability. It means what it says only if the model is calibrated.
    pub probability: f64,
}

impl<'a> Speakers<'a> {
    /// Nobody yet.
    pub fn new(model: &'a Model) -> Self {
        let dims = model.front_ends.iter().map(FrontEnd::dim).collect();
        Self { model, file: SpeakerFile { model: model.fingerprint.clone(), dims, enrolled: IndexMap::new() } }
    }

    /// Reads a speaker file, refusing one that was made with another model.
    pub fn open(path: &Path, model: &'a Model) -> Result<Self> {
        let file = SpeakerFile::open(path)?;
        let expected = Self::new(model).file;
        ensure!(
            file.model == expected.model && file.dims == expected.dims,
            "{} was enrolled with a different model\n  help: use that model, or enrol the speakers again into a new file",
            path.display()
        );
        Ok(Self { model, file })
    }

    /// Changes the file at `path`, creating it if need be. Callers take turns, and the file is replaced only when
    /// `change` succeeds and the new one is whole, so nothing enrolled is ever lost.
    pub fn update<T>(path: &Path, model: &'a Model, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        SpeakerFile::replace(path, |path| {
            let mut speakers = if path.exists() { Self::open(path, model)? } else { Self::new(model) };
            let outcome = change(&mut speakers)?;
            Ok((speakers.file, outcome))
        })
    }

    /// Adds a recording to a speaker. It returns false, and adds nothing, if the speaker has that recording already:
    /// counted twice, it would overstate the evidence.
    pub fn enroll(&mut self, name: &str, voiceprint: Voiceprint) -> Result<bool> {
        self.model.check(&voiceprint)?;
        check_name(name)?;
        let recordings = self.file.enrolled.entry(name.to_owned()).or_default();
        if recordings.iter().any(|known| known.is_same_recording(&voiceprint)) {
            return Ok(false);
        }
        recordings.push(voiceprint);
        Ok(true)
    }

    /// The speakers' names, in the order of enrolment.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.file.enrolled.keys().map(String::as_str)
    }

    /// One speaker's recordings, for [`Model::verify`].
    pub fn get(&self, name: &str) -> Option<&[Voiceprint]> {
        self.file.enrolled.get(name).map(Vec::as_slice)
    }

    /// Every speaker and nobody, the most probable first. The speakers share `prior` equally, and nobody has the rest.
    pub fn identify(&self, test: &Voiceprint, prior: f64) -> Result<Vec<Candidate<'_>>> {
        Ok(self.identify_each(std::slice::from_ref(test), prior)?.remove(0))
    }

    /// As [`Speakers::identify`] for each of `tests`. It is faster, because the speakers are prepared only once.
    pub fn identify_each(&self, tests: &[Voiceprint], prior: f64) -> Result<Vec<Vec<Candidate<'_>>>> {
        ensure!(prior > 0.0 && prior < 1.0, "a prior must be between 0 and 1, not {prior}");
        let speakers: Vec<&Vec<Voiceprint>> = self.file.enrolled.values().collect();
        let count = speakers.len();
        let mut pairs = Vec::with_capacity(count * tests.len());
        for test in 0..tests.len() as u32 {
            pairs.extend((0..count as u32).map(|speaker| [speaker, test]));
        }
        let llrs = self.model.score(&speakers, tests, &pairs)?;
        Ok((0..tests.len()).map(|test| self.rank(&llrs[test * count..][..count], prior)).collect())
    }

    fn rank(&self, llrs: &[f64], prior: f64) -> Vec<Candidate<'_>> {
        let mut ranking = vec![Candidate { speaker: None, llr: 0.0, probability: 0.0 }];
        for (name, &llr) in self.names().zip(llrs) {
            ranking.push(Candidate { speaker: Some(name), llr, probability: 0.0 });
        }
        // Bayes' rule: the posterior is proportional to the likelihood ratio times the prior.
        let log_weight = |candidate: &Candidate<'_>| {
            let own_prior = if candidate.speaker.is_some() { prior / llrs.len() as f64 } else { 1.0 - prior };
            candidate.llr + own_prior.ln()
        };
        ranking.sort_by(|a, b| log_weight(b).total_cmp(&log_weight(a)));
        let largest = log_weight(&ranking[0]);
        let weight = |candidate: &Candidate<'_>| (log_weight(candidate) - largest).exp();
        let total: f64 = ranking.iter().map(weight).sum();
        for candidate in &mut ranking {
            candidate.probability = weight(candidate) / total;
        }
        ranking
    }
}
