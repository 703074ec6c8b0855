//! Running the graph's nodes, on this machine's threads or as Slurm jobs.

mod local;
mod site;
mod slurm;

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use ivlab_artifact::TEMPORARY_PREFIX;
use ivlab_artifact::internal::{Search, is_damaged};

pub use self::site::Site;
pub use self::slurm::{run_worker, set_worker_program};
use crate::cache::{LISTS_FOLDER, LOCK_FILE, Output, TASK_FILE, damage_report, damage_warning, take_damage_report};
use crate::graph::{Graph, Node};
use crate::progress::{Event, Observer};
use crate::stages::{Step, Workspace};
use crate::{files, intermediates};

/// How one node ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    pub seconds: f64,
    pub cached: bool,
    pub resumed_from: Option<usize>,
    /// Its own failure, or that of an input.
    pub error: Option<String>,
}

impl Outcome {
    fn failed(error: String) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

pub(crate) struct Executor<'a> {
    pub workspace: &'a Workspace,
    pub graph: &'a Graph,
    pub site: &'a Site,
    pub observer: Observer<'a>,
    pub interrupted: Option<&'a AtomicBool>,
    pub outcomes: HashMap<usize, Outcome>,
    /// What the user has been told already, so that it is not repeated while the run waits.
    pub topics_shown: Mutex<BTreeSet<String>>,
}

impl Executor<'_> {
    /// Brings `nodes`, which include their own inputs, to an outcome. A node that fails stops only those that need
    /// it; an error here means that nothing more can run, or that the cache must first be repaired.
    pub(crate) fn run(&mut self, nodes: &BTreeSet<usize>) -> Result<()> {
        let nodes: Vec<usize> = nodes.iter().copied().filter(|node| !self.outcomes.contains_key(node)).collect();
        let run = if self.site.uses_slurm() { slurm::run } else { local::run };
        let result = run(self, nodes.clone());
        self.count_earlier_attempts(&nodes);
        result?;
        if self.failure(&nodes).is_some() {
            self.collect_damage_reports();
        }
        self.workspace.repairs.require_none()
    }

    /// Counts as cached those of `nodes` that were dropped from the cache, and that none of the others needs.
    pub(crate) fn pass_over_needless(&mut self, nodes: &BTreeSet<usize>) -> Result<()> {
        for number in intermediates::needless(&self.workspace.cache, self.graph, nodes) {
            // This marks the folder as used.
            self.try_claim(&self.graph[number])?;
            self.outcomes.insert(number, Outcome { cached: true, ..Outcome::default() });
        }
        Ok(())
    }

    /// The intermediate results that no failed stage is waiting for, in the order of the graph.
    pub(crate) fn spent_intermediates(&self) -> Vec<Output> {
        let mut spent: BTreeSet<usize> = self.outcomes.keys().copied().collect();
        spent.retain(|&number| self.graph[number].cost.is_intermediate);
        for (number, _) in self.outcomes.iter().filter(|(_, outcome)| outcome.error.is_some()) {
            spent.retain(|other| other != number && !self.graph[*number].inputs.contains(other));
        }
        spent.into_iter().map(|number| self.graph[number].output.clone()).collect()
    }

    /// A stage that this run computed before a repair did not come from the cache.
    fn count_earlier_attempts(&mut self, nodes: &[usize]) {
        for number in nodes {
            let Some(outcome) = self.outcomes.get_mut(number) else { continue };
            let output = &self.graph[*number].output;
            if !outcome.cached && outcome.error.is_none() {
                self.workspace.repairs.add_seconds(output, outcome.seconds);
            }
            if let Some(seconds) = self.workspace.repairs.seconds(output) {
                outcome.cached = false;
                outcome.seconds = seconds;
            }
        }
    }

    /// Learns of the damage that cluster jobs have met.
    fn collect_damage_reports(&self) {
        let repairs = &self.workspace.repairs;
        for node in self.outcomes.keys().map(|&number| &self.graph[number]) {
            let was_claimed = self.failure(&node.inputs).is_none();
            if was_claimed && let Some(file) = damage_report(&self.folder(node)) {
                repairs.note(&file);
            }
        }
        // Each attempt writes all the lists again, so nothing else needs this report.
        if let Some(list) = take_damage_report(&self.workspace.cache.root().join(LISTS_FOLDER)) {
            (self.observer)(Event::Warning(&damage_warning(&list)));
            repairs.note(&list);
        }
    }

    /// The first failure among `nodes`.
    pub(crate) fn failure<'n>(&self, nodes: impl IntoIterator<Item = &'n usize>) -> Option<&str> {
        nodes.into_iter().find_map(|node| self.outcomes.get(node)?.error.as_deref())
    }

    fn check_interruption(&self) -> Result<()> {
        check_interruption(self.interrupted)
    }

    fn folder(&self, node: &Node) -> PathBuf {
        self.workspace.cache.folder(&node.output)
    }

    /// Takes a node's folder for this run, and waits if another run has it.
    fn claim(&self, node: &Node) -> Result<Claim> {
        let lock = ivlab_artifact::lock_file(&self.folder(node).join(LOCK_FILE))?;
        if !files::try_lock(&lock) {
            (self.observer)(Event::Note(&waiting_note(node)));
            let _ = lock.lock();
        }
        self.prepare_folder(node, lock)
    }

    /// Takes a node's folder for this run, or gives `None` if another run has it.
    fn try_claim(&self, node: &Node) -> Result<Option<Claim>> {
        let lock = ivlab_artifact::lock_file(&self.folder(node).join(LOCK_FILE))?;
        if !files::try_lock(&lock) {
            return Ok(None);
        }
        Ok(Some(self.prepare_folder(node, lock)?))
    }

    /// Records what a locked folder is for, and finds out what is left to do in it.
    fn prepare_folder(&self, node: &Node, lock: File) -> Result<Claim> {
        let folder = self.folder(node);
        files::write_json(&folder.join(TASK_FILE), &node.record())?;
        self.discard_damaged(node);
        Ok(Claim { _lock: lock, pending: node.task.work().pending(&folder) })
    }

    /// Removes the files of a claimed node that are cut short. To find other damage it must read all of each file, so
    /// it does that only after a reader has met some in this folder.
    fn discard_damaged(&self, node: &Node) {
        let folder = self.folder(node);
        let search = if take_damage_report(&folder).is_some() { Search::Whole } else { Search::Ends };
        for name in files::names_in(&folder) {
            let is_artifact = name.ends_with(".h5") && !name.starts_with(TEMPORARY_PREFIX);
            let path = folder.join(name);
            if is_artifact && is_damaged(&path, search) {
                let warning = match std::fs::remove_file(&path) {
                    Ok(()) => damage_warning(&path),
                    Err(error) => format!("{} is damaged, and cannot be removed: {error}", path.display()),
                };
                (self.observer)(Event::Warning(&warning));
            }
        }
    }
}

/// A node that this run alone works on, until this is dropped.
struct Claim {
    _lock: File,
    pending: Option<Step>,
}

impl Claim {
    /// The outcome so far: cached if nothing is pending.
    fn outcome(&self) -> Outcome {
        Outcome {
            cached: self.pending.is_none(),
            resumed_from: self.pending.as_ref().and_then(Step::iterations_done),
            ..Outcome::default()
        }
    }
}

fn waiting_note(node: &Node) -> String {
    format!("{}: waiting for another run that is computing it", node.title())
}

fn describe_failure(node: &Node, error: impl std::fmt::Display) -> String {
    format!("stage `{}` failed: {error:#}", node.title())
}

fn check_interruption(flag: Option<&AtomicBool>) -> Result<()> {
    let interrupted = flag.is_some_and(|flag| flag.load(Ordering::Relaxed));
    ensure!(!interrupted, "interrupted\n  help: the same command goes on from the finished parts");
    Ok(())
}
