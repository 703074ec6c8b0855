//! The fast score of every Gaussian PLDA. `ivlab_plda_two_cov::plain::score` is the same score in plain form.

use ivlab_math::Matrix;
use rayon::prelude::*;

use crate::{Enrollments, ScoreFactors};

/// The rows in one product. It is fixed, so the result does not depend on the number of threads.
const BLOCK_ROWS: usize = 256;

/// A direction whose between-speaker variance is below this adds only rounding error to a score.
pub(crate) const NEGLIGIBLE_PSI: f64 = 1e-12;

/// A PLDA in the coordinates `u = transform·(x − mean)`, where the within-speaker covariance is `I` and the
/// between-speaker covariance is `diag(psi)`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DiagonalForm {
    /// `m`. Length d.
    pub mean: Vec<f64>,
    /// `Vᵀ`. One row of length d for each value of `psi`.
    pub transform: Matrix<f64>,
    /// The diagonal of `Ψ`. No value is negative.
    pub psi: Vec<f64>,
}

/// The log-likelihood ratio against `n` enrolment vectors of mean `ū` is, summed over directions,
/// `cross·ū·u + enroll·ū² + test·u²`, plus `constant`.
struct Coefficients {
    cross: Vec<f64>,
    enroll: Vec<f64>,
    test: Vec<f64>,
    constant: f64,
}

impl Coefficients {
    /// Expands `log N(u; gain·ū, same) − log N(u; 0, different)`, where `same` and `different` are the variances of `u`
    /// for the same speaker and for a different one.
    fn new(psi: &[f64], count: usize) -> Self {
        let mut terms = Self { cross: Vec::new(), enroll: Vec::new(), test: Vec::new(), constant: 0.0 };
        for &psi in psi {
            let posterior_variance = psi / (count as f64 * psi + 1.0);
            let gain = count as f64 * posterior_variance;
            let same = posterior_variance + 1.0;
            let different = psi + 1.0;
            terms.cross.push(gain / same);
            terms.enroll.push(-0.5 * gain * gain / same);
            terms.test.push(0.5 * (different.recip() - same.recip()));
            terms.constant += 0.5 * (different / same).ln();
        }
        terms
    }
}

fn weighted_squares(weights: &[f64], values: &[f64]) -> f64 {
    weights.iter().zip(values).map(|(weight, value)| weight * value * value).sum()
}

impl DiagonalForm {
    /// A model with the given parts.
    ///
    /// # Panics
    /// If their shapes do not agree.
    pub fn new(mean: Vec<f64>, transform: Matrix<f64>, psi: Vec<f64>) -> Self {
        assert_eq!((transform.rows(), transform.cols()), (psi.len(), mean.len()), "the transform maps x to u");
        Self { mean, transform, psi }
    }

    /// The first `rank` directions alone.
    pub fn leading(&self, rank: usize) -> Self {
        Self::new(self.mean.clone(), self.transform.select_rows(0..rank), self.psi[..rank].to_vec())
    }

    /// The coordinates `u` of each row.
    pub fn project(&self, vectors: &Matrix<f64>) -> Matrix<f64> {
        let mut coordinates = Matrix::zeros(vectors.rows(), self.psi.len());
        self.fill_rows(&mut coordinates, vectors, |_, u, row| row.copy_from_slice(u));
        coordinates
    }

    /// Prepares log-likelihood ratios, exact for any number of enrolment vectors.
    ///
    /// With r positive values in `psi` and c distinct enrolment counts, the factors have r + 1 + min(c, r) columns.
    ///
    /// # Panics
    /// If the vectors are not as long as `mean`.
    pub fn prepare(&self, enrollments: &Enrollments, test: &Matrix<f64>) -> ScoreFactors {
        self.prepare_scaled(enrollments, test, |_, _| 1.0)
    }

    /// Like [`DiagonalForm::prepare`], with each `u` first multiplied by `scale(u, count)`. A test's count is 1.
    pub fn prepare_scaled(
        &self,
        enrollments: &Enrollments,
        test: &Matrix<f64>,
        scale: impl Fn(&[f64], usize) -> f64 + Sync,
    ) -> ScoreFactors {
        let directions: Vec<usize> = (0..self.psi.len()).filter(|&index| self.psi[index] > NEGLIGIBLE_PSI).collect();
        let psi: Vec<f64> = directions.iter().map(|&index| self.psi[index]).collect();
        let copy_scaled = |u: &[f64], count: usize, out: &mut [f64]| {
            let scale = scale(u, count);
            for (out, &index) in out.iter_mut().zip(&directions) {
                *out = scale * u[index];
            }
        };
        let mut counts = enrollments.counts.clone();
        counts.sort_unstable();
        counts.dedup();
        let by_count: Vec<Coefficients> = counts.iter().map(|&count| Coefficients::new(&psi, count)).collect();

        // The term in u² depends on the enrolment count. Usually a test row holds that term for each count, and an
        // enrolment row picks its own with a 1. With more counts than directions, the second layout is shorter.
        //
        //     enrolment row   cross·ū   constant + Σ enroll·ū²   0 … 1 … 0                  or   test
        //     test row        u         1                        Σ test·u² for each count   or   u²
        let rank = psi.len();
        let has_column_per_count = counts.len() <= rank;
        let width = rank + 1 + counts.len().min(rank);

        let mut enroll_factors = Matrix::zeros(enrollments.counts.len(), width);
        self.fill_rows(&mut enroll_factors, &enrollments.means, |speaker, u, row| {
            let count = enrollments.counts[speaker];
            let position = counts.partition_point(|&other| other < count);
            let terms = &by_count[position];
            let (linear, rest) = row.split_at_mut(rank);
            copy_scaled(u, count, linear);
            rest[0] = terms.constant + weighted_squares(&terms.enroll, linear);
            for (value, cross) in linear.iter_mut().zip(&terms.cross) {
                *value *= cross;
            }
            if has_column_per_count {
                rest[1 + position] = 1.0;
            } else {
                rest[1..].copy_from_slice(&terms.test);
            }
        });

        let mut test_factors = Matrix::zeros(test.rows(), width);
        self.fill_rows(&mut test_factors, test, |_, u, row| {
            let (linear, rest) = row.split_at_mut(rank);
            copy_scaled(u, 1, linear);
            rest[0] = 1.0;
            for (index, out) in rest[1..].iter_mut().enumerate() {
                if has_column_per_count {
                    *out = weighted_squares(&by_count[index].test, linear);
                } else {
                    *out = linear[index].powi(2);
                }
            }
        });
        ScoreFactors::new(enroll_factors, test_factors)
    }

    /// Calls `fill(index, u, row of out)` for every vector, a cache-sized block at a time and in parallel.
    fn fill_rows(&self, out: &mut Matrix<f64>, vectors: &Matrix<f64>, fill: impl Fn(usize, &[f64], &mut [f64]) + Sync) {
        assert_eq!(vectors.cols(), self.mean.len(), "the vectors must have the model's dimension");
        let width = out.cols().max(1);
        out.as_mut_slice().par_chunks_mut(BLOCK_ROWS * width).enumerate().for_each(|(block, rows)| {
            let start = block * BLOCK_ROWS;
            let len = rows.len() / width;
            let mut centered = vectors.select_rows(start..start + len);
            for row in centered.iter_rows_mut() {
                for (value, mean) in row.iter_mut().zip(&self.mean) {
                    *value -= mean;
                }
            }
            let coordinates = centered.dot_transposed(&self.transform);
            for (offset, row) in rows.chunks_exact_mut(width).enumerate() {
                fill(start + offset, coordinates.row(offset), row);
            }
        });
    }
}
