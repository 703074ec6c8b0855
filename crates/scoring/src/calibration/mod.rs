//! Calibration and fusion by prior-weighted logistic regression, whose weights may follow each trial's quality.

mod bounds;
mod regression;

use ivlab_math::Matrix;

pub use self::bounds::empirical_bounds;
use self::regression::{Classes, Regression};
use crate::Error;

/// The penalty on a standardised term that has a quality measure in it. Unlike the weak one on every weight, it does
/// not fade with more trials: they come from the same few speakers.
const QUALITY_RIDGE: f64 = 2e-3;

/// A map from the scores `s` of one or more systems to a log-likelihood ratio:
///
/// `ℓ = Σ_j (w_j + u_jᵀq)·s_j + vᵀq + b`
///
/// `q` holds the trial's quality measures, each less its mean over the calibration trials. Without any, the map is
/// affine.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    weights: Vec<f64>,
    offset: f64,
    pub(crate) quality: Vec<QualityTerm>,
    pub(crate) bounds: Option<[f64; 2]>,
}

/// What one quality measure changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct QualityTerm {
    /// The measure's mean over the calibration trials.
    pub center: f64,
    /// Its least and greatest value there. The map is not extended beyond them.
    pub range: [f64; 2],
    /// Its entry of `u_j`, for each system.
    pub weights: Vec<f64>,
    /// Its entry of `v`.
    pub offset: f64,
}

impl Calibration {
    /// The map `weights · scores + offset`.
    pub fn new(weights: Vec<f64>, offset: f64) -> Self {
        Self { weights, offset, quality: Vec::new(), bounds: None }
    }

    /// Minimises the cross-entropy at a target prior of `prior`, whatever the share of targets among the trials.
    /// `scores` has a row for each trial and a column for each system: one is calibration, and several are fusion.
    ///
    /// # Panics
    /// Unless there is one label for each row.
    pub fn fit(scores: &Matrix<f64>, targets: &[bool], prior: f64) -> Result<Self, Error> {
        Self::fit_with_quality(scores, &Matrix::zeros(scores.rows(), 0), targets, prior)
    }

    /// As [`Calibration::fit`], with a row of quality measures for each trial.
    ///
    /// The result is the evidence of the scores, given the measures. If the targets' measures differ from the
    /// non-targets', as when a speaker's recordings share a channel, that is not counted as evidence.
    ///
    /// # Panics
    /// Unless there is one label and one row of measures for each row of scores.
    pub fn fit_with_quality(
        scores: &Matrix<f64>,
        quality: &Matrix<f64>,
        targets: &[bool],
        prior: f64,
    ) -> Result<Self, Error> {
        assert_eq!(scores.rows(), targets.len(), "one label for each trial");
        assert_eq!(quality.rows(), targets.len(), "one row of measures for each trial");
        let classes = Classes::new(targets, prior)?;
        let quality = &with_means_for_unknown(quality);
        let mut calibration = Self::regress(scores, quality, &classes)?;
        if quality.cols() > 0 {
            // log p(s, q | target) / p(s, q | non-target), less the same ratio of q alone, is that of s given q.
            let of_quality_alone = Self::regress(&Matrix::zeros(targets.len(), 0), quality, &classes)?;
            calibration.offset -= of_quality_alone.offset;
            for (term, alone) in calibration.quality.iter_mut().zip(of_quality_alone.quality) {
                term.offset -= alone.offset;
            }
        }
        Ok(calibration)
    }

    /// The regression is on standardised values, where neither the penalties nor rounding depend on their units.
    /// Its inputs are `[s, 1]`, and then the same times each measure.
    fn regress(scores: &Matrix<f64>, quality: &Matrix<f64>, classes: &Classes<'_>) -> Result<Self, Error> {
        let systems = Standardization::of_columns(scores, classes)?;
        let measures = Standardization::of_columns(quality, classes)?;
        let width = systems.len() + 1;
        let inputs = |trial: usize, inputs: &mut [f64]| {
            let (plain, products) = inputs.split_at_mut(width);
            for (column, system) in systems.iter().enumerate() {
                plain[column] = system.apply(scores[(trial, column)]);
            }
            plain[width - 1] = 1.0;
            for (column, products) in products.chunks_mut(width).enumerate() {
                let measure = measures[column].apply(quality[(trial, column)]);
                for (product, input) in products.iter_mut().zip(&*plain) {
                    *product = measure * input;
                }
            }
        };
        let mut ridges = vec![classes.weak_ridge(); systems.len()];
        ridges.push(0.0);
        ridges.resize(width * (1 + measures.len()), QUALITY_RIDGE * classes.smaller_prior());
        let parameters = Regression { classes, ridges, inputs: &inputs }.minimize()?;

        // The weights and the offset that one run of parameters gives in the scores' own units.
        let restore = |parameters: &[f64], scale: f64| {
            let weights: Vec<f64> =
                parameters.iter().zip(&systems).map(|(weight, system)| scale * weight * system.scale).collect();
            let at_centers: f64 = weights.iter().zip(&systems).map(|(weight, system)| weight * system.center).sum();
            (weights, scale * parameters[width - 1] - at_centers)
        };
        let (weights, offset) = restore(&parameters[..width], 1.0);
        let mut calibration = Self::new(weights, offset);
        for (measure, parameters) in measures.iter().zip(parameters[width..].chunks(width)) {
            let (weights, offset) = restore(parameters, measure.scale);
            calibration.quality.push(QualityTerm { center: measure.center, range: measure.range, weights, offset });
        }
        Ok(calibration)
    }

    /// The same map, with its results kept from `lower` to `upper`. See [`empirical_bounds`].
    ///
    /// # Panics
    /// Unless `lower <= upper`.
    pub fn with_bounds(self, [lower, upper]: [f64; 2]) -> Self {
        assert!(lower <= upper, "the lower bound comes first");
        Self { bounds: Some([lower, upper]), ..self }
    }

    /// The log-likelihood ratio of a trial with these scores, and of average quality.
    ///
    /// # Panics
    /// Unless there is one score for each weight.
    pub fn apply(&self, scores: &[f64]) -> f64 {
        let average: Vec<f64> = self.quality.iter().map(|term| term.center).collect();
        self.apply_with_quality(scores, &average)
    }

    /// The log-likelihood ratio of a trial with these scores and these quality measures. A measure that is not known
    /// is NaN, and counts as average.
    ///
    /// # Panics
    /// Unless there is one score for each weight, and as many measures as it was fitted with.
    pub fn apply_with_quality(&self, scores: &[f64], quality: &[f64]) -> f64 {
        assert_eq!(scores.len(), self.weights.len(), "one score for each system");
        assert_eq!(quality.len(), self.quality.len(), "as many measures as it was fitted with");
        let mut llr = dot(&self.weights, scores) + self.offset;
        for (term, measure) in self.quality.iter().zip(quality) {
            let [least, greatest] = term.range;
            let deviation = if measure.is_nan() { 0.0 } else { measure.clamp(least, greatest) - term.center };
            llr += deviation * (dot(&term.weights, scores) + term.offset);
        }
        match self.bounds {
            Some([lower, upper]) => llr.clamp(lower, upper),
            None => llr,
        }
    }

    /// Each system's weight in a trial of average quality.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The constant term in a trial of average quality.
    pub fn offset(&self) -> f64 {
        self.offset
    }

    /// The number of quality measures that it takes.
    pub fn quality_measures(&self) -> usize {
        self.quality.len()
    }

    /// The least and the greatest log-likelihood ratio that it gives, if it is bounded.
    pub fn bounds(&self) -> Option<[f64; 2]> {
        self.bounds
    }
}

/// The table with each NaN replaced by the mean of the rest of its column.
fn with_means_for_unknown(table: &Matrix<f64>) -> Matrix<f64> {
    let sums = table.map(|value| if value.is_nan() { 0.0 } else { value }).sum_row();
    let counts = table.map(|value| if value.is_nan() { 0.0 } else { 1.0 }).sum_row();
    let fill =
        |row, col| if f64::is_nan(table[(row, col)]) { sums[col] / counts[col].max(1.0) } else { table[(row, col)] };
    Matrix::from_fn(table.rows(), table.cols(), fill)
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

/// What brings one column to a mean of 0 and a spread of 1.
struct Standardization {
    center: f64,
    /// One over the spread; 0 for a column whose values are all equal.
    scale: f64,
    /// Its least and greatest value.
    range: [f64; 2],
}

impl Standardization {
    fn of_columns(table: &Matrix<f64>, classes: &Classes<'_>) -> Result<Vec<Self>, Error> {
        let mut columns = Vec::new();
        for column in 0..table.cols() {
            let values = || table.iter_rows().map(|row| row[column]);
            let center = classes.balanced_mean(values());
            let spread = classes.balanced_mean(values().map(|value| (value - center).powi(2))).sqrt();
            if !spread.is_finite() {
                return Err(Error::UnusableScores);
            }
            let scale = if spread > 1e-9 * center.abs() { spread.recip() } else { 0.0 };
            let range = [values().fold(center, f64::min), values().fold(center, f64::max)];
            columns.push(Self { center, scale, range });
        }
        Ok(columns)
    }

    fn apply(&self, value: f64) -> f64 {
        (value - self.center) * self.scale
    }
}
