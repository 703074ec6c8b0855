//! Turns, and the way to them from labelled windows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A time in which one speaker talks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Turn {
    /// In seconds.
    pub start: f64,
    /// In seconds.
    pub end: f64,
    /// The speaker's name or label.
    pub speaker: String,
}

/// The turns of some recordings, by their ids.
pub type TurnsByRecording = BTreeMap<String, Vec<Turn>>;

impl Turn {
    /// A turn from `start` to `end`.
    pub fn new(start: f64, end: f64, speaker: impl Into<String>) -> Self {
        Self { start, end, speaker: speaker.into() }
    }

    /// Its start and its end.
    pub fn span(&self) -> [f64; 2] {
        [self.start, self.end]
    }
}

/// The turns of windows that have these `times`, which ascend, and these `labels`. Label 0 becomes `speaker1`.
///
/// Overlapping windows meet at the middle of their overlap, so each moment has one speaker.
pub fn turns(times: &[[f64; 2]], labels: &[usize]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for (&[start, end], label) in times.iter().zip(labels) {
        let mut turn = Turn::new(start, end, format!("speaker{}", label + 1));
        if let Some(last) = turns.last_mut().filter(|last| start <= last.end) {
            // A window may lie inside the one before it.
            turn.end = end.max(last.end);
            if last.speaker == turn.speaker {
                last.end = turn.end;
                continue;
            }
            turn.start = (0.5 * (start + last.end.min(end))).max(last.start);
            last.end = turn.start;
        }
        turns.push(turn);
    }
    turns.retain(|turn| turn.end > turn.start);
    turns
}

/// The spans in ascending order, with those that overlap or touch joined, so that no moment counts twice.
pub fn merged(mut spans: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    spans.sort_by(|first, second| first[0].total_cmp(&second[0]));
    let mut merged: Vec<[f64; 2]> = Vec::new();
    for [start, end] in spans {
        match merged.last_mut() {
            Some([_, last_end]) if start <= *last_end => *last_end = last_end.max(end),
            _ => merged.push([start, end]),
        }
    }
    merged
}
