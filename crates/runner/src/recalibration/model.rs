//! A trained model's calibration, fitted anew on a user's population.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ivlab_audio::ReadOptions;
use ivlab_corpus::DataFolder;
use ivlab_eval::results::Results;
use ivlab_eval::{Evaluator, simplest_of_the_best};
use ivlab_math::Matrix;
use ivlab_system::{
    Calibrator, Enrolled, LabeledRecording, Measure, Measures, Member, Model, Origin, Ranges, System, TrainingData,
    Trial, TrialQuality, Voiceprint,
};

use super::folds::Folds;
use super::population::{Population, Reading};
use super::{Recalibration, Remarks, require_speakers, validation_of};
use crate::files::sha256;
use crate::recipe::TrialCondition;

/// The measures that the weights follow if the settings name none, and if that is significantly better.
const USUAL_MEASURES: [Measure; 3] = [Measure::Duration, Measure::Snr, Measure::Bandwidth];

/// A model with a new calibration, and the validation of that.
#[non_exhaustive]
pub struct Recalibrated {
    /// It takes what the old one took.
    pub model: Model,
    /// The cross-validated figures of the new model, as `calibrated`, and those of the old one, as `before`.
    pub results: Results,
    /// The measures that the calibration's weights follow.
    pub measures: Vec<Measure>,
}

/// One choice of measures, with its cross-validated log-likelihood ratios.
struct Candidate {
    quality: TrialQuality,
    values: Matrix<f64>,
    llrs: Vec<f64>,
}

impl Recalibration<'_> {
    /// Fits the calibration of `model`, which was read from `path`, on the speakers of `folder`.
    pub fn of_model(
        &self,
        model: Model,
        path: &Path,
        folder: &DataFolder,
        options: ReadOptions,
    ) -> Result<Recalibrated> {
        let settings = &self.settings;
        let mut remarks = Remarks::new(self.observer);
        let population = self.read(&model, folder, options, &mut remarks)?;
        let Population { targets, speakers, .. } = &population;
        let folds = Folds::new(speakers, targets, settings.calibration.folds, settings.seed);

        let by_member = model.members().iter().map(|member| self.member_scores(member, &population, &folds));
        let scores = Matrix::from_rows(targets.len(), by_member.collect::<Result<Vec<_>>>()?).transpose();
        let Candidate { quality, values, mut llrs } = self.choose_measures(&model, &population, &scores, &folds)?;
        let calibration = self.fit(&scores, &values, targets, &mut llrs)?;
        let most_recordings = population.enrolled.iter().map(Vec::len).max().unwrap_or(1);
        let ranges_of = |member: &Member| Ranges::new(&measures_of(&population, member), most_recordings);
        let calibrator =
            Calibrator::new(calibration, quality.clone(), model.members().iter().map(ranges_of).collect())?;

        let calibrator = calibrator.with_sides(sides_of(&population, &model.members()[0]));

        let before = scores_before(&model, &population)?;
        let mut results = self.results(&self.evaluator(&population)?, &llrs, &[("before", &before)], remarks)?;
        results.systems[1].calibrated = model.is_calibrated();
        results.title = format!("Validation on {}, across speakers", name_of(&folder.path)?);

        let origin = origin_of(path, folder, &results)?;
        let mut provenance = model.provenance().clone();
        let method = format!("trials of {}, each answered by a fit without its two speakers", origin.population);
        let enrolled: BTreeSet<u32> = speakers.iter().map(|&[enrolled, _]| enrolled).collect();
        provenance.validation = Some(validation_of(&results.systems[0], enrolled.len(), method));
        provenance.recalibrations.push(origin);
        if !settings.adaptation.is_none() {
            provenance.add_speakers(folder.utterances.iter().map(|utterance| utterance.speaker.as_str()));
        }
        let model =
            model.recalibrated(calibrator, |system, front_end| self.final_system(system, front_end, &population))?;
        Ok(Recalibrated { model: model.with_provenance(provenance), results, measures: quality.measures })
    }

    /// Checks all that can be checked, and then encodes the recordings.
    fn read(
        &self,
        model: &Model,
        folder: &DataFolder,
        options: ReadOptions,
        remarks: &mut Remarks<'_>,
    ) -> Result<Population> {
        self.settings.validate(model.input()).map_err(|invalid| self.layers.explain(invalid, &[]))?;
        ensure!(
            folder.labeled,
            "{} has no utt2spk\n  help: add it, with a line `UTTERANCE SPEAKER` for each",
            folder.path.display()
        );
        let recipe = self.settings.as_recipe(model.input());
        let sets = Population::trials_of(folder, &recipe, remarks)?;
        let speakers: Vec<[u32; 2]> = sets.iter().flat_map(|(_, set)| set.speaker_pairs(folder)).collect();
        let targets: Vec<bool> = sets.iter().flat_map(|(_, set)| set.targets.iter().copied()).collect();
        require_speakers(&speakers, &targets)?;
        check_overlap(model, folder, remarks);

        let sounds_root = self.layers.files().next().and_then(Path::parent).unwrap_or(Path::new(""));
        let population = Population::read(model, &Reading { folder, options, sounds_root }, &recipe, &sets, remarks)?;
        remarks.check_size(&population.speakers, &population.targets)?;
        Ok(population)
    }

    /// One member's score of each trial. If it is adapted, each fold adapts it without the fold's speakers.
    fn member_scores(&self, member: &Member, population: &Population, folds: &Folds) -> Result<Vec<f64>> {
        let embeddings = population.embeddings(member.front_end());
        let score = |system: &System, trials: &[Trial]| {
            system.scoring(Enrolled::new(&embeddings, &population.enrolled), &embeddings).score(trials)
        };
        if self.settings.adaptation.is_none() {
            return score(member.system(), &population.trials);
        }
        folds.gather(|fold| {
            let others = population.labeled.iter().filter(|recording| folds.may_learn_from(fold, recording.speaker));
            let others: Vec<LabeledRecording> = others.cloned().collect();
            let data = TrainingData::new(&embeddings, &others, member.system().scorer().dim(), self.settings.seed);
            let adapted = member.system().adapted(&self.settings.adaptation, &data);
            let trials: Vec<Trial> = fold.trials.iter().map(|&trial| population.trials[trial]).collect();
            score(&adapted.with_context(|| format!("cannot adapt `{}`", member.name()))?, &trials)
        })
    }

    fn final_system(&self, system: System, front_end: usize, population: &Population) -> Result<System> {
        let embeddings = population.embeddings(front_end);
        let data = TrainingData::new(&embeddings, &population.labeled, system.scorer().dim(), self.settings.seed);
        let adaptation = &self.settings.adaptation;
        let system = if adaptation.is_none() { system } else { system.adapted(adaptation, &data)? };
        system.with_limits_of(&data)
    }

    fn choose_measures(
        &self,
        model: &Model,
        population: &Population,
        scores: &Matrix<f64>,
        folds: &Folds,
    ) -> Result<Candidate> {
        let settings = &self.settings.calibration;
        let recordings = measures_of(population, &model.members()[0]);
        let is_known = |measure: &Measure| recordings.iter().any(|recording| recording.get(*measure).is_some());
        let mut choices = match &settings.measures {
            Some(named) => vec![named.clone()],
            None => vec![Vec::new(), USUAL_MEASURES.into_iter().filter(is_known).collect()],
        };
        choices.dedup();

        let mut candidates = Vec::new();
        for measures in choices {
            if let Some(unknown) = measures.iter().find(|measure| !is_known(measure)) {
                anyhow::bail!(
                    "these recordings have no {}\n  help: remove it from `calibration.measures`",
                    unknown.name()
                );
            }
            let quality = TrialQuality::new(measures, settings.enroll_recordings.len() > 1);
            let enrolled = population.enrolled.iter().map(|rows| rows.iter().map(|&row| &recordings[row as usize]));
            let values = quality.sides(enrolled, recordings.iter()).quality_of(&population.trials);
            let llrs = folds.llrs(scores, &values, &population.targets, settings.prior)?;
            candidates.push(Candidate { quality, values, llrs });
        }
        let all_llrs: Vec<Vec<f64>> = candidates.iter().map(|candidate| candidate.llrs.clone()).collect();
        Ok(candidates.swap_remove(simplest_of_the_best(&all_llrs, &population.targets, population.speakers.clone())?))
    }

    fn evaluator(&self, population: &Population) -> Result<Evaluator> {
        let evaluator = Evaluator::new(population.targets.clone(), &self.settings.metrics)?
            .with_speakers(population.speakers.clone());
        let conditions = TrialCondition::all(&self.settings.calibration.conditions);
        if conditions.len() == 1 {
            return Ok(evaluator);
        }
        let names = conditions.iter().map(|condition| condition.name.to_owned()).collect();
        Ok(evaluator.with_condition("condition".into(), names, population.conditions.clone()))
    }
}

fn measures_of(population: &Population, member: &Member) -> Vec<Measures> {
    population.embeddings(member.front_end()).iter().map(|embedding| embedding.measures).collect()
}

/// For each condition, the ranges of the recordings that were enrolled and of those that were tested.
fn sides_of(population: &Population, member: &Member) -> Vec<[Ranges; 2]> {
    let mut by_condition: BTreeMap<u32, [BTreeSet<u32>; 2]> = BTreeMap::new();
    for (trial, &condition) in population.trials.iter().zip(&population.conditions) {
        let [enrolled, tested] = by_condition.entry(condition).or_default();
        enrolled.extend(&population.enrolled[trial.speaker as usize]);
        tested.insert(trial.test);
    }
    let measures = measures_of(population, member);
    let ranges_of =
        |rows: BTreeSet<u32>| Ranges::new(&Vec::from_iter(rows.iter().map(|&row| measures[row as usize])), 1);
    by_condition.into_values().map(|sides| sides.map(ranges_of)).collect()
}

fn scores_before(model: &Model, population: &Population) -> Result<Vec<f64>> {
    let voiceprints_of =
        |rows: &Vec<u32>| rows.iter().map(|&row| population.voiceprints[row as usize].clone()).collect();
    let speakers: Vec<Vec<Voiceprint>> = population.enrolled.iter().map(voiceprints_of).collect();
    let pairs: Vec<[u32; 2]> = population.trials.iter().map(|&trial| trial.into()).collect();
    model.score(&speakers, &population.voiceprints, &pairs)
}

/// Equal names need not be the same people, so this is no error.
fn check_overlap(model: &Model, folder: &DataFolder, remarks: &mut Remarks<'_>) {
    let provenance = model.provenance();
    if !provenance.knows_its_speakers() {
        return remarks.warn(
            "the model has no record of its training speakers\n  help: make sure that none of them is in the population".into(),
        );
    }
    let speakers = speakers_of(folder);
    let known = speakers.iter().filter(|speaker| provenance.has_speaker(speaker));
    let help = "if they are the same people, remove them: their scores are too good, so the ratios would overstate the evidence";
    remarks.count(known, speakers.len(), "speakers of the population have the name of one who trained the model", help);
}

fn speakers_of(folder: &DataFolder) -> BTreeSet<&String> {
    folder.utterances.iter().map(|utterance| &utterance.speaker).collect()
}

fn origin_of(model: &Path, folder: &DataFolder, results: &Results) -> Result<Origin> {
    let mut origin = Origin::default();
    origin.model = name_of(model)?;
    origin.model_sha256 = sha256(model)?;
    origin.population = name_of(&folder.path)?;
    origin.speakers = speakers_of(folder).len();
    origin.recordings = folder.utterances.len();
    origin.settings = results.recipe.clone();
    origin.warnings = results.warnings.iter().filter_map(|warning| Some(warning.lines().next()?.to_owned())).collect();
    origin.ivlab_version = results.ivlab_version.clone();
    Ok(origin)
}

/// The last two parts of a path. They tell `a/test` from `b/test`, and say nothing of the user's machine.
fn name_of(path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    let parts = [path.parent().and_then(Path::file_name), path.file_name()];
    Ok(parts.iter().flatten().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"))
}
