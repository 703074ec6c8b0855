//! The `tuning` stage: the settings of VBx that are best on speakers who trained nothing.

use anyhow::{Context, Result};
use ivlab_diarization::metrics::{Errors, Rules};
use ivlab_diarization::{Settings, SpeakerCount, turns};
use ivlab_system::{Diarizer, Windows};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Job, Reference, Workspace};
use crate::cache::Output;

/// A setting is judged by its DER, plus this weight times the share of recordings whose speakers it miscounts. A speaker
/// who is invented for a few seconds hardly shows in the DER.
const MISCOUNT_WEIGHT: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tuning {
    pub folds: Vec<TuningSet>,
    /// They have one `threshold_offset` and one `recentering`.
    pub candidates: Vec<Settings>,
    pub rules: Rules,
}

/// Some conversations' windows, and the back end of the front end that made them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TuningSet {
    pub windows: Output,
    pub system: Output,
}

impl Parts for Tuning {
    fn inputs(&self) -> Vec<&Output> {
        self.folds.iter().flat_map(|set| [&set.windows, &set.system]).collect()
    }

    fn groups(&self) -> usize {
        1
    }

    fn run(&self, job: &Job<'_>, _: &[usize]) -> Result<()> {
        let mut by_conversation: Vec<Vec<Errors>> = Vec::new();
        for TuningSet { windows, system } in &self.folds {
            let system = job.system(system)?;
            let diarizer = system.diarizer()?;
            for part in 0..windows.parts {
                let conversations = job.references(windows, part)?.into_par_iter().zip(job.windows(windows, part)?);
                let errors = conversations.map(|(reference, windows)| self.try_all(&diarizer, &reference, &windows));
                by_conversation.extend(errors.collect::<Result<Vec<_>>>()?);
                (job.advance)(1.0 / (self.folds.len() * windows.parts) as f64);
                (job.go_on)()?;
            }
        }

        let mut ders = Vec::new();
        let mut miscounts = Vec::new();
        for candidate in 0..self.candidates.len() {
            let errors = || by_conversation.iter().map(|errors| errors[candidate]);
            let miscounted = errors().filter(|errors| errors.reference_speakers != errors.hypothesis_speakers).count();
            ders.push(errors().sum::<Errors>().der());
            miscounts.push(miscounted as f64 / by_conversation.len().max(1) as f64);
        }
        let cost = |&candidate: &usize| ders[candidate] + MISCOUNT_WEIGHT * miscounts[candidate];
        let best = (0..ders.len()).min_by(|a, b| cost(a).total_cmp(&cost(b))).context("there is nothing to choose")?;
        let file = job.create_part(0)?;
        file.write_json("chosen", &self.candidates[best])?;
        file.write_number("der", ders[best])?;
        file.write_vector("ders", &ders)?;
        file.write_vector("miscounts", &miscounts)?;
        Ok(file.finish()?)
    }
}

impl Tuning {
    /// Each candidate's errors in one conversation.
    fn try_all(&self, diarizer: &Diarizer<'_>, reference: &Reference, windows: &Windows) -> Result<Vec<Errors>> {
        let clusterer = diarizer.clusterer(windows, &self.candidates[0])?;
        let errors = |settings| {
            let labels = clusterer.labels(settings, SpeakerCount::UNKNOWN)?;
            reference.errors_of(&turns(&windows.times, &labels), &self.rules)
        };
        self.candidates.par_iter().map(errors).collect()
    }
}

impl Workspace {
    /// The settings that a `tuning` stage has chosen, and their DER there.
    pub(super) fn tuned(&self, tuning: &Output) -> Result<(Settings, f64)> {
        let file = self.open(tuning, 0)?;
        Ok((file.read_json("chosen")?, file.read_number("der")?))
    }
}
