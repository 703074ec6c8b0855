//! Both subspace PLDAs against the MSR toolbox, brute force and known parameters.

mod full;
mod little_data;
mod simplified;
#[path = "../../../../tests/support/speakers.rs"]
mod speakers;
#[path = "../../../../tests/support/uncertain_trials.rs"]
mod uncertain_trials;
mod uncertainty;

use ivlab_plda_msr::{Error, FullModel, SimplifiedModel, Training};

use crate::speakers::Labeled;

fn train_simplified(table: &str, data: &Labeled) -> Result<(SimplifiedModel, Training), Error> {
    SimplifiedModel::train(&toml::from_str(table).unwrap(), &data.vectors, &data.labels, 1)
}

fn train_full(table: &str, data: &Labeled) -> Result<(FullModel, Training), Error> {
    FullModel::train(&toml::from_str(table).unwrap(), &data.vectors, &data.labels, 1)
}
