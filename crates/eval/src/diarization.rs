//! The DER of many recordings, with intervals from a bootstrap over the recordings.

use std::collections::BTreeMap;

use ivlab_diarization::metrics::Errors;
use ivlab_math::random;
use rand::RngExt;

use crate::Settings;
use crate::interval::TailProbability;
use crate::measurement::{paired, unpaired};
use crate::results::{DiarizationFigures, DiarizationResult, Difference, RecordingResult};

/// One system's errors in each recording, and its DER in each resample.
#[derive(Clone, Debug)]
pub struct Measurement {
    recordings: BTreeMap<String, Errors>,
    total: Errors,
    resampled: Vec<f64>,
    seed: u64,
}

impl Measurement {
    /// Of the `settings`, only the resamples and their seed count.
    pub fn new(recordings: BTreeMap<String, Errors>, settings: &Settings) -> Self {
        let errors: Vec<Errors> = recordings.values().copied().collect();
        let mut stream = random::stream(settings.seed, "bootstrap of recordings");
        let mut resampled = Vec::new();
        for _ in 0..settings.resamples {
            let drawn = (0..errors.len()).map(|_| errors[stream.random_range(0..errors.len() as u32) as usize]);
            resampled.push(drawn.sum::<Errors>().der());
        }
        Self { recordings, total: errors.into_iter().sum(), resampled, seed: settings.seed }
    }

    fn tail(&self) -> Option<TailProbability> {
        TailProbability::for_speakers(self.recordings.len())
    }

    /// Its figures. The fields that say how it was run have their defaults.
    pub fn result(&self, variant: &str, name: &str) -> DiarizationResult {
        let is_counted_right = |errors: &&Errors| errors.reference_speakers == errors.hypothesis_speakers;
        let counted_right = self.recordings.values().filter(is_counted_right).count();
        DiarizationResult {
            variant: variant.to_owned(),
            name: name.to_owned(),
            figures: DiarizationFigures::new(self.total),
            der_interval: self.tail().and_then(|tail| tail.interval(self.total.der(), self.resampled.iter().copied())),
            count_accuracy: counted_right as f64 / self.recordings.len().max(1) as f64,
            recordings: RecordingResult::all(&self.recordings),
            ..DiarizationResult::default()
        }
    }

    /// Its DER minus that of `other`, if that has the same recordings. With the same resamples, there is an interval.
    pub fn difference_from(&self, other: &Self) -> Option<Difference> {
        if !self.recordings.keys().eq(other.recordings.keys()) {
            return None;
        }
        let value = self.total.der() - other.total.der();
        let are_paired = self.seed == other.seed && self.resampled.len() == other.resampled.len();
        Some(match self.tail().filter(|_| are_paired) {
            Some(tail) => paired(value, tail, &self.resampled, &other.resampled),
            None => unpaired(value),
        })
    }
}
