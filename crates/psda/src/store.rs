//! The layout in an artifact: the array `direction`, and the attributes `between` and `within`.

use ivlab_artifact::{Group, Result, Store};

use crate::Model;

impl Store for Model {
    fn save(&self, group: &Group) -> Result<()> {
        group.write_vector("direction", self.direction())?;
        group.write_number("between", self.between())?;
        group.write_number("within", self.within())
    }

    fn load(group: &Group) -> Result<Self> {
        let direction = group.read_vector("direction")?;
        let model = Self::new(direction, group.read_number("between")?, group.read_number("within")?);
        model.map_err(|error| group.malformed(error))
    }
}
