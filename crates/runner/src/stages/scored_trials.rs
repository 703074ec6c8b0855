//! Stored scores together with the measures of the recordings behind them.

use anyhow::Result;
use ivlab_math::Matrix;
use ivlab_system::{Calibrator, Measures, Trial, TrialQuality, TrialSides};
use serde::{Deserialize, Serialize};

use super::{Embeddings, ScoreReader, TrialSet, Workspace};
use crate::cache::{Output, Payload};

/// One set of trials, as one or more systems scored it. Each list has an entry for each system.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScoredTrials {
    pub trials: Payload<TrialSet>,
    pub scores: Vec<Output>,
    /// `None` for a system of score files.
    pub enroll: Vec<Option<Embeddings>>,
    pub test: Vec<Option<Embeddings>>,
}

/// The measures of each row on the two sides, as one system's front end found them. A row without speech has none.
pub(crate) struct SideMeasures {
    pub enroll: Vec<Measures>,
    pub test: Vec<Measures>,
}

impl ScoredTrials {
    pub(super) fn inputs(&self) -> impl Iterator<Item = &Output> {
        self.scores.iter().chain(self.enroll.iter().chain(&self.test).flatten().map(Embeddings::input))
    }

    /// The same trials, with one of the systems alone.
    pub(crate) fn of_system(&self, system: usize) -> Self {
        Self {
            trials: self.trials.clone(),
            scores: vec![self.scores[system].clone()],
            enroll: vec![self.enroll[system].clone()],
            test: vec![self.test[system].clone()],
        }
    }

    pub(crate) fn measures(&self, workspace: &Workspace, system: usize) -> Result<SideMeasures> {
        let of = |side: &Option<Embeddings>| side.as_ref().map_or(Ok(Vec::new()), |side| side.measures(workspace));
        Ok(SideMeasures { enroll: of(&self.enroll[system])?, test: of(&self.test[system])? })
    }

    /// The two sides as a calibration sees them. It takes the measures of the first system.
    pub(super) fn sides(&self, workspace: &Workspace, quality: &TrialQuality) -> Result<TrialSides> {
        let trials = workspace.payloads.get(&self.trials)?;
        let SideMeasures { mut enroll, mut test } = self.measures(workspace, 0)?;
        // Generated trials may name a last row that proved unusable.
        let rows =
            trials.speakers().iter().flatten().copied().chain(trials.test_rows()).max().unwrap_or(0) as usize + 1;
        enroll.resize(rows.max(enroll.len()), Measures::default());
        test.resize(rows.max(test.len()), Measures::default());
        let speakers = trials.speakers().iter().map(|rows| rows.iter().map(|&row| &enroll[row as usize]));
        Ok(quality.sides(speakers, test.iter()))
    }

    /// Hands `visit` the final scores in the order of the trials, in blocks of the given sizes. Without a calibrator
    /// there is one system. NaN marks a trial that got no score.
    pub(crate) fn read(
        &self,
        workspace: &Workspace,
        calibrator: Option<&Calibrator>,
        sizes: impl Iterator<Item = usize> + Clone,
        mut visit: impl FnMut(Vec<f64>) -> Result<()>,
    ) -> Result<()> {
        let set = workspace.payloads.get(&self.trials)?;
        let mut trials = set.all();
        let follows_trials = calibrator.map(Calibrator::quality).filter(|quality| quality.dim() > 0);
        let sides = follows_trials.map(|quality| self.sides(workspace, quality)).transpose()?;
        let mut reader = ScoreReader::new(workspace, &self.scores, sizes.clone().sum());
        for size in sizes {
            let scores = reader.read(size)?;
            let quality = match &sides {
                Some(sides) => sides.quality_of(&trials.by_ref().take(size).collect::<Vec<Trial>>()),
                None => Matrix::zeros(size, 0),
            };
            visit(match calibrator {
                Some(calibrator) => calibrator.apply(&scores, &quality),
                None => scores.into_vec(),
            })?;
        }
        Ok(())
    }
}
