//! From embeddings to scores: transforms, cosine and trial scoring, score normalisation, calibration and fusion.
//!
//! ```
//! use ivlab_math::Matrix;
//! use ivlab_plda_core::Enrollments;
//! use ivlab_scoring::{Chain, Transform, cosine, score_trials};
//!
//! let training = Matrix::from_rows(2, [[0.0, 0.1], [0.3, 0.0], [4.0, 1.2], [4.1, 0.8], [1.1, 5.0], [0.8, 5.2]]);
//! let (chain, _) = Chain::fit(&[Transform::Center, Transform::Whiten], training, &[0, 0, 1, 1, 2, 2], None, 1)?;
//!
//! let enrolled = Enrollments::single(chain.apply(Matrix::from_rows(2, [[4.0, 1.0]])));
//! let test = chain.apply(Matrix::from_rows(2, [[3.9, 1.1], [1.0, 5.0]]));
//! let scores = score_trials(&cosine(&enrolled, &test), &[[0, 0], [0, 1]]);
//! assert!(scores[0] > 0.99 && scores[1] < 0.0);
//! # Ok::<(), ivlab_scoring::Error>(())
//! ```

mod calibration;
mod chain;
mod error;
mod normalization;
mod projections;
mod step;
#[cfg(feature = "store")]
mod store;
mod transform;
mod trials;
mod two_norms;

pub use calibration::{Calibration, empirical_bounds};
pub use chain::Chain;
pub use error::Error;
pub use ivlab_plda_core::Shrinkage;
pub use normalization::{CohortMoments, NormKind, Normalization};
pub use transform::{GivenMatrix, Lda, LdaScaling, Transform, Wccn, check_transforms};
pub use trials::{cosine, score_matrix, score_matrix_into, score_trials};
pub use two_norms::TwoNorms;
