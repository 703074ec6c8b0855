//! The measures of sound and the adaptive VAD, on signals whose make-up is known.

use std::f64::consts::TAU;

use ivlab_features::{Extractor, SoundQuality, clipped_share};
use ivlab_math::random;
use proptest::prelude::*;

use crate::{bursts, largest_difference, seeded, settings};

const RATE: usize = 16_000;

fn white(seed: u64, len: usize, deviation: f64) -> Vec<f32> {
    let values = random::normal_matrix(&mut random::stream(seed, "white"), 1, len);
    values.as_slice().iter().map(|value| (deviation * value) as f32).collect()
}

fn mixed(first: &[f32], second: &[f32]) -> Vec<f32> {
    first.iter().zip(second).map(|(first, second)| first + second).collect()
}

fn power(samples: &[f32]) -> f64 {
    samples.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>() / samples.len() as f64
}

/// Three seconds of equal harmonics of 190 Hz up to `edge`, which sound for a quarter of a second in every half.
fn syllables(edge: f64, rate: usize) -> Vec<f32> {
    let sample = |index: usize| {
        let time = index as f64 / rate as f64;
        let envelope = (TAU * 2.0 * time).sin().max(0.0).powi(2);
        let harmonics = (1..=(edge / 190.0) as usize).map(|number| number as f64);
        let sum: f64 = harmonics.map(|number| (TAU * 190.0 * number * time + number * number).sin()).sum();
        (0.02 * envelope * sum) as f32
    };
    (0..3 * rate).map(sample).collect()
}

fn hum() -> Vec<f32> {
    let sample = |index: usize| {
        let angle = TAU * 50.0 * index as f64 / RATE as f64;
        (0.2 * angle.sin() + 0.1 * (3.0 * angle).sin() + 0.05 * (5.0 * angle).sin()) as f32
    };
    (0..3 * RATE).map(sample).collect()
}

#[test]
fn the_snr_is_that_at_which_noise_was_added() {
    let speech = syllables(7000.0, RATE);
    for snr in [0.0, 10.0, 20.0, 40.0] {
        let noise = white(1, speech.len(), (power(&speech) / 10f64.powf(snr / 10.0)).sqrt());
        let mut noisy = mixed(&speech, &noise);
        let found = SoundQuality::measure(&noisy, RATE as u32).unwrap().snr;
        assert!((found - snr).abs() < 1.5, "{found} for {snr}");

        // Zeros that an editor added are not the background.
        noisy.resize(5 * RATE, 0.0);
        let padded = SoundQuality::measure(&noisy, RATE as u32).unwrap().snr;
        assert!((padded - snr).abs() < 2.0, "{padded} for {snr}");
    }
    for steady in [white(2, 3 * RATE, 0.1), hum()] {
        assert!(SoundQuality::measure(&steady, RATE as u32).unwrap().snr < -3.0);
    }
}

#[test]
fn the_bandwidth_is_that_of_the_speech_at_any_sample_rate_and_over_faint_hiss() {
    for (edge, rate) in [(3400.0, 8000), (3400.0, 16_000), (3400.0, 44_100), (2000.0, 16_000), (7000.0, 16_000)] {
        let speech = syllables(edge, rate);
        let hiss = white(1, speech.len(), (power(&speech) * 1e-5).sqrt());
        let found = SoundQuality::measure(&mixed(&speech, &hiss), rate as u32).unwrap().bandwidth;
        assert!((found - edge).abs() <= 400.0, "{found} for {edge} at {rate}");
    }
}

#[test]
fn the_clipped_share_is_that_of_the_samples_that_were_cut() {
    let noise = white(1, RATE, 0.1);
    assert!(clipped_share(&noise) < 0.001);
    for limit in [0.1, 0.2] {
        let cut = noise.iter().filter(|sample| sample.abs() >= limit).count() as f64 / RATE as f64;
        let clipped: Vec<f32> = noise.iter().map(|sample| sample.clamp(-limit, limit)).collect();
        assert!((clipped_share(&clipped) / cut - 1.0).abs() < 0.15);
    }
    assert_eq!(clipped_share(&[0.0; 100]), 0.0);
}

#[test]
fn the_adaptive_vad_finds_the_same_speech_at_any_level_and_none_in_steady_sound() {
    let adaptive = Extractor::new(&settings("vad.kind = 'adaptive'; dither = 0.0")).unwrap();
    let speech = syllables(7000.0, RATE);
    let noisy = mixed(&speech, &white(1, speech.len(), (power(&speech) / 10.0).sqrt()));
    let voiced = adaptive.compute(&noisy, 1).voiced;
    for (frame, &is_voiced) in voiced.iter().enumerate() {
        match frame % 50 {
            7..=17 => assert!(is_voiced, "{frame}"),
            28..=46 => assert!(!is_voiced, "{frame}"),
            _ => {}
        }
    }
    let quiet: Vec<f32> = noisy.iter().map(|sample| sample / 256.0).collect();
    assert_eq!(adaptive.compute(&quiet, 1).voiced, voiced);

    let by_energy = Extractor::new(&settings("")).unwrap();
    let hiss = white(3, 3 * RATE, 1e-4);
    for steady in [white(2, 3 * RATE, 0.1), mixed(&hum(), &hiss)] {
        assert_eq!(by_energy.compute(&steady, 1).voiced_count(), 300);
        assert!(adaptive.compute(&steady, 1).voiced_count() < 10);
    }
}

#[test]
fn level_normalisation_removes_the_gain() {
    let loud = bursts(RATE);
    let quiet: Vec<f32> = loud.iter().map(|sample| sample / 10.0).collect();
    let change = |keys: &str| {
        let extractor = Extractor::new(&settings(&format!("vad.kind = 'adaptive'; dither = 0.0; {keys}"))).unwrap();
        largest_difference(&extractor.compute(&loud, 1).frames, &extractor.compute(&quiet, 1).frames)
    };
    assert!((change("") - 100f32.ln()).abs() < 0.01);
    assert!(change("normalize_level = true") < 0.01);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn measures_are_in_range_for_any_sound(seed: u64, len in 0..6000usize, rate in 4000..50_000u32, power in -20..10) {
        let samples = white(seed, len, 10f64.powi(power));
        prop_assert!((0.0..=1.0).contains(&clipped_share(&samples)));
        if let Some(quality) = SoundQuality::measure(&samples, rate) {
            prop_assert!((-10.0..=60.0).contains(&quality.snr));
            prop_assert!((0.0..=f64::from(rate) / 2.0).contains(&quality.bandwidth));
        }
    }
}

#[test]
fn a_little_speech_in_a_long_silence_is_measured() {
    let speech = syllables(3400.0, RATE);
    let mut sparse = vec![0.0; 600 * RATE];
    sparse.extend(&speech[..RATE]);
    let found = SoundQuality::measure(&sparse, RATE as u32).unwrap().bandwidth;
    assert!((found - 3400.0).abs() <= 400.0, "{found}");
}

#[test]
fn the_variation_follows_the_shape_of_the_spectrum_and_not_its_level() {
    let noise = white(3, 3 * RATE, 0.1);
    let variation = |samples: &[f32]| SoundQuality::measure(samples, RATE as u32).unwrap().variation;
    let swelling: Vec<f32> =
        noise.iter().zip(0..).map(|(sample, index)| sample * (index as f32 / 3000.0).sin()).collect();
    assert!(variation(&noise) < 3.3 && variation(&swelling) < 3.3);
    let changing = mixed(&syllables(1000.0, RATE)[RATE / 4..], &syllables(4000.0, RATE));
    assert!(variation(&changing) > 10.0);
}

#[test]
fn heavy_clipping_is_found_after_a_filter_has_blurred_it() {
    let smooth = |samples: &[f32]| samples.windows(4).map(|four| four.iter().sum::<f32>() / 4.0).collect::<Vec<_>>();
    let sound = smooth(&smooth(&white(4, 3 * RATE, 0.3)));
    let clipped: Vec<f32> = sound.iter().map(|sample| sample.clamp(-0.12, 0.12)).collect();
    let sharpened: Vec<f32> = clipped.windows(2).map(|pair| 1.1 * pair[1] - 0.1 * pair[0]).collect();
    assert!(clipped_share(&sound) < 0.001);
    assert!(clipped_share(&sharpened) > 0.2, "{}", clipped_share(&sharpened));
}
