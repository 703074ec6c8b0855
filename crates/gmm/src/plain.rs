//! The mixture's formulas in plain form: double precision, one frame and one component at a time.
//!
//! These functions are for reading, and for testing the fast code. The labels (G1) to (G14) are those of
//! `docs/models.md`. Frame `x_t` has D values, `c` is one of the C components, and vectors are columns.
//!
//! ```
//! use ivlab_gmm::{Ubm, plain};
//! use ivlab_math::{Covariances, Matrix};
//!
//! // Two Gaussians of unit variance, at −1 and 1, and one frame half way between them.
//! let means = Matrix::from_vec(2, 1, vec![-1.0, 1.0]);
//! let variances = Matrix::from_vec(2, 1, vec![1.0, 1.0]);
//! let ubm = Ubm::new(vec![0.5, 0.5], means, Covariances::diagonal(variances))?;
//! let frames = Matrix::from_vec(1, 1, vec![0.0]);
//!
//! let posteriors = plain::frame_posteriors(&ubm, &frames)?;
//! let statistics = plain::statistics(&ubm, &frames, &posteriors);
//! assert!((statistics.counts[0] - 0.5).abs() < 1e-12);
//! # Ok::<(), ivlab_gmm::Error>(())
//! ```

use std::f64::consts::TAU;

use ivlab_math::linalg::Cholesky;
use ivlab_math::{Covariances, Matrix, packed};

use crate::{Error, Ubm};

/// The logarithm of each component's weighted density at each frame. It fails if a covariance is singular.
///
/// `frames` is frames × D, and the result is frames × C.
///
/// # Panics
/// If a frame does not have D values.
pub fn log_densities(ubm: &Ubm, frames: &Matrix<f64>) -> Result<Matrix<f64>, Error> {
    let mut log_densities = Matrix::zeros(frames.rows(), ubm.components());
    for c in 0..ubm.components() {
        let covariance = Cholesky::new(&ubm.covariances().matrix(c)).map_err(|_| SINGULAR)?;
        let precision = covariance.inverse(); // Σ_c⁻¹, D × D
        let log_determinant = ubm.dim() as f64 * TAU.ln() + covariance.log_determinant(); // log|2π Σ_c|
        for t in 0..frames.rows() {
            let offset = difference(frames.row(t), ubm.means().row(c)); // x_t − μ_c, D × 1
            let distance = offset.transposed_dot(&precision).dot(&offset)[(0, 0)];
            // (G1)  ℓ_c(x_t) = log π_c − ½ log|2π Σ_c| − ½ (x_t − μ_c)ᵀ Σ_c⁻¹ (x_t − μ_c)
            log_densities[(t, c)] = ubm.weights()[c].ln() - 0.5 * log_determinant - 0.5 * distance;
        }
    }
    Ok(log_densities)
}

/// The log-likelihood of each frame under the whole mixture. It fails if a covariance is singular.
///
/// `frames` is frames × D, and the result has one value for each frame.
///
/// # Panics
/// If a frame does not have D values.
pub fn log_likelihoods(ubm: &Ubm, frames: &Matrix<f64>) -> Result<Vec<f64>, Error> {
    let log_densities = log_densities(ubm, frames)?;
    // (G2)  log p(x_t) = log sum_c exp ℓ_c(x_t)
    Ok(log_densities.iter_rows().map(log_sum_exp).collect())
}

/// The probability that each component produced each frame. It fails if a covariance is singular.
///
/// `frames` is frames × D. The result is frames × C, and each of its rows sums to 1.
///
/// # Panics
/// If a frame does not have D values.
pub fn frame_posteriors(ubm: &Ubm, frames: &Matrix<f64>) -> Result<Matrix<f64>, Error> {
    let log_densities = log_densities(ubm, frames)?;
    let log_likelihoods = log_likelihoods(ubm, frames)?;
    let mut posteriors = Matrix::zeros(frames.rows(), ubm.components());
    for t in 0..frames.rows() {
        for c in 0..ubm.components() {
            // (G3)  γ_c(x_t) = exp(ℓ_c(x_t) − log p(x_t))
            posteriors[(t, c)] = (log_densities[(t, c)] - log_likelihoods[t]).exp();
        }
    }
    Ok(posteriors)
}

/// Each frame's `len` best components by their diagonal covariances, the best first. The frame is then aligned as if
/// the mixture had no others.
///
/// # Panics
/// If a frame does not have D values.
pub fn shortlists(ubm: &Ubm, frames: &Matrix<f64>, len: usize) -> Result<Vec<Vec<usize>>, Error> {
    let mut shortlists = Vec::new();
    for log_densities in log_densities(&ubm.to_diagonal(), frames)?.iter_rows() {
        let mut components: Vec<usize> = (0..ubm.components()).collect();
        components.sort_by(|&a, &b| log_densities[b].total_cmp(&log_densities[a]));
        components.truncate(len);
        shortlists.push(components);
    }
    Ok(shortlists)
}

/// The Baum-Welch statistics of some frames. They are centred on the UBM's means, and not divided by the counts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// `N_c` for each component.
    pub counts: Vec<f64>,
    /// `F_c` for each component, D × 1.
    pub first_order: Vec<Matrix<f64>>,
    /// `S_c` for each component, D × D.
    pub second_order: Vec<Matrix<f64>>,
}

impl Statistics {
    /// The statistics of no frames, for C `components` and frames of D = `dim` values.
    pub fn zeros(components: usize, dim: usize) -> Self {
        Self {
            counts: vec![0.0; components],
            first_order: vec![Matrix::zeros(dim, 1); components],
            second_order: vec![Matrix::zeros(dim, dim); components],
        }
    }
}

/// The Baum-Welch statistics of `frames` (frames × D), given their [`frame_posteriors`] (frames × C).
///
/// # Panics
/// If the frames or the posteriors have another shape.
pub fn statistics(ubm: &Ubm, frames: &Matrix<f64>, posteriors: &Matrix<f64>) -> Statistics {
    assert_eq!(posteriors.rows(), frames.rows(), "each frame needs a row of posteriors");
    assert_eq!(posteriors.cols(), ubm.components(), "each component needs a column of posteriors");
    let mut sums = Statistics::zeros(ubm.components(), ubm.dim());
    for t in 0..frames.rows() {
        for c in 0..ubm.components() {
            let posterior = posteriors[(t, c)]; // γ_c(x_t)
            let offset = difference(frames.row(t), ubm.means().row(c)); // x_t − μ_c, D × 1

            // (G4)  N_c = sum_t γ_c(x_t)
            sums.counts[c] += posterior;
            // (G5)  F_c = sum_t γ_c(x_t) (x_t − μ_c)
            sums.first_order[c].add_scaled(posterior, &offset);
            // (G6)  S_c = sum_t γ_c(x_t) (x_t − μ_c) (x_t − μ_c)ᵀ
            sums.second_order[c].add_scaled(posterior, &offset.dot_transposed(&offset));
        }
    }
    sums
}

/// EM's M-step: the next UBM, from the [`statistics`] that `ubm` gave. A diagonal UBM stays diagonal.
///
/// It has no variance floor and no re-seeding, so it fails if a component has too few frames for a covariance.
///
/// # Panics
/// If the statistics belong to a mixture of another shape.
pub fn update(ubm: &Ubm, statistics: &Statistics) -> Result<Ubm, Error> {
    assert_eq!(statistics.counts.len(), ubm.components(), "each component needs its statistics");
    let mut components = Vec::new();
    for c in 0..ubm.components() {
        let count = statistics.counts[c];
        // (G7)  π'_c ∝ N_c
        let weight = count;
        // (G8)  μ'_c = μ_c + δ_c, where δ_c = F_c / N_c
        let shift = statistics.first_order[c].scaled(1.0 / count);
        let mut mean = column(ubm.means().row(c));
        mean.add_scaled(1.0, &shift);
        // (G9)  Σ'_c = S_c / N_c − δ_c δ_cᵀ
        let mut covariance = statistics.second_order[c].scaled(1.0 / count);
        covariance.add_scaled(-1.0, &shift.dot_transposed(&shift));
        components.push(Component { weight, mean, covariance });
    }
    if ubm.covariances().is_full() { full_mixture(&components) } else { diagonal_mixture(&components) }
}

/// MAP adaptation of the means, weights and variances to one speaker's [`statistics`], with the relevance factor
/// `r` (Reynolds, Quatieri and Dunn, 2000).
///
/// The result has diagonal covariances. It fails if there are no frames, or if a variance is not positive.
///
/// # Panics
/// If the statistics belong to a mixture of another shape.
pub fn map_adapt(ubm: &Ubm, statistics: &Statistics, relevance: f64) -> Result<Ubm, Error> {
    assert_eq!(statistics.counts.len(), ubm.components(), "each component needs its statistics");
    let total_count: f64 = statistics.counts.iter().sum(); // N
    let mut components = Vec::new();
    for c in 0..ubm.components() {
        let count = statistics.counts[c];
        // (G10)  α_c = N_c / (N_c + r)
        let alpha = count / (count + relevance);
        // (G11)  π'_c ∝ α_c N_c / N + (1 − α_c) π_c
        let weight = alpha * count / total_count + (1.0 - alpha) * ubm.weights()[c];
        // (G12)  μ'_c = μ_c + δ_c, where δ_c = F_c / (N_c + r)
        let shift = statistics.first_order[c].scaled(1.0 / (count + relevance));
        let mut mean = column(ubm.means().row(c));
        mean.add_scaled(1.0, &shift);
        // (G13)  Σ'_c = S_c / (N_c + r) + (1 − α_c) Σ_c − δ_c δ_cᵀ
        let mut covariance = statistics.second_order[c].scaled(1.0 / (count + relevance));
        covariance.add_scaled(1.0 - alpha, &ubm.covariances().matrix(c));
        covariance.add_scaled(-1.0, &shift.dot_transposed(&shift));
        components.push(Component { weight, mean, covariance });
    }
    diagonal_mixture(&components)
}

/// The GMM-UBM score of test `frames` (frames × D), from all components. It is 0 without frames, and fails if a
/// covariance is singular.
///
/// # Panics
/// If the two mixtures and the frames do not have the same D.
pub fn gmm_ubm_score(speaker: &Ubm, ubm: &Ubm, frames: &Matrix<f64>) -> Result<f64, Error> {
    let under_speaker: f64 = log_likelihoods(speaker, frames)?.iter().sum();
    let under_ubm: f64 = log_likelihoods(ubm, frames)?.iter().sum();
    // (G14)  score = mean_t (log p(x_t | speaker) − log p(x_t | UBM))
    Ok((under_speaker - under_ubm) / frames.rows().max(1) as f64)
}

/// Pruning: drops the `posteriors` (frames × C) that are below `min_posterior`, and scales each row to sum to 1
/// again. A frame's largest posterior always stays.
pub fn prune(posteriors: &Matrix<f64>, min_posterior: f64) -> Matrix<f64> {
    let mut pruned = posteriors.clone();
    for row in pruned.iter_rows_mut() {
        let threshold = min_posterior.min(largest(row));
        let kept: f64 = row.iter().filter(|&&posterior| posterior >= threshold).sum();
        for posterior in row {
            *posterior = if *posterior < threshold { 0.0 } else { *posterior / kept };
        }
    }
    pruned
}

const SINGULAR: Error = Error::Malformed("a covariance is not positive definite");

fn column(values: &[f64]) -> Matrix<f64> {
    Matrix::from_vec(values.len(), 1, values.to_vec())
}

/// `left − right`, as a column.
fn difference(left: &[f64], right: &[f64]) -> Matrix<f64> {
    let mut difference = column(left);
    difference.add_scaled(-1.0, &column(right));
    difference
}

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// `log sum exp`. The largest value is taken out first, so that the sum cannot round to zero.
fn log_sum_exp(values: &[f64]) -> f64 {
    let largest = largest(values);
    let sum: f64 = values.iter().map(|value| (value - largest).exp()).sum();
    largest + sum.ln()
}

/// One Gaussian of a new mixture. The weights need not sum to 1 yet.
struct Component {
    weight: f64,
    mean: Matrix<f64>,
    covariance: Matrix<f64>,
}

fn diagonal_mixture(components: &[Component]) -> Result<Ubm, Error> {
    let dim = components[0].mean.rows();
    let variances = Matrix::from_rows(dim, components.iter().map(|component| component.covariance.diagonal()));
    mixture(components, Covariances::diagonal(variances))
}

fn full_mixture(components: &[Component]) -> Result<Ubm, Error> {
    let mut covariances = Covariances::zeros(components.len(), components[0].mean.rows(), true);
    for (c, component) in components.iter().enumerate() {
        packed::pack(&component.covariance, covariances.row_mut(c));
    }
    mixture(components, covariances)
}

fn mixture(components: &[Component], covariances: Covariances) -> Result<Ubm, Error> {
    let total: f64 = components.iter().map(|component| component.weight).sum();
    let weights = components.iter().map(|component| component.weight / total).collect();
    let means = Matrix::from_rows(covariances.dim(), components.iter().map(|component| component.mean.as_slice()));
    Ubm::new(weights, means, covariances)
}
