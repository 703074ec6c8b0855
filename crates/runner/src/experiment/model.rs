//! Gathering a trained system from the cache.

use anyhow::Result;
use ivlab_system::{FrontEnd, Member, Model};

use crate::cache::{Output, digest};
use crate::graph::{FrontEndPlan, SystemPlan};
use crate::stages::Workspace;

/// Members with equal front ends share one.
pub(super) fn gather(workspace: &Workspace, system: &SystemPlan) -> Result<Model> {
    let mut plans: Vec<&FrontEndPlan> = Vec::new();
    let mut front_ends = Vec::new();
    let mut members = Vec::new();
    for member in &system.members {
        let plan = &member.front_end;
        let number = plans.iter().position(|known| *known == plan).unwrap_or(plans.len());
        if number == plans.len() {
            plans.push(plan);
            front_ends.push(FrontEnd::new(plan.settings.clone(), plan.embedder.build(workspace)?)?);
        }
        members.push(Member::new(&member.name, number, workspace.system(&member.backend)?));
    }
    // A back end's key depends on every stage before it.
    let backends: Vec<&Output> = system.members.iter().map(|member| &member.backend).collect();
    let calibration = system.calibration.as_ref().map(|plan| &plan.output);
    let fingerprint = digest(&(backends, calibration));
    Model::new(&system.name, fingerprint, front_ends, members, workspace.calibrator(calibration)?)
}
