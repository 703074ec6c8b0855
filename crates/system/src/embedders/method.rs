//! What a kind of embedder provides, so that a recipe can train it and `model.h5` can hold it.

use anyhow::Result;
use ivlab_artifact::Group;
use ivlab_gmm::Ubm;
use serde::{Deserialize, Serialize};

use super::embedder::Embedder;

/// A model that is trained by a stage of its own, and that an embedder is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrainedModel {
    /// The universal background model.
    Ubm,
    /// The total-variability model.
    TotalVariability,
    /// The probabilistic PCA of supervectors.
    Ppca,
}

impl TrainedModel {
    /// Its group in a stored front end.
    pub(super) fn group_name(self) -> &'static str {
        match self {
            Self::Ubm => "ubm",
            Self::TotalVariability => "total_variability",
            Self::Ppca => "ppca",
        }
    }
}

/// Where the trained models are: in the cache during training, and in `model.h5` afterwards.
pub trait TrainedModels {
    /// The group that holds one of them.
    fn open(&self, model: TrainedModel) -> Result<Group>;
}

impl TrainedModels for Group {
    fn open(&self, model: TrainedModel) -> Result<Group> {
        Ok(self.group(model.group_name())?)
    }
}

/// Every setting that may concern an embedder. Each kind keeps those that matter to it.
pub struct EmbedderOptions<'a> {
    /// The number of values in a finished frame.
    pub frame_dim: usize,
    /// The UBM's settings.
    pub ubm: &'a ivlab_gmm::Settings,
    /// The settings of total variability.
    pub ivector: &'a ivlab_ivector::Settings,
    /// MAP's relevance factor.
    pub relevance: f64,
    /// The settings of probabilistic PCA.
    pub ppca: &'a ivlab_ivector::ppca::Settings,
}

/// The settings of one kind of embedder.
pub(super) trait Method: Sized {
    type Embedder: Embedder;

    /// The models that must be trained first, in the order of training.
    const NEEDS: &[TrainedModel];

    /// Whether its embeddings can have an [`Uncertainty`](crate::Uncertainty).
    const HAS_UNCERTAINTY: bool = false;

    fn from_options(options: &EmbedderOptions<'_>) -> Self;

    /// Makes it give each embedding's uncertainty, if it has one.
    fn ask_for_uncertainty(&mut self) {}

    /// The length of an embedding, which is known before anything is trained.
    fn dim(options: &EmbedderOptions<'_>) -> usize;

    fn build(&self, frame_dim: usize, models: &dyn TrainedModels) -> Result<Self::Embedder>;

    /// The settings that build this embedder from its models.
    fn of(embedder: &Self::Embedder) -> Self;

    fn ubm(embedder: &Self::Embedder) -> Option<&Ubm>;

    /// Writes an embedder's models into `group`.
    fn save(embedder: &Self::Embedder, group: &Group) -> Result<()>;
}
