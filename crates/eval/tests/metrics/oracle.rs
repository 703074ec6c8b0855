//! Every figure against its definition, by brute force.

use ivlab_eval::{Error, Evaluator, Settings};
use proptest::prelude::*;

use crate::{measure, seeded, settings};

struct Oracle<'a> {
    targets: &'a [f64],
    nontargets: &'a [f64],
}

impl Oracle<'_> {
    fn errors(&self, threshold: f64) -> (f64, f64) {
        let misses = self.targets.iter().filter(|&&score| score < threshold).count();
        let false_alarms = self.nontargets.iter().filter(|&&score| score >= threshold).count();
        (misses as f64 / self.targets.len() as f64, false_alarms as f64 / self.nontargets.len() as f64)
    }

    fn every_threshold(&self) -> Vec<(f64, f64)> {
        self.targets.iter().chain(self.nontargets).chain(&[f64::INFINITY]).map(|&score| self.errors(score)).collect()
    }

    /// The lowest equal error of any random choice between two thresholds.
    fn eer(&self) -> f64 {
        let (points, mut best) = (self.every_threshold(), 1.0f64);
        for &(miss_a, fa_a) in points.iter().filter(|(miss, fa)| miss <= fa) {
            for &(miss_b, fa_b) in points.iter().filter(|(miss, fa)| miss > fa) {
                let share_of_b = (fa_a - miss_a) / (fa_a - miss_a + miss_b - fa_b);
                best = best.min(miss_a + share_of_b * (miss_b - miss_a));
            }
        }
        best
    }

    /// The least and the actual cost.
    fn dcf(&self, p_target: f64, c_miss: f64, c_fa: f64) -> [f64; 2] {
        let (on_miss, on_fa) = (c_miss * p_target, c_fa * (1.0 - p_target));
        let cost = |(miss, fa): (f64, f64)| (on_miss * miss + on_fa * fa) / on_miss.min(on_fa);
        [
            self.every_threshold().into_iter().map(cost).fold(f64::MAX, f64::min),
            cost(self.errors((on_fa / on_miss).ln())),
        ]
    }

    fn cllr(&self, llr: impl Fn(f64) -> f64) -> f64 {
        let mean = |scores: &[f64], sign: f64| {
            scores.iter().map(|&score| (1.0 + (sign * llr(score)).exp()).log2()).sum::<f64>() / scores.len() as f64
        };
        0.5 * (mean(self.targets, -1.0) + mean(self.nontargets, 1.0))
    }

    /// Isotonic regression by its max-min formula, which shares nothing with a hull.
    fn best_llr(&self, score: f64) -> f64 {
        let all = || self.targets.iter().chain(self.nontargets).copied();
        let share = |class: &[f64], low: f64, high: f64| {
            class.iter().filter(|score| (low..=high).contains(score)).count() as f64 / class.len() as f64
        };
        let ratio = |low, high| share(self.targets, low, high) / share(self.nontargets, low, high);
        let least_from =
            |low| all().filter(|&high| high >= score).map(|high| ratio(low, high)).fold(f64::INFINITY, f64::min);
        all().filter(|&low| low <= score).map(least_from).fold(0.0, f64::max).ln()
    }
}

fn scores(shift: f64) -> impl Strategy<Value = Vec<f64>> {
    let tied = (-4..4).prop_map(move |step| f64::from(step) + shift);
    prop::collection::vec(prop_oneof![3 => tied, 1 => -6.0..6.0, 1 => Just(-0.0)], 1..16)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn figures_equal_the_oracle(targets in scores(2.0), nontargets in scores(0.0)) {
        let points = "operating_points = [0.5, 'sre08', { p_target = 0.3, c_miss = 5, c_fa = 0.5 }, 'sre16']";
        let result = measure(&targets, &nontargets, &settings(points));
        let oracle = Oracle { targets: &targets, nontargets: &nontargets };
        let (at_01, at_005) = (oracle.dcf(0.01, 1.0, 1.0), oracle.dcf(0.005, 1.0, 1.0));
        let sre16 = [0, 1].map(|kind| 0.5 * (at_01[kind] + at_005[kind]));
        let costs = [oracle.dcf(0.5, 1.0, 1.0), oracle.dcf(0.01, 10.0, 1.0), oracle.dcf(0.3, 5.0, 0.5), sre16];
        let mut pairs = vec![
            (result.eer, oracle.eer()),
            (result.cllr, oracle.cllr(|score| score)),
            (result.min_cllr, oracle.cllr(|score| oracle.best_llr(score))),
        ];
        for (index, [least, actual]) in costs.into_iter().enumerate() {
            pairs.extend([(result.min_dcf[index].value, least), (result.act_dcf[index].value, actual)]);
        }
        for point in &result.curves.tradeoff {
            let (p_miss, p_fa) = oracle.errors(point.threshold);
            pairs.extend([(point.p_miss, p_miss), (point.p_fa, p_fa)]);
        }
        for point in result.curves.bayes_error.iter().skip(3).step_by(10) {
            let [least, actual] = oracle.dcf(1.0 / (1.0 + (-point.prior_log_odds).exp()), 1.0, 1.0);
            pairs.extend([(point.minimum / point.prior_only, least), (point.actual / point.prior_only, actual)]);
        }
        let histograms = &result.curves.histograms;
        pairs.extend([(histograms.targets.iter().sum(), 1.0), (histograms.nontargets.iter().sum(), 1.0)]);
        for (index, (ours, expected)) in pairs.into_iter().enumerate() {
            prop_assert!((ours - expected).abs() < 1e-9, "figure {index}: {ours} against {expected}");
        }
    }

    #[test]
    fn a_subset_equals_its_own_list(trials in prop::collection::vec((any::<bool>(), -3..3, 0..3u32), 0..30)) {
        let trials = [trials, vec![(true, 0, 0), (false, 0, 1)]].concat();
        let labels = ["a", "b", "c", "unused"].map(String::from).to_vec();
        let evaluator = Evaluator::new(trials.iter().map(|trial| trial.0).collect(), &Settings::default()).unwrap();
        let evaluator = evaluator.with_condition("room".into(), labels, trials.iter().map(|trial| trial.2).collect());
        let scores: Vec<f64> = trials.iter().map(|trial| f64::from(trial.1)).collect();
        let subsets = evaluator.measure(&scores).unwrap().result("", "").conditions.remove(0).subsets;
        prop_assert_eq!(subsets.len(), 4);
        for (subset, label) in subsets.iter().zip(0..) {
            let class = |class| trials.iter().filter(move |trial| (trial.0, trial.2) == (class, label));
            let [targets, nontargets] = [true, false].map(|kind| class(kind).map(|trial| f64::from(trial.1)).collect::<Vec<_>>());
            prop_assert_eq!((subset.targets, subset.nontargets), (targets.len(), nontargets.len()));
            let alone = (subset.targets * subset.nontargets > 0).then(|| measure(&targets, &nontargets, &Settings::default()));
            prop_assert_eq!(subset.eer, alone.as_ref().map(|alone| alone.eer));
            prop_assert_eq!(subset.cllr, alone.as_ref().map(|alone| alone.cllr));
            prop_assert_eq!(&subset.min_dcf, &alone.map(|alone| alone.min_dcf).unwrap_or_default());
        }
    }
}

#[test]
fn known_answers() {
    let figures = |targets: &[f64], nontargets: &[f64]| {
        let result = measure(targets, nontargets, &Settings::default());
        (result.eer, result.min_dcf[0].value, result.min_cllr)
    };
    assert_eq!(figures(&[2.0, 4.0], &[1.0, 3.0]), (0.25, 0.5, 0.5));
    assert_eq!(figures(&[7.0; 3], &[7.0; 5]), (0.5, 1.0, 1.0));
    assert_eq!(figures(&[1.0, 2.0], &[-1.0, 0.5]), (0.0, 0.0, 0.0));
    assert_eq!(figures(&[-1.0], &[1.0]), (0.5, 1.0, 1.0));
}

#[test]
fn extreme_scores_give_finite_figures() {
    let result = measure(&[-f64::MAX, -f64::MAX, 900.0], &[f64::MAX, -900.0, 5e-324], &Settings::default());
    assert!(ivlab_eval::results::FIGURES.iter().all(|name| result.figure(name).unwrap().is_finite()), "{result:?}");
    assert!((measure(&[-900.0], &[-900.0], &Settings::default()).cllr - 450.0 / std::f64::consts::LN_2).abs() < 1e-9);
}

#[test]
fn a_list_long_enough_to_sort_in_parallel_has_the_eer_of_its_design() {
    // Both classes are uniform over whole numbers, and overlap by half.
    let shuffled =
        |offset: u64| (0..600_000u64).map(|index| (index * 7919 % 600_000 + offset) as f64).collect::<Vec<_>>();
    let result = measure(&shuffled(300_000), &shuffled(0), &Settings::default());
    assert_eq!((result.eer, result.min_dcf[0].value, result.min_cllr), (0.25, 0.5, 0.5));
    assert!(result.curves.tradeoff.len() < 2500);
}

#[test]
fn unusable_labels_and_scores_are_refused() {
    let new = |labels: &[bool]| Evaluator::new(labels.to_vec(), &Settings::default());
    assert_eq!(new(&[]).unwrap_err(), Error::NoTargets { trials: 0 });
    assert_eq!(new(&[false; 2]).unwrap_err(), Error::NoTargets { trials: 2 });
    assert_eq!(new(&[true; 3]).unwrap_err(), Error::NoNontargets { trials: 3 });
    let evaluator = new(&[true, false]).unwrap();
    assert_eq!(evaluator.measure(&[1.0]).unwrap_err(), Error::ScoreCount { scores: 1, trials: 2 });
    assert!(evaluator.measure(&[1.0, f64::NAN]).unwrap_err().to_string().starts_with("the score of trial 2 is NaN"));
    assert!(evaluator.measure(&[f64::INFINITY, 0.0]).is_err());
}
