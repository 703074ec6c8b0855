//! What is wrong with recordings, in words for users.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ivlab_corpus::{Problem, Severity};
use ivlab_eval::results::Skipped;
use ivlab_system::internal::Fault;

use crate::failure::extend_distinct;
use crate::graph::{Reading, Role};
use crate::recipe::Policy;
use crate::stages::{Audit, Item};

/// How many recordings a message names.
const EXAMPLES: usize = 5;
/// How many skipped recordings the results name.
const SKIPPED_EXAMPLES: usize = 100;

/// One dataset's recordings, each with what reading it showed.
#[derive(Clone, Copy)]
pub(super) struct Audited<'a> {
    pub reading: &'a Reading,
    pub audits: &'a [Audit],
}

impl<'a> Audited<'a> {
    pub(super) fn role(&self) -> Role {
        self.reading.dataset.role
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = (&'a Item, &'a Audit)> {
        self.reading.dataset.listing.items.iter().zip(self.audits)
    }

    /// Such as "3 of 100 recordings of test".
    pub(super) fn some(&self, count: usize) -> String {
        format!("{count} of {} recordings of {}", self.audits.len(), self.reading.dataset.name())
    }
}

fn describe(item: &Item) -> String {
    match item.source.file() {
        Some(path) => format!("{}  {}", item.id, path.display()),
        None => item.id.clone(),
    }
}

fn describe_all(items: &[&Item]) -> Vec<String> {
    items.iter().map(|item| describe(item)).collect()
}

fn is_missing(item: &Item) -> bool {
    item.source.file().is_some_and(|path| !path.exists())
}

#[derive(Default)]
pub(super) struct Findings {
    pub problems: Vec<Problem>,
    pub skipped: Vec<Skipped>,
}

impl Findings {
    pub(super) fn report(&mut self, severity: Severity, what: &str, mut examples: Vec<String>, help: &str) {
        if examples.len() > EXAMPLES {
            let more = examples.len() - EXAMPLES;
            examples.truncate(EXAMPLES);
            examples.push(format!("and {more} more"));
        }
        let message = format!("{what}\n  {}\n  help: {help}", examples.join("\n  "));
        extend_distinct(&mut self.problems, [Problem::new(severity, message)]);
    }

    /// `missing_files_are_known` says that the checks of the tables have already named the files that do not exist.
    pub(super) fn check_unreadable(&mut self, dataset: Audited<'_>, missing_files_are_known: bool) {
        let mut unreadable = Vec::new();
        for (item, audit) in dataset.rows() {
            let Some(Fault::Unreadable(reason)) = &audit.fault else { continue };
            if item.perturbation.is_original() && !(missing_files_are_known && is_missing(item)) {
                unreadable.push(format!("{}: {}", item.id, reason.replace('\n', "\n  ")));
            }
        }
        if !unreadable.is_empty() {
            let what = format!("{} cannot be read", dataset.some(unreadable.len()));
            self.report(Severity::Error, &what, unreadable, "mend them, or take them out of the folder's tables");
        }
    }

    /// A copy that cannot be made though its original can be read, as when a noise file is damaged.
    pub(super) fn check_copies(&mut self, dataset: Audited<'_>) {
        let mut count = 0;
        let mut reasons = BTreeSet::new();
        for (_, audit) in dataset.rows().filter(|(item, _)| !item.perturbation.is_original()) {
            if let Some(Fault::Unreadable(reason)) = &audit.fault {
                count += 1;
                reasons.insert(reason.replace('\n', "\n  "));
            }
        }
        if count > 0 {
            let what = format!("{} are copies that cannot be made", dataset.some(count));
            self.report(
                Severity::Error,
                &what,
                reasons.into_iter().collect(),
                "mend the sounds that the simulation uses, or remove them",
            );
        }
    }

    /// Recordings that were read, and are silent, very short or not finite.
    pub(super) fn check_unusable(&mut self, dataset: Audited<'_>, rows_in_trials: &HashSet<u32>, policy: Policy) {
        let mut unusable: BTreeMap<(&Fault, bool), Vec<&Item>> = BTreeMap::new();
        for ((item, audit), row) in dataset.rows().zip(0..) {
            match &audit.fault {
                None | Some(Fault::Unreadable(_)) => {}
                Some(fault) => unusable.entry((fault, rows_in_trials.contains(&row))).or_default().push(item),
            }
        }
        let is_tested = matches!(dataset.role(), Role::Test | Role::Enroll);
        for ((fault, is_in_trials), items) in unusable {
            let what = format!("{} are {}", dataset.some(items.len()), fault.describe());
            let examples = describe_all(&items);
            let hint = if *fault == Fault::NotFinite { "" } else { "; `features.vad` decides what is speech" };
            if is_in_trials && dataset.reading.dataset.recorded.is_some() {
                let help =
                    format!("the simulation leaves them too little speech; make it milder if they are many{hint}");
                self.report(Severity::Warning, &format!("{what}, so their trials have the score 0"), examples, &help);
            } else if is_in_trials {
                let help = format!("mend them, or remove their trials{hint}");
                self.report(Severity::Error, &format!("{what}, and trials need them"), examples, &help);
            } else if policy == Policy::Error && !is_tested {
                let help = "mend them, or leave them out with `--set data.unusable_training=skip`";
                self.report(Severity::Error, &what, examples, help);
            } else {
                let help = format!("mend them if they should count{hint}");
                self.report(Severity::Warning, &format!("{what}, and are left out"), examples, &help);
                let ids = items.iter().take(SKIPPED_EXAMPLES).map(|item| item.id.clone()).collect();
                let recordings = format!("recordings of {}", dataset.reading.dataset.name());
                self.skipped.push(Skipped::new(recordings, items.len(), fault.describe(), ids));
            }
        }
    }

    pub(super) fn check_rates(&mut self, dataset: Audited<'_>) {
        let wanted = dataset.reading.features.sample_rate;
        let mut by_rate: BTreeMap<u32, Vec<&Item>> = BTreeMap::new();
        for (item, audit) in dataset.rows() {
            let is_audio = audit.sample_rate != 0;
            if item.perturbation.is_original() && is_audio && audit.sample_rate != wanted {
                by_rate.entry(audit.sample_rate).or_default().push(item);
            }
        }
        let total = dataset.reading.dataset.folder.utterances.len();
        for (rate, items) in by_rate {
            let what = format!(
                "{} of {total} recordings of {} have a sample rate of {rate} Hz, and are resampled to {wanted} Hz",
                items.len(),
                dataset.role()
            );
            let help = if rate < wanted {
                format!(
                    "they have no sound above {} Hz, which will set them apart from wider recordings; \
                     `--set features.sample_rate={rate}` treats all alike",
                    rate / 2
                )
            } else {
                "this is harmless; `features.sample_rate` sets the rate".into()
            };
            self.report(Severity::Warning, &what, describe_all(&items), &help);
        }
    }

    pub(super) fn check_warnings(&mut self, dataset: Audited<'_>) {
        let mut odd = Vec::new();
        for (item, audit) in dataset.rows() {
            if item.perturbation.is_original() && !audit.warning.is_empty() {
                odd.push(format!("{}: {}", describe(item), audit.warning));
            }
        }
        if !odd.is_empty() {
            let what = format!("{} have a fault in their file, and are used all the same", dataset.some(odd.len()));
            self.report(Severity::Warning, &what, odd, "listen to a few of them, to check that they are whole");
        }
    }
}
