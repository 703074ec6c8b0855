//! The sums over all groups, and the M-step.

use std::ops::AddAssign;

use ivlab_numeric::linalg::Cholesky;
use ivlab_numeric::{Covariances, Matrix, Real, packed};
use rayon::prelude::*;

use crate::accumulator::{SPAN, SmallSums, add, written_zeros};
use crate::{Accumulator, Error, Model, Settings};

/// A component that saw fewer frames than this keeps its loadings, and one that saw fewer than D keeps its residual.
const LEAST_COUNT: f64 = 1e-3;
/// A residual variance keeps at least this fraction of the variance about the UBM's mean.
const RESIDUAL_FLOOR: f64 = 0.01;

/// The E-step's sums over all groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Totals {
    /// In single precision, which saves 0.7 GB at 2048 × 400. Its terms are positive definite, so nothing cancels,
    /// and adding the groups rounds less than adding the utterances of one did.
    weighted_moments: Matrix<f32>,
    cross: Matrix<f64>,
    small: SmallSums,
}

fn add_matrix<T: Real + From<f32> + AddAssign>(totals: &mut Matrix<T>, sums: &Matrix<f32>) {
    assert_eq!((totals.rows(), totals.cols()), (sums.rows(), sums.cols()), "sums must belong to one model");
    let spans = totals.as_mut_slice().par_chunks_mut(SPAN).zip(sums.as_slice().par_chunks(SPAN));
    spans.for_each(|(totals, sums)| add(totals, sums));
}

impl Totals {
    /// Zero sums, shaped for `model`.
    pub fn new(model: &Model) -> Self {
        let (components, triangle_len) = (model.residual.components(), packed::len(model.dim()));
        Self {
            weighted_moments: written_zeros(components, triangle_len),
            cross: written_zeros(model.whitened.rows(), model.dim()),
            small: SmallSums::new(components, triangle_len),
        }
    }

    /// Adds one group's sums.
    ///
    /// # Panics
    /// If they were shaped for another model.
    pub fn merge(&mut self, group: &Accumulator) {
        add_matrix(&mut self.weighted_moments, &group.weighted_moments);
        add_matrix(&mut self.cross, &group.cross);
        self.small.merge(&group.small);
    }

    /// EM's objective for the `model` that gave these sums: the log-likelihood of a frame, up to a constant.
    /// With `scatter` (see [`Totals::update`]) it includes the terms that depend on the residual covariances.
    pub fn objective(&self, model: &Model, scatter: Option<&Covariances>) -> Result<f64, Error> {
        let mut objective = self.small.objective;
        if let Some(scatter) = scatter {
            for (component, count) in self.small.counts.iter().enumerate() {
                let factor = Cholesky::new(&model.residual.matrix(component))?;
                let trace: f64 = factor.solve_rows(&scatter.matrix(component)).diagonal().iter().sum();
                objective -= 0.5 * (count * factor.log_determinant() + trace);
            }
        }
        Ok(objective / self.small.counts.iter().sum::<f64>().max(1.0))
    }

    /// The M-step from `model`, which gave these sums.
    ///
    /// `scatter` is the second-order statistics `S_c` summed over the same utterances. Only the residual update needs it.
    pub fn update(&self, model: &Model, settings: &Settings, scatter: Option<&Covariances>) -> Result<Model, Error> {
        if settings.update_residual && scatter.is_none() {
            return Err(Error::Malformed("the residual update needs second-order statistics"));
        }
        let prior_factor = if settings.minimum_divergence {
            let mean_moment =
                packed::unpack(&self.small.moments, model.dim()).scaled((self.small.utterances as f64).recip());
            Some(Cholesky::new(&mean_moment)?.lower())
        } else {
            None
        };
        let mut whitened = Matrix::zeros(model.whitened.rows(), model.dim());
        let blocks = whitened.as_mut_slice().par_chunks_mut(model.residual.dim() * model.dim()).enumerate();
        let residuals = blocks.map(|(component, out)| {
            let (mut block, residual) =
                self.update_component(model, component, scatter.filter(|_| settings.update_residual))?;
            if let Some(prior_factor) = &prior_factor {
                block = block.dot(prior_factor);
            }
            out.copy_from_slice(block.cast().as_slice());
            Ok(residual)
        });
        let mut residual = model.residual.clone();
        for (component, updated) in residuals.collect::<Result<Vec<_>, Error>>()?.into_iter().enumerate() {
            residual.row_mut(component).copy_from_slice(updated.rows().row(0));
        }
        Model::from_whitened(whitened, residual).map_err(|_| Error::Numerical)
    }

    /// One component's new `Σ_c`, and its new loadings whitened by it.
    fn update_component(
        &self,
        model: &Model,
        component: usize,
        scatter: Option<&Covariances>,
    ) -> Result<(Matrix<f64>, Covariances), Error> {
        let (values, count) = (model.residual.dim(), self.small.counts[component]);
        let mut residual = Covariances::zeros(1, values, model.residual.is_full());
        residual.row_mut(0).copy_from_slice(model.residual.rows().row(component));
        let triangle: Vec<f64> = self.weighted_moments.row(component).iter().copied().map(f64::from).collect();
        let moments = Cholesky::new(&packed::unpack(&triangle, model.dim()));
        let Some(moments) = moments.ok().filter(|_| count >= LEAST_COUNT) else {
            return Ok((model.block(component).cast(), residual));
        };
        let cross = self.cross.select_rows(component * values..(component + 1) * values);
        let block = moments.solve_rows(&cross);
        let Some(scatter) = scatter.filter(|_| count >= values as f64) else { return Ok((block, residual)) };

        let color = Cholesky::new(&residual.matrix(0))?.lower();
        let (loadings, cross) = (color.dot(&block), color.dot(&cross));
        let mut estimate = scatter.matrix(component).scaled(count.recip());
        let variances = estimate.diagonal();
        // A constant feature value has no variance to take a fraction of, so it keeps the one that it has.
        let floor = variances.iter().zip(residual.matrix(0).diagonal()).map(|(&variance, current)| {
            if variance > RESIDUAL_FLOOR * current { RESIDUAL_FLOOR * variance } else { current }
        });
        let floor: Vec<f64> = floor.collect();
        estimate.add_scaled(-count.recip(), &loadings.dot_transposed(&cross));
        residual.set_floored(0, &estimate, &floor)?;
        Ok((Cholesky::new(&residual.matrix(0))?.inverse_lower().dot(&loadings), residual))
    }
}
