//! The recipe table of this back end.

use serde::{Deserialize, Serialize};

use crate::{Error, Shrinkage};

pub(crate) const MAX_ITERATIONS: usize = 10_000;

/// How a two-covariance PLDA is trained and applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// EM iterations, after a start from moment estimates.
    pub iterations: usize,
    /// Whether each vector is first scaled to the length that the model expects, as Kaldi does by default.
    pub rescale: bool,
    /// How far the covariances are shrunk after EM.
    pub shrinkage: Shrinkage,
}

impl Default for Settings {
    fn default() -> Self {
        Self { iterations: 10, rescale: false, shrinkage: Shrinkage::default() }
    }
}

impl Settings {
    /// Checks what can be known without data.
    pub fn validate(&self) -> Result<(), Error> {
        if self.iterations > MAX_ITERATIONS {
            return Err(Error::TooManyIterations(self.iterations));
        }
        Ok(self.shrinkage.validate()?)
    }
}
