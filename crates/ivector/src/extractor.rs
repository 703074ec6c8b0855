//! I-vectors from batches of statistics.
//!
//! The plain form is [`plain::posterior`](crate::plain::posterior). Its `L` and `b` are computed here, by two matrix
//! products for a whole batch. The rest is done for each utterance in `posterior.rs`.

use std::borrow::Borrow;

use ivlab_math::{Matrix, Panels, Write, multiply_sparse, packed};
use pulp::Arch;
use rayon::prelude::*;

use crate::posterior::{Moments, Posterior, Scratch};
use crate::whitened::Whitened;
use crate::whitening::Whiteners;
use crate::{Batch, Error, Model};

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
    pub fn extract(&self, batch: Batch) -> Result<Matrix<f32>, Error> {
        let mut precisions = Matrix::default();
        let posteriors = self.precomputed.posteriors(self.model(), &batch, &mut precisions, Moments::First)?;
        Ok(posteriors.means)
    }

    /// The i-vectors of [`Extractor::extract`], and each one's covariance `L⁻¹` as a [`packed`] triangle.
    /// Utterances × R, and utterances × R(R + 1)/2.
    pub fn extract_with_covariances(&self, batch: Batch) -> Result<(Matrix<f32>, Matrix<f32>), Error> {
        let mut triangles = Matrix::zeros(batch.counts.rows(), packed::len(self.model().dim()));
        let moments = Moments::FirstAndCovariance;
        let posteriors = self.precomputed.posteriors(self.model(), &batch, &mut triangles, moments)?;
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

type Unweighted = fn(usize, f32) -> f32;

/// What the E-step gives for one batch.
pub(crate) struct Posteriors<'a> {
    /// The batch, as the sums of the M-step take it.
    pub(crate) whitened: Whitened<'a, Unweighted>,
    /// Each `E[w]`. Utterances × R.
    pub(crate) means: Matrix<f32>,
    /// The batch's part of the objective.
    pub(crate) objective: f64,
}

impl Precomputed {
    fn new(model: &Model) -> Self {
        Self { whiteners: Whiteners::new(&model.residual), gram: gram(model) }
    }

    /// Finds the batch's posteriors. `triangles` is a buffer for the precisions.
    /// If `moments` asks for `Cov[w]` or `E[wwᵀ]`, its first rows hold those afterwards.
    pub(crate) fn posteriors<'a>(
        &'a self,
        model: &Model,
        batch: &'a Batch,
        triangles: &mut Matrix<f32>,
        moments: Moments,
    ) -> Result<Posteriors<'a>, Error> {
        let whitened = Whitened::<Unweighted>::new(batch, &self.whiteners, |_, _| 1.0)?;
        let utterances = batch.counts.rows();
        let dim = model.dim();
        if triangles.rows() < utterances {
            *triangles = Matrix::zeros(utterances, self.gram.cols());
        }

        // Each row of `means` starts as `b`, and each row of `triangles` as `L − I`.
        let precisions = triangles.view_mut().subrows_mut(0, utterances);
        let (mut means, ()) = rayon::join(
            || whitened.project(&model.whitened),
            || multiply_sparse(precisions, Write::Replace, batch.counts.view(), self.gram.view()),
        );
        let triangle_rows = triangles.as_mut_slice().par_chunks_mut(packed::len(dim));
        let mean_rows = means.as_mut_slice().par_chunks_mut(dim);
        let rows = triangle_rows.zip(mean_rows).with_min_len(4);
        let solve = |scratch: &mut Scratch, (triangle, mean): (&mut [f32], &mut [f32])| {
            Arch::new().dispatch(Posterior { scratch, triangle, mean, moments })
        };
        let objectives: Result<Vec<f64>, Error> = rows.map_init(|| Scratch::new(dim), solve).collect();
        Ok(Posteriors { whitened, means, objective: objectives?.iter().sum() })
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
