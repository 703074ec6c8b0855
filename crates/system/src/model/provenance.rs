//! Where a model came from, and how well its likelihood ratios held.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A speaker's name is kept as so many digits of its digest, so that a model can be shared without the names.
const DIGEST_DIGITS: usize = 12;

/// What a model records of its past. None of it changes a score.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Provenance {
    /// Digests of the names of the speakers who trained it.
    speakers: BTreeSet<String>,
    /// Each time that it was calibrated anew, the earliest first.
    pub recalibrations: Vec<Origin>,
    /// How its calibration did on speakers who trained nothing.
    pub validation: Option<Validation>,
}

impl Provenance {
    /// Notes that these speakers have trained the model.
    pub fn add_speakers<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        self.speakers.extend(names.into_iter().map(digest));
    }

    /// Notes that the model has a part of another one.
    pub fn add_speakers_of(&mut self, other: &Self) {
        self.speakers.extend(other.speakers.iter().cloned());
    }

    /// Whether it has any record of its training speakers. An imported model, or one of format 1, has none.
    pub fn knows_its_speakers(&self) -> bool {
        !self.speakers.is_empty()
    }

    /// Whether a speaker of this name trained the model.
    pub fn has_speaker(&self, name: &str) -> bool {
        self.speakers.contains(&digest(name))
    }
}

fn digest(name: &str) -> String {
    ivlab_artifact::digest(&name)[..DIGEST_DIGITS].to_owned()
}

/// What one recalibration was made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Origin {
    /// The name of the file of the model that it started from.
    pub model: String,
    /// That file's SHA-256.
    pub model_sha256: String,
    /// The name of the population's folder.
    pub population: String,
    /// The number of its speakers.
    pub speakers: usize,
    /// The number of its recordings.
    pub recordings: usize,
    /// The settings as TOML, with every value resolved.
    pub settings: String,
    /// What it warned of, one line each.
    pub warnings: Vec<String>,
    /// The version of ivlab that made it.
    pub ivlab_version: String,
}

/// The likelihood ratios of trials whose answers are known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Validation {
    /// Which trials these were, in words.
    pub method: String,
    /// The number of speakers on the enrolment side.
    pub speakers: usize,
    /// The number of target trials.
    pub targets: usize,
    /// The number of non-target trials.
    pub nontargets: usize,
    /// Equal error rate.
    pub eer: f64,
    /// Cllr.
    pub cllr: f64,
    /// Cllr after the best monotonic calibration.
    pub min_cllr: f64,
    /// The Tippett plot. Each point is a natural-log likelihood ratio, the share of the targets below it, and the
    /// share of the non-targets at or above it.
    pub tippett: Vec<[f64; 3]>,
}
