//! Scoring a list of trials a block at a time, with score normalisation.

use anyhow::{Result, ensure};
use ivlab_scoring::{CohortMoments, Normalization};

use crate::backends::Scorer;
use crate::embedding::{Embedding, EmbeddingSource};
use crate::trials::{Distinct, Enrolled, Enrollment, Side, Trial, TrialBlock};

/// Trials that are scored at once. Each block prepares its recordings anew, so it is large.
pub const TRIALS_PER_BLOCK: usize = 1 << 21;
/// Cohort scores that are held at once.
pub const COHORT_SCORES_PER_ROUND: usize = 1 << 21;

/// Training recordings that stand for other speakers, and how scores are normalised against them.
#[derive(Clone)]
pub(crate) struct Cohort {
    pub normalization: Normalization,
    pub members: Vec<Embedding>,
}

/// A system at work on two sides' recordings. It keeps their cohort moments from one block of trials to the next.
pub struct Scoring<'a> {
    scorer: &'a dyn Scorer,
    cohort: Option<&'a Cohort>,
    /// The two sides, without trials.
    sides: TrialBlock<'a>,
    /// For each enrolled speaker, once a trial has needed them.
    speaker_moments: Vec<Option<CohortMoments>>,
    /// For each test row, once a trial has needed them.
    test_moments: Vec<Option<CohortMoments>>,
}

impl<'a> Scoring<'a> {
    pub(crate) fn new(
        scorer: &'a dyn Scorer,
        enrollment: Enrollment,
        cohort: Option<&'a Cohort>,
        enrolled: Enrolled<'a>,
        tests: &'a dyn EmbeddingSource,
    ) -> Self {
        Self {
            scorer,
            cohort,
            sides: TrialBlock { enrolled, enrollment, tests, trials: &[] },
            speaker_moments: vec![None; enrolled.speakers.len()],
            test_moments: vec![None; tests.rows() as usize],
        }
    }

    /// One score for each trial, in order. Memory grows with the number of trials, so give millions in several calls.
    pub fn score(&mut self, trials: &[Trial]) -> Result<Vec<f64>> {
        if trials.is_empty() {
            return Ok(Vec::new());
        }
        self.check(trials)?;
        let mut scores = self.raw_scores(&TrialBlock { trials, ..self.sides })?;
        if let Some(cohort) = self.cohort {
            self.normalize(&mut scores, trials, cohort)?;
        }
        ensure!(
            scores.iter().all(|score| score.is_finite()),
            "a score is not finite\n  help: check the input for enormous values"
        );
        Ok(scores)
    }

    fn check(&self, trials: &[Trial]) -> Result<()> {
        let speakers = self.sides.enrolled.speakers;
        let test_rows = self.sides.tests.rows();
        for trial in trials {
            ensure!((trial.speaker as usize) < speakers.len() && trial.test < test_rows, "a pair is out of range");
            ensure!(!speakers[trial.speaker as usize].is_empty(), "a speaker needs at least one recording");
        }
        Ok(())
    }

    fn raw_scores(&self, block: &TrialBlock<'_>) -> Result<Vec<f64>> {
        let scores = self.scorer.score(block)?;
        ensure!(scores.len() == block.trials.len(), "the back end must give one score for each trial");
        Ok(scores)
    }

    fn normalize(&mut self, scores: &mut [f64], trials: &[Trial], cohort: &Cohort) -> Result<()> {
        let normalization = &cohort.normalization;
        if normalization.uses_enroll() {
            self.compute_missing_moments(trials, Side::Enroll, cohort)?;
        }
        if normalization.uses_test() {
            self.compute_missing_moments(trials, Side::Test, cohort)?;
        }
        let unused = CohortMoments::new(0.0, 1.0);
        for (score, trial) in scores.iter_mut().zip(trials) {
            let speaker = self.speaker_moments[trial.speaker as usize].unwrap_or(unused);
            let test = self.test_moments[trial.test as usize].unwrap_or(unused);
            *score = normalization.apply(*score, speaker, test);
        }
        Ok(())
    }

    fn moments(&mut self, side: Side) -> &mut [Option<CohortMoments>] {
        match side {
            Side::Enroll => &mut self.speaker_moments,
            Side::Test => &mut self.test_moments,
        }
    }

    fn compute_missing_moments(&mut self, trials: &[Trial], side: Side, cohort: &Cohort) -> Result<()> {
        let cohort_size = cohort.members.len();
        let mut missing = Distinct::new(trials, side).numbers;
        missing.retain(|&number| self.moments(side)[number as usize].is_none());
        for numbers in missing.chunks(COHORT_SCORES_PER_ROUND.div_ceil(cohort_size)) {
            let scores = self.cohort_scores(numbers, side, cohort)?;
            for (&number, scores) in numbers.iter().zip(scores.chunks(cohort_size)) {
                self.moments(side)[number as usize] = Some(cohort.normalization.moments(scores));
            }
        }
        Ok(())
    }

    /// Scores each of some speakers, or each of some test rows, against the whole cohort, which takes the other side.
    fn cohort_scores(&self, numbers: &[u32], side: Side, cohort: &Cohort) -> Result<Vec<f64>> {
        let members = 0..cohort.members.len() as u32;
        let mut trials = Vec::with_capacity(numbers.len() * members.len());
        match side {
            Side::Enroll => {
                for &speaker in numbers {
                    trials.extend(members.clone().map(|test| Trial { speaker, test }));
                }
                self.raw_scores(&TrialBlock { tests: &cohort.members, trials: &trials, ..self.sides })
            }
            Side::Test => {
                for &test in numbers {
                    trials.extend(members.clone().map(|speaker| Trial { speaker, test }));
                }
                let speakers: Vec<Vec<u32>> = members.map(|member| vec![member]).collect();
                let enrolled = Enrolled::new(&cohort.members, &speakers);
                self.raw_scores(&TrialBlock { enrolled, trials: &trials, ..self.sides })
            }
        }
    }
}
