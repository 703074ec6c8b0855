//! Warnings about audio that could be read.

use std::collections::HashSet;
use std::sync::Mutex;

use crate::recording::Recording;

/// Tells what was odd about each file, and says once for each rate that audio is resampled.
pub struct AudioWarnings {
    wanted: Option<u32>,
    seen: Mutex<HashSet<u32>>,
}

impl AudioWarnings {
    /// `wanted` is the rate of the model, if it takes audio.
    pub fn new(wanted: Option<u32>) -> Self {
        Self { wanted, seen: Mutex::default() }
    }

    /// The warnings about one recording.
    pub fn about(&self, recording: &Recording) -> Vec<String> {
        let of_file = recording.warnings().iter().map(|warning| format!("{}: {warning}", recording.name()));
        of_file.chain(self.about_rate(recording)).collect()
    }

    fn about_rate(&self, recording: &Recording) -> Option<String> {
        let rate = recording.sample_rate()?;
        let wanted = self.wanted?;
        if rate == wanted || !self.seen.lock().is_ok_and(|mut seen| seen.insert(rate)) {
            return None;
        }
        let mut message =
            format!("{} has a sample rate of {rate} Hz, and is resampled to {wanted} Hz", recording.name());
        if rate < wanted {
            message += &format!(
                "\n  help: it has no sound above {} Hz, so its scores are unreliable unless the model has seen such audio; \
                 train the recipe `robust`, or with `features.sample_rate = {rate}`",
                rate / 2
            );
        }
        Some(message)
    }
}
