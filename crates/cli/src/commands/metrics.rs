//! `metrics`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ivlab_corpus::{TrialList, lists};
use ivlab_eval::results::{BASE, Results};
use ivlab_eval::{Evaluator, OperatingPoint, Settings};

use super::score_files::{ScoreFiles, stem};
use super::{Out, print_json};
use crate::progress::warn;

const AFTER_HELP: &str = "Examples:
  ivlab metrics --scores plda.txt --trials trials --json
  ivlab metrics --scores kaldi.txt ours.txt --trials trials --utt2spk utt2spk --out comparison
  ivlab metrics --scores out.tsv --trials key.tsv --operating-point sre16 --partition-by gender,language

Scores are matched to trials by their ids, or line by line if there are none. Further files are compared with the first.

Columns:
  Usual layouts are recognised. For any other, give --columns. A COLUMN is a heading, or a number from 1.
    enroll=COLUMN  test=COLUMN   the ids; for a list with one id, give only `test`
    side=COLUMN                  the side of the test call, a or b
    score=COLUMN                 the score, or the natural logarithm of a likelihood ratio
    lr=  log10_lr=  distance=    in place of `score`, for a score in one of these forms
    label=COLUMN                 target or nontarget, 1 or 0, bonafide or spoof, and so on
    label=COLUMN==COLUMN         a trial is a target if these two columns are equal
    target=WORD                  this label marks a target, and any other label marks a non-target
  With a score, --columns describes the score files; with a label, the trial list; with both or neither, all of them.
  Repeat it if the files differ: once for the trial list, and once for all score files or once for each.

  One file of `CLAIMED_ID TRUE_ID PROBE SCORE` lines, as bob writes:
    ivlab metrics --scores FILE --trials FILE --columns enroll=1,test=3,score=4,label=1==2
  Two files with layouts of their own:
    ivlab metrics --scores s.csv --columns test=file,score=cm --trials key.txt --columns test=2,label=5";

/// Measure and compare score files from any toolkit
#[derive(Args)]
#[command(after_help = AFTER_HELP, mut_arg("scores", |scores| scores.required(true)))]
pub(crate) struct Metrics {
    #[command(flatten)]
    files: ScoreFiles,
    /// sre08, sre10, sre16, voxsrc, voxceleb, a prior, or P,C_MISS,C_FA; may be repeated [default: 0.01 and 0.001]
    #[arg(long, value_name = "POINT")]
    operating_point: Vec<OperatingPoint>,
    /// Also give the mean of the costs at these priors
    #[arg(long, value_name = "P,P,...", value_delimiter = ',')]
    mean_of_priors: Vec<f64>,
    /// Also give figures equalised, as NIST's are, over the partitions that these columns of the trial list form
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    partition_by: Vec<String>,
    /// The same, from a table of `ID PARTITION` or `ENROLL TEST PARTITION` lines; may be repeated
    #[arg(long, value_name = "FILE")]
    partitions: Vec<PathBuf>,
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
        let trials = self.files.read_trials(&self.partition_by)?;
        if let Some(folder) = &self.out {
            let inputs = self.files.paths().chain(&self.partitions);
            ivlab_report::check_folder(folder, &ivlab_outputs::InputFiles::new(inputs.map(PathBuf::as_path)))?;
        }
        let results = self.measure(&trials)?;
        if let Some(folder) = &self.out {
            ivlab_report::write(&results, folder)?;
        }
        if !self.json {
            writeln!(out, "{}", ivlab_report::text_table(&results).trim_end())?;
            return Ok(());
        }
        match results.systems.as_slice() {
            [only] => print_json(out, only),
            several => print_json(out, &several),
        }
    }

    /// Measures each score file, and compares the later ones with the first.
    fn measure(&self, trials: &TrialList) -> Result<Results> {
        let evaluator = self.evaluator(trials)?;
        let mut results = Results::default();
        let mut first_measurement = None;
        for (file, name) in self.files.names()?.into_iter().enumerate() {
            let path = &self.files.scores[file];
            let mut scores = self.files.read_scores(path, file, trials)?;
            let measurement = evaluator.measure(&scores.values)?;
            if measurement.is_inverted() {
                scores.warnings.push(self.files.inverted_warning(path));
            }
            for warning in scores.warnings {
                warn(&warning);
                results.warnings.push(warning);
            }
            let mut result = measurement.result(BASE, &name);
            result.trials = stem(&trials.path);
            match &first_measurement {
                Some(first) => result.difference = measurement.difference_from(first),
                None => first_measurement = Some(measurement),
            }
            results.systems.push(result);
        }
        results.title = format!("Scores on {}", stem(&trials.path));
        Ok(results)
    }

    fn evaluator(&self, trials: &TrialList) -> Result<Evaluator> {
        let mut settings = Settings::default().with_mean_of_priors(self.mean_of_priors.clone());
        settings.resamples = self.resamples.unwrap_or(settings.resamples);
        if !self.operating_point.is_empty() {
            settings.operating_points.clone_from(&self.operating_point);
        }
        let mut evaluator = Evaluator::new(trials.labels_for_metrics()?.to_vec(), &settings)?;
        if let Some(path) = &self.files.utt2spk {
            evaluator = evaluator.with_speakers(trials.speakers(path)?);
        }
        let tables = self.partitions.iter().map(|path| lists::read_partitions(path, trials));
        let tables = tables.collect::<Result<Vec<_>, _>>()?;
        for partitions in trials.partitions.iter().chain(&tables) {
            evaluator = evaluator.with_partitions(partitions.name.clone(), &partitions.labels, &partitions.of_trial);
        }
        Ok(evaluator)
    }
}
