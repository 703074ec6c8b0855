//! The recipe table of this back end.

use ivlab_plda_core::{EstimationError, MAX_ITERATIONS};
use serde::{Deserialize, Serialize};

use crate::Error;

/// How a heavy-tailed PLDA is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The size r of the speaker subspace; by default `min(d / 2, speakers − 1)`. The other d − r directions tell
    /// each vector's scale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// The degrees of freedom `ν`. The lower they are, the heavier the tails.
    pub nu: f64,
    /// EM iterations, after a start from moment estimates.
    pub iterations: usize,
    /// How far `Σ` is shrunk after EM, from 0 to 1.
    pub shrinkage: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { rank: None, nu: 2.0, iterations: 10, shrinkage: 0.0 }
    }
}

impl Settings {
    /// Checks what can be known without data.
    pub fn validate(&self) -> Result<(), Error> {
        check_nu(self.nu)?;
        if self.rank == Some(0) {
            return Err(Error::Rank { rank: 0 });
        }
        if self.iterations > MAX_ITERATIONS {
            return Err(Error::TooManyIterations(self.iterations));
        }
        if !(0.0..=1.0).contains(&self.shrinkage) {
            return Err(Error::Shrinkage(self.shrinkage));
        }
        Ok(())
    }

    /// The speaker rank for data of this size, or why the settings do not suit them.
    pub fn rank_for(&self, dim: usize, speakers: usize) -> Result<usize, Error> {
        self.validate()?;
        if speakers < 2 {
            return Err(EstimationError::TooFewSpeakers(speakers).into());
        }
        let rank = self.rank.unwrap_or((dim / 2).clamp(1, speakers - 1));
        if rank >= dim || rank >= speakers {
            return Err(Error::Rank { rank });
        }
        Ok(rank)
    }
}

pub(crate) fn check_nu(nu: f64) -> Result<(), Error> {
    if (0.1..=1e9).contains(&nu) { Ok(()) } else { Err(Error::DegreesOfFreedom(nu)) }
}
