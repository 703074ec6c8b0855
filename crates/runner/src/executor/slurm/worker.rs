//! One task of an array, on a compute node.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::job_folder::{FailureScope, JobFolder, StepSpec};
use crate::cache::{Cache, Output, part_name};
use crate::files::names_in;
use crate::progress::{Event, Observer};
use crate::stages::{Job, Workspace};

const INPUT_POLLING_INTERVAL: Duration = Duration::from_millis(500);

/// Runs task `index` of the job array whose folder is `folder`.
///
/// This is what `ivlab worker` runs inside a Slurm job. A program that submits to Slurm through this crate must call
/// it when it is started with the arguments `worker FOLDER INDEX --threads N`.
pub fn run_worker(folder: &Path, index: usize, observer: Observer<'_>) -> Result<()> {
    let folder = JobFolder::at(folder);
    let report_failure = |scope, error: &anyhow::Error| {
        observer(Event::Note(&format!("error: {error:#}")));
        // This may fail on a full disk. The task is then retried, and its log is shown after the last try.
        let _ = folder.record_failure(index, scope);
    };
    let job_spec = folder.read_spec().inspect_err(|error| report_failure(FailureScope::WholeTask, error))?;
    let workspace = Workspace::new(Cache::new(&job_spec.cache)?);
    let settle_time = Duration::from_secs(job_spec.settle_seconds);
    let mut failures = 0;
    for spec in job_spec.tasks.get(index).context("the order has no such task")? {
        observer(Event::Note(&format!("{}, groups {:?}, in {}", spec.title(), spec.step.groups, spec.output.artifact)));
        if let Err(error) = run(&workspace, spec, settle_time) {
            report_failure(FailureScope::Stage(&spec.output), &error);
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} of this task's stages failed");
    Ok(())
}

fn run(workspace: &Workspace, spec: &StepSpec, settle_time: Duration) -> Result<()> {
    check_node(spec)?;
    wait_for_inputs(&workspace.cache, spec, settle_time)?;
    compute(workspace, spec)
}

/// Fails unless this node has the same ivlab and the same corpus as the machine that submitted the job.
fn check_node(spec: &StepSpec) -> Result<()> {
    ensure!(
        spec.task.output() == spec.output,
        "this worker computes `{}` differently from the ivlab that submitted it\n  help: give the nodes the same ivlab as the machine that submits",
        spec.task.name()
    );
    // Otherwise the cache would remember good recordings as unreadable.
    if let Some(path) = spec.probes.iter().find(|path| !path.exists()) {
        bail!("this node cannot see {}\n  help: put the corpus on a file system that all nodes share", path.display());
    }
    Ok(())
}

/// Waits until this node sees the files of the stage's inputs, and those of the stage's own earlier steps.
fn wait_for_inputs(cache: &Cache, spec: &StepSpec, settle_time: Duration) -> Result<()> {
    let StepSpec { task, output, step, .. } = spec;
    let work = task.work();
    let folder = cache.folder(output);
    let start = Instant::now();
    let is_visible = |input: &Output| {
        let names = names_in(&cache.folder(input));
        (0..input.parts).all(|part| names.contains(&part_name(part)))
    };
    while !task.inputs().into_iter().all(is_visible)
        || work.pending(&folder).is_some_and(|pending| pending.phase < step.phase)
    {
        if start.elapsed() > settle_time {
            bail!(
                "the inputs of {} did not appear on this node\n  help: raise `settle_seconds` in the site file",
                folder.display()
            );
        }
        std::thread::sleep(INPUT_POLLING_INTERVAL);
    }
    Ok(())
}

/// Computes those of the step's groups that no earlier or parallel run of this task has finished.
fn compute(workspace: &Workspace, spec: &StepSpec) -> Result<()> {
    let StepSpec { task, output, step, .. } = spec;
    let work = task.work();
    let folder = workspace.cache.folder(output);
    let unfinished = || work.pending(&folder).and_then(|pending| step.within(&pending));
    let Some(step_to_run) = unfinished() else { return Ok(()) };

    let useful_blocks = 2 * rayon::current_num_threads();
    let resident = spec.resident.map_or(useful_blocks, |most| most.min(useful_blocks));
    let job = Job { workspace, task, output, resident, advance: &|_| {}, go_on: &|| Ok(()) };
    let result = rayon::scope(|_| work.run_step(&job, &step_to_run));
    work.tidy(&folder);
    // An error does not matter if a parallel run has written the files.
    if unfinished().is_none() { Ok(()) } else { result }
}
