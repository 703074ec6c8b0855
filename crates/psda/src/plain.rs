//! The formulas of PSDA, as the paper has them. All vectors have length 1.
//!
//! There are N training vectors of K speakers. `f_k` is the sum of speaker k's vectors.

use std::f64::consts::TAU;

use ivlab_math::Matrix;

use crate::Model;

/// The log-likelihood ratio of one speaker against two. Both sides are sums of vectors, `e` and `t`.
///
/// `log C(‖bμ + we‖) + log C(‖bμ + wt‖) − log C(‖bμ + we + wt‖) − log C(b)`
pub fn score(model: &Model, enrolled: &[f64], tested: &[f64]) -> f64 {
    let log_c = |sum: &[f64]| model.sphere().log_normalizer(length(&posterior_parameter(model, sum)));
    let both: Vec<f64> = enrolled.iter().zip(tested).map(|(e, t)| e + t).collect();
    log_c(enrolled) + log_c(tested) - log_c(&both) - model.sphere().log_normalizer(model.between())
}

/// `a = bμ + w·f`. Given vectors whose sum is `f`, their speaker's direction is `VMF(a / ‖a‖, ‖a‖)`.
pub fn posterior_parameter(model: &Model, sum: &[f64]) -> Vec<f64> {
    let direction = model.direction().iter();
    direction.zip(sum).map(|(mu, f)| model.between() * mu + model.within() * f).collect()
}

/// The E-step: `E[z_k] = ρ(‖a_k‖)·a_k / ‖a_k‖` for each row `f_k` of `sums`. K × d.
pub fn e_step(model: &Model, sums: &Matrix<f64>) -> Matrix<f64> {
    let mut expected = Matrix::with_room(sums.rows(), sums.cols());
    for sum in sums.iter_rows() {
        let parameter = posterior_parameter(model, sum);
        let mean_length = model.sphere().mean_length(length(&parameter));
        expected.push_row(&with_length(&parameter, mean_length));
    }
    expected
}

/// The M-step. With `z̄` as the mean of the `E[z_k]`: `μ = z̄ / ‖z̄‖`, `b = ρ⁻¹(‖z̄‖)` and `w = ρ⁻¹(Σ f_kᵀE[z_k] / N)`.
pub fn m_step(model: &mut Model, sums: &Matrix<f64>, expected: &Matrix<f64>, vectors: usize) {
    let sphere = model.sphere();
    let mean = expected.mean_row();
    // Without a mean direction, b is 0 and any μ will do.
    if length(&mean) > 0.0 {
        model.direction = with_length(&mean, 1.0);
    }
    model.between = sphere.concentration_for(length(&mean));
    model.within = sphere.concentration_for(dot(sums.as_slice(), expected.as_slice()) / vectors as f64);
}

/// The log-likelihood per vector: `log C(w) − (d/2)·log 2π + Σ_k (log C(b) − log C(‖a_k‖)) / N`.
pub fn objective(model: &Model, sums: &Matrix<f64>, vectors: usize) -> f64 {
    let log_c = |concentration| model.sphere().log_normalizer(concentration);
    let mut of_speakers = 0.0;
    for sum in sums.iter_rows() {
        of_speakers += log_c(model.between()) - log_c(length(&posterior_parameter(model, sum)));
    }
    log_c(model.within()) - 0.5 * model.dim() as f64 * TAU.ln() + of_speakers / vectors as f64
}

pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

pub(crate) fn length(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// A zero vector stays zero.
pub(crate) fn with_length(vector: &[f64], wanted: f64) -> Vec<f64> {
    let present = length(vector);
    let scale = if present > 0.0 { wanted / present } else { 0.0 };
    vector.iter().map(|value| scale * value).collect()
}
