//! `enroll` and `speakers`

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use ivlab_outputs::InputFiles;
use ivlab_system::internal::Reliability;
use ivlab_system::{Model, SpeakerFile, Speakers, Voiceprint};
use serde_json::json;

use super::inputs::{Inputs, ModelOptions};
use super::processing::encode;
use super::reliability::print_warnings;
use super::{Out, print_json, print_table};
use crate::progress::warn;

/// Add recordings of speakers to a speaker file
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab enroll --model model.h5 --speakers team.h5 --speaker s01 first.wav second.wav
  ivlab enroll --model model.h5 --speakers team.h5 --data corpus/enroll")]
pub(crate) struct Enroll {
    #[command(flatten)]
    options: ModelOptions,
    #[command(flatten)]
    inputs: Inputs,
    /// The speaker file to create or add to
    #[arg(long, value_name = "FILE")]
    speakers: PathBuf,
    /// Whose recordings these are [default: as the data folder's utt2spk says]
    #[arg(long, value_name = "NAME", required_unless_present = "data")]
    speaker: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Enroll {
    pub(crate) fn run(mut self, out: Out<'_>) -> Result<()> {
        let model = Model::open(&self.options.model)?;
        self.inputs.drop_repeated_files();
        let listed = self.inputs.list(model.input())?;
        ensure!(
            listed.labeled || self.speaker.is_some(),
            "the data folder has no utt2spk\n  help: add it, or name one speaker with `--speaker`"
        );
        InputFiles::new(listed.files().chain([self.options.model.as_path()])).check(&self.speakers)?;
        let mut added = 0;
        let mut recordings = BTreeMap::new();
        let mut reliability = Reliability::new(&model);
        let total = Speakers::update(&self.speakers, &model, |speakers| {
            encode(&listed.utterances, self.options.audio(&model), &model, &mut |utterance, voiceprint| {
                let voiceprint = voiceprint?;
                let name = self.speaker.as_ref().unwrap_or(&utterance.speaker);
                reliability.check_recording(&utterance.id, &voiceprint)?;
                if speakers.enroll(name, voiceprint)? {
                    added += 1;
                } else {
                    warn(&format!("`{name}` already has the recording {}, which is not added again", utterance.id));
                }
                recordings.insert(name.clone(), speakers.get(name).map_or(0, <[_]>::len));
                Ok(())
            })?;
            for name in recordings.keys() {
                reliability.check_count(format!("`{name}`"), speakers.get(name).unwrap_or_default());
            }
            Ok(speakers.names().len())
        })?;
        if self.json {
            let answer = json!({
                "added": added,
                "speakers": total,
                "recordings": recordings,
                "reliable": reliability.is_reliable(),
                "warnings": reliability.warnings(),
            });
            return print_json(out, &answer);
        }
        print_warnings(&reliability, out)?;
        Ok(writeln!(out, "Recordings added: {added}. Speakers in {}: {total}.", self.speakers.display())?)
    }
}

/// List, rename or remove the speakers of a speaker file
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab speakers list --speakers team.h5
  ivlab speakers rename --speakers team.h5 s01 s01-left
  ivlab speakers remove --speakers team.h5 s02 s03")]
pub(crate) struct SpeakersCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Args)]
struct FileOption {
    /// A speaker file from `ivlab enroll`
    #[arg(long, value_name = "FILE")]
    speakers: PathBuf,
}

#[derive(Subcommand)]
enum Action {
    /// List the speakers, with their numbers of recordings and their seconds of speech
    List {
        #[command(flatten)]
        file: FileOption,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Give a speaker another name
    Rename {
        #[command(flatten)]
        file: FileOption,
        /// The present name
        name: String,
        /// A name that no other speaker has
        new_name: String,
    },
    /// Erase speakers and all their recordings
    Remove {
        #[command(flatten)]
        file: FileOption,
        /// If one is unknown, none is removed
        #[arg(required = true)]
        names: Vec<String>,
    },
}

impl SpeakersCommand {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        match self.action {
            Action::List { file, json } => list(&SpeakerFile::open(&file.speakers)?, json, out),
            Action::Rename { file, name, new_name } => {
                SpeakerFile::update(&file.speakers, |speakers| speakers.rename(&name, &new_name))?;
                Ok(writeln!(out, "`{name}` is now `{new_name}`.")?)
            }
            Action::Remove { file, names } => {
                let names = BTreeSet::from_iter(names);
                let remove = |speakers: &mut SpeakerFile| names.iter().map(|name| speakers.remove(name)).sum();
                let recordings: usize = SpeakerFile::update(&file.speakers, remove)?;
                Ok(writeln!(out, "Speakers erased: {}. Their recordings: {recordings}.", names.len())?)
            }
        }
    }
}

fn list(file: &SpeakerFile, as_json: bool, out: Out<'_>) -> Result<()> {
    let mut entries = Vec::new();
    let mut rows = vec![["speaker", "recordings", "speech (s)"].map(String::from)];
    for (name, voiceprints) in file.speakers() {
        let seconds: Option<f64> = voiceprints.iter().map(Voiceprint::speech_seconds).sum();
        entries.push(json!({ "speaker": name, "recordings": voiceprints.len(), "speech_seconds": seconds }));
        rows.push([
            name.to_owned(),
            voiceprints.len().to_string(),
            seconds.map_or(String::new(), |seconds| format!("{seconds:.1}")),
        ]);
    }
    if as_json { print_json(out, &entries) } else { print_table(out, rows) }
}
