//! The fast code against the plain formulas.

use ivlab_ivector::{Accumulator, Extractor, Model, Totals, plain};
use ivlab_math::packed;

use crate::plain::{ivectors, posteriors};
use crate::simulation::{Design, Simulation, simulate};
use crate::{accumulate, basic_em, every_form_of_em, stacked, thinned};

#[test]
fn ivectors_equal_the_plain_formula_at_sizes_that_need_tiles() {
    for (full, dim) in [(false, 1), (false, 70), (true, 53)] {
        let design = Design { components: 250, frame_dim: 10, dim, utterances: 20, full };
        let Simulation { truth, batch, .. } = simulate(design);
        let expected = ivectors(&truth.to_plain(), &batch.to_plain());
        assert!(Extractor::new(truth).extract(batch).unwrap().relative_error(&expected) < 1e-4);
    }
}

#[test]
fn covariances_equal_the_plain_formula_and_leave_the_ivectors_as_they_are() {
    for (full, dim) in [(false, 1), (false, 37), (true, 16)] {
        let design = Design { components: 20, frame_dim: 5, dim, utterances: 9, full };
        let Simulation { truth, batch, .. } = simulate(design);
        let expected = posteriors(&truth.to_plain(), &batch.to_plain());
        let extractor = Extractor::new(truth);
        let (ivectors, covariances) = extractor.extract_with_covariances(batch.clone()).unwrap();
        assert_eq!(ivectors, extractor.extract(batch).unwrap());
        assert_eq!(covariances.rows(), expected.len());
        for (triangle, posterior) in covariances.iter_rows().zip(&expected) {
            assert!(packed::unpack(triangle, dim).relative_error(&posterior.covariance) < 1e-4);
        }
    }
}

#[test]
fn every_form_of_em_equals_the_plain_formulas() {
    for full in [false, true] {
        let design = Design { components: 12, frame_dim: 4, dim: 19, utterances: 200, full };
        let Simulation { truth, batch, scatter } = simulate(design);
        // From the true model, an iteration would change little.
        let model = Model::new(&truth.loadings().map(f64::abs), truth.residual().clone()).unwrap();
        let totals = accumulate(&model, &batch);
        let plain_model = model.to_plain();
        let utterances = batch.to_plain();
        let posteriors = posteriors(&plain_model, &utterances);

        let frames: f64 = utterances.iter().flat_map(|utterance| &utterance.counts).sum();
        let objective = plain::objective(&posteriors).unwrap() / frames;
        assert!((totals.objective(&model, None).unwrap() / objective - 1.0).abs() < 1e-5);

        for settings in every_form_of_em(model.dim()) {
            let mut expected = plain::update_loadings(&plain_model, &utterances, &posteriors).unwrap();
            if settings.update_residual {
                expected = plain::update_residuals(&expected, &utterances, &posteriors, &scatter).unwrap();
            }
            if settings.minimum_divergence {
                expected = plain::minimum_divergence(&expected, &posteriors).unwrap();
            }
            let found = totals.update(&model, &settings, Some(&scatter)).unwrap().to_plain();
            assert!(stacked(&found.loadings).relative_error(&stacked(&expected.loadings)) < 1e-4, "{settings:?}");
            assert!(stacked(&found.residuals).relative_error(&stacked(&expected.residuals)) < 1e-4, "{settings:?}");
        }
    }
}

#[test]
fn statistics_with_mostly_empty_components_give_the_plain_update() {
    let design = Design { components: 60, frame_dim: 4, dim: 23, utterances: 300, full: true };
    let Simulation { truth, batch, .. } = simulate(design);
    let batch = thinned(&batch, 9);
    let utterances = batch.to_plain();
    let posteriors = posteriors(&truth.to_plain(), &utterances);
    let expected = plain::update_loadings(&truth.to_plain(), &utterances, &posteriors).unwrap();

    let mut sums = Accumulator::new(&truth);
    sums.add(&Extractor::new(&truth), batch).unwrap();
    let mut totals = Totals::new(&truth);
    totals.take(&mut sums);
    let found = totals.update(&truth, &basic_em(23), None).unwrap().to_plain();
    assert!(stacked(&found.loadings).relative_error(&stacked(&expected.loadings)) < 1e-3);
}
