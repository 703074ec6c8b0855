//! One node after another, each on all threads.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::Result;

use super::{Executor, Outcome, describe_failure};
use crate::graph::Node;
use crate::progress::Event;
use crate::stages::Job;

pub(super) fn run(executor: &mut Executor<'_>, nodes: Vec<usize>) -> Result<()> {
    for number in nodes {
        executor.check_interruption()?;
        let node = &executor.graph[number];
        let failed = |error| Outcome { error: Some(error), ..Outcome::default() };
        let outcome = match executor.failure(&node.inputs) {
            Some(error) => failed(error.to_owned()),
            None => run_node(executor, node).unwrap_or_else(|error| failed(describe_failure(node, error))),
        };
        executor.outcomes.insert(number, outcome);
    }
    Ok(())
}

fn run_node(executor: &Executor<'_>, node: &Node) -> Result<Outcome> {
    let claim = executor.claim(node, true)?.expect("a claim that waits is granted");
    let Some(pending) = &claim.pending else { return Ok(claim.outcome()) };
    let (work, id, observer, start) = (node.task.work(), &node.output.artifact, executor.observer, Instant::now());
    let passes_done = Mutex::new(work.passes_before(pending));
    let advance = |share: f64| {
        let mut done = passes_done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += share;
        observer(Event::Advanced { id, fraction: (*done / work.passes()).min(1.0) });
    };
    let resident = node.cost.resident(executor.site.memory(), rayon::current_num_threads());
    let job =
        Job { workspace: executor.workspace, task: &node.task, output: &node.output, resident, advance: &advance };
    observer(Event::Started { id, title: &node.title() });
    // On one of rayon's threads, a stage's serial and parallel parts follow each other without a hand-over.
    let result = rayon::scope(|_| work.run_to_end(&job, pending));
    observer(Event::Finished { id, succeeded: result.is_ok() });
    work.tidy(&executor.workspace.cache.folder(&node.output));
    result.map(|()| Outcome { seconds: start.elapsed().as_secs_f64(), ..claim.outcome() })
}
