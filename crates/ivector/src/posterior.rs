//! The posterior of one utterance's factor `w`.
//!
//! The plain forms are [`plain::posterior`](crate::plain::posterior) and [`plain::objective`](crate::plain::objective).

use ivlab_math::packed;
use ivlab_math::simd::{add_scaled, dot};
use pulp::{Simd, WithSimd};

use crate::Error;
use crate::triangular::Square;

/// Buffers that serve one utterance after another.
pub(crate) struct Scratch {
    /// The Cholesky factor `U` of the precision `L`. R × R, padded with the identity.
    factor: Square,
    /// `U⁻ᵀ`
    inverse: Square,
}

impl Scratch {
    pub(crate) fn new(dim: usize) -> Self {
        Self { factor: Square::new(dim), inverse: Square::new(dim) }
    }
}

/// Which moments of `w` are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moments {
    /// `E[w]` alone, which needs no inverse.
    First,
    /// `E[w]` and `Cov[w]`.
    FirstAndCovariance,
    /// `E[w]` and `E[wwᵀ]`.
    FirstAndSecond,
}

/// Gives the utterance's part of the objective, `½(E[w]ᵀ·L·E[w] − log|L|)`.
pub(crate) struct Posterior<'a> {
    pub(crate) scratch: &'a mut Scratch,
    /// The packed `L − I`. It becomes the packed `Cov[w] = L⁻¹` or `E[wwᵀ] = L⁻¹ + E[w]·E[w]ᵀ`, if one is wanted.
    pub(crate) triangle: &'a mut [f32],
    /// `b = sum_c T_cᵀΣ_c⁻¹F_c`, which becomes `E[w]`.
    pub(crate) mean: &'a mut [f32],
    pub(crate) moments: Moments,
}

impl WithSimd for Posterior<'_> {
    type Output = Result<f64, Error>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { scratch: Scratch { factor, inverse }, triangle, mean, moments } = self;
        let dim = mean.len();
        let packed_row = |index: usize| packed::row_start(dim, index)..packed::row_start(dim, index + 1);
        factor.unpack(triangle, dim, 1.0);
        factor.factor(simd).ok_or(Error::Numerical)?;

        // L = UᵀU, so solve Uᵀ·y = b and then U·E[w] = y. The objective's E[w]ᵀ·L·E[w] is yᵀy.
        let mut objective = 0.0;
        for index in 0..dim {
            let row = factor.row(index);
            let (solved, rest) = mean.split_at_mut(index + 1);
            solved[index] /= row[index];
            add_scaled(simd, rest, -solved[index], &row[index + 1..dim]);
            objective += 0.5 * f64::from(solved[index]).powi(2) - f64::from(row[index]).ln();
        }
        for index in (0..dim).rev() {
            let row = factor.row(index);
            mean[index] = (mean[index] - dot(simd, &row[index + 1..dim], &mean[index + 1..])) / row[index];
        }

        if moments != Moments::First {
            inverse.set_to_inverse_of(simd, factor);
            factor.set_to_negated_gram_of(simd, inverse);
        }
        if moments == Moments::FirstAndCovariance {
            for index in 0..dim {
                for (covariance, negated) in triangle[packed_row(index)].iter_mut().zip(&factor.row(index)[index..]) {
                    *covariance = -negated;
                }
            }
        }
        if moments == Moments::FirstAndSecond {
            for index in 0..dim {
                let terms = factor.row(index)[index..].iter().zip(&mean[index..]);
                for (moment, (negated_covariance, other)) in triangle[packed_row(index)].iter_mut().zip(terms) {
                    *moment = mean[index] * other - negated_covariance;
                }
            }
        }
        if objective.is_finite() { Ok(objective) } else { Err(Error::Numerical) }
    }
}

#[cfg(test)]
mod tests {
    use ivlab_math::{Matrix, random, simd};

    use super::*;
    use crate::plain;

    #[test]
    fn moments_match_the_plain_formula_at_every_size_and_vector_width() {
        let mut stream = random::stream(1, "test");
        for dim in (1..70).chain([200]) {
            let mut scratch = Scratch::new(dim);
            for arch in simd::every_arch() {
                // One component with Σ = I and N = 1, so that L − I = TᵀT and b = TᵀF.
                let loadings = random::normal_matrix(&mut stream, 2 * dim, dim);
                let first_order = random::normal_matrix(&mut stream, 2 * dim, 1);
                let mut triangle = vec![0.0; packed::len(dim)];
                packed::pack(&loadings.transposed_dot(&loadings).cast(), &mut triangle);
                let mut mean = loadings.transposed_dot(&first_order).cast::<f32>();
                let posterior = Posterior {
                    scratch: &mut scratch,
                    triangle: &mut triangle,
                    mean: mean.as_mut_slice(),
                    moments: Moments::FirstAndSecond,
                };
                let objective = arch.dispatch(posterior).unwrap();

                let model = plain::Model::new(vec![loadings], vec![Matrix::identity(2 * dim)]);
                let utterance = plain::Statistics::new(vec![1.0], vec![first_order]);
                let expected = plain::posterior(&model, &utterance).unwrap();
                assert!(mean.relative_error(&expected.mean) < 1e-5);
                assert!(packed::unpack(&triangle, dim).relative_error(&expected.second_moment) < 1e-5);
                assert!((objective - plain::objective(&[expected]).unwrap()).abs() < 5e-4);
            }
        }
    }
}
