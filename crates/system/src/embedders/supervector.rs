//! GMM supervectors.

use anyhow::Result;
use ivlab_artifact::{Group, Store};
use ivlab_gmm::{Aligner, Pruning, Ubm, supervector};
use serde::{Deserialize, Serialize};

use super::embedder::{Embedder, Speech};
use super::method::{EmbedderOptions, Method, TrainedModel, TrainedModels};
use crate::embedding::Embedding;

/// Gives a recording's MAP-adapted means, as [`ivlab_gmm::supervector`] scales them.
pub struct SupervectorEmbedder {
    settings: SupervectorSettings,
    ubm: Ubm,
    aligner: Aligner,
}

impl SupervectorEmbedder {
    /// `relevance` is MAP's relevance factor.
    pub fn new(ubm: Ubm, pruning: Pruning, relevance: f64) -> Self {
        Self { settings: SupervectorSettings { pruning, relevance }, aligner: Aligner::new(&ubm, pruning), ubm }
    }
}

impl Embedder for SupervectorEmbedder {
    fn frame_dim(&self) -> usize {
        self.ubm.dim()
    }

    fn dim(&self) -> usize {
        self.ubm.components() * self.ubm.dim()
    }

    fn embed(&self, speech: &mut dyn Speech) -> Result<Vec<Embedding>> {
        let statistics = speech.statistics(&self.aligner)?;
        let mut embeddings = Vec::new();
        for (counts, first_order) in statistics.counts().iter_rows().zip(statistics.first_order().iter_rows()) {
            embeddings.push(Embedding::new(supervector(&self.ubm, counts, first_order, self.settings.relevance)));
        }
        Ok(embeddings)
    }
}

/// What a supervector embedder needs besides its UBM.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SupervectorSettings {
    pruning: Pruning,
    relevance: f64,
}

impl Method for SupervectorSettings {
    type Embedder = SupervectorEmbedder;

    const NEEDS: &[TrainedModel] = &[TrainedModel::Ubm];

    fn from_options(options: &EmbedderOptions<'_>) -> Self {
        Self { pruning: options.ubm.pruning(), relevance: options.relevance }
    }

    fn dim(options: &EmbedderOptions<'_>) -> usize {
        options.ubm.components * options.frame_dim
    }

    fn build(&self, _: usize, models: &dyn TrainedModels) -> Result<SupervectorEmbedder> {
        let ubm = Ubm::load(&models.open(TrainedModel::Ubm)?)?;
        Ok(SupervectorEmbedder::new(ubm, self.pruning, self.relevance))
    }

    fn of(embedder: &SupervectorEmbedder) -> Self {
        embedder.settings.clone()
    }

    fn ubm(embedder: &SupervectorEmbedder) -> Option<&Ubm> {
        Some(&embedder.ubm)
    }

    fn save(embedder: &SupervectorEmbedder, group: &Group) -> Result<()> {
        group.save(TrainedModel::Ubm.group_name(), &embedder.ubm)?;
        Ok(())
    }
}
