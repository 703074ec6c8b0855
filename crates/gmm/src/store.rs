//! The layouts of mixtures and their sums in an artifact.

use ivlab_artifact::{Group, Result, Store};

use crate::{Accumulator, Ubm};

impl Store for Ubm {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_vector("weights", &self.weights)?;
        group.write_matrix("means", &self.means)?;
        group.save("covariances", &self.covariances)
    }

    fn load(group: &Group) -> Result<Self> {
        Self::new(group.read_vector("weights")?, group.read_matrix("means")?, group.load("covariances")?)
            .map_err(|error| group.malformed(error))
    }
}

impl Store for Accumulator {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_vector("counts", &self.counts)?;
        group.write_matrix("first_order", &self.first_order)?;
        group.save("second_order", &self.second_order)?;
        group.write_number("log_likelihood", self.log_likelihood)
    }

    fn load(group: &Group) -> Result<Self> {
        let sums = Self {
            counts: group.read_vector("counts")?,
            first_order: group.read_matrix("first_order")?,
            second_order: group.load("second_order")?,
            log_likelihood: group.read_number("log_likelihood")?,
        };
        let shape = (sums.second_order.components(), sums.second_order.dim());
        let agree = (sums.first_order.rows(), sums.first_order.cols()) == shape && sums.counts.len() == shape.0;
        group.require(agree, "the sums differ in shape")?;
        group.require(
            sums.first_order.is_finite() && sums.counts.iter().all(|&count| count >= 0.0),
            "a sum is not usable",
        )?;
        Ok(sums)
    }
}
