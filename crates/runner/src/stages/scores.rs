//! The `scores` stage: one system on one list of trials.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Frames, Job, Workspace};
use crate::backends::{Enrolled, Recordings};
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

/// Trials without their names and labels.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TrialSet {
    /// Each enrolled speaker's rows of the enrolment side.
    pub speakers: Vec<Vec<u32>>,
    /// An enrolled speaker and a row of the test side.
    pub pairs: Vec<[u32; 2]>,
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
        let usable: Vec<bool> =
            trials.speakers.iter().map(|rows| rows.iter().all(|&row| enroll.contains(row))).collect();
        for &group in groups {
            let is_ours = |&(_, [speaker, row]): &(u32, [u32; 2])| {
                row as usize % self.groups == group && usable[speaker as usize] && test.contains(row)
            };
            let (numbers, pairs): (Vec<u32>, Vec<[u32; 2]>) =
                (0..).zip(trials.pairs.iter().copied()).filter(is_ours).unzip();
            let scores = system.score(Enrolled { recordings: &*enroll, speakers: &trials.speakers }, &*test, &pairs)?;
            let file = job.create_part(group)?;
            file.write_vector("trials", &numbers)?;
            file.write_vector("scores", &scores)?;
            file.finish()?;
            (job.advance)(1.0 / self.groups as f64);
        }
        Ok(())
    }
}

impl Workspace {
    /// The scores of several systems, as trials × systems. NaN marks a trial that got none.
    pub(crate) fn scores(&self, systems: &[Output], trials: usize) -> Result<ivlab_numeric::Matrix<f64>> {
        let mut table = ivlab_numeric::Matrix::from_vec(trials, systems.len(), vec![f64::NAN; trials * systems.len()]);
        for (column, output) in systems.iter().enumerate() {
            for part in 0..output.parts {
                let file = self.open(output, part)?;
                for (trial, score) in file.read_vector::<u32>("trials")?.into_iter().zip(file.read_vector("scores")?) {
                    table[(trial as usize, column)] = score;
                }
            }
        }
        Ok(table)
    }
}
