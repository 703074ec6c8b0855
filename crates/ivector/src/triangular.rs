//! The Cholesky factor and inverse of a matrix that fits in cache.
//!
//! Every utterance needs both in every iteration, at a few hundred rows, where a general library spends most of its
//! time on recursion and packing. Here all three triangular steps are one register-blocked loop, [`subtract_products`].

use std::ops::Range;

use ivlab_numeric::simd::add_scaled;
use pulp::Simd;

/// Rows worked on together.
const PANEL: usize = 4;
/// Values in a cache line, and in the widest vector.
const LINE: usize = 16;

/// A row-major square whose order is a multiple of [`PANEL`], and whose rows start on cache lines.
pub(crate) struct Square {
    storage: Vec<f32>,
    start: usize,
    stride: usize,
    order: usize,
}

impl Square {
    /// Zeros, of at least the given order.
    pub(crate) fn new(order: usize) -> Self {
        let order = order.next_multiple_of(PANEL);
        // An odd number of lines a row spreads a column over all of the cache's sets.
        let stride = (order.div_ceil(LINE) | 1) * LINE;
        let storage = vec![0.0; order * stride + LINE];
        Self { start: storage.as_ptr().align_offset(LINE * size_of::<f32>()) % LINE, storage, stride, order }
    }

    pub(crate) fn order(&self) -> usize {
        self.order
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &[f32] {
        &self.storage[self.start + row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.storage[self.start + row * self.stride..][..self.stride]
    }

    #[inline(always)]
    fn values(&self) -> &[f32] {
        &self.storage[self.start..][..self.order * self.stride]
    }

    /// The rows above `first`, and the panel that starts there.
    #[inline(always)]
    fn split_panel(&mut self, first: usize) -> (&[f32], &mut [f32]) {
        let (above, rest) = self.storage[self.start..].split_at_mut(first * self.stride);
        (above, &mut rest[..PANEL * self.stride])
    }

    /// Turns the upper triangle of `A` into `U`, where `A = UᵀU`. `None` if `A` is not positive definite.
    /// Values left of the diagonal must be zero at first, and mean nothing afterwards.
    #[inline(always)]
    pub(crate) fn factor<S: Simd>(&mut self, simd: S) -> Option<()> {
        let (stride, order) = (self.stride, self.order);
        for first in (0..order).step_by(PANEL) {
            let (above, panel) = self.split_panel(first);
            let cols = whole_vectors::<S>(first..order);
            subtract_products(simd, panel, [above, above], first, cols.clone(), |_| 0..first);
            for row in 0..PANEL {
                let (upper, own) = panel.split_at_mut(row * stride);
                for earlier in upper.chunks_exact(stride) {
                    add_scaled(simd, &mut own[cols.clone()], -earlier[first + row], &earlier[cols.clone()]);
                }
                let pivot = Some(own[first + row]).filter(|&pivot| pivot > 0.0)?;
                scale(&mut own[cols.clone()], pivot.sqrt().recip());
            }
        }
        Some(())
    }

    /// Becomes the lower triangular `V = U⁻ᵀ`, so that `A⁻¹ = VᵀV`.
    #[inline(always)]
    pub(crate) fn set_to_inverse_of<S: Simd>(&mut self, simd: S, factor: &Self) {
        let stride = self.stride;
        for first in (0..self.order).step_by(PANEL) {
            let (above, panel) = self.split_panel(first);
            let cols = whole_vectors::<S>(0..first + PANEL);
            panel.chunks_exact_mut(stride).for_each(|row| row[cols.clone()].fill(0.0));
            subtract_products(simd, panel, [factor.values(), above], first, cols.clone(), |col| col.min(first)..first);
            for row in 0..PANEL {
                let (upper, own) = panel.split_at_mut(row * stride);
                own[first + row] = 1.0;
                for (index, earlier) in upper.chunks_exact(stride).enumerate() {
                    let weight = -factor.row(first + index)[first + row];
                    add_scaled(simd, &mut own[cols.clone()], weight, &earlier[cols.clone()]);
                }
                scale(&mut own[cols.clone()], factor.row(first + row)[first + row].recip());
            }
        }
    }

    /// Becomes `−VᵀV`, in the upper triangle, for a lower triangular `V`.
    #[inline(always)]
    pub(crate) fn set_to_negated_gram_of<S: Simd>(&mut self, simd: S, lower: &Self) {
        let (stride, order) = (self.stride, self.order);
        for first in (0..order).step_by(PANEL) {
            let (panel, cols) = (self.split_panel(first).1, whole_vectors::<S>(first..order));
            panel.chunks_exact_mut(stride).for_each(|row| row[cols.clone()].fill(0.0));
            subtract_products(simd, panel, [lower.values(); 2], first, cols, |col| col.max(first)..order);
        }
    }
}

#[inline(always)]
fn whole_vectors<S: Simd>(cols: Range<usize>) -> Range<usize> {
    cols.start / S::F32_LANES * S::F32_LANES..cols.end.next_multiple_of(S::F32_LANES)
}

#[inline(always)]
fn scale(values: &mut [f32], factor: f32) {
    for value in values {
        *value *= factor;
    }
}

/// `panel[r][j] −= Σ_k left[k][first + r] · right[k][j]` for j in `cols`, in tiles of two vectors, which fit AVX2's registers.
/// `terms` gives the k that matter to a tile, from its first column.
#[inline(always)]
fn subtract_products<S: Simd>(
    simd: S,
    panel: &mut [f32],
    sides: [&[f32]; 2],
    first: usize,
    cols: Range<usize>,
    terms: impl Fn(usize) -> Range<usize>,
) {
    let (stride, mut col) = (panel.len() / PANEL, cols.start);
    while col < cols.end {
        let span = terms(col).start * stride..terms(col).end * stride;
        let sides = [&sides[0][span.clone()], &sides[1][span]];
        col += match (cols.end - col) / S::F32_LANES {
            1 => subtract_tile::<S, 1>(simd, panel, sides, first, col),
            _ => subtract_tile::<S, 2>(simd, panel, sides, first, col),
        };
    }
}

/// Returns the number of columns done.
#[inline(always)]
fn subtract_tile<S: Simd, const VECTORS: usize>(
    simd: S,
    panel: &mut [f32],
    [left, right]: [&[f32]; 2],
    first: usize,
    col: usize,
) -> usize {
    let (stride, width) = (panel.len() / PANEL, VECTORS * S::F32_LANES);
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; PANEL];
    for (left, right) in left.chunks_exact(stride).zip(right.chunks_exact(stride)) {
        let (weights, vectors) = (&left[first..][..PANEL], S::as_simd_f32s(&right[col..][..width]).0);
        for (sums, &weight) in sums.iter_mut().zip(weights) {
            for (sum, &vector) in sums.iter_mut().zip(vectors) {
                *sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), vector, *sum);
            }
        }
    }
    for (row, sums) in sums.into_iter().enumerate() {
        for (value, sum) in S::as_mut_simd_f32s(&mut panel[row * stride + col..][..width]).0.iter_mut().zip(sums) {
            *value = simd.sub_f32s(*value, sum);
        }
    }
    width
}
