//! How far the training embeddings lie from their mean.

use anyhow::Result;
use ivlab_artifact::{Group, Store};

use super::{Warning, range_without_outliers};
use crate::embedding::Embedding;
use crate::training::TrainingData;

/// Each dimension is taken by itself. A full covariance from few speakers would make every new speaker look far away.
#[derive(Clone)]
pub(super) struct Spread {
    means: Vec<f64>,
    variances: Vec<f64>,
    /// The greatest [`Spread::distance`] of a training embedding, apart from outliers.
    greatest_distance: f64,
}

impl Spread {
    pub(super) fn new(data: &TrainingData<'_>) -> Result<Self> {
        let rows: Vec<u32> = data.usable().map(|recording| recording.row).collect();
        let share = 1.0 / rows.len() as f64;
        let mut means = vec![0.0; data.dim];
        for &row in &rows {
            for (mean, &value) in means.iter_mut().zip(data.recordings.embedding(row)?.vector()) {
                *mean += share * f64::from(value);
            }
        }
        let mut variances = vec![0.0; data.dim];
        for &row in &rows {
            let embedding = data.recordings.embedding(row)?;
            for ((variance, mean), &value) in variances.iter_mut().zip(&means).zip(embedding.vector()) {
                *variance += share * (f64::from(value) - mean).powi(2);
            }
        }
        // A neural embedding has dimensions that are almost always zero. One of them must not decide the distance.
        let floor = 0.1 * variances.iter().sum::<f64>() / data.dim as f64;
        for variance in &mut variances {
            *variance = variance.max(floor).max(f64::MIN_POSITIVE);
        }

        let mut spread = Self { means, variances, greatest_distance: 0.0 };
        let mut distances = Vec::with_capacity(rows.len());
        for &row in &rows {
            distances.push(spread.distance(&*data.recordings.embedding(row)?));
        }
        if let Some([_, greatest]) = range_without_outliers(distances) {
            spread.greatest_distance = greatest;
        }
        Ok(spread)
    }

    /// The root mean square over the dimensions, each in standard deviations from the mean.
    fn distance(&self, embedding: &Embedding) -> f64 {
        let mut total = 0.0;
        for ((mean, variance), &value) in self.means.iter().zip(&self.variances).zip(embedding.vector()) {
            total += (f64::from(value) - mean).powi(2) / variance;
        }
        (total / self.means.len() as f64).sqrt()
    }

    pub(super) fn check(&self, embedding: &Embedding) -> Option<Warning> {
        Warning::of_distance(self.distance(embedding), self.greatest_distance)
    }
}

impl Store for Spread {
    fn save(&self, group: &Group) -> ivlab_artifact::Result<()> {
        group.write_vector("means", &self.means)?;
        group.write_vector("variances", &self.variances)?;
        group.write_number("greatest_distance", self.greatest_distance)
    }

    fn load(group: &Group) -> ivlab_artifact::Result<Self> {
        let means: Vec<f64> = group.read_vector("means")?;
        let variances: Vec<f64> = group.read_vector("variances")?;
        let are_positive = variances.iter().all(|&variance| variance > 0.0);
        group.require(means.len() == variances.len() && are_positive, "`variances` does not fit `means`")?;
        Ok(Self { means, variances, greatest_distance: group.read_number("greatest_distance")? })
    }
}
