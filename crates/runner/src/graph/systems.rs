//! The stages from embeddings to scores: back ends and trials.

use std::collections::HashSet;
use std::sync::Arc;

use ivlab_scoring::Transform;
use ivlab_system::SystemSettings;

use super::builder::Builder;
use super::corpora::Data;
use super::cost::Cost;
use super::front_end::{Selection, TrainedFrontEnd};
use super::nodes::Graph;
use super::plans::{MemberPlan, ScoredList, SystemPlan, VariantPlan};
use super::protocol::{TrainingSet, TrialPlan};
use crate::cache::Output;
use crate::recipe::{AtKey, Invalid, System, Variant};
use crate::stages::{Backend, ScoredTrials, Scores, Workspace};

/// A list of trials is not split into groups smaller than this.
const LEAST_TRIALS_PER_GROUP: usize = 2000;
/// The same with frames or uncertainties, as each group then spends long on preparing its enrolled speakers again.
const LEAST_COSTLY_TRIALS_PER_GROUP: usize = 100_000;

/// Adds a variant's stages to the graph, refusing settings that its data cannot support.
pub(crate) fn build_variant(
    graph: &mut Graph,
    workspace: &Workspace,
    variant: &Variant,
    data: &Arc<Data>,
) -> Result<VariantPlan, Invalid> {
    let recipe = &variant.recipe;
    if let Some(wanted) = recipe.data.train_speakers {
        let speakers: HashSet<&String> = data.train.folder.utterances.iter().map(|one| &one.speaker).collect();
        let too_many = format!(
            "train/ has only {} speakers\n  help: ask for fewer, or remove the key to use them all",
            speakers.len()
        );
        Invalid::unless(wanted <= speakers.len(), &["data", "train_speakers"], too_many)?;
    }
    let mut builder = Builder::new(graph, workspace, variant, data);
    let training = TrainingSet::new(&data.train, recipe);
    let mut systems = Vec::new();
    for (name, system) in recipe.enabled_systems() {
        systems.push(builder.system(name, system, &training)?);
    }
    Ok(builder.finish(systems))
}

/// A plan that reads a variant's recordings, and trains nothing.
pub(crate) fn build_readings(
    graph: &mut Graph,
    workspace: &Workspace,
    variant: &Variant,
    data: &Arc<Data>,
) -> VariantPlan {
    let mut builder = Builder::new(graph, workspace, variant, data);
    let front_end = builder.untrained_front_end(&System::default());
    for dataset in [&data.train, &data.test].into_iter().chain(&data.enroll).chain(&data.dev) {
        builder.reading(&front_end, dataset);
    }
    builder.finish(Vec::new())
}

/// A system with its own back end, trained on one set of speakers.
pub(super) struct TrainedSystem {
    pub name: String,
    label: String,
    front_end: TrainedFrontEnd,
    backend: Output,
    scores_frames: bool,
    /// The most recordings in its cohort.
    cohort: usize,
}

/// Trials with the recordings of their two sides.
pub(super) struct TrialsToScore<'a> {
    pub trials: &'a TrialPlan,
    pub enroll: &'a Selection,
    pub test: &'a Selection,
}

impl Builder<'_> {
    fn system(&mut self, name: &str, system: &System, training: &TrainingSet) -> Result<SystemPlan, Invalid> {
        let data = self.data;
        let names = match system.fused() {
            Some(names) => names.to_vec(),
            None => vec![name.to_owned()],
        };
        let members = self.train_all(&names, training)?;

        let calibrations = system.is_calibrated().then(|| self.calibrate(name, &members, training)).transpose()?;

        let mut lists = Vec::new();
        for planned in &data.trials {
            let scored = self.score_test(&members, &planned.trials, planned.enroll.as_deref(), planned.test.as_deref());
            let calibration = calibrations.as_ref().map(|all| all.of_lists[planned.list].clone());
            lists.push(ScoredList { scored, calibration });
        }
        let gallery = data.gallery.as_ref().map(|gallery| self.score_test(&members, &gallery.trials, None, None));
        let calibration = calibrations.map(|all| all.of_model);
        let plan = |member: TrainedSystem| MemberPlan {
            name: member.name,
            front_end: member.front_end.plan(),
            embedder_bytes: member.front_end.embedder_bytes(&data.train),
            backend: member.backend,
        };
        let members = members.into_iter().map(plan).collect();
        Ok(SystemPlan { name: name.into(), members, calibration, lists, gallery })
    }

    pub(super) fn train_all(
        &mut self,
        names: &[String],
        training: &TrainingSet,
    ) -> Result<Vec<TrainedSystem>, Invalid> {
        names.iter().map(|name| self.train(name, training)).collect()
    }

    fn train(&mut self, name: &str, training: &TrainingSet) -> Result<TrainedSystem, Invalid> {
        let at = |key| ["systems", name, key];
        let system = &self.recipe.systems[name];
        let table = system.backend.as_ref().ok_or("it is missing").at(&at("backend"))?;
        let backend = table.backend().at(&at("backend"))?;
        let scores_frames = backend.scores_frames();
        let of_front_end = &training.only(self.recipe.effective_front_end(system).train_on.as_deref());
        let training = &of_front_end.only(system.train_on.as_deref());
        let front_end = self.train_front_end(system, scores_frames, of_front_end)?;
        let ubm = scores_frames.then(|| self.ubm(&front_end, of_front_end));

        let speakers = training.speaker_count();
        let mut settings = system.settings();
        if training.is_fold() {
            narrow_lda(&mut settings, speakers);
        }
        let transformed_dim =
            ivlab_scoring::check_transforms(&settings.transforms, front_end.dim, speakers).at(&at("transforms"))?;
        if let Err(error) = backend.check_size(transformed_dim, speakers) {
            let error =
                if training.is_fold() { error.context("with speakers held out for calibration") } else { error };
            return Err(Invalid::new(&at("backend"), error));
        }

        let mut adaptation = None;
        if let Some(dataset) = &self.data.adaptation
            && settings.transforms.iter().any(Transform::needs_adaptation)
        {
            adaptation = Some(self.embeddings(&front_end, &self.select_all(dataset)));
        }
        let recordings = training.labeled.len();
        let cohort = settings.normalization.as_ref().map_or(0, |normalization| normalization.cohort.min(recordings));
        let cost = if scores_frames {
            Cost::scores(0, 0, front_end.sizes(&self.data.train).scoring_frames())
        } else {
            Cost::backend(of_front_end.labeled.len(), front_end.dim)
        };
        let task = Backend {
            backend: table.clone(),
            system: settings,
            recordings: self.training_embeddings(&front_end, of_front_end),
            labels: self.workspace.payloads.add(training.labeled.clone()),
            dim: front_end.dim,
            adaptation,
            ubm,
            seed: self.recipe.seed,
        };
        // Only the recordings of trials get an uncertainty. Training does not use it.
        let front_end = if backend.uses_uncertainty() { front_end.with_uncertainty() } else { front_end };
        let label = format!("{name}{}", training.label_suffix());
        let backend = self.add(task, &label, cost);
        Ok(TrainedSystem { name: name.to_owned(), label, front_end, backend, scores_frames, cohort })
    }

    /// Scores trials of the test folder, with a simulation on either side or on none.
    fn score_test(
        &mut self,
        members: &[TrainedSystem],
        trials: &TrialPlan,
        on_enroll: Option<&str>,
        on_test: Option<&str>,
    ) -> ScoredTrials {
        let data = self.data;
        let enroll = &self.select_all(data.under(data.enrollment(), on_enroll));
        let test = &self.select_all(data.under(&data.test, on_test)).cut_to(self.recipe.data.test_seconds);
        self.score_all(members, &TrialsToScore { trials, enroll, test })
    }

    pub(super) fn score_all(&mut self, members: &[TrainedSystem], to_score: &TrialsToScore<'_>) -> ScoredTrials {
        let trials = to_score.trials.set.clone();
        let mut scored = ScoredTrials { trials, scores: Vec::new(), enroll: Vec::new(), test: Vec::new() };
        for member in members {
            self.score(member, to_score, &mut scored);
        }
        scored
    }

    /// Adds one system to `scored`.
    fn score(&mut self, system: &TrainedSystem, to_score: &TrialsToScore<'_>, scored: &mut ScoredTrials) {
        let TrialsToScore { trials, enroll, test } = to_score;
        let is_costly = system.scores_frames || system.front_end.has_uncertainty;
        let least = if is_costly { LEAST_COSTLY_TRIALS_PER_GROUP } else { LEAST_TRIALS_PER_GROUP };
        let task = Scores {
            system: system.backend.clone(),
            enroll: self.embeddings(&system.front_end, enroll),
            test: self.embeddings(&system.front_end, test),
            trials: trials.set.clone(),
            groups: self.recipe.groups.min(trials.len / least).max(1),
        };
        scored.enroll.push(task.enroll.clone());
        scored.test.push(task.test.clone());
        let sizes = system.front_end.sizes(&test.dataset);
        let held =
            if system.scores_frames { sizes.scoring_frames() } else { sizes.scoring_vectors(system.front_end.dim) };
        let label = match &trials.label {
            Some(list) => format!("{}, {list}", system.label),
            None => system.label.clone(),
        };
        let mut cost = Cost::scores(trials.len, system.cohort * trials.len, held);
        let uncertainties = system.front_end.uncertainty_bytes(enroll) + system.front_end.uncertainty_bytes(test);
        cost = cost.scoring_uncertainties(uncertainties);
        if system.scores_frames {
            cost = cost.with_frames(system.front_end.sizes(&enroll.dataset), sizes);
        }
        scored.scores.push(self.add(task, &label, cost));
    }
}

/// A fold has fewer speakers, and so fewer directions for LDA to find.
fn narrow_lda(settings: &mut SystemSettings, speakers: usize) {
    for transform in &mut settings.transforms {
        if let Transform::Lda(lda) = transform {
            lda.dim = lda.dim.map(|dim| dim.min(speakers.saturating_sub(1)));
        }
    }
}
