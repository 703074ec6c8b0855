//! The mixture's mathematics against the reference numbers, the plain formulas, and known parameters.

mod kernels;
mod plain;
mod reference;
mod shortlists;
mod simulation;
mod training;

use ivlab_math::Matrix;

/// Values as a matrix of one row, for [`Matrix::relative_error`].
fn row(values: &[f64]) -> Matrix<f64> {
    Matrix::from_rows(values.len(), [values])
}

/// The columns of the plain formulas as rows, which is how the fast code keeps them.
fn as_rows(columns: &[Matrix<f64>]) -> Matrix<f64> {
    Matrix::from_rows(columns[0].rows(), columns.iter().map(Matrix::as_slice))
}
