//! A job array's folder in the cache: what each task is to do, its script, its logs and its failures.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, JOB_NAME_PREFIX, JOBS_FOLDER, Output, digest};
use crate::files;
use crate::stages::{Phase, Step, Task};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
const SPEC_FILE: &str = "order.json";
const LOG_LINES_SHOWN: usize = 12;

/// This program's path. It is looked up once, because Linux changes the path when the program's file is replaced.
static PROGRAM: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Names the `ivlab` command that cluster jobs run, for a process that is itself another program, such as Python.
pub fn set_worker_program(path: PathBuf) {
    PROGRAM.get_or_init(|| Some(path));
}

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

/// All that a worker needs to run some groups of one step of one stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StepSpec {
    pub task: Task,
    pub output: Output,
    pub step: Step,
    /// The most blocks that fit in the memory budget.
    pub resident: Option<usize>,
    /// Users' files that the node must be able to see.
    pub probes: Vec<PathBuf>,
}

impl StepSpec {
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

/// What a job array is to do.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct JobSpec {
    /// The version of the ivlab that submitted it.
    pub version: String,
    pub cache: PathBuf,
    pub settle_seconds: u64,
    /// For each index of the array, the steps that its task runs.
    pub tasks: Vec<Vec<StepSpec>>,
}

impl JobSpec {
    /// The step that gives the job its name and its resources.
    pub(super) fn first_step(&self) -> &StepSpec {
        &self.tasks[0][0]
    }

    /// A name that no other job has, such as `ivlab-HASH.tv.e-step-2`.
    pub(super) fn new_job_name(&self) -> String {
        let unique = digest(&(self, std::process::id(), std::time::SystemTime::now()));
        format!("{JOB_NAME_PREFIX}{unique}.{}", self.first_step().title())
    }
}

/// How much of a task's work an error has stopped.
#[derive(Clone, Copy)]
pub(super) enum FailureScope<'a> {
    WholeTask,
    /// Only the stage with this output.
    Stage(&'a Output),
}

/// The folder has the same name as its Slurm job.
#[derive(Clone, Debug)]
pub(super) struct JobFolder {
    path: PathBuf,
}

impl JobFolder {
    pub(super) fn at(path: &Path) -> Self {
        Self { path: path.to_owned() }
    }

    pub(super) fn of_job(cache: &Cache, job_name: &str) -> Self {
        Self { path: cache.root().join(JOBS_FOLDER).join(job_name) }
    }

    /// Writes the specification, and the script for `sbatch`.
    pub(super) fn create(&self, spec: &JobSpec) -> Result<()> {
        files::write_json(&self.path.join(SPEC_FILE), spec)?;
        let program = PROGRAM.get_or_init(|| std::env::current_exe().ok());
        let program = program.as_deref().context("cannot tell where this program's file is")?;
        let program = quote_for_shell(program)?;
        let folder = quote_for_shell(&self.path)?;
        let patience = spec.settle_seconds;
        let script = format!("#!/bin/sh\nprogram={program}\nfolder={folder}\npatience={patience}\n{SCRIPT}");
        files::write_whole(&self.script(), |out| out.write_all(script.as_bytes()))
    }

    /// Removes the folder of a job that Slurm has refused. One that stays behind does no harm.
    pub(super) fn remove(&self) {
        let _ = std::fs::remove_dir_all(&self.path);
    }

    pub(super) fn script(&self) -> PathBuf {
        self.path.join("job.sh")
    }

    /// Checks the version first, because the specification of another version may not parse.
    pub(super) fn read_spec(&self) -> Result<JobSpec> {
        let json: serde_json::Value = files::read_json(&self.path.join(SPEC_FILE))?;
        let version = json["version"].as_str().unwrap_or("unknown");
        ensure!(
            version == VERSION,
            "this work is from ivlab {version}, and the worker is ivlab {VERSION}\n  help: give the nodes the same ivlab as the machine that submits"
        );
        Ok(serde_json::from_value(json)?)
    }

    pub(super) fn log(&self, index: usize) -> PathBuf {
        self.path.join(format!("task-{index}.log"))
    }

    /// The log's path and its last lines, for an error message.
    pub(super) fn log_tail(&self, index: usize) -> String {
        self.format_tail(index, &self.read_log(index))
    }

    fn read_log(&self, index: usize) -> Vec<u8> {
        std::fs::read(self.log(index)).unwrap_or_default()
    }

    fn format_tail(&self, index: usize, log: &[u8]) -> String {
        let log = String::from_utf8_lossy(log);
        let lines: Vec<&str> = log.lines().collect();
        let first_shown = lines.len().saturating_sub(LOG_LINES_SHOWN);
        let shown: String = lines[first_shown..].iter().map(|line| format!("\n  | {line}")).collect();
        format!("\n  {}{shown}", self.log(index).display())
    }

    fn failure_file(&self, index: usize, scope: FailureScope<'_>) -> PathBuf {
        let scope = match scope {
            FailureScope::WholeTask => "all",
            FailureScope::Stage(output) => output.key(),
        };
        self.path.join(format!("task-{index}.{scope}.failed"))
    }

    /// Records that a task had an error of its own, so that a retry is pointless. The file holds a copy of the log,
    /// because a shared file system may not show a log that is still open.
    pub(super) fn record_failure(&self, index: usize, scope: FailureScope<'_>) -> Result<()> {
        let log = self.read_log(index);
        files::write_whole(&self.failure_file(index, scope), |out| out.write_all(&log))
    }

    /// Like [`Self::log_tail`] at the moment of such an error, if there was one.
    pub(super) fn failure_log(&self, index: usize, scope: FailureScope<'_>) -> Option<String> {
        let log = std::fs::read(self.failure_file(index, scope)).ok()?;
        Some(if log.is_empty() { self.log_tail(index) } else { self.format_tail(index, &log) })
    }
}

fn quote_for_shell(path: &Path) -> Result<String> {
    let not_text = || format!("{} is not UTF-8, and cannot go in a job script", path.display());
    let text = path.to_str().with_context(not_text)?;
    Ok(shlex::try_quote(text)?.into_owned())
}
