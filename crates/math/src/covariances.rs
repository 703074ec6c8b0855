//! One covariance, or scatter, for each component of a mixture.

use rayon::prelude::*;

use crate::linalg::{Cholesky, Eigen, LinalgError};
use crate::{Matrix, packed};

/// C symmetric D × D matrices, all diagonal or all full.
#[derive(Clone, Debug, PartialEq)]
pub struct Covariances {
    dim: usize,
    values: Matrix<f64>,
}

impl Covariances {
    /// Diagonal matrices, one for each row of `variances`.
    pub fn diagonal(variances: Matrix<f64>) -> Self {
        Self { dim: variances.cols(), values: variances }
    }

    /// Matrices from rows that are all diagonals or all [`packed`] triangles; `None` if they are neither.
    pub fn from_rows(dim: usize, values: Matrix<f64>) -> Option<Self> {
        let are_diagonals = values.cols() == dim;
        let are_triangles = dim < values.cols() && values.cols() == packed::len(dim);
        (are_diagonals || are_triangles).then_some(Self { dim, values })
    }

    /// Zero matrices.
    pub fn zeros(components: usize, dim: usize, full: bool) -> Self {
        let row_len = if full { packed::len(dim) } else { dim };
        Self { dim, values: Matrix::zeros(components, row_len) }
    }

    /// The number of matrices, C.
    pub fn components(&self) -> usize {
        self.values.rows()
    }

    /// The order of each matrix, D.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Whether off-diagonal values are kept.
    pub fn is_full(&self) -> bool {
        self.values.cols() != self.dim
    }

    /// A row for each component: its diagonal, or its packed triangle.
    pub fn rows(&self) -> &Matrix<f64> {
        &self.values
    }

    /// One component's diagonal or packed triangle, to change.
    pub fn row_mut(&mut self, component: usize) -> &mut [f64] {
        self.values.row_mut(component)
    }

    /// Adds matrices of the same shape.
    pub fn add(&mut self, other: &Self) {
        self.values.add_scaled(1.0, &other.values);
    }

    /// Every component's diagonal. C × D.
    pub fn variances(&self) -> Matrix<f64> {
        let column = |index| if self.is_full() { packed::row_start(self.dim, index) } else { index };
        Matrix::from_fn(self.components(), self.dim, |component, index| self.values[(component, column(index))])
    }

    /// One component's matrix, in full.
    pub fn matrix(&self, component: usize) -> Matrix<f64> {
        let row = self.values.row(component);
        if self.is_full() { packed::unpack(row, self.dim) } else { Matrix::from_diagonal(row) }
    }

    /// Sets one component to the most likely covariance, given the sample covariance `estimate`, among those with
    /// at least the variance of `diag(floor)` in every direction.
    pub fn set_floored(&mut self, component: usize, estimate: &Matrix<f64>, floor: &[f64]) -> Result<(), LinalgError> {
        if !estimate.is_finite() {
            return Err(LinalgError::NotFinite);
        }
        let dim = self.dim;
        if !self.is_full() {
            let row = self.values.row_mut(component);
            for index in 0..dim {
                row[index] = estimate[(index, index)].max(floor[index]);
            }
            return Ok(());
        }
        // In units of the floor, no eigenvalue may be below 1.
        let unit = |row: usize, col: usize| (floor[row] * floor[col]).sqrt();
        let mut relative = Matrix::from_fn(dim, dim, |row, col| estimate[(row, col)] / unit(row, col));
        let excess = relative.minus(&Matrix::identity(dim));
        if Cholesky::new(&excess).is_err() {
            relative = Eigen::new(&relative)?.compose(|value| value.max(1.0));
        }
        let floored = Matrix::from_fn(dim, dim, |row, col| relative[(row, col)] * unit(row, col));
        packed::pack(&floored, self.values.row_mut(component));
        Ok(())
    }

    /// Whether every matrix is finite and positive definite.
    pub fn are_positive_definite(&self) -> bool {
        if self.is_full() {
            (0..self.components()).into_par_iter().all(|component| Cholesky::new(&self.matrix(component)).is_ok())
        } else {
            self.values.as_slice().iter().all(|&variance| variance.is_finite() && variance > 0.0)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flooring_lifts_only_the_directions_that_need_it() {
        let mut covariances = Covariances::zeros(1, 2, true);
        // Variance 2 along (1, 1) and none along (1, −1).
        covariances.set_floored(0, &Matrix::from_vec(2, 2, vec![1.0; 4]), &[0.5, 0.5]).unwrap();
        let expected = Matrix::from_vec(2, 2, vec![1.25, 0.75, 0.75, 1.25]);
        assert!(covariances.matrix(0).relative_error(&expected) < 1e-12);
    }
}
