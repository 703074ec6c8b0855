//! Heavy-tailed PLDA (Brümmer, Silnova, Burget and Stafylakis, 2018; Silnova and others, 2018).
//!
//! It is the simplified model `x = m + Φh + ε`, in which each vector has a scale of its own: `ε ~ N(0, Σ/λ)`, with
//! `λ ~ Gamma(ν/2, ν/2)`. A vector that lies far from the speaker subspace has a small `λ`, and so counts as weak
//! evidence. That takes the place of length normalisation. As `ν` grows, the model becomes G-PLDA.
//!
//! [`Model`] trains and scores. To learn the score, read [`plain`] first.
//!
//! ```
//! use ivlab_math::Matrix;
//! use ivlab_plda_heavy_tailed::{Model, Settings};
//!
//! let vectors = Matrix::from_rows(2, [[0.0, 0.1], [0.3, 0.0], [4.0, 0.3], [4.1, -0.2], [8.1, 0.0], [7.8, 0.2]]);
//! let (model, _) = Model::train(&Settings::default(), &vectors, &[0, 0, 1, 1, 2, 2])?;
//!
//! let enrolled = Matrix::from_rows(2, [[2.0, 0.0]]);
//! let tests = Matrix::from_rows(2, [[2.1, 0.1], [6.0, 0.1]]);
//! let scores = model.score(&enrolled, &[0..1], &tests, &[[0, 0], [0, 1]]);
//! assert!(scores[0] > 0.0 && scores[1] < 0.0);
//! # Ok::<(), ivlab_plda_heavy_tailed::Error>(())
//! ```

mod error;
mod model;
pub mod plain;
mod settings;
#[cfg(feature = "store")]
mod store;
mod train;

pub use error::Error;
pub use model::Model;
pub use settings::Settings;
