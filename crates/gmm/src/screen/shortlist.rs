//! From bounds to the log-densities that they do not rule out.

use std::hint::select_unpredictable;
use std::ops::Range;

use ivlab_math::{AlignedRows, Matrix, simd};
use pulp::{Simd, WithSimd};

use super::bounds::PANEL;
use crate::kernels::log_densities_of;

/// Frames whose bounds stay in the cache together.
pub(crate) const FRAMES_IN_STEP: usize = 32;
/// The whole product is quicker when more than one component in this many passes the screen.
const LEAST_THINNING: usize = 4;
/// A component that is ruled out is missing from the frame's likelihood. So its density must be below this fraction
/// of the best one, even when `min_posterior` is larger.
const LARGEST_IGNORED_RATIO: f32 = 0.001;
/// Indices written in one go.
pub(crate) const LISTED_AT_ONCE: usize = 6;

/// Lists the components that pass for each of a few frames, and puts their log-densities at the start of its row of
/// `densities`. Returns the length to which all of those rows are padded with `−∞`,
/// or `None` if the whole product is needed.
///
/// Each step is taken for all of the frames before the next, so that the CPU can work on several frames at once.
pub(super) struct Shortlist<'a> {
    /// Each row times `[1, x, x²]` is a component's log-density.
    pub(super) weights: &'a AlignedRows,
    pub(super) min_posterior: f32,
    pub(super) expanded: &'a AlignedRows,
    pub(super) frames: Range<usize>,
    pub(super) bounds: &'a AlignedRows,
    pub(super) passed: &'a mut Matrix<u32>,
    pub(super) densities: &'a mut AlignedRows,
}

impl WithSimd for Shortlist<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<usize> {
        let Self { weights, min_posterior, expanded, frames, bounds, passed, densities } = self;
        let count = frames.len();
        let width = weights.cols().next_multiple_of(S::F32_LANES);
        let margin = min_posterior.min(LARGEST_IGNORED_RATIO).ln();
        let terms = |index: usize| &expanded.row(frames.start + index)[..width];
        let bounds = |index: usize| &bounds.row(index)[..bounds.cols()];

        // The component with the highest bound is nearly always the best. Its density sets the threshold for the others.
        let mut highest = [0.0; FRAMES_IN_STEP];
        let mut thresholds = [0.0; FRAMES_IN_STEP];
        let mut best = [0; FRAMES_IN_STEP];
        for (index, highest) in highest[..count].iter_mut().enumerate() {
            *highest = simd::max(simd, bounds(index));
        }
        for index in 0..count {
            best[index] = position(simd, bounds(index), highest[index]).min(weights.rows() - 1);
        }
        for index in 0..count {
            let best_weights = &weights.row(best[index])[..width];
            thresholds[index] = simd::dot(simd, terms(index), best_weights) + margin;
        }
        if !thresholds.iter().chain(&highest).all(|value| value.is_finite()) {
            return None;
        }

        let mut lengths = [0; FRAMES_IN_STEP];
        for index in 0..count {
            // The best component must pass, even if rounding has put the threshold above its bound.
            let threshold = thresholds[index].min(highest[index]);
            lengths[index] = list_reaching(simd, bounds(index), threshold, passed.row_mut(index));
        }
        if lengths.iter().sum::<usize>() * LEAST_THINNING > count * weights.rows() {
            return None;
        }
        let padded = lengths.iter().max()?.next_multiple_of(PANEL).min(weights.rows());
        for (index, &length) in lengths[..count].iter().enumerate() {
            let row = &mut densities.row_mut(frames.start + index)[..padded];
            row.fill(f32::NEG_INFINITY);
            log_densities_of(simd, terms(index), weights, &passed.row(index)[..length], row);
        }
        Some(padded)
    }
}

/// The index of a value that reaches `least`.
#[inline(always)]
fn position<S: Simd>(simd: S, values: &[f32], least: f32) -> usize {
    let mut found = 0;
    for (word, values) in values.as_chunks().0.iter().enumerate() {
        let mask = simd::reaching(simd, values, 1.0, least);
        found = select_unpredictable(mask == 0, found, word * PANEL + mask.trailing_zeros() as usize);
    }
    found
}

/// Starts `list` with the indices of the values that reach `least`, and returns their number.
#[inline(always)]
pub(crate) fn list_reaching<S: Simd>(simd: S, values: &[f32], least: f32, list: &mut [u32]) -> usize {
    let mut length = 0;
    for (word, values) in values.as_chunks().0.iter().enumerate() {
        let mut mask = simd::reaching(simd, values, 1.0, least);
        let end = length + mask.count_ones() as usize;
        // Writing past the end costs less than a branch on each bit.
        loop {
            for slot in &mut list[length..][..LISTED_AT_ONCE] {
                *slot = (word * PANEL) as u32 + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
            }
            length = end.min(length + LISTED_AT_ONCE);
            if mask == 0 {
                break;
            }
        }
    }
    length
}
