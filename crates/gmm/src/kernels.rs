//! The vector loops between the matrix products.
//!
//! The plain form of [`Posteriors`] is [`plain::frame_posteriors`](crate::plain::frame_posteriors), followed by
//! [`plain::prune`](crate::plain::prune). That of [`AddFrames`] and [`TakeStatistics`] is
//! [`plain::statistics`](crate::plain::statistics).

use std::ops::Range;

use ivlab_math::{AlignedRows, Matrix, simd};
use pulp::{Simd, WithSimd};

/// Rows are padded to whole vectors of the widest instruction set.
pub(crate) const LANES: usize = 16;

/// The highest power of a frame's values that is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// `[1, x]`
    First,
    /// `[1, x, x²]`
    Second,
}

impl Order {
    /// The number of terms, for frames of `dim` values.
    pub(crate) fn terms(self, dim: usize) -> usize {
        match self {
            Self::First => dim + 1,
            Self::Second => 2 * dim + 1,
        }
    }
}

/// The soft assignment of one frame to one component. Its weight is usually the posterior `γ_c(x_t)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assignment {
    pub(crate) frame: u32,
    pub(crate) component: u32,
    pub(crate) weight: f32,
}

impl Assignment {
    #[inline(always)]
    pub(crate) fn new(frame: usize, component: usize, weight: f32) -> Self {
        Self { frame: frame as u32, component: component as u32, weight }
    }
}

/// Writes `[1, x, x²]` for each frame, with `x` measured from `center`.
pub(crate) struct Expand<'a> {
    pub(crate) frames: &'a [f32],
    pub(crate) center: &'a [f32],
    pub(crate) expanded: &'a mut AlignedRows,
    /// The row of the first frame.
    pub(crate) first: usize,
}

impl WithSimd for Expand<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let dim = self.center.len();
        for (index, frame) in self.frames.chunks_exact(dim).enumerate() {
            let row = self.expanded.row_mut(self.first + index);
            row[0] = 1.0;
            let (linear, squared) = row[1..].split_at_mut(dim);
            if dim >= S::F32_LANES {
                expand(simd, frame, self.center, linear, squared);
            } else {
                expand(pulp::Scalar::new(), frame, self.center, linear, squared);
            }
        }
    }
}

#[inline(always)]
fn expand<S: Simd>(simd: S, frame: &[f32], center: &[f32], linear: &mut [f32], squared: &mut [f32]) {
    for start in (0..frame.len()).step_by(S::F32_LANES) {
        // The last vector overlaps the one before it, so that every vector is whole.
        let start = start.min(frame.len() - S::F32_LANES);
        let span = || start..start + S::F32_LANES;
        let values = S::as_simd_f32s(&frame[span()]).0[0];
        let centers = S::as_simd_f32s(&center[span()]).0[0];
        let offset = simd.sub_f32s(values, centers);
        S::as_mut_simd_f32s(&mut linear[span()]).0[0] = offset;
        S::as_mut_simd_f32s(&mut squared[span()]).0[0] = simd.mul_f32s(offset, offset);
    }
}

/// Frames that take each step of the softmax together. Each step of one frame needs the result of the step before,
/// but the CPU can work on several frames at once.
const FRAMES_IN_STEP: usize = 16;

/// Finds the posteriors and the log-likelihoods from rows of log-densities.
/// With a positive `min_posterior`, those that survive it are added to `assignments`; otherwise they replace the rows.
pub(crate) struct Posteriors<'a> {
    pub(crate) densities: &'a mut AlignedRows,
    pub(crate) frames: Range<usize>,
    /// The leading values of each row that are used.
    pub(crate) components: usize,
    pub(crate) min_posterior: f32,
    pub(crate) assignments: &'a mut Vec<Assignment>,
    pub(crate) log_likelihoods: &'a mut [f32],
}

impl WithSimd for Posteriors<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { densities, frames, components, min_posterior, assignments, log_likelihoods } = self;
        for first in frames.clone().step_by(FRAMES_IN_STEP) {
            let step = || first..frames.end.min(first + FRAMES_IN_STEP);
            let mut peaks = [0.0; FRAMES_IN_STEP];
            let mut sums = [0.0; FRAMES_IN_STEP];
            let mut kept = [0.0; FRAMES_IN_STEP];
            for (frame, peak) in step().zip(&mut peaks) {
                *peak = simd::max(simd, &densities.row(frame)[..components]);
            }
            for ((frame, sum), &peak) in step().zip(&mut sums).zip(&peaks) {
                *sum = simd::exponentiate(simd, &mut densities.row_mut(frame)[..components], peak);
            }
            for ((frame, peak), sum) in step().zip(&peaks).zip(&sums) {
                log_likelihoods[frame] = peak + sum.ln();
            }
            let earlier = assignments.len();
            for ((frame, scale), kept) in step().zip(sums.map(f32::recip)).zip(&mut kept) {
                let row = &mut densities.row_mut(frame)[..components];
                if min_posterior == 0.0 {
                    for value in row {
                        *value *= scale;
                    }
                } else {
                    // The best component's posterior is `scale`, and it always stays.
                    *kept = list_survivors(simd, row, scale, min_posterior.min(scale), frame, assignments);
                    if *kept == 0.0 {
                        // No density was finite. The frame must show in the sums, not vanish from them.
                        *kept = list_survivors(simd, row, scale, 0.0, frame, assignments);
                    }
                }
            }
            let scales = kept.map(f32::recip);
            for assignment in &mut assignments[earlier..] {
                assignment.weight *= scales[(assignment.frame as usize - first) % FRAMES_IN_STEP];
            }
        }
    }
}

/// Lists the values of `scale · row` that reach `least`, and returns their sum.
/// Few values do, so a bit mask finds them faster than a branch for each value would.
#[inline(always)]
fn list_survivors<S: Simd>(
    simd: S,
    row: &[f32],
    scale: f32,
    least: f32,
    frame: usize,
    assignments: &mut Vec<Assignment>,
) -> f32 {
    let mut sum = 0.0;
    let mut list = |component: usize| {
        let weight = row[component] * scale;
        assignments.push(Assignment::new(frame, component, weight));
        sum += weight;
    };
    for (word, values) in row.chunks(64).enumerate() {
        let mut mask = simd::reaching_among(simd, values, scale, least);
        while mask != 0 {
            list(word * 64 + mask.trailing_zeros() as usize);
            mask &= mask - 1;
        }
    }
    sum
}

/// Adds the leading columns of each assigned frame to its component's row of `sums`.
pub(crate) struct AddFrames<'a> {
    pub(crate) assignments: &'a [Assignment],
    pub(crate) expanded: &'a AlignedRows,
    pub(crate) sums: &'a mut AlignedRows,
}

impl WithSimd for AddFrames<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.sums.cols();
        for assignment in self.assignments {
            let frame = &self.expanded.row(assignment.frame as usize)[..width];
            let sums = &mut self.sums.row_mut(assignment.component as usize)[..width];
            simd::add_scaled(simd, sums, assignment.weight, frame);
        }
    }
}

/// Appends each component's count and, unless that is zero, its centred first-order sum. Returns `sums` to zero.
pub(crate) struct TakeStatistics<'a> {
    pub(crate) sums: &'a mut AlignedRows,
    pub(crate) means: &'a Matrix<f64>,
    pub(crate) counts: &'a mut Vec<f32>,
    pub(crate) first_order: &'a mut Vec<f32>,
}

impl WithSimd for TakeStatistics<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        for (component, means) in self.means.iter_rows().enumerate() {
            let sums = self.sums.row_mut(component);
            let count = sums[0];
            self.counts.push(count);
            if count != 0.0 {
                let centered = |(&sum, mean): (&f32, &f64)| (f64::from(sum) - f64::from(count) * mean) as f32;
                self.first_order.extend(sums[1..].iter().zip(means).map(centered));
                sums.fill(0.0);
            }
        }
    }
}

/// The columns of `coefficients` as rows. Each row times `[1, x, x²]` is a component's log-density.
pub(crate) fn by_row(coefficients: &Matrix<f32>) -> AlignedRows {
    let mut weights = AlignedRows::zeros(coefficients.cols(), coefficients.rows());
    weights.view_mut().copy_from(coefficients.view().transpose());
    weights
}

/// Starts `out` with `terms` times each of the `chosen` rows of `weights`, four at a time.
#[inline(always)]
pub(crate) fn log_densities_of<S: Simd>(
    simd: S,
    terms: &[f32],
    weights: &AlignedRows,
    chosen: &[u32],
    out: &mut [f32],
) {
    let (terms, _) = S::as_simd_f32s(&terms[..weights.cols().next_multiple_of(S::F32_LANES)]);
    let last = chosen.len().saturating_sub(1);
    for first in (0..chosen.len()).step_by(4) {
        // A short group repeats its last row.
        let slots = [first, last.min(first + 1), last.min(first + 2), last.min(first + 3)];
        let row = |slot: usize| &S::as_simd_f32s(weights.row(chosen[slots[slot]] as usize)).0[..terms.len()];
        let mut sums = [simd.splat_f32s(0.0); 4];
        for ((((&term, a), b), c), d) in terms.iter().zip(row(0)).zip(row(1)).zip(row(2)).zip(row(3)) {
            for (sum, &weight) in sums.iter_mut().zip([a, b, c, d]) {
                *sum = simd.mul_add_e_f32s(term, weight, *sum);
            }
        }
        for (slot, sum) in slots.into_iter().zip(sums) {
            out[slot] = simd.reduce_sum_f32s(sum);
        }
    }
}

/// Starts each frame's row of `densities` with the diagonal log-densities of its shortlist.
pub(crate) struct ScoreShortlists<'a> {
    /// Each row times `[1, x, x²]` is a component's log-density.
    pub(crate) weights: &'a AlignedRows,
    pub(crate) expanded: &'a AlignedRows,
    pub(crate) shortlists: &'a Matrix<u32>,
    pub(crate) densities: &'a mut AlignedRows,
}

impl WithSimd for ScoreShortlists<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (frame, shortlist) in self.shortlists.iter_rows().enumerate() {
            log_densities_of(simd, self.expanded.row(frame), self.weights, shortlist, self.densities.row_mut(frame));
        }
    }
}

/// One of the components that fit a frame best.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub(crate) component: usize,
    pub(crate) log_density: f32,
}

/// Fills `best` with the `count` components whose log-densities are largest, the largest first.
pub(crate) fn select_best(log_densities: &[f32], count: usize, best: &mut Vec<Candidate>) {
    best.clear();
    for (component, &log_density) in log_densities.iter().enumerate() {
        if best.len() == count {
            if log_density <= best[count - 1].log_density {
                continue;
            }
            best.pop();
        }
        let last_better = best.iter().rposition(|other| other.log_density >= log_density);
        let place = last_better.map_or(0, |index| index + 1);
        best.insert(place, Candidate { component, log_density });
    }
}

/// Sorts assignments by component, and yields each component's run of them.
pub(crate) fn by_component(assignments: &mut [Assignment]) -> impl Iterator<Item = (usize, &[Assignment])> {
    assignments
        .sort_unstable_by_key(|assignment| (u64::from(assignment.component) << 32) | u64::from(assignment.frame));
    assignments.chunk_by(|a, b| a.component == b.component).map(|run| (run[0].component as usize, run))
}
