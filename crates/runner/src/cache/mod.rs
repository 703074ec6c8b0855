//! The cache: a folder `STAGE/KEY/` for each stage that has run.

mod digests;
mod payloads;
mod prune;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub(crate) use digests::digest_files;
pub(crate) use payloads::{Payload, Payloads};
pub use prune::{CacheEntry, Prune};
use serde::{Deserialize, Serialize};

use crate::files;

/// Marks a folder as a cache, for backup programs and for `prune`, which deletes nothing elsewhere.
const TAG: (&str, &str) =
    ("CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n# A cache of ivlab's stages.\n");
/// What a stage's folder was asked to compute. Its time is that of its last use.
pub(crate) const TASK_FILE: &str = "task.json";

/// A short hash of anything that can be serialised.
pub(crate) fn digest(value: &impl Serialize) -> String {
    let mut hasher = std::io::BufWriter::with_capacity(1 << 16, blake3::Hasher::new());
    serde_json::to_writer(&mut hasher, value).expect("settings and lists are valid JSON");
    let hasher = hasher.into_inner().expect("hashing cannot fail");
    hasher.finalize().to_hex()[..32].to_owned()
}

/// A stage's output, as later stages name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Output {
    /// `STAGE/KEY`
    pub artifact: String,
    /// The number of files that hold it.
    pub parts: usize,
}

impl Output {
    pub(crate) fn stage(&self) -> &str {
        self.artifact.split('/').next().unwrap_or_default()
    }

    pub(crate) fn key(&self) -> &str {
        self.artifact.rsplit('/').next().unwrap_or_default()
    }
}

pub(crate) fn part_name(part: usize) -> String {
    format!("part-{part:03}.h5")
}

/// A folder of finished stages, which runs may share, even at the same time.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// The cache at `folder`. Nothing is created until something is stored.
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self { root: std::path::absolute(folder)? })
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn folder(&self, output: &Output) -> PathBuf {
        self.root.join(&output.artifact)
    }

    /// Creates the cache, and keeps [`Cache::prune`] away until the result is dropped.
    pub(crate) fn hold(&self) -> Result<File> {
        let lock = files::lock_file(&self.root.join("lock"))?;
        // Where a file system has no locks, runs still work: they can only repeat one another's work.
        let _ = lock.lock_shared();
        if !self.root.join(TAG.0).exists() {
            files::write_whole(&self.root.join(TAG.0), |out| std::io::Write::write_all(out, TAG.1.as_bytes()))?;
        }
        Ok(lock)
    }
}
