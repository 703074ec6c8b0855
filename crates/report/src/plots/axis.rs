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
    /// Positions and their labels.
    pub(crate) ticks: Vec<(f64, String)>,
}

fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let finite = values.into_iter().filter(|value| value.is_finite()).map(|value| value.clamp(-LARGEST, LARGEST));
    finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0))
}

impl Axis {
    fn new(title: &str, scale: Scale, span: Range<f64>, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        let mut axis = Self { title: shortened(title, 56), scale, span, ticks: Vec::new() };
        let placed = ticks.into_iter().map(|(value, label)| (axis.position(value), label));
        axis.ticks = placed.filter(|tick| (-1e-9..=1.0 + 1e-9).contains(&tick.0)).collect();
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
        let rough_step = (high - low) / 8.0;
        let power = 10f64.powf(rough_step.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= rough_step);
        let step = step.unwrap_or(10.0 * power);
        let (finest, coarsest) = ((step.log10() + 1e-9).floor(), low.abs().max(high.abs()).log10().floor());
        let label = |value: f64| match (-4.0..7.0).contains(&coarsest) {
            true => decimal(value, (-finest).max(0.0) as usize),
            false if value == 0.0 => "0".into(),
            false => format!("{value:.*e}", (coarsest - finest).max(0.0) as usize).replace('-', "−"),
        };
        let values = (0..=8).map(|index| ((low / step).ceil() + f64::from(index)) * step);
        Self::new(title, Scale::Linear, low..high, values.map(|value| (value, label(value))))
    }

    /// Whole numbers from 1 to `last`.
    pub(crate) fn counting(title: &str, last: usize) -> Self {
        if last > 10 {
            return Self::between(title, 0.0, last as f64 + 0.5);
        }
        Self::new(
            title,
            Scale::Linear,
            0.5..last as f64 + 0.5,
            (1..=last).map(|index| (index as f64, index.to_string())),
        )
    }

    /// Ticks at two or more swept `values`, on a log scale if they span a factor of eight.
    pub(crate) fn swept(title: &str, values: &[f64]) -> Self {
        let (low, high) = extremes(values.iter().copied());
        let (scale, title) = match low > 0.0 && high >= 8.0 * low {
            true => (Scale::Log, format!("{title} (log scale)")),
            false => (Scale::Linear, title.to_owned()),
        };
        let (low, high) = (scale.apply(low), scale.apply(high));
        let margin = (0.1 * (high - low)).max(f64::EPSILON * high.abs());
        let ticks = values.iter().map(|&value| (value, shortened(&value.to_string(), 10)));
        Self::new(&title, scale, low - margin..high + margin, ticks)
    }

    /// Rates from `low` to `high` as normal deviates, labelled in per cent.
    pub(crate) fn probit(title: &str, low: f64, high: f64) -> Self {
        let span = Scale::Probit.apply(low)..Scale::Probit.apply(high);
        Self::new(title, Scale::Probit, span, PROBIT_TICKS.map(|rate| (rate, short_percent(rate))))
    }

    /// Rows from the top down. Row `i` has the value `i`.
    pub(crate) fn rows(labels: impl ExactSizeIterator<Item = String>) -> Self {
        let span = labels.len() as f64 - 0.4..-0.6;
        Self::new("", Scale::Linear, span, labels.enumerate().map(|(row, label)| (row as f64, shortened(&label, 56))))
    }

    pub(crate) fn position(&self, value: f64) -> f64 {
        (self.scale.apply(value) - self.span.start) / (self.span.end - self.span.start)
    }

    /// Drops ticks whose labels would touch. `extent` is a label's share of the axis.
    pub(crate) fn without_crowding(mut self, extent: impl Fn(&str) -> f64) -> Self {
        self.ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.ticks.dedup_by(|next, kept| next.0 - kept.0 < 0.5 * (extent(&next.1) + extent(&kept.1)));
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
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.iter().map(|tick| tick.0).collect() }
    }

    fn range(&self) -> Range<f64> {
        0.0..1.0
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, position: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *position).map(|tick| tick.1.clone()).unwrap_or_default()
    }
}
