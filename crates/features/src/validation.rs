//! The checks of a recipe's `[features]` table.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::mel::Filterbank;
use crate::{Kind, Normalization, Settings};

/// Settings that cannot work.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One key has an impossible value.
    #[error("`{key}` {problem}\n  help: {remedy}")]
    Setting {
        /// The key, within the `[features]` table.
        key: &'static str,
        /// What is wrong with its value.
        problem: String,
        /// How to go on.
        remedy: String,
    },
}

impl Settings {
    /// Checks every key, and that the keys agree.
    pub fn validate(&self) -> Result<(), Error> {
        within("sample_rate", self.sample_rate, 4000..=192_000)?;
        within("frame_length_ms", self.frame_length_ms, 5.0..=200.0)?;
        within("frame_shift_ms", self.frame_shift_ms, 1.0..=200.0)?;
        within("mel_bins", self.mel_bins, 3..=512)?;
        within("preemphasis", self.preemphasis, 0.0..=1.0)?;
        within("dither", self.dither, 0.0..=1000.0)?;
        within("vad.threshold", self.vad.threshold, -1000.0..=1000.0)?;
        within("vad.mean_scale", self.vad.mean_scale, 0.0..=10.0)?;
        within("vad.rise", self.vad.rise, 0.0..=0.9)?;
        within("vad.context", self.vad.context, 0..=1000)?;
        within("vad.proportion", self.vad.proportion, 0.001..=1.0)?;
        within("deltas", self.deltas, 0..=4)?;
        within("delta_window", self.delta_window, 1..=50)?;
        // Warping compares each frame with its whole window, whereas a running mean costs the same at any length.
        let longest_window = if self.normalization == Normalization::Warp { 10_000 } else { 1_000_000 };
        within("normalization_window", self.normalization_window, 2..=longest_window)?;
        if self.lifter != 0.0 {
            within("lifter", self.lifter, 1.0..=1000.0)?;
        }
        if self.kind == Kind::Mfcc && !(1..=self.mel_bins).contains(&self.cepstra) {
            let remedy = format!("set it between 1 and `mel_bins`, which is {}", self.mel_bins);
            return Err(Error::Setting { key: "cepstra", problem: format!("is {}", self.cepstra), remedy });
        }
        self.validate_band()
    }

    fn validate_band(&self) -> Result<(), Error> {
        let nyquist = self.nyquist();
        within("low_frequency", self.low_frequency, 0.0..=nyquist)?;
        let edge = self.upper_edge();
        if !(edge > self.low_frequency && edge <= nyquist) {
            return Err(Error::Setting {
                key: "high_frequency",
                problem: format!("puts the filters' upper edge at {edge} Hz"),
                remedy: format!(
                    "keep it above `low_frequency` ({} Hz) and at most half of `sample_rate` ({nyquist} Hz)",
                    self.low_frequency
                ),
            });
        }
        if Filterbank::new(self).has_empty_filter() {
            return Err(Error::Setting {
                key: "mel_bins",
                problem: format!("is {}, which leaves a filter between two points of the spectrum", self.mel_bins),
                remedy: "lower it, widen the band, or raise `frame_length_ms`".into(),
            });
        }
        Ok(())
    }
}

fn within<T: PartialOrd + Display>(key: &'static str, value: T, range: RangeInclusive<T>) -> Result<(), Error> {
    if range.contains(&value) {
        return Ok(());
    }
    let remedy = format!("set it between {} and {}", range.start(), range.end());
    Err(Error::Setting { key, problem: format!("is {value}"), remedy })
}
