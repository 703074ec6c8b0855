//! VBx's iterations. An iteration takes time in proportion to windows × speakers.
//!
//! The plain forms are in [`plain`].

use std::f64::consts::TAU;

use ivlab_math::Matrix;

use crate::Settings;
use crate::plain::{self, Paths, Voice};

/// A speaker whose prior falls below this has no windows, and is dropped.
const FADED: f64 = 1e-9;
/// The iterations end when one raises the bound by less.
const LEAST_GAIN: f64 = 1e-4;

/// The windows of one recording under a PLDA.
#[derive(Clone, Copy, Debug)]
pub struct Vbx<'a> {
    windows: &'a Matrix<f64>,
    psi: &'a [f64],
    settings: &'a Settings,
}

/// Where VBx has ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// γ, for the speakers who have not faded. T × S.
    pub responsibilities: Matrix<f64>,
    /// The variational bound in each iteration.
    pub bounds: Vec<f64>,
}

impl Fit {
    /// Each window's most probable speaker.
    pub fn labels(&self) -> Vec<usize> {
        let best = |row: &[f64]| (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        self.responsibilities.iter_rows().map(best).collect()
    }
}

impl<'a> Vbx<'a> {
    /// `windows` (T × d) are in coordinates where the within-speaker covariance is I, and the between-speaker one is
    /// `diag(psi)`. The `settings` should have passed [`Settings::validate`].
    ///
    /// # Panics
    /// Unless `psi` has d values.
    pub fn new(windows: &'a Matrix<f64>, psi: &'a [f64], settings: &'a Settings) -> Self {
        assert_eq!(windows.cols(), psi.len(), "each direction needs a between-speaker variance");
        Self { windows, psi, settings }
    }

    /// Iterates from a first label for each window. The labels count from 0.
    ///
    /// # Panics
    /// Unless there is one for each.
    pub fn fit(&self, labels: &[usize]) -> Fit {
        let settings = self.settings;
        let speakers = labels.iter().max().map_or(0, |last| last + 1);
        let odds = settings.smoothing.exp();
        let start = |t: usize, s: usize| (if labels[t] == s { odds } else { 1.0 }) / (odds + (speakers - 1) as f64);
        let mut fit = Fit { responsibilities: Matrix::from_fn(labels.len(), speakers, start), bounds: Vec::new() };
        if labels.is_empty() {
            return fit;
        }
        let mut priors = vec![1.0 / speakers as f64; speakers];
        let squares: f64 = self.windows.as_slice().iter().map(|u| u * u + TAU.ln()).sum();

        for _ in 0..settings.iterations {
            let voices = plain::voices(self.windows, self.psi, &fit.responsibilities, settings);
            let mut paths = forward_backward(self.log_emissions(&voices), &priors, settings.loop_probability);
            paths.log_likelihood -= 0.5 * settings.fa * squares;
            let bound = plain::bound(&paths, &voices, settings);
            let has_converged = fit.bounds.last().is_some_and(|last| bound - last < LEAST_GAIN);
            fit.bounds.push(bound);

            priors = plain::priors(&paths);
            let kept: Vec<usize> = (0..priors.len()).filter(|&s| priors[s] > FADED).collect();
            priors = kept.iter().map(|&s| priors[s]).collect();
            fit.responsibilities =
                Matrix::from_fn(labels.len(), kept.len(), |t, s| paths.responsibilities[(t, kept[s])]);
            if has_converged {
                break;
            }
        }
        fit
    }

    /// `log p(u_t | s)`, without the terms that are the same for all speakers.
    fn log_emissions(&self, voices: &[Voice]) -> Matrix<f64> {
        let fa = self.settings.fa;
        let centers = Matrix::from_fn(voices.len(), self.psi.len(), |s, i| fa * self.psi[i].sqrt() * voices[s].mean[i]);
        let penalty = |voice: &Voice| {
            let moments = voice.mean.iter().zip(&voice.variances).map(|(mean, variance)| mean * mean + variance);
            0.5 * fa * moments.zip(self.psi).map(|(moment, psi)| moment * psi).sum::<f64>()
        };
        self.windows.dot_transposed(&centers).centered(&voices.iter().map(penalty).collect::<Vec<_>>())
    }
}

/// A step either keeps its speaker or draws one, whoever spoke before. So it needs no sum over pairs of speakers.
/// Each step's probabilities are scaled to sum to 1, which takes the place of logarithms.
fn forward_backward(log_emissions: Matrix<f64>, priors: &[f64], loop_probability: f64) -> Paths {
    let windows = log_emissions.rows();
    let speakers = priors.len();
    let draw: Vec<f64> = priors.iter().map(|prior| (1.0 - loop_probability) * prior).collect();
    let mut emissions = log_emissions;
    let mut forward = Matrix::zeros(windows, speakers);
    let mut log_likelihood = 0.0;

    let mut expected = priors.to_vec();
    for (emissions, forward) in emissions.iter_rows_mut().zip(forward.iter_rows_mut()) {
        let largest = emissions.iter().copied().fold(f64::MIN, f64::max);
        let mut scale = 0.0;
        for (emission, expected) in emissions.iter_mut().zip(&expected) {
            *emission = (*emission - largest).exp();
            scale += *emission * expected;
        }
        for s in 0..speakers {
            emissions[s] /= scale;
            forward[s] = emissions[s] * expected[s];
            expected[s] = loop_probability * forward[s] + draw[s];
        }
        log_likelihood += largest + scale.ln();
    }

    let mut responsibilities = forward;
    let mut draws = vec![0.0; speakers];
    let mut backward = vec![1.0; speakers];
    for t in (0..windows).rev() {
        let mut after_a_draw = 0.0;
        for s in 0..speakers {
            responsibilities[(t, s)] *= backward[s];
            backward[s] *= emissions[(t, s)];
            after_a_draw += draw[s] * backward[s];
            draws[s] += if t == 0 { responsibilities[(t, s)] } else { draw[s] * backward[s] };
        }
        for backward in &mut backward {
            *backward = loop_probability * *backward + after_a_draw;
        }
    }
    Paths { responsibilities, draws, log_likelihood }
}
