//! The report's plots.

mod axis;
mod chart;
mod run;
mod scores;
mod variants;

pub(crate) use self::run::{convergence, stage_times};
pub(crate) use self::scores::{det_of_systems, det_of_variants, score_plots};
pub(crate) use self::variants::{differences, sweeps};

pub(crate) struct Plot {
    /// Its file is named after this.
    pub(crate) name: String,
    pub(crate) chart: chart::Chart,
    /// Whether the page holds it, or only links to its file.
    pub(crate) on_page: bool,
}

/// A plot's title, with the trial list's name if there are several.
fn title(what: &str, study: &crate::Study, list: &crate::study::List) -> String {
    let separator = if list.name.is_empty() { "" } else { ", " };
    format!("{what}{separator}{}{}", list.name, study.synthetic_tag())
}
