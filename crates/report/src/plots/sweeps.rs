//! The plots of each swept recipe key: on one trial list, and with the conditions together.

use ivlab_eval::results::SystemResult;

use super::chart::MAX_SERIES;
use super::plot::{Plot, title};
use super::sweep_chart::{Estimate, Series, Sweep, Track};
use crate::grid::{Figure, Grid, GridRow, Speakers};
use crate::study::{ListResults, Point, Study};
use crate::text::settings;

/// The page shows the primary system's sweep by condition for this many values of the other swept keys.
const TRACKS_ON_PAGE: usize = 2;

/// EER and minDCF of the first seed, with their intervals.
pub(crate) fn sweeps<'a>(study: &Study<'a>, list: &ListResults<'a>) -> Vec<Plot<'a>> {
    let point = list.primary.min_dcf.first().map(Point::of).unwrap_or_default();
    let mut plots = Vec::new();
    for sweep in Sweep::all(study) {
        let tracks = sweep.tracks(list.rows.iter().map(|&run| (run.name.as_str(), run.variant.as_str(), run)));
        // If one plot cannot hold all the series, each system has its own plots.
        let is_shared = tracks.len() <= MAX_SERIES;
        for group in tracks.chunk_by(|a, b| is_shared || a.system == b.system) {
            let is_one_system = group.iter().all(|track| track.system == group[0].system);
            let subject = if is_one_system { study.names.show(group[0].system) } else { "Sweep".into() };
            let title = title(&subject, study, list);
            let system = if is_shared { "" } else { group[0].system };
            for (part, tracks) in group.chunks(MAX_SERIES).enumerate() {
                let has_one_system = tracks.iter().all(|track| track.system == tracks[0].system);
                for figure in [Figure::Eer, Figure::MinDcf] {
                    let series = tracks.iter().map(|track| on_one_list(study, track, figure, has_one_system));
                    let series: Vec<Series> = series.collect();
                    plots.push(Plot {
                        name: format!("sweep {} {} {system} {}", sweep.key, figure.key(), list.name),
                        chart: sweep.chart(&title, &series, figure, &point),
                        points: sweep.points(&series, figure),
                        on_page: is_shared || (system == list.primary.name && part < 2),
                    });
                }
            }
        }
    }
    plots
}

fn on_one_list<'a>(
    study: &Study,
    track: &Track<'a, &'a SystemResult>,
    figure: Figure,
    title_names_system: bool,
) -> Series<'a> {
    let mut estimates = Vec::new();
    for &(at, run) in &track.rows {
        let variant = run.variant.as_str();
        if figure == Figure::Eer {
            estimates.push(Estimate { at, variant, value: run.eer, whisker: run.eer_interval });
        } else if let Some(cost) = run.min_dcf.first() {
            estimates.push(Estimate { at, variant, value: cost.value, whisker: cost.interval });
        }
    }
    let (_, first_run) = track.rows[0];
    let label = describe(study, track, !title_names_system);
    Series { label, condition: &first_run.trials, system: track.system, estimates }
}

/// The means of EER, minDCF and Cllr over the seeds, with a series for each condition.
pub(crate) fn sweeps_of_conditions<'a>(study: &Study<'a>, grid: &Grid<'a>) -> Vec<Plot<'a>> {
    let speakers = if grid.speakers == Speakers::HeldOut { ", held-out speakers" } else { "" };
    let conditions: Vec<usize> = (0..grid.conditions.len()).collect();
    let mut plots = Vec::new();
    for sweep in Sweep::all(study) {
        let tracks = sweep.tracks(grid.rows.iter().map(|row| (row.system, row.variant, row)));
        for of_system in tracks.chunk_by(|a, b| a.system == b.system) {
            for (number, track) in of_system.iter().enumerate() {
                let title = format!("{}{speakers}{}", describe(study, track, true), study.synthetic_tag());
                let other_keys = settings(track.other_keys.iter().copied());
                for figure in [Figure::Eer, Figure::MinDcf, Figure::Cllr] {
                    let name = format!("{} sweep {} {}", grid.name(), sweep.key, figure.key());
                    for conditions in conditions.chunks(MAX_SERIES) {
                        let series = conditions.iter().map(|&index| under_condition(study, grid, track, index, figure));
                        let series: Vec<Series> = series.collect();
                        if series.iter().all(|series| series.estimates.is_empty()) {
                            continue;
                        }
                        plots.push(Plot {
                            name: format!("{name} {} {other_keys}", track.system),
                            chart: sweep.chart(&title, &series, figure, &grid.point),
                            points: sweep.points(&series, figure),
                            on_page: track.system == study.results.primary && number < TRACKS_ON_PAGE,
                        });
                    }
                }
            }
        }
    }
    plots
}

fn under_condition<'a>(
    study: &Study,
    grid: &Grid<'a>,
    track: &Track<'a, &GridRow<'a>>,
    index: usize,
    figure: Figure,
) -> Series<'a> {
    let mut estimates = Vec::new();
    for &(at, row) in &track.rows {
        if let Some(seeds) = row.over_seeds(index, figure) {
            estimates.push(Estimate { at, variant: row.variant, value: seeds.mean, whisker: seeds.range });
        }
    }
    let condition = grid.conditions[index];
    Series { label: study.names.show(condition), condition, system: track.system, estimates }
}

/// A track's system, if that is wanted, and the values of its other swept keys.
fn describe<Row>(study: &Study, track: &Track<Row>, with_system: bool) -> String {
    let mut parts = Vec::new();
    if with_system {
        parts.push(study.names.show(track.system));
    }
    if !track.other_keys.is_empty() {
        parts.push(study.names.changes(track.other_keys.iter().copied()));
    }
    parts.join(", ")
}
