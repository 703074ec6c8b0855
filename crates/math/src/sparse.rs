//! A product that skips the zeros of its left factor.

use std::ops::Range;

use faer::{MatMut, MatRef};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::panels::{CACHED_ROWS, row_of};
use crate::parallel::blocks;
use crate::{AlignedRows, Write, multiply_wide};

/// With a larger share of values that are not zero, the dense product is quicker.
const MOST_DENSITY: f64 = 0.45;
/// The vectors of one row of the result, whose sums stay in registers.
const VECTORS: usize = 8;
/// The columns that one task computes.
const STRIP: usize = 256;

/// [`multiply_wide`], and quicker if most of `left` is zero. For finite factors, the two give equal values.
///
/// # Panics
/// If the shapes do not agree, or a matrix is not row-major.
pub fn multiply_sparse(out: MatMut<'_, f32>, write: Write, left: MatRef<'_, f32>, right: MatRef<'_, f32>) {
    let values = (0..left.nrows()).flat_map(|row| row_of(left, row));
    let density = values.filter(|&&value| value != 0.0).count() as f64 / (left.nrows() * left.ncols()) as f64;
    if density <= MOST_DENSITY {
        multiply_skipping_zeros(Arch::new(), out, write, left, right);
    } else {
        multiply_wide(out, write, left, right);
    }
}

fn multiply_skipping_zeros(
    arch: Arch,
    mut out: MatMut<'_, f32>,
    write: Write,
    left: MatRef<'_, f32>,
    right: MatRef<'_, f32>,
) {
    assert_eq!(out.shape(), (left.nrows(), right.ncols()), "the shapes must agree");
    assert_eq!(left.ncols(), right.nrows(), "the shapes must agree");
    // The terms are cut into the blocks of the dense product, so that the sums round as there.
    let left: Vec<SparseBlock> = blocks(left.ncols(), CACHED_ROWS).map(|terms| SparseBlock::new(left, terms)).collect();
    let mut strips = Vec::new();
    for col in (0..right.ncols()).step_by(STRIP) {
        let width = STRIP.min(right.ncols() - col);
        let (strip, rest) = out.split_at_col_mut(width);
        strips.push((strip, right.subcols(col, width)));
        out = rest;
    }
    let new_panels = || AlignedRows::zeros(1, CACHED_ROWS * STRIP);
    strips.into_par_iter().for_each_init(new_panels, |panels, (mut out, right)| {
        for block in &left {
            let write = if block.terms.start == 0 { write } else { Write::Add };
            let right = right.subrows(block.terms.start, block.terms.len());
            arch.dispatch(Product { out: out.as_mut(), write, left: block, right, panels });
        }
    });
}

/// Some columns of a matrix, without their zeros.
struct SparseBlock {
    terms: Range<usize>,
    /// Each value, after its column in the block.
    entries: Vec<(u32, f32)>,
    /// Where each row starts among the entries, and then their number.
    starts: Vec<usize>,
}

impl SparseBlock {
    fn new(matrix: MatRef<'_, f32>, terms: Range<usize>) -> Self {
        let mut entries = Vec::new();
        let mut starts = vec![0];
        for row in 0..matrix.nrows() {
            let values = row_of(matrix, row)[terms.clone()].iter().copied();
            entries.extend((0..).zip(values).filter(|&(_, value)| value != 0.0));
            starts.push(entries.len());
        }
        Self { terms, entries, starts }
    }
}

struct Product<'a> {
    out: MatMut<'a, f32>,
    write: Write,
    left: &'a SparseBlock,
    right: MatRef<'a, f32>,
    /// Room for a copy of `right`, in panels of [`VECTORS`] vectors.
    panels: &'a mut AlignedRows,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { mut out, write, left, right, panels } = self;
        let width = VECTORS * S::F32_LANES;
        let terms = right.nrows();
        let panels = panels.as_mut_slice();
        for term in 0..terms {
            for (panel, piece) in row_of(right, term).chunks(width).enumerate() {
                copy(&mut panels[(panel * terms + term) * width..][..width], piece);
            }
        }
        let (lines, _) = S::as_simd_f32s(panels).0.as_chunks::<VECTORS>();
        for (panel, col) in (0..out.ncols()).step_by(width).enumerate() {
            let lines = &lines[panel * terms..][..terms];
            for (row, ends) in left.starts.windows(2).enumerate() {
                let entries = &left.entries[ends[0]..ends[1]];
                if entries.is_empty() && write == Write::Add {
                    continue;
                }
                let mut sums = [simd.splat_f32s(0.0); VECTORS];
                for &(term, weight) in entries {
                    for (sum, &vector) in sums.iter_mut().zip(&lines[term as usize]) {
                        *sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), vector, *sum);
                    }
                }
                let out = out.as_mut().row_mut(row).try_as_row_major_mut().expect("the result must be row-major");
                store(simd, &mut out.as_slice_mut()[col..], write, sums);
            }
        }
    }
}

/// Copies `piece` to the start of `line`. A whole line is copied by a few moves, not by a call.
#[inline(always)]
fn copy(line: &mut [f32], piece: &[f32]) {
    if piece.len() == line.len() {
        line.copy_from_slice(piece);
    } else {
        line.fill(0.0);
        line[..piece.len()].copy_from_slice(piece);
    }
}

/// Writes as many of the sums as `out` has room for.
#[inline(always)]
fn store<S: Simd>(simd: S, out: &mut [f32], write: Write, sums: [S::f32s; VECTORS]) {
    if let Some(whole) = S::as_mut_simd_f32s(out).0.first_chunk_mut::<VECTORS>() {
        for (out, sum) in whole.iter_mut().zip(sums) {
            *out = if write == Write::Add { simd.add_f32s(*out, sum) } else { sum };
        }
        return;
    }
    for (out, &sum) in out.iter_mut().zip(bytemuck::cast_slice::<_, f32>(&sums)) {
        *out = if write == Write::Add { *out + sum } else { sum };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{random, simd};

    #[test]
    fn skipping_zeros_changes_no_value() {
        let mut stream = random::stream(1, "test");
        let mut draw = |rows, cols| random::normal_matrix(&mut stream, rows, cols).cast::<f32>();
        for (rows, terms, cols) in [(7, 800, 1030), (40, 3, 64), (3, 384, 5), (1, 1, 129)] {
            let left = draw(rows, terms).map(|value| if value > 0.8 { value } else { 0.0 });
            let right = draw(terms, cols);
            let before = draw(rows, cols);
            for write in [Write::Replace, Write::Add] {
                let mut expected = before.clone();
                multiply_wide(expected.view_mut(), write, left.view(), right.view());
                let mut found = before.clone();
                multiply_sparse(found.view_mut(), write, left.view(), right.view());
                assert_eq!(found, expected);
                for arch in simd::every_arch() {
                    let mut found = before.clone();
                    multiply_skipping_zeros(arch, found.view_mut(), write, left.view(), right.view());
                    assert!(found.relative_error(&expected) < 1e-6, "{arch:?}");
                }
            }
        }
    }
}
