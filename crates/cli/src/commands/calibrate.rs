//! `calibrate`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use ivlab_corpus::{TrialList, lists};
use ivlab_eval::results::Results;
use ivlab_outputs::InputFiles;
use ivlab_runner::{Event, FusedScores, Recalibration};
use ivlab_system::Model;
use serde_json::{Value, json};

use super::inputs::{ReadingArguments, read_folder};
use super::score_files::ScoreFiles;
use super::{Out, print_json};
use crate::progress::{Progress, say, warn};

/// The options that only score files have.
const OF_SCORES: [&str; 6] = ["scores", "trials", "columns", "negate", "utt2spk", "apply"];

/// Fit a model's calibration to your own population, or calibrate and fuse score files
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab calibrate --model model.h5 --data population --out new.h5
  ivlab calibrate --model model.h5 --data population --settings case.toml --set adaptation.kind=kaldi --out new.h5
  ivlab calibrate --scores a-dev.txt b-dev.txt --trials dev-key --apply a-eval.txt b-eval.txt --out fused.txt

The settings are in docs/calibrating.md. `ivlab metrics --help` explains --columns.")]
pub(crate) struct Calibrate {
    /// The trained model, which is not changed
    #[arg(long, value_name = "FILE", required_unless_present = "scores", requires = "data", conflicts_with_all = OF_SCORES)]
    model: Option<PathBuf>,
    /// The population: a Kaldi data folder with utt2spk, and perhaps utt2session, spk2gender and trials
    #[arg(long, value_name = "DIR", conflicts_with_all = OF_SCORES)]
    data: Option<PathBuf>,
    /// Where the data folder's relative paths start [default: the folder above it]
    #[arg(long, value_name = "DIR", conflicts_with_all = OF_SCORES)]
    root: Option<PathBuf>,
    /// Run the shell commands (`... |`) in wav.scp
    #[arg(long)]
    allow_commands: bool,
    #[command(flatten)]
    reading: ReadingArguments,
    #[command(flatten)]
    files: ScoreFiles,
    /// The same systems' scores of other trials, in the order of --scores [default: the labelled trials]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    apply: Vec<PathBuf>,
    /// A TOML file with [calibration], [simulations] and [adaptation]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Change one setting; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The new model, or the calibrated scores
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The folder for the validation's report [default: NAME-validation, beside --out]
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Calibrate {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let progress = Progress::default();
        let observer = |event: Event<'_>| progress.observe(event);
        let recalibration = Recalibration::load(self.settings.as_deref(), &self.set, &observer)?;
        let (results, mut answer) = match self.model.as_ref().zip(self.data.as_ref()) {
            Some((model, data)) => self.of_model(&recalibration, model, data)?,
            None => self.of_scores(&recalibration)?,
        };
        let report = self.report_folder();
        ivlab_report::write(&results, &report)?;
        if self.json {
            answer["systems"] = json!(results.systems);
            answer["warnings"] = json!(results.warnings);
            return print_json(out, &answer);
        }
        writeln!(out, "{}\n", ivlab_report::text_table(&results).trim_end())?;
        writeln!(out, "Wrote {}.\nReport: {}", self.out.display(), report.join("report.html").display())?;
        Ok(())
    }

    fn report_folder(&self) -> PathBuf {
        let mut name = self.out.file_stem().unwrap_or_default().to_owned();
        name.push("-validation");
        self.report.clone().unwrap_or_else(|| self.out.with_file_name(name))
    }

    fn check_outputs<'a>(&'a self, inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        let inputs = InputFiles::new(inputs.chain(self.settings.as_deref()));
        inputs.check(&self.out)?;
        Ok(ivlab_report::check_folder(&self.report_folder(), &inputs)?)
    }

    fn of_model(&self, recalibration: &Recalibration<'_>, path: &Path, data: &Path) -> Result<(Results, Value)> {
        let model = Model::open(path)?;
        let (folder, warnings) = read_folder(data, self.root.as_deref(), model.input(), self.allow_commands)?;
        warnings.iter().for_each(|warning| warn(warning));
        let tables = folder.tables();
        let recordings = folder.utterances.iter().filter_map(|utterance| utterance.source.file());
        self.check_outputs(recordings.chain(tables.iter().map(PathBuf::as_path)).chain([path]))?;
        ensure!(
            !self.out.exists() || Model::open(&self.out).is_ok(),
            "{} exists, and is not a model\n  help: choose another name for `--out`",
            self.out.display()
        );

        let mut new = recalibration.of_model(model, path, &folder, self.reading.options())?;
        new.model.save(&self.out)?;
        new.results.warnings.extend(warnings);
        let measures: Vec<&str> = new.measures.iter().map(|measure| measure.name()).collect();
        if !measures.is_empty() {
            say(&format!("the calibration follows each trial's {}", measures.join(", ")));
        }
        Ok((new.results, json!({ "measures": measures })))
    }

    fn of_scores(&self, recalibration: &Recalibration<'_>) -> Result<(Results, Value)> {
        let files = &self.files;
        ensure!(
            self.apply.is_empty() || self.apply.len() == files.scores.len(),
            "--scores names {} files, and --apply {}\n  help: give one of each for every system, in the same order",
            files.scores.len(),
            self.apply.len()
        );
        self.check_outputs(files.paths().chain(&self.apply).map(PathBuf::as_path))?;
        let trials = files.read_trials(&[])?;
        let names = files.names()?;
        let scores = self.read_all(&files.scores, &trials)?;
        let systems: Vec<(&str, &[f64])> =
            names.iter().map(String::as_str).zip(scores.iter().map(Vec::as_slice)).collect();
        let speakers = files.utt2spk.as_ref().map(|path| trials.speakers(path)).transpose()?;
        let fused = recalibration.of_scores(&systems, trials.labels_for_metrics()?, speakers)?;

        if let Some(first) = self.apply.first() {
            let others = lists::read_scored_trials(first, &files.score_columns(0)?)?;
            let applied = self.read_all(&self.apply, &others)?;
            for ((path, applied), fitted) in self.apply.iter().zip(&applied).zip(&scores) {
                warn_if_unlike(path, applied, fitted);
            }
            let llrs = fused.apply(&applied).context("cannot apply the calibration")?;
            FusedScores::write(&self.out, &others, &llrs)?;
        } else {
            FusedScores::write(&self.out, &trials, &fused.llrs)?;
        }
        let calibration = &fused.calibration;
        let terms: Vec<String> =
            calibration.weights().iter().zip(&names).map(|(weight, name)| format!("{weight:+.6} × {name}")).collect();
        say(&format!("llr = {} {:+.6}", terms.join(" "), calibration.offset()));
        let map =
            json!({ "weights": calibration.weights(), "offset": calibration.offset(), "bounds": calibration.bounds() });
        Ok((fused.results, map))
    }

    fn read_all(&self, paths: &[PathBuf], trials: &TrialList) -> Result<Vec<Vec<f64>>> {
        let mut systems = Vec::new();
        for (file, path) in paths.iter().enumerate() {
            let scores = self.files.read_scores(path, file, trials)?;
            scores.warnings.iter().for_each(|warning| warn(warning));
            systems.push(scores.values);
        }
        Ok(systems)
    }
}

/// That usually means that the files of `--apply` are in another order than those of `--scores`.
fn warn_if_unlike(path: &Path, applied: &[f64], fitted: &[f64]) {
    let least = fitted.iter().copied().fold(f64::INFINITY, f64::min);
    let greatest = fitted.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let outside = applied.iter().filter(|score| !(least..=greatest).contains(score)).count();
    if 10 * outside > applied.len() {
        warn(&format!(
            "{outside} of {} scores of {} lie outside those that its weight was fitted on\n  \
             help: check that --apply has the systems in the order of --scores",
            applied.len(),
            path.display()
        ));
    }
}
