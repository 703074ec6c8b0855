//! The model's parameters, and the embeddings that they give.
//!
//! The plain forms are [`plain::supervector`] and [`plain::posteriors`].

use ivlab_math::linalg::Cholesky;
use ivlab_math::parallel::split_evenly;
use ivlab_math::{Covariances, Matrix, Write, multiply, random};
use rand::RngExt;
use rayon::prelude::*;

use super::{check_relevance, plain};
use crate::whitened::Whitened;
use crate::whitening::Whiteners;
use crate::{Batch, Error};

/// The rows of `V` that one task works on.
pub(super) const SPAN: usize = 1024;

/// What makes a UBM's statistics into MAP supervectors.
#[derive(Clone, Debug)]
pub struct Supervectors {
    whiteners: Whiteners,
    /// Each `√π_c`.
    scales: Vec<f32>,
    relevance: f32,
}

impl Supervectors {
    /// For a UBM with these weights and covariances, and MAP's relevance factor.
    pub fn new(weights: &[f64], covariances: &Covariances, relevance: f64) -> Result<Self, Error> {
        check_relevance(relevance)?;
        if weights.len() != covariances.components() || !covariances.are_positive_definite() {
            return Err(Error::Malformed("the weights and the covariances are not those of one UBM"));
        }
        let scales = weights.iter().map(|weight| weight.sqrt() as f32).collect();
        Ok(Self { whiteners: Whiteners::new(covariances), scales, relevance: relevance as f32 })
    }

    pub(super) fn of<'a>(
        &'a self,
        batch: &'a Batch,
        model: &Model,
    ) -> Result<Whitened<'a, impl Fn(usize, f32) -> f32 + Sync>, Error> {
        if model.supervector_len() != self.whiteners.components * self.whiteners.frame_dim {
            return Err(Error::Malformed("the supervectors come from a UBM of another size"));
        }
        Whitened::new(batch, &self.whiteners, |component, count| self.scales[component] / (count + self.relevance))
    }
}

/// The loadings `V` and the variance `σ²` of the noise.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// P × R
    pub(super) loadings: Matrix<f32>,
    pub(super) noise: f64,
    /// `VᵀV`, which is costly enough to keep.
    pub(super) gram: Matrix<f64>,
    /// `M⁻¹`
    pub(super) inverse: Matrix<f64>,
    /// `log|M|`
    pub(super) log_determinant: f64,
}

impl Model {
    /// A random start, for supervectors of `supervector_len` values and embeddings of `dim`.
    pub fn initial(supervector_len: usize, dim: usize, seed: u64) -> Result<Self, Error> {
        crate::Settings::default().with_dim(dim).validate(supervector_len)?;
        let mut loadings = Matrix::zeros(supervector_len, dim);
        loadings.as_mut_slice().par_chunks_mut(SPAN * dim).enumerate().for_each(|(span, values)| {
            let mut stream = random::stream(seed, &format!("ppca {span}"));
            for values in values.chunks_mut(32) {
                let signs: u32 = stream.random();
                for (bit, value) in values.iter_mut().enumerate() {
                    *value = if signs >> bit & 1 == 1 { 1.0 } else { -1.0 };
                }
            }
        });
        // With so little noise, the first iteration finds `V` at its right scale.
        let gram = gram(&loadings);
        Self::new(loadings, gram, (supervector_len as f64).recip())
    }

    pub(super) fn new(loadings: Matrix<f32>, gram: Matrix<f64>, noise: f64) -> Result<Self, Error> {
        let dim = loadings.cols();
        if loadings.as_slice().is_empty() || (gram.rows(), gram.cols()) != (dim, dim) || noise <= 0.0 {
            return Err(Error::Malformed("its arrays differ in shape, or its noise is not positive"));
        }
        let factor = Cholesky::new(&gram.plus(&Matrix::identity(dim).scaled(noise)))?;
        Ok(Self { loadings, noise, gram, inverse: factor.inverse(), log_determinant: factor.log_determinant() })
    }

    /// P
    pub fn supervector_len(&self) -> usize {
        self.loadings.rows()
    }

    /// R
    pub fn dim(&self) -> usize {
        self.loadings.cols()
    }

    /// Each utterance's `E[w]`. Utterances × R.
    pub fn extract(&self, supervectors: &Supervectors, batch: &Batch) -> Result<Matrix<f32>, Error> {
        let projections = supervectors.of(batch, self)?.project(&self.loadings);
        let means = projections.cast().dot(&self.inverse).cast();
        if means.is_finite() { Ok(means) } else { Err(Error::Numerical) }
    }

    /// The same model, in the form that the [`plain`] formulas take.
    pub fn to_plain(&self) -> plain::Model {
        plain::Model { loadings: self.loadings.cast(), noise: self.noise }
    }
}

/// `VᵀV`. Each thread takes a part of the sum, and forms it in strips that end at the diagonal.
pub(super) fn gram(loadings: &Matrix<f32>) -> Matrix<f64> {
    const PARTS: usize = 32;
    const STRIP: usize = 96;
    let dim = loadings.cols();
    let partial_sum = |rows: std::ops::Range<usize>| {
        let mut part = Matrix::zeros(dim, dim);
        for first in rows.clone().step_by(SPAN) {
            let span = loadings.view().subrows(first, SPAN.min(rows.end - first));
            for col in (0..dim).step_by(STRIP) {
                let end = dim.min(col + STRIP);
                let strip = part.view_mut().submatrix_mut(0, col, end, end - col);
                multiply(strip, Write::Add, span.subcols(0, end).transpose(), span.subcols(col, end - col));
            }
        }
        part
    };
    let spans: Vec<_> = split_evenly(loadings.rows(), PARTS).collect();
    let parts: Vec<Matrix<f32>> = spans.into_par_iter().map(partial_sum).collect();
    let mut upper = Matrix::zeros(dim, dim);
    for part in &parts {
        upper.add_scaled(1.0, &part.cast());
    }
    Matrix::from_fn(dim, dim, |row, col| upper[(row.min(col), row.max(col))])
}
