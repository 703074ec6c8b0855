//! A statistical model of a room's impulse response.

use std::f64::consts::PI;

use ivlab_math::random::Stream;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::amount::{log_uniform, uniform};
use super::curve::Curve;
use super::filter;
use super::power::{add, amplitude, energy, scale};

/// In meters a second.
const SPEED_OF_SOUND: f64 = 343.0;
/// The centers, in hertz, of the bands that decay at their own speeds. The settings describe the second.
const BANDS: [f64; 4] = [125.0, 700.0, 2500.0, 8000.0];

/// A direct path at tap 0, then reflections. At middle frequencies, these fall by 60 dB in `rt60` seconds, and have
/// `direct_ratio` decibels less energy than the direct path.
pub(super) fn impulse_response(rt60: f64, direct_ratio: f64, rate: u32, random: &mut Stream) -> Vec<f32> {
    // Air and furnishings absorb treble, and a mouth sends less of it to the sides. Bass may go either way.
    let bass_time = uniform(random, 0.75, 1.4);
    let treble_time = uniform(random, 0.4, 0.95);
    let relative_times = [bass_time, 1.0, f64::midpoint(1.0, treble_time), treble_time];
    let gains = [uniform(random, -4.0, 4.0), 0.0, uniform(random, -4.0, 2.0), uniform(random, -8.0, 0.0)];

    let rt60_taps = rt60 * f64::from(rate);
    let reflections = reflections((rt60_taps * bass_time.max(1.0)) as usize, rate, random);
    let mut response = vec![0.0; reflections.len()];
    for band in 0..BANDS.len() {
        // The bands' weights add up to 1 at every frequency.
        let mut weight = Curve { points: BANDS.map(|hertz| (hertz, 0.0)).to_vec() };
        weight.points[band].1 = amplitude(gains[band]);
        let part = filter::shape(&reflections, rate, |hertz| weight.at(hertz));
        add(&mut response, &decayed(part, rt60_taps * relative_times[band]));
    }

    let middle_energy = energy(&decayed(reflections, rt60_taps));
    if middle_energy > 0.0 {
        scale(&mut response, amplitude(-direct_ratio) / middle_energy.sqrt());
    }
    response[0] = 1.0;
    response
}

/// The reflections in a room that absorbs nothing. They come singly at first, and then merge into noise of power 1.
fn reflections(taps: usize, rate: u32, random: &mut Stream) -> Vec<f32> {
    let cubic_meters = log_uniform(random, 20.0, 500.0);
    let direct_meters = uniform(random, 0.5, 4.0);
    let gap_seconds = uniform(random, 0.002, 0.008);
    let meters_per_tap = SPEED_OF_SOUND / f64::from(rate);

    let mut reflections = vec![0.0; taps];
    let first = (gap_seconds * f64::from(rate)) as usize;
    for (tap, reflection) in reflections.iter_mut().enumerate().skip(first) {
        // Each copy of the room holds one mirror image of the source. A tap hears those in one spherical shell.
        let radius = direct_meters + tap as f64 * meters_per_tap;
        let images = 4.0 * PI * radius * radius * meters_per_tap / cubic_meters;
        let chance = images.min(1.0);
        if random.random_bool(chance) {
            *reflection = random.sample::<f32, _>(StandardNormal) / chance.sqrt() as f32;
        }
    }
    reflections
}

/// Makes the samples fall by 60 dB in every `rt60_taps`.
fn decayed(mut samples: Vec<f32>, rt60_taps: f64) -> Vec<f32> {
    let step = amplitude(-60.0 / rt60_taps);
    let mut envelope = 1.0;
    for sample in &mut samples {
        *sample *= envelope as f32;
        envelope *= step;
    }
    samples
}
