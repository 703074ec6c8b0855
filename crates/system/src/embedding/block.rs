//! Many embeddings at once, in the form that transforms and back ends compute with.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ivlab_math::Matrix;
use ivlab_scoring::{Chain, Transform};

use super::{EmbeddingSource, Measures, Uncertainty};

/// The parts of several [`Embedding`](super::Embedding)s, each with one entry for each recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EmbeddingBlock {
    /// Recordings × d.
    pub vectors: Matrix<f64>,
    /// Each recording's measures.
    pub measures: Vec<Measures>,
    /// Each vector's uncertainty, in the same space as the vector.
    pub uncertainties: Vec<Option<Uncertainty>>,
}

impl EmbeddingBlock {
    /// The rows of `vectors`, as yet without measures or uncertainties.
    pub fn new(vectors: Matrix<f64>) -> Self {
        let measures = vec![Measures::default(); vectors.rows()];
        let uncertainties = vec![None; vectors.rows()];
        Self { vectors, measures, uncertainties }
    }

    /// The given rows of `source`, whose vectors must have `dim` values.
    pub fn gather(source: &dyn EmbeddingSource, rows: &[u32], dim: usize) -> Result<Self> {
        let mut vectors = Matrix::zeros(rows.len(), dim);
        let mut measures = Vec::with_capacity(rows.len());
        let mut uncertainties = Vec::with_capacity(rows.len());
        for (vector, &row) in vectors.iter_rows_mut().zip(rows) {
            let embedding = source.embedding(row)?;
            ensure!(embedding.values.rows() == 1, "this back end takes one vector for each recording, not frames");
            let found = embedding.vector().len();
            ensure!(
                found == dim,
                "the model takes embeddings of {dim} dimensions, and was given {found}\n  \
                 help: use the model that was trained on these embeddings"
            );
            for (wide, &narrow) in vector.iter_mut().zip(embedding.vector()) {
                *wide = narrow.into();
            }
            embedding.check_shape(dim)?;
            measures.push(embedding.measures);
            uncertainties.push(embedding.uncertainty.clone());
        }
        Ok(Self { vectors, measures, uncertainties })
    }

    /// The embeddings after the transforms of `chain`.
    pub(crate) fn transformed(mut self, chain: &Chain) -> Self {
        transform_uncertainties(&mut self.uncertainties, &self.vectors, chain);
        self.vectors = chain.apply(self.vectors);
        self
    }

    /// Fits `transforms` to these embeddings, and returns them with the transformed embeddings.
    pub(crate) fn fit_transforms(
        mut self,
        transforms: &[Transform],
        speakers: &[usize],
        adaptation: Option<Self>,
        seed: u64,
    ) -> Result<(Chain, Self)> {
        let in_domain = adaptation.map(|block| block.vectors);
        let chain;
        if self.uncertainties.iter().any(Option::is_some) {
            // Fitting changes the vectors in place, and there may be a million. Only uncertainties need them as they were.
            let before = self.vectors.clone();
            let training_chain;
            (chain, self.vectors, training_chain) =
                Chain::fit_with_training_chain(transforms, self.vectors, speakers, in_domain, seed)?;
            transform_uncertainties(&mut self.uncertainties, &before, &training_chain);
        } else {
            (chain, self.vectors) = Chain::fit(transforms, self.vectors, speakers, in_domain, seed)?;
        }
        Ok((chain, self))
    }

    /// The mean embedding of each range of rows.
    pub(crate) fn averaged(&self, groups: &[Range<usize>]) -> Self {
        Self {
            vectors: self.mean_vectors(groups),
            measures: groups.iter().map(|rows| Measures::pooled(&self.measures[rows.clone()])).collect(),
            uncertainties: groups.iter().map(|rows| Uncertainty::of_mean(&self.uncertainties[rows.clone()])).collect(),
        }
    }

    /// The mean vector of each range of rows.
    pub(crate) fn mean_vectors(&self, groups: &[Range<usize>]) -> Matrix<f64> {
        let means = groups.iter().map(|rows| self.vectors.select_rows(rows.clone()).mean_row());
        Matrix::from_rows(self.vectors.cols(), means)
    }
}

/// `vectors` are those before the transforms.
fn transform_uncertainties(uncertainties: &mut [Option<Uncertainty>], vectors: &Matrix<f64>, chain: &Chain) {
    let mut shared = None;
    for (uncertainty, vector) in uncertainties.iter_mut().zip(vectors.iter_rows()) {
        if let Some(uncertainty) = uncertainty {
            uncertainty.transform(shared.get_or_insert_with(|| Arc::new(chain.clone())), vector);
        }
    }
}
