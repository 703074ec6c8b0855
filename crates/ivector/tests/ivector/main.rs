//! Total variability against the reference numbers, the plain formulas, and known parameters.

mod kernels;
mod plain;
mod ppca;
mod reference;
mod simulation;
mod training;

use ivlab_ivector::{Accumulator, Batch, Extractor, Model, Settings, Totals};
use ivlab_math::parallel::split_evenly;
use ivlab_math::{Covariances, Matrix};

/// EM without minimum divergence and without the residual update.
fn basic_em(dim: usize) -> Settings {
    let mut settings = Settings::default().with_dim(dim);
    settings.minimum_divergence = false;
    settings.update_residual = false;
    settings
}

/// EM with and without each of its two optional steps.
fn every_form_of_em(dim: usize) -> Vec<Settings> {
    let mut forms = Vec::new();
    for minimum_divergence in [false, true] {
        for update_residual in [false, true] {
            let mut settings = basic_em(dim);
            settings.minimum_divergence = minimum_divergence;
            settings.update_residual = update_residual;
            forms.push(settings);
        }
    }
    forms
}

/// The same statistics as the cache has them, with each utterance's frames in only one component of `thinning`.
fn thinned(batch: &Batch, thinning: usize) -> Batch {
    let components = batch.counts().cols();
    let frame_dim = batch.first_order().cols() / components;
    let counts = Matrix::from_fn(batch.counts().rows(), components, |utterance, component| {
        if (5 * utterance + component) % thinning == 0 { batch.counts()[(utterance, component)] } else { 0.0 }
    });
    let rows = batch.first_order().as_slice().chunks(frame_dim).zip(counts.as_slice());
    let occupied = Matrix::from_rows(frame_dim, rows.filter(|(_, count)| **count > 0.0).map(|(row, _)| row));
    Batch::from_occupied(counts, occupied).unwrap()
}

/// The fast E-step, over two groups.
fn accumulate(model: &Model, batch: &Batch) -> Totals {
    let extractor = Extractor::new(model);
    let mut sums = Accumulator::new(model);
    let mut totals = Totals::new(model);
    for rows in split_evenly(batch.counts().rows(), 2) {
        let counts = batch.counts().select_rows(rows.clone());
        let first_order = batch.first_order().select_rows(rows);
        sums.clear();
        sums.add(&extractor, Batch::new(counts, first_order)).unwrap();
        totals.merge(&sums);
    }
    totals
}

/// One fast EM iteration.
fn iterate(model: &Model, batch: &Batch, settings: &Settings, scatter: Option<&Covariances>) -> Model {
    accumulate(model, batch).update(model, settings, scatter).unwrap()
}

/// Matrices of one width, one under another.
fn stacked(blocks: &[Matrix<f64>]) -> Matrix<f64> {
    Matrix::from_rows(blocks[0].cols(), blocks.iter().flat_map(Matrix::iter_rows))
}
