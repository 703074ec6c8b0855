//! Writing one job array's folder, and handing the array to Slurm.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use ivlab_corpus::Source;

use super::array_task::ArrayTask;
use super::commands;
use super::division::StageStep;
use super::fault::{FaultKind, retry};
use super::job_folder::{JobFolder, JobSpec, StepSpec, VERSION};
use super::job_id::{Cluster, JobId};
use super::queue::{EndState, QueueEntry, TaskState, read_queue};
use crate::cache::Payloads;
use crate::executor::Executor;
use crate::progress::{Event, Observer};
use crate::stages::Task;

/// How many of a data folder's files a worker looks for before it starts.
const PROBED_FILES: usize = 16;
/// More than any node has. The worker lowers the number of resident blocks to suit its own threads.
const MOST_THREADS: usize = 256;

pub(super) const REFUSAL_HELP: &str = "check the site file's partition, account and resources against `sinfo`";

pub(super) enum Submission {
    Accepted(Vec<ArrayTask>),
    /// With Slurm's refusal.
    QuotaFull(anyhow::Error),
}

#[derive(Default)]
pub(super) struct Submitter {
    /// The names of the jobs for which `sbatch` gave neither an id nor a refusal. They may be in the queue.
    unanswered: BTreeSet<String>,
}

impl Submitter {
    /// Submits one job, with an array index for each of `tasks`.
    pub(super) fn submit(&mut self, executor: &Executor<'_>, tasks: &[Vec<StageStep>]) -> Result<Submission> {
        let spec = job_spec(executor, tasks)?;
        let job_name = spec.new_job_name();
        let folder = JobFolder::of_job(&executor.workspace.cache, &job_name);
        // The folder exists before the job does, so that a later run can always tell what a job is for.
        folder.create(&spec)?;
        let options = executor.site.sbatch_options(spec.first_step().task.name());

        let result = retry(executor, || self.find_or_submit(&job_name, &folder, tasks.len(), &options));
        if result.is_err() && !self.unanswered.contains(&job_name) {
            folder.remove();
        }
        let job = match result {
            Ok(job) => job,
            Err(error) => match FaultKind::of(&error) {
                Some(FaultKind::QuotaFull) => return Ok(Submission::QuotaFull(error)),
                Some(_) => bail!("{error}\n  help: {REFUSAL_HELP}"),
                None => return Err(error),
            },
        };

        let mut submitted = Vec::new();
        for (index, steps) in tasks.iter().enumerate() {
            submitted.push(ArrayTask::new(job.clone(), index, folder.clone(), steps.clone()));
        }
        Ok(Submission::Accepted(submitted))
    }

    /// Runs `sbatch`, unless an earlier try has gone through. If that one shows only later, both jobs run, and write
    /// the same files.
    fn find_or_submit(
        &mut self,
        job_name: &str,
        folder: &JobFolder,
        task_count: usize,
        options: &[String],
    ) -> Result<JobId> {
        if self.unanswered.contains(job_name) {
            // Slurm lists some of the jobs that it has refused, as failed.
            let is_accepted =
                |entry: &QueueEntry| entry.job_name == job_name && entry.state != TaskState::Ended(EndState::Failed);
            if let Some(entry) = read_queue(&Cluster::expected())?.into_iter().find(is_accepted) {
                return Ok(entry.job);
            }
        }
        let result = commands::submit(job_name, &folder.script(), task_count, options);
        if let Err(error) = &result
            && matches!(FaultKind::of(error), Some(FaultKind::Passing) | None)
        {
            self.unanswered.insert(job_name.to_owned());
        }
        result
    }

    /// Cancels the jobs whose ids may be unknown. No other job has one of their names.
    pub(super) fn cancel_unanswered(&self, observer: Observer<'_>) {
        for cluster in Cluster::expected() {
            for job_name in &self.unanswered {
                if let Err(error) = commands::cancel_by_name(&cluster, job_name) {
                    observer(Event::Warning(&format!("a job named {job_name} may still run{cluster}; {error:#}")));
                }
            }
        }
    }
}

fn job_spec(executor: &Executor<'_>, tasks: &[Vec<StageStep>]) -> Result<JobSpec> {
    let mut task_specs = Vec::new();
    for steps in tasks {
        let step_specs: Result<Vec<StepSpec>> = steps.iter().map(|step| step_spec(executor, step)).collect();
        task_specs.push(step_specs?);
    }
    Ok(JobSpec {
        version: VERSION.into(),
        cache: executor.workspace.cache.root().to_owned(),
        settle_seconds: executor.site.settle_seconds,
        tasks: task_specs,
    })
}

fn step_spec(executor: &Executor<'_>, StageStep { stage, step }: &StageStep) -> Result<StepSpec> {
    let node = &executor.graph[*stage];
    let budget = executor.site.job_memory(node.task.name());
    Ok(StepSpec {
        task: node.task.clone(),
        output: node.output.clone(),
        step: step.clone(),
        resident: budget.map(|budget| node.cost.resident(Some(budget), MOST_THREADS)),
        probes: files_to_probe(&executor.workspace.payloads, &node.task)?,
    })
}

/// Some of the users' files that a stage reads. They are spread over its data folder, and exist on this machine.
fn files_to_probe(payloads: &Payloads, task: &Task) -> Result<Vec<PathBuf>> {
    let recordings = match task {
        Task::Features(features) => &features.recordings,
        Task::SlidingWindows(windows) => &windows.recordings,
        Task::Import(import) => &import.recordings,
        _ => return Ok(Vec::new()),
    };
    let listing = payloads.get(recordings)?;
    let stride = listing.items.len() / PROBED_FILES + 1;
    let mut paths = Vec::new();
    for item in listing.items.iter().step_by(stride) {
        let path = match &item.source {
            Source::Audio { path, .. } => path,
            Source::Command { directory, .. } => directory,
            Source::Matrix(location) => &location.path,
            _ => continue,
        };
        if path.exists() {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}
