//! The graph as Slurm job arrays.
//!
//! One loop compares what the cache lacks with the tasks in flight, and submits the difference. Files say what is
//! done; Slurm is asked only whether a task can still deliver.

mod commands;
mod flight;
mod order;
mod submit;
mod worker;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use commands::Queued;
use flight::{Flight, Verdict};
pub use worker::run_worker;

use super::{Claim, Executor, Outcome, describe_failure};
use crate::progress::Event;
use crate::stages::{Phase, Step};

const FILE_POLLING: Duration = Duration::from_millis(200);
/// The controller is asked at most this often, and less often the longer that nothing happens.
const QUEUE_POLLING: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(60)];
const MOST_QUEUE_FAILURES: usize = 10;
/// Each active node holds a file open, and a large study has more nodes than a process may have files.
const MOST_ACTIVE: usize = 200;

const LOST_HELP: &str =
    "if it ran out of time or memory, raise those in the site file; the same command goes on from the finished parts";
const CACHE_HELP: &str = "put the cache on a file system that all nodes share and may write, with `--cache DIR`";

/// What one task does: a step of each of some nodes.
type Share = Vec<(usize, Step)>;

struct Active {
    claim: Claim,
    /// As it stood when the node was claimed.
    outcome: Outcome,
    start: Instant,
}

struct Scheduler<'a, 'e> {
    executor: &'a mut Executor<'e>,
    waiting: Vec<usize>,
    active: BTreeMap<usize, Active>,
    flights: Vec<Flight>,
    /// Tasks that an earlier run left in the queue. They become ours with their node.
    orphans: Vec<Flight>,
    /// How often each group of each step has been submitted.
    attempts: HashMap<(usize, Phase, usize), usize>,
    /// Learnt when the first node proves not to be cached, so that a warm run needs no Slurm.
    max_array_size: Option<usize>,
    last_progress: Instant,
    last_asked: Instant,
    queue_failures: usize,
    /// Whether a task has delivered, which proves that some nodes can use the cache.
    has_delivered: bool,
    /// What has been said already, of things that are seen on every round.
    said: HashSet<String>,
}

pub(super) fn run(executor: &mut Executor<'_>, waiting: Vec<usize>) -> Result<()> {
    let mut scheduler = Scheduler {
        executor,
        waiting,
        active: BTreeMap::new(),
        flights: Vec::new(),
        orphans: Vec::new(),
        attempts: HashMap::new(),
        max_array_size: None,
        last_progress: Instant::now(),
        last_asked: Instant::now(),
        queue_failures: 0,
        has_delivered: false,
        said: HashSet::new(),
    };
    scheduler.run().inspect_err(|_| scheduler.cancel(|_| true))
}

impl Scheduler<'_, '_> {
    fn run(&mut self) -> Result<()> {
        loop {
            self.executor.check_interruption()?;
            // The queue is read before the files, so that a task which has just delivered is not taken for lost.
            let queue = self.ask_queue()?;
            self.refresh_active();
            let retries = self.review_flights(queue.as_deref())?;
            self.activate()?;
            if self.waiting.is_empty() && self.active.is_empty() {
                return Ok(());
            }
            for tasks in retries {
                self.submit(tasks)?;
            }
            self.fail_exhausted();
            for tasks in self.new_arrays() {
                self.submit(tasks)?;
            }
            std::thread::sleep(FILE_POLLING.max(self.last_progress.elapsed() / 50).min(Duration::from_secs(2)));
        }
    }

    fn ask_queue(&mut self) -> Result<Option<Vec<Queued>>> {
        let interval = (self.last_progress.elapsed() / 4).clamp(QUEUE_POLLING[0], QUEUE_POLLING[1]);
        if self.flights.is_empty() || self.last_asked.elapsed() < interval {
            return Ok(None);
        }
        self.last_asked = Instant::now();
        let queue = commands::queue();
        // A busy controller fails now and then.
        self.queue_failures = if queue.is_ok() { 0 } else { self.queue_failures + 1 };
        let queue = if self.queue_failures >= MOST_QUEUE_FAILURES { Some(queue?) } else { queue.ok() };
        for task in queue.iter().flatten().filter(|task| task.is_stuck()) {
            let warning = format!(
                "Slurm holds job {} back because of {}\n  help: see `scontrol show job {0}`, and check the site file's resources against `sinfo`",
                task.job, task.reason
            );
            if self.flights.iter().any(|flight| flight.job == task.job) && self.said.insert(warning.clone()) {
                (self.executor.observer)(Event::Warning(&warning));
            }
        }
        Ok(queue)
    }

    /// Claims the nodes whose inputs are done.
    fn activate(&mut self) -> Result<()> {
        for number in std::mem::take(&mut self.waiting) {
            let node = &self.executor.graph[number];
            if let Some(error) = self.executor.failure(&node.inputs).map(str::to_owned) {
                self.executor.outcomes.insert(number, Outcome { error: Some(error), ..Outcome::default() });
                continue;
            }
            let is_ready = node.inputs.iter().all(|input| self.executor.outcomes.contains_key(input));
            if !is_ready || self.active.len() >= MOST_ACTIVE {
                self.waiting.push(number);
                continue;
            }
            match self.executor.claim(node, false)? {
                None => {
                    let note = format!("{}: waiting for another run that is computing it", node.title());
                    if self.said.insert(note.clone()) {
                        (self.executor.observer)(Event::Note(&note));
                    }
                    self.waiting.push(number);
                }
                Some(claim) if claim.pending.is_none() => drop(self.executor.outcomes.insert(number, claim.outcome())),
                Some(mut claim) => {
                    self.connect()?;
                    // An earlier run's task may have delivered, and left the queue, since the claim.
                    let outcome = claim.outcome();
                    claim.pending = node.task.work().pending(&self.executor.workspace.cache.folder(&node.output));
                    self.flights.extend(
                        self.orphans.extract_if(.., |flight| flight.share.iter().any(|(node, _)| *node == number)),
                    );
                    (self.executor.observer)(Event::Started { id: &node.output.artifact, title: &node.title() });
                    self.active.insert(number, Active { start: Instant::now(), outcome, claim });
                }
            }
        }
        Ok(())
    }

    fn connect(&mut self) -> Result<()> {
        if self.max_array_size.is_none() {
            self.max_array_size = Some(commands::max_array_size()?);
            // Better to hear of a late stage's mistyped partition now than after hours of work.
            for (stage, options) in self.executor.site.stage_options() {
                commands::try_options(&options).with_context(|| format!("`[stages.{stage}]` of the site file"))?;
            }
            self.executor.workspace.payloads.publish()?;
            self.orphans =
                Flight::find_orphans(&commands::queue()?, &self.executor.workspace.cache, self.executor.graph);
        }
        Ok(())
    }

    /// Looks at each active node's files, and retires the finished nodes.
    fn refresh_active(&mut self) {
        let mut finished = Vec::new();
        for (&number, active) in &mut self.active {
            let node = &self.executor.graph[number];
            let (work, folder) = (node.task.work(), self.executor.workspace.cache.folder(&node.output));
            let mut pending = work.pending(&folder);
            let has_all_parts =
                pending.as_ref().is_none_or(|step| matches!(step.phase, Phase::Iterate { update: true, .. }));
            if has_all_parts && pending != active.claim.pending {
                self.executor.discard_damaged(node);
                pending = work.pending(&folder);
            }
            if pending != active.claim.pending {
                (self.last_progress, self.has_delivered) = (Instant::now(), true);
                let fraction = pending.as_ref().map_or(1.0, |pending| work.passes_before(pending) / work.passes());
                (self.executor.observer)(Event::Advanced { id: &node.output.artifact, fraction });
            }
            // A task tidies up after itself, but may be killed before it has.
            if pending.as_ref().is_none_or(|new| active.claim.pending.as_ref().is_none_or(|old| old.phase != new.phase))
            {
                work.tidy(&folder);
            }
            if pending.is_none() {
                finished.push(number);
            }
            active.claim.pending = pending;
        }
        finished.into_iter().for_each(|number| self.retire(number, None));
    }

    fn retire(&mut self, number: usize, error: Option<String>) {
        let Some(active) = self.active.remove(&number) else { return };
        let node = &self.executor.graph[number];
        (self.executor.observer)(Event::Finished { id: &node.output.artifact, succeeded: error.is_none() });
        let failed = error.is_some();
        let error = error.map(|error| describe_failure(node, error));
        self.executor
            .outcomes
            .insert(number, Outcome { seconds: active.start.elapsed().as_secs_f64(), error, ..active.outcome });
        if failed {
            self.cancel(|flight| flight.share.iter().all(|(node, _)| *node == number));
        }
    }

    /// What is still wanted of a task's share.
    fn owed(&self, share: &Share) -> Share {
        let owed =
            |(node, step): &(usize, Step)| Some((*node, step.within(self.active.get(node)?.claim.pending.as_ref()?)?));
        share.iter().filter_map(owed).collect()
    }

    /// Whether some group of a step has been submitted as often as it may be.
    fn is_exhausted(&self, node: usize, step: &Step) -> bool {
        let mut tries = step.groups.iter().filter_map(|&group| self.attempts.get(&(node, step.phase, group)));
        tries.any(|&tries| tries > self.executor.site.retries)
    }

    /// Drops the flights that have delivered, fails the nodes that cannot finish, and returns arrays to submit again.
    fn review_flights(&mut self, queue: Option<&[Queued]>) -> Result<Vec<Vec<Share>>> {
        let (mut retries, mut failures) = (BTreeMap::<String, Vec<Share>>::new(), Vec::new());
        let Executor { graph, site, workspace, observer, .. } = *self.executor;
        let mut unseen_cache = None;
        for mut flight in std::mem::take(&mut self.flights) {
            let (mut owed, task) = (self.owed(&flight.share), flight.describe());
            owed.retain(|(node, _)| {
                let failure = flight.failure_at(&graph[*node].output);
                failures.extend(failure.iter().map(|lines| (*node, format!("{task} ended with an error{lines}"))));
                failure.is_none()
            });
            if owed.is_empty() {
                continue;
            }
            let (state, help) = match flight.verdict(queue, Duration::from_secs(site.settle_seconds)) {
                Verdict::MayDeliver => {
                    self.flights.push(flight);
                    continue;
                }
                Verdict::Lost(state) => (state, LOST_HELP),
                // Where other tasks have delivered, one node is at fault, and the next try may land on another.
                Verdict::LeftNoLog if self.has_delivered => ("FAILED without a log".into(), CACHE_HELP),
                Verdict::LeftNoLog => {
                    unseen_cache = Some(task);
                    continue;
                }
            };
            if owed.iter().any(|(node, step)| self.is_exhausted(*node, step)) {
                let (tries, lines) = (site.retries + 1, flight.log_tail());
                let error = format!("{task} ended as {state}, on try {tries} of {tries}{lines}\n  help: {help}");
                failures.extend(owed.iter().map(|(node, _)| (*node, error.clone())));
            } else {
                observer(Event::Note(&format!("{task} ended as {state}; submitting it again")));
                retries.entry(flight.job).or_default().push(owed);
            }
        }
        // Only now is every live flight back in the list, from which it will be cancelled.
        if let Some(task) = unseen_cache {
            let cache = workspace.cache.root().display();
            bail!(
                "{task} failed without leaving a log, so its node cannot see or write the cache at {cache}\n  help: {CACHE_HELP}"
            );
        }
        failures.into_iter().for_each(|(node, error)| self.retire(node, Some(error)));
        let still_owed =
            |tasks: Vec<Share>| tasks.iter().map(|share| self.owed(share)).filter(|share| !share.is_empty()).collect();
        Ok(retries.into_values().map(still_owed).collect())
    }

    /// Fails the nodes whose parts were delivered on every try, and lost again each time.
    fn fail_exhausted(&mut self) {
        let is_exhausted = |node: &usize| self.uncovered(*node).is_some_and(|step| self.is_exhausted(*node, &step));
        for node in self.active.keys().copied().filter(is_exhausted).collect::<Vec<_>>() {
            let error = "its files were damaged or removed after every try\n  help: check the cache's disk, or raise `retries` in the site file";
            self.retire(node, Some(error.into()));
        }
    }
}
