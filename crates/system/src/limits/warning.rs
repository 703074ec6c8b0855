//! How far outside a range an input may lie, and what is said when it lies further.

use std::fmt;

use crate::measures::Measure;

// The margins allow for new speakers and microphones, which reach a little beyond any finite set of recordings.
const DURATION_FACTOR: f64 = 0.7;
const SNR_MARGIN: f64 = 3.0;
const BANDWIDTH_FACTOR: f64 = 0.85;
const CLIPPING_MARGIN: f64 = 0.01;
/// As a share of the range's width.
const FIT_MARGIN: f64 = 0.25;
const DISTANCE_FACTOR: f64 = 1.3;
const ENROLLMENT_FACTOR: usize = 2;

/// At this SNR in decibels, the sound rises too little above its background to be speech.
const STEADY_SNR: f64 = 0.0;
/// Noise whose level changes varies by less than this many decibels, and speech in loud noise by more.
const STEADY_VARIATION: f64 = 3.6;

/// The way in which an input lies outside what a model has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum WarningKind {
    /// A steady sound, such as noise or hum.
    NotSpeech,
    /// Too little speech.
    Short,
    /// A lower signal-to-noise ratio.
    Noisy,
    /// A narrower or a wider band.
    Bandwidth,
    /// More clipping.
    Clipped,
    /// Frames to which the UBM gives an unusual likelihood.
    Misfit,
    /// An embedding far from the training ones.
    UnusualEmbedding,
    /// More enrolment recordings.
    ManyRecordings,
    /// Two sides that are each within the range, and were not paired in the calibration.
    UnusualPair,
}

impl WarningKind {
    /// A few words for it, such as "too short".
    pub fn describe(self) -> &'static str {
        match self {
            Self::NotSpeech => "not speech",
            Self::Short => "too short",
            Self::Noisy => "too noisy",
            Self::Bandwidth => "another bandwidth",
            Self::Clipped => "clipped",
            Self::Misfit => "a sound unlike the training speech",
            Self::UnusualEmbedding => "an embedding unlike the training ones",
            Self::ManyRecordings => "too many enrolment recordings",
            Self::UnusualPair => "another pair of conditions",
        }
    }
}

/// A reason not to rely on a score. It prints as one line.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    kind: WarningKind,
    detail: String,
}

impl Warning {
    /// What it is about.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    pub(super) fn of_measure(measure: Measure, value: f64, [least, greatest]: [f64; 2]) -> Option<Self> {
        let fit_margin = FIT_MARGIN * (greatest - least);
        let not_speech =
            || (WarningKind::NotSpeech, "its sound is steady, like noise or hum, or the speech is buried".into());
        let (kind, detail) = match measure {
            Measure::Duration if value < DURATION_FACTOR * least => (
                WarningKind::Short,
                format!("it has {value:.2} s of speech, and the model has seen {least:.2} s or more"),
            ),
            Measure::Snr if value < STEADY_SNR.min(least - SNR_MARGIN) => not_speech(),
            Measure::Variation if value < STEADY_VARIATION.min(least) => not_speech(),
            Measure::Snr if value < least - SNR_MARGIN => (
                WarningKind::Noisy,
                format!("its signal-to-noise ratio is {value:.0} dB, and the model has seen {least:.0} dB or more"),
            ),
            Measure::Bandwidth if value < BANDWIDTH_FACTOR * least || BANDWIDTH_FACTOR * value > greatest => (
                WarningKind::Bandwidth,
                format!("its speech reaches {value:.0} Hz, and the model has seen {least:.0} to {greatest:.0} Hz"),
            ),
            Measure::Clipping if value > greatest + CLIPPING_MARGIN => (
                WarningKind::Clipped,
                format!(
                    "{:.1}% of its samples are at the peak, and the model has seen up to {:.1}%",
                    100.0 * value,
                    100.0 * greatest
                ),
            ),
            Measure::Fit if value < least - fit_margin || value > greatest + fit_margin => (
                WarningKind::Misfit,
                format!("its log-likelihood is {value:.1} a frame, and the model has seen {least:.1} to {greatest:.1}"),
            ),
            _ => return None,
        };
        Some(Self { kind, detail })
    }

    pub(super) fn of_distance(distance: f64, greatest: f64) -> Option<Self> {
        let detail =
            format!("it lies {distance:.1} standard deviations from their mean, and they lie within {greatest:.1}");
        (distance > DISTANCE_FACTOR * greatest).then_some(Self { kind: WarningKind::UnusualEmbedding, detail })
    }

    pub(crate) fn of_pair() -> Self {
        let detail = "the calibration has recordings like each side, but no trials between two such sides".into();
        Self { kind: WarningKind::UnusualPair, detail }
    }

    pub(super) fn of_enrollment(recordings: usize, most: usize) -> Option<Self> {
        let detail = format!("there are {recordings}, and the model has seen speakers with up to {most}");
        (recordings > most.saturating_mul(ENROLLMENT_FACTOR))
            .then_some(Self { kind: WarningKind::ManyRecordings, detail })
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.kind.describe(), self.detail)
    }
}
