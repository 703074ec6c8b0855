//! Keys that cannot matter, given the rest of the recipe and the corpus.

use ivlab_corpus::Input;
use ivlab_features::{Kind, Normalization, VadKind};
use ivlab_gmm::CovarianceKind;
use ivlab_scoring::NormKind;
use ivlab_system::AdaptationKind;
use ivlab_system::internal::{EmbedderKind, TrainedModel};

use super::schema::{Goal, Recipe, System};

const NOT_AUDIO: &str = "`data.input` is not \"audio\"";
const GIVEN: &str = "the front end comes from a `model` or from `embeddings`";
const TUNED: &str = "`[tune]` chooses its value; set the list there to `[]`";
const EMBEDDINGS: &str = "`data.input` is \"embeddings\"";

/// The keys of `[features]` that still apply to imported static features.
const KEYS_FOR_STATIC_FEATURES: [&str; 8] = [
    "vad",
    "deltas",
    "delta_window",
    "normalization",
    "normalize_variance",
    "normalization_window",
    "frame_shift_ms",
    "sample_rate",
];

/// What the corpus has, as far as that decides which keys matter.
#[derive(Clone, Copy)]
pub(crate) struct CorpusFacts {
    pub has_dev: bool,
    pub has_dev_trials: bool,
    pub has_enroll: bool,
    pub has_vad_scp: bool,
    /// Whether it has recordings on which diarization can be tuned.
    pub tunes: bool,
}

impl System {
    pub(crate) fn scores_frames(&self) -> bool {
        self.backend.as_ref().and_then(|table| table.backend().ok()).is_some_and(|backend| backend.scores_frames())
    }

    fn why_ignored(&self, path: &[&str]) -> Option<&'static str> {
        let is_adaptive = self.normalization.as_ref().is_some_and(|settings| settings.kind == NormKind::AdaptiveS);
        match path {
            ["embedding" | "supervector_relevance" | "ppca", ..] if self.scores_frames() => {
                Some("the back end scores frames")
            }
            ["crop_seconds"] if self.scores_frames() => Some("the back end scores frames"),
            ["supervector_relevance"] if self.embedding != EmbedderKind::Supervector => {
                Some("the system's `embedding` is not \"supervector\"")
            }
            ["ppca", ..] if self.embedding != EmbedderKind::Ppca => Some("the system's `embedding` is not \"ppca\""),
            ["normalization", "top"] if !is_adaptive => Some("the normalisation is not \"adaptive-s\""),
            ["adaptation", "between" | "within"] if self.adaptation.kind == AdaptationKind::None => {
                Some("the system's `adaptation` has no `kind`")
            }
            _ => None,
        }
    }
}

impl Recipe {
    /// The reason why the key at `path` has no effect, in words that follow "because".
    pub(crate) fn why_ignored(&self, path: &[String], corpus: CorpusFacts) -> Option<&'static str> {
        let path: Vec<&str> = path.iter().map(String::as_str).collect();
        let input = self.data.input;
        let systems = || self.enabled_systems().map(|(_, system)| system);
        let adapts = systems().any(System::adapts);
        let normalizes = systems().any(|system| system.settings().normalization.is_some());
        let is_given = |name: Option<&str>| self.front_end(name).is_given();
        let has_given = |name: &str| {
            self.systems.get(name).is_some_and(|system| system.enabled && is_given(system.front_end.as_deref()))
        };
        match &path[..] {
            ["front_ends", name, "model" | "system" | "embeddings"] => {
                let is_used = systems().any(|system| system.front_end.as_deref() == Some(name));
                (!is_used).then_some("no enabled system has this front end")
            }
            ["systems", name, "front_end"] if has_given(name) => None,
            ["systems", name, "embedding" | "supervector_relevance" | "ppca", ..] if has_given(name) => Some(GIVEN),
            ["features" | "ubm" | "ivector" | "front_ends", ..]
            | ["systems", _, "front_end" | "crop_seconds"]
            | ["diarization", "window" | "shift" | "longest_pause"]
            | ["conversations", "reference_speech"]
            | ["data", "static_features" | "use_vad_scp"]
                if input == Input::Embeddings =>
            {
                Some(EMBEDDINGS)
            }
            ["features" | "ubm" | "ivector", ..] => self.why_all_ignore(systems(), &path),
            ["front_ends", name, key @ ..] => {
                self.why_all_ignore(systems().filter(|system| system.front_end.as_deref() == Some(name)), key)
            }
            ["systems", name, key @ ..] => self.systems.get(*name)?.why_ignored(key),
            ["data", "channel" | "decoder"] if input != Input::Audio => Some(NOT_AUDIO),
            ["data", "static_features"] if input == Input::Audio => Some("`data.input` is \"audio\""),
            ["data", "use_vad_scp"] if !corpus.has_vad_scp => Some("no data folder has a vad.scp"),
            ["data", "adaptation"] if !adapts => {
                Some("no system has the transform `recenter` or `coral`, or an `adaptation`")
            }
            ["data", "cohort"] if !normalizes => Some("no system has a `normalization`"),
            ["data", "test_conditions"] if !self.tasks.contains(&Goal::Verification) => {
                Some("identification and diarization always use the recordings as they are")
            }
            ["augment", "fraction"] if self.augment.speeds.is_empty() => Some("`augment.speeds` is empty"),
            ["augment", "simulation_fraction"] if self.augment.simulations.is_empty() => {
                Some("`augment.simulations` is empty")
            }
            ["simulations", name, ..] if !self.used_simulations().contains(name) => Some(
                "`augment.simulations`, `calibration.conditions` and `data.test_conditions` do not name the simulation",
            ),
            ["diarization" | "tune" | "conversations", ..] if !self.diarizes() => {
                Some("`tasks` does not have \"diarization\"")
            }
            ["tune", ..] if !corpus.tunes => Some("embeddings can be tuned only on a dev/ folder with an rttm"),
            ["diarization", "fa"] if corpus.tunes && !self.tune.fa.is_empty() => Some(TUNED),
            ["diarization", "fb"] if corpus.tunes && !self.tune.fb.is_empty() => Some(TUNED),
            ["diarization", "loop_probability"] if corpus.tunes && !self.tune.loop_probability.is_empty() => {
                Some(TUNED)
            }
            ["calibration", "held_out" | "folds"] if self.diarizes() && !self.tune.is_empty() && !corpus.has_dev => {
                None
            }
            ["calibration", ..] if !self.calibrates() => Some("no system is calibrated or fused"),
            ["calibration", "held_out" | "folds"] if corpus.has_dev => Some("calibration is fitted on dev/"),
            ["calibration", "enroll_recordings"] if corpus.has_dev_trials => Some("dev/trials lists the trials"),
            ["identification", ..] if !self.tasks.contains(&Goal::Identification) => {
                Some("`tasks` does not have \"identification\"")
            }
            ["identification", "enrolled_fraction" | "enroll_recordings"] if corpus.has_enroll => {
                Some("the speakers of enroll/ are enrolled")
            }
            _ => None,
        }
    }

    /// For a key of a front end, which the given systems have.
    fn why_all_ignore<'a>(&self, systems: impl Iterator<Item = &'a System>, path: &[&str]) -> Option<&'static str> {
        let mut reason = "no enabled system has this front end";
        for system in systems.filter(|system| system.is_trained()) {
            reason = self.why_front_end_ignores(system, path)?;
        }
        Some(reason)
    }

    fn why_front_end_ignores(&self, system: &System, path: &[&str]) -> Option<&'static str> {
        let front_end = self.front_end(system.front_end.as_deref());
        let features = &front_end.features;
        let has_ivectors =
            !system.scores_frames() && system.embedding.needs().contains(&TrainedModel::TotalVariability);
        let has_window = !matches!(features.normalization, Normalization::None | Normalization::Utterance);
        match path {
            ["train_on"] => None,
            _ if front_end.is_given() => Some(GIVEN),
            ["ivector", "dim" | "longest"] if !system.scores_frames() && system.embedding == EmbedderKind::Ppca => None,
            ["ivector", ..] if !has_ivectors => Some("no system with this front end uses i-vectors"),
            ["ubm", "full_iterations" | "preselect"] if front_end.ubm.covariance == CovarianceKind::Diagonal => {
                Some("the UBM's covariances are diagonal")
            }
            ["ubm", "shortlist_passes"] if !front_end.ubm.has_shortlists() => {
                Some("a diagonal UBM has shortlists only with pruning, and from 256 components")
            }
            ["features", key, ..] if self.data.input == Input::Features && self.data.static_features => {
                (!KEYS_FOR_STATIC_FEATURES.contains(key)).then_some(NOT_AUDIO)
            }
            ["features", "vad", key] if *key != "enabled" && !features.vad.enabled => Some("the VAD is not enabled"),
            ["features", "vad", "rise"] if features.vad.kind != VadKind::Adaptive => {
                Some("the VAD is not \"adaptive\"")
            }
            ["features", "vad", "threshold" | "mean_scale"] if features.vad.kind != VadKind::Energy => {
                Some("the VAD is \"adaptive\"")
            }
            ["features", "delta_window"] if features.deltas == 0 => Some("`features.deltas` is 0"),
            ["features", "cepstra" | "lifter"] if features.kind == Kind::LogMel => Some("the features are log-mel"),
            ["features", "normalization_window"] if !has_window => Some("this normalisation has no window"),
            _ => None,
        }
    }
}
