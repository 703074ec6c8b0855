//! The model and its scores.

use ivlab_math::Matrix;
use ivlab_math::linalg::{Cholesky, LinalgError};
use ivlab_plda_core::{DiagonalForm, Enrollments, Propagation, ScoreFactors, SpeakerCovariances, UncertainVectors};

use crate::Error;

/// A two-covariance PLDA, held in the coordinates `u = Vᵀ(x − m)` where `W` is `I` and `B` is the diagonal `Ψ`.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) form: DiagonalForm,
    pub(crate) rescale: bool,
}

impl Model {
    /// The model with `u = transform·(x − mean)` and between-speaker variances `psi`, which is how Kaldi stores it.
    pub fn from_diagonal_form(
        mean: Vec<f64>,
        transform: Matrix<f64>,
        psi: Vec<f64>,
        rescale: bool,
    ) -> Result<Self, Error> {
        let dim = mean.len();
        let rows = transform.rows();
        let cols = transform.cols();
        if dim == 0 || rows != dim || cols != dim || psi.len() != dim {
            return Err(Error::InvalidModel(format!(
                "its mean has {dim} values, its transform is {rows} × {cols}, and psi has {} values",
                psi.len()
            )));
        }
        if !transform.is_finite() || !mean.iter().chain(&psi).all(|value| value.is_finite()) {
            return Err(Error::InvalidModel("it holds values that are infinite or NaN".to_owned()));
        }
        if psi.iter().any(|&variance| variance < 0.0) {
            return Err(Error::InvalidModel("a variance in psi is negative".to_owned()));
        }
        Ok(Self { form: DiagonalForm::new(mean, transform, psi), rescale })
    }

    /// The model with this `m`, `B` and `W`.
    pub fn from_covariances(covariances: &SpeakerCovariances, rescale: bool) -> Result<Self, Error> {
        Ok(Self { form: covariances.diagonal_form()?, rescale })
    }

    /// The length of an embedding, d.
    pub fn dim(&self) -> usize {
        self.form.mean.len()
    }

    /// `m`. Length d.
    pub fn mean(&self) -> &[f64] {
        &self.form.mean
    }

    /// `Vᵀ`. d × d.
    pub fn transform(&self) -> &Matrix<f64> {
        &self.form.transform
    }

    /// The diagonal of `Ψ`, which training leaves in descending order. Length d.
    pub fn psi(&self) -> &[f64] {
        &self.form.psi
    }

    /// Whether vectors are rescaled before scoring, as in Kaldi.
    pub fn rescale(&self) -> bool {
        self.rescale
    }

    /// `m`, `B` and `W` in the embeddings' own coordinates.
    pub fn covariances(&self) -> Result<SpeakerCovariances, Error> {
        let within = self.within_precision()?.inverse();
        // x = m + A·u, with A = V⁻ᵀ = W·V.
        let basis = within.dot_transposed(self.transform());
        let between = basis.dot(&Matrix::from_diagonal(self.psi())).dot_transposed(&basis);
        Ok(SpeakerCovariances::new(self.form.mean.clone(), between, within))
    }

    /// The factored `W⁻¹ = VVᵀ`.
    pub(crate) fn within_precision(&self) -> Result<Cholesky, Error> {
        Ok(Cholesky::new(&self.transform().transposed_dot(self.transform()))?)
    }

    /// Prepares the log-likelihood ratio of every enrolled speaker against every row of `test`.
    /// Without rescaling, it equals [`plain::score`](crate::plain::score).
    ///
    /// # Panics
    /// If the vectors do not have [`Model::dim`] values.
    pub fn prepare(&self, enrollments: &Enrollments, test: &Matrix<f64>) -> ScoreFactors {
        self.form.prepare_scaled(enrollments, test, |u, count| if self.rescale { self.scale(u, count) } else { 1.0 })
    }

    /// The log-likelihood ratio of each pair of a set of `enrolled` and a set of `tests`, whose vectors each have a
    /// covariance of their own. Without rescaling, it equals [`plain::score_uncertain`](crate::plain::score_uncertain).
    ///
    /// # Errors
    /// If one of those is no covariance.
    ///
    /// # Panics
    /// If the vectors or covariances do not have [`Model::dim`] dimensions, or a pair is out of range.
    pub fn score_uncertain(
        &self,
        propagation: Propagation,
        enrolled: &UncertainVectors<'_>,
        tests: &UncertainVectors<'_>,
        pairs: &[[u32; 2]],
    ) -> Result<Vec<f64>, LinalgError> {
        let scale = |u: &[f64], count| if self.rescale { self.scale(u, count) } else { 1.0 };
        self.form.score_uncertain(propagation, enrolled, tests, pairs, scale)
    }

    /// The factor that makes `Σ u²/(ψ + 1/n)` equal to d, its expected value for the mean of n vectors.
    fn scale(&self, u: &[f64], count: usize) -> f64 {
        let noise_variance = (count as f64).recip();
        let squared_length: f64 = u.iter().zip(self.psi()).map(|(u, psi)| u * u / (psi + noise_variance)).sum();
        if squared_length.is_normal() { (self.dim() as f64).sqrt() / squared_length.sqrt() } else { 1.0 }
    }
}
