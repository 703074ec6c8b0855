//! Axes: where a value lies, from 0 to 1, and which values are labelled.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::text::{decimal, short_percent, shortened};

/// The rates that a probit axis labels, and at which it may end.
pub(crate) const PROBIT_TICKS: [f64; 15] =
    [1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99];

/// Values beyond this are off every axis, so that spans stay finite.
const LARGEST: f64 = 1e100;

#[derive(Clone, Copy)]
enum Scale {
    Linear,
    Log,
    Probit,
}

impl Scale {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear => value.clamp(-2.0 * LARGEST, 2.0 * LARGEST),
            Self::Log => value.ln(),
            Self::Probit => Normal::standard().inverse_cdf(value.clamp(1e-12, 1.0 - 1e-12)),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Axis {
    pub(crate) title: String,
    scale: Scale,
    /// The ends, after scaling.
    span: Range<f64>,
    pub(crate) ticks: Vec<Tick>,
}

#[derive(Clone)]
pub(crate) struct Tick {
    /// From 0 to 1.
    position: f64,
    pub(crate) label: String,
}

/// The least and the greatest finite value, or 0 and 1 if there is none.
fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let mut low = f64::INFINITY;
    let mut high = f64::NEG_INFINITY;
    for value in values.into_iter().filter(|value| value.is_finite()) {
        let value = value.clamp(-LARGEST, LARGEST);
        low = low.min(value);
        high = high.max(value);
    }
    if low <= high { (low, high) } else { (0.0, 1.0) }
}

/// The least step that is at least `rough_step`, and is 1, 2 or 5 times a power of ten.
fn round_step(rough_step: f64) -> f64 {
    let power = 10f64.powf(rough_step.log10().floor());
    for digit in [1.0, 2.0, 5.0] {
        if digit * power >= rough_step {
            return digit * power;
        }
    }
    10.0 * power
}

impl Axis {
    /// `ticks` are values and their labels. Those outside the axis are left out.
    fn new(title: &str, scale: Scale, span: Range<f64>, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        let mut axis = Self { title: shortened(title, 56), scale, span, ticks: Vec::new() };
        for (value, label) in ticks {
            let position = axis.position(value);
            if (-1e-9..=1.0 + 1e-9).contains(&position) {
                axis.ticks.push(Tick { position, label });
            }
        }
        axis
    }

    /// Covers `values` with a small margin, except that an end at zero stays there.
    pub(crate) fn linear(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extremes(values);
        let flat = high - low <= 1e-9 * low.abs().max(high.abs()).max(1e-30);
        let margin = if flat { 0.5f64.max(0.01 * high.abs()) } else { 0.04 * (high - low) };
        Self::between(title, if low == 0.0 { 0.0 } else { low - margin }, high + margin)
    }

    /// Runs exactly from `low` to `high`, with ticks at round numbers.
    pub(crate) fn between(title: &str, low: f64, high: f64) -> Self {
        let step = round_step((high - low) / 8.0);
        // The powers of ten of a label's first and last digits.
        let first_digit = low.abs().max(high.abs()).log10().floor();
        let last_digit = (step.log10() + 1e-9).floor();
        let label = |value: f64| {
            if (-4.0..7.0).contains(&first_digit) {
                decimal(value, (-last_digit).max(0.0) as usize)
            } else if value == 0.0 {
                "0".into()
            } else {
                let places = (first_digit - last_digit).max(0.0) as usize;
                format!("{value:.places$e}").replace('-', "−")
            }
        };
        let values = (0..=8).map(|index| ((low / step).ceil() + f64::from(index)) * step);
        Self::new(title, Scale::Linear, low..high, values.map(|value| (value, label(value))))
    }

    /// Whole numbers from 1 to `last`.
    pub(crate) fn counting(title: &str, last: usize) -> Self {
        if last > 10 {
            return Self::between(title, 0.0, last as f64 + 0.5);
        }
        let ticks = (1..=last).map(|index| (index as f64, index.to_string()));
        Self::new(title, Scale::Linear, 0.5..last as f64 + 0.5, ticks)
    }

    /// Ticks at two or more swept `values`, on a log scale if they span a factor of eight.
    pub(crate) fn swept(title: &str, values: &[f64]) -> Self {
        let (low, high) = extremes(values.iter().copied());
        let is_log = low > 0.0 && high >= 8.0 * low;
        let scale = if is_log { Scale::Log } else { Scale::Linear };
        let title = if is_log { format!("{title} (log scale)") } else { title.to_owned() };
        let low = scale.apply(low);
        let high = scale.apply(high);
        let margin = (0.1 * (high - low)).max(f64::EPSILON * high.abs());
        let ticks = values.iter().map(|&value| (value, shortened(&value.to_string(), 10)));
        Self::new(&title, scale, low - margin..high + margin, ticks)
    }

    /// Rates from `low` to `high` as normal deviates, labelled in per cent at both ends and at round rates.
    pub(crate) fn probit(title: &str, low: f64, high: f64) -> Self {
        let span = Scale::Probit.apply(low)..Scale::Probit.apply(high);
        let between = PROBIT_TICKS.into_iter().filter(|&rate| low < rate && rate < high);
        let rates = [low].into_iter().chain(between).chain([high]);
        Self::new(title, Scale::Probit, span, rates.map(|rate| (rate, short_percent(rate))))
    }

    /// Rows from the top down. Row `i` has the value `i`.
    pub(crate) fn rows(labels: impl ExactSizeIterator<Item = String>) -> Self {
        let span = labels.len() as f64 - 0.4..-0.6;
        Self::new("", Scale::Linear, span, labels.enumerate().map(|(row, label)| (row as f64, shortened(&label, 56))))
    }

    pub(crate) fn position(&self, value: f64) -> f64 {
        (self.scale.apply(value) - self.span.start) / (self.span.end - self.span.start)
    }

    /// Drops ticks whose labels would touch. `extent` gives the fraction of the axis that a label covers.
    pub(crate) fn without_crowding(mut self, extent: impl Fn(&str) -> f64) -> Self {
        self.ticks.sort_by(|a, b| a.position.total_cmp(&b.position));
        self.ticks
            .dedup_by(|next, kept| next.position - kept.position < 0.5 * (extent(&next.label) + extent(&kept.label)));
        self
    }
}

/// To plotters, an axis is a range of positions.
impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, position: &f64, (start, end): (i32, i32)) -> i32 {
        start + (position * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks.iter().map(|tick| tick.position).collect()
        }
    }

    fn range(&self) -> Range<f64> {
        0.0..1.0
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, position: &f64) -> String {
        self.ticks.iter().find(|tick| tick.position == *position).map(|tick| tick.label.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probit_axis_is_linear_in_normal_deviates() {
        let axis = Axis::probit("", 0.022_750_131_9, 0.841_344_746);
        assert!((axis.position(0.158_655_254) - 1.0 / 3.0).abs() < 1e-6);
        assert!((axis.position(0.5) - 2.0 / 3.0).abs() < 1e-6);
    }
}
