//! An array's folder in the cache: what each task is to do, its script, its logs and its failures.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Output, digest};
use crate::files;
use crate::stages::{Step, Task};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
const LOG_LINES_SHOWN: usize = 12;

/// Some groups of one step of one stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub task: Task,
    pub output: Output,
    pub step: Step,
    /// The most blocks that fit in the memory budget.
    pub resident: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Order {
    pub version: String,
    pub cache: PathBuf,
    pub settle_seconds: u64,
    /// Each array index's assignments.
    pub tasks: Vec<Vec<Assignment>>,
}

/// The folder, whose name is also the Slurm job's.
#[derive(Clone, Debug)]
pub(super) struct OrderFolder(pub PathBuf);

impl OrderFolder {
    pub(super) fn named(cache: &Cache, name: &str) -> Self {
        Self(cache.root().join("jobs").join(name))
    }

    /// Writes an order under a new name. It exists before the job does, so a later run can always tell what a job is for.
    pub(super) fn create(cache: &Cache, order: &Order) -> Result<(Self, String)> {
        let name = format!("ivlab-{}", digest(&(order, std::process::id(), std::time::SystemTime::now())));
        let folder = Self::named(cache, &name);
        files::write_json(&folder.0.join("order.json"), order)?;
        let quote = |path: &Path| -> Result<String> {
            let text = path
                .to_str()
                .with_context(|| format!("{} is not UTF-8, and cannot go in a job script", path.display()))?;
            Ok(shlex::try_quote(text)?.into_owned())
        };
        let (program, place, settle) = (quote(&std::env::current_exe()?)?, quote(&folder.0)?, order.settle_seconds);
        let script = format!(
            "#!/bin/sh\n\
             folder={place}\n\
             waited=0\n\
             until [ -r \"$folder/order.json\" ]; do\n  [ \"$waited\" -lt {settle} ] || exit 1\n  sleep 1\n  waited=$((waited + 1))\ndone\n\
             exec >>\"$folder/task-$SLURM_ARRAY_TASK_ID.log\" 2>&1\n\
             exec {program} worker \"$folder\" \"$SLURM_ARRAY_TASK_ID\" --threads \"${{SLURM_CPUS_ON_NODE:-1}}\"\n"
        );
        files::write_whole(&folder.script(), |out| out.write_all(script.as_bytes()))?;
        Ok((folder, name))
    }

    pub(super) fn script(&self) -> PathBuf {
        self.0.join("job.sh")
    }

    /// Reads the version alone first, since another version's order may not parse.
    pub(super) fn read(&self) -> Result<Order> {
        let order: serde_json::Value = files::read_json(&self.0.join("order.json"))?;
        let version = order["version"].as_str().unwrap_or("unknown");
        anyhow::ensure!(
            version == VERSION,
            "this work is from ivlab {version}, and the worker is ivlab {VERSION}\n  help: give the nodes the same ivlab as the machine that submits"
        );
        Ok(serde_json::from_value(order)?)
    }

    pub(super) fn log(&self, index: usize) -> PathBuf {
        self.0.join(format!("task-{index}.log"))
    }

    pub(super) fn log_tail(&self, index: usize) -> String {
        let log = String::from_utf8_lossy(&std::fs::read(self.log(index)).unwrap_or_default()).into_owned();
        let lines: Vec<&str> = log.lines().collect();
        let shown: String =
            lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].iter().map(|line| format!("\n  | {line}")).collect();
        format!("\n  {}{shown}", self.log(index).display())
    }

    /// Where a task says that it failed by itself, so that trying again is pointless: at one stage, or at all of them.
    pub(super) fn failure_mark(&self, index: usize, stage: Option<&Output>) -> PathBuf {
        self.0.join(format!("task-{index}.{}.failed", stage.map_or("all", Output::key)))
    }
}
