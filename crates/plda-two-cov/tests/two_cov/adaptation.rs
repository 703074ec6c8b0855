//! Adaptation in cases whose answer is known. `cli/tests/cli/adaptation.rs` compares Kaldi's rule with Kaldi.

use ivlab_math::Matrix;
use ivlab_math::linalg::Eigen;
use ivlab_plda_core::SpeakerCovariances;

use crate::speakers::{Population, assert_close, noise};

/// Vectors whose mean is 0 and whose covariance is exactly `basis · diag(variances) · basisᵀ`.
fn with_variances(variances: &[f64], basis: &Matrix<f64>) -> Matrix<f64> {
    let lengths: Vec<f64> = variances.iter().map(|variance| (variance * variances.len() as f64).sqrt()).collect();
    let mut vectors = Matrix::from_diagonal(&lengths);
    vectors.append(&vectors.scaled(-1.0));
    vectors.dot_transposed(basis)
}

/// Along shared eigenvectors, each rule is arithmetic on single variances.
#[test]
fn both_rules_add_their_shares_where_the_new_domain_varies_more() {
    let random = noise(1, "basis", 3, 3);
    let basis = Eigen::new(&random.dot_transposed(&random)).unwrap().vectors;
    let rotated = |variances: [f64; 3]| basis.dot(&Matrix::from_diagonal(&variances)).dot_transposed(&basis);
    // The totals are 4, 2 and 1, and B is singular.
    let model = SpeakerCovariances::new(vec![0.0; 3], rotated([3.0, 1.0, 0.0]), rotated([1.0, 1.0, 1.0]));
    let vectors = with_variances(&[8.0, 1.0, 3.0], &basis);

    let by_kaldi = model.adapted_as_kaldi(&vectors, [0.75, 0.25]).unwrap();
    assert_close(&by_kaldi.between, &rotated([6.0, 1.0, 1.5]), 1e-9);
    assert_close(&by_kaldi.within, &rotated([2.0, 1.0, 1.5]), 1e-9);
    let by_coral = model.adapted_by_coral_plus(&vectors, [1.0, 0.5]).unwrap();
    assert_close(&by_coral.between, &rotated([6.0, 1.0, 0.0]), 1e-6);
    assert_close(&by_coral.within, &rotated([1.5, 1.0, 2.0]), 1e-6);
}

#[test]
fn coral_plus_never_lowers_a_variance_and_covers_the_new_domain() {
    let old = Population::random(1, 8, 3).covariances();
    let vectors = Population::random(2, 8, 8).draw(1, vec![2; 50]).vectors;
    let new = old.adapted_by_coral_plus(&vectors, [1.0, 1.0]).unwrap();
    let least = |matrix: Matrix<f64>| *Eigen::new(&matrix).unwrap().values.last().unwrap();
    assert!(least(new.between.minus(&old.between)) > -1e-6 && least(new.within.minus(&old.within)) > -1e-6);
    let offsets = vectors.centered(&new.mean);
    assert!(least(new.between.plus(&new.within).minus(&offsets.transposed_dot(&offsets).scaled(0.01))) > -1e-5);
}
