//! Log-densities under full covariances, for the components on each frame's shortlist.
//!
//! With `Σ_c = K_c·K_cᵀ` and `z = K_c⁻¹(x − μ_c)`, a log-density is its value at the mean less `½‖z‖²`. `K_c⁻¹` is
//! triangular, which nearly halves the work. The plain form is [`plain::log_densities`](crate::plain::log_densities).

use std::array::from_fn;
use std::f64::consts::TAU;

use ivlab_math::linalg::Cholesky;
use ivlab_math::simd::{TILE_HEIGHT, sum_tile};
use ivlab_math::{AlignedRows, Matrix};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::Ubm;
use crate::block::Block;
use crate::kernels::LANES;

/// A mixture's full Gaussians.
#[derive(Clone, Debug)]
pub(crate) struct FullGaussians {
    /// `z` is computed in strips of [`LANES`] values. This has the number of terms of `[1, x]` that each strip needs.
    strip_terms: Vec<usize>,
    /// A row for each component. For each strip in turn, it has [`LANES`] coefficients of each of those terms.
    whiteners: AlignedRows,
    /// `log π_c` plus the log-density at the mean.
    peaks: Vec<f32>,
}

impl FullGaussians {
    /// `means` are those of `ubm`, measured from the same centre as the frames will be.
    pub(crate) fn new(ubm: &Ubm, means: &Matrix<f64>) -> Self {
        let dim = ubm.dim();
        // The strips end with the last value of `z`, so that the one that is not whole has the fewest terms.
        let strip_ends: Vec<usize> = (1..=dim).rev().step_by(LANES).collect();
        let strip_terms: Vec<usize> = strip_ends.iter().map(|end| 1 + end).collect();
        let mut whiteners = AlignedRows::zeros(ubm.components(), LANES * strip_terms.iter().sum::<usize>());
        let prepare = |(component, mut row): (usize, &mut [f32])| {
            let covariance = ubm.covariances.matrix(component);
            let factor = Cholesky::new(&covariance).expect("a Ubm's covariances are positive definite");
            let whitener = factor.inverse_lower();
            let whitened_mean = whitener.dot(&Matrix::column(means.row(component)));
            for &end in &strip_ends {
                for (lane, value) in (end.saturating_sub(LANES)..end).enumerate() {
                    row[lane] = -whitened_mean[(value, 0)] as f32;
                    for term in 0..=value {
                        row[(1 + term) * LANES + lane] = whitener[(value, term)] as f32;
                    }
                }
                row = &mut row[(1 + end) * LANES..];
            }
            (ubm.weights[component].ln() - 0.5 * (dim as f64 * TAU.ln() + factor.log_determinant())) as f32
        };
        let stride = whiteners.stride();
        let peaks = whiteners.as_mut_slice().par_chunks_mut(stride).enumerate().map(prepare).collect();
        Self { strip_terms, whiteners, peaks }
    }

    /// Starts each frame's row of densities with those of its shortlist.
    pub(crate) fn score_shortlists(&self, block: &mut Block, shortlists: &Matrix<u32>) {
        let places = PlacesByComponent::new(shortlists, self.peaks.len());
        Arch::new().dispatch(Score { gaussians: self, places: &places, block });
    }
}

/// A place on one frame's shortlist.
#[derive(Clone, Copy, Default)]
struct Place {
    frame: u32,
    slot: u32,
}

/// Where each component is listed, so that its whitener is read once for all of those frames.
struct PlacesByComponent {
    places: Vec<Place>,
    /// Where each component's places end.
    ends: Vec<usize>,
}

impl PlacesByComponent {
    fn new(shortlists: &Matrix<u32>, components: usize) -> Self {
        let mut counts = vec![0; components];
        for &component in shortlists.as_slice() {
            counts[component as usize] += 1;
        }
        let mut ends = vec![0; components];
        for component in 1..components {
            ends[component] = ends[component - 1] + counts[component - 1];
        }
        let mut places = vec![Place::default(); shortlists.as_slice().len()];
        for (shortlist, frame) in shortlists.iter_rows().zip(0..) {
            for (&component, slot) in shortlist.iter().zip(0..) {
                places[ends[component as usize]] = Place { frame, slot };
                ends[component as usize] += 1;
            }
        }
        Self { places, ends }
    }
}

struct Score<'a> {
    gaussians: &'a FullGaussians,
    places: &'a PlacesByComponent,
    block: &'a mut Block,
}

impl WithSimd for Score<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match LANES / S::F32_LANES {
            1 => self.score::<S, 1>(simd),
            2 => self.score::<S, 2>(simd),
            4 => self.score::<S, 4>(simd),
            _ => self.score::<S, LANES>(simd),
        }
    }
}

impl Score<'_> {
    /// A strip has `VECTORS` vectors.
    #[inline(always)]
    fn score<S: Simd, const VECTORS: usize>(self, simd: S) {
        let Self { gaussians, places, block } = self;
        let mut start = 0;
        for (component, &end) in places.ends.iter().enumerate() {
            for tile in places.places[start..end].chunks(TILE_HEIGHT) {
                // A short tile repeats its last frame.
                let frames = from_fn(|row| block.expanded.row(tile[row.min(tile.len() - 1)].frame as usize));
                let (mut whitener, _) = S::as_simd_f32s(gaussians.whiteners.row(component));
                let mut squares = [simd.splat_f32s(0.0); TILE_HEIGHT];
                for &terms in &gaussians.strip_terms {
                    let (strip, rest) = whitener.split_at(terms * VECTORS);
                    for (squares, whitened) in
                        squares.iter_mut().zip(sum_tile::<S, VECTORS>(simd, frames, strip, VECTORS))
                    {
                        for vector in whitened {
                            *squares = simd.mul_add_e_f32s(vector, vector, *squares);
                        }
                    }
                    whitener = rest;
                }
                for (place, squares) in tile.iter().zip(squares) {
                    let log_density = gaussians.peaks[component] - 0.5 * simd.reduce_sum_f32s(squares);
                    block.densities.row_mut(place.frame as usize)[place.slot as usize] = log_density;
                }
            }
            start = end;
        }
    }
}
