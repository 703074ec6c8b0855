//! The `tv` stage: total-variability EM over the stored statistics.

use anyhow::Result;
use ivlab_ivector::{Accumulator, Extractor, Model, Settings, Totals};
use serde::{Deserialize, Serialize};

use super::work::{Em, Sink};
use super::{Job, Scatter, Stats};
use crate::cache::Output;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tv {
    pub ubm: Output,
    pub stats: Output,
    pub scatter: Option<Output>,
    pub ivector: Settings,
    pub seed: u64,
}

impl Em for Tv {
    type Model = Model;
    type Sums = Accumulator;
    type Totals = Totals;

    fn groups(&self) -> usize {
        self.stats.parts
    }

    fn iterations(&self) -> usize {
        self.ivector.iterations
    }

    fn initial(&self, job: &Job<'_>) -> Result<Model> {
        Ok(Model::initial(job.model::<ivlab_gmm::Ubm>(&self.ubm)?.covariances().clone(), &self.ivector, self.seed)?)
    }

    fn accumulate(&self, job: &Job<'_>, model: &Model, groups: &[usize], sink: Sink<'_, Accumulator>) -> Result<()> {
        let (extractor, mut sums) = (Extractor::new(model), Accumulator::new(model));
        Stats::read_batches(job, &self.stats, groups, &mut |group, batch| match batch {
            Some((_, batch)) => Ok(sums.add(&extractor, batch)?),
            None => sink(group, &sums).map(|()| sums.clear()),
        })
    }

    fn zero(model: &Model) -> Totals {
        Totals::new(model)
    }

    fn merge(totals: &mut Totals, sums: &Accumulator) {
        totals.merge(sums);
    }

    fn update(&self, job: &Job<'_>, _: usize, model: &Model, totals: &Totals) -> Result<(Model, f64)> {
        let scatter = self.scatter.as_ref().map(|scatter| Scatter::total(job, scatter)).transpose()?;
        Ok((totals.update(model, &self.ivector, scatter.as_ref())?, totals.objective(model, scatter.as_ref())?))
    }
}
