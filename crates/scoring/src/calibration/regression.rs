//! Prior-weighted logistic regression by Newton's method.

use std::ops::Range;

use ivlab_math::linalg::Cholesky;
use ivlab_math::{Matrix, parallel};
use rayon::prelude::*;

use super::dot;
use crate::Error;

/// The precision of a weak Gaussian prior on the weights of standardised inputs. It keeps them finite when the classes
/// separate and unique when systems are collinear, and fades as trials grow in number.
const WEIGHT_PRECISION: f64 = 0.01;

const MAX_NEWTON_STEPS: usize = 100;
const MAX_HALVINGS: i32 = 30;

/// The trials in one partial sum. It is fixed, so the result does not depend on the number of threads.
const BLOCK_TRIALS: usize = 2048;

/// The trials' labels, and how much each class counts.
pub(super) struct Classes<'a> {
    targets: &'a [bool],
    target_count: usize,
    nontarget_count: usize,
    prior: f64,
}

impl<'a> Classes<'a> {
    pub(super) fn new(targets: &'a [bool], prior: f64) -> Result<Self, Error> {
        if !(prior.is_normal() && prior > 0.0 && prior < 1.0) {
            return Err(Error::Prior(prior));
        }
        let target_count = targets.iter().filter(|&&target| target).count();
        let nontarget_count = targets.len() - target_count;
        if target_count == 0 || nontarget_count == 0 {
            return Err(Error::OneClass { targets: target_count, nontargets: nontarget_count });
        }
        Ok(Self { targets, target_count, nontarget_count, prior })
    }

    /// A mean over the trials in which the targets and the non-targets each count for a half.
    pub(super) fn balanced_mean(&self, values: impl Iterator<Item = f64>) -> f64 {
        let weighted = values.zip(self.targets).map(|(value, &target)| {
            let class_size = if target { self.target_count } else { self.nontarget_count };
            0.5 / class_size as f64 * value
        });
        weighted.sum()
    }

    /// The share of the cost that the less probable class has.
    pub(super) fn smaller_prior(&self) -> f64 {
        self.prior.min(1.0 - self.prior)
    }

    /// The λ of the weak penalty ½λw² that every weight has.
    pub(super) fn weak_ridge(&self) -> f64 {
        WEIGHT_PRECISION * self.smaller_prior() / self.target_count.min(self.nontarget_count) as f64
    }

    /// The weight of one trial in the cost.
    fn weight(&self, target: bool) -> f64 {
        if target { self.prior / self.target_count as f64 } else { (1.0 - self.prior) / self.nontarget_count as f64 }
    }
}

/// The search for the parameters whose dot product with a trial's inputs is its log-likelihood ratio.
pub(super) struct Regression<'a> {
    pub classes: &'a Classes<'a>,
    /// For each parameter θ, the λ of its penalty ½λθ².
    pub ridges: Vec<f64>,
    /// Writes the inputs of the trial with the given number.
    pub inputs: &'a (dyn Fn(usize, &mut [f64]) + Sync),
}

/// The second-order expansion of the cost: its value, gradient and Hessian at some parameters.
struct Expansion {
    cost: f64,
    gradient: Matrix<f64>,
    hessian: Matrix<f64>,
}

/// Parameters in one row, and the expansion of the cost there.
struct Estimate {
    parameters: Matrix<f64>,
    expansion: Expansion,
}

impl Expansion {
    fn zero(size: usize) -> Self {
        Self { cost: 0.0, gradient: Matrix::zeros(1, size), hessian: Matrix::zeros(size, size) }
    }
}

impl Regression<'_> {
    /// Newton's method, with each step halved until the cost falls. The cost is convex, so this finds its minimum.
    pub(super) fn minimize(&self) -> Result<Vec<f64>, Error> {
        let start = Matrix::zeros(1, self.ridges.len());
        let mut current = self.evaluate(start);
        for _ in 0..MAX_NEWTON_STEPS {
            let Expansion { cost, gradient, hessian } = &current.expansion;
            let step = Cholesky::new(hessian).map_err(|_| Error::UnusableScores)?.solve_rows(gradient);
            let has_converged = dot(step.row(0), gradient.row(0)) < 1e-13 * cost;
            if has_converged {
                break;
            }
            let Some(next) = self.line_search(&current, &step) else { break };
            current = next;
        }
        Ok(current.parameters.into_vec())
    }

    /// Tries the whole step, then half of it, and so on, until the cost is lower than at `from`.
    fn line_search(&self, from: &Estimate, step: &Matrix<f64>) -> Option<Estimate> {
        for halvings in 0..MAX_HALVINGS {
            let short_step = step.scaled(0.5f64.powi(halvings));
            let candidate = self.evaluate(from.parameters.minus(&short_step));
            if candidate.expansion.cost < from.expansion.cost {
                return Some(candidate);
            }
        }
        None
    }

    fn evaluate(&self, parameters: Matrix<f64>) -> Estimate {
        let expansion = self.expand(parameters.row(0));
        Estimate { parameters, expansion }
    }

    fn expand(&self, parameters: &[f64]) -> Expansion {
        let blocks: Vec<_> = parallel::blocks(self.classes.targets.len(), BLOCK_TRIALS).collect();
        let parts: Vec<_> = blocks.into_par_iter().map(|trials| self.expand_trials(parameters, trials)).collect();
        let mut total = Expansion::zero(parameters.len());
        for part in parts {
            total.cost += part.cost;
            total.gradient.add_scaled(1.0, &part.gradient);
            total.hessian.add_scaled(1.0, &part.hessian);
        }
        for (index, (parameter, ridge)) in parameters.iter().zip(&self.ridges).enumerate() {
            total.cost += 0.5 * ridge * parameter * parameter;
            total.gradient[(0, index)] += ridge * parameter;
            total.hessian[(index, index)] += ridge;
        }
        total
    }

    fn expand_trials(&self, parameters: &[f64], trials: Range<usize>) -> Expansion {
        let prior_log_odds = (self.classes.prior / (1.0 - self.classes.prior)).ln();
        let mut cost = 0.0;
        let mut gradient = Matrix::zeros(1, parameters.len());
        // Each row is a trial's inputs times the root of its curvature, so that one product gives the Hessian.
        let mut rows = Matrix::zeros(trials.len(), parameters.len());
        for (trial, inputs) in trials.zip(rows.iter_rows_mut()) {
            (self.inputs)(trial, inputs);
            let target = self.classes.targets[trial];
            let weight = self.classes.weight(target);
            let sign = if target { 1.0 } else { -1.0 };
            // The cost is log(1 + e^−margin), written so that no exponential overflows.
            let margin = sign * (dot(parameters, inputs) + prior_log_odds);
            let odds = (-margin.abs()).exp(); // of the less probable class
            let error_probability = if margin > 0.0 { odds / (1.0 + odds) } else { 1.0 / (1.0 + odds) };
            let root_of_curvature = (weight * odds).sqrt() / (1.0 + odds);
            cost += weight * (odds.ln_1p() + (-margin).max(0.0));
            for (slope, input) in gradient.row_mut(0).iter_mut().zip(inputs) {
                *slope -= weight * sign * error_probability * *input;
                *input *= root_of_curvature;
            }
        }
        Expansion { cost, gradient, hessian: rows.transposed_dot(&rows) }
    }
}
