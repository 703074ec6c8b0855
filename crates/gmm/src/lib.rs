//! Gaussian mixtures for speaker recognition: the universal background model (UBM), Baum-Welch statistics, and
//! MAP-adapted speaker models.
//!
//! C is the number of components and D the number of values in a frame. To read the formulas, start at [`plain`].
//! The rest of the crate computes the same things quickly.
//!
//! ```
//! use ivlab_gmm::{Accumulator, Aligner, Settings, Ubm};
//! use ivlab_math::random;
//!
//! let frames = random::normal_matrix(&mut random::stream(1, "example"), 4000, 3).cast::<f32>();
//! let settings = Settings::default().with_components(4);
//!
//! let mut ubm = Ubm::grow(&frames, &settings, 1)?;
//! for _ in 0..settings.iterations {
//!     let mut sums = Accumulator::new(&ubm);
//!     sums.add(&Aligner::new(&ubm, settings.pruning()), &frames);
//!     ubm = sums.update(&ubm, &settings)?;
//! }
//! let statistics = Aligner::new(&ubm, settings.pruning()).statistics(&frames);
//! assert!((statistics.counts.iter().sum::<f32>() - 4000.0).abs() < 0.5);
//! # Ok::<(), ivlab_gmm::Error>(())
//! ```

mod accumulator;
mod aligner;
mod block;
mod diagonal;
mod full;
mod growth;
mod kernels;
mod map;
mod pass;
pub mod plain;
mod screen;
mod selection;
mod settings;
mod statistics;
#[cfg(feature = "store")]
mod store;
mod summing;
mod top_scoring;
mod train;
mod ubm;

pub use accumulator::Accumulator;
pub use aligner::Aligner;
pub use map::{MapSettings, supervector};
pub use pass::Selector;
pub use settings::{CovarianceKind, Pruning, Settings};
pub use statistics::{Alignments, Statistics};
pub use top_scoring::{SpeakerModel, TopScorer};
pub use ubm::Ubm;

/// Why a mixture could not be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[error("`{key}` must be {expected}")]
    Setting {
        /// The setting's name.
        key: &'static str,
        /// What it may be.
        expected: &'static str,
    },
    /// There is too little speech for the mixture's size.
    #[error(
        "{frames} frames of speech are too few for {components} components\n  help: lower `ubm.components`, or add training audio"
    )]
    TooFewFrames {
        /// The frames that were given.
        frames: usize,
        /// The components that were asked for.
        components: usize,
    },
    /// The parameters are not those of a mixture.
    #[error("not a Gaussian mixture: {0}")]
    Malformed(&'static str),
    /// The sums overflowed, or the frames held NaN.
    #[error("the mixture's sums are not finite\n  help: check the features for NaN or enormous values")]
    NotFinite,
}
