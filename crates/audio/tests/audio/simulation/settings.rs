//! What holds for all effects: their settings, their randomness, and awkward audio.

use std::path::Path;

use ivlab_audio::Audio;
use ivlab_audio::simulation::{NoSounds, Pool, Simulation};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::measure::{difference, energy, snr};
use super::{RATE, assert_near, hiss, simulate, simulation};
use crate::assert_refused;

const EFFECTS: [&str; 8] = [
    "crop.seconds = { min = 0.1, max = 0.3 }",
    "reverb = {}",
    "noise = {}",
    "color = {}",
    "band = { low = { min = 50, max = 300 }, high = 3400 }",
    "codec = {}",
    "level = {}",
    "clip = {}",
];

#[test]
fn a_seed_decides_every_effect_on_any_thread() {
    let audio = hiss(8000, RATE);
    assert_eq!(simulate("", &audio, 1), audio.samples);
    for effect in EFFECTS {
        let copies = || (0..6).map(|seed| simulate(effect, &audio, seed)).collect::<Vec<_>>();
        let here = copies();
        assert!(here.iter().any(|copy| *copy != here[0]) && !here.contains(&audio.samples), "{effect}");
        assert!(here == std::thread::scope(|scope| scope.spawn(copies).join().unwrap()), "{effect}");
    }
}

#[test]
fn one_effect_leaves_the_draws_of_the_others_alone() {
    let audio = hiss(8000, RATE);
    let crop = "crop.seconds = { min = 0.1, max = 0.3 }";
    for seed in 0..4 {
        let cropped = Audio::new(simulate(crop, &audio, seed), RATE);
        let in_two_steps = simulate("noise = {}\nlevel = {}", &cropped, seed);
        assert_eq!(simulate(&format!("level = {{}}\nnoise = {{}}\n{crop}"), &audio, seed), in_two_steps);

        // A sweep over the SNR hears the same noise at each value.
        let noise = |settings| difference(&simulate(settings, &audio, seed), &audio.samples);
        let loud = noise("noise.snr = 0");
        let soft = noise("noise.snr = { min = 10, max = 20 }");
        let gain = (energy(&loud) / energy(&soft)).sqrt() as f32;
        assert!(snr(&soft.iter().map(|sample| gain * sample).collect::<Vec<_>>(), &loud) > 80.0);
    }
}

#[test]
fn effects_are_applied_independently_with_their_probabilities() {
    let audio = Audio::new(vec![1.0; 20], 1000);
    let settings = "crop = { seconds = 0.01, probability = 0.5 }\nlevel = { db = -20, probability = 0.3 }";
    let copies: Vec<Vec<f32>> = (0..2000).map(|seed| simulate(settings, &audio, seed)).collect();
    let share = |test: fn(&&Vec<f32>) -> bool| copies.iter().filter(test).count() as f64 / 2000.0;
    assert_near(share(|copy| copy.len() == 10), 0.5, 0.035);
    assert_near(share(|copy| copy[0] < 1.0), 0.3, 0.035);
    assert_near(share(|copy| copy.len() == 10 && copy[0] < 1.0), 0.15, 0.03);
    assert_eq!(simulate("noise.probability = 0", &audio, 0), audio.samples);
}

#[test]
fn bad_values_name_their_key() {
    for (settings, key, problem) in [
        ("noise.snr = 400", "noise.snr", "is 400"),
        ("noise.snr = nan", "noise.snr", "is NaN"),
        ("noise.snr = { min = 20, max = 5 }", "noise.snr", "min = 20, max = 5"),
        ("noise.kinds = []", "noise.kinds", "empty"),
        ("noise.kinds = ['folder']", "noise.kinds", "no folder"),
        ("noise = { kinds = ['pink'], folder = 'a' }", "noise.folder", "not be used"),
        ("reverb.rt60 = { min = 0.2, max = inf }", "reverb.rt60", "inf"),
        ("reverb.direct_ratio = -99", "reverb.direct_ratio", "is -99"),
        ("reverb = { rt60 = 1, folder = 'a' }", "reverb.rt60", "does not apply"),
        ("crop.seconds = 0", "crop.seconds", "is 0"),
        ("color.db = -3", "color.db", "is -3"),
        ("band = {}", "band.high", "missing"),
        ("band.high = 3.4", "band.high", "is 3.4"),
        ("band = { low = { min = 0, max = 4000 }, high = 3400 }", "band.low", "3400"),
        ("codec.kinds = []", "codec.kinds", "empty"),
        ("codec.opus_kbps = 8000", "codec.opus_kbps", "is 8000"),
        ("level.db = 1000", "level.db", "is 1000"),
        ("clip.share = 5", "clip.share", "is 5"),
        ("clip.probability = 50", "clip.probability", "is 50"),
    ] {
        let fault = simulation(settings).validate().unwrap_err();
        assert!(fault.key == key && fault.problem.contains(problem) && !fault.remedy.is_empty(), "{fault}");
        assert_refused(simulation(settings).apply(&hiss(10, RATE), 0, &NoSounds), &[key, problem]);
    }
}

#[test]
fn bad_forms_say_what_is_expected() {
    for (settings, words) in [
        ("noise.snr = [5, 20]", "a number, or a range such as { min = 5, max = 20 }"),
        ("noise.snr = '10 dB'", "a number, or a range"),
        ("noise.snr = { min = 5 }", "missing field `max`"),
        ("noise.snr = { min = 5, max = 9, step = 1 }", "unknown field `step`"),
        ("noise.kinds = ['purple']", "`pink`"),
        ("noise.level = 3", "`snr`"),
        ("noise = 10", "a table of the effect's keys"),
        ("noise = [0.5, 10]", "a table of the effect's keys"),
        ("crop = [1, 3]", "a table of the effect's keys"),
        ("echo = {}", "`reverb`"),
    ] {
        let message = toml::from_str::<Simulation>(settings).expect_err(settings).to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn settings_survive_writing_and_reading() {
    let everything = simulation(&EFFECTS.join("\n"));
    assert_eq!(simulation(&toml::to_string(&everything).unwrap()), everything);
    assert_eq!(serde_json::from_str::<Simulation>(&serde_json::to_string(&everything).unwrap()).unwrap(), everything);
    let written = serde_json::to_string(&simulation("level.db = -6")).unwrap();
    assert_eq!(written, r#"{"level":{"probability":1.0,"db":-6.0}}"#);
}

#[test]
fn a_simulation_says_what_it_needs_and_gives() {
    let mut both = simulation("noise = { kinds = ['folder', 'babble'], folder = 'noises' }\nreverb.folder = 'rooms'");
    let blank = both.without_folders();
    both.folder_mut(Pool::Rooms).unwrap().push("small");
    assert_eq!(both.folder(Pool::Rooms), Some(Path::new("rooms/small")));
    assert_eq!(both.folder(Pool::Noise), Some(Path::new("noises")));
    assert_eq!(both.folder(Pool::Babble), None);
    assert_eq!(both.without_folders(), blank);
    assert_eq!(blank.folder(Pool::Noise), Some(Path::new("")));
    assert_eq!(blank.validate(), Ok(()));
    assert!(both.needs_babble() && !simulation("noise = {}").needs_babble());

    assert_eq!(simulation("crop.seconds = { min = 1, max = 3 }").longest_seconds(), Some(3.0));
    assert_eq!(simulation("crop = { seconds = 3, probability = 0.9 }").longest_seconds(), None);
    assert_eq!(both.longest_seconds(), None);
}

#[test]
fn broken_audio_is_refused() {
    for broken in [f32::NAN, f32::INFINITY, f32::MAX] {
        assert_refused(simulation("noise = {}").apply(&Audio::new(vec![0.1, broken], RATE), 0, &NoSounds), &["finite"]);
    }
    assert_refused(simulation("noise = {}").apply(&hiss(10, 0), 0, &NoSounds), &["0 Hz"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_audio_stays_finite_and_keeps_its_length(
        effects in proptest::sample::subsequence(EFFECTS[1..].to_vec(), 1..=7),
        rate in select(vec![1000, 8000, 11_025, 16_000, 48_000]),
        length in select(vec![0, 1, 2, 3, 159, 161, 1025, 3000]),
        gain in select(vec![0.0, 1e-38, 1e-9, 1.0, 4e12]),
        seed: u64,
    ) {
        let audio = Audio::new(hiss(length, rate).samples.iter().map(|sample| gain * sample).collect(), rate);
        let changed = simulation(&effects.join("\n")).apply(&audio, seed, &NoSounds).unwrap();
        prop_assert_eq!((changed.samples.len(), changed.rate), (length, rate));
        prop_assert!(changed.samples.iter().all(|sample| sample.is_finite()));
        prop_assert!(gain > 0.0 || energy(&changed.samples) == 0.0);
    }
}
