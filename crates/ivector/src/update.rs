//! The M-step.
//!
//! The plain forms are [`plain::update_loadings`](crate::plain::update_loadings),
//! [`plain::update_residuals`](crate::plain::update_residuals) and
//! [`plain::minimum_divergence`](crate::plain::minimum_divergence).

use ivlab_math::linalg::Cholesky;
use ivlab_math::{AlignedRows, Covariances, Matrix, Panels, Write, packed};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::triangular::Square;
use crate::{Error, Model, Settings, Totals};

/// A component that saw fewer frames than this keeps its loadings, and one that saw fewer than D keeps its residual.
const LEAST_COUNT: f64 = 1e-3;
/// A residual variance keeps at least this fraction of the variance about the UBM's mean.
const RESIDUAL_FLOOR: f64 = 0.01;
/// Single precision solves for a component only if each pivot keeps this fraction of its diagonal element.
const LEAST_PIVOT: f32 = 1e-3;

impl Totals {
    /// EM's objective for the `model` that gave these sums: the log-likelihood of a frame, up to a constant.
    /// With `scatter` (see [`Totals::update`]) it includes the terms that depend on the residual covariances.
    pub fn objective(&self, model: &Model, scatter: Option<&Covariances>) -> Result<f64, Error> {
        let mut objective = self.0.objective;
        if let Some(scatter) = scatter {
            let term = |(component, count): (usize, &f64)| {
                let factor = Cholesky::new(&model.residual.matrix(component))?;
                let trace = factor.solve_rows(&scatter.matrix(component)).trace();
                // (T12)  objective gains −½ sum_c (N_c log|Σ_c| + tr(Σ_c⁻¹ S_c))
                Ok(-0.5 * (count * factor.log_determinant() + trace))
            };
            let terms: Result<Vec<f64>, Error> = self.0.counts.par_iter().enumerate().map(term).collect();
            objective += terms?.iter().sum::<f64>();
        }
        let frames: f64 = self.0.counts.iter().sum();
        Ok(objective / frames.max(1.0))
    }

    /// The M-step from `model`, which gave these sums.
    ///
    /// `scatter` is the second-order statistics `S_c` summed over the same utterances. Only the residual update needs it.
    pub fn update(&self, model: &Model, settings: &Settings, scatter: Option<&Covariances>) -> Result<Model, Error> {
        if settings.update_residual && scatter.is_none() {
            return Err(Error::Malformed("the residual update needs second-order statistics"));
        }
        let scatter = scatter.filter(|_| settings.update_residual);
        let prior_factor = if settings.minimum_divergence { Some(self.prior_factor(model.dim())?) } else { None };
        let mut whitened = Matrix::zeros(model.whitened.rows(), model.dim());
        let blocks = whitened.as_mut_slice().par_chunks_mut(model.residual.dim() * model.dim()).enumerate();
        let update = |scratch: &mut Scratch, (component, out): (usize, &mut [f32])| {
            let ComponentUpdate { mut block, residual } = self.update_component(model, component, scatter, scratch)?;
            if let Some(prior_factor) = &prior_factor {
                let unscaled = block.clone();
                prior_factor.multiply(block.view_mut(), Write::Replace, unscaled.view());
            }
            out.copy_from_slice(block.as_slice());
            Ok(residual)
        };
        let new_scratch = || Scratch::new(model.dim(), model.residual.dim());
        let residuals: Result<Vec<_>, Error> = blocks.map_init(new_scratch, update).collect();
        let mut residual = model.residual.clone();
        for (component, updated) in residuals?.iter().enumerate() {
            if let Some(updated) = updated {
                residual.row_mut(component).copy_from_slice(updated.rows().row(0));
            }
        }
        Model::from_whitened(whitened, residual).map_err(|_| Error::Numerical)
    }

    /// The Cholesky factor of the mean `E[wwᵀ]`, by which minimum divergence multiplies `T`.
    fn prior_factor(&self, dim: usize) -> Result<Panels, Error> {
        let mean_moment = packed::unpack(&self.0.moments, dim).scaled((self.0.utterances as f64).recip());
        Ok(Panels::new(Cholesky::new(&mean_moment)?.lower().cast().view()))
    }

    fn update_component(
        &self,
        model: &Model,
        component: usize,
        scatter: Option<&Covariances>,
        scratch: &mut Scratch,
    ) -> Result<ComponentUpdate, Error> {
        let count = self.0.counts[component];
        let moments = self.0.weighted_moments.row(component); // A_c
        let cross = self.0.cross.select_rows(model.rows_of(component)).transpose(); // B_cᵀ
        let solution = if count >= LEAST_COUNT { solve(Arch::new(), scratch, moments, &cross) } else { None };
        let Some(block) = solution else {
            return Ok(ComponentUpdate { block: model.block(component), residual: None });
        };
        match scatter {
            Some(scatter) if count >= model.residual.dim() as f64 => {
                self.update_residual(model, component, scatter, &block, &cross)
            }
            _ => Ok(ComponentUpdate { block, residual: None }),
        }
    }

    /// Re-estimates `Σ_c`. `block` is the new `T_c` and `cross` is `B_cᵀ`, both whitened by the old `Σ_c`.
    fn update_residual(
        &self,
        model: &Model,
        component: usize,
        scatter: &Covariances,
        block: &Matrix<f32>,
        cross: &Matrix<f32>,
    ) -> Result<ComponentUpdate, Error> {
        let count = self.0.counts[component];
        let old_residual = model.residual.matrix(component);
        let old_factor = Cholesky::new(&old_residual)?.lower();
        let explained = old_factor.dot(&block.dot(cross).cast()).dot_transposed(&old_factor); // T_c B_cᵀ

        let mut estimate = scatter.matrix(component).scaled(count.recip());
        let mut floor = Vec::new();
        for (variance, old) in estimate.diagonal().into_iter().zip(old_residual.diagonal()) {
            // A constant feature value has no variance to take a fraction of, so its old variance is the floor.
            floor.push(if variance > RESIDUAL_FLOOR * old { RESIDUAL_FLOOR * variance } else { old });
        }
        estimate.add_scaled(-count.recip(), &explained);
        let mut residual = Covariances::zeros(1, model.residual.dim(), model.residual.is_full());
        residual.set_floored(0, &estimate, &floor)?;

        let rewhitener = Cholesky::new(&residual.matrix(0))?.inverse_lower().dot(&old_factor);
        Ok(ComponentUpdate { block: rewhitener.cast().dot(block), residual: Some(residual) })
    }
}

/// One component's new parameters.
struct ComponentUpdate {
    /// The whitened `T_c`. D × R.
    block: Matrix<f32>,
    /// `Σ_c`, if it changes.
    residual: Option<Covariances>,
}

/// Buffers that serve one component after another.
struct Scratch {
    factor: Square,
    /// R × D, padded with zeros.
    solution: AlignedRows,
}

impl Scratch {
    fn new(dim: usize, frame_dim: usize) -> Self {
        let factor = Square::new(dim);
        let solution = AlignedRows::zeros(factor.order(), frame_dim);
        Self { factor, solution }
    }
}

/// `crossᵀ·moments⁻¹` (D × R), or `None` if the moments are singular.
///
/// Single precision is usually enough. If few utterances have frames in the component, its moments are nearly
/// singular, and double precision is used.
fn solve(arch: Arch, scratch: &mut Scratch, moments: &[f32], cross: &Matrix<f32>) -> Option<Matrix<f32>> {
    if let Some(solution) = arch.dispatch(Solve { scratch, moments, cross }) {
        return Some(solution);
    }
    let moments = packed::unpack(moments, cross.rows()).cast();
    let factor = Cholesky::new(&moments).ok()?;
    Some(factor.solve_rows(&cross.transpose().cast()).cast())
}

/// [`solve`] in single precision; `None` if that would not be accurate.
struct Solve<'a> {
    scratch: &'a mut Scratch,
    /// Packed.
    moments: &'a [f32],
    /// R × D
    cross: &'a Matrix<f32>,
}

impl WithSimd for Solve<'_> {
    type Output = Option<Matrix<f32>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { scratch: Scratch { factor, solution }, moments, cross } = self;
        factor.unpack(moments, cross.rows(), 0.0);
        factor.factor(simd)?;
        let diagonal = |index: usize| moments[packed::row_start(cross.rows(), index)];
        if (0..cross.rows()).any(|index| factor.row(index)[index].powi(2) < LEAST_PIVOT * diagonal(index)) {
            return None;
        }
        solution.as_mut_slice().fill(0.0);
        for (index, row) in cross.iter_rows().enumerate() {
            solution.row_mut(index)[..row.len()].copy_from_slice(row);
        }
        factor.solve(simd, solution);
        Some(Matrix::from_fn(cross.cols(), cross.rows(), |value, index| solution.row(index)[value]))
    }
}

#[cfg(test)]
mod tests {
    use ivlab_math::{random, simd};

    use super::*;

    #[test]
    fn solutions_match_double_precision_at_every_size_and_vector_width() {
        let mut stream = random::stream(1, "test");
        for (dim, frame_dim) in (1..40).map(|dim| (dim, 1 + dim * 7 % 75)).chain([(200, 72)]) {
            let terms = random::normal_matrix(&mut stream, 2 * dim + 3, dim);
            let square = terms.transposed_dot(&terms);
            let cross = random::normal_matrix(&mut stream, dim, frame_dim);
            let expected = Cholesky::new(&square).unwrap().solve_rows(&cross.transpose());
            let mut moments = vec![0.0; packed::len(dim)];
            packed::pack(&square.cast(), &mut moments);
            let scratch = &mut Scratch::new(dim, frame_dim);
            for arch in simd::every_arch() {
                let found = arch.dispatch(Solve { scratch, moments: &moments, cross: &cross.cast() }).unwrap();
                assert!(found.relative_error(&expected) < 1e-5, "{dim} × {frame_dim} on {arch:?}");
            }
        }
    }

    #[test]
    fn nearly_singular_moments_lose_nothing_more_in_the_solution() {
        let mut stream = random::stream(1, "test");
        let dim = 120;
        let terms = random::normal_matrix(&mut stream, 3, dim);
        let cross = random::normal_matrix(&mut stream, dim, 5).cast::<f32>();
        let mut square = terms.transposed_dot(&terms);
        square.add_scaled(1e-4, &Matrix::identity(dim));
        let square = square.cast::<f32>();
        let mut moments = vec![0.0; packed::len(dim)];
        packed::pack(&square, &mut moments);
        let scratch = &mut Scratch::new(dim, 5);
        let expected = cross.cast::<f64>().transposed_dot(&Cholesky::new(&square.cast()).unwrap().inverse());
        assert!(solve(Arch::new(), scratch, &moments, &cross).unwrap().relative_error(&expected) < 1e-6);
    }
}
