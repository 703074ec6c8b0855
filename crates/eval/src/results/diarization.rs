//! The figures of diarization.

use std::collections::BTreeMap;

use ivlab_diarization::Settings;
use ivlab_diarization::metrics::{Errors, Rules};
use serde::{Deserialize, Serialize};

use super::Difference;

/// The names that [`DiarizationResult::figure`] knows.
pub const DIARIZATION_FIGURES: &[&str] = &["der", "missed", "false_alarm", "confusion", "jer", "count_accuracy"];

/// The error rates of one recording or of several. The first four are fractions of the speech.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DiarizationFigures {
    /// The diarization error rate, which is the sum of the next three.
    pub der: f64,
    /// Speech that was missed.
    pub missed: f64,
    /// Speech that was found where there is none.
    pub false_alarm: f64,
    /// Speech that was given to the wrong speaker.
    pub confusion: f64,
    /// The Jaccard error rate.
    pub jer: f64,
    /// The reference's speech that was scored, summed over its speakers.
    pub speech_seconds: f64,
    /// The speakers in the reference.
    pub reference_speakers: usize,
    /// The speakers that were found.
    pub hypothesis_speakers: usize,
}

impl DiarizationFigures {
    /// The rates of these errors.
    pub fn new(errors: Errors) -> Self {
        Self {
            der: errors.der(),
            missed: errors.rate(errors.missed),
            false_alarm: errors.rate(errors.false_alarm),
            confusion: errors.rate(errors.confused),
            jer: errors.jer(),
            speech_seconds: errors.speech,
            reference_speakers: errors.reference_speakers,
            hypothesis_speakers: errors.hypothesis_speakers,
        }
    }
}

/// The figures of one recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RecordingResult {
    /// Its id.
    pub id: String,
    /// They sit beside `id` in the file.
    #[serde(flatten)]
    pub figures: DiarizationFigures,
}

impl RecordingResult {
    /// One for each id.
    pub fn all(recordings: &BTreeMap<String, Errors>) -> Vec<Self> {
        recordings
            .iter()
            .map(|(id, &errors)| Self { id: id.clone(), figures: DiarizationFigures::new(errors) })
            .collect()
    }
}

/// One system's diarization of the test recordings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DiarizationResult {
    /// The variant.
    pub variant: String,
    /// The system.
    pub name: String,
    /// The figures of all recordings together, which sit beside `name` in the file.
    #[serde(flatten)]
    pub figures: DiarizationFigures,
    /// The interval of the DER, from resamples of the recordings.
    pub der_interval: Option<[f64; 2]>,
    /// The share of the recordings in which the number of speakers is right.
    pub count_accuracy: f64,
    /// The DER minus that of the primary system, or of the same system in the base variant.
    pub der_difference: Option<Difference>,
    /// Whether the recordings are conversations that were joined from single speakers' utterances.
    pub joined: bool,
    /// Whether the system was told where the reference has speech.
    pub reference_speech: bool,
    /// Which time was scored.
    pub rules: Rules,
    /// The settings that it ran with.
    pub settings: Settings,
    /// Its DER on the recordings that chose those settings, if they were chosen.
    pub tuning_der: Option<f64>,
    /// The figures of each recording.
    pub recordings: Vec<RecordingResult>,
}

impl DiarizationResult {
    /// The figure of one of the [`DIARIZATION_FIGURES`].
    pub fn figure(&self, name: &str) -> Option<f64> {
        let DiarizationFigures { der, missed, false_alarm, confusion, jer, .. } = self.figures;
        let values = [der, missed, false_alarm, confusion, jer, self.count_accuracy];
        DIARIZATION_FIGURES.iter().position(|&known| known == name).map(|place| values[place])
    }
}
