//! The layout of `model.h5`: `front_ends/0`, `front_ends/1`, …; `systems/0`, …; and perhaps `calibration`.

use std::path::Path;

use anyhow::Result;
use ivlab_artifact::{Group, Kind, Reader, Writer};
use ivlab_scoring::Calibration;

use super::encoder::{Encoder, EncoderSettings};
use super::{Member, Model};
use crate::backends::TrainedSystem;
use crate::cache::digest;
use crate::graph::{EncoderPlan, SystemPlan};
use crate::stages::{ExtractMethod, Workspace};

const MODEL: Kind = Kind::new("model", 1);

/// Writes all but the front ends, and returns the file with their empty group.
fn begin(
    path: &Path,
    [name, fingerprint]: [&str; 2],
    members: &[Member],
    calibration: Option<&Calibration>,
) -> Result<(Group, Writer)> {
    let file = Writer::create(path, MODEL)?;
    file.write_text("name", name)?;
    file.write_text("fingerprint", fingerprint)?;
    calibration.into_iter().try_for_each(|calibration| file.save("calibration", calibration))?;
    let systems = file.create_group("systems")?;
    for (number, member) in members.iter().enumerate() {
        let group = systems.create_group(&number.to_string())?;
        group.write_text("name", &member.name)?;
        group.write_number("front_end", member.encoder as u32)?;
        member.system.save(&group)?;
    }
    Ok((file.create_group("front_ends")?, file))
}

/// Gathers a system's artifacts from the cache into one file.
pub(crate) fn write_trained(workspace: &Workspace, system: &SystemPlan, recipe: &str, path: &Path) -> Result<()> {
    let (mut encoders, mut members) = (Vec::<&EncoderPlan>::new(), Vec::new());
    for member in &system.members {
        if !encoders.contains(&&member.encoder) {
            encoders.push(&member.encoder);
        }
        let encoder = encoders.iter().take_while(|known| ***known != member.encoder).count();
        members.push(Member { name: member.name.clone(), encoder, system: workspace.system(&member.backend)? });
    }
    let fingerprint =
        digest(&(system.members.iter().map(|member| &member.backend).collect::<Vec<_>>(), &system.calibration));
    let calibration = system.calibration.as_ref().map(|output| workspace.model(output)).transpose()?;
    let (front_ends, file) = begin(path, [&system.name, &fingerprint], &members, calibration.as_ref())?;
    file.write_text("recipe", recipe)?;
    for (number, EncoderPlan { input, features, seed, input_dim, embedder }) in
        encoders.into_iter().cloned().enumerate()
    {
        let mut settings = EncoderSettings { input, input_dim, features, seed, pruning: None, relevance: None };
        let (mut ubm, mut tv) = (None, None);
        if let Some((output, pruning, method)) = embedder {
            (ubm, settings.pruning) = (Some(workspace.model(&output)?), Some(pruning));
            match method {
                ExtractMethod::Ivector { tv: output } => tv = Some(workspace.model(&output)?),
                ExtractMethod::Supervector { relevance, .. } => settings.relevance = Some(relevance),
            }
        }
        Encoder::write(&front_ends.create_group(&number.to_string())?, &settings, ubm.as_ref(), tv.as_ref())?;
    }
    drop(front_ends);
    Ok(file.finish()?)
}

/// The subgroups `0`, `1`, … of `name`.
pub(super) fn numbered(file: &Group, name: &str) -> Result<Vec<Group>> {
    let group = file.group(name)?;
    let names = (0..).map(|number: usize| number.to_string()).take_while(|name| group.contains(name));
    Ok(names.map(|name| group.group(&name)).collect::<Result<_, _>>()?)
}

impl Model {
    /// Opens a `model.h5`, refusing a damaged file, one of another kind, or a newer format.
    pub fn open(path: &Path) -> Result<Self> {
        let file = Reader::open(path, MODEL)?;
        let encoders = numbered(&file, "front_ends")?.iter().map(Encoder::load).collect::<Result<Vec<_>>>()?;
        let member = |group: &Group| {
            let (encoder, system) = (group.read_number::<u32>("front_end")? as usize, TrainedSystem::load(group)?);
            group.require(
                encoders.get(encoder).is_some_and(|encoder| encoder.dim() == system.scorer.dim()),
                "the system does not fit its front end",
            )?;
            Ok(Member { name: group.read_text("name")?, encoder, system })
        };
        let members = numbered(&file, "systems")?.iter().map(member).collect::<Result<Vec<_>>>()?;
        let calibration: Option<Calibration> = file.load_optional("calibration")?;
        let weights = calibration.as_ref().map_or(1, |calibration| calibration.weights().len());
        file.require(
            !members.is_empty() && members.len() == weights,
            "the systems and the calibration differ in number",
        )?;
        Ok(Self {
            name: file.read_text("name")?,
            fingerprint: file.read_text("fingerprint")?,
            encoders,
            members,
            calibration,
        })
    }

    /// Writes the model as [`Model::open`] reads it.
    pub fn save(&self, path: &Path) -> Result<()> {
        let (front_ends, file) =
            begin(path, [&self.name, &self.fingerprint], &self.members, self.calibration.as_ref())?;
        for (number, encoder) in self.encoders.iter().enumerate() {
            encoder.save(&front_ends.create_group(&number.to_string())?)?;
        }
        drop(front_ends);
        Ok(file.finish()?)
    }
}
