//! What the fuzz targets share.

use std::path::PathBuf;

/// Puts `bytes` in a file of this process's own folder, since the readers take paths.
pub fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let folder = std::env::temp_dir().join(format!("ivlab-fuzz-{}", std::process::id()));
    let path = folder.join(name);
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, bytes)).expect("a writable temporary folder");
    path
}
