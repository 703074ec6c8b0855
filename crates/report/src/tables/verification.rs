//! Tables of verification figures on one trial list.

use ivlab_eval::results::{Dcf, Difference, SeedSpread, SubsetResult, SystemResult};

use super::table::{Builder, Cell, Table, Unit};
use crate::study::{List, Study, is_unchanged, point_name, uncalibrated};
use crate::text::count;

/// Starts a table with the columns that name a row.
fn named<'a, Row>(name: &str, list: &List, rows: &'a [Row], system: fn(&Row) -> &SystemResult) -> Builder<'a, Row> {
    let mut table = Builder::new(format!("{name} {}", list.name), rows);
    let one_variant = rows.iter().all(|row| system(row).variant == ivlab_eval::results::BASE);
    table
        .column("", "trials", |row| Cell::text(&system(row).trials))
        .column("System", "system", |row| Cell::text(&system(row).name))
        .column(if one_variant { "" } else { "Variant" }, "variant", |row| Cell::text(&system(row).variant))
        .group_by(|row| &system(row).name);
    table
}

fn position(costs: &[Dcf], point: &str) -> Option<usize> {
    costs.iter().position(|cost| point_name(cost) == point)
}

fn cost_cell(costs: &[Dcf], point: &str) -> Cell {
    let cost = position(costs, point).map(|index| &costs[index]);
    Cell::estimate(cost.map(|cost| cost.value), cost.and_then(|cost| cost.interval), Unit::Cost)
}

/// The heading and the CSV key of a cost at one operating point.
fn cost_names(heading: &str, key: &str, point: &str) -> (String, String) {
    (format!("{heading} ({point})"), format!("{key}_{}", point.replace(", ", "_").to_lowercase()))
}

/// A caption's first sentences: what the table holds, on which trials, and where its intervals come from.
fn opening(what: &str, study: &Study, list: &List) -> Vec<String> {
    let mut sentences = vec![format!("{what} on {}{}.", list.summary(), study.synthetic_tag())];
    if list.primary.resamples > 0 {
        let resamples = count(list.primary.resamples);
        sentences.push(format!("Brackets are 95% intervals from {resamples} bootstrap resamples of the speakers."));
    }
    sentences
}

fn points_note(list: &List) -> String {
    let point = |cost: &Dcf| cost.name.is_none() && (cost.c_miss != 1.0 || cost.c_fa != 1.0);
    let costs =
        if list.primary.min_dcf.iter().any(point) { ", then the costs of a miss and a false alarm" } else { "" };
    // At a useful threshold, false alarms are about as rare as the odds `C_miss·P / (C_fa·(1 − P))`.
    let false_alarms =
        |cost: &Dcf| list.primary.nontargets as f64 * cost.c_miss * cost.p_target / (cost.c_fa * (1.0 - cost.p_target));
    let starved: Vec<_> =
        list.primary.min_dcf.iter().filter(|cost| false_alarms(cost) < 10.0).map(point_name).collect();
    let caution = match starved.is_empty() {
        true => String::new(),
        false => format!(" With so few non-target trials, minDCF ({}) is optimistic.", starved.join("; ")),
    };
    format!("Detection costs are normalised; a number in parentheses is the target prior{costs}.{caution}")
}

/// The main table.
pub(crate) fn results(study: &Study, list: &List) -> Table {
    figures("results", study, list, &list.rows)
}

/// The main table, with a row for each seed.
pub(crate) fn every_run(study: &Study, list: &List) -> Table {
    figures("every run", study, list, &list.runs)
}

fn figures(name: &str, study: &Study, list: &List, rows: &[&SystemResult]) -> Table {
    let eer_difference = |row: &SystemResult| row.difference.as_ref().map(|difference| difference.eer);
    let verdict = |row: &&SystemResult| {
        let caveat = if list.seeds_overlap(row) { " †" } else { "" };
        match eer_difference(row).filter(|difference| difference.interval.is_some()) {
            None => Cell::text(""),
            Some(_) if is_unchanged(row) => Cell::text("unchanged"),
            Some(Difference { real: false, .. }) => Cell::text("no"),
            Some(Difference { value, .. }) if value < 0.0 => Cell::text(format!("yes, better{caveat}")).strong_if(true),
            Some(_) => Cell::text(format!("yes, worse{caveat}")).strong_if(true),
        }
    };
    let mut table = named(name, list, rows, |row| row);
    table
        .column("", "targets", |row| Cell::count(row.targets))
        .column("", "nontargets", |row| Cell::count(row.nontargets))
        .column("EER (%)", "eer", |row| Cell::estimate(row.eer, row.eer_interval, Unit::Percent))
        .column("ΔEER (points)", "delta_eer", |row| Cell::difference(eer_difference(row), Unit::Percent))
        .column("Real?", "verdict", verdict)
        .column("Seed SD", "eer_seed_sd", |row| {
            Cell::number(row.seed_spread.as_ref().map(|seeds| seeds.eer.sd), Unit::Percent)
        });
    for point in list.points() {
        let (heading, key) = cost_names("minDCF", "min_dcf", &point);
        table.column(&heading, &key, |row| cost_cell(&row.min_dcf, &point).brief());
    }
    table.column("Cllr", "cllr", |row| Cell::estimate(row.cllr, row.cllr_interval, Unit::Cost).brief()).column(
        "minCllr",
        "min_cllr",
        |row| Cell::number(row.min_cllr, Unit::Cost),
    );

    let mut caption = opening("Verification", study, list);
    caption.extend(study.difference_notes(list));
    if rows.iter().any(|row| row.seed_spread.is_some()) {
        caption.push("Seed SD is the standard deviation of EER over training seeds, in points.".into());
    }
    if rows.iter().any(|row| (row.targets, row.nontargets) != (list.primary.targets, list.primary.nontargets)) {
        caption.push("Some variants have other trials, and so no paired difference.".into());
    }
    caption.push(points_note(list));
    caption.extend(uncalibrated(rows));
    table.finish(caption)
}

/// The paired difference in every figure.
pub(crate) fn differences(study: &Study, list: &List) -> Table {
    let rows: Vec<_> = list.rows.iter().filter_map(|row| Some((*row, row.difference.as_ref()?))).collect();
    let mut table = named("differences", list, &rows, |row| row.0);
    table.column("", "reference_system", |row| Cell::text(&list.reference(row.0).name)).column(
        "ΔEER (points)",
        "delta_eer",
        |row| Cell::difference(Some(row.1.eer), Unit::Percent),
    );
    for point in list.points() {
        let (heading, key) = cost_names("ΔminDCF", "delta_min_dcf", &point);
        table.column(&heading, &key, |(row, differences)| {
            let difference = position(&row.min_dcf, &point).and_then(|index| differences.min_dcf.get(index));
            Cell::difference(difference.copied(), Unit::Cost)
        });
    }
    table.column("ΔCllr", "delta_cllr", |row| Cell::difference(Some(row.1.cllr), Unit::Cost));
    let mut caption = opening("Paired differences", study, list);
    caption.extend(study.difference_notes(list).into_iter().filter(|note| !note.starts_with('†')));
    caption.extend((list.primary.resamples > 0).then(|| "Real differences are in bold.".into()));
    table.finish(caption)
}

/// What each system's threshold and calibration cost.
pub(crate) fn costs(study: &Study, list: &List) -> Table {
    let mut table = named("costs", list, &list.rows, |row| row);
    for point in list.points() {
        let (heading, key) = cost_names("minDCF", "min_dcf", &point);
        table.column(&heading, &key, |row| cost_cell(&row.min_dcf, &point));
        let (heading, key) = cost_names("actDCF", "act_dcf", &point);
        table.column(&heading, &key, |row| {
            Cell::number(position(&row.act_dcf, &point).map(|at| row.act_dcf[at].value), Unit::Cost)
        });
    }
    table
        .column("Cllr", "cllr", |row| Cell::estimate(row.cllr, row.cllr_interval, Unit::Cost))
        .column("minCllr", "min_cllr", |row| Cell::number(row.min_cllr, Unit::Cost))
        .column("Calibrated", "calibrated", |row| Cell::text(if row.calibrated { "yes" } else { "no" }));
    let mut caption = opening("Costs and calibration", study, list);
    caption.push(points_note(list));
    caption.push(
        "minDCF takes the best threshold, and actDCF the Bayes threshold; above 1, the prior alone does better.".into(),
    );
    table.finish(caption)
}

/// The figures on development speakers.
pub(crate) fn held_out(study: &Study, list: &List) -> Table {
    let rows: Vec<_> = list.rows.iter().filter_map(|row| Some((*row, row.held_out.as_ref()?))).collect();
    let first_point = list.points().into_iter().next().unwrap_or_default();
    let mut table = named("held out", list, &rows, |row| row.0);
    table
        .column("Targets", "targets", |row| Cell::count(row.1.targets))
        .column("Non-targets", "nontargets", |row| Cell::count(row.1.nontargets))
        .column("EER (%)", "eer", |row| Cell::number(row.1.eer, Unit::Percent))
        .column(&format!("minDCF ({first_point})"), "min_dcf", |row| Cell::number(row.1.min_dcf, Unit::Cost));
    table.finish([
        format!("Figures on development or held-out training speakers{}.", study.synthetic_tag()),
        "Choose settings by these: a choice made on the test trials flatters its own result.".into(),
    ])
}

/// The spread over seeds.
pub(crate) fn seeds(study: &Study, list: &List) -> Table {
    let rows: Vec<(_, &SeedSpread)> =
        list.rows.iter().filter_map(|row| Some((*row, row.seed_spread.as_ref()?))).collect();
    let first_point = list.points().into_iter().next().unwrap_or_default();
    let mut table = named("seeds", list, &rows, |row| row.0);
    table
        .column("Seeds", "seeds", |row| Cell::count(row.1.seeds))
        .column("Mean EER (%)", "eer_mean", |row| Cell::number(row.1.eer.mean, Unit::Percent))
        .column("SD", "eer_sd", |row| Cell::number(row.1.eer.sd, Unit::Percent))
        .column("Least", "eer_min", |row| Cell::number(row.1.eer.min, Unit::Percent))
        .column("Greatest", "eer_max", |row| Cell::number(row.1.eer.max, Unit::Percent))
        .column(&format!("Mean minDCF ({first_point})"), "min_dcf_mean", |row| {
            Cell::number(row.1.min_dcf.mean, Unit::Cost)
        })
        .column("SD", "min_dcf_sd", |row| Cell::number(row.1.min_dcf.sd, Unit::Cost))
        .column("Mean Cllr", "cllr_mean", |row| Cell::number(row.1.cllr.mean, Unit::Cost))
        .column("SD", "cllr_sd", |row| Cell::number(row.1.cllr.sd, Unit::Cost));
    table.finish([
        format!("The spread over training seeds on {}{}.", list.summary(), study.synthetic_tag()),
        "SD is the sample standard deviation. The other tables give the first seed.".into(),
    ])
}

/// The figures of `systems` on each subset of one condition.
pub(crate) fn conditions(name: &str, study: &Study, list: &List, systems: &[&SystemResult], condition: &str) -> Table {
    let mut rows: Vec<(&SystemResult, &SubsetResult)> = Vec::new();
    for &system in systems {
        let subsets = system.conditions.iter().filter(|found| found.name == condition).flat_map(|found| &found.subsets);
        rows.extend(subsets.map(|subset| (system, subset)));
    }
    let mut table = named(&format!("{name} {condition}"), list, &rows, |row| row.0);
    table
        .group_by(|row| (&row.0.name, &row.0.variant))
        .column(condition, "subset", |row| Cell::text(&row.1.label))
        .column("Targets", "targets", |row| Cell::count(row.1.targets))
        .column("Non-targets", "nontargets", |row| Cell::count(row.1.nontargets))
        .column("EER (%)", "eer", |row| Cell::estimate(row.1.eer, row.1.eer_interval, Unit::Percent));
    for point in list.points() {
        let (heading, key) = cost_names("minDCF", "min_dcf", &point);
        table.column(&heading, &key, |row| cost_cell(&row.1.min_dcf, &point).brief());
    }
    table
        .column("Cllr", "cllr", |row| Cell::number(row.1.cllr, Unit::Cost))
        .column("minCllr", "min_cllr", |row| Cell::number(row.1.min_cllr, Unit::Cost));
    let whose = if systems.len() < list.rows.len() { format!(" of {}", list.primary.variant) } else { String::new() };
    let mut caption = opening(&format!("Figures{whose} by {condition}"), study, list);
    caption.push("Each subset has its own thresholds.".into());
    if rows.iter().any(|row| row.1.eer.is_none()) {
        caption.push("A subset without both targets and non-targets has no rates.".into());
    }
    table.finish(caption)
}
