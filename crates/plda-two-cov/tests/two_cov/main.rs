//! The two-covariance PLDA against brute force, known parameters and Kaldi.

mod adaptation;
mod constraints;
mod kaldi;
mod little_data;
mod mathematics;
mod plain_formulas;
#[path = "../../../../tests/support/skip.rs"]
mod skip;
#[path = "../../../../tests/support/speakers.rs"]
mod speakers;
#[path = "../../../../tests/support/uncertain_trials.rs"]
mod uncertain_trials;
mod uncertainty;

use ivlab_plda_two_cov::{Model, Settings, Training};

use crate::speakers::Labeled;

/// Trains with the settings of a recipe's table.
fn train(table: &str, data: &Labeled) -> (Model, Training) {
    let settings: Settings = toml::from_str(table).unwrap();
    Model::train(&settings, &data.vectors, &data.labels, 1).unwrap()
}

/// The same, for a test that needs only the model.
fn trained(table: &str, data: &Labeled) -> Model {
    let (model, _) = train(table, data);
    model
}
