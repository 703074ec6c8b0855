//! Transforms, trial scoring, normalisation and calibration against the MSR toolbox and their definitions.

mod calibration;
mod normalization;
mod quality;
mod recipes;
#[path = "../../../../tests/support/speakers.rs"]
mod speakers;
mod transforms;
mod trials;
mod two_norms;

use std::collections::BTreeMap;

use ivlab_scoring::Transform;

/// Reads a list as a recipe gives it.
fn parse(list: &str) -> Result<Vec<Transform>, toml::de::Error> {
    let mut table: BTreeMap<String, _> = toml::from_str(&format!("transforms = {list}"))?;
    Ok(table.remove("transforms").unwrap())
}
