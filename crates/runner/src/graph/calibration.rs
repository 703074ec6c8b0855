//! The stages that calibrate or fuse systems: scores of held-out speakers under each condition, and the fit.

use std::collections::HashSet;
use std::sync::Arc;

use ivlab_corpus::Trials;
use ivlab_system::TrialQuality;

use super::builder::Builder;
use super::cost::Cost;
use super::dataset::Dataset;
use super::front_end::Selection;
use super::held_out::HeldOutTrials;
use super::plans::{CalibrationPlan, PlannedSet};
use super::protocol::{TrainingSet, TrialPlan};
use super::systems::{Member, TrialsToScore};
use crate::recipe::{AtKey, Invalid, TrialCondition};
use crate::stages::{Calibrate, CalibrationSet};

/// Held-out trials of one list and one condition, with their scores.
struct NamedSet {
    set: CalibrationSet,
    /// The list of `dev/` that it is from, unless its trials are drawn.
    list: Option<String>,
    planned: PlannedSet,
    trials: usize,
    speakers: HashSet<String>,
}

/// Some speakers of one dataset, and systems that were trained without them.
struct Fold<'a> {
    number: usize,
    name: &'a str,
    dataset: &'a Arc<Dataset>,
    /// Their utterances, in ascending order.
    places: &'a [u32],
    members: &'a [Member],
    /// Whether one of them is to be chosen.
    chooses: bool,
}

/// A system's calibration, and those that it has for single test lists.
pub(super) struct Calibrations {
    pub of_model: CalibrationPlan,
    /// One for each of the corpus's trial lists.
    pub of_lists: Vec<CalibrationPlan>,
}

impl Builder<'_> {
    /// Calibrates the system `name`, whose `members` were trained on all of `training`.
    pub(super) fn calibrate(
        &mut self,
        name: &str,
        members: &[Member],
        training: &TrainingSet,
    ) -> Result<Calibrations, Invalid> {
        let data = self.data;
        let chooses = self.recipe.systems[name].is_choice();
        let sets = match data.labeled_dev() {
            Some(dev) => self.dev_sets(&Fold {
                number: 0,
                name: "dev",
                dataset: dev,
                places: &dev.all_rows(),
                members,
                chooses,
            })?,
            None => self.held_out_sets(name, training)?,
        };
        let of_model = self.fit(name, sets.iter().collect(), chooses);
        let mut of_lists = Vec::new();
        for list in &data.corpus.trials {
            if !self.recipe.calibration.per_list {
                of_lists.push(of_model.clone());
                continue;
            }
            let own: Vec<&NamedSet> = sets.iter().filter(|set| set.list.as_ref() == Some(&list.name)).collect();
            let missing = format!(
                "the test list `{}` has no labelled list of that name in dev/trials/\n  \
                 help: make dev/trials a folder with a list for each test list, or set `per_list = false`",
                list.name
            );
            Invalid::unless(!own.is_empty(), &["calibration", "per_list"], missing)?;
            of_lists.push(self.fit(&format!("{name}, {}", list.name), own, chooses));
        }
        Ok(Calibrations { of_model, of_lists })
    }

    /// Whether there are enough speakers for the trials of `dev/`, or of every fold.
    pub(super) fn has_held_out_trials(&self, training: &TrainingSet) -> bool {
        let can_draw =
            |dataset: &Dataset, places: &[u32]| HeldOutTrials::draw(&dataset.folder, places, self.recipe, 0).is_ok();
        let train = &self.data.train;
        let settings = &self.recipe.calibration;
        match self.data.labeled_dev() {
            Some(dev) => can_draw(dev, &dev.all_rows()),
            None => (0..settings.folds)
                .all(|fold| can_draw(train, &training.without_fold(train, fold, settings.held_out).1)),
        }
    }

    fn fit(&mut self, label: &str, sets: Vec<&NamedSet>, chooses: bool) -> CalibrationPlan {
        let settings = &self.recipe.calibration;
        let quality = TrialQuality::new(settings.measures.clone(), settings.enroll_recordings.len() > 1);
        let trials = sets.iter().map(|set| set.trials).sum();
        let cost = Cost::calibration(trials, sets[0].set.scored.scores.len() + quality.dim());
        let speakers: HashSet<&String> = sets.iter().flat_map(|set| &set.speakers).collect();
        let task = Calibrate {
            sets: sets.iter().map(|named| named.set.clone()).collect(),
            prior: settings.prior,
            quality,
            bound: settings.bound,
            chooses,
        };
        CalibrationPlan {
            output: self.add(task, label, cost),
            speakers: speakers.len(),
            sets: sets.iter().map(|set| set.planned.clone()).collect(),
        }
    }

    /// Trials from `dev/`, whose speakers trained nothing.
    fn dev_sets(&mut self, fold: &Fold<'_>) -> Result<Vec<NamedSet>, Invalid> {
        let corpus = &self.data.corpus;
        let mut sets = Vec::new();
        for list in corpus.all_dev_trials() {
            let Some(trials) = HeldOutTrials::listed(list) else { continue };
            let drawn_only = "the trials of dev/trials have one enrolment recording each\n  \
                              help: set it to `[1]`, or remove dev/trials so that ivlab draws the trials itself";
            let path = ["calibration", "enroll_recordings"];
            Invalid::unless(self.recipe.calibration.enroll_recordings.contains(&1), &path, drawn_only)?;
            for condition in TrialCondition::all(&self.recipe.calibration.conditions) {
                sets.push(self.score_set(fold, &trials, Some(list), condition)?);
            }
        }
        if sets.is_empty() { self.drawn_sets(fold) } else { Ok(sets) }
    }

    /// Trials without `dev/`. Each fold trains every stage again without its speakers, because speakers whom the UBM
    /// and the extractor have seen score too well.
    fn held_out_sets(&mut self, name: &str, training: &TrainingSet) -> Result<Vec<NamedSet>, Invalid> {
        let train = &self.data.train;
        let names = self.recipe.members_of(name);
        let mut sets = Vec::new();
        for number in 0..self.recipe.calibration.folds {
            let (rest, places) = training.without_fold(train, number, self.recipe.calibration.held_out);
            // Too few held-out speakers are named as the fault before too few training speakers are.
            HeldOutTrials::draw(&train.folder, &places, self.recipe, 0).at(&["calibration"])?;
            let members = &self.train_all(&names, &rest)?;
            sets.extend(self.drawn_sets(&Fold {
                number,
                name: "held out",
                dataset: train,
                places: &places,
                members,
                chooses: self.recipe.systems[name].is_choice(),
            })?);
        }
        Ok(sets)
    }

    fn drawn_sets(&mut self, fold: &Fold<'_>) -> Result<Vec<NamedSet>, Invalid> {
        let mut sets = Vec::new();
        for (number, condition) in TrialCondition::all(&self.recipe.calibration.conditions).into_iter().enumerate() {
            let trials = HeldOutTrials::draw(&fold.dataset.folder, fold.places, self.recipe, number);
            sets.push(self.score_set(fold, &trials.at(&["calibration"])?, None, condition)?);
        }
        Ok(sets)
    }

    fn score_set(
        &mut self,
        fold: &Fold<'_>,
        held_out: &HeldOutTrials,
        list: Option<&Trials>,
        condition: TrialCondition<'_>,
    ) -> Result<NamedSet, Invalid> {
        let (enroll, enroll_rows) = self.side(fold, condition.enroll);
        let (test, test_rows) = self.side(fold, condition.test);
        let test = test.cut_to(self.recipe.data.test_seconds);

        let payloads = &self.workspace.payloads;
        let label =
            if condition.is_clean() { fold.name.to_owned() } else { format!("{} {}", fold.name, condition.name) };
        let trials = TrialPlan {
            set: payloads.add(held_out.at_rows(&enroll_rows, &test_rows)),
            len: held_out.targets.len(),
            label: Some(label),
        };
        let targets = payloads.add(held_out.targets.clone());
        let speakers = fold.chooses.then(|| payloads.add(held_out.speaker_pairs(&fold.dataset.folder)));
        let scored =
            self.score_all(fold.members, &TrialsToScore { trials: &trials, list, enroll: &enroll, test: &test })?;
        Ok(NamedSet {
            set: CalibrationSet { scored, targets, fold: fold.number, speakers },
            list: list.map(|list| list.name.clone()),
            planned: PlannedSet {
                condition: condition.name.to_owned(),
                trials: trials.set,
                enroll: enroll.dataset,
                test: test.dataset,
            },
            trials: trials.len,
            speakers: held_out.speakers(&fold.dataset.folder).into_iter().cloned().collect(),
        })
    }

    /// The fold's recordings under a simulation, and the row of each utterance of the folder.
    fn side(&self, fold: &Fold<'_>, simulation: Option<&str>) -> (Selection, Vec<u32>) {
        let dataset = self.data.under(fold.dataset, simulation);
        let rows = dataset.rows_under(simulation);
        let chosen = fold.places.iter().map(|&place| rows[place as usize]).collect();
        let name = simulation.map_or(fold.name.to_owned(), |simulation| format!("{} {simulation}", fold.name));
        (Selection { name, ..self.select(dataset, chosen) }, rows)
    }
}
