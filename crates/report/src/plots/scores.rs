//! Plots of scores: distributions, and the Tippett and applied-probability-of-error plots.

use std::f64::consts::LN_10;

use ivlab_eval::results::{BayesError, Curves, Histograms, SystemResult};

use super::axis::Axis;
use super::chart::{Chart, NEUTRAL, Pen, Size};
use super::plot::{Plot, Points, title};
use crate::study::{ListResults, Study, with_curves};
use crate::tables::{Builder, Cell};
use crate::text::{decimal, shortened};

const SMALL: Size = Size { width: 270.0, height: 200.0 };

/// The distributions, the Tippett plot and the applied probability of error, for each system of the base.
pub(crate) fn score_plots<'a>(study: &Study, list: &ListResults<'a>) -> Vec<Plot<'a>> {
    let mut plots = Vec::new();
    for row in with_curves(&list.base) {
        let system = shortened(&study.names.show(&row.name), 28);
        let title = |kind| title(&format!("{kind}: {system}"), study, list);
        let charts = [
            ("scores", distributions(&title("Scores"), row), bins(&row.curves.histograms)),
            ("tippett", tippett(&title("Tippett"), row), Points::Tradeoffs(vec![row])),
            ("ape", applied_error(&title("APE"), &row.curves), error_rates(&row.curves.bayes_error)),
        ];
        for (kind, chart, points) in charts {
            plots.push(Plot { name: format!("{kind} {} {}", row.name, list.name), chart, points, on_page: true });
        }
    }
    plots
}

fn distributions(title: &str, row: &SystemResult) -> Chart {
    let histograms = &row.curves.histograms;
    let classes = [("target", &histograms.targets), ("non-target", &histograms.nontargets)];
    let heights = histograms.targets.iter().chain(&histograms.nontargets).map(|fraction| 100.0 * fraction);
    let x_title = if row.calibrated { "Log-likelihood ratio" } else { "Score" };
    let x = Axis::linear(x_title, histograms.edges.iter().copied());
    let y = Axis::linear("Share of its class (%)", heights.chain([0.0]));
    let mut chart = Chart::new(title, x, y, SMALL);
    for (series, (label, fractions)) in classes.into_iter().enumerate() {
        // At each edge, the outline steps from the height of one bin to that of the next.
        let mut outline = Vec::new();
        let mut height = 0.0;
        for (bin, &edge) in histograms.edges.iter().enumerate() {
            outline.push((edge, height));
            height = fractions.get(bin).map_or(0.0, |fraction| 100.0 * fraction);
            outline.push((edge, height));
        }
        chart.draw(Pen::Area(series), outline.clone());
        chart.draw(Pen::Line(series), outline);
        chart.add_to_legend(label, &[Pen::Area(series), Pen::Line(series)]);
    }
    chart
}

fn bins(histograms: &Histograms) -> Points<'static> {
    let bins: Vec<usize> = (0..histograms.targets.len()).collect();
    let mut table = Builder::new("", &bins);
    table
        .column("", "from", |&bin| Cell::exact(histograms.edges[bin]))
        .column("", "to", |&bin| Cell::exact(histograms.edges[bin + 1]))
        .column("", "targets", |&bin| Cell::exact(histograms.targets[bin]))
        .column("", "nontargets", |&bin| Cell::exact(histograms.nontargets[bin]));
    Points::Listed(table.finish([]))
}

fn tippett(title: &str, row: &SystemResult) -> Chart {
    let x_title = if row.calibrated { "log₁₀ likelihood ratio" } else { "Score as log₁₀ LR (not calibrated)" };
    let x = Axis::linear(x_title, row.curves.histograms.edges.iter().map(|edge| edge / LN_10).chain([0.0]));
    let points: Vec<_> = row.curves.tradeoff.iter().map(|point| [point.threshold, point.p_miss, point.p_fa]).collect();
    tippett_chart(title, x, &points, SMALL)
}

/// A validation's Tippett plot, with one log-likelihood ratio marked on it.
pub(crate) fn case_on_tippett(points: &[[f64; 3]], llr: f64) -> Chart {
    // The extreme 0.1% at either end would squeeze the rest.
    let central = points.iter().filter(|[_, p_miss, p_fa]| *p_miss < 0.999 && *p_fa < 0.999);
    let value = llr / LN_10;
    let shown = central.map(|[threshold, ..]| threshold / LN_10).chain([0.0, value - 0.2, value + 0.2]);
    let x = Axis::linear("log₁₀ likelihood ratio", shown);
    let mut chart = tippett_chart("Tippett plot of the validation", x, points, Size { width: 560.0, height: 280.0 });
    chart.draw(Pen::Line(2), [(value, 0.0), (value, 100.0)]);
    chart.add_to_legend(&format!("this case, {}", decimal(value, 2)), &[Pen::Line(2)]);
    chart
}

/// Each point is a threshold, and the two error rates there.
fn tippett_chart(title: &str, x: Axis, points: &[[f64; 3]], size: Size) -> Chart {
    let mut chart = Chart::new(title, x, Axis::between("Cumulative share (%)", 0.0, 100.0), size);
    chart.draw(Pen::Rule(NEUTRAL), [(0.0, 0.0), (0.0, 100.0)]);
    chart.draw(Pen::Line(0), points.iter().map(|[threshold, p_miss, _]| (threshold / LN_10, 100.0 * p_miss)));
    chart.draw(Pen::Line(1), points.iter().map(|[threshold, _, p_fa]| (threshold / LN_10, 100.0 * p_fa)));
    chart.add_to_legend("targets below", &[Pen::Line(0)]);
    chart.add_to_legend("non-targets above", &[Pen::Line(1)]);
    chart
}

fn applied_error(title: &str, curves: &Curves) -> Chart {
    let points = &curves.bayes_error;
    // The axis leaves a quarter more room above the actual errors.
    let highest = points.iter().map(|point| 125.0 * point.actual);
    let x = Axis::between("Prior log odds", -7.0, 7.0);
    let y = Axis::linear("Probability of error (%)", highest.map(|rate| rate.min(100.0)).chain([0.0]));
    let mut chart = Chart::new(title, x, y, SMALL);
    let mut line = |label, pen, rate: fn(&BayesError) -> f64| {
        chart.draw(pen, points.iter().map(|point| (point.prior_log_odds, 100.0 * rate(point))));
        chart.add_to_legend(label, &[pen]);
    };
    line("actual", Pen::Line(0), |point| point.actual);
    line("best", Pen::Line(1), |point| point.minimum);
    line("prior", Pen::Rule(NEUTRAL), |point| point.prior_only);
    chart
}

fn error_rates(points: &[BayesError]) -> Points<'static> {
    let mut table = Builder::new("", points);
    table
        .column("", "prior_log_odds", |point| Cell::exact(point.prior_log_odds))
        .column("", "actual", |point| Cell::exact(point.actual))
        .column("", "minimum", |point| Cell::exact(point.minimum))
        .column("", "prior_only", |point| Cell::exact(point.prior_only));
    Points::Listed(table.finish([]))
}
