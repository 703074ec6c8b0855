//! The order of `report.html`, and its captions.

use std::collections::BTreeSet;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

use crate::Error;
use crate::folder::Folder;
use crate::grid::{Figure, Grid, Speakers};
use crate::plots::{self, Plot};
use crate::study::{ListResults, Study};
use crate::tables::{self, Table, Unit};
use crate::text::{count, distinct};

const DET: &str = "DET curves on probit axes; lower left is better. Markers show where each minDCF is reached. A marker on an edge lies beyond it, as one with no false alarms does. The EER is that of the convex hull, so it may lie just inside the curve.";
const DET_OF_VARIANTS: &str = "DET curves of the variants, a few at a time beside the base, all on the same axes.";
const DET_OF_CONDITIONS: &str = "DET curves of the first seed under each condition, all on the same axes. Markers show the EER, and where each minDCF is reached.";
const SWEEPS_OF_CONDITIONS: &str = "Figures against each swept value under each condition, with series set slightly apart. With several seeds, a point is their mean, and its whisker runs from the least to the greatest.";
const SCORES: &str = "For each system: the distribution of its scores, without the extreme 0.1% at either end; the Tippett plot, whose curves cross the vertical line at the rates of misleading evidence; and the applied probability of error, where the gap between the actual and the best threshold is the loss to calibration, and the thin line is deciding by the prior alone.";
const DIFFERENCES: &str = "Paired differences in EER. Both systems are measured on the same resamples of the speakers, so these intervals are narrower than those of the EERs themselves. A system that a variant leaves unchanged is not drawn.";
const DIFFERENCES_IN_DER: &str =
    "Paired differences in DER. Both systems are measured on the same resamples of the recordings.";
const SWEEPS: &str = "Figures against each swept value, with series set slightly apart. Whiskers are 95% intervals of each figure alone: judge a difference by its paired interval, not by their overlap.";
const CONVERGENCE: &str = "The objective of each trained model at each EM iteration.";

#[derive(Serialize)]
struct Section {
    heading: String,
    blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Block {
    Table {
        number: usize,
        path: String,
        table: Table,
    },
    /// A table too long for the page.
    Link {
        path: String,
        description: String,
    },
    Figure {
        number: usize,
        caption: &'static str,
        plots: Vec<DrawnPlot>,
    },
    Notes {
        notes: Vec<String>,
    },
}

#[derive(Serialize)]
struct DrawnPlot {
    path: String,
    /// Drawn by plotters, which escapes all text; the only value that the template does not escape itself.
    svg: Option<String>,
}

/// Numbers the tables and figures, and adds the files of each to the folder.
struct Page<'a, 'f> {
    folder: &'a mut Folder<'f>,
    sections: Vec<Section>,
    tables: usize,
    figures: usize,
    /// The letters that the PDF plots show as boxes.
    missing_letters: BTreeSet<char>,
}

impl Page<'_, '_> {
    fn section(&mut self, heading: &str, list: &str) {
        let heading = if list.is_empty() { heading.into() } else { format!("{heading}: {list}") };
        self.sections.push(Section { heading, blocks: Vec::new() });
    }

    fn push(&mut self, block: Block) {
        self.sections.last_mut().expect("a section comes first").blocks.push(block);
    }

    fn add_files(&mut self, table: &Table) -> Result<String, Error> {
        let stem = self.folder.new_stem("tables", &table.name);
        let path = format!("tables/{stem}");
        self.folder.add(&path, "csv", table.to_csv()?)?;
        self.folder.add(&path, "md", table.to_markdown())?;
        self.folder.add(&path, "tex", table.to_latex(&stem))?;
        Ok(path)
    }

    fn table(&mut self, table: Table) -> Result<(), Error> {
        if table.rows() > 0 {
            self.tables += 1;
            let path = self.add_files(&table)?;
            self.push(Block::Table { number: self.tables, path, table });
        }
        Ok(())
    }

    fn link(&mut self, table: Table, description: &str) -> Result<(), Error> {
        if table.rows() > 0 {
            let path = self.add_files(&table)?;
            self.push(Block::Link { path, description: description.into() });
        }
        Ok(())
    }

    fn figure(&mut self, plots: Vec<Plot>, caption: &'static str) -> Result<(), Error> {
        let none_chosen = !plots.iter().any(|plot| plot.on_page);
        let mut drawn = Vec::new();
        for (index, plot) in plots.into_iter().enumerate() {
            let svg = plot.chart.to_svg()?;
            let pdf = plot.chart.to_pdf()?;
            let path = format!("plots/{}", self.folder.new_stem("plots", &plot.name));
            self.folder.add(&path, "svg", &svg)?;
            self.folder.add(&path, "pdf", pdf.bytes)?;
            self.folder.add(&path, "csv", plot.points.to_csv()?)?;
            self.missing_letters.extend(pdf.missing_letters);
            // If no plot asks to be on the page, the first two are shown.
            let is_shown = plot.on_page || (none_chosen && index < 2);
            drawn.push(DrawnPlot { path, svg: is_shown.then_some(svg) });
        }
        if !drawn.is_empty() {
            self.figures += 1;
            self.push(Block::Figure { number: self.figures, caption, plots: drawn });
        }
        Ok(())
    }

    fn conditions_together<'s>(&mut self, study: &Study<'s>, grid: &Grid<'s>) -> Result<(), Error> {
        match grid.speakers {
            Speakers::Test => self.section("Results by condition", ""),
            Speakers::HeldOut => self.section("Held-out speakers by condition", ""),
        }
        for figure in [Figure::Eer, Figure::MinDcf, Figure::Cllr] {
            self.table(tables::by_condition(study, grid, figure))?;
        }
        // Only the test trials have curves.
        if grid.speakers == Speakers::Test {
            self.figure(plots::det_of_conditions(study, grid), DET_OF_CONDITIONS)?;
        }
        self.figure(plots::sweeps_of_conditions(study, grid), SWEEPS_OF_CONDITIONS)
    }

    fn trial_list<'s>(&mut self, study: &Study<'s>, list: &ListResults<'s>) -> Result<(), Error> {
        self.section("Results", &list.title);
        self.table(tables::results(study, list))?;
        self.figure(plots::det_of_systems(study, list), DET)?;

        self.section("Differences", &list.title);
        self.figure(plots::differences(study, list), DIFFERENCES)?;
        self.figure(plots::sweeps(study, list), SWEEPS)?;
        self.figure(plots::det_of_variants(study, list), DET_OF_VARIANTS)?;
        self.table(tables::differences(study, list))?;

        self.section("Seeds", &list.title);
        self.table(tables::seeds(study, list))?;
        if list.runs.len() > list.rows.len() {
            self.link(tables::every_run(study, list), "The figures of every seed")?;
        }

        self.section("Calibration", &list.title);
        self.figure(plots::score_plots(study, list), SCORES)?;
        self.table(tables::costs(study, list))?;

        self.section("Conditions", &list.title);
        let conditions = list.rows.iter().flat_map(|row| &row.conditions);
        for condition in distinct(conditions.map(|condition| &condition.name)) {
            self.table(tables::conditions("by", study, list, &list.base, condition))?;
            if list.rows.len() > list.base.len() {
                let table = tables::conditions("variants by", study, list, &list.rows, condition);
                self.link(table, &format!("Every variant by {}", study.names.show(condition)))?;
            }
        }
        Ok(())
    }

    fn whole_run(&mut self, study: &Study) -> Result<(), Error> {
        let results = study.results;
        self.section("Held-out speakers", "");
        self.table(tables::held_out(study))?;
        self.section("Identification", "");
        self.table(tables::identification(study))?;
        self.section("Diarization", "");
        self.table(tables::diarization(study))?;
        self.figure(plots::differences_in_der(study), DIFFERENCES_IN_DER)?;
        self.table(tables::diarization_settings(study))?;
        self.link(tables::diarized_recordings(study), "The figures of each recording")?;
        self.section("Variants", "");
        self.table(tables::failures(study))?;
        self.table(tables::variants(study))?;
        self.section("Expectations", "");
        self.table(tables::expectations(study))?;
        self.section("Training and time", "");
        self.figure(plots::convergence(study), CONVERGENCE)?;
        self.figure(plots::stage_times(study), "Wall time of each kind of stage, summed over all variants.")?;
        self.table(tables::stages(study))?;
        self.section("Skipped items and warnings", "");
        self.table(tables::skipped(study))?;
        let mut notes = Vec::new();
        if results.skipped.is_empty() {
            notes.push("Nothing was skipped.".to_owned());
        }
        notes.extend_from_slice(&results.warnings);
        self.push(Block::Notes { notes });
        Ok(())
    }
}

/// The primary system's figures on one list, as a sentence.
fn headline(list: &ListResults) -> String {
    let row = list.primary;
    let percent = |rate| Unit::Percent.show(rate);
    let mut sentence = list.names.show(&row.name);
    if list.has_variants() {
        sentence += &format!(" in {}", list.names.show(&row.variant));
    }
    sentence += &format!(" has an EER of {}%", percent(row.eer));
    if let Some([low, high]) = row.eer_interval {
        sentence += &format!(" (95% interval {} to {})", percent(low), percent(high));
    }
    format!("{sentence} on {}.", list.summary())
}

fn diarization_headline(study: &Study) -> Option<String> {
    let row = study.results.diarization.iter().find(|row| row.name == study.results.primary)?;
    let der = Unit::Percent.show(row.figures.der);
    Some(format!("{} has a DER of {der}% on {}.", study.names.show(&row.name), study.diarization_summary()?))
}

/// What must not be missed, at the top of the page.
fn notices(study: &Study, missing_letters: &BTreeSet<char>) -> Vec<String> {
    let results = study.results;
    let mut notices = study.cautions();
    notices.extend(study.failures());
    for expectation in &results.expectations {
        if !expectation.met {
            notices.push(format!("{} is outside the range that the recipe expects.", expectation.figure));
        }
    }
    for skipped in &results.skipped {
        notices.push(format!("Skipped {}: {}.", skipped.what, count(skipped.count)));
    }
    if !missing_letters.is_empty() {
        let letters: Vec<String> = missing_letters.iter().map(char::to_string).collect();
        notices.push(format!(
            "The PDF plots show a box for each of these letters: {}. Use the SVG plots, or choose other names in \
             `report.names`.",
            letters.join(" ")
        ));
    }
    notices
}

/// Returns the page, and adds its tables and plots to `folder`.
pub(crate) fn render(study: &Study, folder: &mut Folder) -> Result<String, Error> {
    let mut page = Page { folder, sections: Vec::new(), tables: 0, figures: 0, missing_letters: BTreeSet::new() };
    for grid in &study.grids {
        page.conditions_together(study, grid)?;
    }
    for list in &study.lists {
        page.trial_list(study, list)?;
    }
    page.whole_run(study)?;
    page.sections.retain(|section| !section.blocks.is_empty());

    let results = study.results;
    let values = context! {
        title => if results.title.is_empty() { "Speaker recognition report" } else { results.title.as_str() },
        headlines => Serde(study.lists.iter().map(headline).chain(diarization_headline(study)).collect::<Vec<_>>()),
        notices => Serde(notices(study, &page.missing_letters)),
        sections => Serde(&page.sections),
        recipe => results.recipe.as_str(),
        version => results.ivlab_version.as_str(),
        format_version => results.format_version,
    };
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // The name's extension turns HTML escaping on.
    let page = environment.render_named_str("report.html", include_str!("report.html"), values);
    page.map_err(Error::drawing)
}
