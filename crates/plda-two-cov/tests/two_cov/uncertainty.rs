//! Uncertainty propagation: the plain formula against stacked Gaussians, and the fast code against the plain formula.

use ivlab_math::Matrix;
use ivlab_plda_core::{Enrollments, Propagation, SpeakerCovariances, UncertainVectors};
use ivlab_plda_two_cov::{Model, plain};
use proptest::prelude::*;

use crate::speakers::*;
use crate::uncertain_trials::{EVERY_PROPAGATION, UncertainTrials};

fn model_of(covariances: &SpeakerCovariances, rescale: bool) -> Model {
    let form = covariances.diagonal_form().unwrap();
    Model::from_diagonal_form(form.mean, form.transform, form.psi, rescale).unwrap()
}

fn fast_scores(model: &Model, propagation: Propagation, trials: &UncertainTrials) -> Matrix<f64> {
    trials.score_all(|enrolled, tests, pairs| model.score_uncertain(propagation, enrolled, tests, pairs))
}

fn plain_scores(model: &SpeakerCovariances, propagation: Propagation, trials: &UncertainTrials) -> Matrix<f64> {
    trials.score_each(|vectors, covariances| plain::score_uncertain(model, propagation, vectors, covariances).unwrap())
}

proptest! {
    #![proptest_config(seeded_cases(32))]

    #[test]
    fn the_plain_score_equals_stacked_gaussians_at_any_rank(
        seed: u64, dim in 1..6usize, rank in 1..6usize, counts in prop::collection::vec(1..5usize, 1..4),
    ) {
        let model = Population::random(seed, dim, rank).covariances();
        let trials = UncertainTrials::new(seed, dim, &counts, 0);
        for propagation in EVERY_PROPAGATION {
            assert_close(&plain_scores(&model, propagation, &trials), &trials.stacked_llrs(&model, propagation), 1e-8);
        }
    }

    #[test]
    fn the_fast_score_equals_the_plain_one_whichever_vectors_have_a_covariance(
        seed: u64, dim in 1..20usize, rank in 1..20usize, counts in prop::collection::vec(1..4usize, 1..5), certain: u64,
    ) {
        let covariances = Population::random(seed, dim, rank).covariances();
        let model = model_of(&covariances, false);
        let trials = UncertainTrials::new(seed, dim, &counts, certain);
        for propagation in EVERY_PROPAGATION {
            let expected = plain_scores(&covariances, propagation, &trials);
            assert_close(&fast_scores(&model, propagation, &trials), &expected, 1e-8);
        }
    }

    #[test]
    fn without_uncertainty_the_score_is_that_of_plain_plda(
        seed: u64, dim in 1..12usize, rank in 1..12usize, counts in prop::collection::vec(1..5usize, 1..5), rescale: bool,
    ) {
        let model = model_of(&Population::random(seed, dim, rank).covariances(), rescale);
        let mut trials = UncertainTrials::new(seed, dim, &counts, 0);
        let rows: Vec<Vec<usize>> = trials.speakers.iter().map(|rows| rows.clone().collect()).collect();
        let expected = model.prepare(&Enrollments::grouped(&trials.vectors, &rows), &trials.vectors).matrix();
        for covariance in [None, Some(Matrix::zeros(dim, dim))] {
            trials.covariances.fill(covariance);
            for propagation in EVERY_PROPAGATION {
                assert_close(&fast_scores(&model, propagation, &trials), &expected, 1e-8);
            }
        }
    }
}

#[test]
fn rescaling_multiplies_a_covariance_by_the_square_of_its_vectors_scale() {
    let mut covariances = Population::random(1, 4, 4).covariances();
    covariances.mean.fill(0.0);
    let trials = UncertainTrials::new(2, 4, &[1; 5], 0);

    // A single vector is scaled so that xᵀ(B + W)⁻¹x = d.
    let precision = inverse(&covariances.between.plus(&covariances.within));
    let squared_lengths = trials.vectors.dot(&precision).dot_transposed(&trials.vectors).diagonal();
    let mut scaled = UncertainTrials::new(2, 4, &[1; 5], 0);
    for (row, squared_length) in squared_lengths.into_iter().enumerate() {
        let scale = (4.0 / squared_length).sqrt();
        scaled.vectors.row_mut(row).iter_mut().for_each(|value| *value *= scale);
        scaled.covariances[row] = trials.covariances[row].as_ref().map(|covariance| covariance.scaled(scale * scale));
    }
    for propagation in EVERY_PROPAGATION {
        let found = fast_scores(&model_of(&covariances, true), propagation, &trials);
        assert_close(&found, &scaled.stacked_llrs(&covariances, propagation), 1e-8);
    }
}

#[test]
fn a_very_uncertain_vector_is_no_evidence() {
    let model = model_of(&Population::random(1, 5, 5).covariances(), false);
    let mut trials = UncertainTrials::new(2, 5, &[1, 2], 0);
    trials.covariances[0] = Some(Matrix::identity(5).scaled(1e12));
    for propagation in [Propagation::Diagonal, Propagation::Exact] {
        let scores = fast_scores(&model, propagation, &trials);
        assert!(scores.row(0).iter().all(|score| score.abs() < 1e-8) && scores[(1, 0)].abs() < 1e-8, "{scores:?}");
        assert!(scores[(1, 1)].abs() > 0.1);
    }
}

#[test]
fn scores_do_not_depend_on_the_number_of_threads() {
    let model = model_of(&Population::random(1, 20, 12).covariances(), true);
    let trials = UncertainTrials::new(2, 20, &[2; 15], 0xF0F0);
    for propagation in EVERY_PROPAGATION {
        let scores = |threads| with_threads(threads, || fast_scores(&model, propagation, &trials));
        assert_eq!(scores(1), scores(3));
    }
}

#[test]
fn what_is_no_covariance_is_an_error() {
    let covariances = Population::random(1, 3, 3).covariances();
    let model = model_of(&covariances, false);
    let vectors = noise(1, "vectors", 2, 3);
    for variance in [-1e3, f64::NAN, f64::INFINITY] {
        let matrix = Matrix::from_diagonal(&[variance; 3]);
        let given = [None, Some(matrix.clone())];
        let side = UncertainVectors::new(&vectors, &given);
        for propagation in [Propagation::Diagonal, Propagation::Exact] {
            assert!(model.score_uncertain(propagation, &side, &side, &[[0, 1]]).is_err());
            let both = [matrix.clone(), matrix.clone()];
            assert!(plain::score_uncertain(&covariances, propagation, &vectors, &both).is_err());
        }
    }
}
