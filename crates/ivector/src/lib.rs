//! Total variability (Dehak et al., 2011): an utterance's supervector is `M = m + T·w` with `w ~ N(0, I)`, and its
//! i-vector is the posterior mean of `w`.
//!
//! C is the number of UBM components, D the number of values in a frame, and R the i-vector's dimension.
//! To read the formulas, start at [`plain`]. The rest of the crate computes the same things quickly.
//! [`ppca`] is a simpler model of the same statistics, which trains many times faster.
//!
//! ```
//! use ivlab_ivector::{Accumulator, Batch, Extractor, Model, Settings, Totals};
//! use ivlab_math::{Covariances, Matrix, random};
//!
//! // Baum-Welch statistics of 50 utterances, from a UBM with 4 components of 3 values.
//! let counts = Matrix::from_fn(50, 4, |_, _| 25.0);
//! let first_order = random::normal_matrix(&mut random::stream(1, "example"), 50, 12).scaled(8.0).cast();
//! let batch = Batch::new(counts, first_order);
//! let settings = Settings::default().with_dim(2);
//!
//! let mut model = Model::initial(Covariances::diagonal(Matrix::from_fn(4, 3, |_, _| 1.0)), &settings, 1)?;
//! for _ in 0..settings.iterations {
//!     let mut sums = Accumulator::new(&model);
//!     sums.add(&Extractor::new(&model), batch.clone())?;
//!     let mut totals = Totals::new(&model);
//!     totals.merge(&sums);
//!     model = totals.update(&model, &settings, None)?;
//! }
//! let ivectors = Extractor::new(&model).extract(batch)?;
//! assert_eq!((ivectors.rows(), ivectors.cols()), (50, 2));
//! # Ok::<(), ivlab_ivector::Error>(())
//! ```

mod accumulator;
mod batch;
mod extractor;
mod model;
pub mod plain;
mod posterior;
pub mod ppca;
mod settings;
#[cfg(feature = "store")]
mod store;
mod train;
mod triangular;
mod update;
mod whitened;
mod whitening;

pub use accumulator::{Accumulator, Totals};
pub use batch::Batch;
pub use extractor::Extractor;
pub use model::Model;
pub use settings::Settings;

/// Why a model could not be made or applied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[error("`{key}` must be {expected}")]
    Setting {
        /// The setting's name.
        key: &'static str,
        /// What it may be.
        expected: String,
    },
    /// The arrays do not belong together.
    #[error("not a total-variability model: {0}")]
    Malformed(&'static str),
    /// A matrix is singular or not finite. Valid statistics do not cause this.
    #[error(
        "an i-vector's posterior is singular or not finite\n  help: check the features for enormous values, or lower `ivector.dim`"
    )]
    Numerical,
}

impl From<ivlab_math::linalg::LinalgError> for Error {
    fn from(_: ivlab_math::linalg::LinalgError) -> Self {
        Self::Numerical
    }
}
