//! Plots across variants: paired differences, and a figure against each swept value.

use ivlab_eval::results::{Difference, SystemResult, VariantResult};
use serde_json::Value;

use super::axis::Axis;
use super::chart::{Chart, MAX_SERIES, NEUTRAL, Pen};
use super::{Plot, title};
use crate::study::{List, Study, is_unchanged, point_name};
use crate::text::{distinct, setting, settings};

const ROW_HEIGHT: f64 = 20.0;
/// Up to this many differences share a plot; beyond it each system has its own.
const SHARED_ROWS: usize = 24;
const MAX_ROWS: usize = 40;

/// A forest plot of the paired differences in EER.
pub(crate) fn differences(study: &Study, list: &List) -> Vec<Plot> {
    let changed = list.rows.iter().filter(|row| !is_unchanged(row));
    let rows: Vec<_> = changed.filter_map(|row| Some((*row, row.difference.as_ref()?.eer))).collect();
    // One scale for all, with room on both sides of zero.
    let ends = rows.iter().flat_map(|(_, difference)| difference.interval.unwrap_or([difference.value; 2]));
    let room = 0.1 * ends.clone().fold(1e-4, |reach: f64, end| reach.max(end.abs()));
    let x = Axis::linear("ΔEER (percentage points; left is better)", ends.chain([-room, room]).map(|end| 100.0 * end));
    let groups = rows.chunk_by(|a, b| rows.len() <= SHARED_ROWS || a.0.name == b.0.name);
    let plot = |group: &[(&SystemResult, Difference)]| {
        let one_system = list.has_variants() && group.iter().all(|row| row.0.name == group[0].0.name);
        let system = if one_system { group[0].0.name.as_str() } else { "" };
        let label = |row: &SystemResult| match (one_system, list.has_variants()) {
            _ if list.reference(row).name != row.name && list.has_variants() => {
                format!("{}: {} vs {}", row.name, row.variant, list.reference(row).name)
            }
            (true, _) => row.variant.clone(),
            (false, true) => format!("{}: {}", row.name, row.variant),
            (false, false) => row.name.clone(),
        };
        let what = match (one_system, list.has_variants()) {
            (true, _) => format!("{system}: difference from base"),
            (false, true) => "Difference from base".into(),
            (false, false) => format!("Difference from {}", list.primary.name),
        };
        let chart = forest(&title(&what, study, list), x.clone(), group, label);
        let name = format!("differences {} {}", if rows.len() > SHARED_ROWS { system } else { "" }, list.name);
        Plot { name, chart, on_page: true }
    };
    groups.flat_map(|group| group.chunks(MAX_ROWS)).map(plot).collect()
}

fn forest(
    title: &str,
    x: Axis,
    rows: &[(&SystemResult, Difference)],
    label: impl Fn(&SystemResult) -> String,
) -> Chart {
    let y = Axis::rows(rows.iter().map(|row| label(row.0)));
    let mut chart = Chart::new(title, x, y, (340.0, ROW_HEIGHT * (rows.len() as f64 + 0.2)));
    chart.draw(Pen::Rule(NEUTRAL), [(0.0, -1.0), (0.0, rows.len() as f64)]);
    let pens = |real| {
        let color = if real { 0 } else { NEUTRAL };
        [Pen::Rule(color), Pen::Marker { color, shape: 0, filled: real }]
    };
    for (row, (_, difference)) in rows.iter().enumerate() {
        let [whisker, marker] = pens(difference.real);
        chart.draw(whisker, difference.interval.into_iter().flatten().map(|end| (100.0 * end, row as f64)));
        chart.draw(marker, [(100.0 * difference.value, row as f64)]);
    }
    if rows.iter().any(|row| row.1.interval.is_some()) {
        chart.explain("real", &pens(true));
        chart.explain("95% interval holds zero", &pens(false));
    }
    chart
}

/// One system at each value of a swept key, with the other swept keys fixed.
struct Series<'a> {
    system: &'a str,
    other_keys: String,
    /// Each result, with its value's index.
    points: Vec<(usize, &'a SystemResult)>,
}

/// A figure and its interval.
type Estimate = (f64, Option<[f64; 2]>);

/// EER and minDCF against each swept key.
pub(crate) fn sweeps(study: &Study, list: &List) -> Vec<Plot> {
    let swept: Vec<_> =
        study.results.variants.iter().filter(|variant| variant.swept && variant.repeat_of.is_none()).collect();
    let min_dcf_title = format!("minDCF ({})", list.primary.min_dcf.first().map(point_name).unwrap_or_default());
    let eer = |row: &SystemResult| (100.0 * row.eer, row.eer_interval.map(|ends| ends.map(|end| 100.0 * end)));
    let min_dcf = |row: &SystemResult| row.min_dcf.first().map_or((f64::NAN, None), |cost| (cost.value, cost.interval));
    let mut plots = Vec::new();
    for key in distinct(swept.iter().flat_map(|variant| variant.changes.keys())) {
        let mut values = distinct(swept.iter().filter_map(|variant| variant.changes.get(key)));
        if values.len() < 2 {
            continue;
        } else if values.iter().all(|value| value.is_number()) {
            values.sort_by(|a, b| a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(std::cmp::Ordering::Equal));
        }
        let all = series_of(list, &swept, key, &values);
        let shared = all.len() <= MAX_SERIES;
        for group in all.chunk_by(|a, b| shared || a.system == b.system) {
            let one_system = group.iter().all(|series| series.system == group[0].system);
            let system = if shared { "" } else { group[0].system };
            let title = title(if one_system { group[0].system } else { "Sweep" }, study, list);
            for (part, series) in group.chunks(MAX_SERIES).enumerate() {
                let on_page = shared || (system == list.primary.name && part < 2);
                let charts = [
                    ("eer", sweep(&title, key, &values, series, "EER (%)", eer)),
                    ("min dcf", sweep(&title, key, &values, series, &min_dcf_title, min_dcf)),
                ];
                let name = |figure| format!("sweep {key} {figure} {system} {}", list.name);
                plots.extend(charts.map(|(figure, chart)| Plot { name: name(figure), chart, on_page }));
            }
        }
    }
    plots
}

fn series_of<'a>(list: &List<'a>, swept: &[&VariantResult], key: &str, values: &[&Value]) -> Vec<Series<'a>> {
    let mut all: Vec<Series> = Vec::new();
    for &row in &list.rows {
        let Some(variant) = swept.iter().find(|variant| variant.name == row.variant) else { continue };
        let Some(index) = values.iter().position(|&value| Some(value) == variant.changes.get(key)) else { continue };
        let other_keys = settings(variant.changes.iter().filter(|(other, _)| *other != key));
        match all.iter_mut().find(|series| series.system == row.name && series.other_keys == other_keys) {
            Some(series) => series.points.push((index, row)),
            None => all.push(Series { system: &row.name, other_keys, points: vec![(index, row)] }),
        }
    }
    all.iter_mut().for_each(|series| series.points.sort_by_key(|point| point.0));
    all
}

/// Numbers run along the bottom and are joined by lines. Other values have no order and long names, so they are rows.
fn sweep(
    title: &str,
    key: &str,
    values: &[&Value],
    all: &[Series],
    figure: &str,
    estimate: impl Fn(&SystemResult) -> Estimate,
) -> Chart {
    let estimates = all.iter().flat_map(|series| &series.points).map(|point| estimate(point.1));
    let extent = estimates.flat_map(|(value, interval)| interval.unwrap_or([value; 2]));
    let numbers: Option<Vec<f64>> = values.iter().map(|value| value.as_f64()).collect();
    let mut chart = match &numbers {
        Some(numbers) => Chart::new(title, Axis::swept(key, numbers), Axis::linear(figure, extent), (400.0, 240.0)),
        None => {
            let height = values.len() as f64 * (ROW_HEIGHT + 9.0 * all.len() as f64);
            let rows = Axis::rows(values.iter().map(|value| setting(value)));
            Chart::new(&format!("{title}: {key}"), Axis::linear(figure, extent), rows, (300.0, height))
        }
    };
    let place =
        |index: usize, figure: f64| numbers.as_ref().map_or((figure, index as f64), |numbers| (numbers[index], figure));
    let one_system = all.iter().all(|series| series.system == all[0].system);
    for (color, series) in all.iter().enumerate() {
        let offset = color as f64 - (all.len() - 1) as f64 / 2.0;
        let nudge = if numbers.is_some() { (4.0 * offset, 0.0) } else { (0.0, -9.0 * offset) };
        for &(index, row) in &series.points {
            chart.draw_nudged(
                Pen::Rule(color),
                estimate(row).1.into_iter().flatten().map(|end| place(index, end)),
                nudge,
            );
        }
        let pens = [Pen::Line(color), Pen::Marker { color, shape: color, filled: true }];
        let pens = &pens[usize::from(numbers.is_none())..];
        for &pen in pens {
            chart.draw_nudged(pen, series.points.iter().map(|&(index, row)| place(index, estimate(row).0)), nudge);
        }
        match (one_system, series.other_keys.as_str()) {
            (true, "") => {}
            (true, other_keys) => chart.explain(other_keys, pens),
            (false, "") => chart.explain(series.system, pens),
            (false, other_keys) => chart.explain(&format!("{}, {other_keys}", series.system), pens),
        }
    }
    chart
}
