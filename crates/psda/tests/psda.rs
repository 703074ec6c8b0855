//! PSDA against numerical integrals, closed forms and known parameters.

use std::f64::consts::{PI, TAU};

use ivlab_math::{Matrix, random};
use ivlab_psda::{Model, Settings, Sphere, plain};
use proptest::prelude::*;
use rand::RngExt;

#[path = "../../../tests/support/speakers.rs"]
mod speakers;

fn unit(vector: &[f64]) -> Vec<f64> {
    let length = vector.iter().map(|value| value * value).sum::<f64>().sqrt();
    vector.iter().map(|value| value / length).collect()
}

/// `log ∫ exp(κ cos θ)·sin^(d − 2) θ dθ` over the angle from the mean direction.
fn log_integral(dim: usize, concentration: f64) -> f64 {
    const STEPS: usize = 200_000;
    let at = |step: usize| {
        let angle = PI * (step as f64 + 0.5) / STEPS as f64;
        concentration * angle.cos() + (dim - 2) as f64 * angle.sin().ln()
    };
    let logs: Vec<f64> = (0..STEPS).map(at).collect();
    let largest = logs.iter().copied().fold(f64::MIN, f64::max);
    largest + logs.iter().map(|log| (log - largest).exp()).sum::<f64>().ln()
}

#[test]
fn the_normalizer_is_the_inverse_of_its_integral() {
    for dim in [2, 4, 20, 98, 102, 256, 2048] {
        let sphere = Sphere::new(dim);
        for concentration in [1e-3, 1.0, 12.0, 49.0, 51.0, 600.0, 3e6] {
            let ours = sphere.log_normalizer(0.0) - sphere.log_normalizer(concentration);
            let expected = log_integral(dim, concentration) - log_integral(dim, 0.0);
            assert!((ours - expected).abs() < 1e-7, "{dim}, {concentration}: {ours} against {expected}");
        }
    }
}

#[test]
fn in_three_dimensions_the_functions_have_closed_forms() {
    let sphere = Sphere::new(3);
    for concentration in [0.1_f64, 2.0, 45.0, 55.0, 500.0] {
        let density = concentration / (2.0 * TAU * concentration.sinh());
        assert!((sphere.log_normalizer(concentration) - 1.5 * TAU.ln() - density.ln()).abs() < 1e-8);
        let langevin = concentration.tanh().recip() - concentration.recip();
        assert!((sphere.mean_length(concentration) - langevin).abs() < 1e-8);
        assert!((sphere.concentration_for(langevin) / concentration - 1.0).abs() < 1e-5);
    }
}

/// On a circle, the speaker can be integrated out by brute force.
#[test]
fn a_score_is_a_ratio_of_integrals_over_the_speaker() {
    let between = 1.5;
    let within = 8.0;
    let model = Model::new(vec![1.0, 0.0], between, within).unwrap();
    let likelihood = |angles: &[f64]| {
        let at = |step: u32| {
            let speaker = TAU * f64::from(step) / 2000.0;
            let of_vectors: f64 = angles.iter().map(|angle| within * (angle - speaker).cos()).sum();
            (between * speaker.cos() + of_vectors).exp()
        };
        (0..2000).map(at).sum::<f64>()
    };
    let on_circle = |angles: &[f64]| Matrix::from_rows(2, angles.iter().map(|angle| [angle.cos(), angle.sin()]));
    let enrolled = [0.3, 0.9, 0.5];
    for test in [0.6, 2.0, -3.0] {
        let joint = likelihood(&[0.3, 0.9, 0.5, test]) * likelihood(&[]);
        let expected = (joint / likelihood(&enrolled) / likelihood(&[test])).ln();
        // The model scales the vectors itself.
        let ours = model.score(&on_circle(&enrolled).scaled(7.0), &[0..3, 0..1], &on_circle(&[test]), &[[0, 0]]);
        assert!((ours[0] - expected).abs() < 1e-8, "{ours:?} against {expected}");
    }
}

/// A draw from the distribution in three dimensions, where the cosine's distribution can be inverted.
fn draw(stream: &mut random::Stream, center: &[f64], concentration: f64) -> Vec<f64> {
    let share: f64 = stream.random();
    let cosine = 1.0 + (share + (1.0 - share) * (-2.0 * concentration).exp()).ln() / concentration;
    let noise = random::normal_matrix(stream, 1, 3).into_vec();
    let along: f64 = noise.iter().zip(center).map(|(a, b)| a * b).sum();
    let across = unit(&noise.iter().zip(center).map(|(a, b)| a - along * b).collect::<Vec<_>>());
    center.iter().zip(across).map(|(a, b)| cosine * a + (1.0 - cosine * cosine).sqrt() * b).collect()
}

#[test]
fn training_recovers_the_parameters_that_made_the_data() {
    let mut stream = random::stream(1, "sphere");
    let direction = unit(&[1.0, -2.0, 2.0]);
    let mut vectors = Matrix::zeros(0, 3);
    let mut labels = Vec::new();
    for speaker in 0..4000 {
        let center = draw(&mut stream, &direction, 3.0);
        for _ in 0..1 + speaker % 4 {
            vectors.push_row(&draw(&mut stream, &center, 6.0));
            labels.push(speaker);
        }
    }
    let settings: Settings = toml::from_str("iterations = 100").unwrap();
    let (model, _) = Model::train(&settings, &vectors, &labels).unwrap();
    assert!((model.between() - 3.0).abs() < 0.2 && (model.within() - 6.0).abs() < 0.25, "{model:?}");
    assert!(model.direction().iter().zip(&direction).all(|(ours, truth)| (ours - truth).abs() < 0.04));
    assert_eq!(speakers::saved_and_loaded(&model), model);
}

proptest! {
    #![proptest_config(speakers::seeded_cases(24))]

    #[test]
    fn the_objective_never_falls_and_scores_are_the_plain_ones(seed in 0..1000_u64, dim in 2..130_usize) {
        let data = speakers::Population::random(seed, dim, 2).draw(seed, [1, 2, 3, 4, 2, 5]);
        let (model, training) = Model::train(&Settings::default(), &data.vectors, &data.labels).unwrap();
        prop_assert!(training.objectives.windows(2).all(|pair| pair[1] >= pair[0] - 1e-8));

        let units = Matrix::from_rows(dim, data.vectors.iter_rows().map(unit));
        let expected = plain::score(&model, &units.select_rows(1..3).sum_row(), units.row(7));
        let ours = model.score(&data.vectors, &[0..1, 1..3], &data.vectors, &[[1, 7]]);
        prop_assert!((ours[0] - expected).abs() < 1e-7 * expected.abs().max(1.0));
    }
}
