//! Statistics summed over many frames, and the EM update that they give.
//!
//! The plain form of the update is [`plain::update`](crate::plain::update).

use ivlab_math::{Covariances, Matrix, random};
use rand::RngExt;
use rayon::prelude::*;

use crate::{Error, Settings, Ubm};

/// A component with fewer frames than this is starved, and is seeded again.
const LEAST_COUNT: f64 = 3.0;
/// The least variance of a feature value, relative to the largest. It only matters for a constant one.
const LEAST_RELATIVE_VARIANCE: f64 = 1e-8;

/// Baum-Welch statistics up to the second order, centred on the means of the mixture that aligned them.
#[derive(Clone, Debug, PartialEq)]
pub struct Accumulator {
    pub(crate) counts: Vec<f64>,
    pub(crate) first_order: Matrix<f64>,
    pub(crate) second_order: Covariances,
    pub(crate) log_likelihood: f64,
}

impl Accumulator {
    /// Zero sums, shaped for `ubm`.
    pub fn new(ubm: &Ubm) -> Self {
        let components = ubm.components();
        let dim = ubm.dim();
        Self {
            counts: vec![0.0; components],
            first_order: Matrix::zeros(components, dim),
            second_order: Covariances::zeros(components, dim, ubm.covariances.is_full()),
            log_likelihood: 0.0,
        }
    }

    /// Adds the sums of other frames, aligned by the same mixture.
    ///
    /// # Panics
    /// If their shapes differ.
    pub fn merge(&mut self, other: &Self) {
        for (sum, count) in self.counts.iter_mut().zip(&other.counts) {
            *sum += count;
        }
        self.first_order.add_scaled(1.0, &other.first_order);
        self.second_order.add(&other.second_order);
        self.log_likelihood += other.log_likelihood;
    }

    /// `N_c`. Length C.
    pub fn counts(&self) -> &[f64] {
        &self.counts
    }

    /// `F_c`. C × D.
    pub fn first_order(&self) -> &Matrix<f64> {
        &self.first_order
    }

    /// `S_c`, diagonal when the mixture is.
    pub fn second_order(&self) -> &Covariances {
        &self.second_order
    }

    /// EM's objective: the mean log-likelihood of a frame, which pruning may understate slightly.
    pub fn objective(&self) -> f64 {
        self.log_likelihood / self.frames().max(1.0)
    }

    pub(crate) fn frames(&self) -> f64 {
        self.counts.iter().sum()
    }

    /// The M-step from `ubm`, which aligned these sums. A starved component is re-seeded by splitting the heaviest.
    pub fn update(&self, ubm: &Ubm, settings: &Settings) -> Result<Ubm, Error> {
        if !self.log_likelihood.is_finite() {
            return Err(Error::NotFinite);
        }
        let (occupied, starved): (Vec<_>, Vec<_>) =
            (0..ubm.components()).partition(|&component| self.counts[component] >= LEAST_COUNT);
        if occupied.is_empty() {
            return Err(Error::TooFewFrames { frames: self.frames() as usize, components: ubm.components() });
        }
        let floor: Vec<f64> =
            self.overall_variances(ubm).iter().map(|variance| variance * settings.variance_floor).collect();
        let estimates: Result<Vec<_>, Error> =
            occupied.par_iter().map(|&component| self.estimate(component, &floor)).collect();
        let mut next = ubm.clone();
        next.weights.fill(0.0);
        for (component, (shift, covariance)) in occupied.into_iter().zip(estimates?) {
            next.weights[component] = self.counts[component];
            for (mean, shift) in next.means.row_mut(component).iter_mut().zip(&shift) {
                *mean += shift;
            }
            next.covariances.row_mut(component).copy_from_slice(covariance.rows().row(0));
        }
        let mut directions = random::stream(0, "re-seeding");
        for component in starved {
            let heaviest = (0..ubm.components()).max_by(|&a, &b| next.weights[a].total_cmp(&next.weights[b]));
            next.split(heaviest.unwrap_or(0), component, || directions.random());
        }
        next.normalize_weights();
        Ok(next)
    }

    /// How far one component's mean moves, and its new covariance.
    fn estimate(&self, component: usize, floor: &[f64]) -> Result<(Vec<f64>, Covariances), Error> {
        let count = self.counts[component];
        let shift: Vec<f64> = self.first_order.row(component).iter().map(|sum| sum / count).collect();
        let dim = shift.len();
        let scatter = self.second_order.matrix(component);
        let estimate = Matrix::from_fn(dim, dim, |row, col| scatter[(row, col)] / count - shift[row] * shift[col]);
        let mut covariance = Covariances::zeros(1, dim, self.second_order.is_full());
        covariance.set_floored(0, &estimate, floor).map_err(|_| Error::NotFinite)?;
        Ok((shift, covariance))
    }

    /// The variance of each feature value over all frames.
    fn overall_variances(&self, ubm: &Ubm) -> Vec<f64> {
        let center = ubm.overall_mean();
        let squares = self.second_order.variances();
        let frames = self.frames();
        let variance = |index: usize| {
            let mut linear = 0.0;
            let mut squared = 0.0;
            for (component, count) in self.counts.iter().enumerate() {
                let offset = ubm.means[(component, index)] - center[index];
                let first = self.first_order[(component, index)];
                linear += first + count * offset;
                squared += squares[(component, index)] + 2.0 * offset * first + count * offset * offset;
            }
            squared / frames - (linear / frames).powi(2)
        };
        let variances: Vec<f64> = (0..ubm.dim()).map(variance).collect();
        let least = variances.iter().copied().fold(1e-12, f64::max) * LEAST_RELATIVE_VARIANCE;
        variances.into_iter().map(|variance| variance.max(least)).collect()
    }
}
