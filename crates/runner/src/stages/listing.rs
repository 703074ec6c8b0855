//! A data folder's recordings, with their perturbed copies.

use std::ops::Range;

use ivlab_audio::{Channel, Perturbation};
use ivlab_corpus::archive::Location;
use ivlab_corpus::{Source, Utterance};
use ivlab_math::parallel::split_evenly;
use serde::{Deserialize, Serialize};

/// One utterance, or a perturbed copy of it. Its place in its [`Listing`] is its row in every later stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub id: String,
    pub source: Source,
    /// The channel that `segments` gives. It comes before the recipe's.
    pub channel: Option<Channel>,
    /// Its entry in `vad.scp`, if the recipe uses that.
    pub vad: Option<Location>,
    pub perturbation: Perturbation,
    /// Its utterance's place in the data folder.
    pub utterance: u32,
    /// The seconds of speech behind an imported embedding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Item {
    /// Its id, and where its original is read from.
    pub(super) fn to_utterance(&self) -> Utterance {
        let mut utterance = Utterance::new(&self.id, self.source.clone());
        utterance.channel = self.channel;
        utterance
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub items: Vec<Item>,
}

impl Listing {
    /// The rows of one of `groups` groups.
    pub(super) fn group(&self, group: usize, groups: usize) -> Range<usize> {
        split_evenly(self.items.len(), groups).nth(group).unwrap_or_default()
    }

    /// A group's items, in runs that are cut from one recording and so need one decoding.
    pub(crate) fn by_recording(&self, group: usize, groups: usize) -> Vec<&[Item]> {
        self.items[self.group(group, groups)]
            .chunk_by(|a, b| a.channel == b.channel && share_audio(&a.source, &b.source))
            .collect()
    }
}

fn share_audio(a: &Source, b: &Source) -> bool {
    match (a, b) {
        (Source::Audio { path: a, .. }, Source::Audio { path: b, .. }) => a == b,
        (Source::Command { command: a, .. }, Source::Command { command: b, .. }) => a == b,
        (
            Source::ArchivedAudio { path: a, offset: a_offset, .. },
            Source::ArchivedAudio { path: b, offset: b_offset, .. },
        ) => a == b && a_offset == b_offset,
        _ => false,
    }
}
