//! Probabilistic PCA of MAP supervectors (Tipping and Bishop, 1999; Vestman and Kinnunen, 2018).
//!
//! An utterance's supervector `x`, of P = C·D values, is `V·w` plus noise of variance `σ²`, with `w ~ N(0, I)`. The
//! embedding is `E[w]`. Unlike in total variability, the posterior covariance is the same for all utterances, so
//! nothing is solved for each of them. To read the formulas, start at [`plain`].
//!
//! ```
//! use ivlab_ivector::Batch;
//! use ivlab_ivector::ppca::{Accumulator, Model, Supervectors};
//! use ivlab_math::{Covariances, Matrix, random};
//!
//! // Baum-Welch statistics of 50 utterances, from a UBM with 4 components of 3 values.
//! let counts = Matrix::from_fn(50, 4, |_, _| 25.0);
//! let first_order = random::normal_matrix(&mut random::stream(1, "example"), 50, 12).scaled(8.0).cast();
//! let batch = Batch::new(counts, first_order);
//! let covariances = Covariances::diagonal(Matrix::from_fn(4, 3, |_, _| 1.0));
//! let supervectors = Supervectors::new(&[0.25; 4], &covariances, 1.0)?;
//!
//! let mut model = Model::initial(12, 2, 1)?;
//! for _ in 0..3 {
//!     let mut sums = Accumulator::new(&model);
//!     sums.add(&model, &supervectors, &batch)?;
//!     model = sums.update()?;
//! }
//! assert_eq!(model.extract(&supervectors, &batch)?.cols(), 2);
//! # Ok::<(), ivlab_ivector::Error>(())
//! ```

mod accumulator;
mod model;
pub mod plain;
#[cfg(feature = "store")]
mod store;

use serde::{Deserialize, Serialize};

pub use self::accumulator::Accumulator;
pub use self::model::{Model, Supervectors};
use crate::Error;

/// A system's `ppca` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// EM iterations.
    pub iterations: usize,
    /// MAP's relevance factor `r`.
    pub relevance: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { iterations: 2, relevance: 1.0 }
    }
}

impl Settings {
    /// Checks that every value is in range.
    pub fn validate(&self) -> Result<(), Error> {
        if !(1..=1000).contains(&self.iterations) {
            return Err(Error::Setting { key: "iterations", expected: "from 1 to 1000".into() });
        }
        check_relevance(self.relevance)
    }
}

fn check_relevance(relevance: f64) -> Result<(), Error> {
    if !(1e-3..=1e6).contains(&relevance) {
        return Err(Error::Setting { key: "relevance", expected: "from 0.001 to 1000000".into() });
    }
    Ok(())
}
