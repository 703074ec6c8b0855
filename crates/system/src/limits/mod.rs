//! The range of the recordings that a system has seen, and the warnings for those outside it.

mod spread;
mod warning;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use ivlab_artifact::{Group, Store};
use serde::{Deserialize, Serialize};

use self::spread::Spread;
pub use self::warning::{Warning, WarningKind};
use crate::embedding::Embedding;
use crate::measures::{Measure, Measures};
use crate::training::TrainingData;

/// This share of the recordings is left out at each end of a range. Most corpora have a few faulty ones.
const OUTLIERS: f64 = 0.005;

/// The values between which some recordings' measures lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranges {
    measures: BTreeMap<Measure, [f64; 2]>,
    /// The most recordings that one speaker had.
    enroll_recordings: usize,
}

impl Ranges {
    /// The ranges of these recordings, of which a speaker was enrolled with up to `enroll_recordings`.
    pub fn new(recordings: &[Measures], enroll_recordings: usize) -> Self {
        let mut measures = BTreeMap::new();
        for &measure in Measure::ALL {
            let values = recordings.iter().filter_map(|recording| recording.get(measure)).collect();
            if let Some(range) = range_without_outliers(values) {
                measures.insert(measure, range);
            }
        }
        Self { measures, enroll_recordings }
    }

    /// The warning for one measure of a recording, if it is well outside its range.
    pub(crate) fn check(&self, measure: Measure, recording: &Measures) -> Option<Warning> {
        Warning::of_measure(measure, recording.get(measure)?, *self.measures.get(&measure)?)
    }

    pub(crate) fn contains(&self, recording: &Measures) -> bool {
        Measure::ALL.iter().all(|&measure| self.check(measure, recording).is_none())
    }

    pub(crate) fn has(&self, measure: Measure) -> bool {
        self.measures.contains_key(&measure)
    }

    pub(crate) fn check_enrollment(&self, recordings: usize) -> Option<Warning> {
        Warning::of_enrollment(recordings, self.enroll_recordings)
    }
}

fn range_without_outliers(mut values: Vec<f64>) -> Option<[f64; 2]> {
    values.retain(|value| value.is_finite());
    values.sort_unstable_by(f64::total_cmp);
    let outliers = (OUTLIERS * values.len() as f64) as usize;
    Some([*values.get(outliers)?, values[values.len() - 1 - outliers]])
}

/// What a system's training recordings were like.
#[derive(Clone)]
pub(crate) struct TrainingLimits {
    pub ranges: Ranges,
    /// `None` for a back end that scores frames.
    spread: Option<Spread>,
}

impl TrainingLimits {
    pub(crate) fn new(data: &TrainingData<'_>, has_vectors: bool) -> Result<Self> {
        let mut measures = Vec::new();
        let mut recordings_by_speaker: HashMap<usize, usize> = HashMap::new();
        for recording in data.usable() {
            measures.push(data.recordings.measures(recording.row)?);
            *recordings_by_speaker.entry(recording.speaker).or_default() += 1;
        }
        let most_recordings = recordings_by_speaker.into_values().max().unwrap_or(1);
        let spread = if has_vectors { Some(Spread::new(data)?) } else { None };
        Ok(Self { ranges: Ranges::new(&measures, most_recordings), spread })
    }

    pub(crate) fn check_embedding(&self, embedding: &Embedding) -> Option<Warning> {
        self.spread.as_ref()?.check(embedding)
    }
}

impl Store for TrainingLimits {
    fn save(&self, group: &Group) -> ivlab_artifact::Result<()> {
        group.write_json("ranges", &self.ranges)?;
        match &self.spread {
            Some(spread) => group.save("spread", spread),
            None => Ok(()),
        }
    }

    fn load(group: &Group) -> ivlab_artifact::Result<Self> {
        Ok(Self { ranges: group.read_json("ranges")?, spread: group.load_optional("spread")? })
    }
}
