//! Dropping large intermediate results from the cache, and running without them.
//!
//! A dropped stage leaves a summary, which has what a run reads of it besides its stages. The stage then counts as
//! cached until a stage that reads it must run.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use ivlab_artifact::internal::{Search, is_damaged};

use crate::cache::{Cache, LOCK_FILE, Output, SUMMARY_FILE, damage_report, part_name};
use crate::graph::{Graph, Node};
use crate::stages::{Audit, Workspace};

/// The dropped ones among `nodes` that no other of them needs.
pub(crate) fn needless(cache: &Cache, graph: &Graph, nodes: &BTreeSet<usize>) -> BTreeSet<usize> {
    let is_dropped = |node: &Node| {
        let folder = cache.folder(&node.output);
        let summary = folder.join(SUMMARY_FILE);
        summary.exists() && is_sound(&folder, &summary) && node.task.work().pending(&folder).is_some()
    };
    let mut needless: BTreeSet<usize> = nodes.iter().copied().filter(|&node| is_dropped(&graph[node])).collect();
    // A node comes after its inputs, so it is settled before they are.
    for number in nodes.iter().rev() {
        let node = &graph[*number];
        let reads_dropped = node.inputs.iter().any(|input| needless.contains(input));
        if reads_dropped && !needless.contains(number) && must_run(cache, node) {
            needless.retain(|dropped| !node.inputs.contains(dropped));
        }
    }
    needless
}

fn must_run(cache: &Cache, node: &Node) -> bool {
    let folder = cache.folder(&node.output);
    !(0..node.output.parts)
        .map(|part| folder.join(part_name(part)))
        .all(|part| part.exists() && is_sound(&folder, &part))
}

fn is_sound(folder: &Path, file: &Path) -> bool {
    damage_report(folder).is_none() && !is_damaged(file, Search::Ends)
}

/// Keeps those of the `finished` intermediates that fit in `keep` bytes, the earliest first, and drops the rest.
/// Returns the bytes that it has freed. It does nothing while another run uses the cache.
pub(crate) fn drop_beyond(cache: &Cache, finished: &[Output], mut keep: u64) -> Result<u64> {
    let lock = ivlab_artifact::lock_file(&cache.root().join(LOCK_FILE))?;
    // Where a file system has no locks, another run cannot be ruled out.
    if lock.try_lock().is_err() {
        return Ok(0);
    }
    let workspace = Workspace::new(cache.clone());
    let mut freed = 0;
    for output in finished {
        let folder = cache.folder(output);
        let mut parts: Vec<_> = (0..output.parts).map(|part| folder.join(part_name(part))).collect();
        parts.retain(|part| part.exists());
        let bytes: u64 = parts.iter().filter_map(|part| Some(part.metadata().ok()?.len())).sum();
        if bytes <= keep {
            keep -= bytes;
            continue;
        }
        if parts.len() == output.parts {
            Audit::summarize(&workspace, output)?;
        } else if !folder.join(SUMMARY_FILE).exists() {
            continue;
        }
        for part in parts {
            std::fs::remove_file(part)?;
        }
        freed += bytes;
    }
    Ok(freed)
}
