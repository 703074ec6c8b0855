//! A table, before it takes a format.

use ivlab_eval::results::Difference;
use serde::Serialize;

use crate::names::Names;
use crate::text::{count, decimal, printable, spreadsheet_text};

#[derive(Serialize)]
pub(crate) struct Table {
    /// Its files are named after this.
    pub(crate) name: String,
    pub(crate) caption: String,
    pub(crate) columns: Vec<Column>,
    /// For each row, whether a rule goes above it.
    pub(crate) starts_group: Vec<bool>,
}

#[derive(Serialize)]
pub(crate) struct Column {
    /// Empty for a column that only CSV has.
    pub(crate) heading: String,
    /// Its name in CSV.
    pub(crate) key: String,
    pub(crate) numeric: bool,
    pub(crate) has_details: bool,
    pub(crate) cells: Vec<Cell>,
}

#[derive(Default, Serialize)]
pub(crate) struct Cell {
    pub(crate) text: String,
    /// An interval or a spread, set smaller.
    pub(crate) detail: String,
    pub(crate) strong: bool,
    #[serde(skip)]
    pub(crate) fields: Vec<CsvField>,
    #[serde(skip)]
    pub(crate) numeric: bool,
}

/// One of the values that a cell has in CSV. A figure with an interval has three.
pub(crate) struct CsvField {
    /// It follows the column's key in the header, as in `eer_low`.
    pub(crate) suffix: &'static str,
    pub(crate) value: String,
}

/// How a number is shown to people. CSV always has it unrounded, with rates as fractions.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Percent,
    Cost,
    Seconds,
    /// Whatever a figure of unknown kind needs.
    Plain,
}

impl Unit {
    pub(crate) fn show(self, value: f64) -> String {
        match self {
            Self::Percent => decimal(100.0 * value, 2),
            Self::Cost => decimal(value, 3),
            Self::Seconds => decimal(value, 2),
            Self::Plain => decimal(value, 4),
        }
    }

    fn show_signed(self, value: f64) -> String {
        if value > 0.0 { format!("+{}", self.show(value)) } else { self.show(value) }
    }
}

fn in_full(value: Option<f64>) -> String {
    value.map(|value| format!("{value:?}")).unwrap_or_default()
}

impl Cell {
    pub(crate) fn text(text: impl AsRef<str>) -> Self {
        let text = printable(text.as_ref());
        let field = spreadsheet_text(&text);
        Self { text, ..Self::default() }.with_field("", field)
    }

    /// People see the display name, and CSV has the name itself.
    pub(crate) fn name(name: &str, names: Names) -> Self {
        Self { text: names.show(name), ..Self::text(name) }
    }

    /// A number that only CSV has. A threshold above the greatest float is left empty.
    pub(crate) fn exact(value: f64) -> Self {
        Self::default().with_field("", in_full(value.is_finite().then_some(value)))
    }

    pub(crate) fn count(value: impl Into<Option<usize>>) -> Self {
        let value = value.into();
        let text = value.map(count).unwrap_or_default();
        let field = value.map(|value| value.to_string()).unwrap_or_default();
        Self { text, numeric: true, ..Self::default() }.with_field("", field)
    }

    pub(crate) fn number(value: impl Into<Option<f64>>, unit: Unit) -> Self {
        let value = value.into();
        let text = value.map(|value| unit.show(value)).unwrap_or_default();
        Self { text, numeric: true, ..Self::default() }.with_field("", in_full(value))
    }

    pub(crate) fn estimate(value: impl Into<Option<f64>>, interval: Option<[f64; 2]>, unit: Unit) -> Self {
        let mut cell = Self::number(value, unit);
        if let Some([low, high]) = interval {
            cell.detail = format!("[{}, {}]", unit.show(low), unit.show(high));
        }
        let low = interval.map(|[low, _]| low);
        let high = interval.map(|[_, high]| high);
        cell.with_field("_low", in_full(low)).with_field("_high", in_full(high))
    }

    pub(crate) fn mean(mean: Option<f64>, sd: Option<f64>, unit: Unit) -> Self {
        let detail = sd.map(|sd| format!("± {}", unit.show(sd))).unwrap_or_default();
        Self { detail, ..Self::number(mean, unit) }.with_field("_sd", in_full(sd))
    }

    pub(crate) fn difference(difference: Option<Difference>, unit: Unit) -> Self {
        let interval = difference.and_then(|difference| difference.interval);
        let mut cell = Self::estimate(difference.map(|difference| difference.value), interval, unit);
        cell.text = difference.map(|difference| unit.show_signed(difference.value)).unwrap_or_default();
        let is_significant = difference.is_some_and(|difference| difference.is_significant());
        let field = if interval.is_some() { is_significant.to_string() } else { String::new() };
        // As in `results.json`, the field that holds significance is named `real`.
        cell.strong_if(is_significant).with_field("_real", field)
    }

    fn with_field(mut self, suffix: &'static str, value: String) -> Self {
        self.fields.push(CsvField { suffix, value });
        self
    }

    /// Only CSV will have the interval.
    pub(crate) fn without_interval(self) -> Self {
        Self { detail: String::new(), ..self }
    }

    pub(crate) fn strong_if(self, strong: bool) -> Self {
        Self { strong, ..self }
    }
}

/// Builds a table from `rows`, a column at a time.
pub(crate) struct Builder<'a, Row> {
    rows: &'a [Row],
    table: Table,
}

impl<'a, Row> Builder<'a, Row> {
    pub(crate) fn new(name: impl Into<String>, rows: &'a [Row]) -> Self {
        let starts_group = vec![false; rows.len()];
        Self { rows, table: Table { name: name.into(), caption: String::new(), columns: Vec::new(), starts_group } }
    }

    /// Adds a column. People do not see it if it has no heading or no text; CSV always has it.
    pub(crate) fn column(&mut self, heading: &str, key: &str, cell: impl Fn(&Row) -> Cell) -> &mut Self {
        let cells: Vec<Cell> = self.rows.iter().map(cell).collect();
        let heading = if cells.iter().all(|cell| cell.text.is_empty()) { String::new() } else { printable(heading) };
        let numeric = cells.iter().any(|cell| cell.numeric);
        let has_details = cells.iter().any(|cell| !cell.detail.is_empty());
        self.table.columns.push(Column { heading, key: printable(key), numeric, has_details, cells });
        self
    }

    /// Draws a rule wherever `key` changes, unless it changes at every row.
    pub(crate) fn group_by<Key: PartialEq>(&mut self, key: impl Fn(&'a Row) -> Key) -> &mut Self {
        let differs = |row: usize| row > 0 && key(&self.rows[row]) != key(&self.rows[row - 1]);
        if !(1..self.rows.len()).all(differs) {
            self.table.starts_group = (0..self.rows.len()).map(differs).collect();
        }
        self
    }

    pub(crate) fn finish(self, caption: impl IntoIterator<Item = String>) -> Table {
        Table { caption: printable(&caption.into_iter().collect::<Vec<_>>().join(" ")), ..self.table }
    }
}

impl Table {
    pub(crate) fn rows(&self) -> usize {
        self.starts_group.len()
    }

    pub(crate) fn visible_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.heading.is_empty())
    }
}
