//! Plain files: written whole or not at all, under names that are safe.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

const LONGEST_NAME: usize = 100;

/// Writes a file under a temporary name and renames it, creating its folder if need be.
pub(crate) fn write_whole(path: &Path, fill: impl FnOnce(&mut BufWriter<&File>) -> std::io::Result<()>) -> Result<()> {
    let write = || {
        let temporary = ivlab_artifact::temporary_beside(path)?;
        let mut out = BufWriter::with_capacity(1 << 16, temporary.as_file());
        fill(&mut out)?;
        out.flush()?;
        drop(out);
        temporary.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    };
    write().map_err(|error| unwritable(path, error))
}

pub(crate) fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    write_whole(path, |out| Ok(serde_json::to_writer_pretty(out, value)?))
}

pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let cannot_read = || format!("cannot read {}", path.display());
    let bytes = std::fs::read(path).with_context(cannot_read)?;
    serde_json::from_slice(&bytes).with_context(cannot_read)
}

/// As `sha256sum` prints it.
pub(crate) fn sha256(path: &Path) -> Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    // A pipe has been emptied by the time that it is hashed.
    ensure!(path.is_file(), "{} is not an ordinary file\n  help: save it as one", path.display());
    let mut reader = BufReader::new(File::open(path).with_context(cannot_read)?);
    let mut hasher = Sha256::new();
    while let block @ [_, ..] = reader.fill_buf().with_context(cannot_read)? {
        let count = block.len();
        hasher.update(block);
        reader.consume(count);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

pub(crate) fn unwritable(path: &Path, error: std::io::Error) -> anyhow::Error {
    anyhow::anyhow!(
        "cannot write {}: {error}\n  help: check that the folder is writable and its disk has room",
        path.display()
    )
}

/// Locks a file without waiting, and returns `false` if somebody else holds its lock.
///
/// On a file system without locks it returns `true`. Two runs may then repeat each other's work, which does no harm.
pub(crate) fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// The names in a folder; none if it cannot be listed.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let Ok(entries) = std::fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// Users' text as one path component. Anything unusual is percent-encoded, so different texts stay different.
pub(crate) fn safe_name(text: &str) -> String {
    let mut name = String::new();
    let is_device = is_windows_device(text);
    for (index, byte) in text.bytes().enumerate() {
        let is_inside = index > 0 && index + 1 < text.len();
        let is_usual = byte.is_ascii_alphanumeric() || byte == b'_' || (is_inside && b"-.=,+@".contains(&byte));
        if is_usual && !(is_device && index == 0) {
            name.push(byte.into());
        } else {
            name.push_str(&format!("%{byte:02X}"));
        }
    }
    if name.len() > LONGEST_NAME || name.is_empty() {
        name.truncate(LONGEST_NAME);
        name.push_str(&format!("~{}", &blake3::hash(text.as_bytes()).to_hex()[..12]));
    }
    name
}

/// Windows takes these names for devices, in any letter case and with any extension.
fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_ascii_uppercase();
    let port = stem.strip_suffix(|last: char| last.is_ascii_digit());
    matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL") || matches!(port, Some("COM" | "LPT"))
}

#[cfg(test)]
mod tests {
    use super::safe_name;

    #[test]
    fn names_stay_inside_their_folder_and_apart() {
        assert_eq!(safe_name("ivector.dim=100,seed=2"), "ivector.dim=100,seed=2");
        assert_eq!(safe_name("../a%2F"), "%2E.%2Fa%252F");
        assert_eq!(safe_name(".."), "%2E%2E");
        let long = |end: &str| safe_name(&("x".repeat(500) + end));
        assert!(long("a").len() < 120 && long("a") != long("b"));
    }
}
