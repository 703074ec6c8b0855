//! Tables about the run as a whole.

use ivlab_eval::results::BASE;

use super::table::{Builder, Cell, Table, Unit};
use crate::stages::stage_totals;
use crate::study::Study;
use crate::text::{distinct, settings, short_percent};

pub(crate) fn identification(study: &Study) -> Table {
    let rows = &study.results.identification;
    let one_variant = rows.iter().all(|row| row.variant == BASE);
    let mut table = Builder::new("identification", rows);
    table
        .column("System", "system", |row| Cell::name(&row.name, study.names))
        .column(if one_variant { "" } else { "Variant" }, "variant", |row| Cell::name(&row.variant, study.names))
        .column("Speakers", "speakers", |row| Cell::count(row.figures.speakers))
        .column("Enrolled probes", "enrolled_probes", |row| Cell::count(row.figures.enrolled_probes))
        .column("Other probes", "unenrolled_probes", |row| Cell::count(row.figures.unenrolled_probes))
        .column("Top-1 (%)", "top1", |row| Cell::number(row.figures.top1, Unit::Percent))
        .column("Top-5 (%)", "top5", |row| Cell::number(row.figures.top5, Unit::Percent));
    for rate in distinct(rows.iter().map(|row| row.figures.false_alarm_rate)) {
        table.column(&format!("DIR at {}% FA (%)", short_percent(rate)), &format!("dir_{rate}"), |row| {
            Cell::number(row.figures.dir.filter(|_| row.figures.false_alarm_rate == rate), Unit::Percent)
        });
    }
    let open_set = if rows.iter().any(|row| row.figures.dir.is_some()) {
        "DIR is the open-set detection and identification rate at that false-alarm rate."
    } else {
        "Every probe's speaker is enrolled, so there is no open-set rate."
    };
    let closed_set = "Top-1 and top-5 are closed-set rates; a tie counts as an error.";
    table.finish([format!("Identification{}.", study.synthetic_tag()), closed_set.into(), open_set.into()])
}

/// What each variant changes.
pub(crate) fn variants(study: &Study) -> Table {
    let variants = &study.results.variants;
    let mut rows: Vec<_> = variants.iter().filter(|variant| variant.repeat_of.is_none()).collect();
    if variants.len() == 1 {
        rows.clear();
    }
    let seeds = |name: &str| {
        let runs = variants.iter().filter(|run| run.name == name || run.repeat_of.as_deref() == Some(name));
        runs.map(|run| run.seed.to_string()).collect::<Vec<_>>().join(", ")
    };
    let mut table = Builder::new("variants", &rows);
    table
        .column("Variant", "variant", |row| Cell::name(&row.name, study.names))
        .column("Changes", "changes", |row| Cell::text(settings(&row.changes)))
        .column("Seeds", "seeds", |row| Cell::text(seeds(&row.name)));
    table.finish(["The variants, and the recipe keys that each sets.".into()])
}

pub(crate) fn failures(study: &Study) -> Table {
    let rows = study.failed_variants();
    let mut table = Builder::new("failures", &rows);
    table
        .column("Variant", "variant", |row| Cell::name(row.name, study.names))
        .column("Error", "error", |row| Cell::text(row.error));
    table.finish(["The variants that failed, and why.".into()])
}

pub(crate) fn stages(study: &Study) -> Table {
    let rows = stage_totals(&study.results.stages);
    let mut table = Builder::new("stages", &rows);
    table
        .column("Stage", "stage", |row| Cell::text(row.name))
        .column("Computed", "computed", |row| Cell::count(row.computed))
        .column("From cache", "cached", |row| Cell::count(row.cached))
        .column("Iterations resumed", "resumed_iterations", |row| Cell::count((row.resumed > 0).then_some(row.resumed)))
        .column("Time (s)", "seconds", |row| Cell::number(row.seconds, Unit::Seconds));
    let seconds = Unit::Seconds.show(rows.iter().map(|row| row.seconds).sum());
    table.finish([format!("Stages of each kind over all variants, and their wall time: {seconds} s in all.")])
}

pub(crate) fn skipped(study: &Study) -> Table {
    let mut table = Builder::new("skipped", &study.results.skipped);
    table
        .column("What", "what", |row| Cell::text(&row.what))
        .column("Count", "count", |row| Cell::count(row.count))
        .column("Why", "reason", |row| Cell::text(&row.reason))
        .column("For example", "examples", |row| Cell::text(row.examples.join(", ")));
    table.finish(["Everything that was left out, and why.".into()])
}

pub(crate) fn expectations(study: &Study) -> Table {
    let mut table = Builder::new("expectations", &study.results.expectations);
    table
        .column("Figure", "figure", |row| Cell::text(&row.figure))
        .column("Value", "value", |row| Cell::number(row.value, Unit::Plain))
        .column("At least", "min", |row| Cell::number(row.min, Unit::Plain))
        .column("At most", "max", |row| Cell::number(row.max, Unit::Plain))
        .column("Met", "met", |row| Cell::text(if row.met { "yes" } else { "no" }).strong_if(!row.met));
    table.finish(["The ranges that the recipe expects. Rates are fractions.".into()])
}
