//! Diagonal and spherical covariances.

use ivlab_math::Matrix;
use ivlab_plda_core::{Enrollments, SpeakerCovariances};
use ivlab_plda_two_cov::Model;

use crate::speakers::{Population, assert_close, assert_never_falls, noise, stacked_objective};
use crate::{train, trained};

#[test]
fn every_constrained_objective_is_the_likelihood_and_never_falls() {
    let data = Population::random(1, 5, 3).draw(1, (0..30).map(|speaker| 1 + speaker % 4));
    for between in ["full", "diagonal", "spherical"] {
        for within in ["full", "diagonal", "spherical"] {
            let table = |iterations| format!("between = '{between}'\nwithin = '{within}'\niterations = {iterations}");
            let (_, training) = train(&table(21), &data);
            assert_never_falls(&training.objectives);
            let covariances = trained(&table(20), &data).covariances().unwrap();
            assert!((training.objectives[20] - stacked_objective(&covariances, &data)).abs() < 1e-8);
            for (form, covariance) in [(between, &covariances.between), (within, &covariances.within)] {
                let diagonal = Matrix::from_diagonal(&covariance.diagonal());
                let sphere = Matrix::<f64>::identity(5).scaled(covariance.trace() / 5.0);
                assert_eq!(covariance.relative_error(&diagonal) < 1e-9, form != "full");
                assert_eq!(covariance.relative_error(&sphere) < 1e-9, form == "spherical");
            }
        }
    }
}

#[test]
fn diagonal_variances_are_recovered() {
    let speaker = Matrix::from_diagonal(&[2.0, 1.0, 0.5]);
    let recording = Matrix::from_diagonal(&[0.5, 2.0, 1.0]);
    let population = Population { mean: vec![0.0; 3], speaker, recording };
    let data = population.draw(1, vec![3; 4000]);
    let covariances =
        trained("between = 'diagonal'\nwithin = 'diagonal'\niterations = 50", &data).covariances().unwrap();
    assert_close(&covariances.between, &population.between(), 0.06);
    assert_close(&covariances.within, &population.within(), 0.04);
}

#[test]
fn two_spherical_covariances_rank_unit_vectors_as_the_cosine_does() {
    let sphere = |variance: f64| Matrix::identity(6).scaled(variance);
    let model =
        Model::from_covariances(&SpeakerCovariances::new(vec![0.0; 6], sphere(0.1), sphere(0.05)), false).unwrap();
    let mut vectors = noise(1, "directions", 20, 6);
    for vector in vectors.iter_rows_mut() {
        let length = vector.iter().map(|value| value * value).sum::<f64>().sqrt();
        vector.iter_mut().for_each(|value| *value /= length);
    }
    let scores = model.prepare(&Enrollments::single(vectors.clone()), &vectors).matrix().into_vec();
    let mut pairs: Vec<(f64, f64)> = vectors.dot_transposed(&vectors).into_vec().into_iter().zip(scores).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert!(pairs.is_sorted_by(|a, b| a.1 <= b.1 + 1e-9));
}
