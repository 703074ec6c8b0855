//! The `ppca` stage: probabilistic PCA of the stored statistics' supervectors, by EM.

use anyhow::Result;
use ivlab_gmm::Ubm;
use ivlab_ivector::ppca::{Accumulator, Model, Settings, Supervectors};
use serde::{Deserialize, Serialize};

use super::Job;
use super::batches::read_batches;
use super::job::Streamed;
use super::work::{Em, Sink};
use crate::cache::Output;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ppca {
    pub ubm: Output,
    pub stats: Output,
    pub ppca: Settings,
    pub supervector_len: usize,
    pub dim: usize,
    pub seed: u64,
    pub groups: usize,
}

impl Em for Ppca {
    type Model = Model;
    type Sums = Accumulator;
    type Totals = Accumulator;

    fn inputs(&self) -> Vec<&Output> {
        vec![&self.ubm, &self.stats]
    }

    fn groups(&self) -> usize {
        self.groups
    }

    fn iterations(&self) -> usize {
        self.ppca.iterations
    }

    fn initial(&self, _: &Job<'_>) -> Result<Model> {
        Ok(Model::initial(self.supervector_len, self.dim, self.seed)?)
    }

    fn accumulate(&self, job: &Job<'_>, model: &Model, groups: &[usize], sink: Sink<'_, Accumulator>) -> Result<()> {
        let ubm: Ubm = job.model(&self.ubm)?;
        let supervectors = Supervectors::new(ubm.weights(), ubm.covariances(), self.ppca.relevance)?;
        let mut sums = Accumulator::new(model);
        read_batches(job, &self.stats, groups, self.groups, &mut |group, item| match item {
            Streamed::Block(batch) => Ok(sums.add(model, &supervectors, &batch.statistics)?),
            Streamed::EndOfGroup => sink(group, &mut std::mem::replace(&mut sums, Accumulator::new(model))),
        })
    }

    fn zero(model: &Model) -> Accumulator {
        Accumulator::new(model)
    }

    fn merge(totals: &mut Accumulator, sums: &mut Accumulator) {
        totals.take(sums);
    }

    fn update(&self, _: &Job<'_>, _: &Model, totals: Accumulator) -> Result<(Model, f64)> {
        let objective = totals.objective();
        Ok((totals.update()?, objective))
    }
}
