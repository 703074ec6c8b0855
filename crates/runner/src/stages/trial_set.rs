//! Trials without their names and labels.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TrialSet {
    /// Each enrolled speaker's rows of the enrolment side.
    speakers: Vec<Vec<u32>>,
    pairs: Pairs,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Pairs {
    Listed(Arc<Vec<[u32; 2]>>),
    /// Each of these test rows in turn against every speaker. There may be far too many pairs to list.
    Probes(Vec<u32>),
}

impl TrialSet {
    /// A pair is an enrolled speaker and a row of the test side.
    pub(crate) fn listed(speakers: Vec<Vec<u32>>, pairs: Arc<Vec<[u32; 2]>>) -> Self {
        Self { speakers, pairs: Pairs::Listed(pairs) }
    }

    pub(crate) fn exhaustive(speakers: Vec<Vec<u32>>, probes: Vec<u32>) -> Self {
        Self { speakers, pairs: Pairs::Probes(probes) }
    }

    pub(crate) fn speakers(&self) -> &[Vec<u32>] {
        &self.speakers
    }

    /// The test rows, perhaps with repeats.
    pub(crate) fn test_rows(&self) -> Box<dyn Iterator<Item = u32> + '_> {
        match &self.pairs {
            Pairs::Listed(pairs) => Box::new(pairs.iter().map(|pair| pair[1])),
            Pairs::Probes(probes) => Box::new(probes.iter().copied()),
        }
    }

    /// The number and the pair of each trial whose test row is wanted, in order.
    pub(super) fn select<'a>(
        &'a self,
        is_wanted: impl Fn(u32) -> bool + 'a,
    ) -> Box<dyn Iterator<Item = (u32, [u32; 2])> + 'a> {
        let speakers = self.speakers.len() as u32;
        match &self.pairs {
            Pairs::Listed(pairs) => {
                Box::new((0..).zip(pairs.iter().copied()).filter(move |(_, pair)| is_wanted(pair[1])))
            }
            Pairs::Probes(probes) => {
                let wanted = (0..).zip(probes.iter().copied()).filter(move |&(_, row)| is_wanted(row));
                Box::new(wanted.flat_map(move |(probe, row): (u32, u32)| {
                    (0..speakers).map(move |speaker| (probe * speakers + speaker, [speaker, row]))
                }))
            }
        }
    }
}
