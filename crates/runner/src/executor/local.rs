//! One node after another, each on all threads.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::Result;

use super::{Executor, Outcome, check_interruption, describe_failure};
use crate::graph::Node;
use crate::machine;
use crate::progress::Event;
use crate::stages::{Job, Step};

pub(super) fn run(executor: &mut Executor<'_>, nodes: Vec<usize>) -> Result<()> {
    for number in nodes {
        executor.check_interruption()?;
        executor.workspace.repairs.require_none()?;
        let node = &executor.graph[number];
        let outcome = match executor.failure(&node.inputs) {
            Some(error) => Outcome::failed(error.to_owned()),
            None => run_node(executor, node).unwrap_or_else(|error| Outcome::failed(describe_failure(node, error))),
        };
        executor.outcomes.insert(number, outcome);
    }
    executor.check_interruption()
}

fn run_node(executor: &Executor<'_>, node: &Node) -> Result<Outcome> {
    let claim = executor.claim(node)?;
    let mut outcome = claim.outcome();
    if let Some(pending) = &claim.pending {
        let start = Instant::now();
        compute(executor, node, pending)?;
        outcome.seconds = start.elapsed().as_secs_f64();
    }
    Ok(outcome)
}

/// Runs a claimed node from `pending` to its end, and reports its progress.
fn compute(executor: &Executor<'_>, node: &Node, pending: &Step) -> Result<()> {
    let work = node.task.work();
    let id = &node.output.artifact;
    let observer = executor.observer;
    let passes_done = Mutex::new(work.passes_before(pending));
    let advance = |passes: f64| {
        let mut done = passes_done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += passes;
        observer(Event::Advanced { id, fraction: (*done / work.passes()).min(1.0) });
    };
    let resident = node.cost.resident(executor.site.memory().or_else(machine::memory), rayon::current_num_threads());
    let interrupted = executor.interrupted;
    let go_on = || check_interruption(interrupted);
    let job = Job {
        workspace: executor.workspace,
        task: &node.task,
        output: &node.output,
        resident,
        advance: &advance,
        go_on: &go_on,
    };

    observer(Event::Started { id, title: &node.title() });
    // On one of rayon's threads, a stage's serial and parallel parts follow each other without a change of thread.
    let result = rayon::scope(|_| work.run_to_end(&job, pending));
    observer(Event::Finished { id, succeeded: result.is_ok() });
    work.tidy(&executor.folder(node));
    result
}
