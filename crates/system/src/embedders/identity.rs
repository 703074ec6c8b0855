//! The embedder that changes nothing.

use anyhow::Result;
use ivlab_artifact::Group;
use ivlab_gmm::Ubm;
use serde::{Deserialize, Serialize};

use super::embedder::{Embedder, Speech};
use super::method::{EmbedderOptions, Method, TrainedModel, TrainedModels};
use crate::embedding::Embedding;

/// Hands on what it is given: an imported embedding, or the frames for a back end that scores frames.
pub struct IdentityEmbedder {
    dim: usize,
}

impl IdentityEmbedder {
    /// For frames or imported embeddings of `dim` values.
    pub fn new(dim: usize) -> Self {
        Self { dim }
    }
}

impl Embedder for IdentityEmbedder {
    fn frame_dim(&self) -> usize {
        self.dim
    }

    fn dim(&self) -> usize {
        self.dim
    }

    fn embed(&self, speech: &mut dyn Speech) -> Result<Vec<Embedding>> {
        (0..speech.recordings()).map(|recording| speech.frames(recording).map(Embedding::of_frames)).collect()
    }
}

/// It has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdentitySettings {}

impl Method for IdentitySettings {
    type Embedder = IdentityEmbedder;

    const NEEDS: &[TrainedModel] = &[];

    fn from_options(_: &EmbedderOptions<'_>) -> Self {
        Self {}
    }

    fn dim(options: &EmbedderOptions<'_>) -> usize {
        options.frame_dim
    }

    fn build(&self, frame_dim: usize, _: &dyn TrainedModels) -> Result<IdentityEmbedder> {
        Ok(IdentityEmbedder::new(frame_dim))
    }

    fn of(_: &IdentityEmbedder) -> Self {
        Self {}
    }

    fn ubm(_: &IdentityEmbedder) -> Option<&Ubm> {
        None
    }

    fn save(_: &IdentityEmbedder, _: &Group) -> Result<()> {
        Ok(())
    }
}
