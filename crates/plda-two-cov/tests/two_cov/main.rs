//! The two-covariance PLDA against brute force, known parameters and Kaldi.

mod kaldi;
mod little_data;
mod mathematics;
#[path = "../../../../tests/support/speakers.rs"]
mod speakers;

use ivlab_plda_two_cov::{Model, Settings, Training};

/// Trains with the settings of a recipe's table.
fn train(table: &str, (vectors, labels): &speakers::Labeled) -> (Model, Training) {
    Model::train(&toml::from_str::<Settings>(table).unwrap(), vectors, labels, 1).unwrap()
}
