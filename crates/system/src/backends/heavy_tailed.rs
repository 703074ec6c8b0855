//! Heavy-tailed PLDA as a back end.

use anyhow::Result;
use ivlab_artifact::{Group, Store};
use ivlab_plda_heavy_tailed::{Model, Settings};

use super::plda::check_plda_size;
use super::vectors::{EnrolledVectors, VectorBackend, VectorModel, pairs_of};
use crate::embedding::EmbeddingBlock;
use crate::training::Trained;
use crate::trials::Trial;

impl VectorBackend for Settings {
    type Model = Model;

    fn validate(&self) -> Result<()> {
        Ok(Settings::validate(self)?)
    }

    fn check_size(&self, dim: usize, speakers: usize) -> Result<()> {
        check_plda_size(dim, speakers)?;
        self.rank_for(dim, speakers)?;
        Ok(())
    }

    fn train(&self, embeddings: &EmbeddingBlock, speakers: &[usize], _: u64) -> Result<Trained<Model>> {
        let (model, training) = Model::train(self, &embeddings.vectors, speakers)?;
        Ok(Trained::with_objectives(model, training.objectives))
    }

    fn load(&self, group: &Group, dim: usize) -> Result<Model> {
        let model = Model::load(group)?;
        group.require(model.dim() == dim, "the transforms and the model differ in dimension")?;
        Ok(model)
    }
}

impl VectorModel for Model {
    fn score(&self, enrolled: &EnrolledVectors, tests: &EmbeddingBlock, trials: &[Trial]) -> Result<Vec<f64>> {
        Ok(Model::score(self, &enrolled.embeddings.vectors, &enrolled.speakers, &tests.vectors, &pairs_of(trials)))
    }

    fn save(&self, group: &Group) -> Result<()> {
        Ok(Store::save(self, group)?)
    }
}
