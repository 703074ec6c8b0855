//! One study on one corpus, from its checks to its output folder.

mod assess;
mod conditions;
mod findings;
mod gate;
mod outputs;
mod plan;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use ivlab_corpus::{Problem, Severity};
use ivlab_eval::results::{Results, StageResult, VariantResult};
pub use plan::{Plan, PlannedStage};

use crate::executor::Executor;
use crate::graph::{Graph, Library, VariantPlan, build_readings, build_variant};
use crate::progress::{Event, Observer};
use crate::recipe::{Recipe, Variant};
use crate::stages::Workspace;
use crate::{Cache, Site, Study};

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
    /// Once this is set, the run cancels its cluster jobs and ends before the next local stage.
    pub interrupted: Option<&'a AtomicBool>,
}

/// Each variant's stages, or why it cannot run.
struct Layout {
    graph: Graph,
    plans: Vec<Result<VariantPlan, String>>,
    problems: Vec<Problem>,
}

impl Layout {
    fn nodes(plans: &[Result<VariantPlan, String>]) -> BTreeSet<usize> {
        plans.iter().flatten().flat_map(|plan| plan.nodes.iter().copied()).collect()
    }

    fn reading_nodes(&self) -> BTreeSet<usize> {
        self.plans
            .iter()
            .flatten()
            .flat_map(|plan| &plan.readings)
            .filter_map(|reading| self.graph.find(&reading.output))
            .collect()
    }
}

/// With no variant left to run, the base's failure is the run's.
fn require_a_variant(plans: &[Result<VariantPlan, String>]) -> Result<()> {
    match plans.first() {
        Some(Err(error)) if plans.iter().all(Result::is_err) => bail!("{error}"),
        _ => Ok(()),
    }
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
        }
    }

    /// Runs what the cache lacks, and writes the scores, `model.h5`, `recipe.toml` and `results.json` to `out`.
    ///
    /// A variant that fails does not stop the others: see each [`VariantResult::error`], and each expectation's `met`.
    pub fn run(&self, out: &Path) -> Result<Results> {
        let (_hold, workspace) = (self.cache.hold()?, Workspace::new(self.cache.clone()));
        let layout = self.lay_out(&workspace);
        let mut results = Results::default();
        self.warn(&mut results, &layout.problems);
        require_a_variant(&layout.plans)?;
        outputs::OutputFolder::prepare(out)?;

        let reading_nodes = layout.reading_nodes();
        let Layout { graph, mut plans, .. } = layout;
        let mut executor = self.executor(&workspace, &graph);
        executor.run(&reading_nodes)?;
        let mut gate = gate::Gate::default();
        for (variant, plan) in self.study.variants.iter().zip(&mut plans) {
            fail_if(plan, |plan| gate.admit(&executor, plan, &variant.recipe));
        }
        self.warn(&mut results, &gate.problems);
        results.skipped = std::mem::take(&mut gate.skipped);
        require_a_variant(&plans)?;

        executor.run(&Layout::nodes(&plans))?;
        for plan in &mut plans {
            fail_if(plan, |plan| executor.failure(&plan.nodes).map_or(Ok(()), |error| Err(anyhow!("{error}"))));
        }
        require_a_variant(&plans)?;
        results.stages = stage_results(&executor);
        self.conclude(&workspace, &gate, &plans, results, out)
    }

    /// Everything that is wrong with the data or with the settings for it. It reads every recording, through the
    /// `features` stage, whose result a later run reuses.
    pub fn check(&self) -> Result<Vec<Problem>> {
        let (_hold, workspace) = (self.cache.hold()?, Workspace::new(self.cache.clone()));
        let mut layout = self.lay_out(&workspace);
        let mut failures: Vec<String> = layout.plans.iter().filter_map(|plan| plan.as_ref().err().cloned()).collect();
        // Faults in the tables or the settings must not hide those in the recordings.
        if layout.plans[0].is_err() {
            let base = &self.study.variants[0];
            let library = Library::new(&workspace, self.observer, self.data, self.allow_commands);
            if let Some(data) = library.load_despite_errors(&base.recipe) {
                layout.plans[0] = Ok(build_readings(&mut layout.graph, &workspace, base, Arc::new(data)));
            }
        }
        let (mut executor, mut gate) = (self.executor(&workspace, &layout.graph), gate::Gate::default());
        executor.run(&layout.reading_nodes())?;
        for (variant, plan) in self.study.variants.iter().zip(&layout.plans) {
            let refusals = plan.iter().filter_map(|plan| gate.admit(&executor, plan, &variant.recipe).err());
            failures.extend(refusals.map(|error| format!("{error:#}")));
        }
        let mut problems = [layout.problems, gate.problems].concat();
        for failure in failures {
            if !problems.iter().any(|problem| problem.severity == Severity::Error && failure.contains(&problem.message))
            {
                problems.push(Problem::new(Severity::Error, failure));
            }
        }
        Ok(problems)
    }

    fn lay_out(&self, workspace: &Workspace) -> Layout {
        let mut library = Library::new(workspace, self.observer, self.data, self.allow_commands);
        let mut graph = Graph::default();
        let mut plan = |variant: &Variant| {
            let explain = |invalid| self.study.explain(variant, invalid);
            variant.validate().map_err(explain)?;
            let plan =
                build_variant(&mut graph, workspace, variant, library.load(&variant.recipe)?).map_err(explain)?;
            conditions::check(&plan.data, &variant.recipe).map_err(explain)?;
            library.note(conditions::unmeasured(&plan.data, &variant.recipe));
            library.note(findings::unused_feature_settings(&variant.recipe));
            self.check_memory(&graph, &plan, &variant.recipe).map(|()| plan)
        };
        let plans =
            self.study.variants.iter().map(|variant| plan(variant).map_err(|error| format!("{error:#}"))).collect();
        Layout { graph, plans, problems: library.problems }
    }

    fn check_memory(&self, graph: &Graph, plan: &VariantPlan, recipe: &Recipe) -> Result<()> {
        let Some(budget) = self.site.memory() else { return Ok(()) };
        let nodes = plan.nodes.iter().map(|&node| &graph[node]);
        let to_run = nodes.filter(|node| node.task.work().pending(&self.cache.folder(&node.output)).is_some());
        let stages =
            to_run.map(|node| (node.cost.memory(1), format!("stage `{}`", node.title()), "choose a smaller model"));
        let metrics = (metrics_memory(plan, recipe), "measuring the trials".to_owned(), "split the trial list");
        let (bytes, work, otherwise) = stages.fold(metrics, Ord::max);
        let megabytes = bytes.div_ceil(1_000_000);
        ensure!(
            bytes <= budget,
            "{work} needs {megabytes} MB of memory, and the budget is {}\n  help: allow it with `--memory {megabytes}MB`, or {otherwise}",
            ByteSize(budget).display().si()
        );
        Ok(())
    }

    fn executor<'e>(&'e self, workspace: &'e Workspace, graph: &'e Graph) -> Executor<'e> {
        Executor {
            workspace,
            graph,
            site: &self.site,
            observer: self.observer,
            interrupted: self.interrupted,
            outcomes: Default::default(),
        }
    }

    fn warn(&self, results: &mut Results, problems: &[Problem]) {
        for problem in problems.iter().filter(|problem| problem.severity == Severity::Warning) {
            (self.observer)(Event::Warning(&problem.message));
            results.warnings.push(problem.message.clone());
        }
    }

    /// Measures every variant that ran, and writes the output folder.
    fn conclude(
        &self,
        workspace: &Workspace,
        gate: &gate::Gate,
        plans: &[Result<VariantPlan, String>],
        mut results: Results,
        out: &Path,
    ) -> Result<Results> {
        let (study, base) = (self.study, self.study.base());
        let corpus = self.data.map(|data| {
            std::path::absolute(data).map(|data| data.file_name().unwrap_or_default().to_string_lossy().into_owned())
        });
        results.title =
            format!("{} on {}", study.name, corpus.transpose()?.unwrap_or_else(|| "synthetic voices".into()));
        (results.primary, results.synthetic, results.recipe) =
            (base.primary.clone(), self.data.is_none(), study.resolved()?);

        let mut folder = outputs::OutputFolder::begin(out)?;
        let mut assessor = assess::Assessor::new(workspace, gate);
        crate::progress::track(self.observer, "metrics", plans.len(), |step| {
            for (variant, plan) in study.variants.iter().zip(plans) {
                results.variants.push(variant_result(variant, plan.as_ref().err())?);
                plan.iter().try_for_each(|plan| assessor.assess(variant, plan, &mut folder, &mut results))?;
                step();
            }
            Ok(())
        })?;
        results.summarize_seeds();
        if let Ok(plan) = &plans[0] {
            let primary = plan.systems.iter().filter(|system| system.name == base.primary);
            primary.into_iter().try_for_each(|system| {
                crate::model::write_trained(workspace, system, &results.recipe, &folder.model())
            })?;
        }
        let fingerprint =
            base.expect_corpus.as_ref().and_then(|_| plans[0].as_ref().ok()).map(|plan| plan.data.fingerprint());
        if fingerprint.is_none() || fingerprint == base.expect_corpus {
            results.expectations = study.expect.iter().map(|expect| expect.check(&results)).collect();
        } else {
            (self.observer)(Event::Note("the recipe's [expect] figures are for another corpus, and were not checked"));
        }
        folder.finish(&results)?;
        Ok(results)
    }
}

fn metrics_memory(plan: &VariantPlan, recipe: &Recipe) -> u64 {
    plan.metrics_memory(conditions::measurable(&plan.data, recipe).count())
}

fn fail_if(plan: &mut Result<VariantPlan, String>, check: impl FnOnce(&VariantPlan) -> Result<()>) {
    if let Some(Err(error)) = plan.as_ref().ok().map(check) {
        *plan = Err(format!("{error:#}"));
    }
}

fn variant_result(variant: &Variant, error: Option<&String>) -> Result<VariantResult> {
    let mut result = VariantResult::default();
    (result.name, result.seed, result.swept) = (variant.name.clone(), variant.recipe.seed, variant.is_swept());
    (result.repeat_of, result.error) = (variant.repeat_of.clone(), error.cloned());
    for (key, value) in &variant.changes {
        result.changes.insert(key.clone(), serde_json::to_value(value)?);
    }
    Ok(result)
}

fn stage_results(executor: &Executor<'_>) -> Vec<StageResult> {
    let succeeded: BTreeSet<usize> =
        executor.outcomes.iter().filter(|(_, outcome)| outcome.error.is_none()).map(|(&node, _)| node).collect();
    let result = |number: usize| {
        let (node, outcome, mut result) =
            (&executor.graph[number], &executor.outcomes[&number], StageResult::default());
        (result.name, result.label, result.variant) =
            (node.task.name().into(), node.label.clone(), node.variant.clone());
        (result.seconds, result.cached, result.resumed_from) = (outcome.seconds, outcome.cached, outcome.resumed_from);
        (result.key, result.objectives) = (node.output.key().into(), executor.workspace.objectives(&node.output));
        result
    };
    succeeded.into_iter().map(result).collect()
}
