//! The `scatter` stage: the second-order statistics of a `stats` stage's groups, summed.

use anyhow::Result;
use ivlab_math::Covariances;
use serde::{Deserialize, Serialize};

use super::Job;
use super::work::Parts;
use crate::cache::Output;

/// Each residual update then reads one file, and not one for each group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scatter {
    pub stats: Output,
}

impl Parts for Scatter {
    fn inputs(&self) -> Vec<&Output> {
        vec![&self.stats]
    }

    fn groups(&self) -> usize {
        1
    }

    fn run(&self, job: &Job<'_>, _: &[usize]) -> Result<()> {
        let mut total: Covariances = job.open(&self.stats, 0)?.load("second_order")?;
        for part in 1..self.stats.parts {
            total.add(&job.open(&self.stats, part)?.load("second_order")?);
        }
        let file = job.create_part(0)?;
        file.save("model", &total)?;
        Ok(file.finish()?)
    }
}
