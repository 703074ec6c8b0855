//! The graph as Slurm job arrays.
//!
//! One loop compares what the cache lacks with the tasks in flight, and submits the difference. Files say what is
//! done; Slurm is asked only whether a task can still deliver.

mod commands;
mod flight;
mod order;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use commands::Queued;
use flight::{Flight, Verdict};
use ivlab_numeric::parallel::split_evenly;
use order::{Assignment, Order, OrderFolder};
pub use worker::run_worker;

use super::{Claim, Executor, Outcome, describe_failure};
use crate::progress::Event;
use crate::stages::{Phase, Step};

const FILE_POLLING: Duration = Duration::from_millis(200);
/// The controller is asked at most this often, and less often the longer that nothing happens.
const QUEUE_POLLING: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(60)];
const MOST_QUEUE_FAILURES: usize = 10;
/// Stages that are so small, or so many in a study, that all ready ones share a job.
const SHARED_STAGES: [&str; 3] = ["backend", "scores", "calibration"];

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
        if self.queue_failures >= MOST_QUEUE_FAILURES { queue.map(Some) } else { Ok(queue.ok()) }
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
            match if is_ready { self.executor.claim(node, false)? } else { None } {
                None => self.waiting.push(number),
                Some(claim) if claim.pending.is_none() => drop(self.executor.outcomes.insert(number, claim.outcome())),
                Some(claim) => {
                    self.connect()?;
                    self.flights.extend(
                        self.orphans.extract_if(.., |flight| flight.share.iter().any(|(node, _)| *node == number)),
                    );
                    (self.executor.observer)(Event::Started { id: &node.output.artifact, title: &node.title() });
                    self.active.insert(number, Active { start: Instant::now(), outcome: claim.outcome(), claim });
                }
            }
        }
        Ok(())
    }

    fn connect(&mut self) -> Result<()> {
        if self.max_array_size.is_none() {
            self.max_array_size = Some(commands::max_array_size()?);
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
            if work.pending(&folder).is_none() {
                self.executor.discard_damaged(node);
            }
            let pending = work.pending(&folder);
            if pending != active.claim.pending {
                self.last_progress = Instant::now();
                let fraction = pending.as_ref().map_or(1.0, |pending| work.passes_before(pending) / work.passes());
                (self.executor.observer)(Event::Advanced { id: &node.output.artifact, fraction });
            }
            if pending.is_none() {
                work.tidy(&folder);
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

    /// Drops the flights that have delivered, fails the nodes that cannot finish, and returns arrays to submit again.
    fn review_flights(&mut self, queue: Option<&[Queued]>) -> Result<Vec<Vec<Share>>> {
        let (mut retries, mut failures) = (BTreeMap::<String, Vec<Share>>::new(), Vec::new());
        let (graph, site) = (self.executor.graph, self.executor.site);
        for mut flight in std::mem::take(&mut self.flights) {
            let (failed, owed): (Share, Share) =
                self.owed(&flight.share).into_iter().partition(|(node, _)| flight.has_failed_at(&graph[*node].output));
            failures.extend(
                failed.iter().map(|(node, _)| {
                    (*node, format!("{} ended with an error{}", flight.describe(), flight.log_tail()))
                }),
            );
            if owed.is_empty() {
                continue;
            }
            let tries = owed
                .iter()
                .flat_map(|(node, step)| {
                    step.groups.iter().filter_map(|&group| self.attempts.get(&(*node, step.phase, group)))
                })
                .max();
            match flight.verdict(queue, Duration::from_secs(site.settle_seconds)) {
                Verdict::MayDeliver => self.flights.push(flight),
                Verdict::CacheUnseen => anyhow::bail!(
                    "{} failed without leaving a log, so its node cannot see or write the cache at {}\n  help: put the cache on a file system that the nodes share, with `--cache DIR`",
                    flight.describe(),
                    self.executor.workspace.cache.root().display()
                ),
                Verdict::Lost(state) if tries.is_some_and(|&tries| tries > site.retries) => {
                    let help = "if it ran out of time or memory, raise those in the site file; the same command goes on from the finished parts";
                    let error = format!(
                        "{} ended as {state}, after {} retries{}\n  help: {help}",
                        flight.describe(),
                        site.retries,
                        flight.log_tail()
                    );
                    failures.extend(owed.iter().map(|(node, _)| (*node, error.clone())));
                }
                Verdict::Lost(state) => {
                    (self.executor.observer)(Event::Note(&format!(
                        "{} ended as {state}; submitting it again",
                        flight.describe()
                    )));
                    retries.entry(flight.job).or_default().push(owed);
                }
            }
        }
        failures.into_iter().for_each(|(node, error)| self.retire(node, Some(error)));
        let still_owed =
            |tasks: Vec<Share>| tasks.iter().map(|share| self.owed(share)).filter(|share| !share.is_empty()).collect();
        Ok(retries.into_values().map(still_owed).collect())
    }

    /// Arrays for the pending groups that no flight covers.
    fn new_arrays(&self) -> Vec<Vec<Share>> {
        let mut arrays: BTreeMap<&str, Vec<Share>> = BTreeMap::new();
        for (&number, active) in &self.active {
            let (Some(Step { phase, groups }), node) = (&active.claim.pending, &self.executor.graph[number]) else {
                continue;
            };
            let in_flight: Vec<_> = self
                .flights
                .iter()
                .flat_map(|flight| &flight.share)
                .filter(|(node, step)| *node == number && step.phase == *phase)
                .collect();
            let groups: Vec<usize> = groups
                .iter()
                .copied()
                .filter(|group| !in_flight.iter().any(|(_, step)| step.groups.contains(group)))
                .collect();
            let name = node.task.name();
            let tasks =
                arrays.entry(if SHARED_STAGES.contains(&name) { name } else { &node.output.artifact }).or_default();
            for (index, span) in split_evenly(groups.len(), groups.len().min(self.executor.site.jobs)).enumerate() {
                tasks.resize_with(tasks.len().max(index + 1), Share::new);
                tasks[index].push((number, Step { phase: *phase, groups: groups[span].to_vec() }));
            }
        }
        arrays.into_values().collect()
    }

    fn submit(&mut self, tasks: Vec<Share>) -> Result<()> {
        let Executor { graph, site, workspace, .. } = *self.executor;
        for tasks in tasks.chunks(self.max_array_size.unwrap_or(1)) {
            let assign = |(node, step): &(usize, Step)| {
                let node = &graph[*node];
                let resident = site.memory().map(|budget| node.cost.resident(Some(budget), 256));
                Assignment { task: node.task.clone(), output: node.output.clone(), step: step.clone(), resident }
            };
            let order = Order {
                version: order::VERSION.into(),
                cache: workspace.cache.root().to_owned(),
                settle_seconds: site.settle_seconds,
                tasks: tasks.iter().map(|share| share.iter().map(assign).collect()).collect(),
            };
            let (folder, name) = OrderFolder::create(&workspace.cache, &order)?;
            let job = commands::submit(
                &name,
                &folder.script(),
                tasks.len(),
                &site.sbatch_options(order.tasks[0][0].task.name()),
            )?;
            for (index, share) in tasks.iter().enumerate() {
                for (node, step) in share {
                    step.groups
                        .iter()
                        .for_each(|&group| *self.attempts.entry((*node, step.phase, group)).or_default() += 1);
                }
                self.flights.push(Flight::new(job.clone(), index, folder.clone(), share.clone()));
            }
        }
        Ok(())
    }

    /// Cancels those of our own tasks that `chosen` picks, by their ids.
    fn cancel(&mut self, chosen: impl Fn(&Flight) -> bool) {
        let tasks: Vec<String> =
            self.flights.extract_if(.., |flight| chosen(flight)).map(|flight| flight.id()).collect();
        if let Err(error) = commands::cancel(&tasks) {
            (self.executor.observer)(Event::Warning(&format!(
                "these tasks may still run: {}; {error:#}",
                tasks.join(" ")
            )));
        }
    }
}
