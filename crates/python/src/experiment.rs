//! Recipes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ivlab_cli::Progress;
use ivlab_corpus::{Corpus, DataFolder, Trials};
use ivlab_math::Matrix;
use ivlab_runner::{Cache, Event, Study};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

use crate::arrays::to_numpy;
use crate::call::call;
use crate::json;
use crate::metrics::with_curves;

#[pyclass(frozen, module = "_ivlab.native")]
pub(crate) struct Experiment {
    study: Study,
    data: Option<PathBuf>,
    cache: Cache,
    allow_commands: bool,
    quiet: bool,
}

/// `changes` maps dotted keys to values, and is turned into the `KEY=VALUE` of `--set`.
fn overrides(changes: &str) -> Result<Vec<String>> {
    let changes: toml::Table = json::parse(changes)?;
    Ok(changes.iter().map(|(key, value)| format!("{key}={value}")).collect())
}

fn describe_trials<'py>(py: Python<'py>, corpus: &Corpus, trials: &Trials) -> PyResult<Bound<'py, PyDict>> {
    let test = corpus.test.as_deref();
    let enroll = corpus.enroll.as_deref().or(test);
    let ids = |folder: Option<&DataFolder>| -> Vec<String> {
        folder.iter().flat_map(|folder| &folder.utterances).map(|utterance| utterance.id.clone()).collect()
    };
    let models: Vec<_> = trials.models.iter().map(|model| (&model.id, &model.speaker, &model.utterances)).collect();
    let pairs = Matrix::from_rows(2, trials.pairs.iter());
    let list = PyDict::new(py);
    list.set_item("name", &trials.name)?;
    list.set_item("enroll_folder", if corpus.enroll.is_some() { "enroll" } else { "test" })?;
    list.set_item("enroll_ids", ids(enroll))?;
    list.set_item("test_ids", ids(test))?;
    list.set_item("written_test_ids", &trials.written_test_ids)?;
    list.set_item("models", models)?;
    list.set_item("pairs", to_numpy(py, pairs)?)?;
    list.set_item("targets", trials.targets.as_ref().map(|targets| PyArray1::from_slice(py, targets)))?;
    Ok(list)
}

impl Experiment {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&ivlab_runner::Experiment<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        call(py, "recipe", |call| {
            let progress = Progress::default();
            let observer = |event: Event<'_>| {
                if !self.quiet {
                    progress.observe(event);
                }
            };
            let mut experiment = ivlab_runner::Experiment::new(&self.study, self.cache.clone());
            experiment.data = self.data.as_deref();
            experiment.allow_commands = self.allow_commands;
            experiment.observer = &observer;
            experiment.interrupted = Some(&call.interrupted);
            work(&experiment)
        })
    }
}

#[pymethods]
impl Experiment {
    /// `table` is the recipe as JSON. Without it, `name` is a file or a built-in.
    #[new]
    #[allow(clippy::too_many_arguments)]
    fn new(
        py: Python<'_>,
        name: &str,
        table: Option<&str>,
        changes: &str,
        data: Option<PathBuf>,
        cache: PathBuf,
        allow_commands: bool,
        quiet: bool,
    ) -> PyResult<Self> {
        call(py, "recipe", |_| {
            let overrides = overrides(changes)?;
            let study = match table {
                Some(table) => Study::from_toml(name, &json::parse::<toml::Table>(table)?.to_string(), &overrides)?,
                None => Study::load(name, &overrides)?,
            };
            let cache = Cache::new(&cache)?;
            Ok(Self { study, data, cache, allow_commands, quiet })
        })
    }

    /// Returns JSON, and the output folder.
    fn run(&self, py: Python<'_>, out: PathBuf) -> PyResult<(String, PathBuf)> {
        self.with(py, |experiment| {
            let outputs = experiment.run_and_report(&out)?;
            let results = &outputs.results;
            let recipe: toml::Table = results.recipe.parse().context("the resolved recipe is not TOML")?;
            let summary = json!({
                "results": results,
                "systems": results.systems.iter().map(with_curves).collect::<Vec<_>>(),
                "recipe": recipe,
                "score_files": outputs.score_files,
                "table": ivlab_report::text_table(results),
                "failures": results.failures(),
            });
            Ok((summary.to_string(), outputs.folder))
        })
    }

    /// The ids, the speakers and the vectors.
    fn embeddings<'py>(
        &self,
        py: Python<'py>,
        system: Option<&str>,
        folder: &str,
    ) -> PyResult<(Vec<String>, Vec<String>, Bound<'py, PyAny>)> {
        let found = self.with(py, |experiment| experiment.embeddings(system, folder))?;
        Ok((found.ids, found.speakers, to_numpy(py, found.vectors)?))
    }

    fn trial_lists<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let corpus = self.with(py, |experiment| experiment.corpus())?;
        corpus.trials.iter().map(|trials| describe_trials(py, &corpus, trials)).collect()
    }
}
