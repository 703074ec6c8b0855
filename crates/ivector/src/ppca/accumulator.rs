//! The E-step's sums, and the M-step.
//!
//! The plain forms are [`plain::update`](super::plain::update) and [`plain::objective`](super::plain::objective).

use std::f64::consts::TAU;

use faer::MatMut;
use ivlab_math::linalg::Cholesky;
use ivlab_math::{Matrix, Panels, Write};
use rayon::prelude::*;

use super::model::{SPAN, gram};
use super::{Model, Supervectors};
use crate::accumulator::merge_matrix;
use crate::{Batch, Error};

/// The noise keeps at least this fraction of the supervectors' variance. With fewer utterances than dimensions, it
/// would otherwise vanish.
const NOISE_FLOOR: f64 = 1e-2;

/// The sums over some utterances.
#[derive(Clone, Debug, PartialEq)]
pub struct Accumulator {
    /// `B = sum_s x·E[w]ᵀ`. P × R.
    pub(super) cross: Matrix<f32>,
    /// `A = sum_s E[wwᵀ]`. R × R.
    pub(super) moments: Matrix<f64>,
    /// `sum_s ‖x‖²`
    pub(super) squares: f64,
    pub(super) log_likelihood: f64,
    pub(super) utterances: u64,
}

impl Accumulator {
    /// Zero sums, shaped for `model`.
    pub fn new(model: &Model) -> Self {
        Self::zeros(model.supervector_len(), model.dim())
    }

    fn zeros(supervector_len: usize, dim: usize) -> Self {
        let cross = Matrix::zeros(supervector_len, dim);
        Self { cross, moments: Matrix::zeros(dim, dim), squares: 0.0, log_likelihood: 0.0, utterances: 0 }
    }

    /// The E-step for one batch.
    ///
    /// # Panics
    /// If the sums were shaped for another model.
    pub fn add(&mut self, model: &Model, supervectors: &Supervectors, batch: &Batch) -> Result<(), Error> {
        assert_eq!(self.cross.rows(), model.supervector_len(), "the sums must belong to the model");
        let supervectors = supervectors.of(batch, model)?;
        let projections = supervectors.project(&model.loadings).cast(); // each Vᵀx
        let means = projections.dot(&model.inverse);
        let utterances = means.rows() as f64;
        self.moments.add_scaled(1.0, &means.transposed_dot(&means));
        self.moments.add_scaled(utterances * model.noise, &model.inverse);
        let squares = supervectors.correlate(&mut self.cross, Write::Add, &means.cast());

        // The determinant and the inverse of VVᵀ + σ²I follow from those of M.
        let len = model.supervector_len() as f64;
        let log_determinant = (len - model.dim() as f64) * model.noise.ln() + model.log_determinant;
        let explained: f64 = projections.as_slice().iter().zip(means.as_slice()).map(|(a, b)| a * b).sum();
        let distance = (squares - explained) / model.noise;
        self.log_likelihood -= 0.5 * (utterances * (len * TAU.ln() + log_determinant) + distance);
        self.squares += squares;
        self.utterances += means.rows() as u64;
        if self.log_likelihood.is_finite() { Ok(()) } else { Err(Error::Numerical) }
    }

    /// Adds the sums of other utterances, and leaves those at zero.
    ///
    /// # Panics
    /// If they were shaped for another model.
    pub fn take(&mut self, other: &mut Self) {
        let other = std::mem::replace(other, Self::zeros(self.cross.rows(), self.cross.cols()));
        if self.utterances == 0 {
            *self = other;
            return;
        }
        merge_matrix(&mut self.cross, Write::Add, &other.cross);
        self.moments.add_scaled(1.0, &other.moments);
        self.squares += other.squares;
        self.log_likelihood += other.log_likelihood;
        self.utterances += other.utterances;
    }

    /// EM's objective for the model that gave these sums: the mean log-likelihood of one value of a supervector.
    pub fn objective(&self) -> f64 {
        self.log_likelihood / (self.utterances.max(1) as f64 * self.cross.rows() as f64)
    }

    /// The M-step, with minimum divergence. `V` takes the memory of the sums.
    pub fn update(self) -> Result<Model, Error> {
        let utterances = self.utterances as f64;
        // With A / n = LLᵀ, the V = B·A⁻¹·L of (Q4) is B·L⁻ᵀ / n.
        let whitener = Cholesky::new(&self.moments.scaled(utterances.recip()))?.inverse_lower();
        let mixing = Panels::new(whitener.transpose().scaled(utterances.recip()).cast().view());
        let mut loadings = self.cross;
        let dim = loadings.cols();
        loadings.as_mut_slice().par_chunks_mut(SPAN / 4 * dim).for_each(|values| {
            let cross = Matrix::from_vec(values.len() / dim, dim, values.to_vec());
            mixing.multiply(MatMut::from_row_major_slice_mut(values, cross.rows(), dim), Write::Replace, cross.view());
        });
        // The trace of (Q5) is then n·tr(VᵀV).
        let gram = gram(&loadings);
        let variance = self.squares / utterances;
        let noise = (variance - gram.trace()).max(NOISE_FLOOR * variance) / loadings.rows() as f64;
        Model::new(loadings, gram, noise).map_err(|_| Error::Numerical)
    }
}
