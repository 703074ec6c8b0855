//! The labels and the numbers in the cells of a list.

use std::f64::consts::LN_10;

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

/// Whether a label of ASVspoof means "genuine speech", which is its target; `None` if it is no such label.
pub(super) fn spoofing_label(cell: &str) -> Option<bool> {
    let is_bona_fide = ["bonafide", "bona-fide", "genuine"].iter().any(|word| word.eq_ignore_ascii_case(cell));
    if is_bona_fide { Some(true) } else { cell.eq_ignore_ascii_case("spoof").then_some(false) }
}

/// How the column of labels marks a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum LabelRule {
    /// By `target` and `nontarget`, `1` and `0`, and so on.
    Usual,
    /// By `bonafide` and `spoof`. They do not mix with the usual labels, as a list would then have three classes.
    Spoofing,
    /// By this word. Any other label marks a non-target.
    Word(String),
    /// By being equal to this other column.
    EqualTo(usize),
}

/// The form in which a list gives its scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Scale {
    #[default]
    AsWritten,
    /// Lower means more alike.
    Distance,
    LikelihoodRatio,
    /// The base-10 logarithm of a likelihood ratio.
    Log10,
}

impl Scale {
    /// A score that is higher for targets. A likelihood ratio becomes its natural logarithm.
    #[inline]
    pub(super) fn convert(self, number: f64) -> f64 {
        match self {
            Self::AsWritten => number,
            Self::Distance => -number,
            Self::LikelihoodRatio => number.ln(),
            Self::Log10 => number * LN_10,
        }
    }
}

/// Whether a cell names a side of a telephone call.
pub(super) fn is_side(cell: &str) -> bool {
    matches!(cell, "a" | "b" | "A" | "B")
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

/// A finite number with either decimal mark.
pub(crate) fn decimal(cell: &str) -> Option<f64> {
    number(cell, cell.contains(',')).filter(|value| value.is_finite())
}

/// Whether a cell is a number with either decimal mark.
pub(super) fn is_number(cell: &str) -> bool {
    number(cell, cell.contains(',')).is_some()
}

/// Whether a cell is a number that could be neither an id nor a label.
pub(super) fn is_fraction(cell: &str) -> bool {
    is_number(cell) && cell.parse::<i64>().is_err() && label(cell).is_none()
}
