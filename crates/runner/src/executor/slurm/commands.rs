//! Slurm's own commands. Arguments go to them directly, never through a shell.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

/// Slurm's default, for when the controller will not say.
const DEFAULT_MAX_ARRAY_SIZE: usize = 1001;
/// How `sbatch` says that the controller was too busy to answer, and the pauses before it is tried again.
const BUSY: [&str; 2] = ["Socket timed out", "Unable to contact slurm controller"];
const BUSY_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(20)];

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    // Ctrl-C must not cut `sbatch` short, or a job could exist whose id nobody knows.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    // These would filter the jobs that are listed or cancelled, or keep `sbatch` from returning.
    for (name, _) in std::env::vars_os() {
        if ["SQUEUE_", "SCANCEL_", "SBATCH_WAIT"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    let output = command.stdin(Stdio::null()).output().map_err(|error| {
        anyhow!("cannot run `{program}`: {error}\n  help: run on a machine with Slurm's commands on PATH, or set `executor = \"local\"` in the site file")
    })?;
    if !output.status.success() {
        bail!("`{program}` failed: {}", String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; "));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Fails unless `sbatch` can be run, and returns the most tasks that an array may have.
pub(super) fn max_array_size() -> Result<usize> {
    output_of(Command::new("sbatch").arg("--version"))?;
    let config = output_of(Command::new("scontrol").args(["show", "config"])).unwrap_or_default();
    let value_after = |key: &str| {
        let digits = config.split_once(key)?.1.trim_start_matches([' ', '=']);
        digits.split(|character: char| !character.is_ascii_digit()).next()?.parse::<usize>().ok()
    };
    let size = value_after("MaxArraySize").unwrap_or(DEFAULT_MAX_ARRAY_SIZE);
    Ok(size.min(value_after("max_array_tasks").unwrap_or(size)).max(1))
}

fn sbatch(command: &mut Command) -> Result<String> {
    let mut pauses = BUSY_PAUSES.into_iter();
    loop {
        let error = match output_of(command) {
            Ok(printed) => return Ok(printed),
            Err(error) => error.to_string(),
        };
        if !BUSY.iter().any(|busy| error.contains(busy)) {
            bail!("{error}\n  help: check the site file's partition, account and resources against `sinfo`");
        }
        let Some(pause) = pauses.next() else {
            bail!("{error}\n  help: once `sinfo` answers, the same command goes on from the finished parts");
        };
        std::thread::sleep(pause);
    }
}

/// Fails if the controller would refuse a job with these options. Nothing is submitted.
pub(super) fn try_options(options: &[String]) -> Result<()> {
    sbatch(Command::new("sbatch").args(options).args(["--test-only", "--wrap=true"])).map(drop)
}

/// Submits `script` as an array, and returns its job id.
pub(super) fn submit(name: &str, script: &Path, tasks: usize, options: &[String]) -> Result<String> {
    let mut command = Command::new("sbatch");
    // The script opens its own log, as Slurm would expand a `%` in that path. Retries are counted here, not by Slurm.
    command.args(options).args(["--parsable", "--no-requeue", "--output=/dev/null", "--error=/dev/null"]);
    command.arg(format!("--job-name={name}")).arg(format!("--array=0-{}", tasks - 1)).arg(script);
    let printed = sbatch(&mut command)?;
    let id = printed.lines().last().and_then(|line| line.split(';').next()).map(str::trim).filter(|id| !id.is_empty());
    Ok(id.context("`sbatch` printed no job id")?.to_owned())
}

pub(super) fn cancel(tasks: &[String]) -> Result<()> {
    tasks.chunks(500).try_for_each(|tasks| output_of(Command::new("scancel").args(tasks)).map(drop))
}

/// One task, as the controller knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Queued {
    pub job: String,
    /// `None` stands for all tasks of an array that ended before they were told apart.
    pub index: Option<usize>,
    pub state: String,
    /// Why it waits.
    pub reason: String,
    pub name: String,
}

impl Queued {
    /// Whether it waits for something that time alone will not bring.
    pub(super) fn is_stuck(&self) -> bool {
        const STUCK: [&str; 7] = [
            "PartitionConfig",
            "PartitionNodeLimit",
            "PartitionTimeLimit",
            "BadConstraints",
            "PerJob",
            "Invalid",
            "Held",
        ];
        self.state == "PENDING" && STUCK.iter().any(|stuck| self.reason.contains(stuck))
    }

    pub(super) fn has_ended(&self) -> bool {
        const ENDED: [&str; 9] = [
            "COMPLETED",
            "CANCELLED",
            "FAILED",
            "TIMEOUT",
            "PREEMPTED",
            "NODE_FAIL",
            "OUT_OF_MEMORY",
            "BOOT_FAIL",
            "DEADLINE",
        ];
        ENDED.contains(&self.state.as_str())
    }
}

/// This user's tasks, with those that ended in the last few minutes: one request, however many arrays there are.
pub(super) fn queue() -> Result<Vec<Queued>> {
    let mut command = Command::new("squeue");
    command.args(["--me", "--all", "--array", "--noheader", "--states=all", "--format=%F|%K|%T|%r|%j"]);
    let parse = |line: &str| {
        let fields: Vec<String> = line.trim().splitn(5, '|').map(String::from).collect();
        let [job, index, state, reason, name] = fields.try_into().ok()?;
        Some(Queued { job, index: index.parse().ok(), state, reason, name })
    };
    Ok(output_of(&mut command)?.lines().filter_map(parse).collect())
}
