//! The `[features]` table of a recipe.

use serde::{Deserialize, Serialize};

/// The kind of static feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// Mel-frequency cepstral coefficients.
    #[default]
    Mfcc,
    /// The logarithms of the mel filters' energies; Kaldi's "fbank".
    LogMel,
}

/// The taper applied to a frame before its Fourier transform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Window {
    /// Hann's window to the power 0.85.
    #[default]
    Povey,
    /// `0.54 − 0.46 cos θ`
    Hamming,
    /// `0.5 − 0.5 cos θ`; Kaldi's "hanning".
    #[serde(alias = "hanning")]
    Hann,
    /// `0.42 − 0.5 cos θ + 0.08 cos 2θ`
    Blackman,
    /// No taper.
    Rectangular,
}

/// How each column is normalised, to remove the effect of the recording's channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Normalization {
    /// Not at all.
    None,
    /// By the mean of the whole utterance.
    Utterance,
    /// By the mean of a window centred on the frame.
    #[default]
    Sliding,
    /// By mapping its rank in that window to a standard normal quantile (Pelecanos and Sridharan, 2001).
    Warp,
}

/// How the VAD tells that a frame is loud.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum VadKind {
    /// By a bound on its energy, as in Kaldi. That depends on the recording's gain, and takes loud noise for speech.
    #[default]
    Energy,
    /// By how far it rises above the recording's own background, whatever the gain. Steady noise never does.
    Adaptive,
}

/// Voice activity detection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Vad {
    /// Whether to drop quiet frames.
    pub enabled: bool,
    /// How it tells that a frame is loud.
    pub kind: VadKind,
    /// For `adaptive`: a frame is loud above this share of the way from the background to the loudest speech, in dB.
    pub rise: f64,
    /// For `energy`: a frame is loud if its log energy exceeds `threshold + mean_scale · mean log energy`.
    pub threshold: f64,
    /// The weight of the recording's mean log energy in that bound.
    pub mean_scale: f64,
    /// Frames on each side that vote on a frame.
    pub context: usize,
    /// The fraction of the voting frames that must be loud.
    pub proportion: f64,
}

impl Default for Vad {
    fn default() -> Self {
        Self {
            enabled: true,
            kind: VadKind::Energy,
            rise: 0.2,
            threshold: 5.5,
            mean_scale: 0.5,
            context: 0,
            proportion: 0.6,
        }
    }
}

/// The whole front end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The kind of static feature.
    pub kind: Kind,
    /// The sample rate that the front end expects, in hertz.
    pub sample_rate: u32,
    /// The length of a frame.
    pub frame_length_ms: f64,
    /// The step from one frame to the next.
    pub frame_shift_ms: f64,
    /// The number of triangular filters.
    pub mel_bins: usize,
    /// The number of cepstral coefficients, counting the zeroth. MFCC only.
    pub cepstra: usize,
    /// The lower edge of the filters, in hertz.
    pub low_frequency: f64,
    /// Their upper edge, in hertz; zero or less is an offset from the Nyquist frequency.
    pub high_frequency: f64,
    /// Whether column 0 is the frame's log energy: in place of the zeroth cepstrum, or before the log-mel values.
    pub use_energy: bool,
    /// `α` in `x[n] − α x[n−1]`.
    pub preemphasis: f64,
    /// `Q` in the weight `1 + (Q/2) sin(πk/Q)` of cepstrum `k`; zero for none. MFCC only.
    pub lifter: f64,
    /// The taper of a frame.
    pub window: Window,
    /// Whether to keep only frames that fit inside the recording, rather than mirror its ends.
    pub snip_edges: bool,
    /// The standard deviation of added noise, in steps of a 16-bit sample.
    pub dither: f64,
    /// Which frames count as speech.
    pub vad: Vad,
    /// Whether every recording's speech is brought to the same level, so that its gain does not matter.
    pub normalize_level: bool,
    /// The highest order of time derivative; zero for none.
    pub deltas: usize,
    /// Frames on each side of the regression that gives a derivative.
    pub delta_window: usize,
    /// How each column is normalised, to remove the effect of the recording's channel.
    pub normalization: Normalization,
    /// Whether `utterance` and `sliding` normalisation also divide by the standard deviation.
    pub normalize_variance: bool,
    /// Frames in the window of `sliding` and `warp`.
    pub normalization_window: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            kind: Kind::Mfcc,
            sample_rate: 16_000,
            frame_length_ms: 25.0,
            frame_shift_ms: 10.0,
            mel_bins: 30,
            cepstra: 24,
            low_frequency: 20.0,
            high_frequency: -400.0,
            use_energy: true,
            preemphasis: 0.97,
            lifter: 22.0,
            window: Window::Povey,
            snip_edges: false,
            dither: 1.0,
            vad: Vad::default(),
            normalize_level: false,
            deltas: 2,
            delta_window: 3,
            normalization: Normalization::Sliding,
            normalize_variance: false,
            normalization_window: 300,
        }
    }
}

impl Settings {
    /// The same settings for another sample rate, in hertz.
    pub fn with_sample_rate(self, sample_rate: u32) -> Self {
        Self { sample_rate, ..self }
    }

    /// The settings that decide the static features. The keys of [`finish`](crate::StaticFeatures::finish) are set to
    /// their defaults.
    pub fn static_part(&self) -> Self {
        let Self { deltas, delta_window, normalization, normalize_variance, normalization_window, .. } =
            Self::default();
        Self { deltas, delta_window, normalization, normalize_variance, normalization_window, ..self.clone() }
    }

    /// The number of values in a static frame.
    pub fn static_dim(&self) -> usize {
        match self.kind {
            Kind::Mfcc => self.cepstra,
            Kind::LogMel => self.mel_bins + usize::from(self.use_energy),
        }
    }

    /// The number of values in a finished frame, given that of a static one.
    pub fn dim(&self, static_dim: usize) -> usize {
        static_dim * (self.deltas + 1)
    }

    /// The frame rate, after the shift is rounded down to whole samples.
    pub fn frames_per_second(&self) -> f64 {
        f64::from(self.sample_rate) / self.frame_shift() as f64
    }

    /// In samples.
    pub(crate) fn frame_length(&self) -> usize {
        (f64::from(self.sample_rate) * self.frame_length_ms / 1000.0) as usize
    }

    /// In samples.
    pub(crate) fn frame_shift(&self) -> usize {
        (f64::from(self.sample_rate) * self.frame_shift_ms / 1000.0) as usize
    }

    pub(crate) fn fft_length(&self) -> usize {
        self.frame_length().next_power_of_two()
    }

    /// The frequency in hertz at which the highest filter ends.
    pub fn upper_edge(&self) -> f64 {
        if self.high_frequency > 0.0 { self.high_frequency } else { self.nyquist() + self.high_frequency }
    }

    pub(crate) fn nyquist(&self) -> f64 {
        f64::from(self.sample_rate) / 2.0
    }
}
