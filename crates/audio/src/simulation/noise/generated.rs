//! Noise that is made from random numbers. Its level is arbitrary.

use std::f64::consts::TAU;

use ivlab_math::random::Stream;
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use realfft::num_complex::Complex32;

use crate::simulation::amount::{log_uniform, uniform};
use crate::simulation::curve::Curve;
use crate::simulation::filter;
use crate::simulation::power::{add, amplitude, energy, set_energy};

/// Pink and brown noise are flat below this, or most of their power would be inaudible.
const CORNER_HERTZ: f64 = 50.0;
/// A hum has no harmonics above this.
const HIGHEST_HARMONIC_HERTZ: f64 = 4000.0;
/// One period of a hum is computed at this many points.
const PERIOD_POINTS: usize = 4096;

pub(super) fn white(length: usize, random: &mut Stream) -> Vec<f32> {
    (0..length).map(|_| random.sample(StandardNormal)).collect()
}

/// Noise whose amplitude at each frequency is `gain(hertz)`.
fn shaped(length: usize, rate: u32, random: &mut Stream, gain: impl Fn(f64) -> f64) -> Vec<f32> {
    filter::shape(&white(length, random), rate, gain)
}

/// Noise whose power density falls as 1 / f to the power `exponent`.
pub(super) fn power_law(exponent: f64, length: usize, rate: u32, random: &mut Stream) -> Vec<f32> {
    shaped(length, rate, random, |hertz| (hertz / CORNER_HERTZ).max(1.0).powf(-exponent / 2.0))
}

/// Steady noise, as of fans, engines, rain or traffic: a slope above a corner, with resonances on it.
pub(super) fn colored(length: usize, rate: u32, random: &mut Stream) -> Vec<f32> {
    let corner_hertz = log_uniform(random, CORNER_HERTZ, 1500.0);
    let db_per_octave = uniform(random, -10.0, 1.0);
    let resonance_db = uniform(random, 2.0, 12.0);
    let resonances = Curve::random(random);
    shaped(length, rate, random, |hertz| {
        let octaves = (hertz / corner_hertz).max(1.0).log2();
        amplitude(db_per_octave * octaves + resonance_db * resonances.at(hertz))
    })
}

/// A background that swells and fades, with bursts of another color, as in a street or a kitchen.
pub(super) fn fluctuating(length: usize, rate: u32, random: &mut Stream) -> Vec<f32> {
    let mut background = colored(length, rate, random);
    swell(&mut background, rate, random);
    let mut events = colored(length, rate, random);
    burst(&mut events, rate, random);
    let events_db = uniform(random, -12.0, 6.0);
    set_energy(&mut events, energy(&background) * amplitude(events_db).powi(2));
    add(&mut background, &events);
    background
}

/// Makes the level glide from one random value to the next.
fn swell(mut samples: &mut [f32], rate: u32, random: &mut Stream) {
    let depth_db = uniform(random, 3.0, 12.0);
    let mean_glide = log_uniform(random, 0.08, 2.0) * f64::from(rate);
    let mut gain = amplitude(uniform(random, -depth_db, depth_db));
    while !samples.is_empty() {
        let glide_length = (mean_glide * uniform(random, 0.5, 1.5)) as usize;
        let target = amplitude(uniform(random, -depth_db, depth_db));
        let step = (target / gain).powf(1.0 / glide_length as f64);
        let (glide, rest) = samples.split_at_mut(glide_length.min(samples.len()));
        for sample in glide {
            *sample *= gain as f32;
            gain *= step;
        }
        samples = rest;
    }
}

/// Keeps only bursts, which start suddenly at random times and die away.
fn burst(samples: &mut [f32], rate: u32, random: &mut Stream) {
    // The envelope never falls to subnormal numbers, which are slow.
    const FLOOR: f32 = 1e-6;
    let mean_gap = log_uniform(random, 0.15, 2.0) * f64::from(rate);
    let next_gap = |random: &mut Stream| 1 + (mean_gap * random.sample::<f64, _>(Exp1)) as usize;
    let mut onset = next_gap(random) % samples.len();
    let mut envelope = FLOOR;
    let mut decay = 0.0;
    for (index, sample) in samples.iter_mut().enumerate() {
        if index == onset {
            let time_constant = log_uniform(random, 0.005, 0.3) * f64::from(rate);
            decay = (-1.0 / time_constant).exp() as f32;
            envelope += amplitude(uniform(random, -15.0, 0.0)) as f32;
            onset += next_gap(random);
        }
        *sample *= envelope;
        if envelope > FLOOR {
            envelope *= decay;
        }
    }
}

/// Harmonics of the mains, or of a motor.
pub(super) fn hum(length: usize, rate: u32, random: &mut Stream) -> Vec<f32> {
    let fundamental = match random.random_range(0..3) {
        0 => uniform(random, 49.9, 50.1),
        1 => uniform(random, 59.9, 60.1),
        _ => log_uniform(random, 40.0, 400.0),
    };
    let db_per_octave = uniform(random, -10.0, -1.0);
    let highest_hertz = HIGHEST_HARMONIC_HERTZ.min(0.45 * f64::from(rate));
    let harmonics = (highest_hertz / fundamental) as usize;

    let mut spectrum = vec![Complex32::ZERO; PERIOD_POINTS / 2 + 1];
    for (harmonic, bin) in spectrum.iter_mut().enumerate().skip(1).take(harmonics) {
        let level_db = db_per_octave * (harmonic as f64).log2() + uniform(random, -10.0, 10.0);
        let phase = uniform(random, 0.0, TAU);
        *bin = Complex32::from_polar(amplitude(level_db) as f32, phase as f32);
    }
    let period = filter::waveform(spectrum);

    let points_per_sample = PERIOD_POINTS as f64 * fundamental / f64::from(rate);
    let sample = |index: usize| {
        let position = index as f64 * points_per_sample;
        let point = position as usize;
        let before = period[point % PERIOD_POINTS];
        let after = period[(point + 1) % PERIOD_POINTS];
        before + (after - before) * (position - point as f64) as f32
    };
    (0..length).map(sample).collect()
}
