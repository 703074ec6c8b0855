//! Listing the cache, and freeing its space.

use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::{Cache, TAG, TASK_FILE};
use crate::files;
use crate::stages::Task;

/// Folders beside the stages' own. The digests are small and slow to rebuild, but can go like the rest.
const OTHER_FOLDERS: [&str; 4] = ["voices", "jobs", "lists", "digests"];

/// One stage's folder, or another of the cache's files.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CacheEntry {
    /// The stage's name.
    pub stage: String,
    /// Where it is.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// Seconds since a run last used it.
    pub idle_seconds: u64,
}

/// Which entries to remove. An entry goes if either rule says so.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Prune {
    /// Remove what no run has used for this long.
    pub older_than: Option<Duration>,
    /// Remove the least recently used until the rest fits in this many bytes.
    pub max_bytes: Option<u64>,
}

fn size_of_tree(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => {
            files::names_in(path).iter().map(|name| size_of_tree(&path.join(name))).sum()
        }
        other => other.map_or(0, |metadata| metadata.len()),
    }
}

/// Whether ivlab gave a file this name: a cache may have been put in a folder that holds other things.
fn is_ours(name: &str) -> bool {
    let key = name.trim_start_matches("ivlab-").split('.').next().unwrap_or_default();
    (key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit()))
        || name.starts_with(ivlab_artifact::TEMPORARY_PREFIX)
}

impl Cache {
    /// Everything in the cache, the most recently used first.
    pub fn entries(&self) -> Vec<CacheEntry> {
        let mut entries = Vec::new();
        for &stage in Task::NAMES.iter().chain(&OTHER_FOLDERS) {
            for name in files::names_in(&self.root.join(stage)).into_iter().filter(|name| is_ours(name)) {
                let path = self.root.join(stage).join(name);
                let used = path
                    .join(TASK_FILE)
                    .metadata()
                    .or_else(|_| path.metadata())
                    .and_then(|metadata| metadata.modified());
                let idle_seconds = used.unwrap_or(SystemTime::UNIX_EPOCH).elapsed().unwrap_or_default().as_secs();
                entries.push(CacheEntry { stage: stage.into(), bytes: size_of_tree(&path), path, idle_seconds });
            }
        }
        entries.sort_by_key(|entry| entry.idle_seconds);
        entries
    }

    /// Removes entries and returns them. It is refused while a run uses the cache.
    pub fn prune(&self, rules: Prune) -> Result<Vec<CacheEntry>> {
        ensure!(
            self.root.join(TAG.0).exists(),
            "{} is not an ivlab cache\n  help: name the cache with `--cache DIR`",
            self.root.display()
        );
        let lock = files::lock_file(&self.root.join("lock"))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("a run is using {}\n  help: prune it when that run has ended", self.root.display());
        }
        let (mut kept_bytes, mut removed) = (0, Vec::new());
        for entry in self.entries() {
            let stale = rules.older_than.is_some_and(|age| entry.idle_seconds >= age.as_secs());
            kept_bytes += if stale { 0 } else { entry.bytes };
            if stale || rules.max_bytes.is_some_and(|most| most == 0 || kept_bytes > most) {
                let outcome = if entry.path.is_dir() {
                    std::fs::remove_dir_all(&entry.path)
                } else {
                    std::fs::remove_file(&entry.path)
                };
                outcome.with_context(|| format!("cannot remove {}", entry.path.display()))?;
                removed.push(entry);
            }
        }
        Ok(removed)
    }
}
