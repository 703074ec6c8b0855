//! The posterior of one utterance's factor `w`.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::{Mat, MatMut, Par};
use ivlab_numeric::packed;

use crate::Error;

/// Solves one utterance after another, reusing its buffers.
pub(crate) struct PosteriorSolver {
    /// The Cholesky factor of the precision `L`, in the lower triangle. R × R.
    factor: Mat<f32>,
    /// `L⁻¹`, in the lower triangle.
    covariance: Mat<f32>,
    scratch: MemBuffer,
}

impl PosteriorSolver {
    pub(crate) fn new(dim: usize) -> Self {
        let to_factor = llt::factor::cholesky_in_place_scratch::<f32>(dim, Par::Seq, Default::default());
        let scratch = MemBuffer::new(to_factor.or(llt::inverse::inverse_scratch::<f32>(dim, Par::Seq)));
        Self { factor: Mat::zeros(dim, dim), covariance: Mat::zeros(dim, dim), scratch }
    }

    /// Turns `linear = Σ_c T_cᵀΣ_c⁻¹F_c` into `E[w]`, given the packed `L − I`, and forms no inverse.
    /// Returns the utterance's part of the objective, `½(E[w]ᵀ·L·E[w] − log|L|)`.
    pub(crate) fn solve(&mut self, precision: &[f32], linear: &mut [f32]) -> Result<f64, Error> {
        let dim = linear.len();
        // A packed row from the diagonal on is a column of the lower triangle.
        for index in 0..dim {
            let column = &mut self.factor.col_as_slice_mut(index)[index..];
            column.copy_from_slice(&precision[packed::row_start(dim, index)..][..dim - index]);
            column[0] += 1.0;
        }
        let stack = MemStack::new(&mut self.scratch);
        llt::factor::cholesky_in_place(self.factor.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .map_err(|_| Error::Numerical)?;
        let right_side = linear.to_vec();
        llt::solve::solve_in_place(
            self.factor.as_ref(),
            MatMut::from_column_major_slice_mut(linear, dim, 1),
            Par::Seq,
            stack,
        );
        let fit: f64 = linear.iter().zip(right_side).map(|(&mean, right)| f64::from(mean) * f64::from(right)).sum();
        let half_log_determinant: f64 = (0..dim).map(|index| f64::from(self.factor[(index, index)]).ln()).sum();
        Some(0.5 * fit - half_log_determinant).filter(|objective| objective.is_finite()).ok_or(Error::Numerical)
    }

    /// Writes the packed `E[wwᵀ] = L⁻¹ + E[w]·E[w]ᵀ` of the utterance that was solved last.
    pub(crate) fn second_moment(&mut self, mean: &[f32], moment: &mut [f32]) {
        let dim = mean.len();
        llt::inverse::inverse(
            self.covariance.as_mut(),
            self.factor.as_ref(),
            Par::Seq,
            MemStack::new(&mut self.scratch),
        );
        for index in 0..dim {
            let pairs = self.covariance.col_as_slice(index)[index..].iter().zip(&mean[index..]);
            for (moment, (covariance, other)) in moment[packed::row_start(dim, index)..].iter_mut().zip(pairs) {
                *moment = covariance + mean[index] * other;
            }
        }
    }
}
