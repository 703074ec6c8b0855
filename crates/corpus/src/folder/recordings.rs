//! A data folder as whole recordings, in which several people may speak.

use indexmap::IndexMap;
use ivlab_diarization::{LATEST_TIME, check_span};

use super::{DataFolder, Source, Utterance, segments};
use crate::lists::Table;
use crate::{Error, Result};

/// One recording to be diarized.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WholeRecording {
    /// Its key in `wav.scp`, or the second column of `segments`.
    pub id: String,
    /// The places of its utterances in the folder.
    pub places: Vec<usize>,
    /// The start and the end of each, if the folder has `segments`. They are regions of speech in audio, and the windows
    /// of embeddings. An end of [`LATEST_TIME`] is that of the recording.
    pub spans: Option<Vec<[f64; 2]>>,
}

impl WholeRecording {
    /// Gathers utterances of audio by their recordings.
    pub fn of_audio(utterances: &[Utterance]) -> Vec<Self> {
        gather(utterances.iter().map(|utterance| (utterance.recording.as_str(), utterance.source.segment())))
    }
}

fn gather<'a>(utterances: impl Iterator<Item = (&'a str, Option<[f64; 2]>)>) -> Vec<WholeRecording> {
    let mut recordings: IndexMap<&str, WholeRecording> = IndexMap::new();
    for (place, (id, span)) in utterances.enumerate() {
        let empty = || WholeRecording { id: id.to_owned(), places: Vec::new(), spans: None };
        let recording = recordings.entry(id).or_insert_with(empty);
        recording.places.push(place);
        if let Some([start, end]) = span {
            recording.spans.get_or_insert_default().push([start, if end < 0.0 { LATEST_TIME } else { end }]);
        }
    }
    recordings.into_values().collect()
}

impl DataFolder {
    /// Its recordings. A folder of embeddings needs `segments`, with a line for each embedding.
    pub fn whole_recordings(&self) -> Result<Vec<WholeRecording>> {
        if !matches!(self.utterances[0].source, Source::Matrix(_)) {
            return Ok(WholeRecording::of_audio(&self.utterances));
        }
        let path = self.path.join("segments");
        let remedy = "give each embedding a line `ID RECORDING START END` there, in seconds";
        if !path.exists() {
            return Err(Error::new("embeddings cannot be diarized without `segments`")
                .in_file(&self.path)
                .help(remedy));
        }
        let table = Table::of_text(&path)?;
        let mut windows = IndexMap::new();
        let mut malformed = Vec::new();
        for entry in &table.entries {
            match segments::parse(&entry.value).filter(|segment| check_span(segment.times).is_ok()) {
                Some(segment) => _ = windows.insert(entry.key.as_str(), segment),
                None => malformed.push(entry),
            }
        }
        let ids: foldhash::HashSet<&str> = self.utterances.iter().map(|utterance| utterance.id.as_str()).collect();
        let unlisted =
            self.utterances.iter().map(|utterance| &utterance.id).filter(|id| !windows.contains_key(id.as_str()));
        let unused = table.entries.iter().filter(|entry| !ids.contains(entry.key.as_str()));
        let faults = [
            table.duplicates(),
            table.counting(malformed, "segments are malformed").map(|error| error.help(remedy)),
            Error::counting(unlisted, ids.len(), "embeddings have no segment", Error::example)
                .map(|error| error.in_file(&path).help(remedy)),
            table
                .counting(unused, "segments have no embedding")
                .map(|error| error.help("extract them, or remove those lines")),
        ];
        if let Some(fault) = faults.into_iter().flatten().next() {
            return Err(fault);
        }
        let of_utterances = self.utterances.iter().map(|utterance| &windows[utterance.id.as_str()]);
        Ok(gather(of_utterances.map(|window| (window.recording.as_str(), Some(window.times)))))
    }
}
