//! The files of a run: their names, and which earlier files they replace.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ivlab_corpus::Trials;
use ivlab_eval::results::{BASE, Results};
use ivlab_outputs::{Command, Folder, InputFiles, Set, Staging, Written};

use super::Experiment;
use super::layout::Variants;
use crate::files::{safe_name, write_json, write_whole};
use crate::progress::{Event, Observer};

const MODEL: &str = "model.h5";
const RESULTS: &str = "results.json";
const RECIPE: &str = "recipe.toml";
/// Takes the resolved recipe when the run was started from [`RECIPE`], and that says something else.
const RESOLVED_RECIPE: &str = "recipe.resolved.toml";
/// Takes the files of a run without a model, so that the last good run stays whole.
const INCOMPLETE: &str = "incomplete";

/// What a run measured, and where its files are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outputs {
    /// The content of `results.json`.
    pub results: Results,
    /// The folder that was asked for, or its `incomplete/`.
    pub folder: PathBuf,
    /// One for each variant, trial list and system.
    pub score_files: Vec<ScoreFile>,
}

/// A file of `ENROLL TEST SCORE` lines, in the order of the trials.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct ScoreFile {
    /// The variant.
    pub variant: String,
    /// The system.
    pub system: String,
    /// The name of the trial list.
    pub trials: String,
    /// Its path within [`Outputs::folder`].
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Report {
    Included,
    Omitted,
}

/// An output folder that was found, before any work, to be able to take the run's files.
pub(super) struct Destination {
    root: PathBuf,
    report: Report,
    inputs: InputFiles,
    score_names: ScoreNames,
    /// Whether the run was started from the `recipe.toml` of an earlier run in this folder.
    keeps_recipe: bool,
}

impl Destination {
    pub(super) fn prepare(
        experiment: &Experiment<'_>,
        variants: &Variants<'_>,
        root: &Path,
        report: Report,
    ) -> Result<Self> {
        let folder = Folder::open(root)?;
        if folder.was_mended() {
            let note =
                format!("a run was killed while it replaced the files in {}; they are whole again", root.display());
            (experiment.observer)(Event::Note(&note));
        }
        let inputs = input_files(experiment, variants);
        let keeps_recipe = folder.holds(RECIPE) && inputs.contains(&root.join(RECIPE));
        let score_names = ScoreNames::new(variants, experiment.observer);
        let destination = Self { root: root.to_owned(), report, inputs, score_names, keeps_recipe };

        let mut names = vec![MODEL.to_owned(), RESULTS.to_owned()];
        names.extend(destination.recipe_name(&experiment.study.resolved()?).map(str::to_owned));
        names.extend(destination.score_names.all());
        if report == Report::Included {
            names.extend(ivlab_report::internal::likely_names(&folder));
        }
        folder.check(&Set::new(Command::Eval, &destination.inputs, &|file| destination.replaces(file)), names)?;
        Ok(destination)
    }

    fn replaces(&self, file: &Written) -> bool {
        file.command == Command::Eval && !(self.keeps_recipe && file.name == RECIPE)
    }

    /// The file for the resolved recipe. There is none if the recipe that is kept says just the same.
    fn recipe_name(&self, resolved: &str) -> Option<&'static str> {
        if !self.keeps_recipe {
            return Some(RECIPE);
        }
        let is_same = std::fs::read(self.root.join(RECIPE)).is_ok_and(|kept| kept == resolved.as_bytes());
        if is_same { None } else { Some(RESOLVED_RECIPE) }
    }
}

/// The recipes, tables, trial lists, recordings and archives that a run reads.
fn input_files(experiment: &Experiment<'_>, variants: &Variants<'_>) -> InputFiles {
    let mut tables = Vec::new();
    let mut files: Vec<&Path> = experiment.study.files().collect();
    let mut seen = HashSet::new();
    for (_, plan) in variants.runnable().filter(|(_, plan)| seen.insert(Arc::as_ptr(&plan.data))) {
        let corpus = &plan.data.corpus;
        files.extend(corpus.trials.iter().map(|list| list.path.as_path()));
        files.extend(plan.data.given.files.iter().map(PathBuf::as_path));
        for folder in corpus.folders().chain(plan.data.given.datasets().map(|dataset| &dataset.folder)) {
            tables.extend(folder.tables());
            files.extend(folder.utterances.iter().filter_map(|utterance| utterance.source.file()));
        }
    }
    InputFiles::new(files.into_iter().chain(tables.iter().map(PathBuf::as_path)))
}

/// Which of a system's results a file holds.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Content {
    /// With the name of the list, unless there is only one.
    Scores(Option<String>),
    HeldOut,
    Predictions,
    Confusion,
    /// The RTTM file that it found.
    Turns,
    /// The RTTM file that it was compared with.
    Reference,
}

/// What one file holds.
#[derive(PartialEq, Eq, Hash)]
struct FileContent {
    variant: String,
    system: String,
    content: Content,
}

impl FileContent {
    fn new(variant: &str, system: &str, content: Content) -> Self {
        Self { variant: variant.to_owned(), system: system.to_owned(), content }
    }
}

/// The name of each system's files, such as `scores/[VARIANT/]SYSTEM[.LIST].txt`.
struct ScoreNames(HashMap<FileContent, String>);

impl ScoreNames {
    fn new(variants: &Variants<'_>, observer: Observer<'_>) -> Self {
        // Names are compared in lower case, because some file systems ignore case. `safe_name` never gives `~2`.
        let mut taken = HashSet::new();
        let mut distinct = |stem: String, extension: &str| {
            let wanted = format!("{stem}{extension}");
            let mut name = wanted.clone();
            let mut copy = 1;
            while !taken.insert(name.to_lowercase()) {
                copy += 1;
                name = format!("{stem}~{copy}{extension}");
            }
            if name != wanted {
                observer(Event::Note(&format!("{wanted} is written as {name}, to keep it apart from a similar name")));
            }
            name
        };
        let mut names = HashMap::new();
        for (variant, plan) in variants.runnable() {
            let scores = match variant.name.as_str() {
                BASE => "scores".to_owned(),
                other => distinct(format!("scores/{}", safe_name(other)), ""),
            };
            let mut add = |system: &str, content, folder: &str, suffix: &str, extension| {
                let folder = scores.replacen("scores", folder, 1);
                let name = distinct(format!("{folder}/{}{suffix}", safe_name(system)), extension);
                names.insert(FileContent::new(&variant.name, system, content), name);
            };
            for planned in &plan.data.trials {
                let list = (plan.data.trials.len() > 1).then_some(planned.name.as_str());
                let suffix = list.map(|list| format!(".{}", safe_name(list))).unwrap_or_default();
                for system in &plan.systems {
                    add(&system.name, Content::Scores(list.map(str::to_owned)), "scores", &suffix, ".txt");
                }
            }
            for system in &plan.systems {
                if system.calibration.is_some() {
                    add(&system.name, Content::HeldOut, "held-out", "", ".txt");
                }
                if system.diarization.is_some() {
                    add(&system.name, Content::Turns, "diarization", "", ".rttm");
                    add(&system.name, Content::Reference, "diarization", ".reference", ".rttm");
                }
                if system.gallery.is_some() {
                    add(&system.name, Content::Predictions, "identification", ".predictions", ".csv");
                    add(&system.name, Content::Confusion, "identification", ".confusion", ".csv");
                }
            }
        }
        Self(names)
    }

    fn all(&self) -> Vec<String> {
        let mut names: Vec<String> = self.0.values().cloned().collect();
        names.sort();
        names
    }
}

/// The files of a run while they are written. Other runs into the same folder wait meanwhile.
pub(super) struct OutputFolder {
    destination: Destination,
    staging: Staging,
    is_incomplete: bool,
    score_files: Vec<ScoreFile>,
}

impl OutputFolder {
    pub(super) fn begin(variants: &Variants<'_>, has_model: bool, destination: Destination) -> Result<Self> {
        let mut staging = Staging::begin(&destination.root)?;
        let is_incomplete = variants.base().is_none() && staging.folder().holds(MODEL);
        if has_model {
            // The first file of a set is never missing from the folder.
            staging.path(MODEL);
        }
        Ok(Self { destination, staging, is_incomplete, score_files: Vec::new() })
    }

    /// What comes before the name of each new file.
    fn prefix(&self) -> String {
        if self.is_incomplete { format!("{INCOMPLETE}/") } else { String::new() }
    }

    fn file(&mut self, name: &str) -> PathBuf {
        self.staging.path(&(self.prefix() + name))
    }

    pub(super) fn model(&mut self) -> PathBuf {
        self.file(MODEL)
    }

    pub(super) fn path(&mut self, variant: &str, system: &str, content: Content) -> PathBuf {
        let name = self.destination.score_names.0[&FileContent::new(variant, system, content)].clone();
        self.file(&name)
    }

    /// The path for a system's scores of the list `trials`. The name of a run's only list is left out of it.
    pub(super) fn score_file(&mut self, variant: &str, system: &str, trials: &str, is_only_list: bool) -> PathBuf {
        let content = Content::Scores((!is_only_list).then(|| trials.to_owned()));
        let name = self.destination.score_names.0[&FileContent::new(variant, system, content)].clone();
        let path = self.file(&name);
        self.score_files.push(ScoreFile {
            variant: variant.into(),
            system: system.into(),
            trials: trials.into(),
            name,
        });
        path
    }

    /// Each score has the fewest digits that read back as the same number.
    pub(super) fn write_scores(path: &Path, trials: &Trials, scores: &[f64]) -> Result<()> {
        write_whole(path, |out| {
            trials.pairs.iter().zip(scores).try_for_each(|(&[model, row], score)| {
                writeln!(out, "{} {} {score}", trials.models[model as usize].id, trials.written_test_ids[row as usize])
            })
        })
    }

    /// Writes the remaining files, and switches to the new set.
    pub(super) fn finish(mut self, experiment: &Experiment<'_>, results: Results) -> Result<Outputs> {
        let prefix = self.prefix();
        let recipe_name = if self.is_incomplete { Some(RECIPE) } else { self.destination.recipe_name(&results.recipe) };
        if let Some(name) = recipe_name {
            write_whole(&self.file(name), |out| out.write_all(results.recipe.as_bytes()))?;
        }
        if self.destination.report == Report::Included {
            ivlab_report::internal::stage(&results, &mut self.staging, &prefix)?;
        }
        // It is the last file of the set, so its presence means that the rest is there.
        write_json(&self.file(RESULTS), &results)?;

        let Self { destination, staging, is_incomplete, score_files } = self;
        let replaces = |file: &Written| destination.replaces(file) && file.name.starts_with(&prefix);
        (experiment.before_switch)();
        staging.commit(&Set::new(Command::Eval, &destination.inputs, &replaces))?;

        let note = |text: String| (experiment.observer)(Event::Note(&text));
        let mut folder = destination.root;
        if is_incomplete {
            folder.push(INCOMPLETE);
            note(format!("this run made no model, so the last run is kept, and this one is in {}", folder.display()));
        }
        if recipe_name == Some(RESOLVED_RECIPE) {
            let kept = folder.join(RECIPE);
            note(format!("{} is kept as it is, and this run's recipe is in {RESOLVED_RECIPE}", kept.display()));
        }
        Ok(Outputs { results, folder, score_files })
    }
}
