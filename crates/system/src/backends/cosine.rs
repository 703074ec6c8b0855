//! The cosine of two embeddings.

use anyhow::Result;
use ivlab_artifact::Group;
use ivlab_math::Matrix;
use serde::{Deserialize, Serialize};

use super::vectors::{EnrolledVectors, VectorBackend, VectorModel, dot_products};
use crate::embedding::EmbeddingBlock;
use crate::training::Trained;
use crate::trials::Trial;

/// Cosine scoring, which has no settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CosineSettings {}

/// The model of cosine scoring, which has no parameters.
pub struct Cosine;

impl VectorBackend for CosineSettings {
    type Model = Cosine;

    fn train(&self, _: &EmbeddingBlock, _: &[usize], _: u64) -> Result<Trained<Cosine>> {
        Ok(Trained::new(Cosine))
    }

    fn load(&self, _: &Group, _: usize) -> Result<Cosine> {
        Ok(Cosine)
    }
}

impl VectorModel for Cosine {
    fn score(&self, enrolled: &EnrolledVectors, tests: &EmbeddingBlock, trials: &[Trial]) -> Result<Vec<f64>> {
        let directions = ivlab_scoring::cosine(&enrolled.means_and_counts(), &tests.vectors);
        Ok(dot_products(&directions, trials))
    }

    fn score_all(&self, enrolled: &EnrolledVectors, tests: &EmbeddingBlock) -> Result<Matrix<f64>> {
        Ok(ivlab_scoring::score_matrix(&ivlab_scoring::cosine(&enrolled.means_and_counts(), &tests.vectors)))
    }

    fn save(&self, _: &Group) -> Result<()> {
        Ok(())
    }
}
