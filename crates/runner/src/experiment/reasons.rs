//! Why a stage is not in the cache, in the words of a recipe.

use serde_json::Value;

use crate::cache::{Cache, Output, TASK_FILE};
use crate::files::{names_in, read_json};
use crate::graph::{Node, TaskRecord};
use crate::stages::Phase;

const DIFFERENCES_SHOWN: usize = 4;

/// The records of every stage of one kind in the cache.
pub(super) fn cached_tasks(cache: &Cache, stage: &str) -> Vec<TaskRecord> {
    let folder = cache.root().join(stage);
    names_in(&folder).into_iter().filter_map(|key| read_json(&folder.join(key).join(TASK_FILE)).ok()).collect()
}

/// One way in which a task differs from another. Settings sort first, as a changed input is only their consequence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    Setting(String),
    /// It reads another result of this kind of stage.
    Input(String),
}

/// Says how `node` differs from the nearest of `others` that has its label.
pub(super) fn reason_to_run(node: &Node, phase: Phase, others: &[TaskRecord]) -> String {
    if let Phase::Iterate { done, .. } = phase {
        return format!("interrupted; resumes after {done} iterations");
    }
    let own = node.record();
    if others.iter().any(|other| other.task == own.task && other.revision == own.revision) {
        return "unfinished".into();
    }
    let inputs = node.task.inputs();
    let same_label = || others.iter().filter(|other| other.label == own.label);
    let comparable = same_label().filter(|other| other.revision == own.revision);
    let all_differences = comparable.map(|other| differences(&own, other, &inputs));
    let Some(nearest) = all_differences.filter(|found| !found.is_empty()).min_by_key(Vec::len) else {
        let is_outdated = same_label().any(|other| other.revision != own.revision);
        return if is_outdated { "this ivlab computes it differently" } else { "never run" }.into();
    };

    let mut reasons = Vec::new();
    for difference in nearest.iter().take(DIFFERENCES_SHOWN) {
        reasons.push(match difference {
            Difference::Setting(change) => change.clone(),
            Difference::Input(stage) => format!("new {stage}"),
        });
    }
    if nearest.len() > DIFFERENCES_SHOWN {
        reasons.push(format!("and {} more", nearest.len() - DIFFERENCES_SHOWN));
    }
    reasons.join("; ")
}

fn differences(own: &TaskRecord, other: &TaskRecord, inputs: &[&Output]) -> Vec<Difference> {
    let mut found = Vec::new();
    compare(&[], &own.task, &other.task, inputs, &mut found);
    found.sort();
    found.dedup();
    found
}

/// Walks two tasks' JSON together, from the key `path` down.
fn compare(path: &[&str], new: &Value, old: &Value, inputs: &[&Output], found: &mut Vec<Difference>) {
    if new == old {
        return;
    }
    if let Some(input) = inputs.iter().find(|input| serde_json::json!(input) == *new) {
        found.push(Difference::Input(input.stage().to_owned()));
    } else if let Value::Object(fields) = new {
        for (name, value) in fields {
            compare(&[path, &[name]].concat(), value, &old[name], inputs, found);
        }
    } else {
        found.push(describe_change(path, old, new));
    }
}

/// One changed value, with its key as a recipe spells it.
fn describe_change(path: &[&str], old: &Value, new: &Value) -> Difference {
    let tables =
        ["simulations", "features", "ubm", "pruning", "ivector", "ppca", "backend", "normalization", "diarization"];
    let start = path.iter().position(|part| tables.contains(part)).unwrap_or(path.len().saturating_sub(1));
    let key = path[start..].join(".").replace("pruning.", "ubm.").replace(".effects.", ".");
    match key.as_str() {
        "update_residual" | "longest" => Difference::Setting(format!("ivector.{key}: {old} → {new}")),
        "sets" => Difference::Input("scores".into()),
        "recordings" => Difference::Setting("the recordings, or their files' content, changed".into()),
        "rows" | "labels" => Difference::Setting("other training recordings or speakers".into()),
        "conversations" => Difference::Setting("other conversations".into()),
        "candidates" => Difference::Setting("other settings to choose among".into()),
        "folds" => Difference::Input("windows".into()),
        "trials" => Difference::Setting("other trials".into()),
        _ => Difference::Setting(format!("{key}: {old} → {new}")),
    }
}
