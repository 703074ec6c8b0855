//! The fast score for vectors that each have a covariance `U` of their own, on top of `W`.
//! `ivlab_plda_two_cov::plain::score_uncertain` is the same score in plain form.
//!
//! A set of one speaker's recordings is reduced to a vector `a` and a precision `P`, which are sums over its recordings.
//! The set's evidence is `E = ½ aᵀP⁻¹a − ½ log|P|`, and a trial's score is `E(both sides) − E(enrolment) − E(test)`.

mod diagonal;
mod exact;
mod side;

use std::ops::Range;

use ivlab_math::Matrix;
use ivlab_math::linalg::LinalgError;
use serde::{Deserialize, Serialize};

pub use self::exact::EXACT_BYTES_PER_ROUND;
use self::side::{Side, SpeakerSpace};
use crate::DiagonalForm;

/// How much of each vector's own covariance `U` a PLDA takes into account when it scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Propagation {
    /// Nothing: all vectors have the within-speaker covariance `W`.
    #[default]
    None,
    /// The diagonal of `U` in the PLDA's own coordinates. A trial's cost is linear in the dimension.
    Diagonal,
    /// All of `U`. A trial's cost is cubic in the dimension.
    Exact,
}

impl Propagation {
    /// Whether `U` is ignored.
    pub fn is_none(&self) -> bool {
        *self == Self::None
    }
}

/// A covariance that is formed when it is needed. Those of all recordings would take too much memory.
pub trait Covariance: Sync {
    /// The symmetric matrix. d × d.
    fn to_covariance(&self) -> Matrix<f64>;
}

impl Covariance for Matrix<f64> {
    fn to_covariance(&self) -> Matrix<f64> {
        self.clone()
    }
}

/// One side of some trials: vectors with their covariances, in sets that each have one speaker.
pub struct UncertainVectors<'a> {
    vectors: &'a Matrix<f64>,
    covariances: Vec<Option<&'a dyn Covariance>>,
    sets: Vec<Range<usize>>,
}

impl<'a> UncertainVectors<'a> {
    /// Each row of `vectors` is a set of its own. A covariance of `None` counts as zero.
    ///
    /// # Panics
    /// Unless `covariances` has one entry for each row.
    pub fn new<C: Covariance>(vectors: &'a Matrix<f64>, covariances: &'a [Option<C>]) -> Self {
        assert_eq!(vectors.rows(), covariances.len(), "one covariance, or none, for each vector");
        let covariances = covariances.iter().map(|covariance| Some(covariance.as_ref()? as &dyn Covariance)).collect();
        let sets = (0..vectors.rows()).map(|row| row..row + 1).collect();
        Self { vectors, covariances, sets }
    }

    /// The same vectors, with a set for each range of rows. A set is a speaker's enrolment recordings.
    ///
    /// # Panics
    /// If a range is empty, or goes past the last row.
    pub fn grouped(self, sets: &[Range<usize>]) -> Self {
        let is_valid = |rows: &Range<usize>| !rows.is_empty() && rows.end <= self.vectors.rows();
        assert!(sets.iter().all(is_valid), "each set needs some of the vectors");
        Self { sets: sets.to_vec(), ..self }
    }
}

impl DiagonalForm {
    /// The log-likelihood ratio of each pair of a set of `enrolled` and a set of `tests`.
    ///
    /// A set's coordinates are first multiplied by `scale(ū, count)`, and its covariances by the square of that.
    /// The form must have all d directions. One in which speakers do not differ still counts, because its noise is
    /// correlated with the noise in the other directions.
    ///
    /// # Errors
    /// If a covariance is not finite, or is so far from positive that `W + U` is no covariance.
    ///
    /// # Panics
    /// If the shapes do not agree, or a pair is out of range.
    pub fn score_uncertain(
        &self,
        propagation: Propagation,
        enrolled: &UncertainVectors<'_>,
        tests: &UncertainVectors<'_>,
        pairs: &[[u32; 2]],
        scale: impl Fn(&[f64], usize) -> f64,
    ) -> Result<Vec<f64>, LinalgError> {
        assert_eq!(self.psi.len(), self.mean.len(), "the form must have all directions");
        let space = SpeakerSpace::new(self);
        if space.rank() == 0 {
            return Ok(vec![0.0; pairs.len()]);
        }
        let enrolled = Side::new(self, enrolled, propagation, &scale);
        let tests = Side::new(self, tests, propagation, &scale);
        match propagation {
            Propagation::None | Propagation::Diagonal => diagonal::score(&space, &enrolled, &tests, pairs),
            Propagation::Exact => exact::score(&space, &enrolled, &tests, pairs, EXACT_BYTES_PER_ROUND),
        }
    }
}
