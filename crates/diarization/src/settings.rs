//! The recipe's `[diarization]` table, and what is known of the number of speakers.

use serde::{Deserialize, Serialize};

use crate::{Error, MOST_SPEAKERS, require};

/// How a recording is cut into windows, and how those are clustered. The defaults are VBx's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The seconds of speech in a window.
    pub window: f64,
    /// The seconds of speech from one window to the next.
    pub shift: f64,
    /// A longer pause, in seconds, ends a turn. No window reaches across it.
    pub longest_pause: f64,
    /// `Fa`, the weight of each window's evidence. It is below 1 because windows overlap.
    pub fa: f64,
    /// `Fb`, the weight of the speakers' prior. A larger one gives fewer speakers.
    pub fb: f64,
    /// `P_loop`, the probability that the next window keeps the speaker without a new draw.
    pub loop_probability: f64,
    /// The most iterations of VBx.
    pub iterations: usize,
    /// How firmly VBx starts from the agglomerative clusters.
    pub smoothing: f64,
    /// Is added to the cosine at which agglomerative clustering stops.
    pub threshold_offset: f64,
    /// The share of a recording's mean that is subtracted from its windows. A channel shifts all the speakers alike, and
    /// VBx would otherwise find fewer of them, since its prior charges each one for that shift.
    pub recentering: f64,
    /// Whether speakers merge after VBx while that raises its bound. VBx alone often leaves one speaker in two.
    pub merge: bool,
    /// When clusters merge, none counts for more than so many seconds. A voice drifts, so without this limit a long
    /// recording has enough evidence to leave one speaker in two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saturation: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            window: 1.44,
            shift: 0.24,
            longest_pause: 0.5,
            fa: 0.3,
            fb: 17.0,
            loop_probability: 0.99,
            iterations: 40,
            smoothing: 5.0,
            threshold_offset: -0.015,
            recentering: 0.0,
            merge: false,
            saturation: None,
        }
    }
}

impl Settings {
    /// Checks that every value is in range.
    pub fn validate(&self) -> Result<(), Error> {
        require((0.1..=30.0).contains(&self.window), "window", "from 0.1 to 30 seconds")?;
        require((0.05..=self.window).contains(&self.shift), "shift", "from 0.05 seconds to `window`")?;
        require((0.0..=60.0).contains(&self.longest_pause), "longest_pause", "from 0 to 60 seconds")?;
        require((1e-4..=100.0).contains(&self.fa), "fa", "from 0.0001 to 100")?;
        require((1e-4..=1e4).contains(&self.fb), "fb", "from 0.0001 to 10000")?;
        require((0.0..=0.999_999).contains(&self.loop_probability), "loop_probability", "from 0 to 0.999999")?;
        require(self.iterations <= 1000, "iterations", "at most 1000")?;
        require((0.1..=100.0).contains(&self.smoothing), "smoothing", "from 0.1 to 100")?;
        require(
            self.saturation.is_none_or(|seconds| (1.0..=1e6).contains(&seconds)),
            "saturation",
            "at least 1 second",
        )?;
        require((0.0..=1.0).contains(&self.recentering), "recentering", "from 0 to 1")?;
        require((-2.0..=2.0).contains(&self.threshold_offset), "threshold_offset", "from -2 to 2")
    }

    /// The same settings with only those that decide the windows. The others have their defaults.
    #[doc(hidden)]
    pub fn of_windows(&self) -> Self {
        Self { window: self.window, shift: self.shift, longest_pause: self.longest_pause, ..Self::default() }
    }
}

/// The least and the most speakers that a recording may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpeakerCount {
    least: usize,
    most: usize,
}

impl SpeakerCount {
    /// Any number.
    pub const UNKNOWN: Self = Self { least: 1, most: MOST_SPEAKERS };

    /// From `least` to `most`. Either may be unknown.
    pub fn between(least: Option<usize>, most: Option<usize>) -> Result<Self, Error> {
        let least = least.unwrap_or(Self::UNKNOWN.least);
        let most = most.unwrap_or(Self::UNKNOWN.most);
        if 1 <= least && least <= most && most <= MOST_SPEAKERS {
            Ok(Self { least, most })
        } else {
            Err(Error::SpeakerCount)
        }
    }

    /// The least.
    pub fn least(self) -> usize {
        self.least
    }

    /// The most.
    pub fn most(self) -> usize {
        self.most
    }
}
