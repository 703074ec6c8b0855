//! The E-step: from blocks of aligned frames to the sums of an [`Accumulator`].
//!
//! The plain form is [`plain::statistics`](crate::plain::statistics).

use std::borrow::Borrow;

use ivlab_math::{AlignedRows, Matrix, packed};

use crate::aligner::add_frames;
use crate::block::Block;
use crate::kernels::{Assignment, Order, by_component};
use crate::screen::Scratch;
use crate::{Accumulator, Aligner, Alignments};

/// Frames summed in f32 before the sums move to f64.
const FRAMES_IN_SINGLE_PRECISION: usize = 16_384;
/// Full scatters are summed once there are so many assignments for each component.
const ASSIGNMENTS_PER_PRODUCT: usize = 128;

impl Accumulator {
    /// The E-step for some frames (frames × D).
    ///
    /// # Panics
    /// Unless the sums, the aligner and the frames belong to one mixture.
    pub fn add(&mut self, aligner: &Aligner, frames: &Matrix<f32>) {
        let mut summing = Summing::new(self, aligner);
        let mut scratch = Scratch::default();
        aligner.for_each_block(frames, |block, _| {
            aligner.posteriors(block, &mut scratch);
            summing.add(block);
        });
        summing.finish();
    }

    /// The E-step, in which each frame tries only the components on its shortlist. The
    /// [shortlists](Aligner::shortlists) may come from an earlier state of the mixture.
    ///
    /// # Panics
    /// Unless all arguments belong to one mixture, and each frame has a shortlist.
    pub fn add_shortlisted(&mut self, aligner: &Aligner, frames: &Matrix<f32>, shortlists: &Matrix<u32>) {
        assert!(shortlists.rows() == frames.rows() && shortlists.cols() > 0, "each frame needs a shortlist");
        let mut summing = Summing::new(self, aligner);
        let mut block = aligner.empty_block(frames.rows(), Some(shortlists.cols()));
        aligner.fill_blocks(frames, &mut block, |block, rows| {
            aligner.posteriors_within(block, &shortlists.select_rows(rows));
            summing.add(block);
        });
        summing.finish();
    }

    /// The E-step for some utterances, and also what [`Aligner::align`] gives. The frames are aligned once for both.
    ///
    /// # Panics
    /// Unless the sums, the aligner and the frames belong to one mixture.
    pub fn add_utterances(
        &mut self,
        aligner: &Aligner,
        utterances: impl Iterator<Item = impl Borrow<Matrix<f32>>>,
    ) -> Alignments {
        let mut summing = Summing::new(self, aligner);
        let alignments = aligner.align_and_visit(utterances, |block| summing.add(block));
        summing.finish();
        alignments
    }
}

/// What has not yet reached the totals.
struct Summing<'a> {
    totals: &'a mut Accumulator,
    aligner: &'a Aligner,
    /// Each component's sums of `[1, x]`, or of `[1, x, x²]` for diagonal covariances.
    sums: AlignedRows,
    frames_in_sums: usize,
    /// For full covariances, the frames whose scatter is still to be summed, and their assignments.
    waiting_frames: Matrix<f32>,
    waiting: Vec<Assignment>,
}

impl<'a> Summing<'a> {
    fn new(totals: &'a mut Accumulator, aligner: &'a Aligner) -> Self {
        let order = if totals.second_order.is_full() { Order::First } else { Order::Second };
        let sums = aligner.zero_sums(order);
        let waiting_frames = Matrix::zeros(0, aligner.dim());
        Self { totals, aligner, sums, frames_in_sums: 0, waiting_frames, waiting: Vec::new() }
    }

    fn add(&mut self, block: &Block) {
        self.totals.log_likelihood += block.log_likelihood(0..block.frames);
        add_frames(block, 0..block.frames, &mut self.sums);
        self.frames_in_sums += block.frames;
        if self.frames_in_sums >= FRAMES_IN_SINGLE_PRECISION {
            self.absorb_sums();
        }
        if self.totals.second_order.is_full() {
            let first = self.waiting_frames.rows() as u32;
            self.waiting.extend(block.assignments.iter().map(|&one| Assignment { frame: first + one.frame, ..one }));
            for frame in 0..block.frames {
                self.waiting_frames.push_row(&block.expanded.row(frame)[1..=self.aligner.dim()]);
            }
            if self.waiting.len() >= ASSIGNMENTS_PER_PRODUCT * self.aligner.components() {
                self.absorb_scatters();
            }
        }
    }

    fn finish(mut self) {
        self.absorb_sums();
        self.absorb_scatters();
    }

    /// Moves the sums into the totals, centring them on each component's mean.
    fn absorb_sums(&mut self) {
        let dim = self.aligner.dim();
        let totals = &mut *self.totals;
        for (component, means) in self.aligner.means.iter_rows().enumerate() {
            let sums = self.sums.row_mut(component);
            let count = f64::from(sums[0]);
            let (linear, squared) = sums[1..].split_at(dim);
            totals.counts[component] += count;
            for ((total, &linear), mean) in totals.first_order.row_mut(component).iter_mut().zip(linear).zip(means) {
                *total += f64::from(linear) - count * mean;
            }
            if !totals.second_order.is_full() {
                let terms = linear.iter().zip(squared).zip(means);
                for (total, ((&linear, &squared), mean)) in totals.second_order.row_mut(component).iter_mut().zip(terms)
                {
                    *total += f64::from(squared) - 2.0 * mean * f64::from(linear) + count * mean * mean;
                }
            }
            sums.fill(0.0);
        }
        self.frames_in_sums = 0;
    }

    /// Adds `sum_t γ_c(x_t)(x_t − μ_c)(x_t − μ_c)ᵀ` of the waiting frames to each `S_c`.
    fn absorb_scatters(&mut self) {
        let dim = self.aligner.dim();
        for (component, assignments) in by_component(&mut self.waiting) {
            let mean: Vec<f32> = self.aligner.means.row(component).iter().map(|&value| value as f32).collect();
            // Each row is √γ·(x − μ_c).
            let mut offsets = self.waiting_frames.select_rows(assignments.iter().map(|one| one.frame as usize));
            for (row, assignment) in offsets.iter_rows_mut().zip(assignments) {
                let weight = assignment.weight.sqrt();
                for (value, mean) in row.iter_mut().zip(&mean) {
                    *value = weight * (*value - mean);
                }
            }
            let scatter = offsets.transposed_dot(&offsets);
            let triangle = self.totals.second_order.row_mut(component);
            for row in 0..dim {
                for (sum, &value) in triangle[packed::row_start(dim, row)..].iter_mut().zip(&scatter.row(row)[row..]) {
                    *sum += f64::from(value);
                }
            }
        }
        self.waiting.clear();
        self.waiting_frames = Matrix::zeros(0, dim);
    }
}
