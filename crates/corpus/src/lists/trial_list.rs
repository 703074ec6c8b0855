//! Trial lists.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use ivlab_diagnostic::quote;

use super::ids::{Match, match_ids};
use super::layout::{Expected, Kind};
use super::pairs::{self, PairList, Row};
use super::partitions::{Labels, Partitions};
use super::sides::{Segments, match_segments};
use super::stated::StatedColumns;
use super::tables::{read_map, speakers_of_matches};
use super::text::{LineNumbers, composed};
use super::values::{self, LabelRule};
use crate::{Error, Result};

/// A trial list as it is written, before its ids are looked up anywhere.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrialList {
    /// The file that it was read from.
    pub path: PathBuf,
    /// The distinct ids of the enrolment column, in order of appearance.
    pub enroll_ids: Vec<String>,
    /// The distinct ids of the test column, in order of appearance.
    pub test_ids: Vec<String>,
    /// For each trial, its places in `enroll_ids` and `test_ids`.
    pub pairs: Vec<[u32; 2]>,
    /// For each trial, whether both sides have the same speaker. `None` for a list without labels.
    pub targets: Option<Vec<bool>>,
    /// The partitions that its own columns give, if [`StatedColumns::with_partitions`] named any.
    pub partitions: Option<Partitions>,
    /// How many ids a trial has: 0, 1 or 2.
    pub(super) id_count: usize,
    pub(super) label_column: Option<usize>,
    has_side_column: bool,
    lines: LineNumbers,
}

impl TrialList {
    /// Reads a list in Kaldi's, VoxCeleb's or NIST's form, or any table whose header names its columns.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_path(path.as_ref(), Expected::plain(Kind::Trials))
    }

    /// Reads a list whose scores are to be measured. Its columns are those that `stated` gives, or else are found from
    /// the list itself.
    ///
    /// Such a list may have one id or none. An id that it lacks is the empty string, and one id is the test id.
    pub fn read_with(path: impl AsRef<Path>, stated: &StatedColumns) -> Result<Self> {
        let expected = Expected { kind: Kind::Trials, stated: Some(stated), may_lack_ids: true };
        if stated.partitions.is_empty() {
            Self::read_path(path.as_ref(), expected)
        } else {
            Self::read_with_partitions(path.as_ref(), expected)
        }
    }

    /// This is not generic, so that the reader is compiled once, in this crate.
    fn read_path(path: &Path, expected: Expected) -> Result<Self> {
        let mut list = pairs::read(path, expected, |row| parse_label(row, expected))?;
        let targets = std::mem::take(&mut list.values);
        Ok(Self::new(path, list, targets))
    }

    fn read_with_partitions(path: &Path, expected: Expected) -> Result<Self> {
        let labels = Labels::default();
        let parse = |row: Row| Ok((parse_label(row, expected)?, labels.number(row, &row.layout.columns.partitions)?));
        let list = pairs::read(path, expected, parse)?;
        let (targets, numbers) = list.values.iter().copied().unzip();
        let layout = &list.layout;
        let names: Vec<String> = layout.columns.partitions.iter().map(|&column| layout.name_of(column)).collect();
        let prefix = if layout.header.is_some() { "" } else { "column " };
        let partitions = labels.into_partitions(format!("{prefix}{}", names.join(", ")), numbers);
        Ok(Self { partitions: Some(partitions), ..Self::new(path, list, targets) })
    }

    pub(super) fn new<V>(path: &Path, list: PairList<V>, targets: Vec<bool>) -> Self {
        Self {
            path: path.into(),
            enroll_ids: list.first_ids,
            test_ids: list.second_ids,
            pairs: list.pairs.into_iter().map(|pair| [pair.first, pair.second]).collect(),
            targets: if targets.is_empty() { None } else { Some(targets) },
            partitions: None,
            id_count: list.layout.columns.ids().len(),
            label_column: list.layout.columns.value,
            has_side_column: list.layout.columns.side.is_some(),
            lines: list.lines,
        }
    }

    /// The labels, if metrics can be computed from them: there must be both targets and non-targets.
    pub fn labels_for_metrics(&self) -> Result<&[bool]> {
        let targets = self.targets.as_deref().ok_or_else(|| {
            self.point_at(Error::new("a trial list has no labels, and metrics need them"), 0).help(
                "add `target` or `nontarget` to each line, or name the column that has them, as in `--columns label=3`",
            )
        })?;
        self.check_classes(targets)?;
        Ok(targets)
    }

    /// Refuses `targets`, the labels of some of these trials, if they are all alike.
    pub(crate) fn check_classes(&self, targets: &[bool]) -> Result<()> {
        let class = if !targets.contains(&true) {
            "target"
        } else if !targets.contains(&false) {
            "non-target"
        } else {
            return Ok(());
        };
        let error = Error::new(format!("a trial list has no {class} trials")).in_file(&self.path);
        Err(error.help("error rates need both kinds; to get scores alone, leave out the column of labels"))
    }

    /// For each trial, the numbers of its enrolled speaker and of its test speaker, from the table `utt2spk`.
    ///
    /// In a list with one id, both are the speaker of that id.
    pub fn speakers(&self, utt2spk: impl AsRef<Path>) -> Result<Vec<[u32; 2]>> {
        let path = utt2spk.as_ref();
        self.require_ids("utt2spk")?;
        let utt2spk = read_map(path)?;
        let keys: Vec<&String> = utt2spk.keys().collect();
        let mut speakers = IndexSet::new();
        let mut number_speakers = |ids, matches| -> Result<Vec<u32>> {
            let names = speakers_of_matches(ids, matches, &utt2spk, path)?;
            Ok(names.into_iter().map(|name| speakers.insert_full(name).0 as u32).collect())
        };
        if self.id_count == 1 {
            let tested = number_speakers(&self.test_ids, self.match_test_ids(&keys))?;
            return Ok(self.pairs.iter().map(|&[_, test]| [tested[test as usize]; 2]).collect());
        }
        let enrolled = number_speakers(&self.enroll_ids, match_ids(&self.enroll_ids, &keys))?;
        let tested = number_speakers(&self.test_ids, self.match_test_ids(&keys))?;
        Ok(self.pairs.iter().map(|&[enroll, test]| [enrolled[enroll as usize], tested[test as usize]]).collect())
    }

    /// Finds each test id among `known`. If the list has a column of sides, `SEG` on side a also finds `SEG_A`.
    pub(crate) fn match_test_ids(&self, known: &[impl AsRef<str>]) -> Vec<Match> {
        match_segments(self.test_segments(), Segments { ids: known, has_side_column: false })
    }

    pub(super) fn test_segments(&self) -> Segments<'_, String> {
        Segments { ids: &self.test_ids, has_side_column: self.has_side_column }
    }

    /// Refuses to look up a list without ids in `table`.
    pub(super) fn require_ids(&self, table: &str) -> Result<()> {
        if self.id_count > 0 {
            return Ok(());
        }
        let error = Error::new(format!("a trial list has no ids, so {table} cannot be used with it"));
        Err(error.in_file(&self.path).help("leave out the table, or name the ids, as in `--columns enroll=1,test=2`"))
    }

    pub(crate) fn line_of(&self, trial: usize) -> usize {
        self.lines.of(trial)
    }

    /// Adds a trial to an error as an example.
    pub(crate) fn point_at(&self, error: Error, trial: usize) -> Error {
        let [enroll, test] = self.pairs[trial];
        let text = format!("{} {}", self.enroll_ids[enroll as usize], self.test_ids[test as usize]);
        error.at(&self.path, self.line_of(trial), text.trim())
    }

    /// An error that counts the `faulty` trials and shows the first few, if there are any.
    pub(crate) fn counting(&self, faulty: impl IntoIterator<Item = usize>, what: &str) -> Option<Error> {
        Error::counting(faulty, self.pairs.len(), what, |error, trial| self.point_at(error, trial))
    }

    /// The warning for trials that repeat an earlier one, if there are any.
    pub(crate) fn warn_of_repeats(&self, repeats: impl Iterator<Item = usize>) -> Option<Error> {
        let warning = self.counting(repeats, "trials repeat an earlier one")?;
        Some(warning.help("each is counted as often as it is listed; remove the repeats unless that is meant"))
    }
}

#[inline]
fn parse_label(row: Row, expected: Expected) -> Result<bool> {
    let is_target = match &row.layout.label_rule {
        LabelRule::Usual => values::label(row.value),
        LabelRule::Spoofing => values::spoofing_label(row.value),
        LabelRule::Word(word) => Some(word.eq_ignore_ascii_case(row.value)),
        LabelRule::EqualTo(column) => {
            let other = row.cells.get(*column).filter(|cell| !cell.is_empty());
            let empty = || Error::new(format!("column {} is empty on this line", column + 1)).help(expected.advice());
            Some(composed(row.value) == composed(other.ok_or_else(empty)?))
        }
    };
    is_target.ok_or_else(|| not_a_label(row.value, expected))
}

#[cold]
fn not_a_label(cell: &str, expected: Expected) -> Error {
    let what = if Kind::Trials.is_value(cell) {
        "a list mixes `bonafide` or `spoof` with other labels, so it is not clear which trials are to be told apart"
            .into()
    } else {
        format!("`{}` is not a trial's label", quote(cell))
    };
    Error::new(what).help(expected.advice())
}
