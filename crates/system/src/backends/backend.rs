//! What a back end is.

use std::any::Any;

use anyhow::{Result, anyhow};
use ivlab_artifact::Group;
use ivlab_scoring::{Chain, Transform};

use crate::training::{Trained, TrainingData};
use crate::trials::TrialBlock;

/// A back end's settings, which train a [`Scorer`].
///
/// For a back end on embeddings, [`VectorBackend`](crate::VectorBackend) is less work to implement.
pub trait Backend: Any {
    /// Whether it takes a recording's frames in place of one vector.
    fn scores_frames(&self) -> bool;

    /// Whether its scores depend on each embedding's [`Uncertainty`](crate::Uncertainty).
    fn uses_uncertainty(&self) -> bool {
        false
    }

    /// Refuses settings that are out of range.
    fn validate(&self) -> Result<()>;

    /// Refuses settings that so many speakers, in `dim` dimensions after the transforms, cannot support.
    fn check_size(&self, dim: usize, speakers: usize) -> Result<()>;

    /// Fits the transforms, and then the model.
    fn train(&self, transforms: &[Transform], data: &TrainingData<'_>) -> Result<Trained<Box<dyn Scorer>>>;

    /// Reads what [`Scorer::save`] wrote. Only a back end in the registry needs it.
    fn load(&self, _group: &Group) -> Result<Box<dyn Scorer>> {
        Err(not_registered())
    }
}

/// A trained back end.
pub trait Scorer: Send + Sync {
    /// The number of values in an embedding that it takes.
    fn dim(&self) -> usize;

    /// One score for each trial, in order. A score must not depend on the other trials of the block.
    fn score(&self, block: &TrialBlock<'_>) -> Result<Vec<f64>>;

    /// Writes its parameters. Only a back end in the registry needs it.
    fn save(&self, _group: &Group) -> Result<()> {
        Err(not_registered())
    }

    /// The transforms before the model, if it scores vectors.
    fn transforms(&self) -> Option<&Chain> {
        None
    }

    /// The model after the transforms, for a caller who knows its type.
    fn model(&self) -> Option<&dyn Any> {
        None
    }

    /// The same model after other transforms of the same dimensions, if it scores vectors.
    fn with_transforms(&self, _chain: Chain) -> Option<Box<dyn Scorer>> {
        None
    }
}

pub(crate) fn not_registered() -> anyhow::Error {
    anyhow!(
        "this back end is not one of ivlab's, so a file cannot hold it\n  help: add it to the registry of back ends"
    )
}
