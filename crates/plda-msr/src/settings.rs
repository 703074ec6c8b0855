//! The recipe tables of these back ends.

use ivlab_plda_core::{EstimationError, MAX_ITERATIONS, Propagation, Shrinkage};
use serde::{Deserialize, Serialize};

use crate::Error;

/// How a [`SimplifiedModel`](crate::SimplifiedModel) is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SimplifiedSettings {
    /// The size q of the speaker subspace; by default the largest possible, `min(d, speakers − 1)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// EM iterations, after a start from moment estimates.
    pub iterations: usize,
    /// How far the covariances are shrunk after EM.
    pub shrinkage: Shrinkage,
    /// How much of each vector's own covariance a score takes into account. Training does not depend on it.
    #[serde(skip_serializing_if = "Propagation::is_none")]
    pub uncertainty: Propagation,
}

impl Default for SimplifiedSettings {
    fn default() -> Self {
        Self { rank: None, iterations: 10, shrinkage: Shrinkage::default(), uncertainty: Propagation::None }
    }
}

impl SimplifiedSettings {
    /// The same settings with this size of the speaker subspace.
    pub fn with_rank(self, rank: usize) -> Self {
        Self { rank: Some(rank), ..self }
    }

    /// The same settings with this number of EM iterations.
    pub fn with_iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// The same settings with this shrinkage.
    pub fn with_shrinkage(self, shrinkage: Shrinkage) -> Self {
        Self { shrinkage, ..self }
    }

    /// The same settings with this use of each vector's covariance.
    pub fn with_uncertainty(self, uncertainty: Propagation) -> Self {
        Self { uncertainty, ..self }
    }

    /// Checks what can be known without data.
    pub fn validate(&self) -> Result<(), Error> {
        if self.rank == Some(0) {
            return Err(Error::ZeroRank);
        }
        if self.iterations > MAX_ITERATIONS {
            return Err(Error::TooManyIterations(self.iterations));
        }
        Ok(self.shrinkage.validate()?)
    }

    /// The speaker rank for data of this size, or why the settings do not suit them.
    pub fn rank_for(&self, dim: usize, speakers: usize) -> Result<usize, Error> {
        self.validate()?;
        if speakers < 2 {
            return Err(EstimationError::TooFewSpeakers(speakers).into());
        }
        let limit = dim.min(speakers - 1);
        let rank = self.rank.unwrap_or(limit);
        if rank > limit {
            return Err(Error::RankTooLarge { rank, limit, dim, speakers });
        }
        Ok(rank)
    }
}

/// How a [`FullModel`](crate::FullModel) is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FullSettings {
    /// The size q of the speaker subspace; by default the largest possible, `min(d, speakers − 1)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// The size r of the channel subspace; by default `d / 2`. With 0 the within-speaker covariance is diagonal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel_rank: Option<usize>,
    /// EM iterations, after a start from moment estimates.
    pub iterations: usize,
    /// How far the covariances are shrunk after EM.
    pub shrinkage: Shrinkage,
    /// How much of each vector's own covariance a score takes into account. Training does not depend on it.
    #[serde(skip_serializing_if = "Propagation::is_none")]
    pub uncertainty: Propagation,
}

impl Default for FullSettings {
    fn default() -> Self {
        let SimplifiedSettings { rank, iterations, shrinkage, uncertainty } = SimplifiedSettings::default();
        Self { rank, channel_rank: None, iterations, shrinkage, uncertainty }
    }
}

impl FullSettings {
    /// The same settings with this size of the speaker subspace.
    pub fn with_rank(self, rank: usize) -> Self {
        Self { rank: Some(rank), ..self }
    }

    /// The same settings with this size of the channel subspace.
    pub fn with_channel_rank(self, channel_rank: usize) -> Self {
        Self { channel_rank: Some(channel_rank), ..self }
    }

    /// The same settings with this number of EM iterations.
    pub fn with_iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// The same settings with this shrinkage.
    pub fn with_shrinkage(self, shrinkage: Shrinkage) -> Self {
        Self { shrinkage, ..self }
    }

    /// The same settings with this use of each vector's covariance.
    pub fn with_uncertainty(self, uncertainty: Propagation) -> Self {
        Self { uncertainty, ..self }
    }

    /// Checks what can be known without data.
    pub fn validate(&self) -> Result<(), Error> {
        self.simplified().validate()
    }

    /// The speaker and channel ranks for data of this size, or why the settings do not suit them.
    pub fn ranks_for(&self, dim: usize, speakers: usize) -> Result<(usize, usize), Error> {
        let channel_rank = self.channel_rank.unwrap_or(dim / 2);
        if channel_rank > dim {
            return Err(Error::ChannelRankTooLarge { rank: channel_rank, dim });
        }
        let rank = self.simplified().rank_for(dim, speakers)?;
        Ok((rank, channel_rank))
    }

    fn simplified(&self) -> SimplifiedSettings {
        SimplifiedSettings {
            rank: self.rank,
            iterations: self.iterations,
            shrinkage: self.shrinkage,
            uncertainty: self.uncertainty,
        }
    }
}
