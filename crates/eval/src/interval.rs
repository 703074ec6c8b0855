//! From resampled figures to a 95% interval.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

/// Even the whole range of fewer speakers' values covers the truth less than nine times in ten.
const MIN_SPEAKERS: usize = 5;

/// The share of the resamples to leave out at each end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tail(f64);

impl Tail {
    /// The expanded percentile rule, `Φ(−√(n/(n−1))·t₀.₉₇₅(n−1))`; `None` for too few speakers.
    ///
    /// Plain 2.5% tails are too narrow for tens of speakers, for the same reasons as `z·σ̂/√n` is.
    pub(crate) fn for_speakers(speakers: usize) -> Option<Self> {
        if speakers < MIN_SPEAKERS {
            return None;
        }
        // The rule has converged long before this.
        let count = speakers.min(10_000) as f64;
        let t = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.975);
        Some(Self(Normal::standard().cdf(-t * (count / (count - 1.0)).sqrt())))
    }

    /// The interval, stretched if need be to hold `estimate`. Resamples that lost a whole class are NaN and do not
    /// count; if they are the majority there is no interval.
    pub(crate) fn interval(self, estimate: f64, resampled: impl ExactSizeIterator<Item = f64>) -> Option<[f64; 2]> {
        let resamples = resampled.len();
        let mut values: Vec<f64> = resampled.filter(|value| value.is_finite()).collect();
        if 2 * values.len() <= resamples {
            return None;
        }
        values.sort_unstable_by(f64::total_cmp);
        let left_out = ((self.0 * (values.len() + 1) as f64) as usize).saturating_sub(1);
        Some([values[left_out].min(estimate), values[values.len() - 1 - left_out].max(estimate)])
    }

    /// The interval of a figure that chose its own best threshold, and can be at most `ceiling`.
    ///
    /// That choice flatters the estimate, and flatters each resample again, so the truth lies about twice the
    /// resamples' mean gain above their centre. The interval is raised by that much.
    pub(crate) fn interval_of_minimum(self, estimate: f64, resampled: &[f64], ceiling: f64) -> Option<[f64; 2]> {
        let [low, high] = self.interval(estimate, resampled.iter().copied())?;
        let shift = 2.0 * (estimate - resampled.iter().filter(|value| value.is_finite()).mean()).max(0.0);
        Some([(low + shift).min(estimate), (high + shift).min(ceiling).max(estimate)])
    }
}
