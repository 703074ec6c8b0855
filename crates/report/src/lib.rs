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

mod case;
mod error;
mod folder;
mod grid;
mod names;
mod page;
mod plots;
mod stages;
mod study;
mod tables;
mod text;

use std::collections::HashSet;
use std::path::Path;

use ivlab_eval::results::Results;
use ivlab_outputs::InputFiles;

pub use crate::error::Error;
use crate::grid::Figure;
pub use crate::plots::Timeline;
use crate::study::Study;

/// What the runner shares with this crate. It may change.
#[doc(hidden)]
pub mod internal {
    pub use crate::case::case_page;
    pub use crate::folder::{likely_names, stage};
    pub use crate::text::spreadsheet_text;
}

/// Writes `report.html`, `tables/*.{csv,md,tex}` and `plots/*.{svg,pdf,csv}` into the folder `out`.
///
/// An earlier report is replaced once the new one is complete, and `out/.report-files` lists the tables and plots.
/// It is an error if any other file is in the way, or if `out` holds another run than the one that `results` describe.
pub fn write(results: &Results, out: &Path) -> Result<(), Error> {
    folder::write(results, out)
}

/// Refuses, before any work, a folder that could not take a report on the score files among `inputs`.
pub fn check_folder(out: &Path, inputs: &InputFiles) -> Result<(), Error> {
    folder::check(out, inputs)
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
    if let Some(summary) = study.diarization_summary() {
        parts.push(format!("Diarization of {summary}\n{}", tables::diarization(&study).to_text()));
    }
    // These come last, where they stay in view.
    for grid in &study.grids {
        for figure in [Figure::Eer, Figure::Cllr] {
            let table = tables::by_condition(&study, grid, figure);
            parts.push(format!("{}\n{}", tables::by_condition_title(&study, grid, figure), table.to_text()));
        }
    }
    let mut notes = Vec::new();
    for list in &study.lists {
        notes.extend(list.difference_notes());
        notes.extend(list.seed_note());
    }
    notes.extend(study.cautions());
    notes.extend(study.failures());
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    if !notes.is_empty() {
        parts.push(notes.iter().map(|note| text::printable(note) + "\n").collect());
    }
    parts.join("\n")
}
