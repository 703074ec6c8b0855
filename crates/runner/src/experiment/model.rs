//! Gathering a trained system from the cache.

use anyhow::Result;
use ivlab_eval::results::BASE;
use ivlab_eval::{Evaluator, Settings};
use ivlab_system::{FrontEnd, Member, Model, Provenance, Validation};

use crate::cache::{Output, digest};
use crate::graph::{CalibrationPlan, FrontEndPlan, MemberModel, SystemPlan, VariantPlan};
use crate::recalibration::validation_of;
use crate::stages::Workspace;

/// The members that make up a system's model, with their names.
pub(super) struct ModelPlan<'a> {
    variant: &'a VariantPlan,
    system: &'a SystemPlan,
    members: Vec<(&'a str, &'a MemberModel)>,
}

impl<'a> ModelPlan<'a> {
    /// `None` if no model could score one recording as the system does: it has score files, or several kinds of input.
    pub(super) fn of(workspace: &Workspace, variant: &'a VariantPlan, system: &'a SystemPlan) -> Result<Option<Self>> {
        let mut used = &system.members[..];
        if let Some(calibration) = &system.calibration
            && let Some(chosen) = workspace.chosen(&calibration.output)?
        {
            used = &used[chosen..=chosen];
        }
        let members = used.iter().map(|member| Some((member.name.as_str(), member.model.as_ref()?)));
        let Some(members) = members.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let has_one_input =
            members.iter().all(|(_, member)| member.front_end.imported == members[0].1.front_end.imported);
        Ok(has_one_input.then_some(Self { variant, system, members }))
    }

    /// Members with equal front ends share one.
    pub(super) fn gather(&self, workspace: &Workspace) -> Result<Model> {
        let mut plans: Vec<&FrontEndPlan> = Vec::new();
        let mut front_ends = Vec::new();
        let mut members = Vec::new();
        for &(name, member) in &self.members {
            let plan = &member.front_end;
            let number = plans.iter().position(|known| *known == plan).unwrap_or(plans.len());
            if number == plans.len() {
                plans.push(plan);
                front_ends.push(FrontEnd::new(plan.settings.clone(), plan.embedder.build(workspace)?)?);
            }
            members.push(Member::new(name, number, workspace.system(&member.backend)?));
        }
        // A back end's key depends on every stage before it.
        let backends: Vec<&Output> = self.members.iter().map(|(_, member)| &member.backend).collect();
        let calibration = self.system.calibration.as_ref().map(|plan| &plan.output);
        let fingerprint = digest(&(backends, calibration));
        let mut model =
            Model::new(&self.system.name, fingerprint, front_ends, members, workspace.calibrator(calibration)?)?;
        if let Some(diarization) = &self.system.diarization {
            model = model.with_diarization(diarization.settings.read(workspace)?.0)?;
        }
        Ok(model.with_provenance(self.provenance(workspace)?))
    }

    fn provenance(&self, workspace: &Workspace) -> Result<Provenance> {
        let data = &self.variant.data;
        let mut provenance = Provenance::default();
        let speaker_of = |&place: &u32| data.train.folder.utterances[place as usize].speaker.as_str();
        provenance.add_speakers(self.variant.training_speakers.iter().map(speaker_of));
        for given in data.given.provenances() {
            provenance.add_speakers_of(given);
        }
        provenance.validation =
            self.system.calibration.as_ref().map(|plan| self.validation(workspace, plan)).transpose()?;
        Ok(provenance)
    }

    fn validation(&self, workspace: &Workspace, calibration: &CalibrationPlan) -> Result<Validation> {
        let held_out = workspace.held_out_scores(&calibration.output)?;
        let result = Evaluator::new(held_out.targets, &Settings::default())?.measure(&held_out.llrs)?.result(BASE, "");
        let whose = if self.variant.data.labeled_dev().is_some() {
            "the speakers of dev/"
        } else {
            "held-out training speakers"
        };
        let method = format!("trials of {whose}, on which the calibration was also fitted");
        Ok(validation_of(&result, calibration.speakers, method))
    }
}
