//! Plots of the run itself: EM convergence and time per stage.

use ivlab_eval::results::{BASE, StageResult};

use super::axis::Axis;
use super::chart::{Chart, MAX_SERIES, Pen, Size};
use super::plot::{Plot, Points};
use crate::names::Names;
use crate::stages::{StageTotal, stage_totals};
use crate::study::Study;
use crate::tables::{Builder, Cell};
use crate::text::distinct;

/// A longer line is drawn without markers.
const MAX_MARKERS: usize = 20;

/// What the y axis of a convergence plot shows.
#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    Objective,
    /// The objective minus its first value.
    Gain,
}

/// A plot for each trained model, with a line for each variant that trained its own.
pub(crate) fn convergence(study: &Study) -> Vec<Plot<'static>> {
    let is_repeat = |stage: &StageResult| study.results.repeat_of(&stage.variant).is_some();
    let trained: Vec<_> =
        study.results.stages.iter().filter(|stage| !stage.objectives.is_empty() && !is_repeat(stage)).collect();
    let mut plots = Vec::new();
    for (name, label) in distinct(trained.iter().map(|stage| (&stage.name, &stage.label))) {
        let stages: Vec<_> =
            trained.iter().copied().filter(|stage| stage.name == *name && stage.label == *label).collect();
        let title = if label.is_empty() { name.clone() } else { format!("{name}: {}", study.names.show(label)) };
        // Objectives of models of different sizes differ by far more than they rise, so the first is drawn alone.
        let (first, others) = stages.split_at(1);
        plots.push(Plot {
            name: format!("em {name} {label}"),
            chart: objectives(&title, first, Quantity::Objective, study.names),
            points: objective_points(first),
            on_page: true,
        });
        for others in others.chunks(MAX_SERIES) {
            plots.push(Plot {
                name: format!("em {name} {label} variants"),
                chart: objectives(&title, others, Quantity::Gain, study.names),
                points: objective_points(others),
                on_page: false,
            });
        }
    }
    plots
}

fn objectives(title: &str, stages: &[&StageResult], quantity: Quantity, names: Names) -> Chart {
    let values = |stage: &StageResult| match quantity {
        Quantity::Objective => stage.objectives.clone(),
        Quantity::Gain => stage.objectives.iter().map(|value| value - stage.objectives[0]).collect(),
    };
    let y_title = match quantity {
        Quantity::Objective => "Objective",
        Quantity::Gain => "Gain in objective",
    };
    let iterations = stages.iter().map(|stage| stage.objectives.len()).max().unwrap_or(1);
    let x = Axis::counting("EM iteration", iterations);
    let y = Axis::linear(y_title, stages.iter().flat_map(|stage| values(stage)));
    let mut chart = Chart::new(title, x, y, Size { width: 260.0, height: 170.0 });
    for (color, stage) in stages.iter().enumerate() {
        let mut pens = vec![Pen::Line(color)];
        if stage.objectives.len() <= MAX_MARKERS {
            pens.push(Pen::Marker { color, shape: color, filled: true });
        }
        for &pen in &pens {
            chart.draw(pen, (1..).map(f64::from).zip(values(stage)));
        }
        let is_base = stage.variant.is_empty() || stage.variant == BASE;
        if quantity == Quantity::Gain || !is_base {
            chart.add_to_legend(&names.show(&stage.variant), &pens);
        }
    }
    chart
}

fn objective_points(stages: &[&StageResult]) -> Points<'static> {
    let mut rows: Vec<(&StageResult, usize)> = Vec::new();
    for &stage in stages {
        rows.extend((0..stage.objectives.len()).map(|index| (stage, index)));
    }
    let mut table = Builder::new("", &rows);
    table
        .column("", "variant", |(stage, _)| Cell::text(&stage.variant))
        .column("", "iteration", |&(_, index)| Cell::count(index + 1))
        .column("", "objective", |&(stage, index)| Cell::exact(stage.objectives[index]));
    Points::Listed(table.finish([]))
}

pub(crate) fn stage_times(study: &Study) -> Vec<Plot<'static>> {
    let totals = stage_totals(&study.results.stages);
    if totals.is_empty() {
        return Vec::new();
    }
    let x = Axis::linear("Wall time (s)", totals.iter().map(|total| total.seconds).chain([0.0]));
    let label = |total: &StageTotal| {
        if total.computed == 0 { format!("{} (cached)", total.name) } else { total.name.to_owned() }
    };
    let y = Axis::rows(totals.iter().map(label));
    let mut chart = Chart::new("Time per stage", x, y, Size { width: 400.0, height: 24.0 * totals.len() as f64 });
    for (row, total) in (0..).map(f64::from).zip(&totals) {
        let bar = [(0.0, row - 0.3), (total.seconds, row - 0.3), (total.seconds, row + 0.3), (0.0, row + 0.3)];
        chart.draw(Pen::Area(0), bar);
        chart.draw(Pen::Rule(0), bar);
    }
    let mut table = Builder::new("", &totals);
    table.column("", "stage", |total| Cell::text(total.name));
    table.column("", "seconds", |total| Cell::exact(total.seconds));
    vec![Plot { name: "stage times".into(), chart, points: Points::Listed(table.finish([])), on_page: true }]
}
