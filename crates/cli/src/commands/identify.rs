//! `identify`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use ivlab_corpus::Utterance;
use ivlab_system::internal::Reliability;
use ivlab_system::{Candidate, Model, Speakers, Voiceprint};
use serde_json::{Value, json};

use super::inputs::{Inputs, ModelOptions};
use super::processing::encode;
use super::reliability::print_verdict;
use super::{Out, print_json, print_table, probability};
use crate::progress::warn;

/// About this many scores are computed at once.
const SCORES_PER_ROUND: usize = 1 << 20;

/// Rank the enrolled speakers, and "nobody", for each recording
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab identify --model model.h5 --speakers team.h5 questioned.wav
  ivlab identify --model model.h5 --speakers team.h5 --json calls/")]
pub(crate) struct Identify {
    #[command(flatten)]
    options: ModelOptions,
    #[command(flatten)]
    inputs: Inputs,
    /// A speaker file from `ivlab enroll`
    #[arg(long, value_name = "FILE")]
    speakers: PathBuf,
    /// The probability that it is anyone enrolled, before the recording is heard
    #[arg(long, default_value_t = 0.5, value_parser = probability)]
    prior: f64,
    /// How many speakers to list for each recording
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    /// Print JSON, in which nobody is `null`: an object for one file of one recording, and otherwise a list of them
    #[arg(long)]
    json: bool,
}

/// Who speaks in one recording.
struct Answer<'a> {
    best: Option<&'a str>,
    /// The best speakers, and "nobody" wherever it ranks.
    ranking: Vec<Candidate<'a>>,
    test: &'a Voiceprint,
    reliability: Reliability<'a>,
}

impl Identify {
    pub(crate) fn run(mut self, out: Out<'_>) -> Result<()> {
        let model = Model::open(&self.options.model)?;
        let speakers = Speakers::open(&self.speakers, &model)?;
        let names_one_file = self.inputs.names_one_file();
        self.inputs.drop_repeated_files();
        let utterances = self.inputs.list(model.input())?.utterances;
        let is_single = names_one_file && utterances.len() == 1;

        // Among many, a recording that cannot be used must not stop the rest.
        let mut tests = Vec::new();
        let mut faults = Vec::new();
        encode(&utterances, self.options.audio(&model), &model, &mut |_, outcome| {
            faults.push(outcome.as_ref().err().map(|error| format!("{error:#}")));
            match outcome {
                Ok(voiceprint) => tests.push(voiceprint),
                Err(error) if is_single => return Err(error),
                Err(error) => warn(&format!("{error:#}")),
            }
            Ok(())
        })?;
        ensure!(!tests.is_empty(), "there is no recording that can be used\n  help: see any warnings above");

        let usable: Vec<&Utterance> =
            utterances.iter().zip(&faults).filter(|(_, fault)| fault.is_none()).map(|(one, _)| one).collect();
        let mut answers = self.answer_all(&model, &speakers, &usable, &tests)?.into_iter();
        let outcomes: Vec<Result<Answer<'_>, String>> =
            faults.into_iter().filter_map(|fault| fault.map(Err).or_else(|| answers.next().map(Ok))).collect();
        if self.json {
            let entries: Vec<Value> =
                utterances.iter().zip(&outcomes).map(|(one, outcome)| self.to_json(&model, one, outcome)).collect();
            return if is_single { print_json(out, &entries[0]) } else { print_json(out, &entries) };
        }
        for (utterance, outcome) in utterances.iter().zip(&outcomes) {
            if !is_single {
                writeln!(out, "== {}", utterance.id)?;
            }
            match outcome {
                Ok(answer) => self.print(answer, out)?,
                Err(fault) => writeln!(out, "No answer: {fault}")?,
            }
        }
        Ok(())
    }

    fn answer_all<'a>(
        &self,
        model: &'a Model,
        speakers: &'a Speakers<'_>,
        utterances: &[&Utterance],
        tests: &'a [Voiceprint],
    ) -> Result<Vec<Answer<'a>>> {
        let mut answers = Vec::new();
        for block in tests.chunks(SCORES_PER_ROUND.div_ceil(speakers.names().len() + 1)) {
            for (test, all) in block.iter().zip(speakers.identify_each(block, self.prior)?) {
                let mut listed = 0;
                let is_listed = |candidate: &&Candidate<'_>| {
                    listed += usize::from(candidate.speaker.is_some());
                    candidate.speaker.is_none() || listed <= self.top
                };
                let ranking: Vec<Candidate<'_>> = all.iter().filter(is_listed).copied().collect();
                let mut reliability = Reliability::new(model);
                reliability.check_recording(name_of(utterances[answers.len()]), test)?;
                // A poor enrolment may also be the reason why "nobody" comes first.
                if let Some(name) = ranking.iter().find_map(|candidate| candidate.speaker) {
                    reliability.check_speaker(name, speakers.get(name).unwrap_or_default())?;
                }
                answers.push(Answer { best: all[0].speaker, ranking, test, reliability });
            }
        }
        Ok(answers)
    }

    fn to_json(&self, model: &Model, utterance: &Utterance, outcome: &Result<Answer<'_>, String>) -> Value {
        let file = utterance.source.file().map(|path| path.to_string_lossy());
        let answer = match outcome {
            Ok(answer) => answer,
            Err(fault) => return json!({ "id": utterance.id, "file": file, "error": fault }),
        };
        json!({
            "id": utterance.id,
            "file": file,
            "speaker": answer.best,
            "calibrated": model.is_calibrated(),
            "prior": self.prior,
            "ranking": answer.ranking,
            "reliable": answer.reliability.is_reliable(),
            "warnings": answer.reliability.warnings(),
            "test_measures": answer.test.measures(),
        })
    }

    fn print(&self, answer: &Answer<'_>, out: Out<'_>) -> Result<()> {
        let rows = answer.ranking.iter().map(|candidate| {
            [
                candidate.speaker.unwrap_or("(nobody)").to_owned(),
                format!("{:.4}", candidate.llr),
                format!("{:.4}", candidate.probability),
            ]
        });
        print_table(out, std::iter::once(["speaker", "llr", "probability"].map(String::from)).chain(rows))?;
        writeln!(out, "Prior of anyone enrolled: {}.", self.prior)?;
        print_verdict(&answer.reliability, out)
    }
}

/// A whole audio file is called by its path, and anything else by its id.
fn name_of(utterance: &Utterance) -> String {
    match &utterance.source {
        ivlab_corpus::Source::Audio { path, segment: None } => path.display().to_string(),
        _ => utterance.id.clone(),
    }
}
