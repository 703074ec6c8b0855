//! The report's files: their names, and their place among the user's own.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::Error;

/// Lists the tables and plots of the last report, so that the next can remove those and no others.
const MANIFEST: &str = ".report-files";
const MAX_STEM: usize = 100;

/// Files waiting to be written, by their path inside the output folder.
#[derive(Default)]
pub(crate) struct Folder {
    files: BTreeMap<String, String>,
}

impl Folder {
    /// Adds one table or plot in each of its formats, and returns its path without an extension.
    ///
    /// `name` may hold anything. The path has only lower-case letters, digits and hyphens, and is new.
    pub(crate) fn add<const N: usize>(&mut self, subfolder: &str, name: &str, formats: [(&str, String); N]) -> String {
        let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        stem.truncate(MAX_STEM);
        let (mut path, mut copy) = (format!("{subfolder}/{stem}"), 1);
        while self.files.contains_key(&format!("{path}.{}", formats[0].0)) {
            copy += 1;
            path = format!("{subfolder}/{stem}-{copy}");
        }
        self.files.extend(formats.map(|(extension, content)| (format!("{path}.{extension}"), content)));
        path
    }

    pub(crate) fn write(&self, out: &Path, page: &str) -> Result<(), Error> {
        let earlier = fs::read_to_string(out.join(MANIFEST)).unwrap_or_default();
        for stale in earlier.lines().filter(|name| could_be_ours(name) && !self.files.contains_key(*name)) {
            match fs::remove_file(out.join(stale)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(unwritable(&out.join(stale), error)),
                _ => {}
            }
        }
        // The list goes first, so that an interrupted run leaves no file that the next does not know of.
        let manifest: String = self.files.keys().map(|name| format!("{name}\n")).collect();
        let files = self.files.iter().map(|(name, content)| (name.as_str(), content.as_str()));
        for (name, content) in [(MANIFEST, manifest.as_str())].into_iter().chain(files).chain([("report.html", page)]) {
            let path = out.join(name);
            let parent = path.parent().unwrap_or(out);
            fs::create_dir_all(parent).map_err(|error| unwritable(parent, error))?;
            fs::write(&path, content).map_err(|error| unwritable(&path, error))?;
        }
        Ok(())
    }
}

fn could_be_ours(name: &str) -> bool {
    let file = name.strip_prefix("tables/").or_else(|| name.strip_prefix("plots/"));
    file.and_then(|file| file.split_once('.')).is_some_and(|(stem, extension)| {
        matches!(extension, "csv" | "md" | "tex" | "svg")
            && stem.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
    })
}

fn unwritable(path: &Path, error: std::io::Error) -> Error {
    Error::Unwritable { path: path.into(), reason: error.to_string() }
}
