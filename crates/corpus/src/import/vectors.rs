//! Embeddings in the rows of a list.

use indexmap::IndexMap;
use ivlab_diagnostic::quote;

use crate::lists::decimal;

/// Fewer numbers than this are not taken for an embedding.
const FEWEST_VALUES: usize = 3;

/// Where a row has its vector.
pub(super) enum VectorColumns {
    /// One value in each column, under headings such as `e0`, `e1` and so on.
    Numbered(Vec<usize>),
    /// All values in one cell, such as `[0.1, -0.3, 0.2]`.
    Packed { column: usize, dim: usize },
}

impl VectorColumns {
    /// Looks at the header and at the first row.
    pub(super) fn find(headings: &[String], first: &[String]) -> Option<Self> {
        let mut by_stem: IndexMap<&str, Vec<usize>> = IndexMap::new();
        for (column, heading) in headings.iter().enumerate() {
            let stem = heading.trim_end_matches(|character: char| character.is_ascii_digit());
            if stem.len() < heading.len() {
                by_stem.entry(stem).or_default().push(column);
            }
        }
        let numbered = by_stem.into_values().max_by_key(Vec::len).filter(|columns| columns.len() >= FEWEST_VALUES);
        if let Some(columns) = numbered {
            return Some(Self::Numbered(columns));
        }
        for (column, cell) in first.iter().enumerate().take(headings.len()) {
            let dim = unpack(cell).count();
            if dim >= FEWEST_VALUES && unpack(cell).take(FEWEST_VALUES).all(|value| decimal(value).is_some()) {
                return Some(Self::Packed { column, dim });
            }
        }
        None
    }

    pub(super) fn columns(&self) -> Vec<usize> {
        match self {
            Self::Numbered(columns) => columns.clone(),
            Self::Packed { column, .. } => vec![*column],
        }
    }

    /// A row's vector, or what is wrong with it.
    pub(super) fn read(&self, cells: &[String]) -> Result<Vec<f32>, String> {
        let cell = |column: usize| cells.get(column).map_or("", String::as_str);
        match *self {
            Self::Numbered(ref columns) => columns.iter().map(|&column| parse(cell(column))).collect(),
            Self::Packed { column, dim } => {
                let vector = unpack(cell(column)).map(parse).collect::<Result<Vec<_>, _>>()?;
                if vector.len() != dim {
                    return Err(format!("a vector has {} values, and the first has {dim}", vector.len()));
                }
                Ok(vector)
            }
        }
    }
}

fn unpack(cell: &str) -> impl Iterator<Item = &str> {
    let separates = |character: char| character.is_whitespace() || ",;[]()".contains(character);
    cell.split(separates).filter(|value| !value.is_empty())
}

fn parse(text: &str) -> Result<f32, String> {
    match decimal(text).map(|value| value as f32) {
        Some(value) if value.is_finite() => Ok(value),
        _ if text.is_empty() => Err("a vector lacks a value".into()),
        _ => Err(format!("a vector holds `{}`, which is not a finite number", quote(text))),
    }
}
