//! From samples to static features.

use std::f64::consts::TAU;

use ivlab_math::{Matrix, parallel};
use pulp::{Arch, Simd, WithSimd};

use crate::mel::{self, Filterbank};
use crate::signal::Signal;
use crate::spectrum::PowerSpectrum;
use crate::{Error, Kind, Settings, StaticFeatures, Window, level};

/// Frames whose samples are prepared together, few enough to stay in the first-level cache.
const BLOCK_FRAMES: usize = 16;

/// Computes MFCC or log-mel features. Make one, and share it between threads.
pub struct Extractor {
    settings: Settings,
    window: Vec<f32>,
    spectrum: PowerSpectrum,
    filterbank: Filterbank,
    cepstral_transform: Option<Matrix<f32>>,
}

impl Extractor {
    /// Checks the settings and prepares their tables.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        Ok(Self {
            settings: settings.clone(),
            window: taper(settings.window, settings.frame_length()),
            spectrum: PowerSpectrum::new(settings.fft_length()),
            filterbank: Filterbank::new(settings),
            cepstral_transform: (settings.kind == Kind::Mfcc).then(|| mel::cepstral_transform(settings)),
        })
    }

    /// The features of one channel at the settings' sample rate, with full scale at ±1.
    ///
    /// The dither depends on `seed` and the samples alone. A recording shorter than a frame has no frames. One that
    /// is silent, or has a sample that is not finite, has no voiced frames, whatever the VAD's settings.
    pub fn compute(&self, samples: &[f32], seed: u64) -> StaticFeatures {
        let LogEnergies { mut logs, may_hold_speech } =
            Arch::new().dispatch(Analyze { extractor: self, samples, seed });
        let voiced =
            if may_hold_speech { self.settings.vad.decide_by_spectrum(&logs) } else { vec![false; logs.rows()] };
        if self.settings.normalize_level {
            level::normalize_level(&mut logs, &voiced);
        }
        let frames = match &self.cepstral_transform {
            Some(transform) => logs.dot(transform),
            None if self.settings.use_energy => logs,
            None => logs.select_cols(1..logs.cols()),
        };
        StaticFeatures::new(frames, voiced)
    }

    fn framing(&self, samples: usize) -> Framing {
        let length = self.window.len();
        let shift = self.settings.frame_shift();
        if samples < length {
            Framing { frames: 0, origin: 0 }
        } else if self.settings.snip_edges {
            Framing { frames: 1 + (samples - length) / shift, origin: 0 }
        } else {
            let origin = (shift / 2) as isize - (length / 2) as isize;
            Framing { frames: (samples + shift / 2) / shift, origin }
        }
    }

    /// Removes the mean, pre-emphasises, tapers and pads with zeros.
    #[inline(always)]
    fn prepare_frame(&self, frame: &[f32], mean: f32, out: &mut [f32]) {
        let preemphasis = self.settings.preemphasis as f32;
        let (out, padding) = out.split_at_mut(frame.len());
        out[0] = self.window[0] * (1.0 - preemphasis) * (frame[0] - mean);
        let samples_and_previous = frame[1..].iter().zip(frame);
        for ((out, weight), (sample, previous)) in out[1..].iter_mut().zip(&self.window[1..]).zip(samples_and_previous)
        {
            *out = weight * ((sample - mean) - preemphasis * (previous - mean));
        }
        padding.fill(0.0);
    }
}

/// How a recording is cut into frames.
struct Framing {
    frames: usize,
    /// The sample at which the first frame starts. It is negative if that frame starts before the recording.
    origin: isize,
}

struct LogEnergies {
    /// A row of `[log energy, log-mel energies]` for each frame.
    logs: Matrix<f32>,
    /// See [`Signal::may_hold_speech`].
    may_hold_speech: bool,
}

/// Finds a recording's [`LogEnergies`].
struct Analyze<'a> {
    extractor: &'a Extractor,
    samples: &'a [f32],
    seed: u64,
}

impl WithSimd for Analyze<'_> {
    type Output = LogEnergies;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Extractor { settings, spectrum, filterbank, .. } = self.extractor;
        let length = settings.frame_length();
        let shift = settings.frame_shift();
        let Framing { frames, origin } = self.extractor.framing(self.samples.len());
        let signal = Signal::new(self.samples, settings.dither as f32, self.seed);

        let mut energies = Matrix::zeros(frames, 1 + settings.mel_bins);
        let mut block_samples = vec![0.0; BLOCK_FRAMES * shift + length];
        let mut windowed = vec![0.0; settings.fft_length()];
        let mut scratch = spectrum.make_scratch();
        let mut power = vec![0.0; windowed.len() / 2 + mel::PADDING];
        for block in parallel::blocks(frames, BLOCK_FRAMES) {
            let block_samples = &mut block_samples[..(block.len() - 1) * shift + length];
            signal.read(origin + (block.start * shift) as isize, block_samples);
            for (index, frame) in block.zip(block_samples.windows(length).step_by(shift)) {
                let row = energies.row_mut(index);
                let (mean, energy) = mean_and_energy(simd, frame);
                self.extractor.prepare_frame(frame, mean, &mut windowed);
                spectrum.compute(&mut windowed, &mut scratch, &mut power);
                row[0] = energy;
                filterbank.apply(simd, &power, &mut row[1..]);
            }
        }
        for energy in energies.as_mut_slice() {
            *energy = mel::floored_log(*energy);
        }
        LogEnergies { logs: energies, may_hold_speech: signal.may_hold_speech() }
    }
}

/// The mean, and the sum of squares about it.
#[inline(always)]
pub(crate) fn mean_and_energy<S: Simd>(simd: S, frame: &[f32]) -> (f32, f32) {
    let (vectors, tail) = S::as_simd_f32s(frame);
    let mut sums = simd.splat_f32s(0.0);
    for &vector in vectors {
        sums = simd.add_f32s(sums, vector);
    }
    let mean = (simd.reduce_sum_f32s(sums) + tail.iter().sum::<f32>()) / frame.len() as f32;
    let mut squares = simd.splat_f32s(0.0);
    for &vector in vectors {
        let centered = simd.sub_f32s(vector, simd.splat_f32s(mean));
        squares = simd.mul_add_e_f32s(centered, centered, squares);
    }
    let tail_energy: f32 = tail.iter().map(|sample| (sample - mean).powi(2)).sum();
    (mean, simd.reduce_sum_f32s(squares) + tail_energy)
}

fn taper(window: Window, length: usize) -> Vec<f32> {
    let weight = |angle: f64| match window {
        Window::Povey => (0.5 - 0.5 * angle.cos()).powf(0.85),
        Window::Hamming => 0.54 - 0.46 * angle.cos(),
        Window::Hann => 0.5 - 0.5 * angle.cos(),
        Window::Blackman => 0.42 - 0.5 * angle.cos() + 0.08 * (2.0 * angle).cos(),
        Window::Rectangular => 1.0,
    };
    (0..length).map(|index| weight(TAU * index as f64 / (length - 1) as f64) as f32).collect()
}
