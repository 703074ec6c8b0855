//! The buffers in which frames are aligned, one block at a time.

use std::ops::Range;

use ivlab_math::AlignedRows;
use pulp::Arch;

use crate::kernels::{Assignment, Expand, LANES};

/// The buffers for one block of frames.
pub(crate) struct Block {
    /// The number of rows that are in use.
    pub(crate) frames: usize,
    /// `[1, x, x²]` for each frame.
    pub(crate) expanded: AlignedRows,
    /// A row for each frame, with the log-densities of all components or of its shortlist. Without pruning, the
    /// posteriors then replace them.
    pub(crate) densities: AlignedRows,
    /// The posteriors that survive pruning, in the order of their frames. Without pruning, this list is empty.
    pub(crate) assignments: Vec<Assignment>,
    /// Each frame's `log p(x)`.
    pub(crate) log_likelihoods: Vec<f32>,
}

impl Block {
    /// Room for `capacity` frames of `dim` values, each with so many `densities`.
    pub(crate) fn new(capacity: usize, dim: usize, densities: usize) -> Self {
        Self {
            frames: 0,
            expanded: AlignedRows::zeros(capacity, (2 * dim + 1).next_multiple_of(LANES)),
            densities: AlignedRows::zeros(capacity, densities),
            assignments: Vec::new(),
            log_likelihoods: vec![0.0; capacity],
        }
    }

    /// The frames that it still has room for.
    pub(crate) fn room(&self) -> usize {
        self.expanded.rows() - self.frames
    }

    /// Takes more frames, whose values lie one frame after another, and measures them from `center`.
    pub(crate) fn push(&mut self, values: &[f32], center: &[f32]) {
        Arch::new().dispatch(Expand { frames: values, center, expanded: &mut self.expanded, first: self.frames });
        self.frames += values.len() / center.len();
    }

    /// `sum_t log p(x_t)` over some of its frames.
    pub(crate) fn log_likelihood(&self, frames: Range<usize>) -> f64 {
        self.log_likelihoods[frames].iter().copied().map(f64::from).sum()
    }

    /// The assignments of some of its frames.
    pub(crate) fn assignments_of(&self, frames: Range<usize>) -> &[Assignment] {
        let place = |frame: usize| self.assignments.partition_point(|assignment| (assignment.frame as usize) < frame);
        &self.assignments[place(frames.start)..place(frames.end)]
    }
}
