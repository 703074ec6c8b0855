//! A channel that passes one band of frequencies.

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::Amount;
use super::{Effect, InvalidSimulation, Sounds, Validity, filter};
use crate::{Audio, Error, RATES, Result};

/// The filter's two edges would overlap in a narrower band.
const NARROWEST_HERTZ: f64 = 100.0;
const HIGHEST_HERTZ: f64 = *RATES.end() as f64 / 2.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Band {
    probability: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    low: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    high: Option<Amount>,
}

impl Default for Band {
    fn default() -> Self {
        Self { probability: 1.0, low: None, high: None }
    }
}

impl Band {
    fn low(&self) -> Amount {
        self.low.unwrap_or(Amount::Fixed(0.0))
    }

    fn high(&self) -> Amount {
        self.high.unwrap_or(Amount::Fixed(HIGHEST_HERTZ))
    }
}

impl Effect for Band {
    fn probability(&self) -> f64 {
        self.probability
    }

    fn validate(&self) -> Validity {
        if self.low.is_none() && self.high.is_none() {
            let remedy = "give `low`, `high` or both, such as `low = 300` and `high = 3400`";
            return Err(InvalidSimulation::new("high", "is missing, and so is `low`", remedy));
        }
        self.low().check("low", 0.0..=HIGHEST_HERTZ, "hertz")?;
        self.high().check("high", NARROWEST_HERTZ..=HIGHEST_HERTZ, "hertz")?;
        if self.low().max() + NARROWEST_HERTZ > self.high().min() {
            let problem = format!("is {}, and `high` is {}", self.low(), self.high());
            let remedy = format!("keep `low` at least {NARROWEST_HERTZ} Hz below `high`");
            return Err(InvalidSimulation::new("low", problem, remedy));
        }
        Ok(())
    }

    fn apply(&self, audio: &mut Audio, random: &mut Stream, _: &dyn Sounds) -> Result<()> {
        let nyquist = f64::from(audio.rate) / 2.0;
        if self.low().max() >= nyquist {
            let what = format!("the simulation's `band.low` is {}, and the audio ends at {nyquist} Hz", self.low());
            return Err(Error::new(what).help("keep `band.low` below half the sample rate"));
        }
        let pass_band = self.low().draw(random)..=self.high().draw(random);
        let gain = |hertz| if pass_band.contains(&hertz) { 1.0 } else { 0.0 };
        audio.samples = filter::shape(&audio.samples, audio.rate, gain);
        Ok(())
    }
}
