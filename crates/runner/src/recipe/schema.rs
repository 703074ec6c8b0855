//! Every key of a recipe that is not a stage crate's own. `docs/recipes.md` describes them for users.

use std::path::PathBuf;

use indexmap::IndexMap;
use ivlab_audio::simulation::Simulation;
use ivlab_audio::{Channel, Decoder};
use ivlab_corpus::{Input, demo};
use ivlab_eval::results::ReportSettings;
use ivlab_scoring::{NormKind, Normalization, Transform};
use ivlab_system::internal::EmbedderKind;
use ivlab_system::{Adaptation, BackendSettings, Enrollment, Measure, ScoreFiles, SystemSettings};
use serde::{Deserialize, Serialize};

use super::{Conversations, Tune};

/// One variant's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Recipe {
    pub description: String,
    pub seed: u64,
    /// Further seeds with which every variant is repeated.
    pub seeds: Vec<u64>,
    /// Empty means the first system.
    pub primary: String,
    /// G, the most groups into which a stage's work is split. It fixes the order of sums, so it is part of a result.
    pub groups: usize,
    pub tasks: Vec<Goal>,
    /// `gender`, a measure such as `duration`, or the name of a `utt2*` or `spk2*` table.
    pub conditions: Vec<String>,
    pub data: Data,
    /// Recording conditions, by the names under which training, calibration and testing use them.
    pub simulations: IndexMap<String, Simulation>,
    pub augment: Augment,
    pub features: ivlab_features::Settings,
    pub ubm: ivlab_gmm::Settings,
    pub ivector: ivlab_ivector::Settings,
    /// Further front ends, each as its changes to the three tables above.
    pub front_ends: IndexMap<String, toml::Table>,
    pub systems: IndexMap<String, System>,
    pub calibration: Calibration,
    pub identification: Identification,
    pub diarization: ivlab_diarization::Settings,
    pub tune: Tune,
    pub conversations: Conversations,
    pub metrics: ivlab_eval::Settings,
    pub report: ReportSettings,
    pub sweep: toml::Table,
    pub ablations: IndexMap<String, toml::Table>,
    /// The fingerprint of the one corpus for which `expect` holds; without it, `expect` holds for any.
    pub expect_corpus: Option<String>,
    pub expect: toml::Table,
    /// Accepted so that a mistyped `extends` finds its nearest key. Loading consumes it.
    #[serde(skip_serializing)]
    pub extends: Option<String>,
    /// `front_ends` with every value filled in.
    #[serde(skip)]
    pub resolved_front_ends: IndexMap<String, FrontEnd>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            description: String::new(),
            seed: 1,
            seeds: Vec::new(),
            primary: String::new(),
            groups: 8,
            tasks: vec![Goal::Verification],
            conditions: Vec::new(),
            data: Data::default(),
            simulations: IndexMap::new(),
            augment: Augment::default(),
            features: Default::default(),
            ubm: Default::default(),
            ivector: Default::default(),
            front_ends: IndexMap::new(),
            systems: IndexMap::new(),
            calibration: Calibration::default(),
            identification: Identification::default(),
            diarization: Default::default(),
            tune: Tune::default(),
            conversations: Conversations::default(),
            metrics: Default::default(),
            report: ReportSettings::default(),
            sweep: toml::Table::new(),
            ablations: IndexMap::new(),
            expect_corpus: None,
            expect: toml::Table::new(),
            extends: None,
            resolved_front_ends: IndexMap::new(),
        }
    }
}

impl Recipe {
    pub(crate) fn enabled_systems(&self) -> impl Iterator<Item = (&String, &System)> {
        self.systems.iter().filter(|(_, system)| system.enabled)
    }

    pub(crate) fn calibrates(&self) -> bool {
        self.enabled_systems().any(|(_, system)| system.is_calibrated())
    }

    /// A named front end, or the recipe's own. Names are checked by validation.
    pub(crate) fn front_end(&self, name: Option<&str>) -> FrontEnd {
        match name {
            Some(name) => self.resolved_front_ends[name].clone(),
            None => FrontEnd {
                features: self.features.clone(),
                ubm: self.ubm.clone(),
                ivector: self.ivector.clone(),
                train_on: None,
                model: None,
                system: None,
                embeddings: None,
            },
        }
    }

    /// The systems whose scores make up those of the system `name`: those that it combines, or else itself.
    /// A choice passes over those that are switched off.
    pub(crate) fn members_of<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let Some(names) = self.systems[name].combined() else { return vec![name] };
        let is_enabled = |name: &&String| self.systems.get(*name).is_some_and(|system| system.enabled);
        names.iter().filter(is_enabled).map(String::as_str).collect()
    }

    /// What a system's front end starts from.
    pub(crate) fn input_of(&self, system: &System) -> Input {
        let is_imported = self.front_end(system.front_end.as_deref()).embeddings.is_some();
        if is_imported { Input::Embeddings } else { self.data.input }
    }
}

/// What a run measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Goal {
    Verification,
    Identification,
    Diarization,
}

/// What to do with something that cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Policy {
    Error,
    Skip,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Data {
    pub input: Input,
    pub root: Option<PathBuf>,
    pub channel: Option<Channel>,
    pub decoder: Decoder,
    /// Whether a folder's `vad.scp` says which frames are speech, in place of the recipe's VAD.
    pub use_vad_scp: bool,
    /// Whether `feats.scp` holds static features, to which the recipe's VAD, deltas and normalisation still apply.
    pub static_features: bool,
    pub missing_trials: Policy,
    pub unusable_training: Policy,
    /// The training folder, if it is not `train`.
    pub train: Option<PathBuf>,
    /// A folder from the test domain, for the transforms and the PLDAs that adapt to it.
    pub adaptation: Option<PathBuf>,
    /// The folder from which the cohorts of score normalisation are drawn, if not from the training folder.
    pub cohort: Option<PathBuf>,
    pub train_speakers: Option<usize>,
    /// The share of each training speaker's recordings that is used.
    pub train_fraction: f64,
    /// Test recordings are cut after this much speech.
    pub test_seconds: Option<f64>,
    pub trials: IndexMap<String, PathBuf>,
    /// Each trial list is scored under each of these. See [`TrialCondition`](super::TrialCondition).
    pub test_conditions: Vec<String>,
    /// Voices to generate when no corpus is given.
    pub synthetic: Option<demo::Settings>,
}

impl Default for Data {
    fn default() -> Self {
        Self {
            input: Input::default(),
            root: None,
            channel: None,
            decoder: Decoder::BuiltIn,
            use_vad_scp: false,
            static_features: false,
            missing_trials: Policy::Error,
            unusable_training: Policy::Skip,
            train: None,
            adaptation: None,
            cohort: None,
            train_speakers: None,
            train_fraction: 1.0,
            test_seconds: None,
            trials: IndexMap::new(),
            test_conditions: Vec::new(),
            synthetic: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Augment {
    /// Each speed gives every training speaker a copy that counts as a new speaker.
    pub speeds: Vec<f64>,
    /// The seeded share of recordings that is copied at each speed.
    pub fraction: f64,
    /// Each gives every training recording, at every speed, a copy of the same speaker under that condition.
    pub simulations: Vec<String>,
    /// The seeded share of recordings that is copied under each simulation.
    pub simulation_fraction: f64,
}

impl Default for Augment {
    fn default() -> Self {
        Self { speeds: Vec::new(), fraction: 1.0, simulations: Vec::new(), simulation_fraction: 1.0 }
    }
}

/// The stages from audio to an i-vector, or what takes their place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FrontEnd {
    pub features: ivlab_features::Settings,
    pub ubm: ivlab_gmm::Settings,
    pub ivector: ivlab_ivector::Settings,
    /// The simulations whose copies train it, with `clean` for the rest. Without it, all do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub train_on: Option<Vec<String>>,
    /// A `model.h5` whose trained front end is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<PathBuf>,
    /// The member of that model whose front end it is, if not the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// A corpus or an archive that has an embedding of each recording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub embeddings: Option<PathBuf>,
}

impl FrontEnd {
    /// Whether it comes from elsewhere, and is not trained here.
    pub(crate) fn is_given(&self) -> bool {
        self.model.is_some() || self.embeddings.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct System {
    /// `false` switches off a system of the recipe that this one extends.
    pub enabled: bool,
    pub front_end: Option<String>,
    pub embedding: EmbedderKind,
    /// MAP's relevance factor for a supervector.
    pub supervector_relevance: f64,
    pub ppca: ivlab_ivector::ppca::Settings,
    /// The simulations whose copies train its transforms and back end. Without it, those of its front end do.
    pub train_on: Option<Vec<String>>,
    /// Its transforms and back end train on pieces of the recordings that have so many seconds of speech.
    pub crop_seconds: Option<f64>,
    pub transforms: Vec<Transform>,
    pub enrollment: Enrollment,
    pub calibrate: bool,
    pub backend: Option<BackendSettings>,
    pub normalization: Option<Normalization>,
    /// How its PLDA is adapted to `data.adaptation`.
    pub adaptation: Adaptation,
}

impl Default for System {
    fn default() -> Self {
        Self {
            enabled: true,
            front_end: None,
            embedding: EmbedderKind::Ivector,
            supervector_relevance: 16.0,
            ppca: Default::default(),
            train_on: None,
            crop_seconds: None,
            transforms: Vec::new(),
            enrollment: Enrollment::default(),
            calibrate: false,
            backend: None,
            normalization: None,
            adaptation: Adaptation::default(),
        }
    }
}

impl System {
    /// The systems that this one fuses, or chooses among.
    pub(crate) fn combined(&self) -> Option<&[String]> {
        match &self.backend {
            Some(BackendSettings::Fusion(fusion)) => Some(&fusion.systems),
            Some(BackendSettings::Choice(choice)) => Some(&choice.systems),
            _ => None,
        }
    }

    pub(crate) fn is_choice(&self) -> bool {
        matches!(self.backend, Some(BackendSettings::Choice(_)))
    }

    pub(crate) fn score_files(&self) -> Option<&ScoreFiles> {
        match &self.backend {
            Some(BackendSettings::Scores(files)) => Some(files),
            _ => None,
        }
    }

    /// Whether it has a front end and a back end of its own.
    pub(crate) fn is_trained(&self) -> bool {
        self.combined().is_none() && self.score_files().is_none()
    }

    pub(crate) fn is_calibrated(&self) -> bool {
        self.calibrate || self.combined().is_some()
    }

    /// Whether it needs the recordings of `data.adaptation`.
    pub(crate) fn adapts(&self) -> bool {
        !self.adaptation.is_none() || self.transforms.iter().any(Transform::needs_adaptation)
    }

    pub(crate) fn settings(&self) -> SystemSettings {
        let mut settings = SystemSettings::new(self.transforms.clone());
        settings.enrollment = self.enrollment;
        settings.normalization = self.normalization.clone().filter(|settings| settings.kind != NormKind::None);
        settings
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Calibration {
    /// The target prior that weights the logistic regression.
    pub prior: f64,
    /// Without `dev/`, the share of training speakers held out of a second training of every stage.
    pub held_out: f64,
    /// How many such trainings, each with other speakers held out.
    pub folds: usize,
    /// Whether generated non-target trials pair speakers of one gender, where `spk2gender` gives it.
    pub same_gender: bool,
    /// The trials are made under each of these. See [`TrialCondition`](super::TrialCondition).
    pub conditions: Vec<String>,
    /// The measures of a trial's two sides that the weights follow.
    pub measures: Vec<Measure>,
    /// Each generated trial has one of these numbers of enrolment recordings. With several, the weights follow it.
    pub enroll_recordings: Vec<usize>,
    /// Whether likelihood ratios are kept within what the calibration trials support.
    pub bound: bool,
    /// Whether each test list is calibrated on the list of `dev/trials/` that has its name.
    pub per_list: bool,
}

impl Default for Calibration {
    fn default() -> Self {
        Self {
            prior: 0.5,
            held_out: 0.25,
            folds: 2,
            same_gender: true,
            conditions: Vec::new(),
            measures: Vec::new(),
            enroll_recordings: vec![1],
            bound: false,
            per_list: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Identification {
    pub false_alarm_rate: f64,
    /// Without `enroll/`, the share of test speakers who are enrolled; the rest are the open set's strangers.
    pub enrolled_fraction: f64,
    /// Without `enroll/`, the most recordings with which a speaker is enrolled.
    pub enroll_recordings: usize,
}

impl Default for Identification {
    fn default() -> Self {
        Self { false_alarm_rate: 0.01, enrolled_fraction: 0.75, enroll_recordings: 3 }
    }
}

impl Identification {
    pub(crate) fn metrics(&self) -> ivlab_eval::identification::Settings {
        ivlab_eval::identification::Settings::new(self.false_alarm_rate)
    }
}
