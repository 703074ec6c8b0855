//! The recipe's `[ubm]` table.

use serde::{Deserialize, Serialize};

use crate::Error;

/// The shape of a component's covariance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CovarianceKind {
    /// One variance for each feature value.
    #[default]
    Diagonal,
    /// A whole matrix. Its training starts from the diagonal model.
    Full,
}

/// How a UBM is trained, and how it aligns frames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// C, the number of Gaussians.
    pub components: usize,
    /// Diagonal or full covariances.
    pub covariance: CovarianceKind,
    /// EM passes with diagonal covariances, after growth.
    pub iterations: usize,
    /// Further passes with full covariances, when those are chosen.
    pub full_iterations: usize,
    /// EM iterations after each round of splits.
    pub growth_iterations: usize,
    /// Frames sampled for each component during growth.
    pub growth_frames: usize,
    /// The least variance, as a fraction of the data's.
    pub variance_floor: f64,
    /// See [`Pruning::min_posterior`].
    pub min_posterior: f64,
    /// See [`Pruning::preselect`].
    pub preselect: usize,
    /// In training, a frame's shortlist of components serves this many passes. With 1, each pass looks at all.
    pub shortlist_passes: usize,
    /// The passes after growth use one frame in this many.
    pub subsample: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            components: 256,
            covariance: CovarianceKind::Diagonal,
            iterations: 4,
            full_iterations: 4,
            growth_iterations: 5,
            growth_frames: 1000,
            variance_floor: 0.01,
            min_posterior: 0.001,
            preselect: 20,
            shortlist_passes: 5,
            subsample: 1,
        }
    }
}

impl Settings {
    /// The same settings with another number of Gaussians.
    pub fn with_components(self, components: usize) -> Self {
        Self { components, ..self }
    }

    /// Checks that every value is in range.
    pub fn validate(&self) -> Result<(), Error> {
        require((1..=16_384).contains(&self.components), "components", "from 1 to 16384")?;
        require(self.iterations <= 1000, "iterations", "at most 1000")?;
        require((1..=1000).contains(&self.full_iterations), "full_iterations", "from 1 to 1000")?;
        require((1..=1000).contains(&self.growth_iterations), "growth_iterations", "from 1 to 1000")?;
        require((20..=1_000_000).contains(&self.growth_frames), "growth_frames", "from 20 to 1000000")?;
        require((1e-6..=1.0).contains(&self.variance_floor), "variance_floor", "from 1e-6 to 1")?;
        require((0.0..1.0).contains(&self.min_posterior), "min_posterior", "at least 0 (no pruning) and below 1")?;
        require((1..=1000).contains(&self.shortlist_passes), "shortlist_passes", "from 1 to 1000")?;
        require((1..=1000).contains(&self.subsample), "subsample", "from 1 to 1000")?;
        require(self.preselect >= 1, "preselect", "at least 1")
    }

    /// The approximations that these settings allow.
    pub fn pruning(&self) -> Pruning {
        Pruning::new(self.min_posterior, self.preselect)
    }

    /// Whether pass number `pass`, counted from 0, finds new shortlists. The first pass with each kind of covariance does.
    #[doc(hidden)]
    pub fn selects_in(&self, pass: usize) -> bool {
        let of_its_kind = if pass < self.iterations { pass } else { pass - self.iterations };
        of_its_kind % self.shortlist_passes == 0
    }

    /// The number of passes after growth.
    pub fn passes(&self) -> usize {
        match self.covariance {
            CovarianceKind::Diagonal => self.iterations,
            CovarianceKind::Full => self.iterations + self.full_iterations,
        }
    }
}

fn require(is_valid: bool, key: &'static str, expected: &'static str) -> Result<(), Error> {
    if is_valid { Ok(()) } else { Err(Error::Setting { key, expected }) }
}

/// Approximations that make alignment cheaper.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pruning {
    /// A frame's posteriors below this are dropped, and the rest are renormalised. Its largest always stays.
    /// Components that are sure to be dropped may be left out of the posteriors' denominator too.
    pub min_posterior: f64,
    /// How many full-covariance components a frame is tested against, chosen by their diagonals.
    pub preselect: usize,
}

impl Pruning {
    /// Every frame counts toward every component.
    pub const EXACT: Self = Self { min_posterior: 0.0, preselect: usize::MAX };

    /// Drops the posteriors below `min_posterior`, and tries `preselect` full-covariance components for each frame.
    pub const fn new(min_posterior: f64, preselect: usize) -> Self {
        Self { min_posterior, preselect }
    }
}
