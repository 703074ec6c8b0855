//! Subspace PLDA: the simplified G-PLDA of the MSR Identity Toolbox, and the full model of Prince and Elder (2007).
//!
//! In both, a speaker is a standard normal factor `h` that moves their embeddings within a subspace. They differ in
//! how they describe the rest: [`SimplifiedModel`] by a full covariance, [`FullModel`] by a channel subspace and
//! diagonal noise. Scores are log-likelihood ratios, exact for any number of enrolment vectors.
//!
//! To learn the formulas, read [`plain`] first.
//!
//! ```
//! use ivlab_math::Matrix;
//! use ivlab_plda_core::Enrollments;
//! use ivlab_plda_msr::{SimplifiedModel, SimplifiedSettings};
//!
//! let vectors = Matrix::from_rows(2, [[0.0, 0.1], [0.3, 0.0], [4.0, 1.2], [4.1, 0.8], [1.1, 5.0], [0.8, 5.2]]);
//! let settings = SimplifiedSettings::default().with_rank(2);
//! let (model, _) = SimplifiedModel::train(&settings, &vectors, &[0, 0, 1, 1, 2, 2], 1)?;
//!
//! let enrolled = Enrollments::single(Matrix::from_rows(2, [[2.0, 2.0]]));
//! let scores = model.prepare(&enrolled, &Matrix::from_rows(2, [[2.1, 1.9], [0.0, 4.0]]));
//! assert!(scores.score(0, 0) > 0.0 && scores.score(0, 1) < 0.0);
//! # Ok::<(), ivlab_plda_msr::Error>(())
//! ```

mod error;
mod full;
pub mod plain;
mod settings;
mod simplified;
mod speaker_moments;
#[cfg(feature = "store")]
mod store;

pub use error::Error;
pub use full::FullModel;
pub use ivlab_plda_core::{Propagation, Shrinkage, Training};
pub use settings::{FullSettings, SimplifiedSettings};
pub use simplified::SimplifiedModel;
