//! Plots of the run itself: EM convergence and time per stage.

use ivlab_eval::results::{BASE, StageResult};

use super::Plot;
use super::axis::Axis;
use super::chart::{Chart, MAX_SERIES, Pen};
use crate::study::Study;
use crate::tables::stage_totals;
use crate::text::distinct;

/// A plot for each trained model, with a line for each variant that trained its own.
pub(crate) fn convergence(study: &Study) -> Vec<Plot> {
    let is_repeat = |stage: &StageResult| study.results.repeat_of(&stage.variant).is_some();
    let trained: Vec<_> =
        study.results.stages.iter().filter(|stage| !stage.objectives.is_empty() && !is_repeat(stage)).collect();
    let mut plots = Vec::new();
    for (name, label) in distinct(trained.iter().map(|stage| (&stage.name, &stage.label))) {
        let stages: Vec<_> =
            trained.iter().copied().filter(|stage| stage.name == *name && stage.label == *label).collect();
        let title = if label.is_empty() { name.clone() } else { format!("{name}: {label}") };
        // Objectives of models of different sizes differ by far more than they rise, so the first is drawn alone.
        let (first, others) = stages.split_at(1);
        plots.push(Plot { name: format!("em {title}"), chart: objectives(&title, first, false), on_page: true });
        for others in others.chunks(MAX_SERIES) {
            plots.push(Plot {
                name: format!("em {title} variants"),
                chart: objectives(&title, others, true),
                on_page: false,
            });
        }
    }
    plots
}

fn objectives(title: &str, stages: &[&StageResult], as_gain: bool) -> Chart {
    let values = |stage: &StageResult| -> Vec<f64> {
        stage.objectives.iter().map(|value| if as_gain { value - stage.objectives[0] } else { *value }).collect()
    };
    let x = Axis::counting("EM iteration", stages.iter().map(|stage| stage.objectives.len()).max().unwrap_or(1));
    let y_title = if as_gain { "Gain in objective" } else { "Objective" };
    let mut chart =
        Chart::new(title, x, Axis::linear(y_title, stages.iter().flat_map(|stage| values(stage))), (260.0, 170.0));
    for (color, stage) in stages.iter().enumerate() {
        let pens = [Pen::Line(color), Pen::Marker { color, shape: color, filled: true }];
        let pens = &pens[..if stage.objectives.len() <= 20 { 2 } else { 1 }];
        for &pen in pens {
            chart.draw(pen, (1..).map(f64::from).zip(values(stage)));
        }
        if as_gain || !["", BASE].contains(&stage.variant.as_str()) {
            chart.explain(&stage.variant, pens);
        }
    }
    chart
}

pub(crate) fn stage_times(study: &Study) -> Vec<Plot> {
    let totals = stage_totals(&study.results.stages);
    if totals.is_empty() {
        return Vec::new();
    }
    let x = Axis::linear("Wall time (s)", totals.iter().map(|total| total.seconds).chain([0.0]));
    let y = Axis::rows(
        totals.iter().map(|total| format!("{}{}", total.name, if total.computed == 0 { " (cached)" } else { "" })),
    );
    let mut chart = Chart::new("Time per stage", x, y, (400.0, 24.0 * totals.len() as f64));
    for (row, total) in (0..).map(f64::from).zip(&totals) {
        let bar = [(0.0, row - 0.3), (total.seconds, row - 0.3), (total.seconds, row + 0.3), (0.0, row + 0.3)];
        chart.draw(Pen::Area(0), bar);
        chart.draw(Pen::Rule(0), bar);
    }
    vec![Plot { name: "stage times".into(), chart, on_page: true }]
}
