//! The recipe table of this back end.

use ivlab_plda_core::{MAX_ITERATIONS, Propagation, Shrinkage, Structure};
use serde::{Deserialize, Serialize};

use crate::Error;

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
    /// How much of each vector's own covariance a score takes into account. Training does not depend on it.
    #[serde(skip_serializing_if = "Propagation::is_none")]
    pub uncertainty: Propagation,
    /// The form of the between-speaker covariance.
    #[serde(skip_serializing_if = "Structure::is_full")]
    pub between: Structure,
    /// The form of the within-speaker covariance.
    #[serde(skip_serializing_if = "Structure::is_full")]
    pub within: Structure,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            iterations: 10,
            rescale: false,
            shrinkage: Shrinkage::default(),
            uncertainty: Propagation::None,
            between: Structure::Full,
            within: Structure::Full,
        }
    }
}

impl Settings {
    /// The same settings with this number of EM iterations.
    pub fn with_iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// The same settings with rescaling on or off.
    pub fn with_rescale(self, rescale: bool) -> Self {
        Self { rescale, ..self }
    }

    /// The same settings with this shrinkage.
    pub fn with_shrinkage(self, shrinkage: Shrinkage) -> Self {
        Self { shrinkage, ..self }
    }

    /// The same settings with this use of each vector's covariance.
    pub fn with_uncertainty(self, uncertainty: Propagation) -> Self {
        Self { uncertainty, ..self }
    }

    /// The same settings with these forms of the two covariances.
    pub fn with_structures(self, between: Structure, within: Structure) -> Self {
        Self { between, within, ..self }
    }

    /// Checks what can be known without data.
    pub fn validate(&self) -> Result<(), Error> {
        if self.iterations > MAX_ITERATIONS {
            return Err(Error::TooManyIterations(self.iterations));
        }
        Ok(self.shrinkage.validate()?)
    }
}
