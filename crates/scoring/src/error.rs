//! What can go wrong between embeddings and scores.

use ivlab_math::linalg::LinalgError;
use ivlab_plda_core::{EstimationError, MAX_COVARIANCE_DIM};

/// An impossible setting, or data that cannot give what was asked for.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A transform cannot estimate its covariances.
    #[error("cannot fit `{transform}`: {reason}")]
    Estimation {
        /// The transform's name in a recipe.
        transform: &'static str,
        /// Why not.
        reason: EstimationError,
    },
    /// A projection to no dimensions.
    #[error("`{0}` is asked for 0 dimensions\n  help: ask for at least 1, or remove it from `transforms`")]
    ZeroDimensions(&'static str),
    /// A given matrix has no values, has rows of different lengths, or is not finite.
    #[error("`matrix` is empty, ragged or not finite\n  help: give finite numbers, as many in each row")]
    UnusableMatrix,
    /// A given matrix does not fit the vectors that reach it.
    #[error(
        "`matrix` is {rows} × {cols}, and the vectors that reach it have {dim} dimensions\n  \
         help: give one row for each output, with {dim} values and perhaps an offset; it may need transposing"
    )]
    #[non_exhaustive]
    MatrixShape {
        /// Its rows.
        rows: usize,
        /// Its columns.
        cols: usize,
        /// The length of the vectors.
        dim: usize,
    },
    /// LDA is wider than the data allow.
    #[error(
        "`lda` is asked for {asked} dimensions, and {speakers} training speakers in {dim} dimensions allow at most \
         {limit}\n  help: use `{{ lda = {limit} }}` or less, or plain \"lda\" to get as many as the data allow"
    )]
    LdaTooWide {
        /// The dimensions asked for.
        asked: usize,
        /// The smaller of `dim` and `speakers − 1`.
        limit: usize,
        /// The length of the vectors that reach it.
        dim: usize,
        /// The number of training speakers.
        speakers: usize,
    },
    /// PCA is wider than the data allow.
    #[error(
        "`pca` is asked for {asked} dimensions, and the training vectors span at most {limit}\n  \
         help: use `{{ pca = {limit} }}` or less"
    )]
    PcaTooWide {
        /// The dimensions asked for.
        asked: usize,
        /// The smaller of the vectors' length and their number less one.
        limit: usize,
    },
    /// Neither the covariance nor the Gram matrix is small enough.
    #[error(
        "`pca` has {vectors} training vectors of {dim} dimensions, and one of those numbers must be at most \
         {MAX_COVARIANCE_DIM}\n  help: use i-vectors or a smaller UBM, or score these vectors by cosine without `pca`"
    )]
    PcaTooLarge {
        /// The number of training vectors.
        vectors: usize,
        /// Their length.
        dim: usize,
    },
    /// WCCN was given a strength that it has no use for.
    #[error("`wccn` has no between-speaker covariance to shrink\n  help: give `shrinkage` as one number, or \"auto\"")]
    WccnBetweenShrinkage,
    /// A covariance is needed of vectors that are all alike.
    #[error(
        "cannot fit `{transform}`: the {which} vectors are all the same\n  \
         help: give it vectors of different recordings, or remove it from `transforms`"
    )]
    NoVariation {
        /// The transform's name in a recipe.
        transform: &'static str,
        /// `training` or `in-domain`.
        which: &'static str,
    },
    /// There are no vectors to fit on, or they are not finite.
    #[error(
        "the {0} vectors are empty, or hold values that are infinite or NaN\n  \
         help: remove such vectors, or extract them again"
    )]
    UnusableVectors(&'static str),
    /// A transform for another domain has no vectors from it.
    #[error(
        "`{0}` needs unlabelled recordings from the domain that you test in, and none were given\n  \
         help: name a folder of them in the recipe, or remove it from `transforms`"
    )]
    NoAdaptation(&'static str),
    /// The in-domain vectors have another length than the training vectors.
    #[error(
        "the in-domain vectors have {found} dimensions, and the training vectors have {expected}\n  \
         help: extract both with the same model"
    )]
    AdaptationDimensions {
        /// The length of the in-domain vectors.
        found: usize,
        /// The length of the training vectors.
        expected: usize,
    },
    /// A cohort is too small to have a spread.
    #[error("`{key}` is {size}, and a spread needs at least 2 scores\n  help: a few hundred is usual")]
    CohortTooSmall {
        /// `cohort` or `top`.
        key: &'static str,
        /// Its value.
        size: usize,
    },
    /// The prior is not a probability.
    #[error("`prior` is {0}, and must lie strictly between 0 and 1\n  help: 0.5 weighs both kinds of error alike")]
    Prior(f64),
    /// Calibration lacks one kind of trial.
    #[error(
        "calibration needs both kinds of trial, and has {targets} targets and {nontargets} non-targets\n  \
         help: give it at least two speakers, one of them with two recordings"
    )]
    OneClass {
        /// The number of target trials.
        targets: usize,
        /// The number of non-target trials.
        nontargets: usize,
    },
    /// Calibration was given scores that it cannot use.
    #[error(
        "the scores to calibrate are infinite, NaN or too large to square\n  \
         help: check the embeddings and the model that gave them"
    )]
    UnusableScores,
}

/// Which set of vectors an error is about.
#[derive(Clone, Copy)]
pub(crate) enum Domain {
    Training,
    Adaptation,
}

impl Domain {
    /// The word that messages use.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Training => "training",
            Self::Adaptation => "in-domain",
        }
    }
}

/// Why a transform failed. [`FitError::named`] adds the transform's name.
pub(crate) enum FitError {
    Estimation(EstimationError),
    NoVariation(Domain),
    /// An error that already says all that is needed.
    Other(Error),
}

impl FitError {
    pub(crate) fn named(self, transform: &'static str) -> Error {
        match self {
            Self::Estimation(reason) => Error::Estimation { transform, reason },
            Self::NoVariation(domain) => Error::NoVariation { transform, which: domain.name() },
            Self::Other(error) => error,
        }
    }
}

impl From<EstimationError> for FitError {
    fn from(error: EstimationError) -> Self {
        Self::Estimation(error)
    }
}

impl From<LinalgError> for FitError {
    fn from(error: LinalgError) -> Self {
        Self::Estimation(error.into())
    }
}

impl From<Error> for FitError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
