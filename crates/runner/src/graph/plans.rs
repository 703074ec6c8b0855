//! Where a variant's results will be, once its stages have run.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use ivlab_corpus::Input;
use ivlab_system::FrontEndSettings;

use super::corpora::Data;
use super::cost::Cost;
use super::dataset::Dataset;
use crate::cache::{Output, Payload};
use crate::stages::{EmbedderPlan, Embeddings, ScoredTrials, TrialSet, VbxSettings};

pub(crate) struct VariantPlan {
    pub data: Arc<Data>,
    pub nodes: BTreeSet<usize>,
    /// The stages that read users' recordings. They run first, so that bad ones are found before any training.
    pub readings: Vec<Reading>,
    pub systems: Vec<SystemPlan>,
    /// One utterance of each training speaker, by its place in the training folder.
    pub training_speakers: Vec<u32>,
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

/// The stages that give one folder's embeddings.
pub(crate) struct EmbeddingsPlan {
    pub nodes: BTreeSet<usize>,
    pub embeddings: Embeddings,
    /// The rows that the system takes.
    pub rows: Vec<u32>,
    pub dim: usize,
}

/// A `features` or `import` stage.
pub(crate) struct Reading {
    pub dataset: Arc<Dataset>,
    pub output: Output,
    pub input: Input,
    pub features: ivlab_features::Settings,
}

pub(crate) struct SystemPlan {
    pub name: String,
    /// One, or those of a fusion or a choice.
    pub members: Vec<MemberPlan>,
    /// That of its model.
    pub calibration: Option<CalibrationPlan>,
    /// One for each of the variant's test lists.
    pub lists: Vec<ScoredList>,
    /// The scores for identification.
    pub gallery: Option<ScoredTrials>,
    pub diarization: Option<DiarizationPlan>,
}

pub(crate) struct DiarizationPlan {
    /// The `windows` stage of the test conversations, which has their references.
    pub windows: Output,
    pub settings: VbxSettings,
    pub turns: Output,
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
    pub sets: Vec<PlannedSet>,
}

/// What is needed to name the trials of one of a calibration's sets.
#[derive(Clone)]
pub(crate) struct PlannedSet {
    pub condition: String,
    pub trials: Payload<TrialSet>,
    pub enroll: Arc<Dataset>,
    pub test: Arc<Dataset>,
}

pub(crate) struct MemberPlan {
    pub name: String,
    /// `None` for a system of score files.
    pub model: Option<MemberModel>,
}

pub(crate) struct MemberModel {
    pub front_end: FrontEndPlan,
    /// The memory that its embedder holds.
    pub embedder_bytes: f64,
    pub backend: Output,
}

impl SystemPlan {
    /// The bytes that gathering its `model.h5` takes.
    pub(crate) fn model_memory(&self) -> u64 {
        let mut bytes = 0.0;
        let members: Vec<&MemberModel> = self.members.iter().filter_map(|member| member.model.as_ref()).collect();
        for (number, member) in members.iter().enumerate() {
            if !members[..number].iter().any(|earlier| earlier.front_end == member.front_end) {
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
    /// The embeddings that it takes in place of the corpus's recordings.
    pub imported: Option<PathBuf>,
}
