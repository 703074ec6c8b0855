//! Measuring and setting the level of samples.

/// Beyond this, a chain of effects could overflow. It admits floats that were scaled as 32-bit integers.
const LARGEST_SAMPLE: f32 = 1e12;

pub(super) fn is_in_range(samples: &[f32]) -> bool {
    // A fold has no early exit, so it is vectorised.
    samples.iter().fold(true, |in_range, sample| in_range & (sample.abs() < LARGEST_SAMPLE))
}

/// The sum of squares.
pub(super) fn energy(samples: &[f32]) -> f64 {
    samples.iter().map(|&sample| f64::from(sample).powi(2)).sum()
}

/// The factor by which an amplitude changes for a gain in decibels.
pub(super) fn amplitude(decibels: f64) -> f64 {
    10f64.powf(decibels / 20.0)
}

pub(super) fn scale(samples: &mut [f32], factor: f64) {
    for sample in samples {
        *sample = (f64::from(*sample) * factor) as f32;
    }
}

/// Scales the samples to the energy `target`. Silence stays silent.
pub(super) fn set_energy(samples: &mut [f32], target: f64) {
    let present = energy(samples);
    if present > 0.0 {
        scale(samples, (target / present).sqrt());
    }
}

/// Adds `other`, as far as both go.
pub(super) fn add(samples: &mut [f32], other: &[f32]) {
    for (sample, other) in samples.iter_mut().zip(other) {
        *sample += other;
    }
}
