//! The table `segments`, which cuts utterances from recordings.

use foldhash::HashMap;
use ivlab_audio::Channel;

use super::{Source, Utterance};
use crate::Severity;
use crate::lists::{Entry, Table, composed, is_blank, unquoted};
use crate::problem::Findings;

/// What follows the utterance's id on a line.
pub(super) struct Segment {
    pub(super) recording: String,
    pub(super) times: [f64; 2],
    channel: Option<Channel>,
}

/// The utterances that `segments` cuts from the recordings.
pub(super) fn cut(segments: &Table, recordings: &[(&Entry, Source)], findings: &mut Findings) -> Vec<Utterance> {
    findings.add(Severity::Error, segments.duplicates());
    let sources: HashMap<&str, &Source> = recordings.iter().map(|(entry, source)| (&*entry.key, source)).collect();
    let mut utterances = Vec::new();
    let mut malformed = Vec::new();
    let mut orphans = Vec::new();
    for entry in &segments.entries {
        let Some(Segment { recording, times, channel }) = parse(&entry.value) else {
            malformed.push(entry);
            continue;
        };
        let Some(mut source) = sources.get(recording.as_str()).copied().cloned() else {
            orphans.push(entry);
            continue;
        };
        if let Source::Audio { segment, .. } | Source::ArchivedAudio { segment, .. } | Source::Command { segment, .. } =
            &mut source
        {
            *segment = Some(times);
        }
        utterances.push(Utterance { recording, channel, ..Utterance::new(&entry.key, source) });
    }
    findings.error(
        segments.counting(malformed, "segments are malformed"),
        "write `UTTERANCE RECORDING START END`, in seconds, with 0 ≤ START < END, or END = -1 for the recording's end; \
         a fifth column is the channel's number, counted from 0",
    );
    findings.error(segments.counting(orphans, "segments name recordings that are not in wav.scp"), "add them there");
    utterances
}

/// Reads `RECORDING START END` or `RECORDING START END CHANNEL`.
pub(super) fn parse(text: &str) -> Option<Segment> {
    let cells_between = |separates: fn(char) -> bool| {
        let cells: Vec<&str> = text.split(separates).map(unquoted).filter(|cell| !cell.is_empty()).collect();
        (3..=4).contains(&cells.len()).then_some(cells)
    };
    // In `r1 0,5 1,5`, the commas are decimal marks.
    let by_marks = cells_between(|c| c == ';').or_else(|| cells_between(|c| c == ','));
    let by_marks = by_marks.filter(|cells| !cells[0].contains(is_blank));
    let cells = by_marks.or_else(|| cells_between(is_blank))?;

    let seconds = |cell: &str| cell.replace(',', ".").parse::<f64>().ok().filter(|time| time.is_finite());
    let start = seconds(cells[1])?;
    let end = seconds(cells[2])?;
    let channel = match cells.get(3) {
        Some(cell) => Some(Channel::Index(cell.parse().ok()?)),
        None => None,
    };
    let is_possible = start >= 0.0 && (end > start || end == -1.0);
    is_possible.then(|| Segment { recording: composed(cells[0]).into_owned(), times: [start, end], channel })
}
