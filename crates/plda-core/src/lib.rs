//! The algebra that the PLDAs, LDA and WCCN share.
//!
//! A Gaussian PLDA says that an embedding is `x = m + y + ε`. Each speaker has one `y ~ N(0, B)`, and each recording
//! has its own `ε ~ N(0, W)`. The PLDAs differ only in the form of `B` and `W`, so they share these steps:
//!
//! 1. One pass over the training vectors gives [`SpeakerSums`]. Checked, they become [`SpeakerStatistics`].
//!    [`LabeledVectors`] does both, and keeps the vectors at hand.
//! 2. A model is estimated from the statistics. [`train`] runs EM for any [`Trainer`].
//! 3. [`SpeakerCovariances`] holds `m`, `B` and `W`. With little data they need [`Shrinkage`], whose strengths
//!    cross-validation can choose.
//! 4. The [`DiagonalForm`] is the model in coordinates where `W` is `I` and `B` is diagonal.
//! 5. It turns [`Enrollments`] and test vectors into [`ScoreFactors`], whose product holds the log-likelihood ratios.
//!    It also scores [`UncertainVectors`], which each have a covariance of their own.
//!
//! This example takes those steps, with moment estimates in place of EM:
//!
//! ```
//! use ivlab_math::Matrix;
//! use ivlab_plda_core::{Enrollments, LabeledVectors};
//!
//! let vectors = Matrix::from_rows(2, [[0.0, 0.1], [0.3, 0.0], [4.0, 1.2], [4.1, 0.8], [1.1, 5.0], [0.8, 5.2]]);
//! let speakers = [0, 0, 1, 1, 2, 2];
//! let data = LabeledVectors::new(&vectors, &speakers)?;
//!
//! let covariances = data.statistics().moment_covariances();
//! let model = covariances.shrunk([0.1, 0.1]).diagonal_form()?;
//!
//! let enrolled = Enrollments::single(Matrix::from_rows(2, [[2.0, 2.0]]));
//! let test = Matrix::from_rows(2, [[2.1, 1.9], [0.0, 4.0]]);
//! let scores = model.prepare(&enrolled, &test);
//! assert!(scores.score(0, 0) > 0.0, "the first test vector is probably of the enrolled speaker");
//! assert!(scores.score(0, 1) < 0.0, "the second is not");
//! # Ok::<(), ivlab_plda_core::EstimationError>(())
//! ```
//!
//! Throughout, a vector has d values, and there are N training vectors of K speakers. Speaker k has the `n_k` vectors
//! `x_ki`.

mod adaptation;
mod covariances;
mod cross_validation;
mod diagonal_form;
mod enrollments;
mod error;
mod labeled_vectors;
mod posterior;
mod score_factors;
mod shrinkage;
mod speaker_statistics;
mod speaker_sums;
mod structure;
mod training;
mod uncertainty;

pub use covariances::{SpeakerCovariances, fill_unobserved};
pub use diagonal_form::DiagonalForm;
pub use enrollments::Enrollments;
pub use error::EstimationError;
pub use labeled_vectors::LabeledVectors;
pub use posterior::Posterior;
pub use score_factors::ScoreFactors;
pub use shrinkage::Shrinkage;
pub use speaker_statistics::SpeakerStatistics;
pub use speaker_sums::SpeakerSums;
pub use structure::Structure;
pub use training::{Trainer, Training, train};
#[doc(hidden)]
pub use uncertainty::EXACT_BYTES_PER_ROUND;
pub use uncertainty::{Covariance, Propagation, UncertainVectors};

/// The most dimensions for which a full covariance is estimated. Time grows with the cube of this number.
pub const MAX_COVARIANCE_DIM: usize = 4096;

/// The most EM iterations that a back end's settings may ask for. A larger number is surely a mistake.
pub const MAX_ITERATIONS: usize = 10_000;
