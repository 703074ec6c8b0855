//! Figures on the calibration trials. Settings can be chosen by these without a look at the test speakers.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use ivlab_eval::Evaluator;
use ivlab_eval::results::{BASE, HeldOut, HeldOutCondition, SystemResult};
use ivlab_system::Trial;

use crate::cache::Output;
use crate::files::write_whole;
use crate::graph::{CalibrationPlan, PlannedSet, SystemPlan, VariantPlan};
use crate::recipe::Recipe;
use crate::stages::{HeldOutScores, Workspace};

/// The trials with more than one enrolment recording are pooled over the conditions, under this name.
const SEVERAL_RECORDINGS: &str = "several enrolments";

/// Measures each system of one variant once, however many test lists there are.
pub(super) struct HeldOutFigures<'a> {
    workspace: &'a Workspace,
    plan: &'a VariantPlan,
    recipe: &'a Recipe,
    /// By the system's name and the calibration that has its scores.
    known: HashMap<(String, Output), HeldOut>,
}

impl<'a> HeldOutFigures<'a> {
    pub(super) fn new(workspace: &'a Workspace, plan: &'a VariantPlan, recipe: &'a Recipe) -> Self {
        Self { workspace, plan, recipe, known: HashMap::new() }
    }

    /// The figures behind a system's scores on one test list, if the system is calibrated or is a member of another.
    pub(super) fn of(&mut self, system: &SystemPlan, list: usize) -> Result<Option<HeldOut>> {
        let own = system.lists[list].calibration.as_ref().map(|calibration| (calibration, None));
        let of_fusion = self.plan.systems.iter().find_map(|fusion| {
            let column = fusion.members.iter().position(|member| member.name == system.name)?;
            Some((fusion.lists[list].calibration.as_ref()?, Some(column)))
        });
        let Some((calibration, column)) = own.or(of_fusion) else { return Ok(None) };
        let key = (system.name.clone(), calibration.output.clone());
        if !self.known.contains_key(&key) {
            let figures = self.measure(calibration, column)?;
            self.known.insert(key.clone(), figures);
        }
        Ok(self.known.get(&key).cloned())
    }

    /// Measures the calibrated scores, or those of the member in `column`.
    fn measure(&self, calibration: &CalibrationPlan, column: Option<usize>) -> Result<HeldOut> {
        let held_out = self.workspace.held_out_scores(&calibration.output)?;
        let result_of = |trials: &[usize]| -> Result<SystemResult> {
            let score = |trial: usize| column.map_or(held_out.llrs[trial], |column| held_out.scores[(trial, column)]);
            let scores: Vec<f64> = trials.iter().map(|&trial| score(trial)).collect();
            let targets = trials.iter().map(|&trial| held_out.targets[trial]).collect();
            Ok(Evaluator::new(targets, &self.recipe.metrics)?.measure(&scores)?.result(BASE, ""))
        };
        let all: Vec<usize> = (0..held_out.targets.len()).collect();
        let mut figures = HeldOut::from(&result_of(&all)?);
        let groups = by_condition(calibration, &held_out);
        if groups.len() > 1 {
            for (name, trials) in groups {
                figures.conditions.push(HeldOutCondition::new(name, &result_of(&trials)?));
            }
        }
        Ok(figures)
    }
}

/// Writes a calibration's trials with their log-likelihood ratios, as lines of `ENROLL TEST LLR LABEL`.
pub(super) fn write_scores(workspace: &Workspace, calibration: &CalibrationPlan, path: &Path) -> Result<()> {
    let held_out = workspace.held_out_scores(&calibration.output)?;
    let trial_sets =
        calibration.sets.iter().map(|set| workspace.payloads.get(&set.trials)).collect::<Result<Vec<_>>>()?;
    let trials: Vec<Vec<Trial>> = trial_sets.iter().map(|set| set.all().collect()).collect();
    write_whole(path, |out| {
        writeln!(out, "enroll test llr label")?;
        for (row, llr) in held_out.llrs.iter().enumerate() {
            let set = held_out.sets[row] as usize;
            let PlannedSet { enroll, test, .. } = &calibration.sets[set];
            let trial = trials[set][held_out.trials[row] as usize];
            let rows = &trial_sets[set].speakers()[trial.speaker as usize];
            let enrolled: Vec<&str> = rows.iter().map(|&row| enroll.listing.items[row as usize].id.as_str()).collect();
            let tested = &test.listing.items[trial.test as usize].id;
            let label = if held_out.targets[row] { "target" } else { "nontarget" };
            writeln!(out, "{} {tested} {llr} {label}", enrolled.join("+"))?;
        }
        Ok(())
    })
}

/// The trials of each condition that has both targets and non-targets.
fn by_condition<'c>(calibration: &'c CalibrationPlan, held_out: &HeldOutScores) -> IndexMap<&'c str, Vec<usize>> {
    let names = calibration.sets.iter().map(|set| set.condition.as_str()).chain([SEVERAL_RECORDINGS]);
    let mut groups: IndexMap<&str, Vec<usize>> = names.map(|name| (name, Vec::new())).collect();
    let fewest = held_out.recordings.iter().copied().min().unwrap_or(1);
    for (trial, &set) in held_out.sets.iter().enumerate() {
        let has_more = fewest == 1 && held_out.recordings[trial] > 1;
        let name = if has_more { SEVERAL_RECORDINGS } else { &calibration.sets[set as usize].condition };
        groups[name].push(trial);
    }
    groups.retain(|_, trials| {
        let targets = trials.iter().filter(|&&trial| held_out.targets[trial]).count();
        targets > 0 && targets < trials.len()
    });
    groups
}
