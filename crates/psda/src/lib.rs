//! Probabilistic spherical discriminant analysis, or PSDA (Brümmer and others, 2022).
//!
//! It is PLDA's counterpart for vectors of length 1, with von Mises-Fisher distributions in place of Gaussians. Each
//! speaker has one direction `z ~ VMF(μ, b)`, and each of their embeddings is `x ~ VMF(z, w)`. With only `μ` and two
//! numbers to learn, it needs few speakers. Scores are log-likelihood ratios, exact for any number of enrolment vectors.
//!
//! [`Model`] trains and scores. To learn the formulas, read [`plain`] first.
//!
//! ```
//! use ivlab_math::Matrix;
//! use ivlab_psda::{Model, Settings};
//!
//! let vectors = Matrix::from_rows(2, [[1.0, 0.1], [1.0, -0.1], [0.1, 1.0], [0.3, 1.0], [-1.0, -0.8], [-1.0, -1.0]]);
//! let (model, _) = Model::train(&Settings::default(), &vectors, &[0, 0, 1, 1, 2, 2])?;
//!
//! let enrolled = Matrix::from_rows(2, [[-1.0, 1.0]]);
//! let tests = Matrix::from_rows(2, [[-0.9, 1.0], [1.0, 1.0]]);
//! let scores = model.score(&enrolled, &[0..1], &tests, &[[0, 0], [0, 1]]);
//! assert!(scores[0] > 0.0 && scores[1] < 0.0);
//! # Ok::<(), ivlab_psda::Error>(())
//! ```

mod error;
mod model;
pub mod plain;
mod settings;
#[cfg(feature = "store")]
mod store;
mod von_mises_fisher;

pub use error::Error;
pub use model::Model;
pub use settings::Settings;
pub use von_mises_fisher::Sphere;
