//! The checks that need the recordings themselves. They stand between reading and training.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use ivlab_corpus::{Input, Problem, Trials};
use ivlab_eval::results::Skipped;
use ivlab_system::Trial;

use super::advice;
use super::findings::{Audited, Findings};
use crate::cache::Output;
use crate::executor::Executor;
use crate::failure::{Failure, extend_distinct};
use crate::graph::{Data, Dataset, Reading, Role, VariantPlan};
use crate::recipe::Recipe;
use crate::stages::{Audit, Workspace};

/// What reading showed of every variant's recordings.
#[derive(Default)]
pub(super) struct Inspection {
    audits: HashMap<Output, Vec<Audit>>,
    /// Of all variants so far, without repeats.
    pub problems: Vec<Problem>,
    pub skipped: Vec<Skipped>,
}

impl Inspection {
    /// What reading showed of each row. The variant must have been inspected.
    fn audited<'a>(&'a self, reading: &'a Reading) -> Audited<'a> {
        Audited { reading, audits: &self.audits[&reading.output] }
    }

    /// Notes what is wrong with a variant's recordings, and fails if it must not go on.
    pub(super) fn inspect(
        &mut self,
        executor: &Executor<'_>,
        plan: &VariantPlan,
        recipe: &Recipe,
    ) -> Result<(), Failure> {
        for reading in &plan.readings {
            if let Some(error) = executor.failure(&executor.graph.find(&reading.output)) {
                return Err(Failure::new(error));
            }
            if !self.audits.contains_key(&reading.output) {
                self.audits.insert(reading.output.clone(), Audit::take_all(executor.workspace, &reading.output)?);
            }
        }
        let findings = self.find_problems(executor.workspace, plan, recipe)?;
        let verdict = Failure::if_errors(&findings.problems);
        extend_distinct(&mut self.problems, findings.problems);
        extend_distinct(&mut self.skipped, findings.skipped);
        verdict
    }

    fn find_problems(&self, workspace: &Workspace, plan: &VariantPlan, recipe: &Recipe) -> Result<Findings> {
        let corpus = &plan.data.corpus;
        let mut findings = Findings::default();
        for trials in corpus.trials.iter().chain(corpus.all_dev_trials()).filter(|trials| trials.skipped > 0) {
            let what = format!("trials of {}", trials.path.display());
            let reason = "they name unknown utterances or speakers";
            findings.skipped.push(Skipped::new(what, trials.skipped, reason, Vec::new()));
        }
        for reading in &plan.readings {
            let dataset = self.audited(reading);
            let needed = rows_in_trials(workspace, &plan.data, &reading.dataset)?;
            findings.check_unreadable(dataset, corpus.has_errors());
            findings.check_unusable(dataset, &needed, recipe.data.unusable_training);
            findings.check_rates(dataset);
            findings.check_warnings(dataset);
        }
        if Failure::if_errors(&findings.problems).is_ok() && !corpus.has_errors() {
            for reading in &plan.readings {
                findings.check_copies(self.audited(reading));
            }
        }
        let recorded = plan.readings.iter().filter(|reading| reading.dataset.recorded.is_none());
        let datasets: Vec<Audited<'_>> = recorded.map(|reading| self.audited(reading)).collect();
        if let Some(train) =
            datasets.iter().find(|dataset| dataset.role() == Role::Train && dataset.reading.input != Input::Embeddings)
        {
            let lengths = train.audits.iter().map(|audit| audit.voiced_frames as usize).collect();
            extend_distinct(&mut findings.problems, advice::on_model_sizes(plan, recipe, lengths));
        }
        findings.check_folders_differ(&datasets);
        check_trials(&mut findings, workspace, &plan.data, &datasets)?;
        Ok(findings)
    }
}

/// Looks for shared audio in the target trials of every list that is scored.
fn check_trials(findings: &mut Findings, workspace: &Workspace, data: &Data, datasets: &[Audited<'_>]) -> Result<()> {
    let first_with = |role: Role| datasets.iter().copied().find(|dataset| dataset.role() == role);
    if let Some(dev) = first_with(Role::Dev) {
        for trials in data.corpus.all_dev_trials() {
            check_list(findings, trials, dev, dev);
        }
    }
    let Some(enroll) = first_with(data.enrollment().role) else { return Ok(()) };
    let Some(test) = first_with(Role::Test) else { return Ok(()) };
    for (_, trials) in data.trial_lists() {
        check_list(findings, trials, enroll, test);
    }
    if let Some(gallery) = &data.gallery {
        let set = workspace.payloads.get(&gallery.trials.set)?;
        let probes = set.test_rows().zip(&gallery.truths);
        let targets = probes.filter_map(|(test, truth)| Some(Trial { speaker: (*truth)? as u32, test }));
        findings.check_sides_differ("the identification task", targets, set.speakers(), enroll, test);
    }
    Ok(())
}

fn check_list(findings: &mut Findings, trials: &Trials, enroll: Audited<'_>, test: Audited<'_>) {
    let Some(labels) = &trials.targets else { return };
    let targets = trials.pairs.iter().zip(labels).filter(|&(_, &is_target)| is_target);
    let targets = targets.map(|(&pair, _)| Trial::from(pair));
    let speakers: Vec<Vec<u32>> = trials.models.iter().map(|model| model.utterances.clone()).collect();
    findings.check_sides_differ(&trials.path.display().to_string(), targets, &speakers, enroll, test);
}

/// The rows of one dataset that the users' trials need.
fn rows_in_trials(workspace: &Workspace, data: &Data, dataset: &Dataset) -> Result<HashSet<u32>> {
    let role = dataset.role;
    // Test rows are inserted one by one, because `extend` would reserve room for every trial.
    let mut rows = HashSet::new();
    for trials in
        data.trials.iter().map(|planned| &planned.trials).chain(data.gallery.as_ref().map(|gallery| &gallery.trials))
    {
        let set = workspace.payloads.get(&trials.set)?;
        if role == Role::Test {
            for row in set.test_rows() {
                rows.insert(row);
            }
        }
        if role == data.enrollment().role {
            rows.extend(set.speakers().iter().flatten());
        }
    }
    if role != Role::Dev || dataset.recorded.is_some() {
        return Ok(rows);
    }
    for trials in data.corpus.all_dev_trials() {
        for &pair in trials.pairs.iter() {
            rows.insert(Trial::from(pair).test);
        }
        rows.extend(trials.models.iter().flat_map(|model| &model.utterances));
    }
    Ok(rows)
}
