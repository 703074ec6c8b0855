//! Forest plots of the paired differences in EER and in DER.

use ivlab_eval::results::{BASE, Difference, SystemResult};

use super::axis::Axis;
use super::chart::{Chart, NEUTRAL, Pen, Size};
use super::plot::{Plot, Points, title};
use crate::study::{ListResults, Study, is_unchanged};
use crate::tables::{Builder, Cell, Unit};

const ROW_HEIGHT: f64 = 20.0;
/// Up to this many differences share a plot. With more, each system has its own.
const SHARED_ROWS: usize = 24;
const MAX_ROWS: usize = 40;

struct Row<'a> {
    system: &'a SystemResult,
    difference: Difference,
}

pub(crate) fn differences(study: &Study, list: &ListResults) -> Vec<Plot<'static>> {
    let mut rows = Vec::new();
    for &system in &list.rows {
        if let Some(differences) = &system.difference
            && !is_unchanged(system)
        {
            rows.push(Row { system, difference: differences.eer });
        }
    }
    let x = common_axis("EER", rows.iter().map(|row| row.difference));
    let is_shared = rows.len() <= SHARED_ROWS;
    let names = study.names;
    let base = names.show(BASE);

    let mut plots = Vec::new();
    let groups = rows.chunk_by(|a, b| is_shared || a.system.name == b.system.name);
    for rows in groups.flat_map(|group| group.chunks(MAX_ROWS)) {
        let first_system = rows[0].system.name.as_str();
        let is_one_system = list.has_variants() && rows.iter().all(|row| row.system.name == first_system);
        let subject = if is_one_system {
            format!("{}: difference from {base}", names.show(first_system))
        } else if list.has_variants() {
            format!("Difference from {base}")
        } else {
            format!("Difference from {}", names.show(&list.primary.name))
        };
        let y = Axis::rows(rows.iter().map(|row| label(list, row.system, is_one_system)));
        let chart = forest(
            &title(&subject, study, list),
            x.clone(),
            y,
            &rows.iter().map(|row| row.difference).collect::<Vec<_>>(),
        );
        let system = if is_one_system && !is_shared { first_system } else { "" };
        let name = format!("differences {system} {}", list.name);
        plots.push(Plot { name, chart, points: points(rows), on_page: true });
    }
    plots
}

pub(crate) fn differences_in_der(study: &Study) -> Vec<Plot<'static>> {
    let systems = study.results.diarization.iter().filter(|system| study.results.repeat_of(&system.variant).is_none());
    let rows: Vec<_> = systems.filter_map(|system| Some((system, system.der_difference?))).collect();
    let x = common_axis("DER", rows.iter().map(|&(_, difference)| difference));
    let mut plots = Vec::new();
    for rows in rows.chunks(MAX_ROWS) {
        let labels =
            rows.iter().map(|(row, _)| format!("{}: {}", study.names.show(&row.name), study.names.show(&row.variant)));
        let differences: Vec<Difference> = rows.iter().map(|&(_, difference)| difference).collect();
        let chart =
            forest(&format!("Difference in DER{}", study.synthetic_tag()), x.clone(), Axis::rows(labels), &differences);
        let mut table = Builder::new("", rows);
        table
            .column("", "system", |(row, _)| Cell::text(&row.name))
            .column("", "variant", |(row, _)| Cell::text(&row.variant))
            .column("", "delta_der", |&(_, difference)| Cell::difference(Some(difference), Unit::Percent));
        plots.push(Plot {
            name: "differences in der".into(),
            chart,
            points: Points::Listed(table.finish([])),
            on_page: true,
        });
    }
    plots
}

/// One scale for all the plots, with room on both sides of zero.
fn common_axis(figure: &str, differences: impl Iterator<Item = Difference>) -> Axis {
    let mut ends = Vec::new();
    for difference in differences {
        ends.extend(difference.interval.unwrap_or([difference.value; 2]));
    }
    let farthest = ends.iter().map(|end| end.abs()).fold(1e-4, f64::max);
    ends.extend([-0.1 * farthest, 0.1 * farthest]);
    Axis::linear(&format!("Δ{figure} (percentage points; left is better)"), ends.iter().map(|end| 100.0 * end))
}

/// Names a row, without repeating what the plot's title says.
fn label(list: &ListResults, row: &SystemResult, title_names_system: bool) -> String {
    let reference = list.reference(row);
    let system = list.names.show(&row.name);
    let variant = list.names.show(&row.variant);
    if !list.has_variants() {
        system
    } else if reference.name != row.name {
        format!("{system}: {variant} vs {}", list.names.show(&reference.name))
    } else if title_names_system {
        variant
    } else {
        format!("{system}: {variant}")
    }
}

fn points(rows: &[Row]) -> Points<'static> {
    let mut table = Builder::new("", rows);
    table
        .column("", "trials", |row| Cell::text(&row.system.trials))
        .column("", "system", |row| Cell::text(&row.system.name))
        .column("", "variant", |row| Cell::text(&row.system.variant))
        .column("", "delta_eer", |row| Cell::difference(Some(row.difference), Unit::Percent));
    Points::Listed(table.finish([]))
}

fn forest(title: &str, x: Axis, y: Axis, rows: &[Difference]) -> Chart {
    let significant = [Pen::Rule(0), Pen::Marker { color: 0, shape: 0, filled: true }];
    let not_significant = [Pen::Rule(NEUTRAL), Pen::Marker { color: NEUTRAL, shape: 0, filled: false }];

    let mut chart = Chart::new(title, x, y, Size { width: 340.0, height: ROW_HEIGHT * (rows.len() as f64 + 0.2) });
    chart.draw(Pen::Rule(NEUTRAL), [(0.0, -1.0), (0.0, rows.len() as f64)]);
    for (index, difference) in rows.iter().enumerate() {
        let point = |value: f64| (100.0 * value, index as f64);
        let [whisker, marker] = if difference.is_significant() { significant } else { not_significant };
        if let Some(ends) = difference.interval {
            chart.draw(whisker, ends.map(point));
        }
        chart.draw(marker, [point(difference.value)]);
    }
    if rows.iter().any(|row| row.interval.is_some()) {
        chart.add_to_legend("significant", &significant);
        chart.add_to_legend("not significant", &not_significant);
    }
    chart
}
