//! What is measured of every recording, and how a list of such measures is stored.

use ivlab_artifact::{Group, Result};
use serde::{Deserialize, Serialize};

/// What is known of a recording besides its speaker. Of an imported embedding, at most its duration is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measures {
    /// The duration of the voiced frames.
    pub speech_seconds: Option<f64>,
    /// The signal-to-noise ratio of audio; see [`ivlab_features::SoundQuality`].
    pub snr_db: Option<f64>,
    /// The frequency up to which audio holds speech, whatever its sample rate.
    pub bandwidth_hz: Option<f64>,
    /// How much the shape of audio's spectrum changes over time.
    pub variation_db: Option<f64>,
    /// The share of audio's samples that are clipped.
    pub clipping: Option<f64>,
    /// The UBM's mean log-likelihood of a voiced frame, if the embedder has a UBM.
    pub fit: Option<f64>,
}

/// One of the [`Measures`], as a recipe names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Measure {
    /// [`Measures::speech_seconds`]
    Duration,
    /// [`Measures::snr_db`]
    Snr,
    /// [`Measures::bandwidth_hz`]
    Bandwidth,
    /// [`Measures::variation_db`]
    Variation,
    /// [`Measures::clipping`]
    Clipping,
    /// [`Measures::fit`]
    Fit,
}

impl Measure {
    /// Every measure.
    pub const ALL: &[Self] = &[Self::Duration, Self::Snr, Self::Bandwidth, Self::Variation, Self::Clipping, Self::Fit];

    /// As a recipe spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Duration => "duration",
            Self::Snr => "snr",
            Self::Bandwidth => "bandwidth",
            Self::Variation => "variation",
            Self::Clipping => "clipping",
            Self::Fit => "fit",
        }
    }

    /// Its field's name, which is also that of its array in a file.
    fn field_name(self) -> &'static str {
        match self {
            Self::Duration => "speech_seconds",
            Self::Snr => "snr_db",
            Self::Bandwidth => "bandwidth_hz",
            Self::Variation => "variation_db",
            Self::Clipping => "clipping",
            Self::Fit => "fit",
        }
    }
}

impl Measures {
    /// The measures of a recording of which only the number of voiced frames is known.
    pub fn of_frames(voiced_frames: usize, features: &ivlab_features::Settings) -> Self {
        Self { speech_seconds: Some(voiced_frames as f64 / features.frames_per_second()), ..Self::default() }
    }

    /// One measure, if it is known.
    pub fn get(mut self, measure: Measure) -> Option<f64> {
        *self.field(measure)
    }

    fn field(&mut self, measure: Measure) -> &mut Option<f64> {
        match measure {
            Measure::Duration => &mut self.speech_seconds,
            Measure::Snr => &mut self.snr_db,
            Measure::Bandwidth => &mut self.bandwidth_hz,
            Measure::Variation => &mut self.variation_db,
            Measure::Clipping => &mut self.clipping,
            Measure::Fit => &mut self.fit,
        }
    }

    /// The measures of several recordings taken as one: their seconds add up, and the rest are averaged.
    pub(crate) fn pooled(parts: &[Self]) -> Self {
        let mut pooled = Self::default();
        for &measure in Measure::ALL {
            let total: Option<f64> = parts.iter().map(|part| part.get(measure)).sum();
            let divisor = if measure == Measure::Duration { 1 } else { parts.len() };
            *pooled.field(measure) = total.map(|total| total / divisor as f64);
        }
        pooled
    }
}

/// Writes an array for each measure that some recording has. An unknown value is NaN.
pub fn save_measures(group: &Group, recordings: &[Measures]) -> Result<()> {
    for &measure in Measure::ALL {
        let values: Vec<f64> = recordings.iter().map(|recording| recording.get(measure).unwrap_or(f64::NAN)).collect();
        if values.iter().any(|value| !value.is_nan()) {
            group.write_vector(measure.field_name(), &values)?;
        }
    }
    Ok(())
}

/// Reads what [`save_measures`] wrote of so many recordings.
pub fn load_measures(group: &Group, count: usize) -> Result<Vec<Measures>> {
    let mut recordings = vec![Measures::default(); count];
    for &measure in Measure::ALL {
        let name = measure.field_name();
        if !group.contains(name) {
            continue;
        }
        let values = group.read_vector::<f64>(name)?;
        group.require(values.len() == count, &format!("`{name}` does not fit the recordings"))?;
        for (recording, value) in recordings.iter_mut().zip(values) {
            *recording.field(measure) = value.is_finite().then_some(value);
        }
    }
    Ok(recordings)
}
