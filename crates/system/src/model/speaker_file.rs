//! A file of enrolled speakers, and what can be done to it without its model.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use ivlab_artifact::{Group, Kind, Reader, Writer};

use super::Voiceprint;
use super::store::numbered_groups;
use crate::embedding::{Embedding, load_embeddings, save_embeddings};

const SPEAKERS: Kind = Kind::new("speakers", 1);
/// A message lists at most this many speakers.
const MOST_LISTED: usize = 10;

/// The contents of a speaker file. [`Speakers`](super::Speakers) joins them to their model, to enrol and to identify.
pub struct SpeakerFile {
    /// The fingerprint of the model.
    pub(super) model: String,
    /// The number of values in an embedding of each front end.
    pub(super) dims: Vec<usize>,
    pub(super) enrolled: IndexMap<String, Vec<Voiceprint>>,
}

impl SpeakerFile {
    /// Reads a speaker file of any model.
    pub fn open(path: &Path) -> Result<Self> {
        let file = Reader::open(path, SPEAKERS)?;
        let model = file.read_text("model")?;
        let names = file.read_strings("speakers")?;
        let mut dims = Vec::new();
        let mut voiceprints = vec![Voiceprint { model: model.clone(), embeddings: Vec::new() }; names.len()];
        for group in numbered_groups(&file, "front_ends")? {
            let dim = group.read_matrix::<f32>("values")?.cols();
            let embeddings = load_embeddings(&group, dim)?;
            file.require(embeddings.len() == names.len(), "the recordings and their speakers differ in number")?;
            for (voiceprint, embedding) in voiceprints.iter_mut().zip(embeddings) {
                voiceprint.embeddings.push(embedding);
            }
            dims.push(dim);
        }
        file.require(!dims.is_empty(), "it has no front end")?;
        let mut enrolled: IndexMap<String, Vec<Voiceprint>> = IndexMap::new();
        for (name, voiceprint) in names.into_iter().zip(voiceprints) {
            enrolled.entry(name).or_default().push(voiceprint);
        }
        Ok(Self { model, dims, enrolled })
    }

    /// Changes the file at `path`. Callers take turns, and the file is replaced only when `change` succeeds. The new
    /// one is written afresh, so it holds nothing of a removed speaker.
    pub fn update<T>(path: &Path, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // A mistyped name must not leave a lock file behind.
        Self::open(path)?;
        Self::replace(path, |path| {
            let mut file = Self::open(path)?;
            let outcome = change(&mut file)?;
            Ok((file, outcome))
        })
    }

    /// Writes what `make` gives, while no other caller can.
    pub(super) fn replace<T>(path: &Path, make: impl FnOnce(&Path) -> Result<(Self, T)>) -> Result<T> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let lock = ivlab_artifact::lock_file(&path.with_added_extension("lock"))?;
        lock.lock()
            .with_context(|| format!("cannot lock {}; keep it on a file system that has locks", path.display()))?;
        let existing = path.metadata().ok();
        let (contents, outcome) = make(&path)?;

        let file = Writer::create(&path, SPEAKERS)?;
        contents.write(&file)?;
        file.finish()?;
        if let Some(existing) = existing {
            std::fs::set_permissions(&path, existing.permissions())?;
        }
        Ok(outcome)
    }

    fn write(&self, file: &Group) -> Result<()> {
        let mut names = Vec::new();
        for (name, voiceprints) in &self.enrolled {
            names.extend(std::iter::repeat_n(name, voiceprints.len()));
        }
        file.write_text("model", &self.model)?;
        file.write_strings("speakers", &names)?;
        let front_ends = file.create_group("front_ends")?;
        for (number, &dim) in self.dims.iter().enumerate() {
            let voiceprints = self.enrolled.values().flatten();
            let embeddings: Vec<&Embedding> = voiceprints.map(|voiceprint| &voiceprint.embeddings[number]).collect();
            save_embeddings(&front_ends.create_group(&number.to_string())?, dim, &embeddings)?;
        }
        Ok(())
    }

    /// Each speaker's name and recordings, in the order of enrolment.
    pub fn speakers(&self) -> impl ExactSizeIterator<Item = (&str, &[Voiceprint])> {
        self.enrolled.iter().map(|(name, voiceprints)| (name.as_str(), voiceprints.as_slice()))
    }

    /// Gives a speaker a name that no other has.
    pub fn rename(&mut self, name: &str, new_name: &str) -> Result<()> {
        check_name(new_name)?;
        let place = self.place_of(name)?;
        let is_taken = self.enrolled.replace_index(place, new_name.to_owned()).is_err();
        ensure!(
            !is_taken,
            "there is already a speaker `{new_name}`\n  help: choose another name, or remove that speaker"
        );
        Ok(())
    }

    /// Removes a speaker, and returns the number of their recordings.
    pub fn remove(&mut self, name: &str) -> Result<usize> {
        let recordings = self.enrolled[self.place_of(name)?].len();
        self.enrolled.shift_remove(name);
        Ok(recordings)
    }

    fn place_of(&self, name: &str) -> Result<usize> {
        self.enrolled.get_index_of(name).ok_or_else(|| {
            let some_names: Vec<&str> = self.enrolled.keys().take(MOST_LISTED).map(String::as_str).collect();
            anyhow!("there is no speaker `{name}`\n  help: the speakers include {}", some_names.join(", "))
        })
    }
}

pub(super) fn check_name(name: &str) -> Result<()> {
    let is_line = !name.trim().is_empty() && !name.contains(char::is_control);
    ensure!(is_line, "a speaker's name must be one line of text, not {name:?}");
    Ok(())
}
