//! The recordings that a trained model is applied to.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use ivlab_audio::{Channel, Decoder, ReadOptions};
use ivlab_corpus::{DataFolder, Input, Source, Utterance, WholeRecording};
use ivlab_system::{Model, Unusable, utterances_in};

use super::processing::Collect;
use crate::progress::warn;

#[derive(Args)]
pub(super) struct ModelOptions {
    /// The model.h5 that `ivlab eval` wrote
    #[arg(long, value_name = "FILE")]
    pub model: PathBuf,
    #[command(flatten)]
    reading: ReadingArguments,
}

#[derive(Args)]
pub(super) struct ReadingArguments {
    /// For audio with several channels: one of them, counting from 0, or `mix`
    #[arg(long)]
    channel: Option<Channel>,
    /// `built-in`, or `ffmpeg` to decode all audio with your ffmpeg [default: built-in]
    #[arg(long)]
    decoder: Option<Decoder>,
}

impl ReadingArguments {
    pub(super) fn options(&self) -> ReadOptions {
        self.or(ReadOptions::default())
    }

    /// These arguments, with `defaults` for those that were not given.
    pub(super) fn or(&self, defaults: ReadOptions) -> ReadOptions {
        ReadOptions::new(self.channel.or(defaults.channel), self.decoder.unwrap_or(defaults.decoder))
    }
}

impl ModelOptions {
    pub(super) fn reading(&self) -> ReadOptions {
        self.reading.options()
    }

    pub(super) fn audio(&self, model: &Model) -> AudioOptions {
        AudioOptions { reading: self.reading.options(), sample_rate: model.sample_rate() }
    }
}

/// How audio is read.
#[derive(Clone, Copy)]
pub(super) struct AudioOptions {
    pub reading: ReadOptions,
    /// The rate to which it will be resampled, or `None` if no audio is expected.
    pub sample_rate: Option<u32>,
}

#[derive(Args)]
pub(super) struct Inputs {
    /// Audio files, folders of them, or archives (.ark, .scp, .npz) of features or embeddings
    #[arg(value_name = "FILE", required_unless_present = "data", conflicts_with = "data")]
    files: Vec<PathBuf>,
    /// A Kaldi data folder, such as a corpus's test/
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// Where the data folder's relative paths start [default: the folder above it]
    #[arg(long, value_name = "DIR", requires = "data")]
    pub root: Option<PathBuf>,
    /// Run the shell commands (`... |`) in wav.scp
    #[arg(long)]
    allow_commands: bool,
}

/// The recordings that [`Inputs`] name.
pub(super) struct Listed {
    pub utterances: Vec<Utterance>,
    /// Whether their speakers are known.
    pub labeled: bool,
    /// The files that were named, or the data folder's tables.
    lists: Vec<PathBuf>,
    is_data_folder: bool,
    /// The ids that were made from files' names. The others are those of an archive or a data folder.
    file_ids: HashSet<String>,
}

impl Inputs {
    pub(super) fn list(&self, input: Input) -> Result<Listed> {
        match &self.data {
            Some(data) => Ok(Listed::of_folder(read_folder(data, self.root.as_deref(), input, self.allow_commands)?.0)),
            None => self.list_files(input),
        }
    }

    /// The same, with the recordings to which the utterances belong.
    pub(super) fn list_whole(&self, input: Input) -> Result<(Listed, Vec<WholeRecording>)> {
        let Some(data) = &self.data else {
            let listed = self.list_files(input)?;
            let recordings = WholeRecording::of_audio(&listed.utterances);
            return Ok((listed, recordings));
        };
        let (folder, warnings) = read_folder(data, self.root.as_deref(), input, self.allow_commands)?;
        warnings.iter().for_each(|warning| warn(warning));
        let recordings = folder.whole_recordings()?;
        Ok((Listed::of_folder(folder), recordings))
    }

    pub(super) fn names_one_file(&self) -> bool {
        matches!(&self.files[..], [only] if !only.is_dir())
    }

    /// Drops each file that is named a second time.
    pub(super) fn drop_repeated_files(&mut self) {
        let mut seen = HashSet::new();
        self.files.retain(|path| {
            let is_new = seen.insert(path.clone());
            if !is_new {
                warn(&format!("{} is given again, and counts once", path.display()));
            }
            is_new
        });
    }

    /// An audio file's id is its name without the extension, or its whole path if that would not tell the files apart.
    fn list_files(&self, input: Input) -> Result<Listed> {
        let mut files = Vec::new();
        for path in &self.files {
            if !path.is_dir() {
                files.push(path.clone());
                continue;
            }
            let shown = path.display();
            ensure!(
                !path.join("utt2spk").exists() && !path.join("wav.scp").exists(),
                "{shown} is a data folder\n  help: write `--data {shown}`"
            );
            files.extend(ivlab_runner::files_in(path, input)?);
        }
        let stems: HashSet<_> = files.iter().map(|path| path.file_stem()).collect();
        let stems_differ = stems.len() == files.len();
        let mut utterances = Vec::new();
        let mut file_ids = HashSet::new();
        for path in &files {
            let id = path.file_stem().filter(|_| stems_differ).unwrap_or(path.as_os_str()).to_string_lossy();
            let found = utterances_in(path, &id, input)?;
            if matches!(&found[..], [only] if only.id == id) {
                file_ids.insert(id.into_owned());
            }
            utterances.extend(found);
        }
        let mut ids = HashSet::new();
        if let Some(repeated) = utterances.iter().find(|utterance| !ids.insert(&utterance.id)) {
            bail!("two recordings have the id `{}`\n  help: give each once", repeated.id);
        }
        Ok(Listed { utterances, labeled: false, lists: files, is_data_folder: false, file_ids })
    }
}

/// A data folder, and the warnings about its tables. Relative paths start from `root`, or else from the folder above it.
pub(super) fn read_folder(
    data: &Path,
    root: Option<&Path>,
    input: Input,
    allow_commands: bool,
) -> Result<(DataFolder, Vec<String>)> {
    // Not `data/..` where the folder has a name, as that would follow a link out of the corpus.
    let absolute = std::path::absolute(data)?;
    let above = match absolute.parent() {
        Some(parent) if absolute.file_name().is_some() => parent.to_owned(),
        _ => data.join(".."),
    };
    let is_corpus = data.join("test").is_dir() && !data.join("utt2spk").exists() && !data.join("wav.scp").exists();
    ensure!(
        !is_corpus,
        "{} is a corpus\n  help: name one data folder, such as {}",
        data.display(),
        data.join("test").display()
    );
    let (folder, warnings) = DataFolder::read_with_warnings(data, root.unwrap_or(&above), input)?;
    let has_commands = folder.utterances.iter().any(|utterance| matches!(utterance.source, Source::Command { .. }));
    ensure!(
        allow_commands || !has_commands,
        "{} holds shell commands\n  help: if you trust them, add `--allow-commands`",
        data.join("wav.scp").display()
    );
    if input != Input::Embeddings && data.join("vad.scp").exists() {
        warn(&format!("{} is ignored, because only `ivlab eval` can use it", data.join("vad.scp").display()));
    }
    Ok((folder, warnings))
}

impl Listed {
    fn of_folder(folder: DataFolder) -> Self {
        Self {
            lists: folder.tables(),
            utterances: folder.utterances,
            labeled: folder.labeled,
            is_data_folder: true,
            file_ids: HashSet::new(),
        }
    }

    /// Every file that is read.
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        self.lists
            .iter()
            .map(PathBuf::as_path)
            .chain(self.utterances.iter().filter_map(|utterance| utterance.source.file()))
    }

    /// A file's name becomes a key that any archive takes. An id that the user chose stays, as their lists use it.
    fn key(&self, id: &str) -> String {
        if self.file_ids.contains(id) {
            id.trim_start_matches('/').replace(char::is_whitespace, "_")
        } else {
            id.to_owned()
        }
    }

    /// Refuses recordings that [`Listed::export`] would give one key.
    pub(super) fn check_keys(&self) -> Result<()> {
        let mut owners = HashMap::new();
        for Utterance { id, .. } in &self.utterances {
            if let Some(other) = owners.insert(self.key(id), id) {
                bail!("`{other}` and `{id}` would both be written as `{}`\n  help: rename one of them", self.key(id));
            }
        }
        Ok(())
    }

    /// Gives `write` each outcome that `produce` hands on, with its key in an archive. A data folder's unusable
    /// recordings are named and left out, as in training. Returns how many were written.
    pub(super) fn export<T>(
        &self,
        produce: impl FnOnce(Collect<'_, T>) -> Result<()>,
        mut write: impl FnMut(&Utterance, &str, T) -> Result<()> + Send,
    ) -> Result<usize> {
        let mut written = 0;
        produce(&mut |utterance, outcome| {
            match outcome {
                Ok(value) => {
                    write(utterance, &self.key(&utterance.id), value)?;
                    written += 1;
                }
                Err(error) if self.is_data_folder && error.is::<Unusable>() => warn(&error.to_string()),
                Err(error) => return Err(error),
            }
            Ok(())
        })?;
        let total = self.utterances.len();
        ensure!(
            written > 0 || total == 0,
            "none of the {total} recordings can be used\n  help: see the warnings above"
        );
        if written < total {
            warn(&format!("{} of {total} recordings cannot be used, and are left out", total - written));
        }
        Ok(written)
    }
}
