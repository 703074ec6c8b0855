//! One iteration of VBx in plain form. The labels (D1) to (D9) are those of `docs/models.md`.
//!
//! Each of T windows has a vector `u_t` of d values, in the coordinates of a PLDA whose within-speaker covariance is I and
//! whose between-speaker covariance is `diag(Ψ)`. Each of S speakers is a state of a hidden Markov model.

use std::f64::consts::TAU;

use ivlab_math::Matrix;

use crate::Settings;

/// The posterior of one speaker's voice.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Voice {
    /// `α_s`
    pub mean: Vec<f64>,
    /// The diagonal of `Λ_s`.
    pub variances: Vec<f64>,
}

/// Each speaker's voice, given the `windows` (T × d) and the `responsibilities` γ (T × S).
pub fn voices(windows: &Matrix<f64>, psi: &[f64], responsibilities: &Matrix<f64>, settings: &Settings) -> Vec<Voice> {
    let weight = settings.fa / settings.fb;
    let sums = responsibilities.transposed_dot(windows); // sum_t γ_ts u_t
    let mut voices = Vec::new();
    for (count, sum) in responsibilities.sum_row().into_iter().zip(sums.iter_rows()) {
        // (D1)  Λ_s = (I + (Fa/Fb) Ψ sum_t γ_ts)⁻¹
        let variances: Vec<f64> = psi.iter().map(|psi| 1.0 / (1.0 + weight * psi * count)).collect();
        // (D2)  α_s = (Fa/Fb) Λ_s Ψ^½ sum_t γ_ts u_t
        let mean = (0..psi.len()).map(|i| weight * variances[i] * psi[i].sqrt() * sum[i]).collect();
        voices.push(Voice { mean, variances });
    }
    voices
}

/// `log p(u_t | s)`. T × S.
pub fn log_emissions(windows: &Matrix<f64>, psi: &[f64], voices: &[Voice], settings: &Settings) -> Matrix<f64> {
    Matrix::from_fn(windows.rows(), voices.len(), |t, s| {
        let Voice { mean, variances } = &voices[s];
        let mut total = 0.0;
        for (i, u) in windows.row(t).iter().enumerate() {
            // (D3)  log p(u_t | s) = Fa (log N(u_t; Ψ^½ α_s, I) − ½ tr(Ψ Λ_s))
            total -= 0.5 * (TAU.ln() + (u - psi[i].sqrt() * mean[i]).powi(2) + psi[i] * variances[i]);
        }
        settings.fa * total
    })
}

/// What forward-backward finds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Paths {
    /// `γ_ts`, the probability that window t has speaker s. T × S.
    pub responsibilities: Matrix<f64>,
    /// How often each speaker is expected to be drawn from π. The first window is always a draw.
    pub draws: Vec<f64>,
    /// `log p(u_1, …, u_T)`
    pub log_likelihood: f64,
}

/// Sums over all sequences of speakers, in logarithms. There must be at least one window.
pub fn forward_backward(log_emissions: &Matrix<f64>, priors: &[f64], loop_probability: f64) -> Paths {
    let windows = log_emissions.rows();
    let speakers = priors.len();
    let draw = |s: usize| (1.0 - loop_probability) * priors[s];
    // (D4)  p(s | r) = P_loop [s = r] + (1 − P_loop) π_s
    let log_step = |r: usize, s: usize| (if r == s { loop_probability + draw(s) } else { draw(s) }).ln();

    let mut forward = Matrix::zeros(windows, speakers); // log p(u_1, …, u_t, and s at t)
    for t in 0..windows {
        for s in 0..speakers {
            let before =
                if t == 0 { priors[s].ln() } else { log_sum(speakers, |r| forward[(t - 1, r)] + log_step(r, s)) };
            forward[(t, s)] = before + log_emissions[(t, s)];
        }
    }
    let mut backward = Matrix::zeros(windows, speakers); // log p(u_t+1, …, u_T | r at t)
    for t in (0..windows - 1).rev() {
        for r in 0..speakers {
            backward[(t, r)] = log_sum(speakers, |s| log_step(r, s) + log_emissions[(t + 1, s)] + backward[(t + 1, s)]);
        }
    }
    let log_likelihood = log_sum(speakers, |s| forward[(windows - 1, s)]);
    // (D5)  γ_ts = p(s at t | u_1, …, u_T)
    let responsibilities =
        Matrix::from_fn(windows, speakers, |t, s| (forward[(t, s)] + backward[(t, s)] - log_likelihood).exp());

    let mut draws = responsibilities.row(0).to_vec();
    for t in 1..windows {
        let before = log_sum(speakers, |r| forward[(t - 1, r)]);
        for s in 0..speakers {
            draws[s] += draw(s) * (before + log_emissions[(t, s)] + backward[(t, s)] - log_likelihood).exp();
        }
    }
    Paths { responsibilities, draws, log_likelihood }
}

/// The next π. A speaker who is not needed is seldom drawn, and so fades.
pub fn priors(paths: &Paths) -> Vec<f64> {
    // (D6)  π_s ∝ the expected number of draws of s
    let total: f64 = paths.draws.iter().sum();
    paths.draws.iter().map(|draws| draws / total).collect()
}

/// The variational bound, which no iteration lowers.
pub fn bound(paths: &Paths, voices: &[Voice], settings: &Settings) -> f64 {
    // (D7)  bound = log p(u_1, …, u_T) + (Fb/2) sum_s (log|Λ_s| − tr(Λ_s) − α_sᵀα_s + d)
    let mut total = 0.0;
    for Voice { mean, variances } in voices {
        for (mean, variance) in mean.iter().zip(variances) {
            total += variance.ln() - variance - mean * mean + 1.0;
        }
    }
    paths.log_likelihood + 0.5 * settings.fb * total
}

/// What one speaker adds to the bound, if `count` windows whose vectors have this `sum` are surely theirs. The terms
/// that do not depend on who has which window are left out, and so are the transitions.
pub fn speaker_term(count: f64, sum: &[f64], psi: &[f64], settings: &Settings) -> f64 {
    let weight = settings.fa / settings.fb;
    let mut total = 0.0;
    for (sum, psi) in sum.iter().zip(psi) {
        // (D8)  term_s = (Fb/2) (α_sᵀ Λ_s⁻¹ α_s + log|Λ_s|)
        let precision = 1.0 + weight * psi * count;
        total += psi * (weight * sum).powi(2) / precision - precision.ln();
    }
    0.5 * settings.fb * total
}

/// What the bound gains if two clusters have one speaker. Each is the count of its windows and the sum of their vectors.
pub fn merging_gain(clusters: [(f64, &[f64]); 2], psi: &[f64], settings: &Settings) -> f64 {
    let limit = settings.saturation.map_or(f64::INFINITY, |seconds| seconds / settings.shift);
    let mut gain = 0.0;
    let mut joint_count = 0.0;
    let mut joint_sum = vec![0.0; psi.len()];
    for (count, sum) in clusters {
        // (D9)  a cluster of n windows counts as n / (1 + n/n_max) windows with the same mean
        let share = 1.0 / (1.0 + count / limit);
        let sum: Vec<f64> = sum.iter().map(|value| share * value).collect();
        gain -= speaker_term(share * count, &sum, psi, settings);
        joint_count += share * count;
        joint_sum.iter_mut().zip(sum).for_each(|(total, value)| *total += value);
    }
    gain + speaker_term(joint_count, &joint_sum, psi, settings)
}

/// `log sum_i exp(term(i))`, without overflow.
fn log_sum(terms: usize, term: impl Fn(usize) -> f64) -> f64 {
    let largest = (0..terms).map(&term).fold(f64::MIN, f64::max);
    largest + (0..terms).map(|i| (term(i) - largest).exp()).sum::<f64>().ln()
}
