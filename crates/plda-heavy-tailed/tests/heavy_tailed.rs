//! Heavy-tailed PLDA against its plain formula, against G-PLDA, and on data from its own model.

use std::ops::Range;

use ivlab_math::{Matrix, random};
use ivlab_plda_core::Enrollments;
use ivlab_plda_heavy_tailed::{Model, Settings, plain};
use ivlab_plda_msr::{SimplifiedModel, SimplifiedSettings};
use proptest::prelude::*;
use rand::RngExt;
use rand_distr::Gamma;

use crate::speakers::{Labeled, Population, assert_close, assert_never_falls, noise, outer};

#[path = "../../../tests/support/speakers.rs"]
mod speakers;

fn train(table: &str, data: &Labeled) -> (Model, Vec<f64>) {
    let settings: Settings = toml::from_str(table).unwrap();
    let (model, training) = Model::train(&settings, &data.vectors, &data.labels).unwrap();
    (model, training.objectives)
}

fn gaussian(rank: usize, data: &Labeled) -> (SimplifiedModel, Vec<f64>) {
    let settings = SimplifiedSettings::default().with_rank(rank);
    let (model, training) = SimplifiedModel::train(&settings, &data.vectors, &data.labels, 1).unwrap();
    (model, training.objectives)
}

/// Every speaker against every row.
fn table(model: &Model, vectors: &Matrix<f64>, speakers: &[Range<usize>]) -> Matrix<f64> {
    let rows = vectors.rows() as u32;
    let pairs: Vec<_> =
        (0..speakers.len() as u32).flat_map(|speaker| (0..rows).map(move |row| [speaker, row])).collect();
    Matrix::from_vec(speakers.len(), vectors.rows(), model.score(vectors, speakers, vectors, &pairs))
}

/// Six vectors for each speaker, from `Φ` and with `Σ = I`.
fn draw(seed: u64, factors: &Matrix<f64>, nu: f64, speakers: usize) -> Labeled {
    let labels: Vec<usize> = (0..6 * speakers).map(|row| row / 6).collect();
    let centers = noise(seed, "speakers", speakers, factors.cols()).dot_transposed(factors);
    let mut vectors = noise(seed, "recordings", labels.len(), factors.rows());
    let mut stream = random::stream(seed, "scales");
    for (vector, &speaker) in vectors.iter_rows_mut().zip(&labels) {
        let scale: f64 = stream.sample(Gamma::new(nu / 2.0, 2.0 / nu).unwrap());
        for (value, center) in vector.iter_mut().zip(centers.row(speaker)) {
            *value = center + *value / scale.sqrt();
        }
    }
    Labeled::new(vectors, labels)
}

#[test]
fn it_becomes_the_gaussian_model_as_nu_grows() {
    let data = Population::random(1, 12, 4).draw(1, (0..60).map(|speaker| 2 + speaker % 5));
    let (reference, reference_objectives) = gaussian(4, &data);
    let vectors = data.vectors.select_rows(0..20);
    let enrolled = Enrollments::grouped(&vectors, &[vec![0], vec![2, 3, 4]]);
    let expected = reference.prepare(&enrolled, &vectors).matrix();

    let mut errors = Vec::new();
    for nu in ["2", "100", "1e4", "1e7"] {
        let (model, objectives) = train(&format!("rank = 4\nnu = {nu}"), &data);
        errors.push(table(&model, &vectors, &[0..1, 2..5]).relative_error(&expected));
        if nu == "1e7" {
            assert_close(&Matrix::column(&objectives), &Matrix::column(&reference_objectives), 1e-5);
        }
    }
    assert!(errors.is_sorted_by(|a, b| *a > 3.0 * b) && errors[3] < 1e-5, "{errors:?}");
}

/// The error rate at the threshold where misses and false alarms are equal.
fn equal_error_rate(scores: &Matrix<f64>, labels: &[usize]) -> f64 {
    let mut trials = Vec::new();
    for first in 0..labels.len() {
        trials.extend((0..first).map(|second| (scores[(first, second)], labels[first] == labels[second])));
    }
    trials.sort_by(|a, b| a.0.total_cmp(&b.0));
    let targets = trials.iter().filter(|trial| trial.1).count() as f64;
    let mut miss_rate = 0.0;
    let mut false_alarm_rate = 1.0;
    for &(_, is_target) in &trials {
        if miss_rate >= false_alarm_rate {
            break;
        } else if is_target {
            miss_rate += targets.recip();
        } else {
            false_alarm_rate -= (trials.len() as f64 - targets).recip();
        }
    }
    miss_rate
}

#[test]
fn on_its_own_data_it_recovers_the_parameters_and_beats_the_gaussian_model() {
    let factors = noise(1, "factors", 30, 8).scaled(0.4);
    let data = draw(2, &factors, 3.0, 1500);
    let (model, objectives) = train("rank = 8\nnu = 3\niterations = 40", &data);
    assert_never_falls(&objectives);
    assert_close(model.residual(), &Matrix::identity(30), 0.1);
    assert_close(&outer(model.speaker_factors()), &outer(&factors), 0.12);

    let test = draw(3, &factors, 3.0, 100);
    let singles: Vec<_> = (0..test.labels.len()).map(|row| row..row + 1).collect();
    let ours = equal_error_rate(&table(&model, &test.vectors, &singles), &test.labels);
    let scores = gaussian(8, &data).0.prepare(&Enrollments::single(test.vectors.clone()), &test.vectors).matrix();
    let theirs = equal_error_rate(&scores, &test.labels);
    assert!(ours < 0.9 * theirs, "{ours} against {theirs}");
    assert_eq!(speakers::saved_and_loaded(&model), model);
}

#[test]
fn the_bound_never_falls_on_awkward_data() {
    for set in speakers::awkward_training_sets() {
        eprintln!("{}", set.name);
        assert_never_falls(&train("", &set.data).1);
    }
}

proptest! {
    #![proptest_config(speakers::seeded_cases(24))]

    #[test]
    fn the_bound_never_falls_and_scores_are_the_plain_ones(seed in 0..1000_u64, dim in 3..12_usize, nu in 0.5..50.0) {
        let data = draw(seed, &noise(seed, "factors", dim, 2), 4.0, 12);
        let (model, objectives) = train(&format!("rank = 2\nnu = {nu}\nshrinkage = 0.1"), &data);
        assert_never_falls(&objectives);
        let ours = table(&model, &data.vectors, &[0..1, 3..7]);
        for (speaker, rows) in [0..1, 3..7].into_iter().enumerate() {
            let expected = plain::score(&model, &data.vectors.select_rows(rows), &data.vectors.select_rows([8])).unwrap();
            prop_assert!((ours[(speaker, 8)] - expected).abs() < 1e-7 * expected.abs().max(1.0));
        }
    }
}
