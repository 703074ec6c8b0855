//! Log-densities under diagonal covariances, and each frame's best components by them.
//!
//! The plain form of a shortlist is [`plain::shortlists`](crate::plain::shortlists).

use std::f64::consts::TAU;
use std::ops::Range;

use faer::MatMut;
use ivlab_math::{AlignedRows, Matrix, Panels, Write};
use pulp::Arch;

use crate::Ubm;
use crate::block::Block;
use crate::kernels::{ScoreShortlists, by_row};
use crate::screen::{FRAMES_IN_STEP, Scratch, Screen};
use crate::selection::{Candidates, GROUPS, SelectBest};

/// The screen helps to find a shortlist only among this many times as many components.
const LEAST_THINNING: usize = 32;

/// How a shortlist is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    /// By the log-densities.
    Exact,
    /// By the screen's bounds on them, if there is a screen.
    Rough,
}

/// A mixture's diagonal Gaussians.
#[derive(Clone, Debug)]
pub(crate) struct DiagonalGaussians {
    /// `[1, x, x²]` times this gives each `log π_c + log N(x; μ_c, diag Σ_c)`. (2D + 1) × C.
    coefficients: Panels,
    /// 2D + 1
    terms: usize,
    /// The same coefficients, with a row for each component.
    weights: AlignedRows,
    /// Avoids most of the product when posteriors are pruned.
    pub(crate) screen: Option<Screen>,
}

impl DiagonalGaussians {
    /// `means` are those of `ubm`, measured from the same centre as the frames will be.
    pub(crate) fn new(ubm: &Ubm, means: &Matrix<f64>, min_posterior: f64) -> Self {
        let dim = ubm.dim();
        let mut coefficients = Matrix::zeros(2 * dim + 1, ubm.components());
        for (component, variances) in ubm.covariances.variances().iter_rows().enumerate() {
            let mut constant = ubm.weights[component].ln();
            for (index, (mean, variance)) in means.row(component).iter().zip(variances).enumerate() {
                constant -= 0.5 * ((TAU * variance).ln() + mean * mean / variance);
                coefficients[(1 + index, component)] = (mean / variance) as f32;
                coefficients[(1 + dim + index, component)] = (-0.5 / variance) as f32;
            }
            coefficients[(0, component)] = constant as f32;
        }
        Self {
            screen: Screen::new(&coefficients, &ubm.overall_variances(), min_posterior as f32),
            weights: by_row(&coefficients),
            terms: coefficients.rows(),
            coefficients: Panels::new(coefficients.view()),
        }
    }

    /// Writes every log-density of some frames to the top left of `out`.
    pub(crate) fn log_densities(&self, expanded: &AlignedRows, frames: Range<usize>, out: MatMut<'_, f32>) {
        let out = out.submatrix_mut(0, 0, frames.len(), self.weights.rows());
        let expanded = expanded.view().submatrix(frames.start, 0, frames.len(), self.terms);
        self.coefficients.multiply(out, Write::Replace, expanded);
    }

    /// Starts each frame's row of densities with those of its shortlist.
    pub(crate) fn score_shortlists(&self, block: &mut Block, shortlists: &Matrix<u32>) {
        let Block { expanded, densities, .. } = block;
        Arch::new().dispatch(ScoreShortlists { weights: &self.weights, expanded, shortlists, densities });
    }

    /// The `len` best components of each of a block's frames, in no order. Frames × `len`.
    pub(crate) fn shortlists(
        &self,
        block: &Block,
        len: usize,
        selection: Selection,
        scratch: &mut Scratch,
    ) -> Matrix<u32> {
        let components = self.weights.rows();
        if len >= components {
            return Matrix::from_fn(block.frames, components, |_, component| component as u32);
        }
        let screen =
            self.screen.as_ref().filter(|_| selection == Selection::Rough || components >= LEAST_THINNING * len);
        let mut densities = AlignedRows::zeros(FRAMES_IN_STEP, components.next_multiple_of(GROUPS));
        densities.as_mut_slice().fill(f32::NEG_INFINITY);
        let mut candidates = Candidates::new(components);
        let mut shortlists = Matrix::zeros(block.frames, len);
        for (step, best) in shortlists.as_mut_slice().chunks_mut(FRAMES_IN_STEP * len).enumerate() {
            let first = step * FRAMES_IN_STEP;
            let frames = first..first + best.len() / len;
            let bounds = screen.and_then(|screen| screen.bounds(&block.expanded, frames.clone(), scratch));
            if bounds.is_none() {
                self.log_densities(&block.expanded, frames.clone(), densities.view_mut());
            }
            Arch::new().dispatch(SelectBest {
                scores: bounds.unwrap_or(&densities),
                are_bounds: bounds.is_some() && selection == Selection::Exact,
                weights: &self.weights,
                expanded: &block.expanded,
                frames,
                candidates: &mut candidates,
                best,
            });
        }
        shortlists
    }
}
