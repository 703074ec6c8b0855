//! What the shell commands of a `wav.scp` read, as far as their text shows.

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use ivlab_corpus::{DataFolder, Source};

/// For each command, those of its words that name files. Their contents join its text in the cache key, because two
/// corpora may well have the same commands with relative paths.
pub(super) fn named_files(folder: &DataFolder) -> IndexMap<&str, Vec<PathBuf>> {
    let (mut named, mut is_file) = (IndexMap::new(), HashMap::new());
    for utterance in &folder.utterances {
        let Source::Command { command, directory, .. } = &utterance.source else { continue };
        named.entry(command.as_str()).or_insert_with(|| {
            let paths = shlex::Shlex::new(command).map(|word| directory.join(word));
            let paths = paths.filter(|path| !path.starts_with("/dev") || path.starts_with("/dev/shm"));
            paths.filter(|path| *is_file.entry(path.clone()).or_insert_with(|| path.is_file())).collect()
        });
    }
    named
}
