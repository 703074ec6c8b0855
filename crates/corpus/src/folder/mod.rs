//! Kaldi data folders.

mod sources;

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::archive::Location;
use crate::lists::{Table, match_ids};
use crate::problem::Findings;
use crate::{Error, Result, Severity};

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
}

impl Utterance {
    /// An utterance that is its own recording and its own speaker.
    pub fn new(id: impl Into<String>, source: Source) -> Self {
        let id = id.into();
        Self { speaker: id.clone(), session: None, recording: id.clone(), id, source }
    }
}

/// The utterances of one Kaldi data folder.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DataFolder {
    /// The folder, as it was given.
    pub path: PathBuf,
    /// Sorted by recording and then by id, so that the segments of a recording are neighbours. Never empty.
    pub utterances: Vec<Utterance>,
    /// Whether there is an `utt2spk`.
    pub labeled: bool,
    /// The table or archive that lists the utterances.
    pub(crate) listing: PathBuf,
}

impl DataFolder {
    /// Reads a folder, stopping at its first fault. Relative paths in its tables resolve against `root`.
    ///
    /// Commands in `wav.scp` are returned as [`Source::Command`], and never run here.
    pub fn read(dir: impl AsRef<Path>, root: impl AsRef<Path>, input: Input) -> Result<Self> {
        let mut findings = Findings::default();
        let folder = Self::inspect(dir.as_ref(), root.as_ref(), input, true, &mut findings)?;
        findings.first_error().map_or(Ok(folder), Err)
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
        utterances.sort_unstable_by(|a, b| (&a.recording, &a.id).cmp(&(&b.recording, &b.id)));

        let mut folder = Self { path: dir.into(), utterances, labeled: dir.join("utt2spk").exists(), listing };
        // Extractors of features and embeddings skip utterances that are too short, and leave utt2spk as it was.
        let surplus = if input == Input::Audio { Severity::Error } else { Severity::Warning };
        let speakers = folder.labels("utt2spk", Severity::Error, Some(surplus), findings);
        let sessions = folder.labels("utt2session", Severity::Warning, None, findings);
        for (utterance, speaker) in folder.utterances.iter_mut().zip(speakers) {
            utterance.speaker = speaker.unwrap_or_else(|| utterance.id.clone());
        }
        folder.utterances.iter_mut().zip(sessions).for_each(|(utterance, session)| utterance.session = session);
        findings.warn(folder.case_variants(), "they count as different speakers; spell them alike if they are one");
        Ok(folder)
    }

    /// The warning for speakers such as `Anna` and `anna`, which a spreadsheet's autocorrection leaves behind.
    fn case_variants(&self) -> Option<Error> {
        let speakers = self.speakers();
        let mut seen = HashSet::default();
        let variants = speakers.iter().filter(|speaker| !seen.insert(speaker.to_lowercase()));
        let what = format!("speakers of {} differ from another only in letter case", self.path.display());
        Error::counting(variants, speakers.len(), &what, Error::example)
    }

    /// The speakers that `utt2spk` names.
    pub(crate) fn speakers(&self) -> IndexSet<&String> {
        self.utterances.iter().filter(|_| self.labeled).map(|utterance| &utterance.speaker).collect()
    }

    /// Each utterance's value in a table of two ids, or nothing if that table cannot be used.
    /// `missing` is the severity of an utterance that the table lacks, and `surplus` that of an id which only it has.
    fn labels(
        &self,
        name: &str,
        missing: Severity,
        surplus: Option<Severity>,
        findings: &mut Findings,
    ) -> Vec<Option<String>> {
        let path = self.path.join(name);
        let Some(table) = path.exists().then(|| findings.keep(Table::of_ids(&path))).flatten() else { return vec![] };
        let ids: Vec<&str> = self.utterances.iter().map(|utterance| utterance.id.as_str()).collect();
        let known: HashSet<&str> = ids.iter().copied().collect();
        let in_keys = table.entries.iter().filter(|entry| known.contains(entry.key.as_str())).count();
        let in_values = table.entries.iter().filter(|entry| known.contains(entry.value.as_str())).count();
        if in_keys == 0 && 2 * in_values > table.entries.len() {
            let error = table.point_at(Error::new(format!("the columns of {name} are swapped")), &table.entries[0]);
            findings.error(error, "put the utterance first");
            return vec![];
        }
        findings.add(Severity::Error, table.duplicates());

        let values = table.lookup();
        let keys: Vec<&str> = values.keys().copied().collect();
        let matches = match_ids(&ids, &keys);
        let used: HashSet<&str> = matches.iter().filter_map(|found| Some(keys[found.index()? as usize])).collect();
        let count = |test: &dyn Fn(usize) -> bool, what: &str| {
            let what = format!("utterances of {} {what} {}", self.listing.display(), path.display());
            Error::counting((0..ids.len()).filter(|&row| test(row)), ids.len(), &what, |e, row| e.example(ids[row]))
        };
        let remedy = "list the same ids in both; Kaldi's utils/fix_data_dir.sh drops those that are in only one";
        findings.add(missing, count(&|row| matches[row].index().is_none(), "are not in").map(|e| e.help(remedy)));
        let loose = count(&|row| matches[row].is_loose(), "have another file extension, or `-` for `/`, in");
        findings.warn(loose, "they were matched; spell the ids alike to be rid of this warning");
        if let Some(severity) = surplus {
            let unused = table.entries.iter().filter(|entry| !used.contains(entry.key.as_str()));
            let what = format!("lines name utterances that are not in {}", self.listing.display());
            findings.add(severity, table.counting(unused, &what).map(|error| error.help(remedy)));
        }
        matches.iter().map(|found| Some(values[keys[found.index()? as usize]].to_owned())).collect()
    }

    /// For each utterance, its value in a table such as `utt2language`, or its speaker's in one such as `spk2gender`.
    /// `None` if the folder has no such table.
    pub fn attribute(&self, name: &str) -> Result<Option<Vec<Option<String>>>> {
        let by_speaker = name.starts_with("spk2");
        if !(by_speaker || name.starts_with("utt2")) || name.contains(['/', '\\']) {
            let error = Error::new(format!("`{name}` is not the name of a table of attributes"));
            return Err(error.help("give a name that starts with utt2 or spk2, such as spk2gender"));
        }
        let path = self.path.join(name);
        if !path.exists() {
            return Ok(None);
        }
        let table = Table::of_text(&path)?;
        table.conflicts().map_or(Ok(()), Err)?;
        let values = table.lookup();
        let keys: Vec<&str> = values.keys().copied().collect();
        let ids: Vec<&String> = self.utterances.iter().map(|u| if by_speaker { &u.speaker } else { &u.id }).collect();
        let matches = match_ids(&ids, &keys);
        if let Some(first) = table.entries.first()
            && matches.iter().all(|found| found.index().is_none())
        {
            let error = table.point_at(Error::new(format!("no id in {name} belongs to this folder")), first);
            return Err(error.help("put the id first and its value second"));
        }
        let value = |index: u32| {
            let value = values[keys[index as usize]];
            // `M` and `m` are one gender, and a spreadsheet may have capitalised some.
            let value = if name.ends_with("2gender") { crate::import::gender_code(value) } else { value.to_owned() };
            Some(value).filter(|value| !value.is_empty())
        };
        Ok(Some(matches.iter().map(|found| value(found.index()?)).collect()))
    }
}
