//! Which column of a list is which, decided once from its first rows and then enforced on all.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::cells::{Separator, find_column, label, number};
use super::text::Block;
use crate::{Error, Result};

const SAMPLE_ROWS: usize = 2000;
/// The header is looked for among this many rows.
const TITLE_ROWS: usize = 30;
const MOST_COLUMNS: usize = 1000;

const ENROLL: &[&str] =
    &["enroll", "enrol", "enrollment", "enrolment", "model", "reference", "ref", "known", "speaker", "spk", "first"];
const TEST: &[&str] = &["test", "segment", "seg", "probe", "questioned", "query", "utterance", "utt", "second"];
const LABEL: &[&str] = &["targettype", "label", "istarget", "groundtruth", "truth", "key", "target", "same", "type"];
const SCORE: &[&str] = &["score", "scores", "llr", "loglikelihoodratio", "similarity"];
const SIDE: &[&str] = &["side", "channel"];
pub(super) const KEY: &[&str] =
    &["utterance", "utt", "segment", "id", "recording", "key", "file", "path", "wav", "audio", "speaker", "spk"];
const VALUE: &[&str] = &["speaker", "spk", "subject", "session", "gender", "sex", "label", "value"];

/// What a list holds. Every row has two ids, and perhaps a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The value, if any, is a label.
    Trials,
    /// The value is a number.
    Scores,
    /// There is no value: the first id maps to the second.
    Map,
}

impl Kind {
    fn is_value(self, cell: &str) -> bool {
        match self {
            Self::Trials => label(cell).is_some(),
            Self::Scores => is_number(cell),
            Self::Map => false,
        }
    }

    /// What to tell someone whose list is not understood.
    pub(super) fn advice(self) -> String {
        let (rows, header) = match self {
            Self::Trials => ("`ENROLL TEST target|nontarget`, `1|0 ENROLL TEST` or `ENROLL TEST`", "enroll test label"),
            Self::Scores => ("`ENROLL TEST SCORE`", "enroll test score"),
            Self::Map => ("`UTTERANCE SPEAKER`", "utterance speaker"),
        };
        format!("write every line as {rows}, or name the columns in a header (`{header}`); start a title with #")
    }
}

fn is_number(cell: &str) -> bool {
    number(cell, cell.contains(',')).is_some()
}

/// The columns of one list.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) separator: Separator,
    pub(super) ids: [usize; 2],
    pub(super) value: Option<usize>,
    /// NIST's column for the side of a telephone call.
    pub(super) side: Option<usize>,
    pub(super) decimal_comma: bool,
    pub(super) width: usize,
    header: Option<String>,
    /// Lines up to this one are titles.
    last_title_line: usize,
}

impl Layout {
    /// Tries each separator, and keeps the one that explains most. `None` if the block has no rows.
    pub(super) fn infer(kind: Kind, path: &Path, block: &Block) -> Result<Option<Self>> {
        let lines: Vec<(usize, &str)> = block.lines().take(SAMPLE_ROWS).collect();
        let samples = Separator::ALL.map(|separator| Sample::new(kind, separator, &lines));
        let layouts = samples.iter().filter_map(|sample| {
            let layout = sample.by_header().or_else(|| sample.by_content())?;
            let fitting = sample.rows.iter().filter(|row| layout.fits(kind, &row.cells)).count();
            Some((Reverse((layout.header.is_some(), layout.value.is_some(), fitting)), layout))
        });
        if let Some((_, layout)) = layouts.min_by_key(|(merit, _)| *merit) {
            return Ok(Some(layout));
        }
        let Some(&(line, text)) = lines.first() else { return Ok(None) };
        let what = match kind {
            Kind::Trials => "cannot tell which columns of a trial list are the two ids, and which is the label",
            Kind::Scores => "cannot tell which columns of a score list are the two ids, and which is the score",
            Kind::Map => "a table does not have two columns",
        };
        Err(Error::new(what).at(path, line, text).help(kind.advice()))
    }

    /// Whether a line is a title or the header, which comes again where files were joined.
    #[inline]
    pub(super) fn skips(&self, line: usize, text: &str) -> bool {
        line <= self.last_title_line || self.header.as_deref() == Some(text)
    }

    /// What is wrong with the shape of a row, if anything.
    #[inline]
    pub(super) fn fault(&self, cells: &[&str]) -> Option<String> {
        // Under a header, a spreadsheet's last cells may be empty.
        let may_be_short = self.header.is_some() && self.separator != Separator::Blanks;
        if cells.len() > self.width || (cells.len() < self.width && !may_be_short) {
            let others = if self.header.is_some() { "the header has" } else { "most lines have" };
            return Some(format!("{others} {} columns, and this line has {}", self.width, cells.len()));
        }
        let needed = [self.ids[0], self.ids[1], self.value.unwrap_or(self.ids[0])];
        let empty = needed.iter().find(|&&column| cells.get(column).is_none_or(|cell| cell.is_empty()))?;
        Some(format!("column {} is empty on this line", empty + 1))
    }

    fn fits(&self, kind: Kind, cells: &[&str]) -> bool {
        self.fault(cells).is_none() && self.value.is_none_or(|column| kind.is_value(cells[column]))
    }
}

struct Row<'a> {
    line: usize,
    text: &'a str,
    cells: Vec<&'a str>,
}

/// The first rows of a list, as one separator cuts them.
struct Sample<'a> {
    kind: Kind,
    separator: Separator,
    rows: Vec<Row<'a>>,
}

impl<'a> Sample<'a> {
    fn new(kind: Kind, separator: Separator, lines: &[(usize, &'a str)]) -> Self {
        let rows = lines.iter().map(|&(line, text)| {
            let mut cells = Vec::new();
            separator.split(text, false, &mut cells);
            Row { line, text, cells }
        });
        Self { kind, separator, rows: rows.collect() }
    }

    /// How many rows have a cell in `column` that passes `test`.
    fn count(&self, column: usize, test: impl Fn(&str) -> bool) -> usize {
        self.rows.iter().filter(|row| row.cells.get(column).is_some_and(|cell| test(cell))).count()
    }

    fn mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        2 * self.count(column, test) >= self.count(column, |_| true).max(1)
    }

    fn layout(&self, ids: [usize; 2], value: Option<usize>, side: Option<usize>, width: usize) -> Layout {
        let with = |column, mark| self.count(column, |cell| cell.contains(mark) && is_number(cell));
        let decimal_comma = value.is_some_and(|column| with(column, ',') > with(column, '.'));
        Layout { separator: self.separator, ids, value, side, decimal_comma, width, header: None, last_title_line: 0 }
    }

    fn by_header(&self) -> Option<Layout> {
        let (position, mut layout) =
            (0..self.rows.len().min(TITLE_ROWS)).find_map(|position| Some((position, self.under_header(position)?)))?;
        let header = &self.rows[position];
        layout.header = Some(header.text.to_owned());
        let data_above = self.rows[..position].iter().any(|row| layout.fits(self.kind, &row.cells));
        if !(data_above && layout.value.is_some()) {
            layout.last_title_line = header.line;
        }
        Some(layout)
    }

    /// The layout if the row at `position` names the columns.
    fn under_header(&self, position: usize) -> Option<Layout> {
        let cells = &self.rows[position].cells;
        if cells.len() > MOST_COLUMNS {
            return None;
        }
        let named_pair = |first, second| {
            let first = find_column(cells, first, &[])?;
            Some([first, find_column(cells, second, &[first])?])
        };
        let value = match self.kind {
            Kind::Map => return Some(self.layout(named_pair(KEY, VALUE)?, None, None, cells.len())),
            Kind::Trials => find_column(cells, LABEL, &[]),
            Kind::Scores => find_column(cells, SCORE, &[]),
        };
        let side = find_column(cells, SIDE, &[]);
        let others = |taken: &[usize]| -> Vec<usize> {
            let is_free = |column: &usize| !taken.contains(column) && Some(*column) != side;
            (0..cells.len()).filter(is_free).filter(|&column| !cells[column].is_empty()).collect()
        };
        let Some(ids) = named_pair(ENROLL, TEST) else {
            // Unknown names may be ids, so the value's heading must show that this is no row of data.
            let value = value?;
            let numbered = numbered_pair(cells);
            let next = self.rows.get(position + 1).and_then(|row| row.cells.get(value));
            let is_flag = |cell: &&str| matches!(cell.to_lowercase().as_str(), "0" | "1" | "true" | "false");
            if self.kind.is_value(cells[value]) && !(numbered.is_some() && next.is_some_and(is_flag)) {
                return None;
            }
            let ids = numbered.or_else(|| others(&[value]).try_into().ok())?;
            let holds_values = position + 1 == self.rows.len() || self.mostly(value, |cell| self.kind.is_value(cell));
            return holds_values.then(|| self.layout(ids, Some(value), side, cells.len()));
        };
        let value = value.filter(|column| !ids.contains(column)).or_else(|| {
            let mut candidates = others(&ids);
            candidates.retain(|&column| self.mostly(column, |cell| self.kind.is_value(cell)));
            (candidates.len() == 1).then(|| candidates[0])
        });
        (value.is_some() || self.kind == Kind::Trials).then(|| self.layout(ids, value, side, cells.len()))
    }

    fn by_content(&self) -> Option<Layout> {
        let mut widths = BTreeMap::<usize, usize>::new();
        self.rows.iter().for_each(|row| *widths.entry(row.cells.len()).or_default() += 1);
        let (width, _) = widths.into_iter().max_by_key(|&(_, count)| count)?;
        let holds_words = |column| self.mostly(column, |cell| label(cell).is_some() && !is_number(cell));
        match (self.kind, width) {
            (Kind::Map, 2) => return Some(self.layout([0, 1], None, None, 2)),
            (Kind::Trials, 2) if !holds_words(0) && !holds_words(1) => return Some(self.layout([0, 1], None, None, 2)),
            (Kind::Trials | Kind::Scores, 3 | 4) => {}
            _ => return None,
        }
        let is_fraction = |cell: &str| is_number(cell) && cell.parse::<i64>().is_err() && label(cell).is_none();
        // Whole numbers may be ids, so words make the better label, and fractions the better score.
        let merit = |column: usize| match self.kind {
            Kind::Trials => (holds_words(column), self.count(column, |cell| label(cell).is_some())),
            _ => (self.count(column, is_fraction) > 0, usize::from(column == width - 1)),
        };
        let mut candidates: Vec<usize> = (0..width).collect();
        candidates.retain(|&column| self.mostly(column, |cell| self.kind.is_value(cell)));
        let best = candidates.iter().map(|&column| merit(column)).max()?;
        candidates.retain(|&column| merit(column) == best);
        let [value] = candidates[..] else { return None };

        let mut ids: Vec<usize> = (0..width).filter(|&column| column != value).collect();
        let mut side = None;
        if width == 4 {
            // The fourth column is NIST's side, or the other value of a list with both scores and labels.
            let is_side = |cell: &str| matches!(cell, "a" | "b" | "A" | "B");
            let is_other_value = |column: usize| match self.kind {
                Kind::Trials => self.mostly(column, is_number) && self.count(column, is_fraction) > 0,
                // Without fractions, `a,b,1,5` is more likely a decimal comma than a label and a score.
                _ => holds_words(column) || (best.0 && self.count(column, |cell| label(cell).is_none()) == 0),
            };
            side = (value == 3 && self.mostly(2, is_side)).then_some(2);
            let spare = side.or_else(|| ids.iter().copied().rfind(|&column| is_other_value(column)))?;
            ids.retain(|&column| column != spare);
        }
        Some(self.layout([ids[0], ids[1]], Some(value), side, width))
    }
}

/// Headings such as `file1` and `file2`.
fn numbered_pair(cells: &[&str]) -> Option<[usize; 2]> {
    cells.iter().enumerate().find_map(|(first, cell)| {
        let partner = format!("{}2", cell.strip_suffix('1')?);
        Some([first, cells.iter().position(|cell| cell.eq_ignore_ascii_case(&partner))?])
    })
}
