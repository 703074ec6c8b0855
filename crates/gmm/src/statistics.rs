//! Each utterance's Baum-Welch statistics.
//!
//! The plain form is [`plain::statistics`](crate::plain::statistics).

use std::borrow::Borrow;
use std::ops::Range;

use ivlab_math::{AlignedRows, Matrix};
use pulp::Arch;

use crate::Aligner;
use crate::aligner::add_frames;
use crate::block::Block;
use crate::kernels::{Order, TakeStatistics};
use crate::screen::Scratch;

/// One utterance's zeroth and first-order Baum-Welch statistics.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// `N_c = sum_t γ_c(x_t)`. Length C.
    pub counts: Vec<f32>,
    /// `F_c = sum_t γ_c(x_t)(x_t − μ_c)`. C × D.
    pub first_order: Matrix<f32>,
}

/// The [`Statistics`] of several utterances. After pruning, a short utterance has frames in few of a large mixture's
/// components, so only those have their `F_c` here.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignments {
    /// `N`. Utterances × C.
    pub counts: Matrix<f32>,
    /// A row with `F_c` for each count that is not zero, in the order of the counts.
    pub occupied: Matrix<f32>,
    /// Each utterance's mean log-likelihood for a frame. Components that pruning leaves out may be missing from it.
    pub fits: Vec<f64>,
}

impl Aligner {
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
        let Alignments { counts, occupied, .. } = self.align(utterances);
        let first_order = occupied.spread_over(&counts);
        (counts, first_order)
    }

    /// The statistics of several utterances, and how well the mixture fits each. No utterance's result depends on
    /// the others.
    ///
    /// # Panics
    /// If the frames do not have D values each.
    pub fn align(&self, utterances: impl Iterator<Item = impl Borrow<Matrix<f32>>>) -> Alignments {
        self.align_and_visit(utterances, |_| {})
    }

    /// As [`Aligner::align`]. `visit` is shown each block with its posteriors.
    pub(crate) fn align_and_visit(
        &self,
        utterances: impl Iterator<Item = impl Borrow<Matrix<f32>>>,
        mut visit: impl FnMut(&Block),
    ) -> Alignments {
        let mut gathering = Gathering::new(self);
        for frames in utterances {
            let frames = frames.borrow();
            assert_eq!(frames.cols(), self.dim(), "frames must have the mixture's dimension");
            let mut values = frames.as_slice();
            loop {
                let room = gathering.block.room() * self.dim();
                let (taken, rest) = values.split_at(values.len().min(room));
                gathering.push(taken, rest.is_empty().then_some(frames.rows()));
                // Full covariances need large blocks, so utterances share them. The screen may treat a frame
                // according to the others in its block, so there they must not.
                if gathering.block.room() == 0 || self.full.is_none() {
                    gathering.flush(&mut visit);
                }
                values = rest;
                if values.is_empty() {
                    break;
                }
            }
        }
        gathering.flush(&mut visit);
        gathering.finish()
    }
}

/// The frames that one utterance has in a block.
struct Piece {
    frames: Range<usize>,
    /// The number of the utterance's frames, if these are its last.
    utterance_frames: Option<usize>,
}

/// Utterances on their way to their statistics.
struct Gathering<'a> {
    aligner: &'a Aligner,
    block: Block,
    pieces: Vec<Piece>,
    scratch: Scratch,
    /// Those of the utterance that is not finished.
    sums: AlignedRows,
    log_likelihood: f64,
    counts: Vec<f32>,
    occupied: Vec<f32>,
    fits: Vec<f64>,
}

impl<'a> Gathering<'a> {
    fn new(aligner: &'a Aligner) -> Self {
        Self {
            aligner,
            block: aligner.empty_block(usize::MAX, None),
            pieces: Vec::new(),
            scratch: Scratch::default(),
            sums: aligner.zero_sums(Order::First),
            log_likelihood: 0.0,
            counts: Vec::new(),
            occupied: Vec::new(),
            fits: Vec::new(),
        }
    }

    fn push(&mut self, values: &[f32], utterance_frames: Option<usize>) {
        let first = self.block.frames;
        self.block.push(values, &self.aligner.center);
        self.pieces.push(Piece { frames: first..self.block.frames, utterance_frames });
    }

    /// Aligns the block, and empties it.
    fn flush(&mut self, visit: &mut impl FnMut(&Block)) {
        if self.block.frames > 0 {
            self.aligner.posteriors(&mut self.block, &mut self.scratch);
            visit(&self.block);
        }
        for Piece { frames, utterance_frames } in std::mem::take(&mut self.pieces) {
            if !frames.is_empty() {
                self.log_likelihood += self.block.log_likelihood(frames.clone());
                add_frames(&self.block, frames, &mut self.sums);
            }
            if let Some(frames) = utterance_frames {
                self.end_utterance(frames);
            }
        }
        self.block.frames = 0;
    }

    fn end_utterance(&mut self, frames: usize) {
        self.fits.push(std::mem::take(&mut self.log_likelihood) / frames.max(1) as f64);
        Arch::new().dispatch(TakeStatistics {
            sums: &mut self.sums,
            means: self.aligner.origins.as_ref().unwrap_or(&self.aligner.means),
            counts: &mut self.counts,
            first_order: &mut self.occupied,
        });
    }

    fn finish(self) -> Alignments {
        let dim = self.aligner.dim();
        Alignments {
            counts: Matrix::from_vec(self.fits.len(), self.aligner.components(), self.counts),
            occupied: Matrix::from_vec(self.occupied.len() / dim, dim, self.occupied),
            fits: self.fits,
        }
    }
}
