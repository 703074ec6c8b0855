//! The metrics against brute force, known answers and simulation.

mod equalized;
mod identification;
mod oracle;
mod results;
mod settings;
mod uncertainty;
mod warnings;

use ivlab_eval::results::SystemResult;
use ivlab_eval::{Evaluator, Settings};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn settings(table: &str) -> Settings {
    toml::from_str(table).unwrap()
}

fn measure(targets: &[f64], nontargets: &[f64], settings: &Settings) -> SystemResult {
    let labels = [vec![true; targets.len()], vec![false; nontargets.len()]].concat();
    let scores = [targets, nontargets].concat();
    let evaluator = Evaluator::new(labels, settings).unwrap();
    evaluator.measure(&scores).unwrap().result("base", "plda")
}
