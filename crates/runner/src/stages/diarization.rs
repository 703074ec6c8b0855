//! The `diarization` stage: each conversation's turns.

use anyhow::Result;
use ivlab_diarization::{Settings, SpeakerCount, Turn};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Job, Workspace};
use crate::cache::Output;

/// Where the settings of VBx come from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum VbxSettings {
    Given(Settings),
    /// A `tuning` stage.
    Tuned(Output),
}

impl VbxSettings {
    /// The settings, and their DER in tuning.
    pub(crate) fn read(&self, workspace: &Workspace) -> Result<(Settings, Option<f64>)> {
        match self {
            Self::Given(settings) => Ok((settings.clone(), None)),
            Self::Tuned(tuning) => workspace.tuned(tuning).map(|(settings, der)| (settings, Some(der))),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Diarize {
    pub windows: Output,
    pub system: Output,
    pub diarization: VbxSettings,
}

impl Parts for Diarize {
    fn inputs(&self) -> Vec<&Output> {
        let mut inputs = vec![&self.windows, &self.system];
        if let VbxSettings::Tuned(tuning) = &self.diarization {
            inputs.push(tuning);
        }
        inputs
    }

    fn groups(&self) -> usize {
        self.windows.parts
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let system = job.system(&self.system)?;
        let diarizer = system.diarizer()?;
        let (settings, _) = self.diarization.read(job)?;
        for &group in groups {
            let as_json =
                |windows| Ok(serde_json::to_string(&diarizer.turns(&windows, &settings, SpeakerCount::UNKNOWN)?)?);
            let turns: Vec<String> =
                job.windows(&self.windows, group)?.into_par_iter().map(as_json).collect::<Result<_>>()?;
            let file = job.create_part(group)?;
            file.write_strings("turns", &turns)?;
            file.finish()?;
            (job.advance)(1.0 / self.groups() as f64);
        }
        Ok(())
    }
}

impl Workspace {
    /// Those of each conversation in one part of a `diarization` stage.
    pub(crate) fn turns(&self, diarization: &Output, part: usize) -> Result<Vec<Vec<Turn>>> {
        let texts = self.open(diarization, part)?.read_strings("turns")?;
        texts.iter().map(|text| Ok(serde_json::from_str(text)?)).collect()
    }
}
