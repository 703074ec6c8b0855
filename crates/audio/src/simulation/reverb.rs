//! Reverberation, from a simulated room or from the user's impulse responses.

use std::path::PathBuf;

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::Amount;
use super::power::{energy, set_energy};
use super::{Effect, InvalidSimulation, Pool, Sounds, Validity, filter, room, sounds};
use crate::{Audio, Result};

const DEFAULT_RT60: Amount = Amount::Range { min: 0.15, max: 0.9 };
const DEFAULT_DIRECT_RATIO: Amount = Amount::Range { min: -5.0, max: 12.0 };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Reverb {
    probability: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    rt60: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    direct_ratio: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) folder: Option<PathBuf>,
}

impl Default for Reverb {
    fn default() -> Self {
        Self { probability: 1.0, rt60: None, direct_ratio: None, folder: None }
    }
}

impl Reverb {
    fn rt60(&self) -> Amount {
        self.rt60.unwrap_or(DEFAULT_RT60)
    }

    fn direct_ratio(&self) -> Amount {
        self.direct_ratio.unwrap_or(DEFAULT_DIRECT_RATIO)
    }
}

impl Effect for Reverb {
    fn probability(&self) -> f64 {
        self.probability
    }

    fn validate(&self) -> Validity {
        for (key, amount) in [("rt60", self.rt60), ("direct_ratio", self.direct_ratio)] {
            if amount.is_some() && self.folder.is_some() {
                let remedy = format!("remove `{key}` to use the folder's rooms, or `folder` to simulate rooms");
                return Err(InvalidSimulation::new(key, "does not apply to the rooms in `folder`", remedy));
            }
        }
        self.rt60().check("rt60", 0.05..=10.0, "seconds")?;
        self.direct_ratio().check("direct_ratio", -30.0..=60.0, "decibels")
    }

    fn apply(&self, audio: &mut Audio, random: &mut Stream, sounds: &dyn Sounds) -> Result<()> {
        let (mut response, direct) = if self.folder.is_some() {
            let measured = sounds::draw(sounds, Pool::Rooms, audio.rate, random)?;
            (measured.samples.clone(), direct_path(&measured.samples))
        } else {
            let rt60 = self.rt60().draw(random);
            let direct_ratio = self.direct_ratio().draw(random);
            (room::impulse_response(rt60, direct_ratio, audio.rate, random), 0)
        };
        // A file may have any scale, and an extreme one would leave the range of f32.
        set_energy(&mut response, 1.0);
        let energy = energy(&audio.samples);
        audio.samples = filter::convolve(&audio.samples, &response, direct);
        set_energy(&mut audio.samples, energy);
        Ok(())
    }
}

/// The first tap that reaches half of the largest. The largest itself may be a reflection.
fn direct_path(response: &[f32]) -> usize {
    let peak = response.iter().map(|tap| tap.abs()).fold(0.0, f32::max);
    response.iter().position(|tap| tap.abs() >= 0.5 * peak).unwrap_or(0)
}
