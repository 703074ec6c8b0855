//! Telling ivlab's files in a cache from other people's.
//!
//! A name alone proves nothing, because users also name their files after hashes.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ivlab_artifact::TEMPORARY_PREFIX;

use super::repairs::REPORT_FILE;
use super::{
    DIGEST_LEN, DIGESTS_FOLDER, JOB_NAME_PREFIX, JOBS_FOLDER, LISTS_FOLDER, LOCK_FILE, SUMMARY_FILE, TAG_FILE,
    TASK_FILE, VOICES_FOLDER, checked_json,
};
use crate::files::{names_in, read_json};
use crate::stages::Task;

/// The cache's folders that belong to no stage.
const OTHER_FOLDERS: [&str; 4] = [VOICES_FOLDER, JOBS_FOLDER, LISTS_FOLDER, DIGESTS_FOLDER];

/// How the names start of what file systems and file browsers leave in a folder that is otherwise empty.
const LITTER: &[&str] = &["lost+found", ".DS_Store", "._", ".nfs", ".snapshot", ".Trash", "Thumbs.db", "desktop.ini"];
/// What keeps an empty cache folder in a Git repository, or its content out.
const GIT_FILES: &[&str] = &[".gitkeep", ".gitignore"];

/// Every corpus of synthetic voices has this file.
const FIRST_VOICE: &str = "audio/train000/train000-s0-r0.wav";

/// How ivlab's JSON files start: with a checksum or, from earlier versions, with digests or with recordings.
const JSON_STARTS: [&str; 3] = [checked_json::START, "[\n  {\n    \"stamp\": ", r#"{"items":[{"id":"#];

/// A stage's folder, or something else that ivlab has stored.
pub(crate) struct OwnEntry {
    /// The cache's folder that it is in.
    pub folder: &'static str,
    pub path: PathBuf,
    /// Its [`own_files`].
    pub files: Vec<PathBuf>,
}

fn folders() -> impl Iterator<Item = &'static str> {
    Task::NAMES.iter().copied().chain(OTHER_FOLDERS)
}

pub(crate) fn own_entries(root: &Path) -> Vec<OwnEntry> {
    let mut entries = Vec::new();
    for folder in folders() {
        for name in names_in(&root.join(folder)) {
            let path = root.join(folder).join(name);
            let files = own_files(folder, &path);
            if !files.is_empty() {
                entries.push(OwnEntry { folder, path, files });
            }
        }
    }
    entries
}

/// What ivlab wrote of `entry`, which is in the cache's `folder`: the whole entry, some of its files, or nothing.
pub(crate) fn own_files(folder: &str, entry: &Path) -> Vec<PathBuf> {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    let is_own = match folder {
        _ if name.starts_with(TEMPORARY_PREFIX) => true,
        VOICES_FOLDER => is_digest(&name) && entry.join(FIRST_VOICE).exists(),
        JOBS_FOLDER => stem.strip_prefix(JOB_NAME_PREFIX).is_some_and(is_digest),
        LISTS_FOLDER | DIGESTS_FOLDER => is_digest(stem) && is_own_json(entry, stem),
        _ if is_digest(&name) && is_stage_folder(folder, entry) => return stage_files(entry),
        _ => false,
    };
    if is_own { vec![entry.to_owned()] } else { Vec::new() }
}

fn is_digest(name: &str) -> bool {
    name.len() == DIGEST_LEN && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Earlier versions wrote their other lists with no sign but the name, which is the digest of the content.
fn is_own_json(path: &Path, stem: &str) -> bool {
    let mut start = Vec::new();
    if File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_err() {
        return false;
    }
    let has_own_start = JSON_STARTS.iter().any(|own| start.starts_with(own.as_bytes()));
    has_own_start || std::fs::read(path).is_ok_and(|json| checked_json::digest_of_json(&json) == stem)
}

/// Its record names the stage. If that is damaged or was never written, it has a lock and only a stage's files.
fn is_stage_folder(stage: &str, folder: &Path) -> bool {
    let record: serde_json::Value = read_json(&folder.join(TASK_FILE)).unwrap_or_default();
    let has_record = record["revision"].is_u64() && record["task"]["stage"] == stage;
    has_record || (has_lock(folder) && names_in(folder).iter().all(|name| is_stage_file(name)))
}

fn has_lock(folder: &Path) -> bool {
    folder.join(LOCK_FILE).metadata().is_ok_and(|lock| lock.is_file() && lock.len() == 0)
}

/// The record and the lock come last, so that a folder is still known if its removal is interrupted.
fn stage_files(folder: &Path) -> Vec<PathBuf> {
    let mut names = names_in(folder);
    names.retain(|name| is_stage_file(name));
    names.sort_by_key(|name| [TASK_FILE, LOCK_FILE].iter().position(|last| last == name));
    names.iter().map(|name| folder.join(name)).collect()
}

fn is_stage_file(name: &str) -> bool {
    let is_numbered = |prefix: &str| {
        let numbers = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(".h5"));
        numbers.is_some_and(|numbers| numbers.split('.').all(|number| number.parse::<usize>().is_ok()))
    };
    [TASK_FILE, LOCK_FILE, REPORT_FILE, SUMMARY_FILE].contains(&name)
        || name.starts_with(TEMPORARY_PREFIX)
        || ["part-", "iteration-", "sums-"].into_iter().any(is_numbered)
}

fn is_litter(name: &str) -> bool {
    GIT_FILES.contains(&name) || LITTER.iter().any(|start| name.starts_with(start))
}

/// The first name in `root` that a cache does not have.
pub(super) fn foreign_name(root: &Path) -> Option<String> {
    let is_own = |name: &str| {
        // ivlab makes its lock before its tag. A tag without a lock is another program's.
        ([LOCK_FILE, TAG_FILE].contains(&name) && has_lock(root))
            || name.starts_with(TEMPORARY_PREFIX)
            || (folders().any(|folder| folder == name) && root.join(name).is_dir())
    };
    names_in(root).into_iter().filter(|name| !is_own(name) && !is_litter(name)).min()
}

/// Something that ivlab did not write, in a folder that has the name of one of the cache's.
pub(super) fn foreign_entry(root: &Path) -> Option<String> {
    for folder in folders() {
        for name in names_in(&root.join(folder)) {
            if !is_litter(&name) && own_files(folder, &root.join(folder).join(&name)).is_empty() {
                return Some(format!("{folder}/{name}"));
            }
        }
    }
    None
}
