//! `extract` and `score`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use ivlab_corpus::archive::ArchiveWriter;
use ivlab_corpus::{TrialList, Utterance, lists};
use ivlab_runner::Model;
use serde_json::json;

use super::inputs::{Inputs, ModelOptions, process};
use super::{Out, print_json};
use crate::progress::say;

/// Compute i-vectors with a trained model
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab extract --model model.h5 --json a.wav b.wav
  ivlab extract --model model.h5 --data corpus/test --out ivectors.ark

With neither --out nor --json, it prints a Kaldi text archive.")]
pub(crate) struct Extract {
    #[command(flatten)]
    options: ModelOptions,
    #[command(flatten)]
    inputs: Inputs,
    /// Write an .ark (with its .scp) or an .npz
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Apply the system's transforms, giving what its PLDA takes
    #[arg(long)]
    transformed: bool,
    /// Print JSON: a list of {id, vector, speech_seconds}, without the vectors if there is --out
    #[arg(long)]
    json: bool,
}

impl Extract {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let model = Model::open(&self.options.model)?;
        let (utterances, _) = self.inputs.list(model.input())?;
        if self.out.is_some() || !self.json {
            self.inputs.check_keys(&utterances)?;
        }
        let (mut archive, mut listed) = (self.out.as_ref().map(ArchiveWriter::create).transpose()?, Vec::new());
        let embed = |recording: &_| {
            let voiceprint = model.encode(recording)?;
            Ok((model.embedding(&voiceprint, self.transformed)?, voiceprint.speech_seconds()))
        };
        let audio = (self.options.channel, model.sample_rate());
        let written = self.inputs.export(&utterances, audio, embed, |utterance, key, (vector, seconds)| {
            let mut entry = json!({ "id": utterance.id, "speech_seconds": seconds });
            match &mut archive {
                Some(archive) => archive.write_vector(key, &vector)?,
                None if self.json => entry["vector"] = json!(vector),
                None => {
                    writeln!(out, "{key}  [ {} ]", vector.iter().map(f32::to_string).collect::<Vec<_>>().join(" "))?
                }
            }
            listed.extend(self.json.then_some(entry));
            Ok(())
        })?;
        archive.map(ArchiveWriter::finish).transpose()?;
        self.out.iter().for_each(|path| say(&format!("wrote {written} vectors to {}", path.display())));
        if self.json { print_json(out, &listed) } else { Ok(()) }
    }
}

/// Score a list of trials with a trained or imported model
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab score --model model.h5 --trials trials --data corpus/test > scores.txt
  ivlab score --model plda.h5 --trials trials xvectors.ark

Both ids of a trial are recordings. It prints `ENROLL TEST SCORE` in the list's order.")]
pub(crate) struct Score {
    #[command(flatten)]
    options: ModelOptions,
    #[command(flatten)]
    inputs: Inputs,
    /// The trials, with or without labels
    #[arg(long, value_name = "FILE")]
    trials: PathBuf,
}

impl Score {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let (model, trials) = (Model::open(&self.options.model)?, TrialList::read(&self.trials)?);
        let (listed, _) = self.inputs.list(model.input())?;
        let (utterances, [enrolled, tested]) = select(listed, &trials)?;
        let mut voiceprints = Vec::with_capacity(utterances.len());
        process(
            &utterances,
            (self.options.channel, model.sample_rate()),
            |recording| model.encode(recording),
            |_, voiceprint| {
                voiceprints.push(voiceprint);
                Ok(())
            },
        )?;
        let pairs: Vec<[u32; 2]> =
            trials.pairs.iter().map(|&[enroll, test]| [enrolled[enroll as usize], tested[test as usize]]).collect();
        let scores = model.score(&voiceprints.chunks(1).collect::<Vec<_>>(), &voiceprints, &pairs)?;
        for (&[enroll, test], score) in trials.pairs.iter().zip(scores) {
            writeln!(out, "{} {} {score}", trials.enroll_ids[enroll as usize], trials.test_ids[test as usize])?;
        }
        Ok(())
    }
}

/// The utterances that `trials` names, and the place among them of each of its enrolment ids and test ids.
fn select(listed: Vec<Utterance>, trials: &TrialList) -> Result<(Vec<Utterance>, [Vec<u32>; 2])> {
    let known: Vec<&str> = listed.iter().map(|utterance| utterance.id.as_str()).collect();
    let found = [&trials.enroll_ids, &trials.test_ids].map(|ids| lists::find_ids(ids, &known));
    let sides = || trials.enroll_ids.iter().chain(&trials.test_ids).zip(found.iter().flatten());
    let unknown: BTreeSet<&str> = sides().filter(|(_, row)| row.is_none()).map(|(id, _)| id.as_str()).collect();
    ensure!(
        unknown.is_empty(),
        "{} ids of {} are not among the recordings\n  {}\n  help: spell each as the archive or data folder does, or as its file's name",
        unknown.len(),
        trials.path.display(),
        unknown.iter().take(5).copied().collect::<Vec<_>>().join("\n  ")
    );
    let mut rows: Vec<u32> = found.iter().flatten().flatten().copied().collect();
    rows.sort_unstable();
    rows.dedup();
    let place = |row: u32| rows.partition_point(|&used| used < row) as u32;
    let places = found.map(|side| side.into_iter().flatten().map(place).collect());
    Ok((rows.iter().map(|&row| listed[row as usize].clone()).collect(), places))
}
