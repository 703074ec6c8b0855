//! The layouts of the model and its sums in an artifact.

use ivlab_artifact::{Group, Result, Store};
use ivlab_numeric::{Matrix, packed};

use crate::accumulator::SmallSums;
use crate::{Accumulator, Model};

impl Store for Model {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_matrix("whitened_loadings", &self.whitened)?;
        group.save("residual", &self.residual)
    }

    fn load(group: &Group) -> Result<Self> {
        Self::from_whitened(group.read_matrix("whitened_loadings")?, group.load("residual")?)
            .map_err(|error| group.malformed(error))
    }
}

impl Store for Accumulator {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_matrix("weighted_moments", &self.weighted_moments)?;
        group.write_matrix("cross", &self.cross)?;
        group.write_vector("counts", &self.small.counts)?;
        group.write_vector("moments", &self.small.moments)?;
        group.write_number("utterances", self.small.utterances)?;
        group.write_number("objective", self.small.objective)
    }

    fn load(group: &Group) -> Result<Self> {
        let small = SmallSums {
            counts: group.read_vector("counts")?,
            moments: group.read_vector("moments")?,
            utterances: group.read_number("utterances")?,
            objective: group.read_number("objective")?,
        };
        let (weighted_moments, cross) =
            (group.read_matrix::<f32>("weighted_moments")?, group.read_matrix::<f32>("cross")?);
        let shape = (small.counts.len(), small.moments.len());
        let agree = (weighted_moments.rows(), weighted_moments.cols()) == shape && packed::len(cross.cols()) == shape.1;
        group.require(agree, "the sums differ in shape")?;
        Ok(Self { weighted_moments, cross, small, buffer: Matrix::default() })
    }
}
