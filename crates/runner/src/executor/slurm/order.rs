//! An array's folder in the cache: what each task is to do, its script, its logs and its failures.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Output, digest};
use crate::files;
use crate::stages::{Phase, Step, Task};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
const LOG_LINES_SHOWN: usize = 12;

/// Asked for once, because Linux gives another name for a program whose file has since been replaced.
static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());

/// What a job script does, once its variables are set.
const SCRIPT: &str = r#"task=$folder/task-$SLURM_ARRAY_TASK_ID
until [ -r "$folder/order.json" ]; do
    [ "$patience" -gt 0 ] || exit 1
    patience=$((patience - 1))
    sleep 1
done
exec >>"$task.log" 2>&1
echo "task $SLURM_ARRAY_TASK_ID of job $SLURM_ARRAY_JOB_ID, on $SLURMD_NODENAME"
if [ ! -x "$program" ]; then
    printf 'error: this node cannot run %s\n  help: install ivlab where the nodes see it too\n' "$program"
    : >"$task.all.failed"
    exit 1
fi
exec "$program" worker "$folder" "$SLURM_ARRAY_TASK_ID" --threads "${SLURM_CPUS_ON_NODE:-1}"
"#;

/// Some groups of one step of one stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub task: Task,
    pub output: Output,
    pub step: Step,
    /// The most blocks that fit in the memory budget.
    pub resident: Option<usize>,
    /// Users' files that the node must be able to see.
    pub probes: Vec<PathBuf>,
}

impl Assignment {
    /// Such as `features` or `ubm.e-step-2`.
    pub(super) fn title(&self) -> String {
        let stage = self.task.name();
        match self.step.phase {
            Phase::Parts => stage.into(),
            Phase::Initialize => format!("{stage}.start"),
            Phase::Iterate { done, update: false } => format!("{stage}.e-step-{}", done + 1),
            Phase::Iterate { done, update: true } => format!("{stage}.m-step-{}", done + 1),
        }
    }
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
        let unique = digest(&(order, std::process::id(), std::time::SystemTime::now()));
        let name = format!("ivlab-{unique}.{}", order.tasks[0][0].title());
        let folder = Self::named(cache, &name);
        files::write_json(&folder.0.join("order.json"), order)?;
        let quote = |path: &Path| -> Result<String> {
            let text = path
                .to_str()
                .with_context(|| format!("{} is not UTF-8, and cannot go in a job script", path.display()))?;
            Ok(shlex::try_quote(text)?.into_owned())
        };
        let program = quote(PROGRAM.as_deref().context("cannot tell where this program's file is")?)?;
        let (place, patience) = (quote(&folder.0)?, order.settle_seconds);
        let script = format!("#!/bin/sh\nprogram={program}\nfolder={place}\npatience={patience}\n{SCRIPT}");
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

    /// The log's path and its last lines, for an error message.
    pub(super) fn log_tail(&self, index: usize) -> String {
        self.quote_log(index, &std::fs::read(self.log(index)).unwrap_or_default())
    }

    fn quote_log(&self, index: usize, log: &[u8]) -> String {
        let log = String::from_utf8_lossy(log);
        let lines: Vec<&str> = log.lines().collect();
        let shown: String =
            lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].iter().map(|line| format!("\n  | {line}")).collect();
        format!("\n  {}{shown}", self.log(index).display())
    }

    fn failure_mark(&self, index: usize, stage: Option<&Output>) -> PathBuf {
        self.0.join(format!("task-{index}.{}.failed", stage.map_or("all", Output::key)))
    }

    /// Says that a task failed by itself, at one stage or at all of them, so that trying again is pointless. The mark
    /// holds the log so far, which a shared file system need not show while it is open.
    pub(super) fn mark_failure(&self, index: usize, stage: Option<&Output>) -> Result<()> {
        let log = std::fs::read(self.log(index)).unwrap_or_default();
        files::write_whole(&self.failure_mark(index, stage), |out| out.write_all(&log))
    }

    /// Like [`Self::log_tail`] at the moment of such a failure, if there was one.
    pub(super) fn failure(&self, index: usize, stage: Option<&Output>) -> Option<String> {
        let log = std::fs::read(self.failure_mark(index, stage)).ok()?;
        Some(if log.is_empty() { self.log_tail(index) } else { self.quote_log(index, &log) })
    }
}
