//! The layouts of the model and its sums in an artifact.

use ivlab_artifact::{Group, Result, Store};
use ivlab_math::{Matrix, packed};

use crate::accumulator::Sums;
use crate::{Accumulator, Model};

impl Store for Model {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_matrix("whitened_loadings", &self.whitened)?;
        group.save("residual", &self.residual)
    }

    fn load(group: &Group) -> Result<Self> {
        let whitened = group.read_matrix("whitened_loadings")?;
        let residual = group.load("residual")?;
        Self::from_whitened(whitened, residual).map_err(|error| group.malformed(error))
    }
}

impl Store for Accumulator {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_matrix("weighted_moments", &self.sums.weighted_moments)?;
        group.write_matrix("stacked_cross", &self.sums.cross)?;
        group.write_vector("counts", &self.sums.counts)?;
        group.write_vector("moments", &self.sums.moments)?;
        group.write_number("utterances", self.sums.utterances)?;
        group.write_number("objective", self.sums.objective)
    }

    fn load(group: &Group) -> Result<Self> {
        // Release b211619 stored the transpose.
        let is_transposed = group.contains("cross");
        let cross =
            if is_transposed { group.read_matrix("cross")?.transpose() } else { group.read_matrix("stacked_cross")? };
        let sums = Sums {
            weighted_moments: group.read_matrix("weighted_moments")?,
            cross,
            counts: group.read_vector("counts")?,
            moments: group.read_vector("moments")?,
            utterances: group.read_number("utterances")?,
            objective: group.read_number("objective")?,
        };
        let triangle_len = sums.moments.len();
        let shapes_agree = sums.weighted_moments.rows() == sums.counts.len()
            && sums.weighted_moments.cols() == triangle_len
            && packed::len(sums.cross.cols()) == triangle_len;
        group.require(shapes_agree, "the sums differ in shape")?;
        Ok(Self { sums, buffer: Matrix::default() })
    }
}
