//! A corpus of synthetic voices, so that a whole system can run with nothing to download.
//!
//! The voices come from the crate `ivlab-voices`. Error rates on them show that a system works, and say nothing about
//! real speech.

use std::path::Path;

use ivlab_audio::{Audio, write_wav};
use ivlab_math::random::stream;
use ivlab_voices::{Gender, Room, SAMPLE_RATE, Voice};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::import::{self, Recording, Split};
use crate::{Error, Result};

/// Limits on the number of trials.
const MOST_TARGETS: usize = 5000;
const MOST_NONTARGETS: usize = 19_000;
/// 115 GB of WAV.
const MOST_HOURS: f64 = 1000.0;

/// The size of the synthetic corpus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// Speakers in `train/`.
    pub train_speakers: usize,
    /// Other speakers, in `test/`.
    pub test_speakers: usize,
    /// Sessions of each speaker.
    pub sessions: usize,
    /// Recordings in each session.
    pub recordings: usize,
    /// The length of a recording.
    pub seconds: f64,
    /// Decides the voices, what they say, and the trials.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { train_speakers: 100, test_speakers: 40, sessions: 4, recordings: 2, seconds: 3.0, seed: 1 }
    }
}

impl Settings {
    /// Checks that the corpus can have trials of both kinds, and is of a size to write.
    pub fn validate(&self) -> Result<()> {
        for (key, value, least, most) in [
            ("train_speakers", self.train_speakers as f64, 2.0, 100_000.0),
            ("test_speakers", self.test_speakers as f64, 4.0, 100_000.0),
            ("sessions", self.sessions as f64, 2.0, 1000.0),
            ("recordings", self.recordings as f64, 1.0, 1000.0),
            ("seconds", self.seconds, 0.5, 600.0),
        ] {
            if !(least..=most).contains(&value) {
                return Err(
                    Error::new(format!("`{key}` is {value}")).help(format!("set it between {least} and {most}"))
                );
            }
        }
        let hours = self.total_recordings() as f64 * self.seconds / 3600.0;
        if hours > MOST_HOURS {
            return Err(Error::new(format!(
                "the demo would have {hours:.0} hours of audio, and the limit is {MOST_HOURS}"
            ))
            .help("lower `train_speakers`, `test_speakers`, `sessions`, `recordings` or `seconds`"));
        }
        Ok(())
    }

    /// The number of audio files.
    pub fn total_recordings(&self) -> usize {
        self.train_speakers
            .saturating_add(self.test_speakers)
            .saturating_mul(self.sessions)
            .saturating_mul(self.recordings)
    }
}

/// Writes `audio/`, `train/` and `test/` into `folder`, which can be moved afterwards.
/// Calls `progress` after each recording.
pub fn write_corpus(folder: &Path, settings: &Settings, progress: &(dyn Fn() + Sync)) -> Result<()> {
    settings.validate()?;
    let train = (0..settings.train_speakers).map(|index| Speaker::new(Split::Train, index));
    let test = (0..settings.test_speakers).map(|index| Speaker::new(Split::Test, index));
    let speakers: Vec<Speaker> = train.chain(test).collect();
    let written = speakers.par_iter().map(|speaker| write_speaker(folder, settings, speaker, progress));
    let recordings = written.collect::<Result<Vec<_>>>()?.concat();
    let tables = import::Settings {
        seed: settings.seed,
        max_targets: MOST_TARGETS,
        max_nontargets: MOST_NONTARGETS,
        ..import::Settings::default()
    };
    import::write_corpus(folder, recordings, &tables)?;
    Ok(())
}

struct Speaker {
    name: String,
    split: Split,
    gender: Gender,
}

impl Speaker {
    fn new(split: Split, index: usize) -> Self {
        let gender = if index.is_multiple_of(2) { Gender::Female } else { Gender::Male };
        Self { name: format!("{}{index:03}", split.name()), split, gender }
    }
}

/// Every random stream is named after its speaker, session or recording, so a larger corpus contains a smaller one.
fn write_speaker(
    folder: &Path,
    settings: &Settings,
    speaker: &Speaker,
    progress: &(dyn Fn() + Sync),
) -> Result<Vec<Recording>> {
    let folder = folder.join("audio").join(&speaker.name);
    std::fs::create_dir_all(&folder).map_err(|error| Error::unwritable(&folder, error))?;
    let draws = |name: &str| stream(settings.seed, &format!("demo {name}"));
    let usual_voice = Voice::of_speaker(speaker.gender, &mut draws(&speaker.name));
    let gender_code = if speaker.gender == Gender::Female { "f" } else { "m" };
    let length = (settings.seconds * f64::from(SAMPLE_RATE)) as usize;

    let mut recordings = Vec::new();
    for session_index in 0..settings.sessions {
        let session = format!("{}-s{session_index}", speaker.name);
        let mut session_draws = draws(&session);
        let voice = usual_voice.in_session(&mut session_draws);
        let room = Room::draw(&mut session_draws);
        for recording_index in 0..settings.recordings {
            let id = format!("{session}-r{recording_index}");
            let path = folder.join(format!("{id}.wav"));
            let samples = ivlab_voices::record(&voice, &room, length, &mut draws(&id));
            write_wav(&path, &Audio::new(samples, SAMPLE_RATE))?;
            progress();
            recordings.push(Recording {
                session: Some(session.clone()),
                gender: Some(gender_code.into()),
                split: Some(speaker.split),
                ..Recording::new(id, &speaker.name, path)
            });
        }
    }
    Ok(recordings)
}
