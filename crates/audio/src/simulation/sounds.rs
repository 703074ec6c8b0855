//! The recordings that a simulation takes from its caller.

use std::sync::Arc;

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::index_below;
use super::power::is_in_range;
use crate::{Audio, Error, Result};

/// A set of recordings from which a simulation draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pool {
    /// The files in `noise.folder`.
    Noise,
    /// The impulse responses in `reverb.folder`.
    Rooms,
    /// Speech of other people, which is mixed into babble.
    Babble,
}

impl Pool {
    fn description(self) -> &'static str {
        match self {
            Self::Noise => "`noise.folder`",
            Self::Rooms => "`reverb.folder`",
            Self::Babble => "the speech for babble",
        }
    }
}

/// Supplies the pools. A simulation is repeatable if each index always gives the same recording.
pub trait Sounds: Sync {
    /// The number of recordings in `pool`.
    fn count(&self, pool: Pool) -> usize;

    /// One recording, at `sample_rate`. `index` is less than the count.
    fn read(&self, pool: Pool, index: usize, sample_rate: u32) -> Result<Arc<Audio>>;

    /// What an error calls a recording, such as its path.
    fn name(&self, pool: Pool, index: usize) -> String {
        format!("recording {} of {}", index + 1, pool.description())
    }
}

/// Empty pools, for a simulation that has no folders and no babble.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoSounds;

impl Sounds for NoSounds {
    fn count(&self, _: Pool) -> usize {
        0
    }

    fn read(&self, pool: Pool, _: usize, _: u32) -> Result<Arc<Audio>> {
        Err(empty(pool))
    }
}

fn empty(pool: Pool) -> Error {
    let remedy = match pool {
        Pool::Noise | Pool::Rooms => "name a folder that holds audio files",
        Pool::Babble => "supply recordings of speech, or remove \"babble\" from `noise.kinds`",
    };
    Error::new(format!("there is no sound in {}", pool.description())).help(remedy)
}

/// A random recording of `pool`, which is finite and not silent.
pub(super) fn draw(sounds: &dyn Sounds, pool: Pool, rate: u32, random: &mut Stream) -> Result<Arc<Audio>> {
    let count = sounds.count(pool);
    if count == 0 {
        return Err(empty(pool));
    }
    let first = index_below(random, count);
    for index in (first..count).chain(0..first) {
        let mut sound = sounds.read(pool, index, rate)?;
        let (problem, remedy) = if !is_in_range(&sound.samples) {
            ("has samples that are not finite, or are far beyond full scale", "repair the file, or remove it")
        } else if sound.samples.iter().all(|&sample| sample == 0.0) {
            ("is silent", "remove it from the folder")
        } else {
            if sound.rate != rate {
                sound = Arc::new(sound.resampled(rate)?);
            }
            return Ok(sound);
        };
        // An unusable recording in a corpus is no fault of the simulation's, so babble takes the next one.
        if pool != Pool::Babble {
            return Err(Error::new(format!("{} {problem}", sounds.name(pool, index))).help(remedy));
        }
    }
    Err(empty(pool))
}
