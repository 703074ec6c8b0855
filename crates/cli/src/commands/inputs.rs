//! The recordings that a trained model is applied to.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use clap::Args;
use ivlab_corpus::audio::Channel;
use ivlab_corpus::{DataFolder, Input, Source, Utterance};
use ivlab_runner::{Model, Recording, Unusable, Voiceprint, for_each_recording, utterances_in};

use crate::progress::{Progress, warn};

#[derive(Args)]
pub(super) struct ModelOptions {
    /// The model.h5 that `ivlab eval` wrote
    #[arg(long, value_name = "FILE")]
    pub model: PathBuf,
    /// For audio with several channels: one of them, counting from 0, or `mix`
    #[arg(long)]
    pub channel: Option<Channel>,
}

impl ModelOptions {
    pub(super) fn encode_file(&self, model: &Model, path: &Path) -> Result<Voiceprint> {
        let recording = Recording::from_file(path, model.input(), self.channel)?;
        RateWarnings::new(model.sample_rate()).check(&recording);
        model.encode(&recording)
    }
}

/// Says once for each rate that audio is resampled.
struct RateWarnings {
    wanted: Option<u32>,
    seen: Mutex<HashSet<u32>>,
}

impl RateWarnings {
    fn new(wanted: Option<u32>) -> Self {
        Self { wanted, seen: Mutex::default() }
    }

    fn check(&self, recording: &Recording) {
        let Some((rate, wanted)) = recording.sample_rate().zip(self.wanted).filter(|(rate, wanted)| rate != wanted)
        else {
            return;
        };
        if self.seen.lock().is_ok_and(|mut seen| seen.insert(rate)) {
            let risk = if rate < wanted {
                format!(
                    "\n  help: it has no sound above {} Hz, so its scores are unreliable; train with `features.sample_rate = {rate}` for such audio",
                    rate / 2
                )
            } else {
                String::new()
            };
            warn(&format!(
                "{} has a sample rate of {rate} Hz, and is resampled to {wanted} Hz{risk}",
                recording.name()
            ));
        }
    }
}

#[derive(Args)]
pub(super) struct Inputs {
    /// Audio files, or archives (.ark, .scp, .npz) of features or embeddings
    #[arg(value_name = "FILE", required_unless_present = "data", conflicts_with = "data")]
    files: Vec<PathBuf>,
    /// A Kaldi data folder, such as a corpus's test/
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where the data folder's relative paths start [default: the folder above it]
    #[arg(long, value_name = "DIR", requires = "data")]
    root: Option<PathBuf>,
    /// Run the shell commands (`... |`) in wav.scp
    #[arg(long)]
    allow_commands: bool,
}

impl Inputs {
    /// The utterances, and whether their speakers are known. An audio file's id is its name without the extension,
    /// or its whole path if that would not tell the files apart.
    pub(super) fn list(&self, input: Input) -> Result<(Vec<Utterance>, bool)> {
        if let Some(data) = &self.data {
            // Not `data/..`, which would follow a link out of the corpus.
            let whole = std::path::absolute(data)?;
            let above = whole.file_name().and(whole.parent()).map_or_else(|| data.join(".."), Path::to_owned);
            let folder = DataFolder::read(data, self.root.clone().unwrap_or(above), input)?;
            let has_commands =
                folder.utterances.iter().any(|utterance| matches!(utterance.source, Source::Command { .. }));
            ensure!(
                self.allow_commands || !has_commands,
                "{} holds shell commands\n  help: if you trust them, add `--allow-commands`",
                data.join("wav.scp").display()
            );
            return Ok((folder.utterances, folder.labeled));
        }
        let stems_differ =
            self.files.iter().map(|path| path.file_stem()).collect::<HashSet<_>>().len() == self.files.len();
        let mut utterances = Vec::new();
        for path in &self.files {
            let id = path.file_stem().filter(|_| stems_differ).unwrap_or(path.as_os_str()).to_string_lossy();
            utterances.extend(utterances_in(path, &id, input)?);
        }
        let mut ids = HashSet::new();
        if let Some(repeated) = utterances.iter().find(|utterance| !ids.insert(&utterance.id)) {
            bail!("two recordings have the id `{}`\n  help: give each once", repeated.id);
        }
        Ok((utterances, false))
    }

    /// An archive's key can be neither an absolute path nor several words.
    fn key(&self, id: &str) -> String {
        if self.data.is_some() { id.to_owned() } else { id.trim_start_matches('/').replace(char::is_whitespace, "_") }
    }

    /// Refuses recordings that [`Inputs::export`] would give one key.
    pub(super) fn check_keys(&self, utterances: &[Utterance]) -> Result<()> {
        let mut owners = HashMap::new();
        for Utterance { id, .. } in utterances {
            if let Some(other) = owners.insert(self.key(id), id) {
                bail!("`{other}` and `{id}` would both be written as `{}`\n  help: rename one of them", self.key(id));
            }
        }
        Ok(())
    }

    /// As [`process`], but also gives `write` each recording's key in an archive. A data folder's unusable
    /// recordings are named and left out, as in training. Returns how many were written.
    pub(super) fn export<T: Send>(
        &self,
        utterances: &[Utterance],
        audio: (Option<Channel>, Option<u32>),
        work: impl Fn(&Recording) -> Result<T> + Sync,
        mut write: impl FnMut(&Utterance, &str, T) -> Result<()> + Send,
    ) -> Result<usize> {
        let (is_folder, total, mut written) = (self.data.is_some(), utterances.len(), 0);
        let tolerant_work = |recording: &Recording| match work(recording) {
            Err(error) if !(is_folder && error.is::<Unusable>()) => Err(error),
            outcome => Ok(outcome),
        };
        process(utterances, audio, tolerant_work, |utterance, outcome| {
            match outcome {
                Ok(value) => write(utterance, &self.key(&utterance.id), value)?,
                Err(unusable) => {
                    warn(&unusable.to_string());
                    return Ok(());
                }
            }
            written += 1;
            Ok(())
        })?;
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

/// Works on utterances in parallel under a progress bar, and collects the results in order.
pub(super) fn process<T: Send>(
    utterances: &[Utterance],
    (channel, rate): (Option<Channel>, Option<u32>),
    work: impl Fn(&Recording) -> Result<T> + Sync,
    mut collect: impl FnMut(&Utterance, T) -> Result<()> + Send,
) -> Result<()> {
    const TITLE: &str = "recordings";
    let (progress, rates, mut done) = (Progress::default(), RateWarnings::new(rate), 0);
    progress.start(TITLE, TITLE);
    let checked_work = |recording: Recording| {
        rates.check(&recording);
        work(&recording)
    };
    let outcome = for_each_recording(utterances, channel, checked_work, |result| {
        done += 1;
        progress.advance(TITLE, done as f64 / utterances.len() as f64);
        collect(&utterances[done - 1], result)
    });
    progress.finish(TITLE, outcome.is_ok());
    outcome
}
