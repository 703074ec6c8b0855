//! PPCA against its plain formulas, and against the principal components that it must find.

use ivlab_ivector::Batch;
use ivlab_ivector::ppca::{Accumulator, Model, Supervectors, plain};
use ivlab_math::Matrix;
use ivlab_math::linalg::Eigen;

use crate::simulation::{Design, Simulation, simulate};
use crate::thinned;

const COMPONENTS: usize = 14;
const FRAME_DIM: usize = 5;
const DIM: usize = 4;

/// Statistics, what makes them into supervectors, and the supervectors by the plain formula.
fn data(full: bool, thinning: usize) -> (Batch, Supervectors, Matrix<f64>) {
    let design = Design { components: COMPONENTS, frame_dim: FRAME_DIM, dim: DIM, utterances: 150, full };
    let Simulation { truth, batch, .. } = simulate(design);
    let batch = thinned(&batch, thinning);
    let weights: Vec<f64> = (1..=COMPONENTS).map(|component| (component + 20) as f64 / 385.0).collect();
    let supervector = |utterance| plain::supervector(&weights, truth.residual(), &utterance, 2.0).unwrap();
    let rows = Matrix::from_rows(COMPONENTS * FRAME_DIM, batch.to_plain().into_iter().map(supervector));
    (batch, Supervectors::new(&weights, truth.residual(), 2.0).unwrap(), rows)
}

/// The next model, and the objective of this one.
fn iterate(model: &Model, supervectors: &Supervectors, batch: &Batch) -> (Model, f64) {
    let mut sums = Accumulator::new(model);
    sums.add(model, supervectors, batch).unwrap();
    let objective = sums.objective();
    (sums.update().unwrap(), objective)
}

#[test]
fn embeddings_updates_and_the_objective_equal_the_plain_formulas() {
    for (full, thinning) in [(false, 1), (true, 1), (true, 6)] {
        let (batch, supervectors, rows) = data(full, thinning);
        let (model, _) = iterate(&Model::initial(rows.cols(), DIM, 1).unwrap(), &supervectors, &batch);
        let (means, _) = plain::posteriors(&model.to_plain(), &rows).unwrap();
        assert!(model.extract(&supervectors, &batch).unwrap().relative_error(&means) < 1e-4);

        let (next, objective) = iterate(&model, &supervectors, &batch);
        let expected = plain::update(&model.to_plain(), &rows).unwrap();
        assert!(next.to_plain().loadings.relative_error(&expected.loadings) < 1e-4);
        assert!((next.to_plain().noise / expected.noise - 1.0).abs() < 1e-4);
        assert!((objective - plain::objective(&model.to_plain(), &rows).unwrap()).abs() < 1e-4);
    }
}

#[test]
fn em_never_loses_likelihood_and_ends_at_the_principal_components() {
    let (batch, supervectors, rows) = data(false, 1);
    let mut model = Model::initial(rows.cols(), DIM, 1).unwrap();
    let mut last = f64::NEG_INFINITY;
    for _ in 0..60 {
        let (next, objective) = iterate(&model, &supervectors, &batch);
        assert!(objective > last - 1e-5, "{objective} after {last}");
        model = next;
        last = objective;
    }
    // Tipping and Bishop: the noise is the mean of the eigenvalues that are left out, and VᵀV has the rest of the others.
    let variances = Eigen::new(&rows.transposed_dot(&rows).scaled(1.0 / 150.0)).unwrap().values;
    let noise = variances[DIM..].iter().sum::<f64>() / (rows.cols() - DIM) as f64;
    let found = model.to_plain();
    assert!((found.noise / noise - 1.0).abs() < 1e-3);
    let explained = Eigen::new(&found.loadings.transposed_dot(&found.loadings)).unwrap().values;
    for (explained, variance) in explained.iter().zip(variances) {
        assert!(((explained + noise) / variance - 1.0).abs() < 1e-2, "{explained} against {variance}");
    }
}
