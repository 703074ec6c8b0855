//! Which of a front end's settings have an effect.

use ivlab_corpus::Input;
use ivlab_features::Normalization;
use ivlab_gmm::CovarianceKind;

use super::schema::{FrontEnd, Recipe, System};

impl Recipe {
    /// A system's front end. Settings that cannot matter are at fixed values, so that they change no cache key.
    pub(crate) fn effective_front_end(&self, system: &System) -> FrontEnd {
        let mut front_end = self.front_end(system.front_end.as_deref());
        if self.input_of(system) != Input::Audio && !self.data.static_features {
            front_end.features = for_finished_frames(&front_end.features);
        }
        if front_end.ubm.covariance == CovarianceKind::Diagonal {
            let defaults = ivlab_gmm::Settings::default();
            front_end.ubm.full_iterations = defaults.full_iterations;
            front_end.ubm.preselect = defaults.preselect;
        }
        if !front_end.ubm.has_shortlists() {
            front_end.ubm.shortlist_passes = ivlab_gmm::Settings::default().shortlist_passes;
        }
        front_end
    }

    /// Whether the recipe changes feature settings that [`Recipe::effective_front_end`] then ignores.
    pub(crate) fn ignores_feature_settings(&self) -> bool {
        self.enabled_systems().any(|(_, system)| {
            let written = self.front_end(system.front_end.as_deref()).features;
            let effective = self.effective_front_end(system).features;
            let mut untouched = ivlab_features::Settings::default();
            untouched.frame_shift_ms = effective.frame_shift_ms;
            written != effective && written != untouched
        })
    }
}

/// Settings that leave imported frames as they are. The frame shift stays, because it gives their duration.
fn for_finished_frames(written: &ivlab_features::Settings) -> ivlab_features::Settings {
    let mut features = ivlab_features::Settings::default();
    features.frame_shift_ms = written.frame_shift_ms;
    features.deltas = 0;
    features.normalization = Normalization::None;
    features.vad.enabled = false;
    features
}
