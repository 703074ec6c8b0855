//! The layouts of mixtures and their sums in an artifact.

use ivlab_artifact::{Group, Result, Store};

use crate::{Accumulator, Pruning, Selector, Ubm};

impl Store for Ubm {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_vector("weights", &self.weights)?;
        group.write_matrix("means", &self.means)?;
        group.save("covariances", &self.covariances)
    }

    fn load(group: &Group) -> Result<Self> {
        let weights = group.read_vector("weights")?;
        let means = group.read_matrix("means")?;
        let covariances = group.load("covariances")?;
        Self::new(weights, means, covariances).map_err(|error| group.malformed(error))
    }
}

impl Store for Selector {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_json("pruning", &self.pruning)?;
        self.ubm.save(group)
    }

    fn load(group: &Group) -> Result<Self> {
        let pruning: Pruning = group.read_json("pruning")?;
        group.require(pruning.preselect > 0, "its shortlists are empty")?;
        Ok(Self::with(Ubm::load(group)?, pruning))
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
        let components = sums.second_order.components();
        let shapes_agree = sums.counts.len() == components
            && sums.first_order.rows() == components
            && sums.first_order.cols() == sums.second_order.dim();
        group.require(shapes_agree, "the sums differ in shape")?;
        let is_usable = sums.first_order.is_finite() && sums.counts.iter().all(|&count| count >= 0.0);
        group.require(is_usable, "a sum is not usable")?;
        Ok(sums)
    }
}
