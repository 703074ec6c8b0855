//! Score normalisation against a cohort of other speakers.

use serde::{Deserialize, Serialize};

use crate::Error;

/// The smallest standard deviation, so that a cohort of equal scores causes no division by zero.
const SPREAD_FLOOR: f64 = 1e-6;

/// Which side of a trial is compared with the cohort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NormKind {
    /// The enrolled speaker, with cohort recordings as tests.
    Z,
    /// The test recording, with cohort recordings as enrolled speakers.
    T,
    /// The mean of the Z and T scores.
    S,
    /// As `S`, with each side using only its highest cohort scores.
    #[default]
    AdaptiveS,
    /// Neither side. A recipe switches off an inherited normalisation with it.
    None,
}

/// How scores are normalised. It works on scores alone, so it suits every back end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Normalization {
    /// Which normalisation.
    pub kind: NormKind,
    /// The most recordings in the cohort.
    pub cohort: usize,
    /// How many of the highest cohort scores adaptive S-norm uses.
    pub top: usize,
}

impl Default for Normalization {
    fn default() -> Self {
        Self { kind: NormKind::default(), cohort: 1000, top: 200 }
    }
}

/// How one side of a trial scores against the cohort. The default leaves a score as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CohortMoments {
    /// The mean of those scores.
    pub mean: f64,
    /// Their standard deviation, at least 10⁻⁶.
    pub spread: f64,
}

impl CohortMoments {
    /// Given moments, such as stored ones, with the spread floored.
    pub fn new(mean: f64, spread: f64) -> Self {
        Self { mean, spread: spread.max(SPREAD_FLOOR) }
    }

    fn of(scores: &[f64]) -> Self {
        if scores.is_empty() {
            return Self::default();
        }
        let count = scores.len() as f64;
        let mean = scores.iter().sum::<f64>() / count;
        let variance = scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / count;
        Self::new(mean, variance.sqrt())
    }

    fn standardize(self, score: f64) -> f64 {
        (score - self.mean) / self.spread
    }
}

impl Default for CohortMoments {
    fn default() -> Self {
        Self::new(0.0, 1.0)
    }
}

impl Normalization {
    /// The same settings with this kind of normalisation.
    pub fn with_kind(self, kind: NormKind) -> Self {
        Self { kind, ..self }
    }

    /// The same settings with at most this many recordings in the cohort.
    pub fn with_cohort(self, cohort: usize) -> Self {
        Self { cohort, ..self }
    }

    /// The same settings with this many highest cohort scores for adaptive S-norm.
    pub fn with_top(self, top: usize) -> Self {
        Self { top, ..self }
    }

    /// Checks that the cohort can have a spread.
    pub fn validate(&self) -> Result<(), Error> {
        if self.cohort < 2 {
            return Err(Error::CohortTooSmall { key: "cohort", size: self.cohort });
        }
        if self.top < 2 {
            return Err(Error::CohortTooSmall { key: "top", size: self.top });
        }
        Ok(())
    }

    /// Whether [`Normalization::apply`] reads the enrolled speaker's moments.
    pub fn uses_enroll(&self) -> bool {
        !matches!(self.kind, NormKind::T | NormKind::None)
    }

    /// Whether [`Normalization::apply`] reads the test recording's moments.
    pub fn uses_test(&self) -> bool {
        !matches!(self.kind, NormKind::Z | NormKind::None)
    }

    /// The moments of the scores of one enrolled speaker, or of one test recording, against the whole cohort.
    pub fn moments(&self, cohort_scores: &[f64]) -> CohortMoments {
        if self.kind != NormKind::AdaptiveS || cohort_scores.len() <= self.top {
            return CohortMoments::of(cohort_scores);
        }
        let mut scores = cohort_scores.to_vec();
        let (highest, _, _) = scores.select_nth_unstable_by(self.top, |a, b| b.total_cmp(a));
        CohortMoments::of(highest)
    }

    /// The normalised score of a trial.
    pub fn apply(&self, score: f64, enroll: CohortMoments, test: CohortMoments) -> f64 {
        match self.kind {
            NormKind::Z => enroll.standardize(score),
            NormKind::T => test.standardize(score),
            NormKind::S | NormKind::AdaptiveS => 0.5 * (enroll.standardize(score) + test.standardize(score)),
            NormKind::None => score,
        }
    }
}
