//! Linear filters, by overlap-add.

use std::f64::consts::TAU;
use std::sync::{Arc, OnceLock};

use realfft::num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use super::power::add;

/// The least length of a designed filter. An edge is then at most 90 Hz wide.
const FILTER_SECONDS: f64 = 0.064;
const LENGTHS_FIT: &str = "the buffers have the plan's lengths";

/// The two Fourier transforms of one size.
struct Plans {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

/// The plans for a `size` that is a power of two.
fn plans(size: usize) -> &'static Plans {
    static PLANS: [OnceLock<Plans>; usize::BITS as usize] = [const { OnceLock::new() }; usize::BITS as usize];
    PLANS[size.ilog2() as usize].get_or_init(|| {
        // A shared planner builds on its earlier plans, so the rounding would depend on the order of the calls.
        let mut planner = RealFftPlanner::new();
        Plans { forward: planner.plan_fft_forward(size), inverse: planner.plan_fft_inverse(size) }
    })
}

/// One period of the signal with this spectrum, not divided by its length. The spectrum has a power of two plus one
/// bins, and is real at both ends.
pub(super) fn waveform(mut spectrum: Vec<Complex32>) -> Vec<f32> {
    let inverse = &plans(2 * (spectrum.len() - 1)).inverse;
    let mut samples = inverse.make_output_vec();
    inverse.process(&mut spectrum, &mut samples).expect(LENGTHS_FIT);
    samples
}

/// Multiplies the amplitude at each frequency by `gain(hertz)`, with no delay.
pub(super) fn shape(samples: &[f32], rate: u32, gain: impl Fn(f64) -> f64) -> Vec<f32> {
    let taps = ((FILTER_SECONDS * f64::from(rate)).round() as usize).next_power_of_two();
    let center = taps / 2;
    let bin_hertz = f64::from(rate) / taps as f64;
    let spectrum = (0..=center).map(|bin| Complex32::from(gain(bin as f64 * bin_hertz) as f32));
    let mut kernel = waveform(spectrum.collect());
    kernel.rotate_right(center);
    for (index, tap) in kernel.iter_mut().enumerate() {
        let cosine = (TAU * index as f64 / taps as f64).cos();
        let blackman = 0.34 - 0.5 * cosine + 0.16 * cosine * cosine;
        *tap *= (blackman / taps as f64) as f32;
    }
    convolve(samples, &kernel, center)
}

/// As many samples as there were, convolved with `kernel`, whose tap number `origin` has no delay.
pub(super) fn convolve(samples: &[f32], kernel: &[f32], origin: usize) -> Vec<f32> {
    // Later taps reach no sample of the result.
    let kernel = &kernel[..kernel.len().min(origin + samples.len())];
    let size = (3 * kernel.len()).min(samples.len() + kernel.len()).next_power_of_two();
    let block_length = size - kernel.len() + 1;

    let Plans { forward, inverse } = plans(size);
    let mut scratch = vec![Complex32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())];
    let mut padded = forward.make_input_vec();
    let mut response = forward.make_output_vec();
    pad(kernel, &mut padded);
    forward.process_with_scratch(&mut padded, &mut response, &mut scratch).expect(LENGTHS_FIT);
    for gain in &mut response {
        *gain /= size as f32;
    }

    let mut spectrum = forward.make_output_vec();
    let mut output = vec![0.0; origin + samples.len()];
    for (number, block) in samples.chunks(block_length).enumerate() {
        pad(block, &mut padded);
        forward.process_with_scratch(&mut padded, &mut spectrum, &mut scratch).expect(LENGTHS_FIT);
        for (bin, gain) in spectrum.iter_mut().zip(&response) {
            *bin *= gain;
        }
        inverse.process_with_scratch(&mut spectrum, &mut padded, &mut scratch).expect(LENGTHS_FIT);
        add(&mut output[number * block_length..], &padded);
    }
    output.drain(..origin);
    output
}

fn pad(samples: &[f32], padded: &mut [f32]) {
    padded[..samples.len()].copy_from_slice(samples);
    padded[samples.len()..].fill(0.0);
}
