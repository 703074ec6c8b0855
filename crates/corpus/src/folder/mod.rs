//! Kaldi data folders.

mod embeddings;
mod labels;
mod recordings;
mod segments;
mod sources;
mod vad;

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use indexmap::IndexSet;
use ivlab_audio::Channel;
use serde::{Deserialize, Serialize};

pub use self::recordings::WholeRecording;
use crate::archive::Location;
use crate::problem::Findings;
use crate::{Error, Result};

/// The stage at which a corpus enters the pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Input {
    /// Recordings, from `wav.scp` and perhaps `segments`.
    #[default]
    Audio,
    /// Frames, from `feats.scp`.
    Features,
    /// One vector an utterance, from `xvector.scp`, `ivector.scp`, `embeddings.ark` or `embeddings.npz`.
    Embeddings,
}

/// Where an utterance's data comes from. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// An audio file.
    Audio {
        /// The file.
        path: PathBuf,
        /// Start and end in seconds. An end of −1 is the end of the recording, as in Kaldi.
        segment: Option<[f64; 2]>,
    },
    /// A shell command that prints audio.
    Command {
        /// The command, without its final `|`.
        command: String,
        /// The folder to run it in.
        directory: PathBuf,
        /// As for a file.
        segment: Option<[f64; 2]>,
    },
    /// Features or an embedding.
    Matrix(Location),
    /// A WAV file inside a Kaldi archive, as in `wav.ark:123`.
    ArchivedAudio {
        /// The archive.
        path: PathBuf,
        /// The byte at which the WAV file starts.
        offset: u64,
        /// As for a file.
        segment: Option<[f64; 2]>,
    },
}

impl Source {
    /// The start and the end in seconds, if only a part of a recording is meant.
    pub fn segment(&self) -> Option<[f64; 2]> {
        match self {
            Self::Audio { segment, .. } | Self::ArchivedAudio { segment, .. } | Self::Command { segment, .. } => {
                *segment
            }
            Self::Matrix(_) => None,
        }
    }

    /// The file that holds the data. A command has none.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Audio { path, .. } | Self::ArchivedAudio { path, .. } => Some(path),
            Self::Matrix(location) => Some(&location.path),
            Self::Command { .. } => None,
        }
    }
}

/// One stretch of speech by one speaker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Utterance {
    /// Unique in its folder.
    pub id: String,
    /// From `utt2spk`; the id where there is none.
    pub speaker: String,
    /// From `utt2session`: the occasion, such as a call, a chapter or a video.
    pub session: Option<String>,
    /// Its key in `wav.scp`, which is the id unless there are `segments`.
    pub recording: String,
    /// Where its data is.
    pub source: Source,
    /// From the fifth column of `segments`. It takes the place of the channel that is chosen for all recordings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<Channel>,
    /// From `utt2dur`, for an embedding: the seconds of speech that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Utterance {
    /// An utterance that is its own recording and its own speaker.
    pub fn new(id: impl Into<String>, source: Source) -> Self {
        let id = id.into();
        Self { speaker: id.clone(), session: None, recording: id.clone(), id, source, channel: None, seconds: None }
    }

    /// The order in which utterances that need the same samples are neighbours.
    fn sort_key(&self) -> (&str, Option<usize>, &str) {
        let channel = match self.channel {
            Some(Channel::Index(index)) => Some(index),
            _ => None,
        };
        (&self.recording, channel, &self.id)
    }
}

/// The utterances of one Kaldi data folder.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DataFolder {
    /// The folder, as it was given.
    pub path: PathBuf,
    /// Sorted by recording, channel and id, so that the segments of a recording are neighbours. Never empty.
    pub utterances: Vec<Utterance>,
    /// Whether there is an `utt2spk`.
    pub labeled: bool,
    /// The table or archive that lists the utterances.
    pub(crate) listing: PathBuf,
    /// The absolute path from which the relative paths in its tables start.
    root: PathBuf,
}

impl DataFolder {
    /// Reads a folder, stopping at its first fault. Relative paths in its tables resolve against `root`.
    ///
    /// Commands in `wav.scp` are returned as [`Source::Command`], and never run here.
    pub fn read(dir: impl AsRef<Path>, root: impl AsRef<Path>, input: Input) -> Result<Self> {
        Ok(Self::read_with_warnings(dir.as_ref(), root.as_ref(), input)?.0)
    }

    /// As [`DataFolder::read`], with the warnings about its tables.
    pub fn read_with_warnings(dir: &Path, root: &Path, input: Input) -> Result<(Self, Vec<String>)> {
        let mut findings = Findings::default();
        let folder = Self::inspect(dir, root, input, true, &mut findings);
        // If a faulty table has left no utterances, its fault is the one to report.
        let warnings = findings.into_warnings()?;
        Ok((folder?, warnings))
    }

    /// The folder's tables. With each [`Source::file`](crate::Source::file), they are the files that a command reads from it.
    pub fn tables(&self) -> Vec<PathBuf> {
        let is_table = |name: &str| {
            ["wav.scp", "vad.scp", "segments", "trials", "rttm", "uem"].contains(&name)
                || name.starts_with("utt2")
                || name.starts_with("spk2")
        };
        let entries = std::fs::read_dir(&self.path).into_iter().flatten().flatten();
        let tables = entries.filter(|entry| is_table(&entry.file_name().to_string_lossy()));
        tables.map(|entry| entry.path()).chain([self.listing.clone()]).collect()
    }

    /// Reads as much of a folder as can be read, and notes its faults. It fails only if no utterance is known.
    pub(crate) fn inspect(
        dir: &Path,
        root: &Path,
        input: Input,
        allow_commands: bool,
        findings: &mut Findings,
    ) -> Result<Self> {
        if !dir.is_dir() {
            let remedy = "a corpus has the Kaldi data folders train/ and test/; `ivlab import` makes them from audio";
            return Err(Error::new("a data folder is missing").in_file(dir).help(remedy));
        }
        let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
        let root = std::path::absolute(root).map_err(|error| Error::unreadable(root, error))?;
        let (listing, mut utterances) = sources::list(dir, &root, input, allow_commands, findings)?;
        if utterances.is_empty() {
            return Err(Error::new("a data folder has no usable utterances").in_file(listing).help("list them there"));
        }
        let mut seen = HashSet::default();
        utterances.retain(|utterance| seen.insert(utterance.id.clone()));
        utterances.sort_unstable_by(|a, b| a.sort_key().cmp(&b.sort_key()));

        let labeled = dir.join("utt2spk").exists();
        let mut folder = Self { path: dir.into(), utterances, labeled, listing, root };
        folder.read_labels(input, findings);
        if input == Input::Embeddings {
            folder.read_durations(findings);
        }
        Ok(folder)
    }

    /// The speakers that `utt2spk` names.
    pub(crate) fn speakers(&self) -> IndexSet<&String> {
        if !self.labeled {
            return IndexSet::new();
        }
        self.utterances.iter().map(|utterance| &utterance.speaker).collect()
    }
}
