//! The results arranged for reading, and what a reader must be told about them.

use ivlab_eval::results::{BASE, Dcf, Equalized, Results, SystemResult};

use crate::grid::{Grid, Speakers};
use crate::names::Names;
use crate::text::{count, distinct};

const POOLED: &str = "All trials are pooled. NIST's figures for SRE16 and SRE18 are equalised over partitions; for those, give `--partition-by`, `--partitions` or `metrics.partitions`.";

const JOINED: &str = "The conversations are joined from single speakers' recordings. They are easier than real ones, which have overlaps, very short turns, and one room for all.";

pub(crate) struct Study<'a> {
    pub(crate) results: &'a Results,
    pub(crate) names: Names<'a>,
    pub(crate) lists: Vec<ListResults<'a>>,
    /// The test speakers' figures if there are several lists, and the held-out speakers' if they have conditions.
    pub(crate) grids: Vec<Grid<'a>>,
}

/// The results on one trial list.
pub(crate) struct ListResults<'a> {
    /// For file names. Empty when this is the only list.
    pub(crate) name: &'a str,
    /// For people. Empty when this is the only list, and has no display name.
    pub(crate) title: String,
    pub(crate) names: Names<'a>,
    /// By system, and within a system by variant. Never empty.
    pub(crate) rows: Vec<&'a SystemResult>,
    /// `rows`, and their repeats with other seeds.
    pub(crate) runs: Vec<&'a SystemResult>,
    /// The systems of the base variant, or of the first that ran if the base failed. Never empty.
    pub(crate) base: Vec<&'a SystemResult>,
    /// The primary system among `base`, or else the first.
    pub(crate) primary: &'a SystemResult,
}

pub(crate) struct FailedVariant<'a> {
    pub(crate) name: &'a str,
    pub(crate) error: &'a str,
}

impl<'a> Study<'a> {
    pub(crate) fn new(results: &'a Results) -> Self {
        let names = Names::new(results);
        let list_names = distinct(results.systems.iter().map(|system| system.trials.as_str()));
        let mut lists: Vec<_> = list_names.into_iter().filter_map(|name| ListResults::new(results, name)).collect();
        if let [only] = &mut lists[..] {
            if !names.is_given(only.name) {
                only.title.clear();
            }
            only.name = "";
        }
        let grids = [Speakers::Test, Speakers::HeldOut].into_iter().filter_map(|who| Grid::new(results, who)).collect();
        Self { results, names, lists, grids }
    }

    pub(crate) fn has_variants(&self) -> bool {
        self.lists.iter().any(ListResults::has_variants)
    }

    /// What was diarized and how it was scored, if anything was.
    pub(crate) fn diarization_summary(&self) -> Option<String> {
        let first = self.results.diarization.first()?;
        let what = if first.joined { "joined conversations" } else { "recordings" };
        let speech = if first.reference_speech { ", with the reference's regions of speech" } else { "" };
        let overlaps = if first.rules.skip_overlap { "left out" } else { "scored" };
        Some(format!(
            "{} {what}{speech} (collar {} s, overlaps {overlaps})",
            count(first.recordings.len()),
            first.rules.collar
        ))
    }

    /// What limits the meaning of the figures.
    pub(crate) fn cautions(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for finding in self.results.miscalibrations(|name| self.names.show(name)) {
            notes.push(format!("{finding}."));
        }
        notes.extend(self.choices());
        if self.results.synthetic {
            notes.push("The voices are synthetic: these figures say nothing about accuracy on real speech.".into());
        }
        if self.lists.is_empty() && self.results.identification.is_empty() && self.results.diarization.is_empty() {
            notes.push("There are no error rates, because no labelled trials were scored.".into());
        }
        if self.results.diarization.iter().any(|system| system.joined) {
            notes.push(JOINED.into());
        }
        let systems = &self.results.systems;
        notes.extend(distinct(self.lists.iter().flat_map(ListResults::weighting_notes)));
        notes.extend(uncalibrated(&systems.iter().collect::<Vec<_>>(), self.names));
        if let Some(without_interval) = systems.iter().find(|system| system.eer_interval.is_none()) {
            let reason = match without_interval.speakers {
                None => "Figures without an interval lack one because the trials' speakers are not known (utt2spk).",
                Some(_) => "Intervals need `resamples` above 0, and five or more speakers with target trials.",
            };
            notes.push(reason.into());
        }
        notes
    }

    /// A sentence for each system that chooses among others, with how often it took each of them.
    fn choices(&self) -> Vec<String> {
        let runs = || self.results.systems.iter().filter_map(|run| Some((&run.name, run.chosen.as_ref()?)));
        let mut sentences = Vec::new();
        for system in distinct(runs().map(|(system, _)| system)) {
            let taken: Vec<&String> = runs().filter(|(name, _)| *name == system).map(|(_, chosen)| chosen).collect();
            let kinds = distinct(taken.iter().copied());
            let describe = |chosen: &&String| match taken.iter().filter(|other| *other == chosen).count() {
                _ if kinds.len() == 1 => self.names.show(chosen),
                times => format!("{} in {times} of {} runs", self.names.show(chosen), taken.len()),
            };
            sentences.push(format!(
                "{} is {}, calibrated: the simplest system that was not significantly worse than the best on held-out speakers.",
                self.names.show(system),
                kinds.iter().map(describe).collect::<Vec<_>>().join(", and ")
            ));
        }
        sentences
    }

    pub(crate) fn failed_variants(&self) -> Vec<FailedVariant<'a>> {
        let mut failed = Vec::new();
        for variant in &self.results.variants {
            if let Some(error) = &variant.error {
                failed.push(FailedVariant { name: &variant.name, error });
            }
        }
        failed
    }

    /// One line for each variant that failed.
    pub(crate) fn failures(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for FailedVariant { name, error } in self.failed_variants() {
            let first_line = error.lines().next().unwrap_or_default();
            lines.push(format!("Variant {} failed: {first_line}", self.names.show(name)));
        }
        lines
    }

    /// Follows a title or caption, so that a plot or table copied elsewhere still says so.
    pub(crate) fn synthetic_tag(&self) -> &'static str {
        if self.results.synthetic { " (synthetic voices)" } else { "" }
    }
}

impl<'a> ListResults<'a> {
    fn new(results: &'a Results, name: &'a str) -> Option<Self> {
        let mut runs: Vec<_> = results.systems.iter().filter(|system| system.trials == name).collect();
        let systems = distinct(runs.iter().map(|run| &run.name));
        runs.sort_by_key(|run| (systems.iter().position(|name| **name == run.name), run.variant != BASE));

        // If the original run failed, its repeats with other seeds get rows of their own.
        let has_run = |variant: &str| runs.iter().any(|run| run.variant == variant);
        let is_repeat = |run: &SystemResult| results.repeat_of(&run.variant).is_some_and(has_run);
        let rows: Vec<_> = runs.iter().copied().filter(|run| !is_repeat(run)).collect();

        let base_variant = &rows.iter().find(|row| row.variant == BASE).or(rows.first())?.variant;
        let base: Vec<_> = rows.iter().copied().filter(|row| row.variant == *base_variant).collect();
        let primary = *base.iter().find(|row| row.name == results.primary).unwrap_or(&base[0]);
        let names = Names::new(results);
        Some(Self { name, title: names.show(name), names, rows, runs, base, primary })
    }

    pub(crate) fn has_variants(&self) -> bool {
        self.rows.iter().any(|row| row.variant != BASE)
    }

    /// The system that `row.difference` is taken from.
    pub(crate) fn reference(&self, row: &SystemResult) -> &'a SystemResult {
        let same_system = self.base.iter().find(|base| base.name == row.name && base.variant != row.variant);
        same_system.unwrap_or(&self.primary)
    }

    /// Whether a significant difference in EER could be due to the training seed alone.
    pub(crate) fn seeds_overlap(&self, row: &SystemResult) -> bool {
        let Some(difference) = &row.difference else { return false };
        let Some(ours) = &row.seed_spread else { return false };
        let Some(theirs) = &self.reference(row).seed_spread else { return false };
        difference.eer.is_significant() && ours.eer.min <= theirs.eer.max && theirs.eer.min <= ours.eer.max
    }

    /// How to read the differences in this list's tables.
    pub(crate) fn difference_notes(&self) -> Vec<String> {
        let compared: Vec<_> = self.rows.iter().copied().filter(|row| row.difference.is_some()).collect();
        let Some(reference) = self.describe_references(&compared) else { return Vec::new() };
        let mut notes = vec![format!("Δ is the difference from {reference}; below zero is better.")];
        let mut differences = compared.iter().filter_map(|row| row.difference.as_ref());
        if differences.any(|difference| difference.eer.interval.is_some()) {
            notes.push("A difference is significant when its paired 95% interval excludes zero.".into());
            if compared.iter().filter(|row| !is_unchanged(row)).count() >= 5 {
                notes.push("Up to one comparison in twenty is significant by chance.".into());
            }
        }
        notes
    }

    /// Explains the dagger in the main table, if it has one.
    pub(crate) fn seed_note(&self) -> Option<String> {
        let has_dagger = self.rows.iter().any(|row| self.seeds_overlap(row));
        has_dagger.then(|| "† Significant for this seed, but the two systems' EERs over seeds overlap.".into())
    }

    /// What the rows were compared with, in words; `None` if there are no rows.
    fn describe_references(&self, compared: &[&SystemResult]) -> Option<String> {
        let first = self.reference(compared.first()?);
        let mut references = compared.iter().map(|row| self.reference(row));
        let has_one_reference = references.all(|other| other.name == first.name && other.variant == first.variant);
        let base = self.names.show(BASE);
        let words = if has_one_reference && !self.has_variants() {
            self.names.show(&first.name)
        } else if has_one_reference {
            format!("{} in {}", self.names.show(&first.name), self.names.show(&first.variant))
        } else if compared.iter().all(|row| self.reference(row).name == row.name) {
            format!("the same system in {base}")
        } else {
            format!("the same system in {base}, or from {} for other systems", self.names.show(&self.primary.name))
        };
        Some(words)
    }

    /// The names of the systems, each with its rows.
    pub(crate) fn by_system(&self) -> impl Iterator<Item = (&'a str, &[&'a SystemResult])> {
        self.rows.chunk_by(|a, b| a.name == b.name).map(|rows| (rows[0].name.as_str(), rows))
    }

    /// Every operating point that any row has.
    pub(crate) fn points(&self) -> Vec<Point> {
        distinct(self.runs.iter().flat_map(|run| &run.min_dcf).map(Point::of))
    }

    /// Says which figures are pooled and which are equalised, wherever a reader could take one for the other.
    pub(crate) fn weighting_notes(&self) -> Vec<String> {
        let notes = distinct(self.runs.iter().filter_map(|run| run.equalized.as_ref()).map(describe_partitions));
        let has_mean_cost = self.runs.iter().flat_map(|run| &run.min_dcf).any(|cost| !cost.priors.is_empty());
        if notes.is_empty() && has_mean_cost {
            return vec![POOLED.into()];
        }
        notes
    }

    /// `103,335 trials (5,000 target, 98,335 non-target) of 40 speakers`
    pub(crate) fn summary(&self) -> String {
        let SystemResult { targets, nontargets, speakers, .. } = *self.primary;
        let name = if self.title.is_empty() { String::new() } else { format!("{}: ", self.title) };
        let speakers = speakers.map(|speakers| format!(" of {} speakers", count(speakers))).unwrap_or_default();
        let all = count(targets + nontargets);
        let targets = count(targets);
        let nontargets = count(nontargets);
        format!("{name}{all} trials ({targets} target, {nontargets} non-target){speakers}")
    }
}

/// Whether the scores equal those of the reference, as they do when a variant changes only another system.
pub(crate) fn is_unchanged(row: &SystemResult) -> bool {
    row.difference.as_ref().is_some_and(|difference| difference.eer.value == 0.0 && difference.cllr.value == 0.0)
}

/// Results read back from `results.json` have no curves.
pub(crate) fn with_curves<'a>(rows: &[&'a SystemResult]) -> Vec<&'a SystemResult> {
    rows.iter().copied().filter(|row| !row.curves.tradeoff.is_empty()).collect()
}

/// A warning, if any of these systems' scores were not calibrated.
pub(crate) fn uncalibrated(rows: &[&SystemResult], names: Names) -> Option<String> {
    let raw: Vec<_> = rows.iter().copied().filter(|row| !row.calibrated).collect();
    if raw.is_empty() {
        return None;
    }
    let label = |row: &SystemResult| {
        let in_every_variant = rows.iter().all(|other| other.name != row.name || !other.calibrated);
        let system = names.show(&row.name);
        if in_every_variant { system } else { format!("{system} in {}", names.show(&row.variant)) }
    };
    let whose = if raw.len() == rows.len() {
        "The scores".to_owned()
    } else {
        format!("The scores of {}", distinct(raw.into_iter().map(label)).join(", "))
    };
    Some(format!(
        "{whose} were not calibrated by ivlab: Cllr and actDCF read them as log-likelihood ratios all the same."
    ))
}

fn describe_partitions(equalized: &Equalized) -> String {
    let partitions = &equalized.partitions;
    let number = count(partitions.len());
    let factors = equalized.factors.join(", ");
    let mut note = format!("Equalised figures give the same weight to each partition by {factors} ({number} in all).");
    let lacking = partitions.iter().filter(|partition| partition.targets == 0 || partition.nontargets == 0).count();
    if lacking > 0 {
        note += &format!(" Those with trials of only one class ({lacking}) count in only one of the error rates.");
    }
    note + " The other figures are pooled."
}

/// An operating point, as tables name it.
#[derive(Default, PartialEq)]
pub(crate) struct Point {
    /// `0.01`, `SRE08`, `mean of 0.01, 0.05`, or `0.01, 10, 1` for a prior with its costs.
    pub(crate) name: String,
    /// The name of its pooled cost. A mean over priors says that it is pooled, because NIST's is not.
    pub(crate) title: String,
}

impl Point {
    pub(crate) fn of(cost: &Dcf) -> Self {
        let priors: Vec<String> = cost.priors.iter().map(f64::to_string).collect();
        let name = match &cost.name {
            Some(name) if name == "voxsrc" => "VoxSRC".into(),
            Some(name) => name.to_uppercase(),
            None if !priors.is_empty() => format!("mean of {}", priors.join(", ")),
            None if cost.c_miss == 1.0 && cost.c_fa == 1.0 => cost.p_target.to_string(),
            None => format!("{}, {}, {}", cost.p_target, cost.c_miss, cost.c_fa),
        };
        let title = if priors.is_empty() { name.clone() } else { format!("{name}, pooled") };
        Self { name, title }
    }
}

/// The title of a pooled cost's operating point.
pub(crate) fn point_name(cost: &Dcf) -> String {
    Point::of(cost).title
}
