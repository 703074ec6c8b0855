//! `extract` and `score`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use ivlab_corpus::archive::ArchiveWriter;
use ivlab_corpus::{TrialList, Utterance, lists};
use ivlab_outputs::InputFiles;
use ivlab_system::{Model, Speakers, Unusable, Voiceprint};
use serde_json::json;

use super::inputs::{Inputs, ModelOptions};
use super::processing::encode;
use super::reliability::Tally;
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
    /// Print JSON: a list of {id, vector, speech_seconds, measures}, without the vectors if there is --out
    #[arg(long)]
    json: bool,
}

impl Extract {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let model = Model::open(&self.options.model)?;
        let listed = self.inputs.list(model.input())?;
        if self.out.is_some() || !self.json {
            listed.check_keys()?;
        }
        let inputs = || InputFiles::new(listed.files().chain([self.options.model.as_path()]));
        let mut archive = self.out.as_ref().map(|path| ArchiveWriter::create_apart_from(path, inputs())).transpose()?;
        let mut entries = Vec::new();
        let audio = self.options.audio(&model);
        let written = listed.export(
            |collect| encode(&listed.utterances, audio, &model, collect),
            |utterance, key, voiceprint| {
                let vector = model.embedding(&voiceprint, self.transformed)?;
                let measures = voiceprint.measures();
                let mut entry =
                    json!({ "id": utterance.id, "speech_seconds": measures.speech_seconds, "measures": measures });
                match &mut archive {
                    Some(archive) => archive.write_vector(key, &vector)?,
                    None if self.json => entry["vector"] = json!(vector),
                    None => print_kaldi_vector(out, key, &vector)?,
                }
                if self.json {
                    entries.push(entry);
                }
                Ok(())
            },
        )?;
        if let Some(archive) = archive {
            archive.finish()?;
        }
        if let Some(path) = &self.out {
            say(&format!("wrote {written} vectors to {}", path.display()));
        }
        if self.json { print_json(out, &entries) } else { Ok(()) }
    }
}

fn print_kaldi_vector(out: Out<'_>, key: &str, vector: &[f32]) -> Result<()> {
    ensure!(
        !key.contains(char::is_whitespace),
        "the id `{key}` holds a space, which Kaldi does not allow\n  help: rename it, or use `--json` or `--out FILE.npz`"
    );
    let values: Vec<String> = vector.iter().map(f32::to_string).collect();
    Ok(writeln!(out, "{key}  [ {} ]", values.join(" "))?)
}

/// Score a list of trials with a trained or imported model
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab score --model model.h5 --trials trials --data corpus/test > scores.txt
  ivlab score --model plda.h5 --trials trials xvectors.ark

Both ids of a trial are recordings, unless --speakers gives the enrolled ones. It prints `ENROLL TEST SCORE` in the list's order.")]
pub(crate) struct Score {
    #[command(flatten)]
    options: ModelOptions,
    #[command(flatten)]
    inputs: Inputs,
    /// The trials, with or without labels
    #[arg(long, value_name = "FILE")]
    trials: PathBuf,
    /// A speaker file from `ivlab enroll`, whose speakers the first id of each trial names
    #[arg(long, value_name = "FILE")]
    speakers: Option<PathBuf>,
}

impl Score {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let model = Model::open(&self.options.model)?;
        let trials = TrialList::read(&self.trials)?;
        let gallery = self.speakers.as_ref().map(|path| Speakers::open(path, &model)).transpose()?;
        let enrolled = gallery.as_ref().map(|gallery| enrolled_speakers(gallery, &trials)).transpose()?;
        let enroll_ids = if enrolled.is_some() { &[] } else { &trials.enroll_ids[..] };
        let mut needed = Needed::select(&self.inputs.list(model.input())?.utterances, enroll_ids, &trials)?;
        let mut voiceprints = Vec::with_capacity(needed.utterances.len());
        // Each utterance's place in `voiceprints`. One that is buried in noise has none, and must not stop the list.
        let mut places = Vec::new();
        let mut tally = Tally::default();
        encode(&needed.utterances, self.options.audio(&model), &model, &mut |utterance, outcome| {
            let voiceprint = match outcome {
                Err(error) if error.downcast_ref().is_some_and(Unusable::is_steady_sound) => None,
                encoded => Some(encoded?),
            };
            tally.add(&model, &utterance.id, voiceprint.as_ref())?;
            places.push(voiceprint.is_some().then_some(voiceprints.len() as u32));
            voiceprints.extend(voiceprint);
            Ok(())
        })?;

        // Each recording is a speaker of its own, and those of a speaker file follow.
        let mut speakers: Vec<_> = voiceprints.chunks(1).collect();
        for (name, recordings) in trials.enroll_ids.iter().zip(enrolled.into_iter().flatten()) {
            tally.add_speaker(&model, name, recordings)?;
            needed.enrolled.push(places.len() as u32);
            places.push(Some(speakers.len() as u32));
            speakers.push(recordings);
        }
        let sides = |&[enroll, test]: &[u32; 2]| [needed.enrolled[enroll as usize], needed.tested[test as usize]];
        let with_speech = |[enroll, test]: [u32; 2]| Some([places[enroll as usize]?, places[test as usize]?]);
        let pairs: Vec<_> = trials.pairs.iter().map(sides).filter_map(with_speech).collect();
        let mut scores = model.score(&speakers, &voiceprints, &pairs)?.into_iter();
        for pair @ &[enroll, test] in trials.pairs.iter() {
            let score = with_speech(sides(pair)).and_then(|_| scores.next()).unwrap_or(0.0);
            writeln!(out, "{} {} {score}", trials.enroll_ids[enroll as usize], trials.test_ids[test as usize])?;
        }
        tally.warn(trials.pairs.iter().map(sides));
        Ok(())
    }
}

/// The recordings of each of the list's enrolment ids.
fn enrolled_speakers<'a>(gallery: &'a Speakers<'_>, trials: &TrialList) -> Result<Vec<&'a [Voiceprint]>> {
    let ids = &trials.enroll_ids;
    let unknown = ids.iter().filter(|id| gallery.get(id).is_none());
    let what = format!("first ids of {} are not in the speaker file", trials.path.display());
    if let Some(error) = ivlab_corpus::Error::counting(unknown, ids.len(), &what, ivlab_corpus::Error::example) {
        return Err(error.help("`ivlab speakers list` shows who is enrolled").into());
    }
    Ok(ids.iter().filter_map(|id| gallery.get(id)).collect())
}

/// The utterances that a trial list names.
struct Needed {
    utterances: Vec<Utterance>,
    /// The place in `utterances` of each of the list's enrolment ids.
    enrolled: Vec<u32>,
    /// The same for its test ids.
    tested: Vec<u32>,
}

impl Needed {
    fn select(listed: &[Utterance], enroll_ids: &[String], trials: &TrialList) -> Result<Self> {
        let known: Vec<&str> = listed.iter().map(|utterance| utterance.id.as_str()).collect();
        let mut unknown = BTreeSet::new();
        let mut rows_of = |ids: &[String]| {
            let mut rows = Vec::new();
            for (id, row) in ids.iter().zip(lists::find_ids(ids, &known)) {
                match row {
                    Some(row) => rows.push(row),
                    None => _ = unknown.insert(id.clone()),
                }
            }
            rows
        };
        let enrolled_rows = rows_of(enroll_ids);
        let tested_rows = rows_of(&trials.test_ids);
        ensure!(
            unknown.is_empty(),
            "{} ids of {} are not among the recordings\n  {}\n  \
             help: spell each as the archive or data folder does, or as its file's name",
            unknown.len(),
            trials.path.display(),
            unknown.iter().take(5).cloned().collect::<Vec<_>>().join("\n  ")
        );

        let mut rows = [&enrolled_rows[..], &tested_rows[..]].concat();
        rows.sort_unstable();
        rows.dedup();
        let place = |row: u32| rows.partition_point(|&used| used < row) as u32;
        Ok(Self {
            utterances: rows.iter().map(|&row| listed[row as usize].clone()).collect(),
            enrolled: enrolled_rows.into_iter().map(place).collect(),
            tested: tested_rows.into_iter().map(place).collect(),
        })
    }
}
