//! A trained speaker recognition system, from a recording to a score. It knows nothing of recipes, caches or clusters.
//!
//! ```text
//!             FrontEnd                          System
//! Recording → features → Embedder → Embedding → transforms → Backend → normalisation → calibration → score
//! ```
//!
//! A [`Model`] holds all of these, and is what `model.h5` stores.
//!
//! ```no_run
//! use ivlab_system::Model;
//!
//! let model = Model::open("ivlab-out/model.h5".as_ref())?;
//! let known = model.encode_file("known.wav".as_ref(), None)?;
//! let questioned = model.encode_file("questioned.wav".as_ref(), None)?;
//! println!("LLR {:.2}", model.verify(&[known], &questioned)?);
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! To try an idea of your own, implement [`Embedder`] or [`VectorBackend`]. The example `toy` does both.

mod adaptation;
mod audio_warnings;
mod backends;
mod calibration;
mod content;
mod diarizer;
mod embedders;
mod embedding;
mod fault;
mod front_end;
mod limits;
mod measures;
mod model;
mod recording;
mod scoring;
mod sources;
mod system;
mod training;
mod trials;
mod windows;

pub use adaptation::{Adaptation, AdaptationKind};
pub use backends::{
    Backend, BackendSettings, Choice, CosineSettings, EnrolledVectors, Fusion, GmmUbmSettings, Plda, ScoreFiles,
    Scorer, VectorBackend, VectorModel,
};
pub use calibration::{Calibrator, TrialQuality, TrialSides};
pub use diarizer::Diarizer;
pub use embedders::{Embedder, IdentityEmbedder, IvectorEmbedder, PpcaEmbedder, Speech, SupervectorEmbedder};
pub use embedding::{Embedding, EmbeddingBlock, EmbeddingSource, Uncertainty};
pub use front_end::{FrontEnd, FrontEndSettings};
pub use limits::{Ranges, Warning, WarningKind};
pub use measures::{Measure, Measures};
pub use model::{
    Candidate, Diarization, Member, Model, Origin, Provenance, SpeakerFile, Speakers, Validation, Voiceprint,
};
pub use recording::{Recording, Unusable, for_each_reading, for_each_recording, for_each_recording_with};
pub use scoring::Scoring;
pub use sources::utterances_in;
pub use system::{System, SystemSettings};
pub use training::{LabeledRecording, Trained, TrainingData};
pub use trials::{Enrolled, Enrollment, Trial, TrialBlock};
pub use windows::Windows;

/// What the runner, the command and the Python package share with this crate, so that training and use follow one path. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::audio_warnings::AudioWarnings;
    pub use crate::backends::{ADAPTED_BYTES_PER_ROUND, gaussian_form};
    pub use crate::content::{Analysis, Content};
    pub use crate::diarizer::{bandwidth_of, nearest_band};
    pub use crate::embedders::{
        EmbedderDescription, EmbedderKind, EmbedderOptions, EmbedderSettings, TrainedModel, TrainedModels, batch_of,
        embed,
    };
    pub use crate::embedding::{load_vectors, save_vectors};
    pub use crate::fault::Fault;
    pub use crate::measures::{load_measures, save_measures};
    pub use crate::model::Reliability;
    pub use crate::scoring::{COHORT_SCORES_PER_ROUND, TRIALS_PER_BLOCK};
    pub use crate::sources::SourceReader;
}
