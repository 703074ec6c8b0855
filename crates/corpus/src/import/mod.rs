//! Turns recordings as people keep them into a corpus.
//!
//! [`survey`] finds the recordings in a tree of folders or in a list, and [`write_corpus`] splits them, draws trials and
//! writes the tables. No audio is copied or read. Embeddings can stand for the recordings, as `.npy` files or in the
//! rows of a list.

mod left_out;
mod list;
mod split;
mod tables;
mod tree;
mod vectors;
mod write;

use std::fmt;
use std::path::{Path, PathBuf};

use ivlab_diagnostic::grouped;
use serde::{Deserialize, Serialize};

pub use self::write::{corpus_tables, write_corpus};
use crate::lists::{composed, is_blank};
use crate::{Error, Input, Result};

/// The part of a corpus that a recording belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Split {
    /// Trains the models.
    Train,
    /// Chooses settings and calibrates.
    Dev,
    /// Is scored.
    Test,
}

impl Split {
    const ALL: [Self; 3] = [Self::Train, Self::Dev, Self::Test];

    /// The name of its folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Dev => "dev",
            Self::Test => "test",
        }
    }

    fn parse(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "dev" | "development" | "val" | "valid" | "validation" => Some(Self::Dev),
            "test" | "testing" | "eval" | "evaluation" => Some(Self::Test),
            _ => None,
        }
    }
}

/// One audio file or embedding of one speaker. Its id, speaker and session hold no white space.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recording {
    /// Unique in the corpus.
    pub id: String,
    /// Who speaks.
    pub speaker: String,
    /// The occasion, such as a call, a chapter or a video. Target trials pair different sessions.
    pub session: Option<String>,
    /// The speaker's gender, for `spk2gender`.
    pub gender: Option<String>,
    /// The file, or the list that holds `vector`.
    pub path: PathBuf,
    /// Its part of the corpus. Either every recording has one, or none has.
    pub split: Option<Split>,
    /// Its embedding, if that has no file of its own.
    pub vector: Option<Vec<f32>>,
    /// The seconds of speech behind an embedding, for `utt2dur`.
    pub seconds: Option<f64>,
}

impl Recording {
    /// A recording with no session, gender or split.
    pub fn new(id: impl Into<String>, speaker: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        Self {
            id: id.into(),
            speaker: speaker.into(),
            session: None,
            gender: None,
            path: path.into(),
            split: None,
            vector: None,
            seconds: None,
        }
    }

    fn is_embedding(&self) -> bool {
        self.vector.is_some() || is_numpy_name(&self.path.to_string_lossy())
    }
}

/// How to split the speakers and draw the trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// Decides the split and the trials.
    pub seed: u64,
    /// The share of the speakers that goes to `test/`, if the recordings have no split.
    pub test_fraction: f64,
    /// Likewise for `dev/`.
    pub dev_fraction: f64,
    /// The most target trials in a list.
    pub max_targets: usize,
    /// The most non-target trials in a list.
    pub max_nontargets: usize,
    /// Whether non-targets pair speakers of one gender, where every speaker's is known. Other pairs are too easy.
    pub same_gender: bool,
    /// Whether the tables of another corpus in the same folder may be replaced.
    pub overwrite: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 1,
            test_fraction: 0.2,
            dev_fraction: 0.0,
            max_targets: 50_000,
            max_nontargets: 200_000,
            same_gender: true,
            overwrite: false,
        }
    }
}

impl Settings {
    /// Refuses settings that cannot give a corpus.
    pub fn validate(&self) -> Result<()> {
        let test = self.test_fraction;
        let dev = self.dev_fraction;
        if !(test > 0.0 && dev >= 0.0 && test + dev <= 1.0) {
            return Err(Error::new(format!("`test_fraction` is {test} and `dev_fraction` is {dev}"))
                .help("give shares such as 0.2: the first above 0, and the two together at most 1"));
        }
        if [self.max_targets, self.max_nontargets].iter().any(|most| !(1..=100_000_000).contains(most)) {
            return Err(Error::new("`max_targets` or `max_nontargets` is out of range").help("give 1 to 100,000,000"));
        }
        Ok(())
    }
}

/// What [`write_corpus`] wrote. It displays as a line for each folder.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The data folders.
    pub folders: Vec<FolderSummary>,
    /// What limits the meaning of results on this corpus.
    pub notes: Vec<String>,
    /// What the folders list.
    pub input: Input,
}

/// The size of one data folder.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FolderSummary {
    /// Which folder it is.
    pub split: Split,
    /// The number of speakers.
    pub speakers: usize,
    /// The first speaker's name, which shows whether the right folders or column were taken for speakers.
    pub first_speaker: String,
    /// The number of recordings.
    pub recordings: usize,
    /// The number of target trials.
    pub targets: usize,
    /// The number of non-target trials.
    pub nontargets: usize,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for folder in &self.folders {
            let name = format!("{}/", folder.split.name());
            let speakers = grouped(folder.speakers);
            let first = &folder.first_speaker;
            let recordings = grouped(folder.recordings);
            let mut line = format!("{name:6} {speakers} speakers (the first is {first}), {recordings} recordings");
            if folder.targets > 0 {
                line += &format!(
                    ", {} target and {} non-target trials",
                    grouped(folder.targets),
                    grouped(folder.nontargets)
                );
            }
            lines.push(line);
        }
        for note in &self.notes {
            lines.push(format!("note: {note}"));
        }
        formatter.write_str(&lines.join("\n"))
    }
}

/// What a source holds.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Survey {
    /// What can be imported.
    pub recordings: Vec<Recording>,
    /// What is left out: one warning for each reason, with a count and examples.
    pub warnings: Vec<String>,
}

/// Looks through a tree of speaker folders or VoxCeleb's layout, or else reads a CSV or TSV list of recordings.
pub fn survey(path: impl AsRef<Path>) -> Result<Survey> {
    let path = path.as_ref();
    if path.is_dir() { tree::survey(path) } else { list::survey(path) }
}

/// The recordings of a [`survey`], without its warnings.
pub fn scan(path: impl AsRef<Path>) -> Result<Vec<Recording>> {
    Ok(survey(path)?.recordings)
}

fn is_numpy_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("npy"))
}

/// Whether a character would be taken for a separator or a quote in a table.
fn breaks_tables(character: char) -> bool {
    is_blank(character) || character.is_control() || matches!(character, ',' | ';' | '"')
}

/// A name as an id that can stand in any table.
fn identifier(name: &str) -> String {
    let id = composed(name).replace(breaks_tables, "_");
    if is_comment(&id) { format!("_{id}") } else { id }
}

/// Whether a line that starts with `id` would be skipped.
fn is_comment(id: &str) -> bool {
    id.starts_with('#') || id.starts_with("sep=")
}

/// A gender as Kaldi writes it, `m` or `f`; any other is kept, in lower case.
pub(crate) fn gender_code(gender: &str) -> String {
    match gender.to_lowercase().as_str() {
        "male" => "m".into(),
        "female" => "f".into(),
        other => other.into(),
    }
}
