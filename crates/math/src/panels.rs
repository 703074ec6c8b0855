//! A single-precision product for the two shapes that take most of a run's time.
//!
//! A general library copies a factor into its own layout on every call. Here the same right factor is used thousands
//! of times, so that copy is kept. Terms are added in an order that depends on the shapes alone.

use faer::{MatMut, MatRef};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::parallel::blocks;
use crate::simd::{TILE_HEIGHT as HEIGHT, sum_tile};
use crate::{AlignedRows, Write};

/// The rows and columns of a right factor that stay in the cache.
pub(crate) const CACHED_ROWS: usize = 384;
const CACHED_COLS: usize = 512;
/// The columns of the widest panel.
const NARROW_SWEEP: usize = 64;

/// The width of a tile and of a panel, in vectors. It leaves enough registers free for the factors.
const fn tile_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

const fn panel_width<S: Simd>() -> usize {
    tile_vectors::<S>() * S::F32_LANES
}

/// The right factor of a product, cut into narrow panels that are each read from start to end.
#[derive(Clone, Debug, Default)]
pub struct Panels {
    /// The instruction set whose tiles the panels fit.
    arch: Arch,
    rows: usize,
    cols: usize,
    /// One panel after another, in a single row.
    values: AlignedRows,
}

impl Panels {
    /// Copies a row-major matrix. The product is fastest with at most a few hundred rows.
    ///
    /// # Panics
    /// If it is not row-major.
    pub fn new(matrix: MatRef<'_, f32>) -> Self {
        let mut panels = Self::default();
        panels.copy_from(matrix);
        panels
    }

    /// Becomes a copy of another row-major matrix, in the same memory if that is large enough.
    pub fn copy_from(&mut self, matrix: MatRef<'_, f32>) {
        self.rows = matrix.nrows();
        self.cols = matrix.ncols();
        self.arch.dispatch(CopyToPanels { matrix, values: &mut self.values });
    }

    /// Writes `left · self` to `out` on the calling thread.
    ///
    /// # Panics
    /// If the shapes do not agree, or a matrix is not row-major.
    pub fn multiply(&self, out: MatMut<'_, f32>, write: Write, left: MatRef<'_, f32>) {
        self.multiply_in_sweeps(out, write, left, NARROW_SWEEP);
    }

    /// Adds each row of `left · self` to the row of `out` that `rows` names for it.
    ///
    /// # Panics
    /// If the shapes do not agree, or a matrix is not row-major.
    pub fn add_to_rows(&self, out: MatMut<'_, f32>, rows: &[usize], left: MatRef<'_, f32>) {
        assert_eq!((rows.len(), out.ncols()), (left.nrows(), self.cols), "the shapes must agree");
        assert_eq!(left.ncols(), self.rows, "the shapes must agree");
        self.arch.dispatch(Product {
            out,
            out_rows: Some(rows),
            write: Write::Add,
            left,
            right: self,
            sweep: NARROW_SWEEP,
        });
    }

    fn multiply_in_sweeps(&self, out: MatMut<'_, f32>, write: Write, left: MatRef<'_, f32>, sweep: usize) {
        assert_eq!(out.shape(), (left.nrows(), self.cols), "the shapes must agree");
        assert_eq!(left.ncols(), self.rows, "the shapes must agree");
        self.arch.dispatch(Product { out, out_rows: None, write, left, right: self, sweep });
    }
}

/// Writes `left · right` to `out`, for a `right` that is too large for the cache. Rayon's threads share its columns.
///
/// # Panics
/// If the shapes do not agree, or a matrix is not row-major.
pub fn multiply_wide(mut out: MatMut<'_, f32>, write: Write, left: MatRef<'_, f32>, right: MatRef<'_, f32>) {
    assert_eq!(out.ncols(), right.ncols(), "the shapes must agree");
    assert_eq!(left.ncols(), right.nrows(), "the shapes must agree");
    if right.nrows() == 0 && write == Write::Replace {
        out.fill(0.0);
    }
    let mut strips = Vec::new();
    for col in (0..right.ncols()).step_by(CACHED_COLS) {
        let width = CACHED_COLS.min(right.ncols() - col);
        let (strip, rest) = out.split_at_col_mut(width);
        strips.push((strip, right.subcols(col, width)));
        out = rest;
    }
    strips.into_par_iter().for_each_init(Panels::default, |panels, (mut out, right)| {
        for terms in blocks(right.nrows(), CACHED_ROWS) {
            panels.copy_from(right.subrows(terms.start, terms.len()));
            let write = if terms.start == 0 { write } else { Write::Add };
            panels.multiply_in_sweeps(out.as_mut(), write, left.subcols(terms.start, terms.len()), CACHED_COLS);
        }
    });
}

#[inline(always)]
pub(crate) fn row_of(matrix: MatRef<'_, f32>, row: usize) -> &[f32] {
    matrix.row(row).try_as_row_major().expect("the factors must be row-major").as_slice()
}

struct CopyToPanels<'a> {
    matrix: MatRef<'a, f32>,
    values: &'a mut AlignedRows,
}

impl WithSimd for CopyToPanels<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let (rows, cols) = self.matrix.shape();
        let width = panel_width::<S>();
        let len = rows * cols.next_multiple_of(width);
        if self.values.cols() < len {
            *self.values = AlignedRows::zeros(1, len);
        }
        let values = self.values.as_mut_slice();
        for row in 0..rows {
            let pieces = row_of(self.matrix, row).chunks_exact(width);
            let whole_panels = pieces.len();
            let rest = pieces.remainder();
            for (panel, piece) in pieces.enumerate() {
                values[(panel * rows + row) * width..][..width].copy_from_slice(piece);
            }
            if !rest.is_empty() {
                let last_piece = &mut values[(whole_panels * rows + row) * width..][..width];
                let (used, padding) = last_piece.split_at_mut(rest.len());
                used.copy_from_slice(rest);
                padding.fill(0.0);
            }
        }
    }
}

struct Product<'a> {
    out: MatMut<'a, f32>,
    /// The row of `out` for each row of `left`, if it has another number.
    out_rows: Option<&'a [usize]>,
    write: Write,
    left: MatRef<'a, f32>,
    right: &'a Panels,
    /// The columns done in one pass over the rows. A narrow sweep keeps its panel in the first-level cache, and a
    /// wide one suits a result that comes from memory.
    sweep: usize,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rows = self.left.nrows();
        let cols = self.out.ncols();
        for first in (0..cols).step_by(self.sweep) {
            for row in (0..rows).step_by(HEIGHT) {
                let mut left = [&[][..]; HEIGHT];
                for (index, left) in left.iter_mut().enumerate() {
                    // A short tile repeats the last row, and stores it once.
                    *left = row_of(self.left, (row + index).min(rows - 1));
                }
                for col in (first..cols.min(first + self.sweep)).step_by(panel_width::<S>()) {
                    match (cols - col).div_ceil(S::F32_LANES).min(tile_vectors::<S>()) {
                        1 => self.tile::<S, 1>(simd, left, row, col),
                        2 => self.tile::<S, 2>(simd, left, row, col),
                        3 => self.tile::<S, 3>(simd, left, row, col),
                        _ => self.tile::<S, 4>(simd, left, row, col),
                    }
                }
            }
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn tile<S: Simd, const VECTORS: usize>(&mut self, simd: S, left: [&[f32]; HEIGHT], row: usize, col: usize) {
        let terms = self.right.rows;
        let (panels, _) = S::as_simd_f32s(self.right.values.as_slice());
        let panel = &panels[col / S::F32_LANES * terms..][..tile_vectors::<S>() * terms];
        let sums = sum_tile::<S, VECTORS>(simd, left, panel, tile_vectors::<S>());
        for (row, sums) in (row..self.left.nrows()).zip(&sums) {
            let row = self.out_rows.map_or(row, |rows| rows[row]);
            let out = self.out.as_mut().row_mut(row).try_as_row_major_mut().expect("the result must be row-major");
            let (whole, rest) = S::as_mut_simd_f32s(&mut out.as_slice_mut()[col..]);
            for (index, &sum) in sums.iter().enumerate() {
                match (whole.get_mut(index), self.write) {
                    (Some(out), Write::Replace) => *out = sum,
                    (Some(out), Write::Add) => *out = simd.add_f32s(*out, sum),
                    (None, Write::Replace) => simd.partial_store_f32s(rest, sum),
                    (None, Write::Add) => {
                        let sum = simd.add_f32s(simd.partial_load_f32s(rest), sum);
                        simd.partial_store_f32s(rest, sum);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Matrix, random, simd};

    /// Two random factors, and what the result holds before the product is written to it.
    struct Case {
        left: Matrix<f32>,
        right: Matrix<f32>,
        before: Matrix<f32>,
    }

    impl Case {
        fn new(rows: usize, terms: usize, cols: usize) -> Self {
            let mut stream = random::stream(1, "test");
            let mut draw = |rows, cols| random::normal_matrix(&mut stream, rows, cols).cast::<f32>();
            Self { left: draw(rows, terms), right: draw(terms, cols), before: draw(rows, cols) }
        }

        fn expected(&self, write: Write) -> Matrix<f64> {
            Matrix::from_fn(self.before.rows(), self.before.cols(), |row, col| {
                let mut sum = if write == Write::Add { f64::from(self.before[(row, col)]) } else { 0.0 };
                for term in 0..self.left.cols() {
                    sum += f64::from(self.left[(row, term)]) * f64::from(self.right[(term, col)]);
                }
                sum
            })
        }
    }

    #[test]
    fn every_edge_of_a_tile_is_right_at_every_vector_width() {
        for cols in (1..140).chain([513, 1100]) {
            let rows = 1 + cols % 14;
            let case = Case::new(rows, 9, cols);
            for arch in simd::every_arch() {
                let mut panels = Panels { arch, ..Panels::default() };
                panels.copy_from(case.right.view());
                for write in [Write::Replace, Write::Add] {
                    let mut out = case.before.clone();
                    panels.clone().multiply(out.view_mut(), write, case.left.view());
                    assert!(out.relative_error(&case.expected(write)) < 1e-6, "{rows} × {cols} on {arch:?}");
                }
            }
        }
    }

    #[test]
    fn wide_products_cover_every_strip_and_term() {
        for (rows, terms, cols) in [(7, 800, 1030), (3, 384, 512), (2, 0, 5)] {
            let case = Case::new(rows, terms, cols);
            for write in [Write::Replace, Write::Add] {
                let mut out = case.before.clone();
                multiply_wide(out.view_mut(), write, case.left.view(), case.right.view());
                assert!(out.relative_error(&case.expected(write)) < 1e-6);
            }
        }
    }
}
