//! A file of enrolled speakers.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use ivlab_artifact::{Kind, Reader, Writer};

use super::store::numbered;
use super::{Model, Voiceprint};
use crate::backends::{Recordings, Stack};

const SPEAKERS: Kind = Kind::new("speakers", 1);

/// Speakers enrolled with one model. Each recording is kept apart, so more can be added and scoring stays exact.
pub struct Speakers<'a> {
    model: &'a Model,
    enrolled: IndexMap<String, Vec<Voiceprint>>,
}

impl<'a> Speakers<'a> {
    /// Nobody yet.
    pub fn new(model: &'a Model) -> Self {
        Self { model, enrolled: IndexMap::new() }
    }

    /// Reads a speaker file, refusing one that was made with another model.
    pub fn open(path: &Path, model: &'a Model) -> Result<Self> {
        let file = Reader::open(path, SPEAKERS)?;
        if file.read_text("model")? != model.fingerprint {
            bail!(
                "{} was enrolled with a different model\n  help: use that model, or enrol the speakers again into a new file",
                path.display()
            );
        }
        let names = file.read_strings("speakers")?;
        let stacks = numbered(&file, "front_ends")?
            .iter()
            .map(ivlab_artifact::Store::load)
            .collect::<Result<Vec<Stack>, _>>()?;
        let fits = |(stack, encoder): (&Stack, &super::Encoder)| {
            stack.dim() == encoder.dim()
                && stack.len() == names.len()
                && (0..names.len() as u32).all(|row| stack.contains(row))
        };
        file.require(
            stacks.len() == model.encoders.len() && stacks.iter().zip(&model.encoders).all(fits),
            "the recordings do not fit the model",
        )?;
        let mut speakers = Self::new(model);
        for (name, row) in names.into_iter().zip(0..) {
            let parts = stacks.iter().map(|stack| stack.get(row)).collect::<Result<_>>()?;
            speakers.enrolled.entry(name).or_default().push(Voiceprint {
                model: model.fingerprint.clone(),
                parts,
                speech_seconds: None,
            });
        }
        Ok(speakers)
    }

    /// Changes the file at `path`, creating it if need be. Callers take turns, and the file is replaced only when
    /// `change` succeeds and the new one is whole, so nothing enrolled is ever lost.
    pub fn update<T>(path: &Path, model: &'a Model, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let lock = crate::files::lock_file(&path.with_added_extension("lock"))?;
        lock.lock()
            .with_context(|| format!("cannot lock {}; keep it on a file system that has locks", path.display()))?;
        let permissions = path.metadata().map(|metadata| metadata.permissions()).ok();
        let mut speakers = if permissions.is_some() { Self::open(&path, model)? } else { Self::new(model) };
        let outcome = change(&mut speakers)?;
        speakers.save(&path)?;
        permissions.into_iter().try_for_each(|permissions| std::fs::set_permissions(&path, permissions))?;
        Ok(outcome)
    }

    fn save(&self, path: &Path) -> Result<()> {
        let rows = || {
            self.enrolled
                .iter()
                .flat_map(|(name, voiceprints)| voiceprints.iter().map(move |voiceprint| (name, voiceprint)))
        };
        let file = Writer::create(path, SPEAKERS)?;
        file.write_text("model", &self.model.fingerprint)?;
        file.write_strings("speakers", &rows().map(|(name, _)| name).collect::<Vec<_>>())?;
        let front_ends = file.create_group("front_ends")?;
        for (number, encoder) in self.model.encoders.iter().enumerate() {
            front_ends.save(
                &number.to_string(),
                &Stack::of(encoder.dim(), rows().map(|(_, voiceprint)| &voiceprint.parts[number])),
            )?;
        }
        drop(front_ends);
        Ok(file.finish()?)
    }

    /// Adds a recording to a speaker. It returns false, and adds nothing, if the speaker has that recording already:
    /// counted twice, it would overstate the evidence.
    pub fn enroll(&mut self, name: &str, voiceprint: Voiceprint) -> Result<bool> {
        self.model.check(&voiceprint)?;
        ensure!(
            !name.trim().is_empty() && !name.contains(char::is_control),
            "a speaker's name must be one line of text, not {name:?}"
        );
        let own = self.enrolled.entry(name.to_owned()).or_default();
        let is_new = own.iter().all(|known| known.parts != voiceprint.parts);
        own.extend(is_new.then_some(voiceprint));
        Ok(is_new)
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
        let pairs: Vec<[u32; 2]> = (0..self.enrolled.len() as u32).map(|speaker| [speaker, 0]).collect();
        let scores =
            self.model.score(&self.enrolled.values().collect::<Vec<_>>(), std::slice::from_ref(test), &pairs)?;
        let log_prior = (prior / pairs.len() as f64).ln();
        let speakers = self.names().zip(scores).map(|(name, llr)| (Some(name), llr, llr + log_prior));
        let mut ranking: Vec<_> = std::iter::once((None, 0.0, (1.0 - prior).ln())).chain(speakers).collect();
        ranking.sort_by(|a, b| b.2.total_cmp(&a.2));
        let weight = |log_weight: f64| (log_weight - ranking[0].2).exp();
        let total: f64 = ranking.iter().map(|candidate| weight(candidate.2)).sum();
        Ok(ranking
            .iter()
            .map(|&(speaker, llr, log_weight)| Candidate { speaker, llr, probability: weight(log_weight) / total })
            .collect())
    }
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
