//! Recordings in a tree of speaker folders.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use walkdir::WalkDir;

use super::left_out::LeftOut;
use super::{Recording, Split, Survey, identifier, is_numpy_name};
use crate::lists::is_audio_name;
use crate::{Error, Result};

/// Folders that hold speakers, and are not speakers themselves.
const WRAPPERS: [&str; 10] = ["wav", "wavs", "wav48", "aac", "flac", "audio", "data", "speakers", "npy", "embeddings"];

struct FoundFile {
    path: PathBuf,
    /// The names from below the scanned folder down to the file.
    steps: Vec<String>,
    /// How many of them come before the speaker's.
    speaker_depth: usize,
    split: Option<Split>,
}

impl FoundFile {
    /// The folder that would be taken for the speaker.
    fn folder(&self) -> Option<&str> {
        self.steps[..self.steps.len() - 1].get(self.speaker_depth).map(String::as_str)
    }

    /// The path of that folder.
    fn speaker_path(&self) -> &Path {
        self.path.ancestors().nth(self.steps.len() - 1 - self.speaker_depth).unwrap_or(&self.path)
    }
}

pub(super) fn survey(root: &Path) -> Result<Survey> {
    let remedy =
        "give a folder of SPEAKER/FILE or SPEAKER/SESSION/FILE, or a CSV list with the columns path and speaker";
    let mut left_out = LeftOut::default();
    let mut files = find_files(root, is_audio_name, &mut left_out)?;
    // A tree without audio may hold embeddings.
    let kind = if files.is_empty() { ".npy" } else { "audio" };
    if files.is_empty() {
        left_out = LeftOut::default();
        files = find_files(root, is_numpy_name, &mut left_out)?;
    }
    if files.is_empty() {
        let error =
            Error::new("a folder holds no WAV, FLAC, MP3 or other audio files, and no .npy files").in_file(root);
        return Err(left_out.describe_in(error).help(remedy));
    }
    if files.iter().all(is_voxceleb) {
        read_voxceleb(&mut files);
    } else {
        descend_to_speakers(&mut files);
    }
    let strays = files.iter().filter(|file| file.folder().is_none());
    let show = |error: Error, file: &FoundFile| error.in_file(&file.path);
    if let Some(error) =
        Error::counting(strays, files.len(), &format!("{kind} files are not in a speaker's folder"), show)
    {
        return Err(error.help(remedy));
    }
    let mut spellings = HashMap::default();
    let mut recordings = Vec::new();
    for file in &files {
        let steps = &file.steps[file.speaker_depth..];
        let speaker = identifier(&steps[0]);
        let spelling = *spellings.entry(speaker.clone()).or_insert(&steps[0]);
        if *spelling != steps[0] {
            let error = Error::new(format!("the folders `{spelling}` and `{}` give one speaker's name", steps[0]));
            return Err(error.in_file(root).help("merge them if they are one speaker, and otherwise rename one"));
        }
        let session = (steps.len() > 2).then(|| identifier(&steps[..steps.len() - 1].join("/")));
        // The path from the speaker's folder on is the id that VoxCeleb's own lists use.
        let recording = Recording::new(identifier(&steps.join("/")), speaker, &file.path);
        recordings.push(Recording { session, split: file.split, ..recording });
    }
    let speakers: Vec<&Path> = files.iter().map(FoundFile::speaker_path).collect();
    Ok(Survey { recordings, warnings: left_out.warnings(&speakers) })
}

fn find_files(root: &Path, is_wanted: fn(&str) -> bool, left_out: &mut LeftOut) -> Result<Vec<FoundFile>> {
    let mut files = Vec::new();
    let mut hidden = Vec::new();
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| {
        // macOS leaves a hidden `._name.wav`, which is not audio, beside every file that it copies or zips.
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        if is_hidden {
            hidden.push(entry.clone());
        }
        !is_hidden
    });
    for entry in entries {
        let entry = entry.map_err(|error| Error::unreadable(error.path().unwrap_or(root), &error))?;
        if entry.file_type().is_dir() {
            left_out.folders.push(entry.into_path());
        } else if !entry.file_type().is_file() {
            left_out.special_files.push(entry.into_path());
        } else if !is_wanted(&entry.file_name().to_string_lossy()) {
            left_out.other_extensions.push(entry.into_path());
        } else {
            let steps = entry.path().strip_prefix(root).unwrap_or(entry.path()).iter();
            let steps = steps.map(|step| step.to_string_lossy().into_owned()).collect();
            files.push(FoundFile { path: entry.into_path(), steps, speaker_depth: 0, split: None });
        }
    }
    for entry in hidden {
        if entry.file_type().is_dir() {
            left_out.hidden_folders.push(entry.into_path());
        } else {
            left_out.hidden_files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Whether the path ends like `id10001/1zcIwhmdeo4/00001.wav`.
fn is_voxceleb(file: &FoundFile) -> bool {
    let [.., speaker, _video, _name] = &file.steps[..] else { return false };
    speaker.strip_prefix("id").is_some_and(|number| number.len() == 5 && number.bytes().all(|b| b.is_ascii_digit()))
}

/// VoxCeleb's parts unpack to folders such as `vox1_dev_wav/wav` and `test/aac`. Its "dev" part is for training.
fn read_voxceleb(files: &mut [FoundFile]) {
    let is_test = |file: &FoundFile| {
        let mut words = file.steps[..file.steps.len() - 3].iter().flat_map(|step| step.split(['_', '-']));
        words.any(|word| word.eq_ignore_ascii_case("test"))
    };
    let has_test = files.iter().any(is_test);
    for file in files {
        file.speaker_depth = file.steps.len() - 3;
        file.split = has_test.then(|| if is_test(file) { Split::Test } else { Split::Train });
    }
}

/// Passes through levels whose folders are all named like `wav`, or all like `train` and `test`.
fn descend_to_speakers(files: &mut [FoundFile]) {
    let is_wrapper = |name: &str| WRAPPERS.iter().any(|wrapper| wrapper.eq_ignore_ascii_case(name));
    // TIMIT puts its dialect regions, DR1 to DR8, above the speakers.
    let is_region = |name: &str| matches!(name.to_lowercase().as_bytes(), [b'd', b'r', b'1'..=b'8']);
    loop {
        let all = |test: &dyn Fn(&str) -> bool| files.iter().all(|file| file.folder().is_some_and(test));
        let is_split_level = all(&|name| Split::parse(name).is_some());
        if !(is_split_level || all(&is_wrapper) || all(&is_region)) {
            return;
        }
        for file in files.iter_mut() {
            if is_split_level {
                file.split = file.folder().and_then(Split::parse);
            }
            file.speaker_depth += 1;
        }
    }
}
