//! Lists, archives, data folders and imports, as users bring them.

mod archives;
mod corpora;
#[cfg(feature = "demo")]
mod demo;
#[cfg(feature = "fetch")]
mod fetch;
mod imports;
mod layouts;
mod lists;
mod other_tools;
mod properties;
mod rttm;
#[path = "../../../../tests/support/skip.rs"]
mod skip;

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// A temporary folder to write inputs into.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}

/// The lines of a table, split into fields.
#[cfg(any(feature = "demo", feature = "fetch"))]
fn table(path: impl AsRef<Path>) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| line.split(' ').map(String::from).collect()).collect()
}

#[track_caller]
fn assert_says(message: impl Display, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in:\n{message}");
    }
}

/// Asserts an error that has all of `parts`, and a remedy.
#[track_caller]
fn assert_refused<T>(result: ivlab_corpus::Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("accepted, where {parts:?} was expected") };
    assert_says(&error, parts);
    assert_says(&error, &["\n  help: "]);
}
