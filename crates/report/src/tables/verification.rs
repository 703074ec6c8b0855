//! Tables of verification figures on one trial list.

use std::collections::HashSet;

use ivlab_eval::results::{BASE, Dcf, Difference, HeldOut, SubsetResult, SystemResult};

use super::table::{Builder, Cell, Table, Unit};
use crate::study::{ListResults, Point, Study, is_unchanged, point_name, uncalibrated};
use crate::text::count;

/// A row about one part of a system's results, such as its spread over seeds.
struct PartRow<'a, Part> {
    system: &'a SystemResult,
    part: &'a Part,
}

/// A row for each system that has the part.
fn rows_with<'a, Part>(list: &ListResults<'a>, part_of: fn(&SystemResult) -> Option<&Part>) -> Vec<PartRow<'a, Part>> {
    let mut rows = Vec::new();
    for &system in &list.rows {
        if let Some(part) = part_of(system) {
            rows.push(PartRow { system, part });
        }
    }
    rows
}

/// Starts a table with the columns that name a row.
fn system_table<'a, Row>(
    name: &str,
    list: &ListResults,
    rows: &'a [Row],
    system: fn(&Row) -> &SystemResult,
) -> Builder<'a, Row> {
    let mut table = Builder::new(format!("{name} {}", list.name), rows);
    let one_variant = rows.iter().all(|row| system(row).variant == BASE);
    table
        .column("", "trials", |row| Cell::text(&system(row).trials))
        .column("System", "system", |row| Cell::name(&system(row).name, list.names))
        .column(if one_variant { "" } else { "Variant" }, "variant", |row| Cell::name(&system(row).variant, list.names))
        .group_by(|row| &system(row).name);
    table
}

fn index_of_point(costs: &[Dcf], point: &Point) -> Option<usize> {
    costs.iter().position(|cost| Point::of(cost) == *point)
}

fn cost_cell(costs: &[Dcf], point: &Point) -> Cell {
    let cost = index_of_point(costs, point).map(|index| &costs[index]);
    Cell::estimate(cost.map(|cost| cost.value), cost.and_then(|cost| cost.interval), Unit::Cost)
}

/// The CSV key of a cost at one operating point, such as `min_dcf_0.01`.
fn cost_key(figure: &str, point: &Point) -> String {
    format!("{figure}_{}", point.name.replace(", ", "_").replace(' ', "_").to_lowercase())
}

/// A caption's first sentences: what the table holds, on which trials, and where its intervals come from.
fn caption_start(what: &str, study: &Study, list: &ListResults) -> Vec<String> {
    let mut sentences = vec![format!("{what} on {}{}.", list.summary(), study.synthetic_tag())];
    if list.primary.resamples > 0 {
        let resamples = count(list.primary.resamples);
        sentences.push(format!("Brackets are 95% intervals from {resamples} bootstrap resamples of the speakers."));
    }
    sentences
}

/// How to read the detection costs.
fn costs_note(list: &ListResults) -> String {
    let points = &list.primary.min_dcf;
    let mut note = "Detection costs are normalised; a number in parentheses is the target prior".to_owned();
    if points.iter().any(|point| point.name.is_none() && (point.c_miss != 1.0 || point.c_fa != 1.0)) {
        note += ", then the costs of a miss and a false alarm";
    }
    note += ".";

    // At a useful threshold, false alarms are about as rare as the odds `C_miss·P / (C_fa·(1 − P))`.
    let nontargets = list.primary.nontargets as f64;
    let false_alarms = |point: &Dcf| nontargets * point.c_miss * point.p_target / (point.c_fa * (1.0 - point.p_target));
    let unreliable: Vec<_> = points.iter().filter(|point| false_alarms(point) < 10.0).map(point_name).collect();
    if !unreliable.is_empty() {
        note += &format!(" With so few non-target trials, minDCF ({}) is optimistic.", unreliable.join("; "));
    }
    note
}

/// The main table.
pub(crate) fn results(study: &Study, list: &ListResults) -> Table {
    main_table("results", study, list, &list.rows)
}

/// The main table, with a row for each seed.
pub(crate) fn every_run(study: &Study, list: &ListResults) -> Table {
    main_table("every run", study, list, &list.runs)
}

fn eer_difference(row: &SystemResult) -> Option<Difference> {
    row.difference.as_ref().map(|difference| difference.eer)
}

/// Whether the difference in EER is significant, in words.
fn significance(list: &ListResults, row: &SystemResult) -> Cell {
    let Some(difference) = eer_difference(row).filter(|difference| difference.interval.is_some()) else {
        return Cell::text("");
    };
    if is_unchanged(row) {
        return Cell::text("unchanged");
    }
    if !difference.is_significant() {
        return Cell::text("no");
    }
    let direction = if difference.value < 0.0 { "better" } else { "worse" };
    let dagger = if list.seeds_overlap(row) { " †" } else { "" };
    Cell::text(format!("yes, {direction}{dagger}")).strong_if(true)
}

fn main_table(name: &str, study: &Study, list: &ListResults, rows: &[&SystemResult]) -> Table {
    let mut table = system_table(name, list, rows, |row| row);
    let has_equalized = rows.iter().any(|row| row.equalized.is_some());
    let eer_heading = if has_equalized { "Pooled EER (%)" } else { "EER (%)" };
    table
        .column("", "targets", |row| Cell::count(row.targets))
        .column("", "nontargets", |row| Cell::count(row.nontargets))
        .column(eer_heading, "eer", |row| Cell::estimate(row.eer, row.eer_interval, Unit::Percent))
        .column("ΔEER (points)", "delta_eer", |row| Cell::difference(eer_difference(row), Unit::Percent))
        .column("Significant", "verdict", |row| significance(list, row))
        .column("Seed SD", "eer_seed_sd", |row| {
            Cell::number(row.seed_spread.as_ref().map(|seeds| seeds.eer.sd), Unit::Percent)
        });
    for point in list.points() {
        table.column(&format!("minDCF ({})", point.title), &cost_key("min_dcf", &point), |row| {
            cost_cell(&row.min_dcf, &point).without_interval()
        });
    }
    table.column("Cllr", "cllr", |row| Cell::estimate(row.cllr, row.cllr_interval, Unit::Cost).without_interval());
    table.column("minCllr", "min_cllr", |row| Cell::number(row.min_cllr, Unit::Cost));
    if has_equalized {
        add_equalized_columns(&mut table, list);
    }

    let mut caption = caption_start("Verification", study, list);
    caption.extend(list.weighting_notes());
    caption.extend(list.difference_notes());
    caption.extend(list.seed_note());
    if rows.iter().any(|row| row.seed_spread.is_some()) {
        caption.push("Seed SD is the standard deviation of EER over training seeds, in points.".into());
    }
    if rows.iter().any(|row| row.targets != list.primary.targets || row.nontargets != list.primary.nontargets) {
        caption.push("Some variants have other trials, and so no paired difference.".into());
    }
    caption.push(costs_note(list));
    caption.extend(uncalibrated(rows, study.names));
    table.finish(caption)
}

fn add_equalized_columns(table: &mut Builder<&SystemResult>, list: &ListResults) {
    table.column("Equalised EER (%)", "equalized_eer", |row| {
        Cell::number(row.equalized.as_ref().map(|equalized| equalized.eer), Unit::Percent)
    });
    for point in list.points() {
        let cost = |costs: &[Dcf]| index_of_point(costs, &point).map(|index| costs[index].value);
        table.column(&format!("minDCF ({}, equalised)", point.name), &cost_key("equalized_min_dcf", &point), |row| {
            Cell::number(row.equalized.as_ref().and_then(|equalized| cost(&equalized.min_dcf)), Unit::Cost)
        });
        table.column(&format!("actDCF ({}, equalised)", point.name), &cost_key("equalized_act_dcf", &point), |row| {
            Cell::number(row.equalized.as_ref().and_then(|equalized| cost(&equalized.act_dcf)), Unit::Cost)
        });
    }
}

/// The paired difference in every figure.
pub(crate) fn differences(study: &Study, list: &ListResults) -> Table {
    let rows = rows_with(list, |system| system.difference.as_ref());
    let mut table = system_table("differences", list, &rows, |row| row.system);
    table.column("", "reference_system", |row| Cell::text(&list.reference(row.system).name));
    table.column("ΔEER (points)", "delta_eer", |row| Cell::difference(Some(row.part.eer), Unit::Percent));
    for point in list.points() {
        table.column(&format!("ΔminDCF ({})", point.title), &cost_key("delta_min_dcf", &point), |row| {
            let difference = index_of_point(&row.system.min_dcf, &point).and_then(|index| row.part.min_dcf.get(index));
            Cell::difference(difference.copied(), Unit::Cost)
        });
    }
    table.column("ΔCllr", "delta_cllr", |row| Cell::difference(Some(row.part.cllr), Unit::Cost));
    let mut caption = caption_start("Paired differences", study, list);
    caption.extend(list.difference_notes());
    if list.primary.resamples > 0 {
        caption.push("Significant differences are in bold.".into());
    }
    table.finish(caption)
}

/// What each system's threshold and calibration cost.
pub(crate) fn costs(study: &Study, list: &ListResults) -> Table {
    let mut table = system_table("costs", list, &list.rows, |row| row);
    for point in list.points() {
        table.column(&format!("minDCF ({})", point.title), &cost_key("min_dcf", &point), |row| {
            cost_cell(&row.min_dcf, &point)
        });
        table.column(&format!("actDCF ({})", point.title), &cost_key("act_dcf", &point), |row| {
            let cost = index_of_point(&row.act_dcf, &point).map(|index| row.act_dcf[index].value);
            Cell::number(cost, Unit::Cost)
        });
    }
    table
        .column("Cllr", "cllr", |row| Cell::estimate(row.cllr, row.cllr_interval, Unit::Cost))
        .column("minCllr", "min_cllr", |row| Cell::number(row.min_cllr, Unit::Cost))
        .column("Calibrated", "calibrated", |row| Cell::text(if row.calibrated { "yes" } else { "no" }));
    let mut caption = caption_start("Costs and calibration", study, list);
    caption.push(costs_note(list));
    caption.push(
        "minDCF takes the best threshold, and actDCF the Bayes threshold; above 1, the prior alone does better.".into(),
    );
    table.finish(caption)
}

/// The figures on development speakers, pooled over any conditions.
pub(crate) fn held_out(study: &Study) -> Table {
    let mut rows: Vec<PartRow<HeldOut>> = Vec::new();
    let mut differs_by_list = false;
    for row in study.lists.iter().flat_map(|list| rows_with(list, |system| system.held_out.as_ref())) {
        let is_same_run = |known: &&PartRow<HeldOut>| {
            known.system.name == row.system.name && known.system.variant == row.system.variant
        };
        differs_by_list |= rows.iter().filter(is_same_run).any(|known| known.part != row.part);
        rows.push(row);
    }
    // Each trial list repeats the same figures, unless it has development trials of its own.
    if !differs_by_list {
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert((&row.system.name, &row.system.variant)));
    }
    let names = study.names;
    let names_list = differs_by_list || study.lists.len() == 1;
    let one_variant = rows.iter().all(|row| row.system.variant == BASE);
    let first_point = study.lists.iter().flat_map(ListResults::points).next().unwrap_or_default();
    let mut table = Builder::new("held out", &rows);
    table
        .column(if differs_by_list { "For list" } else { "" }, "trials", |row| {
            if names_list { Cell::name(&row.system.trials, names) } else { Cell::text("") }
        })
        .column("System", "system", |row| Cell::name(&row.system.name, names))
        .column(if one_variant { "" } else { "Variant" }, "variant", |row| Cell::name(&row.system.variant, names))
        .group_by(|row| &row.system.name)
        .column("Targets", "targets", |row| Cell::count(row.part.targets))
        .column("Non-targets", "nontargets", |row| Cell::count(row.part.nontargets))
        .column("EER (%)", "eer", |row| Cell::number(row.part.eer, Unit::Percent))
        .column(&format!("minDCF ({})", first_point.title), "min_dcf", |row| Cell::number(row.part.min_dcf, Unit::Cost))
        .column("Cllr", "cllr", |row| Cell::number(row.part.cllr, Unit::Cost))
        .column("minCllr", "min_cllr", |row| Cell::number(row.part.min_cllr, Unit::Cost));
    table.finish([
        format!("Figures on development or held-out training speakers{}.", study.synthetic_tag()),
        "Choose settings by these: a choice made on the test trials makes the test figures optimistic.".into(),
        "Cllr is optimistic where the calibration was fitted on these trials.".into(),
    ])
}

/// The spread over seeds.
pub(crate) fn seeds(study: &Study, list: &ListResults) -> Table {
    let rows = rows_with(list, |system| system.seed_spread.as_ref());
    let first_point = list.points().into_iter().next().unwrap_or_default();
    let mut table = system_table("seeds", list, &rows, |row| row.system);
    table
        .column("Seeds", "seeds", |row| Cell::count(row.part.seeds))
        .column("Mean EER (%)", "eer_mean", |row| Cell::number(row.part.eer.mean, Unit::Percent))
        .column("SD", "eer_sd", |row| Cell::number(row.part.eer.sd, Unit::Percent))
        .column("Least", "eer_min", |row| Cell::number(row.part.eer.min, Unit::Percent))
        .column("Greatest", "eer_max", |row| Cell::number(row.part.eer.max, Unit::Percent))
        .column(&format!("Mean minDCF ({})", first_point.title), "min_dcf_mean", |row| {
            Cell::number(row.part.min_dcf.mean, Unit::Cost)
        })
        .column("SD", "min_dcf_sd", |row| Cell::number(row.part.min_dcf.sd, Unit::Cost))
        .column("Mean Cllr", "cllr_mean", |row| Cell::number(row.part.cllr.mean, Unit::Cost))
        .column("SD", "cllr_sd", |row| Cell::number(row.part.cllr.sd, Unit::Cost));
    table.finish([
        format!("The spread over training seeds on {}{}.", list.summary(), study.synthetic_tag()),
        "SD is the sample standard deviation. The other tables give the first seed.".into(),
    ])
}

/// The figures of `systems` on each subset of one condition.
pub(crate) fn conditions(
    name: &str,
    study: &Study,
    list: &ListResults,
    systems: &[&SystemResult],
    condition: &str,
) -> Table {
    let mut rows: Vec<PartRow<SubsetResult>> = Vec::new();
    for &system in systems {
        let subsets = system.conditions.iter().filter(|found| found.name == condition).flat_map(|found| &found.subsets);
        rows.extend(subsets.map(|part| PartRow { system, part }));
    }
    let heading = study.names.show(condition);
    let mut table = system_table(&format!("{name} {condition}"), list, &rows, |row| row.system);
    table
        .group_by(|row| (&row.system.name, &row.system.variant))
        .column(&heading, "subset", |row| Cell::name(&row.part.label, study.names))
        .column("Targets", "targets", |row| Cell::count(row.part.targets))
        .column("Non-targets", "nontargets", |row| Cell::count(row.part.nontargets))
        .column("EER (%)", "eer", |row| Cell::estimate(row.part.eer, row.part.eer_interval, Unit::Percent));
    for point in list.points() {
        table.column(&format!("minDCF ({})", point.title), &cost_key("min_dcf", &point), |row| {
            cost_cell(&row.part.min_dcf, &point).without_interval()
        });
    }
    table
        .column("Cllr", "cllr", |row| Cell::number(row.part.cllr, Unit::Cost))
        .column("minCllr", "min_cllr", |row| Cell::number(row.part.min_cllr, Unit::Cost));
    let base = study.names.show(&list.primary.variant);
    let whose = if systems.len() < list.rows.len() { format!(" of {base}") } else { String::new() };
    let mut caption = caption_start(&format!("Figures{whose} by {heading}"), study, list);
    caption.push("Each subset has its own thresholds.".into());
    if rows.iter().any(|row| row.part.eer.is_none()) {
        caption.push("A subset without both targets and non-targets has no rates.".into());
    }
    table.finish(caption)
}
