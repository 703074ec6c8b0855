//! Added noise.

mod generated;
mod recorded;

use std::path::PathBuf;

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::{Amount, index_below};
use super::power::{add, amplitude, energy, set_energy};
use super::{Effect, InvalidSimulation, Pool, Sounds, Validity};
use crate::{Audio, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Noise {
    probability: f64,
    snr: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    kinds: Option<Vec<Kind>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) folder: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    White,
    Pink,
    Brown,
    Colored,
    Fluctuating,
    Hum,
    Babble,
    Folder,
}

impl Default for Noise {
    fn default() -> Self {
        Self { probability: 1.0, snr: Amount::Range { min: 5.0, max: 20.0 }, kinds: None, folder: None }
    }
}

impl Noise {
    fn kinds(&self) -> &[Kind] {
        match (&self.kinds, &self.folder) {
            (Some(kinds), _) => kinds,
            (None, Some(_)) => &[Kind::Folder],
            (None, None) => &[Kind::White, Kind::Pink, Kind::Brown, Kind::Colored, Kind::Fluctuating, Kind::Hum],
        }
    }

    pub(super) fn needs_babble(&self) -> bool {
        self.kinds().contains(&Kind::Babble)
    }
}

impl Effect for Noise {
    fn probability(&self) -> f64 {
        self.probability
    }

    fn validate(&self) -> Validity {
        self.snr.check("snr", -30.0..=100.0, "decibels")?;
        if self.kinds().is_empty() {
            return Err(InvalidSimulation::new("kinds", "is empty", "name at least one kind, such as \"pink\""));
        }
        let uses_folder = self.kinds().contains(&Kind::Folder);
        if uses_folder && self.folder.is_none() {
            let remedy = "set `folder` to a folder of noise files";
            return Err(InvalidSimulation::new("kinds", "has \"folder\", but no folder is named", remedy));
        }
        if !uses_folder && self.folder.is_some() {
            let remedy = "add \"folder\" to `kinds`, or remove `folder`";
            return Err(InvalidSimulation::new("folder", "would not be used", remedy));
        }
        Ok(())
    }

    fn apply(&self, audio: &mut Audio, random: &mut Stream, sounds: &dyn Sounds) -> Result<()> {
        let length = audio.samples.len();
        let rate = audio.rate;
        let snr = self.snr.draw(random);
        let mut noise = match self.kinds()[index_below(random, self.kinds().len())] {
            Kind::White => generated::white(length, random),
            Kind::Pink => generated::power_law(1.0, length, rate, random),
            Kind::Brown => generated::power_law(2.0, length, rate, random),
            Kind::Colored => generated::colored(length, rate, random),
            Kind::Fluctuating => generated::fluctuating(length, rate, random),
            Kind::Hum => generated::hum(length, rate, random),
            Kind::Babble => recorded::babble(sounds, length, rate, random)?,
            Kind::Folder => recorded::excerpt(sounds, Pool::Noise, length, rate, random)?,
        };
        set_energy(&mut noise, energy(&audio.samples) / amplitude(snr).powi(2));
        add(&mut audio.samples, &noise);
        Ok(())
    }
}
