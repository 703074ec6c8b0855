//! Linear prediction of a sample from the few before it, which models the vocal tract.

use std::f64::consts::FRAC_PI_2;

const ORDER: usize = 10;
/// The bits for each reflection coefficient. The first ones matter most.
const BITS: [u32; ORDER] = [6, 6, 5, 5, 4, 4, 4, 3, 3, 3];

/// The reflection coefficients of a lattice filter, which is stable if each lies between −1 and 1.
pub(super) type Reflections = [f32; ORDER];

/// The quantised coefficients of the best predictor for a windowed frame, by the Levinson-Durbin recursion.
pub(super) fn analyze(frame: &[f32]) -> Reflections {
    let correlation: [f64; ORDER + 1] = std::array::from_fn(|lag| f64::from(dot(frame, &frame[lag..])));
    let mut reflections = [0.0; ORDER];
    let mut polynomial = [0.0; ORDER + 1];
    polynomial[0] = 1.0;
    // A little white noise keeps the recursion sound for a pure tone, and for silence.
    let mut error = 1.0001 * correlation[0] + 1e-12;
    for order in 1..=ORDER {
        let unexplained: f64 = (0..order).map(|tap| polynomial[tap] * correlation[order - tap]).sum();
        let reflection = (-unexplained / error).clamp(-0.999, 0.999);
        let previous = polynomial;
        for tap in 1..=order {
            polynomial[tap] += reflection * previous[order - tap];
        }
        error *= 1.0 - reflection * reflection;
        reflections[order - 1] = quantize(reflection, BITS[order - 1]);
    }
    reflections
}

/// Even steps of the arcsine are finest near ±1, where the spectrum is most sensitive.
fn quantize(reflection: f64, bits: u32) -> f32 {
    let steps = f64::from(1 << (bits - 1));
    let step = (reflection.asin() / FRAC_PI_2 * steps).round().clamp(1.0 - steps, steps - 1.0);
    (step / steps * FRAC_PI_2).sin() as f32
}

/// The sum of products, as far as both go.
pub(super) fn dot(first: &[f32], second: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    const LANES: usize = 8;
    let length = first.len().min(second.len());
    let (first_blocks, first_rest) = first[..length].as_chunks::<LANES>();
    let (second_blocks, second_rest) = second[..length].as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (first, second) in first_blocks.iter().zip(second_blocks) {
        for lane in 0..LANES {
            sums[lane] += first[lane] * second[lane];
        }
    }
    let rest: f32 = first_rest.iter().zip(second_rest).map(|(first, second)| first * second).sum();
    sums.iter().sum::<f32>() + rest
}

/// The memory of a lattice filter.
#[derive(Default)]
pub(super) struct Lattice {
    /// The backward prediction error of each order, one sample ago.
    backward: [f32; ORDER + 1],
}

impl Lattice {
    /// Replaces speech with the error of its prediction.
    pub(super) fn whiten(&mut self, reflections: &Reflections, samples: &mut [f32]) {
        for sample in samples {
            let mut forward = *sample;
            let mut backward = *sample;
            for (reflection, memory) in reflections.iter().zip(&mut self.backward) {
                let delayed = std::mem::replace(memory, backward);
                backward = delayed + reflection * forward;
                forward += reflection * delayed;
            }
            *sample = forward;
        }
    }

    /// The inverse of [`Lattice::whiten`].
    pub(super) fn synthesize(&mut self, reflections: &Reflections, samples: &mut [f32]) {
        for sample in samples {
            let mut forward = *sample;
            for order in (0..ORDER).rev() {
                forward -= reflections[order] * self.backward[order];
                self.backward[order + 1] = self.backward[order] + reflections[order] * forward;
            }
            self.backward[0] = forward;
            *sample = forward;
        }
    }
}
