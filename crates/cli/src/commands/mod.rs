//! Each command's arguments, and what it prints.

pub(crate) mod apply;
pub(crate) mod cache;
pub(crate) mod calibrate;
pub(crate) mod corpus;
pub(crate) mod der;
pub(crate) mod diarize;
pub(crate) mod experiment;
pub(crate) mod export;
pub(crate) mod identify;
pub(crate) mod info;
mod inputs;
pub(crate) mod metrics;
mod processing;
mod reliability;
mod score_files;
pub(crate) mod speakers;
pub(crate) mod verify;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ivlab_outputs::InputFiles;

/// Longer cells are printed whole, but they do not widen their column further.
const WIDEST_COLUMN: usize = 80;

/// Standard output.
type Out<'a> = &'a mut (dyn Write + Send);

fn print_json(out: Out<'_>, value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(out, "{}", serde_json::to_string_pretty(value)?)?)
}

/// Prints rows with their columns aligned.
fn print_table<const COLUMNS: usize>(out: Out<'_>, rows: impl IntoIterator<Item = [String; COLUMNS]>) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        let longest = rows.iter().map(|row| row[column].chars().count()).max();
        longest.unwrap_or(0).min(WIDEST_COLUMN)
    });
    for row in &rows {
        let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

/// Refuses an output that is one of the inputs, or that exists and is not to be replaced.
fn check_new_file(path: &Path, inputs: &[PathBuf], overwrite: bool) -> Result<()> {
    InputFiles::new(inputs.iter().map(PathBuf::as_path)).check(path)?;
    ensure!(
        overwrite || !path.exists(),
        "{} exists\n  help: choose another name, or add `--overwrite`",
        path.display()
    );
    Ok(())
}

fn probability(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|&prior| prior > 0.0 && prior < 1.0)
        .ok_or_else(|| "give a number between 0 and 1, such as 0.01".into())
}

fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}
