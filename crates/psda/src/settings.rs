//! The recipe table of this back end.

use ivlab_plda_core::MAX_ITERATIONS;
use serde::{Deserialize, Serialize};

use crate::Error;

/// How a PSDA is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// EM iterations.
    pub iterations: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { iterations: 20 }
    }
}

impl Settings {
    /// Checks what can be known without data.
    pub fn validate(&self) -> Result<(), Error> {
        if self.iterations > MAX_ITERATIONS {
            return Err(Error::TooManyIterations(self.iterations));
        }
        Ok(())
    }
}
