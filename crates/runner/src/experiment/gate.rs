//! The checks that need the recordings themselves. They stand between reading and training.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use ivlab_corpus::{Problem, Severity, Source};
use ivlab_eval::results::Skipped;

use crate::cache::Output;
use crate::executor::Executor;
use crate::graph::{Reading, VariantPlan};
use crate::recipe::{Policy, Recipe};
use crate::stages::{Audit, Fault, Item};

const EXAMPLES: usize = 5;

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
        let mut findings = Findings::default();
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

fn push_new<T: PartialEq>(list: &mut Vec<T>, value: T) {
    if !list.contains(&value) {
        list.push(value);
    }
}

/// The rows of a dataset that the users' trials need.
fn rows_in_trials(executor: &Executor<'_>, plan: &VariantPlan, reading: &Reading) -> Result<HashSet<u32>> {
    let (name, mut rows) = (reading.dataset.name, HashSet::new());
    for set in plan.trials.iter().map(|trials| &trials.set).chain(plan.gallery.iter().map(|gallery| &gallery.set)) {
        let set = executor.workspace.payloads.get(set)?;
        if name == "test" {
            rows.extend(set.pairs.iter().map(|pair| pair[1]));
        }
        if name == plan.data.enroll.as_ref().map_or("test", |enroll| enroll.name) {
            rows.extend(set.speakers.iter().flatten());
        }
    }
    Ok(rows)
}

type Row<'a> = (&'a Item, &'a Audit);

fn describe(item: &Item) -> String {
    match &item.source {
        Source::Audio { path, .. } => format!("{}  {}", item.id, path.display()),
        Source::Matrix(location) => format!("{}  {}", item.id, location.path.display()),
        _ => item.id.clone(),
    }
}

#[derive(Default)]
struct Findings {
    problems: Vec<Problem>,
    skipped: Vec<Skipped>,
}

impl Findings {
    fn report(
        &mut self,
        severity: Severity,
        what: String,
        examples: impl ExactSizeIterator<Item = String>,
        help: &str,
    ) {
        let more = examples.len().saturating_sub(EXAMPLES);
        let mut lines: Vec<String> = examples.take(EXAMPLES).collect();
        lines.extend((more > 0).then(|| format!("and {more} more")));
        push_new(
            &mut self.problems,
            Problem::new(severity, format!("{what}\n  {}\n  help: {help}", lines.join("\n  "))),
        );
    }

    fn skip(&mut self, what: String, count: usize, reason: &str, examples: Vec<String>) {
        let mut skipped = Skipped::default();
        (skipped.what, skipped.count, skipped.reason, skipped.examples) = (what, count, reason.into(), examples);
        self.skipped.push(skipped);
    }

    fn check_faults(&mut self, name: &str, rows: &[Row<'_>], in_trials: &HashSet<u32>, policy: Policy) {
        let (mut unreadable, mut unusable) = (Vec::new(), BTreeMap::<(&str, bool), Vec<&Item>>::new());
        for (&(item, audit), row) in rows.iter().zip(0..) {
            match &audit.fault {
                Some(Fault::Unreadable(why)) if item.speed == 1.0 => {
                    unreadable.push(format!("{}: {}", item.id, why.replace('\n', "\n  ")))
                }
                Some(Fault::Unreadable(_)) | None => {}
                Some(fault) => unusable.entry((fault.describe(), in_trials.contains(&row))).or_default().push(item),
            }
        }
        let some = |count: usize| format!("{count} of {} recordings of {name}", rows.len());
        if !unreadable.is_empty() {
            self.report(
                Severity::Error,
                format!("{} cannot be read", some(unreadable.len())),
                unreadable.into_iter(),
                "mend them, or take them out of the folder's tables",
            );
        }
        for ((reason, is_in_trial), items) in unusable {
            let (what, examples) =
                (format!("{} are {reason}", some(items.len())), items.iter().map(|item| describe(item)));
            let is_tested = name == "test" || name == "enroll";
            if is_in_trial {
                self.report(
                    Severity::Error,
                    format!("{what}, and trials need them"),
                    examples,
                    "mend them, or remove their trials; `features.vad` decides what is speech",
                );
            } else if policy == Policy::Error && !is_tested {
                self.report(
                    Severity::Error,
                    what,
                    examples,
                    "mend them, or leave them out with `--set data.unusable_training=skip`",
                );
            } else {
                self.report(
                    Severity::Warning,
                    format!("{what}, and are left out"),
                    examples,
                    "mend them if they should count; `features.vad` decides what is speech",
                );
                self.skip(
                    format!("recordings of {name}"),
                    items.len(),
                    reason,
                    items.iter().take(100).map(|item| item.id.clone()).collect(),
                );
            }
        }
    }

    fn check_rates(&mut self, reading: &Reading, rows: &[Row<'_>]) {
        let (wanted, mut by_rate) = (reading.features.sample_rate, BTreeMap::<u32, Vec<&Item>>::new());
        for (item, audit) in
            rows.iter().filter(|(item, audit)| item.speed == 1.0 && ![0, wanted].contains(&audit.sample_rate))
        {
            by_rate.entry(audit.sample_rate).or_default().push(item);
        }
        for (rate, items) in by_rate {
            let (count, total) = (items.len(), reading.dataset.folder.utterances.len());
            let what = format!(
                "{count} of {total} recordings of {} have a sample rate of {rate} Hz, and are resampled to {wanted} Hz",
                reading.dataset.name
            );
            let help = if rate < wanted {
                format!(
                    "they have no sound above {} Hz, which will set them apart from wider recordings; `--set features.sample_rate={rate}` treats all alike",
                    rate / 2
                )
            } else {
                "this is harmless; `features.sample_rate` sets the rate".into()
            };
            self.report(Severity::Warning, what, items.iter().map(|item| describe(item)), &help);
        }
    }

    fn check_copies<'a>(&mut self, name: &str, rows: &[Row<'_>], training: impl Iterator<Item = Row<'a>>) {
        if name == "train" || name == "adaptation" {
            return;
        }
        let known: HashMap<u64, &Item> = training
            .filter(|(_, audit)| audit.fault.is_none())
            .map(|(item, audit)| (audit.fingerprint, item))
            .collect();
        let copies: Vec<String> = rows
            .iter()
            .filter_map(|(item, audit)| Some(format!("{} is {} of train", item.id, known.get(&audit.fingerprint)?.id)))
            .collect();
        if !copies.is_empty() {
            let what =
                format!("{} of {} recordings of {name} are identical to training recordings", copies.len(), rows.len());
            self.report(
                Severity::Warning,
                what,
                copies.into_iter(),
                "error rates will be too low for new speech; keep each recording in one folder",
            );
        }
    }
}
