//! One submitted task, and whether it can still deliver.

use std::time::{Duration, Instant};

use super::Share;
use super::commands::Queued;
use super::order::OrderFolder;
use crate::cache::{Cache, Output};
use crate::graph::Graph;

pub(super) struct Flight {
    pub job: String,
    index: usize,
    folder: OrderFolder,
    pub share: Share,
    /// When it was first seen to have ended, and as what.
    ended: Option<(Instant, String)>,
}

/// What to make of a task whose files have not all appeared.
pub(super) enum Verdict {
    MayDeliver,
    /// It ended in this state.
    Lost(String),
    /// It failed before it could write to the cache.
    LeftNoLog,
}

impl Flight {
    pub(super) fn new(job: String, index: usize, folder: OrderFolder, share: Share) -> Self {
        Self { job, index, folder, share, ended: None }
    }

    /// The tasks in the queue that work on this graph in this cache.
    pub(super) fn find_orphans(queue: &[Queued], cache: &Cache, graph: &Graph) -> Vec<Self> {
        let live: Vec<&Queued> =
            queue.iter().filter(|task| task.name.starts_with("ivlab-") && !task.has_ended()).collect();
        let mut orphans = Vec::new();
        for tasks in live.chunk_by(|a, b| a.name == b.name) {
            let folder = OrderFolder::named(cache, &tasks[0].name);
            let Ok(order) = folder.read() else { continue };
            for (index, assignments) in order.tasks.into_iter().enumerate() {
                if let Some(task) = tasks.iter().find(|task| task.index.is_none_or(|listed| listed == index)) {
                    let share = assignments
                        .into_iter()
                        .filter_map(|assignment| Some((graph.find(&assignment.output)?, assignment.step)));
                    orphans.push(Self::new(task.job.clone(), index, folder.clone(), share.collect()));
                }
            }
        }
        orphans
    }

    pub(super) fn id(&self) -> String {
        format!("{}_{}", self.job, self.index)
    }

    pub(super) fn describe(&self) -> String {
        format!("Slurm task {}", self.id())
    }

    pub(super) fn log_tail(&self) -> String {
        self.folder.log_tail(self.index)
    }

    /// The last lines of a task that gave up on `stage` by itself.
    pub(super) fn failure_at(&self, stage: &Output) -> Option<String> {
        [None, Some(stage)].into_iter().find_map(|stage| self.folder.failure(self.index, stage))
    }

    /// A task that ended well, or that Slurm has forgotten, gets `settle` for its files to appear. One that was
    /// stopped is lost at once: should its files still come, the second run finds them and does nothing.
    pub(super) fn verdict(&mut self, queue: Option<&[Queued]>, settle: Duration) -> Verdict {
        if let Some(queue) = queue {
            let listed = |index| queue.iter().find(|task| task.job == self.job && task.index == index);
            match listed(Some(self.index)).or_else(|| listed(None)) {
                Some(task) if !task.has_ended() => self.ended = None,
                _ if self.ended.is_some() => {}
                task => self.ended = Some((Instant::now(), task.map_or("UNKNOWN", |task| &task.state).into())),
            }
        }
        let Some((since, state)) = &self.ended else { return Verdict::MayDeliver };
        let has_log = self.folder.log(self.index).exists();
        let outcome = match state.as_str() {
            "FAILED" if !has_log => Verdict::LeftNoLog,
            "COMPLETED" => Verdict::Lost("COMPLETED, but its files did not appear".into()),
            "UNKNOWN" if has_log => Verdict::Lost(state.clone()),
            // Slurm keeps no record of a task that was cancelled alone before it began.
            _ => return Verdict::Lost(state.clone()),
        };
        if since.elapsed() >= settle { outcome } else { Verdict::MayDeliver }
    }
}
