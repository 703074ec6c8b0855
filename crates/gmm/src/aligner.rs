//! Frame posteriors, and one utterance's Baum-Welch statistics.
//!
//! The plain forms are [`plain::frame_posteriors`](crate::plain::frame_posteriors),
//! [`plain::prune`](crate::plain::prune) and [`plain::statistics`](crate::plain::statistics).

use std::borrow::Borrow;
use std::f64::consts::TAU;

use ivlab_math::linalg::Cholesky;
use ivlab_math::{AlignedRows, Matrix, Panels, Write, multiply};
use pulp::Arch;

use crate::block::Block;
use crate::kernels::{AddFrames, Assignment, LANES, Order, Posteriors, TakeStatistics, by_component, select_best};
use crate::screen::{Scratch, Screen};
use crate::{Pruning, Ubm};

/// Frames in a block of a diagonal mixture: few enough to stay in the cache.
const DIAGONAL_BLOCK: usize = 192;
/// Frames in a block of a full mixture: enough to give each component an efficient product.
const FULL_BLOCK: usize = 2048;
/// A posterior below this is too small to change a sum in f32.
const NEGLIGIBLE_POSTERIOR: f32 = 1e-20;

/// One utterance's zeroth and first-order Baum-Welch statistics.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// `N_c = sum_t γ_c(x_t)`. Length C.
    pub counts: Vec<f32>,
    /// `F_c = sum_t γ_c(x_t)(x_t − μ_c)`. C × D.
    pub first_order: Matrix<f32>,
}

/// The [`Statistics`] of several utterances, one to a row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignments {
    /// `N`. Utterances × C.
    pub counts: Matrix<f32>,
    /// `F`. Utterances × C·D.
    pub first_order: Matrix<f32>,
    /// Each utterance's mean log-likelihood for a frame. Components that pruning leaves out may be missing from it.
    pub fits: Vec<f64>,
}

/// A [`Ubm`] in the form that computes posteriors quickly.
#[derive(Clone, Debug)]
pub struct Aligner {
    /// Frames are measured from the mixture's mean, so that `x²` keeps its precision in f32.
    center: Vec<f32>,
    /// `μ_c` measured from the centre. C × D.
    pub(crate) means: Matrix<f64>,
    /// `[1, x, x²]` times this gives each `log π_c + log N(x; μ_c, diag Σ_c)`. (2D + 1) × C.
    coefficients: Panels,
    /// Avoids most of that product when posteriors are pruned.
    screen: Option<Screen>,
    /// Empty for a diagonal mixture.
    full: Vec<FullGaussian>,
    pruning: Pruning,
}

#[derive(Clone, Debug)]
struct FullGaussian {
    /// `K_c⁻ᵀ`, where `Σ_c = K_c·K_cᵀ`.
    whitener: Matrix<f32>,
    /// `log π_c` plus the log-density at the mean.
    peak: f32,
}

impl FullGaussian {
    fn new(ubm: &Ubm, component: usize) -> Self {
        let covariance = ubm.covariances.matrix(component);
        let factor = Cholesky::new(&covariance).expect("a Ubm's covariances are positive definite");
        let peak = ubm.weights[component].ln() - 0.5 * (ubm.dim() as f64 * TAU.ln() + factor.log_determinant());
        Self { whitener: factor.inverse_lower().transpose().cast(), peak: peak as f32 }
    }
}

/// The coefficients of `[1, x, x²]` in each diagonal log-density, for the given `means`. (2D + 1) × C.
fn diagonal_coefficients(ubm: &Ubm, means: &Matrix<f64>) -> Matrix<f32> {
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
    coefficients
}

impl Aligner {
    /// Prepares a mixture.
    pub fn new(ubm: &Ubm, pruning: Pruning) -> Self {
        let center: Vec<f32> = ubm.overall_mean().into_iter().map(|value| value as f32).collect();
        let rounded_center: Vec<f64> = center.iter().copied().map(f64::from).collect();
        let means = ubm.means.centered(&rounded_center);
        let coefficients = diagonal_coefficients(ubm, &means);
        let mut screen = None;
        let mut full = Vec::new();
        if ubm.covariances.is_full() {
            full = (0..ubm.components()).map(|component| FullGaussian::new(ubm, component)).collect();
        } else {
            screen = Screen::new(&coefficients, &ubm.overall_variances(), pruning.min_posterior as f32);
        }
        Self { center, means, coefficients: Panels::new(coefficients.view()), screen, full, pruning }
    }

    /// C
    pub fn components(&self) -> usize {
        self.means.rows()
    }

    /// D
    pub fn dim(&self) -> usize {
        self.means.cols()
    }

    /// The statistics of one utterance's frames (frames × D).
    ///
    /// # Panics
    /// If the frames do not have D values each.
    pub fn statistics(&self, frames: &Matrix<f32>) -> Statistics {
        let (counts, first_order) = self.statistics_of_each([frames].into_iter());
        Statistics {
            counts: counts.into_vec(),
            first_order: Matrix::from_vec(self.components(), self.dim(), first_order.into_vec()),
        }
    }

    /// The [`Statistics`] of several utterances, one to a row: `N` (utterances × C) and `F` (utterances × C·D).
    ///
    /// # Panics
    /// If the frames do not have D values each.
    pub fn statistics_of_each(
        &self,
        utterances: impl ExactSizeIterator<Item = impl Borrow<Matrix<f32>>>,
    ) -> (Matrix<f32>, Matrix<f32>) {
        let Alignments { counts, first_order, .. } = self.align(utterances);
        (counts, first_order)
    }

    /// The statistics of several utterances, and how well the mixture fits each.
    ///
    /// # Panics
    /// If the frames do not have D values each.
    pub fn align(&self, utterances: impl ExactSizeIterator<Item = impl Borrow<Matrix<f32>>>) -> Alignments {
        let rows = utterances.len();
        let supervector_len = self.components() * self.dim();
        let mut counts = Vec::with_capacity(rows * self.components());
        let mut first_order = Vec::with_capacity(rows * supervector_len);
        let mut sums = self.zero_sums(Order::First);
        let mut block = self.empty_block(usize::MAX);
        let mut scratch = Scratch::default();
        let mut fits = Vec::with_capacity(rows);
        for frames in utterances {
            let frames = frames.borrow();
            let mut log_likelihood = 0.0;
            self.fill_blocks(frames, &mut block, |block| {
                log_likelihood += self.posteriors(block, &mut scratch);
                self.add_block(block, &mut sums);
            });
            fits.push(log_likelihood / frames.rows().max(1) as f64);
            Arch::new().dispatch(TakeStatistics {
                sums: &mut sums,
                means: &self.means,
                counts: &mut counts,
                first_order: &mut first_order,
            });
        }
        Alignments {
            counts: Matrix::from_vec(rows, self.components(), counts),
            first_order: Matrix::from_vec(rows, supervector_len, first_order),
            fits,
        }
    }

    /// `sum_t log p(x_t)`.
    ///
    /// # Panics
    /// If the frames do not have D values each.
    pub fn log_likelihood(&self, frames: &Matrix<f32>) -> f64 {
        let mut total = 0.0;
        self.for_each_block(frames, |block| total += self.posteriors_from_all(block));
        total
    }

    /// Room for each component's sums of `[1, x]` or `[1, x, x²]`.
    pub(crate) fn zero_sums(&self, order: Order) -> AlignedRows {
        AlignedRows::zeros(self.components(), order.terms(self.dim()).next_multiple_of(LANES))
    }

    fn empty_block(&self, most_frames: usize) -> Block {
        let best_size = if self.full.is_empty() { DIAGONAL_BLOCK } else { FULL_BLOCK };
        Block::new(most_frames.clamp(1, best_size), self.dim(), self.components())
    }

    /// Visits the frames a block at a time, with the block's expanded frames filled in.
    pub(crate) fn for_each_block(&self, frames: &Matrix<f32>, visit: impl FnMut(&mut Block)) {
        self.fill_blocks(frames, &mut self.empty_block(frames.rows()), visit);
    }

    fn fill_blocks(&self, frames: &Matrix<f32>, block: &mut Block, mut visit: impl FnMut(&mut Block)) {
        assert_eq!(frames.cols(), self.dim(), "frames must have the mixture's dimension");
        for values in frames.as_slice().chunks(block.capacity() * self.dim()) {
            block.load(values, &self.center);
            visit(block);
        }
    }

    /// Fills in a block's log-densities.
    pub(crate) fn log_densities(&self, block: &mut Block) {
        let expanded = block.expanded.view().submatrix(0, 0, block.frames, 2 * self.dim() + 1);
        let densities = block.densities.view_mut().subrows_mut(0, block.frames);
        self.coefficients.multiply(densities, Write::Replace, expanded);
        if !self.full.is_empty() {
            self.rescore_in_full(block);
        }
    }

    /// Replaces each frame's best diagonal log-densities by full-covariance ones, and the others by `−∞`.
    fn rescore_in_full(&self, block: &mut Block) {
        let mut best = Vec::new();
        let mut preselected = Vec::new();
        for frame in 0..block.frames {
            let row = &mut block.densities.row_mut(frame)[..self.components()];
            select_best(row, self.pruning.preselect.max(1), &mut best);
            for candidate in &best {
                preselected.push(Assignment::new(frame, candidate.component, 1.0));
            }
            row.fill(f32::NEG_INFINITY);
        }
        for (component, assignments) in by_component(&mut preselected) {
            let gaussian = &self.full[component];
            let whitened = self.weighted_offsets(&block.expanded, component, assignments).dot(&gaussian.whitener);
            for (assignment, offset) in assignments.iter().zip(whitened.iter_rows()) {
                let distance = faer::ColRef::from_slice(offset).squared_norm_l2();
                block.densities.row_mut(assignment.frame as usize)[component] = gaussian.peak - 0.5 * distance;
            }
        }
    }

    /// `√γ·(x − μ_c)` for each frame that is assigned to one component.
    pub(crate) fn weighted_offsets(
        &self,
        expanded: &AlignedRows,
        component: usize,
        assignments: &[Assignment],
    ) -> Matrix<f32> {
        let mean: Vec<f32> = self.means.row(component).iter().map(|&value| value as f32).collect();
        let mut offsets = Matrix::zeros(assignments.len(), self.dim());
        for (row, assignment) in offsets.iter_rows_mut().zip(assignments) {
            let frame = &expanded.row(assignment.frame as usize)[1..];
            let weight = assignment.weight.sqrt();
            for ((offset, value), mean) in row.iter_mut().zip(frame).zip(&mean) {
                *offset = weight * (value - mean);
            }
        }
        offsets
    }

    /// Finds a block's posteriors, and returns its log-likelihood.
    pub(crate) fn posteriors(&self, block: &mut Block, scratch: &mut Scratch) -> f64 {
        if let Some(screen) = &self.screen
            && let Some(log_likelihood) = screen.posteriors(block, scratch)
        {
            return log_likelihood;
        }
        self.posteriors_from_all(block)
    }

    fn posteriors_from_all(&self, block: &mut Block) -> f64 {
        self.log_densities(block);
        block.assignments.clear();
        Arch::new().dispatch(Posteriors {
            densities: &mut block.densities,
            frames: 0..block.frames,
            components: self.components(),
            min_posterior: self.least_posterior(),
            assignments: &mut block.assignments,
        })
    }

    /// Full covariances always work from a list of assignments, so they need a positive limit even without pruning.
    fn least_posterior(&self) -> f32 {
        let least_allowed = if self.full.is_empty() { 0.0 } else { NEGLIGIBLE_POSTERIOR };
        (self.pruning.min_posterior as f32).max(least_allowed)
    }

    /// Adds a block's posterior-weighted frames to sums from [`Aligner::zero_sums`].
    pub(crate) fn add_block(&self, block: &Block, sums: &mut AlignedRows) {
        if self.least_posterior() > 0.0 {
            Arch::new().dispatch(AddFrames { assignments: &block.assignments, expanded: &block.expanded, sums });
        } else {
            let posteriors = block.densities.view().subrows(0, block.frames);
            let frames = block.expanded.view().submatrix(0, 0, block.frames, sums.cols());
            multiply(sums.view_mut(), Write::Add, posteriors.transpose(), frames);
        }
    }
}
