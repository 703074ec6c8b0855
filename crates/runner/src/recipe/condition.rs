//! The entries of a recipe's `conditions`.

use ivlab_system::Measure;

/// The help for a name that is not a condition.
pub(crate) const CONDITION_NAMES: &str = "use `gender`, `duration`, `snr`, `bandwidth`, `variation`, `clipping`, `fit`, or a table's name such as `utt2session`";

/// A way to divide the trials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition<'a> {
    /// By a measure of the test recording.
    Measured(Measure),
    /// By `spk2gender`. Recipes that are meant for any corpus ask for this one, so that table may be absent.
    Gender,
    /// By a `spk2*` table.
    OfSpeaker(&'a str),
    /// By a `utt2*` table.
    OfUtterance(&'a str),
}

impl<'a> Condition<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        if let Some(&measure) = Measure::ALL.iter().find(|measure| measure.name() == name) {
            return Some(Self::Measured(measure));
        }
        match name {
            "gender" => Some(Self::Gender),
            _ if name.contains(['/', '\\']) => None,
            _ if name.starts_with("spk2") => Some(Self::OfSpeaker(name)),
            _ if name.starts_with("utt2") => Some(Self::OfUtterance(name)),
            _ => None,
        }
    }

    /// As the recipe spells it.
    pub(crate) fn name(self) -> &'a str {
        match self {
            Self::Measured(measure) => measure.name(),
            Self::Gender => "gender",
            Self::OfSpeaker(table) | Self::OfUtterance(table) => table,
        }
    }

    /// The table of a data folder that gives its values.
    pub(crate) fn table(self) -> Option<&'a str> {
        match self {
            Self::Measured(_) => None,
            Self::Gender => Some("spk2gender"),
            Self::OfSpeaker(table) | Self::OfUtterance(table) => Some(table),
        }
    }

    /// Whether the enrolled speaker has a value too.
    pub(crate) fn is_of_speaker(self) -> bool {
        matches!(self, Self::Gender | Self::OfSpeaker(_))
    }
}
