//! I-vectors from batches of statistics.
//!
//! The plain form is [`plain::posterior`](crate::plain::posterior). Its `L` and `b` are computed here, by two matrix
//! products for a whole batch. The rest is done for each utterance in `posterior.rs`.

use std::borrow::Borrow;
use std::ops::Range;

use ivlab_math::parallel::blocks;
use ivlab_math::{Matrix, Panels, Write, multiply_wide, packed};
use pulp::Arch;
use rayon::prelude::*;

use crate::posterior::{Moments, Posterior, Scratch};
use crate::whitening::Whiteners;
use crate::{Batch, Error, Model};

/// Supervector values in one partial product of `F·T`.
const PROJECTION_SPAN: usize = 2304;

/// A [`Model`], owned or borrowed, with the terms that all utterances need. Its work runs on rayon's threads.
#[derive(Clone, Debug)]
pub struct Extractor<M = Model> {
    model: M,
    pub(crate) precomputed: Precomputed,
}

impl<M: Borrow<Model> + Sync> Extractor<M> {
    /// Prepares a model.
    pub fn new(model: M) -> Self {
        let precomputed = Precomputed::new(model.borrow());
        Self { model, precomputed }
    }

    /// The model.
    pub fn model(&self) -> &Model {
        self.model.borrow()
    }

    /// Each utterance's i-vector, `E[w]`. Utterances × R.
    pub fn extract(&self, mut batch: Batch) -> Result<Matrix<f32>, Error> {
        let mut precisions = Matrix::default();
        let posteriors = self.precomputed.posteriors(self.model(), &mut batch, &mut precisions, Moments::First)?;
        Ok(posteriors.means)
    }

    /// The i-vectors of [`Extractor::extract`], and each one's covariance `L⁻¹` as a [`packed`] triangle.
    /// Utterances × R, and utterances × R(R + 1)/2.
    pub fn extract_with_covariances(&self, mut batch: Batch) -> Result<(Matrix<f32>, Matrix<f32>), Error> {
        let mut triangles = Matrix::zeros(batch.counts.rows(), packed::len(self.model().dim()));
        let moments = Moments::FirstAndCovariance;
        let posteriors = self.precomputed.posteriors(self.model(), &mut batch, &mut triangles, moments)?;
        Ok((posteriors.means, triangles))
    }
}

/// The terms of the posterior that depend on the model alone.
#[derive(Clone, Debug)]
pub(crate) struct Precomputed {
    whiteners: Whiteners,
    /// Each `T_cᵀΣ_c⁻¹T_c` as a packed triangle, so that a batch's precisions are one product with `N`.
    gram: Matrix<f32>,
}

/// What the E-step gives for one batch.
pub(crate) struct Posteriors {
    /// Each `E[w]`. Utterances × R.
    pub(crate) means: Matrix<f32>,
    /// The batch's part of the objective.
    pub(crate) objective: f64,
}

impl Precomputed {
    fn new(model: &Model) -> Self {
        Self { whiteners: Whiteners::new(&model.residual), gram: gram(model) }
    }

    /// Whitens the batch, and finds its posteriors. `triangles` is a buffer for the precisions.
    /// If `moments` asks for `Cov[w]` or `E[wwᵀ]`, its first rows hold those afterwards.
    pub(crate) fn posteriors(
        &self,
        model: &Model,
        batch: &mut Batch,
        triangles: &mut Matrix<f32>,
        moments: Moments,
    ) -> Result<Posteriors, Error> {
        if batch.counts.cols() != self.gram.rows() || batch.first_order.cols() != model.whitened.rows() {
            return Err(Error::Malformed("the statistics come from a UBM of another size"));
        }
        let utterances = batch.counts.rows();
        let dim = model.dim();
        if triangles.rows() < utterances {
            *triangles = Matrix::zeros(utterances, self.gram.cols());
        }
        self.whiteners.apply(&mut batch.first_order);

        // Each row of `means` starts as `b`, and each row of `triangles` as `L − I`.
        let precisions = triangles.view_mut().subrows_mut(0, utterances);
        let (mut means, ()) = rayon::join(
            || project(model, &batch.first_order),
            || multiply_wide(precisions, Write::Replace, batch.counts.view(), self.gram.view()),
        );
        let triangle_rows = triangles.as_mut_slice().par_chunks_mut(packed::len(dim));
        let mean_rows = means.as_mut_slice().par_chunks_mut(dim);
        let rows = triangle_rows.zip(mean_rows).with_min_len(4);
        let solve = |scratch: &mut Scratch, (triangle, mean): (&mut [f32], &mut [f32])| {
            Arch::new().dispatch(Posterior { scratch, triangle, mean, moments })
        };
        let objectives: Result<Vec<f64>, Error> = rows.map_init(|| Scratch::new(dim), solve).collect();
        Ok(Posteriors { means, objective: objectives?.iter().sum() })
    }
}

/// Each packed `T_cᵀΣ_c⁻¹T_c`. C × R(R + 1)/2.
fn gram(model: &Model) -> Matrix<f32> {
    /// The square is formed in strips of this many columns, each down to the diagonal.
    const STRIP: usize = 64;
    let dim = model.dim();
    let mut gram = Matrix::zeros(model.residual.components(), packed::len(dim));
    let triangles = gram.as_mut_slice().par_chunks_mut(packed::len(dim)).enumerate();
    triangles.for_each_init(
        || Matrix::zeros(dim, dim),
        |square, (component, triangle)| {
            let block = model.block(component);
            let transposed = block.transpose();
            for col in (0..dim).step_by(STRIP) {
                let end = dim.min(col + STRIP);
                let strip = square.view_mut().submatrix_mut(0, col, end, end - col);
                let left = transposed.view().subrows(0, end);
                let right = Panels::new(block.view().subcols(col, end - col));
                right.multiply(strip, Write::Replace, left);
            }
            packed::pack(square, triangle);
        },
    );
    gram
}

/// Each utterance's `b = sum_c T_cᵀΣ_c⁻¹F_c`, from its whitened `F`. Utterances × R.
///
/// The result is small and the sum is long, so each thread takes a part of the sum.
fn project(model: &Model, whitened: &Matrix<f32>) -> Matrix<f32> {
    let partial_sum = |span: Range<usize>| {
        let first_order = whitened.view().subcols(span.start, span.len());
        let loadings = model.whitened.view().subrows(span.start, span.len());
        let mut part = Matrix::zeros(whitened.rows(), model.dim());
        multiply_wide(part.view_mut(), Write::Replace, first_order, loadings);
        part
    };
    let spans: Vec<_> = blocks(whitened.cols(), PROJECTION_SPAN).collect();
    let parts: Vec<_> = spans.into_par_iter().map(partial_sum).collect();
    let mut total = Matrix::zeros(whitened.rows(), model.dim());
    for part in &parts {
        total.add_scaled(1.0, part);
    }
    total
}
