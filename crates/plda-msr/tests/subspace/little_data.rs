use crate::speakers::*;
use crate::{train_full, train_simplified};

/// The equal error rates of the simplified and the full model.
fn error_rates(table: &str, population: &Population, data: &Labeled) -> [f64; 2] {
    let (simplified, full) = (train_simplified(table, data).unwrap(), train_full(table, data).unwrap());
    assert_never_falls(&simplified.1.objectives);
    assert_never_falls(&full.1.objectives);
    [population.error_rate(|a, b| simplified.0.prepare(a, b)), population.error_rate(|a, b| full.0.prepare(a, b))]
}

#[test]
fn awkward_data_give_models_that_tell_new_speakers_apart() {
    for (name, population, data) in awkward_training_sets() {
        for (table, limit) in [("", 0.2), ("shrinkage = 'auto'", 0.1)] {
            let rates = error_rates(table, &population, &data);
            assert!(rates.iter().all(|&rate| rate < limit), "{name}, {table}: {rates:?}");
        }
    }
}

#[test]
fn automatic_shrinkage_rescues_twenty_speakers() {
    let population = Population::like_xvectors(1, 128);
    let data = population.draw(2, [8; 20]);
    let plain = error_rates("rank = 10", &population, &data);
    let automatic = error_rates("rank = 10\nshrinkage = 'auto'", &population, &data);
    assert!(automatic.iter().zip(plain).all(|(&automatic, plain)| automatic < 0.7 * plain), "{automatic:?} {plain:?}");
}

#[test]
fn hopeless_data_give_an_error_with_a_remedy() {
    for (message, data) in hopeless_training_sets() {
        for error in [train_simplified("", &data).unwrap_err(), train_full("", &data).unwrap_err()] {
            assert!(error.to_string().contains(message) && error.to_string().contains("help:"), "{error}");
        }
    }
}

#[test]
fn impossible_ranks_are_named() {
    let data = Population::random(1, 6, 6).draw(2, [4; 5]);
    assert_eq!(train_simplified("", &data).unwrap().0.speaker_factors().cols(), 4);
    for (table, message) in [
        ("rank = 0", "`rank` is 0"),
        ("rank = 5", "`rank` is 5, and 5 training speakers in 6 dimensions allow at most 4"),
        ("channel_rank = 7", "`channel_rank` is 7"),
        ("shrinkage = -1", "`shrinkage` is -1"),
    ] {
        assert!(train_full(table, &data).unwrap_err().to_string().contains(message), "{table}");
    }
}
