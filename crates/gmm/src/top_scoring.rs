//! GMM-UBM scores from each frame's best few components.
//!
//! The plain form, which uses all components, is [`plain::gmm_ubm_score`](crate::plain::gmm_ubm_score).

use ivlab_math::parallel::blocks;
use ivlab_math::{Matrix, simd};
use pulp::{Arch, Simd, WithSimd};

use crate::kernels::{Assignment, LANES, Order, by_component, select_best};
use crate::{Aligner, Pruning, Ubm};

/// Limits on the table of log-ratios that is held at once. Each frame has one *slot* for each of its best components.
const SLOTS_PER_PASS: usize = 8192;
const SPEAKERS_PER_PASS: usize = 128;

/// An adapted mixture, as its difference from the UBM.
#[derive(Clone, Debug, PartialEq)]
pub struct SpeakerModel {
    /// With `z = x − μ_c`, row c times `[1, z, z²]` is the log of the speaker's weighted density over the UBM's.
    /// The `z²` columns are left out when no variance adapted.
    log_ratio: Matrix<f32>,
}

/// Scores test utterances against speakers adapted from one UBM.
#[derive(Clone, Debug)]
pub struct TopScorer {
    ubm: Ubm,
    aligner: Aligner,
    top: usize,
}

impl TopScorer {
    /// A scorer that looks at the `top` best components of each frame, with the UBM's diagonal covariances.
    pub fn new(ubm: &Ubm, top: usize) -> Self {
        let ubm = ubm.to_diagonal();
        let aligner = Aligner::new(&ubm, Pruning::EXACT);
        let top = top.clamp(1, ubm.components());
        Self { ubm, aligner, top }
    }

    /// Prepares a mixture that was adapted from this scorer's UBM.
    pub fn speaker(&self, adapted: &Ubm) -> SpeakerModel {
        let ubm = &self.ubm;
        let dim = ubm.dim();
        let ubm_variances = ubm.covariances.rows();
        let variances = adapted.covariances.variances();
        let order = if *ubm_variances == variances { Order::First } else { Order::Second };
        let mut log_ratio = Matrix::zeros(ubm.components(), order.terms(dim));
        for (component, row) in log_ratio.iter_rows_mut().enumerate() {
            let mut constant = (adapted.weights[component] / ubm.weights[component]).ln();
            for index in 0..dim {
                let at = (component, index);
                let shift = adapted.means[at] - ubm.means[at];
                constant -= 0.5 * shift * shift / variances[at];
                row[1 + index] = (shift / variances[at]) as f32;
                if order == Order::Second {
                    constant -= 0.5 * (variances[at] / ubm_variances[at]).ln();
                    row[1 + dim + index] = (0.5 / ubm_variances[at] - 0.5 / variances[at]) as f32;
                }
            }
            row[0] = constant as f32;
        }
        SpeakerModel { log_ratio }
    }

    /// For each speaker, the mean over `frames` of `log p(x | speaker) − log p(x | UBM)`; 0 without frames.
    ///
    /// # Panics
    /// If the frames or the speakers do not belong to this UBM.
    pub fn score(&self, frames: &Matrix<f32>, speakers: &[&SpeakerModel]) -> Vec<f64> {
        let mut totals = vec![0.0; speakers.len()];
        let linear_terms = Order::First.terms(self.ubm.dim());
        let needs_squares = speakers.iter().any(|speaker| speaker.log_ratio.cols() > linear_terms);
        let order = if needs_squares { Order::Second } else { Order::First };
        for rows in blocks(frames.rows(), SLOTS_PER_PASS.div_ceil(self.top)) {
            let shortlists = self.shortlist(&frames.select_rows(rows), order);
            for (speakers, totals) in speakers.chunks(SPEAKERS_PER_PASS).zip(totals.chunks_mut(SPEAKERS_PER_PASS)) {
                let log_ratios = shortlists.log_ratios(speakers);
                Arch::new().dispatch(SumFrames { log_ratios: &log_ratios, top: self.top, totals });
            }
        }
        totals.iter().map(|total| total / frames.rows().max(1) as f64).collect()
    }

    fn shortlist(&self, frames: &Matrix<f32>, order: Order) -> Shortlists {
        let mut slots = self.best_components(frames);
        let mut components = Vec::new();
        for (component, slots) in by_component(&mut slots) {
            let expanded = self.expand(frames, component, slots, order);
            components.push(Shortlist { component, slots: slots.to_vec(), expanded });
        }
        Shortlists { slots: slots.len(), components }
    }

    /// One assignment for each slot. Its `frame` is the number of the slot, frame · top + rank, and its weight is
    /// the logarithm of the posterior among the frame's best components.
    fn best_components(&self, frames: &Matrix<f32>) -> Vec<Assignment> {
        let mut best = Vec::new();
        let mut slots = Vec::new();
        self.aligner.for_each_block(frames, |block, _| {
            self.aligner.diagonal.log_densities(&block.expanded, 0..block.frames, block.densities.view_mut());
            for frame in 0..block.frames {
                select_best(&block.densities.row(frame)[..self.ubm.components()], self.top, &mut best);
                let peak = best[0].log_density;
                let sum: f32 = best.iter().map(|candidate| (candidate.log_density - peak).exp()).sum();
                let log_sum = sum.ln();
                for candidate in &best {
                    let log_posterior = candidate.log_density - peak - log_sum;
                    slots.push(Assignment::new(slots.len(), candidate.component, log_posterior));
                }
            }
        });
        slots
    }

    /// `[1, z]` or `[1, z, z²]` for each of one component's slots, where `z = x − μ_c`.
    fn expand(&self, frames: &Matrix<f32>, component: usize, slots: &[Assignment], order: Order) -> Matrix<f32> {
        let dim = self.ubm.dim();
        let mean = self.ubm.means.row(component);
        let mut expanded = Matrix::zeros(slots.len(), order.terms(dim));
        for (row, slot) in expanded.iter_rows_mut().zip(slots) {
            let frame = frames.row(slot.frame as usize / self.top);
            row[0] = 1.0;
            let (linear, squared) = row[1..].split_at_mut(dim);
            for ((offset, value), &mean) in linear.iter_mut().zip(frame).zip(mean) {
                *offset = value - mean as f32;
            }
            for (square, offset) in squared.iter_mut().zip(&*linear) {
                *square = offset * offset;
            }
        }
        expanded
    }
}

/// The slots of some frames, grouped by component, so that each component needs one matrix product.
struct Shortlists {
    slots: usize,
    components: Vec<Shortlist>,
}

/// The slots that hold one component.
struct Shortlist {
    component: usize,
    slots: Vec<Assignment>,
    /// `[1, z]` or `[1, z, z²]` for each slot.
    expanded: Matrix<f32>,
}

impl Shortlists {
    /// `log γ_c` plus each speaker's log-ratio. Slots × speakers, padded to whole vectors.
    fn log_ratios(&self, speakers: &[&SpeakerModel]) -> Matrix<f32> {
        let mut table = Matrix::zeros(self.slots, speakers.len().next_multiple_of(LANES));
        for Shortlist { component, slots, expanded } in &self.components {
            let mut coefficients = Matrix::zeros(speakers.len(), expanded.cols());
            for (row, speaker) in coefficients.iter_rows_mut().zip(speakers) {
                let own = speaker.log_ratio.row(*component);
                row[..own.len()].copy_from_slice(own);
            }
            let log_ratios = expanded.dot_transposed(&coefficients);
            for (slot, log_ratios) in slots.iter().zip(log_ratios.iter_rows()) {
                for (value, log_ratio) in table.row_mut(slot.frame as usize).iter_mut().zip(log_ratios) {
                    *value = slot.weight + log_ratio;
                }
            }
        }
        table
    }
}

/// Adds each frame's log-sum-exp over its `top` slots to the speakers' totals.
struct SumFrames<'a> {
    log_ratios: &'a Matrix<f32>,
    top: usize,
    totals: &'a mut [f64],
}

impl WithSimd for SumFrames<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.log_ratios.cols();
        let mut peaks = vec![0.0; width];
        let mut sums = vec![0.0; width];
        for frame in self.log_ratios.as_slice().chunks_exact(self.top * width) {
            peaks.fill(f32::NEG_INFINITY);
            sums.fill(0.0);
            let (peak_vectors, _) = S::as_mut_simd_f32s(&mut peaks);
            let (sum_vectors, _) = S::as_mut_simd_f32s(&mut sums);
            for slot in frame.chunks_exact(width) {
                for (peak, &value) in peak_vectors.iter_mut().zip(S::as_simd_f32s(slot).0) {
                    *peak = simd.max_f32s(*peak, value);
                }
            }
            for slot in frame.chunks_exact(width) {
                for ((sum, &peak), &value) in sum_vectors.iter_mut().zip(&*peak_vectors).zip(S::as_simd_f32s(slot).0) {
                    *sum = simd.add_f32s(*sum, simd::exp(simd, simd.sub_f32s(value, peak)));
                }
            }
            for ((total, peak), sum) in self.totals.iter_mut().zip(&peaks).zip(&sums) {
                *total += f64::from(peak + sum.ln());
            }
        }
    }
}
