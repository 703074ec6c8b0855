//! A chart with its numbers, and its place in the report.

use ivlab_eval::results::{SystemResult, Tradeoff};

use super::chart::Chart;
use crate::Error;
use crate::study::{ListResults, Study};
use crate::tables::{Builder, Cell, Table};

pub(crate) struct Plot<'a> {
    /// Its files are named after this.
    pub(crate) name: String,
    pub(crate) chart: Chart,
    pub(crate) points: Points<'a>,
    /// Whether the page holds it, or only links to its files.
    pub(crate) on_page: bool,
}

/// The numbers that a chart draws.
pub(crate) enum Points<'a> {
    /// Only CSV sees the table, so its columns need no headings.
    Listed(Table),
    /// The error rates of these runs at each threshold. A study has many, so they are listed only when written.
    Tradeoffs(Vec<&'a SystemResult>),
}

impl Points<'_> {
    pub(crate) fn to_csv(&self) -> Result<String, Error> {
        match self {
            Self::Listed(table) => table.to_csv(),
            Self::Tradeoffs(runs) => tradeoffs(runs).to_csv(),
        }
    }
}

fn tradeoffs(runs: &[&SystemResult]) -> Table {
    let mut rows: Vec<(&SystemResult, &Tradeoff)> = Vec::new();
    for &run in runs {
        rows.extend(run.curves.tradeoff.iter().map(|point| (run, point)));
    }
    let mut table = Builder::new("", &rows);
    table
        .column("", "trials", |(run, _)| Cell::text(&run.trials))
        .column("", "system", |(run, _)| Cell::text(&run.name))
        .column("", "variant", |(run, _)| Cell::text(&run.variant))
        .column("", "threshold", |(_, point)| Cell::exact(point.threshold))
        .column("", "p_fa", |(_, point)| Cell::exact(point.p_fa))
        .column("", "p_miss", |(_, point)| Cell::exact(point.p_miss));
    table.finish([])
}

/// A plot's title, with the trial list's name if it needs one.
pub(super) fn title(what: &str, study: &Study, list: &ListResults) -> String {
    let separator = if list.title.is_empty() { "" } else { ", " };
    format!("{what}{separator}{}{}", list.title, study.synthetic_tag())
}
