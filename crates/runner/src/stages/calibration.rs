//! The `calibration` stage: logistic regression from one or more systems' scores to log-likelihood ratios.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use ivlab_math::Matrix;
use ivlab_scoring::{Calibration, empirical_bounds};
use ivlab_system::{Calibrator, Ranges, Trial, TrialQuality};
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Job, ScoreReader, ScoredTrials, Workspace};
use crate::cache::{Output, Payload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calibrate {
    pub sets: Vec<CalibrationSet>,
    pub prior: f64,
    pub quality: TrialQuality,
    pub bound: bool,
}

/// Trials under one condition, among speakers whom the systems that scored them never saw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CalibrationSet {
    pub scored: ScoredTrials,
    pub targets: Payload<Vec<bool>>,
    /// Sets of different folds have no speaker in common.
    pub fold: usize,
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
        let (mut held_out, quality) = self.gather(job)?;
        let mut calibration = Calibration::fit_with_quality(&held_out.scores, &quality, &held_out.targets, self.prior)
            .context("cannot calibrate on the held-out trials")?;
        held_out.llrs = self.held_out_llrs(&calibration, &held_out, &quality);
        if self.bound {
            let [lower, upper] = empirical_bounds(&held_out.llrs, &held_out.targets);
            calibration = calibration.with_bounds([lower, upper]);
            for llr in &mut held_out.llrs {
                *llr = llr.clamp(lower, upper);
            }
        }
        let most_recordings = held_out.recordings.iter().copied().max().unwrap_or(1) as usize;
        let ranges = (0..self.systems()).map(|system| self.ranges(job, system, most_recordings));
        let calibrator = Calibrator::new(calibration, self.quality.clone(), ranges.collect::<Result<_>>()?)?;

        let file = job.create_part(0)?;
        file.save("model", &calibrator)?;
        file.write_matrix("scores", &held_out.scores)?;
        file.write_vector("llrs", &held_out.llrs)?;
        file.write_vector("targets", &held_out.targets.into_iter().map(u8::from).collect::<Vec<_>>())?;
        file.write_vector("sets", &held_out.sets)?;
        file.write_vector("recordings", &held_out.recordings)?;
        Ok(file.finish()?)
    }
}

impl Calibrate {
    fn systems(&self) -> usize {
        self.sets[0].scored.scores.len()
    }

    /// The trials, as yet without `llrs`, and a row of quality measures for each.
    fn gather(&self, job: &Job<'_>) -> Result<(HeldOutScores, Matrix<f64>)> {
        let mut all = HeldOutScores {
            scores: Matrix::zeros(0, self.systems()),
            llrs: Vec::new(),
            targets: Vec::new(),
            sets: Vec::new(),
            recordings: Vec::new(),
        };
        let mut all_quality = Matrix::zeros(0, self.quality.dim());
        for (set, number) in self.sets.iter().zip(0..) {
            let targets = job.payloads.get(&set.targets)?;
            let trial_set = job.payloads.get(&set.scored.trials)?;
            let trials: Vec<Trial> = trial_set.all().collect();
            let scores = ScoreReader::new(job, &set.scored.scores, trials.len()).read(trials.len())?;
            let quality = set.scored.sides(job, &self.quality)?.quality_of(&trials);
            for (row, trial) in trials.iter().enumerate() {
                if scores.row(row).iter().all(|score| score.is_finite()) {
                    all.scores.push_row(scores.row(row));
                    all.targets.push(targets[row]);
                    all.sets.push(number);
                    all.recordings.push(trial_set.speakers()[trial.speaker as usize].len() as u32);
                    all_quality.push_row(quality.row(row));
                }
            }
        }
        Ok((all, all_quality))
    }

    /// A calibration with quality measures has enough weights to flatter the trials that it is fitted on. So each
    /// fold then gets its ratios from a fit to the other folds, if there are any.
    fn held_out_llrs(&self, of_all: &Calibration, held_out: &HeldOutScores, quality: &Matrix<f64>) -> Vec<f64> {
        let fold_of = |trial: usize| self.sets[held_out.sets[trial] as usize].fold;
        let folds: BTreeSet<usize> = self.sets.iter().map(|set| set.fold).collect();
        let mut llrs = vec![0.0; held_out.targets.len()];
        for fold in folds {
            let (inside, others): (Vec<usize>, Vec<usize>) = (0..llrs.len()).partition(|&trial| fold_of(trial) == fold);
            let mut of_others = None;
            if quality.cols() > 0 {
                let scores = held_out.scores.select_rows(others.iter().copied());
                let quality = quality.select_rows(others.iter().copied());
                let targets: Vec<bool> = others.iter().map(|&trial| held_out.targets[trial]).collect();
                of_others = Calibration::fit_with_quality(&scores, &quality, &targets, self.prior).ok();
            }
            let calibration = of_others.as_ref().unwrap_or(of_all);
            for trial in inside {
                llrs[trial] = calibration.apply_with_quality(held_out.scores.row(trial), quality.row(trial));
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

    pub(crate) fn held_out_scores(&self, calibration: &Output) -> Result<HeldOutScores> {
        let file = self.open(calibration, 0)?;
        Ok(HeldOutScores {
            scores: file.read_matrix("scores")?,
            llrs: file.read_vector("llrs")?,
            targets: file.read_vector::<u8>("targets")?.into_iter().map(|target| target != 0).collect(),
            sets: file.read_vector("sets")?,
            recordings: file.read_vector("recordings")?,
        })
    }
}
