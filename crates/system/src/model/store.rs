//! The layout of `model.h5`: `front_ends/0`, `front_ends/1`, …; `systems/0`, …; and perhaps `calibration`.

use std::path::Path;

use anyhow::Result;
use ivlab_artifact::{Group, Kind, Reader, Writer};

use super::{Member, Model};
use crate::front_end::FrontEnd;
use crate::system::System;

const MODEL: Kind = Kind::new("model", 2);

impl Model {
    /// Opens a `model.h5`, refusing a damaged file, one of another kind, or a newer format.
    pub fn open(path: &Path) -> Result<Self> {
        let file = Reader::open(path, MODEL)?;
        let front_ends = numbered_groups(&file, "front_ends")?.iter().map(FrontEnd::load).collect::<Result<_>>()?;
        let mut members = Vec::new();
        for group in numbered_groups(&file, "systems")? {
            let front_end = group.read_number::<u32>("front_end")? as usize;
            members.push(Member::new(group.read_text("name")?, front_end, System::load(&group)?));
        }
        let name = file.read_text("name")?;
        let fingerprint = file.read_text("fingerprint")?;
        let calibration = file.load_optional("calibration")?;
        let mut model =
            Self::new(name, fingerprint, front_ends, members, calibration).map_err(|error| file.malformed(error))?;
        if file.contains("recipe") {
            model.recipe = Some(file.read_text("recipe")?);
        }
        if file.contains("provenance") {
            model.provenance = file.read_json("provenance")?;
        }
        if file.contains("diarization") {
            model = model.with_diarization(file.read_json("diarization")?).map_err(|error| file.malformed(error))?;
        }
        Ok(model)
    }

    /// Writes the model as [`Model::open`] reads it. Its embedders and back ends must be ivlab's own.
    pub fn save(&self, path: &Path) -> Result<()> {
        let file = Writer::create(path, MODEL)?;
        self.write(&file)?;
        Ok(file.finish()?)
    }

    fn write(&self, file: &Group) -> Result<()> {
        file.write_text("name", &self.name)?;
        file.write_text("fingerprint", &self.fingerprint)?;
        if let Some(recipe) = &self.recipe {
            file.write_text("recipe", recipe)?;
        }
        file.write_json("provenance", &self.provenance)?;
        if let Some(settings) = &self.diarization {
            file.write_json("diarization", settings)?;
        }
        let front_ends = file.create_group("front_ends")?;
        for (number, front_end) in self.front_ends.iter().enumerate() {
            front_end.save(&front_ends.create_group(&number.to_string())?)?;
        }
        let systems = file.create_group("systems")?;
        for (number, member) in self.members.iter().enumerate() {
            let group = systems.create_group(&number.to_string())?;
            group.write_text("name", &member.name)?;
            group.write_number("front_end", member.front_end as u32)?;
            member.system.save(&group)?;
        }
        if let Some(calibrator) = &self.calibrator {
            file.save("calibration", calibrator)?;
        }
        Ok(())
    }
}

/// The subgroups `0`, `1`, … of `name`.
pub(super) fn numbered_groups(file: &Group, name: &str) -> Result<Vec<Group>> {
    let parent = file.group(name)?;
    let mut groups = Vec::new();
    while parent.contains(&groups.len().to_string()) {
        groups.push(parent.group(&groups.len().to_string())?);
    }
    Ok(groups)
}
