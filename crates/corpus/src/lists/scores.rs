//! Score lists.

use std::path::Path;

use ivlab_diagnostic::{grouped, quote};

use super::groups::repeated_pairs;
use super::layout::{Expected, Kind};
use super::pairs::{self, PairList, Row};
use super::values::{self, Scale};
use super::{StatedColumns, TrialList};
use crate::{Error, Result};

/// A trial that is scored twice, in different batches, may differ by this fraction.
const ROUNDING: f64 = 1e-6;

/// One score for each trial of a list.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scores {
    /// The scores, all finite, in the order of the trials.
    pub values: Vec<f64>,
    /// What the user should know about how they were matched.
    pub warnings: Vec<String>,
}

/// Reads the score of every trial in `trials`, whatever the order of the file.
///
/// A trial without a score, or with two that differ beyond rounding, is an error. Swapped columns, ids that differ by
/// a file extension, repeated trials and scores for other trials are warnings.
pub fn read_scores(path: impl AsRef<Path>, trials: &TrialList) -> Result<Scores> {
    read_and_match(path.as_ref(), trials, &StatedColumns::default())
}

/// Like [`read_scores`], with the columns that `stated` gives.
///
/// If either list has no ids, the scores are matched to the trials line by line.
pub fn read_scores_with(path: impl AsRef<Path>, trials: &TrialList, stated: &StatedColumns) -> Result<Scores> {
    read_and_match(path.as_ref(), trials, stated)
}

/// The trials that a score file has scores for, without labels.
pub fn read_scored_trials(path: &Path, stated: &StatedColumns) -> Result<TrialList> {
    let expected = Expected { kind: Kind::Scores, stated: Some(stated), may_lack_ids: false };
    let list = pairs::read(path, expected, |row| parse_score(row, expected))?;
    let mut trials = TrialList::new(path, list, Vec::new());
    trials.label_column = None;
    Ok(trials)
}

/// This is not generic, so that the reader is compiled once, in this crate.
fn read_and_match(path: &Path, trials: &TrialList, stated: &StatedColumns) -> Result<Scores> {
    let expected = Expected { kind: Kind::Scores, stated: Some(stated), may_lack_ids: trials.id_count < 2 };
    let find_repeats = || if trials.id_count > 0 { repeated_pairs(&trials.pairs) } else { Vec::new() };
    let (list, repeats) = rayon::join(|| pairs::read(path, expected, |row| parse_score(row, expected)), find_repeats);
    let file = ScoreFile { path, stated, list: list?, trials };
    if file.is_the_trial_list() && file.list.layout.columns.value == trials.label_column {
        let error = Error::new("cannot tell which column is the score: the likeliest one is already the label");
        return Err(file.point_at(error, 0).help("name both, as in `--columns score=3,label=4`"));
    }
    let mut warnings = Vec::new();
    warnings.extend(trials.warn_of_repeats(repeats.iter().map(|repeat| repeat.row)));
    warnings.extend(file.note_on_scale());

    let values = if file.goes_by_line() {
        file.check_lines(&mut warnings)?;
        file.list.values
    } else if file.is_in_trial_order() {
        for repeat in &repeats {
            file.check_agreement(repeat.first_row, repeat.row)?;
        }
        file.list.values
    } else {
        file.check_id_count()?;
        file.match_to_trials(&mut warnings)?
    };
    Ok(Scores { values, warnings: warnings.iter().map(Error::to_string).collect() })
}

#[inline]
fn parse_score(row: Row, expected: Expected) -> Result<f64> {
    let number = values::number(row.value, row.layout.decimal_comma);
    match number.map(|number| row.layout.scale.convert(number)) {
        Some(score) if score.is_finite() => Ok(score),
        _ => Err(not_a_score(row, number, expected)),
    }
}

#[cold]
fn not_a_score(row: Row, number: Option<f64>, expected: Expected) -> Error {
    let cell = quote(row.value);
    match number {
        Some(ratio) if ratio <= 0.0 && row.layout.scale == Scale::LikelihoodRatio => {
            Error::new(format!("a likelihood ratio is `{cell}`, which has no logarithm")).help(
                "write small ratios with more digits; if the column holds logarithms, name it with `--columns \
                 log10_lr=COLUMN`, or with `score=COLUMN` for natural ones",
            )
        }
        Some(_) => Error::new(format!("a score is `{cell}`, which is not finite"))
            .help("find why the system gave it (often a silent recording), or remove the trial from both lists"),
        None if cell.contains(',') || (row.layout.decimal_comma && cell.contains('.')) => {
            Error::new(format!("the score `{cell}` does not use the decimal mark of the others"))
                .help("write every score with a decimal point, and nothing between the thousands")
        }
        None => Error::new(format!("the score `{cell}` is not a number")).help(expected.advice()),
    }
}

/// A score list that has been read, and the trials that it is for.
pub(super) struct ScoreFile<'a> {
    pub(super) path: &'a Path,
    stated: &'a StatedColumns,
    pub(super) list: PairList<f64>,
    pub(super) trials: &'a TrialList,
}

impl ScoreFile<'_> {
    fn id_count(&self) -> usize {
        self.list.layout.columns.ids().len()
    }

    fn is_the_trial_list(&self) -> bool {
        let trials_path = self.trials.path.canonicalize();
        self.path.canonicalize().is_ok_and(|path| trials_path.is_ok_and(|trials_path| trials_path == path))
    }

    /// Whether the first score belongs to the first trial, and so on, whatever their ids are.
    fn goes_by_line(&self) -> bool {
        let fewest_ids = self.id_count().min(self.trials.id_count);
        // One id, or ids that the user chose, may name a speaker, and so need not tell the trials apart.
        fewest_ids == 0 || ((fewest_ids == 1 || !self.stated.is_empty()) && self.is_the_trial_list())
    }

    /// Checks what can be checked when no ids tie the scores to the trials.
    fn check_lines(&self, warnings: &mut Vec<Error>) -> Result<()> {
        let trials = self.trials;
        let remedy = "give both files the same trials in the same order, or name their ids with `--columns`";
        if self.list.values.len() != trials.pairs.len() {
            let scores = grouped(self.list.values.len());
            let what =
                format!("{scores} scores cannot be matched line by line to {} trials", grouped(trials.pairs.len()));
            return Err(Error::new(what).in_file(self.path).in_file(&trials.path).help(remedy));
        }
        if self.is_the_trial_list() {
            return Ok(());
        }
        let own_labels = self.own_labels();
        let has_room_for_ids = trials.id_count > 0 && self.list.layout.columns.count > trials.id_count;
        if has_room_for_ids && own_labels.is_none() {
            let error = Error::new("cannot tell which columns of a score list are the ids").in_file(self.path);
            return Err(error.help("name them too, as in `--columns enroll=1,test=2,score=3`"));
        }
        if let (Some(own), Some(listed)) = (own_labels, &trials.targets) {
            let differing = (0..listed.len()).filter(|&trial| own.get(trial) != Some(&listed[trial]));
            let what = format!("trials have another label on the same row of {}", self.path.display());
            if let Some(error) = trials.counting(differing, &what) {
                return Err(error.help(remedy));
            }
        }
        let warning = Error::new("scores were matched to trials line by line, because one of the files has no ids");
        warnings.push(warning.in_file(self.path).help("check that both files have the trials in the same order"));
        Ok(())
    }

    /// The labels beside the scores, if there are any. A pipe cannot be read a second time.
    fn own_labels(&self) -> Option<Vec<bool>> {
        self.path.is_file().then(|| TrialList::read_with(self.path, self.stated).ok()?.targets)?
    }

    fn check_id_count(&self) -> Result<()> {
        if self.id_count() == self.trials.id_count {
            return Ok(());
        }
        let error = Error::new("one list names a trial by two ids, and the other by one");
        let remedy = "state the one id that they share for each file, as in `--columns test=1,score=2 --columns \
                      test=2,label=3`";
        Err(self.trials.point_at(self.point_at(error, 0), 0).help(remedy))
    }

    /// Says so if a heading, and not the user, had the scores converted.
    fn note_on_scale(&self) -> Option<Error> {
        let layout = &self.list.layout;
        let form = match layout.scale {
            _ if self.stated.score.is_some() => return None,
            Scale::AsWritten | Scale::Distance => return None,
            Scale::LikelihoodRatio => "likelihood ratios",
            Scale::Log10 => "base-10 logarithms of likelihood ratios",
        };
        let heading = layout.name_of(layout.columns.value?);
        let note =
            Error::new(format!("the column `{heading}` was read as {form}, and converted to natural logarithms"));
        Some(note.in_file(self.path).help(format!("to use it as it is, add `--columns score={heading}`")))
    }

    /// Refuses two rows for one trial unless they have the same score.
    pub(super) fn check_agreement(&self, first: usize, second: usize) -> Result<()> {
        let one = self.list.values[first];
        let other = self.list.values[second];
        if (one - other).abs() <= ROUNDING * one.abs() {
            return Ok(());
        }
        let error = self.point_at(Error::new("a trial has two different scores"), first.min(second));
        Err(self.point_at(error, first.max(second)).help("keep one of them; were the scores of two runs joined?"))
    }

    pub(super) fn point_at(&self, error: Error, row: usize) -> Error {
        let list = &self.list;
        let text = format!("{} {}", list.ids_of(row), list.values[row]);
        error.at(self.path, list.lines.of(row), text.trim())
    }
}
