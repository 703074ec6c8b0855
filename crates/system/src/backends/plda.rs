//! The three Gaussian PLDAs, whose crates give them one shape.

use std::any::Any;

use anyhow::{Result, anyhow, ensure};
use ivlab_artifact::{Group, Store};
use ivlab_math::Matrix;
use ivlab_math::linalg::LinalgError;
use ivlab_plda_core::{MAX_COVARIANCE_DIM, Propagation, SpeakerCovariances, UncertainVectors};
use ivlab_scoring::score_matrix;

use super::vectors::{EnrolledVectors, VectorBackend, VectorModel, dot_products, pairs_of, score_as_trials};
use crate::embedding::EmbeddingBlock;
use crate::training::Trained;
use crate::trials::Trial;

/// A trained PLDA, and the way in which it scores.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plda<M> {
    /// The model of one of the PLDA crates.
    pub model: M,
    /// How much of each embedding's uncertainty a score takes into account. An embedding without one counts as certain.
    pub uncertainty: Propagation,
}

impl<M> Plda<M> {
    /// A model that scores with this use of the embeddings' uncertainties.
    pub fn new(model: M, uncertainty: Propagation) -> Self {
        Self { model, uncertainty }
    }
}

pub(super) fn check_plda_size(dim: usize, speakers: usize) -> Result<()> {
    ensure!(
        dim <= MAX_COVARIANCE_DIM,
        "PLDA takes at most {MAX_COVARIANCE_DIM} dimensions, not {dim}\n  help: add a transform such as `{{ pca = 400 }}`"
    );
    ensure!(
        speakers >= 2,
        "PLDA needs at least two training speakers\n  help: check their labels, such as train/utt2spk"
    );
    Ok(())
}

/// The covariances of any of the three PLDAs, and the settings with which a two-covariance PLDA then scores as it does.
pub fn gaussian_form(model: &dyn Any) -> Result<Option<(SpeakerCovariances, ivlab_plda_two_cov::Settings)>> {
    let settings = |uncertainty| ivlab_plda_two_cov::Settings::default().with_uncertainty(uncertainty);
    if let Some(Plda { model, uncertainty }) = model.downcast_ref::<Plda<ivlab_plda_two_cov::Model>>() {
        return Ok(Some((model.covariances()?, settings(*uncertainty).with_rescale(model.rescale()))));
    }
    if let Some(Plda { model, uncertainty }) = model.downcast_ref::<Plda<ivlab_plda_msr::SimplifiedModel>>() {
        return Ok(Some((model.covariances(), settings(*uncertainty))));
    }
    let full = model.downcast_ref::<Plda<ivlab_plda_msr::FullModel>>();
    Ok(full.map(|plda| (plda.model.covariances(), settings(plda.uncertainty))))
}

fn uncertain_vectors(block: &EmbeddingBlock) -> UncertainVectors<'_> {
    UncertainVectors::new(&block.vectors, &block.uncertainties)
}

fn not_a_covariance(reason: LinalgError) -> anyhow::Error {
    anyhow!("an embedding's uncertainty is not a covariance: {reason}\n  help: extract or enrol the recordings again")
}

macro_rules! plda {
    ($settings:ty, $model:ty $(, $check_ranks:ident)?) => {
        impl VectorBackend for $settings {
            type Model = Plda<$model>;

            fn uses_uncertainty(&self) -> bool {
                !self.uncertainty.is_none()
            }

            fn validate(&self) -> Result<()> {
                Ok(<$settings>::validate(self)?)
            }

            fn check_size(&self, dim: usize, speakers: usize) -> Result<()> {
                check_plda_size(dim, speakers)?;
                $(self.$check_ranks(dim, speakers)?;)?
                Ok(())
            }

            fn train(&self, embeddings: &EmbeddingBlock, speakers: &[usize], seed: u64) -> Result<Trained<Self::Model>> {
                let (model, training) = <$model>::train(self, &embeddings.vectors, speakers, seed)?;
                Ok(Trained::with_objectives(Plda { model, uncertainty: self.uncertainty }, training.objectives))
            }

            fn load(&self, group: &Group, dim: usize) -> Result<Self::Model> {
                let model = <$model as Store>::load(group)?;
                group.require(model.dim() == dim, "the transforms and the model differ in dimension")?;
                Ok(Plda { model, uncertainty: self.uncertainty })
            }
        }

        impl VectorModel for Plda<$model> {
            fn score(&self, enrolled: &EnrolledVectors, tests: &EmbeddingBlock, trials: &[Trial]) -> Result<Vec<f64>> {
                if self.uncertainty.is_none() {
                    let factors = self.model.prepare(&enrolled.means_and_counts(), &tests.vectors);
                    return Ok(dot_products(&factors, trials));
                }
                let speakers = uncertain_vectors(&enrolled.embeddings).grouped(&enrolled.speakers);
                let pairs = pairs_of(trials);
                let scores = self.model.score_uncertain(self.uncertainty, &speakers, &uncertain_vectors(tests), &pairs);
                scores.map_err(not_a_covariance)
            }

            fn score_all(&self, enrolled: &EnrolledVectors, tests: &EmbeddingBlock) -> Result<Matrix<f64>> {
                if !self.uncertainty.is_none() {
                    return score_as_trials(self, enrolled, tests);
                }
                Ok(score_matrix(&self.model.prepare(&enrolled.means_and_counts(), &tests.vectors)))
            }

            fn save(&self, group: &Group) -> Result<()> {
                Ok(Store::save(&self.model, group)?)
            }
        }
    };
}

plda!(ivlab_plda_two_cov::Settings, ivlab_plda_two_cov::Model);
plda!(ivlab_plda_msr::SimplifiedSettings, ivlab_plda_msr::SimplifiedModel, rank_for);
plda!(ivlab_plda_msr::FullSettings, ivlab_plda_msr::FullModel, ranks_for);
