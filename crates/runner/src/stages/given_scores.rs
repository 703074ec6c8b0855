//! The `given-scores` stage: another toolkit's scores of one list, stored as the `scores` stage stores its own.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Job;
use super::work::Parts;
use crate::cache::{Output, Payload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GivenScores {
    /// In the order of the trials.
    pub scores: Payload<Vec<f64>>,
}

impl Parts for GivenScores {
    fn inputs(&self) -> Vec<&Output> {
        Vec::new()
    }

    fn groups(&self) -> usize {
        1
    }

    fn run(&self, job: &Job<'_>, _: &[usize]) -> Result<()> {
        let scores = job.payloads.get(&self.scores)?;
        let file = job.create_part(0)?;
        file.create_rows("trials", 1)?.append(&Vec::from_iter(0..scores.len() as u32))?;
        file.create_rows("scores", 1)?.append(&scores)?;
        Ok(file.finish()?)
    }
}
