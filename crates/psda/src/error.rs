//! Why training or loading fails.

use ivlab_plda_core::{EstimationError, MAX_ITERATIONS};

/// Why a model cannot be trained or built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data cannot determine a model.
    #[error(transparent)]
    Estimation(#[from] EstimationError),
    /// More iterations were asked for than could be of use.
    #[error("`iterations` is {0}, and the limit is {MAX_ITERATIONS}\n  help: 20 is usually enough")]
    TooManyIterations(usize),
    /// The vectors are too short to have a direction.
    #[error("PSDA needs vectors of at least 2 dimensions, not {0}\n  help: keep more of them in the transforms")]
    TooFewDimensions(usize),
    /// The parts given for a model do not make one.
    #[error("this is not a PSDA model: it needs a direction of length 1, and two concentrations from 0 to 1e9")]
    InvalidModel,
}
