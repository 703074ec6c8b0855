//! An embedding's covariance, in memory and in HDF5.

use std::sync::Arc;

use ivlab_artifact::{Group, Result};
use ivlab_math::{Matrix, packed};
use ivlab_scoring::Chain;

use super::Embedding;

const UNCERTAINTIES: &str = "uncertainties";

/// How far an embedding may lie from the one that unlimited speech would give.
///
/// A covariance is far larger than its vector. So it is kept as one triangle in single precision, which copies share,
/// and transforms are applied only when it is asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Uncertainty {
    dim: usize,
    triangle: Arc<[f32]>,
    /// What the embedding has been through since, in order.
    transforms: Vec<Transformed>,
}

#[derive(Clone, Debug, PartialEq)]
struct Transformed {
    chain: Arc<Chain>,
    /// The vector that entered the chain. It decides the scale of a length normalisation.
    vector: Vec<f64>,
}

impl Uncertainty {
    /// A Gaussian error with this symmetric covariance, d × d.
    ///
    /// # Panics
    /// If the matrix is not square.
    pub fn new(covariance: Matrix<f64>) -> Self {
        assert_eq!(covariance.rows(), covariance.cols(), "a covariance must be square");
        let mut triangle = vec![0.0; packed::len(covariance.rows())];
        packed::pack(&covariance.cast(), &mut triangle);
        Self::from_packed(&triangle, covariance.rows())
    }

    /// The same from a [`packed`] triangle of order `dim`.
    pub(crate) fn from_packed(triangle: &[f32], dim: usize) -> Self {
        Self { dim, triangle: triangle.into(), transforms: Vec::new() }
    }

    /// The covariance, d × d.
    pub fn to_covariance(&self) -> Matrix<f64> {
        let mut covariance = packed::unpack(&self.triangle, self.dim).cast();
        for Transformed { chain, vector } in &self.transforms {
            covariance = chain.apply_to_covariance(vector, &covariance);
        }
        covariance
    }

    /// The order d of the covariance.
    pub(super) fn dim(&self) -> usize {
        self.transforms.last().map_or(self.dim, |last| last.chain.output_dim())
    }

    /// Becomes the uncertainty of what `chain` makes of `vector`.
    pub(super) fn transform(&mut self, chain: &Arc<Chain>, vector: &[f64]) {
        self.transforms.push(Transformed { chain: chain.clone(), vector: vector.to_vec() });
    }

    /// The mean of n independent vectors has the covariance `Σ U_i / n²`.
    pub(super) fn of_mean(parts: &[Option<Self>]) -> Option<Self> {
        if let [only] = parts {
            return only.clone();
        }
        let dim = parts.iter().flatten().next()?.dim();
        let weight = 1.0 / (parts.len() as f64).powi(2);
        let mut covariance = Matrix::zeros(dim, dim);
        for part in parts.iter().flatten() {
            covariance.add_scaled(weight, &part.to_covariance());
        }
        Some(Self::new(covariance))
    }
}

impl ivlab_plda_core::Covariance for Uncertainty {
    fn to_covariance(&self) -> Matrix<f64> {
        Uncertainty::to_covariance(self)
    }
}

/// Writes one packed triangle for each embedding, if any has an uncertainty. An unknown one is stored as zeros.
pub(super) fn save_uncertainties(group: &Group, dim: usize, embeddings: &[&Embedding]) -> Result<()> {
    if embeddings.iter().all(|embedding| embedding.uncertainty.is_none()) {
        return Ok(());
    }
    let mut triangles = Matrix::<f32>::zeros(embeddings.len(), packed::len(dim));
    for (triangle, embedding) in triangles.iter_rows_mut().zip(embeddings) {
        if let Some(uncertainty) = &embedding.uncertainty {
            packed::pack(&uncertainty.to_covariance().cast(), triangle);
        }
    }
    group.write_matrix(UNCERTAINTIES, &triangles)
}

/// Gives `embeddings` what [`save_uncertainties`] wrote.
pub(super) fn load_uncertainties(group: &Group, dim: usize, embeddings: &mut [Embedding]) -> Result<()> {
    if !group.contains(UNCERTAINTIES) {
        return Ok(());
    }
    let triangles = group.read_matrix::<f32>(UNCERTAINTIES)?;
    let fits = triangles.rows() == embeddings.len() && triangles.cols() == packed::len(dim);
    group.require(fits, "`uncertainties` does not fit the recordings")?;
    group.require(triangles.is_finite(), "`uncertainties` holds a value that is not finite")?;
    for (embedding, triangle) in embeddings.iter_mut().zip(triangles.iter_rows()) {
        let is_known = triangle.iter().any(|&value| value != 0.0);
        embedding.uncertainty = is_known.then(|| Uncertainty::from_packed(triangle, dim));
    }
    Ok(())
}
