//! The vector loop that finds a frame's best few components without sorting.

use std::ops::Range;

use ivlab_math::AlignedRows;
use pulp::{Simd, WithSimd};

use crate::kernels::log_densities_of;
use crate::screen::{LISTED_AT_ONCE, list_reaching};

/// The components are dealt into so many groups. If k groups each have a score of at least t, so do k components.
/// That gives a threshold which few more than k components reach.
pub(crate) const GROUPS: usize = 64;

/// The components of one frame that may be among its best.
pub(crate) struct Candidates {
    components: Vec<u32>,
    log_densities: Vec<f32>,
    /// Those whose bound reaches a second, lower threshold.
    further: Vec<u32>,
}

impl Candidates {
    pub(crate) fn new(components: usize) -> Self {
        let room = components.next_multiple_of(GROUPS) + LISTED_AT_ONCE;
        Self { components: vec![0; room], log_densities: vec![0.0; room], further: vec![0; room] }
    }
}

/// Fills `best` with an equal number of components for each of `frames`.
pub(crate) struct SelectBest<'a> {
    /// A row for each of the frames, padded with `−∞` to whole groups.
    pub(crate) scores: &'a AlignedRows,
    /// Whether the scores are only upper bounds on the log-densities, by which the best are chosen.
    pub(crate) are_bounds: bool,
    /// Each row times `[1, x, x²]` is a component's log-density.
    pub(crate) weights: &'a AlignedRows,
    pub(crate) expanded: &'a AlignedRows,
    pub(crate) frames: Range<usize>,
    pub(crate) candidates: &'a mut Candidates,
    pub(crate) best: &'a mut [u32],
}

impl WithSimd for SelectBest<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { scores, are_bounds, weights, expanded, frames, candidates, best } = self;
        let Candidates { components, log_densities, further } = candidates;
        let len = best.len() / frames.len();
        for (index, best) in best.chunks_exact_mut(len).enumerate() {
            let scores = &scores.row(index)[..scores.cols()];
            let terms = expanded.row(frames.start + index);
            let threshold = kth_largest(simd, &group_maxima(simd, scores), len);
            let mut count = list_reaching(simd, scores, threshold, components).min(weights.rows());
            if are_bounds {
                log_densities_of(simd, terms, weights, &components[..count], log_densities);
                // Any other component whose bound reaches the k-th best of these might replace it.
                let least = kth_largest(simd, &log_densities[..count], len);
                let reaching = list_reaching(simd, scores, least, further).min(weights.rows());
                let known = count;
                for &component in &further[..reaching] {
                    components[count] = component;
                    count += usize::from(scores[component as usize] < threshold);
                }
                log_densities_of(simd, terms, weights, &components[known..count], &mut log_densities[known..]);
                count = keep_reaching(&mut components[..count], log_densities, least);
            } else {
                for (log_density, &component) in log_densities.iter_mut().zip(&components[..count]) {
                    *log_density = scores[component as usize];
                }
            }
            take_best(simd, &mut components[..count], log_densities, best);
        }
    }
}

/// Fills `best` with the components whose log-densities are largest.
#[inline(always)]
fn take_best<S: Simd>(simd: S, components: &mut [u32], log_densities: &mut [f32], best: &mut [u32]) {
    let least = kth_largest(simd, &log_densities[..components.len()], best.len());
    let count = keep_reaching(components, log_densities, least);
    if count == best.len() {
        best.copy_from_slice(&components[..count]);
    } else if count > best.len() {
        // Several have the least density, and the first of them are taken.
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&place| log_densities[place] == least);
        for (best, place) in best.iter_mut().zip(order) {
            *best = components[place];
        }
    } else {
        // The frame is not finite. Any components will carry that into the sums, where it is reported.
        for (best, component) in best.iter_mut().zip(0..) {
            *best = component;
        }
    }
}

/// Moves the candidates that reach `least` to the front, and returns their number.
#[inline(always)]
fn keep_reaching(components: &mut [u32], log_densities: &mut [f32], least: f32) -> usize {
    let mut kept = 0;
    for place in 0..components.len() {
        let log_density = log_densities[place];
        components[kept] = components[place];
        log_densities[kept] = log_density;
        kept += usize::from(log_density >= least);
    }
    kept
}

#[inline(always)]
fn group_maxima<S: Simd>(simd: S, scores: &[f32]) -> [f32; GROUPS] {
    let mut maxima = [f32::NEG_INFINITY; GROUPS];
    for one_of_each in scores.as_chunks::<GROUPS>().0 {
        for (largest, &score) in S::as_mut_simd_f32s(&mut maxima).0.iter_mut().zip(S::as_simd_f32s(one_of_each).0) {
            *largest = simd.max_f32s(*largest, score);
        }
    }
    maxima
}

/// The largest value that `k` of the values reach, or `−∞` if there is none.
#[inline(always)]
fn kth_largest<S: Simd>(simd: S, values: &[f32], k: usize) -> f32 {
    if k > values.len() {
        return f32::NEG_INFINITY;
    }
    if values.len() > GROUPS {
        return *values.to_vec().select_nth_unstable_by(k - 1, |a, b| b.total_cmp(a)).1;
    }
    // Comparing every pair needs no branch, and for so few values that is quicker than any search.
    let mut padded = [f32::NEG_INFINITY; GROUPS];
    padded[..values.len()].copy_from_slice(values);
    let mut reached_by = [0u32; GROUPS];
    for &other in values {
        for (count, &value) in reached_by.iter_mut().zip(&padded) {
            *count += u32::from(other >= value);
        }
    }
    for (value, count) in padded.iter_mut().zip(reached_by) {
        *value = if count >= k as u32 { *value } else { f32::NEG_INFINITY };
    }
    ivlab_math::simd::max(simd, &padded)
}
