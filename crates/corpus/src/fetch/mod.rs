//! Downloads LibriSpeech, or takes a copy that is already there, and makes a corpus of it.

mod client;
mod download;
mod manifest;
mod proxy;
mod spellings;
mod unpack;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ivlab_outputs::{Command, Conflict, Folder, InputFiles, Set};
use walkdir::WalkDir;

pub use self::manifest::Manifest;
use self::manifest::{Part, Role};
use crate::import::{self, Recording, Split, Summary, corpus_tables};
use crate::{Error, Result};

/// Credits the corpus's authors, and marks the folder as one whose tables a later fetch may replace.
const SOURCE_FILE: &str = "SOURCE.txt";
const DOWNLOADS: &str = "downloads";
/// What a fetch writes beside the manifest's folder, and what else would be taken for a part of the corpus.
const OWN_NAMES: [&str; 6] = [SOURCE_FILE, DOWNLOADS, "train", "dev", "enroll", "test"];

/// What to fetch, and where to put it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// The corpus folder to write.
    pub out: PathBuf,
    /// The parts to use. None means the manifest's default set or, with `from`, every part that is there.
    pub parts: Vec<String>,
    /// The address of a folder that serves the same archives, to use in place of the manifest's.
    pub mirror: Option<String>,
    /// An unpacked copy to prepare where it lies, with no download.
    pub from: Option<PathBuf>,
    /// Decides which trials are drawn.
    pub seed: u64,
}

impl Options {
    /// The default parts, into `out`.
    pub fn new(out: impl Into<PathBuf>) -> Self {
        Self { out: out.into(), ..Self::default() }
    }
}

/// How far one step has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event<'a> {
    /// The step, such as `downloading dev-clean`.
    pub label: &'a str,
    /// Bytes so far.
    pub done: u64,
    /// Bytes in all, if known.
    pub total: Option<u64>,
}

type Progress<'a> = &'a mut dyn FnMut(Event<'_>);

/// Writes a corpus whose splits share no speaker, with trials across chapters. Run again, it goes on where it stopped.
///
/// The manifest assigns each part to a split. If the chosen parts lack a training or a test part, their speakers are
/// divided at random instead.
pub fn fetch(manifest: &Manifest, options: &Options, progress: &mut dyn FnMut(Event<'_>)) -> Result<Summary> {
    let out = &options.out;
    check_folder(manifest, out)?;
    let (root, parts) = match &options.from {
        Some(from) => find_parts(manifest, from, &options.parts)?,
        None => (out.join(&manifest.0.folder), download_parts(manifest, options, progress)?),
    };

    let genders = read_genders(&root.join("SPEAKERS.TXT"))?;
    let has_part_for = |role| parts.iter().any(|part| part.split == role);
    let assigned = has_part_for(Role::Train) && has_part_for(Role::Test);
    let mut recordings = Vec::new();
    for part in &parts {
        let split = match part.split {
            Role::Train => Split::Train,
            Role::Dev => Split::Dev,
            Role::Test => Split::Test,
        };
        recordings.extend(list_recordings(&root.join(&part.name), assigned.then_some(split), &genders)?);
    }
    check_disjoint(&recordings)?;

    let names: Vec<&str> = parts.iter().map(|part| part.name.as_str()).collect();
    let source = out.join(SOURCE_FILE);
    let text = format!("{}\nParts: {}\n", manifest.credit(), names.join(", "));
    let written = std::fs::create_dir_all(out).and_then(|()| std::fs::write(&source, text));
    written.map_err(|error| Error::unwritable(&source, error))?;
    let settings = import::Settings { seed: options.seed, overwrite: true, ..Default::default() };
    import::write_corpus(out, recordings, &settings)
}

/// A fetch replaces `SOURCE.txt` and the tables, so they must be as an earlier fetch of this corpus left them.
fn check_folder(manifest: &Manifest, out: &Path) -> Result<()> {
    let source = out.join(SOURCE_FILE);
    if !source.exists() {
        if ["train", "dev", "test"].iter().any(|split| out.join(split).exists()) {
            let error = Error::new("the folder already holds another corpus");
            return Err(error.in_file(out).help("choose another with `--out`"));
        }
        return Ok(());
    }
    let text = std::fs::read_to_string(&source).unwrap_or_default();
    let parts = text.strip_prefix(&format!("{}\nParts: ", manifest.credit()));
    if parts.is_none_or(|parts| parts.lines().count() != 1) {
        Conflict::Unknown.refuse(&source)?;
    }
    // The first release kept no list of a corpus's tables.
    let folder = Folder::open(out)?;
    if folder.written().iter().any(|file| file.command == Command::Import) {
        let inputs = InputFiles::default();
        folder.check(&Set::new(Command::Import, &inputs, &|file| file.command == Command::Import), corpus_tables())?;
    }
    Ok(())
}

fn download_parts<'a>(manifest: &'a Manifest, options: &Options, progress: Progress<'_>) -> Result<Vec<&'a Part>> {
    let folder = &manifest.0.folder;
    let downloads = options.out.join(DOWNLOADS);
    let parts = manifest.choose(&options.parts, |part| part.default)?;
    if parts.is_empty() {
        return Err(Error::new("the manifest has no default parts").help("name the parts to fetch"));
    }
    let mut missing = Vec::new();
    for Part { name, archive, .. } in parts.iter().filter(|part| !options.out.join(folder).join(&part.name).is_dir()) {
        let Some(archive) = archive else {
            return Err(Error::new(format!("the manifest has no address and checksum for `{name}`"))
                .help("download and unpack the parts yourself, then give their folder to `--from`"));
        };
        missing.push((name, archive));
    }
    for (name, archive) in missing {
        std::fs::create_dir_all(&downloads).map_err(|error| Error::unwritable(&downloads, error))?;
        let file_name = format!("{name}.tar.gz");
        let url = match &options.mirror {
            Some(mirror) => format!("{}/{file_name}", mirror.trim_end_matches('/')),
            None => archive.url.clone(),
        };
        let path = downloads.join(file_name);
        download::download(&url, &archive.sha256, &path, name, progress)?;
        unpack::unpack(&path, &options.out, folder, name, progress)?;
    }
    Ok(parts)
}

/// `from` may be the folder that holds the parts, or the one above it.
fn find_parts<'a>(manifest: &'a Manifest, from: &Path, names: &[String]) -> Result<(PathBuf, Vec<&'a Part>)> {
    let inner = from.join(&manifest.0.folder);
    let root = if inner.is_dir() { inner } else { from.into() };
    let root = std::path::absolute(&root).map_err(|error| Error::unreadable(from, error))?;
    let present = |part: &Part| root.join(&part.name).is_dir();
    let parts = manifest.choose(names, present)?;
    let problem = match parts.iter().find(|part| !present(part)) {
        Some(part) => format!("the folder has no part `{}`", part.name),
        None if parts.is_empty() => "the folder holds none of the corpus's parts".into(),
        None => return Ok((root, parts)),
    };
    let known = manifest.parts().collect::<Vec<_>>().join(", ");
    Err(Error::new(problem).in_file(from).help(format!("give `--from` the folder whose subfolders are among {known}")))
}

fn check_disjoint(recordings: &[Recording]) -> Result<()> {
    let mut first_seen = BTreeMap::new();
    for recording in recordings {
        let first = *first_seen.entry(&recording.speaker).or_insert(recording);
        if first.split != recording.split {
            let error = Error::new(format!("the speaker {} is in parts of two splits", recording.speaker));
            return Err(error.in_file(&first.path).in_file(&recording.path).help("leave out one of those parts"));
        }
    }
    Ok(())
}

/// From lines such as `14 | F | train-clean-360 | 25.03 | a name`. Without the file, trials mix genders.
fn read_genders(path: &Path) -> Result<BTreeMap<String, String>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        outcome => outcome.map_err(|error| Error::unreadable(path, error))?,
    };
    let entry = |line: &str| {
        let mut fields = line.split('|').map(str::trim);
        Some((fields.next()?.to_owned(), fields.next()?.to_lowercase()))
    };
    Ok(String::from_utf8_lossy(&bytes).lines().filter(|line| !line.starts_with(';')).filter_map(entry).collect())
}

fn list_recordings(part: &Path, split: Option<Split>, genders: &BTreeMap<String, String>) -> Result<Vec<Recording>> {
    let mut recordings = Vec::new();
    for entry in WalkDir::new(part).min_depth(3).max_depth(3).follow_links(true).sort_by_file_name() {
        let path = entry.map_err(|error| Error::unreadable(part, error))?.into_path();
        let name_at = |levels_up: usize| {
            let name = path.ancestors().nth(levels_up).and_then(Path::file_stem);
            name.unwrap_or_default().to_string_lossy().into_owned()
        };
        let id = name_at(0);
        let chapter = name_at(1);
        let speaker = name_at(2);
        let extension = path.extension().unwrap_or_default();
        if !id.starts_with('.') && ["flac", "wav", "ogg"].iter().any(|audio| extension.eq_ignore_ascii_case(audio)) {
            let session = Some(format!("{speaker}-{chapter}"));
            let gender = genders.get(&speaker).cloned();
            recordings.push(Recording { session, gender, split, ..Recording::new(id, speaker, path) });
        }
    }
    if recordings.is_empty() {
        return Err(Error::new("a part holds no audio")
            .in_file(part)
            .help("it should hold SPEAKER/CHAPTER/*.flac; delete it and fetch again"));
    }
    // A copy converted in place has each recording twice; `.flac` sorts first.
    recordings.dedup_by(|later, first| later.id == first.id && later.session == first.session);
    Ok(recordings)
}
