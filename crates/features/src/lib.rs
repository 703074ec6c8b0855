//! Speech features with Kaldi's conventions: MFCC, log-mel, deltas, VAD and normalisation.
//!
//! The front end has two halves. An [`Extractor`] turns samples into [`StaticFeatures`], which are slow to make and
//! small to store. [`StaticFeatures::finish`] adds deltas, normalises and keeps the voiced frames. It is fast enough to
//! be run again on every pass over the data.
//!
//! ```
//! use ivlab_features::{Extractor, Settings};
//!
//! // Half a second of a tone, then half a second of silence.
//! let mut samples: Vec<f32> = (0..8000).map(|index| 0.3 * (index as f32 * 0.1).sin()).collect();
//! samples.resize(16_000, 0.0);
//!
//! let settings = Settings::default();
//! let features = Extractor::new(&settings)?.compute(&samples, 1);
//! assert_eq!((features.frames.rows(), features.frames.cols()), (100, 24));
//! let frames = features.finish(&settings);
//! assert_eq!((frames.rows(), frames.cols()), (51, 72));
//! # Ok::<(), ivlab_features::Error>(())
//! ```

mod extractor;
mod finish;
mod level;
mod mel;
mod normalize;
mod quality;
mod settings;
mod signal;
mod spectrum;
mod static_features;
#[cfg(feature = "store")]
mod store;
mod vad;
mod validation;

pub use extractor::Extractor;
pub use quality::{SoundQuality, clipped_share};
pub use settings::{Kind, Normalization, Settings, Vad, VadKind, Window};
pub use static_features::StaticFeatures;
#[cfg(feature = "store")]
pub use store::{ShardReader, ShardWriter};
pub use validation::Error;
