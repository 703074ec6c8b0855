//! The formulas of two-covariance PLDA, written as in `docs/models.md`.
//!
//! They are for reading and for testing. [`Model`](crate::Model) computes the same values much faster.
//!
//! The model is `x = m + y + ε`, with one `y ~ N(0, B)` for each speaker and one `ε ~ N(0, W)` for each vector.
//! A vector has d values.

use std::f64::consts::TAU;
use std::ops::Range;

use ivlab_math::Matrix;
use ivlab_math::linalg::{Cholesky, Eigen, inverse};
use ivlab_plda_core::{Posterior, Propagation, SpeakerCovariances};

use crate::Error;

/// The E-step: the posterior of one speaker's `y`, with mean `y_k` (d × 1) and covariance `C_k` (d × d).
///
/// `vectors` holds that speaker's vectors `x_ki` as rows (n_k × d).
///
/// # Errors
/// If `B` or `W` is singular.
///
/// # Panics
/// If the shapes do not agree.
pub fn e_step(model: &SpeakerCovariances, vectors: &Matrix<f64>) -> Result<Posterior, Error> {
    let count = vectors.rows() as f64; // n_k
    let sum = Matrix::column(&vectors.centered(&model.mean).sum_row()); // f_k = sum_i (x_ki − m)
    let between_precision = inverse(&model.between)?; // B⁻¹
    let within_precision = inverse(&model.within)?; // W⁻¹

    // C_k = (B⁻¹ + n_k W⁻¹)⁻¹
    let covariance = inverse(&between_precision.plus(&within_precision.scaled(count)))?;
    // y_k = C_k W⁻¹ f_k
    let mean = covariance.dot(&within_precision).dot(&sum);
    Ok(Posterior::new(mean, covariance))
}

/// The M-step: the next `B` and `W` (both d × d). The mean `m` (length d) stays as it is.
///
/// `speakers` holds each speaker's vectors (n_k × d), and `posteriors` holds what [`e_step`] gave for each speaker.
///
/// # Panics
/// If the shapes do not agree, or there is not one posterior for each speaker.
pub fn m_step(mean: &[f64], speakers: &[Matrix<f64>], posteriors: &[Posterior]) -> SpeakerCovariances {
    assert_eq!(speakers.len(), posteriors.len(), "one posterior for each speaker");
    let speaker_count = speakers.len() as f64; // K
    let vector_count = speakers.iter().map(Matrix::rows).sum::<usize>() as f64; // N

    let mut between = Matrix::zeros(mean.len(), mean.len());
    let mut within = Matrix::zeros(mean.len(), mean.len());
    for (vectors, posterior) in speakers.iter().zip(posteriors) {
        // B = sum_k (C_k + y_k y_kᵀ) / K
        let speaker_moment = posterior.covariance.plus(&posterior.mean.dot_transposed(&posterior.mean));
        between.add_scaled(1.0 / speaker_count, &speaker_moment);

        for centered in vectors.centered(mean).iter_rows() {
            // e_ki = x_ki − m − y_k
            let residual = Matrix::column(centered).minus(&posterior.mean);
            // W = sum_k sum_i (C_k + e_ki e_kiᵀ) / N
            let residual_moment = posterior.covariance.plus(&residual.dot_transposed(&residual));
            within.add_scaled(1.0 / vector_count, &residual_moment);
        }
    }
    SpeakerCovariances::new(mean.to_vec(), between, within)
}

/// The log-likelihood ratio of a test vector `x` (length d) against one speaker's n enrolment vectors (n × d), whose
/// mean is `x̄` (Ioffe, 2006). `B` may be singular. No vector is [rescaled](crate::Settings::rescale).
///
/// # Errors
/// If `W` is singular.
///
/// # Panics
/// If the shapes do not agree.
pub fn score(model: &SpeakerCovariances, enrollment: &Matrix<f64>, test: &[f64]) -> Result<f64, Error> {
    let count = enrollment.rows() as f64; // n
    let mean = Matrix::column(&model.mean); // m

    // VᵀBV = diag(ψ) and VᵀWV = I
    let Eigen { values: psi, vectors: basis, .. } = Eigen::joint(&model.between, &model.within)?;
    // ū = Vᵀ(x̄ − m)
    let enrolled = basis.transposed_dot(&Matrix::column(&enrollment.mean_row()).minus(&mean)).into_vec();
    // u = Vᵀ(x − m)
    let tested = basis.transposed_dot(&Matrix::column(test).minus(&mean)).into_vec();

    let mut llr = 0.0;
    for j in 0..psi.len() {
        // c_j = ψ_j / (n ψ_j + 1)
        let posterior_variance = psi[j] / (count * psi[j] + 1.0);
        // same_j = log N(u_j; n c_j ū_j, c_j + 1)
        let same = log_normal(tested[j], count * posterior_variance * enrolled[j], posterior_variance + 1.0);
        // different_j = log N(u_j; 0, ψ_j + 1)
        let different = log_normal(tested[j], 0.0, psi[j] + 1.0);
        // LLR = sum_j (same_j − different_j)
        llr += same - different;
    }
    Ok(llr)
}

/// The log-likelihood ratio when vector i has the within-speaker covariance `W + U_i` (Kenny and others, 2013; Cumani,
/// Plchot and Laface, 2014). With every `U_i` zero, it equals [`score`].
///
/// The rows of `vectors` are one speaker's n enrolment vectors, and then the test vector ((n + 1) × d). `uncertainties`
/// holds each row's `U_i` (d × d).
///
/// # Errors
/// If `W` or some `W + U_i` is not positive definite.
///
/// # Panics
/// If the shapes do not agree, or there is no vector.
pub fn score_uncertain(
    model: &SpeakerCovariances,
    propagation: Propagation,
    vectors: &Matrix<f64>,
    uncertainties: &[Matrix<f64>],
) -> Result<f64, Error> {
    assert_eq!(vectors.rows(), uncertainties.len(), "one covariance for each vector");
    let count = vectors.rows() - 1; // n
    let dim = model.mean.len(); // d
    let mean = Matrix::column(&model.mean); // m
    let identity = Matrix::identity(dim); // I

    // VᵀBV = diag(ψ) and VᵀWV = I
    let Eigen { values: psi, vectors: basis, .. } = Eigen::joint(&model.between, &model.within)?;
    // S = diag(√ψ)
    let deviations = Matrix::from_diagonal(&psi).map(|psi| psi.max(0.0).sqrt());

    let evidence = |rows: Range<usize>| -> Result<f64, Error> {
        let mut linear = Matrix::zeros(dim, 1);
        let mut precision = identity.clone();
        for i in rows {
            // u_i = Vᵀ(x_i − m)
            let coordinates = basis.transposed_dot(&Matrix::column(vectors.row(i)).minus(&mean));
            // N_i = I + VᵀU_iV
            let noise = identity.plus(&basis.transposed_dot(&uncertainties[i]).dot(&basis));
            let noise = match propagation {
                Propagation::Exact => noise,
                Propagation::Diagonal => Matrix::from_diagonal(&noise.diagonal()),
                _ => identity.clone(),
            };
            let weights = deviations.dot(&inverse(&noise)?);
            // a = sum_i S N_i⁻¹ u_i
            linear = linear.plus(&weights.dot(&coordinates));
            // P = I + sum_i S N_i⁻¹ S
            precision = precision.plus(&weights.dot(&deviations));
        }
        // E = ½ aᵀP⁻¹a − ½ log|P|
        let quadratic = linear.transposed_dot(&inverse(&precision)?).dot(&linear)[(0, 0)];
        Ok(0.5 * quadratic - 0.5 * Cholesky::new(&precision)?.log_determinant())
    };
    // LLR = E(enrolment and test) − E(enrolment) − E(test)
    Ok(evidence(0..count + 1)? - evidence(0..count)? - evidence(count..count + 1)?)
}

/// `log N(value; mean, variance)`
fn log_normal(value: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * ((TAU * variance).ln() + (value - mean).powi(2) / variance)
}
