//! One figure against one swept recipe key.

use std::cmp::Ordering;

use ivlab_eval::results::VariantResult;
use serde_json::Value;

use super::axis::Axis;
use super::chart::{Chart, Pen, Size};
use super::plot::Points;
use crate::grid::Figure;
use crate::names::Names;
use crate::study::{Point, Study};
use crate::tables::{Builder, Cell, Unit};
use crate::text::{distinct, setting};

/// In pixels, for a value that is shown as a row.
const ROW_HEIGHT: f64 = 20.0;
/// Series are set this many pixels apart, so that their whiskers do not hide each other.
const SERIES_GAP_ACROSS: f64 = 4.0;
const SERIES_GAP_DOWN: f64 = 9.0;

/// A swept key, and the values that it takes.
pub(super) struct Sweep<'a> {
    pub(super) key: &'a str,
    values: Vec<&'a Value>,
    variants: Vec<&'a VariantResult>,
    names: Names<'a>,
}

/// One system at each value of a swept key, with the other swept keys fixed.
pub(super) struct Track<'a, Row> {
    pub(super) system: &'a str,
    pub(super) other_keys: Vec<(&'a String, &'a Value)>,
    /// Each with an index into the sweep's values, in their order.
    pub(super) rows: Vec<(usize, Row)>,
}

/// One line of a chart.
pub(super) struct Series<'a> {
    /// Empty if the legend need not name it.
    pub(super) label: String,
    pub(super) condition: &'a str,
    pub(super) system: &'a str,
    pub(super) estimates: Vec<Estimate<'a>>,
}

/// A figure at one swept value.
pub(super) struct Estimate<'a> {
    /// An index into the sweep's values.
    pub(super) at: usize,
    pub(super) variant: &'a str,
    pub(super) value: f64,
    pub(super) whisker: Option<[f64; 2]>,
}

impl<'a> Sweep<'a> {
    /// Every key that takes several values.
    pub(super) fn all(study: &Study<'a>) -> Vec<Self> {
        let variants = study.results.variants.iter();
        let variants: Vec<_> = variants.filter(|variant| variant.swept && variant.repeat_of.is_none()).collect();
        let mut sweeps = Vec::new();
        for key in distinct(variants.iter().flat_map(|variant| variant.changes.keys())) {
            let mut values = distinct(variants.iter().filter_map(|variant| variant.changes.get(key)));
            if values.iter().all(|value| value.is_number()) {
                values.sort_by(|a, b| a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(Ordering::Equal));
            }
            if values.len() > 1 {
                sweeps.push(Self { key, values, variants: variants.clone(), names: study.names });
            }
        }
        sweeps
    }

    /// Groups the rows that belong to this sweep. Each row comes with its system and its variant.
    pub(super) fn tracks<Row>(&self, rows: impl Iterator<Item = (&'a str, &'a str, Row)>) -> Vec<Track<'a, Row>> {
        let mut tracks: Vec<Track<Row>> = Vec::new();
        for (system, variant, row) in rows {
            let Some(variant) = self.variants.iter().find(|known| known.name == variant) else { continue };
            let own_value = variant.changes.get(self.key);
            let Some(at) = self.values.iter().position(|&value| Some(value) == own_value) else { continue };
            let other_keys: Vec<_> = variant.changes.iter().filter(|(key, _)| *key != self.key).collect();
            match tracks.iter_mut().find(|track| track.system == system && track.other_keys == other_keys) {
                Some(track) => track.rows.push((at, row)),
                None => tracks.push(Track { system, other_keys, rows: vec![(at, row)] }),
            }
        }
        for track in &mut tracks {
            track.rows.sort_by_key(|&(at, _)| at);
        }
        tracks
    }

    /// Numeric values go along the x axis, and lines join them. Other values have no order and may have long names, so
    /// each gets a row.
    pub(super) fn chart(&self, title: &str, all_series: &[Series], figure: Figure, point: &Point) -> Chart {
        let scale = if figure == Figure::Eer { 100.0 } else { 1.0 };
        let estimates = all_series.iter().flat_map(|series| &series.estimates);
        let ends = estimates.flat_map(|estimate| estimate.whisker.unwrap_or([estimate.value; 2]));
        let figure_axis = Axis::linear(&figure.title(point), ends.map(|end| scale * end));
        let key = self.names.show(self.key);
        let numbers: Option<Vec<f64>> = self.values.iter().map(|value| value.as_f64()).collect();
        let mut chart = match &numbers {
            Some(numbers) => {
                Chart::new(title, Axis::swept(&key, numbers), figure_axis, Size { width: 400.0, height: 240.0 })
            }
            None => {
                let height = self.values.len() as f64 * (ROW_HEIGHT + SERIES_GAP_DOWN * all_series.len() as f64);
                let rows = Axis::rows(self.values.iter().map(|value| self.names.value(value)));
                Chart::new(&format!("{title}: {key}"), figure_axis, rows, Size { width: 300.0, height })
            }
        };
        let place = |at: usize, value: f64| match &numbers {
            Some(numbers) => (numbers[at], scale * value),
            None => (scale * value, at as f64),
        };

        for (color, Series { label, estimates, .. }) in all_series.iter().enumerate() {
            let offset = color as f64 - (all_series.len() - 1) as f64 / 2.0;
            let nudge =
                if numbers.is_some() { (SERIES_GAP_ACROSS * offset, 0.0) } else { (0.0, -SERIES_GAP_DOWN * offset) };
            for estimate in estimates {
                if let Some(ends) = estimate.whisker {
                    chart.draw_nudged(Pen::Rule(color), ends.map(|end| place(estimate.at, end)), nudge);
                }
            }
            let marker = Pen::Marker { color, shape: color, filled: true };
            let pens = if numbers.is_some() { vec![Pen::Line(color), marker] } else { vec![marker] };
            for &pen in &pens {
                chart.draw_nudged(pen, estimates.iter().map(|estimate| place(estimate.at, estimate.value)), nudge);
            }
            if !label.is_empty() {
                chart.add_to_legend(label, &pens);
            }
        }
        chart
    }

    pub(super) fn points(&self, all_series: &[Series], figure: Figure) -> Points<'a> {
        let mut rows: Vec<(&Series, &Estimate)> = Vec::new();
        for series in all_series {
            rows.extend(series.estimates.iter().map(|estimate| (series, estimate)));
        }
        let swept_value = |value: &Value| match value.as_f64() {
            Some(number) => Cell::exact(number),
            None => Cell::text(setting(value)),
        };
        let mut table = Builder::new("", &rows);
        table
            .column("", "trials", |(series, _)| Cell::text(series.condition))
            .column("", "system", |(series, _)| Cell::text(series.system))
            .column("", "variant", |(_, estimate)| Cell::text(estimate.variant))
            .column("", "value", |(_, estimate)| swept_value(self.values[estimate.at]))
            .column("", figure.key(), |(_, estimate)| Cell::estimate(estimate.value, estimate.whisker, Unit::Plain));
        Points::Listed(table.finish([]))
    }
}
