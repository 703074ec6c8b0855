//! The one sort that serves every figure.

use std::f64::consts::LN_2;

use rayon::prelude::*;

use crate::hull::{Errors, Rejected};

/// Sums are formed in blocks of this fixed length, so that threads cannot change their bits.
const SUM_BLOCK: usize = 1 << 14;

/// A trial and its sort key. Packed, because there may be hundreds of millions.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct Keyed {
    pub(crate) key: u64,
    pub(crate) trial: u32,
}

impl Keyed {
    /// The key of a score: integers compare faster than floats.
    fn key_of(score: f64) -> u64 {
        // Adding zero turns −0 into +0, with which it ties.
        let bits = (score + 0.0).to_bits();
        if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
    }

    pub(crate) fn score(self) -> f64 {
        f64::from_bits(if self.key >> 63 == 1 { self.key & !(1 << 63) } else { !self.key })
    }
}

/// Sorts by key. The splits depend on the items alone, so equal keys end in one order whatever the threads.
pub(crate) fn sort(items: &mut [Keyed]) {
    let (len, split) = (items.len(), if items.len() < 1 << 18 { 0 } else { split_near_median(items) });
    // A lopsided split means many equal keys, which the standard sort handles well.
    if split.min(len - split) <= len / 16 {
        return items.sort_unstable_by_key(|item| item.key);
    }
    let (low, high) = items.split_at_mut(split);
    rayon::join(|| sort(low), || sort(high));
}

/// Moves the keys below a sample's median to the front, and returns their number.
fn split_near_median(items: &mut [Keyed]) -> usize {
    let mut sample: Vec<u64> = items.iter().step_by(items.len() / 255).map(|item| item.key).collect();
    sample.sort_unstable();
    let (pivot, mut below) = (sample[sample.len() / 2], 0);
    for index in 0..items.len() {
        // Always swapping costs less than a branch that cannot be predicted.
        let is_below = items[index].key < pivot;
        items.swap(below, index);
        below += usize::from(is_below);
    }
    below
}

/// `log₂(1 + e^−s)` for a target and `log₂(1 + e^s)` for a non-target: one trial's part of Cllr.
pub(crate) fn log_loss(score: f64, is_target: bool) -> f64 {
    let wrongness = if is_target { -score } else { score };
    ((wrongness.max(0.0) + (-wrongness.abs()).exp().ln_1p()) / LN_2).min(f64::MAX / 4.0)
}

/// Each class's trials, from the lowest score to the highest.
#[derive(Clone, Default)]
pub(crate) struct Ranking {
    pub(crate) targets: Vec<Keyed>,
    pub(crate) nontargets: Vec<Keyed>,
}

/// A threshold, as the number of each class's trials below it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cut {
    pub(crate) targets: u32,
    pub(crate) nontargets: u32,
}

impl From<&Cut> for Rejected {
    fn from(cut: &Cut) -> Self {
        Self { targets: cut.targets.into(), nontargets: cut.nontargets.into() }
    }
}

impl Ranking {
    pub(crate) fn new(scores: &[f64], is_target: &[bool]) -> Self {
        let sorted = |class: bool| {
            let mut items = Vec::with_capacity(is_target.iter().filter(|&&label| label == class).count());
            let members = scores.iter().zip(is_target).zip(0..).filter(|((_, label), _)| **label == class);
            items.extend(members.map(|((&score, _), trial)| Keyed { key: Keyed::key_of(score), trial }));
            sort(&mut items);
            items
        };
        let (targets, nontargets) = rayon::join(|| sorted(true), || sorted(false));
        Self { targets, nontargets }
    }

    /// One ranking for each label. Dealing out sorted trials keeps them sorted.
    pub(crate) fn split(&self, label_of_trial: &[u32], labels: usize) -> Vec<Self> {
        let mut subsets = vec![Self::default(); labels];
        for &item in &self.targets {
            subsets[label_of_trial[item.trial as usize] as usize].targets.push(item);
        }
        for &item in &self.nontargets {
            subsets[label_of_trial[item.trial as usize] as usize].nontargets.push(item);
        }
        subsets
    }

    /// The thresholds that can be best for some cost, in rising order, with both ends.
    ///
    /// Raising a threshold to the next target's score adds no miss, and lowering it through a run of targets adds no
    /// false alarm. So only the first target of each run counts, under any weighting of the trials.
    pub(crate) fn corners(&self) -> Vec<Cut> {
        let mut corners = vec![Cut::default()];
        let mut below = 0;
        for (rank, target) in self.targets.iter().enumerate() {
            let passed = self.nontargets[below..].iter().take_while(|other| other.key < target.key).count();
            if passed > 0 {
                below += passed;
                corners.push(Cut { targets: rank as u32, nontargets: below as u32 });
            }
        }
        corners.push(Cut { targets: self.targets.len() as u32, nontargets: self.nontargets.len() as u32 });
        corners
    }

    /// The error rates when scores at or above `threshold` are accepted.
    pub(crate) fn errors_at(&self, threshold: f64) -> Errors {
        let below = |items: &[Keyed]| items.partition_point(|item| item.score() < threshold);
        let accepted = self.nontargets.len() - below(&self.nontargets);
        Errors {
            p_miss: below(&self.targets) as f64 / self.targets.len() as f64,
            p_fa: accepted as f64 / self.nontargets.len() as f64,
        }
    }

    /// Summed in rank order, so the order of the trials cannot change its bits.
    pub(crate) fn cllr(&self) -> f64 {
        let mean_loss = |items: &[Keyed], is_target| {
            let part = |item: &Keyed| log_loss(item.score(), is_target) / items.len() as f64;
            let sums: Vec<f64> = items.par_chunks(SUM_BLOCK).map(|block| block.iter().map(part).sum()).collect();
            sums.iter().sum::<f64>()
        };
        0.5 * (mean_loss(&self.targets, true) + mean_loss(&self.nontargets, false))
    }
}

/// Rising indices below `len`: every one within `density` of either end, and then in steps of `1/density` of the
/// distance from the nearer end. The tails, where errors are rare, are what DET plots and low priors look at.
pub(crate) fn thinned(len: usize, density: usize) -> impl Iterator<Item = usize> {
    std::iter::successors((len > 0).then_some(0), move |&index| {
        let remaining = len - 1 - index;
        (remaining > 0).then(|| index + 1 + index.min(remaining) / density)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_sorted_however_many_keys_tie() {
        for distinct in [1, 3, 1000, u64::MAX] {
            let key = |trial: u32| u64::from(trial).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) % distinct;
            let mut items: Vec<Keyed> = (0..700_000).map(|trial| Keyed { key: key(trial), trial }).collect();
            sort(&mut items);
            assert!(items.is_sorted_by_key(|item| item.key));
            let mut trials: Vec<u32> = items.iter().map(|item| item.trial).collect();
            trials.sort_unstable();
            assert!(trials.into_iter().eq(0..700_000));
        }
    }
}
