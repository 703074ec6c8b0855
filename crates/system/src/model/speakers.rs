//! A file of enrolled speakers.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use ivlab_artifact::{Group, Kind, Reader, Writer};

use super::store::numbered_groups;
use super::{Model, Voiceprint};
use crate::embedding::{load_embeddings, save_embeddings};

const SPEAKERS: Kind = Kind::new("speakers", 1);

/// Speakers enrolled with one model. Each recording is kept apart, so more can be added and scoring stays exact.
pub struct Speakers<'a> {
    model: &'a Model,
    enrolled: IndexMap<String, Vec<Voiceprint>>,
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
        Self { model, enrolled: IndexMap::new() }
    }

    /// Reads a speaker file, refusing one that was made with another model.
    pub fn open(path: &Path, model: &'a Model) -> Result<Self> {
        const MISFIT: &str = "the recordings do not fit the model";
        let file = Reader::open(path, SPEAKERS)?;
        ensure!(
            file.read_text("model")? == model.fingerprint,
            "{} was enrolled with a different model\n  help: use that model, or enrol the speakers again into a new file",
            path.display()
        );
        let names = file.read_strings("speakers")?;
        let groups = numbered_groups(&file, "front_ends")?;
        file.require(groups.len() == model.front_ends.len(), MISFIT)?;

        let mut voiceprints =
            vec![Voiceprint { model: model.fingerprint.clone(), embeddings: Vec::new() }; names.len()];
        for (group, front_end) in groups.iter().zip(&model.front_ends) {
            let embeddings = load_embeddings(group, front_end.dim())?;
            file.require(embeddings.len() == names.len(), MISFIT)?;
            for (voiceprint, embedding) in voiceprints.iter_mut().zip(embeddings) {
                voiceprint.embeddings.push(embedding);
            }
        }
        let mut speakers = Self::new(model);
        for (name, voiceprint) in names.into_iter().zip(voiceprints) {
            speakers.enrolled.entry(name).or_default().push(voiceprint);
        }
        Ok(speakers)
    }

    /// Changes the file at `path`, creating it if need be. Callers take turns, and the file is replaced only when
    /// `change` succeeds and the new one is whole, so nothing enrolled is ever lost.
    pub fn update<T>(path: &Path, model: &'a Model, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let lock = ivlab_artifact::lock_file(&path.with_added_extension("lock"))?;
        lock.lock()
            .with_context(|| format!("cannot lock {}; keep it on a file system that has locks", path.display()))?;
        let existing = path.metadata().ok();
        let mut speakers = if existing.is_some() { Self::open(&path, model)? } else { Self::new(model) };
        let outcome = change(&mut speakers)?;

        let file = Writer::create(&path, SPEAKERS)?;
        speakers.write(&file)?;
        file.finish()?;
        if let Some(existing) = existing {
            std::fs::set_permissions(&path, existing.permissions())?;
        }
        Ok(outcome)
    }

    fn write(&self, file: &Group) -> Result<()> {
        let mut names = Vec::new();
        for (name, voiceprints) in &self.enrolled {
            names.extend(std::iter::repeat_n(name, voiceprints.len()));
        }
        file.write_text("model", &self.model.fingerprint)?;
        file.write_strings("speakers", &names)?;
        let front_ends = file.create_group("front_ends")?;
        for (number, embeddings) in self.model.by_front_end(self.enrolled.values().flatten())?.iter().enumerate() {
            let group = front_ends.create_group(&number.to_string())?;
            save_embeddings(&group, self.model.front_ends[number].dim(), embeddings)?;
        }
        Ok(())
    }

    /// Adds a recording to a speaker. It returns false, and adds nothing, if the speaker has that recording already:
    /// counted twice, it would overstate the evidence.
    pub fn enroll(&mut self, name: &str, voiceprint: Voiceprint) -> Result<bool> {
        self.model.check(&voiceprint)?;
        ensure!(
            !name.trim().is_empty() && !name.contains(char::is_control),
            "a speaker's name must be one line of text, not {name:?}"
        );
        let recordings = self.enrolled.entry(name.to_owned()).or_default();
        if recordings.iter().any(|known| known.is_same_recording(&voiceprint)) {
            return Ok(false);
        }
        recordings.push(voiceprint);
        Ok(true)
    }

    /// The speakers' names, in the order of enrolment.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.enrolled.keys().map(String::as_str)
    }

    /// One speaker's recordings, for [`Model::verify`].
    pub fn get(&self, name: &str) -> Option<&[Voiceprint]> {
        self.enrolled.get(name).map(Vec::as_slice)
    }

    /// Every speaker and nobody, the most probable first. The speakers share `prior` equally, and nobody has the rest.
    pub fn identify(&self, test: &Voiceprint, prior: f64) -> Result<Vec<Candidate<'_>>> {
        ensure!(prior > 0.0 && prior < 1.0, "a prior must be between 0 and 1, not {prior}");
        let speakers: Vec<&Vec<Voiceprint>> = self.enrolled.values().collect();
        let pairs: Vec<[u32; 2]> = (0..speakers.len() as u32).map(|speaker| [speaker, 0]).collect();
        let llrs = self.model.score(&speakers, std::slice::from_ref(test), &pairs)?;

        let mut ranking = vec![Candidate { speaker: None, llr: 0.0, probability: 0.0 }];
        for (name, llr) in self.names().zip(llrs) {
            ranking.push(Candidate { speaker: Some(name), llr, probability: 0.0 });
        }
        // Bayes' rule: the posterior is proportional to the likelihood ratio times the prior.
        let log_weight = |candidate: &Candidate<'_>| {
            let own_prior = if candidate.speaker.is_some() { prior / speakers.len() as f64 } else { 1.0 - prior };
            candidate.llr + own_prior.ln()
        };
        ranking.sort_by(|a, b| log_weight(b).total_cmp(&log_weight(a)));
        let largest = log_weight(&ranking[0]);
        let weight = |candidate: &Candidate<'_>| (log_weight(candidate) - largest).exp();
        let total: f64 = ranking.iter().map(weight).sum();
        for candidate in &mut ranking {
            candidate.probability = weight(candidate) / total;
        }
        Ok(ranking)
    }
}
