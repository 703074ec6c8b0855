//! The cache: a folder `STAGE/KEY/` for each stage that has run.

mod checked_json;
mod contents;
mod digests;
mod payloads;
mod repairs;
mod voices;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
pub(crate) use ivlab_artifact::digest;
use serde::{Deserialize, Serialize};

pub(crate) use self::contents::{OwnEntry, own_entries, own_files};
pub(crate) use self::digests::{FileDigest, digest_files};
pub(crate) use self::payloads::{Payload, Payloads};
pub(crate) use self::repairs::{Repairs, damage_report, damage_warning, take_damage_report};
use crate::files;

/// Marks a folder as a cache, for backup programs and for `prune`, which deletes nothing elsewhere.
const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG_TEXT: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# A cache of ivlab's stages.\n";
/// Says what a stage's folder was asked to compute. Its modification time is when the stage was last used.
pub(crate) const TASK_FILE: &str = "task.json";
/// What is left of a stage whose parts were dropped.
pub(crate) const SUMMARY_FILE: &str = "summary.h5";
/// The file that is locked, both in the cache's own folder and in each stage's.
pub(crate) const LOCK_FILE: &str = "lock";

/// Holds the remembered digests of users' files.
pub(crate) const DIGESTS_FOLDER: &str = "digests";
/// Holds the [`Payloads`], for cluster jobs.
pub(crate) const LISTS_FOLDER: &str = "lists";
/// Holds a corpus for each setting of the synthetic voices.
const VOICES_FOLDER: &str = "voices";
/// Holds a folder for each Slurm job, with the job's name.
pub(crate) const JOBS_FOLDER: &str = "jobs";
pub(crate) const JOB_NAME_PREFIX: &str = "ivlab-";

/// The number of hexadecimal digits in a digest.
pub(crate) const DIGEST_LEN: usize = 32;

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
    /// Where the cache is, unless the user names another folder.
    pub const DEFAULT_FOLDER: &str = ".ivlab-cache";

    /// The cache at `folder`. Nothing is created until something is stored.
    ///
    /// A run refuses the folder if it holds other things and is not yet a cache.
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
    ///
    /// It refuses a folder that holds other things, because the tag would hide those from backups.
    pub(crate) fn hold(&self) -> Result<File> {
        if let Some(name) = self.reason_to_refuse() {
            bail!(
                "{} is not an ivlab cache, and it already holds `{name}`\n  \
                 help: name a new or empty folder with `--cache DIR`, such as a folder inside this one",
                self.root.display()
            );
        }
        let lock = ivlab_artifact::lock_file(&self.root.join(LOCK_FILE))?;
        // Where a file system has no locks, runs still work: they can only repeat one another's work.
        let _ = lock.lock_shared();
        let tag = self.root.join(TAG_FILE);
        if !tag.exists() {
            files::write_whole(&tag, |out| out.write_all(TAG_TEXT.as_bytes()))?;
        }
        Ok(lock)
    }

    /// Whether a run has made this folder a cache.
    pub(crate) fn exists(&self) -> bool {
        self.root.join(TAG_FILE).exists() && self.reason_to_refuse().is_none()
    }

    /// Something in the folder that is not ivlab's, unless the folder has ivlab's own tag.
    fn reason_to_refuse(&self) -> Option<String> {
        if self.has_own_tag() {
            return None;
        }
        let name = contents::foreign_name(&self.root).or_else(|| contents::foreign_entry(&self.root))?;
        // Another run may have made the cache meanwhile. It writes the tag before it stores anything.
        (!self.has_own_tag()).then_some(name)
    }

    /// Other programs tag their caches too, with other words.
    fn has_own_tag(&self) -> bool {
        std::fs::read(self.root.join(TAG_FILE)).is_ok_and(|text| text == TAG_TEXT.as_bytes())
    }

    /// The warning for a cache that has come to hold other things.
    pub(crate) fn backup_warning(&self) -> Option<String> {
        let name = contents::foreign_name(&self.root)?;
        Some(format!(
            "the cache {} also holds `{name}`, which backup programs may skip because of the {TAG_FILE} there\n  \
             help: move that out of the cache, or delete the {TAG_FILE} and name another folder with `--cache DIR`",
            self.root.display()
        ))
    }
}
