//! The score of heavy-tailed PLDA, as the papers have it. `P = Σ⁻¹` and `H = ΦᵀPΦ`, and each vector is less `m`.

use ivlab_math::Matrix;
use ivlab_math::linalg::{Cholesky, LinalgError, inverse};

use crate::Model;

/// `E(enrolment and test) − E(enrolment) − E(test)`. Each side has one vector in each row.
pub fn score(model: &Model, enrolled: &Matrix<f64>, tested: &Matrix<f64>) -> Result<f64, LinalgError> {
    let mut both = enrolled.clone();
    both.append(tested);
    Ok(evidence(model, &both)? - evidence(model, enrolled)? - evidence(model, tested)?)
}

/// The expected scale of each row: `β = (ν + d − r) / (ν + xᵀGx)`, where `G = P − PΦH⁻¹ΦᵀP` sees only the part of `x`
/// that no speaker can explain.
pub fn scales(model: &Model, vectors: &Matrix<f64>) -> Result<Vec<f64>, LinalgError> {
    let precision = inverse(model.residual())?; // P, d × d
    let projection = model.speaker_factors().transposed_dot(&precision); // ΦᵀP, r × d
    let speaker_precision = projection.dot(model.speaker_factors()); // H, r × r
    let outside = precision.minus(&projection.transposed_dot(&inverse(&speaker_precision)?).dot(&projection)); // G

    let mut scales = Vec::new();
    for vector in vectors.centered(model.mean()).iter_rows() {
        let x = Matrix::column(vector);
        let distance = x.transposed_dot(&outside).dot(&x).trace();
        scales.push((model.nu() + (model.dim() - model.rank()) as f64) / (model.nu() + distance));
    }
    Ok(scales)
}

/// `E = ½ aᵀK⁻¹a − ½ log|K|` of vectors that have one speaker, with `a = Σ β_i ΦᵀPx_i` and `K = I + (Σ β_i)·H`.
pub fn evidence(model: &Model, vectors: &Matrix<f64>) -> Result<f64, LinalgError> {
    let projection = model.speaker_factors().transposed_dot(&inverse(model.residual())?); // ΦᵀP, r × d
    let speaker_precision = projection.dot(model.speaker_factors()); // H, r × r
    let scales = scales(model, vectors)?;

    let weighted_sum = vectors.centered(model.mean()).transposed_dot(&Matrix::column(&scales)); // d × 1
    let linear = projection.dot(&weighted_sum); // a, r × 1
    let posterior_precision = Matrix::identity(model.rank()).plus(&speaker_precision.scaled(scales.iter().sum())); // K
    let factored = Cholesky::new(&posterior_precision)?;
    Ok(0.5 * linear.transposed_dot(&factored.inverse()).dot(&linear).trace() - 0.5 * factored.log_determinant())
}
