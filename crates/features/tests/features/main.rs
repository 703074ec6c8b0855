//! The front end against Kaldi, against plain restatements of its definitions, and on awkward input.

mod extractor;
mod finish;
mod kaldi;
mod quality;
#[path = "../../../../tests/support/skip.rs"]
mod skip;
#[cfg(feature = "store")]
mod store;

use ivlab_features::Settings;
use ivlab_math::{Matrix, random};
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

/// Settings as a recipe gives them, with `;` between keys.
fn settings(keys: &str) -> Settings {
    toml::from_str(&keys.replace(';', "\n")).unwrap()
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Bursts of a gliding buzz over faint noise and an offset, on the 16-bit grid.
fn bursts(len: usize) -> Vec<f32> {
    let mut stream = random::stream(1, "bursts");
    let sample = |index: usize| {
        let time = index as f64 / 16_000.0;
        let buzz = (120.0 * time + 4.0 * (3.0 * time).sin()).fract() - 0.5;
        let value = 9000.0 * (9.0 * time).sin().max(0.0).powi(2) * buzz + stream.random_range(-10.0..30.0);
        value.round() as f32 / 32_768.0
    };
    (0..len).map(sample).collect()
}

fn largest_difference(ours: &Matrix<f32>, theirs: &Matrix<f32>) -> f32 {
    assert_eq!((ours.rows(), ours.cols()), (theirs.rows(), theirs.cols()));
    assert!(ours.is_finite() && theirs.is_finite());
    ours.as_slice().iter().zip(theirs.as_slice()).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f32::max)
}
