//! Shortlists, and the passes that share them, against the plain formulas.

use ivlab_gmm::{Accumulator, Aligner, CovarianceKind, Error, Pruning, Selector, Settings, Ubm, plain};
use ivlab_math::Matrix;

use crate::simulation::{random_ubm, sample};
use crate::{as_rows, row};

/// The statistics if each frame had only the components on its shortlist.
fn plain_statistics(ubm: &Ubm, frames: &Matrix<f32>, shortlists: &Matrix<u32>, least: f64) -> plain::Statistics {
    let frames = frames.cast();
    let log_densities = plain::log_densities(ubm, &frames).unwrap();
    let mut posteriors = Matrix::zeros(frames.rows(), ubm.components());
    for (frame, shortlist) in shortlists.iter_rows().enumerate() {
        let log_density = |component: u32| log_densities[(frame, component as usize)];
        for &component in shortlist {
            let odds: f64 = shortlist.iter().map(|&other| (log_density(other) - log_density(component)).exp()).sum();
            posteriors[(frame, component as usize)] = odds.recip();
        }
    }
    plain::statistics(ubm, &frames, &plain::prune(&posteriors, least))
}

#[test]
fn shortlists_are_the_best_components_with_and_without_the_screen() {
    for (components, len, min_posterior) in [(5, 9, 0.0), (70, 1, 0.0), (130, 80, 0.0), (700, 20, 0.025)] {
        let ubm = random_ubm(components, 24, false, 0.8, 5);
        let frames = sample(&ubm, 100, 5);
        let found = Aligner::new(&ubm, Pruning::new(min_posterior, len)).shortlists(&frames, len);
        let expected = plain::shortlists(&ubm, &frames.cast(), len).unwrap();
        for (found, mut expected) in found.iter_rows().zip(expected) {
            let mut found: Vec<usize> = found.iter().map(|&component| component as usize).collect();
            found.sort_unstable();
            expected.sort_unstable();
            assert_eq!(found, expected, "{len} of {components}");
        }
    }
}

#[test]
fn a_selectors_shortlists_hold_nearly_as_much_of_the_posterior_as_the_best() {
    let ubm = random_ubm(300, 24, false, 0.8, 5);
    let frames = sample(&ubm, 200, 5);
    let shortlists = Selector::new(&ubm, &Settings::default()).unwrap().shortlists(&frames);
    let posteriors = plain::frame_posteriors(&ubm, &frames.cast()).unwrap();
    let best = plain::shortlists(&ubm, &frames.cast(), shortlists.cols()).unwrap();
    for ((shortlist, best), posteriors) in shortlists.iter_rows().zip(best).zip(posteriors.iter_rows()) {
        let held: f64 = shortlist.iter().map(|&component| posteriors[component as usize]).sum();
        let most: f64 = best.iter().map(|&component| posteriors[component]).sum();
        assert!(held > most - 0.02, "{held} against {most}");
    }
}

#[test]
fn sums_within_another_mixtures_shortlists_match_the_definition() {
    for (full, dim) in [(false, 7), (true, 7), (true, 41)] {
        let ubm = random_ubm(30, dim, full, 0.4, 1);
        let frames = sample(&ubm, 900, 1);
        let shortlists = Aligner::new(&random_ubm(30, dim, false, 0.4, 2), Pruning::EXACT).shortlists(&frames, 6);
        let mut found = Accumulator::new(&ubm);
        found.add_shortlisted(&Aligner::new(&ubm, Pruning::new(0.025, 20)), &frames, &shortlists);

        let expected = plain_statistics(&ubm, &frames, &shortlists, 0.025);
        assert!(row(found.counts()).relative_error(&row(&expected.counts)) < 2e-4);
        assert!(found.first_order().relative_error(&as_rows(&expected.first_order)) < 2e-4);
    }
}

/// This is the alignment of Kaldi's `sid/extract_ivectors.sh`, and the pass that also gathers the scatter.
#[test]
fn utterances_are_aligned_by_full_covariances_among_the_best_diagonals() {
    let ubm = random_ubm(40, 9, true, 0.5, 3);
    let aligner = Aligner::new(&ubm, Pruning::new(0.025, 5));
    let utterances = [3, 1500, 0, 40].map(|frames| sample(&ubm, frames, frames as u64));
    let mut sums = Accumulator::new(&ubm);
    let alignments = sums.add_utterances(&aligner, utterances.iter());
    assert_eq!(alignments, aligner.align(utterances.iter()));

    let first_order = alignments.occupied.spread_over(&alignments.counts);
    let mut scatter = Matrix::zeros(9, 9);
    for (place, frames) in utterances.iter().enumerate().filter(|(_, frames)| frames.rows() > 0) {
        let best = plain::shortlists(&ubm, &frames.cast(), 5).unwrap();
        let shortlists = Matrix::from_fn(frames.rows(), 5, |frame, rank| best[frame][rank] as u32);
        let expected = plain_statistics(&ubm, frames, &shortlists, 0.025);
        let found = Matrix::from_vec(40, 9, first_order.row(place).to_vec());
        assert!(found.relative_error(&as_rows(&expected.first_order)) < 2e-4);
        scatter.add_scaled(1.0, &expected.second_order[7]);
    }
    assert!(sums.second_order().matrix(7).relative_error(&scatter) < 2e-4);
}

#[test]
fn shared_shortlists_never_lose_likelihood_and_cost_little_of_it() {
    let frames = sample(&random_ubm(24, 6, true, 1.5, 4), 20_000, 4);
    let train = |shortlist_passes: usize, subsample: usize| {
        let mut settings = Settings::default().with_components(16);
        settings.covariance = CovarianceKind::Full;
        settings.min_posterior = 0.0;
        settings.preselect = 6;
        settings.shortlist_passes = shortlist_passes;
        settings.subsample = subsample;
        let (ubm, objectives) = Ubm::train::<Error>(frames.as_slice(), 6, &settings, 1, |_| Ok(())).unwrap();
        (Aligner::new(&ubm, Pruning::EXACT).log_likelihood(&frames) / 20_000.0, objectives)
    };
    let (shared, objectives) = train(5, 1);
    assert!(objectives[4..].is_sorted(), "{objectives:?}");
    let (fresh, _) = train(1, 1);
    assert!(shared != fresh && (shared - fresh).abs() < 0.02, "{shared} against {fresh}");
    let (thinned, _) = train(5, 4);
    assert!(thinned < shared && thinned > shared - 0.2, "{thinned} against {shared}");
}
