//! The recipe's `[ivector]` table.

use serde::{Deserialize, Serialize};

use crate::Error;

const LARGEST_DIM: usize = 2000;

/// How a total-variability model is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// R, the length of an i-vector.
    pub dim: usize,
    /// EM iterations.
    pub iterations: usize,
    /// After each M-step, rescale `T` so that the training posteriors match the prior. It speeds convergence.
    pub minimum_divergence: bool,
    /// Re-estimate the residual covariances `Σ_c`, which otherwise stay the UBM's.
    pub update_residual: bool,
    /// Train on only so many recordings, those with the most speech.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longest: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { dim: 200, iterations: 5, minimum_divergence: true, update_residual: false, longest: None }
    }
}

impl Settings {
    /// The same settings with another length of i-vector.
    pub fn with_dim(self, dim: usize) -> Self {
        Self { dim, ..self }
    }

    /// Checks that every value is in range, for supervectors of `supervector_len` = C·D values.
    pub fn validate(&self, supervector_len: usize) -> Result<(), Error> {
        let largest = LARGEST_DIM.min(supervector_len);
        if !(1..=largest).contains(&self.dim) {
            let expected = format!("from 1 to {largest}: at most {LARGEST_DIM}, and no longer than the supervector");
            return Err(Error::Setting { key: "dim", expected });
        }
        if !(1..=1000).contains(&self.iterations) {
            return Err(Error::Setting { key: "iterations", expected: "from 1 to 1000".into() });
        }
        if self.longest.is_some_and(|longest| longest < 2) {
            return Err(Error::Setting { key: "longest", expected: "at least 2".into() });
        }
        Ok(())
    }
}
