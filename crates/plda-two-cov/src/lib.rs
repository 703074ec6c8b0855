//! Two-covariance PLDA (Ioffe, 2006).
//!
//! An embedding is `x = m + y + ε`. Each speaker has one `y ~ N(0, B)`, and each recording has its own `ε ~ N(0, W)`.
//! A trial's score is the log-likelihood ratio of one speaker against two, exact for any number of enrolment vectors.
//!
//! [`Model`] trains and scores. To learn the formulas, read [`plain`] first.
//!
//! ```
//! use ivlab_math::Matrix;
//! use ivlab_plda_core::Enrollments;
//! use ivlab_plda_two_cov::{Model, Settings};
//!
//! let vectors = Matrix::from_rows(2, [[0.0, 0.1], [0.3, 0.0], [4.0, 1.2], [4.1, 0.8], [1.1, 5.0], [0.8, 5.2]]);
//! let settings = Settings::default().with_iterations(5);
//! let (model, _) = Model::train(&settings, &vectors, &[0, 0, 1, 1, 2, 2], 1)?;
//!
//! let enrolled = Enrollments::single(Matrix::from_rows(2, [[2.0, 2.0]]));
//! let scores = model.prepare(&enrolled, &Matrix::from_rows(2, [[2.1, 1.9], [0.0, 4.0]]));
//! assert!(scores.score(0, 0) > 0.0 && scores.score(0, 1) < 0.0);
//! # Ok::<(), ivlab_plda_two_cov::Error>(())
//! ```

mod error;
mod model;
pub mod plain;
mod settings;
#[cfg(feature = "store")]
mod store;
mod train;

pub use error::Error;
pub use ivlab_plda_core::{Propagation, Shrinkage, Structure, Training};
pub use model::Model;
pub use settings::Settings;
