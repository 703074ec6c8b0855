//! Why training or loading fails.

use ivlab_math::linalg::LinalgError;
use ivlab_plda_core::{EstimationError, MAX_ITERATIONS};

/// Why a model cannot be trained or built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data do not give covariances.
    #[error(transparent)]
    Estimation(#[from] EstimationError),
    /// More iterations were asked for than could be of use.
    #[error("`iterations` is {0}, and the limit is {MAX_ITERATIONS}\n  help: 10 is usually enough")]
    TooManyIterations(usize),
    /// The degrees of freedom are out of range.
    #[error("`nu` is {0}, which is not from 0.1 to 1e9\n  help: 2 gives heavy tails, and 1000 is nearly Gaussian")]
    DegreesOfFreedom(f64),
    /// The strength of shrinkage is out of range.
    #[error("`shrinkage` is {0}, which is not from 0 to 1\n  help: use a number in that range, such as 0.1")]
    Shrinkage(f64),
    /// The speaker subspace does not suit the data.
    #[error(
        "`rank` is {rank}, and it must be at least 1 and less than both the dimensions and the training speakers\n  \
         help: lower it, or leave it out"
    )]
    #[non_exhaustive]
    Rank {
        /// The rank that was asked for.
        rank: usize,
    },
    /// The parts given for a model do not make one.
    #[error("this is not a heavy-tailed PLDA: its parts disagree in shape, or are not finite")]
    InvalidModel,
}

impl From<LinalgError> for Error {
    fn from(error: LinalgError) -> Self {
        Self::Estimation(error.into())
    }
}
