//! Cross-validation over speakers. Each trial is answered by a fit that has seen neither of its two speakers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use ivlab_math::{Matrix, random};
use ivlab_scoring::Calibration;
use rand::seq::SliceRandom;
use rayon::prelude::*;

/// The speakers in groups. Each pair of groups is a fold.
///
/// A trial within one group, as every target is, joins the folds of that group in turn. In a fold of its own it would be
/// answered by a fit to more speakers than the non-targets are, and that alone would tell the two apart.
pub(super) struct Folds {
    group_of_speaker: Vec<usize>,
    /// Each trial's two groups, the lower first.
    groups_of_trial: Vec<[usize; 2]>,
    /// Each trial's two speakers.
    speakers: Vec<[u32; 2]>,
}

/// Some trials whose speakers are in two groups.
pub(super) struct Fold {
    groups: [usize; 2],
    pub trials: Vec<usize>,
}

impl Folds {
    /// `speakers` has the numbers of each trial's two speakers. Those with target trials are spread evenly.
    pub(super) fn new(speakers: &[[u32; 2]], targets: &[bool], groups: usize, seed: u64) -> Self {
        let count = speakers.iter().flatten().max().map_or(0, |&last| last as usize + 1);
        let with_targets = speakers_with_targets(speakers, targets);
        let mut order: Vec<u32> = (0..count as u32).collect();
        order.shuffle(&mut random::stream(seed, "folds"));
        order.sort_by_key(|speaker| !with_targets.contains(speaker));
        let groups = groups.min(count).max(2);
        let mut group_of_speaker = vec![0; count];
        for (turn, speaker) in order.into_iter().enumerate() {
            group_of_speaker[speaker as usize] = turn % groups;
        }
        let groups_of = |(trial, pair): (usize, &[u32; 2])| {
            let [first, mut second] = pair.map(|speaker| group_of_speaker[speaker as usize]);
            if first == second {
                second = (first + 1 + trial % (groups - 1)) % groups;
            }
            [first.min(second), first.max(second)]
        };
        Self {
            groups_of_trial: speakers.iter().enumerate().map(groups_of).collect(),
            group_of_speaker,
            speakers: speakers.to_vec(),
        }
    }

    /// Whether what is fitted for `fold` may learn from this speaker.
    pub(super) fn may_learn_from(&self, fold: &Fold, speaker: usize) -> bool {
        self.group_of_speaker.get(speaker).is_none_or(|group| !fold.groups.contains(group))
    }

    /// Puts together what `answer` gives for the trials of each fold.
    pub(super) fn gather(&self, answer: impl Fn(&Fold) -> Result<Vec<f64>> + Sync) -> Result<Vec<f64>> {
        let mut by_groups: BTreeMap<[usize; 2], Vec<usize>> = BTreeMap::new();
        for (trial, &groups) in self.groups_of_trial.iter().enumerate() {
            by_groups.entry(groups).or_default().push(trial);
        }
        let folds: Vec<Fold> = by_groups.into_iter().map(|(groups, trials)| Fold { groups, trials }).collect();
        let answers: Vec<Result<Vec<f64>>> = folds.par_iter().map(&answer).collect();
        let mut gathered = vec![0.0; self.groups_of_trial.len()];
        for (fold, answers) in folds.iter().zip(answers) {
            for (&trial, answer) in fold.trials.iter().zip(answers?) {
                gathered[trial] = answer;
            }
        }
        Ok(gathered)
    }

    /// Each trial's log-likelihood ratio, from a calibration that is fitted on the trials of the other speakers.
    pub(super) fn llrs(
        &self,
        scores: &Matrix<f64>,
        quality: &Matrix<f64>,
        targets: &[bool],
        prior: f64,
    ) -> Result<Vec<f64>> {
        self.gather(|fold| {
            let is_apart = |&trial: &usize| {
                self.speakers[trial].iter().all(|&speaker| self.may_learn_from(fold, speaker as usize))
            };
            let others: Vec<usize> = (0..targets.len()).filter(is_apart).collect();
            let other_scores = scores.select_rows(others.iter().copied());
            let other_quality = quality.select_rows(others.iter().copied());
            let other_targets: Vec<bool> = others.iter().map(|&trial| targets[trial]).collect();
            let calibration =
                Calibration::fit_with_quality(&other_scores, &other_quality, &other_targets, prior).ok().context(
                    "without some of the speakers, too few trials are left to cross-validate\n  \
                 help: add speakers, with target and non-target trials for each",
                )?;
            Ok(fold
                .trials
                .iter()
                .map(|&trial| calibration.apply_with_quality(scores.row(trial), quality.row(trial)))
                .collect())
        })
    }
}

pub(super) fn speakers_with_targets(speakers: &[[u32; 2]], targets: &[bool]) -> BTreeSet<u32> {
    speakers.iter().zip(targets).filter(|(_, is_target)| **is_target).map(|([enrolled, _], _)| *enrolled).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_trial_of_its_own_speakers_changes_a_trials_answer() {
        let speakers: Vec<[u32; 2]> = (0..12).flat_map(|first| (0..12).map(move |second| [first, second])).collect();
        let targets: Vec<bool> = speakers.iter().map(|[first, second]| first == second).collect();
        let mut scores = random::normal_matrix(&mut random::stream(1, "scores"), targets.len(), 1);
        let folds = Folds::new(&speakers, &targets, 5, 1);
        let llrs = |scores: &Matrix<f64>| folds.llrs(scores, &Matrix::zeros(targets.len(), 0), &targets, 0.5).unwrap();
        let before = llrs(&scores);
        let watched = 3 * 12 + 7;
        for (trial, pair) in speakers.iter().enumerate() {
            if trial != watched && (pair.contains(&3) || pair.contains(&7)) {
                scores[(trial, 0)] += 5.0;
            }
        }
        let after = llrs(&scores);
        assert_eq!(after[watched], before[watched]);
        assert!(after.iter().zip(&before).filter(|(after, before)| after != before).count() > 100);
    }
}
