//! A random span of the recording.

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::{Amount, index_below};
use super::{Effect, Sounds, Validity};
use crate::{Audio, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Crop {
    probability: f64,
    seconds: Amount,
}

impl Default for Crop {
    fn default() -> Self {
        Self { probability: 1.0, seconds: Amount::Range { min: 2.0, max: 8.0 } }
    }
}

impl Crop {
    pub(super) fn longest_seconds(&self) -> Option<f64> {
        (self.probability == 1.0).then(|| self.seconds.max())
    }
}

impl Effect for Crop {
    fn probability(&self) -> f64 {
        self.probability
    }

    fn validate(&self) -> Validity {
        self.seconds.check("seconds", 0.01..=86_400.0, "seconds")
    }

    fn apply(&self, audio: &mut Audio, random: &mut Stream, _: &dyn Sounds) -> Result<()> {
        let length = (self.seconds.draw(random) * f64::from(audio.rate)).round() as usize;
        if length < audio.samples.len() {
            let start = index_below(random, audio.samples.len() - length + 1);
            audio.samples = audio.samples[start..start + length].to_vec();
        }
        Ok(())
    }
}
