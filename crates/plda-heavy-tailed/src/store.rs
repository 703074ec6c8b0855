//! The layout in an artifact: arrays `mean`, `speaker_factors` and `residual`, and the attribute `nu`.

use ivlab_artifact::{Group, Result, Store};

use crate::Model;

impl Store for Model {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_vector("mean", self.mean())?;
        group.write_matrix("speaker_factors", self.speaker_factors())?;
        group.write_matrix("residual", self.residual())?;
        group.write_number("nu", self.nu())
    }

    fn load(group: &Group) -> Result<Self> {
        let mean = group.read_vector("mean")?;
        let speaker_factors = group.read_matrix("speaker_factors")?;
        let model = Self::new(mean, speaker_factors, group.read_matrix("residual")?, group.read_number("nu")?);
        // Only the first line is kept, because the help on the second does not suit a stored model.
        model.map_err(|error| group.malformed(error.to_string().lines().next().unwrap_or_default()))
    }
}
