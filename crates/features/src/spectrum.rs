//! The power spectrum of a real frame, from a complex transform of half its length.
//!
//! Libraries for real transforms take longer to untangle that transform than to compute it. Only magnitudes are
//! needed here, and those untangle in vector code.

use std::array::from_fn;
use std::f64::consts::TAU;
use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

/// Points of the spectrum that are untangled at once.
const BLOCK: usize = 8;

pub(crate) struct PowerSpectrum {
    fft: Arc<dyn Fft<f32>>,
    /// The cosine and the sine of `2πk/N`, for `0 < k ≤ N/4`.
    turns: Vec<[[f32; BLOCK]; 2]>,
}

impl PowerSpectrum {
    /// For frames of `N = length` samples, a multiple of 32.
    pub(crate) fn new(length: usize) -> Self {
        let angles = |first: usize| -> [f64; BLOCK] { from_fn(|lane| TAU * (first + lane) as f64 / length as f64) };
        let turns = |first| [f64::cos, f64::sin].map(|wave| angles(first).map(|angle| wave(angle) as f32));
        Self {
            fft: FftPlanner::new().plan_fft_forward(length / 2),
            turns: (1..length / 4).step_by(BLOCK).map(turns).collect(),
        }
    }

    pub(crate) fn make_scratch(&self) -> Vec<Complex32> {
        vec![Complex32::ZERO; self.fft.get_inplace_scratch_len()]
    }

    /// Writes `|X[k]|²` for `0 < k < N/2`, which is all that mel filters cover, and uses up `frame`.
    #[inline(always)]
    pub(crate) fn compute(&self, frame: &mut [f32], scratch: &mut [Complex32], power: &mut [f32]) {
        // Z is the transform of x[2n] + i·x[2n+1]. Z[k] and Z[N/2 − k] give the transforms E and O of the even and the
        // odd samples at k. Then X[k] = E + e^(−2πik/N)·O, and X[N/2 − k] is the conjugate of E − e^(−2πik/N)·O.
        let packed: &mut [Complex32] = bytemuck::cast_slice_mut(frame);
        self.fft.process_with_scratch(packed, scratch);
        for (block, [cosines, sines]) in self.turns.iter().enumerate() {
            let (low_start, high_start) = (1 + block * BLOCK, packed.len() - (block + 1) * BLOCK);
            let (lows, highs) = (&packed[low_start..][..BLOCK], &packed[high_start..][..BLOCK]);
            let (mut low_power, mut high_power) = ([0.0; BLOCK], [0.0; BLOCK]);
            for lane in 0..BLOCK {
                let (low, high) = (lows[lane], highs[BLOCK - 1 - lane]);
                let twice_even = low + high.conj();
                let twice_odd = Complex32::new(low.im + high.im, high.re - low.re);
                let turned = twice_odd * Complex32::new(cosines[lane], -sines[lane]);
                low_power[lane] = 0.25 * (twice_even + turned).norm_sqr();
                high_power[BLOCK - 1 - lane] = 0.25 * (twice_even - turned).norm_sqr();
            }
            power[low_start..][..BLOCK].copy_from_slice(&low_power);
            power[high_start..][..BLOCK].copy_from_slice(&high_power);
        }
    }
}
