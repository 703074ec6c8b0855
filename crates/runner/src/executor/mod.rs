//! Running the graph's nodes, on this machine's threads or as Slurm jobs.

mod local;
mod site;
mod slurm;

use std::collections::{BTreeSet, HashMap};
use std::fs::{File, TryLockError};
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use ivlab_artifact::{Reader, TEMPORARY_PREFIX};
pub use site::Site;
pub use slurm::run_worker;

use crate::cache::TASK_FILE;
use crate::files;
use crate::graph::{Graph, Node};
use crate::progress::{Event, Observer};
use crate::stages::{Step, Workspace};

/// How one node ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    pub seconds: f64,
    pub cached: bool,
    pub resumed_from: Option<usize>,
    /// Its own failure, or that of an input.
    pub error: Option<String>,
}

pub(crate) struct Executor<'a> {
    pub workspace: &'a Workspace,
    pub graph: &'a Graph,
    pub site: &'a Site,
    pub observer: Observer<'a>,
    pub interrupted: Option<&'a AtomicBool>,
    pub outcomes: HashMap<usize, Outcome>,
}

impl Executor<'_> {
    /// Brings `nodes`, which include their own inputs, to an outcome. A node that fails stops only those that need
    /// it; an error here means that nothing more can run.
    pub(crate) fn run(&mut self, nodes: &BTreeSet<usize>) -> Result<()> {
        let nodes: Vec<usize> = nodes.iter().copied().filter(|node| !self.outcomes.contains_key(node)).collect();
        if self.site.uses_slurm() { slurm::run(self, nodes) } else { local::run(self, nodes) }
    }

    /// The first failure among `nodes`.
    pub(crate) fn failure<'n>(&self, nodes: impl IntoIterator<Item = &'n usize>) -> Option<&str> {
        nodes.into_iter().find_map(|node| self.outcomes.get(node)?.error.as_deref())
    }

    fn check_interruption(&self) -> Result<()> {
        let interrupted = self.interrupted.is_some_and(|flag| flag.load(std::sync::atomic::Ordering::Relaxed));
        anyhow::ensure!(!interrupted, "interrupted\n  help: the same command goes on from the finished parts");
        Ok(())
    }

    /// Takes a node's folder for this run. Without `wait`, it gives `None` while another run has it.
    fn claim(&self, node: &Node, wait: bool) -> Result<Option<Claim>> {
        let folder = self.workspace.cache.folder(&node.output);
        let lock = files::lock_file(&folder.join("lock"))?;
        // Any other failure means a file system without locks, where two runs can only repeat each other's work.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            if !wait {
                return Ok(None);
            }
            (self.observer)(Event::Note(&format!("{}: waiting for another run that is computing it", node.title())));
            let _ = lock.lock();
        }
        let record = serde_json::json!({ "label": node.label, "revision": node.task.revision(), "task": node.task });
        files::write_json(&folder.join(TASK_FILE), &record)?;
        self.discard_damaged(node);
        Ok(Some(Claim { _lock: lock, pending: node.task.work().pending(&folder) }))
    }

    /// Artifacts are renamed into place whole, but a copy or a failing disk can still cut one short.
    fn discard_damaged(&self, node: &Node) {
        let folder = self.workspace.cache.folder(&node.output);
        for name in
            files::names_in(&folder).iter().filter(|name| name.ends_with(".h5") && !name.starts_with(TEMPORARY_PREFIX))
        {
            let path = folder.join(name);
            if Reader::open_plain(&path).is_err() && std::fs::remove_file(&path).is_ok() {
                (self.observer)(Event::Warning(&format!("{} was damaged, and will be computed again", path.display())));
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

fn describe_failure(node: &Node, error: impl std::fmt::Display) -> String {
    format!("stage `{}` failed: {error:#}", node.title())
}
