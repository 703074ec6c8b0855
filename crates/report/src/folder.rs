//! The report's files: their names, and their place among the user's own.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use ivlab_eval::results::Results;
use ivlab_outputs::{Command, Conflict, InputFiles, Set, Staging, Written};

use crate::Error;
use crate::study::Study;

const PAGE: &str = "report.html";
/// Lists the tables and plots, for users' scripts.
const LIST: &str = ".report-files";
const RESULTS: &str = "results.json";
/// Nearly every report has these. The names of the others depend on the results.
const USUAL_FILES: [&str; 5] = [PAGE, "tables/results.csv", "tables/results.md", "tables/results.tex", "plots/det.svg"];
const MAX_STEM: usize = 100;

/// The tables and plots of a report, while they are added to a new set of files.
pub(crate) struct Folder<'a> {
    staging: &'a mut Staging,
    /// It comes before each name in the set.
    prefix: &'a str,
    /// The paths that tables and plots have taken, without their extensions.
    taken: HashSet<String>,
    files: BTreeSet<String>,
}

impl Folder<'_> {
    /// Chooses the file name of one table or plot, without an extension.
    ///
    /// `name` may hold anything. The result has only lower-case letters, digits and hyphens, and is new in `subfolder`.
    pub(crate) fn new_stem(&mut self, subfolder: &str, name: &str) -> String {
        let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut wanted = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        wanted.truncate(MAX_STEM);
        let mut stem = wanted.clone();
        let mut copy = 1;
        while !self.taken.insert(format!("{subfolder}/{stem}")) {
            copy += 1;
            stem = format!("{wanted}-{copy}");
        }
        stem
    }

    /// Adds one format of a table or plot.
    pub(crate) fn add(&mut self, path: &str, extension: &str, content: impl AsRef<[u8]>) -> Result<(), Error> {
        let name = format!("{path}.{extension}");
        self.write(&name, content.as_ref())?;
        self.files.insert(name);
        Ok(())
    }

    fn write(&mut self, name: &str, content: &[u8]) -> Result<(), Error> {
        self.staging.write(&format!("{}{name}", self.prefix), content).map_err(to_error)
    }
}

/// Adds the report's files to a new set, with `prefix` before each name. The page comes last.
pub fn stage(results: &Results, staging: &mut Staging, prefix: &str) -> Result<(), Error> {
    results.report.validate().map_err(Error::Setting)?;
    let mut folder = Folder { staging, prefix, taken: HashSet::new(), files: BTreeSet::new() };
    let page = crate::page::render(&Study::new(results), &mut folder)?;
    let list: String = folder.files.iter().map(|name| format!("{name}\n")).collect();
    folder.write(LIST, list.as_bytes())?;
    folder.write(PAGE, page.as_bytes())
}

/// The files that a report is likely to have, before its results are known: the usual ones, and the last report's.
pub fn likely_names(folder: &ivlab_outputs::Folder) -> Vec<String> {
    let earlier = folder.written().iter().map(|file| file.name.as_str()).filter(|name| is_of_report(name));
    let mut names = Vec::new();
    for name in USUAL_FILES.into_iter().chain(earlier) {
        names.push(name.to_owned());
        // An older report has only SVG, and the user may have made a PDF from it.
        if let Some(plot) = name.strip_suffix(".svg") {
            names.extend([format!("{plot}.pdf"), format!("{plot}.csv")]);
        }
    }
    names
}

pub(crate) fn check(out: &Path, inputs: &InputFiles) -> Result<(), Error> {
    let folder = ivlab_outputs::Folder::open(out).map_err(to_error)?;
    command_for(&Results::default(), &folder, out)?;
    let set = Set::new(Command::Metrics, inputs, &|file| file.command == Command::Metrics);
    folder.check(&set, likely_names(&folder)).map_err(to_error)
}

pub(crate) fn write(results: &Results, out: &Path) -> Result<(), Error> {
    let mut staging = Staging::begin(out).map_err(to_error)?;
    let command = command_for(results, staging.folder(), out)?;
    stage(results, &mut staging, "")?;
    let replaces = |file: &Written| is_of_report(&file.name) && [command, Command::Metrics].contains(&file.command);
    staging.commit(&Set::new(command, &InputFiles::default(), &replaces)).map_err(to_error)
}

/// In the folder of a run, the report joins that run's files. It must then be a report of that run.
fn command_for(results: &Results, folder: &ivlab_outputs::Folder, out: &Path) -> Result<Command, Error> {
    if !folder.holds(RESULTS) {
        return Ok(Command::Metrics);
    }
    // A stage's key stands for its settings and its data.
    let keys: HashSet<&String> = results.stages.iter().map(|stage| &stage.key).collect();
    let stored = std::fs::read(out.join(RESULTS)).unwrap_or_default();
    let run = serde_json::from_slice::<Results>(&stored);
    if !run.is_ok_and(|run| run.stages.iter().all(|stage| keys.contains(&stage.key))) {
        Conflict::WrittenBy(Command::Eval).refuse(&out.join(PAGE)).map_err(to_error)?;
    }
    Ok(Command::Eval)
}

fn is_of_report(name: &str) -> bool {
    name == PAGE || name == LIST || name.starts_with("tables/") || name.starts_with("plots/")
}

fn to_error(error: ivlab_outputs::Error) -> Error {
    match error {
        ivlab_outputs::Error::Unwritable { path, reason } => Error::Unwritable { path, reason },
        refusal => Error::Refused(refusal.to_string()),
    }
}
