//! Voice activity detection: which frames are loud, and then a vote among neighbours.

use ivlab_math::Matrix;

use crate::{Vad, VadKind};

/// The adaptive VAD averages a frame's level with so many frames on each side.
const SMOOTHING: usize = 2;
/// The quantiles of those levels that stand for the background and for the loudest speech.
const BACKGROUND_QUANTILE: f64 = 0.05;
const PEAK_QUANTILE: f64 = 0.99;
/// Steady noise does not rise this far above its own background: 2 dB, as a natural logarithm of energy.
const LEAST_RISE: f64 = 0.46;

impl Vad {
    /// Whether each frame is speech, taking column 0 as its log energy.
    pub(crate) fn decide(&self, frames: &Matrix<f32>) -> Vec<bool> {
        if frames.cols() == 0 {
            return vec![true; frames.rows()];
        }
        self.decide_by_levels(frames.iter_rows().map(|frame| f64::from(frame[0])).collect())
    }

    /// Whether each row of `[log energy, log-mel energies]` is speech.
    pub(crate) fn decide_by_spectrum(&self, logs: &Matrix<f32>) -> Vec<bool> {
        if self.kind == VadKind::Energy {
            return self.decide(logs);
        }
        // The mean over the filters hardly varies in steady noise, even if the noise has its energy in a few of them.
        let level = |row: &[f32]| f64::from(row[1..].iter().sum::<f32>()) / (row.len() - 1) as f64;
        self.decide_by_levels(logs.iter_rows().map(level).collect())
    }

    fn decide_by_levels(&self, levels: Vec<f64>) -> Vec<bool> {
        if !self.enabled || levels.is_empty() {
            return vec![true; levels.len()];
        }
        match self.kind {
            VadKind::Energy => self.vote(&levels, self.energy_bound(&levels)),
            VadKind::Adaptive => {
                let levels = smoothed(&levels);
                self.vote(&levels, self.adaptive_bound(&levels))
            }
        }
    }

    /// As in Kaldi's `compute-vad`.
    fn energy_bound(&self, levels: &[f64]) -> f64 {
        let total: f64 = levels.iter().sum();
        self.threshold + self.mean_scale * total / levels.len() as f64
    }

    fn adaptive_bound(&self, levels: &[f64]) -> f64 {
        let mut sorted = levels.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let quantile = |share: f64| sorted[(share * (sorted.len() - 1) as f64) as usize];
        let background = quantile(BACKGROUND_QUANTILE);
        let peak = quantile(PEAK_QUANTILE);
        background + LEAST_RISE.max(self.rise * (peak - background))
    }

    fn vote(&self, levels: &[f64], bound: f64) -> Vec<bool> {
        let count = levels.len();
        let mut loud_before = vec![0; count + 1];
        for (frame, &level) in levels.iter().enumerate() {
            loud_before[frame + 1] = loud_before[frame] + usize::from(level > bound);
        }
        let vote = |frame: usize| {
            let start = frame.saturating_sub(self.context);
            let end = (frame + self.context + 1).min(count);
            let loud = loud_before[end] - loud_before[start];
            // Kaldi compares in single precision. That decides ties, such as three votes of five at 0.6.
            loud as f32 >= (end - start) as f32 * self.proportion as f32
        };
        (0..count).map(vote).collect()
    }
}

fn smoothed(levels: &[f64]) -> Vec<f64> {
    let mean_around = |frame: usize| {
        let around = &levels[frame.saturating_sub(SMOOTHING)..(frame + SMOOTHING + 1).min(levels.len())];
        around.iter().sum::<f64>() / around.len() as f64
    };
    (0..levels.len()).map(mean_around).collect()
}
