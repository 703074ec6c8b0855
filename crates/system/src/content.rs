//! What a user's file holds, and the one way from there to features. Training and use both take it.

use std::borrow::Cow;

use anyhow::{Result, anyhow};
use ivlab_audio::Audio;
use ivlab_corpus::Source;
use ivlab_features::{Extractor, Settings, SoundQuality, StaticFeatures, VadKind, clipped_share};
use ivlab_math::Matrix;

use crate::fault::Fault;
use crate::measures::Measures;

/// What is found in a recording before any trained model sees it.
pub struct Analysis {
    /// The frames before deltas and normalisation, with their VAD decisions.
    pub features: StaticFeatures,
    /// The measures of its sound. Its duration and its fit are known only with the finished frames.
    pub measures: Measures,
}

/// A recording as it was read.
#[derive(Clone, Debug)]
pub enum Content {
    /// Sound.
    Audio(Audio),
    /// Another tool's frames or embedding.
    Matrix(Matrix<f32>),
}

impl Content {
    /// The segment that `source` asks for, or `None` if it asks for the whole.
    pub fn segment(&self, source: &Source) -> Result<Option<Self>> {
        match (self, source.segment()) {
            (Self::Audio(audio), Some(segment)) => Ok(Some(Self::Audio(audio.segment(segment)?))),
            _ => Ok(None),
        }
    }

    /// What was odd about the file, though it could be read.
    pub fn warnings(&self) -> &[String] {
        match self {
            Self::Audio(audio) => &audio.warnings,
            Self::Matrix(_) => &[],
        }
    }

    /// Refuses NaN, infinite and enormous values.
    pub fn check_values(&self) -> Result<(), Fault> {
        match self {
            Self::Audio(audio) => Fault::check_values(&audio.samples),
            Self::Matrix(frames) => Fault::check_values(frames.as_slice()),
        }
    }

    /// The static features and the measures. `seed` decides the dither.
    pub fn analyze(&self, extractor: &Extractor, settings: &Settings, seed: u64) -> Result<Analysis, Fault> {
        self.check_values()?;
        let mut measures = Measures::default();
        let features = match self {
            Self::Matrix(frames) => StaticFeatures::from_frames(frames.clone(), settings),
            Self::Audio(audio) => {
                // Resampling would round off the clipped peaks.
                measures.clipping = Some(clipped_share(&audio.samples));
                let mut audio = Cow::Borrowed(audio);
                if audio.rate != settings.sample_rate {
                    audio = Cow::Owned(audio.resampled(settings.sample_rate)?);
                }
                let quality = SoundQuality::measure(&audio.samples, audio.rate);
                measures.snr_db = quality.map(|quality| quality.snr);
                measures.bandwidth_hz = quality.map(|quality| quality.bandwidth);
                measures.variation_db = quality.map(|quality| quality.variation);
                extractor.compute(&audio.samples, seed)
            }
        };
        // The adaptive VAD also finds no speech in a recording that is neither silent nor short.
        let is_audible = settings.vad.kind == VadKind::Adaptive && measures.snr_db.is_some();
        let is_long = features.voiced.len() as f64 >= settings.frames_per_second();
        match Fault::check_speech(&features) {
            Err(Fault::Silent | Fault::TooShort) if is_audible && is_long => Err(Fault::Steady),
            checked => checked.map(|()| Analysis { features, measures }),
        }
    }

    /// The content as an imported embedding of `dim` values, stored as a row or as a column.
    pub fn vector(&self, dim: usize) -> Result<Vec<f32>, Fault> {
        let problem = match self {
            Self::Matrix(matrix) if matrix.rows().min(matrix.cols()) == 1 && matrix.as_slice().len() == dim => {
                Fault::check_values(matrix.as_slice())?;
                return Ok(matrix.as_slice().to_vec());
            }
            Self::Matrix(matrix) if matrix.rows() == 1 => format!("it has {} dimensions", matrix.cols()),
            Self::Matrix(matrix) => format!("it is a matrix of {} × {}", matrix.rows(), matrix.cols()),
            Self::Audio(_) => "it is audio".into(),
        };
        let help = "use embeddings from the extractor that the model was trained on";
        Err(anyhow!("{problem}, and the model takes embeddings of {dim} dimensions\n  help: {help}").into())
    }
}
