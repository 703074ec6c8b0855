//! A low-rate codec for speech at 8 kHz, of the kind that mobile phones use. It follows no standard.
//!
//! Linear prediction removes the formants, and long-term prediction removes the pitch. Of what remains, only every
//! second, third or fourth sample is sent, coarsely.

use std::f32::consts::TAU;

use ivlab_math::random::Stream;
use rand::RngExt;

use super::lpc::{self, Lattice, dot};
use crate::simulation::amount::uniform;

/// The samples that share a vocal tract: 20 ms.
const FRAME: usize = 160;
/// The samples that share a pitch lag and a scale: 5 ms.
const SUBFRAME: usize = 40;
const LONGEST_LAG: usize = 140;
const PITCH_GAINS: [f32; 4] = [0.0, 0.4, 0.7, 0.95];
/// The least scale of the pulses, which sets the noise of an idle channel.
const LEAST_SCALE: f32 = 1.0 / 65_536.0;

type Subframe = [f32; SUBFRAME];

/// Encodes and decodes, with no delay. The bit rate is drawn, from about 9 to 17 kbit/s.
pub(super) fn transcode(speech: &[f32], random: &mut Stream) -> Vec<f32> {
    let mut excitation = Excitation::new(random.random_range(2..=4), random.random_range(2..=3));
    let emphasis = uniform(random, 0.7, 0.9) as f32;
    let window: [f32; FRAME] = std::array::from_fn(|index| 0.54 - 0.46 * (TAU * index as f32 / FRAME as f32).cos());

    let mut samples = speech.to_vec();
    for (sample, previous) in samples.iter_mut().skip(1).zip(speech) {
        *sample -= emphasis * previous;
    }
    samples.resize(speech.len().next_multiple_of(FRAME), 0.0);

    let mut encoder = Lattice::default();
    let mut decoder = Lattice::default();
    for frame in samples.as_chunks_mut::<FRAME>().0 {
        let windowed: [f32; FRAME] = std::array::from_fn(|index| window[index] * frame[index]);
        let reflections = lpc::analyze(&windowed);
        encoder.whiten(&reflections, frame);
        for residual in frame.as_chunks_mut().0 {
            *residual = excitation.transcode(residual);
        }
        decoder.synthesize(&reflections, frame);
    }

    samples.truncate(speech.len());
    let mut previous = 0.0;
    for sample in &mut samples {
        previous = *sample + emphasis * previous;
        *sample = previous.clamp(-1.0, 1.0);
    }
    samples
}

/// Codes the residual of linear prediction.
struct Excitation {
    /// One sample in this many is sent.
    spacing: usize,
    /// The levels that a pulse can take on each side of zero.
    levels: f32,
    /// One side of the low-pass filter that comes before the decimation, from its center on.
    low_pass: [f32; 6],
    /// The latest residual as the decoder has it.
    history: [f32; LONGEST_LAG],
}

impl Excitation {
    fn new(spacing: usize, pulse_bits: u32) -> Self {
        let windowed_sinc = |tap: usize| {
            let angle = 0.5 * TAU * tap as f32 / spacing as f32;
            let window = 0.5 + 0.5 * (TAU * tap as f32 / 14.0).cos();
            if tap == 0 { 1.0 } else { window * angle.sin() / angle }
        };
        Self {
            spacing,
            levels: (1 << (pulse_bits - 1)) as f32,
            low_pass: std::array::from_fn(windowed_sinc),
            history: [0.0; LONGEST_LAG],
        }
    }

    /// What the decoder makes of `residual`.
    fn transcode(&mut self, residual: &Subframe) -> Subframe {
        let prediction = self.pitch_prediction(residual);
        let innovation = std::array::from_fn(|index| residual[index] - prediction[index]);
        let pulses = self.pulses(&innovation);
        let decoded: Subframe = std::array::from_fn(|index| prediction[index] + pulses[index]);
        self.history.copy_within(SUBFRAME.., 0);
        self.history[LONGEST_LAG - SUBFRAME..].copy_from_slice(&decoded);
        decoded
    }

    /// The stretch of the history that is most like `residual`, times a quantised gain.
    fn pitch_prediction(&self, residual: &Subframe) -> Subframe {
        let mut best = &self.history[..SUBFRAME];
        let mut best_correlation = 0.0;
        for stretch in self.history.windows(SUBFRAME) {
            let correlation = dot(stretch, residual);
            if correlation > best_correlation {
                best = stretch;
                best_correlation = correlation;
            }
        }
        let ideal_gain = best_correlation / dot(best, best).max(f32::MIN_POSITIVE);
        let nearer = |a: f32, b: f32| if (b - ideal_gain).abs() < (a - ideal_gain).abs() { b } else { a };
        let gain = PITCH_GAINS.into_iter().fold(0.0, nearer);
        std::array::from_fn(|index| gain * best[index])
    }

    /// Evenly spaced, quantised pulses that have the low frequencies of `innovation`. Their images fill the rest.
    fn pulses(&self, innovation: &Subframe) -> Subframe {
        let mut smooth = *innovation;
        for (tap, weight) in self.low_pass.iter().enumerate().skip(1) {
            for index in 0..SUBFRAME - tap {
                smooth[index] += weight * innovation[index + tap];
                smooth[index + tap] += weight * innovation[index];
            }
        }
        let grid = |offset: usize| (offset..SUBFRAME).step_by(self.spacing);
        let energy = |offset: usize| grid(offset).map(|index| smooth[index].powi(2)).sum::<f32>();
        let offset = (0..self.spacing).max_by(|&a, &b| energy(a).total_cmp(&energy(b))).unwrap_or(0);

        // The scale is sent in quarters of an octave.
        let peak = grid(offset).map(|index| smooth[index].abs()).fold(LEAST_SCALE, f32::max);
        let scale = ((4.0 * peak.log2()).round() / 4.0).exp2();
        let step = scale / self.levels;
        let mut pulses = [0.0; SUBFRAME];
        for index in grid(offset) {
            let level = (smooth[index].abs() / step).floor().min(self.levels - 1.0);
            pulses[index] = ((level + 0.5) * step).copysign(smooth[index]);
        }
        pulses
    }
}
