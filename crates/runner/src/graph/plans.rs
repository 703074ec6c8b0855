//! Where a variant's results will be, once its stages have run.

use std::collections::BTreeSet;
use std::sync::Arc;

use ivlab_system::FrontEndSettings;

use super::corpora::Data;
use super::cost::Cost;
use super::dataset::Dataset;
use crate::cache::Output;
use crate::stages::{EmbedderPlan, ScoredTrials};

pub(crate) struct VariantPlan {
    pub data: Arc<Data>,
    pub nodes: BTreeSet<usize>,
    /// The stages that read users' recordings. They run first, so that bad ones are found before any training.
    pub readings: Vec<Reading>,
    pub systems: Vec<SystemPlan>,
}

impl VariantPlan {
    /// The bytes that measuring the costliest list takes, with so many conditions.
    pub(crate) fn metrics_memory(&self, conditions: usize) -> u64 {
        let data = &self.data;
        let utterances = data.train.listing.items.len() + data.test.listing.items.len();
        let mut most = 0;
        for (planned, trials) in data.trial_lists() {
            let conditions = trials.targets.is_some().then_some(conditions);
            let cost = Cost::metrics(planned.trials.len, conditions, utterances).with_trials(data.listed_trials());
            most = most.max(cost.memory(1));
        }
        most
    }
}

/// A `features` or `import` stage.
pub(crate) struct Reading {
    pub dataset: Arc<Dataset>,
    pub output: Output,
    pub features: ivlab_features::Settings,
}

pub(crate) struct SystemPlan {
    pub name: String,
    /// One, or those of a fusion.
    pub members: Vec<MemberPlan>,
    /// That of its model.
    pub calibration: Option<CalibrationPlan>,
    /// One for each of the variant's test lists.
    pub lists: Vec<ScoredList>,
    /// The scores for identification.
    pub gallery: Option<ScoredTrials>,
}

pub(crate) struct ScoredList {
    pub scored: ScoredTrials,
    /// The model's, unless each list has its own.
    pub calibration: Option<CalibrationPlan>,
}

#[derive(Clone)]
pub(crate) struct CalibrationPlan {
    pub output: Output,
    /// How many speakers it is fitted on.
    pub speakers: usize,
    /// The name of the condition of each of its sets of trials.
    pub conditions: Vec<String>,
}

pub(crate) struct MemberPlan {
    pub name: String,
    pub front_end: FrontEndPlan,
    /// The memory that its embedder holds.
    pub embedder_bytes: f64,
    pub backend: Output,
}

impl SystemPlan {
    /// The bytes that gathering its `model.h5` takes.
    pub(crate) fn model_memory(&self) -> u64 {
        let mut bytes = 0.0;
        for (number, member) in self.members.iter().enumerate() {
            if !self.members[..number].iter().any(|earlier| earlier.front_end == member.front_end) {
                bytes += member.embedder_bytes;
            }
        }
        Cost::model(bytes).memory(1)
    }
}

/// The way from a recording to its embedding.
#[derive(Clone, PartialEq)]
pub(crate) struct FrontEndPlan {
    pub settings: FrontEndSettings,
    pub embedder: EmbedderPlan,
}
