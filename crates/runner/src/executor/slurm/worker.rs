//! One task of an array, on a compute node.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::order::{Assignment, OrderFolder};
use crate::cache::{Cache, part_name};
use crate::files::names_in;
use crate::progress::{Event, Observer};
use crate::stages::{Job, Workspace};

/// Does task `index` of the order in `folder`. This is what `ivlab worker` runs inside a Slurm job; a program that
/// submits to Slurm through this crate must answer the arguments `worker FOLDER INDEX --threads N` with it.
pub fn run_worker(folder: &Path, index: usize, observer: Observer<'_>) -> Result<()> {
    let folder = OrderFolder(folder.to_owned());
    let fail = |stage, error: &anyhow::Error| {
        observer(Event::Note(&format!("error: {error:#}")));
        // On a full disk the mark may not be written; the task is then retried, and its log shown in the end.
        let _ = folder.mark_failure(index, stage);
    };
    let order = folder.read().inspect_err(|error| fail(None, error))?;
    let workspace = Workspace::new(Cache::new(&order.cache)?);
    let mut failures = 0;
    for assignment in order.tasks.get(index).context("the order has no such task")? {
        let Assignment { output, step, .. } = assignment;
        observer(Event::Note(&format!("{}, groups {:?}, in {}", assignment.title(), step.groups, output.artifact)));
        if let Err(error) = run(&workspace, assignment, Duration::from_secs(order.settle_seconds)) {
            fail(Some(&assignment.output), &error);
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} of this task's stages failed");
    Ok(())
}

fn run(workspace: &Workspace, assignment: &Assignment, settle: Duration) -> Result<()> {
    let Assignment { task, output, step, resident, probes } = assignment;
    ensure!(
        task.output() == *output,
        "this worker computes `{}` differently from the ivlab that submitted it\n  help: give the nodes the same ivlab as the machine that submits",
        task.name()
    );
    // Otherwise the cache would remember sound recordings as unreadable.
    if let Some(path) = probes.iter().find(|path| !path.exists()) {
        bail!("this node cannot see {}\n  help: put the corpus on a file system that all nodes share", path.display());
    }
    let (work, folder, start) = (task.work(), workspace.cache.folder(output), Instant::now());
    let is_visible = |input: &crate::cache::Output| {
        let names = names_in(&workspace.cache.folder(input));
        (0..input.parts).all(|part| names.contains(&part_name(part)))
    };
    while !task.inputs().iter().all(is_visible)
        || work.pending(&folder).is_some_and(|pending| pending.phase < step.phase)
    {
        if start.elapsed() > settle {
            bail!(
                "the inputs of {} did not appear on this node\n  help: raise `settle_seconds` in the site file",
                folder.display()
            );
        }
        std::thread::sleep(Duration::from_millis(500));
    }
    // Whatever an earlier or a parallel run of this task has finished is not done again.
    let left = || work.pending(&folder).and_then(|pending| step.within(&pending));
    let Some(todo) = left() else { return Ok(()) };
    let useful = 2 * rayon::current_num_threads();
    let job =
        Job { workspace, task, output, resident: resident.map_or(useful, |most| most.min(useful)), advance: &|_| {} };
    let result = rayon::scope(|_| work.run_step(&job, &todo));
    work.tidy(&folder);
    if left().is_none() { Ok(()) } else { result }
}
