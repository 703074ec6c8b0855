//! The uneven response of a microphone.

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::Amount;
use super::curve::Curve;
use super::power::{amplitude, energy, set_energy};
use super::{Effect, Sounds, Validity, filter};
use crate::{Audio, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Color {
    probability: f64,
    /// How far the response goes above and below its middle.
    db: Amount,
}

impl Default for Color {
    fn default() -> Self {
        Self { probability: 1.0, db: Amount::Range { min: 2.0, max: 10.0 } }
    }
}

impl Effect for Color {
    fn probability(&self) -> f64 {
        self.probability
    }

    fn validate(&self) -> Validity {
        self.db.check("db", 0.0..=30.0, "decibels")
    }

    fn apply(&self, audio: &mut Audio, random: &mut Stream, _: &dyn Sounds) -> Result<()> {
        let depth = self.db.draw(random);
        let curve = Curve::random(random);
        let energy = energy(&audio.samples);
        audio.samples = filter::shape(&audio.samples, audio.rate, |hertz| amplitude(depth * curve.at(hertz)));
        set_energy(&mut audio.samples, energy);
        Ok(())
    }
}
