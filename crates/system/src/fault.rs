//! Why a recording cannot be used.

use ivlab_features::StaticFeatures;

/// A recording with fewer voiced frames than this, a tenth of a second, says nothing of its speaker.
const LEAST_VOICED_FRAMES: usize = 10;
/// Beyond this, squares and their sums overflow f32.
const LARGEST_VALUE: f32 = 1e12;

/// Why a recording cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// It holds NaN, infinite or enormous values.
    NotFinite,
    /// No frame is speech.
    Silent,
    /// Too few frames are speech.
    TooShort,
    /// It has sound, but too little of that rises above its background.
    Steady,
    /// It could not be read, for the given reason.
    Unreadable(String),
}

impl Fault {
    /// The words that follow "the recording is".
    pub fn describe(&self) -> &str {
        match self {
            Self::NotFinite => "not finite (NaN, infinite or enormous values)",
            Self::Silent => "silent",
            Self::TooShort => "too short (under 10 frames of speech)",
            Self::Steady => "not speech (nothing rises above a steady sound, like noise or hum)",
            Self::Unreadable(reason) => reason,
        }
    }

    /// The fault that [`Fault::describe`] gave these words for.
    pub fn from_description(description: String) -> Self {
        let of_content = [Self::NotFinite, Self::Silent, Self::TooShort, Self::Steady];
        let known = of_content.into_iter().find(|fault| fault.describe() == description);
        known.unwrap_or(Self::Unreadable(description))
    }

    pub(crate) fn check_values(values: &[f32]) -> Result<(), Self> {
        // Without an early exit, the loop uses vector instructions.
        let usable = values.iter().fold(true, |usable, value| usable & (value.abs() <= LARGEST_VALUE));
        if usable { Ok(()) } else { Err(Self::NotFinite) }
    }

    /// Refuses features that are not finite, or that hold too little speech.
    pub fn check_speech(features: &StaticFeatures) -> Result<(), Self> {
        Self::check_values(features.frames.as_slice())?;
        match features.voiced_count() {
            0 if features.voiced.len() >= LEAST_VOICED_FRAMES => Err(Self::Silent),
            ..LEAST_VOICED_FRAMES => Err(Self::TooShort),
            _ => Ok(()),
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        // The reason is stored in HDF5, whose strings cannot hold NUL.
        Self::Unreadable(format!("{:#}", error.into()).replace('\0', " "))
    }
}
