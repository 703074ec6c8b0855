//! Making the perturbed copies of a recording as it is read.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use ivlab_audio::simulation::{Pool, Simulation, Sounds};
use ivlab_audio::{Audio, Channel, Decoder, ReadOptions};
use ivlab_corpus::Source;
use ivlab_math::random;
use ivlab_system::internal::{Content, SourceReader};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Item, Workspace};
use crate::cache::Payload;

/// Decoded sounds are kept up to so many bytes. Babble and impulse responses fit; a large noise folder is read again.
pub(crate) const KEPT_SOUND_BYTES: usize = 64 << 20;

/// A simulation, with all else that decides its results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Simulator {
    /// Without the paths of its folders, so that those can move.
    pub effects: Simulation,
    pub sounds: Payload<SoundLists>,
    pub seed: u64,
}

/// The recordings from which a simulation draws noise, rooms and babble.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SoundLists(pub BTreeMap<Pool, Vec<SoundSource>>);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SoundSource {
    pub source: Source,
    pub channel: Option<Channel>,
}

/// Makes any copy that one `features` stage lists.
pub(super) struct Copier<'a> {
    simulators: BTreeMap<&'a str, (&'a Simulator, Arc<SoundLists>)>,
    reader: SourceReader,
    decoder: Decoder,
    /// The rate of the features. Conditions are simulated at this rate, so that they do not depend on the file's.
    sample_rate: u32,
    kept: Mutex<KeptSounds>,
}

#[derive(Default)]
struct KeptSounds {
    /// By the source as JSON, and by the rate. Several simulations may share a sound.
    sounds: HashMap<(String, u32), Arc<Audio>>,
    bytes: usize,
}

impl<'a> Copier<'a> {
    pub(super) fn new(
        workspace: &Workspace,
        simulators: &'a BTreeMap<String, Simulator>,
        decoder: Decoder,
        sample_rate: u32,
    ) -> Result<Self> {
        let mut with_sounds = BTreeMap::new();
        for (name, simulator) in simulators {
            with_sounds.insert(name.as_str(), (simulator, workspace.payloads.get(&simulator.sounds)?));
        }
        Ok(Self {
            simulators: with_sounds,
            reader: SourceReader::default(),
            decoder,
            sample_rate,
            kept: Mutex::default(),
        })
    }

    /// The sound of `item`, given that of its original.
    pub(super) fn copy(&self, original: &Audio, item: &Item) -> Result<Audio> {
        let mut audio = match item.perturbation.new_voice() {
            Some(_) => original.change_speed(item.perturbation.speed_factor())?,
            None => original.clone(),
        };
        if let Some(name) = item.perturbation.simulation() {
            let (simulator, lists) = &self.simulators[name];
            let seed = random::stream(simulator.seed, &format!("simulation {}", item.id)).random();
            audio = audio.resample(self.sample_rate)?;
            audio = simulator.effects.apply(&audio, seed, &ListedSounds { copier: self, lists })?;
        }
        Ok(audio)
    }

    fn sound(&self, sound: &SoundSource, rate: u32) -> Result<Arc<Audio>> {
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (serde_json::to_string(sound)?, rate);
        if let Some(audio) = kept().sounds.get(&key) {
            return Ok(audio.clone());
        }
        let whole = self.reader.read_whole(&sound.source, ReadOptions::new(sound.channel, self.decoder))?;
        let Content::Audio(audio) = whole.segment(&sound.source)?.unwrap_or(whole) else { bail!("it is not audio") };
        let audio = Arc::new(audio.resample(rate)?);

        let mut kept = kept();
        let bytes = kept.bytes + size_of_val(&audio.samples[..]);
        if bytes <= KEPT_SOUND_BYTES {
            kept.bytes = bytes;
            kept.sounds.insert(key, audio.clone());
        }
        Ok(audio)
    }
}

struct ListedSounds<'a> {
    copier: &'a Copier<'a>,
    lists: &'a SoundLists,
}

impl Sounds for ListedSounds<'_> {
    fn count(&self, pool: Pool) -> usize {
        self.lists.0.get(&pool).map_or(0, Vec::len)
    }

    fn read(&self, pool: Pool, index: usize, sample_rate: u32) -> ivlab_audio::Result<Arc<Audio>> {
        let audio = self.copier.sound(&self.lists.0[&pool][index], sample_rate);
        audio.map_err(|error| ivlab_audio::Error::new(format!("a sound for the simulation cannot be read: {error:#}")))
    }

    fn name(&self, pool: Pool, index: usize) -> String {
        let file = self.lists.0[&pool][index].source.file();
        file.map_or("the output of a command in wav.scp".into(), |path| path.display().to_string())
    }
}
