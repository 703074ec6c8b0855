//! Digests of users' files, remembered so that a warm run reads no audio.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Cache, digest};
use crate::files;

/// File times are coarse, so a file written this recently could change again without showing it.
const SETTLING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileDigest {
    /// Of the path, size, times and inode; empty if the file was too fresh to remember.
    stamp: String,
    pub content: String,
    pub bytes: u64,
}

/// The digests of `paths`, which the data folder `owner` names.
///
/// That of an unreadable file is empty: the stage that reads it will report it, together with all other such files.
pub(crate) fn digest_files(cache: &Cache, owner: &Path, paths: &[&Path]) -> Result<Vec<FileDigest>> {
    let memory = cache.root.join("digests").join(format!("{}.json", digest(&owner.to_string_lossy())));
    let remembered: Vec<FileDigest> = files::read_json(&memory).unwrap_or_default();
    let known: HashMap<&str, &FileDigest> = remembered.iter().map(|file| (file.stamp.as_str(), file)).collect();
    let digest_one = |path: &Path| -> std::io::Result<FileDigest> {
        let metadata = path.metadata()?;
        let stamp = stamp(path, &metadata);
        if let Some(&file) = known.get(stamp.as_str()).filter(|_| !stamp.is_empty()) {
            return Ok(file.clone());
        }
        let content = blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?.finalize();
        Ok(FileDigest { stamp, content: content.to_hex()[..32].to_owned(), bytes: metadata.len() })
    };
    let digests: Vec<FileDigest> = paths.par_iter().map(|path| digest_one(path).unwrap_or_default()).collect();
    if digests != remembered {
        files::write_json(&memory, &digests)?;
    }
    Ok(digests)
}

fn stamp(path: &Path, metadata: &Metadata) -> String {
    let (changed, inode) = change_time_and_inode(metadata);
    match changed.filter(|changed| changed.elapsed().is_ok_and(|age| age >= SETTLING_TIME)) {
        Some(changed) => digest(&(
            path.to_string_lossy(),
            metadata.len(),
            format!("{changed:?} {:?}", metadata.modified().ok()),
            inode,
        )),
        None => String::new(),
    }
}

/// Unlike the modification time, the change time cannot be set back, as `cp -p` and `rsync` do.
#[cfg(unix)]
fn change_time_and_inode(metadata: &Metadata) -> (Option<SystemTime>, u64) {
    use std::os::unix::fs::MetadataExt;
    let since_epoch = Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32);
    (SystemTime::UNIX_EPOCH.checked_add(since_epoch), metadata.ino())
}

#[cfg(not(unix))]
fn change_time_and_inode(metadata: &Metadata) -> (Option<SystemTime>, u64) {
    (metadata.modified().ok(), 0)
}
