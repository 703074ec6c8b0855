//! Probabilistic PCA of MAP supervectors.

use anyhow::{Result, ensure};
use ivlab_artifact::{Group, Store};
use ivlab_gmm::{Aligner, Pruning, Ubm};
use ivlab_ivector::ppca::{Model, Supervectors};
use serde::{Deserialize, Serialize};

use super::embedder::{Embedder, Speech};
use super::method::{EmbedderOptions, Method, TrainedModel, TrainedModels};
use crate::embedding::Embedding;

/// Gives the posterior mean of the factor of a recording's supervector. See [`ivlab_ivector::ppca`].
pub struct PpcaEmbedder {
    settings: PpcaSettings,
    ubm: Ubm,
    aligner: Aligner,
    supervectors: Supervectors,
    model: Model,
}

impl PpcaEmbedder {
    /// `model` must have been trained on statistics from this UBM, with this pruning and this relevance factor.
    pub fn new(ubm: Ubm, pruning: Pruning, relevance: f64, model: Model) -> Result<Self> {
        ensure!(model.supervector_len() == ubm.components() * ubm.dim(), "the PPCA model does not fit the UBM");
        Ok(Self {
            settings: PpcaSettings { pruning, relevance },
            aligner: Aligner::new(&ubm, pruning),
            supervectors: Supervectors::new(ubm.weights(), ubm.covariances(), relevance)?,
            ubm,
            model,
        })
    }
}

impl Embedder for PpcaEmbedder {
    fn frame_dim(&self) -> usize {
        self.ubm.dim()
    }

    fn dim(&self) -> usize {
        self.model.dim()
    }

    fn embed(&self, speech: &mut dyn Speech) -> Result<Vec<Embedding>> {
        let vectors = self.model.extract(&self.supervectors, &speech.statistics(&self.aligner)?)?;
        Ok(vectors.iter_rows().map(|vector| Embedding::new(vector.to_vec())).collect())
    }
}

/// What a PPCA embedder needs besides its models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PpcaSettings {
    pruning: Pruning,
    relevance: f64,
}

impl Method for PpcaSettings {
    type Embedder = PpcaEmbedder;

    const NEEDS: &[TrainedModel] = &[TrainedModel::Ubm, TrainedModel::Ppca];

    fn from_options(options: &EmbedderOptions<'_>) -> Self {
        Self { pruning: options.ubm.pruning(), relevance: options.ppca.relevance }
    }

    fn dim(options: &EmbedderOptions<'_>) -> usize {
        options.ivector.dim
    }

    fn build(&self, _: usize, models: &dyn TrainedModels) -> Result<PpcaEmbedder> {
        let ubm = Ubm::load(&models.open(TrainedModel::Ubm)?)?;
        let model = Model::load(&models.open(TrainedModel::Ppca)?)?;
        PpcaEmbedder::new(ubm, self.pruning, self.relevance, model)
    }

    fn of(embedder: &PpcaEmbedder) -> Self {
        embedder.settings.clone()
    }

    fn ubm(embedder: &PpcaEmbedder) -> Option<&Ubm> {
        Some(&embedder.ubm)
    }

    fn save(embedder: &PpcaEmbedder, group: &Group) -> Result<()> {
        group.save(TrainedModel::Ubm.group_name(), &embedder.ubm)?;
        group.save(TrainedModel::Ppca.group_name(), &embedder.model)?;
        Ok(())
    }
}
