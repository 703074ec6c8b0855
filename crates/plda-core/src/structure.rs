//! Constraints on the form of a covariance.

use ivlab_math::Matrix;
use serde::{Deserialize, Serialize};

/// Which entries of a covariance are learnt. The fewer they are, the fewer speakers it needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Structure {
    /// All of them.
    #[default]
    Full,
    /// One variance for each dimension.
    Diagonal,
    /// One variance for all dimensions.
    Spherical,
}

impl Structure {
    /// Whether it constrains nothing.
    pub fn is_full(&self) -> bool {
        *self == Self::Full
    }

    /// The covariance of this form under which data with the given covariance are most likely.
    pub fn impose(self, covariance: &Matrix<f64>) -> Matrix<f64> {
        let dim = covariance.rows();
        match self {
            Self::Full => covariance.clone(),
            Self::Diagonal => Matrix::from_diagonal(&covariance.diagonal()),
            Self::Spherical => Matrix::identity(dim).scaled(covariance.trace() / dim as f64),
        }
    }
}
