//! Cutting a line into cells, and what a cell can mean.

use memchr::{memchr, memchr2};

use super::text::is_blank;

/// What stands between the cells of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Separator {
    /// One tab, semicolon or comma. Cells may hold spaces, and may be empty.
    Mark(u8),
    /// Any run of white space.
    Blanks,
}

impl Separator {
    /// In order of preference, for a file that several would fit.
    pub(super) const ALL: [Self; 4] = [Self::Mark(b'\t'), Self::Mark(b';'), Self::Mark(b','), Self::Blanks];

    /// Replaces `cells` by those of `line`, unquoted and trimmed, less empty ones at the end.
    /// `plain` promises that [`is_plain`] holds.
    pub(super) fn split<'a>(self, line: &'a str, plain: bool, cells: &mut Vec<&'a str>) {
        cells.clear();
        let mut rest = line;
        while !rest.is_empty() {
            let cell;
            (cell, rest) = if plain { self.cut_plain(rest) } else { self.cut(rest) };
            if !cell.is_empty() || self != Self::Blanks {
                cells.push(cell);
            }
        }
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    }

    #[inline]
    fn cut_plain(self, text: &str) -> (&str, &str) {
        let end = match self {
            Self::Mark(mark) => memchr(mark, text.as_bytes()),
            Self::Blanks => memchr2(b' ', b'\t', text.as_bytes()),
        };
        let (cell, rest) = end.map_or((text, ""), |end| (&text[..end], &text[end + 1..]));
        (cell.trim_ascii(), rest)
    }

    fn cut(self, text: &str) -> (&str, &str) {
        let separates = |character: char| match self {
            Self::Mark(mark) => character == char::from(mark),
            Self::Blanks => is_blank(character),
        };
        if let Some(quoted) = text.trim_start_matches(' ').strip_prefix('"') {
            // Only a quote that ends the cell closes it; any other is text.
            for (end, _) in quoted.match_indices('"').take(64) {
                let (gap, rest) = quoted[end + 1..].split_once(separates).unwrap_or((&quoted[end + 1..], ""));
                if gap.chars().all(is_blank) {
                    return (quoted[..end].trim_matches(is_blank), rest);
                }
            }
        }
        let (cell, rest) = text.split_once(separates).unwrap_or((text, ""));
        (cell.trim_matches(is_blank), rest)
    }
}

/// Whether text is ASCII without quotes, as nearly all long lists are, and can be cut by bytes.
pub(super) fn is_plain(text: &str) -> bool {
    text.is_ascii() && memchr(b'"', text.as_bytes()).is_none()
}

const TARGETS: [&str; 8] = ["target", "1", "tgt", "true", "yes", "same", "genuine", "1.0"];
const NONTARGETS: [&str; 13] = [
    "nontarget",
    "0",
    "imp",
    "impostor",
    "imposter",
    "non-target",
    "non_target",
    "non target",
    "false",
    "no",
    "different",
    "0.0",
    "-1",
];

/// Whether a label means "same speaker"; `None` if it is no label.
#[inline]
pub(super) fn label(cell: &str) -> Option<bool> {
    let among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    match cell {
        "nontarget" | "0" => Some(false),
        _ if among(&TARGETS) => Some(true),
        _ => among(&NONTARGETS).then_some(false),
    }
}

/// A number, which may be NaN or infinite.
#[inline]
pub(super) fn number(cell: &str, decimal_comma: bool) -> Option<f64> {
    if decimal_comma {
        // Beside decimal commas, a point would group thousands.
        let retyped = (!cell.contains('.')).then(|| cell.replace(',', "."))?;
        return number(&retyped, false);
    }
    fast_float2::parse(cell).ok().or_else(|| fast_float2::parse(cell.replace('\u{2212}', "-")).ok())
}

/// The column whose heading is the earliest of `names`, in any case or punctuation and with or without an ending
/// such as "id": `model` finds "Model ID". Columns in `taken` are passed over.
pub(crate) fn find_column(headings: &[impl AsRef<str>], names: &[&str], taken: &[usize]) -> Option<usize> {
    const ENDINGS: [&str; 12] =
        ["", "id", "ids", "name", "file", "path", "utt", "utterance", "wav", "segment", "speaker", "label"];
    // A file's name is data, even if it is `test.wav`.
    let is_candidate = |(column, cell): &(usize, &str)| !taken.contains(column) && !cell.contains(['.', '/']);
    let letters = |cell: &str| cell.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    let cells = headings.iter().map(AsRef::as_ref).enumerate();
    let cells: Vec<(usize, String)> =
        cells.filter(is_candidate).map(|(column, cell)| (column, letters(cell))).collect();
    names.iter().find_map(|name| {
        let ending = |cell: &str| ENDINGS.iter().position(|&ending| cell.strip_prefix(name) == Some(ending));
        cells.iter().filter_map(|(column, cell)| Some((ending(cell)?, *column))).min().map(|(_, column)| column)
    })
}
