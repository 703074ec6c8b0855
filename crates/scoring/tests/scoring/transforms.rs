use ivlab_math::Matrix;
use ivlab_math::linalg::Eigen;
use ivlab_plda_core::{Enrollments, SpeakerSums};
use ivlab_scoring::{Chain, Error, cosine};

use crate::parse;
use crate::speakers::*;

fn fit(list: &str, data: &Labeled, adaptation: Option<&Matrix<f64>>) -> Result<(Chain, Matrix<f64>), Error> {
    Chain::fit(&parse(list).unwrap(), data.vectors.clone(), &data.labels, adaptation.cloned(), 1)
}

fn covariance(vectors: &Matrix<f64>) -> Matrix<f64> {
    let centered = vectors.centered(&vectors.mean_row());
    centered.transposed_dot(&centered).scaled(1.0 / (vectors.rows() - 1) as f64)
}

fn mean(vectors: &Matrix<f64>) -> Matrix<f64> {
    Matrix::from_rows(vectors.cols(), [vectors.mean_row()])
}

/// The directions of a linear chain, as columns.
fn directions(chain: &Chain) -> Matrix<f64> {
    chain.apply(Matrix::identity(chain.input_dim()))
}

fn assert_close_up_to_signs(ours: &Matrix<f64>, theirs: &Matrix<f64>) {
    let signs: Vec<f64> = ours.transposed_dot(theirs).diagonal().into_iter().map(f64::signum).collect();
    assert_close(&ours.dot(&Matrix::from_diagonal(&signs)), theirs, 1e-8);
}

fn error_rate(population: &Population, chain: &Chain) -> f64 {
    population.error_rate(|enrollments, test| {
        cosine(&Enrollments::single(chain.apply(enrollments.means.clone())), &chain.apply(test.clone()))
    })
}

#[test]
fn lda_and_the_toolboxs_preparation_agree_with_it() {
    let read = |name| reference().read_matrix::<f64>(name).unwrap();
    let data = reference_training_set("embeddings/train");
    let (chain, _) = fit("[{ lda = { scaling = 'unit' } }]", &data, None).unwrap();
    assert_close_up_to_signs(&directions(&chain), &read("lda/directions"));
    // Whiteners differ by a rotation, which changes no inner product.
    let (_, prepared) = fit("['center', 'unit-norm', 'whiten']", &data, None).unwrap();
    assert_close(&outer(&prepared), &outer(&read("gplda/prepared")), 1e-8);
}

#[test]
fn each_transform_gives_what_it_promises() {
    let data = Population::random(1, 6, 6).draw(2, (0..40).map(|speaker| 1 + speaker % 4));
    let after = |list| {
        let (chain, transformed) = fit(list, &data, None).unwrap();
        assert_eq!(chain.apply(data.vectors.clone()), transformed);
        assert_eq!(chain.input_dim(), 6);
        assert_eq!(chain.output_dim(), transformed.cols());
        transformed
    };
    let within = |vectors: Matrix<f64>| SpeakerSums::from_labeled(&vectors, &data.labels).within_scatter().scaled(0.01);
    assert_eq!(after("[]"), data.vectors);
    assert!(after("['center']").mean_row().iter().all(|mean| mean.abs() < 1e-12));
    assert_close(&covariance(&after("['whiten']")), &Matrix::identity(6), 1e-10);
    assert_close(&within(after("['wccn']")), &Matrix::identity(6), 1e-10);
    assert_close(&within(after("['center', { lda = 3 }]")), &Matrix::identity(3), 1e-10);
    for (list, squared_length) in [("[{ pca = 4 }, 'length-norm']", 4.0), ("['unit-norm']", 1.0)] {
        assert!(outer(&after(list)).diagonal().iter().all(|square| (square - squared_length).abs() < 1e-12));
    }
    let (chain, _) = fit("[{ wccn = { shrinkage = 0.3 } }]", &data, None).unwrap();
    assert_close(&inverse(&outer(&directions(&chain))), &shrunk(&within(data.vectors.clone()), 0.3), 1e-10);
}

#[test]
fn pca_keeps_the_leading_eigenvectors_whichever_side_is_shorter() {
    for (speakers, dim) in [(50, 12), (70, 200)] {
        let data = Population::random(1, dim, 5).draw(2, vec![2; speakers]);
        let (chain, _) = fit("[{ pca = 8 }]", &data, None).unwrap();
        let eigenvectors = Eigen::new(&covariance(&data.vectors)).unwrap().vectors;
        assert_close_up_to_signs(&directions(&chain), &eigenvectors.select_cols(0..8));
    }
}

#[test]
fn supervectors_need_no_covariance() {
    let data = Labeled::new(noise(1, "supervectors", 20, 18_432), (0..20).map(|row| row / 2).collect());
    let (_, whole) = fit("['length-norm', 'center']", &data, None).unwrap();
    let (_, reduced) = fit("['length-norm', 'center', { pca = 19 }]", &data, None).unwrap();
    assert_close(&outer(&reduced), &outer(&whole), 1e-10);
    assert!(matches!(fit("[{ pca = 20 }]", &data, None), Err(Error::PcaTooWide { limit: 19, .. })));
}

#[test]
fn a_zero_vector_stays_finite() {
    let (chain, _) = fit("['length-norm', 'unit-norm']", &Population::random(1, 3, 3).draw(2, [2; 2]), None).unwrap();
    assert_eq!(chain.apply(Matrix::zeros(1, 3)), Matrix::zeros(1, 3));
}

#[test]
fn adaptation_moves_the_two_domains_onto_each_other() {
    let data = Population::random(1, 5, 5).draw(2, [3; 30]);
    let in_domain = Population::random(3, 5, 5).draw(4, [1; 50]).vectors;

    let (chain, training) = fit("['whiten', 'recenter']", &data, Some(&in_domain)).unwrap();
    let means = [training.mean_row(), chain.apply(in_domain.clone()).mean_row()].concat();
    assert!(means.iter().all(|mean| mean.abs() < 1e-12));

    let (chain, training) = fit("['coral']", &data, Some(&in_domain)).unwrap();
    assert_eq!(chain, Chain::identity(5));
    assert_close(&covariance(&training), &covariance(&in_domain), 1e-10);
    assert_close(&mean(&training), &mean(&in_domain), 1e-10);

    let (chain, training) = fit("['center', { lda = 3 }, 'coral', 'whiten']", &data, Some(&in_domain)).unwrap();
    assert_close(&covariance(&chain.apply(in_domain.clone())), &covariance(&training), 1e-10);

    for (adaptation, message) in [
        (None, "`coral` needs unlabelled recordings"),
        (Some(in_domain.select_cols(0..4)), "have 4 dimensions"),
        (Some(in_domain.select_rows([])), "in-domain vectors are empty"),
        (Some(in_domain.select_rows([0])), "in-domain vectors are all the same"),
    ] {
        assert!(fit("['coral']", &data, adaptation.as_ref()).unwrap_err().to_string().contains(message), "{message}");
    }
}

#[test]
fn awkward_data_give_transforms_that_keep_new_speakers_apart() {
    for AwkwardSet { name, population, data } in awkward_training_sets() {
        for transform in ["'whiten'", "'wccn'", "'lda'", "{ lda = { shrinkage = 'auto' } }", "{ pca = 10 }"] {
            let (chain, training) = fit(&format!("['center', {transform}]"), &data, None).unwrap();
            let rate = error_rate(&population, &chain);
            assert!(training.is_finite() && rate < 0.25, "{name}, {transform}: {rate}");
        }
    }
}

#[test]
fn unusable_data_give_an_error_with_a_remedy() {
    for UnusableSet { message, data } in unusable_training_sets() {
        for list in ["['lda']", "['wccn']"] {
            let error = fit(list, &data, None).unwrap_err().to_string();
            assert!(error.contains(message) && error.contains("help:"), "{error}");
        }
    }
    let copies = Labeled::new(noise(1, "one", 1, 4).select_rows([0; 6]), vec![0, 0, 0, 1, 1, 1]);
    for list in ["['center', 'whiten']", "[{ pca = 2 }]"] {
        assert!(matches!(fit(list, &copies, None), Err(Error::NoVariation { .. })));
    }
}

#[test]
fn automatic_shrinkage_helps_with_few_vectors() {
    let population = Population::like_xvectors(1, 96);
    let data = population.draw(2, [4; 36]);
    for name in ["lda", "wccn"] {
        let rate = |shrinkage| {
            let list = format!("['center', {{ {name} = {{ shrinkage = {shrinkage} }} }}]");
            let (chain, _) = fit(&list, &data, None).unwrap();
            error_rate(&population, &chain)
        };
        let plain = rate("0");
        let automatic = rate("'auto'");
        assert!(automatic < 0.8 * plain, "{name}: {plain} {automatic}");
    }
}

#[test]
fn threads_change_no_bits() {
    let data = Population::random(1, 10, 10).draw(2, [30; 100]);
    let run =
        || fit("['center', 'whiten', { lda = { dim = 6, shrinkage = 'auto' } }, 'length-norm']", &data, None).unwrap();
    assert!(with_threads(1, run) == with_threads(3, run));
}

#[test]
fn a_stored_chain_loads_as_it_was_and_a_damaged_one_is_refused() {
    let data = Population::random(1, 5, 5).draw(2, [3; 9]);
    for list in ["[]", "['center', { lda = 3 }, 'length-norm', 'center']"] {
        let (chain, _) = fit(list, &data, None).unwrap();
        assert_eq!(saved_and_loaded(&chain), chain);
    }
    for (mean, fault) in [(&[0.0][..], "does not fit"), (&[0.0, f64::NAN], "NaN")] {
        let loaded = load_written::<Chain>(|file| {
            file.write_number("input_dim", 2u64)?;
            file.write_number("steps", 1u64)?;
            file.create_group("0")?.write_vector("subtract", mean)
        });
        assert!(loaded.unwrap_err().to_string().contains(fault));
    }
}

#[test]
fn an_uncertainty_follows_its_vector_through_the_transforms() {
    let vectors = ivlab_math::random::normal_matrix(&mut ivlab_math::random::stream(1, "uncertainty"), 40, 4);
    let labels: Vec<usize> = (0..40).map(|row| row / 4).collect();
    let chain = |list: &str| Chain::fit(&parse(list).unwrap(), vectors.clone(), &labels, None, 1).unwrap().0;

    // Take ten of the vectors for the values that one uncertain vector may have.
    let cloud = vectors.select_rows(0..10);
    let linear = chain("['center', 'whiten', { lda = 2 }]");
    let expected = covariance(&linear.apply(cloud.clone()));
    assert!(linear.apply_to_covariance(cloud.row(0), &covariance(&cloud)).relative_error(&expected) < 1e-12);

    let normalizing = chain("['center', 'whiten', { lda = 2 }, 'length-norm']");
    let first = cloud.select_rows([0]);
    let scale = normalizing.apply(first.clone())[(0, 0)] / linear.apply(first)[(0, 0)];
    let found = normalizing.apply_to_covariance(cloud.row(0), &covariance(&cloud));
    assert!(found.relative_error(&expected.scaled(scale * scale)) < 1e-12);
}

#[test]
fn the_training_chain_is_what_the_training_vectors_went_through() {
    let mut stream = ivlab_math::random::stream(1, "training chain");
    let vectors = ivlab_math::random::normal_matrix(&mut stream, 40, 4);
    let in_domain = ivlab_math::random::normal_matrix(&mut stream, 30, 4).map(|value| 3.0 * value + 1.0);
    let labels: Vec<usize> = (0..40).map(|row| row / 4).collect();
    for (list, adapts) in [("['center', { lda = 2 }]", false), ("['recenter', 'unit-norm']", true), ("['coral']", true)]
    {
        let transforms = parse(list).unwrap();
        let (later, transformed, training) =
            Chain::fit_with_training_chain(&transforms, vectors.clone(), &labels, Some(in_domain.clone()), 1).unwrap();
        assert_eq!(training.apply(vectors.clone()), transformed);
        assert_eq!(training != later, adapts);
    }
}
