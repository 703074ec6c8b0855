//! Probabilistic PCA in plain form. The labels (Q1) to (Q6) are those of `docs/models.md`.
//!
//! Supervectors are rows of P values, and embeddings rows of R.

use std::f64::consts::TAU;

use ivlab_math::linalg::{Cholesky, inverse};
use ivlab_math::{Covariances, Matrix};

use crate::Error;
use crate::plain::Statistics;

/// The loadings `V` (P × R) and the variance `σ²` of the noise.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// `V`
    pub loadings: Matrix<f64>,
    /// `σ²`
    pub noise: f64,
}

/// One utterance's MAP supervector, for a UBM with these weights and covariances.
pub fn supervector(
    weights: &[f64],
    covariances: &Covariances,
    utterance: &Statistics,
    relevance: f64,
) -> Result<Vec<f64>, Error> {
    let mut supervector = Vec::new();
    for (c, weight) in weights.iter().enumerate() {
        let whitener = Cholesky::new(&covariances.matrix(c))?.inverse_lower(); // K_c⁻¹, with Σ_c = K_c K_cᵀ
        // (Q1)  x_c = √π_c K_c⁻¹ F_c / (N_c + r)
        let scale = weight.sqrt() / (utterance.counts[c] + relevance);
        supervector.extend(whitener.dot(&utterance.first_order[c]).scaled(scale).into_vec());
    }
    Ok(supervector)
}

/// The E-step: each supervector's `E[w]` as a row, and the covariance that they share.
pub fn posteriors(model: &Model, supervectors: &Matrix<f64>) -> Result<(Matrix<f64>, Matrix<f64>), Error> {
    // (Q2)  M = VᵀV + σ² I
    let mut gram = model.loadings.transposed_dot(&model.loadings);
    gram.add_scaled(model.noise, &Matrix::identity(gram.rows()));
    // (Q3)  E[w] = M⁻¹ Vᵀx      Cov[w] = σ² M⁻¹
    let means = supervectors.dot(&model.loadings).dot(&inverse(&gram)?);
    Ok((means, inverse(&gram)?.scaled(model.noise)))
}

/// One iteration of EM, with minimum divergence.
pub fn update(model: &Model, supervectors: &Matrix<f64>) -> Result<Model, Error> {
    let utterances = supervectors.rows() as f64;
    let (means, covariance) = posteriors(model, supervectors)?;
    let mut moments = means.transposed_dot(&means); // A = sum_s E[wwᵀ], R × R
    moments.add_scaled(utterances, &covariance);
    let cross = supervectors.transposed_dot(&means); // B = sum_s x E[w]ᵀ, P × R

    // (Q4)  V = B A⁻¹ chol(A / n)
    let unscaled = cross.dot(&inverse(&moments)?);
    let loadings = unscaled.dot(&Cholesky::new(&moments.scaled(1.0 / utterances))?.lower());
    // (Q5)  σ² = (sum_s ‖x‖² − tr(BᵀB A⁻¹)) / (n P)
    let squares = supervectors.dot_transposed(supervectors).trace();
    let noise = (squares - cross.transposed_dot(&unscaled).trace()) / (utterances * supervectors.cols() as f64);
    Ok(Model { loadings, noise })
}

/// EM's objective: the mean log-likelihood of one value of a supervector. It forms a matrix of P × P.
pub fn objective(model: &Model, supervectors: &Matrix<f64>) -> Result<f64, Error> {
    // (Q6)  x ~ N(0, VVᵀ + σ² I)
    let mut covariance = model.loadings.dot_transposed(&model.loadings);
    covariance.add_scaled(model.noise, &Matrix::identity(covariance.rows()));
    let factor = Cholesky::new(&covariance)?;
    let distance = factor.solve_rows(supervectors).dot_transposed(supervectors).trace() / supervectors.rows() as f64;
    Ok(-0.5 * (TAU.ln() + (factor.log_determinant() + distance) / supervectors.cols() as f64))
}
