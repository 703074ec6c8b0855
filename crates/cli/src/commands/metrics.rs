//! `metrics`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use indexmap::IndexSet;
use ivlab_corpus::{TrialList, lists};
use ivlab_eval::results::{BASE, Results};
use ivlab_eval::{Evaluator, OperatingPoint, Settings};

use super::{Out, print_json};
use crate::progress::warn;

/// Measure and compare score files from any toolkit
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab metrics --scores plda.txt --trials trials --json
  ivlab metrics --scores kaldi.txt ours.txt --trials trials --utt2spk utt2spk --out comparison

Scores are matched to trials by their ids. Further files are compared with the first.")]
pub(crate) struct Metrics {
    /// Files of `ENROLL TEST SCORE` lines
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    scores: Vec<PathBuf>,
    /// The labelled trial list
    #[arg(long, value_name = "FILE")]
    trials: PathBuf,
    /// Each id's speaker, for confidence intervals
    #[arg(long, value_name = "FILE")]
    utt2spk: Option<PathBuf>,
    /// sre08, sre10, sre16, voxsrc, voxceleb, a prior, or P,C_MISS,C_FA; may be repeated [default: 0.01 and 0.001]
    #[arg(long, value_name = "POINT")]
    operating_point: Vec<OperatingPoint>,
    /// Bootstrap resamples [default: 1000]
    #[arg(long, value_name = "N")]
    resamples: Option<usize>,
    /// Also write a report, tables and plots to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON: an object for one file, and a list of them for several
    #[arg(long)]
    json: bool,
}

impl Metrics {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let trials = TrialList::read(&self.trials)?;
        let (evaluator, mut results, mut first) = (self.evaluator(&trials)?, Results::default(), None);
        for (path, name) in self.scores.iter().zip(self.names()?) {
            let scores = lists::read_scores(path, &trials)?;
            scores.warnings.iter().for_each(|warning| warn(warning));
            results.warnings.extend(scores.warnings);
            let measurement = evaluator.measure(&scores.values)?;
            let mut result = measurement.result(BASE, &name);
            result.trials = stem(&self.trials);
            result.difference = first.as_ref().and_then(|first| measurement.difference_from(first));
            first.get_or_insert(measurement);
            results.systems.push(result);
        }
        results.title = format!("Scores on {}", stem(&self.trials));
        if let Some(folder) = &self.out {
            ivlab_report::write(&results, folder)?;
        }
        match (self.json, results.systems.as_slice()) {
            (true, [only]) => print_json(out, only),
            (true, several) => print_json(out, &several),
            (false, _) => Ok(writeln!(out, "{}", ivlab_report::text_table(&results).trim_end())?),
        }
    }

    fn evaluator(&self, trials: &TrialList) -> Result<Evaluator> {
        let mut settings = Settings::default();
        settings.resamples = self.resamples.unwrap_or(settings.resamples);
        if !self.operating_point.is_empty() {
            settings.operating_points.clone_from(&self.operating_point);
        }
        let evaluator = Evaluator::new(trials.labels_for_metrics()?.to_vec(), &settings)?;
        let Some(path) = &self.utt2spk else { return Ok(evaluator) };
        let (utt2spk, mut numbers) = (lists::read_map(path)?, IndexSet::new());
        let mut number = |ids| -> Result<Vec<u32>> {
            Ok(lists::speakers_of(ids, &utt2spk, path)?
                .into_iter()
                .map(|speaker| numbers.insert_full(speaker).0 as u32)
                .collect())
        };
        let (enrolled, tested) = (number(&trials.enroll_ids)?, number(&trials.test_ids)?);
        Ok(evaluator.with_speakers(
            trials.pairs.iter().map(|&[enroll, test]| [enrolled[enroll as usize], tested[test as usize]]).collect(),
        ))
    }

    /// The shortest names that tell the files apart.
    fn names(&self) -> Result<IndexSet<String>> {
        let stems: IndexSet<String> = self.scores.iter().map(|path| stem(path)).collect();
        let names = if stems.len() == self.scores.len() {
            stems
        } else {
            self.scores.iter().map(|path| path.display().to_string()).collect()
        };
        ensure!(names.len() == self.scores.len(), "a score file is named twice\n  help: name each once");
        Ok(names)
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
