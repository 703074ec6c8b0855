//! Tables, plots and the HTML report of an ivlab experiment.
//!
//! ```
//! use ivlab_eval::{Evaluator, Settings, results::Results};
//!
//! let evaluator = Evaluator::new(vec![false, true, false, true], &Settings::default())?;
//! let mut results = Results::default();
//! results.systems.push(evaluator.measure(&[1.0, 2.0, 3.0, 4.0])?.result("base", "plda"));
//! assert!(ivlab_report::text_table(&results).contains("25.00"));
//!
//! let out = tempfile::tempdir()?;
//! ivlab_report::write(&results, out.path())?;
//! assert!(out.path().join("plots/det.svg").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod folder;
mod page;
mod plots;
mod study;
mod tables;
mod text;

use std::path::{Path, PathBuf};

use ivlab_eval::results::Results;

use crate::folder::Folder;
use crate::study::Study;

/// A failure to write the report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be written.
    #[error("cannot write {}: {reason}\n  help: check that the folder is writable and its disk has room, or choose another with `--out`", path.display())]
    Unwritable {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        reason: String,
    },
    /// The page or a plot could not be drawn.
    #[error("cannot draw the report: {0}\n  help: this is a fault in ivlab; please report it, with the recipe")]
    Drawing(String),
}

/// Writes `report.html`, `tables/*.{csv,md,tex}` and `plots/*.svg` into the folder `out`.
///
/// Tables and plots from an earlier call are replaced or removed; `out/.report-files` lists them. Nothing else
/// in the folder is touched.
pub fn write(results: &Results, out: &Path) -> Result<(), Error> {
    let mut folder = Folder::default();
    let page = page::render(&Study::new(results), &mut folder)?;
    folder.write(out, &page)
}

/// The main figures as aligned plain text, for a terminal.
pub fn text_table(results: &Results) -> String {
    let study = Study::new(results);
    let mut parts = Vec::new();
    for list in &study.lists {
        parts.push(format!("{}\n{}", list.summary(), tables::results(&study, list).to_text()));
    }
    if !results.identification.is_empty() {
        parts.push(format!("Identification\n{}", tables::identification(&study).to_text()));
    }
    let mut notes: Vec<String> = study.lists.iter().flat_map(|list| study.difference_notes(list)).collect();
    notes.extend(study.cautions());
    notes.extend(study.failures());
    let mut seen = std::collections::HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    if !notes.is_empty() {
        parts.push(notes.iter().map(|note| text::printable(note) + "\n").collect());
    }
    parts.join("\n")
}
