//! The level and the character of each kind of noise.

use ivlab_audio::Audio;
use ivlab_audio::simulation::{NoSounds, Pool};

use super::measure::{decibels, density, difference, energy, mean, power_at, snr, spread};
use super::{RATE, Shelf, assert_near, click, hiss, simulate, simulation};
use crate::{assert_refused, tone};

const FOLDER: &str = "noise = { snr = 10, folder = 'noises' }";
const BABBLE: &str = "noise = { snr = 10, kinds = ['babble'] }";

/// Four seconds of the noise alone.
fn noise_of(kind: &str, seed: u64) -> Vec<f32> {
    let clean = tone(440.0, RATE, 4 * RATE as usize);
    difference(&simulate(&format!("noise = {{ snr = 0, kinds = ['{kind}'] }}"), &clean, seed), &clean.samples)
}

#[test]
fn every_generated_kind_has_the_snr_at_any_rate() {
    for kind in ["white", "pink", "brown", "colored", "fluctuating", "hum"] {
        for (rate, wanted) in [(8000, -5.0), (16_000, 10.0), (44_100, 32.5)] {
            let clean = tone(440.0, rate, 9000);
            let noisy = simulate(&format!("noise = {{ snr = {wanted}, kinds = ['{kind}'] }}"), &clean, 3);
            assert_near(snr(&noisy, &clean.samples), wanted, 0.01);
        }
    }
}

#[test]
fn a_range_is_drawn_evenly() {
    let clean = hiss(50, RATE);
    let settings = "noise = { snr = { min = 5, max = 20 }, kinds = ['white'] }";
    let mut ratios: Vec<f64> = (0..400).map(|seed| snr(&simulate(settings, &clean, seed), &clean.samples)).collect();
    ratios.sort_by(f64::total_cmp);
    assert!(ratios[0] > 4.99 && ratios[399] < 20.01);
    for (rank, &ratio) in ratios.iter().enumerate() {
        assert_near(ratio, 5.0 + 15.0 * rank as f64 / 400.0, 1.2);
    }
}

#[test]
fn white_pink_and_brown_have_their_slopes() {
    for (kind, db_per_octave) in [("white", 0.0), ("pink", -3.01), ("brown", -6.02)] {
        let noise = noise_of(kind, 1);
        for hertz in [400.0, 1600.0] {
            let slope = (density(&noise, 4.0 * hertz, RATE) - density(&noise, hertz, RATE)) / 2.0;
            assert_near(slope, db_per_octave, 0.5);
        }
    }
}

#[test]
fn colored_noise_is_steady_and_fluctuating_noise_is_not() {
    let swing = |noise: Vec<f32>| spread(noise.chunks(4000).map(|block| decibels(energy(block))));
    for seed in 0..6 {
        assert!(swing(noise_of("colored", seed)) < 4.0);
    }
    let swings: Vec<f64> = (0..6).map(|seed| swing(noise_of("fluctuating", seed))).collect();
    assert!(mean(&swings) > 8.0, "{swings:?}");

    let tilt = |noise: Vec<f32>| density(&noise, 4000.0, RATE) - density(&noise, 250.0, RATE);
    let tilts: Vec<f64> = (0..8).map(|seed| tilt(noise_of("colored", seed))).collect();
    assert!(spread(tilts.iter().copied()) > 15.0, "{tilts:?}");
}

#[test]
fn hum_repeats_and_is_often_that_of_the_mains() {
    let mut periods = Vec::new();
    for seed in 0..12 {
        let hum = noise_of("hum", seed);
        let likeness = |lag: usize| snr(&hum[lag..lag + 2000], &hum[..2000]);
        let period = (39..=401).max_by(|&a, &b| likeness(a).total_cmp(&likeness(b))).unwrap();
        assert!(likeness(period) > 6.0, "{}", likeness(period));
        periods.push(period);
    }
    assert!(periods.contains(&320) && periods.contains(&267), "{periods:?}");
}

#[test]
fn babble_mixes_several_talkers_and_passes_over_silent_ones() {
    let pitches: Vec<f64> = (1..=30).map(|talker| 100.0 * f64::from(talker)).collect();
    let mut talkers: Vec<Audio> = pitches.iter().map(|&hertz| tone(hertz, RATE, 1600)).collect();
    talkers.extend(vec![Audio::new(vec![0.0; 100], RATE); 5]);
    let talkers = Shelf(Pool::Babble, talkers);
    let clean = hiss(4800, RATE);
    let mut counts = Vec::new();
    for seed in 0..10 {
        let noisy = simulation(BABBLE).apply(&clean, seed, &talkers).unwrap().samples;
        assert_near(snr(&noisy, &clean.samples), 10.0, 0.01);
        let babble = difference(&noisy, &clean.samples);
        counts.push(pitches.iter().filter(|&&hertz| power_at(&babble, hertz, RATE) > 1.0).count() as f64);
    }
    assert!((3.0..=7.0).contains(&mean(&counts)), "{counts:?}");
}

#[test]
fn a_folder_gives_one_file_to_each_recording_and_a_short_file_repeats() {
    let files = Shelf(Pool::Noise, vec![tone(500.0, RATE, 320), tone(2000.0, 48_000, 96_000)]);
    let clean = hiss(4000, RATE);
    let mut first_file = 0;
    for seed in 0..20 {
        let noisy = simulation(FOLDER).apply(&clean, seed, &files).unwrap().samples;
        assert_near(snr(&noisy, &clean.samples), 10.0, 0.01);
        let noise = difference(&noisy, &clean.samples);
        let share = |hertz| power_at(&noise, hertz, RATE) / (2000.0 * energy(&noise));
        assert_near(share(500.0).max(share(2000.0)), 1.0, 0.01);
        first_file += usize::from(share(500.0) > 0.5);
    }
    assert!((5..=15).contains(&first_file));
}

#[test]
fn a_file_that_is_mostly_silent_still_gives_the_snr() {
    let files = Shelf(Pool::Noise, vec![click(7000, 20_000, RATE)]);
    let clean = hiss(1000, RATE);
    for seed in 0..10 {
        assert_near(snr(&simulation(FOLDER).apply(&clean, seed, &files).unwrap().samples, &clean.samples), 10.0, 0.01);
    }
}

#[test]
fn useless_sounds_are_refused() {
    let clean = hiss(1000, RATE);
    let with = |settings, pool, samples: &[f32]| {
        simulation(settings).apply(&clean, 0, &Shelf(pool, vec![Audio::new(samples.to_vec(), RATE)]))
    };
    assert_refused(with(FOLDER, Pool::Noise, &[0.0; 9]), &["recording 1 of `noise.folder`", "silent"]);
    assert_refused(with(FOLDER, Pool::Noise, &[]), &["silent"]);
    assert_refused(with(FOLDER, Pool::Noise, &[0.1, f32::NAN]), &["`noise.folder`", "not finite"]);
    assert_refused(with(BABBLE, Pool::Babble, &[0.0; 9]), &["no sound", "babble"]);
    assert_refused(with("reverb.folder = 'rooms'", Pool::Rooms, &[0.0; 9]), &["`reverb.folder`", "silent"]);
    assert_refused(simulation(FOLDER).apply(&clean, 0, &NoSounds), &["no sound in `noise.folder`"]);
}
