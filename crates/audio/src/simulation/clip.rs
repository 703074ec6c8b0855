//! An overloaded input, which flattens the peaks.

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::Amount;
use super::{Effect, Sounds, Validity};
use crate::{Audio, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Clip {
    probability: f64,
    /// The share of the samples that are clipped.
    share: Amount,
}

impl Default for Clip {
    fn default() -> Self {
        Self { probability: 1.0, share: Amount::Range { min: 0.001, max: 0.05 } }
    }
}

impl Effect for Clip {
    fn probability(&self) -> f64 {
        self.probability
    }

    fn validate(&self) -> Validity {
        self.share.check("share", 0.0..=0.9, "a share of the samples")
    }

    fn apply(&self, audio: &mut Audio, random: &mut Stream, _: &dyn Sounds) -> Result<()> {
        // If zeros counted, a recording with long silences could be clipped at zero.
        let mut magnitudes: Vec<f32> = audio.samples.iter().map(|sample| sample.abs()).collect();
        magnitudes.retain(|&magnitude| magnitude > 0.0);
        let clipped = (self.share.draw(random) * magnitudes.len() as f64) as usize;
        if clipped == 0 {
            return Ok(());
        }
        let rank = magnitudes.len() - clipped;
        let (_, &mut limit, _) = magnitudes.select_nth_unstable_by(rank, f32::total_cmp);
        for sample in &mut audio.samples {
            *sample = sample.clamp(-limit, limit);
        }
        Ok(())
    }
}
