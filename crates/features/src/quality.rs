//! Measures of a recording's sound. They depend neither on its level nor on the settings of a front end.

use std::f64::consts::{LOG10_E, TAU};

use ivlab_math::Matrix;
use pulp::{Arch, Simd, WithSimd};

use crate::extractor::mean_and_energy;
use crate::spectrum::PowerSpectrum;

const FRAME_SECONDS: f64 = 0.032;
/// A longer recording is judged by this many frames, from the quietest to the loudest.
const MOST_FRAMES: usize = 256;
/// The spectrum is summed in bands of about this many hertz.
const BAND_WIDTH: f64 = 250.0;
/// Sound below this many hertz is rumble and hum, which features hardly see.
const LOWEST_FREQUENCY: f64 = 100.0;
/// This share of the frames, the quietest, stands for the background.
const BACKGROUND_SHARE: f64 = 0.1;
/// A frame this far below the loudest, 90 dB, is digital silence. It says nothing of the background.
const SILENCE: f64 = 1e-9;
const LEAST_SNR: f64 = -10.0;
const MOST_SNR: f64 = 60.0;
/// A band holds speech if its mean energy is this many times its background. Steady noise reaches about three.
const SPEECH_OVER_BACKGROUND: f64 = 5.0;
/// And if it is within 55 dB of the strongest band. A codec or a resampler leaves less than that above its edge.
const WEAKEST_BAND: f64 = 3e-6;
/// A band within 40 dB of the strongest counts whatever it holds, because noise that loud may hide speech.
const LOUD_BAND: f64 = 1e-4;
/// A sample is clipped if it reaches this share of the extreme on its side of zero.
const NEAR_PEAK: f32 = 0.98;
/// Resampling and codecs blur a clipped peak. Its samples then still reach this share of the 99% quantile.
const NEAR_PLATEAU: f32 = 0.8;
/// Speech that is not clipped has at most this share of its samples there.
const USUALLY_NEAR_PLATEAU: f64 = 0.08;
/// That share is estimated from about so many samples.
const PLATEAU_SAMPLES: usize = 1 << 13;
/// The variation is that of so many bands, those that vary most. Noise may hide the speech in the others.
const VARYING_BANDS: usize = 4;

/// How much of a recording's sound is speech.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SoundQuality {
    /// The signal-to-noise ratio in decibels, from −10 to 60. The noise is the energy of the quietest frames, and the
    /// signal is what the mean energy has above that.
    pub snr: f64,
    /// The frequency in hertz up to which there is speech, or noise that is loud enough to hide it.
    pub bandwidth: f64,
    /// How much the spectrum's shape changes from frame to frame, in decibels. It is about 3 for steady noise, even
    /// if its level changes, and over 10 for clean speech.
    pub variation: f64,
}

impl SoundQuality {
    /// Measures finite samples. It is `None` if they are silent, or shorter than a few frames.
    pub fn measure(samples: &[f32], sample_rate: u32) -> Option<Self> {
        let bands = Bands::new(samples, sample_rate);
        let totals: Vec<f64> = bands.energies.iter_rows().map(|frame| frame.iter().sum()).collect();
        if totals.len() < 2 || totals.iter().any(|&total| total <= 0.0) {
            return None;
        }

        let whole = Levels::of(totals.into_iter());
        let ratio = (whole.mean - whole.background).max(0.0) / whole.background;
        let snr = (10.0 * ratio.log10()).clamp(LEAST_SNR, MOST_SNR);

        let levels_of = |band: usize| Levels::of(bands.energies.iter_rows().map(|frame| frame[band]));
        let levels: Vec<Levels> = (0..bands.energies.cols()).map(levels_of).collect();
        let strongest = levels.iter().map(|band| band.mean).fold(0.0, f64::max);
        let holds_speech = |band: &Levels| {
            let rises = band.mean > SPEECH_OVER_BACKGROUND * band.background;
            band.mean > strongest * if rises { WEAKEST_BAND } else { LOUD_BAND }
        };
        let bands_with_speech = levels.iter().rposition(holds_speech).map_or(0, |last| last + 1);
        let loud_bands: Vec<usize> =
            (0..levels.len()).filter(|&band| levels[band].mean > LOUD_BAND * strongest).collect();
        Some(Self { snr, bandwidth: bands_with_speech as f64 * bands.width, variation: bands.variation(&loud_bands) })
    }
}

/// The share of finite samples that are clipped. It is under 0.001 for speech that is not. If the audio was resampled
/// or compressed afterwards, only clipping of a tenth or more is found, and it reads too low.
pub fn clipped_share(samples: &[f32]) -> f64 {
    let at_peaks = Arch::new().dispatch(
        #[inline(always)]
        || share_at_peaks(samples),
    );
    at_peaks.max(share_near_plateau(samples) - USUALLY_NEAR_PLATEAU)
}

fn share_near_plateau(samples: &[f32]) -> f64 {
    // An odd step does not keep time with the frames of a codec.
    let step = (samples.len() / PLATEAU_SAMPLES) | 1;
    let mut sizes: Vec<f32> = samples.iter().step_by(step).map(|sample| sample.abs()).collect();
    if sizes.is_empty() {
        return 0.0;
    }
    let place = sizes.len() * 99 / 100;
    let plateau = *sizes.select_nth_unstable_by(place, f32::total_cmp).1;
    sizes.iter().filter(|&&size| size > NEAR_PLATEAU * plateau).count() as f64 / sizes.len() as f64
}

#[inline(always)]
fn share_at_peaks(samples: &[f32]) -> f64 {
    // Comparisons, unlike `f32::max`, become vector instructions.
    let mut highest = [0.0; 16];
    let mut lowest = [0.0; 16];
    let (chunks, rest) = samples.as_chunks::<16>();
    let mut last = [0.0; 16];
    last[..rest.len()].copy_from_slice(rest);
    for chunk in chunks.iter().chain([&last]) {
        for ((highest, lowest), &sample) in highest.iter_mut().zip(&mut lowest).zip(chunk) {
            *highest = if sample > *highest { sample } else { *highest };
            *lowest = if sample < *lowest { sample } else { *lowest };
        }
    }
    let top = NEAR_PEAK * highest.into_iter().fold(0.0, f32::max);
    let bottom = NEAR_PEAK * lowest.into_iter().fold(0.0, f32::min);
    let mut clipped = 0;
    // Counts that are as wide as the samples fill whole vectors.
    for chunk in samples.chunks(1 << 16) {
        clipped += chunk.iter().map(|&sample| u32::from((sample > top) | (sample < bottom))).sum::<u32>() as usize;
    }
    clipped as f64 / samples.len().max(1) as f64
}

/// The energy in each band of some frames.
struct Bands {
    /// Frames × bands, with the quietest frame first.
    energies: Matrix<f64>,
    /// In hertz.
    width: f64,
}

impl Bands {
    fn new(samples: &[f32], sample_rate: u32) -> Self {
        let rate = f64::from(sample_rate);
        let length = ((FRAME_SECONDS * rate) as usize).next_power_of_two().max(32);
        let resolution = rate / length as f64;
        let points_per_band = ((BAND_WIDTH / resolution).round() as usize).clamp(1, length / 2);
        let lowest_point = ((LOWEST_FREQUENCY / resolution).ceil() as usize).min(length / 2);
        let hann: Vec<f32> = (0..length).map(|n| (0.5 - 0.5 * (TAU * n as f64 / length as f64).cos()) as f32).collect();

        let spectrum = PowerSpectrum::new(length);
        let mut scratch = spectrum.make_scratch();
        let mut windowed = vec![0.0; length];
        let mut power = vec![0.0; length / 2];
        let frames = typical_frames(samples, length);
        let mut energies = Matrix::zeros(frames.len(), power.len() / points_per_band);
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for (frame, row) in frames.into_iter().zip(energies.iter_rows_mut()) {
                    for ((out, sample), weight) in windowed.iter_mut().zip(frame).zip(&hann) {
                        *out = sample * weight;
                    }
                    spectrum.compute(&mut windowed, &mut scratch, &mut power);
                    power[..lowest_point].fill(0.0);
                    for (energy, points) in row.iter_mut().zip(power.chunks_exact(points_per_band)) {
                        *energy = points.iter().sum::<f32>().into();
                    }
                }
            },
        );
        Self { energies, width: points_per_band as f64 * resolution }
    }

    /// The standard deviation of a band's level over the louder half of the frames, once each frame's mean level
    /// in `bands` is taken away.
    fn variation(&self, bands: &[usize]) -> f64 {
        let mut shapes = Matrix::zeros(0, bands.len());
        for frame in self.energies.iter_rows().skip(self.energies.rows() / 2) {
            let levels: Vec<f64> =
                bands.iter().map(|&band| 10.0 * LOG10_E * frame[band].max(f64::MIN_POSITIVE).ln()).collect();
            let level = mean(&levels);
            shapes.push_row(&levels.iter().map(|band| band - level).collect::<Vec<_>>());
        }
        let usual = shapes.mean_row();
        let squares =
            shapes.iter_rows().map(|shape| shape.iter().zip(&usual).map(|(a, b)| (a - b).powi(2)).collect::<Vec<_>>());
        let mut variances = Matrix::from_rows(bands.len(), squares).mean_row();
        variances.sort_unstable_by(|a, b| b.total_cmp(a));
        variances.truncate(VARYING_BANDS);
        mean(&variances).sqrt()
    }
}

/// Frames that are not silent, evenly spaced in the order of their energies. Frames that were evenly spaced in time
/// could miss the speech in a long recording that has little.
fn typical_frames(samples: &[f32], length: usize) -> Vec<&[f32]> {
    let mut frames = Arch::new().dispatch(Energies { samples, length });
    frames.sort_by(|(first, _), (second, _)| first.total_cmp(second));
    let loudest = frames.last().map_or(0.0, |&(energy, _)| energy);
    frames.retain(|&(energy, _)| energy > SILENCE * loudest);
    let count = frames.len().min(MOST_FRAMES);
    (1..=count).map(|number| frames[number * frames.len() / count - 1].1).collect()
}

/// Each frame with its energy. That is a variance, so that a constant offset is silence too.
struct Energies<'a> {
    samples: &'a [f32],
    length: usize,
}

impl<'a> WithSimd for Energies<'a> {
    type Output = Vec<(f64, &'a [f32])>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let mut frames = Vec::new();
        for frame in self.samples.chunks_exact(self.length) {
            let (_, energy) = mean_and_energy(simd, frame);
            frames.push((f64::from(energy), frame));
        }
        frames
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean of some frames' energies, and that of the quietest among them.
struct Levels {
    mean: f64,
    background: f64,
}

impl Levels {
    fn of(energies: impl Iterator<Item = f64>) -> Self {
        let mut energies: Vec<f64> = energies.collect();
        let overall = mean(&energies);
        let quiet = (BACKGROUND_SHARE * energies.len() as f64).ceil() as usize;
        energies.select_nth_unstable_by(quiet - 1, f64::total_cmp);
        Self { mean: overall, background: mean(&energies[..quiet]) }
    }
}
