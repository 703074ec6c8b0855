//! What a run would do, and why.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use ivlab_corpus::Severity;
use serde::Serialize;
use serde_json::Value;

use super::{Experiment, Layout, metrics_memory, require_a_variant};
use crate::cache::TASK_FILE;
use crate::files::{names_in, read_json};
use crate::graph::Node;
use crate::progress::Event;
use crate::stages::{Phase, Workspace};

const DIFFERENCES_SHOWN: usize = 4;

/// What a run would do. Memory and disk are estimates; they take the length of audio from its files' sizes.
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
    /// The most that any stage to be run holds, or the metrics after them, in bytes.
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

/// A task as its settings by dotted key.
type Leaves = BTreeMap<String, Value>;

impl Experiment<'_> {
    /// Says what [`Experiment::run`] would compute, without computing any stage.
    pub fn plan(&self) -> Result<Plan> {
        let (_hold, workspace) = (self.cache.hold()?, Workspace::new(self.cache.clone()));
        let Layout { graph, plans, problems } = self.lay_out(&workspace);
        problems
            .iter()
            .filter(|problem| problem.severity == Severity::Warning)
            .for_each(|problem| (self.observer)(Event::Warning(&problem.message)));
        require_a_variant(&plans)?;
        let mut known = HashMap::new();
        let stages: Vec<PlannedStage> =
            Layout::nodes(&plans).into_iter().map(|node| self.plan_stage(&graph[node], &mut known)).collect();
        let to_run = || stages.iter().filter(|stage| !stage.cached);
        let failure = |(variant, plan): (&crate::recipe::Variant, &Result<_, String>)| {
            Some((variant.name.clone(), plan.as_ref().err()?.clone()))
        };
        let variants = self.study.variants.iter().zip(&plans);
        let metrics = variants.filter_map(|(variant, plan)| Some(metrics_memory(plan.as_ref().ok()?, &variant.recipe)));
        Ok(Plan {
            variants: plans.len(),
            failures: self.study.variants.iter().zip(&plans).filter_map(failure).collect(),
            corpus: plans[0].as_ref().ok().map(|plan| plan.data.fingerprint()),
            memory_bytes: to_run().map(|stage| stage.memory_bytes).chain(metrics).max().unwrap_or(0),
            disk_bytes: to_run().map(|stage| stage.disk_bytes).sum(),
            stages,
        })
    }

    fn plan_stage(&self, node: &Node, known: &mut HashMap<&'static str, Vec<(String, Leaves)>>) -> PlannedStage {
        let (name, folder) = (node.task.name(), self.cache.folder(&node.output));
        let others = known.entry(name).or_insert_with(|| {
            let stage_folder = self.cache.root().join(name);
            let records = names_in(&stage_folder)
                .into_iter()
                .filter_map(|key| read_json::<Value>(&stage_folder.join(key).join(TASK_FILE)).ok());
            records
                .map(|record| {
                    (
                        record["label"].as_str().unwrap_or_default().to_owned(),
                        leaves(&record["task"], &record["revision"]),
                    )
                })
                .collect()
        });
        let (pending, own) =
            (node.task.work().pending(&folder), leaves(&node.task.to_json(), &node.task.revision().into()));
        let reason = pending.as_ref().map(|step| match step.phase {
            Phase::Iterate { done, .. } => format!("interrupted; resumes after {done} iterations"),
            _ if others.iter().any(|(_, other)| *other == own) => "unfinished".into(),
            _ => explain(&own, others.iter().filter(|(label, _)| *label == node.label).map(|(_, other)| other)),
        });
        others.push((node.label.clone(), own));
        PlannedStage {
            name: name.into(),
            label: node.label.clone(),
            variant: node.variant.clone(),
            key: node.output.key().into(),
            cached: pending.is_none(),
            reason,
            memory_bytes: node.cost.memory(node.cost.resident(self.site.memory(), rayon::current_num_threads())),
            disk_bytes: node.cost.disk as u64,
        }
    }
}

fn leaves(task: &Value, revision: &Value) -> Leaves {
    fn collect(key: String, value: &Value, leaves: &mut Leaves) {
        match value {
            Value::Object(fields) if fields.contains_key("artifact") => {
                drop(leaves.insert(key, serde_json::json!({ "input": fields["artifact"] })))
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(name, value)| collect(format!("{key}.{name}"), value, leaves))
            }
            other => drop(leaves.insert(key, other.clone())),
        }
    }
    let mut leaves = Leaves::from([(".revision".into(), revision.clone())]);
    collect(String::new(), task, &mut leaves);
    leaves
}

/// How `own` differs from the nearest of `others`.
fn explain<'a>(own: &Leaves, others: impl Iterator<Item = &'a Leaves>) -> String {
    let differences = |other: &Leaves| {
        let changed = own.iter().filter(|(key, value)| other.get(*key) != Some(value));
        let mut reasons: Vec<String> = changed.map(|(key, value)| describe(key, other.get(key), value)).collect();
        // Settings are causes, and changed inputs only their consequences.
        reasons.sort_by_key(|reason| (reason.starts_with("new "), reason.clone()));
        reasons.dedup();
        reasons
    };
    match others.map(differences).filter(|reasons| !reasons.is_empty()).min_by_key(Vec::len) {
        None => "never run".into(),
        Some(reasons) if reasons.len() <= DIFFERENCES_SHOWN => reasons.join("; "),
        Some(reasons) => {
            format!("{}; and {} more", reasons[..DIFFERENCES_SHOWN].join("; "), reasons.len() - DIFFERENCES_SHOWN)
        }
    }
}

/// One difference, with the key as a recipe spells it.
fn describe(key: &str, old: Option<&Value>, new: &Value) -> String {
    if let Some(input) = new["input"].as_str() {
        return format!("new {}", input.split('/').next().unwrap_or_default());
    }
    let parts: Vec<&str> = key.split('.').skip(1).collect();
    let tables = ["features", "ubm", "pruning", "ivector", "backend", "normalization"];
    let start = parts.iter().position(|part| tables.contains(part)).unwrap_or(parts.len().saturating_sub(1));
    match parts[start..].join(".").replace("pruning.", "ubm.").as_str() {
        "recordings" => "the recordings, or their files' content, changed".into(),
        "rows" | "labels" | "cohort" => "other training recordings or speakers".into(),
        "trials" => "other trials".into(),
        "folds" => "new scores".into(),
        "revision" => "this ivlab computes it differently".into(),
        name => format!("{name}: {} → {new}", old.unwrap_or(&Value::Null)),
    }
}
