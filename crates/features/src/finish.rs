//! Deltas, normalisation and the choice of voiced frames.
//!
//! Every column is independent of the others, so the work goes by *strips*: [`LANES`] columns through all frames.
//! A strip's row is one vector, its running sums live in registers, and the strip itself stays in the cache.

use ivlab_numeric::Matrix;

use crate::normalize::{LANES, Normalizer, Row};
use crate::{Settings, StaticFeatures};

pub(crate) fn finish(features: &StaticFeatures, settings: &Settings) -> Matrix<f32> {
    let frames = &features.frames;
    let voiced: Vec<usize> = (0..frames.rows()).filter(|&frame| features.voiced[frame]).collect();
    let mut out = Matrix::zeros(voiced.len(), settings.dim(frames.cols()));
    if !voiced.is_empty() {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || fill(&mut out, frames, &voiced, settings),
        );
    }
    out
}

#[inline(always)]
fn fill(out: &mut Matrix<f32>, frames: &Matrix<f32>, voiced: &[usize], settings: &Settings) {
    let (count, dim) = (frames.rows(), frames.cols());
    let normalizer = Normalizer::new(settings, count);
    // Kaldi repeats the first and last static frames, not their deltas; each order then uses up one window of margin.
    let margin = settings.deltas * settings.delta_window;
    let mut strip = vec![[0.0; LANES]; count + 2 * margin];
    let mut slopes = strip.clone();
    for first in (0..dim).step_by(LANES) {
        let width = LANES.min(dim - first);
        for (index, row) in strip.iter_mut().enumerate() {
            copy(row, &frames.row(index.saturating_sub(margin).min(count - 1))[first..], width);
        }
        for order in 0..=settings.deltas {
            let margin = margin - order * settings.delta_window;
            if order > 0 {
                differentiate(&strip, settings.delta_window, &mut slopes[..count + 2 * margin]);
                std::mem::swap(&mut strip, &mut slopes);
            }
            let column = order * dim + first;
            normalizer.apply(
                &strip[margin..][..count],
                voiced,
                #[inline(always)]
                |index, row| copy(&mut out.row_mut(index)[column..], &row, width),
            );
        }
    }
}

/// Copies `width` values. A length known to the compiler is one move, where any other is a call.
#[inline(always)]
fn copy(to: &mut [f32], from: &[f32], width: usize) {
    match (to.first_chunk_mut::<LANES>(), from.first_chunk()) {
        (Some(to), Some(from)) if width == LANES => *to = *from,
        _ => to[..width].copy_from_slice(&from[..width]),
    }
}

/// The regression slope `Σₖ k (x[t+k] − x[t−k]) / (2 Σₖ k²)` for `k` up to `window`, starting at `t = window`.
#[inline(always)]
fn differentiate(strip: &[Row], window: usize, slopes: &mut [Row]) {
    let normalizer = (2 * (1..=window).map(|lag| lag * lag).sum::<usize>()) as f32;
    let slopes = slopes.as_flattened_mut();
    slopes.fill(0.0);
    for lag in 1..=window {
        let weight = lag as f32 / normalizer;
        let (later, earlier) = (strip[window + lag..].as_flattened(), strip[window - lag..].as_flattened());
        for ((slope, later), earlier) in slopes.iter_mut().zip(later).zip(earlier) {
            *slope += weight * (later - earlier);
        }
    }
}
