//! Making the perturbed copies of a recording as it is read.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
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

impl SoundSource {
    /// Impulse responses often come from an array of microphones. Any one of them will do.
    pub(crate) fn of_file(path: PathBuf) -> Self {
        Self { source: Source::Audio { path, segment: None }, channel: Some(Channel::Index(0)) }
    }
}

/// Makes any copy that one `features` stage or one recalibration needs.
pub(crate) struct Copier<'a> {
    /// Each has its effects, its seed and its sounds.
    simulators: BTreeMap<&'a str, (&'a Simulation, u64, Arc<SoundLists>)>,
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
        let mut copier = Self::empty(decoder, sample_rate);
        for (name, simulator) in simulators {
            copier.add(name, &simulator.effects, simulator.seed, workspace.payloads.get(&simulator.sounds)?);
        }
        Ok(copier)
    }

    pub(crate) fn empty(decoder: Decoder, sample_rate: u32) -> Self {
        Self {
            simulators: BTreeMap::new(),
            reader: SourceReader::default(),
            decoder,
            sample_rate,
            kept: Mutex::default(),
        }
    }

    pub(crate) fn add(&mut self, name: &'a str, effects: &'a Simulation, seed: u64, sounds: Arc<SoundLists>) {
        self.simulators.insert(name, (effects, seed, sounds));
    }

    /// The sound of `item`, given that of its original.
    pub(super) fn copy(&self, original: &Audio, item: &Item) -> Result<Audio> {
        let audio = match item.perturbation.new_voice() {
            Some(_) => original.change_speed(item.perturbation.speed_factor())?,
            None => original.clone(),
        };
        match item.perturbation.simulation() {
            Some(name) => self.simulate(audio, name, &item.id),
            None => Ok(audio),
        }
    }

    /// The sound of the copy `id`, under the simulation `name`.
    pub(crate) fn simulate(&self, audio: Audio, name: &str, id: &str) -> Result<Audio> {
        let (effects, seed, lists) = &self.simulators[name];
        let seed = random::stream(*seed, &format!("simulation {id}")).random();
        Ok(effects.apply(&audio.resample(self.sample_rate)?, seed, &ListedSounds { copier: self, lists })?)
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
