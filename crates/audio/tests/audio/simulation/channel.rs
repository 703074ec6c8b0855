//! Cropping, color, band, codecs, level and clipping.

use std::f64::consts::TAU;

use ivlab_audio::Audio;
use ivlab_audio::simulation::NoSounds;

use super::measure::{decibels, density, energy, mean, power_at, snr, spread};
use super::{RATE, assert_near, click, hiss, simulate, simulation};
use crate::{assert_refused, tone};

/// Two seconds of a vowel with a gliding pitch, and formants at 500 and 1500 Hz.
fn vowel(rate: u32) -> Audio {
    let sample = |index: u32| {
        let time = f64::from(index) / f64::from(rate);
        let harmonic = |number: u32| {
            let hertz = f64::from(number) * (110.0 + 20.0 * time);
            let formant = |center: f64| 1.0 / (1.0 + ((hertz - center) / 120.0).powi(2));
            let phase = TAU * f64::from(number) * (110.0 * time + 10.0 * time * time);
            (0.1 * formant(500.0) + 0.03 * formant(1500.0)) * phase.cos()
        };
        (1..=22).map(harmonic).sum::<f64>() as f32
    };
    Audio::new((0..2 * rate).map(sample).collect(), rate)
}

#[test]
fn a_crop_is_a_random_span_and_leaves_short_recordings_whole() {
    let ramp = Audio::new((0..5000).map(|index| index as f32).collect(), 1000);
    let mut starts = Vec::new();
    for seed in 0..40 {
        let span = simulate("crop.seconds = 1.5", &ramp, seed);
        assert_eq!(span, ramp.samples[span[0] as usize..][..1500]);
        starts.push(f64::from(span[0]));
        assert!((1000..=2000).contains(&simulate("crop.seconds = { min = 1, max = 2 }", &ramp, seed).len()));
    }
    assert!(spread(starts.iter().copied()) > 3000.0);
    assert_eq!(simulate("crop.seconds = 6", &ramp, 0), ramp.samples);
}

#[test]
fn a_band_is_flat_inside_and_silent_outside_with_no_delay() {
    for rate in [8000, 16_000, 44_100] {
        let response = simulate("band = { low = 300, high = 3400 }", &click(4000, 8000, rate), 0);
        let gain = |hertz: u32| decibels(power_at(&response, f64::from(hertz), rate));
        (360..3350).step_by(23).for_each(|hertz| assert_near(gain(hertz), 0.0, 0.05));
        for hertz in (1..240).step_by(7).chain((3460..rate / 2).step_by(97)) {
            assert!(gain(hertz) < -70.0, "{} dB at {hertz} Hz", gain(hertz));
        }
        assert!(response.iter().all(|&tap| tap <= response[4000]));
    }
}

#[test]
fn a_band_may_be_open_at_one_end_but_not_beyond_the_audio() {
    let audio = hiss(9000, 8000);
    assert!(snr(&simulate("band.high = 7000", &audio, 0), &audio.samples) > 100.0);
    assert_near(energy(&simulate("band.low = 3000", &audio, 0)) / energy(&audio.samples), 0.25, 0.02);
    assert_refused(simulation("band.low = 5000").apply(&audio, 0, &NoSounds), &["`band.low`", "4000 Hz"]);
}

#[test]
fn color_is_smooth_spans_its_depth_and_keeps_the_level() {
    let mut tilts = Vec::new();
    for seed in 0..10 {
        let response = simulate("color.db = 6", &click(1000, 2000, RATE), seed);
        let gains: Vec<f64> =
            (5..800).map(|step| decibels(power_at(&response, 10.0 * f64::from(step), RATE))).collect();
        let depth = spread(gains.iter().copied());
        assert!((9.5..12.1).contains(&depth), "{depth}");
        assert!(gains[50..].windows(2).all(|pair| (pair[1] - pair[0]).abs() < 1.5));
        assert_near(energy(&response), 1.0, 1e-4);
        tilts.push(gains[400] - gains[20]);
    }
    assert!(spread(tilts.iter().copied()) > 8.0);
}

#[test]
fn companding_gives_the_levels_that_a_decoder_gives() {
    let folder = tempfile::tempdir().unwrap();
    let sweep = Audio::new((-32_768..32_768).map(|value| value as f32 / 32_768.0).collect(), 8000);
    for (kind, encoding) in [("mu-law", 1), ("a-law", 27)] {
        let header = [u32::from_be_bytes(*b".snd"), 24, 256, encoding, 8000, 1].map(u32::to_be_bytes);
        let path = folder.path().join("every-code.au");
        std::fs::write(&path, header.into_iter().flatten().chain(0..=255).collect::<Vec<u8>>()).unwrap();
        let mut levels = ivlab_audio::read(&path, None).unwrap().samples;
        levels.sort_by(f32::total_cmp);
        levels.dedup();

        let settings = format!("codec.kinds = ['{kind}']");
        let mut coded = simulate(&settings, &sweep, 0);
        coded.dedup();
        assert_eq!(coded, levels);
        let tone = tone(1020.0, 8000, 8000);
        assert_near(snr(&simulate(&settings, &tone, 0), &tone.samples), 38.0, 2.5);
    }
}

#[test]
fn telephone_codecs_remove_what_is_above_4_khz() {
    let audio = hiss(16_001, RATE);
    for kind in ["mu-law", "a-law", "predictive"] {
        let coded = simulate(&format!("codec.kinds = ['{kind}']"), &audio, 0);
        assert_eq!(coded.len(), 16_001);
        assert_near(density(&coded, 500.0, RATE), density(&audio.samples, 500.0, RATE), 3.0);
        assert!(density(&coded, 4600.0, RATE) < density(&audio.samples, 4600.0, RATE) - 60.0);
    }
}

#[test]
fn low_rate_codecs_distort_the_waveform_and_keep_the_formants() {
    let vowel = vowel(RATE);
    for kind in ["predictive", "opus"] {
        for seed in 0..6 {
            let coded = simulate(&format!("codec.kinds = ['{kind}']"), &vowel, seed);
            let ratio = snr(&coded, &vowel.samples);
            assert!((2.0..25.0).contains(&ratio), "{kind}: {ratio} dB");
            for hertz in [500.0, 1500.0] {
                assert_near(density(&coded, hertz, RATE), density(&vowel.samples, hertz, RATE), 4.0);
            }
        }
    }
}

#[test]
fn opus_is_wideband_at_higher_bit_rates() {
    let audio = hiss(16_000, RATE);
    let treble = |kbps: u32| {
        let coded = simulate(&format!("codec = {{ kinds = ['opus'], opus_kbps = {kbps} }}"), &audio, 0);
        density(&coded, 6000.0, RATE) - density(&audio.samples, 6000.0, RATE)
    };
    assert!(treble(10) < -60.0 && treble(11) > -10.0, "{} and {}", treble(10), treble(11));
}

#[test]
fn a_level_is_a_gain() {
    let audio = hiss(100, RATE);
    for gain in [-30.0, 0.0, 25.0] {
        let changed = simulate(&format!("level.db = {gain}"), &audio, 0);
        assert_near(decibels(energy(&changed) / energy(&audio.samples)), gain, 1e-4);
    }
}

#[test]
fn clipping_flattens_its_share_of_the_samples_that_are_not_zero() {
    let mut audio = hiss(10_000, RATE);
    audio.samples.resize(100_000, 0.0);
    assert_eq!(simulate("clip.share = 0", &audio, 0), audio.samples);
    for share in [0.001, 0.05, 0.6] {
        let clipped = simulate(&format!("clip.share = {share}"), &audio, 0);
        let peak = clipped.iter().map(|sample| sample.abs()).fold(0.0, f32::max);
        let at_peak: Vec<f64> = clipped[..10_000].iter().map(|sample| f64::from(sample.abs() == peak)).collect();
        assert_near(mean(&at_peak), share, 2e-4);
        assert!(clipped.iter().zip(&audio.samples).all(|(new, old)| new == old || *new == peak.copysign(*old)));
    }
}
