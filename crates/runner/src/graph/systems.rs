//! The stages from embeddings to scores: back ends, trials, calibration and fusion.

use std::collections::BTreeSet;
use std::sync::Arc;

use ivlab_scoring::Transform;

use super::front::{Builder, Front};
use super::protocol::{HeldOutTrials, TrainingSet};
use super::{Cost, Data, Dataset, Graph, Member, SystemPlan, VariantPlan};
use crate::backends::SystemSettings;
use crate::cache::{Output, Payload};
use crate::recipe::{AtKey, Invalid, Variant};
use crate::stages::{Backend, Calibrate, Fold, Scores, Side, TrainingData, TrialSet, Workspace};

/// A list of trials is not split into groups smaller than this.
const LEAST_TRIALS_PER_GROUP: usize = 2000;
/// The same when frames are scored, as each group then adapts all of its enrolled speakers again.
const LEAST_FRAME_TRIALS_PER_GROUP: usize = 100_000;

/// Adds a variant's stages to the graph, refusing settings that its data cannot support.
pub(crate) fn build_variant(
    graph: &mut Graph,
    workspace: &Workspace,
    variant: &Variant,
    data: Arc<Data>,
) -> Result<VariantPlan, Invalid> {
    let recipe = &variant.recipe;
    let available =
        data.train.folder.utterances.iter().map(|utterance| &utterance.speaker).collect::<BTreeSet<_>>().len();
    let too_many =
        format!("train/ has only {available} speakers\n  help: ask for fewer, or remove the key to use them all");
    Invalid::unless(
        recipe.data.train_speakers.is_none_or(|wanted| wanted <= available),
        &["data", "train_speakers"],
        too_many,
    )?;

    let mut builder = Builder::new(graph, workspace, variant, &data);
    let training = TrainingSet::new(&data.train.folder, recipe);
    let systems =
        recipe.enabled_systems().map(|(name, _)| builder.system(name, &training)).collect::<Result<_, _>>()?;
    let Builder { nodes, readings, .. } = builder;
    Ok(VariantPlan { nodes, readings, trials: data.trials.clone(), gallery: data.gallery.clone(), systems, data })
}

/// A plan that reads a variant's recordings, and trains nothing.
pub(crate) fn build_readings(
    graph: &mut Graph,
    workspace: &Workspace,
    variant: &Variant,
    data: Arc<Data>,
) -> VariantPlan {
    let mut builder = Builder::new(graph, workspace, variant, &data);
    builder.read_all();
    let Builder { nodes, readings, .. } = builder;
    VariantPlan { nodes, readings, trials: data.trials.clone(), gallery: None, systems: Vec::new(), data }
}

/// A system with its own back end, trained on one set of speakers.
struct Trained {
    front: Front,
    backend: Output,
    /// The most recordings in its cohort.
    cohort: usize,
    label: String,
}

impl Builder<'_> {
    fn system(&mut self, name: &str, training: &TrainingSet) -> Result<SystemPlan, Invalid> {
        let (system, data) = (&self.recipe.systems[name], self.data);
        let names = system.fused().map_or_else(|| vec![name.to_owned()], <[String]>::to_vec);
        let trained = names.iter().map(|name| self.train(name, training)).collect::<Result<Vec<_>, _>>()?;
        let mut score_all = |set: &Payload<TrialSet>, len: usize, list: &str| -> Vec<Output> {
            let on_test = |member: &Trained| {
                let enroll = self.side(&member.front, data.enroll.as_ref().unwrap_or(&data.test), None);
                let test = self.side(&member.front, &data.test, self.recipe.data.test_seconds);
                self.score(member, [enroll, test], &data.test, (set, len), list)
            };
            trained.iter().map(on_test).collect()
        };
        let scores = data
            .trials
            .iter()
            .map(|trials| score_all(&trials.set, trials.len, &data.corpus.trials[trials.list].name))
            .collect();
        let gallery_scores = data
            .gallery
            .as_ref()
            .map(|gallery| score_all(&gallery.set, gallery.speakers * gallery.truths.len(), "identification"));
        let calibration = if system.calibrate || system.fused().is_some() {
            let folds = self.folds(&names, &trained, training)?;
            let trials = folds.len() * 100_000 * names.len();
            Some(self.add(
                Calibrate { folds, prior: self.recipe.calibration.prior },
                name.into(),
                Cost::calibration(trials),
            ))
        } else {
            None
        };
        let members = names.into_iter().zip(trained).map(|(name, member)| Member {
            name,
            encoder: member.front.encoder,
            backend: member.backend,
        });
        Ok(SystemPlan {
            name: name.into(),
            members: members.collect(),
            calibration,
            scores,
            gallery_scores: gallery_scores.unwrap_or_default(),
        })
    }

    fn train(&mut self, name: &str, training: &TrainingSet) -> Result<Trained, Invalid> {
        let (system, at) = (&self.recipe.systems[name], |key| ["systems", name, key]);
        let settings = system.backend.clone().ok_or("it is missing").at(&at("backend"))?;
        let backend = settings.trainable().at(&at("backend"))?;
        let front = self.front(system, backend.scores_frames(), training)?;
        let (data, cost) = match (front.embedding_dim, &front.ubm) {
            (None, Some(ubm)) => {
                (TrainingData::Ubm(ubm.clone()), Cost::scores(0, 0, self.sizes(&front, &self.data.train).scoring(None)))
            }
            (dim, _) => {
                let (dim, speakers) = (
                    dim.unwrap_or_default(),
                    front.labels.iter().map(|label| label[1] as usize + 1).max().unwrap_or(0),
                );
                let mut transforms = system.transforms.clone();
                if !training.label.is_empty() {
                    narrow_lda(&mut transforms, speakers);
                }
                let output_dim = ivlab_scoring::check_transforms(&transforms, dim, speakers).at(&at("transforms"))?;
                backend
                    .check_size(output_dim, speakers)
                    .map_err(|error| in_fold(error, training))
                    .at(&at("backend"))?;
                let unlabeled =
                    self.data.adaptation.clone().filter(|_| transforms.iter().any(Transform::needs_adaptation));
                let adaptation = unlabeled.and_then(|dataset| match self.side(&front, &dataset, None) {
                    Side::Embeddings(output) => Some(output),
                    Side::Frames(_) => None,
                });
                let labels = self.workspace.payloads.add(front.labels.clone());
                (TrainingData::Vectors { transforms, labels, adaptation, dim }, Cost::backend(front.labels.len(), dim))
            }
        };
        let task = Backend {
            system: SystemSettings {
                backend: settings.clone(),
                enrollment: system.enrollment,
                normalization: system.normalization.clone(),
            },
            data,
            recordings: self.training_side(&front),
            cohort: front.originals.clone(),
            seed: self.recipe.seed,
        };
        let label = format!("{name}{}", training.label);
        let cohort = system.normalization.as_ref().map_or(0, |settings| settings.cohort.min(front.labels.len()));
        Ok(Trained { backend: self.add(task, label.clone(), cost), cohort, front, label })
    }

    fn score(
        &mut self,
        member: &Trained,
        [enroll, test]: [Side; 2],
        dataset: &Dataset,
        (set, len): (&Payload<TrialSet>, usize),
        list: &str,
    ) -> Output {
        let least = member.front.embedding_dim.map_or(LEAST_FRAME_TRIALS_PER_GROUP, |_| LEAST_TRIALS_PER_GROUP);
        let groups = self.recipe.groups.min(len / least).max(1);
        let cohort_scores = member.cohort * len;
        let cost =
            Cost::scores(len, cohort_scores, self.sizes(&member.front, dataset).scoring(member.front.embedding_dim));
        let label = if list == "trials" { member.label.clone() } else { format!("{}, {list}", member.label) };
        self.add(Scores { system: member.backend.clone(), enroll, test, trials: set.clone(), groups }, label, cost)
    }

    /// Scores for calibration. Without `dev/`, each fold trains every stage again without its speakers, because
    /// speakers whom the UBM and the extractor have seen score too well.
    fn folds(&mut self, names: &[String], trained: &[Trained], training: &TrainingSet) -> Result<Vec<Fold>, Invalid> {
        let (data, recipe) = (self.data, self.recipe);
        if let Some(dev) = &data.dev {
            let everyone: Vec<u32> = (0..dev.folder.utterances.len() as u32).collect();
            let listed = data.corpus.dev_trials.as_ref().and_then(|trials| HeldOutTrials::listed(dev, trials));
            let trials = listed.map_or_else(|| HeldOutTrials::draw(dev, &everyone, recipe), Ok).at(&["calibration"])?;
            return Ok(vec![self.fold(trained, dev, trials, "dev")]);
        }
        let fold = |fold| {
            let (rest, held_out) = training.without_fold(fold, recipe.calibration.held_out);
            let trials = HeldOutTrials::draw(&data.train, &held_out, recipe).at(&["calibration"])?;
            let trained = names.iter().map(|name| self.train(name, &rest)).collect::<Result<Vec<_>, _>>()?;
            Ok(self.fold(&trained, &data.train, trials, "held out"))
        };
        (0..recipe.calibration.folds).map(fold).collect()
    }

    fn fold(&mut self, members: &[Trained], dataset: &Arc<Dataset>, trials: HeldOutTrials, name: &str) -> Fold {
        let (payloads, len) = (&self.workspace.payloads, trials.targets.len());
        let (rows, set, targets) = (payloads.add(trials.rows), payloads.add(trials.set), payloads.add(trials.targets));
        let score = |member: &Trained| {
            let sides = [None, self.recipe.data.test_seconds]
                .map(|seconds| self.side_of_rows(&member.front, dataset, rows.clone(), seconds, name));
            self.score(member, sides, dataset, (&set, len), name)
        };
        Fold { scores: members.iter().map(score).collect(), targets }
    }
}

/// A fold has fewer speakers, and so fewer directions for LDA to find.
fn narrow_lda(transforms: &mut [Transform], speakers: usize) {
    for transform in transforms {
        if let Transform::Lda(lda) = transform {
            lda.dim = lda.dim.map(|dim| dim.min(speakers.saturating_sub(1)));
        }
    }
}

fn in_fold(error: anyhow::Error, training: &TrainingSet) -> anyhow::Error {
    if training.label.is_empty() { error } else { error.context("with speakers held out for calibration") }
}
