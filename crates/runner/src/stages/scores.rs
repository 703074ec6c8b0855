//! The `scores` stage: one system on one list of trials.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Frames, Job, TrialSet, Workspace};
use crate::backends::{Enrolled, Recordings, TRIALS_PER_BLOCK};
use crate::cache::{Output, Payload};

/// The recordings on one side of the trials, in the form that a back end takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Side {
    Embeddings(Output),
    Frames(Box<Frames>),
}

impl Side {
    pub(super) fn open(&self, workspace: &Workspace) -> Result<Box<dyn Recordings>> {
        Ok(match self {
            Self::Embeddings(output) => Box::new(workspace.embeddings(output)?),
            Self::Frames(frames) => Box::new(frames.open(workspace)?),
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scores {
    pub system: Output,
    pub enroll: Side,
    pub test: Side,
    pub trials: Payload<TrialSet>,
    pub groups: usize,
}

impl Parts for Scores {
    fn groups(&self) -> usize {
        self.groups
    }

    /// A group takes all trials of its test recordings. Generated trials may name a recording that proved unusable;
    /// those get no score. Users' own trials were checked before training.
    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let (system, trials) = (job.system(&self.system)?, job.payloads.get(&self.trials)?);
        let (enroll, test) = (self.enroll.open(job)?, self.test.open(job)?);
        let enrolled = Enrolled { recordings: &*enroll, speakers: trials.speakers() };
        let usable: Vec<bool> =
            enrolled.speakers.iter().map(|rows| rows.iter().all(|&row| enroll.contains(row))).collect();
        for &group in groups {
            let ours = trials.select(|row| row as usize % self.groups == group && test.contains(row));
            let mut ours = ours.filter(|(_, [speaker, _])| usable[*speaker as usize]).peekable();
            // Anew for each group, whose bits must not depend on which other groups a job has.
            let mut scoring = system.scoring(enrolled, &*test);
            let file = job.create_part(group)?;
            let (mut all_numbers, mut all_scores) = (file.create_rows("trials", 1)?, file.create_rows("scores", 1)?);
            while ours.peek().is_some() {
                let (numbers, pairs): (Vec<u32>, Vec<[u32; 2]>) = ours.by_ref().take(TRIALS_PER_BLOCK).unzip();
                all_numbers.append(&numbers)?;
                all_scores.append(&scoring.score(&pairs)?)?;
            }
            drop((all_numbers, all_scores));
            file.finish()?;
            (job.advance)(1.0 / self.groups as f64);
        }
        Ok(())
    }
}
