//! Plots of the detection error trade-off.

use ivlab_eval::results::{BASE, SystemResult};

use super::axis::{Axis, PROBIT_TICKS};
use super::chart::{Chart, MAX_SERIES, NEUTRAL, Pen, Size};
use super::geometry::Point;
use super::plot::{Plot, Points, title};
use crate::grid::Grid;
use crate::study::{ListResults, Study, is_unchanged, point_name, with_curves};
use crate::text::distinct;

const SIZE: Size = Size { width: 400.0, height: 400.0 };

pub(crate) fn det_of_systems<'a>(study: &Study, list: &ListResults<'a>) -> Vec<Plot<'a>> {
    let title = title("Detection error trade-off", study, list);
    let limits = limits(study, &list.base);
    let mut plots = Vec::new();
    for runs in with_curves(&list.base).chunks(MAX_SERIES) {
        let chart = det(study, &title, limits, runs, |run| &run.name);
        let points = Points::Tradeoffs(runs.to_vec());
        plots.push(Plot { name: format!("det {}", list.name), chart, points, on_page: true });
    }
    plots
}

/// Each system's variants, a few at a time beside its first.
pub(crate) fn det_of_variants<'a>(study: &Study, list: &ListResults<'a>) -> Vec<Plot<'a>> {
    let mut plots = Vec::new();
    for (system, rows) in list.by_system() {
        let mut rows = with_curves(rows);
        rows.retain(|row| !is_unchanged(row));
        let Some((first, others)) = rows.split_first() else { continue };
        if others.is_empty() {
            continue;
        }
        let title = title(&format!("Variants of {}", study.names.show(system)), study, list);
        let limits = limits(study, &rows);
        let plot_count = others.len().div_ceil(MAX_SERIES - 1);
        let per_plot = others.len().div_ceil(plot_count);
        for (part, others) in others.chunks(per_plot).enumerate() {
            let runs = [&[*first], others].concat();
            plots.push(Plot {
                name: format!("det {system} variants {}", list.name),
                chart: det(study, &title, limits, &runs, |run| &run.variant),
                points: Points::Tradeoffs(runs),
                on_page: system == list.primary.name && part < 4,
            });
        }
    }
    plots
}

/// For each system in each variant, a curve for each trial list.
pub(crate) fn det_of_conditions<'a>(study: &Study, grid: &Grid<'a>) -> Vec<Plot<'a>> {
    let every_run: Vec<_> = grid.rows.iter().flat_map(|row| row.first_runs()).collect();
    let limits = limits(study, &every_run);
    let mut plots = Vec::new();
    for row in &grid.rows {
        let runs = with_curves(&row.first_runs());
        let is_base = row.variant == BASE;
        if !is_base && runs.iter().all(|run| is_unchanged(run)) {
            continue;
        }
        let mut title = study.names.show(row.system);
        if study.has_variants() {
            title += &format!(": {}", study.names.show(row.variant));
        }
        title += study.synthetic_tag();
        let variant = if is_base { "" } else { row.variant };
        for runs in runs.chunks(MAX_SERIES) {
            plots.push(Plot {
                name: format!("{} det {} {variant}", grid.name(), row.system),
                chart: det(study, &title, limits, runs, |run| &run.trials),
                points: Points::Tradeoffs(runs.to_vec()),
                on_page: is_base,
            });
        }
    }
    plots
}

/// The range of both axes. Unless the recipe sets it, it holds the EER and every operating point of the runs that
/// will be compared.
fn limits(study: &Study, runs: &[&SystemResult]) -> [f64; 2] {
    if let Some(limits) = study.results.report.det_limits {
        return limits;
    }
    let marked = runs.iter().flat_map(|run| run.curves.min_dcf_points.as_flattened().iter().copied());
    let around_eer = runs.iter().flat_map(|run| [run.eer / 10.0, 1.5 * run.eer]);
    let rates: Vec<f64> = marked.chain(around_eer).filter(|&rate| rate > 0.0).chain([0.01, 0.4]).collect();
    let least = rates.iter().copied().fold(1.0, f64::min);
    let greatest = rates.iter().copied().fold(0.0, f64::max);
    let low = PROBIT_TICKS.into_iter().rfind(|&tick| tick <= least).unwrap_or(PROBIT_TICKS[0]);
    let high = PROBIT_TICKS.into_iter().find(|&tick| tick >= greatest).unwrap_or(PROBIT_TICKS[PROBIT_TICKS.len() - 1]);
    [low, high]
}

/// `name` gives what tells the runs apart.
fn det(study: &Study, title: &str, limits: [f64; 2], runs: &[&SystemResult], name: fn(&SystemResult) -> &str) -> Chart {
    let [low, high] = limits;
    let x = Axis::probit("False-alarm rate (%)", low, high);
    let y = Axis::probit("Miss rate (%)", low, high);
    // A marker beyond the axes is drawn on their edge. The recipe's limits may cut off any part of a curve, and a
    // marker could then land far from it.
    let has_own_limits = study.results.report.det_limits.is_some();
    let is_inside = |rate: f64| (low..=high).contains(&rate);
    let is_marked = |&(p_fa, p_miss): &Point| !has_own_limits || (is_inside(p_fa) && is_inside(p_miss));

    let mut chart = Chart::new(title, x, y, SIZE);
    chart.draw(Pen::Rule(NEUTRAL), [(low, low), (high, high)]);
    for (series, run) in runs.iter().enumerate() {
        chart.draw(Pen::Line(series), run.curves.tradeoff.iter().map(|point| (point.p_fa, point.p_miss)));
        chart.add_to_legend(&study.names.show(name(run)), &[Pen::Line(series)]);
    }
    let mut mark = |label: &str, shape: usize, filled: bool, place: &dyn Fn(&SystemResult) -> Option<Point>| {
        let marker = |color| Pen::Marker { color, shape, filled };
        let places: Vec<Option<Point>> = runs.iter().map(|run| place(run).filter(is_marked)).collect();
        for (series, &place) in places.iter().enumerate() {
            chart.draw(marker(series), place);
        }
        if places.iter().any(Option::is_some) {
            chart.add_to_legend(label, &[marker(NEUTRAL)]);
        }
    };
    let points = distinct(runs.iter().flat_map(|run| &run.min_dcf).map(point_name));
    for (index, point) in points.iter().enumerate().take(MAX_SERIES - 1) {
        mark(&format!("minDCF ({point})"), index + 1, true, &|run| min_dcf_place(run, point));
    }
    mark("EER", 0, false, &|run| Some((run.eer, run.eer)));
    chart
}

/// The error rates at which a run reaches its minDCF.
fn min_dcf_place(run: &SystemResult, point: &str) -> Option<Point> {
    let index = run.min_dcf.iter().position(|cost| point_name(cost) == point)?;
    let &[p_fa, p_miss] = run.curves.min_dcf_points.get(index)?;
    Some((p_fa, p_miss))
}
