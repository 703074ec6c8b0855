//! The two products with a batch's whitened `F`. They take one component at a time, with only the utterances that
//! have frames in it.

use std::ops::Range;

use ivlab_math::parallel::split_evenly;
use ivlab_math::simd::{TILE_HEIGHT, dot};
use ivlab_math::{AlignedRows, Matrix, Panels, Write};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::batch::Entry;
use crate::whitening::{Gathered, Whiteners};
use crate::{Batch, Error};

/// The sum over the components is cut into parts of at least this many values of `F`, and at most this many parts.
const LEAST_SPAN: usize = 2304;
const MOST_SPANS: usize = 32;
/// The vectors in a row of a tile.
const TILE_VECTORS: usize = 2;
/// The values in that many of the widest vectors.
const WIDEST_TILE: usize = 32;
/// The utterances whose statistics of one component stay in the first-level cache.
const CACHED_UTTERANCES: usize = 64;

/// A batch whose `F_c` are read as `weight(c, N_c)·K_c⁻¹·F_c`. Call that matrix `X`, utterances × C·D.
pub(crate) struct Whitened<'a, W> {
    utterances: usize,
    by_component: Vec<Vec<Entry<'a>>>,
    whiteners: &'a Whiteners,
    weight: W,
}

impl<'a, W: Fn(usize, f32) -> f32 + Sync> Whitened<'a, W> {
    pub(crate) fn new(batch: &'a Batch, whiteners: &'a Whiteners, weight: W) -> Result<Self, Error> {
        let by_component = batch
            .by_component(whiteners.components, whiteners.frame_dim)
            .ok_or(Error::Malformed("the statistics come from a UBM of another size"))?;
        Ok(Self { utterances: batch.counts.rows(), by_component, whiteners, weight })
    }

    fn buffers(&self) -> Gathered {
        Gathered::new(self.utterances, self.whiteners.frame_dim.next_multiple_of(TILE_HEIGHT))
    }

    fn gather(&self, component: usize, out: &mut Gathered) -> &[Entry<'a>] {
        let entries = &self.by_component[component];
        Arch::new().dispatch(
            #[inline(always)]
            || self.whiteners.gather(component, entries, |count| (self.weight)(component, count), out),
        );
        entries
    }

    /// `X·loadings`, for loadings of C·D × R. The result is small and the sum is long, so each thread takes a part of
    /// the sum. An utterance's row does not depend on the others.
    pub(crate) fn project(&self, loadings: &Matrix<f32>) -> Matrix<f32> {
        let frame_dim = self.whiteners.frame_dim;
        let dim = loadings.cols();
        let partial_sum = |components: Range<usize>| {
            let mut part = Matrix::zeros(self.utterances, dim);
            let mut gathered = self.buffers();
            let mut block = Panels::default();
            for component in components.filter(|&component| !self.by_component[component].is_empty()) {
                let entries = self.gather(component, &mut gathered);
                let whitened = gathered.whitened.view().submatrix(0, 0, entries.len(), frame_dim);
                block.copy_from(loadings.view().subrows(component * frame_dim, frame_dim));
                let utterances: Vec<usize> = entries.iter().map(|entry| entry.utterance).collect();
                block.add_to_rows(part.view_mut(), &utterances, whitened);
            }
            part
        };
        let spans = loadings.rows().div_ceil(LEAST_SPAN).min(MOST_SPANS);
        let spans: Vec<_> = split_evenly(self.whiteners.components, spans).collect();
        let parts: Vec<_> = spans.into_par_iter().map(partial_sum).collect();
        let mut total = Matrix::zeros(self.utterances, dim);
        for part in &parts {
            total.add_scaled(1.0, part);
        }
        total
    }

    /// Writes `Xᵀ·factors` to `cross` (C·D × R), for factors of utterances × R. Returns the sum of the squares of `X`.
    pub(crate) fn correlate(&self, cross: &mut Matrix<f32>, write: Write, factors: &Matrix<f32>) -> f64 {
        let dim = factors.cols();
        let mut padded = AlignedRows::zeros(factors.rows(), dim.next_multiple_of(WIDEST_TILE));
        padded.view_mut().subcols_mut(0, dim).copy_from(factors.view());
        let blocks = cross.as_mut_slice().par_chunks_mut(self.whiteners.frame_dim * dim).enumerate();
        let correlate = |gathered: &mut Gathered, (component, block): (usize, &mut [f32])| {
            if write == Write::Replace {
                block.fill(0.0);
            }
            let entries = self.gather(component, gathered);
            Arch::new().dispatch(Correlate { entries, whitened: &gathered.whitened, factors: &padded, dim, block })
        };
        let squares: Vec<f64> = blocks.map_init(|| self.buffers(), correlate).collect();
        squares.iter().sum()
    }
}

/// Adds each entry's `x·wᵀ` to one component's block of D × R, and returns the sum of `‖x‖²`.
struct Correlate<'a> {
    entries: &'a [Entry<'a>],
    /// Each entry's `x`, padded to whole tiles.
    whitened: &'a AlignedRows,
    /// Each utterance's `w`, padded to whole tiles.
    factors: &'a AlignedRows,
    /// R
    dim: usize,
    block: &'a mut [f32],
}

impl WithSimd for Correlate<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self { entries, whitened, factors, dim, block } = self;
        let width = TILE_VECTORS * S::F32_LANES;
        let stride = whitened.stride();
        let mut lines = [[simd.splat_f32s(0.0); TILE_VECTORS]; CACHED_UTTERANCES];
        for (entries, rows) in
            entries.chunks(CACHED_UTTERANCES).zip(whitened.as_slice().chunks(CACHED_UTTERANCES * stride))
        {
            for col in (0..dim).step_by(width) {
                for (line, entry) in lines.iter_mut().zip(entries) {
                    line.copy_from_slice(S::as_simd_f32s(&factors.row(entry.utterance)[col..][..width]).0);
                }
                for (tile, out) in block.chunks_mut(TILE_HEIGHT * dim).enumerate() {
                    let mut sums = [[simd.splat_f32s(0.0); TILE_VECTORS]; TILE_HEIGHT];
                    for (line, row) in lines[..entries.len()].iter().zip(rows.chunks_exact(stride)) {
                        for (sums, &value) in sums.iter_mut().zip(&row[tile * TILE_HEIGHT..][..TILE_HEIGHT]) {
                            for (sum, &vector) in sums.iter_mut().zip(line) {
                                *sum = simd.mul_add_e_f32s(simd.splat_f32s(value), vector, *sum);
                            }
                        }
                    }
                    for (out, sums) in out.chunks_exact_mut(dim).zip(sums) {
                        add_as_many_as_fit(simd, &mut out[col..], sums);
                    }
                }
            }
        }
        let mut squares = 0.0;
        for row in 0..entries.len() {
            squares += f64::from(dot(simd, whitened.row(row), whitened.row(row)));
        }
        squares
    }
}

#[inline(always)]
fn add_as_many_as_fit<S: Simd>(simd: S, out: &mut [f32], sums: [S::f32s; TILE_VECTORS]) {
    let (whole, rest) = S::as_mut_simd_f32s(out);
    for (out, sum) in whole.iter_mut().zip(sums) {
        *out = simd.add_f32s(*out, sum);
    }
    if let Some(&sum) = sums.get(whole.len()) {
        let sum = simd.add_f32s(simd.partial_load_f32s(rest), sum);
        simd.partial_store_f32s(rest, sum);
    }
}
