//! Embeddings in the rows of a list.

use indexmap::IndexMap;
use ivlab_diagnostic::quote;

use crate::lists::decimal;

/// Fewer numbers than this are not taken for an embedding.
const FEWEST_VALUES: usize = 3;

/// Python prints these around the numbers of a vector.
const TYPE_NAMES: [&str; 5] = ["array", "tensor", "np.float16", "np.float32", "np.float64"];

/// Where a row has its vector.
pub(super) enum VectorColumns {
    /// One value in each column, under headings such as `e0`, `e1` and so on.
    /// They are in the order of their numbers.
    Numbered { numbers: Vec<usize>, columns: Vec<usize> },
    /// All values in one cell, such as `[0.1, -0.3, 0.2]`.
    Packed { column: usize, dim: usize },
}

impl VectorColumns {
    /// Looks at the header and at the first row. Of several candidates it takes the longest.
    pub(super) fn find(headings: &[String], first: &[String]) -> Option<Self> {
        let mut by_stem: IndexMap<String, Vec<(usize, usize)>> = IndexMap::new();
        for (column, heading) in headings.iter().enumerate() {
            if let Some((stem, number)) = stem_and_number(heading) {
                by_stem.entry(stem).or_default().push((number, column));
            }
        }
        let mut candidates = Vec::new();
        for mut numbered in by_stem.into_values() {
            numbered.sort_unstable();
            let (numbers, columns) = numbered.into_iter().unzip();
            candidates.push(Self::Numbered { numbers, columns });
        }
        for (column, cell) in first.iter().enumerate().take(headings.len()) {
            if unpack(cell).take(FEWEST_VALUES).all(|value| decimal(value).is_some()) {
                candidates.push(Self::Packed { column, dim: unpack(cell).count() });
            }
        }
        candidates.into_iter().max_by_key(Self::dim).filter(|longest| longest.dim() >= FEWEST_VALUES)
    }

    fn dim(&self) -> usize {
        match self {
            Self::Numbered { columns, .. } => columns.len(),
            Self::Packed { dim, .. } => *dim,
        }
    }

    /// The first number after which the headings have a gap or a repeat.
    pub(super) fn gap(&self) -> Option<usize> {
        let Self::Numbered { numbers, .. } = self else { return None };
        numbers.windows(2).find(|pair| pair[1] - pair[0] != 1).map(|pair| pair[0])
    }

    pub(super) fn columns(&self) -> Vec<usize> {
        match self {
            Self::Numbered { columns, .. } => columns.clone(),
            Self::Packed { column, .. } => vec![*column],
        }
    }

    /// A row's vector, or what is wrong with it.
    pub(super) fn read(&self, cells: &[String]) -> Result<Vec<f32>, String> {
        let cell = |column: usize| cells.get(column).map_or("", String::as_str);
        match *self {
            Self::Numbered { ref columns, .. } => columns.iter().map(|&column| parse(cell(column))).collect(),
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

/// `e` and 12 of `E12` or `e[12]`.
fn stem_and_number(heading: &str) -> Option<(String, usize)> {
    let heading = heading.trim_end_matches([']', ')']);
    let stem = heading.trim_end_matches(|character: char| character.is_ascii_digit());
    let number = heading[stem.len()..].parse().ok()?;
    Some((stem.trim_start_matches(['#', ' ']).to_lowercase(), number))
}

fn unpack(cell: &str) -> impl Iterator<Item = &str> {
    let separates = |character: char| character.is_whitespace() || ",;[]()".contains(character);
    cell.split(separates).filter(|value| !value.is_empty() && !TYPE_NAMES.contains(value))
}

fn parse(text: &str) -> Result<f32, String> {
    match decimal(text).map(|value| value as f32) {
        Some(value) if value.is_finite() => Ok(value),
        _ if text.is_empty() => Err("a vector lacks a value".into()),
        _ => Err(format!("a vector holds `{}`, which is not a finite number", quote(text))),
    }
}
