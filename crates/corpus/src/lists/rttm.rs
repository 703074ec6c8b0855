//! Who spoke when: RTTM files, the UEM files that say which time is scored, and regions of speech.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use ivlab_diarization::{Turn, TurnsByRecording, check_span};

use super::spans::{cells, letters, read_turns, seconds};
use super::text::{Block, Blocks, composed};
use super::values::decimal;
use crate::{Error, Result, atomic};

/// The records of NIST's format that are not turns.
const OTHER_RECORDS: [&str; 13] = [
    "A/P",
    "CB",
    "EDIT",
    "FILLER",
    "IP",
    "LEXEME",
    "NON-LEX",
    "NON-SPEECH",
    "NOSCORE",
    "NO_RT_METADATA",
    "SEGMENT",
    "SPKR-INFO",
    "SU",
];
const MISSING: &str = "<NA>";
const SPELLINGS_OF_MISSING: [&str; 3] = [MISSING, "NA", "-"];
/// What starts a comment after a record. `#` needs its blank, because a speaker may be `Speaker #1`.
const COMMENT_MARKS: [&str; 4] = [" ;;", "\t;;", " # ", "\t# "];
/// The labels of regions without speech.
const NOT_SPEECH: [&str; 8] = ["sil", "silence", "nonspeech", "nospeech", "ns", "pau", "noise", "music"];
/// The files that [`read_speech`] reads in a folder.
#[doc(hidden)]
pub const SPEECH_EXTENSIONS: [&str; 3] = ["rttm", "lab", "txt"];

/// Starts and ends in seconds, by the ids of their recordings.
pub type SpansByRecording = BTreeMap<String, Vec<[f64; 2]>>;

/// Reads the turns of an RTTM file, or of the `.rttm` files in a folder. A recording's turns are in the order of time.
pub fn read(path: &Path) -> Result<TurnsByRecording> {
    let mut all = TurnsByRecording::new();
    for file in files(path, &["rttm"])? {
        for (recording, turn) in turns_in(&file, Blocks::open(&file)?)? {
            all.entry(recording).or_default().extend((turn.end > turn.start).then_some(turn));
        }
    }
    for turns in all.values_mut() {
        turns.sort_by(|first, second| first.start.total_cmp(&second.start));
    }
    Ok(all)
}

/// Each `SPEAKER` record's recording and turn, in the `blocks` of the file at `path`.
pub(super) fn turns_in(path: &Path, blocks: impl Iterator<Item = Result<Block>>) -> Result<Vec<(String, Turn)>> {
    let remedy =
        "write `SPEAKER RECORDING 1 START DURATION <NA> <NA> NAME <NA> <NA>`, in seconds that are not negative";
    let mut turns = Vec::new();
    for_each_record(path, blocks, "a line is not a turn", remedy, |cells| {
        if !OTHER_RECORDS.iter().any(|kind| kind.eq_ignore_ascii_case(cells[0])) {
            turns.push(parse_turn(cells)?);
        }
        Some(())
    })?;
    Ok(turns)
}

/// Writes an RTTM file, with times to the millisecond. A blank in a name becomes `_`.
pub fn write(path: &Path, recordings: &TurnsByRecording) -> Result<()> {
    let mut text = String::new();
    for (recording, turns) in recordings {
        for turn in turns {
            // Both ends are rounded first, so that turns which touch still do.
            let [start, end] = turn.span().map(|seconds| (seconds * 1000.0).round() / 1000.0);
            let [recording, speaker] = [recording, &turn.speaker].map(|name| as_cell(name));
            let duration = end - start;
            if duration > 0.0 {
                let _ = writeln!(text, "SPEAKER {recording} 1 {start:.3} {duration:.3} <NA> <NA> {speaker} <NA> <NA>");
            }
        }
    }
    atomic::write(path, text.as_bytes())
}

/// A name as an RTTM file has it.
pub fn as_cell(name: &str) -> String {
    if name.is_empty() {
        "_".into()
    } else {
        composed(name)
            .replace(|letter: char| letter.is_whitespace() || letter.is_control() || matches!(letter, ';' | '"'), "_")
    }
}

/// Reads lines of `RECORDING CHANNEL START END`, from a file or from the `.uem` files in a folder.
pub fn read_uem(path: &Path) -> Result<SpansByRecording> {
    let mut all = SpansByRecording::new();
    for file in files(path, &["uem"])? {
        let remedy = "write `RECORDING 1 START END`, in seconds";
        for_each_record(&file, Blocks::open(&file)?, "a line is not a span", remedy, |cells| {
            let [recording, _, start, end] = cells else { return None };
            let span = [seconds(start)?, seconds(end)?];
            check_span(span).ok()?;
            all.entry(composed(recording).into()).or_default().push(span);
            Some(())
        })?;
    }
    Ok(all)
}

/// Reads regions of speech, whoever speaks, from a file or from the `.rttm`, `.lab` and `.txt` files in a folder.
/// Lines of `START END [LABEL]` belong to the recording that has their file's name, unless the label is one such as `sil`.
pub fn read_speech(path: &Path) -> Result<SpansByRecording> {
    let mut all = SpansByRecording::new();
    for file in files(path, &SPEECH_EXTENSIONS)? {
        let name = as_cell(&file.file_stem().unwrap_or_default().to_string_lossy());
        let turns = read_turns(&file)?;
        if turns.is_empty() {
            all.entry(name.clone()).or_default();
        }
        for turn in turns {
            let is_speech = turn.recording.is_some() || !NOT_SPEECH.contains(&letters(&turn.label).as_str());
            all.entry(turn.recording.unwrap_or(name.clone())).or_default().extend(is_speech.then_some(turn.times));
        }
    }
    Ok(all)
}

/// The file that `path` names, or those of the folder that have one of the `extensions`.
#[doc(hidden)]
pub fn files(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = std::fs::read_dir(path).map_err(|error| Error::unreadable(path, error))?;
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| extensions.iter().any(|extension| crate::archive::has_extension(file, extension)));
    files.retain(|file| !file.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    files.sort();
    if files.is_empty() {
        return Err(Error::new(format!("a folder has no .{} file", extensions.join(" or .")))
            .in_file(path)
            .help("name a file"));
    }
    Ok(files)
}

/// Shows `read` the cells of each line. Lines that it refuses are an error, except titles and headings above the first
/// record, which have no two numbers in a row.
fn for_each_record(
    path: &Path,
    blocks: impl Iterator<Item = Result<Block>>,
    fault: &str,
    remedy: &str,
    mut read: impl FnMut(&[&str]) -> Option<()>,
) -> Result<()> {
    let mut first_heading = None;
    let mut has_records = false;
    for block in blocks {
        for (line, text) in block?.lines().filter(|(_, text)| !text.trim_start().starts_with(";;")) {
            let comment = COMMENT_MARKS.iter().filter_map(|mark| text.find(mark)).min();
            let cells = cells(&text[..comment.unwrap_or(text.len())]);
            if cells.is_empty() {
                continue;
            }
            if read(&cells).is_some() {
                has_records = true;
                continue;
            }
            let error = Error::new(fault).at(path, line, text).help(remedy);
            let has_times =
                cells.windows(2).any(|pair| pair.iter().all(|cell| seconds(cell.trim_start_matches('-')).is_some()));
            if has_records || has_times || cells.contains(&MISSING) {
                return Err(error);
            }
            first_heading.get_or_insert(error);
        }
    }
    match first_heading {
        Some(error) if !has_records => Err(error),
        _ => Ok(()),
    }
}

/// The recording and the turn of a `SPEAKER` record.
fn parse_turn(cells: &[&str]) -> Option<(String, Turn)> {
    let [kind, recording, _, start, duration, rest @ ..] = cells else { return None };
    let speaker = speaker_in(rest)?;
    let start = seconds(start)?;
    // The sum is rounded to microseconds, so that it prints as the user would write it.
    let end = ((start + seconds(duration)?) * 1e6).round() / 1e6;
    let is_sound = kind.eq_ignore_ascii_case("SPEAKER") && check_span([start.min(end), end]).is_ok();
    is_sound.then(|| (composed(recording).into(), Turn::new(start.min(end), end, composed(&speaker))))
}

/// The name among the cells that follow the duration. It may have several words.
fn speaker_in(cells: &[&str]) -> Option<String> {
    let is_missing = |cell: &str| SPELLINGS_OF_MISSING.iter().any(|missing| missing.eq_ignore_ascii_case(cell));
    let is_confidence = |cell: &str| decimal(cell).is_some_and(|value| (0.0..=1.0).contains(&value));
    let (name, rest) = match cells {
        [first, _, name, confidence, _] if is_missing(first) && is_confidence(confidence) => (name, &[][..]),
        [first, _, name, rest @ ..] if is_missing(first) => (name, rest),
        // A spreadsheet leaves `<NA>` empty. If there is one all the same, the columns have shifted.
        [name, rest @ ..] if !cells.contains(&MISSING) => (name, rest),
        _ => return None,
    };
    // A whole number may be a word, as in `Speaker 1`.
    let ends_name = |cell: &str| is_missing(cell) || (is_confidence(cell) && cell.contains(['.', ',']));
    let mut words = vec![*name];
    words.extend(rest.iter().take_while(|cell| !ends_name(cell)));
    Some(words.join(" "))
}
