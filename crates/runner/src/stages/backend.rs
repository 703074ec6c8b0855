//! The `backend` stage: one system's transforms, model and cohort.

use anyhow::Result;
use ivlab_scoring::Transform;
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Job, Side, Workspace};
use crate::backends::{Recordings, SystemSettings, TrainedSystem, Training};
use crate::cache::{Output, Payload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Backend {
    #[serde(flatten)]
    pub system: SystemSettings,
    pub data: TrainingData,
    /// The training recordings.
    pub recordings: Side,
    /// Those of their rows from which a cohort may be drawn.
    pub cohort: Payload<Vec<u32>>,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TrainingData {
    Vectors {
        transforms: Vec<Transform>,
        /// The rows to train on, each with its speaker's number.
        labels: Payload<Vec<[u32; 2]>>,
        adaptation: Option<Output>,
        dim: usize,
    },
    Ubm(Output),
}

impl Parts for Backend {
    fn groups(&self) -> usize {
        1
    }

    fn run(&self, job: &Job<'_>, _: &[usize]) -> Result<()> {
        let (backend, recordings) = (self.system.backend.trainable()?, self.recordings.open(job)?);
        let (scorer, objectives) = match &self.data {
            TrainingData::Ubm(ubm) => backend.train(Training::Ubm(&job.model(ubm)?))?,
            TrainingData::Vectors { transforms, labels, adaptation, dim } => {
                let labels = job.payloads.get(labels)?;
                let usable = labels.iter().filter(|[row, _]| recordings.contains(*row));
                let (rows, speakers): (Vec<u32>, Vec<usize>) =
                    usable.map(|&[row, speaker]| (row, speaker as usize)).unzip();
                let adaptation = adaptation.as_ref().map(|output| {
                    let stack = job.embeddings(output)?;
                    stack.vectors(&(0..stack.len() as u32).filter(|&row| stack.contains(row)).collect::<Vec<_>>(), *dim)
                });
                let (vectors, adaptation) = (recordings.vectors(&rows, *dim)?, adaptation.transpose()?);
                backend.train(Training::Vectors {
                    vectors,
                    speakers: &speakers,
                    transforms,
                    adaptation,
                    seed: self.seed,
                })?
            }
        };
        let system =
            TrainedSystem::new(self.system.clone(), scorer, &*recordings, &job.payloads.get(&self.cohort)?, self.seed)?;
        let file = job.create_part(0)?;
        system.save(&file)?;
        file.write_vector("objectives", &objectives)?;
        Ok(file.finish()?)
    }
}

impl Workspace {
    pub(crate) fn system(&self, backend: &Output) -> Result<TrainedSystem> {
        TrainedSystem::load(&*self.open(backend, 0)?)
    }
}
