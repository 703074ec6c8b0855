//! The checks that need the recordings themselves. They stand between reading and training.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use ivlab_corpus::{Problem, Severity};
use ivlab_eval::results::Skipped;

use super::findings::{Findings, Row, push_new};
use crate::cache::Output;
use crate::executor::Executor;
use crate::graph::{Reading, VariantPlan};
use crate::recipe::Recipe;
use crate::stages::Audit;

#[derive(Default)]
pub(super) struct Gate {
    audits: HashMap<Output, Arc<Vec<Audit>>>,
    /// Of all variants so far, without repeats.
    pub problems: Vec<Problem>,
    pub skipped: Vec<Skipped>,
}

impl Gate {
    /// What reading showed of each row. The variant must have been admitted.
    pub(super) fn audits(&self, reading: &Reading) -> &[Audit] {
        &self.audits[&reading.output]
    }

    /// Notes what is wrong with a variant's recordings, and fails if it must not go on.
    pub(super) fn admit(&mut self, executor: &Executor<'_>, plan: &VariantPlan, recipe: &Recipe) -> Result<()> {
        for reading in &plan.readings {
            if let Some(error) = executor.failure(&executor.graph.find(&reading.output)) {
                bail!("{error}");
            }
            if !self.audits.contains_key(&reading.output) {
                self.audits
                    .insert(reading.output.clone(), Arc::new(Audit::take_all(executor.workspace, &reading.output)?));
            }
        }
        let mut findings = Findings { missing_files_are_known: plan.data.corpus.has_errors(), ..Findings::default() };
        for trials in
            plan.data.corpus.trials.iter().chain(&plan.data.corpus.dev_trials).filter(|trials| trials.skipped > 0)
        {
            findings.skip(
                format!("trials of {}", trials.path.display()),
                trials.skipped,
                "they name unknown utterances or speakers",
                Vec::new(),
            );
        }
        for reading in &plan.readings {
            let rows: Vec<Row<'_>> = reading.dataset.listing.items.iter().zip(self.audits(reading)).collect();
            findings.check_faults(
                reading.dataset.name,
                &rows,
                &rows_in_trials(executor, plan, reading)?,
                recipe.data.unusable_training,
            );
            findings.check_rates(reading, &rows);
            if let Some(train) =
                plan.readings.iter().find(|train| train.dataset.name == "train" && train.features == reading.features)
            {
                findings.check_copies(
                    reading.dataset.name,
                    &rows,
                    train.dataset.listing.items.iter().zip(self.audits(train)),
                );
            }
        }
        let errors: Vec<String> = findings
            .problems
            .iter()
            .filter(|problem| problem.severity == Severity::Error)
            .map(|problem| problem.message.clone())
            .collect();
        findings.problems.into_iter().for_each(|problem| push_new(&mut self.problems, problem));
        findings.skipped.into_iter().for_each(|skipped| push_new(&mut self.skipped, skipped));
        if errors.is_empty() { Ok(()) } else { bail!("{}", errors.join("\nerror: ")) }
    }
}

/// The rows of a dataset that the users' trials need.
fn rows_in_trials(executor: &Executor<'_>, plan: &VariantPlan, reading: &Reading) -> Result<HashSet<u32>> {
    let (name, mut rows) = (reading.dataset.name, HashSet::new());
    for set in plan.trials.iter().map(|trials| &trials.set).chain(plan.gallery.iter().map(|gallery| &gallery.set)) {
        let set = executor.workspace.payloads.get(set)?;
        if name == "test" {
            // `extend` would reserve room for every trial.
            set.test_rows().for_each(|row| _ = rows.insert(row));
        }
        if name == plan.data.enroll.as_ref().map_or("test", |enroll| enroll.name) {
            rows.extend(set.speakers().iter().flatten());
        }
    }
    for trials in plan.data.corpus.dev_trials.iter().filter(|_| name == "dev") {
        trials.pairs.iter().for_each(|pair| _ = rows.insert(pair[1]));
        rows.extend(trials.models.iter().flat_map(|model| &model.utterances));
    }
    Ok(rows)
}
