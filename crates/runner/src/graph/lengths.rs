//! How long a dataset's recordings are, for the estimates of memory and disk.

use super::source_files::SourceFiles;
use crate::stages::{Item, Listing};

/// What is assumed of a recording whose length cannot be told in advance, such as an entry of an archive.
const USUAL_SECONDS: f64 = 10.0;
const USUAL_RATE: f64 = 16_000.0;
/// A file whose header ivlab cannot read is taken to be as dense as GSM or AMR, so that its length is not underrated.
const TELEPHONE_BYTES_PER_SECOND: f64 = 1600.0;
/// Simulating a condition holds about so many copies of a recording at once.
const SIMULATION_COPIES: f64 = 5.0;
/// So many of the longest are kept. With more blocks in memory than that, the last one stands for the rest.
const KEPT: usize = 64;

/// One recording, with the rows that are made from it.
#[derive(Clone, Copy)]
pub(super) struct RecordingLength {
    /// Samples a second.
    pub rate: f64,
    pub seconds: f64,
    /// The most memory that decoding it takes, in bytes.
    pub decoding_bytes: f64,
    /// The longest row that is a segment of it, in seconds; 0 if no row is.
    pub longest_segment: f64,
    /// The seconds of sound that making its longest perturbed copy holds; 0 if no row is a copy.
    pub longest_copy: f64,
    /// The longest of all its rows, in seconds.
    pub longest_row: f64,
    /// The sum over its rows, in seconds.
    pub all_rows: f64,
}

pub(super) struct Lengths {
    /// The sum over all rows.
    pub seconds: f64,
    /// The longest rows, in seconds and in descending order.
    pub longest_rows: Vec<f64>,
    /// The recordings that take the most memory to decode, in descending order.
    pub largest_recordings: Vec<RecordingLength>,
}

impl Lengths {
    pub(super) fn new(listing: &Listing, files: &SourceFiles<'_>) -> Self {
        let mut rows = Vec::new();
        let mut recordings = Vec::new();
        for items in listing.by_recording(0, 1) {
            let mut recording = RecordingLength::without_rows(items, files);
            for item in items {
                rows.push(recording.add_row(item));
            }
            recordings.push(recording);
        }
        let seconds = rows.iter().sum();
        rows.sort_unstable_by(|a, b| b.total_cmp(a));
        recordings.sort_unstable_by(|a, b| b.decoding_bytes.total_cmp(&a.decoding_bytes));
        Self {
            seconds,
            longest_rows: rows.into_iter().take(KEPT).collect(),
            largest_recordings: recordings.into_iter().take(KEPT).collect(),
        }
    }

    /// The lengths of a simulated copy of so large a share of the rows.
    pub(super) fn simulated(&self, share: f64) -> Self {
        let with_copy = |&recording: &RecordingLength| RecordingLength {
            longest_copy: SIMULATION_COPIES * recording.longest_row,
            ..recording
        };
        Self {
            seconds: share * self.seconds,
            longest_rows: self.longest_rows.clone(),
            largest_recordings: self.largest_recordings.iter().map(with_copy).collect(),
        }
    }
}

impl RecordingLength {
    fn without_rows(items: &[Item], files: &SourceFiles<'_>) -> Self {
        let ends = items.iter().filter_map(|item| item.source.segment()).map(|[_, end]| end);
        let file = files.audio_file(&items[0].source);
        let by_size = file.map_or(USUAL_SECONDS, |file| file.bytes as f64 / TELEPHONE_BYTES_PER_SECOND);
        let guessed_seconds = ends.fold(by_size, f64::max);
        let extent = file.and_then(|file| file.extent);
        Self {
            rate: extent.map_or(USUAL_RATE, |extent| extent.rate.into()),
            seconds: extent.map_or(guessed_seconds, |extent| extent.seconds),
            // Two bytes a sample as it is read, and four as it is decoded.
            decoding_bytes: extent.map_or(6.0 * USUAL_RATE * guessed_seconds, |extent| extent.peak_bytes as f64),
            longest_segment: 0.0,
            longest_copy: 0.0,
            longest_row: 0.0,
            all_rows: 0.0,
        }
    }

    /// Returns the row's seconds.
    fn add_row(&mut self, item: &Item) -> f64 {
        let mut seconds = self.seconds;
        if let Some([start, end]) = item.source.segment() {
            let end = if end > start { end.min(self.seconds) } else { self.seconds };
            seconds = (end - start).max(0.0);
            self.longest_segment = self.longest_segment.max(seconds);
        }
        if !item.perturbation.is_original() {
            seconds /= item.perturbation.speed_factor();
            let copies = if item.perturbation.simulation().is_some() { SIMULATION_COPIES } else { 1.0 };
            self.longest_copy = self.longest_copy.max(copies * seconds);
        }
        self.longest_row = self.longest_row.max(seconds);
        self.all_rows += seconds;
        seconds
    }
}
