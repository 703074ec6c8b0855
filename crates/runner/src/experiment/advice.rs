//! Warnings about a recipe that can run, but may not do what its author meant.

use std::path::Path;

use indexmap::IndexMap;
use ivlab_corpus::{Input, Problem, Severity};
use ivlab_gmm::CovarianceKind;
use ivlab_math::packed;
use ivlab_system::Measure;
use ivlab_system::internal::TrainedModel;

use crate::cache::Cache;
use crate::graph::{Role, VariantPlan};
use crate::recipe::{CorpusFacts, FrontEnd, Recipe, Study, Variant};

/// With fewer speakers, a calibration depends much on who they happen to be.
pub(crate) const FEW_CALIBRATION_SPEAKERS: usize = 20;

/// A Gaussian wants a frame for each of its parameters, and so many for each dimension of an extractor.
const FRAMES_PER_DIMENSION: usize = 5;

fn warning(message: impl Into<String>) -> Problem {
    Problem::new(Severity::Warning, message)
}

pub(super) fn for_variant(plan: &VariantPlan, recipe: &Recipe) -> Vec<Problem> {
    let mut problems = Vec::new();
    if recipe.data.input == Input::Features && recipe.ignores_feature_settings() {
        problems.push(warning(
            "feats.scp is used as it is, so the recipe's [features] have no effect\n  \
             help: if it holds static features, `--set data.static_features=true` applies VAD, deltas and normalisation",
        ));
    }
    problems.extend(on_ignored_vad_scp(plan, recipe));
    problems.extend(on_calibration(plan));
    problems.extend(on_durations(plan, recipe));
    for system in &plan.systems {
        if recipe.diarizes() && system.diarization.is_none() {
            problems.push(warning(format!(
                "`{}` does not diarize\n  help: only a Gaussian PLDA can, or a fusion that has one",
                system.name
            )));
        }
        if recipe.systems[&system.name].is_choice() && system.calibration.is_none() {
            problems.push(warning(format!(
                "there are too few speakers to choose or calibrate, so `{}` is `{}` as it is\n  \
                 help: add speakers, each with several recordings, to reach at least {FEW_CALIBRATION_SPEAKERS}",
                system.name, system.members[0].name
            )));
        }
    }
    problems
}

/// `lengths` are the frames of speech in each training recording, and in each of their copies.
pub(super) fn on_model_sizes(plan: &VariantPlan, recipe: &Recipe, mut lengths: Vec<usize>) -> Vec<Problem> {
    lengths.sort_unstable();
    let frames: usize = lengths.iter().sum();
    let mut problems = Vec::new();
    for member in plan.systems.iter().flat_map(|system| &system.members) {
        let system = &recipe.systems[&member.name];
        let Some(embedder) = member.model.as_ref().map(|model| &model.front_end.embedder) else { continue };
        if embedder.models.is_empty() {
            continue;
        }
        let FrontEnd { ubm, ivector, .. } = recipe.front_end(system.front_end.as_deref());
        let dim = embedder.frame_dim;
        let covariance = if ubm.covariance == CovarianceKind::Full { packed::len(dim) } else { dim };
        // The frames that each model trains on, and those that it wants for a Gaussian.
        let mut models = vec![(frames / ubm.subsample, dim + covariance)];
        if embedder.models.keys().any(|&model| model != TrainedModel::Ubm) {
            let longest = lengths.iter().rev().take(ivector.longest.unwrap_or(usize::MAX));
            models.push((longest.sum(), FRAMES_PER_DIMENSION * ivector.dim));
        }
        if let Some((used, wanted)) = models.into_iter().find(|&(used, wanted)| used / ubm.components < wanted) {
            let per_component = used / ubm.components;
            problems.push(warning(format!(
                "the model is too large for its data: each of {} Gaussians has {per_component} frames of training \
                 speech, and needs about {wanted}\n  \
                 help: a smaller one is probably more accurate; lower `ubm.components` or `ivector.dim`, \
                 use diagonal covariances, or train on more speech",
                ubm.components
            )));
        }
    }
    problems
}

fn on_ignored_vad_scp(plan: &VariantPlan, recipe: &Recipe) -> Option<Problem> {
    if recipe.data.input == Input::Embeddings {
        return None;
    }
    let ignoring = plan.data.datasets().filter(|dataset| dataset.has_vad_scp() && !dataset.uses_vad_scp);
    let paths: Vec<String> =
        ignoring.map(|dataset| dataset.folder.path.join("vad.scp").display().to_string()).collect();
    let message = format!(
        "vad.scp is ignored, so the recipe decides which frames are speech\n  {}\n  \
         help: use it with `--set data.use_vad_scp=true`; a folder that Kaldi augmented needs it, or noise counts as speech",
        paths.join("\n  ")
    );
    (!paths.is_empty()).then(|| warning(message))
}

fn on_calibration(plan: &VariantPlan) -> Option<Problem> {
    let speakers = plan.systems.iter().find_map(|system| system.calibration.as_ref())?.speakers;
    let remedy = match plan.data.labeled_dev() {
        Some(_) => "add speakers to dev/",
        None => "add training speakers or a dev/ folder, or raise `calibration.folds`",
    };
    let message = format!(
        "the calibration is fitted on only {speakers} speakers, so its likelihood ratios may be far off for others\n  \
         help: {remedy}, to reach at least {FEW_CALIBRATION_SPEAKERS}"
    );
    (speakers < FEW_CALIBRATION_SPEAKERS).then(|| warning(message))
}

/// A calibration that follows the durations of embeddings needs them on both sides: where it is fitted, and in the tests.
fn on_durations(plan: &VariantPlan, recipe: &Recipe) -> Option<Problem> {
    let imports = plan.readings.iter().filter(|reading| reading.input == Input::Embeddings);
    let fitted_on = if plan.data.labeled_dev().is_some() { Role::Dev } else { Role::Train };
    let used = imports
        .map(|reading| &reading.dataset)
        .filter(|dataset| [fitted_on, Role::Enroll, Role::Test].contains(&dataset.role));
    let (with, without): (Vec<_>, Vec<_>) = used.partition(|dataset| dataset.folder.utterances[0].seconds.is_some());
    let message = format!(
        "the embeddings of {} have durations and those of {} have none, so the calibration cannot follow them\n  \
         help: give both a utt2dur",
        with.first()?.role,
        without.first()?.role
    );
    (recipe.calibrates() && recipe.calibration.measures.contains(&Measure::Duration)).then(|| warning(message))
}

pub(super) fn on_outputs_in_cache(out: &Path, cache: &Cache) -> Option<Problem> {
    let message = format!(
        "{} is inside the cache, which backup programs skip\n  help: give `--out` and `--cache` separate folders",
        out.display()
    );
    std::path::absolute(out).is_ok_and(|out| out.starts_with(cache.root())).then(|| warning(message))
}

/// One warning for each reason why keys that the user chose have no effect. A key that matters in any of the variants
/// that have it is not listed.
pub(super) fn on_ignored_keys<'a>(
    study: &Study,
    variants: impl Iterator<Item = (&'a Variant, &'a VariantPlan)>,
) -> Vec<Problem> {
    let mut reasons = IndexMap::new();
    for (variant, plan) in variants {
        let facts = CorpusFacts {
            has_dev: plan.data.labeled_dev().is_some(),
            has_dev_trials: plan.data.corpus.all_dev_trials().any(|list| list.targets.is_some()),
            has_enroll: plan.data.enroll.is_some(),
            has_vad_scp: plan.data.datasets().any(|dataset| dataset.has_vad_scp()),
            tunes: plan.data.can_tune(&variant.recipe),
        };
        for key in study.chosen_keys(variant) {
            let reason = variant.recipe.why_ignored(&key.path, facts);
            let known = reasons.entry(key).or_insert(reason);
            if reason.is_none() {
                *known = None;
            }
        }
    }
    let mut lines_by_reason: IndexMap<&str, Vec<String>> = IndexMap::new();
    for (key, reason) in &reasons {
        if let Some(reason) = reason {
            lines_by_reason.entry(reason).or_default().push(format!(
                "`{}`  {}",
                key.path.join("."),
                study.place_of(key)
            ));
        }
    }
    let mut problems = Vec::new();
    for (reason, lines) in lines_by_reason {
        let subject = if lines.len() == 1 { "a key has" } else { "some keys have" };
        let help = "remove them; variants that differ only in such keys give the same results";
        problems
            .push(warning(format!("{subject} no effect, because {reason}\n  {}\n  help: {help}", lines.join("\n  "))));
    }
    problems
}
