//! Simulated recording conditions: cropping, rooms, noise, microphones, telephone channels, level and clipping.
//!
//! A [`Simulation`] is read from a table of settings, which `docs/simulations.md` describes.
//!
//! ```
//! use ivlab_audio::Audio;
//! use ivlab_audio::simulation::{NoSounds, Simulation};
//!
//! let settings = "crop.seconds = 2\nnoise.snr = { min = 5, max = 20 }";
//! let simulation: Simulation = toml::from_str(settings).unwrap();
//! let clean = Audio::new(vec![0.1; 48_000], 16_000);
//! let noisy = simulation.apply(&clean, 7, &NoSounds)?;
//! assert_eq!(noisy.seconds(), 2.0);
//! # Ok::<(), ivlab_audio::Error>(())
//! ```

mod amount;
mod band;
mod clip;
mod codec;
mod color;
mod crop;
mod curve;
mod filter;
mod invalid;
mod level;
mod noise;
mod power;
mod reverb;
mod room;
mod sounds;
mod table;

use std::path::{Path, PathBuf};

use ivlab_math::random::{Stream, stream};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use self::amount::Amount;
use self::band::Band;
use self::clip::Clip;
use self::codec::Codec;
use self::color::Color;
use self::crop::Crop;
pub use self::invalid::InvalidSimulation;
use self::level::Level;
use self::noise::Noise;
use self::reverb::Reverb;
pub use self::sounds::{NoSounds, Pool, Sounds};
use crate::{Audio, Error, Result, check_rate};

/// A family of recording conditions. A seed picks one of them. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of effects, such as { noise = { snr = 10 } }")]
#[non_exhaustive]
pub struct Simulation {
    #[serde(deserialize_with = "table::only", skip_serializing_if = "Option::is_none")]
    crop: Option<Crop>,
    #[serde(deserialize_with = "table::only", skip_serializing_if = "Option::is_none")]
    reverb: Option<Reverb>,
    #[serde(deserialize_with = "table::only", skip_serializing_if = "Option::is_none")]
    noise: Option<Noise>,
    #[serde(deserialize_with = "table::only", skip_serializing_if = "Option::is_none")]
    color: Option<Color>,
    #[serde(deserialize_with = "table::only", skip_serializing_if = "Option::is_none")]
    band: Option<Band>,
    #[serde(deserialize_with = "table::only", skip_serializing_if = "Option::is_none")]
    codec: Option<Codec>,
    #[serde(deserialize_with = "table::only", skip_serializing_if = "Option::is_none")]
    level: Option<Level>,
    #[serde(deserialize_with = "table::only", skip_serializing_if = "Option::is_none")]
    clip: Option<Clip>,
}

/// One step on the way from the speaker to the file.
trait Effect {
    /// The share of the recordings that get the effect.
    fn probability(&self) -> f64;

    /// Checks the settings. A fault's key does not have the effect's name in it.
    fn validate(&self) -> Validity;

    /// Changes `audio`, which has at least one sample.
    fn apply(&self, audio: &mut Audio, random: &mut Stream, sounds: &dyn Sounds) -> Result<()>;
}

type Validity = std::result::Result<(), InvalidSimulation>;

impl Simulation {
    /// The effects that are present, with their keys, in the order in which they are applied.
    fn effects(&self) -> impl Iterator<Item = (&'static str, &dyn Effect)> {
        fn named<'a>(name: &'static str, effect: &'a Option<impl Effect>) -> Option<(&'static str, &'a dyn Effect)> {
            Some((name, effect.as_ref()?))
        }
        let effects = [
            named("crop", &self.crop),
            named("reverb", &self.reverb),
            named("noise", &self.noise),
            named("color", &self.color),
            named("band", &self.band),
            named("codec", &self.codec),
            named("level", &self.level),
            named("clip", &self.clip),
        ];
        effects.into_iter().flatten()
    }

    /// Finds the first setting that is out of range, or that contradicts another. It does not look into folders.
    pub fn validate(&self) -> std::result::Result<(), InvalidSimulation> {
        for (name, effect) in self.effects() {
            let probability = Amount::Fixed(effect.probability());
            probability.check("probability", 0.0..=1.0, "a share").map_err(|fault| fault.within(name))?;
            effect.validate().map_err(|fault| fault.within(name))?;
        }
        Ok(())
    }

    /// The recording under the conditions that `seed` picks. It keeps its rate, and its length unless it is cropped.
    pub fn apply(&self, audio: &Audio, seed: u64, sounds: &dyn Sounds) -> Result<Audio> {
        self.validate()?;
        check_rate(audio.rate)?;
        if !power::is_in_range(&audio.samples) {
            let what = "the audio has samples that are not finite, or are far beyond full scale";
            return Err(Error::new(what).help("repair the recording, or leave it out"));
        }
        let mut audio = Audio::new(audio.samples.clone(), audio.rate);
        if audio.samples.is_empty() {
            return Ok(audio);
        }
        for (name, effect) in self.effects() {
            // With a stream for each effect, a change to one effect leaves the draws of the others alone.
            let mut random = stream(seed, &format!("simulation.{name}"));
            if random.random::<f64>() < effect.probability() {
                effect.apply(&mut audio, &mut random, sounds)?;
            }
        }
        Ok(audio)
    }

    /// The user's folder from which `pool` is to be filled, if the settings name one. Babble has none.
    pub fn folder(&self, pool: Pool) -> Option<&Path> {
        match pool {
            Pool::Noise => self.noise.as_ref()?.folder.as_deref(),
            Pool::Rooms => self.reverb.as_ref()?.folder.as_deref(),
            Pool::Babble => None,
        }
    }

    /// As [`Simulation::folder`], to change the path.
    pub fn folder_mut(&mut self, pool: Pool) -> Option<&mut PathBuf> {
        match pool {
            Pool::Noise => self.noise.as_mut()?.folder.as_mut(),
            Pool::Rooms => self.reverb.as_mut()?.folder.as_mut(),
            Pool::Babble => None,
        }
    }

    /// The same simulation with empty paths, for a cache key that does not depend on where the folders are.
    pub fn without_folders(&self) -> Self {
        let mut simulation = self.clone();
        for pool in [Pool::Noise, Pool::Rooms] {
            if let Some(folder) = simulation.folder_mut(pool) {
                folder.clear();
            }
        }
        simulation
    }

    /// Whether [`Simulation::apply`] may read from [`Pool::Babble`].
    pub fn needs_babble(&self) -> bool {
        self.noise.as_ref().is_some_and(Noise::needs_babble)
    }

    /// Whether it may shorten a recording.
    pub fn crops(&self) -> bool {
        self.crop.is_some()
    }

    /// The duration that no result exceeds by more than half a sample, if every recording is cropped.
    pub fn longest_seconds(&self) -> Option<f64> {
        self.crop.as_ref()?.longest_seconds()
    }
}
