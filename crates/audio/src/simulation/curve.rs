//! Smooth functions of frequency.

use ivlab_math::random::Stream;
use rand::RngExt;

use super::amount::uniform;

/// A random curve varies between these frequencies.
const LOWEST_HERTZ: f64 = 100.0;
const HIGHEST_HERTZ: f64 = 8000.0;

/// A curve through some points, on a logarithmic axis of frequency. It is level beyond the first and the last.
pub(super) struct Curve {
    /// Pairs of hertz and value, by rising frequency.
    pub(super) points: Vec<(f64, f64)>,
}

impl Curve {
    /// A tilt with peaks and dips on it, whose least value is −1 and whose greatest is 1.
    pub(super) fn random(random: &mut Stream) -> Self {
        let steps: u32 = random.random_range(3..=14);
        let tilt = uniform(random, -3.0, 3.0);
        let mut points = Vec::new();
        for step in 0..=steps {
            // The jitter keeps the peaks of different curves from sharing their frequencies.
            let position = (f64::from(step) + uniform(random, 0.0, 0.7)) / (f64::from(steps) + 0.7);
            let hertz = LOWEST_HERTZ * (HIGHEST_HERTZ / LOWEST_HERTZ).powf(position);
            points.push((hertz, tilt * position + uniform(random, -1.0, 1.0)));
        }
        let least = points.iter().map(|&(_, value)| value).fold(f64::INFINITY, f64::min);
        let greatest = points.iter().map(|&(_, value)| value).fold(f64::NEG_INFINITY, f64::max);
        for (_, value) in &mut points {
            *value = 2.0 * (*value - least) / (greatest - least) - 1.0;
        }
        Self { points }
    }

    pub(super) fn at(&self, hertz: f64) -> f64 {
        let next = self.points.partition_point(|&(point_hertz, _)| point_hertz < hertz);
        let (low_hertz, low_value) = self.points[next.saturating_sub(1)];
        if next == 0 || next == self.points.len() {
            return low_value;
        }
        let (high_hertz, high_value) = self.points[next];
        let position = (hertz / low_hertz).ln() / (high_hertz / low_hertz).ln();
        let smooth_step = position * position * (3.0 - 2.0 * position);
        low_value + (high_value - low_value) * smooth_step
    }
}
