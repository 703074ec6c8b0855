//! `verify`, `enroll` and `identify`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ivlab_outputs::InputFiles;
use ivlab_system::{Model, Recording, Speakers, Voiceprint};
use serde_json::json;

use super::inputs::{Inputs, ModelOptions, process};
use super::reliability::Reliability;
use super::{Out, print_json, print_table};
use crate::progress::warn;

fn probability(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|&prior| prior > 0.0 && prior < 1.0)
        .ok_or_else(|| "give a number between 0 and 1, such as 0.01".into())
}

/// Compare two recordings, or a recording with an enrolled speaker
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab verify --model model.h5 known.wav questioned.wav
  ivlab verify --model model.h5 --prior 0.01 --json known-1.wav known-2.wav questioned.wav
  ivlab verify --model model.h5 --speakers team.h5 --speaker s01 questioned.wav

`llr` is the natural log of p(recordings | same speaker) / p(recordings | different speakers).
The exit status is 0 whatever the decision.")]
pub(crate) struct Verify {
    #[command(flatten)]
    options: ModelOptions,
    /// The enrolment recordings, then the test recording
    #[arg(value_name = "AUDIO", required = true)]
    files: Vec<PathBuf>,
    /// A speaker file from `ivlab enroll`, in place of enrolment recordings
    #[arg(long, value_name = "FILE", requires = "speaker")]
    speakers: Option<PathBuf>,
    /// The speaker in that file
    #[arg(long, value_name = "NAME", requires = "speakers")]
    speaker: Option<String>,
    /// The probability of the same speaker before the recordings are heard
    #[arg(long, default_value_t = 0.5, value_parser = probability)]
    prior: f64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let usage = "verify needs enrolment recordings or an enrolled speaker, and then one test recording\n  \
                     help: give two files, or `--speakers FILE --speaker NAME` and one";
        let (test, known) = self.files.split_last().context(usage)?;
        ensure!(known.is_empty() == self.speaker.is_some(), usage);
        let model = Model::open(&self.options.model)?;
        let mut reliability = Reliability::new(&model);
        let enrollment = self.enrollment(&model, known, &mut reliability)?;
        let test_name = test.display();
        let test = self.options.encode_file(&model, test)?;
        reliability.check_recording(test_name, &test)?;

        let llr = model.verify(&enrollment, &test)?;
        let prior = self.prior;
        let threshold = ((1.0 - prior) / prior).ln();
        let decision = if llr > threshold { "same" } else { "different" };
        if self.json {
            let answer = json!({
                "llr": llr,
                "log10_lr": llr / std::f64::consts::LN_10,
                "calibrated": model.is_calibrated(),
                "prior": prior,
                "threshold": threshold,
                "decision": decision,
                "system": model.name(),
                "enrollment_recordings": enrollment.len(),
                "test_speech_seconds": test.speech_seconds(),
                "reliable": reliability.is_reliable(),
                "warnings": reliability.warnings(),
                "enrollment_measures": enrollment.iter().map(Voiceprint::measures).collect::<Vec<_>>(),
                "test_measures": test.measures(),
            });
            return print_json(out, &answer);
        }
        writeln!(out, "llr {llr:.4}")?;
        writeln!(out, "decision: {decision} speaker, at a prior of {prior} (threshold {threshold:.2})")?;
        reliability.print_verdict(out)
    }

    /// The recordings of the enrolled speaker, or else the `known` files.
    fn enrollment(
        &self,
        model: &Model,
        known: &[PathBuf],
        reliability: &mut Reliability<'_>,
    ) -> Result<Vec<Voiceprint>> {
        let Some((path, name)) = self.speakers.as_ref().zip(self.speaker.as_ref()) else {
            return self.encode_known(model, known, reliability);
        };
        let speakers = Speakers::open(path, model)?;
        let Some(voiceprints) = speakers.get(name) else {
            let some_names: Vec<&str> = speakers.names().take(10).collect();
            bail!("{} has no speaker `{name}`\n  help: its speakers include {}", path.display(), some_names.join(", "))
        };
        reliability.check_speaker(name, voiceprints)?;
        Ok(voiceprints.to_vec())
    }

    fn encode_known(
        &self,
        model: &Model,
        known: &[PathBuf],
        reliability: &mut Reliability<'_>,
    ) -> Result<Vec<Voiceprint>> {
        let mut voiceprints: Vec<Voiceprint> = Vec::new();
        for path in known {
            let voiceprint = self.options.encode_file(model, path)?;
            if voiceprints.iter().any(|earlier| earlier.is_same_recording(&voiceprint)) {
                warn(&format!("{} repeats an earlier enrolment recording, and counts once", path.display()));
                continue;
            }
            reliability.check_recording(path.display(), &voiceprint)?;
            voiceprints.push(voiceprint);
        }
        reliability.check_count("the enrolment", &voiceprints);
        Ok(voiceprints)
    }
}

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
            let encode = |recording: &Recording| model.encode(recording);
            process(&listed.utterances, self.options.audio(&model), encode, |utterance, voiceprint| {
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
        reliability.print_warnings(out)?;
        Ok(writeln!(out, "Recordings added: {added}. Speakers in {}: {total}.", self.speakers.display())?)
    }
}

/// Rank the enrolled speakers, and "nobody", for a recording
#[derive(Args)]
#[command(after_help = "Example:\n  ivlab identify --model model.h5 --speakers team.h5 questioned.wav")]
pub(crate) struct Identify {
    #[command(flatten)]
    options: ModelOptions,
    /// The test recording
    #[arg(value_name = "AUDIO")]
    file: PathBuf,
    /// A speaker file from `ivlab enroll`
    #[arg(long, value_name = "FILE")]
    speakers: PathBuf,
    /// The probability that it is anyone enrolled, before the recording is heard
    #[arg(long, default_value_t = 0.5, value_parser = probability)]
    prior: f64,
    /// How many speakers to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    /// Print JSON, in which nobody is `null`
    #[arg(long)]
    json: bool,
}

impl Identify {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let model = Model::open(&self.options.model)?;
        let speakers = Speakers::open(&self.speakers, &model)?;
        let test = self.options.encode_file(&model, &self.file)?;
        let mut ranking = speakers.identify(&test, self.prior)?;
        let best = ranking[0].speaker;
        // "Nobody" is listed wherever it ranks.
        let mut listed = 0;
        ranking.retain(|candidate| {
            listed += usize::from(candidate.speaker.is_some());
            candidate.speaker.is_none() || listed <= self.top
        });
        let mut reliability = Reliability::new(&model);
        reliability.check_recording(self.file.display(), &test)?;
        // A poor enrolment may also be the reason why "nobody" comes first.
        if let Some(name) = ranking.iter().find_map(|candidate| candidate.speaker) {
            reliability.check_speaker(name, speakers.get(name).unwrap_or_default())?;
        }
        if self.json {
            let answer = json!({
                "speaker": best,
                "calibrated": model.is_calibrated(),
                "prior": self.prior,
                "ranking": ranking,
                "reliable": reliability.is_reliable(),
                "warnings": reliability.warnings(),
                "test_measures": test.measures(),
            });
            return print_json(out, &answer);
        }
        let rows = ranking.iter().map(|candidate| {
            [
                candidate.speaker.unwrap_or("(nobody)").to_owned(),
                format!("{:.4}", candidate.llr),
                format!("{:.4}", candidate.probability),
            ]
        });
        print_table(out, std::iter::once(["speaker", "llr", "probability"].map(String::from)).chain(rows))?;
        writeln!(out, "Prior of anyone enrolled: {}.", self.prior)?;
        reliability.print_verdict(out)
    }
}
