//! Slurm's own commands. Arguments go to them directly, never through a shell.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

/// Slurm's default, for when the controller will not say.
const DEFAULT_MAX_ARRAY_SIZE: usize = 1001;

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    // Ctrl-C must not cut `sbatch` short, or a job could exist whose id nobody knows.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let output = command.stdin(Stdio::null()).output().map_err(|error| {
        anyhow::anyhow!("cannot run `{program}`: {error}\n  help: run on a machine with Slurm's commands on PATH, or set `executor = \"local\"` in the site file")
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
    let size =
        config.lines().find_map(|line| line.strip_prefix("MaxArraySize")?.split('=').nth(1)?.trim().parse().ok());
    Ok(size.unwrap_or(DEFAULT_MAX_ARRAY_SIZE).max(1))
}

/// Submits `script` as an array, and returns its job id.
pub(super) fn submit(name: &str, script: &Path, tasks: usize, options: &[String]) -> Result<String> {
    let mut command = Command::new("sbatch");
    // The script opens its own log, as Slurm would expand a `%` in that path. Retries are counted here, not by Slurm.
    command.args(options).args(["--parsable", "--no-requeue", "--output=/dev/null", "--error=/dev/null"]);
    command.arg(format!("--job-name={name}")).arg(format!("--array=0-{}", tasks - 1)).arg(script);
    let printed = output_of(&mut command).map_err(|error| {
        anyhow::anyhow!("{error}\n  help: check the site file's partition, account and resources against `sinfo`")
    })?;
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
    pub name: String,
}

impl Queued {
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
    command.args(["--me", "--all", "--array", "--noheader", "--states=all", "--format=%F|%K|%T|%j"]);
    // These variables would filter the list, and a task that is not listed counts as ended.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SQUEUE_")) {
        command.env_remove(name);
    }
    let parse = |line: &str| {
        let [job, index, state, name] = line.trim().splitn(4, '|').collect::<Vec<_>>().try_into().ok()?;
        let [job, index, state, name]: [&str; 4] = [job, index, state, name];
        Some(Queued { job: job.into(), index: index.parse().ok(), state: state.into(), name: name.into() })
    };
    Ok(output_of(&mut command)?.lines().filter_map(parse).collect())
}
