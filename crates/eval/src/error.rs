//! Why figures cannot be computed.

/// Settings, labels or scores from which no figure can be computed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error("`{key}` {problem}\n  help: {remedy}")]
    Setting {
        /// The recipe key.
        key: &'static str,
        /// What is wrong with its value.
        problem: String,
        /// How to go on.
        remedy: &'static str,
    },
    /// No trial is a same-speaker trial.
    #[error(
        "none of the {trials} trials is a target trial, so error rates are undefined\n  help: add same-speaker trials, and check that the labels are in the right column"
    )]
    NoTargets {
        /// The number of trials.
        trials: usize,
    },
    /// No trial is a different-speaker trial.
    #[error(
        "none of the {trials} trials is a non-target trial, so error rates are undefined\n  help: add different-speaker trials, and check that the labels are in the right column"
    )]
    NoNontargets {
        /// The number of trials.
        trials: usize,
    },
    /// Trials are numbered with 32 bits.
    #[error("{trials} trials are more than the limit of {}\n  help: split the list", u32::MAX)]
    TooManyTrials {
        /// The number of trials.
        trials: usize,
    },
    /// There is not one score for each trial.
    #[error("there are {scores} scores for {trials} trials\n  help: give one score for each trial, in the same order")]
    ScoreCount {
        /// The number of scores.
        scores: usize,
        /// The number of trials.
        trials: usize,
    },
    /// A score is infinite or not a number.
    #[error("the score of trial {} is {score}\n  help: every score must be finite; clip infinite ones to a large value", trial + 1)]
    NonFiniteScore {
        /// The first such trial, from 0.
        trial: usize,
        /// Its score.
        score: f64,
    },
    /// An identification probe has a score that is not finite, or none for its own speaker.
    #[error("identification probe {} lacks a finite score\n  help: score every probe against every enrolled speaker", probe + 1)]
    UnscoredProbe {
        /// The first such probe, from 0.
        probe: usize,
    },
    /// No identification probe belongs to an enrolled speaker.
    #[error(
        "none of the {probes} identification probes belongs to an enrolled speaker\n  help: use the same speaker ids for enrolment and test recordings"
    )]
    NoEnrolledProbes {
        /// The number of probes.
        probes: usize,
    },
}
