//! Calibration that follows a trial's quality, and the empirical bounds.

use ivlab_math::Matrix;
use ivlab_scoring::{Calibration, empirical_bounds};
use proptest::prelude::*;

use crate::speakers::*;

/// One system's unit Gaussian scores, each trial's quality of 0 or 1, and its label.
struct Trials {
    scores: Matrix<f64>,
    quality: Matrix<f64>,
    targets: Vec<bool>,
}

/// The mean score of the non-targets, and how far above it the targets lie.
fn mean_and_gap(quality: f64) -> (f64, f64) {
    (3.0 * (1.0 - quality), 1.0 + 2.0 * quality)
}

fn true_llr(score: f64, quality: f64) -> f64 {
    let (mean, gap) = mean_and_gap(quality);
    gap * (score - mean - gap / 2.0)
}

/// Half of the trials are targets. `is_good` is given a trial's number within its class, and its label.
fn trials(is_good: impl Fn(usize, bool) -> bool) -> Trials {
    const COUNT: usize = 100_000;
    let targets: Vec<bool> = (0..COUNT).map(|trial| trial % 2 == 0).collect();
    let quality = Matrix::from_fn(COUNT, 1, |trial, _| f64::from(is_good(trial / 2, targets[trial])));
    let means = Matrix::from_fn(COUNT, 1, |trial, _| {
        let (mean, gap) = mean_and_gap(quality[(trial, 0)]);
        if targets[trial] { mean + gap } else { mean }
    });
    Trials { scores: noise(1, "scores", COUNT, 1).plus(&means), quality, targets }
}

/// The largest error over scores near the point of equal likelihood of each quality.
fn largest_error(calibration: &Calibration) -> f64 {
    let mut largest = 0.0f64;
    for (quality, scores) in [(0.0, [2.5, 3.5, 4.5]), (1.0, [1.0, 1.5, 2.0])] {
        for score in scores {
            largest =
                largest.max((calibration.apply_with_quality(&[score], &[quality]) - true_llr(score, quality)).abs());
        }
    }
    largest
}

fn fit(trials: &Trials) -> Calibration {
    Calibration::fit_with_quality(&trials.scores, &trials.quality, &trials.targets, 0.5).unwrap()
}

#[test]
fn the_true_ratio_of_each_condition_is_recovered() {
    let trials = trials(|number, _| number % 2 == 0);
    let calibration = fit(&trials);
    assert!(largest_error(&calibration) < 0.2, "{calibration:?}");
    let affine = Calibration::fit(&trials.scores, &trials.targets, 0.5).unwrap();
    assert!((affine.apply(&[2.5]) - true_llr(2.5, 0.0)).abs() > 0.5);

    // Beyond the measures that it has seen, the map stays as it is at their edge.
    assert_eq!(calibration.apply_with_quality(&[2.0], &[50.0]), calibration.apply_with_quality(&[2.0], &[1.0]));
}

#[test]
fn a_condition_that_targets_have_more_often_is_not_evidence() {
    // Good quality alone has a likelihood ratio of 4 here, which would be an error of 1.39. The penalty
    // on the quality terms leaves a smaller one.
    let calibration = fit(&trials(|number, is_target| (number % 5 == 0) != is_target));
    assert!(largest_error(&calibration) < 0.4, "{calibration:?}");
}

#[test]
fn quality_terms_and_bounds_are_stored() {
    let calibration = fit(&trials(|number, _| number % 2 == 0)).with_bounds([-2.0, 3.0]);
    assert_eq!([-99.0, 99.0].map(|score| calibration.apply(&[score])), [-2.0, 3.0]);
    assert_eq!(through_a_file(&calibration), calibration);
}

fn through_a_file(calibration: &Calibration) -> Calibration {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("calibration.h5");
    let kind = ivlab_artifact::Kind::new("calibration", 1);
    let file = ivlab_artifact::Writer::create(&path, kind).unwrap();
    file.save("model", calibration).unwrap();
    file.finish().unwrap();
    ivlab_artifact::Reader::open(&path, kind).unwrap().load("model").unwrap()
}

#[test]
fn trials_that_separate_support_a_ratio_of_about_their_number() {
    // With no errors, only the added trials mislead: 1/100 + r/1000 ≤ 1 up to r = 990, and ≤ r down to r = 1/99.9.
    let targets: Vec<bool> = (0..99 + 999).map(|trial| trial < 99).collect();
    let llrs: Vec<f64> = targets.iter().map(|&target| if target { 50.0 } else { -50.0 }).collect();
    let [lower, upper] = empirical_bounds(&llrs, &targets);
    assert!((lower + 99.9f64.ln()).abs() < 0.011 && (upper - 990f64.ln()).abs() < 0.011, "{lower} {upper}");

    let useless: Vec<f64> = llrs.iter().map(|llr| -llr).collect();
    assert_eq!(empirical_bounds(&useless, &targets), [0.0, 0.0]);
}

proptest! {
    #![proptest_config(seeded_cases(24))]

    #[test]
    fn within_the_bounds_deciding_by_the_ratio_beats_the_prior(seed: u64, gap in 1.0..5.0f64, boldness in 0.5..3.0) {
        let targets: Vec<bool> = (0..600).map(|trial| trial % 3 == 0).collect();
        let scores = noise(seed, "scores", 600, 1).into_vec();
        let llr = |(score, &target): (&f64, &bool)| boldness * gap * (score + if target { gap / 2.0 } else { -gap / 2.0 });
        let llrs: Vec<f64> = scores.iter().zip(&targets).map(llr).collect();
        let [lower, upper] = empirical_bounds(&llrs, &targets);
        prop_assert!(-201f64.ln() <= lower && lower <= 0.0 && 0.0 <= upper && upper <= 401f64.ln());

        for threshold in [lower, upper].into_iter().filter(|&bound| bound != 0.0) {
            let errors = |class: bool| llrs.iter().zip(&targets).filter(|&(&llr, &target)| target == class && (llr > threshold) != class).count() as f64;
            let cost = errors(true) / 200.0 + threshold.exp() * errors(false) / 400.0;
            prop_assert!(cost <= threshold.exp().min(1.0));
        }
    }
}
