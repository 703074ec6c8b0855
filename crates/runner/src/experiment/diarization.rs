//! From each variant's stored turns to its RTTM files and figures.

use std::collections::BTreeMap;

use anyhow::Result;
use ivlab_corpus::Input;
use ivlab_corpus::lists::rttm;
use ivlab_diarization::TurnsByRecording;
use ivlab_diarization::metrics::Rules;
use ivlab_eval::diarization::Measurement;
use ivlab_eval::results::{BASE, Results};

use super::outputs::{Content, OutputFolder};
use crate::cache::digest;
use crate::graph::{DiarizationPlan, VariantPlan};
use crate::recipe::Variant;
use crate::stages::Workspace;

/// One system's errors.
#[derive(Clone)]
struct Measured {
    system: String,
    is_primary: bool,
    /// A digest of the references. Systems are compared only on equal ones.
    references: String,
    measurement: Measurement,
}

pub(super) struct DiarizationAssessor<'a> {
    workspace: &'a Workspace,
    base: Vec<Measured>,
}

impl<'a> DiarizationAssessor<'a> {
    pub(super) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, base: Vec::new() }
    }

    /// The base variant must come first.
    pub(super) fn assess(
        &mut self,
        variant: &Variant,
        plan: &VariantPlan,
        folder: &mut OutputFolder,
        results: &mut Results,
    ) -> Result<()> {
        let recipe = &variant.recipe;
        let rules = Rules::new(recipe.conversations.collar, recipe.conversations.skip_overlap)?;
        let mut all = Vec::new();
        for system in &plan.systems {
            let Some(diarization) = &system.diarization else { continue };
            all.push((self.write_and_measure(variant, &system.name, diarization, &rules, folder)?, diarization));
        }
        if variant.name == BASE {
            self.base = all.iter().map(|(measured, _)| measured.clone()).collect();
        }
        for (measured, diarization) in all {
            let mut result = measured.measurement.result(&variant.name, &measured.system);
            result.der_difference =
                self.baseline(&variant.name, &measured).and_then(|base| measured.measurement.difference_from(base));
            result.joined = plan.data.recorded_test.is_none();
            result.reference_speech = recipe.conversations.reference_speech && recipe.data.input == Input::Audio;
            result.rules = rules;
            (result.settings, result.tuning_der) = diarization.settings.read(self.workspace)?;
            results.diarization.push(result);
        }
        Ok(())
    }

    fn write_and_measure(
        &self,
        variant: &Variant,
        system: &str,
        plan: &DiarizationPlan,
        rules: &Rules,
        folder: &mut OutputFolder,
    ) -> Result<Measured> {
        let mut expected = TurnsByRecording::new();
        let mut found = TurnsByRecording::new();
        let mut errors = BTreeMap::new();
        for part in 0..plan.turns.parts {
            let references = self.workspace.references(&plan.windows, part)?;
            for (reference, turns) in references.into_iter().zip(self.workspace.turns(&plan.turns, part)?) {
                errors.insert(reference.id.clone(), reference.errors_of(&turns, rules)?);
                found.insert(reference.id.clone(), turns);
                expected.insert(reference.id, reference.turns);
            }
        }
        rttm::write(&folder.path(&variant.name, system, Content::Turns), &found)?;
        rttm::write(&folder.path(&variant.name, system, Content::Reference), &expected)?;
        // The times of joined turns move a little with the sample rate.
        let speakers: Vec<Vec<&String>> =
            expected.values().map(|turns| turns.iter().map(|turn| &turn.speaker).collect()).collect();
        Ok(Measured {
            system: system.to_owned(),
            is_primary: system == variant.recipe.primary,
            references: digest(&speakers),
            measurement: Measurement::new(errors, &variant.recipe.metrics),
        })
    }

    /// The base's system of the same name or, for the base's own systems and for new ones, its primary system.
    fn baseline(&self, variant: &str, measured: &Measured) -> Option<&Measurement> {
        let comparable = || self.base.iter().filter(|base| base.references == measured.references);
        let same_name = comparable().find(|base| variant != BASE && base.system == measured.system);
        let primary = comparable().find(|base| base.is_primary && base.system != measured.system);
        same_name.or(primary).map(|base| &base.measurement)
    }
}
