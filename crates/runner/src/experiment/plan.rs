//! What a run would do, and why.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::Experiment;
use super::layout::Layout;
use super::memory::Need;
use super::reasons::{cached_tasks, reason_to_run};
use crate::cache::SUMMARY_FILE;
use crate::graph::{Node, TaskRecord};
use crate::progress::Event;
use crate::stages::Workspace;
use crate::{intermediates, machine};

const DROPPED: &str = "dropped from the cache, and needed again";

/// What a run would do. Memory and disk are estimates; they take the length of audio from its files' headers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// Each distinct stage, in the order of work.
    pub stages: Vec<PlannedStage>,
    /// The number of variants.
    pub variants: usize,
    /// The variants that cannot run, each with the reason.
    pub failures: BTreeMap<String, String>,
    /// The base variant's corpus, as `expect_corpus` names it.
    pub corpus: Option<String>,
    /// The most that any stage to be run holds, or the work after them, in bytes.
    pub memory_bytes: u64,
    /// What the cache would grow by, in bytes.
    pub disk_bytes: u64,
}

/// One stage of a [`Plan`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedStage {
    /// The kind of stage, such as `ubm`.
    pub name: String,
    /// What it works on: a data folder or a system.
    pub label: String,
    /// The first variant that needs it.
    pub variant: String,
    /// Its cache key.
    pub key: String,
    /// Whether the cache has it.
    pub cached: bool,
    /// If not, why not: how it differs from the nearest stage in the cache or earlier in the plan.
    pub reason: Option<String>,
    /// The memory that it holds, in bytes.
    pub memory_bytes: u64,
    /// The size of its result, in bytes.
    pub disk_bytes: u64,
}

impl Experiment<'_> {
    /// Says what [`Experiment::run`] would compute, without computing any stage.
    pub fn plan(&self) -> Result<Plan> {
        let _hold = self.cache.hold()?;
        let workspace = Workspace::new(self.cache.clone());
        let Layout { graph, variants, problems } = self.lay_out(&workspace);
        self.warn(&problems);
        variants.require_one()?;
        // The plan may be meant for another machine, so this is no error.
        let mut checks = variants.runnable().map(|(variant, plan)| self.check_machine(&graph, plan, &variant.recipe));
        if let Some(Err(too_large)) = checks.find(Result::is_err) {
            (self.observer)(Event::Warning(&too_large.to_string()));
        }

        // For each kind of stage, the tasks in the cache and those earlier in the plan.
        let mut known: HashMap<&str, Vec<TaskRecord>> = HashMap::new();
        let mut stages = Vec::new();
        let needless = intermediates::needless(&self.cache, &graph, &variants.nodes());
        for number in variants.nodes() {
            let node = &graph[number];
            let name = node.task.name();
            let others = known.entry(name).or_insert_with(|| cached_tasks(&self.cache, name));
            stages.push(self.plan_stage(node, others, needless.contains(&number)));
            others.push(node.record());
        }
        let to_run = || stages.iter().filter(|stage| !stage.cached);
        let afterwards = variants.runnable().map(|(variant, plan)| Need::after_stages(plan, &variant.recipe).bytes);
        Ok(Plan {
            variants: variants.0.len(),
            failures: variants
                .failures()
                .map(|(variant, failure)| (variant.name.clone(), failure.to_string()))
                .collect(),
            corpus: variants.base().map(|plan| plan.data.fingerprint()),
            memory_bytes: to_run().map(|stage| stage.memory_bytes).chain(afterwards).max().unwrap_or(0),
            disk_bytes: to_run().map(|stage| stage.disk_bytes).sum(),
            stages,
        })
    }

    fn plan_stage(&self, node: &Node, others: &[TaskRecord], is_needless: bool) -> PlannedStage {
        let folder = self.cache.folder(&node.output);
        let pending = node.task.work().pending(&folder).filter(|_| !is_needless);
        let was_dropped = folder.join(SUMMARY_FILE).exists();
        let resident = node.cost.resident(self.site.memory().or_else(machine::memory), rayon::current_num_threads());
        PlannedStage {
            name: node.task.name().into(),
            label: node.label.clone(),
            variant: node.variant.clone(),
            key: node.output.key().into(),
            cached: pending.is_none(),
            reason: pending
                .map(|step| if was_dropped { DROPPED.into() } else { reason_to_run(node, step.phase, others) }),
            memory_bytes: node.cost.memory(resident),
            disk_bytes: node.cost.disk as u64,
        }
    }
}
