//! What an embedder gives for one recording, and what every later step takes.

mod block;
mod store;
mod uncertainty;

use std::borrow::{Borrow, Cow};

use anyhow::{Context, Result, ensure};
pub use block::EmbeddingBlock;
use ivlab_math::Matrix;
pub(crate) use store::{load_embeddings, save_embeddings};
pub use store::{load_vectors, save_vectors};
pub use uncertainty::Uncertainty;

pub(crate) use crate::measures::Measures;

/// One recording, as a back end takes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Embedding {
    /// The vector, as one row. For a back end that scores frames, such as GMM-UBM, there is a row for each frame.
    pub values: Matrix<f32>,
    /// The measures of its recording.
    pub measures: Measures,
    /// The vector's uncertainty, if the embedder knows it.
    pub uncertainty: Option<Uncertainty>,
}

impl Embedding {
    /// A vector, as yet without measures or uncertainty.
    pub fn new(vector: Vec<f32>) -> Self {
        Self::of_frames(Matrix::from_vec(1, vector.len(), vector))
    }

    /// A recording that is kept as its frames.
    pub fn of_frames(frames: Matrix<f32>) -> Self {
        Self { values: frames, measures: Measures::default(), uncertainty: None }
    }

    /// The same embedding, with these measures.
    pub fn with_measures(self, measures: Measures) -> Self {
        Self { measures, ..self }
    }

    /// The same embedding, with this uncertainty.
    pub fn with_uncertainty(self, uncertainty: Uncertainty) -> Self {
        Self { uncertainty: Some(uncertainty), ..self }
    }

    /// Refuses an embedding that is empty, or whose rows or uncertainty are not of `dim` dimensions.
    pub(crate) fn check_shape(&self, dim: usize) -> Result<()> {
        let rows = self.values.rows();
        let cols = self.values.cols();
        ensure!(rows > 0 && cols == dim, "an embedding is {rows} × {cols}, and its rows must have {dim} values");
        if let Some(uncertainty) = &self.uncertainty {
            ensure!(uncertainty.dim() == dim, "an uncertainty is not {dim} × {dim}");
        }
        Ok(())
    }

    /// The vector's values. If the embedding holds frames, these are all of them, one frame after another.
    pub fn vector(&self) -> &[f32] {
        self.values.as_slice()
    }
}

/// The embeddings of some recordings, in memory or on disk. A recording's number is called its row.
pub trait EmbeddingSource: Sync {
    /// One more than the last row.
    fn rows(&self) -> u32;

    /// Whether `row` has an embedding. A recording without speech keeps its row, and has none.
    fn contains(&self, row: u32) -> bool {
        row < self.rows()
    }

    /// The embedding of `row`.
    fn embedding(&self, row: u32) -> Result<Cow<'_, Embedding>>;

    /// The measures of `row`. A source may know them without reading the embedding.
    fn measures(&self, row: u32) -> Result<Measures> {
        Ok(self.embedding(row)?.measures)
    }
}

impl<E: Borrow<Embedding> + Sync> EmbeddingSource for Vec<E> {
    fn rows(&self) -> u32 {
        self.len() as u32
    }

    fn embedding(&self, row: u32) -> Result<Cow<'_, Embedding>> {
        let embedding = self.get(row as usize).with_context(|| format!("there is no recording {row}"))?;
        Ok(Cow::Borrowed(embedding.borrow()))
    }
}
