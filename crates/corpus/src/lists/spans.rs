//! The times at which one speaker talks: typed, in an RTTM file, or in Audacity's labels.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use ivlab_diarization::merged;
use unicode_normalization::UnicodeNormalization;

use super::rttm;
use super::text::{Block, Blocks, composed, is_blank};
use super::values::decimal;
use crate::{Error, Result};

/// A message lists at most this many labels or recordings.
const MOST_LISTED: usize = 12;
/// In seconds. Less is rounding.
const LEAST_OVERLAP: f64 = 0.005;
const USAGE: &str = "give times such as `1.5-7,0:12-0:20.5`, or an RTTM or Audacity file as `FILE` or `FILE:LABEL`";

/// Parts of one recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spans {
    /// Each is a start and an end in seconds. They ascend, and do not overlap.
    pub times: Vec<[f64; 2]>,
    /// The file that they were read from.
    pub file: Option<PathBuf>,
    /// What the user should know about them.
    pub warnings: Vec<String>,
}

/// One line of a file.
pub(super) struct Turn {
    /// Only RTTM names it.
    pub(super) recording: Option<String>,
    pub(super) label: String,
    pub(super) times: [f64; 2],
}

impl Spans {
    /// What a user types for a whole recording, where one of several has spans.
    pub const WHOLE: &str = "all";

    /// Reads `START-END,START-END`, `FILE` or `FILE:LABEL`. A file with several labels needs one to be named.
    ///
    /// Of an RTTM file with several recordings, those turns count that have the name of the file `audio`.
    pub fn parse(text: &str, audio: &Path) -> Result<Self> {
        if Path::new(text).is_file() {
            return Self::read(Path::new(text), None, audio);
        }
        // A label may hold colons too.
        let mut divisions = text.match_indices(':').map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
        if let Some((file, label)) = divisions.find(|(file, _)| file.is_file()) {
            return Self::read(file, Some(label), audio);
        }
        let mut times = Vec::new();
        for span in text.split([',', ';']).filter(|span| !span.trim().is_empty()) {
            let ends = span.split_once(['-', '–']).and_then(|(start, end)| Some([seconds(start)?, seconds(end)?]));
            let error = || Error::new(format!("`{text}` is neither a list of times nor a file")).help(USAGE);
            let [start, end] = ends.ok_or_else(error)?;
            if end <= start {
                return Err(Error::new(format!("the span `{span}` does not end after it starts")).help(USAGE));
            }
            times.push([start, end]);
        }
        if times.is_empty() {
            return Err(Error::new("no span is given").help(USAGE));
        }
        Ok(Self { times: merged(times), file: None, warnings: Vec::new() })
    }

    /// Whether the two have any time in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        overlap(&self.times, &other.times) > LEAST_OVERLAP
    }

    fn read(path: &Path, label: Option<&str>, audio: &Path) -> Result<Self> {
        let mut warnings = Vec::new();
        let turns = read_turns(path)?;
        if turns.is_empty() {
            return Err(Error::new("a file has no spans")
                .in_file(path)
                .help("give an RTTM file, or Audacity's labels"));
        }
        let turns = of_recording(turns, path, audio, &mut warnings)?;
        let labels: BTreeSet<&str> = turns.iter().map(|turn| turn.label.as_str()).collect();
        let refuse = |what: String| {
            let remedy = format!("write `{}:LABEL`, with one of {}", path.display(), listed(&labels));
            Error::new(what).in_file(path).help(remedy)
        };
        let label = match (label.map(|label| composed(label.trim())), labels.first()) {
            (Some(label), _) if labels.contains(&*label) => label.into_owned(),
            (Some(label), _) if labels.contains(&*rttm::as_cell(&label)) => rttm::as_cell(&label),
            (Some(label), _) => return Err(refuse(format!("no span has the label `{label}`"))),
            (None, Some(&only)) if labels.len() == 1 => only.to_owned(),
            (None, _) => return Err(refuse("the spans have several labels, and none was chosen".into())),
        };
        let times_where = |is_chosen: bool| {
            merged(turns.iter().filter(|turn| (turn.label == label) == is_chosen).map(|turn| turn.times).collect())
        };
        let times = times_where(true);
        if let Some(other) = labels.iter().find(|other| **other != label && letters(other) == letters(&label)) {
            let what = format!("the labels `{label}` and `{other}` differ only in letter case or punctuation");
            return Err(Error::new(what).in_file(path).help("spell them alike if they are one speaker, or rename one"));
        }
        let shared = overlap(&times, &times_where(false));
        if shared > LEAST_OVERLAP {
            warnings
                .push(format!("{shared:.2} s of the spans of `{label}` in {} also have another label", path.display()));
        }
        Ok(Self { times, file: Some(path.into()), warnings })
    }
}

impl fmt::Display for Spans {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "spans used: {}, of {:.2} s in all", self.times.len(), total(&self.times))
    }
}

pub(super) fn letters(label: &str) -> String {
    label.nfkc().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// `12.5`, `1:05.2` or `1:00:05`.
pub(super) fn seconds(text: &str) -> Option<f64> {
    let mut total = 0.0;
    for part in text.trim().splitn(3, ':') {
        total = 60.0 * total + decimal(part).filter(|&value| value >= 0.0)?;
    }
    Some(total)
}

pub(super) fn read_turns(path: &Path) -> Result<Vec<Turn>> {
    let blocks: Vec<Block> = Blocks::open(path)?.collect::<Result<_>>()?;
    let lines = || blocks.iter().flat_map(Block::lines);
    let is_turn = |text: &str| cells(text).first().is_some_and(|kind| kind.eq_ignore_ascii_case("SPEAKER"));
    if lines().any(|(_, text)| is_turn(text) && cells(text).len() >= 8) {
        return rttm_turns(path, blocks);
    }
    let remedy = "write `SPEAKER FILE 1 START DURATION <NA> <NA> LABEL`, or `START END LABEL`, in seconds";
    let mut turns = Vec::new();
    let mut first_heading = None;
    for (line, text) in lines() {
        let cells = cells(text);
        let error = || Error::new("a line is not a span").at(path, line, text).help(remedy);
        // Audacity gives a label's frequencies on a line that starts with `\`.
        if cells.first().is_none_or(|&first| first == "\\") {
            continue;
        }
        if turns.is_empty() && cells.iter().take(2).all(|cell| seconds(cell).is_none()) {
            first_heading.get_or_insert_with(error);
            continue;
        }
        turns.push(audacity_turn(&cells).filter(|turn| turn.times[1] >= turn.times[0]).ok_or_else(error)?);
    }
    if let Some(error) = first_heading.filter(|_| turns.is_empty()) {
        return Err(error);
    }
    // A label may mark a point.
    turns.retain(|turn| turn.times[1] > turn.times[0]);
    Ok(turns)
}

/// Commas separate only in a line of one word, or whose first word has two or more, because they may be decimal marks.
pub(super) fn cells(line: &str) -> Vec<&str> {
    let line = line.trim_matches(is_blank);
    let first_word = line.split(is_blank).next().unwrap_or_default();
    let is_list = first_word == line || first_word.matches(',').count() >= 2 || first_word.ends_with(',');
    let has_commas = is_list && !line.contains(';');
    let separates = |character: char| is_blank(character) || character == if has_commas { ',' } else { ';' };
    line.split(separates).map(|cell| cell.trim_matches('"')).filter(|cell| !cell.is_empty()).collect()
}

fn rttm_turns(path: &Path, blocks: Vec<Block>) -> Result<Vec<Turn>> {
    let mut turns = Vec::new();
    for (recording, turn) in rttm::turns_in(path, blocks.into_iter().map(Ok))? {
        if turn.end > turn.start {
            turns.push(Turn { recording: Some(recording), times: turn.span(), label: turn.speaker });
        }
    }
    Ok(turns)
}

fn audacity_turn(cells: &[&str]) -> Option<Turn> {
    let [start, end, words @ ..] = cells else { return None };
    Some(Turn { recording: None, label: composed(&words.join(" ")).into(), times: [seconds(start)?, seconds(end)?] })
}

/// The turns of the recording in the file `audio`.
fn of_recording(mut turns: Vec<Turn>, path: &Path, audio: &Path, warnings: &mut Vec<String>) -> Result<Vec<Turn>> {
    let names = [audio.file_stem(), audio.file_name(), Some(audio.as_os_str())]
        .map(|name| name.unwrap_or_default().to_string_lossy());
    let is_own =
        |turn: &Turn| turn.recording.as_ref().is_none_or(|id| names.iter().any(|name| rttm::as_cell(name) == *id));
    if turns.iter().any(is_own) {
        turns.retain(is_own);
        return Ok(turns);
    }
    let recordings: BTreeSet<&str> = turns.iter().filter_map(|turn| turn.recording.as_deref()).collect();
    let what = format!("{} has no turns of `{}`, but of {}", path.display(), names[0], listed(&recordings));
    if recordings.len() > 1 {
        return Err(Error::new(what).help("name the recording in the second column as its file is named"));
    }
    warnings.push(format!("{what}, which are used"));
    Ok(turns)
}

fn listed(names: &BTreeSet<&str>) -> String {
    let quoted: Vec<String> = names.iter().take(MOST_LISTED).map(|name| format!("`{name}`")).collect();
    quoted.join(", ")
}

/// The seconds that two lists of merged spans have in common.
fn overlap(first: &[[f64; 2]], second: &[[f64; 2]]) -> f64 {
    total(first) + total(second) - total(&merged([first, second].concat()))
}

fn total(spans: &[[f64; 2]]) -> f64 {
    spans.iter().map(|[start, end]| end - start).sum()
}
