//! Plain measurements in f64, which share no code with the simulations.

use std::f64::consts::TAU;

pub(super) fn decibels(power: f64) -> f64 {
    10.0 * power.log10()
}

pub(super) fn energy(samples: &[f32]) -> f64 {
    samples.iter().map(|&sample| f64::from(sample) * f64::from(sample)).sum()
}

pub(super) fn difference(changed: &[f32], original: &[f32]) -> Vec<f32> {
    assert_eq!(changed.len(), original.len());
    changed.iter().zip(original).map(|(changed, original)| changed - original).collect()
}

pub(super) fn snr(changed: &[f32], original: &[f32]) -> f64 {
    decibels(energy(original) / energy(&difference(changed, original)))
}

/// The squared magnitude of the Fourier transform at one frequency, by Goertzel's recursion.
pub(super) fn power_at(samples: &[f32], hertz: f64, rate: u32) -> f64 {
    let coefficient = 2.0 * (TAU * hertz / f64::from(rate)).cos();
    let (mut last, mut before) = (0.0, 0.0);
    for &sample in samples {
        (last, before) = (f64::from(sample) + coefficient * last - before, last);
    }
    last * last + before * before - coefficient * last * before
}

/// The power density in decibels, averaged over blocks with a Hann window.
pub(super) fn density(samples: &[f32], hertz: f64, rate: u32) -> f64 {
    const BLOCK: usize = 256;
    let window: Vec<f32> = (0..BLOCK).map(|n| (0.5 - 0.5 * (TAU * n as f64 / BLOCK as f64).cos()) as f32).collect();
    let blocks = samples.windows(BLOCK).step_by(BLOCK / 2);
    let windowed = |block: &[f32]| block.iter().zip(&window).map(|(a, b)| a * b).collect::<Vec<_>>();
    let powers: Vec<f64> = blocks.map(|block| power_at(&windowed(block), hertz, rate)).collect();
    decibels(mean(&powers))
}

/// About an octave around `hertz`, through two resonators.
pub(super) fn octave(samples: &[f32], hertz: f64, rate: u32) -> Vec<f32> {
    let angle = TAU * hertz / f64::from(rate);
    let radius = (-angle / 3.0).exp();
    let mut samples = samples.to_vec();
    for _ in 0..2 {
        let (mut last, mut before) = (0.0, 0.0);
        for sample in &mut samples {
            let state = f64::from(*sample) + 2.0 * radius * angle.cos() * last - radius * radius * before;
            *sample = (state - before) as f32;
            (last, before) = (state, last);
        }
    }
    samples
}

/// Three times the seconds in which Schroeder's backward integral falls from −5 to −25 dB.
pub(super) fn rt60(response: &[f32], rate: u32) -> f64 {
    let total = energy(response);
    let taps_until = |level: f64| {
        let mut remaining = total;
        let falls_below = |&tap: &f32| {
            remaining -= f64::from(tap).powi(2);
            decibels(remaining / total) < level
        };
        response.iter().position(falls_below).unwrap() as f64
    };
    3.0 * (taps_until(-25.0) - taps_until(-5.0)) / f64::from(rate)
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The greatest value less the least.
pub(super) fn spread(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
}
