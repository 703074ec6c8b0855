//! From the scores of one or more systems, and the measures of a trial's two sides, to the score that a user sees.

use ivlab_artifact::{Group, Store};
use ivlab_math::Matrix;
use ivlab_scoring::Calibration;
use serde::{Deserialize, Serialize};

use crate::limits::Ranges;
use crate::measures::{Measure, Measures};
use crate::trials::Trial;

/// Above this many decibels, less noise makes no difference to a score.
const CLEAN_SNR: f64 = 30.0;

/// What a calibration is told of a trial besides its scores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrialQuality {
    /// Each gives two values: the lower and the higher of the two sides'. So it does not matter which is enrolled.
    pub measures: Vec<Measure>,
    /// Whether the logarithm of the number of enrolment recordings follows them.
    pub counts_recordings: bool,
}

impl TrialQuality {
    /// These measures, and perhaps the number of enrolment recordings.
    pub fn new(measures: Vec<Measure>, counts_recordings: bool) -> Self {
        Self { measures, counts_recordings }
    }

    /// The number of values for each trial.
    pub fn dim(&self) -> usize {
        2 * self.measures.len() + usize::from(self.counts_recordings)
    }

    /// Prepares the two sides of some trials: each speaker's recordings, and each test recording.
    pub fn sides<'m>(
        &self,
        speakers: impl Iterator<Item = impl Iterator<Item = &'m Measures>>,
        tests: impl Iterator<Item = &'m Measures>,
    ) -> TrialSides {
        let mut sides = TrialSides {
            quality: self.clone(),
            speakers: Matrix::zeros(0, self.measures.len()),
            recordings: Vec::new(),
            tests: Matrix::zeros(0, self.measures.len()),
        };
        for speaker in speakers {
            let recordings = Matrix::from_rows(self.measures.len(), speaker.map(|measures| self.values_of(measures)));
            sides.speakers.push_row(&recordings.mean_row());
            sides.recordings.push(recordings.rows());
        }
        for measures in tests {
            sides.tests.push_row(&self.values_of(measures));
        }
        sides
    }

    /// One recording's measures, on scales along which their effect is about linear. An unknown one is NaN.
    fn values_of(&self, measures: &Measures) -> Vec<f64> {
        let rescale = |measure: Measure, value: f64| match measure {
            Measure::Duration => value.max(0.01).ln(),
            Measure::Clipping => value.max(0.0).sqrt(),
            Measure::Snr => value.min(CLEAN_SNR),
            Measure::Bandwidth | Measure::Variation | Measure::Fit => value,
        };
        let value_of = |&measure: &Measure| measures.get(measure).map_or(f64::NAN, |value| rescale(measure, value));
        self.measures.iter().map(value_of).collect()
    }
}

/// The measures of the enrolled speakers and of the test recordings, ready for a calibration.
pub struct TrialSides {
    quality: TrialQuality,
    /// The mean over each speaker's recordings.
    speakers: Matrix<f64>,
    /// How many each speaker has.
    recordings: Vec<usize>,
    tests: Matrix<f64>,
}

impl TrialSides {
    /// Trials × [`TrialQuality::dim`]. A side that lacks a measure takes the other side's.
    pub fn quality_of(&self, trials: &[Trial]) -> Matrix<f64> {
        let mut values = Vec::with_capacity(trials.len() * self.quality.dim());
        for trial in trials {
            let speaker = trial.speaker as usize;
            for (enrolled, tested) in self.speakers.row(speaker).iter().zip(self.tests.row(trial.test as usize)) {
                values.push(enrolled.min(*tested));
                values.push(enrolled.max(*tested));
            }
            if self.quality.counts_recordings {
                values.push((self.recordings[speaker] as f64).ln());
            }
        }
        Matrix::from_vec(trials.len(), self.quality.dim(), values)
    }
}

/// A calibration, with what it must be told of each trial, and with the range of the recordings that it was fitted on.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibrator {
    calibration: Calibration,
    quality: TrialQuality,
    /// One for each system, or none if they are not known.
    ranges: Vec<Ranges>,
    /// For each condition of its trials, the ranges of the two sides in the first system. It may have none.
    pub(crate) sides: Vec<[Ranges; 2]>,
}

impl Calibrator {
    /// A calibration that was fitted with the values of `quality`. `ranges` has one entry for each system, or none.
    pub fn new(calibration: Calibration, quality: TrialQuality, ranges: Vec<Ranges>) -> anyhow::Result<Self> {
        anyhow::ensure!(calibration.quality_measures() == quality.dim(), "the calibration takes other measures");
        let has_all = ranges.is_empty() || ranges.len() == calibration.weights().len();
        anyhow::ensure!(has_all, "the calibration's systems and ranges differ in number");
        Ok(Self { calibration, quality, ranges, sides: Vec::new() })
    }

    /// The same calibration, which holds only for pairs of recordings like those of one of these conditions.
    pub fn with_sides(self, sides: Vec<[Ranges; 2]>) -> Self {
        Self { sides, ..self }
    }

    /// The map from scores and quality measures.
    pub fn calibration(&self) -> &Calibration {
        &self.calibration
    }

    /// What it must be told of each trial.
    pub fn quality(&self) -> &TrialQuality {
        &self.quality
    }

    pub(crate) fn ranges(&self, system: usize) -> Option<&Ranges> {
        self.ranges.get(system)
    }

    /// One log-likelihood ratio for each row of `scores`, which is trials × systems, and of `quality`.
    pub fn apply(&self, scores: &Matrix<f64>, quality: &Matrix<f64>) -> Vec<f64> {
        let trials = scores.iter_rows().zip(quality.iter_rows());
        trials.map(|(scores, quality)| self.calibration.apply_with_quality(scores, quality)).collect()
    }
}

/// A file of format 1 has none of these attributes.
impl Store for Calibrator {
    fn save(&self, group: &Group) -> ivlab_artifact::Result<()> {
        self.calibration.save(group)?;
        group.write_json("trial_quality", &self.quality)?;
        if !self.sides.is_empty() {
            group.write_json("sides", &self.sides)?;
        }
        group.write_json("ranges", &self.ranges)
    }

    fn load(group: &Group) -> ivlab_artifact::Result<Self> {
        let calibration = Calibration::load(group)?;
        let quality =
            if group.contains("trial_quality") { group.read_json("trial_quality")? } else { TrialQuality::default() };
        let ranges = if group.contains("ranges") { group.read_json("ranges")? } else { Vec::new() };
        let sides = if group.contains("sides") { group.read_json("sides")? } else { Vec::new() };
        Ok(Self::new(calibration, quality, ranges).map_err(|error| group.malformed(error))?.with_sides(sides))
    }
}
