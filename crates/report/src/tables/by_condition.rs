//! The tables of systems and variants by condition.

use ivlab_eval::results::{BASE, CLLR_OF_NO_ANSWER};

use super::table::{Builder, Cell, Table, Unit};
use crate::grid::{Figure, Grid, GridRow, Speakers};
use crate::study::{Study, uncalibrated};
use crate::text::distinct;

/// One figure's mean over the seeds, with a column for each condition. Cllr comes with minCllr.
pub(crate) fn by_condition(study: &Study, grid: &Grid, figure: Figure) -> Table {
    let names = study.names;
    let has_variants = grid.rows.iter().any(|row| row.variant != BASE);
    let system_heading = if only_system(grid).is_some() { "" } else { "System" };
    let seeds_heading = if seed_counts(grid).len() > 1 { "Seeds" } else { "" };

    let mut table = Builder::new(format!("{} {}", grid.name(), figure.key()), &grid.rows);
    table
        .column(system_heading, "system", |row| Cell::name(row.system, names))
        .column(if has_variants { "Variant" } else { "" }, "variant", |row| Cell::name(row.variant, names))
        .column(seeds_heading, "seeds", |row| Cell::count(row.seeds()))
        .group_by(|row| row.system);
    for (index, condition) in grid.conditions.iter().enumerate() {
        let key = |figure: Figure| format!("{}_{condition}", figure.key());
        let lowest = lowest_mean(grid, index, figure);
        table.column(&names.show(condition), &key(figure), |row| {
            let cell = if figure == Figure::Cllr { cllr_cell(row, index) } else { mean_cell(row, index, figure) };
            let is_lowest = lowest.as_ref() == Some(&cell.text);
            cell.strong_if(is_lowest)
        });
        if figure == Figure::Cllr {
            table.column("", &key(Figure::MinCllr), |row| mean_cell(row, index, Figure::MinCllr));
        }
    }

    let mut caption = vec![by_condition_title(study, grid, figure)];
    if grid.rows.len() > 1 {
        caption.push("The lowest of each column is in bold, whether or not it is significantly lower.".into());
    }
    if figure == Figure::Cllr {
        caption.extend(calibration_notes(study, grid));
    }
    table.finish(caption)
}

fn unit(figure: Figure) -> Unit {
    if figure == Figure::Eer { Unit::Percent } else { Unit::Cost }
}

/// The lowest mean of a column as it is shown, so that rows which look equal are treated alike.
fn lowest_mean(grid: &Grid, condition: usize, figure: Figure) -> Option<String> {
    let means = grid.rows.iter().filter_map(|row| row.over_seeds(condition, figure)).map(|seeds| seeds.mean);
    let lowest = means.reduce(f64::min)?;
    (grid.rows.len() > 1).then(|| unit(figure).show(lowest))
}

fn mean_cell(row: &GridRow, condition: usize, figure: Figure) -> Cell {
    let seeds = row.over_seeds(condition, figure);
    Cell::mean(seeds.map(|seeds| seeds.mean), seeds.and_then(|seeds| seeds.sd), unit(figure))
}

fn cllr_cell(row: &GridRow, condition: usize) -> Cell {
    let mut cell = mean_cell(row, condition, Figure::Cllr);
    if let Some(min_cllr) = row.over_seeds(condition, Figure::MinCllr) {
        let dagger = if is_worse_than_no_answer(row, condition) { " †" } else { "" };
        cell.detail = format!("({}){dagger}", Unit::Cost.show(min_cllr.mean));
    }
    cell
}

fn is_worse_than_no_answer(row: &GridRow, condition: usize) -> bool {
    row.is_calibrated && row.over_seeds(condition, Figure::Cllr).is_some_and(|cllr| cllr.mean > CLLR_OF_NO_ANSWER)
}

/// The system that every row would repeat. The title names it instead.
fn only_system<'a>(grid: &Grid<'a>) -> Option<&'a str> {
    let system = grid.rows[0].system;
    (grid.rows.len() > 1 && grid.rows.iter().all(|row| row.system == system)).then_some(system)
}

/// What the table holds.
pub(crate) fn by_condition_title(study: &Study, grid: &Grid, figure: Figure) -> String {
    let what = if figure == Figure::Cllr { "Cllr (minCllr)".into() } else { figure.title(&grid.point) };
    let whose = only_system(grid).map(|system| format!(" of {}", study.names.show(system))).unwrap_or_default();
    let speakers = match grid.speakers {
        Speakers::Test => "test speakers",
        Speakers::HeldOut => "held-out speakers",
    };
    let spread = if figure == Figure::Cllr { "" } else { " ± standard deviation" };
    let seeds = match seed_counts(grid)[..] {
        [1] => String::new(),
        [count] => format!(": the mean{spread} over {count} training seeds"),
        _ => format!(": the mean{spread} over the training seeds"),
    };
    format!("{what}{whose} by condition, on {speakers}{}{seeds}.", study.synthetic_tag())
}

fn seed_counts(grid: &Grid) -> Vec<usize> {
    distinct(grid.rows.iter().map(GridRow::seeds))
}

fn calibration_notes(study: &Study, grid: &Grid) -> Vec<String> {
    let mut notes = Vec::new();
    let has_dagger = |row| (0..grid.conditions.len()).any(|condition| is_worse_than_no_answer(row, condition));
    if grid.rows.iter().any(has_dagger) {
        notes.push("† Above 1, so these calibrated scores are worse than giving no answer.".into());
    }
    if grid.speakers == Speakers::HeldOut {
        notes.push("Cllr is optimistic where the calibration was fitted on these trials.".into());
    }
    let runs: Vec<_> = grid.rows.iter().flat_map(GridRow::first_runs).collect();
    notes.extend(uncalibrated(&runs, study.names));
    notes
}
