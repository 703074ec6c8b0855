//! A change of level.

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::Amount;
use super::power::{amplitude, scale};
use super::{Effect, Sounds, Validity};
use crate::{Audio, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Level {
    probability: f64,
    /// The gain.
    db: Amount,
}

impl Default for Level {
    fn default() -> Self {
        Self { probability: 1.0, db: Amount::Range { min: -20.0, max: 5.0 } }
    }
}

impl Effect for Level {
    fn probability(&self) -> f64 {
        self.probability
    }

    fn validate(&self) -> Validity {
        self.db.check("db", -80.0..=40.0, "a gain in decibels")
    }

    fn apply(&self, audio: &mut Audio, random: &mut Stream, _: &dyn Sounds) -> Result<()> {
        scale(&mut audio.samples, amplitude(self.db.draw(random)));
        Ok(())
    }
}
