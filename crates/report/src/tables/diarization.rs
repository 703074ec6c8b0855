//! The tables of diarization.

use ivlab_eval::results::{BASE, DiarizationFigures, DiarizationResult};

use super::table::{Builder, Cell, Table, Unit};
use crate::study::Study;

/// A table whose rows start with their system and their variant.
fn start<'a, Row>(
    name: &str,
    study: &Study,
    rows: &'a [Row],
    system: impl Fn(&Row) -> &DiarizationResult,
) -> Builder<'a, Row> {
    let one_variant = rows.iter().all(|row| system(row).variant == BASE);
    let mut table = Builder::new(name, rows);
    table.column("System", "system", |row| Cell::name(&system(row).name, study.names)).column(
        if one_variant { "" } else { "Variant" },
        "variant",
        |row| Cell::name(&system(row).variant, study.names),
    );
    table
}

fn add_parts<Row>(table: &mut Builder<'_, Row>, figures: impl Fn(&Row) -> &DiarizationFigures) {
    table
        .column("Missed (%)", "missed", |row| Cell::number(figures(row).missed, Unit::Percent))
        .column("False alarm (%)", "false_alarm", |row| Cell::number(figures(row).false_alarm, Unit::Percent))
        .column("Confusion (%)", "confusion", |row| Cell::number(figures(row).confusion, Unit::Percent))
        .column("JER (%)", "jer", |row| Cell::number(figures(row).jer, Unit::Percent));
}

pub(crate) fn diarization(study: &Study) -> Table {
    let mut table = start("diarization", study, &study.results.diarization, |row| row);
    table.column("DER (%)", "der", |row| Cell::estimate(row.figures.der, row.der_interval, Unit::Percent)).column(
        "ΔDER (points)",
        "delta_der",
        |row| Cell::difference(row.der_difference, Unit::Percent),
    );
    add_parts(&mut table, |row| &row.figures);
    table.column("Count right (%)", "count_accuracy", |row| Cell::number(row.count_accuracy, Unit::Percent));
    table.finish([
        format!("Diarization of {}{}.", study.diarization_summary().unwrap_or_default(), study.synthetic_tag()),
        "The 95% intervals come from resamples of the recordings, and need five of them.".into(),
        "Δ is the paired difference from the same system in the base, or else from the primary system.".into(),
        "The last column is the share of recordings whose number of speakers was found.".into(),
    ])
}

pub(crate) fn diarization_settings(study: &Study) -> Table {
    let mut table = start("diarization settings", study, &study.results.diarization, |row| row);
    table
        .column("Fa", "fa", |row| Cell::number(row.settings.fa, Unit::Plain))
        .column("Fb", "fb", |row| Cell::number(row.settings.fb, Unit::Plain))
        .column("Loop probability", "loop_probability", |row| Cell::number(row.settings.loop_probability, Unit::Plain))
        .column("DER in tuning (%)", "tuning_der", |row| Cell::number(row.tuning_der, Unit::Percent));
    table.finish([
        "VBx's settings. Those with a DER in tuning were chosen on dev/ or on held-out training speakers.".into()
    ])
}

pub(crate) fn diarized_recordings(study: &Study) -> Table {
    let mut rows = Vec::new();
    for system in &study.results.diarization {
        rows.extend(system.recordings.iter().map(|recording| (system, recording)));
    }
    let mut table = start("diarized recordings", study, &rows, |(system, _)| system);
    table
        .column("Recording", "recording", |(_, row)| Cell::text(&row.id))
        .column("Speech (s)", "speech_seconds", |(_, row)| Cell::number(row.figures.speech_seconds, Unit::Seconds))
        .column("DER (%)", "der", |(_, row)| Cell::number(row.figures.der, Unit::Percent));
    add_parts(&mut table, |(_, row)| &row.figures);
    table.column("Speakers", "reference_speakers", |(_, row)| Cell::count(row.figures.reference_speakers)).column(
        "Found",
        "hypothesis_speakers",
        |(_, row)| Cell::count(row.figures.hypothesis_speakers),
    );
    table.finish(["The diarization of each recording.".into()])
}
