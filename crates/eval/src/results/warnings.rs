//! The warnings that can be given only when every figure is known.

use std::collections::BTreeSet;

use super::{BASE, Results};

/// The Cllr of answering every trial with a likelihood ratio of 1.
pub const CLLR_OF_NO_ANSWER: f64 = 1.0;

const CALIBRATION_HELP: &str = "do not use these scores as likelihood ratios on such speech; calibrate on speech like \
                                it, for example with a dev/ folder";
/// A warning lists at most this many of the names that the report has.
const MOST_LISTED: usize = 12;

/// The trials on which a Cllr was measured.
#[derive(Clone, Copy, PartialEq)]
enum Trials<'a> {
    Test { list: &'a str },
    HeldOut { condition: &'a str },
}

/// A calibrated system whose Cllr on some trials is above 1.
struct Miscalibration<'a> {
    system: &'a str,
    trials: Trials<'a>,
    /// The first run in which it is so, and its Cllr there.
    first_run: &'a str,
    cllr: f64,
    /// The variants in which it is so for any seed.
    variants: Vec<&'a str>,
}

impl Results {
    /// What a run should add to [`Results::warnings`] at its end: each calibrated system whose Cllr is above 1, and
    /// each display name that matches nothing.
    pub fn closing_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for finding in self.miscalibrations(|name| format!("`{name}`")) {
            warnings.push(format!("{finding}\n  help: {CALIBRATION_HELP}"));
        }
        warnings.extend(self.unmatched_names());
        warnings
    }

    /// A sentence for each calibrated system and each trial list or held-out condition on which its Cllr is above 1.
    /// `show` writes the name of a system, variant, list or condition.
    pub fn miscalibrations(&self, show: impl Fn(&str) -> String) -> Vec<String> {
        let has_variants = self.systems.iter().any(|run| run.variant != BASE);
        let has_several_lists = self.systems.iter().any(|run| run.trials != self.systems[0].trials);
        let mut sentences = Vec::new();
        for Miscalibration { system, trials, first_run, cllr, variants } in find_miscalibrations(self) {
            let mut whose = show(system);
            if has_variants {
                whose += &format!(" in {}", show(first_run));
            }
            let place = match trials {
                Trials::Test { list } if has_several_lists => show(list),
                Trials::Test { .. } => "the test trials".to_owned(),
                Trials::HeldOut { condition } => format!("held-out speakers under {}", show(condition)),
            };
            let others = match variants.len() - 1 {
                0 => String::new(),
                1 => "; so are those of 1 other variant".to_owned(),
                more => format!("; so are those of {more} other variants"),
            };
            sentences.push(format!(
                "Cllr is above 1 for {whose} on {place}: at {cllr:.3}, its calibrated scores are worse than giving no \
                 answer{others}"
            ));
        }
        sentences
    }

    fn unmatched_names(&self) -> Vec<String> {
        let known = self.names_in_report();
        let mut listed: Vec<String> = known.iter().take(MOST_LISTED).map(|name| format!("`{name}`")).collect();
        if known.len() > MOST_LISTED {
            listed.push(format!("and {} more", known.len() - MOST_LISTED));
        }
        let mut warnings = Vec::new();
        for name in self.report.names.keys().filter(|name| !known.contains(name.as_str())) {
            warnings.push(format!(
                "`report.names` has `{name}`, which matches no variant, system, trial list, condition or swept key in \
                 the report\n  help: correct or remove it; the report has {}",
                listed.join(", ")
            ));
        }
        warnings
    }

    /// Everything that can have a display name.
    fn names_in_report(&self) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        for variant in &self.variants {
            names.insert(variant.name.as_str());
            if variant.swept {
                names.extend(variant.changes.keys().map(String::as_str));
                names.extend(variant.changes.values().filter_map(|value| value.as_str()));
            }
        }
        for run in &self.systems {
            names.extend([run.variant.as_str(), run.name.as_str(), run.trials.as_str()]);
            for condition in &run.conditions {
                names.insert(condition.name.as_str());
                names.extend(condition.subsets.iter().map(|subset| subset.label.as_str()));
            }
            if let Some(held_out) = &run.held_out {
                names.extend(held_out.conditions.iter().map(|condition| condition.name.as_str()));
            }
        }
        names.extend(self.identification.iter().map(|run| run.name.as_str()));
        names
    }
}

fn find_miscalibrations(results: &Results) -> Vec<Miscalibration<'_>> {
    let mut found: Vec<Miscalibration> = Vec::new();
    for run in results.systems.iter().filter(|run| run.calibrated) {
        let mut costs = vec![(Trials::Test { list: &run.trials }, run.cllr)];
        for condition in run.held_out.iter().flat_map(|held_out| &held_out.conditions) {
            costs.push((Trials::HeldOut { condition: &condition.name }, condition.cllr));
        }
        for (trials, cllr) in costs.into_iter().filter(|&(_, cllr)| cllr > CLLR_OF_NO_ANSWER) {
            let first_run = run.variant.as_str();
            let variant = results.repeat_of(first_run).unwrap_or(first_run);
            match found.iter_mut().find(|known| known.system == run.name && known.trials == trials) {
                Some(known) if known.variants.contains(&variant) => {}
                Some(known) => known.variants.push(variant),
                None => {
                    found.push(Miscalibration { system: &run.name, trials, first_run, cllr, variants: vec![variant] })
                }
            }
        }
    }
    found
}
