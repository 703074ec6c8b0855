//! Whitening of first-order statistics, after which every `Σ_c` counts as `I`.

use ivlab_math::linalg::Cholesky;
use ivlab_math::{AlignedRows, Covariances, Matrix, Panels, Write};
use rayon::prelude::*;

use crate::batch::Entry;

/// `K_c⁻¹` for each component, where `Σ_c = K_c·K_cᵀ`.
#[derive(Clone, Debug)]
pub(crate) struct Whiteners {
    pub(crate) components: usize,
    pub(crate) frame_dim: usize,
    matrices: Matrices,
}

#[derive(Clone, Debug)]
enum Matrices {
    /// A row for each diagonal.
    Diagonal(Matrix<f32>),
    /// Each `K_c⁻ᵀ`.
    Full(Vec<Panels>),
}

/// The buffers for one component's statistics, with a row for each utterance.
pub(crate) struct Gathered {
    raw: AlignedRows,
    pub(crate) whitened: AlignedRows,
}

impl Gathered {
    /// The rows have zeros after their D values, up to `width`.
    pub(crate) fn new(utterances: usize, width: usize) -> Self {
        Self { raw: AlignedRows::zeros(utterances, width), whitened: AlignedRows::zeros(utterances, width) }
    }
}

impl Whiteners {
    /// # Panics
    /// Unless the covariances are positive definite.
    pub(crate) fn new(covariances: &Covariances) -> Self {
        let whitener = |component| {
            let factor = Cholesky::new(&covariances.matrix(component)).expect("the covariances are positive definite");
            Panels::new(factor.inverse_lower().transpose().cast().view())
        };
        let components = covariances.components();
        let matrices = if covariances.is_full() {
            Matrices::Full((0..components).into_par_iter().map(whitener).collect())
        } else {
            Matrices::Diagonal(covariances.rows().map(|variance| variance.sqrt().recip() as f32))
        };
        Self { components, frame_dim: covariances.dim(), matrices }
    }

    /// Fills the leading rows of `out.whitened` with `K_c⁻¹·F_c` of each entry, times the `weight` of its count.
    #[inline(always)]
    pub(crate) fn gather(
        &self,
        component: usize,
        entries: &[Entry<'_>],
        weight: impl Fn(f32) -> f32,
        out: &mut Gathered,
    ) {
        match &self.matrices {
            Matrices::Diagonal(scales) => {
                let scales = scales.row(component);
                for (row, entry) in entries.iter().enumerate() {
                    let weight = weight(entry.count);
                    for ((out, sum), scale) in out.whitened.row_mut(row).iter_mut().zip(entry.first_order).zip(scales) {
                        *out = weight * sum * scale;
                    }
                }
            }
            Matrices::Full(whiteners) => {
                for (row, entry) in entries.iter().enumerate() {
                    let weight = weight(entry.count);
                    for (out, sum) in out.raw.row_mut(row).iter_mut().zip(entry.first_order) {
                        *out = weight * sum;
                    }
                }
                let raw = out.raw.view().submatrix(0, 0, entries.len(), self.frame_dim);
                let whitened = out.whitened.view_mut().submatrix_mut(0, 0, entries.len(), self.frame_dim);
                whiteners[component].multiply(whitened, Write::Replace, raw);
            }
        }
    }
}
