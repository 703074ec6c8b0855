//! What is wrong with recordings, in words for users.

use std::collections::{BTreeMap, HashMap, HashSet};

use ivlab_corpus::{Input, Problem, Severity};
use ivlab_eval::results::Skipped;

use crate::graph::Reading;
use crate::recipe::{Policy, Recipe};
use crate::stages::{Audit, Fault, Item};

const EXAMPLES: usize = 5;

pub(super) fn push_new<T: PartialEq>(list: &mut Vec<T>, value: T) {
    if !list.contains(&value) {
        list.push(value);
    }
}

/// The warning for feature settings that imported, finished frames never meet.
pub(super) fn unused_feature_settings(recipe: &Recipe) -> Option<Problem> {
    let are_set = recipe.enabled_systems().any(|(_, system)| {
        let features = recipe.front_end(system.front_end.as_deref()).features;
        features != crate::graph::as_imported(&features)
    });
    let message = "feats.scp is used as it is, so the recipe's [features] have no effect\n  \
                   help: if it holds static features, `--set data.static_features=true` applies VAD, deltas and normalisation";
    (are_set && recipe.data.input == Input::Features && !recipe.data.static_features)
        .then(|| Problem::new(Severity::Warning, message.to_owned()))
}

pub(super) type Row<'a> = (&'a Item, &'a Audit);

fn describe(item: &Item) -> String {
    item.file().map_or_else(|| item.id.clone(), |path| format!("{}  {}", item.id, path.display()))
}

fn is_missing(item: &Item) -> bool {
    item.file().is_some_and(|path| !path.exists())
}

#[derive(Default)]
pub(super) struct Findings {
    pub problems: Vec<Problem>,
    pub skipped: Vec<Skipped>,
    /// Whether the checks of the tables have failed, and so have named any file that does not exist.
    pub missing_files_are_known: bool,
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

    pub(super) fn skip(&mut self, what: String, count: usize, reason: &str, examples: Vec<String>) {
        let mut skipped = Skipped::default();
        (skipped.what, skipped.count, skipped.reason, skipped.examples) = (what, count, reason.into(), examples);
        self.skipped.push(skipped);
    }

    pub(super) fn check_faults(&mut self, name: &str, rows: &[Row<'_>], in_trials: &HashSet<u32>, policy: Policy) {
        let (mut unreadable, mut unusable) = (Vec::new(), BTreeMap::<(&str, bool), Vec<&Item>>::new());
        for (&(item, audit), row) in rows.iter().zip(0..) {
            match &audit.fault {
                Some(Fault::Unreadable(_)) if self.missing_files_are_known && is_missing(item) => {}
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
            let hint =
                if reason == Fault::NotFinite.describe() { "" } else { "; `features.vad` decides what is speech" };
            let is_tested = name == "test" || name == "enroll";
            if is_in_trial {
                self.report(
                    Severity::Error,
                    format!("{what}, and trials need them"),
                    examples,
                    &format!("mend them, or remove their trials{hint}"),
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
                    &format!("mend them if they should count{hint}"),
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

    pub(super) fn check_rates(&mut self, reading: &Reading, rows: &[Row<'_>]) {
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

    pub(super) fn check_copies<'a>(&mut self, name: &str, rows: &[Row<'_>], training: impl Iterator<Item = Row<'a>>) {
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
