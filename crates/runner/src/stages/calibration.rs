//! The `calibration` stage: logistic regression from one or more systems' scores to log-likelihood ratios. For a choice,
//! it first takes one of the systems.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result};
use ivlab_eval::simplest_of_the_best;
use ivlab_math::Matrix;
use ivlab_scoring::{Calibration, empirical_bounds};
use ivlab_system::{Calibrator, Ranges, Trial, TrialQuality};
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Job, ScoreReader, ScoredTrials, Workspace};
use crate::cache::{Output, Payload};

const CANNOT_FIT: &str = "cannot calibrate on the held-out trials";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calibrate {
    pub sets: Vec<CalibrationSet>,
    pub prior: f64,
    pub quality: TrialQuality,
    pub bound: bool,
    /// Whether one of the systems is chosen. Otherwise they are fused.
    pub chooses: bool,
}

/// Trials under one condition, among speakers whom the systems that scored them never saw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CalibrationSet {
    pub scored: ScoredTrials,
    pub targets: Payload<Vec<bool>>,
    /// Sets of different folds have no speaker in common.
    pub fold: usize,
    /// The numbers of each trial's two speakers. Only a choice needs them.
    pub speakers: Option<Payload<Vec<[u32; 2]>>>,
}

/// The trials of all sets that got a score.
pub(crate) struct HeldOutScores {
    /// Trials × systems.
    pub scores: Matrix<f64>,
    /// After calibration.
    pub llrs: Vec<f64>,
    pub targets: Vec<bool>,
    /// Each trial's place among the sets.
    pub sets: Vec<u32>,
    /// Each trial's place in its set.
    pub trials: Vec<u32>,
    /// Each trial's number of enrolment recordings.
    pub recordings: Vec<u32>,
}

impl Parts for Calibrate {
    fn inputs(&self) -> Vec<&Output> {
        self.sets.iter().flat_map(|set| set.scored.inputs()).collect()
    }

    fn groups(&self) -> usize {
        1
    }

    fn run(&self, job: &Job<'_>, _: &[usize]) -> Result<()> {
        let file = job.create_part(0)?;
        let mut held_out = self.gather(job)?;
        let mut members = 0..self.systems();
        if self.chooses {
            let chosen = self.choose(job, &held_out)?;
            file.write_number("chosen", chosen as u32)?;
            members = chosen..chosen + 1;
        }
        file.save("model", &self.fit(job, members, &mut held_out)?)?;
        file.write_matrix("scores", &held_out.scores)?;
        file.write_vector("llrs", &held_out.llrs)?;
        file.write_vector("targets", &held_out.targets.into_iter().map(u8::from).collect::<Vec<_>>())?;
        file.write_vector("sets", &held_out.sets)?;
        file.write_vector("trials", &held_out.trials)?;
        file.write_vector("recordings", &held_out.recordings)?;
        Ok(file.finish()?)
    }
}

impl Calibrate {
    /// Fits the calibration of some of the systems, and gives the trials their `llrs`.
    fn fit(&self, job: &Job<'_>, members: Range<usize>, held_out: &mut HeldOutScores) -> Result<Calibrator> {
        let scores = held_out.scores.select_cols(members.clone());
        let quality = self.quality_of(job, members.start, held_out)?;
        let mut calibration =
            Calibration::fit_with_quality(&scores, &quality, &held_out.targets, self.prior).context(CANNOT_FIT)?;
        held_out.llrs = self.held_out_llrs(&calibration, held_out, &scores, &quality);
        if self.bound {
            let [lower, upper] = empirical_bounds(&held_out.llrs, &held_out.targets);
            calibration = calibration.with_bounds([lower, upper]);
            for llr in &mut held_out.llrs {
                *llr = llr.clamp(lower, upper);
            }
        }
        let most_recordings = held_out.recordings.iter().copied().max().unwrap_or(1) as usize;
        let ranges = members.map(|system| self.ranges(job, system, most_recordings));
        Calibrator::new(calibration, self.quality.clone(), ranges.collect::<Result<_>>()?)
    }

    /// A row of quality measures for each trial, as the front end of `system` measured them.
    fn quality_of(&self, job: &Job<'_>, system: usize, held_out: &HeldOutScores) -> Result<Matrix<f64>> {
        let mut quality = Matrix::zeros(0, self.quality.dim());
        for (set, number) in self.sets.iter().zip(0..) {
            let all: Vec<Trial> = job.payloads.get(&set.scored.trials)?.all().collect();
            let places = held_out.sets.iter().zip(&held_out.trials).filter(|&(&set, _)| set == number);
            let trials: Vec<Trial> = places.map(|(_, &place)| all[place as usize]).collect();
            quality.append(&set.scored.of_system(system).sides(job, &self.quality)?.quality_of(&trials));
        }
        Ok(quality)
    }

    /// The systems are compared by their Cllr, each after a plain calibration of its own.
    fn choose(&self, job: &Job<'_>, held_out: &HeldOutScores) -> Result<usize> {
        let mut of_sets = Vec::new();
        for set in &self.sets {
            of_sets.push(job.payloads.get(set.speakers.as_ref().context("a choice needs the trials' speakers")?)?);
        }
        let places = held_out.sets.iter().zip(&held_out.trials);
        let speakers = places.map(|(&set, &trial)| of_sets[set as usize][trial as usize]).collect();
        let mut candidates = Vec::new();
        for system in 0..self.systems() {
            let scores = held_out.scores.select_cols(system..system + 1);
            let calibration = Calibration::fit(&scores, &held_out.targets, self.prior).context(CANNOT_FIT)?;
            candidates.push(scores.iter_rows().map(|score| calibration.apply(score)).collect());
        }
        Ok(simplest_of_the_best(&candidates, &held_out.targets, speakers)?)
    }

    fn systems(&self) -> usize {
        self.sets[0].scored.scores.len()
    }

    /// The trials, as yet without `llrs`.
    fn gather(&self, job: &Job<'_>) -> Result<HeldOutScores> {
        let mut all = HeldOutScores {
            scores: Matrix::zeros(0, self.systems()),
            llrs: Vec::new(),
            targets: Vec::new(),
            sets: Vec::new(),
            trials: Vec::new(),
            recordings: Vec::new(),
        };
        for (set, number) in self.sets.iter().zip(0..) {
            let targets = job.payloads.get(&set.targets)?;
            let trial_set = job.payloads.get(&set.scored.trials)?;
            let trials: Vec<Trial> = trial_set.all().collect();
            let scores = ScoreReader::new(job, &set.scored.scores, trials.len()).read(trials.len())?;
            for (row, trial) in trials.iter().enumerate() {
                if scores.row(row).iter().all(|score| score.is_finite()) {
                    all.scores.push_row(scores.row(row));
                    all.targets.push(targets[row]);
                    all.sets.push(number);
                    all.trials.push(row as u32);
                    all.recordings.push(trial_set.speakers()[trial.speaker as usize].len() as u32);
                }
            }
        }
        Ok(all)
    }

    /// A calibration with quality measures has enough weights to flatter the trials that it is fitted on. So each
    /// fold then gets its ratios from a fit to the other folds, if there are any.
    fn held_out_llrs(
        &self,
        of_all: &Calibration,
        held_out: &HeldOutScores,
        scores: &Matrix<f64>,
        quality: &Matrix<f64>,
    ) -> Vec<f64> {
        let fold_of = |trial: usize| self.sets[held_out.sets[trial] as usize].fold;
        let folds: BTreeSet<usize> = self.sets.iter().map(|set| set.fold).collect();
        let mut llrs = vec![0.0; held_out.targets.len()];
        for fold in folds {
            let (inside, others): (Vec<usize>, Vec<usize>) = (0..llrs.len()).partition(|&trial| fold_of(trial) == fold);
            let mut of_others = None;
            if quality.cols() > 0 {
                let scores = scores.select_rows(others.iter().copied());
                let quality = quality.select_rows(others.iter().copied());
                let targets: Vec<bool> = others.iter().map(|&trial| held_out.targets[trial]).collect();
                of_others = Calibration::fit_with_quality(&scores, &quality, &targets, self.prior).ok();
            }
            let calibration = of_others.as_ref().unwrap_or(of_all);
            for trial in inside {
                llrs[trial] = calibration.apply_with_quality(scores.row(trial), quality.row(trial));
            }
        }
        llrs
    }

    /// The range of the recordings on either side of any set, as one system's front end measured them.
    fn ranges(&self, job: &Job<'_>, system: usize, most_recordings: usize) -> Result<Ranges> {
        let mut recordings = Vec::new();
        for set in &self.sets {
            let trials = job.payloads.get(&set.scored.trials)?;
            let measures = set.scored.measures(job, system)?;
            let enrolled: BTreeSet<u32> = trials.speakers().iter().flatten().copied().collect();
            let tested: BTreeSet<u32> = trials.test_rows().collect();
            recordings.extend(enrolled.into_iter().filter_map(|row| measures.enroll.get(row as usize)));
            recordings.extend(tested.into_iter().filter_map(|row| measures.test.get(row as usize)));
        }
        Ok(Ranges::new(&recordings, most_recordings))
    }
}

impl Workspace {
    pub(crate) fn calibrator(&self, output: Option<&Output>) -> Result<Option<Calibrator>> {
        output.map(|output| self.model(output)).transpose()
    }

    /// The place of the member that a choice has taken. A calibration of another kind has none.
    pub(crate) fn chosen(&self, calibration: &Output) -> Result<Option<usize>> {
        let file = self.open(calibration, 0)?;
        Ok(if file.contains("chosen") { Some(file.read_number::<u32>("chosen")? as usize) } else { None })
    }

    pub(crate) fn held_out_scores(&self, calibration: &Output) -> Result<HeldOutScores> {
        let file = self.open(calibration, 0)?;
        Ok(HeldOutScores {
            scores: file.read_matrix("scores")?,
            llrs: file.read_vector("llrs")?,
            targets: file.read_vector::<u8>("targets")?.into_iter().map(|target| target != 0).collect(),
            sets: file.read_vector("sets")?,
            trials: file.read_vector("trials")?,
            recordings: file.read_vector("recordings")?,
        })
    }
}
