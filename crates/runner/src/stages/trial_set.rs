//! Trials without their names and labels.

use std::sync::Arc;

use ivlab_system::Trial;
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
    /// As the corpus holds them, so that a long list is not copied.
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
            Pairs::Listed(pairs) => Box::new(pairs.iter().map(|&pair| Trial::from(pair).test)),
            Pairs::Probes(probes) => Box::new(probes.iter().copied()),
        }
    }

    /// Every trial, in order.
    pub(crate) fn all(&self) -> impl Iterator<Item = Trial> {
        self.select(|_| true).map(|(_, trial)| trial)
    }

    /// Each trial whose test row is wanted, in order, with its number in the list.
    pub(super) fn select<'a>(
        &'a self,
        is_wanted: impl Fn(u32) -> bool + 'a,
    ) -> Box<dyn Iterator<Item = (u32, Trial)> + 'a> {
        let speakers = self.speakers.len() as u32;
        match &self.pairs {
            Pairs::Listed(pairs) => {
                let numbered = (0..).zip(pairs.iter().map(|&pair| Trial::from(pair)));
                Box::new(numbered.filter(move |(_, trial)| is_wanted(trial.test)))
            }
            Pairs::Probes(probes) => {
                let wanted = (0..).zip(probes.iter().copied()).filter(move |&(_, test)| is_wanted(test));
                Box::new(wanted.flat_map(move |(probe, test): (u32, u32)| {
                    (0..speakers).map(move |speaker| (probe * speakers + speaker, Trial { speaker, test }))
                }))
            }
        }
    }
}
