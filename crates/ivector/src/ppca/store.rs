//! The layouts of the model and its sums in an artifact.

use ivlab_artifact::{Group, Result, Store};

use super::{Accumulator, Model};

impl Store for Model {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_matrix("loadings", &self.loadings)?;
        group.write_matrix("gram", &self.gram)?;
        group.write_number("noise", self.noise)
    }

    fn load(group: &Group) -> Result<Self> {
        let loadings = group.read_matrix("loadings")?;
        group.require(loadings.is_finite(), "a loading is not finite")?;
        Self::new(loadings, group.read_matrix("gram")?, group.read_number("noise")?)
            .map_err(|error| group.malformed(error))
    }
}

impl Store for Accumulator {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_matrix("cross", &self.cross)?;
        group.write_matrix("moments", &self.moments)?;
        group.write_number("squares", self.squares)?;
        group.write_number("log_likelihood", self.log_likelihood)?;
        group.write_number("utterances", self.utterances)
    }

    fn load(group: &Group) -> Result<Self> {
        let sums = Self {
            cross: group.read_matrix("cross")?,
            moments: group.read_matrix("moments")?,
            squares: group.read_number("squares")?,
            log_likelihood: group.read_number("log_likelihood")?,
            utterances: group.read_number("utterances")?,
        };
        let dim = sums.cross.cols();
        group.require((sums.moments.rows(), sums.moments.cols()) == (dim, dim), "the sums differ in shape")?;
        Ok(sums)
    }
}
