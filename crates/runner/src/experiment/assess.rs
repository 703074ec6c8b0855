//! From each variant's stored scores to its score files and figures.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use ivlab_corpus::Trials;
use ivlab_eval::identification::Tally;
use ivlab_eval::results::{BASE, IdentificationResult, Results};
use ivlab_eval::{Evaluator, Measurement};
use ivlab_math::parallel::blocks;

use super::conditions;
use super::held_out::{self, HeldOutFigures};
use super::outputs::{Content, OutputFolder};
use super::predictions::{Prediction, write_confusion, write_predictions};
use crate::cache::Payload;
use crate::graph::{CalibrationPlan, Gallery, SystemPlan, TestList, VariantPlan};
use crate::recipe::{Recipe, Variant};
use crate::stages::{ScoredTrials, TrialSet, Workspace};

/// About this many scores are read and calibrated at once.
const SCORES_PER_READ: usize = 1 << 16;

/// One of the base variant's systems on one list, kept for the others to be compared with.
struct Reference {
    trials: Payload<TrialSet>,
    /// The names of the simulations on the two sides.
    condition: [Option<String>; 2],
    system: String,
    is_primary: bool,
    measurement: Measurement,
}

pub(super) struct Assessor<'a> {
    workspace: &'a Workspace,
    references: Vec<Reference>,
}

impl<'a> Assessor<'a> {
    pub(super) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, references: Vec::new() }
    }

    /// The base variant must come first.
    pub(super) fn assess(
        &mut self,
        variant: &Variant,
        plan: &VariantPlan,
        folder: &mut OutputFolder,
        results: &mut Results,
    ) -> Result<()> {
        let recipe = &variant.recipe;
        let mut held_out = HeldOutFigures::new(self.workspace, plan, recipe);
        for (list, planned) in plan.data.trials.iter().enumerate() {
            let measurements = self.write_and_measure(variant, plan, list, folder)?;
            if variant.name == BASE {
                for (system, measurement) in plan.systems.iter().zip(&measurements) {
                    self.references.push(Reference {
                        trials: planned.trials.set.clone(),
                        condition: [planned.enroll.clone(), planned.test.clone()],
                        system: system.name.clone(),
                        is_primary: system.name == recipe.primary,
                        measurement: measurement.clone(),
                    });
                }
            }
            for (number, measurement) in measurements.iter().enumerate() {
                let system = &plan.systems[number];
                let reference = self.reference(&variant.name, &system.name, planned);
                let mut result = measurement.result(&variant.name, &system.name);
                result.trials = planned.name.clone();
                result.calibrated = system.calibration.is_some();
                result.chosen = self.chosen(system, list)?;
                result.held_out = held_out.of(system, list)?;
                result.difference = reference.and_then(|reference| measurement.difference_from(reference));
                results.systems.push(result);
            }
        }
        for system in &plan.systems {
            if let Some(calibration) = &system.calibration {
                held_out::write_scores(
                    self.workspace,
                    calibration,
                    &folder.path(&variant.name, &system.name, Content::HeldOut),
                )?;
            }
            if let Some(gallery) = &plan.data.gallery {
                results.identification.push(self.identify(variant, plan, system, gallery, folder)?);
            }
        }
        Ok(())
    }

    /// The name of the member that a choice has taken for one list.
    fn chosen(&self, system: &SystemPlan, list: usize) -> Result<Option<String>> {
        let Some(calibration) = &system.lists[list].calibration else { return Ok(None) };
        Ok(self.workspace.chosen(&calibration.output)?.map(|member| system.members[member].name.clone()))
    }

    /// Writes each system's scores of one list, and measures them. A list without labels has no measurements.
    fn write_and_measure(
        &self,
        variant: &Variant,
        plan: &VariantPlan,
        list: usize,
        folder: &mut OutputFolder,
    ) -> Result<Vec<Measurement>> {
        let planned = &plan.data.trials[list];
        let trials = &plan.data.corpus.trials[planned.list];
        let evaluator = self.evaluator(trials, list, plan, &variant.recipe)?;
        let mut measurements = Vec::new();
        for system in &plan.systems {
            // The metrics sort all of a list's scores, so these are held whole.
            let mut scores = Vec::with_capacity(trials.pairs.len());
            let sizes = blocks(trials.pairs.len(), SCORES_PER_READ).map(|block| block.len());
            let of_list = &system.lists[list];
            self.read_scores(&of_list.scored, of_list.calibration.as_ref(), sizes, |block| {
                scores.extend(block);
                Ok(())
            })?;
            // A simulation may leave a recording without speech. The run has warned of that, and it is no evidence.
            if planned.is_simulated() {
                scores.iter_mut().filter(|score| score.is_nan()).for_each(|score| *score = 0.0);
            }
            require_scores(system, &scores)?;

            let file = folder.score_file(&variant.name, &system.name, &planned.name, plan.data.trials.len() == 1);
            let (written, measured) = rayon::join(
                || OutputFolder::write_scores(&file, trials, &scores),
                || evaluator.as_ref().map(|evaluator| evaluator.measure(&scores)),
            );
            written?;
            measurements.extend(measured.transpose()?);
        }
        Ok(measurements)
    }

    fn identify(
        &self,
        variant: &Variant,
        plan: &VariantPlan,
        system: &SystemPlan,
        gallery: &Gallery,
        folder: &mut OutputFolder,
    ) -> Result<IdentificationResult> {
        let speakers = gallery.speakers.len();
        let sizes =
            blocks(gallery.truths.len(), SCORES_PER_READ.div_ceil(speakers)).map(|block| block.len() * speakers);
        let set = self.workspace.payloads.get(&gallery.trials.set)?;
        let mut probes = set.test_rows().zip(&gallery.truths);
        let mut predictions = Vec::new();
        let mut tally = Tally::default();
        let scored = system.gallery.as_ref().context("the gallery was not scored")?;
        self.read_scores(scored, system.calibration.as_ref(), sizes, |block| {
            require_scores(system, &block)?;
            for (scores, (row, &truth)) in block.chunks(speakers).zip(&mut probes) {
                tally.add(scores, truth);
                let probe = &plan.data.test.folder.utterances[row as usize];
                predictions.push(Prediction::new(probe, &gallery.speakers, scores, truth));
            }
            Ok(())
        })?;
        write_predictions(&folder.path(&variant.name, &system.name, Content::Predictions), &predictions)?;
        write_confusion(&folder.path(&variant.name, &system.name, Content::Confusion), &predictions)?;
        let figures = tally.finish(&variant.recipe.identification.metrics())?;
        Ok(IdentificationResult::new(&variant.name, &system.name, figures))
    }

    /// The base's system of the same name or, for the base's own systems and for new ones, its primary system.
    fn reference(&self, variant: &str, system: &str, list: &TestList) -> Option<&Measurement> {
        let condition = [list.enroll.clone(), list.test.clone()];
        let is_comparable =
            |reference: &&Reference| reference.trials == list.trials.set && reference.condition == condition;
        let on_these_trials = || self.references.iter().filter(is_comparable);
        let same_name = on_these_trials().find(|reference| variant != BASE && reference.system == system);
        let primary = on_these_trials().find(|reference| reference.is_primary && reference.system != system);
        same_name.or(primary).map(|reference| &reference.measurement)
    }

    /// Hands `visit` a system's final scores in the order of the trials, in blocks of the given sizes.
    fn read_scores(
        &self,
        scored: &ScoredTrials,
        calibration: Option<&CalibrationPlan>,
        sizes: impl Iterator<Item = usize> + Clone,
        visit: impl FnMut(Vec<f64>) -> Result<()>,
    ) -> Result<()> {
        let output = calibration.map(|plan| &plan.output);
        let calibrator = self.workspace.calibrator(output)?;
        let chosen = output.map(|output| self.workspace.chosen(output)).transpose()?.flatten();
        let scored = chosen.map_or(scored.clone(), |member| scored.of_system(member));
        scored.read(self.workspace, calibrator.as_ref(), sizes, visit)
    }

    /// `None` for a list without labels.
    fn evaluator(
        &self,
        trials: &Trials,
        list: usize,
        plan: &VariantPlan,
        recipe: &Recipe,
    ) -> Result<Option<Evaluator>> {
        let Some(targets) = &trials.targets else { return Ok(None) };
        let mut evaluator =
            Evaluator::new(targets.clone(), &recipe.metrics).with_context(|| trials.path.display().to_string())?;
        let test = &plan.data.test.folder;
        if test.labeled {
            let mut speakers = IndexSet::new();
            let mut number = |speaker| speakers.insert_full(speaker).0 as u32;
            let tested: Vec<u32> = test.utterances.iter().map(|utterance| number(&utterance.speaker)).collect();
            let enrolled: Vec<u32> = trials.models.iter().map(|model| number(&model.speaker)).collect();
            let of_trials = trials.pairs.iter().map(|&[model, test]| [enrolled[model as usize], tested[test as usize]]);
            evaluator = evaluator.with_speakers(of_trials.collect());
        }
        // Every system's trials are divided alike, by the measures that the primary one found.
        let test_measures = || {
            let primary = plan.systems.iter().find(|system| system.name == recipe.primary);
            let scored = &primary.context("the primary system was not run")?.lists[list].scored;
            Ok(scored.measures(self.workspace, 0)?.test)
        };
        for condition in conditions::measurable(&plan.data, recipe) {
            let division = conditions::divide(condition, trials, &plan.data, test_measures)?;
            evaluator = evaluator.with_condition(condition.name().to_owned(), division.labels, division.of_trial);
        }
        for factor in conditions::partition_factors(recipe) {
            let division = conditions::divide(factor, trials, &plan.data, test_measures)?;
            evaluator = evaluator.with_partitions(factor.name().to_owned(), &division.labels, &division.of_trial);
        }
        Ok(Some(evaluator))
    }
}

fn require_scores(system: &SystemPlan, scores: &[f64]) -> Result<()> {
    ensure!(
        scores.iter().all(|score| score.is_finite()),
        "some trials of `{}` got no score\n  help: run `ivlab check`, and report this if it finds nothing",
        system.name
    );
    Ok(())
}
