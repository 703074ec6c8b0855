//! The answer to each probe of the identification task, and how often each speaker was taken for each other.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use ivlab_report::internal::spreadsheet_text;

use crate::files::write_whole;

/// The enrolled speaker who scored highest for one probe.
pub(super) struct Prediction<'a> {
    probe: &'a str,
    speaker: &'a str,
    predicted: &'a str,
    score: f64,
    /// The place of the probe's own speaker, counted from 1, if they are enrolled.
    rank: Option<usize>,
}

impl<'a> Prediction<'a> {
    /// `scores` has one for each of `enrolled`. As in the figures, a tie never counts in the system's favour.
    pub(super) fn new(
        probe: &'a ivlab_corpus::Utterance,
        enrolled: &'a [String],
        scores: &[f64],
        truth: Option<usize>,
    ) -> Self {
        let order = |a: &usize, b: &usize| {
            scores[*a].total_cmp(&scores[*b]).then((Some(*a) != truth).cmp(&(Some(*b) != truth)))
        };
        let best = (0..scores.len()).max_by(order).unwrap_or_default();
        let rank = truth.map(|truth| scores.iter().filter(|&&score| score >= scores[truth]).count());
        Self { probe: &probe.id, speaker: &probe.speaker, predicted: &enrolled[best], score: scores[best], rank }
    }
}

pub(super) fn write_predictions(path: &Path, predictions: &[Prediction<'_>]) -> Result<()> {
    write_whole(path, |out| {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(["probe", "speaker", "predicted", "score", "rank"])?;
        for Prediction { probe, speaker, predicted, score, rank } in predictions {
            let [probe, speaker, predicted] = [probe, speaker, predicted].map(|name| spreadsheet_text(name));
            let rank = rank.map(|rank| rank.to_string()).unwrap_or_default();
            table.write_record([probe, speaker, predicted, score.to_string(), rank])?;
        }
        table.flush()
    })
}

/// It has a row for each pair that occurs, because a full table of ten thousand speakers would be nearly all zeros.
pub(super) fn write_confusion(path: &Path, predictions: &[Prediction<'_>]) -> Result<()> {
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for prediction in predictions {
        *counts.entry((prediction.speaker, prediction.rank.is_some(), prediction.predicted)).or_default() += 1;
    }
    write_whole(path, |out| {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(["speaker", "enrolled", "predicted", "probes"])?;
        for ((speaker, is_enrolled, predicted), probes) in counts {
            table.write_record([
                spreadsheet_text(speaker),
                is_enrolled.to_string(),
                spreadsheet_text(predicted),
                probes.to_string(),
            ])?;
        }
        table.flush()
    })
}
