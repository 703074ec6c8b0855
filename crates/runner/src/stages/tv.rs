//! The `tv` stage: total-variability EM over the stored statistics.

use anyhow::Result;
use ivlab_ivector::{Accumulator, Extractor, Model, Settings, Totals};
use serde::{Deserialize, Serialize};

use super::Job;
use super::batches::read_batches;
use super::job::Streamed;
use super::work::{Em, Sink};
use crate::cache::Output;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tv {
    pub ubm: Output,
    pub stats: Output,
    pub scatter: Option<Output>,
    pub ivector: Settings,
    pub seed: u64,
    pub groups: usize,
}

impl Em for Tv {
    type Model = Model;
    type Sums = Accumulator;
    type Totals = Totals;

    fn inputs(&self) -> Vec<&Output> {
        let mut inputs = vec![&self.ubm, &self.stats];
        inputs.extend(&self.scatter);
        inputs
    }

    fn groups(&self) -> usize {
        self.groups
    }

    fn iterations(&self) -> usize {
        self.ivector.iterations
    }

    fn initial(&self, job: &Job<'_>) -> Result<Model> {
        let ubm: ivlab_gmm::Ubm = job.model(&self.ubm)?;
        Ok(Model::initial(ubm.covariances().clone(), &self.ivector, self.seed)?)
    }

    fn accumulate(&self, job: &Job<'_>, model: &Model, groups: &[usize], sink: Sink<'_, Accumulator>) -> Result<()> {
        let extractor = Extractor::new(model);
        let mut sums = Accumulator::new(model);
        read_batches(job, &self.stats, groups, self.groups, &mut |group, item| {
            match item {
                Streamed::Block(batch) => sums.add(&extractor, batch.statistics)?,
                Streamed::EndOfGroup => {
                    sink(group, &mut sums)?;
                    sums.clear();
                }
            }
            Ok(())
        })
    }

    fn zero(model: &Model) -> Totals {
        Totals::new(model)
    }

    fn merge(totals: &mut Totals, sums: &mut Accumulator) {
        totals.take(sums);
    }

    fn update(&self, job: &Job<'_>, model: &Model, totals: Totals) -> Result<(Model, f64)> {
        let scatter = self.scatter.as_ref().map(|scatter| job.model(scatter)).transpose()?;
        let updated = totals.update(model, &self.ivector, scatter.as_ref())?;
        let objective = totals.objective(model, scatter.as_ref())?;
        Ok((updated, objective))
    }
}
