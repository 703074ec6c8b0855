//! The stages from embeddings to scores: back ends and trials.

use std::collections::HashSet;
use std::sync::Arc;

use ivlab_corpus::Trials;
use ivlab_scoring::Transform;
use ivlab_system::{Adaptation, AdaptationKind, ScoreFiles, SystemSettings};

use super::builder::Builder;
use super::corpora::Data;
use super::cost::Cost;
use super::dataset::{Dataset, Role};
use super::front_end::{Selection, TrainedFrontEnd};
use super::nodes::Graph;
use super::plans::{EmbeddingsPlan, MemberModel, MemberPlan, ScoredList, SystemPlan, VariantPlan};
use super::protocol::{TrainingSet, TrialPlan, label_rows};
use crate::cache::Output;
use crate::recipe::{AtKey, Invalid, System, Variant};
use crate::stages::{Backend, Embeddings, GivenScores, MOST_CROPS, PldaAdaptation, ScoredTrials, Scores, Workspace};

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
            "{}/ has only {} speakers\n  help: ask for fewer, or remove the key to use them all",
            recipe.data.train.as_deref().unwrap_or("train".as_ref()).display(),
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
    Ok(builder.finish(systems, training.one_utterance_each()))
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
    builder.finish(Vec::new(), Vec::new())
}

/// A plan that gives the embeddings of `dataset` as a system on vectors takes them, with the stages of a whole run.
pub(crate) fn build_embeddings(
    graph: &mut Graph,
    workspace: &Workspace,
    variant: &Variant,
    data: &Arc<Data>,
    system: &str,
    dataset: &Arc<Dataset>,
) -> Result<EmbeddingsPlan, Invalid> {
    let recipe = &variant.recipe;
    let mut builder = Builder::new(graph, workspace, variant, data);
    let system = builder.train(system, &TrainingSet::new(&data.train, recipe))?;
    let (embeddings, rows) = if dataset.role == Role::Train {
        (system.training_embeddings, system.training_rows)
    } else {
        let seconds = recipe.data.test_seconds.filter(|_| dataset.role == Role::Test);
        let selection = builder.select_all(dataset).cut_to(seconds);
        (builder.embeddings(&system.front_end, &selection), dataset.all_rows())
    };
    let nodes = builder.finish(Vec::new(), Vec::new()).nodes;
    Ok(EmbeddingsPlan { nodes, embeddings, rows, dim: system.front_end.dim })
}

/// A system that combines no others.
pub(super) struct Member {
    name: String,
    source: ScoreSource,
}

enum ScoreSource {
    Trained(Box<TrainedSystem>),
    Files(ScoreFiles),
}

/// A system with its own back end, trained on one set of speakers.
pub(super) struct TrainedSystem {
    pub label: String,
    pub front_end: TrainedFrontEnd,
    training_embeddings: Embeddings,
    /// Those of them that its back end learns from.
    training_rows: Vec<u32>,
    pub backend: Output,
    scores_frames: bool,
    /// The most recordings in its cohort.
    cohort: usize,
}

/// Trials with the recordings of their two sides.
pub(super) struct TrialsToScore<'a> {
    pub trials: &'a TrialPlan,
    /// The user's list that has them, unless ivlab made them.
    pub list: Option<&'a Trials>,
    pub enroll: &'a Selection,
    pub test: &'a Selection,
}

impl Builder<'_> {
    fn system(&mut self, name: &str, system: &System, training: &TrainingSet) -> Result<SystemPlan, Invalid> {
        let data = self.data;
        let mut names = self.recipe.members_of(name);
        let mut is_calibrated = system.is_calibrated();
        // Without trials to choose by, nothing is significantly better than the simplest.
        if system.is_choice() && !self.has_held_out_trials(training) {
            names.truncate(1);
            is_calibrated = false;
        }
        let members = self.train_all(&names, training)?;

        let calibrations = is_calibrated.then(|| self.calibrate(name, &members, training)).transpose()?;

        let mut lists = Vec::new();
        for planned in &data.trials {
            let sides = [planned.enroll.as_deref(), planned.test.as_deref()];
            let scored = self.score_test(&members, &planned.trials, Some(&data.corpus.trials[planned.list]), sides)?;
            let calibration = calibrations.as_ref().map(|all| all.of_lists[planned.list].clone());
            lists.push(ScoredList { scored, calibration });
        }
        let gallery = data
            .gallery
            .as_ref()
            .map(|gallery| self.score_test(&members, &gallery.trials, None, [None; 2]))
            .transpose()?;
        let calibration = calibrations.map(|all| all.of_model);
        let diarization = self.diarize(name, training)?;
        let plan = |Member { name, source }| {
            let ScoreSource::Trained(system) = source else { return MemberPlan { name, model: None } };
            let embedder_bytes = system.front_end.embedder_bytes(&data.train);
            let model = MemberModel { front_end: system.front_end.plan(), embedder_bytes, backend: system.backend };
            MemberPlan { name, model: Some(model) }
        };
        let members = members.into_iter().map(plan).collect();
        Ok(SystemPlan { name: name.into(), members, calibration, lists, gallery, diarization })
    }

    pub(super) fn train_all(&mut self, names: &[&str], training: &TrainingSet) -> Result<Vec<Member>, Invalid> {
        let mut members = Vec::new();
        for &name in names {
            let source = match self.recipe.systems[name].score_files() {
                Some(files) => ScoreSource::Files(files.clone()),
                None => ScoreSource::Trained(Box::new(self.train(name, training)?)),
            };
            members.push(Member { name: name.to_owned(), source });
        }
        Ok(members)
    }

    pub(super) fn train(&mut self, name: &str, training: &TrainingSet) -> Result<TrainedSystem, Invalid> {
        let at = |key| ["systems", name, key];
        let system = &self.recipe.systems[name];
        let table = system.backend.as_ref().ok_or("it is missing").at(&at("backend"))?;
        let backend = table.backend().at(&at("backend"))?;
        let scores_frames = backend.scores_frames();
        let tables = self.recipe.effective_front_end(system);
        let training = if tables.embeddings.is_some() { &training.originals() } else { training };
        let of_front_end = &training.only(tables.train_on.as_deref());
        let training = &of_front_end.only(system.train_on.as_deref());
        let front_end = self.train_front_end(system, scores_frames, of_front_end)?;
        let ubm = scores_frames.then(|| self.ubm(&front_end, of_front_end));

        let speakers = training.speaker_count();
        let mut settings = system.settings();
        self.data.given.fill_in(&mut settings.transforms);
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
        let mut plda_adaptation = None;
        if let Some(dataset) = self.data.adaptation.as_ref().filter(|_| system.adapts()) {
            adaptation = Some(self.embeddings(&front_end, &self.select_all(dataset)));
            plda_adaptation = self.plda_adaptation(&system.adaptation, dataset).at(&at("adaptation"))?;
        }
        let mut recordings = training.labeled.len();
        let mut cohort_folder = None;
        if let Some(dataset) = self.data.cohort.as_ref().filter(|_| settings.normalization.is_some()) {
            cohort_folder = Some(self.embeddings(&front_end, &self.select_all(dataset)));
            recordings = dataset.listing.items.len();
        }
        let cohort = settings.normalization.as_ref().map_or(0, |normalization| normalization.cohort.min(recordings));
        let crops = system.crop_seconds.and_then(|seconds| self.crops(&front_end, of_front_end, seconds));
        let cost = if scores_frames {
            Cost::scores(0, 0, front_end.sizes(&self.data.train).scoring_frames())
        } else {
            Cost::backend(of_front_end.labeled.len() * if crops.is_some() { MOST_CROPS } else { 1 }, front_end.dim)
        };
        let task = Backend {
            backend: table.clone(),
            system: settings,
            recordings: self.training_embeddings(&front_end, of_front_end),
            labels: self.workspace.payloads.add(training.labeled.clone()),
            crops,
            dim: front_end.dim,
            adaptation,
            plda_adaptation,
            cohort: cohort_folder,
            ubm,
            seed: self.recipe.seed,
        };
        let lacking = "the embeddings of this front end have no uncertainty\n  help: set it to \"none\"";
        Invalid::unless(!backend.uses_uncertainty() || front_end.can_give_uncertainty(), &at("backend"), lacking)?;
        // Only the recordings of trials get an uncertainty. Training does not use it.
        let front_end = if backend.uses_uncertainty() { front_end.with_uncertainty() } else { front_end };
        let label = format!("{name}{}", training.label_suffix());
        let training_embeddings = task.recordings.clone();
        let training_rows = training.labeled.iter().map(|recording| recording.row).collect();
        let backend = self.add(task, &label, cost);
        Ok(TrainedSystem { label, front_end, training_embeddings, training_rows, backend, scores_frames, cohort })
    }

    fn plda_adaptation(
        &self,
        settings: &Adaptation,
        dataset: &Dataset,
    ) -> Result<Option<PldaAdaptation>, &'static str> {
        if settings.is_none() {
            return Ok(None);
        }
        if settings.kind == AdaptationKind::Interpolate && !dataset.folder.labeled {
            return Err("interpolation needs the speakers of `data.adaptation`\n  help: give that folder a utt2spk");
        }
        let labels = self.workspace.payloads.add(label_rows(dataset, &[dataset.all_rows()]));
        Ok(Some(PldaAdaptation { settings: settings.clone(), labels }))
    }

    /// Scores trials of the test folder, with a simulation on either side or on none.
    fn score_test(
        &mut self,
        members: &[Member],
        trials: &TrialPlan,
        list: Option<&Trials>,
        [on_enroll, on_test]: [Option<&str>; 2],
    ) -> Result<ScoredTrials, Invalid> {
        let data = self.data;
        let enroll = &self.select_all(data.under(data.enrollment(), on_enroll));
        let test = &self.select_all(data.under(&data.test, on_test)).cut_to(self.recipe.data.test_seconds);
        self.score_all(members, &TrialsToScore { trials, list, enroll, test })
    }

    pub(super) fn score_all(
        &mut self,
        members: &[Member],
        to_score: &TrialsToScore<'_>,
    ) -> Result<ScoredTrials, Invalid> {
        let trials = to_score.trials.set.clone();
        let mut scored = ScoredTrials { trials, scores: Vec::new(), enroll: Vec::new(), test: Vec::new() };
        for Member { name, source } in members {
            match source {
                ScoreSource::Trained(system) => self.score(system, to_score, &mut scored),
                ScoreSource::Files(files) => {
                    scored.scores.push(self.take_scores(name, files, to_score)?);
                    scored.enroll.push(None);
                    scored.test.push(None);
                }
            }
        }
        Ok(scored)
    }

    fn take_scores(&mut self, name: &str, files: &ScoreFiles, to_score: &TrialsToScore<'_>) -> Result<Output, Invalid> {
        let role = to_score.test.dataset.role;
        let file = if role == Role::Test { Some(&files.test) } else { files.dev.as_ref() };
        let unlisted = "score files can be calibrated only on the labelled trials of dev/trials\n  \
                        help: add a dev/ folder with that list, and score it with the other toolkit too";
        let (file, list) = file.zip(to_score.list).ok_or(unlisted).at(&["systems", name, "backend"])?;
        let task = GivenScores { scores: self.data.given.scores(file, list) };
        Ok(self.add(task, &format!("{name}, {role}"), Cost::scores(to_score.trials.len, 0, 0.0)))
    }

    /// Adds one system to `scored`.
    fn score(&mut self, system: &TrainedSystem, to_score: &TrialsToScore<'_>, scored: &mut ScoredTrials) {
        let TrialsToScore { trials, enroll, test, .. } = to_score;
        let is_costly = system.scores_frames || system.front_end.has_uncertainty;
        let least = if is_costly { LEAST_COSTLY_TRIALS_PER_GROUP } else { LEAST_TRIALS_PER_GROUP };
        let task = Scores {
            system: system.backend.clone(),
            enroll: self.embeddings(&system.front_end, enroll),
            test: self.embeddings(&system.front_end, test),
            trials: trials.set.clone(),
            groups: self.recipe.groups.min(trials.len / least).max(1),
        };
        scored.enroll.push(Some(task.enroll.clone()));
        scored.test.push(Some(task.test.clone()));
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
