//! One study on one corpus, from its checks to its output folder.

mod advice;
mod assess;
mod conditions;
mod diarization;
mod embeddings;
mod findings;
mod held_out;
mod inspection;
mod layout;
mod leakage;
mod memory;
mod model;
mod outputs;
mod plan;
mod predictions;
mod reasons;
mod repair;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use bytesize::ByteSize;
use ivlab_corpus::{Problem, Severity};
use ivlab_eval::results::{Results, StageResult, VariantResult};

pub(crate) use self::advice::FEW_CALIBRATION_SPEAKERS;
use self::assess::Assessor;
use self::diarization::DiarizationAssessor;
pub use self::embeddings::FolderEmbeddings;
use self::inspection::Inspection;
use self::layout::{Layout, PlannedVariant, Variants};
use self::model::ModelPlan;
use self::outputs::{Destination, OutputFolder, Report};
pub use self::outputs::{Outputs, ScoreFile};
pub use self::plan::{Plan, PlannedStage};
use crate::cache::{Cache, Output};
use crate::executor::{Executor, Site};
use crate::failure::{Failure, extend_distinct};
use crate::graph::{CorpusLoader, Graph, build_readings};
use crate::intermediates;
use crate::progress::{Event, Observer, track};
use crate::recipe::Study;
use crate::stages::Workspace;

/// A study with its corpus, cache and machine.
#[non_exhaustive]
pub struct Experiment<'a> {
    /// The recipe and its variants.
    pub study: &'a Study,
    /// Where finished stages are kept.
    pub cache: Cache,
    /// The corpus folder. Without one, the recipe must ask for synthetic voices.
    pub data: Option<&'a Path>,
    /// Where stages run. Locally they use rayon's current threads.
    pub site: Site,
    /// Whether the commands in a `wav.scp` may be run.
    pub allow_commands: bool,
    /// Is told of progress and warnings.
    pub observer: Observer<'a>,
    /// Once this is set, the run cancels its cluster jobs and soon ends.
    pub interrupted: Option<&'a AtomicBool>,
    /// Is called when only the switch to the new outputs is left. From then on, a program should ignore Ctrl-C.
    pub before_switch: &'a (dyn Fn() + Sync),
}

impl<'a> Experiment<'a> {
    /// A silent experiment on this machine, as yet without a corpus.
    pub fn new(study: &'a Study, cache: Cache) -> Self {
        Self {
            study,
            cache,
            data: None,
            site: Site::default(),
            allow_commands: false,
            observer: &|_| {},
            interrupted: None,
            before_switch: &|| {},
        }
    }

    /// Runs what the cache lacks, and writes the scores, `model.h5`, `recipe.toml` and `results.json` to `out`.
    ///
    /// A variant that fails does not stop the others: see each [`VariantResult::error`], and each expectation's `met`.
    ///
    /// An earlier run's files, with its report, are replaced only when the new ones are complete. It is an error if
    /// any other file is in the way. If the base variant fails and `out` holds a model, the new files go to
    /// `out/incomplete`.
    pub fn run(&self, out: &Path) -> Result<Results> {
        Ok(self.run_into(out, Report::Omitted)?.results)
    }

    /// As [`Experiment::run`], with the report, tables and plots in the same set of files. This is `ivlab eval`.
    pub fn run_and_report(&self, out: &Path) -> Result<Outputs> {
        self.run_into(out, Report::Included)
    }

    fn run_into(&self, out: &Path, report: Report) -> Result<Outputs> {
        let (outputs, spent) =
            self.with_repairs(|experiment, workspace| experiment.attempt_run(workspace, out, report))?;
        match intermediates::drop_beyond(&self.cache, &spent, self.site.keep()) {
            Ok(0) => {}
            Ok(freed) => (self.observer)(Event::Note(&format!(
                "dropped {} of intermediate results from the cache; `--keep SIZE` keeps more",
                ByteSize(freed).display().si()
            ))),
            Err(error) => (self.observer)(Event::Warning(&format!("the cache could not be tidied: {error:#}"))),
        }
        Ok(outputs)
    }

    /// Also returns the intermediate results that the run has no more use for.
    fn attempt_run(&self, workspace: Workspace, out: &Path, report: Report) -> Result<(Outputs, Vec<Output>)> {
        let Layout { graph, mut variants, problems } = self.lay_out(&workspace);
        let mut results = Results::new(self.title()?);
        results.warnings.extend(self.warn(&problems));
        self.drop_too_large(&graph, &mut variants);
        variants.require_one()?;
        let destination = Destination::prepare(self, &variants, out, report)?;
        self.warn(advice::on_outputs_in_cache(out, &self.cache).as_slice());

        let mut executor = self.executor(&workspace, &graph);
        let mut inspection = Inspection::default();
        executor.pass_over_needless(&variants.nodes())?;
        executor.run(&variants.reading_nodes(&graph))?;
        variants.check_each(|plan, recipe| inspection.inspect(&executor, plan, recipe));
        results.warnings.extend(self.warn(&inspection.problems));
        results.skipped = std::mem::take(&mut inspection.skipped);
        variants.require_one()?;

        executor.run(&variants.nodes())?;
        variants.check_each(|plan, _| match executor.failure(&plan.nodes) {
            Some(error) => Err(Failure::new(error)),
            None => Ok(()),
        });
        variants.require_one()?;
        results.stages = stage_results(&executor);
        workspace.repairs.require_none()?;
        Ok((self.conclude(&workspace, &variants, results, destination)?, executor.spent_intermediates()))
    }

    /// Everything that is wrong with the data or with the settings for it. It reads every recording, through the
    /// `features` stage, whose result a later run reuses.
    pub fn check(&self) -> Result<Vec<Problem>> {
        self.with_repairs(|experiment, workspace| experiment.attempt_check(workspace))
    }

    fn attempt_check(&self, workspace: Workspace) -> Result<Vec<Problem>> {
        let Layout { mut graph, mut variants, mut problems } = self.lay_out(&workspace);
        self.drop_too_large(&graph, &mut variants);
        let mut failures: Vec<Failure> = variants.failures().map(|(_, failure)| failure.clone()).collect();

        // Faults in the tables or the settings must not hide those in the recordings.
        let base = &mut variants.0[0];
        if base.plan.is_err() {
            let loader = CorpusLoader::new(&workspace, self.observer, self.data, self.allow_commands);
            if let Some(data) = loader.load_despite_errors(&base.variant.recipe) {
                base.plan = Ok(build_readings(&mut graph, &workspace, base.variant, &Arc::new(data)));
                self.drop_too_large(&graph, &mut variants);
            }
        }
        let mut executor = self.executor(&workspace, &graph);
        let mut inspection = Inspection::default();
        executor.pass_over_needless(&variants.reading_nodes(&graph))?;
        executor.run(&variants.reading_nodes(&graph))?;
        for (variant, plan) in variants.runnable() {
            failures.extend(inspection.inspect(&executor, plan, &variant.recipe).err());
        }
        problems.extend(inspection.problems);
        extend_distinct(&mut problems, failures.iter().flat_map(Failure::problems));
        Ok(problems)
    }

    fn executor<'e>(&'e self, workspace: &'e Workspace, graph: &'e Graph) -> Executor<'e> {
        Executor {
            workspace,
            graph,
            site: &self.site,
            observer: self.observer,
            interrupted: self.interrupted,
            outcomes: Default::default(),
            topics_shown: Default::default(),
        }
    }

    /// Tells the observer of the warnings among `problems`, and returns them.
    fn warn(&self, problems: &[Problem]) -> Vec<String> {
        let mut warnings = Vec::new();
        for problem in problems.iter().filter(|problem| problem.severity == Severity::Warning) {
            (self.observer)(Event::Warning(&problem.message));
            warnings.push(problem.message.clone());
        }
        warnings
    }

    fn title(&self) -> Result<String> {
        let corpus = match self.data {
            Some(data) => std::path::absolute(data)?.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            None => "synthetic voices".to_owned(),
        };
        Ok(format!("{} on {corpus}", self.study.name))
    }

    /// Measures every variant that ran, and writes the output folder.
    fn conclude(
        &self,
        workspace: &Workspace,
        variants: &Variants<'_>,
        mut results: Results,
        destination: Destination,
    ) -> Result<Outputs> {
        results.primary = self.study.base().primary.clone();
        results.synthetic = self.data.is_none();
        results.report = self.study.base().report.clone();
        // The report shows the name of a run's only list if it has a display name. A simulated one must be shown.
        if let Some([only]) = variants.base().map(|base| &base.data.trials[..])
            && only.is_simulated()
        {
            results.report.names.entry(only.name.clone()).or_insert(only.name.clone());
        }
        results.recipe = self.study.resolved()?;

        let model = self.model_plan(workspace, variants)?;
        let mut folder = OutputFolder::begin(variants, model.is_some(), destination)?;
        let mut assessor = Assessor::new(workspace);
        let mut diarization = DiarizationAssessor::new(workspace);
        track(self.observer, "metrics", variants.0.len(), |step| {
            for planned in &variants.0 {
                results.variants.push(variant_result(planned)?);
                if let Ok(plan) = &planned.plan {
                    assessor.assess(planned.variant, plan, &mut folder, &mut results)?;
                    diarization.assess(planned.variant, plan, &mut folder, &mut results)?;
                }
                step();
            }
            Ok(())
        })?;
        results.summarize_seeds();
        for warning in results.closing_warnings() {
            (self.observer)(Event::Warning(&warning));
            results.warnings.push(warning);
        }
        if let Some(model) = model {
            model.gather(workspace)?.with_recipe(&results.recipe).save(&folder.model())?;
        }
        self.check_expectations(variants, &mut results);
        folder.finish(self, results)
    }

    fn model_plan<'v>(&self, workspace: &Workspace, variants: &'v Variants<'_>) -> Result<Option<ModelPlan<'v>>> {
        let primary = &self.study.base().primary;
        let Some(base) = variants.base() else { return Ok(None) };
        let Some(system) = base.systems.iter().find(|system| system.name == *primary) else { return Ok(None) };
        let plan = ModelPlan::of(workspace, base, system)?;
        if plan.is_none() {
            (self.observer)(Event::Note(&format!(
                "there is no model.h5, because `{primary}` has score files or several kinds of input; \
                 `ivlab calibrate --scores` fuses the scores of new trials"
            )));
        }
        Ok(plan)
    }

    fn check_expectations(&self, variants: &Variants<'_>, results: &mut Results) {
        if let Some(expected) = &self.study.base().expect_corpus
            && let Some(base) = variants.base()
            && base.data.fingerprint() != *expected
        {
            (self.observer)(Event::Note("the recipe's [expect] figures are for another corpus, and were not checked"));
            return;
        }
        results.expectations = self.study.expect.iter().map(|expect| expect.check(results)).collect();
    }
}

fn variant_result(planned: &PlannedVariant<'_>) -> Result<VariantResult> {
    let variant = planned.variant;
    let mut result = VariantResult::new(&variant.name, variant.recipe.seed);
    result.swept = variant.is_swept();
    result.repeat_of = variant.repeat_of.clone();
    result.error = planned.plan.as_ref().err().map(Failure::to_string);
    for (key, value) in &variant.changes {
        result.changes.insert(key.clone(), serde_json::to_value(value)?);
    }
    Ok(result)
}

/// The stages that succeeded, in the order of the graph.
fn stage_results(executor: &Executor<'_>) -> Vec<StageResult> {
    let mut succeeded: Vec<_> = executor.outcomes.iter().filter(|(_, outcome)| outcome.error.is_none()).collect();
    succeeded.sort_by_key(|&(&number, _)| number);
    let mut results = Vec::new();
    for (&number, outcome) in succeeded {
        let node = &executor.graph[number];
        let mut result = StageResult::new(node.task.name(), &node.label, &node.variant, node.output.key());
        result.seconds = outcome.seconds;
        result.cached = outcome.cached;
        result.resumed_from = outcome.resumed_from;
        // These stages have none, and their parts may have been dropped.
        if !node.inputs.is_empty() && !node.cost.is_intermediate {
            result.objectives = executor.workspace.objectives(&node.output);
        }
        results.push(result);
    }
    results
}
