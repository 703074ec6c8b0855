//! Checking the recordings of a corpus, and putting its tables in place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::HashSet;
use ivlab_outputs::{Command, Folder, InputFiles, Set, Staging};

use super::tables::{self, FolderTables, TableFile};
use super::{Recording, Settings, Split, Summary, breaks_tables, is_comment, split};
use crate::lists::is_blank;
use crate::{Error, Input, Result};

/// Writes `train/`, `test/` and perhaps `dev/` in `out`, with trials for the last two.
///
/// Recordings without a split are divided by speaker. Paths below `out` are written relative to it, so that such a
/// corpus can be moved; others are absolute. Tables that are there already, and differ, are an error unless
/// [`Settings::overwrite`] is set; no other file is ever touched. The old tables stay until the new ones are complete.
pub fn write_corpus(out: &Path, mut recordings: Vec<Recording>, settings: &Settings) -> Result<Summary> {
    settings.validate()?;
    let absolute = |path: &Path| std::path::absolute(path).map_err(|error| Error::unreadable(path, error));
    let base = absolute(out)?;
    for recording in &mut recordings {
        let path = absolute(&recording.path)?;
        recording.path = path.strip_prefix(&base).unwrap_or(&path).into();
    }
    recordings.sort_by(|a, b| a.id.cmp(&b.id));
    check(&recordings)?;
    split::assign(&mut recordings, settings)?;
    let genders = tables::genders(&recordings)?;

    let input = if recordings[0].is_embedding() { Input::Embeddings } else { Input::Audio };
    let mut summary = Summary { folders: Vec::new(), notes: Vec::new(), input };
    summary
        .notes
        .extend(recordings[0].vector.as_ref().map(|vector| format!("each vector has {} values", vector.len())));
    let mut files = Vec::new();
    for split in Split::ALL {
        let members: Vec<&Recording> = recordings.iter().filter(|recording| recording.split == Some(split)).collect();
        let tables = FolderTables::new(split, &members, &genders, settings);
        if !members.is_empty() {
            tables.add_to(&mut summary)?;
        }
        files.extend(tables.files(input));
    }
    let speakers: BTreeSet<_> = recordings.iter().map(|recording| &recording.speaker).collect();
    let places: BTreeSet<_> = recordings.iter().map(|recording| (&recording.speaker, recording.split)).collect();
    if places.len() > speakers.len() {
        summary.notes.push("some speakers are in more than one part, so error rates will be too low".into());
    }
    put_in_place(out, &files, settings)?;
    Ok(summary)
}

/// The tables that [`write_corpus`] may replace or remove, by their paths inside the corpus.
pub fn corpus_tables() -> impl Iterator<Item = String> {
    [Split::Train, Split::Dev, Split::Test].into_iter().flat_map(|split| {
        let files = FolderTables::new(split, &[], &BTreeMap::new(), &Settings::default()).files(Input::Embeddings);
        files.iter().map(name_of).collect::<Vec<_>>()
    })
}

fn name_of(file: &TableFile) -> String {
    file.path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Refuses recordings that the tables could not hold, or that would be read back as something else.
fn check(recordings: &[Recording]) -> Result<()> {
    if recordings.is_empty() {
        return Err(Error::new("there are no recordings to import").help("check the folder or list"));
    }
    refuse_any(
        recordings,
        |recording| !has_plain_names(recording),
        "recordings have a name that cannot stand in a table",
        "give ids, speakers and sessions without spaces, commas, semicolons, quotes or a leading #",
    )?;
    refuse_any(
        recordings,
        |recording| recording.is_embedding() != recordings[0].is_embedding(),
        "recordings are of another kind than the first",
        "import either audio or embeddings, not both",
    )?;
    refuse_any(
        recordings,
        |recording| recording.vector.is_none() && !is_plain_path(&recording.path),
        "recordings have a path that cannot stand in wav.scp",
        "rename them to UTF-8 text, without line breaks or a final `|`, quote or space",
    )?;
    let mut paths = HashSet::default();
    refuse_any(
        recordings,
        |recording| recording.vector.is_none() && !paths.insert(&recording.path),
        "recordings are listed twice",
        "list each file once",
    )?;
    let mut ids = HashSet::default();
    refuse_any(
        recordings,
        |recording| !ids.insert(&recording.id),
        "recordings have a duplicate id",
        "rename them, or leave out the list's column of ids, so that paths are used",
    )
}

fn refuse_any<'a>(
    recordings: &'a [Recording],
    mut is_faulty: impl FnMut(&'a Recording) -> bool,
    what: &str,
    remedy: &str,
) -> Result<()> {
    let faulty = recordings.iter().filter(|recording| is_faulty(recording));
    let show = |error: Error, found: &Recording| error.example(format_args!("{:?}  {:?}", found.id, found.path));
    match Error::counting(faulty, recordings.len(), what, show) {
        Some(error) => Err(error.help(remedy)),
        None => Ok(()),
    }
}

fn has_plain_names(recording: &Recording) -> bool {
    let is_word = |name: &str| !(name.is_empty() || name.contains(breaks_tables) || is_comment(name));
    is_word(&recording.id)
        && is_word(&recording.speaker)
        && recording.session.as_deref().is_none_or(is_word)
        && recording.gender.as_deref().is_none_or(is_word)
}

fn is_plain_path(path: &Path) -> bool {
    let Some(path) = path.to_str() else { return false };
    // A path that ends in `|` would be read back as a command.
    !path.contains(char::is_control) && !path.ends_with(['|', '"']) && path.trim_matches(is_blank) == path
}

/// Writes each table, and removes those whose text is empty.
fn put_in_place(out: &Path, files: &[TableFile], settings: &Settings) -> Result<()> {
    // The first look leaves no trace in a folder that is refused. The second is made while no other import can write.
    Folder::open(out)?;
    check_old_tables(out, files, settings)?;
    let mut staging = Staging::begin(out)?;
    check_old_tables(out, files, settings)?;
    for file in files {
        let name = name_of(file);
        staging.adopt(&name, Command::Import);
        if !file.text.is_empty() {
            staging.write(&name, file.text.as_bytes())?;
        }
    }
    let inputs = InputFiles::default();
    Ok(staging.commit(&Set::new(Command::Import, &inputs, &|file| file.command == Command::Import))?)
}

/// Running the same import again is no conflict.
fn check_old_tables(out: &Path, files: &[TableFile], settings: &Settings) -> Result<()> {
    let segments = Split::ALL.map(|split| out.join(split.name()).join("segments"));
    if let Some(path) = segments.into_iter().chain([out.join("enroll/wav.scp")]).find(|path| path.exists()) {
        let error = Error::new("a file of another corpus would change the meaning of this one").in_file(path);
        return Err(error.help("choose another folder, or remove that file"));
    }
    if settings.overwrite {
        return Ok(());
    }
    for file in files {
        let path = out.join(&file.path);
        if path.is_file() && !std::fs::read(&path).is_ok_and(|old| old == file.text.as_bytes()) {
            let error = Error::new("the folder already holds another corpus").in_file(path);
            return Err(error.help("choose another folder, or add `--overwrite` to replace its tables"));
        }
    }
    Ok(())
}
