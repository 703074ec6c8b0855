//! What the ivlab stages share: a row-major matrix, dense linear algebra, vector kernels, seeds, and
//! parallel work whose result does not depend on the number of threads.
//!
//! ```
//! use ivlab_math::{Matrix, linalg};
//!
//! let covariance = Matrix::from_vec(2, 2, vec![4.0, 1.0, 1.0, 3.0]);
//! let precision = linalg::Cholesky::new(&covariance)?.inverse();
//! assert!((precision.dot(&covariance)[(0, 0)] - 1.0).abs() < 1e-12);
//! # Ok::<(), linalg::LinalgError>(())
//! ```

mod aligned;
mod covariances;
pub mod linalg;
mod matrix;
pub mod packed;
mod pages;
mod panels;
pub mod parallel;
mod product;
pub mod random;
pub mod simd;
mod sparse;

pub use aligned::AlignedRows;
pub use covariances::Covariances;
pub use matrix::Matrix;
pub use panels::{Panels, multiply_wide};
pub use product::{Real, Write, multiply, multiply_parallel};
pub use sparse::multiply_sparse;
