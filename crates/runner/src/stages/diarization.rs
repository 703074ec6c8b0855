//! The `diarization` stage: each conversation's turns.

use anyhow::Result;
use ivlab_diarization::{Settings, SpeakerCount, Turn};
use ivlab_system::internal::nearest_band;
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
    /// Each conversation goes to the one whose band suits it.
    pub members: Vec<DiarizingMember>,
    pub diarization: VbxSettings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DiarizingMember {
    pub windows: Output,
    pub system: Output,
    /// The frequency in hertz up to which its front end hears.
    pub upper_edge: f64,
}

impl Parts for Diarize {
    fn inputs(&self) -> Vec<&Output> {
        let mut inputs: Vec<&Output> =
            self.members.iter().flat_map(|member| [&member.windows, &member.system]).collect();
        if let VbxSettings::Tuned(tuning) = &self.diarization {
            inputs.push(tuning);
        }
        inputs
    }

    fn groups(&self) -> usize {
        self.members[0].windows.parts
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let systems = self.members.iter().map(|member| job.system(&member.system)).collect::<Result<Vec<_>>>()?;
        let diarizers = systems.iter().map(|system| system.diarizer()).collect::<Result<Vec<_>>>()?;
        let upper_edges: Vec<f64> = self.members.iter().map(|member| member.upper_edge).collect();
        let (settings, _) = self.diarization.read(job)?;
        for &group in groups {
            let windows =
                self.members.iter().map(|member| job.windows(&member.windows, group)).collect::<Result<Vec<_>>>()?;
            let as_json = |(conversation, bandwidth): (usize, f64)| {
                let member = nearest_band(&upper_edges, bandwidth);
                let turns =
                    diarizers[member].turns(&windows[member][conversation], &settings, SpeakerCount::UNKNOWN)?;
                Ok(serde_json::to_string(&turns)?)
            };
            let bandwidths = job.bandwidths(&self.members[0].windows, group)?;
            let turns: Vec<String> = bandwidths.into_par_iter().enumerate().map(as_json).collect::<Result<_>>()?;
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
