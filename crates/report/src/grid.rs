//! The figures of every system and variant under every condition, over all seeds.

use std::collections::HashMap;

use ivlab_eval::results::{BASE, Results, SystemResult};
use statrs::statistics::Statistics;

use crate::study::Point;
use crate::text::distinct;

pub(crate) struct Grid<'a> {
    pub(crate) speakers: Speakers,
    pub(crate) conditions: Vec<&'a str>,
    /// By system, and within a system by variant.
    pub(crate) rows: Vec<GridRow<'a>>,
    /// The operating point of minDCF.
    pub(crate) point: Point,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Speakers {
    /// Each trial list is a condition.
    Test,
    /// The conditions are those of the calibration trials.
    HeldOut,
}

pub(crate) struct GridRow<'a> {
    pub(crate) system: &'a str,
    /// Its repeats with other seeds are in this row too.
    pub(crate) variant: &'a str,
    pub(crate) is_calibrated: bool,
    /// For each condition, the figures of each seed.
    cells: Vec<Vec<Observation<'a>>>,
}

/// The figures of one seed under one condition.
struct Observation<'a> {
    run: &'a SystemResult,
    condition: &'a str,
    eer: f64,
    min_dcf: Option<f64>,
    cllr: f64,
    min_cllr: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Figure {
    Eer,
    MinDcf,
    Cllr,
    MinCllr,
}

/// One figure over the seeds.
#[derive(Clone, Copy)]
pub(crate) struct OverSeeds {
    pub(crate) mean: f64,
    /// The sample standard deviation, if there are several seeds.
    pub(crate) sd: Option<f64>,
    /// The least and the greatest value, if there are several seeds.
    pub(crate) range: Option<[f64; 2]>,
}

impl Figure {
    /// Its name in CSV and in file names.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Eer => "eer",
            Self::MinDcf => "min_dcf",
            Self::Cllr => "cllr",
            Self::MinCllr => "min_cllr",
        }
    }

    pub(crate) fn title(self, point: &Point) -> String {
        match self {
            Self::Eer => "EER (%)".into(),
            Self::MinDcf => format!("minDCF ({})", point.title),
            Self::Cllr => "Cllr".into(),
            Self::MinCllr => "minCllr".into(),
        }
    }
}

impl<'a> Grid<'a> {
    /// `None` if there are no conditions to compare.
    pub(crate) fn new(results: &'a Results, speakers: Speakers) -> Option<Self> {
        let first_cost = results.systems.iter().find_map(|run| run.min_dcf.first());
        let point = first_cost.map(Point::of).unwrap_or_default();
        let mut observations = Vec::new();
        for run in &results.systems {
            match speakers {
                Speakers::Test => observations.push(on_test_speakers(run, &point)),
                Speakers::HeldOut => observations.extend(on_held_out_speakers(run, &point)),
            }
        }
        // With a calibration for each list, no one set of held-out figures stands for the run.
        if speakers == Speakers::HeldOut && held_out_differs_by_list(results) {
            return None;
        }
        let conditions = distinct(observations.iter().map(|observation| observation.condition));
        // The figures of a single trial list have tables of their own.
        let fewest_conditions = if speakers == Speakers::Test { 2 } else { 1 };
        if conditions.len() < fewest_conditions {
            return None;
        }

        let mut grid = Self { speakers, conditions, rows: Vec::new(), point };
        for observation in observations {
            let variant = &observation.run.variant;
            grid.add(results.repeat_of(variant).unwrap_or(variant), observation);
        }
        let systems = distinct(grid.rows.iter().map(|row| row.system));
        grid.rows.sort_by_key(|row| (systems.iter().position(|&system| system == row.system), row.variant != BASE));
        Some(grid)
    }

    fn add(&mut self, variant: &'a str, observation: Observation<'a>) {
        let run = observation.run;
        let row = self.rows.iter().position(|row| row.system == run.name && row.variant == variant);
        let row = row.unwrap_or_else(|| {
            let cells = self.conditions.iter().map(|_| Vec::new()).collect();
            self.rows.push(GridRow { system: &run.name, variant, is_calibrated: run.calibrated, cells });
            self.rows.len() - 1
        });
        let column = self.conditions.iter().position(|&condition| condition == observation.condition);
        let cell = &mut self.rows[row].cells[column.expect("the conditions are those of the observations")];
        // Each trial list repeats the held-out figures.
        if !cell.iter().any(|known| known.run.variant == run.variant) {
            cell.push(observation);
        }
    }

    /// The start of the names of its files.
    pub(crate) fn name(&self) -> &'static str {
        match self.speakers {
            Speakers::Test => "conditions",
            Speakers::HeldOut => "held out conditions",
        }
    }
}

impl<'a> GridRow<'a> {
    pub(crate) fn seeds(&self) -> usize {
        self.cells.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The results of the first seed, under each condition that was measured.
    pub(crate) fn first_runs(&self) -> Vec<&'a SystemResult> {
        self.cells.iter().filter_map(|cell| cell.first()).map(|observation| observation.run).collect()
    }

    /// `condition` is an index into [`Grid::conditions`]. `None` if the figure was not measured there.
    pub(crate) fn over_seeds(&self, condition: usize, figure: Figure) -> Option<OverSeeds> {
        let value = |observation: &Observation| match figure {
            Figure::Eer => Some(observation.eer),
            Figure::MinDcf => observation.min_dcf,
            Figure::Cllr => Some(observation.cllr),
            Figure::MinCllr => Some(observation.min_cllr),
        };
        let values: Vec<f64> = self.cells[condition].iter().filter_map(value).collect();
        let values = values.as_slice();
        if values.is_empty() {
            return None;
        }
        let has_spread = values.len() > 1;
        Some(OverSeeds {
            mean: values.mean(),
            sd: has_spread.then(|| values.std_dev()),
            range: has_spread.then(|| [Statistics::min(values), Statistics::max(values)]),
        })
    }
}

fn held_out_differs_by_list(results: &Results) -> bool {
    let mut first_of_run = HashMap::new();
    results
        .systems
        .iter()
        .any(|run| *first_of_run.entry((&run.name, &run.variant)).or_insert(&run.held_out) != &run.held_out)
}

fn on_test_speakers<'a>(run: &'a SystemResult, point: &Point) -> Observation<'a> {
    let min_dcf = run.min_dcf.iter().find(|cost| Point::of(cost) == *point).map(|cost| cost.value);
    Observation { run, condition: &run.trials, eer: run.eer, min_dcf, cllr: run.cllr, min_cllr: run.min_cllr }
}

fn on_held_out_speakers<'a>(run: &'a SystemResult, point: &Point) -> Vec<Observation<'a>> {
    // A held-out minDCF is at the run's first operating point, which a variant may change.
    let is_at_point = run.min_dcf.first().is_some_and(|cost| Point::of(cost) == *point);
    let mut observations = Vec::new();
    for condition in run.held_out.iter().flat_map(|held_out| &held_out.conditions) {
        observations.push(Observation {
            run,
            condition: &condition.name,
            eer: condition.eer,
            min_dcf: is_at_point.then_some(condition.min_dcf),
            cllr: condition.cllr,
            min_cllr: condition.min_cllr,
        });
    }
    observations
}
